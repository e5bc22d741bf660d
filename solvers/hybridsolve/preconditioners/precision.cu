__device__ void find_excess(Thread t, const double* sums, const double* inverse_sums, double widest, double worst,
                            int* found) {
    const double own = sums[t.item], inverse = inverse_sums[t.item];
    if (!(own < widest && inverse < widest && own * inverse < worst)) *found = 1;
}
