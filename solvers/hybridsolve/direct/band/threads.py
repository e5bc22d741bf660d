"""The band factorisation's schedule on the CPU: each thread takes the next tile, and finishes it.

A tile needs an earlier one only for that one's update, so the threads overlap like a pipeline. They run compiled code
and wait by spinning, because a step takes less time than Python needs to hand it to a thread.
"""

import time
from collections.abc import Callable

import numpy as np

from hybridsolve.backend.cpu import compiled, inlined
from hybridsolve.backend.cpu_queue import routine_address
from hybridsolve.backend.kernel import Array
from hybridsolve.backend.native import acquire, call, fetch_add
from hybridsolve.backend.strips import STRIP, add_scaled, entry, load, store, zero
from hybridsolve.backend.threads import THREADS, blas_threads, pool
from hybridsolve.direct.band import kernels
from hybridsolve.direct.band.layout import BandLayout
from hybridsolve.matrices.block import BlockMatrix

CLAIMED, FINISHED, STOP = range(3)
"""The shared counters: of tiles, and of reasons to end."""
SPINS, NAP = 1_000_000, 1e-4
"""A thread that has waited about a millisecond sleeps for these seconds, in case the others need its core."""
TILES_PER_CALL = 64
OPERATIONS_PER_THREAD = 1e8

_scatter_columns = compiled(kernels.scatter_columns.function)
_lift_diagonal = compiled(kernels.lift_diagonal.function)


def factor_on_threads(
    matrix: BlockMatrix, layout: BandLayout, memory: Array, progress: Callable[[float], None]
) -> Array:
    """Fill `memory` with the tiles, one after another. Return each tile's failed row counted from 1, or 0."""
    tiles, counters = np.array(layout.tiles), np.zeros(3, np.int64)
    starts = np.cumsum([0, *(height * width for height, width in layout.shapes)])
    sources = np.searchsorted(tiles[:, 2], tiles[:, 0], side="right")
    statuses = np.zeros(len(tiles), np.int32)
    rows = matrix.pattern.indptr, matrix.pattern.indices, matrix.data.reshape(-1)
    arguments = (
        *(counters, statuses, memory, tiles, starts, sources, (layout.order, layout.position, matrix.block[0], *rows)),
        *(routine_address("blas", "dgemm"), routine_address("lapack", "dpotrf")),
    )

    def work(report: Callable[[float], None]) -> None:
        index, source, by_address = -1, -1, blas_arguments()
        try:
            while index < len(tiles) and not counters[STOP]:
                index, source = _take_tiles(index, source, *arguments, *by_address)
                report(counters[FINISHED] / len(tiles))
                if source >= 0:
                    time.sleep(NAP)
        except BaseException:
            counters[STOP] = 1
            raise

    overlap = 1 + int((np.arange(len(tiles)) - sources).mean())
    threads = min(THREADS, overlap, 1 + int(layout.operations / OPERATIONS_PER_THREAD))
    with blas_threads(max(1, THREADS // threads)):
        others = [pool().submit(work, lambda share: None) for _ in range(threads - 1)]
        work(progress)
        for other in others:
            other.result()
    return statuses


def blas_arguments() -> tuple[Array, Array, Array]:
    """BLAS takes every argument by address. Made here, these outlive the calls; Numba might free its own early."""
    return np.frombuffer(b"UNT", np.uint8), np.array([-1.0, 1.0]), np.empty(4, np.int32)


@compiled
def _take_tiles(
    index: int,
    source: int,
    counters: Array,
    statuses: Array,
    memory: Array,
    tiles: Array,
    starts: Array,
    sources: Array,
    matrix: tuple[Array, ...],
    dgemm: int,
    dpotrf: int,
    letters: Array,
    numbers: Array,
    words: Array,
) -> tuple[int, int]:
    """Work on, and return the tile reached and the earlier tile that it waits for, or -1 for none."""
    for _ in range(TILES_PER_CALL):
        if source < 0:
            index = fetch_add(counters, CLAIMED, 1)
            if index >= len(tiles):
                break
        first, width = tiles[index, 0], tiles[index, 1] - tiles[index, 0]
        tile = memory[starts[index] : starts[index + 1]].reshape(-1, width)
        if source < 0:
            tile.fill(0.0)
            _scatter_columns(0, width, tile, width, first, *matrix)
            source = sources[index]
        while source < index:
            if not _finished(counters, source):
                return index, source
            earlier = memory[starts[source] : starts[source + 1]].reshape(-1, tiles[source, 1] - tiles[source, 0])
            _subtract_tile(tile, earlier[first - tiles[source, 0] :], dgemm, letters, numbers, words)
            source += 1
        if not _finished(counters, index - 1):  # one counter serves because tiles finish in order
            return index, source
        finish_tile(tile, statuses[index:], dpotrf, letters, words)
        if statuses[index]:
            fetch_add(counters, STOP, 1)
            break
        fetch_add(counters, FINISHED, 1)
        source = -1
    return index, source


@compiled
def _subtract_tile(tile: Array, below: Array, dgemm: int, letters: Array, numbers: Array, words: Array) -> None:
    """Update a tile with an earlier one's rows from its own first on."""
    words[0], words[1], words[2], words[3] = min(tile.shape[1], len(below)), len(below), below.shape[1], tile.shape[1]
    sizes = _at(words, 0), _at(words, 1), _at(words, 2)
    operands = _at(numbers, 0), _at(below, 0), _at(words, 2), _at(below, 0), _at(words, 2)
    target = _at(numbers, 1), _at(tile, 0), _at(words, 3)
    call(dgemm, (_at(letters, 2), _at(letters, 1), *sizes, *operands, *target))


@compiled
def finish_tile(tile: Array, status: Array, dpotrf: int, letters: Array, words: Array) -> None:
    """Factor a tile that has all its updates. `status[0]` gets 0, or the failed row counted from 1."""
    words[0] = width = tile.shape[1]
    corner = np.empty((width, width))
    _lift_diagonal(0, width, tile, width, corner, width, 1)
    call(dpotrf, (_at(letters, 0), _at(words, 0), _at(corner, 0), _at(words, 0), _at(status, 0)))
    _divide(tile, corner)


@inlined
def _at(array: Array, offset: int) -> int:
    return np.int64(array.ctypes.data) + offset * array.itemsize


@inlined
def _finished(counters: Array, index: int) -> bool:
    spins = 0
    while acquire(counters, FINISHED) <= index and spins < SPINS:
        spins += 1
    return spins < SPINS


@compiled
def _divide(tile: Array, lower: Array) -> None:
    """Set tile = tile lower^-T, four rows and one strip at a time. OpenBLAS's `dtrsm` is several times slower here."""
    height, width = tile.shape
    factors, inverse_pivots = np.zeros((width + STRIP, STRIP)), np.zeros(STRIP)
    for first in range(0, width, STRIP):
        count = min(STRIP, width - first)
        factors[first:] = 0.0
        for j in range(count):
            inverse_pivots[j] = 1 / lower[first + j, first + j]
            for k in range(first + j):
                # Within the strip, the division by the pivots comes last.
                factors[k, j] = -lower[first + j, k] * (inverse_pivots[k - first] if k >= first else 1.0)
        scales = load(inverse_pivots, 0, STRIP)
        for top in range(0, height, 4):
            row0, row1 = tile[top], tile[min(top + 1, height - 1)]
            row2, row3 = tile[min(top + 2, height - 1)], tile[min(top + 3, height - 1)]
            x0, x1 = load(row0, first, count), load(row1, first, count)
            x2, x3 = load(row2, first, count), load(row3, first, count)
            for k in range(first):
                strip = load(factors, k * STRIP, STRIP)
                x0, x1 = add_scaled(x0, row0[k], strip), add_scaled(x1, row1[k], strip)
                x2, x3 = add_scaled(x2, row2[k], strip), add_scaled(x3, row3[k], strip)
            for k in range(STRIP - 1):
                strip = load(factors, (first + k) * STRIP, STRIP)
                x0, x1 = add_scaled(x0, entry(x0, k), strip), add_scaled(x1, entry(x1, k), strip)
                x2, x3 = add_scaled(x2, entry(x2, k), strip), add_scaled(x3, entry(x3, k), strip)
            store(row0, first, count, add_scaled(zero(), scales, x0))
            store(row1, first, count, add_scaled(zero(), scales, x1))
            store(row2, first, count, add_scaled(zero(), scales, x2))
            store(row3, first, count, add_scaled(zero(), scales, x3))
