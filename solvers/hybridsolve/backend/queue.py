"""Dense arithmetic on tiles, in queues that may run side by side.

Tiles are row-major. BLAS is column-major, so it sees every one transposed.
"""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from hybridsolve.backend.kernel import Array

QueueName = Literal["panels", "updates", "transfers"]


@dataclass(slots=True)
class View:
    """Part of a 2D array, which its user keeps alive. Slicing a CuPy array takes longer than a small product."""

    address: int
    height: int
    width: int
    stride: int

    @classmethod
    def of(cls, array: Array) -> "View":
        """The array must be contiguous."""
        return cls(address_of(array), len(array), array.shape[1], array.shape[1])

    def rows(self, first: int, last: int) -> "View":
        return View(self.address + 8 * first * self.stride, last - first, self.width, self.stride)

    def corner(self, height: int, width: int) -> "View":
        return View(self.address, height, width, self.stride)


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
    def multiply(self, out: View, alpha: float, a: View, b: View, beta: float, transposed: str = "") -> None:
        """Set out = alpha a b + beta out. `transposed` names the operand, "a" or "b", to take transposed."""

    @abstractmethod
    def cholesky(self, square: View, status: Array) -> None:
        """Overwrite the upper triangle with its factor, which cuSOLVER does faster than the lower one.

        `status[0]` gets 0, or the failed row counted from 1.
        """

    @abstractmethod
    def divide(self, tile: View, upper: View) -> None:
        """Set tile = tile upper^-1."""


def address_of(array: Array) -> int:
    return array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr
