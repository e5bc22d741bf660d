__device__ void next_lanczos_vector(Thread t, double* following, const double* vector, const double* previous,
                                    const double* energies, const double* squares, const double* earlier_squares,
                                    int parts, long long size, long long span) {
    const double square = fabs(sum_of_parts(t, squares, parts)), scale = 1 / sqrt(square);
    const double along = sum_of_parts(t, energies, parts) / square * scale;
    const double behind = sqrt(square / fabs(sum_of_parts(t, earlier_squares, parts)));
    fill_part(t, following, size, span, [&](long long i) {
        return scale * following[i] - along * vector[i] - behind * previous[i];
    });
}
