constexpr int NEGATIVE_PIVOT = 0, ZERO_PIVOT = 1;
constexpr int SWEEP_ACROSS = 4;

__device__ void copy_diagonal(Thread t, const int* indptr, const int* indices, const double* data, int order,
                              double* out) {
    const long long k = find(indices, indptr[t.item], indptr[t.item + 1], t.item), size = order * order;
    if (k < 0) return;
    for (int n = t.lane; n < size; n += t.width) out[t.item * size + n] = data[k * size + n];
}

__device__ void copy_point_diagonal(Thread t, const double* blocks, int order, double* out) {
    out[t.item] = blocks[t.item * order + t.item % order];
}

// A lane holds one column, and gets the pivot's from its owner. Each step moves the rows up by one, so the pivot's
// is always the first: registers need no index, and the steps no unrolling, which would take seconds to compile.
template <int B>
__device__ void invert_in_registers(Thread t, double* block, int* found) {
    double column[B];
#pragma unroll
    for (int i = 0; i < B; ++i) column[i] = block[i * B + min(t.lane, B - 1)];
#pragma unroll 1
    for (int p = 0; p < B; ++p) {
        const double pivot = __shfl_sync(t.mask, column[0], p, t.width);
        if (t.lane == 0 && !(pivot > 0)) found[pivot < 0 ? NEGATIVE_PIVOT : ZERO_PIVOT] = 1;
        const double scaled = (t.lane == p ? 1 : column[0]) / pivot;
#pragma unroll
        for (int i = 1; i < B; ++i)
            column[i - 1] = (t.lane == p ? 0 : column[i]) - __shfl_sync(t.mask, column[i], p, t.width) * scaled;
        column[B - 1] = scaled;
    }
#pragma unroll
    for (int i = 0; i < B; ++i)
        if (t.lane < B) block[i * B + t.lane] = column[i];
}

// A lane owns columns. Column p holds every row's factor, so it is changed last.
template <int B>
__device__ void invert_blocks(Thread t, double* blocks, int* found) {
    double* block = blocks + t.item * B * B;
    if constexpr (B <= 32) return invert_in_registers<B>(t, block, found);
    for (int p = 0; p < B; ++p) {
        const double pivot = block[p * B + p];
        if (t.lane == 0 && !(pivot > 0)) found[pivot < 0 ? NEGATIVE_PIVOT : ZERO_PIVOT] = 1;
        for (int j = t.lane; j < B; j += t.width) {
            if (j == p) continue;
            const double scaled = block[p * B + j] / pivot;
            for (int i = 0; i < B; ++i)
                block[i * B + j] = i == p ? scaled : block[i * B + j] - block[i * B + p] * scaled;
        }
        t.sync();
        for (int i = t.lane; i < B; i += t.width) block[i * B + p] = (i == p ? 1 : -block[i * B + p]) / pivot;
        t.sync();
    }
}

template <int B>
__device__ void relax(Thread t, const double* inverse, const double* r, double gain, double keep, double* step,
                      double hold, double* x) {
    double total = 0;
    for (int j = t.lane; j < B; j += t.width) total += inverse[t.item * B + j] * r[t.item / B * B + j];
    total = t.sum(total);
    if (t.lane) return;
    const double change = gain * total + (keep != 0 ? keep * step[t.item] : 0);
    step[t.item] = change;
    x[t.item] = change + (hold != 0 ? hold * x[t.item] : 0);
}

// How `WIDTH` lanes, the power of two that `column_lanes` gives, read a block: `ACROSS` of them share each row, and
// so read neighbouring entries. A lane sums `DEEP` rows at a time, which keeps many loads in flight.
template <int B>
struct BlockReader {
    static constexpr int WIDTH = B > 16 ? 32 : B > 8 ? 16 : B > 4 ? 8 : B > 2 ? 4 : B;
    static constexpr int ACROSS = WIDTH < SWEEP_ACROSS ? WIDTH : SWEEP_ACROSS, DOWN = WIDTH / ACROSS;
    static constexpr int DEEP = B > 8 * DOWN ? 8 : (B + DOWN - 1) / DOWN, ROWS = DEEP * DOWN;
    const int top, left;
    double totals[DEEP] = {};

    __device__ BlockReader(Thread t, int first_row) : top(first_row + t.lane / ACROSS), left(t.lane % ACROSS) {}

    template <class T>
    __device__ void add(const T* __restrict__ block, const double* x) {
#pragma unroll(B > 32 ? 2 : B)
        for (int step = 0; step < B; step += ACROSS) {
            const int j = min(left + step, B - 1);
            const double value = left + step < B ? x[j] : 0;
#pragma unroll
            for (int m = 0; m < DEEP; ++m) totals[m] += block[min(top + m * DOWN, B - 1) * B + j] * value;
        }
    }

    template <class Take>
    __device__ void finish(Thread t, Take take) {
#pragma unroll
        for (int m = 0; m < DEEP; ++m) {
#pragma unroll
            for (int step = ACROSS / 2; step; step /= 2) totals[m] += __shfl_xor_sync(t.mask, totals[m], step);
            if (left == m % ACROSS && top + m * DOWN < B) take(top + m * DOWN, totals[m]);
        }
    }
};

template <int B, class T, class U>
__device__ void sweep_rows(Thread t, const int* __restrict__ rows, int listed, const int* __restrict__ colors,
                           int earlier, int later, const int* __restrict__ indptr, const int* __restrict__ indices,
                           const T* __restrict__ data, const double* x, double beta, const double* b, int solve,
                           const U* __restrict__ inverse, double* out) {
    using Reader = BlockReader<B>;
    __shared__ double residuals[THREADS_PER_BLOCK / Reader::WIDTH][B];
    const long long row = listed ? rows[t.item] : t.item;
    const int own = colors[row], first = indptr[row], last = indptr[row + 1];
    double* residual = solve ? residuals[threadIdx.x / Reader::WIDTH] : out + row * B;
    for (int top = 0; top < B; top += Reader::ROWS) {
        Reader reader(t, top);
        for (int start = first; start < last; start += Reader::WIDTH) {
            const int column = indices[min(start + t.lane, last - 1)], color = colors[column];
            const bool wanted = start + t.lane < last && ((earlier && color < own) || (later && color > own));
            for (unsigned lanes = __ballot_sync(t.mask, wanted) & t.mask; lanes; lanes &= lanes - 1) {
                const int lane = __ffs(lanes) - 1;
                const long long k = start + lane % Reader::WIDTH;
                reader.add(data + k * B * B, x + (long long)__shfl_sync(t.mask, column, lane) * B);
            }
        }
        reader.finish(t, [&](int i, double total) { residual[i] = (beta != 0 ? beta * b[row * B + i] : 0) - total; });
    }
    t.sync();
    for (int top = 0; solve && top < B; top += Reader::ROWS) {
        Reader reader(t, top);
        reader.add(inverse + row * B * B, residual);
        reader.finish(t, [&](int i, double total) { out[row * B + i] = total; });
    }
}

// A lane takes one column of a whole block row, so it needs no other lane's residual.
template <int B, class T, class U>
__device__ void relax_columns(Thread t, const int* __restrict__ rows, int listed, const int* __restrict__ indptr,
                              const int* __restrict__ indices, const T* __restrict__ data,
                              const U* __restrict__ inverse, const double* __restrict__ b, double hold,
                              const double* x, double keep, double gain, double* out, int columns) {
    constexpr int UNROLLED = B <= 32 ? B : 1;
    const long long row = listed ? rows[t.item] : t.item;
    const int first = indptr[row], last = hold != 0 ? indptr[row + 1] : first;
    for (int column = t.lane; column < columns; column += t.width) {
        const long long place = row * B * columns + column;
        double residual[B];
#pragma unroll UNROLLED
        for (int i = 0; i < B; ++i) residual[i] = b[place + i * columns];
#pragma unroll(B > 2 ? 1 : 4)
        for (int k = first; k < last; ++k) {
            const T* entries = data + (long long)k * B * B;
            const double* values = x + (long long)indices[k] * B * columns + column;
#pragma unroll(B > 8 ? 1 : B)
            for (int j = 0; j < B; ++j) {
                const double value = values[j * columns];
#pragma unroll UNROLLED
                for (int i = 0; i < B; ++i) residual[i] -= entries[i * B + j] * value;
            }
        }
        for (int i = 0; i < B; ++i) {
            double step = 0;
#pragma unroll UNROLLED
            for (int j = 0; j < B; ++j) step += inverse[(row * B + i) * B + j] * residual[j];
            const long long own = place + i * columns;
            out[own] = gain * step + (hold != 0 ? hold * x[own] : 0) + (keep != 0 ? keep * out[own] : 0);
        }
    }
}
