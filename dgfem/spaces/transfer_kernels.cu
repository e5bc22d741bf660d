__device__ void fill_diagonals(Thread t, const double* weights, long long stride, int order, double* data) {
    for (int a = 0; a < order; ++a) data[(t.item * order + a) * order + a] = weights[t.item * stride];
}

// The lanes take the different nodes of one cell at a time, so no two add to one block.
template <int D>
__device__ void sum_cell_blocks(Thread t, const int* cell_indptr, const int* cells, const int* cell_nodes, int width,
                                const double* blocks, const int* indptr, const int* indices, double* data) {
    const int order = width * D;
    for (int m = cell_indptr[t.item]; m < cell_indptr[t.item + 1]; ++m) {
        const long long cell = cells[m];
        const int* nodes = cell_nodes + cell * width;
        int i = 0;
        while (nodes[i] != t.item) ++i;
        for (int j = t.lane; j < width; j += t.width) {
            if (nodes[j] < 0) continue;
            const long long k = find(indices, indptr[t.item], indptr[t.item + 1], nodes[j]);
            for (int a = 0; a < D; ++a)
                for (int b = 0; b < D; ++b)
                    data[(k * D + a) * D + b] += blocks[(cell * order + i * D + a) * order + j * D + b];
        }
        t.sync();
    }
}
