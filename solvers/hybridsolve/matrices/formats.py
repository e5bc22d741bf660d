"""Other ways to store a square block matrix for products with one vector. Each is made on the matrix's device."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from hybridsolve.backend.base import Backend, byte_text, download
from hybridsolve.backend.kernel import WARP, Array, lanes_for
from hybridsolve.errors import SettingsError
from hybridsolve.matrices import format_kernels as kernels
from hybridsolve.matrices.block import BlockMatrix, Operator
from hybridsolve.matrices.matrix_free import MatrixFree
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.settings import Format

DENSE_SHARE = 2 / 3
"""With this share of its entries stored, a matrix takes fewer bytes without its indices."""
SLIGHT_PADDING = 1.25
LONG_ROW = 1024
"""One row this long, among much shorter ones, would keep the whole GPU waiting for a few lanes."""
TABLE_QUANTILE = 2 / 3
"""A column of `hyb`'s table pays if a third of the rows reach it: a triplet costs about three table entries."""
TRIPLETS_PER_ITEM = 256
LARGEST_BLOCK, SAMPLED_ROWS = 96, 512


def best_format(matrix: BlockMatrix, alone: bool) -> Format:
    """A multigrid cycle multiplies by blocks, so a second copy pays only where the Krylov method is `alone`."""
    if isinstance(matrix, MatrixFree):
        return "matrix_free"
    if alone and matrix.data.size >= DENSE_SHARE * matrix.shape[0] ** 2:
        return "dense"
    if matrix.block != (1, 1):
        return "bsr"
    if alone and matrix.backend.name == "gpu":
        longest, mean = np.diff(download(matrix.pattern.indptr)).max(), matrix.pattern.mean_length
        if longest <= SLIGHT_PADDING * mean and mean <= 2 * WARP:
            return "ell"
        if longest >= max(LONG_ROW, WARP * mean):
            return "hyb"
    return "csr"


def stored_as(matrix: BlockMatrix, storage: Format) -> Operator:
    """The formats by entries leave out the zeros that blocks hold."""
    if storage == "matrix_free" and not isinstance(matrix, MatrixFree):
        raise SettingsError("format 'matrix_free' needs a case, and this matrix is stored already; leave it out")
    if storage in ("bsr", "matrix_free") or (storage == "csr" and matrix.block == (1, 1)):
        return matrix
    if storage == "dense":
        return Dense(matrix)
    width = 0
    if storage in ("ell", "hyb"):
        lengths = download(_row_lengths(matrix, 0))
        width = int(lengths.max() if storage == "ell" else np.quantile(lengths, TABLE_QUANTILE))
    table = Table(matrix.backend, matrix.shape[0], width)
    rest = table.fill(matrix)
    if storage == "csr":
        return rest
    return Hybrid(table, Triplets(rest)) if rest.pattern.size else table


def best_block_size(rows: Any) -> int:
    """Return the order of the square blocks that store a sample of a SciPy CSR matrix in the fewest bytes.

    The rows of a block must meet the same blocks: one that straddled two nodes would tie distant parts together.
    """
    size = rows.shape[0]

    def bytes_per_entry(order: int) -> float:
        blocks = entries = 0
        for first in np.random.default_rng(0).integers(size // order, size=SAMPLED_ROWS // order + 8) * order:
            ends = rows.indptr[first : first + order + 1]
            met = [set((rows.indices[start:end] // order).tolist()) for start, end in pairwise(ends)]
            if any(others != met[0] for others in met):
                return math.inf
            blocks, entries = blocks + len(met[0]), entries + int(ends[-1] - ends[0])
        return blocks * (8 * order**2 + 4) / entries if entries else math.inf

    if rows.nnz >= DENSE_SHARE * size**2:
        return 1
    costs = {order: bytes_per_entry(order) for order in range(2, LARGEST_BLOCK + 1) if not size % order}
    return min({1: 12.0, **costs}.items(), key=lambda item: item[1])[0]


class Table:
    """ELL: every row has the same number of entries, padded with zeros."""

    def __init__(self, backend: Backend, rows: int, width: int) -> None:
        _check_room(backend, 12 * rows * width, f"a table of {rows:,} rows of {width:,} entries", "'hyb' or 'csr'")
        self.backend, self._rows, self._width = backend, rows, width
        steps = (1, rows) if backend.name == "gpu" else (width, 1)
        self._arguments = width, *steps, backend.zeros(rows * width, np.int32), backend.zeros(rows * width)

    def fill(self, matrix: BlockMatrix) -> BlockMatrix:
        """Take each row's first nonzeros, and return the others as CSR."""
        rest = BlockMatrix.zeros(Pattern.allocate(self.backend, _row_lengths(matrix, self._width), self._rows), (1, 1))
        arguments = *matrix.arrays, matrix.block[0], *self._arguments, *rest.arrays[:2], rest.data.reshape(-1)
        self.backend.launch(kernels.split_rows, self._rows, *arguments)
        return rest

    def apply(self, x: Array, out: Array) -> Array:
        self.backend.launch(kernels.table_product, self._rows, *self._arguments, x, out)
        return out


class Triplets:
    """COO: each entry has its row and its column. They are sorted by rows."""

    def __init__(self, matrix: BlockMatrix) -> None:
        self.backend, pattern = matrix.backend, matrix.pattern
        rows = self.backend.empty(pattern.size, np.int32)
        self.backend.launch(kernels.list_rows, pattern.rows, pattern.indptr, rows, lanes=lanes_for(pattern.mean_length))
        self._items = -(-pattern.size // TRIPLETS_PER_ITEM)
        self._arguments = TRIPLETS_PER_ITEM, pattern.size, rows, pattern.indices, matrix.data.reshape(-1)

    def add_product(self, x: Array, out: Array) -> Array:
        self.backend.launch(kernels.add_triplet_product, self._items, *self._arguments, x, out, lanes=WARP)
        return out


class Hybrid:
    """HYB: a table, and triplets for the rows that overflow it. With a table of no width, this is COO."""

    def __init__(self, table: Table, overflow: Triplets) -> None:
        self._table, self._overflow = table, overflow

    def apply(self, x: Array, out: Array) -> Array:
        return self._overflow.add_product(x, self._table.apply(x, out))


class Dense:
    def __init__(self, matrix: BlockMatrix) -> None:
        self.backend, size = matrix.backend, matrix.shape[0]
        _check_room(self.backend, 8 * size**2, f"a dense matrix of order {size:,}", "a sparse format")
        self._entries = self.backend.zeros((size, size))
        self.backend.launch(kernels.fill_dense, size, *matrix.arrays, matrix.block[0], size, self._entries, lanes=WARP)

    def apply(self, x: Array, out: Array) -> Array:
        self.backend.launch(kernels.dense_product, x.size, self._entries, x.size, x, out, lanes=WARP)
        return out


def _row_lengths(matrix: BlockMatrix, skipped: int) -> Array:
    counts = matrix.backend.empty(matrix.shape[0], np.int32)
    arguments = matrix.pattern.indptr, matrix.data, matrix.block[0], skipped, counts
    matrix.backend.launch(kernels.count_nonzeros, matrix.shape[0], *arguments)
    return counts


def _check_room(backend: Backend, needed: int, what: str, others: str) -> None:
    if needed > (room := backend.available_bytes()):
        raise SettingsError(f"{what} needs {byte_text(needed)}, and {byte_text(room)} is free; choose {others}")
