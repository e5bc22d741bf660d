"""The block-sparse matrix. With 1 x 1 blocks it is CSR."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import scipy

from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.columns import column_lanes
from hybridsolve.backend.cuda_source import THREADS_PER_BLOCK
from hybridsolve.backend.kernel import WARP, Array, lanes_for
from hybridsolve.backend.vectors import combine
from hybridsolve.matrices import block_kernels as kernels
from hybridsolve.matrices import compensated_kernels, row_kernels
from hybridsolve.matrices.pattern import Pattern, check_size
from hybridsolve.matrices.product_kernels import MOTIONS, STRIP, TILE_COLUMNS, TILE_ROWS, matrix_product

ENTRIES_PER_LANE = 8
MOST_LANES = 1024
BUSY_GPU_THREADS = 100_000
SYMMETRY_TOLERANCE = 1e-12


class Operator(Protocol):
    """Matrices, factors and multigrid cycles are all applied the same way, so they nest."""

    def apply(self, x: Array, out: Array) -> Array:
        """Write the action on `x`, a vector or an (unknown, column) block, to `out`, another array, and return it."""


@dataclass(frozen=True, eq=False)
class BlockMatrix:
    """`data` is (block, row, column), as in SciPy's BSR format."""

    pattern: Pattern
    data: Array

    @classmethod
    def zeros(cls, pattern: Pattern, block: tuple[int, int]) -> "BlockMatrix":
        return cls(pattern, pattern.backend.zeros((pattern.size, *block)))

    @classmethod
    def from_scipy(cls, backend: Backend, matrix: Any, block: tuple[int, int] = (1, 1)) -> "BlockMatrix":
        """Convert a SciPy or dense matrix. It is left as it was, but on the CPU may share its arrays."""
        rows = (matrix if scipy.sparse.issparse(matrix) else scipy.sparse.csr_array(matrix)).tocsr()
        rows = rows.astype(np.float64, copy=False)
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        if block != (1, 1):
            rows = rows.tobsr(block)
            rows.sort_indices()
        return cls.from_rows(backend, rows, block)

    @classmethod
    def from_rows(cls, backend: Backend, rows: Any, block: tuple[int, int]) -> "BlockMatrix":
        """Take a CSR or BSR matrix of doubles, from SciPy or CuPy, whose columns are sorted and distinct."""
        check_size(blocks := int(rows.indptr[-1]))
        indptr, indices = (backend.upload(array, np.int32) for array in (rows.indptr, rows.indices[:blocks]))
        data = backend.upload(rows.data[:blocks].reshape(-1, *block))
        return cls(Pattern(backend, indptr, indices, rows.shape[1] // block[1]), data)

    @classmethod
    def from_dense(cls, backend: Backend, dense: Array, block: tuple[int, int]) -> "BlockMatrix":
        """Store every block of a NumPy matrix."""
        rows, columns = dense.shape[0] // block[0], dense.shape[1] // block[1]
        indptr, indices = np.arange(rows + 1) * columns, np.tile(np.arange(columns), rows)
        data = dense.reshape(rows, block[0], columns, block[1]).swapaxes(1, 2).reshape(-1, *block)
        pattern = Pattern(backend, backend.upload(indptr, np.int32), backend.upload(indices, np.int32), columns)
        return cls(pattern, backend.upload(data))

    @classmethod
    def diagonal(cls, backend: Backend, blocks: Array) -> "BlockMatrix":
        """Return the block-diagonal matrix that shares these device blocks."""
        return cls(Pattern.identity(backend, len(blocks)), blocks)

    def to_scipy(self) -> Any:
        arrays = download(self.data), download(self.pattern.indices), download(self.pattern.indptr)
        return scipy.sparse.bsr_array(arrays, shape=self.shape)

    def to_dense(self) -> Array:
        """Return a NumPy matrix."""
        pattern = self.pattern
        dense = np.zeros((pattern.rows, self.block[0], pattern.columns, self.block[1]))
        rows = np.arange(pattern.rows).repeat(np.diff(download(pattern.indptr)))
        dense[rows, :, download(pattern.indices)] = download(self.data)
        return dense.reshape(self.shape)

    def some_rows(self, kept: Array, column_numbers: Array, columns: int) -> Any:
        """Return the marked block rows of a host matrix in SciPy's BSR format, with the block columns renumbered."""
        lengths = np.diff(self.pattern.indptr)
        blocks, indptr = kept.repeat(lengths), np.r_[0, np.cumsum(lengths[kept])].astype(np.int32)
        arrays = self.data[blocks], column_numbers[self.pattern.indices[blocks]], indptr
        return scipy.sparse.bsr_array(arrays, shape=((len(indptr) - 1) * self.block[0], columns))

    @property
    def backend(self) -> Backend:
        return self.pattern.backend

    @cached_property
    def block(self) -> tuple[int, int]:
        return self.data.shape[1], self.data.shape[2]

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.pattern.rows * self.block[0], self.pattern.columns * self.block[1]

    @cached_property
    def arrays(self) -> tuple[Array, Array, Array]:
        """The three arrays in the order that kernels take them."""
        return self.pattern.indptr, self.pattern.indices, self.data

    @property
    def entries(self) -> int:
        """How many numbers the blocks hold."""
        return self.pattern.size * self.block[0] * self.block[1]

    @property
    def product_entries(self) -> int:
        """How many numbers a product reads."""
        return self.entries

    @cached_property
    def has_small_blocks(self) -> bool:
        return max(self.block) <= row_kernels.LARGEST_ORDER

    @cached_property
    def row_lanes(self) -> int:
        """GPU lanes for one scalar row: a few entries each, or one each where rows alone cannot fill the GPU."""
        length = self.pattern.mean_length * self.block[1]
        return lanes_for(length if self.shape[0] < BUSY_GPU_THREADS // 8 else length / ENTRIES_PER_LANE)

    def apply(self, x: Array, out: Array) -> Array:
        return self.multiply_add(1.0, x, 0.0, out, out)

    def residual(self, b: Array, x: Array, out: Array) -> Array:
        return self.multiply_add(-1.0, x, 1.0, b, out)

    def compensated_residual(self, b: Array, x: Array, out: Array) -> Array:
        """The same for a vector, right to its last digit however much cancels. It takes about four products' time."""
        arguments = *self.arrays, *self.block, b, x, out
        self.backend.launch(compensated_kernels.compensated_residual, self.shape[0], *arguments, lanes=self.row_lanes)
        return out

    def multiply_add(self, alpha: float, x: Array, beta: float, y: Array, out: Array) -> Array:
        """Set and return out = alpha A x + beta y. `y` may be `out`, and is not read if beta is 0."""
        arguments = *self.arrays, alpha, x, beta, y, out
        if x.ndim == 1 and self.has_small_blocks:
            self._small_product(*arguments, 0, out, 0.0, 0.0)
        elif x.ndim == 1:
            self.backend.launch(kernels.product[self.block], self.shape[0], *arguments, lanes=self.row_lanes)
        else:
            kernel, columns = kernels.column_product[self.block], x.shape[1]
            self.backend.launch(kernel, self.shape[0], *arguments, columns, lanes=column_lanes(columns))
        return out

    def relax(self, inverse: Array, b: Array, hold: float, x: Array, keep: float, gain: float, out: Array) -> None:
        """Set out = hold x + keep out + gain D^-1 (b - A x), with small blocks. A zero `hold` stands for x = 0."""
        self._small_product(*self.arrays, -gain if hold else 0.0, x, gain, b, out, 1, inverse.reshape(-1), hold, keep)

    def _small_product(self, *arguments: Any) -> None:
        kernel = row_kernels.small_product[self.block]
        self.backend.launch(kernel, self.pattern.rows, *arguments, lanes=self._block_row_lanes)

    @cached_property
    def _block_row_lanes(self) -> int:
        rows, length = self.pattern.rows, self.pattern.mean_length * self.block[1]
        if rows * THREADS_PER_BLOCK < 2 * BUSY_GPU_THREADS and length >= THREADS_PER_BLOCK:
            return THREADS_PER_BLOCK
        return lanes_for(2 * length if rows < BUSY_GPU_THREADS // 4 else max(self.block[0], length / ENTRIES_PER_LANE))

    def in_single(self) -> "BlockMatrix":
        """Return a copy in single precision, which serves for products only."""
        return BlockMatrix(self.pattern, self.data.astype(np.float32))

    def symmetric_part(self) -> "BlockMatrix":
        total = self.plus(1.0, self.transposed())
        entries = total.data.reshape(-1)
        combine(self.backend, entries, 0.5, entries, 0.0, entries)
        return total

    def plus(self, scale: float, other: "BlockMatrix") -> "BlockMatrix":
        """Return A + scale B, for a B of the same shape and blocks."""
        if other.pattern is self.pattern:
            sums = self.backend.empty(self.data.shape)
            combine(self.backend, sums.reshape(-1), 1.0, self.data.reshape(-1), scale, other.data.reshape(-1))
            return BlockMatrix(self.pattern, sums)
        if (total := BlockMatrix(self.pattern, self.data.copy())).add(scale, other):
            return total
        return BlockMatrix.from_scipy(self.backend, self.to_scipy() + scale * other.to_scipy(), self.block)

    def add(self, scale: float, other: "BlockMatrix") -> bool:
        """Add scale B in place. Return whether the pattern had room for all of it."""
        size, missing = self.block[0] * self.block[1], self.backend.zeros(1, np.int32)
        arguments = *self.arrays, scale, *other.arrays, size, missing
        self.backend.launch(kernels.add_blocks, self.pattern.rows, *arguments, lanes=lanes_for(size))
        return not download(missing)[0]

    def stiffened(self, share: float) -> "BlockMatrix":
        """Return a copy whose diagonal is larger by this share, or 1 where it was 0."""
        copy = BlockMatrix(self.pattern, self.data.copy())
        self.backend.launch(kernels.raise_diagonal, self.shape[0], *copy.arrays, self.block[0], 1 + share)
        return copy

    @cached_property
    def is_symmetric(self) -> bool:
        """Compare each entry with its mirror image, beside the size of their rows."""
        found = self.backend.zeros(1, np.int32)
        arguments = *self.arrays, self.block[0], self.row_sums, SYMMETRY_TOLERANCE, found
        self.backend.launch(kernels.find_asymmetry, self.pattern.rows, *arguments, lanes=self.row_lanes)
        return not download(found)[0]

    @cached_property
    def row_sums(self) -> Array:
        """Each row's sum of absolute values, once the entries are final."""
        sums = self.backend.empty(self.shape[0])
        arguments = self.pattern.indptr, self.data, *self.block, sums
        self.backend.launch(kernels.absolute_row_sums, self.shape[0], *arguments, lanes=self.row_lanes)
        return sums

    def transposed(self) -> "BlockMatrix":
        pattern, sources = self.pattern.transposed()
        data = self.backend.empty((pattern.size, *self.block[::-1]))
        arguments = sources, self.data, *self.block, data
        self.backend.launch(kernels.transpose_blocks, pattern.size, *arguments, lanes=lanes_for(self.block[0] * 2))
        return BlockMatrix(pattern, data)

    def __matmul__(self, other: "BlockMatrix") -> "BlockMatrix":
        return self.product_in(self.pattern @ other.pattern, other)

    def product_in(self, pattern: Pattern, other: "BlockMatrix") -> "BlockMatrix":
        """Return A B in a pattern that has at least the product's blocks."""
        (height, depth), width = self.block, other.block[1]
        result = BlockMatrix.zeros(pattern, (height, width))
        tiles = -(-height // TILE_ROWS) * -(-width // TILE_COLUMNS)
        ways = lanes_for(min(self.pattern.mean_length / 2, 4 * BUSY_GPU_THREADS / max(1, pattern.size * tiles)))
        lanes = ways * lanes_for(2 * pattern.mean_length * tiles, MOST_LANES)
        if height == width == MOTIONS >= depth:
            lanes = WARP * lanes_for(2 * pattern.mean_length / STRIP)
        arguments = *self.arrays, *other.arrays, pattern.rows, other.pattern.columns, ways, *result.arrays
        self.backend.launch(matrix_product[height, depth, width], pattern.rows, *arguments, lanes=lanes)
        return result
