"""The block-sparse matrix. With 1 x 1 blocks it is CSR."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import scipy.sparse

from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.kernel import Array, lanes_for
from hybridsolve.matrices import block_kernels as kernels
from hybridsolve.matrices.pattern import Pattern, check_size

ENTRIES_PER_LANE = 8
BUSY_GPU_THREADS = 100_000


class Operator(Protocol):
    """Matrices, factors and multigrid cycles are all applied the same way, so they nest."""

    def apply(self, x: Array, out: Array) -> Array:
        """Write the operator's action on `x` to `out`, a different vector, and return it."""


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
        """Convert a SciPy or dense matrix, which is left as it was."""
        rows = scipy.sparse.csr_array(matrix, dtype=np.float64, copy=True)
        rows.sum_duplicates()
        blocks = rows.tobsr(block, copy=False)
        blocks.sort_indices()
        check_size(blocks.indices.size)
        indptr, indices = (backend.upload(array, np.int32) for array in (blocks.indptr, blocks.indices))
        return cls(Pattern(backend, indptr, indices, blocks.shape[1] // block[1]), backend.upload(blocks.data))

    def to_scipy(self) -> Any:
        arrays = download(self.data), download(self.pattern.indices), download(self.pattern.indptr)
        return scipy.sparse.bsr_array(arrays, shape=self.shape)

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

    @cached_property
    def row_lanes(self) -> int:
        """GPU lanes for one scalar row: a few entries each, or one each where rows alone cannot fill the GPU."""
        length = self.pattern.mean_length * self.block[1]
        return lanes_for(length if self.shape[0] < BUSY_GPU_THREADS // 8 else length / ENTRIES_PER_LANE)

    def apply(self, x: Array, out: Array) -> Array:
        return self.multiply_add(1.0, x, 0.0, out, out)

    def residual(self, b: Array, x: Array, out: Array) -> Array:
        return self.multiply_add(-1.0, x, 1.0, b, out)

    def multiply_add(self, alpha: float, x: Array, beta: float, y: Array, out: Array) -> Array:
        """Set and return out = alpha A x + beta y. `y` may be `out`, and is not read if beta is 0."""
        arguments = *self.arrays, alpha, x, beta, y, out
        self.backend.launch(kernels.product[self.block], self.shape[0], *arguments, lanes=self.row_lanes)
        return out

    def absolute_row_sums(self) -> Array:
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
        (height, depth), width = self.block, other.block[1]
        result = BlockMatrix.zeros(self.pattern @ other.pattern, (height, width))
        self.backend.launch(
            kernels.matrix_product[height, depth, width],
            self.pattern.rows,
            *self.arrays,
            *other.arrays,
            other.pattern.columns,
            *result.arrays,
            lanes=lanes_for(result.pattern.mean_length * height),
        )
        return result
