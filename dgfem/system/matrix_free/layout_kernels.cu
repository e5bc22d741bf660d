__device__ void list_facets(Thread t, const int* cells, const int* owners, const int* others, const int* own_tables,
                            const int* other_tables, const int* firsts, int* out) {
    const long long own = owners[t.item], other = others[t.item];
    const int rule = cells[own * CELL_FIELDS + MAP_NODES] || cells[other * CELL_FIELDS + MAP_NODES] ? 2 : 0;
    int* facet = out + t.item * FACET_FIELDS;
    facet[OTHER_CELL] = other;
    facet[OWN_TABLE] = firsts[rule] + own_tables[t.item];
    facet[OTHER_TABLE] = firsts[rule + 1] + other_tables[t.item];
}

__device__ void place_by_cell(Thread t, const int* cells, const int* listed, int size, int components, double scale,
                              const double* values, double* out) {
    const long long first = (long long)cells[(long long)listed[t.item / size] * CELL_FIELDS + FIRST_NODE] * components;
    out[first + t.item % size] = scale * values[t.item];
}
