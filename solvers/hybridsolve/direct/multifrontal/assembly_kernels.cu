__device__ void diagonal_scales(Thread t, const int* indptr, const int* indices, const double* data, int block,
                                double* out) {
    const int node = t.item / block, i = t.item % block;
    const long long k = find(indices, indptr[node], indptr[node + 1], node);
    const double size = k < 0 ? 0.0 : fabs(data[(k * block + i) * block + i]);
    out[t.item] = size > 0 ? 1 / sqrt(size) : 1.0;
}

__device__ void balance_rows(Thread t, const int* indptr, const int* indices, const double* data, int block,
                             const double* left, const double* right, double* out) {
    const int node = t.item / block, i = t.item % block;
    double largest = 0;
    for (long long k = indptr[node]; k < indptr[node + 1]; ++k)
        for (int j = 0; j < block; ++j)
            largest = fmax(largest, fabs(data[(k * block + i) * block + j]) * right[indices[k] * block + j]);
    out[t.item] = largest > 0 ? sqrt(left[t.item]) / sqrt(largest) : left[t.item];
}

__device__ void scaled_row_sums(Thread t, const int* indptr, const int* indices, const double* data, int block,
                                const double* scales, double* out) {
    const int node = t.item / block, i = t.item % block;
    double total = 0;
    for (long long k = indptr[node]; k < indptr[node + 1]; ++k)
        for (int j = 0; j < block; ++j)
            total += fabs(data[(k * block + i) * block + j]) * scales[indices[k] * block + j];
    out[t.item] = sqrt(total / scales[t.item]);
}

__device__ void place_entries(Thread t, const int* indptr, const int* indices, const double* data, int block,
                              const double* left, const double* right, const int* position, const int* owners,
                              const long long* fronts, const int* rows, double* panels) {
    const int node = t.item;
    const long long first = indptr[node], lines = (indptr[node + 1] - first) * block;
    for (long long line = t.lane; line < lines; line += t.width) {
        const long long k = first + line / block;
        const int other = indices[k], j = line % block;
        if (position[other] > position[node] || owners[position[other]] < 0) continue;
        const Front front(fronts, owners[position[other]]);
        const int unknown = position[node] * block, column = position[other] * block + j - front.first;
        int row = unknown - front.first;
        if (row >= front.pivots) row = front.pivots + first_at_least(rows + front.rows, front.border, unknown);
        const Column target = front.panel_column(column / TILE);
        for (int i = max(0, column - row); i < block; ++i)
            panels[target(row + i, column % TILE)] =
                left[node * block + i] * data[(k * block + i) * block + j] * right[other * block + j];
    }
}

__device__ void add_updates(Thread t, const int* members, int pieces, const long long* fronts, const int* children,
                            const int* relative, double* panels, double* work) {
    const Front front(fronts, members[t.item / pieces]);
    const long long piece = t.item % pieces;
    const int top = front.height * piece / pieces, bottom = front.height * (piece + 1) / pieces;
    if (top == bottom) return;
    for (int tile = 0; tile < tile_count(bottom - front.pivots); ++tile) {
        const Column column = front.update_column(tile);
        const long long end = column(bottom - front.pivots, 0);
        for (long long at = column(max(top - front.pivots, TILE * tile), t.lane); at < end; at += TILE) work[at] = 0;
    }
    for (long long link = front.children; link < front.children_end; ++link) {
        t.sync();
        const Front child(fronts, children[link]);
        const int* places = relative + child.rows;
        const int first = first_at_least(places, child.border, top), last = first_at_least(places, child.border, bottom);
        for (int j = t.lane; j < last && first < last; j += TILE) {
            const int shift = places[j] < front.pivots ? 0 : front.pivots, column = places[j] - shift;
            const Column source = child.update_column(j / TILE);
            const Column target = shift ? front.update_column(column / TILE) : front.panel_column(column / TILE);
            double* memory = shift ? work : panels;
            for (int begin = max(first, j); begin < last; begin += 4) {  // the loads come first, and so overlap
                double *entries[4], sums[4];
#pragma unroll
                for (int m = 0; m < 4; ++m) {
                    const int i = min(begin + m, last - 1);
                    entries[m] = memory + target(places[i] - shift, column % TILE);
                    sums[m] = *entries[m] + work[source(i, t.lane)];
                }
#pragma unroll
                for (int m = 0; m < 4; ++m) *entries[m] = sums[m];
            }
        }
    }
}
