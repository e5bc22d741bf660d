"""Kernels of `BlockMatrix`, for blocks of R rows and C columns.

Where the items are scalar rows, a CPU thread takes the block rows that start in its range.
"""

from typing import Any

import numpy as np

from hybridsolve.backend.cpu import inlined
from hybridsolve.backend.kernel import Array, Kernel, Loop, SizedKernel
from hybridsolve.backend.strips import AHEAD, STRIP, add_scaled, dot_rows, load, prefetch, store, zero


@inlined
def find_block(indptr: Array, indices: Array, row: int, column: int) -> Any:
    """Return the position of a block, or -1."""
    first, last = np.int64(indptr[row]), np.int64(indptr[row + 1])
    while first < last:
        middle = (first + last) // 2
        if indices[middle] == column:
            return middle
        if indices[middle] < column:
            first = middle + 1
        else:
            last = middle
    return -1


@SizedKernel
def product(R: int, C: int) -> Loop:
    def loop(
        start: int,
        stop: int,
        indptr: Array,
        indices: Array,
        data: Array,
        alpha: float,
        x: Array,
        beta: float,
        y: Array,
        out: Array,
    ) -> None:
        height, width = R or data.shape[1], C or data.shape[2]
        entries, totals = data.reshape(-1), np.empty(height)
        for row in range(-(-start // height), -(-stop // height)):
            for i in range(height):
                totals[i] = 0.0
            for k in range(indptr[row], indptr[row + 1]):
                # Unsigned indices spare Numba's test for negative ones, which stops vectorisation.
                block, column = np.uint64(k * height * width), np.uint64(indices[np.uint64(k)] * width)
                prefetch(entries, k * R * C + AHEAD, R * C)
                for i in range(height):
                    total = 0.0
                    if not R * C:
                        prefetch(entries, (k * height + i) * width + AHEAD, width)
                    if not C:
                        total = dot_rows(entries, (k * height + i) * width, x, indices[k] * width, width)
                    for j in range(C):
                        total += entries[block + np.uint64(i * width + j)] * x[column + np.uint64(j)]
                    totals[i] += total
            for i in range(height):
                place = np.uint64(row * height + i)
                out[place] = alpha * totals[i] + (beta * y[place] if beta else 0.0)

    return loop


@SizedKernel
def column_product(R: int, C: int) -> Loop:
    def loop(
        start: int,
        stop: int,
        indptr: Array,
        indices: Array,
        data: Array,
        alpha: float,
        x: Array,
        beta: float,
        y: Array,
        out: Array,
        columns: int,
    ) -> None:
        height, width, entries = R or data.shape[1], C or data.shape[2], data.reshape(-1)
        for row in range(-(-start // height), -(-stop // height)):
            for first in range(0, columns, STRIP):
                count = columns - first
                for i in range(height):
                    total = zero()
                    for k in range(indptr[row], indptr[row + 1]):
                        entry, column = np.uint64((k * height + i) * width), indices[np.uint64(k)] * width
                        for j in range(width):
                            strip = load(x, (column + j) * columns + first, count)
                            total = add_scaled(total, entries[entry + np.uint64(j)], strip)
                    place = (row * height + i) * columns + first
                    kept = add_scaled(zero(), beta, load(y, place, count)) if beta else zero()
                    store(out, place, count, add_scaled(kept, alpha, total))

    return loop


@Kernel
def add_blocks(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    data: Array,
    scale: float,
    other_indptr: Array,
    other_indices: Array,
    other: Array,
    size: int,
    missing: Array,
) -> None:
    sums, terms = data.reshape(-1, size), other.reshape(-1, size)
    for row in range(start, stop):
        for m in range(other_indptr[row], other_indptr[row + 1]):
            k = find_block(indptr, indices, row, other_indices[m])
            if k < 0:
                missing[0] = 1
                continue
            for n in range(size):
                sums[k, n] += scale * terms[m, n]


@Kernel
def raise_diagonal(start: int, stop: int, indptr: Array, indices: Array, data: Array, order: int, gain: float) -> None:
    for item in range(start, stop):
        row, i = item // order, item % order
        k = find_block(indptr, indices, row, row)
        if k >= 0:
            entry = data[k, i, i]
            data[k, i, i] = gain * entry if entry else 1.0


@Kernel
def find_asymmetry(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    data: Array,
    order: int,
    sums: Array,
    tolerance: float,
    found: Array,
) -> None:
    for row in range(start, stop):
        for k in range(indptr[row], indptr[row + 1]):
            column = indices[k]
            mirror = find_block(indptr, indices, column, row)
            for i in range(order):
                for j in range(order):
                    skew = data[k, i, j] - (data[mirror, j, i] if mirror >= 0 else 0.0)
                    if skew and abs(skew) > tolerance * np.sqrt(sums[row * order + i]) * np.sqrt(
                        sums[column * order + j]
                    ):
                        found[0] = 1


@Kernel
def absolute_row_sums(start: int, stop: int, indptr: Array, data: Array, height: int, width: int, sums: Array) -> None:
    for row in range(-(-start // height), -(-stop // height)):
        for i in range(height):
            total = 0.0
            for k in range(indptr[row], indptr[row + 1]):
                prefetch(data, ((k + indptr[row + 1] - indptr[row]) * height + i) * width, width)
                for j in range(width):
                    total += abs(data[k, i, j])
            sums[row * height + i] = total


@Kernel
def transpose_blocks(start: int, stop: int, sources: Array, data: Array, height: int, width: int, out: Array) -> None:
    for k in range(start, stop):
        for i in range(height):
            for j in range(width):
                out[k, j, i] = data[sources[k], i, j]
