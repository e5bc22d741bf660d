"""Kernels that work node by node, on D components. `labels[node]` is a node's place among the `free` projectors."""

import numpy as np

from hybridsolve.facade.backend import Array, Kernel


@Kernel
def project_blocks(
    start: int,
    stop: int,
    D: int,
    width: int,
    row_labels: Array,
    row_free: Array,
    column_labels: Array,
    column_free: Array,
    square: int,
    indptr: Array,
    indices: Array,
    data: Array,
) -> None:
    """A = Q A Q on blocks of `width` nodes. If `square`, held directions get the mean diagonal of their node."""
    half = np.empty((D, D))
    for row in range(start, stop):
        for k in range(indptr[row], indptr[row + 1]):
            for i in range(width):
                for j in range(width):
                    left, right = row_labels[row * width + i], column_labels[indices[k] * width + j]
                    if not left and not right:
                        continue
                    fill = 0.0
                    for a in range(D):
                        fill += abs(data[k, i * D + a, j * D + a]) / D
                        for b in range(D):
                            half[a, b] = 0.0
                            for c in range(D):
                                half[a, b] += row_free[left, a, c] * data[k, i * D + c, j * D + b]
                    fill = (fill or 1.0) if square and indices[k] == row and i == j else 0.0
                    for a in range(D):
                        for b in range(D):
                            total = fill * ((a == b) - row_free[left, a, b])
                            for c in range(D):
                                total += half[a, c] * column_free[right, c, b]
                            data[k, i * D + a, j * D + b] = total


@Kernel
def project_nodes(start: int, stop: int, D: int, columns: int, labels: Array, free: Array, values: Array) -> None:
    """values = Q values, for (node, component, column) values."""
    old = np.empty(D)
    for node in range(start, stop):
        for j in range(columns if labels[node] else 0):
            for a in range(D):
                old[a] = values[node, a, j]
            for a in range(D):
                values[node, a, j] = 0.0
                for b in range(D):
                    values[node, a, j] += free[labels[node], a, b] * old[b]


@Kernel
def fill_rigid_motions(start: int, stop: int, D: int, points: Array, motions: Array) -> None:
    """Write the translations, then the rotations about the first point in the xy, yz and zx planes, into zeros."""
    for node in range(start, stop):
        for a in range(D):
            motions[node, a, a] = 1.0
        for a in range(D * (D - 1) // 2):
            b = (a + 1) % D
            motions[node, a, D + a] = points[0, b] - points[node, b]
            motions[node, b, D + a] = points[node, a] - points[0, a]


@Kernel
def add_rotations(
    start: int,
    stop: int,
    D: int,
    indptr: Array,
    indices: Array,
    linear: Array,
    points: Array,
    vertices: Array,
    across: Array,
    labels: Array,
    free: Array,
    vertex_labels: Array,
    vertex_free: Array,
    length: float,
    data: Array,
) -> None:
    """Fill each node's row of zeros. A vertex turns it on an arm, which leaves out half of the way along the wall to
    its place in the straight cell. Then both a rigid rotation and an even curvature are exact."""
    for node in range(start, stop):
        own, outer = free[labels[node]], 0.0
        for m in range(indptr[node], indptr[node + 1]):
            for a in range(D):
                outer += linear[m, 0, 0] * across[indices[m], a, a]
        for k in range(indptr[node], indptr[node + 1]):
            weight, vertex = linear[k, 0, 0], indices[k]
            for a in range(D):
                arm = points[node, a] - vertices[vertex, a]
                for c in range(D):
                    way = normal = 0.0
                    for m in range(indptr[node], indptr[node + 1]):
                        way += linear[m, 0, 0] * (vertices[indices[m], c] - vertices[vertex, c])
                        normal += linear[m, 0, 0] * across[indices[m], a, c]
                    arm -= ((a == c) - (normal / outer if outer > 0 else 0.0)) * way / 2
                after, before = (a + 1) % D, (a + D - 1) % D
                for i in range(D):
                    for c in range(D):
                        data[k, i, a] += weight * own[i, c] * vertex_free[vertex_labels[vertex], c, a]
                    if D + a < data.shape[2]:
                        data[k, i, D + a] += weight * own[i, after] * arm / length
                    if D + before < data.shape[2]:
                        data[k, i, D + before] -= weight * own[i, before] * arm / length


@Kernel
def mark_columns(start: int, stop: int, indptr: Array, indices: Array, labels: Array, marks: Array) -> None:
    for row in range(start, stop):
        for k in range(indptr[row], indptr[row + 1] if labels[row] else 0):
            marks[indices[k]] = 1


@Kernel
def restrain_vertices(
    start: int,
    stop: int,
    D: int,
    indptr: Array,
    indices: Array,
    data: Array,
    labels: Array,
    free: Array,
    is_held: Array,
    free_spring: float,
    held_spring: float,
) -> None:
    order = data.shape[1]
    for row in range(start, stop):
        k, moving, turning = np.int64(indptr[row]), 0.0, 0.0
        while indices[k] != row:
            k += 1
        for a in range(order):
            moving, turning = moving + abs(data[k, a, a]) * (a < D), turning + abs(data[k, a, a]) * (a >= D)
        moving = moving or turning or 1.0
        for a in range(D):
            for b in range(D):
                data[k, a, b] += moving / D * ((a == b) - free[labels[row], a, b])
        for a in range(D, order):
            data[k, a, a] += (held_spring if is_held[row] else free_spring) * turning or moving
