constexpr int NEGATIVE_PIVOT = 0, ZERO_PIVOT = 1, ROWS_AT_ONCE = 12, WARP = 32;

// A whole block of threads takes a patch. Every entry needs the pivot's row and column, so those are changed last.
__device__ void invert_patches(Thread t, int first, const int* starts, const int* members, const long long* offsets,
                               int order, double* dense, const int* indptr, const int* indices, const double* data,
                               int* found) {
    const int patch = first + t.item, *rows = members + starts[patch];
    const int count = starts[patch + 1] - starts[patch], size = count * order;
    double* own = dense + (offsets[patch] - offsets[first]);
    for (int pair = t.lane; pair < count * count; pair += t.width) {
        const int i = pair / count, j = pair % count;
        const long long k = find(indices, indptr[rows[i]], indptr[rows[i] + 1], rows[j]);
        for (int a = 0; a < order; ++a)
            for (int b = 0; b < order; ++b)
                own[(i * order + a) * size + j * order + b] = k >= 0 ? data[(k * order + a) * order + b] : 0;
    }
    __syncthreads();
    const int across = t.lane % WARP, down = t.lane / WARP, warps = t.width / WARP;
    for (int p = 0; p < size; ++p) {
        const double pivot = own[p * size + p];
        if (t.lane == 0 && !(pivot > 0)) found[pivot < 0 ? NEGATIVE_PIVOT : ZERO_PIVOT] = 1;
        for (int j = across; j < size; j += WARP) {
            const double scaled = own[p * size + j] / pivot;
            for (int top = down * ROWS_AT_ONCE; j != p && top < size; top += warps * ROWS_AT_ONCE) {
                double rest[ROWS_AT_ONCE];  // all loads come before the stores, and so overlap
#pragma unroll
                for (int m = 0; m < ROWS_AT_ONCE; ++m) {
                    const double* row = own + min(top + m, size - 1) * size;
                    rest[m] = row[j] - row[p] * scaled;
                }
#pragma unroll
                for (int m = 0; m < ROWS_AT_ONCE; ++m)
                    if (top + m < size && top + m != p) own[(top + m) * size + j] = rest[m];
            }
        }
        __syncthreads();
        for (int i = t.lane; i < size; i += t.width) {
            own[p * size + i] = (i == p ? 1 : own[p * size + i]) / pivot;
            if (i != p) own[i * size + p] /= -pivot;
        }
        __syncthreads();
    }
}

__device__ void copy_lone_rows(Thread t, const int* holder_starts, const double* blocks, long long size,
                               const int* indptr, double* data) {
    if (holder_starts[t.item + 1] - holder_starts[t.item] > 1) return;
    for (int n = 0; n < size; ++n) data[indptr[t.item] * size + n] = blocks[t.item * size + n];
}

__device__ void add_patches(Thread t, int first, int last, const int* holder_starts, const int* holders,
                            const int* positions, const int* starts, const int* members, const long long* offsets,
                            int order, const double* dense, const int* indptr, const int* indices, double* data) {
    for (int m = holder_starts[t.item]; m < holder_starts[t.item + 1]; ++m) {
        const int patch = holders[m];
        if (patch < first || patch >= last) continue;
        const int count = starts[patch + 1] - starts[patch], size = count * order;
        const double* own = dense + (offsets[patch] - offsets[first]) + (positions[m] - starts[patch]) * order * size;
        for (int j = t.lane; j < count; j += t.width) {
            const long long k = find(indices, indptr[t.item], indptr[t.item + 1], members[starts[patch] + j]);
            for (int a = 0; a < order; ++a)
                for (int b = 0; b < order; ++b) data[(k * order + a) * order + b] += own[a * size + j * order + b];
        }
        t.sync();
    }
}
