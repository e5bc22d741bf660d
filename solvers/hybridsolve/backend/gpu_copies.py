"""Copies between the host and the GPU.

CUDA moves pageable memory with one thread. A large array goes several times faster in pieces, each through the pinned
buffer of one of several threads.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any

import cupy
import numpy as np

from hybridsolve.backend.base import HOST_PIECE_BYTES
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.threads import THREADS

WORKERS = min(8, THREADS)
FEWEST_PIECES = 4

_buffers_in_use = threading.Lock()


def to_device(array: Array) -> Array:
    """Copy a contiguous NumPy array. `cupy.asarray` would first pin a buffer, which costs more than the copy."""

    def send(start: int, device: Any, buffer: Array, stream: Any) -> None:
        buffer[:] = array.reshape(-1)[start : start + buffer.size]
        device.copy_from_host_async(buffer.ctypes.data, buffer.nbytes, stream)
        stream.synchronize()

    result = cupy.empty(array.shape, array.dtype)
    if _is_large(array):
        cupy.cuda.get_current_stream().synchronize()
        _in_pieces(send, result)
    else:
        result.set(array)
    return result


def to_host(array: Array) -> Array:
    cupy.cuda.get_current_stream().synchronize()  # a copy that waits holds up other threads' copies
    if not _is_large(array):
        return array.get()
    result = np.empty(array.size, array.dtype)
    through_buffers(array, lambda start, piece: np.copyto(result[start : start + piece.size], piece))
    return result.reshape(array.shape)


def through_buffers(array: Array, take: Callable[[int, Array], object]) -> None:
    """Hand a finished, contiguous array's pieces over while they are in the pinned buffers."""

    def fetch(start: int, device: Any, buffer: Array, stream: Any) -> None:
        device.copy_to_host_async(buffer.ctypes.data, buffer.nbytes, stream)
        stream.synchronize()
        take(start, buffer)

    _in_pieces(fetch, array)


def slices_through_buffer(array: Array, ends: Sequence[int], take: Callable[[int, Array], object]) -> None:
    """Hand a finished vector's slices over in turn, without waiting for other work. The next travels meanwhile."""
    with _buffers_in_use, cupy.cuda.Device(array.device.id):
        _, buffers, (stream, *_) = _workers(array.device.id)
        halves = buffers.view(array.dtype).reshape(2, -1)

        def fetch(index: int) -> Array:
            start, size = ends[index], ends[index + 1] - ends[index]
            entries = halves[index % 2, :size] if size <= halves.shape[1] else np.empty(size, array.dtype)
            (array.data + start * array.itemsize).copy_to_host_async(entries.ctypes.data, entries.nbytes, stream)
            return entries

        arriving = map(fetch, range(len(ends) - 1))
        following = next(arriving, None)
        try:
            for index in range(len(ends) - 1):
                stream.synchronize()
                entries, following = following, next(arriving, None)
                take(index, entries)
        finally:
            stream.synchronize()


def _is_large(array: Array) -> bool:
    return bool(array.nbytes >= FEWEST_PIECES * HOST_PIECE_BYTES and array.flags.c_contiguous and WORKERS > 1)


def _in_pieces(copy: Callable[[int, Any, Array, Any], None], array: Array) -> None:
    starts = iter(range(0, array.size, HOST_PIECE_BYTES // array.itemsize))

    def work(buffer: Array, stream: Any) -> None:
        with cupy.cuda.Device(array.device.id):
            for start in starts:
                copy(start, array.data + start * array.itemsize, buffer.view(array.dtype)[: array.size - start], stream)

    with _buffers_in_use, array.device:
        pool, buffers, streams = _workers(array.device.id)
        copies = [pool.submit(work, *own) for own in zip(buffers, streams, strict=True)]
        wait(copies)  # for all, so that no buffer is still in use if one has failed
        for each in copies:
            each.result()


@cache
def _workers(device: int) -> tuple[ThreadPoolExecutor, Array, list[Any]]:
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(WORKERS)]
    pinned = np.frombuffer(cupy.cuda.alloc_pinned_memory(size := WORKERS * HOST_PIECE_BYTES), np.uint8, size)
    return ThreadPoolExecutor(WORKERS), pinned.reshape(WORKERS, -1), streams
