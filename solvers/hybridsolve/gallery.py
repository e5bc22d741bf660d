"""Model matrices for tests and examples."""

from typing import Any

import scipy.sparse


def poisson(*shape: int) -> Any:
    """Return the finite-difference Laplacian on a grid of this shape, with zero values around it."""
    matrix = scipy.sparse.csr_array((1, 1))
    for points in shape:
        line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(points, points))
        matrix = scipy.sparse.kronsum(matrix, line, format="csr")
    return matrix


def convection_diffusion(*shape: int, speed: float = 1.0) -> Any:
    """Return `poisson` plus upwind convection along the first axis: nonsymmetric, with a definite symmetric part."""
    diffusion = poisson(*shape)
    upwind = scipy.sparse.diags_array([-speed, speed], offsets=[-1, 0], shape=(shape[0], shape[0]))
    return diffusion + scipy.sparse.kron(scipy.sparse.eye_array(diffusion.shape[0] // shape[0]), upwind, format="csr")
