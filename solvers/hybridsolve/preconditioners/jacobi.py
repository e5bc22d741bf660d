"""The inverted diagonal, by points, blocks or groups: a preconditioner, and the scaling of every smoother."""

from functools import cached_property

import numpy as np

from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.columns import column_lanes
from hybridsolve.backend.kernel import Array, lanes_for
from hybridsolve.backend.vectors import combine
from hybridsolve.errors import SolveError, Stop
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.groups import RowGroups
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.preconditioners import relaxation_kernels as kernels


class Identity:
    """No preconditioner."""

    def apply(self, x: Array, out: Array) -> Array:
        out[...] = x
        return out


class Jacobi:
    """D^-1. With `definite`, a diagonal block that is not positive definite raises: the matrix cannot be."""

    def __init__(self, matrix: BlockMatrix, definite: bool, pointwise: bool = False) -> None:
        self.backend = backend = matrix.backend
        rows, order = matrix.pattern.rows, matrix.block[0]
        blocks = backend.zeros((rows, order, order))
        backend.launch(kernels.copy_diagonal, rows, *matrix.arrays, order, blocks, lanes=lanes_for(order * order))
        if pointwise:
            points = backend.empty((rows * order, 1, 1))
            backend.launch(kernels.copy_point_diagonal, rows * order, blocks, order, points)
            blocks, order = points, 1
        self.inverse, self.order, self.lanes = inverted_blocks(backend, blocks, definite), order, lanes_for(order / 2)

    def apply(self, x: Array, out: Array) -> Array:
        if x.ndim == 2:
            return self.as_matrix().apply(x, out)
        self.relax(x, 1.0, 0.0, out, 0.0, out)
        return out

    def as_matrix(self) -> BlockMatrix:
        return BlockMatrix(self._diagonal, self.inverse)

    @cached_property
    def _diagonal(self) -> Pattern:
        return Pattern.identity(self.backend, len(self.inverse))

    def relax(self, residual: Array, gain: float, keep: float, step: Array, hold: float, x: Array) -> None:
        """Set step = keep step + gain D^-1 residual, then x = hold x + step."""
        arguments = self.inverse, residual, gain, keep, step, hold, x
        self.backend.launch(kernels.relax[self.order], x.size, *arguments, lanes=self.lanes)


class SparseScaling:
    """What stands for D^-1, where that is a sparse matrix of the given one's small blocks."""

    inverse: BlockMatrix

    def apply(self, x: Array, out: Array) -> Array:
        return self.inverse.apply(x, out)

    def relax(self, residual: Array, gain: float, keep: float, step: Array, hold: float, x: Array) -> None:
        """Set step = keep step + gain D^-1 residual, then x = hold x + step."""
        step, x = self.inverse.multiply_add(gain, residual, keep, step, step).reshape(-1), x.reshape(-1)
        combine(self.inverse.backend, x, 1.0, step, hold, x if hold else step)

    def as_matrix(self) -> BlockMatrix:
        return self.inverse


class GroupJacobi(SparseScaling):
    """The inverted diagonal blocks of groups of rows."""

    def __init__(self, matrix: BlockMatrix, definite: bool, groups: RowGroups) -> None:
        backend, self.groups = matrix.backend, groups
        self.inverse = BlockMatrix.zeros(groups.owners @ groups.members, matrix.block)
        for size, firsts in groups.by_size():
            blocks = backend.zeros((firsts.size, size * matrix.block[0], size * matrix.block[0]))
            groups.copy_diagonal(matrix, firsts, blocks, to_dense=True)
            groups.copy_diagonal(self.inverse, firsts, inverted_blocks(backend, blocks, definite), to_dense=False)


def block_jacobi(matrix: BlockMatrix, definite: bool, groups: RowGroups | None) -> Jacobi | GroupJacobi:
    return GroupJacobi(matrix, definite, groups) if groups else Jacobi(matrix, definite)


def inverted_blocks(backend: Backend, blocks: Array, definite: bool) -> Array:
    """Invert (block, row, column) blocks in place."""
    count, order, _ = blocks.shape
    found = backend.zeros(2, np.int32)
    backend.launch(kernels.invert_blocks[order], count, blocks, found, lanes=column_lanes(order))
    check_pivots(found, definite)
    return blocks


def check_pivots(found: Array, definite: bool) -> None:
    found = download(found)
    if definite and found[kernels.NEGATIVE_PIVOT]:
        raise SolveError(Stop.INDEFINITE, "the matrix is not positive definite: a diagonal block is not")
    if found[kernels.ZERO_PIVOT]:
        raise SolveError(Stop.SINGULAR, "a diagonal block has a zero pivot, so it cannot precondition; try 'lu'")
