"""The few things that an algorithm may ask of a device."""

from abc import ABC, abstractmethod
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from hybridsolve.backend.kernel import Array, Kernel


class Backend(ABC):
    """Holds arrays and runs kernels. All arrays are C-contiguous."""

    name: Literal["cpu", "gpu"]
    xp: Any

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
        return self.xp.empty(shape, dtype)

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
        return self.xp.zeros(shape, dtype)

    @abstractmethod
    def upload(self, array: Array, dtype: DTypeLike | None = None) -> Array:
        """Return the array on this device, without a copy if it is there already."""

    @abstractmethod
    def launch(self, kernel: Kernel, count: int, *arguments: Any, lanes: int = 1) -> None:
        """Run a kernel over `count` items; on the GPU, `lanes` threads share each."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for the work that was launched."""

    @abstractmethod
    def available_bytes(self) -> int:
        """Return how much more memory arrays can take."""


def download(array: Array) -> Array:
    """Return a NumPy array with the values of a NumPy or CuPy one."""
    return array.get() if hasattr(array, "__cuda_array_interface__") else np.asarray(array)
