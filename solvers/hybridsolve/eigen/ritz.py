"""The projected eigenproblem, on the host."""

import numpy as np

from hybridsolve.backend.kernel import Array
from hybridsolve.errors import SolveError, Stop

DEPENDENT = 1e-14
"""A direction whose squared length is this share of its columns' is made of rounding errors."""


def symmetric(matrix: Array) -> Array:
    return (matrix + matrix.T) / 2


def directions(gram: Array) -> tuple[Array, Array]:
    """Return the ascending squared lengths of the unit columns' principal directions, and their coefficients.

    A zero column gives a length of zero.
    """
    if not np.isfinite(gram).all():
        raise SolveError(Stop.BREAKDOWN, "the iteration left the range of double precision; rescale the matrices")
    diagonal = np.abs(gram.diagonal())
    scale = np.divide(1, np.sqrt(diagonal), out=np.zeros(len(gram)), where=diagonal > 0)
    lengths, axes = np.linalg.eigh(symmetric(scale[:, None] * gram * scale))
    return lengths, scale[:, None] * axes


def orthonormalizer(gram: Array) -> Array:
    """Return the square C with C^T gram C = I, as far as rounding lets the columns be told apart."""
    lengths, axes = directions(gram)
    return axes / np.sqrt(np.abs(lengths).clip(min=DEPENDENT))


def ritz_vectors(basis: Array, mass: Array) -> Array:
    """Return the coefficients of all Ritz vectors, lowest first. `basis` is orthonormal in A + tau B, for a tau > 0.

    The lowest eigenvalues of A are the largest of B in that basis, so rounding does not drown them in A's largest.
    """
    return basis @ np.linalg.eigh(symmetric(basis.T @ mass @ basis))[1][:, ::-1]


def vectors_and_steps(ritz: Array, metric: Array, width: int) -> Array:
    """Return the coefficients, on [X, P, W], of the next [X, P]: the first Ritz vectors, and what the old X adds."""
    first, others = ritz[:, :width], ritz[:, width:]
    steps = others @ np.linalg.qr(others.T @ metric[:, :width])[0]
    coefficients = np.zeros((3 * width, 2 * width))
    coefficients[:, : first.shape[1]], coefficients[:, width : width + steps.shape[1]] = first, steps
    return coefficients


def quadratic_forms(matrix: Array, coefficients: Array) -> Array:
    return np.einsum("ij,ij->j", coefficients, matrix @ coefficients)
