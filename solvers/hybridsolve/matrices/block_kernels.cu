// An item is a scalar row. Neighbouring lanes read neighbouring entries, and neighbouring items the next row
// of the same block, so a warp reads whole sectors.
template <int R, int C, class T>
__device__ void product(Thread t, const int* __restrict__ indptr, const int* __restrict__ indices,
                        const T* __restrict__ data, double alpha, const double* __restrict__ x, double beta,
                        const double* y, double* out) {
    const int row = t.item / R, i = t.item % R, first = indptr[row], length = (indptr[row + 1] - first) * C;
    const T* entries = data + ((long long)first * R + i) * C;
    double total = 0;
#pragma unroll 4
    for (int n = t.lane; n < length; n += t.width) {
        const int k = n / C, j = n % C;
        total += entries[(long long)k * R * C + j] * x[(long long)indices[first + k] * C + j];
    }
    total = t.sum(total);
    if (t.lane == 0) out[t.item] = alpha * total + (beta != 0 ? beta * y[t.item] : 0);
}

// An item is a scalar row, and a lane takes a column.
template <int R, int C, class T>
__device__ void column_product(Thread t, const int* __restrict__ indptr, const int* __restrict__ indices,
                               const T* __restrict__ data, double alpha, const double* __restrict__ x,
                               double beta, const double* y, double* out, int columns) {
    const int row = t.item / R, i = t.item % R, first = indptr[row], last = indptr[row + 1];
    for (int column = t.lane; column < columns; column += t.width) {
        double total = 0;
#pragma unroll(C > 3 ? 1 : 4)
        for (int k = first; k < last; ++k) {
            const T* entries = data + ((long long)k * R + i) * C;
            const double* values = x + (long long)indices[k] * C * columns + column;
#pragma unroll 8
            for (int j = 0; j < C; ++j) total += entries[j] * values[j * columns];
        }
        const long long place = t.item * columns + column;
        out[place] = alpha * total + (beta != 0 ? beta * y[place] : 0);
    }
}

__device__ void add_blocks(Thread t, const int* indptr, const int* indices, double* data, double scale,
                           const int* other_indptr, const int* other_indices, const double* other, int size,
                           int* missing) {
    for (long long m = other_indptr[t.item]; m < other_indptr[t.item + 1]; ++m) {
        const long long k = find(indices, indptr[t.item], indptr[t.item + 1], other_indices[m]);
        if (k < 0) *missing = 1;
        else for (int n = t.lane; n < size; n += t.width) data[k * size + n] += scale * other[m * size + n];
    }
}

__device__ void raise_diagonal(Thread t, const int* indptr, const int* indices, double* data, int order, double gain) {
    const int row = t.item / order, i = t.item % order;
    const long long k = find(indices, indptr[row], indptr[row + 1], row);
    if (k < 0) return;
    double& entry = data[(k * order + i) * order + i];
    entry = entry != 0 ? gain * entry : 1;
}

__device__ void find_asymmetry(Thread t, const int* indptr, const int* indices, const double* data, int order,
                               const double* sums, double tolerance, int* found) {
    for (long long k = indptr[t.item] + t.lane; k < indptr[t.item + 1]; k += t.width) {
        const long long column = indices[k], mirror = find(indices, indptr[column], indptr[column + 1], t.item);
        for (int i = 0; i < order; ++i)
            for (int j = 0; j < order; ++j) {
                const double skew = data[(k * order + i) * order + j]
                                  - (mirror < 0 ? 0 : data[(mirror * order + j) * order + i]);
                if (fabs(skew) > tolerance * sqrt(sums[t.item * order + i]) * sqrt(sums[column * order + j])) *found = 1;
            }
    }
}

__device__ void absolute_row_sums(Thread t, const int* indptr, const double* data, int height, int width,
                                  double* sums) {
    const int row = t.item / height, i = t.item % height, first = indptr[row];
    double total = 0;
    for (int n = t.lane; n < (indptr[row + 1] - first) * width; n += t.width)
        total += fabs(data[((long long)(first + n / width) * height + i) * width + n % width]);
    total = t.sum(total);
    if (t.lane == 0) sums[t.item] = total;
}

__device__ void transpose_blocks(Thread t, const int* sources, const double* data, int height, int width, double* out) {
    const long long size = height * width;
    for (int n = t.lane; n < size; n += t.width)
        out[t.item * size + n] = data[sources[t.item] * size + n % height * width + n / height];
}
