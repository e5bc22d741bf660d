// A warp adds the product of an 8 x 4 and a 4 x 8 matrix to an 8 x 8 one. Lane 4 g + k holds a[g][k] and b[k][g], and
// the sums [g][2 k] and [g][2 k + 1].
__device__ void add_product(Thread t, double (&sums)[2], double a, double b) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(sums[0]), "+d"(sums[1]) : "d"(a), "d"(b));
#else
    for (int k = 0; k < 4; ++k)
        for (int n = 0; n < 2; ++n)
            sums[n] += __shfl_sync(~0u, a, t.lane / 4 * 4 + k) * __shfl_sync(~0u, b, (t.lane % 4 * 2 + n) * 4 + k);
#endif
}

// A warp sums one 16 x 16 tile over one part. The tiles of a part are neighbouring items, so they find its rows in
// the cache.
__device__ void partial_products(Thread t, double* sums, const double* __restrict__ left, int left_blocks, int height,
                                 const double* __restrict__ right, int right_blocks, int width, long long rows,
                                 long long span, int tiles) {
    const int down = (height + 15) / 16, across = (width + 15) / 16, tile = t.item % tiles;
    const int tile_row = tile / (right_blocks * across), tile_column = tile % (right_blocks * across);
    const int a = tile_row / down, i = tile_row % down * 16, g = t.lane / 4;
    const int b = tile_column / across, j = tile_column % across * 16, k = t.lane % 4;
    const long long part = t.item / tiles, count = min(span, rows - part * span);
    const double *x = left + (a * rows + part * span) * height, *y = right + (b * rows + part * span) * width;
    double total[2][2][2] = {};
    for (long long top = 0; top < count; top += 16) {
        double xs[4][2], ys[4][2];
        for (int s = 0; s < 4; ++s)
            for (int m = 0; m < 2; ++m) {
                const long long row = top + 4 * s + k;
                xs[s][m] = row < count ? x[row * height + min(i + 8 * m + g, height - 1)] : 0;
                ys[s][m] = row < count ? y[row * width + min(j + 8 * m + g, width - 1)] : 0;
            }
        for (int s = 0; s < 4; ++s)
            for (int m = 0; m < 2; ++m)
                for (int n = 0; n < 2; ++n) add_product(t, total[m][n], xs[s][m], ys[s][n]);
    }
    for (int m = 0; m < 2; ++m)
        for (int n = 0; n < 4; ++n) {
            const int row = i + 8 * m + g, column = j + n / 2 * 8 + 2 * k + n % 2;
            if (row < height && column < width)
                sums[(((part * left_blocks + a) * height + row) * right_blocks + b) * width + column] +=
                    total[m][n / 2][n % 2];
        }
}

__device__ void partial_column_dots(Thread t, double* sums, const double* __restrict__ x, const double* __restrict__ y,
                                    const double* __restrict__ weights, int weighted, int width, long long rows,
                                    long long span) {
    const long long last = min(rows, (t.item + 1) * span);
    for (int j = t.lane; j < width; j += t.width) {
        double total = 0;
#pragma unroll 8
        for (long long row = t.item * span; row < last; ++row)
            total += (weighted ? weights[row] : 1) * x[row * width + j] * y[row * width + j];
        sums[t.item * width + j] = total;
    }
}

__device__ void partial_peaks(Thread t, double* out, const double* __restrict__ x, const double* floors, int width,
                              long long rows, long long span) {
    const long long last = min(rows, (t.item + 1) * span);
    for (int j = t.lane; j < width; j += t.width) {
        double largest = 0, first = 0;
#pragma unroll 8
        for (long long row = t.item * span; row < last; ++row) {
            const double value = x[row * width + j];
            largest = fmax(largest, fabs(value));
            if (first == 0 && fabs(value) >= floors[j]) first = value;
        }
        out[2 * t.item * width + j] = largest;
        out[(2 * t.item + 1) * width + j] = first;
    }
}

// A warp makes 16 rows, 16 columns at a time.
__device__ void combine_columns(Thread t, double* out, int out_blocks, int width, const double* __restrict__ stack,
                                int blocks, int depth, const double* __restrict__ coefficients, long long rows) {
    const int g = t.lane / 4, k = t.lane % 4, columns = out_blocks * width;
    for (int j = 0; j < columns; j += 16) {
        double total[2][2][2] = {};
        for (int a = 0; a < blocks; ++a)
            for (int first = 0; first < depth; first += 16) {
                double xs[4][2], ys[4][2];
                for (int s = 0; s < 4; ++s)
                    for (int m = 0; m < 2; ++m) {
                        const int i = first + 4 * s + k, column = min(j + 8 * m + g, columns - 1);
                        const long long row = min(16 * t.item + 8 * m + g, rows - 1);
                        xs[s][m] = i < depth ? stack[(a * rows + row) * depth + i] : 0;
                        ys[s][m] = i < depth ? coefficients[(a * depth + i) * columns + column] : 0;
                    }
                for (int s = 0; s < 4; ++s)
                    for (int m = 0; m < 2; ++m)
                        for (int n = 0; n < 2; ++n) add_product(t, total[m][n], xs[s][m], ys[s][n]);
            }
        for (int n = 0; n < 4; ++n) {
            const int column = j + n / 2 * 8 + 2 * k + n % 2;
            for (int m = 0; m < 2; ++m) {
                const long long row = 16 * t.item + 8 * m + g;
                if (row < rows && column < columns)
                    out[(column / width * rows + row) * width + column % width] = total[m][n / 2][n % 2];
            }
        }
    }
}

__device__ void place_columns(Thread t, double* out, int width, int first, const double* source, int count) {
    for (int j = t.lane; j < count; j += t.width) out[t.item * width + first + j] = source[t.item * count + j];
}

__device__ void fold_parts(Thread t, double* folded, const double* sums, long long size, long long parts,
                           long long span) {
    const long long group = t.item / size, last = min(parts, (group + 1) * span);
    double total = 0;
#pragma unroll 8
    for (long long part = group * span; part < last; ++part) total += sums[part * size + t.item % size];
    folded[t.item] = total;
}
