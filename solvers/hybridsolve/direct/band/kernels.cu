constexpr int ITEM_ROWS = 8, WARPS = THREADS_PER_BLOCK / 32, ACROSS = 3, AT_ONCE = 16;

__device__ void scatter_columns(Thread t, double* tile, int width, long long first, const int* order,
                                const int* position, int block, const int* indptr, const int* indices,
                                const double* entries) {
    const int row = order[(first + t.item) / block], i = (first + t.item) % block;
    for (int n = t.lane; n < (indptr[row + 1] - indptr[row]) * block; n += t.width) {
        const long long k = indptr[row] + n / block, place = (long long)position[indices[k]] * block + n % block - first;
        if (place >= t.item) tile[place * width + t.item] = entries[(k * block + i) * block + n % block];
    }
}

__device__ void lift_diagonal(Thread t, double* tile, int width, double* corner, int down, int across) {
    for (int j = t.lane; j < width; j += t.width) {
        corner[t.item * down + j * across] = tile[t.item * width + j];
        tile[t.item * width + j] = j == t.item;
    }
}

__device__ void find_failed_pivot(Thread t, const double* corner, int width, int stride, int* status) {
    const int reported = *status ? *status : width + 1;
    int row = reported;
    for (int i = t.lane; i < reported - 1; i += t.width)
        if (!(corner[i * stride + i] > 0)) row = min(row, i + 1);
    row = t.least(row);
    if (t.lane == 0 && row <= width) *status = row;
}

// A block of threads takes an item, and its warps share the depth. There are few items, so each keeps many loads in
// flight.
__device__ void multiply_narrow(Thread t, double* rows, const int* length, long long target, int count, int subtracts,
                                const double* __restrict__ tile, long long tile_top, int width, int transposed,
                                long long source, int depth) {
    __shared__ double of_warps[WARPS][ITEM_ROWS][8 * ACROSS];
    const int warp = t.lane / 32, lane = t.lane % 32, top = t.item * ITEM_ROWS, row = min(top + lane / 4, count - 1);
    const int columns = *length;
    const double* line = tile + tile_top * width + (transposed ? row : (long long)row * width);
    const long long along = transposed ? width : 1;
    for (int left = 0; left < columns; left += 8 * ACROSS) {
        const double* column = rows + source * columns + left + lane / 4;
        double sums[ACROSS][2] = {};
        for (int first = 4 * AT_ONCE * warp; first < depth; first += 4 * AT_ONCE * WARPS) {
            double a[AT_ONCE], b[AT_ONCE][ACROSS];
#pragma unroll
            for (int n = 0; n < AT_ONCE; ++n) {
                const int k = first + 4 * n + lane % 4;
                a[n] = k < depth ? line[k * along] : 0;
#pragma unroll
                for (int j = 0; j < ACROSS; ++j)
                    b[n][j] = k < depth && left + 8 * j + lane / 4 < columns ? column[k * columns + 8 * j] : 0;
            }
#pragma unroll
            for (int n = 0; n < AT_ONCE * ACROSS; ++n)
                multiply_fragments(sums[n % ACROSS], a[n / ACROSS], b[n / ACROSS][n % ACROSS], lane);
        }
#pragma unroll
        for (int n = 0; n < 2 * ACROSS; ++n)
            of_warps[warp][lane / 4][n / 2 * 8 + lane % 4 * 2 + n % 2] = sums[n / 2][n % 2];
        __syncthreads();
        for (int n = t.lane; n < ITEM_ROWS * 8 * ACROSS; n += t.width) {
            const int i = n / (8 * ACROSS), j = n % (8 * ACROSS);
            if (top + i >= count || left + j >= columns) continue;
            double total = 0, &result = rows[(target + top + i) * columns + left + j];
            for (int other = 0; other < WARPS; ++other) total += of_warps[other][i][j];
            result = subtracts ? result - total : total;
        }
        __syncthreads();
    }
}
