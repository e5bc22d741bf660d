"""How thin a body and its cells are. Multigrid chooses its coarse spaces and smoothers by this."""

import numpy as np

from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.threaded import over_ranges
from hybridsolve.facade.backend import host_loop
from hybridsolve.facade.lanes import local, pointer

MOST_CORNERS = 8
TINY = 1e-300


class Skin:
    """A body's outer facets, taken as flat."""

    def __init__(self, mesh: Mesh) -> None:
        self._mesh, self._sides = mesh, mesh.exterior_sides()
        self._vertices = mesh.side_corners(self._sides)
        corners = mesh.points.take(self._vertices, axis=0)
        if mesh.dimension == 2:
            self._areas = (corners[:, 1] - corners[:, 0])[:, ::-1] * [1, -1]
        else:
            self._areas = np.cross(corners[:, 2] - corners[:, 0], corners[:, -1] - corners[:, 1]) / 2
        self._centres, self._sizes = (
            np.einsum("fca->fa", corners) / corners.shape[1],
            np.sqrt(_dots(self._areas, self._areas)),
        )

    def slenderness(self) -> float:
        """Return the span over the thickness of a square plate, or a strip, with the body's volume and surface."""
        mesh = self._mesh
        corners = mesh.geometry[self._sides // mesh.sides_per_cell, : mesh.cells.shape[1]]
        outwards = np.sign(_dots(self._areas, self._centres - np.einsum("fca->fa", corners) / corners.shape[1]))
        volume, one_face = (
            outwards @ _dots(self._areas, self._centres - mesh.points[0]) / mesh.dimension,
            self._sizes.sum() / 2,
        )
        return float(one_face ** (1 / (mesh.dimension - 1)) * one_face / volume) if volume > 0 else 0.0

    def across(self, firsts: Array | None) -> Array:
        """Return each clustered vertex's (axis, axis) projector on its facets' main normal. Others have zero."""
        is_wanted = np.zeros(len(self._mesh.points), bool) if firsts is None else is_clustered(firsts)
        (count, dimension), (facets, corners) = self._mesh.points.shape, np.nonzero(is_wanted[self._vertices])
        vertices, which = np.unique(self._vertices[facets, corners], return_inverse=True)
        areas, (sums, projectors) = (
            self._areas[facets],
            (np.zeros((n, dimension, dimension)) for n in (len(vertices), count)),
        )
        np.add.at(sums, which, areas[:, :, None] * (areas / self._sizes[facets, None].clip(min=TINY))[:, None])
        for squarings_left in (2, 1, 0):  # a plate's narrow rim must not tilt its normal
            sums /= np.einsum("vaa->v", sums).clip(min=TINY)[:, None, None]
            sums = sums @ sums if squarings_left else sums
        projectors[vertices] = sums
        return projectors


def _dots(left: Array, right: Array) -> Array:
    return np.einsum("fa,fa->f", left, right)


class ClosePairs:
    """The vertices of a cell that lie closer together than its length over `stretch`."""

    def __init__(self, mesh: Mesh, stretch: float) -> None:
        given, ends = (mesh.points, mesh.cells, stretch), np.empty(len(mesh.cells), np.int64)
        over_ranges(_close_pairs, len(ends), *given, ends, np.empty((0, 3)))
        pairs = np.empty((np.cumsum(ends, out=ends)[-1], 3))
        if len(pairs):
            over_ranges(_close_pairs, len(ends), *given, ends, pairs)
        self._pairs, self._vertices = pairs[np.argsort(-pairs[:, 2], kind="stable")], len(mesh.points)

    def clusters(self, stretches: Array) -> Array | None:
        """Gather the vertices, and return the first of each one's cluster; or None, if no two are close enough.

        A cluster of k vertices needs a cell `stretches[k]` times as long as the distance that joins them, and none is
        larger than that array allows. The closest are joined first.
        """
        if not len(self._pairs) or self._pairs[0, 2] < stretches[2:].min(initial=np.inf):
            return None
        firsts = np.arange(self._vertices, dtype=np.int32)
        _join(self._pairs, stretches, firsts, np.ones(len(firsts), np.int32))
        return firsts


def clustered_share(firsts: Array | None) -> float:
    return 0.0 if firsts is None else float(is_clustered(firsts).mean())


def is_clustered(firsts: Array) -> Array:
    return np.bincount(firsts)[firsts] > 1


@host_loop
def _close_pairs(start: int, stop: int, points: Array, cells: Array, least: float, ends: Array, pairs: Array) -> None:
    """Count each cell's pairs in `ends` or, given room and their running totals, list each with its cell's stretch."""
    squares = local(0.0, 64)
    for cell in range(start, stop):
        if len(pairs) and ends[cell] == (ends[cell - 1] if cell else 0):
            continue
        vertices, longest, corners, count = pointer(cells, cell * cells.shape[1]), 0.0, 0, 0
        while corners < cells.shape[1] and vertices[corners] >= 0:
            for j in range(corners):
                square, here, there = 0.0, vertices[corners] * points.shape[1], vertices[j] * points.shape[1]
                for axis in range(points.shape[1]):
                    square += (pointer(points, here)[axis] - pointer(points, there)[axis]) ** 2
                squares[corners * MOST_CORNERS + j], longest = square, square if square > longest else longest
            corners += 1
        for i in range(corners):
            for j in range(i):
                square = squares[i * MOST_CORNERS + j]
                if square * least**2 <= longest:
                    count += 1
                    if len(pairs):
                        pair = pointer(pairs, 3 * (ends[cell] - count))
                        pair[0], pair[1], pair[2] = vertices[i], vertices[j], (longest / square) ** 0.5
        if not len(pairs):
            ends[cell] = count


@host_loop
def _join(pairs: Array, stretches: Array, firsts: Array, sizes: Array) -> None:
    for k in range(len(pairs)):
        one, other = int(pairs[k, 0]), int(pairs[k, 1])
        while firsts[one] != one or firsts[other] != other:
            one, other = firsts[one], firsts[other]
        size = sizes[one] + sizes[other]
        if one != other and size < len(stretches) and pairs[k, 2] >= stretches[size]:
            first = one if one < other else other
            firsts[one], firsts[other], sizes[first] = first, first, size
    for vertex in range(len(firsts)):
        firsts[vertex] = firsts[firsts[vertex]]
