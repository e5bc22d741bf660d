"""A queue on the GPU: a CUDA stream with its own cuBLAS and cuSOLVER handles."""

from contextlib import AbstractContextManager
from functools import cache, cached_property
from typing import Any

import cupy
import numpy as np
from cupy.cuda import cublas, cusolver, runtime

from hybridsolve.backend.kernel import Array
from hybridsolve.backend.queue import Queue, row_stride

PLAIN, TRANSPOSED, UPPER = cublas.CUBLAS_OP_N, cublas.CUBLAS_OP_T, cublas.CUBLAS_FILL_MODE_UPPER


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
        addresses = (array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr for array in (out, source))
        runtime.memcpyAsync(*addresses, out.nbytes, runtime.memcpyDefault, self._stream.ptr)

    def multiply(self, out: Array, alpha: float, a: Array, b: Array, beta: float, transposed: str = "") -> None:
        height, width = out.shape
        cublas.dgemm(
            self._blas,
            TRANSPOSED if transposed == "b" else PLAIN,
            TRANSPOSED if transposed == "a" else PLAIN,
            *(width, height, a.shape[transposed != "a"], _scalar(alpha)[0]),
            *(b.data.ptr, row_stride(b), a.data.ptr, row_stride(a), _scalar(beta)[0], out.data.ptr, row_stride(out)),
        )

    def cholesky(self, square: Array, status: Array) -> None:
        arguments = self._solver, UPPER, len(square), square.data.ptr, row_stride(square)
        if (size := cusolver.dpotrf_bufferSize(*arguments)) > self._workspace.size:
            self._workspace = cupy.empty(size)
        cusolver.dpotrf(*arguments, self._workspace.data.ptr, size, status.data.ptr)

    def divide(self, tile: Array, lower: Array) -> None:
        cublas.dtrsm(
            *(self._blas, cublas.CUBLAS_SIDE_LEFT, UPPER, TRANSPOSED, cublas.CUBLAS_DIAG_NON_UNIT),
            *(tile.shape[1], tile.shape[0], _scalar(1.0)[0]),
            *(lower.data.ptr, row_stride(lower), tile.data.ptr, row_stride(tile)),
        )


@cache
def _scalar(value: float) -> tuple[int, Array]:
    """Return the address of a host number, and the array that keeps it alive."""
    array = np.array(value, np.float64)
    return array.ctypes.data, array
