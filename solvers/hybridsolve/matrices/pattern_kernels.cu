constexpr int NO_COLUMN = 0x7fffffff, LANE_WORDS = 7;

__device__ void chunk_totals(Thread t, const int* counts, long long size, long long chunk, double* totals) {
    double total = 0;
    for (long long row = t.item * chunk + t.lane; row < min(size, (t.item + 1) * chunk); row += t.width)
        total += counts[row];
    total = t.sum(total);
    if (t.lane == 0) totals[t.item] = total;
}

__device__ void running_totals(Thread t, const int* __restrict__ counts, long long size, long long chunk,
                               const double* __restrict__ totals, int* __restrict__ indptr) {
    double earlier = 0;
    for (int part = t.lane; part < t.item; part += t.width) earlier += totals[part];
    int total = t.sum(earlier);
    if (t.item == 0 && t.lane == 0) indptr[0] = 0;
    for (long long first = t.item * chunk; first < min(size, (t.item + 1) * chunk); first += t.width) {
        const long long row = first + t.lane;
        const int so_far = total + t.running_sum(row < size ? counts[row] : 0);
        if (row < size) indptr[row + 1] = so_far;
        total = __shfl_sync(t.mask, so_far, t.width - 1);
    }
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

// Merges the sorted rows of B that this row of A names, through a window of columns that has a bit for each. The
// window moves on to the least column that is left, so no row is too long.
__device__ void product_rows(Thread t, const int* __restrict__ a_indptr, const int* __restrict__ a_indices,
                             const int* __restrict__ b_indptr, const int* __restrict__ b_indices, long long,
                             int* __restrict__ cursors, int fill, int* indptr, int* indices) {
    __shared__ unsigned bits[THREADS_PER_BLOCK * LANE_WORDS];
    unsigned *own = bits + threadIdx.x * LANE_WORDS, *window = own - t.lane * LANE_WORDS;
    const int first = a_indptr[t.item] + t.lane, end = a_indptr[t.item + 1];
    int next = NO_COLUMN, count = 0;
    for (int k = first; k < end; k += t.width) {
        const int cursor = cursors[k] = b_indptr[a_indices[k]];
        if (cursor < b_indptr[a_indices[k] + 1]) next = min(next, b_indices[cursor]);
    }
    for (int base; (base = t.least(next)) != NO_COLUMN;) {
        for (int n = 0; n < LANE_WORDS; ++n) own[n] = 0;
        t.sync();
        next = NO_COLUMN;
        for (int k = first; k < end; k += t.width) {
            int cursor = cursors[k];
            for (const int stop = b_indptr[a_indices[k] + 1]; cursor < stop; ++cursor) {
                const int bit = b_indices[cursor] - base;
                if (bit >= 32 * LANE_WORDS * t.width) {
                    next = min(next, base + bit);
                    break;
                }
                atomicOr(window + bit / 32, 1u << bit % 32);
            }
            cursors[k] = cursor;
        }
        t.sync();
        int found = 0;
        for (int n = 0; n < LANE_WORDS; ++n) found += __popc(own[n]);
        const int so_far = t.running_sum(found);
        if (fill) {
            int* place = indices + indptr[t.item] + count + so_far - found;
            for (int n = 0; n < LANE_WORDS; ++n)
                for (unsigned word = own[n]; word; word &= word - 1)
                    *place++ = base + 32 * (t.lane * LANE_WORDS + n) + __ffs(word) - 1;
        }
        count += __shfl_sync(t.mask, so_far, t.width - 1, t.width);
    }
    if (!fill && t.lane == 0) indptr[t.item] = count;
}
