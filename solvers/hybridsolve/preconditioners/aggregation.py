"""One coarsening step of smoothed aggregation. The host groups the nodes; the arithmetic stays on the device.

Vanek, Mandel and Brezina, "Algebraic multigrid by smoothed aggregation for second and fourth order elliptic
problems", 1996.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from hybridsolve.backend.base import download, in_host_slices
from hybridsolve.backend.cpu import host_loop
from hybridsolve.backend.kernel import Array, lanes_for
from hybridsolve.backend.lanes import pointer
from hybridsolve.backend.strips import prefetch
from hybridsolve.backend.threads import pool
from hybridsolve.backend.vectors import combine, multiply
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.groups import RowGroups
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.preconditioners import aggregation_kernels as kernels
from hybridsolve.preconditioners.aggregation_kernels import ELIGIBLE
from hybridsolve.preconditioners.jacobi import SparseScaling
from hybridsolve.preconditioners.smoothers import Chebyshev

STRENGTH_THRESHOLD = 0.55
"""A coupling is strong from this share of its row's strongest. Above 1/2, stretched cells coarsen one way only."""
STIFF_SHARE = 0.25
"""Of that threshold, in the rows of a tie."""
SLICE_ENTRIES, NODES_AHEAD = 1 << 20, 48


def aggregate(
    matrix: BlockMatrix, threshold: float, row_groups: RowGroups | None = None, stiff_rows: Array | None = None
) -> Pattern:
    """Return the (node, aggregate) pattern. A node without neighbours is in none, and a group of rows stays whole.

    In `stiff_rows` a penalty outweighs the other couplings, which would leave tiny aggregates at the usual threshold.
    """
    return start_aggregating(matrix, threshold, row_groups, stiff_rows)()


def start_aggregating(
    matrix: BlockMatrix, threshold: float, row_groups: RowGroups | None = None, stiff_rows: Array | None = None
) -> Callable[[], Pattern]:
    """Return what waits for `aggregate`'s pattern. The host groups the nodes meanwhile."""
    if row_groups:
        of_groups = start_aggregating(_group_norms(matrix, row_groups), threshold)
        return lambda: row_groups.owners @ of_groups()
    backend, pattern = matrix.backend, matrix.pattern
    norms, diagonal = _block_norms(matrix)
    is_stiff = backend.zeros(pattern.rows, np.int32)
    if stiff_rows is not None:
        is_stiff = backend.upload(np.bincount(stiff_rows, minlength=pattern.rows), np.int32)
    strong, states = backend.empty(pattern.size, np.int32), backend.empty(pattern.rows, np.int32)
    arguments = *matrix.arrays[:2], norms, diagonal, threshold, STIFF_SHARE * threshold, is_stiff, strong, states
    backend.launch(kernels.strong_columns, pattern.rows, *arguments, lanes=lanes_for(pattern.mean_length))
    cores = download(states)
    find_cores: Callable[[], int] = partial(_find_cores, download(pattern.indptr), strong, cores)
    if pattern.size > SLICE_ENTRIES:  # less is done before another thread would have woken
        find_cores = pool().submit(find_cores).result

    def finish() -> Pattern:
        count, groups = find_cores(), backend.empty((pattern.rows, 1), np.int32)
        backend.launch(kernels.join_aggregates, pattern.rows, pattern.indptr, strong, backend.upload(cores), groups)
        return Pattern.from_table(backend, groups, count)

    return finish


def _block_norms(matrix: BlockMatrix) -> tuple[Array, Array]:
    """Return the Frobenius norms of all blocks, and of the diagonal ones."""
    backend, pattern = matrix.backend, matrix.pattern
    norms, diagonal = backend.empty(pattern.size), backend.zeros(pattern.rows)
    arguments = *matrix.arrays, matrix.block[0] * matrix.block[1], norms, diagonal
    backend.launch(kernels.block_norms, pattern.rows, *arguments, lanes=lanes_for(pattern.mean_length))
    return norms, diagonal


def _group_norms(matrix: BlockMatrix, groups: RowGroups) -> BlockMatrix:
    """Return the matrix of the Frobenius norms of the couplings between groups."""
    backend, norms = matrix.backend, _block_norms(matrix)[0]
    squares = BlockMatrix(matrix.pattern, multiply(backend, norms, norms, norms).reshape(-1, 1, 1))
    ones = backend.upload(np.ones((groups.rows, 1, 1)))
    sums = BlockMatrix(groups.members, ones) @ (squares @ BlockMatrix(groups.owners, ones))
    return BlockMatrix(sums.pattern, backend.xp.sqrt(sums.data))


def _find_cores(indptr: Array, strong: Array, groups: Array) -> int:
    """Number the aggregates' cores in `groups`, and return their count. The host keeps no copy of `strong`."""
    firsts = np.searchsorted(indptr, np.arange(0, indptr[-1], SLICE_ENTRIES, dtype=np.int32))
    cuts, count = [*firsts.tolist(), len(groups)], 0

    def take(index: int, neighbours: Array) -> None:
        nonlocal count
        count = _start_aggregates(cuts[index], cuts[index + 1], indptr, neighbours, groups, count)

    in_host_slices(strong, indptr[cuts].tolist(), take)
    return count


@host_loop
def _start_aggregates(start: int, stop: int, indptr: Array, listed: Array, groups: Array, count: int) -> int:
    """Let each `ELIGIBLE` node whose `listed` neighbours are all free start an aggregate with them, and count on."""
    neighbours = pointer(listed, -np.int64(indptr[start]))
    for node in range(start, stop):
        if node + NODES_AHEAD < stop and groups[node + NODES_AHEAD] == ELIGIBLE:  # a GPU's rows are in no cache
            prefetch(listed, np.int64(indptr[node + NODES_AHEAD]) - indptr[start], 32)
        is_free, k = groups[node] == ELIGIBLE, indptr[node]
        while is_free and k < indptr[node + 1]:
            is_free, k = groups[neighbours[k]] < 0, k + 1
        if is_free:
            groups[node] = count
            for k in range(indptr[node], indptr[node + 1]):
                groups[neighbours[k]] = count
            count += 1
    return count


def smoothed_prolongation(smoother: Chebyshev, aggregates: Pattern, near_null: Array) -> tuple[BlockMatrix, Array]:
    """Return P = (I - w D^-1 A) T and the coarse near-null vectors, from `near_null` = T coarse on each aggregate.

    Near-null vectors are (node, unknown, vector). One that an aggregate cannot tell from the others leaves a zero
    column in P.
    """
    matrix, backend = smoother.matrix, aggregates.backend
    _, height, width = near_null.shape
    tentative = BlockMatrix.zeros(aggregates, (height, width))
    members, positions = aggregates.transposed()
    coarse = backend.zeros((members.rows, width, width))
    backend.launch(
        kernels.orthonormalize_aggregates,
        members.rows,
        *(members.indptr, members.indices, positions, near_null, height, width, tentative.data, coarse),
        lanes=lanes_for(members.mean_length * height),
    )
    product, weight = matrix @ tentative, 4 / (3 * smoother.radius)
    if isinstance(smoother.jacobi, SparseScaling):
        step = smoother.jacobi.inverse @ product
        entries = step.data.reshape(-1)
        combine(backend, entries, -weight, entries, 0.0, entries)
        return step.plus(1.0, tentative), coarse
    prolongation = BlockMatrix(product.pattern, backend.empty(product.data.shape))
    backend.launch(
        kernels.subtract_scaled,
        aggregates.rows,
        *(*tentative.arrays, weight, smoother.jacobi.inverse, *product.arrays),
        *(height, width, prolongation.data),
        lanes=lanes_for(product.pattern.mean_length * height * width),
    )
    return prolongation, coarse


def galerkin_product(restriction: BlockMatrix, matrix: BlockMatrix, prolongation: BlockMatrix) -> BlockMatrix:
    """Return R A P, with a positive diagonal where P leaves a coarse unknown unused."""
    coarse = restriction @ (matrix @ prolongation)
    coarse.backend.launch(kernels.guard_diagonal, coarse.pattern.rows, *coarse.arrays, coarse.block[0])
    return coarse
