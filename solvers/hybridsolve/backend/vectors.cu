__device__ void combine_vectors(Thread t, double* out, double a, const double* x, double b, const double* y) {
    out[t.item] = a * x[t.item] + b * y[t.item];
}

__device__ void multiply_vectors(Thread t, double* out, const double* x, const double* y) {
    out[t.item] = x[t.item] * y[t.item];
}

__device__ void divide_vectors(Thread t, double* out, const double* x, const double* y) {
    out[t.item] = y[t.item] != 0 ? x[t.item] / y[t.item] : 0;
}

__device__ void divide_by_roots(Thread t, double* x, const double* y) {
    x[t.item] = y[t.item] != 0 ? x[t.item] / sqrt(y[t.item]) : 0;
}

__device__ void partial_dots(Thread t, double* sums, const double* x, const double* y, long long size, long long span) {
    const long long last = min(size, (t.item + 1) * span);
    double total = 0;
#pragma unroll 8
    for (long long i = t.item * span + t.lane; i < last; i += t.width) total += x[i] * y[i];
    total = t.sum(total);
    if (t.lane == 0) sums[t.item] = total;
}

__device__ void add_ratio_times(Thread t, double* out, const double* x, double sign, const double* above,
                                const double* below, const double* y, int parts, long long size, long long span) {
    const double ratio = sign * sum_of_parts(t, above, parts) / sum_of_parts(t, below, parts);
    fill_part(t, out, size, span, [&](long long i) { return x[i] + ratio * y[i]; });
}

__device__ void fill_noise(Thread t, double* out) {
    unsigned bits = (unsigned)(t.item + 1) * 2654435761u;
    bits = (bits ^ (bits >> 15)) * 73244475u;
    out[t.item] = (bits ^ (bits >> 13)) / 4294967296.0 - 0.5;
}

template <class T>
__device__ void add_to_rows(Thread t, T* target, const int* rows, const T* values, long long width) {
    for (long long j = t.lane; j < width; j += t.width) target[rows[t.item] * width + j] += values[t.item * width + j];
}

template <class T>
__device__ void copy_rows(Thread t, T* out, const T* source, const int* rows, long long width) {
    for (long long j = t.lane; j < width; j += t.width) out[t.item * width + j] = source[rows[t.item] * width + j];
}
