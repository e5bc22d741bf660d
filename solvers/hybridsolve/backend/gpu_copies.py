"""Copies between the host and the GPU.

CUDA moves pageable memory with one thread. A large array goes several times faster in pieces, each through the pinned
buffer of one of several threads.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import cupy
import cupyx
import numpy as np

from hybridsolve.backend.kernel import Array
from hybridsolve.backend.threads import THREADS

PIECE_BYTES = 2 << 20
WORKERS = min(8, THREADS)
FEWEST_PIECES = 4

_buffers_in_use = threading.Lock()


def to_device(array: Array) -> Array:
    """Copy a contiguous NumPy array. `cupy.asarray` would first pin a buffer, which costs more than the copy."""

    def send(host: Array, device: Any, buffer: Array, stream: Any) -> None:
        buffer[:] = host
        device.copy_from_host_async(buffer.ctypes.data, buffer.size, stream)
        stream.synchronize()

    result = cupy.empty(array.shape, array.dtype)
    if _is_large(array):
        _in_pieces(send, array, result)
    else:
        result.set(array)
    return result


def to_host(array: Array) -> Array:
    def fetch(host: Array, device: Any, buffer: Array, stream: Any) -> None:
        device.copy_to_host_async(buffer.ctypes.data, buffer.size, stream)
        stream.synchronize()
        host[:] = buffer

    if not _is_large(array):
        return array.get()
    result = np.empty(array.shape, array.dtype)
    _in_pieces(fetch, result, array)
    return result


def _is_large(array: Array) -> bool:
    return bool(array.nbytes >= FEWEST_PIECES * PIECE_BYTES and array.flags.c_contiguous and WORKERS > 1)


def _in_pieces(copy: Callable[[Array, Any, Array, Any], None], on_host: Array, on_device: Array) -> None:
    host, starts = on_host.reshape(-1).view(np.uint8), iter(range(0, on_host.nbytes, PIECE_BYTES))

    def work(buffer: Array, stream: Any) -> None:
        with cupy.cuda.Device(on_device.device.id):
            for start in starts:
                piece = host[start : start + PIECE_BYTES]
                copy(piece, on_device.data + start, buffer[: piece.size], stream)

    cupy.cuda.get_current_stream().synchronize()
    with _buffers_in_use, on_device.device:
        pool, buffers, streams = _workers(on_device.device.id)
        list(pool.map(work, buffers, streams))


@cache
def _workers(device: int) -> tuple[ThreadPoolExecutor, Array, list[Any]]:
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(WORKERS)]
    return ThreadPoolExecutor(WORKERS), cupyx.empty_pinned((WORKERS, PIECE_BYTES), np.uint8), streams
