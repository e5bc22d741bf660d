"""Kernels of smoothed aggregation."""

import math

from hybridsolve.backend.kernel import Array, Kernel

DEPENDENT = 1e-9
"""A vector that orthogonalisation shrinks by this factor is a blend of the earlier ones."""
NEGLIGIBLE_COUPLING = 1e-12
FAR_STIFFER = 100.0
ELIGIBLE, INELIGIBLE = -1, -2
"""A node that is in no aggregate yet may start one, or may not."""


@Kernel
def block_norms(
    start: int, stop: int, indptr: Array, indices: Array, data: Array, size: int, norms: Array, diagonal: Array
) -> None:
    entries = data.reshape(-1, size)
    for row in range(start, stop):
        for k in range(indptr[row], indptr[row + 1]):
            total = 0.0
            for n in range(size):
                total += entries[k, n] ** 2
            norms[k] = math.sqrt(total)
            if indices[k] == row:
                diagonal[row] = norms[k]


@Kernel
def strong_columns(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    norms: Array,
    diagonal: Array,
    threshold: float,
    stiff_threshold: float,
    is_stiff: Array,
    strong: Array,
    states: Array,
) -> None:
    """Copy the columns, but name the row itself for a weak one: aggregation skips the diagonal.

    A node needs a neighbour to start an aggregate. A soft node among stiff ones starts none, which would join stiff
    regions that move apart freely.
    """
    for row in range(start, stop):
        strongest, is_coupled, is_soft = 0.0, False, False
        for k in range(indptr[row], indptr[row + 1]):
            if indices[k] != row:
                strongest = max(strongest, norms[k] / math.sqrt(diagonal[indices[k]]))
        share = stiff_threshold if is_stiff[row] else threshold
        least = max(share * strongest, NEGLIGIBLE_COUPLING * math.sqrt(diagonal[row]))
        for k in range(indptr[row], indptr[row + 1]):
            strong[k] = indices[k] if norms[k] / math.sqrt(diagonal[indices[k]]) >= least else row
            is_coupled |= strong[k] != row
            is_soft |= diagonal[strong[k]] > FAR_STIFFER * diagonal[row]
        states[row] = ELIGIBLE if is_coupled and not is_soft else INELIGIBLE


@Kernel
def join_aggregates(start: int, stop: int, indptr: Array, neighbours: Array, cores: Array, groups: Array) -> None:
    """A node that is in none of the `cores` joins that of its first neighbour that is. Without one, it gets -1."""
    for node in range(start, stop):
        group, k = cores[node], indptr[node]
        while group < 0 and k < indptr[node + 1]:
            group, k = cores[neighbours[k]], k + 1
        groups[node, 0] = group if group >= 0 else -1


@Kernel
def orthonormalize_aggregates(
    start: int,
    stop: int,
    indptr: Array,
    nodes: Array,
    positions: Array,
    near_null: Array,
    height: int,
    width: int,
    q: Array,
    r: Array,
) -> None:
    """Modified Gram-Schmidt on each aggregate's rows of the near-null vectors."""
    for group in range(start, stop):
        members = range(indptr[group], indptr[group + 1])
        for j in range(width):
            before = 0.0
            for k in members:
                for i in range(height):
                    q[positions[k], i, j] = near_null[nodes[k], i, j]
                    before += near_null[nodes[k], i, j] ** 2
            for n in range(j + 1):
                overlap = 0.0
                for k in members:
                    for i in range(height):
                        overlap += q[positions[k], i, n] * q[positions[k], i, j]
                keep, remove = 1.0, overlap
                if n == j:
                    overlap = math.sqrt(overlap) if overlap > DEPENDENT**2 * before else 0.0
                    keep, remove = 1 / overlap if overlap else 0.0, 0.0
                r[group, n, j] = overlap
                for k in members:
                    for i in range(height):
                        q[positions[k], i, j] = keep * q[positions[k], i, j] - remove * q[positions[k], i, n]


@Kernel
def subtract_scaled(
    start: int,
    stop: int,
    t_indptr: Array,
    t_indices: Array,
    tentative: Array,
    weight: float,
    inverse: Array,
    indptr: Array,
    indices: Array,
    product: Array,
    height: int,
    width: int,
    out: Array,
) -> None:
    """out = tentative - weight D^-1 product, where `tentative` has at most one block in a row."""
    for row in range(start, stop):
        own = t_indptr[row]
        for k in range(indptr[row], indptr[row + 1]):
            shared = own < t_indptr[row + 1] and t_indices[own] == indices[k]
            for i in range(height):
                for j in range(width):
                    total = 0.0
                    for n in range(height):
                        total += inverse[row, i, n] * product[k, n, j]
                    out[k, i, j] = (tentative[own, i, j] if shared else 0.0) - weight * total


@Kernel
def guard_diagonal(start: int, stop: int, indptr: Array, indices: Array, data: Array, order: int) -> None:
    for row in range(start, stop):
        for k in range(indptr[row], indptr[row + 1]):
            if indices[k] == row:
                largest = 0.0
                for i in range(order):
                    largest = max(largest, abs(data[k, i, i]))
                for i in range(order):
                    if data[k, i, i] == 0:
                        data[k, i, i] = largest or 1.0
