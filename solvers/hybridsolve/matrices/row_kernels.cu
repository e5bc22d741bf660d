// A lane takes one column of a block at a time, so it reads each entry of x once for all R rows.
template <int R, int C, class T>
__device__ void small_product(Thread t, const int* __restrict__ indptr, const int* __restrict__ indices,
                              const T* __restrict__ data, double alpha, const double* __restrict__ x, double beta,
                              const double* y, double* out, int relaxes, const double* __restrict__ inverse,
                              double hold, double keep) {
    const int first = indptr[t.item], length = alpha != 0 ? (indptr[t.item + 1] - first) * C : 0;
    const T* blocks = data + (long long)first * R * C;
    double totals[R] = {};
#pragma unroll 4
    for (int n = t.lane; n < length; n += t.width) {
        const int k = n / C, j = n % C;
        const double value = x[(long long)indices[first + k] * C + j];
#pragma unroll
        for (int i = 0; i < R; ++i) totals[i] += blocks[((long long)k * R + i) * C + j] * value;
    }
    for (int step = t.width / 2; step; step /= 2)
#pragma unroll
        for (int i = 0; i < R; ++i) totals[i] += __shfl_xor_sync(t.mask, totals[i], step);
    const long long top = t.item * R;
    for (int i = t.lane; i < R; i += t.width) {
        double total = 0;
        if (relaxes) {
            total = (hold != 0 ? hold * x[top + i] : 0) + (keep != 0 ? keep * out[top + i] : 0);
#pragma unroll
            for (int j = 0; j < R; ++j) total += inverse[(top + i) * R + j] * (alpha * totals[j] + beta * y[top + j]);
        } else {
#pragma unroll
            for (int j = 0; j < R; ++j) total = i == j ? alpha * totals[j] : total;
            if (beta != 0) total += beta * y[top + i];
        }
        out[top + i] = total;
    }
}
