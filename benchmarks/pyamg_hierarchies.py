"""pyamg's hierarchies on the GPU, beside pyamg's own solve with them. Neither time includes pyamg's setup."""

import statistics
import time

import numpy as np
import pyamg

import hybridsolve

SYMMETRIC_SWEEP = ("block_gauss_seidel", {"sweep": "symmetric"})


def median_seconds(work):
    def seconds():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(seconds() for _ in range(3))


def compare(name, matrix, hierarchy):
    load, residuals = np.ones(matrix.shape[0]), []
    solution = hybridsolve.solve(matrix, load, hierarchy=hierarchy, device="gpu")
    ours = median_seconds(lambda: hybridsolve.solve(matrix, load, hierarchy=hierarchy, device="gpu"))
    theirs = median_seconds(lambda: hierarchy.solve(load, tol=1e-8, accel="cg", residuals=residuals))
    print(
        f"| {name}, {matrix.shape[0]:,} unknowns | {solution.iterations} | {len(residuals) - 1} | {ours:.2f} s "
        f"| {theirs:.2f} s | {theirs / ours:.1f} |",
        flush=True,
    )


if __name__ == "__main__":
    matrix, motions = pyamg.gallery.linear_elasticity((500, 500))
    for name, smoother in (("Gauss-Seidel", SYMMETRIC_SWEEP), ("Chebyshev", "chebyshev")):
        hierarchy = pyamg.smoothed_aggregation_solver(matrix, motions, presmoother=smoother, postsmoother=smoother)
        compare(f"Plane elasticity, aggregation, {name}", matrix, hierarchy)
    matrix = pyamg.gallery.poisson((80, 80, 80), format="csr")
    compare("Poisson in 3D, Ruge-Stüben, Gauss-Seidel", matrix, pyamg.ruge_stuben_solver(matrix))
