constexpr int TILE_ROWS = 3, TILE_COLUMNS = 6, MOTIONS = 6, STRIP = 16, AT_ONCE = 3;

// The last place with at most this value, or else 0. Lanes that search the same list take the same branches.
__device__ inline int last_up_to(const int* __restrict__ sorted, int count, int value) {
    int place = 0;
    for (; count > 1; count -= count / 2) place += sorted[place + count / 2] <= value ? count / 2 : 0;
    return place;
}

__device__ inline int count_up_to(const int* __restrict__ sorted, int count, int value) {
    const int place = last_up_to(sorted, count, value);
    return place + (count && sorted[place] <= value);
}

// Reads N neighbours, two at a time if they are `PAIRED`.
template <int N, bool PAIRED>
__device__ inline void read_entries(double (&entries)[N], const double* __restrict__ first) {
#pragma unroll
    for (int n = 0; n < N; n += 1 + PAIRED)
        if constexpr (PAIRED) {
            const double2 pair = *reinterpret_cast<const double2*>(first + n);
            entries[n] = pair.x, entries[n + 1] = pair.y;
        } else entries[n] = first[n];
}

__device__ constexpr int tile_side(int size, int most) { return size % most ? tile_side(size, most - 1) : most; }

// The threads of all rows share the result's tiles evenly. So many `ways` of them share each tile, and search for its
// column in their own rows of B.
template <int R, int K, int C>
__device__ void product_by_tiles(Thread t, const int* __restrict__ a_indptr, const int* __restrict__ a_indices,
                                 const double* __restrict__ a, const int* __restrict__ b_indptr,
                                 const int* __restrict__ b_indices, const double* __restrict__ b, long long rows,
                                 int ways, const int* __restrict__ indptr, const int* __restrict__ indices,
                                 double* out) {
    constexpr int H = tile_side(R, TILE_ROWS), W = tile_side(C, TILE_COLUMNS), TILES = R / H * (C / W);
    constexpr int DEEP = K % 2 ? 1 : 2;
    const Thread team(ways);
    for (long long task = team.item; task < (long long)indptr[rows] * TILES; task += rows * t.width / ways) {
        const int place = task / TILES, top = task % TILES / (C / W) * H, left = task % (C / W) * W;
        int row = 0;
        for (int beyond = rows; row + 1 < beyond;) {
            const int middle = row + (beyond - row) / 2;
            if (indptr[middle] <= place) row = middle; else beyond = middle;
        }
        const int column = indices[place], end = a_indptr[row + 1];
        double totals[H][W] = {};
        for (long long k = a_indptr[row] + team.lane; k < end; k += ways) {
            const int first = b_indptr[a_indices[k]], count = b_indptr[a_indices[k] + 1] - first;
            const long long m = first + last_up_to(b_indices + first, count, column);
            if (!count || b_indices[m] != column) continue;
#pragma unroll(K > 6 ? 1 : K)
            for (int s = 0; s < K; s += DEEP) {
                double factors[H][DEEP], entries[W];
#pragma unroll
                for (int i = 0; i < H; ++i) read_entries<DEEP, DEEP == 2>(factors[i], a + (k * R + top + i) * K + s);
#pragma unroll
                for (int d = 0; d < DEEP; ++d) {
                    read_entries<W, W % 2 == 0>(entries, b + (m * K + s + d) * C + left);
#pragma unroll
                    for (int n = 0; n < H * W; ++n) totals[n / W][n % W] += factors[n / W][d] * entries[n % W];
                }
            }
        }
        for (int step = ways / 2; step; step /= 2)
#pragma unroll
            for (int n = 0; n < H * W; ++n)
                totals[n / W][n % W] += __shfl_xor_sync(team.mask, totals[n / W][n % W], step);
        double* tile = out + ((long long)place * R + top) * C + left;
#pragma unroll
        for (int n = 0; n < H * W; ++n)
            if (team.lane == 0) tile[n / W * C + n % W] = totals[n / W][n % W];
    }
}

// Adds a block of A times so many consecutive blocks of B, which lie side by side as the columns of fragments. Lane m
// holds the `place` of block m's product among the `sums`.
template <int R, int K, int C>
__device__ void add_products(int lane, const double* __restrict__ left, const double* __restrict__ right, int blocks,
                             int place, double2* sums) {
    constexpr int DEEP = (K + 3) / 4;
    double factors[DEEP];
#pragma unroll
    for (int d = 0; d < DEEP; ++d)
        factors[d] = lane / 4 < R && 4 * d + lane % 4 < K ? left[lane / 4 * K + 4 * d + lane % 4] : 0;
    for (int done = 0; done < blocks * C; done += 8 * AT_ONCE) {
        double entries[AT_ONCE][DEEP];
#pragma unroll
        for (int n = 0; n < AT_ONCE * DEEP; ++n) {
            const unsigned j = done + 8 * (n / DEEP) + lane / 4, s = 4 * (n % DEEP) + lane % 4;
            entries[n / DEEP][n % DEEP] = j < blocks * C && s < K ? right[j / C * (K * C - C) + j + s * C] : 0;
        }
#pragma unroll
        for (int n = 0; n < AT_ONCE; ++n) {
            if (done + 8 * n >= blocks * C) break;
            const unsigned j = done + 8 * n + 2 * (lane % 4);
            double2* target = sums + (__shfl_sync(~0u, place, j / C) * R + lane / 4) * (C / 2) + j % C / 2;
            const bool is_inside = lane / 4 < R && j < blocks * C;
            const double2 before = is_inside ? *target : double2{0, 0};
            double sum[2] = {before.x, before.y};
#pragma unroll
            for (int d = 0; d < DEEP; ++d) multiply_fragments(sum, factors[d], entries[n][d], lane);
            if (is_inside) *target = {sum[0], sum[1]};
        }
    }
    __syncwarp();
}

// A warp sums a strip of a row's blocks in shared memory. Of each row of B it reads the run that falls into the strip,
// so all its lanes are busy, and their loads are neighbours.
template <int R, int K, int C>
__device__ void product_by_strips(Thread t, const int* __restrict__ a_indptr, const int* __restrict__ a_indices,
                                  const double* __restrict__ a, const int* __restrict__ b_indptr,
                                  const int* __restrict__ b_indices, const double* __restrict__ b,
                                  const int* __restrict__ indptr, const int* __restrict__ indices, double* out) {
    __shared__ double2 of_warps[THREADS_PER_BLOCK / 32][STRIP * R * C / 2];
    double2* sums = of_warps[threadIdx.x / 32];
    const int lane = t.lane % 32, end = a_indptr[t.item + 1], length = indptr[t.item + 1] - indptr[t.item];
    for (int done = t.lane / 32 * STRIP; done < length; done += t.width / 32 * STRIP) {
        const int first = indptr[t.item] + done, count = min(STRIP, length - done);
        const int own_column = indices[first + min(lane, count - 1)];
        const int least = __shfl_sync(~0u, own_column, 0), most = __shfl_sync(~0u, own_column, 31);
        for (int n = lane; n < count * R * C / 2; n += 32) sums[n] = {0, 0};
        __syncwarp();
        for (long long batch = a_indptr[t.item]; batch < end; batch += 32) {
            int own_start = 0, own_blocks = 0;
            if (batch + lane < end) {
                const int row = a_indices[batch + lane];
                own_start = b_indptr[row], own_blocks = b_indptr[row + 1] - own_start;
                if (count < length) {
                    const int skipped = count_up_to(b_indices + own_start, own_blocks, least - 1);
                    own_blocks = count_up_to(b_indices + own_start, own_blocks, most) - skipped;
                    own_start += skipped;
                }
            }
            for (unsigned runs = __ballot_sync(~0u, own_blocks); runs; runs &= runs - 1) {
                const int k = __ffs(runs) - 1, blocks = __shfl_sync(~0u, own_blocks, k);
                const long long start = __shfl_sync(~0u, own_start, k);
                const int column = b_indices[start + min(lane, blocks - 1)];
                int place = 0;
#pragma unroll
                for (int step = STRIP / 2; step; step /= 2)
                    place += __shfl_sync(~0u, own_column, place + step - 1) < column ? step : 0;
                add_products<R, K, C>(lane, a + (batch + k) * R * K, b + start * K * C, blocks, place, sums);
            }
        }
        double2* strip = reinterpret_cast<double2*>(out + (long long)first * R * C);
        for (int n = lane; n < count * R * C / 2; n += 32) strip[n] = sums[n];
        __syncwarp();
    }
}

template <int R, int K, int C>
__device__ void matrix_product(Thread t, const int* a_indptr, const int* a_indices, const double* a,
                               const int* b_indptr, const int* b_indices, const double* b, long long rows, long long,
                               int ways, const int* indptr, const int* indices, double* out) {
    if constexpr (R == MOTIONS && C == MOTIONS && K <= MOTIONS)
        product_by_strips<R, K, C>(t, a_indptr, a_indices, a, b_indptr, b_indices, b, indptr, indices, out);
    else
        product_by_tiles<R, K, C>(t, a_indptr, a_indices, a, b_indptr, b_indices, b, rows, ways, indptr, indices, out);
}
