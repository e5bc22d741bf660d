"""Kernels of `Pattern`. One with a `fill` flag runs twice: to count into `indptr`, then to write `indices`."""

import numpy as np

from hybridsolve.backend.cpu import inlined
from hybridsolve.backend.kernel import Array, Kernel, serial_kernel


@inlined
def _insert_sorted(indices: Array, first: int, last: int, column: int) -> None:
    while last > first and indices[last - 1] > column:
        indices[last] = indices[last - 1]
        last -= 1
    indices[last] = column


@Kernel
def chunk_totals(start: int, stop: int, counts: Array, size: int, chunk: int, totals: Array) -> None:
    for part in range(start, stop):
        total = 0
        for row in range(part * chunk, min(size, (part + 1) * chunk)):
            total += counts[row]
        totals[part] = total


@Kernel
def running_totals(start: int, stop: int, counts: Array, size: int, chunk: int, totals: Array, indptr: Array) -> None:
    total, indptr[0] = np.int64(0), 0
    for part in range(start):
        total += np.int64(totals[part])
    for row in range(start * chunk, min(size, stop * chunk)):
        total += counts[row]
        indptr[row + 1] = total


@Kernel
def table_rows(
    start: int, stop: int, table: Array, width: int, group: int, diagonal: int, fill: int, indptr: Array, indices: Array
) -> None:
    for row in range(start, stop):
        count = 0
        for k in range(width + diagonal):
            column = table[row, k] // group if k < width else row
            fresh = column >= 0
            for earlier in range(k):
                fresh &= not 0 <= table[row, earlier] - column * group < group
            if fresh and fill:
                _insert_sorted(indices, np.int64(indptr[row]), indptr[row] + count, column)
            count += fresh
        if not fill:
            indptr[row] = count


@serial_kernel
def count_columns(start: int, stop: int, indices: Array, counts: Array) -> None:
    for k in range(start, stop):
        counts[indices[k]] += 1


@serial_kernel
def deal_entries(
    start: int, stop: int, indptr: Array, indices: Array, cursors: Array, rows: Array, positions: Array
) -> None:
    for row in range(start, stop):
        for k in range(indptr[row], indptr[row + 1]):
            place = cursors[indices[k]]
            cursors[indices[k]] += 1
            rows[place], positions[place] = row, k


@Kernel
def order_entries(
    start: int, stop: int, indptr: Array, rows: Array, positions: Array, indices: Array, sources: Array
) -> None:
    # One thread dealt the entries, so they are in order already.
    for k in range(indptr[start], indptr[stop]):
        indices[k], sources[k] = rows[k], positions[k]


@Kernel
def product_rows(
    start: int,
    stop: int,
    a_indptr: Array,
    a_indices: Array,
    b_indptr: Array,
    b_indices: Array,
    columns: int,
    gpu_cursors: Array,
    fill: int,
    indptr: Array,
    indices: Array,
) -> None:
    seen_after_row = np.zeros(columns, np.int32)
    for row in range(start, stop):
        count = 0
        for k in range(a_indptr[row], a_indptr[row + 1]):
            for m in range(b_indptr[a_indices[k]], b_indptr[a_indices[k] + 1]):
                column = b_indices[m]
                if seen_after_row[column] != row + 1:
                    seen_after_row[column] = row + 1
                    if fill:
                        _insert_sorted(indices, np.int64(indptr[row]), indptr[row] + count, column)
                    count += 1
        if not fill:
            indptr[row] = count
