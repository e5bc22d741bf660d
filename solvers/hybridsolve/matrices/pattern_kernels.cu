constexpr int NO_COLUMN = 0x7fffffff;

__device__ void chunk_totals(Thread t, const int* counts, long long size, long long chunk, double* totals) {
    double total = 0;
    for (long long row = t.item * chunk + t.lane; row < min(size, (t.item + 1) * chunk); row += t.width)
        total += counts[row];
    total = t.sum(total);
    if (t.lane == 0) totals[t.item] = total;
}

__device__ void running_totals(Thread t, const int* __restrict__ counts, long long size, long long chunk,
                               const int* starts, int* __restrict__ indptr) {
    int total = starts[t.item];
    for (long long row = t.item * chunk; row < min(size, (t.item + 1) * chunk); ++row)
        indptr[row + 1] = total += counts[row];
}

__device__ void table_rows(Thread t, const int* table, int width, int group, int diagonal, int fill, int* indptr,
                           int* indices) {
    const int row = t.item;
    int count = 0;
    for (int last = -1;; ++count) {
        int next = diagonal && row > last ? row : NO_COLUMN;
        for (int k = 0; k < width; ++k) {
            const int entry = table[t.item * width + k], column = entry / group;
            if (entry >= 0 && column > last) next = min(next, column);
        }
        if (next == NO_COLUMN) break;
        if (fill) indices[indptr[row] + count] = next;
        last = next;
    }
    if (!fill) indptr[row] = count;
}

__device__ void count_columns(Thread t, const int* indices, int* counts) { atomicAdd(counts + indices[t.item], 1); }

__device__ void deal_entries(Thread t, const int* indptr, const int* indices, int* cursors, int* rows, int* positions) {
    for (int k = indptr[t.item]; k < indptr[t.item + 1]; ++k) {
        const int place = atomicAdd(cursors + indices[k], 1);
        rows[place] = t.item;
        positions[place] = k;
    }
}

// Atomics dealt the entries in any order; an entry's place is the number of smaller ones.
__device__ void order_entries(Thread t, const int* indptr, const int* rows, const int* positions, int* indices,
                              int* sources) {
    const int first = indptr[t.item], last = indptr[t.item + 1];
    for (int k = first + t.lane; k < last; k += t.width) {
        int place = first;
        for (int m = first; m < last; ++m) place += rows[m] < rows[k];
        indices[place] = rows[k];
        sources[place] = positions[k];
    }
}

// Merges the sorted rows of B that this row of A names. It needs no hash table, so no row is too long.
__device__ void product_rows(Thread t, const int* a_indptr, const int* a_indices, const int* b_indptr,
                             const int* b_indices, long long, int* cursors, int fill, int* indptr, int* indices) {
    const int first = a_indptr[t.item] + t.lane, end = a_indptr[t.item + 1];
    for (int k = first; k < end; k += t.width) cursors[k] = b_indptr[a_indices[k]];
    int count = 0;
    for (int last = -1;; ++count) {
        int next = NO_COLUMN;
        for (int k = first; k < end; k += t.width) {
            const int stop = b_indptr[a_indices[k] + 1];
            int cursor = cursors[k];
            if (cursor < stop && b_indices[cursor] == last) cursors[k] = ++cursor;
            if (cursor < stop) next = min(next, b_indices[cursor]);
        }
        last = t.least(next);
        if (last == NO_COLUMN) break;
        if (fill && t.lane == 0) indices[indptr[t.item] + count] = last;
    }
    if (!fill && t.lane == 0) indptr[t.item] = count;
}
