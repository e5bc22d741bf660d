"""The few things that an algorithm may ask of a device."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from copy import copy
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import DTypeLike

from hybridsolve.backend.kernel import Array, Kernel
from hybridsolve.backend.queue import Queue, QueueName

HOST_PIECE_BYTES = 2 << 20


class Backend(ABC):
    """Holds arrays and runs kernels. All arrays are C-contiguous."""

    name: Literal["cpu", "gpu"]
    xp: Any
    comm: Any = None
    """The MPI ranks that share this backend's factors, if any do. They all hold the same matrices."""
    splits_rows = False
    """Whether each of those ranks holds only some rows of a vector."""
    warnings: tuple[str, ...] = ()
    """Why `auto` passed over a GPU that is present."""
    _bytes_each = 0

    def shared_by(self, comm: Any) -> Self:
        """Return this device as one rank's. All ranks call this, and then make the same choices about memory."""
        shared = copy(self)
        shared.comm, shared._bytes_each = comm, self._share_of(comm)
        return shared

    def with_split_rows(self) -> Self:
        """Return this shared backend for vectors of which each rank holds some rows."""
        split = copy(self)
        split.splits_rows = True
        return split

    @property
    def ranks(self) -> int:
        return int(self.comm.size) if self.comm else 1

    def total(self, sums: Array) -> Array:
        """Complete host sums over a vector's rows."""
        return self.comm.sum(np.array(sums, ndmin=1)).reshape(np.shape(sums)) if self.splits_rows else sums

    def available_bytes(self) -> int:
        """Return how much more memory arrays can take."""
        return self._bytes_each if self.comm else self._free_bytes()

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
        return self.xp.empty(shape, dtype)

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
        return self.xp.zeros(shape, dtype)

    @abstractmethod
    def upload(self, array: Array, dtype: DTypeLike | None = None) -> Array:
        """Return the array on this device, without a copy if it is there already."""

    @abstractmethod
    def launch(self, kernel: Kernel, count: int, *arguments: Any, lanes: int = 1, threads: int = 0) -> None:
        """Run a kernel over `count` items; on the GPU, `lanes` threads share each.

        The CPU judges by the arrays' size how many threads pay, unless it is told. Then the items may be uneven.
        """

    @abstractmethod
    def load(self, kernel: Kernel, *arguments: Any) -> None:
        """Compile or load a kernel for arguments of these types, without running it."""

    def replayable(self, work: Callable[[], object]) -> Callable[[], object]:
        """Return a quicker way to repeat work that does nothing but launch the same kernels on the same arrays."""
        return work

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for the work that was launched."""

    @abstractmethod
    def _free_bytes(self) -> int: ...

    @abstractmethod
    def _share_of(self, comm: Any) -> int:
        """Return the free bytes that every rank can count on, although several may use one memory."""

    @abstractmethod
    def capped(self, most_bytes: int | None) -> AbstractContextManager[None]:
        """Return the context of a solve. BLAS keeps to the job's cores, and new GPU arrays to this many bytes."""

    @abstractmethod
    def queue(self, name: QueueName) -> Queue:
        """Return the queue of this name."""

    @abstractmethod
    def host_buffer(self, size: int) -> Array:
        """Return a NumPy vector that a queue can copy to and from while others compute."""


def download(array: Array) -> Array:
    """Return a NumPy array with the values of a NumPy or CuPy one."""
    if not hasattr(type(array), "__cuda_array_interface__"):
        return np.asarray(array)
    from hybridsolve.backend.gpu_copies import to_host

    return to_host(array)


def in_host_pieces(array: Array, take: Callable[[int, Array], object]) -> None:
    """Call `take(start, entries)` for each piece of a flattened array. A GPU's come in any order, from several threads.

    The work that fills the array must have been waited for, and `take` must not keep the entries.
    """
    if hasattr(type(array), "__cuda_array_interface__"):
        from hybridsolve.backend.gpu_copies import through_buffers

        return through_buffers(array, take)
    flat, step = array.reshape(-1), HOST_PIECE_BYTES // array.itemsize
    for start in range(0, flat.size, step):
        take(start, flat[start : start + step])


def in_host_slices(array: Array, ends: Sequence[int], take: Callable[[int, Array], object]) -> None:
    """Call `take(index, entries)` in turn for the slices of a vector between these `ends`, on the same terms."""
    if hasattr(type(array), "__cuda_array_interface__"):
        from hybridsolve.backend.gpu_copies import slices_through_buffer

        return slices_through_buffer(array, ends, take)
    for index, (start, stop) in enumerate(pairwise(ends)):
        take(index, array[start:stop])


def byte_text(count: int) -> str:
    return f"{count // 10**6 + 1:,} MB" if count < 10**10 else f"{count // 10**9:,} GB"
