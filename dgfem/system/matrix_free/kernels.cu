constexpr int JETS = 4, MOST_NODES = 125, WARP = 32;
#define RESIDENT_BLOCKS (FLOAT_ARRAYS > 1 ? 8 : 4)
enum Mode { OWN = 1, EARLIER = 2, LATER = 4, SOLVE = 8, BLOCKS = 16 };

template <class T>
struct alignas(16) Jet {
    T at[JETS];
};

// `basis` is at a point of a (node, point) table, and `nodal` gives a node's components.
template <int D, int C, int N, class T, class Nodal>
__device__ void interpolate(Jet<T>* jets, const Jet<T>* __restrict__ basis, int points, int nodes, Nodal nodal) {
#pragma unroll
    for (int c = 0; c < C; ++c) jets[c] = {};
#pragma unroll(N % 5 ? 4 : 5)
    for (int i = 0; i < (N ? N : nodes); ++i) {
        const Jet<T> own = basis[i * points], values = nodal(i);
#pragma unroll
        for (int c = 0; c < C; ++c)
#pragma unroll
            for (int m = 0; m <= D; ++m) jets[c].at[m] += values.at[c] * own.at[m];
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
    interpolate<D, D, 0>(jets, basis, points, nodes, [&](int i) {
        Jet<T> offset;
#pragma unroll
        for (int k = 0; k < D; ++k) offset.at[k] = places[i * D + k] - places[k];
        return offset;
    });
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

// What the points of a cell's inside, or of one of its facets, need to know.
struct Rule {
    int number, other, first_node, nodes, material, map_nodes, reads_other, its_basis, its_map;
    int points, basis, map, weights, normal;
};

// A warp takes a cell. Its lanes fetch a rule each, then are the points of those rules, and then the cell's unknowns.
// A basis is a (node, point) table and then the same as (point, node), so that both steps read neighbouring entries.
// N is the nodes of every cell, or 0 if they differ. OWNS says whether `mode` may have OWN.
template <int D, int C, int ISOTROPIC, int N, int OWNS, class T, class U>
__device__ void apply_cells(Thread t, const int* __restrict__ rows, int listed, int mode,
                            const int* __restrict__ colors, const int* __restrict__ cells,
                            const T* __restrict__ affine, const double* __restrict__ geometry, long long map_stride,
                            int, const int* __restrict__ facet_starts, const int* __restrict__ facets,
                            const T* __restrict__ factors, const int* __restrict__ tables,
                            const T* __restrict__ values, const T* __restrict__ laws, double theta,
                            const int* __restrict__ indptr, const int* __restrict__ indices,
                            const double* __restrict__ data, int order, const int* __restrict__ owners,
                            const long long* __restrict__ inverse_starts, const U* __restrict__ inverses,
                            const double* __restrict__ gain, double alpha, const double* x, double beta,
                            const double* y, double* out) {
    constexpr int WARPS = THREADS_PER_BLOCK / WARP, LAW = ISOTROPIC ? 2 : C * D * C * D;
    constexpr int MOST = N ? N : MOST_NODES, RULES = MOST > 64 ? 1 : MOST > 30 ? 2 : MOST > 10 ? 4 : 5;
    __shared__ struct {
        Jet<T> nodal[RULES + 1][MOST | 1], tested[WARP * C];
        Rule rules[RULES];
        int places[WARP];
    } rooms[WARPS];
    auto& room = rooms[threadIdx.x / WARP];
    const auto jets_at = [&](int offset) { return reinterpret_cast<const Jet<T>*>(values + offset); };
    mode = OWNS ? mode & ~SOLVE : mode & ~(OWN | BLOCKS);

    const long long cell = listed ? rows[t.item] : t.item;
    const int* record = cells + cell * CELL_FIELDS;
    const int first_node = N ? cell * N : record[FIRST_NODE], nodes = N ? N : record[NODES], size = nodes * C;
    const long long first = (long long)first_node * C;
    const int top = order == size ? cell : first_node, color = colors[cell];
    const int begin = facet_starts[cell], end = facet_starts[cell + 1];
    const bool is_stored = indptr[top + 1] > indptr[top];
    const U* inverse_block = inverses + (mode & SOLVE ? inverse_starts[cell] : 0);
    for (int n = t.lane * (128 / sizeof(U)); mode & SOLVE && n < size * size; n += WARP * (128 / sizeof(U)))
        asm volatile("prefetch.global.L2 [%0];" ::"l"(inverse_block + n));

    // A lane keeps the unknowns lane, lane + WARP and so on.
    constexpr int KEPT = (MOST * C + WARP - 1) / WARP;
    double origins[KEPT] = {}, totals[KEPT];
    const auto each_unknown = [&](int count, auto work) {
#pragma unroll
        for (int k = 0; k < KEPT; ++k)
            if (t.lane + k * WARP < count) work(t.lane + k * WARP, k);
    };
    const auto fetch = [&](Jet<T>* nodal, int from, int count) {
        each_unknown(count * C, [&](int n, int k) {
            nodal[n / C].at[n % C] = (x[(long long)from * C + n] - origins[k]) * gain[0];
        });
    };
    each_unknown(MOST * C, [&](int n, int k) {
        origins[k] = !is_stored && mode & EARLIER && mode & LATER ? x[first + n % C] : 0;
    });
    if (mode & OWN && !(mode & BLOCKS)) fetch(room.nodal[RULES], first_node, nodes);

    for (int column = 0; column < (mode & BLOCKS ? size : 1); ++column) {
        each_unknown(size, [&](int n, int own) {
            double total = 0;
            for (int k = is_stored ? indptr[top + n / order] : 0; is_stored && k < indptr[top + n / order + 1]; ++k) {
                const long long left = (long long)indices[k] * order;
                const double* entries = data + ((long long)k * order + n % order) * order;
                const int other = owners[indices[k]];
                if (mode & BLOCKS) {
                    if (left <= first + column && first + column < left + order) total = entries[first + column - left];
                } else if (other == cell ? mode & OWN : is_wanted(mode, colors[other], color))
                    for (int j = 0; j < order; ++j) total += entries[j] * x[left + j];
            }
            totals[own] = total;
        });
        for (int base = begin - (mode & OWN); !is_stored && base < end; base += RULES) {
            if (t.lane < RULES) {
                Rule rule = {base + t.lane < begin ? -1 : base + t.lane};
                if (base + t.lane < end) {
                    const int* facet = facets + (long long)rule.number * FACET_FIELDS;
                    const int own_table = rule.number < 0 ? record[VOLUME_TABLE] : facet[OWN_TABLE];
                    const int* table = tables + own_table * TABLE_FIELDS;
                    if (rule.number >= 0) {
                        const int* beyond = cells + (long long)(rule.other = facet[OTHER_CELL]) * CELL_FIELDS;
                        const int* its = tables + facet[OTHER_TABLE] * TABLE_FIELDS;
                        rule.first_node = N ? rule.other * N : beyond[FIRST_NODE], rule.nodes = N ? N : beyond[NODES];
                        rule.material = beyond[MATERIAL], rule.map_nodes = beyond[MAP_NODES];
                        rule.reads_other = (mode & EARLIER && mode & LATER)
                                        || is_wanted(mode, colors[rule.other], color);
                        rule.its_basis = its[BASIS], rule.its_map = its[MAP_BASIS];
                        asm volatile("prefetch.global.L2 [%0];" ::"l"(affine + (long long)rule.other * (D * D + 1)));
                    }
                    rule.points = rule.reads_other || mode & OWN ? table[POINTS] : 0;
                    rule.basis = table[BASIS], rule.map = table[MAP_BASIS];
                    rule.weights = table[WEIGHTS], rule.normal = table[NORMAL];
                }
                room.rules[t.lane] = rule;
            }
            t.sync();
            int all = 0;
#pragma unroll
            for (int r = 0; r < RULES; ++r) {
                const Rule& rule = room.rules[r];
                if (rule.reads_other) fetch(room.nodal[r], rule.first_node, N ? N : rule.nodes);
                all += rule.points;
            }
            t.sync();
            for (int done = 0; done < all; done += WARP) {
                if (done + t.lane < all) {
                    int r = 0, point = done + t.lane;
#pragma unroll
                    for (int next = 0; next < RULES - 1; ++next)
                        if (r == next && point >= room.rules[next].points) point -= room.rules[r++].points;
                    const Rule& rule = room.rules[r];
                    const T* law = laws + record[MATERIAL] * LAW;
                    T inverse[D * D], gradient[C * D] = {}, mean[C * D] = {}, flux[C * D], jump[C] = {}, forces[C] = {};
                    Jet<T> jets[C];
                    if (rule.reads_other) {
                        invert_map<D>(inverse, jets_at(rule.its_map) + point, rule.points, rule.map_nodes,
                                      geometry + rule.other * map_stride, affine + (long long)rule.other * (D * D + 1));
                        interpolate<D, C, N>(jets, jets_at(rule.its_basis) + point, rule.points, rule.nodes,
                                             [&](int i) { return room.nodal[r][i]; });
                        gradient_of<D, C>(gradient, jets, inverse);
#pragma unroll
                        for (int a = 0; a < C; ++a) jump[a] = -jets[a].at[0];
                    }
                    T weight = values[rule.weights + point]
                             * invert_map<D>(inverse, jets_at(rule.map) + point, rule.points, record[MAP_NODES],
                                             geometry + cell * map_stride, affine + cell * (D * D + 1));
                    if (mode & OWN) {
                        if (mode & BLOCKS) {
                            const Jet<T> unit = jets_at(rule.basis)[column / C * rule.points + point];
#pragma unroll
                            for (int n = 0; n < C * JETS; ++n)
                                jets[n / JETS].at[n % JETS] = n / JETS == column % C ? unit.at[n % JETS] : 0;
                        } else
                            interpolate<D, C, N>(jets, jets_at(rule.basis) + point, rule.points, nodes,
                                                 [&](int i) { return room.nodal[RULES][i]; });
                        gradient_of<D, C>(flux, jets, inverse);
                        flux_of<D, C, ISOTROPIC>(mean, flux, law);
#pragma unroll
                        for (int a = 0; a < C; ++a) jump[a] += jets[a].at[0];
                    }
#pragma unroll
                    for (int n = 0; n < C * D; ++n) flux[n] = mean[n] * weight;
                    if (rule.number >= 0) {
                        const T* factor = factors + (long long)rule.number * FACTORS;
                        T normal[D] = {}, opening[C * D], square = 0;
#pragma unroll
                        for (int n = 0; n < D * D; ++n) normal[n % D] += inverse[n] * values[rule.normal + n / D];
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
                        flux_of<D, C, ISOTROPIC>(opening, gradient, laws + rule.material * LAW);
#pragma unroll
                        for (int a = 0; a < C; ++a) forces[a] = jump[a] * factor[ABSOLUTE_PENALTY];
#pragma unroll
                        for (int n = 0; n < C * D; ++n) {
                            const T own = (OWNS ? mean[n] * factor[OWN_WEIGHT] : 0) - flux[n] * factor[OWN_PENALTY];
                            forces[n / D] -= (own + opening[n]) * normal[n % D];
                            flux[n] *= weight * (T)theta * factor[OWN_WEIGHT];
                        }
                    }
#pragma unroll
                    for (int a = 0; a < C; ++a) {
                        Jet<T> own = {forces[a] * weight};
#pragma unroll
                        for (int n = 0; n < D * D; ++n) own.at[1 + n / D] += flux[a * D + n % D] * inverse[n];
                        room.tested[t.lane * C + a] = own;
                    }
                    room.places[t.lane] = (rule.basis / JETS) + (rule.points + point) * nodes;
                }
                t.sync();
                // A few lanes share each node. They split the points, and take all components.
                constexpr int SPLIT = MOST <= 10 ? 3 : MOST <= 16 ? 2 : 1;
                const int count = min(WARP, all - done);
                T sums[(MOST + WARP - 1) / WARP][C] = {};
#pragma unroll
                for (int k = 0; k * WARP < MOST; ++k) {
                    const int node = (t.lane + k * WARP) / SPLIT;
#pragma unroll 4
                    for (int q = t.lane % SPLIT; node < nodes && q < count; q += SPLIT) {
                        const Jet<T> basis = jets_at(0)[room.places[q] + node];
#pragma unroll
                        for (int a = 0; a < C; ++a) {
                            const Jet<T> own = room.tested[q * C + a];
#pragma unroll
                            for (int m = 0; m <= D; ++m) sums[k][a] += own.at[m] * basis.at[m];
                        }
                    }
                }
                t.sync();
                T* parts = room.tested[0].at;
#pragma unroll
                for (int k = 0; k * WARP < MOST; ++k)
#pragma unroll
                    for (int a = 0; a < C; ++a) parts[(t.lane + k * WARP) * C + a] = sums[k][a];
                t.sync();
                each_unknown(size, [&](int n, int k) {
                    T total = 0;
#pragma unroll
                    for (int s = 0; s < SPLIT; ++s) total += parts[(n / C * SPLIT + s) * C + n % C];
                    totals[k] += total * gain[1];
                });
                t.sync();
            }
            t.sync();
        }
        double* result = out + (mode & BLOCKS ? (t.item * size + column) * size : first);
        T* residual = room.tested[0].at;
        each_unknown(size, [&](int n, int k) {
            const double total = alpha * totals[k] + (beta != 0 ? beta * y[first + n] : 0);
            if (mode & SOLVE) residual[n] = total * gain[0]; else result[n] = total;
        });
        t.sync();
        each_unknown(mode & SOLVE ? size : 0, [&](int n, int k) {
            T total = 0;
#pragma unroll(N && N <= 10 ? N * C : 12)
            for (int j = 0; j < size; ++j) total += (T)inverse_block[j * size + n] * residual[j];
            result[n] = total * gain[1] + origins[k];
        });
    }
}
