"""The CPU backend: Numba loops that release the GIL, dealt out to a pool of threads.

Such loops compile several times faster than Numba's `parallel=True` ones, and small launches skip the pool.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba
import numpy as np
import psutil
from numpy.typing import DTypeLike

from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.kernel import Array, Kernel, Loop

LARGEST_UNROLLED_SIZE = 12
BYTES_PER_THREAD = 1 << 20
"""Below this much data, waking a thread costs more than it saves."""

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}

inlined = numba.njit(forceinline=True, **_OPTIONS)
"""Decorates a helper of a kernel. Keep it in the kernel's file: the cache watches no other."""

compiled = numba.njit(nogil=True, cache=True, **_OPTIONS)


@cache
def _compile(function: Callable[..., Any], sizes: tuple[int, ...]) -> Loop:
    if not sizes:
        return compiled(function)
    loop = function(*sizes)
    # Numba names cache files and symbols after the function, so each variant needs its own name.
    loop.__name__ = loop.__qualname__ = "_".join([function.__name__, *map(str, sizes)])
    return compiled(loop)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, thread_name_prefix="hybridsolve")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


class CpuBackend(Backend):
    name = "cpu"
    xp = np

    def upload(self, array: Array, dtype: DTypeLike | None = None) -> Array:
        return np.require(download(array), dtype, ["C", "W"])

    def launch(self, kernel: Kernel, count: int, *arguments: Any, lanes: int = 1) -> None:
        loop = _compile(kernel.function, tuple(size if size <= LARGEST_UNROLLED_SIZE else 0 for size in kernel.sizes))
        size = sum(argument.nbytes for argument in arguments if isinstance(argument, np.ndarray))
        threads = min(numba.config.NUMBA_NUM_THREADS, size // BYTES_PER_THREAD, count) if kernel.threaded else 1
        threads = max(threads, 1)
        bounds = [count * part // threads for part in range(threads + 1)]
        others = [_pool().submit(loop, bounds[part], bounds[part + 1], *arguments) for part in range(1, threads)]
        loop(0, bounds[1], *arguments)
        for other in others:
            other.result()

    def synchronize(self) -> None:
        """Launches have ended when they return."""

    def available_bytes(self) -> int:
        return int(psutil.virtual_memory().available)
