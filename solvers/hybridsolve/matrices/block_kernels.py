"""Kernels of `BlockMatrix`, for blocks of R rows and C columns.

Where the items are scalar rows, a CPU thread takes the block rows that start in its range.
"""

import numpy as np

from hybridsolve.backend.kernel import Array, Kernel, Loop, SizedKernel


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
                for i in range(height):
                    total = 0.0
                    for j in range(width):
                        total += entries[block + np.uint64(i * width + j)] * x[column + np.uint64(j)]
                    totals[i] += total
            for i in range(height):
                place = np.uint64(row * height + i)
                out[place] = alpha * totals[i] + (beta * y[place] if beta else 0.0)

    return loop


@Kernel
def absolute_row_sums(start: int, stop: int, indptr: Array, data: Array, height: int, width: int, sums: Array) -> None:
    for row in range(-(-start // height), -(-stop // height)):
        for i in range(height):
            total = 0.0
            for k in range(indptr[row], indptr[row + 1]):
                for j in range(width):
                    total += abs(data[k, i, j])
            sums[row * height + i] = total


@Kernel
def transpose_blocks(start: int, stop: int, sources: Array, data: Array, height: int, width: int, out: Array) -> None:
    for k in range(start, stop):
        for i in range(height):
            for j in range(width):
                out[k, j, i] = data[sources[k], i, j]


@SizedKernel
def matrix_product(R: int, K: int, C: int) -> Loop:
    def loop(
        start: int,
        stop: int,
        a_indptr: Array,
        a_indices: Array,
        a: Array,
        b_indptr: Array,
        b_indices: Array,
        b: Array,
        columns: int,
        indptr: Array,
        indices: Array,
        out: Array,
    ) -> None:
        height, depth, width = R or a.shape[1], K or a.shape[2], C or b.shape[2]
        places = np.empty(columns, np.uint32)
        for row in range(start, stop):
            for k in range(indptr[row], indptr[row + 1]):
                places[indices[k]] = k
            for k in range(a_indptr[row], a_indptr[row + 1]):
                for m in range(b_indptr[a_indices[k]], b_indptr[a_indices[k] + 1]):
                    left, right, place = np.uint64(k), np.uint64(m), places[b_indices[m]]
                    for i in range(height):
                        for j in range(width):
                            total = 0.0
                            for n in range(depth):
                                total += a[left, i, n] * b[right, n, j]
                            out[place, i, j] += total

    return loop
