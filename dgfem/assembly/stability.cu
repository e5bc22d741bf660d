__device__ void interior_bounds(Thread t, long long span, long long sides, int facets, const int* opposite,
                                const double* measures, const int* materials, const double* moduli, double exponent,
                                double* largest) {
    double bound = 0;
    for (long long side = t.item * span; side < min(sides, (t.item + 1) * span); ++side) {
        const long long other = opposite[side];
        if (other <= side) continue;
        const double own = measures[2 * side] * moduli[materials[side / facets]];
        const double eta = (own + measures[2 * other] * moduli[materials[other / facets]]) / 4;
        const double size = fmin(measures[2 * side + 1], measures[2 * other + 1]);
        bound = fmax(bound, exponent != 0 ? eta * pow(size, exponent) : eta);
    }
    largest[t.item] = bound;
}
