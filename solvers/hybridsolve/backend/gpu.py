"""The GPU backend: CuPy arrays, and our own kernels compiled by NVRTC."""

from functools import cache
from typing import Any

import cupy
import numpy as np
from numpy.typing import DTypeLike

from hybridsolve.backend import cuda_source
from hybridsolve.backend.base import Backend
from hybridsolve.backend.kernel import Array, Kernel


@cache
def _compile(kernel: Kernel, types: tuple[str, ...]) -> Any:
    return cupy.RawKernel(cuda_source.source(kernel, types), f"{kernel.name}_entry", cuda_source.OPTIONS)


class GpuBackend(Backend):
    name = "gpu"
    xp = cupy

    def upload(self, array: Array, dtype: DTypeLike | None = None) -> Array:
        if isinstance(array, cupy.ndarray):
            return cupy.ascontiguousarray(array, dtype)
        array = np.ascontiguousarray(array, dtype)
        # `cupy.asarray` would first pin a staging buffer, which costs more than the copy.
        result = cupy.empty(array.shape, array.dtype)
        result.set(array)
        return result

    def launch(self, kernel: Kernel, count: int, *arguments: Any, lanes: int = 1) -> None:
        if count:
            blocks = -(-count * lanes // cuda_source.THREADS_PER_BLOCK)
            entry = _compile(kernel, cuda_source.signature(arguments))
            entry((blocks,), (cuda_source.THREADS_PER_BLOCK,), (count, lanes, *arguments))

    def synchronize(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def available_bytes(self) -> int:
        return int(cupy.cuda.Device().mem_info[0] + cupy.get_default_memory_pool().free_bytes())
