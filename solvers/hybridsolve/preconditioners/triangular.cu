// An entry holds these bits, a NaN, until it is solved. So one load both waits for it and reads it.
constexpr long long UNSOLVED = -1, PLAIN_NAN = 0x7ff8000000000000;

__device__ void mark_unsolved(Thread t, double* x, int* tickets) {
    x[t.item] = __longlong_as_double(UNSOLVED);
    if (t.item == 0) *tickets = 0;
}

// A warp draws its item as a ticket. All that it waits for was drawn earlier, by warps that are running, so no
// order of scheduling can deadlock.
__device__ void substitute_rows(Thread t, const int* targets, const int* indptr, const int* indices,
                                const double* values, const double* inverse_pivots, const double* b, unsigned columns,
                                double* x, int* tickets) {
    const unsigned ticket = __shfl_sync(t.mask, t.lane ? 0 : atomicAdd((unsigned*)tickets, 1u), 0);
    const long long row = ticket / columns, column = ticket % columns, place = (long long)targets[row] * columns + column;
    volatile long long* bits = (volatile long long*)x;
    const double inverse_pivot = inverse_pivots[row];
    double total = t.lane ? 0 : b[place];
    for (long long k = (long long)indptr[row] + t.lane; k < indptr[row + 1]; k += t.width) {
        const long long source = (long long)indices[k] * columns + column;
        const double value = values[k];
        long long solved;
        while ((solved = bits[source]) == UNSOLVED) {}
        total -= value * __longlong_as_double(solved);
    }
    total = t.sum(total) * inverse_pivot;
    if (t.lane == 0) bits[place] = isnan(total) ? PLAIN_NAN : __double_as_longlong(total);
}
