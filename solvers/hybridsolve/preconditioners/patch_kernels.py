"""Kernels of `PatchJacobi`. `dense` has the patches' matrices from patch `first` on, at their `offsets`."""

import numpy as np

from hybridsolve.backend.kernel import Array, Kernel
from hybridsolve.backend.lanes import pointer
from hybridsolve.matrices.block_kernels import find_block
from hybridsolve.preconditioners.relaxation_kernels import invert_in_place


@Kernel
def invert_patches(
    start: int,
    stop: int,
    first: int,
    starts: Array,
    members: Array,
    offsets: Array,
    order: int,
    dense: Array,
    indptr: Array,
    indices: Array,
    data: Array,
    found: Array,
) -> None:
    """Copy each patch's submatrix, and invert it."""
    for patch in range(first + start, first + stop):
        rows, count = pointer(members, starts[patch]), np.int64(starts[patch + 1] - starts[patch])
        corner, size = offsets[patch] - offsets[first], count * order
        own = pointer(dense, corner)
        for i in range(count):
            for j in range(count):
                k = find_block(indptr, indices, np.int64(rows[i]), np.int64(rows[j]))
                block = pointer(data, k * order * order)
                for a in range(order):
                    for b in range(order):
                        own[(i * order + a) * size + j * order + b] = block[a * order + b] if k >= 0 else 0.0
        invert_in_place(dense, corner, size, found)


@Kernel
def copy_lone_rows(
    start: int, stop: int, holder_starts: Array, blocks: Array, size: int, indptr: Array, data: Array
) -> None:
    """Give each block row that is in no patch but its own the inverse of its diagonal block."""
    for row in range(start, stop):
        for n in range(size if holder_starts[row + 1] - holder_starts[row] == 1 else 0):
            pointer(data, indptr[row] * size)[n] = pointer(blocks, row * size)[n]


@Kernel
def add_patches(
    start: int,
    stop: int,
    first: int,
    last: int,
    holder_starts: Array,
    holders: Array,
    positions: Array,
    starts: Array,
    members: Array,
    offsets: Array,
    order: int,
    dense: Array,
    indptr: Array,
    indices: Array,
    data: Array,
) -> None:
    """Add to each block row its part of the patches from `first` to `last` that hold it."""
    for row in range(start, stop):
        for m in range(holder_starts[row], holder_starts[row + 1]):
            patch = holders[m]
            if not first <= patch < last:
                continue
            size, k = np.int64(starts[patch + 1] - starts[patch]) * order, np.int64(indptr[row])
            own = pointer(dense, offsets[patch] - offsets[first] + (positions[m] - starts[patch]) * order * size)
            for j in range(size // order):
                while indices[k] != members[starts[patch] + j]:
                    k += 1
                block = pointer(data, k * order * order)
                for a in range(order):
                    for b in range(order):
                        block[a * order + b] += own[a * size + j * order + b]
