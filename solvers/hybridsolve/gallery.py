"""Model matrices for tests and examples."""

from typing import Any

import numpy as np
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
    upwind = scipy.sparse.diags_array([-1.0, 1.0], offsets=[-1, 0], shape=(shape[0], shape[0])) * speed
    return diffusion + scipy.sparse.kron(scipy.sparse.eye_array(diffusion.shape[0] // shape[0]), upwind, format="csr")


def dominant_dense(order: int) -> Any:
    """Return the NumPy matrix of ones with order + i in place i of its diagonal, counted from 1."""
    return 1 + np.diag(order + np.arange(order, dtype=float))


def membrane(cells: int) -> tuple[Any, Any]:
    """Return the stiffness and the mass of bilinear cells on the unit square, with one side fixed, in grid order."""
    ends = np.r_[1.0, np.full(cells - 1, 2.0), 1.0]
    stiffness, mass = (
        scipy.sparse.diags_array([side, middle * ends, side], offsets=[-1, 0, 1], shape=(cells + 1,) * 2, format="csr")
        for side, middle in ((-float(cells), cells), (1 / (6 * cells), 1 / (3 * cells)))
    )
    kron = scipy.sparse.kron
    held_stiffness, held_mass = stiffness[1:, 1:], mass[1:, 1:]
    return kron(held_stiffness, mass, "csr") + kron(held_mass, stiffness, "csr"), kron(held_mass, mass, "csr")


def membrane_eigenvalues(cells: int, count: int) -> Any:
    """Return the lowest eigenvalues of `membrane`, from their closed form."""

    def along_a_line(waves: Any) -> Any:
        angles = np.pi * waves[:count] / cells
        return 12 * cells**2 * np.sin(angles / 2) ** 2 / (2 + np.cos(angles))

    return np.sort(np.add.outer(along_a_line(np.arange(cells) + 0.5), along_a_line(np.arange(cells + 1))), None)[:count]
