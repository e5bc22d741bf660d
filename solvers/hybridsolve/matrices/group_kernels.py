"""Kernels of `RowGroups`, for square blocks of order B.

A product's items are the scalar rows of the listed block rows, and a CPU thread takes the block rows that start in its
range. It looks a group's columns up once, in the row that `leaders` names; no row has more than `longest`.
It sums three scalar rows at a time, which stay in registers.
"""

from typing import Any

import numpy as np

from hybridsolve.backend.cpu import inlined
from hybridsolve.backend.kernel import Array, Kernel, Loop, SizedKernel
from hybridsolve.backend.strips import LINE_BYTES, STRIP, add_scaled, entry, load, prefetch, store, zero

EARLIER, SAME, LATER = 1, 2, 4
ROWS_AHEAD = 8
"""Listed rows lie far apart, so the hardware cannot foresee which will be read."""


@Kernel
def copy_groups(
    start: int,
    stop: int,
    firsts: Array,
    size: int,
    indptr: Array,
    indices: Array,
    data: Array,
    order: int,
    dense: Array,
    to_dense: int,
) -> None:
    skipped = 0
    for item in range(start, stop):
        group, down = item // size, item % size
        first = firsts[group]
        if item == start or not down:
            skipped = 0
            for k in range(indptr[first], indptr[first + 1]):
                skipped += indices[k] < first
        for k in range(indptr[first + down] + skipped, indptr[first + down + 1]):
            across = indices[k] - first
            if not 0 <= across < size:
                break
            for i in range(order):
                for j in range(order):
                    if to_dense:
                        dense[group, down * order + i, across * order + j] = data[k, i, j]
                    else:
                        data[k, i, j] = dense[group, down * order + i, across * order + j]


@inlined
def _wanted(indptr: Array, indices: Array, row: int, colors: Array, parts: int, places: Array) -> Any:
    """List the places within the row of the blocks that `parts` asks for, and return their count."""
    first, own, count = indptr[row], colors[row], np.uint64(0)
    for k in range(first, indptr[row + 1]):
        color = colors[np.uint32(indices[np.uint64(k)])]
        places[count] = k - first
        count += np.uint64(parts >> ((color >= own) + (color > own)) & 1)
    return np.int64(count)


@SizedKernel
def group_product(B: int) -> Loop:
    def loop(
        start: int,
        stop: int,
        rows: Array,
        leaders: Array,
        longest: int,
        colors: Array,
        parts: int,
        indptr: Array,
        indices: Array,
        data: Array,
        alpha: float,
        x: Array,
        beta: float,
        y: Array,
        out: Array,
    ) -> None:
        order, entries = B or data.shape[1], data.reshape(-1)
        places, values = np.empty(longest, np.uint32), np.empty(longest * order)
        leader, count, low, span, last = -1, 0, 0, 0, -(-stop // order) - 1
        for item in range(-(-start // order), last + 1):
            row = np.int64(rows[item])
            if leaders[row] != leader:
                leader = leaders[row]
                count = _wanted(indptr, indices, leader, colors, parts, places)
                low = int(places[0]) if count else 0
                span = int(places[count - 1]) - low + 1 if count else 0
                for m in range(span if B == 1 else 0):
                    values[m] = 0.0
                for m in range(count):
                    column = np.uint64(indices[np.uint64(indptr[leader] + places[m])] * order)
                    slot = places[m] - low if B == 1 else m * order
                    for j in range(order):
                        values[np.uint64(slot + j)] = x[column + np.uint64(j)]
            ahead = np.int64(rows[min(item + ROWS_AHEAD, last)])
            first, lead = np.uint64(indptr[row] * order * order), np.int64(indptr[ahead])
            prefetch(indices, indptr[leaders[ahead]], LINE_BYTES // 4 + 1)
            prefetch(x, ahead * order, 1)
            prefetch(y, ahead * order, 1)
            prefetch(out, ahead * order, 1)
            for top in range(0, order, 3):
                a = b = c = 0.0
                if B == 1:  # single entries are quicker to multiply by zeros, in strips, than to pick out
                    total = zero()
                    for m in range(0, span, STRIP):
                        prefetch(entries, lead + low + m, STRIP)
                        strip = load(entries, indptr[row] + low + m, span - m)
                        total = add_scaled(total, strip, load(values, m, span - m))
                    for m in range(STRIP):
                        a += entry(total, m)
                for m in range(0 if B == 1 else count):
                    block = first + np.uint64((places[m] * order + top) * order)
                    prefetch(entries, (lead + places[m]) * order * order, order * order)
                    for j in range(order):
                        value = values[np.uint64(m * order + j)]
                        a += entries[block + np.uint64(j)] * value
                        if top + 1 < order:
                            b += entries[block + np.uint64(order + j)] * value
                        if top + 2 < order:
                            c += entries[block + np.uint64(2 * order + j)] * value
                for i in range(min(3, order - top)):
                    place = np.uint64(row * order + top + i)
                    out[place] = alpha * (a if i == 0 else b if i == 1 else c) + (beta * y[place] if beta else 0.0)

    return loop


@SizedKernel
def group_column_product(B: int) -> Loop:
    def loop(
        start: int,
        stop: int,
        rows: Array,
        leaders: Array,
        longest: int,
        colors: Array,
        parts: int,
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
        order, entries = B or data.shape[1], data.reshape(-1)
        places, leader, count = np.empty(longest, np.uint32), -1, 0
        for item in range(-(-start // order), -(-stop // order)):
            row = np.int64(rows[item])
            if leaders[row] != leader:
                leader = leaders[row]
                count = _wanted(indptr, indices, leader, colors, parts, places)
            own, shared = np.int64(indptr[row]), np.int64(indptr[leader])
            for first in range(0, columns, STRIP):
                left = columns - first
                for top in range(0, order, 3):
                    a = b = c = zero()
                    for m in range(count):
                        block = np.uint64(((own + places[m]) * order + top) * order)
                        column = indices[np.uint64(shared + places[m])] * order
                        for j in range(order):
                            strip = load(x, (column + j) * columns + first, left)
                            a = add_scaled(a, entries[block + np.uint64(j)], strip)
                            if top + 1 < order:
                                b = add_scaled(b, entries[block + np.uint64(order + j)], strip)
                            if top + 2 < order:
                                c = add_scaled(c, entries[block + np.uint64(2 * order + j)], strip)
                    for i in range(min(3, order - top)):
                        place = (row * order + top + i) * columns + first
                        kept = add_scaled(zero(), beta, load(y, place, left)) if beta else zero()
                        store(out, place, left, add_scaled(kept, alpha, a if i == 0 else b if i == 1 else c))

    return loop
