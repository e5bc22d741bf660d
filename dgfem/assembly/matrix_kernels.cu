// In the matrix kernels the lanes of a cell take its pairs of nodes. Each maps every quadrature point for
// itself, so none waits for another.

template <int D>
struct Map {
    double inverse[D][D], determinant;

    // `nodes` are the cell's coordinates, and `gradients` those of its map's basis at one point.
    __device__ Map(const double* __restrict__ nodes, const double* __restrict__ gradients, int count) {
        double m[D][D] = {};
        for (int n = 1; n < count; ++n)
            for (int a = 0; a < D; ++a)
                for (int k = 0; k < D; ++k) m[a][k] += (nodes[n * D + a] - nodes[a]) * gradients[n * D + k];
        for (int a = 0; a < D; ++a)
            for (int k = 0; k < D; ++k) {
                if constexpr (D == 2) inverse[k][a] = (a == k ? 1 : -1) * m[1 - a][1 - k];
                else inverse[k][a] = m[(a + 1) % 3][(k + 1) % 3] * m[(a + 2) % 3][(k + 2) % 3]
                                   - m[(a + 1) % 3][(k + 2) % 3] * m[(a + 2) % 3][(k + 1) % 3];
            }
        determinant = 0;
        for (int k = 0; k < D; ++k) determinant += m[0][k] * inverse[k][0];
        const double scale = 1 / determinant;
        for (int k = 0; k < D; ++k)
            for (int a = 0; a < D; ++a) inverse[k][a] *= scale;
    }

    __device__ void gradient(const double* __restrict__ reference, double (&out)[D]) const {
        for (int a = 0; a < D; ++a) {
            out[a] = 0;
            for (int k = 0; k < D; ++k) out[a] += reference[k] * inverse[k][a];
        }
    }

    // Fills the unit normal, and returns the facet's stretch over the determinant.
    __device__ double normal(const double* reference, double (&out)[D]) const {
        gradient(reference, out);
        double square = 0;
        for (int a = 0; a < D; ++a) square += out[a] * out[a];
        const double length = sqrt(square), scale = 1 / length;
        for (int a = 0; a < D; ++a) out[a] *= scale;
        return length;
    }
};

// left . c[a, :, b, :] . right
template <int D, int C>
__device__ double contract(const double* __restrict__ c, int a, int b, const double (&left)[D],
                           const double (&right)[D]) {
    double total = 0;
    for (int m = 0; m < D; ++m) {
        double partial = 0;
        for (int k = 0; k < D; ++k) partial += left[k] * c[((a * D + k) * C + b) * D + m];
        total += partial * right[m];
    }
    return total;
}

template <int D>
__device__ void measure_cells(Thread t, const double* geometry, int map_width, int width, const int* kinds,
                              const int* point_counts, int most_points, const double* weights, const double* values,
                              const double* gradients, const double* map_gradients, const double* constants,
                              const int* types, const unsigned char* orientation, int facets, int orientations,
                              int side_points, const double* side_weights, const double* normals,
                              const double* side_map_gradients, double* measures, double* divergence,
                              double* node_volumes) {
    const double* nodes = geometry + t.item * map_width * D;
    const int kind = kinds[t.item];
    double volume = 0, largest = 0, strongest = 0;
    for (int i = t.lane; i < width; i += t.width) {
        double integral = 0, total[D] = {}, gradient[D];
        volume = 0;
        for (int q = kind * most_points; q < kind * most_points + point_counts[kind]; ++q) {
            const Map<D> map(nodes, map_gradients + q * map_width * D, map_width);
            const double weight = weights[q] * map.determinant;
            volume += weight;
            largest = fmax(largest, map.determinant);
            integral += weight * values[q * width + i];
            map.gradient(gradients + (q * width + i) * D, gradient);
            for (int a = 0; a < D; ++a) total[a] += weight * gradient[a];
        }
        node_volumes[t.item * width + i] = integral;
        for (int a = 0; a < D; ++a) divergence[(t.item * width + i) * D + a] = total[a] / volume;
    }
    if (t.lane) return;
    for (int facet = 0; facet < facets; ++facet) {
        const long long side = t.item * facets + facet;
        const int table = (types[t.item] * facets + facet) * orientations + orientation[side];
        double area = 0, steepest = 0, normal[D];
        for (int q = 0; q < side_points; ++q) {
            const Map<D> map(nodes, side_map_gradients + (table * side_points + q) * map_width * D, map_width);
            const double stretch = map.normal(normals + table * D, normal);
            area += side_weights[q] * stretch * map.determinant;
            steepest = fmax(steepest, stretch / fabs(map.determinant));
        }
        strongest = fmax(strongest, constants[kind] * steepest * largest * area);
        measures[2 * side + 1] = volume / area;
    }
    for (long long side = t.item * facets; side < (t.item + 1) * facets; ++side)
        measures[2 * side] = strongest * measures[2 * side + 1] / volume;
}

template <int D, int C>
__device__ void cell_terms(Thread t, const double* geometry, int map_width, int width, const int* kinds,
                           const int* point_counts, int most_points, const double* weights, const double* gradients,
                           const double* map_gradients, const int* materials, const double* stiffness,
                           const double* volumetric, const double* divergence, double* blocks) {
    const long long cell = t.item;
    const int kind = kinds[cell], order = width * C;
    for (int pair = t.lane; pair < width * width; pair += t.width) {
        const int i = pair / width, j = pair % width;
        double moments[D][D] = {}, test[D], trial[D], bulk = 0;
        for (int q = kind * most_points; q < kind * most_points + point_counts[kind]; ++q) {
            const Map<D> map(geometry + cell * map_width * D, map_gradients + q * map_width * D, map_width);
            bulk += weights[q] * map.determinant * volumetric[materials[cell]];
            map.gradient(gradients + (q * width + i) * D, test);
            map.gradient(gradients + (q * width + j) * D, trial);
            for (int k = 0; k < D; ++k)
                for (int m = 0; m < D; ++m) moments[k][m] += weights[q] * map.determinant * test[k] * trial[m];
        }
        const double *c = stiffness + materials[cell] * C * D * C * D, *means = divergence + cell * width * D;
        for (int a = 0; a < C; ++a)
            for (int b = 0; b < C; ++b) {
                double total = bulk * means[i * D + a] * means[j * D + b];
                for (int k = 0; k < D; ++k)
                    for (int m = 0; m < D; ++m) total += c[((a * D + k) * C + b) * D + m] * moments[k][m];
                blocks[(cell * order + i * C + a) * order + j * C + b] = total;
            }
    }
}

template <int D, int C>
__device__ void mass_terms(Thread t, const double* geometry, int map_width, int width, const int* kinds,
                           const int* point_counts, int most_points, const double* weights, const double* values,
                           const double* map_gradients, const int* materials, const double* density, double* blocks) {
    const long long cell = t.item;
    const int kind = kinds[cell], order = width * C;
    for (int pair = t.lane; pair < width * width; pair += t.width) {
        const int i = pair / width, j = pair % width;
        double total = 0;
        for (int q = kind * most_points; q < kind * most_points + point_counts[kind]; ++q) {
            const Map<D> map(geometry + cell * map_width * D, map_gradients + q * map_width * D, map_width);
            total += weights[q] * map.determinant * values[q * width + i] * values[q * width + j];
        }
        for (int a = 0; a < C; ++a) blocks[(cell * order + i * C + a) * order + j * C + a] = density[materials[cell]] * total;
    }
}

template <int D, int C>
__device__ void facet_terms(Thread t, const double* geometry, int map_width, int width, const int* types,
                            const unsigned char* orientation, int facets, int orientations, int points,
                            const double* weights, const double* normals, const double* map_gradients,
                            const double* values, const double* gradients, const int* opposite,
                            const double* measures, const int* materials, const double* stiffness,
                            const double* volumetric, const double* divergence, const double* moduli, double theta,
                            double absolute, double exponent, double automatic, const double* blocks,
                            const int* indptr, const int* indices, double* data) {
    const long long cell = t.item, order = width * C;
    for (int pair = t.lane; pair < width * width; pair += t.width) {
        const int i = pair / width, j = pair % width;
        const auto entry = [&](long long block, int a, int b) { return (block * order + i * C + a) * order + j * C + b; };
        double own[C][C];
        for (int a = 0; a < C; ++a)
            for (int b = 0; b < C; ++b) own[a][b] = blocks[entry(cell, a, b)];

        for (int facet = 0; facet < facets; ++facet) {
            const long long side0 = cell * facets + facet, side1 = opposite[side0];
            if (side1 < 0) continue;
            const long long other = (int)side1 / facets;
            const int table0 = (types[cell] * facets + facet) * orientations + orientation[side0];
            const int table1 = (types[other] * facets + (int)side1 % facets) * orientations + orientation[side1];
            const int material0 = materials[cell], material1 = materials[other];
            const double *c0 = stiffness + material0 * C * D * C * D, *c1 = stiffness + material1 * C * D * C * D;
            const double hard0 = measures[2 * side0] * moduli[material0], hard1 = measures[2 * side1] * moduli[material1];
            const double share0 = automatic != 0 ? hard1 / (hard0 + hard1) : 0.5;
            const double share1 = automatic != 0 ? hard0 / (hard0 + hard1) : 0.5;
            const double scale0 = automatic * share0 * share0 * measures[2 * side0];
            const double scale1 = automatic * share1 * share1 * measures[2 * side1];
            const double size = fmin(measures[2 * side0 + 1], measures[2 * side1 + 1]);
            const double plain = exponent != 0 ? absolute / pow(size, exponent) : absolute;

            // Index 0 is node i of the cell, 1 its node j, and 2 node j of the neighbour.
            double across[C][C] = {}, outflow[3][C] = {}, area = 0;
            for (int q = 0; q < points; ++q) {
                const int point0 = table0 * points + q, point1 = table1 * points + q;
                const double value[3] = {values[point0 * width + i], values[point0 * width + j], values[point1 * width + j]};
                double gradient[3][D], normal[D];
                Map<D>(geometry + other * map_width * D, map_gradients + point1 * map_width * D, map_width)
                    .gradient(gradients + (point1 * width + j) * D, gradient[2]);
                const Map<D> map(geometry + cell * map_width * D, map_gradients + point0 * map_width * D, map_width);
                map.gradient(gradients + (point0 * width + i) * D, gradient[0]);
                map.gradient(gradients + (point0 * width + j) * D, gradient[1]);
                const double weight = weights[q] * map.determinant * map.normal(normals + table0 * D, normal);
                area += weight;
#pragma unroll
                for (int a = 0; a < C; ++a) {
                    for (int n = 0; n < 3; ++n) outflow[n][a] += weight * value[n] * normal[a];
#pragma unroll
                    for (int b = 0; b < C; ++b) {
                        const double eta = (a == b ? plain : 0) + scale0 * contract<D, C>(c0, a, b, normal, normal)
                                         + scale1 * contract<D, C>(c1, a, b, normal, normal);
                        const double test = value[0] * eta + theta * share0 * contract<D, C>(c0, b, a, normal, gradient[0]);
                        const double flux0 = share0 * contract<D, C>(c0, a, b, normal, gradient[1]);
                        const double flux1 = share1 * contract<D, C>(c1, a, b, normal, gradient[2]);
                        own[a][b] += weight * (test * value[1] - value[0] * flux0);
                        across[a][b] -= weight * (test * value[2] + value[0] * flux1);
                    }
                }
            }
            const double lam0 = volumetric[material0], lam1 = volumetric[material1];
            const double *divergence0 = divergence + cell * width * D, *divergence1 = divergence + other * width * D;
            const long long block = find(indices, indptr[cell], indptr[cell + 1], other);
            for (int a = 0; a < C; ++a) {
                const double test = (scale0 * lam0 + scale1 * lam1) / area * outflow[0][a]
                                  + theta * share0 * lam0 * divergence0[i * D + a];
                for (int b = 0; b < C; ++b) {
                    own[a][b] += test * outflow[1][b] - share0 * lam0 * outflow[0][a] * divergence0[j * D + b];
                    data[entry(block, a, b)] +=
                        across[a][b] - test * outflow[2][b] - share1 * lam1 * outflow[0][a] * divergence1[j * D + b];
                }
            }
        }
        const long long block = find(indices, indptr[cell], indptr[cell + 1], cell);
        for (int a = 0; a < C; ++a)
            for (int b = 0; b < C; ++b) data[entry(block, a, b)] = own[a][b];
    }
}
