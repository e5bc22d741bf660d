"""How an array reaches MPI: as it is, or through pinned memory if it is on a GPU that MPI cannot address."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from hybridsolve.backend.kernel import Array


@cache
def is_cuda_aware() -> bool:
    """Ask the running MPI library. Open MPI and MPICH answer, and any other counts as not."""
    from mpi4py import MPI

    return bool(getattr(ctypes.CDLL(MPI.__file__), "MPIX_Query_cuda_support", int)())


@contextmanager
def buffer_of(array: Array, *, sent: bool, filled: bool, summed: bool = False) -> Iterator[Array]:
    """Yield what MPI may use for a contiguous array. Even a CUDA-aware MPI may be unable to sum on the device."""
    if isinstance(array, np.ndarray):
        yield array
        return
    import cupyx

    array.device.synchronize()  # MPI knows no streams
    if is_cuda_aware() and not summed:
        yield array
    else:
        pinned = cupyx.empty_pinned(array.shape, array.dtype)
        yield array.get(out=pinned) if sent else pinned
        if filled:
            array.set(pinned)
    array.device.synchronize()
