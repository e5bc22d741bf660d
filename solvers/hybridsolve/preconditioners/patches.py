"""The inverses of overlapping patches of rows, added up: a smoother's scaling where cells are stretched.

Across a thin cell, nodes are coupled so stiffly that relaxing one at a time hardly moves them. A patch moves them
together. Pavarino, "Additive Schwarz methods for the p-version finite element method", 1994.
"""

from functools import partial

import numpy as np

from hybridsolve.backend.base import Backend, download
from hybridsolve.backend.cuda_source import THREADS_PER_BLOCK
from hybridsolve.backend.kernel import WARP, Array
from hybridsolve.backend.threads import THREADS
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.preconditioners import patch_kernels as kernels
from hybridsolve.preconditioners.jacobi import Jacobi, SparseScaling, check_pivots

LARGEST_PATCH = 800
"""Unknowns. Around the hub of a fan of cells, a patch would cost more to invert than the whole solve."""
SLAB_ENTRIES = {"cpu": 1 << 21, "gpu": 1 << 27}


class PatchJacobi(SparseScaling):
    """`patches` is the (patch, block row) pattern. A row that is in none is a patch by itself."""

    def __init__(self, matrix: BlockMatrix, definite: bool, patches: Pattern) -> None:
        backend, order, rows = matrix.backend, matrix.block[0], matrix.pattern.rows
        indptr, indices = download(patches.indptr), download(patches.indices)
        lengths = np.diff(indptr)
        is_kept = order * lengths <= LARGEST_PATCH
        indptr, indices = np.r_[0, np.cumsum(lengths[is_kept])], indices[is_kept.repeat(lengths)]
        patches, count = _with_each_row(backend, indptr, indices, rows), len(indptr) - 1
        holders, positions = patches.transposed()
        self.inverse, found = BlockMatrix.zeros(holders @ patches, matrix.block), backend.zeros(2, np.int32)
        blocks = Jacobi(matrix, definite).inverse
        backend.launch(kernels.copy_lone_rows, rows, holders.indptr, blocks, order * order, *self.inverse.arrays[::2])
        offsets = np.r_[0, np.cumsum((order * np.diff(indptr).astype(np.int64)) ** 2)]
        cuts = np.unique(np.r_[np.searchsorted(offsets, np.arange(0, offsets[-1], SLAB_ENTRIES[backend.name])), count])
        dense = backend.empty(int(np.diff(offsets[cuts]).max(initial=0)))
        given = patches.indptr, patches.indices, backend.upload(offsets), order, dense
        for first, last in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True):
            arguments = first, *given, *matrix.arrays, found
            backend.launch(kernels.invert_patches, last - first, *arguments, lanes=THREADS_PER_BLOCK, threads=THREADS)
            parts = first, last, holders.indptr, holders.indices, positions, *given, *self.inverse.arrays
            backend.launch(kernels.add_patches, rows, *parts, lanes=WARP, threads=THREADS)
        check_pivots(found, definite)


def _with_each_row(backend: Backend, indptr: Array, indices: Array, rows: int) -> Pattern:
    """Return the pattern of these host patches, and then of each row by itself."""
    count, size, numbers = len(indptr) - 1, len(indices), partial(backend.xp.arange, dtype=np.int32)
    starts, members = numbers(size - count, size + rows + 1), numbers(-size, rows)
    starts[: count + 1], members[:size] = backend.upload(indptr, np.int32), backend.upload(indices, np.int32)
    return Pattern(backend, starts, members, rows)
