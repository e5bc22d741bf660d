"""Solves with a sparse triangular matrix, in one launch."""

from typing import Any

import numpy as np

from hybridsolve.backend.base import Backend
from hybridsolve.backend.cpu import compiled
from hybridsolve.backend.kernel import WARP, Array, Kernel, serial_kernel
from hybridsolve.matrices.pattern import check_size


@Kernel
def mark_unsolved(start: int, stop: int, x: Array, tickets: Array) -> None:
    """Only the GPU's rows wait for each other."""


@serial_kernel
def substitute_rows(
    start: int,
    stop: int,
    targets: Array,
    indptr: Array,
    indices: Array,
    values: Array,
    inverse_pivots: Array,
    b: Array,
    columns: int,
    x: Array,
    tickets: Array,
) -> None:
    """An item is one column of one row. Rows come after all that they need."""
    for row in range(start // columns, stop // columns):
        for column in range(columns):
            total = b[targets[row] * columns + column]
            for k in range(indptr[row], indptr[row + 1]):
                total -= values[np.uint64(k)] * x[np.uint64(indices[np.uint64(k)] * columns + column)]
            x[targets[row] * columns + column] = total * inverse_pivots[row]


class Triangle:
    """`strict` is SciPy CSR without the diagonal. Its row and column i stand for unknown `order[i]` of the vectors."""

    def __init__(self, backend: Backend, strict: Any, pivots: Array, order: Array, lower: bool) -> None:
        check_size(strict.nnz)
        sequence = np.arange(len(order))[:: 1 if lower else -1].copy()
        if backend.name == "gpu":  # rows of one depth are independent
            sequence = np.argsort(_depths(sequence, strict.indptr, strict.indices), kind="stable")
        rows, self.backend, self._tickets = strict[sequence], backend, backend.zeros(1, np.int32)
        places = (backend.upload(array, np.int32) for array in (order[sequence], rows.indptr, order[rows.indices]))
        self._arrays = *places, backend.upload(rows.data), backend.upload(1 / pivots[sequence])

    def solve(self, b: Array, x: Array) -> Array:
        flat, columns = x.reshape(-1), x.size // len(x)
        self.backend.launch(mark_unsolved, x.size, flat, self._tickets)
        arguments = *self._arrays, b.reshape(-1), columns, flat, self._tickets
        self.backend.launch(substitute_rows, x.size, *arguments, lanes=WARP)
        return x


@compiled
def _depths(sequence: Array, indptr: Array, indices: Array) -> Array:
    depths = np.zeros(sequence.size, np.int32)
    for row in sequence:
        for k in range(indptr[row], indptr[row + 1]):
            depths[row] = max(depths[row], depths[indices[k]] + 1)
    return depths
