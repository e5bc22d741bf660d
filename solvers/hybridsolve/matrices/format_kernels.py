"""Kernels of the formats by entries. Entry n of row i of a padded table is at i * row_step + n * entry_step."""

import numpy as np

from hybridsolve.backend.cpu import inlined
from hybridsolve.backend.kernel import Array, Kernel


@Kernel
def count_nonzeros(start: int, stop: int, indptr: Array, data: Array, order: int, skipped: int, counts: Array) -> None:
    """Count each scalar row's nonzeros beyond the first `skipped`."""
    for item in range(start, stop):
        row, i, count = item // order, item % order, 0
        for k in range(indptr[row], indptr[row + 1]):
            for j in range(order):
                count += data[k, i, j] != 0
        counts[item] = max(0, count - skipped)


@Kernel
def split_rows(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    data: Array,
    order: int,
    width: int,
    row_step: int,
    entry_step: int,
    table_columns: Array,
    table_values: Array,
    rest_indptr: Array,
    rest_columns: Array,
    rest_values: Array,
) -> None:
    """Write each scalar row's first `width` nonzeros to a zero table, and the rest to compressed rows."""
    for item in range(start, stop):
        row, i, n = item // order, item % order, 0
        for k in range(indptr[row], indptr[row + 1]):
            for j in range(order):
                value = data[k, i, j]
                if value:
                    column, place = indices[k] * order + j, item * row_step + n * entry_step
                    if n < width:
                        table_columns[place], table_values[place] = column, value
                    else:
                        place = rest_indptr[item] + n - width
                        rest_columns[place], rest_values[place] = column, value
                    n += 1


@Kernel
def list_rows(start: int, stop: int, indptr: Array, rows: Array) -> None:
    for row in range(start, stop):
        for k in range(indptr[row], indptr[row + 1]):
            rows[k] = row


@Kernel
def fill_dense(
    start: int, stop: int, indptr: Array, indices: Array, data: Array, order: int, size: int, out: Array
) -> None:
    for item in range(start, stop):
        for k in range(indptr[item // order], indptr[item // order + 1]):
            for j in range(order):
                out[item, indices[k] * order + j] = data[k, item % order, j]


@Kernel
def table_product(
    start: int,
    stop: int,
    width: int,
    row_step: int,
    entry_step: int,
    columns: Array,
    values: Array,
    x: Array,
    out: Array,
) -> None:
    for row in range(start, stop):
        total = 0.0
        for n in range(width):
            place = np.uint64(row * row_step + n * entry_step)
            total += values[place] * x[np.uint32(columns[place])]
        out[row] = total


@inlined
def _next_row(rows: Array, place: int) -> int:
    place = min(place, rows.size)
    while 0 < place < rows.size and rows[place] == rows[place - 1]:
        place += 1
    return place


@Kernel
def add_triplet_product(
    start: int, stop: int, span: int, size: int, rows: Array, columns: Array, values: Array, x: Array, out: Array
) -> None:
    """An item does the rows that start among its `span` entries, so no two items write to one place."""
    for k in range(_next_row(rows, start * span), _next_row(rows, stop * span)):
        place = np.uint64(k)
        out[np.uint32(rows[place])] += values[place] * x[np.uint32(columns[place])]


@Kernel
def dense_product(start: int, stop: int, entries: Array, size: int, x: Array, out: Array) -> None:
    for row in range(start, stop):
        total = 0.0
        for column in range(size):
            total += entries[np.uint64(row), column] * x[column]
        out[row] = total
