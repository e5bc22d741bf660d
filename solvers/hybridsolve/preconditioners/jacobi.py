"""The inverted diagonal, by blocks or by points: a preconditioner, and the scaling of every smoother."""

from functools import cached_property

import numpy as np

from hybridsolve.backend.base import download
from hybridsolve.backend.columns import column_lanes
from hybridsolve.backend.kernel import Array, lanes_for
from hybridsolve.errors import SolveError, Stop
from hybridsolve.matrices.block import BlockMatrix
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
            blocks, rows, order = points, rows * order, 1
        found = backend.zeros(2, np.int32)
        backend.launch(kernels.invert_blocks[order], rows, blocks, found, lanes=column_lanes(order))
        found = download(found)
        if definite and found[kernels.NEGATIVE_PIVOT]:
            raise SolveError(Stop.INDEFINITE, "the matrix is not positive definite: a diagonal block is not")
        if found[kernels.ZERO_PIVOT]:
            raise SolveError(Stop.SINGULAR, "a diagonal block has a zero pivot, so it cannot precondition; try 'lu'")
        self.inverse, self.order, self.lanes = blocks, order, lanes_for(order / 2)

    def apply(self, x: Array, out: Array) -> Array:
        if x.ndim == 2:
            return self._as_matrix.apply(x, out)
        self.relax(x, 1.0, 0.0, out, 0.0, out)
        return out

    @cached_property
    def _as_matrix(self) -> BlockMatrix:
        return BlockMatrix.diagonal(self.backend, self.inverse)

    def relax(self, residual: Array, gain: float, keep: float, step: Array, hold: float, x: Array) -> None:
        """Set step = keep step + gain D^-1 residual, then x = hold x + step."""
        arguments = self.inverse, residual, gain, keep, step, hold, x
        self.backend.launch(kernels.relax[self.order], x.size, *arguments, lanes=self.lanes)
