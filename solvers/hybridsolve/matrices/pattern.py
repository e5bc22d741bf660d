"""Where the blocks of a sparse matrix are, and the patterns of its transpose and products."""

from dataclasses import dataclass

import numpy as np

from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.kernel import WARP, Array, lanes_for
from hybridsolve.errors import SettingsError
from hybridsolve.matrices import pattern_kernels as kernels

MOST_BLOCKS = np.iinfo(np.int32).max
SCAN_CHUNK, MOST_CHUNKS = 256, 2048


@dataclass(frozen=True, eq=False)
class Pattern:
    """Compressed rows with int32 indices, sorted and distinct in each row."""

    backend: Backend
    indptr: Array
    indices: Array
    columns: int

    @classmethod
    def identity(cls, backend: Backend, rows: int) -> "Pattern":
        indptr = backend.xp.arange(rows + 1, dtype=np.int32)
        return cls(backend, indptr, indptr[:-1], rows)

    @classmethod
    def from_table(
        cls, backend: Backend, table: Array, columns: int, group: int = 1, diagonal: bool = False
    ) -> "Pattern":
        """Return the pattern of a (row, k) table. An entry over `group` is a column, and -1 stands for none."""
        rows, width = table.shape
        given, counts = (table, width, group, int(diagonal)), backend.empty(rows, np.int32)
        backend.launch(kernels.table_rows, rows, *given, 0, counts, counts)
        pattern = cls.allocate(backend, counts, columns)
        backend.launch(kernels.table_rows, rows, *given, 1, pattern.indptr, pattern.indices)
        return pattern

    @classmethod
    def from_entries(cls, backend: Backend, rows: Array, columns: Array, shape: tuple[int, int]) -> "Pattern":
        """Return the pattern of these host entries, in any order and with repeats."""
        rows, columns = np.divmod(np.unique(rows.astype(np.int64) * shape[1] + columns), shape[1])
        indptr = np.arange(len(rows) + 1, dtype=np.int32).repeat(np.diff(np.r_[0, rows + 1, shape[0] + 1]))
        return cls(backend, backend.upload(indptr), backend.upload(columns, np.int32), shape[1])

    @classmethod
    def allocate(cls, backend: Backend, counts: Array, columns: int) -> "Pattern":
        chunk = SCAN_CHUNK * (1 + counts.size // (SCAN_CHUNK * MOST_CHUNKS))
        chunks = max(1, -(-counts.size // chunk))
        totals, indptr = backend.empty(chunks), backend.empty(counts.size + 1, np.int32)
        backend.launch(kernels.chunk_totals, chunks, counts, counts.size, chunk, totals, lanes=WARP)
        backend.launch(kernels.running_totals, chunks, counts, counts.size, chunk, totals, indptr, lanes=WARP)
        check_size(size := int(download(totals).sum()))
        return cls(backend, indptr, backend.empty(size, np.int32), columns)

    @property
    def rows(self) -> int:
        return int(self.indptr.size - 1)

    @property
    def size(self) -> int:
        return int(self.indices.size)

    @property
    def mean_length(self) -> float:
        return self.size / max(self.rows, 1)

    def with_entries(self, rows: Array, columns: Array) -> "Pattern":
        """Return the pattern with a few more entries, given on the host."""
        if not len(rows):
            return self
        indptr, indices = download(self.indptr), download(self.indices)
        keys = (np.arange(self.rows) * self.columns).repeat(np.diff(indptr)) + indices
        added = np.unique(rows.astype(np.int64) * self.columns + columns)
        places = np.searchsorted(keys, added)
        is_new = np.append(keys, -1)[places] != added
        rows, columns = np.divmod(added[is_new], self.columns)
        check_size(self.size + len(rows))
        indptr = indptr + np.searchsorted(rows, np.arange(len(indptr)))
        arrays = (self.backend.upload(own, np.int32) for own in (indptr, np.insert(indices, places[is_new], columns)))
        return Pattern(self.backend, next(arrays), next(arrays), self.columns)

    def room_for_transpose(self) -> "Pattern":
        """Return a pattern with the `indptr` of the transposed one, and no `indices` written."""
        counts = self.backend.zeros(self.columns, np.int32)
        self.backend.launch(kernels.count_columns, self.size, self.indices, counts)
        return self.allocate(self.backend, counts, self.rows)

    def transposed(self) -> tuple["Pattern", Array]:
        """Return the transposed pattern and, for each of its entries, that entry's position in this one."""
        backend, result = self.backend, self.room_for_transpose()
        rows, positions, sources = (backend.empty(self.size, np.int32) for _ in range(3))
        cursors = result.indptr.copy()
        backend.launch(kernels.deal_entries, self.rows, self.indptr, self.indices, cursors, rows, positions)
        arguments = result.indptr, rows, positions, result.indices, sources
        backend.launch(kernels.order_entries, result.rows, *arguments, lanes=lanes_for(result.mean_length))
        return result, sources

    def __matmul__(self, other: "Pattern") -> "Pattern":
        assert self.columns == other.rows  # the kernel checks no index
        backend = self.backend
        counts, cursors = backend.empty(self.rows, np.int32), backend.empty(self.size, np.int32)
        operands = self.indptr, self.indices, other.indptr, other.indices, other.columns, cursors
        lanes = lanes_for(self.mean_length)
        backend.launch(kernels.product_rows, self.rows, *operands, 0, counts, counts, lanes=lanes)
        result = self.allocate(backend, counts, other.columns)
        backend.launch(kernels.product_rows, self.rows, *operands, 1, result.indptr, result.indices, lanes=lanes)
        return result


def check_size(blocks: int) -> None:
    if blocks > MOST_BLOCKS:
        raise SettingsError(f"a matrix would hold {blocks:,} blocks, and the limit is {MOST_BLOCKS:,}")
