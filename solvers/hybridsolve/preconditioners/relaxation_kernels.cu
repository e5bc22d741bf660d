constexpr int NEGATIVE_PIVOT = 0, ZERO_PIVOT = 1;

__device__ void copy_diagonal(Thread t, const int* indptr, const int* indices, const double* data, int order,
                              double* out) {
    const long long k = find(indices, indptr[t.item], indptr[t.item + 1], t.item), size = order * order;
    if (k < 0) return;
    for (int n = t.lane; n < size; n += t.width) out[t.item * size + n] = data[k * size + n];
}

__device__ void copy_point_diagonal(Thread t, const double* blocks, int order, double* out) {
    out[t.item] = blocks[t.item * order + t.item % order];
}

// A lane owns columns. Column p holds every row's factor, so it is changed last.
template <int B>
__device__ void invert_blocks(Thread t, double* blocks, int* found) {
    double* block = blocks + t.item * B * B;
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
__device__ double inverse_row_times(Thread t, const double* __restrict__ inverse, const double* __restrict__ r,
                                    long long place) {
    double total = 0;
    for (int j = t.lane; j < B; j += t.width) total += inverse[place * B + j] * r[place / B * B + j];
    return t.sum(total);
}

template <int B>
__device__ void relax(Thread t, const double* inverse, const double* r, double gain, double keep, double* step,
                      double hold, double* x) {
    const double total = inverse_row_times<B>(t, inverse, r, t.item);
    if (t.lane) return;
    const double change = gain * total + (keep != 0 ? keep * step[t.item] : 0);
    step[t.item] = change;
    x[t.item] = change + (hold != 0 ? hold * x[t.item] : 0);
}

template <int B>
__device__ void colored_residual(Thread t, const int* __restrict__ rows, const int* __restrict__ colors, int earlier,
                                 int later, const int* __restrict__ indptr, const int* __restrict__ indices,
                                 const double* __restrict__ data, const double* __restrict__ x, double beta,
                                 const double* b, double* out) {
    const int row = rows[t.item / B], i = t.item % B, own = colors[row];
    const int first = indptr[row], length = (indptr[row + 1] - first) * B;
    const double* entries = data + ((long long)first * B + i) * B;
    double total = 0;
#pragma unroll 4
    for (int n = t.lane; n < length; n += t.width) {
        const int k = n / B, j = n % B, column = indices[first + k], color = colors[column];
        if ((earlier && color < own) || (later && color > own))
            total += entries[(long long)k * B * B + j] * x[(long long)column * B + j];
    }
    total = t.sum(total);
    const long long place = (long long)row * B + i;
    if (t.lane == 0) out[place] = beta * b[place] - total;
}

template <int B>
__device__ void solve_rows(Thread t, const int* rows, const double* inverse, const double* r, double* x) {
    const long long place = (long long)rows[t.item / B] * B + t.item % B;
    const double total = inverse_row_times<B>(t, inverse, r, place);
    if (t.lane == 0) x[place] = total;
}

// A lane takes one column of a whole block row, so it needs no other lane's residual.
template <int B>
__device__ void relax_columns(Thread t, const int* __restrict__ rows, int listed, const int* __restrict__ indptr,
                              const int* __restrict__ indices, const double* __restrict__ data,
                              const double* __restrict__ inverse, const double* __restrict__ b, double hold,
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
            const double *entries = data + (long long)k * B * B;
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
