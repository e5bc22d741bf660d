constexpr int JETS = 4, MOST_NODES = 125, WARP = 32;
enum CellField { FIRST_NODE, NODES, MATERIAL, MAP_NODES, VOLUME_TABLE, CELL_FIELDS };
enum FacetField { OTHER_CELL, OWN_TABLE, OTHER_TABLE, FACET_FIELDS };
enum Factor { OWN_WEIGHT, OTHER_WEIGHT, OWN_PENALTY, OTHER_PENALTY, ABSOLUTE_PENALTY, FACTORS };
enum TableField { POINTS, BASIS, MAP_BASIS, WEIGHTS, NORMAL, TABLE_FIELDS };
enum Mode { OWN = 1, EARLIER = 2, LATER = 4, SOLVE = 8, BLOCKS = 16 };

template <class T>
struct alignas(16) Jet {
    T at[JETS];
};

// `basis` is at a point of a (node, point) table.
template <int D, int C, class T>
__device__ void interpolate(Jet<T>* jets, const Jet<T>* __restrict__ basis, int points, int nodes, const double* nodal,
                            const double* origin, double gain = 1) {
#pragma unroll
    for (int c = 0; c < C; ++c) jets[c] = {};
#pragma unroll 2
    for (int i = 0; i < nodes; ++i) {
        const Jet<T> own = basis[i * points];
#pragma unroll
        for (int c = 0; c < C; ++c) {
            const T value = (nodal[i * C + c] - origin[c]) * gain;
#pragma unroll
            for (int m = 0; m <= D; ++m) jets[c].at[m] += value * own.at[m];
        }
    }
}

template <int D, class T>
__device__ T invert_map(T* inverse, const Jet<T>* basis, int points, int nodes, const double* __restrict__ places,
                        const T* __restrict__ affine) {
    if (!nodes) {
#pragma unroll
        for (int m = 0; m < D * D; ++m) inverse[m] = affine[m];
        return affine[D * D];
    }
    Jet<T> jets[D];
    double origin[D];
#pragma unroll
    for (int k = 0; k < D; ++k) origin[k] = places[k];
    interpolate<D, D>(jets, basis, points, nodes, places, origin);
    T determinant = 0;
#pragma unroll
    for (int m = 0; m < D; ++m) {
#pragma unroll
        for (int k = 0; k < D; ++k) {
            const T *a = jets[(k + 1) % D].at + 1, *b = jets[(k + 2) % D].at + 1;
            const int m1 = (m + 1) % D, m2 = (m + 2) % D;
            inverse[m * D + k] = D == 2 ? (k == m ? a[m1] : -a[m1]) : a[m1] * b[m2] - a[m2] * b[m1];
        }
        determinant += inverse[m * D] * jets[0].at[1 + m];
    }
    const T scale = 1 / determinant;
#pragma unroll
    for (int m = 0; m < D * D; ++m) inverse[m] *= scale;
    return determinant;
}

template <int D, int C, class T>
__device__ void gradient_of(T* out, const Jet<T>* jets, const T* inverse) {
#pragma unroll
    for (int n = 0; n < C * D; ++n) {
        out[n] = 0;
#pragma unroll
        for (int m = 0; m < D; ++m) out[n] += jets[n / D].at[1 + m] * inverse[m * D + n % D];
    }
}

template <int D, int C, int ISOTROPIC, class T>
__device__ void flux_of(T* out, const T* gradient, const T* __restrict__ law) {
    T trace = 0;
#pragma unroll
    for (int a = 0; a < D * ISOTROPIC; ++a) trace += gradient[a * D + a];
#pragma unroll
    for (int n = 0; n < C * D; ++n) {
        out[n] = 0;
        if constexpr (ISOTROPIC)
            out[n] = (gradient[n] + gradient[n % D * D + n / D]) * law[1] + (n / D == n % D ? trace * law[0] : 0);
#pragma unroll
        for (int m = 0; m < C * D * !ISOTROPIC; ++m) out[n] += gradient[m] * law[n * C * D + m];
    }
}

__device__ inline bool is_wanted(int mode, int color, int own) { return mode & (color <= own ? EARLIER : LATER); }

// A warp takes a cell. Its lanes are first the points of all its rules, and then its unknowns. A basis is a
// (node, point) table, and then the same as (point, node), so that both steps read neighbouring entries.
template <int D, int C, int ISOTROPIC, class T, class U>
__device__ void apply_cells(Thread t, const int* __restrict__ rows, int listed, int mode,
                            const int* __restrict__ colors, const int* __restrict__ cells,
                            const T* __restrict__ affine, const double* __restrict__ geometry,
                            long long map_stride, int, const int* __restrict__ facet_starts,
                            const int* __restrict__ facet_numbers, const int* __restrict__ facets,
                            const T* __restrict__ factors, const int* __restrict__ tables,
                            const T* __restrict__ values, const T* __restrict__ laws, double theta,
                            const int* __restrict__ indptr, const int* __restrict__ indices,
                            const double* __restrict__ data, int order, const int* __restrict__ owners,
                            const long long* __restrict__ inverse_starts, const U* __restrict__ inverses,
                            const double* __restrict__ gain, double alpha, const double* x, double beta, const double* y, double* out) {
    constexpr int WARPS = THREADS_PER_BLOCK / WARP, LAW = ISOTROPIC ? 2 : C * D * C * D;
    __shared__ double all_totals[WARPS][MOST_NODES * C];
    __shared__ Jet<T> all_tested[WARPS][WARP * C];
    __shared__ int all_places[WARPS][WARP];
    double* totals = all_totals[threadIdx.x / WARP];
    Jet<T>* tested = all_tested[threadIdx.x / WARP];
    int* places = all_places[threadIdx.x / WARP];
    const auto jets_at = [&](int offset) { return reinterpret_cast<const Jet<T>*>(values + offset); };

    const long long cell = listed ? rows[t.item] : t.item;
    const int* record = cells + cell * CELL_FIELDS;
    const long long first = (long long)record[FIRST_NODE] * C;
    const int nodes = record[NODES], size = nodes * C, top = record[FIRST_NODE] / (order / C), color = colors[cell];
    const int begin = facet_starts[cell], end = facet_starts[cell + 1];
    const bool is_stored = indptr[top + 1] > indptr[top];
    double origin[C];
#pragma unroll
    for (int c = 0; c < C; ++c) origin[c] = !is_stored && mode & EARLIER && mode & LATER ? x[first + c] : 0;
    if (mode & SOLVE)
        for (int n = t.lane * (128 / sizeof(U)); n < size * size; n += WARP * (128 / sizeof(U)))
            asm volatile("prefetch.global.L2 [%0];" ::"l"(inverses + inverse_starts[cell] + n));

    for (int column = 0; column < (mode & BLOCKS ? size : 1); ++column) {
        for (int n = t.lane; n < size; n += WARP) {
            double total = 0;
            for (int k = indptr[top + n / order]; is_stored && k < indptr[top + n / order + 1]; ++k) {
                const long long left = (long long)indices[k] * order;
                const double* entries = data + ((long long)k * order + n % order) * order;
                const int other = owners[indices[k]];
                if (mode & BLOCKS) {
                    if (left <= first + column && first + column < left + order) total = entries[first + column - left];
                } else if (other == cell ? mode & OWN : is_wanted(mode, colors[other], color))
                    for (int j = 0; j < order; ++j) total += entries[j] * x[left + j];
            }
            totals[n] = total;
        }
        // Each lane counts the points of one rule. A cell with hanging facets may have more rules than lanes.
        for (int base = begin - (mode & OWN); !is_stored && base < end; base += WARP) {
            int own_number = -1, own_other = cell, own_table = record[VOLUME_TABLE], own_reads = 0, count = 0;
            if (base + t.lane < end) {
                if (base + t.lane >= begin) {
                    own_number = facet_numbers[base + t.lane];
                    own_other = facets[(long long)own_number * FACET_FIELDS + OTHER_CELL];
                    own_table = facets[(long long)own_number * FACET_FIELDS + OWN_TABLE];
                    own_reads = is_wanted(mode, colors[own_other], color);
                }
                if (own_reads || mode & OWN) count = tables[own_table * TABLE_FIELDS + POINTS];
            }
            const int rules = min(WARP, end - base);
            for (int done = 0;; done += WARP) {
                int rule = 0, point = 0, all = 0;
                for (int r = 0; r < rules; ++r) {
                    if (done + t.lane >= all) rule = r, point = done + t.lane - all;
                    all += __shfl_sync(t.mask, count, r);
                }
                const long long number = __shfl_sync(t.mask, own_number, rule);
                const long long other = __shfl_sync(t.mask, own_other, rule);
                const int* table = tables + __shfl_sync(t.mask, own_table, rule) * TABLE_FIELDS;
                const bool reads_other = __shfl_sync(t.mask, own_reads, rule);
                if (done + t.lane < all) {
                    const int points = table[POINTS];
                    const T* law = laws + record[MATERIAL] * LAW;
                    T inverse[D * D], gradient[C * D], mean[C * D] = {}, flux[C * D], jump[C] = {};
                    Jet<T> jets[C];
                    T weight = values[table[WEIGHTS] + point]
                             * invert_map<D>(inverse, jets_at(table[MAP_BASIS]) + point, points, record[MAP_NODES],
                                             geometry + cell * map_stride, affine + cell * (D * D + 1));
                    if (mode & OWN) {
                        if (mode & BLOCKS) {
                            const Jet<T> unit = jets_at(table[BASIS])[column / C * points + point];
#pragma unroll
                            for (int n = 0; n < C * JETS; ++n)
                                jets[n / JETS].at[n % JETS] = n / JETS == column % C ? unit.at[n % JETS] : 0;
                        } else
                            interpolate<D, C>(jets, jets_at(table[BASIS]) + point, points, nodes, x + first, origin,
                                              gain[0]);
                        gradient_of<D, C>(gradient, jets, inverse);
                        flux_of<D, C, ISOTROPIC>(mean, gradient, law);
#pragma unroll
                        for (int a = 0; a < C; ++a) jump[a] = jets[a].at[0];
                    }
                    T forces[C] = {};
#pragma unroll
                    for (int n = 0; n < C * D; ++n) flux[n] = mean[n] * weight, gradient[n] = 0;
                    if (number >= 0) {
                        const int* beyond = cells + other * CELL_FIELDS;
                        T normal[D] = {}, opening[C * D], factor[FACTORS], square = 0;
                        if (reads_other) {
                            const int* its = tables + facets[number * FACET_FIELDS + OTHER_TABLE] * TABLE_FIELDS;
                            T other_inverse[D * D];
                            invert_map<D>(other_inverse, jets_at(its[MAP_BASIS]) + point, points, beyond[MAP_NODES],
                                          geometry + other * map_stride, affine + other * (D * D + 1));
                            interpolate<D, C>(jets, jets_at(its[BASIS]) + point, points, beyond[NODES],
                                              x + (long long)beyond[FIRST_NODE] * C, origin, gain[0]);
                            gradient_of<D, C>(gradient, jets, other_inverse);
#pragma unroll
                            for (int a = 0; a < C; ++a) jump[a] -= jets[a].at[0];
                        }
#pragma unroll
                        for (int n = 0; n < FACTORS; ++n) factor[n] = factors[number * FACTORS + n];
#pragma unroll
                        for (int n = 0; n < D * D; ++n) normal[n % D] += inverse[n] * values[table[NORMAL] + n / D];
#pragma unroll
                        for (int k = 0; k < D; ++k) square += normal[k] * normal[k];
                        const T shortening = rsqrt(square);
                        weight *= square * shortening;
#pragma unroll
                        for (int k = 0; k < D; ++k) normal[k] *= shortening;
#pragma unroll
                        for (int n = 0; n < C * D; ++n) {
                            opening[n] = jump[n / D] * normal[n % D];
                            gradient[n] = gradient[n] * factor[OTHER_WEIGHT] - opening[n] * factor[OTHER_PENALTY];
                        }
                        flux_of<D, C, ISOTROPIC>(flux, opening, law);
                        flux_of<D, C, ISOTROPIC>(opening, gradient, laws + beyond[MATERIAL] * LAW);
#pragma unroll
                        for (int a = 0; a < C; ++a) forces[a] = jump[a] * factor[ABSOLUTE_PENALTY];
#pragma unroll
                        for (int n = 0; n < C * D; ++n) {
                            const T own = mean[n] * factor[OWN_WEIGHT] - flux[n] * factor[OWN_PENALTY];
                            forces[n / D] -= (own + opening[n]) * normal[n % D];
                            flux[n] *= weight * (T)theta * factor[OWN_WEIGHT];
                        }
                    }
#pragma unroll
                    for (int a = 0; a < C; ++a) {
                        Jet<T> own = {forces[a] * weight};
#pragma unroll
                        for (int n = 0; n < D * D; ++n) own.at[1 + n / D] += flux[a * D + n % D] * inverse[n];
                        tested[t.lane * C + a] = own;
                    }
                    places[t.lane] = table[BASIS] + (points + point) * nodes * JETS;
                }
                t.sync();
                for (int n = t.lane; n < size; n += WARP) {
                    T total = 0;
#pragma unroll 6
                    for (int q = 0; q < min(WARP, all - done); ++q) {
                        const Jet<T> own = tested[q * C + n % C], basis = jets_at(places[q])[n / C];
#pragma unroll
                        for (int m = 0; m <= D; ++m) total += own.at[m] * basis.at[m];
                    }
                    totals[n] += total * gain[1];
                }
                t.sync();
                if (done + WARP >= all) break;
            }
        }
        double* result = out + (mode & BLOCKS ? (t.item * size + column) * size : first);
        for (int n = t.lane; n < size; n += WARP)
            (mode & SOLVE ? totals : result)[n] = alpha * totals[n] + (beta != 0 ? beta * y[first + n] : 0);
        t.sync();
        for (int n = t.lane; mode & SOLVE && n < size; n += WARP) {
            const U* entries = inverses + inverse_starts[cell] + n;
            double total = 0;
#pragma unroll 10
            for (int j = 0; j < size; ++j) total += entries[j * size] * totals[j];
#pragma unroll
            for (int c = 0; c < C; ++c) total += n % C == c ? origin[c] : 0;
            result[n] = total;
        }
    }
}
