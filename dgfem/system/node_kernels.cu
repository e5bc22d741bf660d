__device__ void project_blocks(Thread t, int D, int width, const int* row_labels, const double* row_free,
                               const int* column_labels, const double* column_free, int square, const int* indptr,
                               const int* indices, double* data) {
    const int first = indptr[t.item], pairs = width * width, order = width * D;
    for (int n = t.lane; n < (indptr[t.item + 1] - first) * pairs; n += t.width) {
        const long long k = first + n / pairs;
        const int i = n / width % width, j = n % width;
        const int row_label = row_labels[t.item * width + i];
        const int column_label = column_labels[(long long)indices[k] * width + j];
        if (!row_label && !column_label) continue;
        const double *left = row_free + row_label * D * D, *right = column_free + column_label * D * D;
        double* block = data + (k * order + i * D) * order + j * D;
        double half[3][3] = {}, fill = 0;
        for (int a = 0; a < D; ++a) {
            fill += fabs(block[a * order + a]) / D;
            for (int b = 0; b < D; ++b)
                for (int c = 0; c < D; ++c) half[a][b] += left[a * D + c] * block[c * order + b];
        }
        fill = square && indices[k] == t.item && i == j ? (fill != 0 ? fill : 1) : 0;
        for (int a = 0; a < D; ++a)
            for (int b = 0; b < D; ++b) {
                double total = fill * ((a == b) - left[a * D + b]);
                for (int c = 0; c < D; ++c) total += half[a][c] * right[c * D + b];
                block[a * order + b] = total;
            }
    }
}

__device__ void project_nodes(Thread t, int D, int columns, const int* labels, const double* free, double* values) {
    if (!labels[t.item]) return;
    const double* projector = free + labels[t.item] * D * D;
    double* own = values + t.item * D * columns;
    for (int j = 0; j < columns; ++j) {
        double projected[3] = {};
        for (int a = 0; a < D; ++a)
            for (int b = 0; b < D; ++b) projected[a] += projector[a * D + b] * own[b * columns + j];
        for (int a = 0; a < D; ++a) own[a * columns + j] = projected[a];
    }
}

__device__ void fill_rigid_motions(Thread t, int D, const double* points, double* motions) {
    const int count = D * (D + 1) / 2;
    const double* point = points + t.item * D;
    double* own = motions + t.item * D * count;
    for (int a = 0; a < D; ++a) own[a * count + a] = 1;
    for (int a = 0; a < count - D; ++a) {
        const int b = (a + 1) % D;
        own[a * count + D + a] = points[b] - point[b];
        own[b * count + D + a] = point[a] - points[a];
    }
}

__device__ void add_rotations(Thread t, int D, const int* indptr, const int* indices, const double* linear,
                              const double* points, const double* vertices, const double* across, const int* labels,
                              const double* free, const int* vertex_labels, const double* vertex_free, double length,
                              double* data) {
    const int width = D * (D + 1) / 2, first = indptr[t.item], last = indptr[t.item + 1];
    const double* own = free + (long long)labels[t.item] * D * D;
    double outer = 0;
    for (long long m = first; m < last; ++m)
        for (int a = 0; a < D; ++a) outer += linear[m * D * D] * across[((long long)indices[m] * D + a) * D + a];
    for (long long k = first; k < last; ++k) {
        const double weight = linear[k * D * D], *vertex = vertices + (long long)indices[k] * D;
        const double* kept = vertex_free + (long long)vertex_labels[indices[k]] * D * D;
        for (int a = 0; a < D; ++a) {
            double arm = points[t.item * D + a] - vertex[a];
            for (int c = 0; c < D; ++c) {
                double way = 0, normal = 0;
                for (long long m = first; m < last; ++m) {
                    way += linear[m * D * D] * (vertices[(long long)indices[m] * D + c] - vertex[c]);
                    normal += linear[m * D * D] * across[((long long)indices[m] * D + a) * D + c];
                }
                arm -= ((a == c) - (outer > 0 ? normal / outer : 0)) * way / 2;
            }
            const int after = (a + 1) % D, before = (a + D - 1) % D;
            for (int i = 0; i < D; ++i) {
                double* row = data + (k * D + i) * width;
                for (int c = 0; c < D; ++c) row[a] += weight * own[i * D + c] * kept[c * D + a];
                if (D + a < width) row[D + a] += weight * own[i * D + after] * arm / length;
                if (D + before < width) row[D + before] -= weight * own[i * D + before] * arm / length;
            }
        }
    }
}

__device__ void mark_columns(Thread t, const int* indptr, const int* indices, const int* labels, int* marks) {
    for (int k = indptr[t.item]; labels[t.item] && k < indptr[t.item + 1]; ++k) marks[indices[k]] = 1;
}

__device__ void restrain_vertices(Thread t, int D, const int* indptr, const int* indices, double* data,
                                  const int* labels, const double* free, const int* is_held, double free_spring,
                                  double held_spring) {
    const int order = D * (D + 1) / 2;
    double* block = data + (long long)find(indices, indptr[t.item], indptr[t.item + 1], t.item) * order * order;
    double moving = 0, turning = 0;
    for (int a = 0; a < order; ++a) (a < D ? moving : turning) += fabs(block[a * order + a]);
    moving = moving != 0 ? moving : turning != 0 ? turning : 1;
    for (int a = 0; a < D; ++a)
        for (int b = 0; b < D; ++b)
            block[a * order + b] += moving / D * ((a == b) - free[((long long)labels[t.item] * D + a) * D + b]);
    for (int a = D; a < order; ++a)
        block[a * order + a] += turning != 0 ? (is_held[t.item] ? held_spring : free_spring) * turning : moving;
}
