"""Where a multigrid cycle may read its matrices in single precision. Vectors and sums stay in double precision.

A rounded matrix resists rigid motion a little, but only a smoother sees that: the coarser levels were formed from the
matrix as it was. So the energy that the cycle gets wrong is of the order of the rounding error squared.
"""

import numpy as np

from hybridsolve.backend.base import download
from hybridsolve.backend.kernel import Array, Kernel
from hybridsolve.backend.vectors import dot, multiply
from hybridsolve.matrices.block import BlockMatrix, Operator

FEWEST_ENTRIES = 200_000
"""A smaller matrix stays in the cache, and gains nothing."""
SOFTEST = 1e11
"""The square of the rounding error times this is 4e-4."""
WORST_BLOCK = 1e6
"""A block with a larger condition number might not stay definite."""
WIDEST_RANGE = 1e25


def is_too_soft(matrix: BlockMatrix, cycle: Operator) -> bool:
    """Say whether an even load moves the unknowns so freely, beside their own stiffness, that rounding would show."""
    backend, load = matrix.backend, matrix.row_sums
    motion = cycle.apply(load, backend.empty(load.size))
    forces = multiply(backend, backend.empty(load.size), load, motion)
    return not dot(backend, forces, motion) < SOFTEST * dot(backend, load, motion)


@Kernel
def find_excess(
    start: int, stop: int, sums: Array, inverse_sums: Array, widest: float, worst: float, found: Array
) -> None:
    for i in range(start, stop):
        if not (sums[i] < widest and inverse_sums[i] < widest and sums[i] * inverse_sums[i] < worst):
            found[0] = 1


def survives_rounding(row_sums: Array, inverse: BlockMatrix) -> bool:
    """Judge by the absolute row sums of a matrix and of its smoother's inverted blocks."""
    found = inverse.backend.zeros(1, np.int32)
    inverse.backend.launch(find_excess, row_sums.size, row_sums, inverse.row_sums, WIDEST_RANGE, WORST_BLOCK, found)
    return not download(found)[0]


def pays_and_survives(matrix: BlockMatrix, inverse: BlockMatrix) -> bool:
    has_room = 8 * matrix.entries < matrix.backend.available_bytes()
    return matrix.entries >= FEWEST_ENTRIES and has_room and survives_rounding(matrix.row_sums, inverse)
