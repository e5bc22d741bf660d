// For kernels that give a warp each part of a vector, and use the partial sums of `Dots`.
__device__ inline double sum_of_parts(Thread t, const double* sums, int parts) {
    double total = 0;
#pragma unroll 8
    for (int part = t.lane; part < parts; part += t.width) total += sums[part];
    return t.sum(total);
}

// Sets out[i] = value(i) in the item's part. Several loads come before the stores, which might overlap them.
template <class Value>
__device__ void fill_part(Thread t, double* out, long long size, long long span, Value value) {
    constexpr int AT_ONCE = 8;
    const long long last = min(size, (t.item + 1) * span);
    for (long long first = t.item * span + t.lane; first < last; first += AT_ONCE * t.width) {
        double values[AT_ONCE];
#pragma unroll
        for (int n = 0; n < AT_ONCE; ++n) values[n] = value(first + n * t.width < last ? first + n * t.width : first);
#pragma unroll
        for (int n = 0; n < AT_ONCE; ++n)
            if (first + n * t.width < last) out[first + n * t.width] = values[n];
    }
}
