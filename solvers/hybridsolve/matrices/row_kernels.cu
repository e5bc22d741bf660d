// A lane takes one column of a block at a time, so it reads each entry of x once for all R rows.
// A row has at most a warp, or else a whole block of threads.
template <int R, int C, class T>
__device__ void small_product(Thread t, const int* __restrict__ indptr, const int* __restrict__ indices,
                              const T* __restrict__ data, double alpha, const double* __restrict__ x, double beta,
                              const double* y, double* out, int relaxes, const double* __restrict__ inverse,
                              double hold, double keep) {
    const int first = indptr[t.item], length = alpha != 0 ? (indptr[t.item + 1] - first) * C : 0;
    const T* blocks = data + (long long)first * R * C;
    double totals[R] = {};
    constexpr int AT_ONCE = sizeof(T) == 4 ? 4 : 6;
    for (int start = t.lane; start < length; start += AT_ONCE * t.width) {
        long long columns[AT_ONCE];  // all of a round's loads are in flight together
        T entries[AT_ONCE][R];
        double values[AT_ONCE];
#pragma unroll
        for (int m = 0; m < AT_ONCE; ++m) {
            const int n = start + m * t.width, k = n / C, j = n % C;
            columns[m] = n < length ? (long long)indices[first + k] * C + j : -1;
#pragma unroll
            for (int i = 0; i < R; ++i) entries[m][i] = n < length ? blocks[((long long)k * R + i) * C + j] : 0;
        }
#pragma unroll
        for (int m = 0; m < AT_ONCE; ++m) values[m] = columns[m] >= 0 ? x[columns[m]] : 0;
#pragma unroll
        for (int n = 0; n < AT_ONCE * R; ++n) totals[n % R] += entries[n / R][n % R] * values[n / R];
    }
    for (int step = min(t.width, 32) / 2; step; step /= 2)
#pragma unroll
        for (int i = 0; i < R; ++i) totals[i] += __shfl_xor_sync(t.mask, totals[i], step);
    if (t.width == THREADS_PER_BLOCK) {
        __shared__ double of_warps[THREADS_PER_BLOCK / 32][R];
#pragma unroll
        for (int i = 0; i < R; ++i)
            if (t.lane % 32 == 0) of_warps[t.lane / 32][i] = totals[i];
        __syncthreads();
        for (int warp = 1; warp < THREADS_PER_BLOCK / 32 && t.lane < R; ++warp)
#pragma unroll
            for (int i = 0; i < R; ++i) totals[i] += of_warps[warp][i];
    }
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
