"""Factors that can be trusted. Pivoting stays inside a tile, so a factor is tried out before it is used."""

import math

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph

from hybridsolve.backend.base import download
from hybridsolve.backend.vectors import combine, divide, dot, multiply, noise, norm
from hybridsolve.direct.multifrontal import Multifrontal
from hybridsolve.direct.pivot_kernels import SUBSTITUTE
from hybridsolve.errors import SolveError, Stop
from hybridsolve.krylov.monitor import EPSILON
from hybridsolve.matrices.block import BlockMatrix, Operator

SUSPECT_PIVOT = 1e-4
"""A pivot this small beside its row may be what rounding left of a zero."""
TRIAL_STEPS, TRIAL_REDUCTION = 24, 1e-6
"""A random error has about n^-1/2 of its length along any direction. It must fall to this share of that."""
STALLED = 0.1
NULL_ROUNDINGS = 30.0


def check_definite(matrix: BlockMatrix, factor: Multifrontal) -> None:
    """Raise unless the factor, made without pivoting, shows the matrix to be positive definite."""
    pivots, tree = factor.pivots, factor.analysis.tree
    if pivots.min() >= SUSPECT_PIVOT:
        return
    faulty = np.flatnonzero(~(pivots > 0) | (pivots == SUBSTITUTE))
    if not faulty.size:
        return check_regular(matrix, factor)
    row = int(tree.order[faulty[0] // tree.block]) * tree.block + int(faulty[0] % tree.block)
    if pivots.min() > -SUSPECT_PIVOT and (not (pivots < 0).any() or fault_of(matrix, factor)):
        raise _singular(row)
    message = f"the matrix is not positive definite: the pivot is not positive in row {row + 1} (counted from 1)"
    raise SolveError(Stop.INDEFINITE, message, row)


def check_regular(matrix: BlockMatrix, factor: Operator) -> None:
    """Rounding may leave a singular matrix positive pivots. One step of inverse iteration finds its null vector."""
    backend, size = matrix.backend, matrix.shape[0]
    b = multiply(backend, backend.empty(size), noise(backend, size), matrix.row_sums)
    x = factor.apply(b, backend.empty(size))
    energy, weight = dot(backend, x, b), dot(backend, x, multiply(backend, b, matrix.row_sums, x))
    if not EPSILON * weight / 4 < energy < math.inf:
        raise _singular(int(np.nan_to_num(download(x) * download(b), nan=np.inf).argmax()))


def _singular(row: int) -> SolveError:
    message = f"the matrix is not positive definite: it is singular to working precision, at row {row + 1}"
    return SolveError(Stop.SINGULAR, f"{message} (counted from 1)", row)


def fault_of(matrix: BlockMatrix, factor: Multifrontal) -> Stop | None:
    """Refine a random error: x becomes x - F^-1 A x. Return None if it dies out, or else why it does not.

    If it does, no matrix between A and F is singular, so A is regular and has F's inertia. A null vector survives.
    """
    backend, size = matrix.backend, matrix.shape[0]
    error, image, work = noise(backend, size), backend.empty(size), backend.empty(size)
    length, left = norm(backend, error), 1.0
    multiply(backend, error, error, factor.right)
    for step in range(TRIAL_STEPS):
        factor.apply(matrix.apply(error, image), work)
        residual = norm(backend, multiply(backend, image, image, factor.left)) / length
        combine(backend, error, 1 / length, error, -1 / length, work)
        length = norm(backend, divide(backend, work, error, factor.right))
        left *= length
        if left <= TRIAL_REDUCTION / math.sqrt(size):
            return None
        if not math.isfinite(length):
            break
        if step and length > STALLED and residual <= NULL_ROUNDINGS * EPSILON:
            return Stop.SINGULAR
    return Stop.BREAKDOWN


def with_large_diagonal(matrix: BlockMatrix) -> BlockMatrix:
    """Return the permutation of the rows that makes the product of the diagonal entries largest."""
    sizes = abs(matrix.to_scipy().tocsr())
    sizes.eliminate_zeros()
    logarithms = np.log(sizes.data)
    sizes.data = 1 + logarithms.max(initial=0.0) - logarithms
    # Whole numbers add without rounding, on which the matching could cycle.
    sizes.data = np.ceil(100 * sizes.data)
    try:
        rows, columns = scipy.sparse.csgraph.min_weight_full_bipartite_matching(sizes)
    except ValueError:
        raise SolveError(Stop.SINGULAR, "the matrix is singular: no order of its rows fills the diagonal") from None
    return BlockMatrix.from_scipy(matrix.backend, scipy.sparse.csr_array((np.ones(rows.size), (columns, rows))))
