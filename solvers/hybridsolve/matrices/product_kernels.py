"""The product of two block-sparse matrices, with blocks of R by K and of K by C, in a pattern that is known."""

import numpy as np

from hybridsolve.backend.kernel import Array, Loop, SizedKernel
from hybridsolve.backend.strips import AHEAD, prefetch

TILE_ROWS, TILE_COLUMNS = 3, 6
"""A GPU thread computes at most this much of a block."""
MOTIONS, STRIP = 6, 16
"""Blocks between aggregates' rigid motions are the bulk of multigrid's products. A warp computes a strip of those."""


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
        rows: int,
        columns: int,
        gpu_ways: int,
        indptr: Array,
        indices: Array,
        out: Array,
    ) -> None:
        height, depth, width = R or a.shape[1], K or a.shape[2], C or b.shape[2]
        places, lefts, rights, sums = np.empty(columns, np.uint32), a.reshape(-1), b.reshape(-1), out.reshape(-1)
        for row in range(start, stop):
            prefetch(sums, np.int64(indptr[row]) * height * width, (indptr[row + 1] - indptr[row]) * height * width)
            for k in range(indptr[row], indptr[row + 1]):
                places[np.uint64(indices[np.uint64(k)])] = k
            for k in range(a_indptr[row], a_indptr[row + 1]):
                left, middle = k * height * depth, np.uint64(a_indices[np.uint64(k)])
                prefetch(lefts, left + AHEAD, height * depth)
                for m in range(b_indptr[middle], b_indptr[middle + np.uint64(1)]):
                    right, place = (
                        m * depth * width,
                        np.int64(places[np.uint64(b_indices[np.uint64(m)])]) * height * width,
                    )
                    prefetch(rights, right + 4 * depth * width, depth * width)
                    for i in range(height):
                        for j in range(width):
                            total = 0.0
                            for n in range(depth):
                                total += (
                                    lefts[np.uint64(left + i * depth + n)] * rights[np.uint64(right + n * width + j)]
                                )
                            sums[np.uint64(place + i * width + j)] += total

    return loop
