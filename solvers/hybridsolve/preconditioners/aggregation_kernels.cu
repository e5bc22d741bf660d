constexpr double DEPENDENT = 1e-9, NEGLIGIBLE_COUPLING = 1e-12, FAR_STIFFER = 100;
constexpr int ELIGIBLE = -1, INELIGIBLE = -2;

__device__ void block_norms(Thread t, const int* indptr, const int* indices, const double* data, long long size,
                            double* norms, double* diagonal) {
    for (int k = indptr[t.item] + t.lane; k < indptr[t.item + 1]; k += t.width) {
        double total = 0;
        for (int n = 0; n < size; ++n) total += data[k * size + n] * data[k * size + n];
        norms[k] = sqrt(total);
        if (indices[k] == t.item) diagonal[t.item] = norms[k];
    }
}

__device__ void strong_columns(Thread t, const int* indptr, const int* indices, const double* norms,
                               const double* diagonal, double threshold, double stiff_threshold, const int* is_stiff,
                               int* strong, int* states) {
    const int row = t.item, first = indptr[row] + t.lane, last = indptr[row + 1];
    double strongest = 0;
    for (int k = first; k < last; k += t.width)
        if (indices[k] != row) strongest = fmax(strongest, norms[k] / sqrt(diagonal[indices[k]]));
    const double share = is_stiff[row] ? stiff_threshold : threshold;
    const double least = fmax(share * t.largest(strongest), NEGLIGIBLE_COUPLING * sqrt(diagonal[row]));
    bool is_coupled = false, is_soft = false;
    for (int k = first; k < last; k += t.width) {
        const int column = strong[k] = norms[k] / sqrt(diagonal[indices[k]]) >= least ? indices[k] : row;
        is_coupled |= column != row;
        is_soft |= diagonal[column] > FAR_STIFFER * diagonal[row];
    }
    is_coupled = __any_sync(t.mask, is_coupled), is_soft = __any_sync(t.mask, is_soft);
    if (t.lane == 0) states[row] = is_coupled && !is_soft ? ELIGIBLE : INELIGIBLE;
}

__device__ void join_aggregates(Thread t, const int* indptr, const int* neighbours, const int* cores, int* groups) {
    int group = cores[t.item];
    for (int k = indptr[t.item]; group < 0 && k < indptr[t.item + 1]; ++k) group = cores[neighbours[k]];
    groups[t.item] = max(group, -1);
}

// A lane owns the same rows throughout, so only the sums pass between lanes.
__device__ void orthonormalize_aggregates(Thread t, const int* indptr, const int* nodes, const int* positions,
                                          const double* near_null, int height, int width, double* q, double* r) {
    const int first = indptr[t.item], rows = (indptr[t.item + 1] - first) * height;
    const auto offset = [&](const int* blocks, int m) {
        return ((long long)blocks[first + m / height] * height + m % height) * width;
    };
    for (int j = 0; j < width; ++j) {
        double before = 0;
        for (int m = t.lane; m < rows; m += t.width) {
            const double value = q[offset(positions, m) + j] = near_null[offset(nodes, m) + j];
            before += value * value;
        }
        before = t.sum(before);
        for (int n = 0; n <= j; ++n) {
            double overlap = 0;
            for (int m = t.lane; m < rows; m += t.width)
                overlap += q[offset(positions, m) + n] * q[offset(positions, m) + j];
            overlap = t.sum(overlap);
            double keep = 1, remove = overlap;
            if (n == j) {
                overlap = overlap > DEPENDENT * DEPENDENT * before ? sqrt(overlap) : 0;
                keep = overlap != 0 ? 1 / overlap : 0;
                remove = 0;
            }
            if (t.lane == 0) r[(t.item * width + n) * width + j] = overlap;
            for (int m = t.lane; m < rows; m += t.width) {
                double* row = q + offset(positions, m);
                row[j] = keep * row[j] - remove * row[n];
            }
        }
    }
}

__device__ void subtract_scaled(Thread t, const int* t_indptr, const int* t_indices, const double* tentative,
                                double weight, const double* inverse, const int* indptr, const int* indices,
                                const double* product, int height, int width, double* out) {
    const long long own = t_indptr[t.item];
    const int first = indptr[t.item], size = height * width;
    const int own_column = own < t_indptr[t.item + 1] ? t_indices[own] : -1;
    for (int m = t.lane; m < (indptr[t.item + 1] - first) * size; m += t.width) {
        const long long k = first + m / size;
        const int entry = m % size, i = entry / width, j = entry % width;
        double total = 0;
        for (int n = 0; n < height; ++n)
            total += inverse[(t.item * height + i) * height + n] * product[k * size + n * width + j];
        out[k * size + entry] = (indices[k] == own_column ? tentative[own * size + entry] : 0) - weight * total;
    }
}

__device__ void guard_diagonal(Thread t, const int* indptr, const int* indices, double* data, int order) {
    const long long k = find(indices, indptr[t.item], indptr[t.item + 1], t.item);
    if (k < 0) return;
    double* block = data + k * order * order;
    double largest = 0;
    for (int i = 0; i < order; ++i) largest = fmax(largest, fabs(block[i * order + i]));
    for (int i = 0; i < order; ++i)
        if (block[i * order + i] == 0) block[i * order + i] = largest != 0 ? largest : 1;
}
