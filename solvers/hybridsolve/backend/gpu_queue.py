"""A queue on the GPU: a CUDA stream with its own cuBLAS and cuSOLVER handles."""

from contextlib import AbstractContextManager
from functools import cache, cached_property
from typing import Any

import cupy
import numpy as np
from cupy.cuda import cublas, cusolver, runtime

from hybridsolve.backend.kernel import Array
from hybridsolve.backend.queue import Queue, View, address_of

PLAIN, TRANSPOSED, LOWER = cublas.CUBLAS_OP_N, cublas.CUBLAS_OP_T, cublas.CUBLAS_FILL_MODE_LOWER


class GpuQueue(Queue):
    """CuPy's bindings put each library call on the current stream."""

    def __init__(self, urgent: bool) -> None:
        self._stream = cupy.cuda.Stream(priority=-int(urgent))
        self._workspace = cupy.empty(0)

    @cached_property
    def _blas(self) -> int:
        return cublas.create()

    @cached_property
    def _solver(self) -> int:
        return cusolver.create()

    def current(self) -> AbstractContextManager[Any]:
        return self._stream

    def mark(self) -> object:
        return self._stream.record(cupy.cuda.Event(disable_timing=True))

    def wait(self, mark: object) -> None:
        if mark is not None:
            self._stream.wait_event(mark)

    def copy(self, out: Array, source: Array) -> None:
        runtime.memcpyAsync(address_of(out), address_of(source), out.nbytes, runtime.memcpyDefault, self._stream.ptr)

    def multiply(self, out: View, alpha: float, a: View, b: View, beta: float, transposed: str = "") -> None:
        cublas.dgemm(
            self._blas,
            TRANSPOSED if transposed == "b" else PLAIN,
            TRANSPOSED if transposed == "a" else PLAIN,
            *(out.width, out.height, a.height if transposed == "a" else a.width, _scalar(alpha)[0]),
            *(b.address, b.stride, a.address, a.stride, _scalar(beta)[0], out.address, out.stride),
        )

    def cholesky(self, square: View, status: Array) -> None:
        arguments = self._solver, LOWER, square.width, square.address, square.stride
        if (size := cusolver.dpotrf_bufferSize(*arguments)) > self._workspace.size:
            self._workspace = cupy.empty(size)
        cusolver.dpotrf(*arguments, self._workspace.data.ptr, size, status.data.ptr)

    def divide(self, tile: View, upper: View) -> None:
        cublas.dtrsm(
            *(self._blas, cublas.CUBLAS_SIDE_LEFT, LOWER, PLAIN, cublas.CUBLAS_DIAG_NON_UNIT),
            *(tile.width, tile.height, _scalar(1.0)[0], upper.address, upper.stride, tile.address, tile.stride),
        )


@cache
def _scalar(value: float) -> tuple[int, Array]:
    """Return the address of a host number, and the array that keeps it alive."""
    array = np.array(value, np.float64)
    return array.ctypes.data, array
