__device__ void count_nonzeros(Thread t, const int* indptr, const double* data, int order, int skipped, int* counts) {
    const int row = t.item / order, i = t.item % order;
    int count = 0;
    for (long long k = indptr[row]; k < indptr[row + 1]; ++k)
        for (int j = 0; j < order; ++j) count += data[(k * order + i) * order + j] != 0;
    counts[t.item] = max(0, count - skipped);
}

__device__ void split_rows(Thread t, const int* indptr, const int* indices, const double* data, int order, int width,
                           long long row_step, long long entry_step, int* table_columns, double* table_values,
                           const int* rest_indptr, int* rest_columns, double* rest_values) {
    const int row = t.item / order, i = t.item % order;
    int n = 0;
    for (long long k = indptr[row]; k < indptr[row + 1]; ++k)
        for (int j = 0; j < order; ++j) {
            const double value = data[(k * order + i) * order + j];
            if (value == 0) continue;
            const long long place = n < width ? t.item * row_step + n * entry_step : rest_indptr[t.item] + n - width;
            (n < width ? table_columns : rest_columns)[place] = indices[k] * order + j;
            (n < width ? table_values : rest_values)[place] = value;
            ++n;
        }
}

__device__ void list_rows(Thread t, const int* indptr, int* rows) {
    for (long long k = (long long)indptr[t.item] + t.lane; k < indptr[t.item + 1]; k += t.width) rows[k] = t.item;
}

__device__ void fill_dense(Thread t, const int* indptr, const int* indices, const double* data, int order,
                           long long size, double* out) {
    const int row = t.item / order, i = t.item % order;
    for (long long k = (long long)indptr[row] + t.lane; k < indptr[row + 1]; k += t.width)
        for (int j = 0; j < order; ++j) out[t.item * size + indices[k] * order + j] = data[(k * order + i) * order + j];
}

// Neighbouring rows are neighbours in the table, so a warp reads whole lines. The table is read once: `__ldcs` keeps
// it from pushing x out of the cache.
__device__ void table_product(Thread t, int width, long long row_step, long long entry_step,
                              const int* __restrict__ columns, const double* __restrict__ values,
                              const double* __restrict__ x, double* out) {
    double total = 0;
#pragma unroll 8
    for (int n = 0; n < width; ++n) {
        const long long place = t.item * row_step + n * entry_step;
        total += __ldcs(values + place) * x[__ldcs(columns + place)];
    }
    out[t.item] = total;
}

// The first place from `place` on where a row starts, but at most `limit`.
__device__ long long next_row(const Thread& t, const int* rows, long long place, long long limit) {
    for (; place < limit; place += 32) {
        const long long k = place + t.lane;
        if (const unsigned found = __ballot_sync(t.mask, k >= limit || k == 0 || rows[k] != rows[k - 1]))
            return place + __ffs(found) - 1;
    }
    return limit;
}

// A warp sums 32 entries at a time by a segmented scan. It owns its rows, so it needs no atomics.
__device__ void add_triplet_product(Thread t, long long span, long long size, const int* __restrict__ rows,
                                    const int* __restrict__ columns, const double* __restrict__ values,
                                    const double* __restrict__ x, double* out) {
    const long long end = min(size, (t.item + 1) * span), first = next_row(t, rows, t.item * span, end);
    if (first == end) return;
    const long long last = next_row(t, rows, end, size);
    for (long long k = first + t.lane; k - t.lane < last; k += 32) {
        const int row = k < last ? rows[k] : -1;
        double total = k < last ? values[k] * x[columns[k]] : 0;
        const unsigned same = __match_any_sync(t.mask, row);
        for (int step = 1; step < 32; step *= 2) {
            const double earlier = __shfl_up_sync(t.mask, total, step);
            if (t.lane - step >= __ffs(same) - 1) total += earlier;
        }
        if (row >= 0 && t.lane == 31 - __clz(same)) out[row] += total;
        t.sync();
    }
}

__device__ void dense_product(Thread t, const double* __restrict__ entries, long long size,
                              const double* __restrict__ x, double* out) {
    double total = 0;
#pragma unroll 8
    for (long long column = t.lane; column < size; column += t.width) total += entries[t.item * size + column] * x[column];
    total = t.sum(total);
    if (t.lane == 0) out[t.item] = total;
}
