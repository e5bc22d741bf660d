"""Kernels of the Jacobi, Chebyshev and Gauss-Seidel relaxations, for square blocks of order B."""

import numpy as np

from hybridsolve.backend.cpu import helper
from hybridsolve.backend.kernel import Array, Kernel, Loop, SizedKernel
from hybridsolve.backend.lanes import SUMS, load_doubles, pointer, store_lanes
from hybridsolve.backend.strips import AHEAD, STRIP, add_scaled, dot_rows, load, prefetch, store, zero

NEGATIVE_PIVOT, ZERO_PIVOT = range(2)


@Kernel
def copy_diagonal(start: int, stop: int, indptr: Array, indices: Array, data: Array, order: int, out: Array) -> None:
    for row in range(start, stop):
        for k in range(indptr[row], indptr[row + 1]):
            if indices[k] == row:
                for i in range(order):
                    for j in range(order):
                        out[row, i, j] = data[k, i, j]


@Kernel
def copy_point_diagonal(start: int, stop: int, blocks: Array, order: int, out: Array) -> None:
    for row in range(start, stop):
        out[row, 0, 0] = blocks[row // order, row % order, row % order]


@helper
def invert_in_place(entries: Array, corner: int, size: int, found: Array) -> None:
    """Gauss-Jordan without pivoting, so that the pivots' signs show definiteness; `found` flags what was met."""
    own, whole = pointer(entries, corner), size // SUMS * SUMS
    for p in range(size):
        pivot, own[p * size + p] = own[p * size + p], 1.0
        if not pivot > 0:
            found[NEGATIVE_PIVOT if pivot < 0 else ZERO_PIVOT] = 1
        for j in range(size):
            own[p * size + j] /= pivot
        for i in range(size):
            factor = own[i * size + p]
            if i == p or not factor:
                continue
            if size < SUMS:
                for j in range(size):
                    own[i * size + j] -= factor * own[p * size + j]
            else:  # the last entries overlap those before, and so are computed first
                last = (
                    load_doubles(own, (i + 1) * size - SUMS, SUMS)
                    - load_doubles(own, (p + 1) * size - SUMS, SUMS) * factor
                )
                for j in range(0, whole, SUMS):
                    rest = load_doubles(own, i * size + j, SUMS) - load_doubles(own, p * size + j, SUMS) * factor
                    store_lanes(own, i * size + j, rest)
                store_lanes(own, (i + 1) * size - SUMS, last)
            own[i * size + p] = -factor * own[p * size + p]


@SizedKernel
def invert_blocks(B: int) -> Loop:
    def loop(start: int, stop: int, blocks: Array, found: Array) -> None:
        for row in range(start, stop):
            invert_in_place(blocks.reshape(-1), row * blocks.shape[1] ** 2, blocks.shape[1], found)

    return loop


@SizedKernel
def relax(B: int) -> Loop:
    """step = keep step + gain D^-1 r, then x = hold x + step. A zero factor means that nothing is read."""

    def loop(
        start: int, stop: int, inverse: Array, r: Array, gain: float, keep: float, step: Array, hold: float, x: Array
    ) -> None:
        order = B or inverse.shape[1]
        entries = inverse.reshape(-1)
        for row in range(-(-start // order), -(-stop // order)):
            for i in range(order):
                place = np.uint64(row * order + i)
                entry, first = place * np.uint64(order), np.uint64(row * order)
                total = 0.0
                for j in range(order):
                    total += entries[entry + np.uint64(j)] * r[first + np.uint64(j)]
                step[place] = gain * total + (keep * step[place] if keep else 0.0)
                x[place] = step[place] + (hold * x[place] if hold else 0.0)

    return loop


@SizedKernel
def sweep_rows(B: int) -> Loop:
    """out = beta b - A x, times D^-1 if `solve`, on the listed block rows or, if not `listed`, on all.

    A has only the columns of earlier and of later colours, as flagged. For rows of one colour, `out` may be `x`.
    """

    def loop(
        start: int,
        stop: int,
        rows: Array,
        listed: int,
        colors: Array,
        earlier: int,
        later: int,
        indptr: Array,
        indices: Array,
        data: Array,
        x: Array,
        beta: float,
        b: Array,
        solve: int,
        inverse: Array,
        out: Array,
    ) -> None:
        order = B or data.shape[1]
        entries, inverses, totals = data.reshape(-1), inverse.reshape(-1), np.empty(order)
        # The blocks to read lie apart, where the hardware cannot foresee them. So they are listed, and fetched ahead.
        lead, most = 1 + AHEAD // (order * order), 0
        for item in range(start, stop):
            row = rows[item] if listed else item
            most += indptr[row + 1] - indptr[row]
        wanted, ends, count = np.zeros(most + lead, np.uint32), np.empty(stop - start, np.int32), 0
        for item in range(start, stop):
            row = rows[item] if listed else item
            for k in range(indptr[row], indptr[row + 1]):
                difference, wanted[count] = colors[np.uint64(indices[np.uint64(k)])] - colors[row], k
                count += earlier if difference < 0 else later if difference else 0
            ends[item - start] = count
        done = 0
        for item in range(start, stop):
            row, ahead = item, item + lead if item + lead < stop else item
            if listed:
                row, ahead = rows[item], rows[ahead]
            first = np.uint64(row * order)
            prefetch(b, ahead * order, order)
            prefetch(out, ahead * order, order)
            for i in range(order):
                totals[i] = beta * b[first + np.uint64(i)] if beta else 0.0
            for m in range(done, ends[item - start]):
                own, coming = wanted[np.uint64(m)], wanted[np.uint64(m + lead)]
                block, column = np.int64(own) * order * order, indices[own] * order
                prefetch(x, indices[coming] * order, order)
                for i in range(order):
                    prefetch(entries, (np.int64(coming) * order + i) * order, order)
                    total = 0.0 if B else dot_rows(entries, block + i * order, x, column, order)
                    for j in range(B):
                        total += entries[np.uint64(block + i * order + j)] * x[np.uint64(column + j)]
                    totals[i] -= total
            done = ends[item - start]
            for i in range(order):
                total = totals[i]
                if solve:
                    prefetch(inverses, (ahead * order + i) * order, order)
                    entry = (row * order + i) * order
                    total = 0.0 if B else dot_rows(inverses, entry, totals, 0, order)
                    for j in range(B):
                        total += inverses[np.uint64(entry + j)] * totals[j]
                out[first + np.uint64(i)] = total

    return loop


@SizedKernel
def relax_columns(B: int) -> Loop:
    """out = hold x + keep out + gain D^-1 (b - A x), on the listed block rows or, if not `listed`, on all.

    A zero `hold` stands for x = 0. If no listed rows are neighbours, `out` may be `x`.
    """

    def loop(
        start: int,
        stop: int,
        rows: Array,
        listed: int,
        indptr: Array,
        indices: Array,
        data: Array,
        inverse: Array,
        b: Array,
        hold: float,
        x: Array,
        keep: float,
        gain: float,
        out: Array,
        columns: int,
    ) -> None:
        order, entries, inverses = B or data.shape[1], data.reshape(-1), inverse.reshape(-1)
        residual = np.empty(order * STRIP)
        for item in range(start, stop):
            row = np.int64(rows[item]) if listed else item
            for first in range(0, columns, STRIP):
                count = columns - first
                for i in range(order):
                    total = zero()
                    for k in range(indptr[row], indptr[row + 1] if hold else 0):
                        entry, column = np.uint64((k * order + i) * order), indices[np.uint64(k)] * order
                        for j in range(order):
                            strip = load(x, (column + j) * columns + first, count)
                            total = add_scaled(total, entries[entry + np.uint64(j)], strip)
                    given = load(b, (row * order + i) * columns + first, count)
                    store(residual, i * STRIP, STRIP, add_scaled(given, -1.0, total))
                for i in range(order):
                    place, entry = (row * order + i) * columns + first, np.uint64((row * order + i) * order)
                    step = zero()
                    for j in range(order):
                        step = add_scaled(step, inverses[entry + np.uint64(j)], load(residual, j * STRIP, STRIP))
                    total = add_scaled(zero(), gain, step)
                    if hold:
                        total = add_scaled(total, hold, load(x, place, count))
                    if keep:
                        total = add_scaled(total, keep, load(out, place, count))
                    store(out, place, count, total)

    return loop
