"""The CPU backend: Numba loops that release the GIL, dealt out to a pool of threads.

Such loops compile several times faster than Numba's `parallel=True` ones, and small launches skip the pool.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np
import psutil
from numpy.typing import DTypeLike

from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.cpu_queue import CpuQueue
from hybridsolve.backend.kernel import Array, Kernel, Loop
from hybridsolve.backend.queue import Queue, QueueName

THREADS: int = numba.config.NUMBA_NUM_THREADS
LARGEST_UNROLLED_SIZE = 12
BYTES_PER_THREAD = 1 << 20
"""Below this much data, waking a thread costs more than it saves."""

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}

inlined = numba.njit(forceinline=True, **_OPTIONS)
"""Decorates a helper of a kernel. Keep it in the kernel's file: the cache watches no other."""

compiled = numba.njit(nogil=True, cache=True, **_OPTIONS)


@cache
def _compile(function: Callable[..., Any], sizes: tuple[int, ...], types: str) -> Loop:
    loop = function(*sizes) if sizes else FunctionType(function.__code__, function.__globals__)
    # Numba names cache files and symbols after the function. With a name for each variant, processes that
    # compile at the same time cannot mix them up.
    loop.__name__ = loop.__qualname__ = "_".join([function.__name__, *map(str, sizes), types])
    return compiled(loop)


@cache
def pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, thread_name_prefix="hybridsolve")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.cache_clear)  # threads do not survive a fork


class CpuBackend(Backend):
    name = "cpu"
    xp = np

    def upload(self, array: Array, dtype: DTypeLike | None = None) -> Array:
        return np.require(download(array), dtype, ["C", "W"])

    def launch(self, kernel: Kernel, count: int, *arguments: Any, lanes: int = 1) -> None:
        arrays = [argument for argument in arguments if isinstance(argument, np.ndarray)]
        sizes = tuple([size if size <= LARGEST_UNROLLED_SIZE else 0 for size in kernel.sizes])
        loop = _compile(kernel.function, sizes, "".join([array.dtype.char for array in arrays]))
        worthwhile = sum([array.nbytes for array in arrays]) // BYTES_PER_THREAD if kernel.threaded else 1
        threads = max(1, min(THREADS, worthwhile, count))
        bounds = [count * part // threads for part in range(threads + 1)]
        others = [pool().submit(loop, bounds[part], bounds[part + 1], *arguments) for part in range(1, threads)]
        loop(0, bounds[1], *arguments)
        for other in others:
            other.result()

    def synchronize(self) -> None:
        """Launches have ended when they return."""

    def available_bytes(self) -> int:
        return int(psutil.virtual_memory().available)

    def capped(self, most_bytes: int | None) -> AbstractContextManager[None]:
        return nullcontext()

    def queue(self, name: QueueName) -> Queue:
        return CpuQueue()

    def host_buffer(self, size: int) -> Array:
        return np.empty(size)
