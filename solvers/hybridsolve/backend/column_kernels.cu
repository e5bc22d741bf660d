// A warp sums one 16 x 16 tile over one part, each lane 4 x 2 of it. The tiles of a part are neighbouring items,
// so they find its rows in the cache.
__device__ void partial_products(Thread t, double* sums, const double* __restrict__ left, int left_blocks, int height,
                                 const double* __restrict__ right, int right_blocks, int width, long long rows,
                                 long long span, int tiles) {
    const int down = (height + 15) / 16, across = (width + 15) / 16, tile = t.item % tiles;
    const int tile_row = tile / (right_blocks * across), tile_column = tile % (right_blocks * across);
    const int a = tile_row / down, i = tile_row % down * 16 + t.lane / 8;
    const int b = tile_column / across, j = tile_column % across * 16 + t.lane % 8;
    const long long part = t.item / tiles, count = min(span, rows - part * span);
    const double *x = left + (a * rows + part * span) * height, *y = right + (b * rows + part * span) * width;
    double total[4][2] = {};
#pragma unroll 4
    for (int row = 0; row < count; ++row, x += height, y += width)
        for (int m = 0; m < 4; ++m)
            for (int n = 0; n < 2; ++n) total[m][n] += x[min(i + 4 * m, height - 1)] * y[min(j + 8 * n, width - 1)];
    for (int m = 0; m < 4; ++m)
        for (int n = 0; n < 2; ++n)
            if (i + 4 * m < height && j + 8 * n < width)
                sums[(((part * left_blocks + a) * height + i + 4 * m) * right_blocks + b) * width + j + 8 * n] +=
                    total[m][n];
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

__device__ void combine_columns(Thread t, double* out, int out_blocks, int width, const double* __restrict__ stack,
                                int blocks, int depth, const double* __restrict__ coefficients, long long rows) {
    long long row[4];
    for (int m = 0; m < 4; ++m) row[m] = min(4 * t.item + m, rows - 1);
    for (int column = t.lane; column < out_blocks * width; column += t.width) {
        double total[4] = {};
        for (int a = 0; a < blocks; ++a)
#pragma unroll 4
            for (int i = 0; i < depth; ++i) {
                const double coefficient = coefficients[(a * depth + i) * out_blocks * width + column];
                for (int m = 0; m < 4; ++m) total[m] += stack[(a * rows + row[m]) * depth + i] * coefficient;
            }
        for (int m = 0; m < 4; ++m) out[(column / width * rows + row[m]) * width + column % width] = total[m];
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
