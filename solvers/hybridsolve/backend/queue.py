"""Dense arithmetic on tiles, in queues that may run side by side.

A tile is a 2D view of a row-major array. BLAS is column-major, so it sees every tile transposed.
"""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Any, Literal

from hybridsolve.backend.kernel import Array

QueueName = Literal["panels", "updates", "transfers"]


class Queue(ABC):
    """Does its work in order, after all that was launched outside any queue. Queues order themselves by marks."""

    @abstractmethod
    def current(self) -> AbstractContextManager[Any]:
        """Return a context in which kernels, fills and the methods below go to this queue."""

    @abstractmethod
    def mark(self) -> object:
        """Return a token for the work given so far."""

    @abstractmethod
    def wait(self, mark: object) -> None:
        """Hold later work until that of another queue's mark is done. None marks nothing."""

    @abstractmethod
    def copy(self, out: Array, source: Array) -> None:
        """Copy a contiguous array between the device and a `Backend.host_buffer`."""

    @abstractmethod
    def multiply(self, out: Array, alpha: float, a: Array, b: Array, beta: float, transposed: str = "") -> None:
        """Set out = alpha a b + beta out. `transposed` names the operand, "a" or "b", to take transposed."""

    @abstractmethod
    def cholesky(self, square: Array, status: Array) -> None:
        """Overwrite the lower triangle with its factor. `status[0]` gets 0, or the failed row counted from 1."""

    @abstractmethod
    def divide(self, tile: Array, lower: Array) -> None:
        """Set tile = tile lower^-T."""


def row_stride(tile: Array) -> int:
    """A view of a single row may report any stride."""
    return int(max(tile.strides[0] // tile.itemsize, tile.shape[1]))
