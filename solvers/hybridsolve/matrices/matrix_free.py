"""A matrix that its owner applies without storing it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from hybridsolve.backend.kernel import Array
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.pattern import Pattern


class Sweeps(NamedTuple):
    """Block Gauss-Seidel on a `MatrixFree` matrix, whose unknowns come in *cells* of any sizes."""

    relax: Callable[[Array | None, Array, bool, bool, Array, float, Array, bool, Array], None]
    """`relax(cells, colors, earlier, later, x, beta, b, solve, out)` sets out = beta b - A x in these cells or in all,
    times D^-1 if `solve`. A has only the columns of the cells of earlier and of later `colors`, as flagged. `cells` is
    a list, or (run, cell) lists that -1 pads."""
    is_rounded: bool


class MatrixFree(BlockMatrix, ABC):
    """Products and `multilevel` need no entries. Any other use reads `data`, and that assembles them after all."""

    def __init__(self, block: int, size: int) -> None:
        vars(self).update(block=(block, block), shape=(size, size))

    @property
    @abstractmethod
    def cells(self) -> Pattern:
        """Which cells are coupled."""

    @abstractmethod
    def sweeps(self, definite: bool, single: bool) -> Sweeps:
        """Invert the cells' diagonal blocks. With `single`, use that precision if they allow it."""

    @abstractmethod
    def expect(self, residual_norm: float) -> None:
        """Scale the sweeps for residuals of about this size, since single precision has a narrow range."""

    @abstractmethod
    def assembled(self) -> BlockMatrix: ...

    @abstractmethod
    def _multiply_vector(self, alpha: float, x: Array, beta: float, y: Array, out: Array) -> None: ...

    @cached_property
    def data(self) -> Array:
        return self.assembled().data

    def multiply_add(self, alpha: float, x: Array, beta: float, y: Array, out: Array) -> Array:
        if x.ndim == 1:
            self._multiply_vector(alpha, x, beta, y, out)
        for column in range(x.shape[1] if x.ndim == 2 else 0):
            own = y[:, column].copy()
            out[:, column] = self.multiply_add(alpha, x[:, column].copy(), beta, own, own)
        return out
