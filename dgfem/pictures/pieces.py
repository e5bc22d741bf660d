"""Lagrange cells, their faces and their edges, cut into simplices small enough to look curved."""

import itertools
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyvista as pv

from dgfem.mesh.cell_types import (
    QUAD,
    TRIANGLE,
    Array,
    CellType,
    basis_at_nodes,
    lagrange_basis,
    node_numbers,
)
from dgfem.mesh.mapping import interpolate

LINE = CellType("line", ((0,), (1,)), facets=(), edges=())
FACET_SHAPES = {2: LINE, 3: TRIANGLE, 4: QUAD}
SIMPLICES = {1: pv.CellType.LINE, 2: pv.CellType.TRIANGLE, 3: pv.CellType.TETRA}


@dataclass(frozen=True, eq=False)
class Pieces:
    """Lagrange elements of one shape: cells, faces or edges. `nodes` is (piece, node) point numbers."""

    shape: CellType
    degree: int
    nodes: Array

    @property
    def corners(self) -> Array:
        return self.nodes[:, : len(self.shape.corners)]

    def where(self, chosen: Array) -> "Pieces":
        return replace(self, nodes=self.nodes[chosen])

    def facets(self) -> "Pieces":
        """Return every piece's facets, piece by piece."""
        shape, local = _facet_layout(self.shape, self.degree)
        return Pieces(shape, self.degree, self.nodes[:, local].reshape(-1, local.shape[1]))


@cache
def _facet_layout(cell_type: CellType, degree: int) -> tuple[CellType, Array]:
    """Return the facets' shape, and each facet's nodes in that shape's own order."""
    shape = FACET_SHAPES[len(cell_type.facets[0])]
    blends = basis_at_nodes(shape, 1, degree)[0]
    return shape, node_numbers(cell_type, degree, blends @ np.array(cell_type.corners)[np.array(cell_type.facets)])


def joined(parts: list[Pieces]) -> Pieces:
    """Join pieces of one shape and degree."""
    return replace(parts[0], nodes=np.vstack([part.nodes for part in parts]))


def sample(parts: list[Pieces], points: Array, arrays: dict[str, Array], steps: int) -> pv.UnstructuredGrid:
    """Cut every edge into `steps`, and interpolate the (point, component) arrays. Pieces share no point."""
    places, simplices, count = [], [], 0
    values: dict[str, list[Array]] = {name: [] for name in arrays}
    for part in parts:
        reference, local = _lattice(part.shape, steps)
        basis = lagrange_basis(part.shape, part.degree, reference)[0]
        places.append(interpolate(basis, points[part.nodes]).reshape(-1, 3))
        for name, array in arrays.items():
            values[name].append(interpolate(basis, array[part.nodes]).reshape(-1, array.shape[1]))
        starts = count + len(reference) * np.arange(len(part.nodes))
        simplices.append((starts[:, None, None] + local).reshape(-1, local.shape[1]))
        count += len(places[-1])
    if not count:
        return pv.UnstructuredGrid()
    grid = pv.UnstructuredGrid({SIMPLICES[parts[0].shape.dimension]: np.vstack(simplices)}, np.vstack(places))
    for name, columns in values.items():
        grid.point_data.set_array(np.vstack(columns), name)
    return grid


@cache
def _lattice(shape: CellType, steps: int) -> tuple[Array, Array]:
    """Return the reference points and the positively oriented simplices of Kuhn's subdivision."""
    dimension = shape.dimension
    moves = np.eye(dimension, dtype=int)[np.array(list(itertools.permutations(range(dimension))))]
    paths = np.pad(moves.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
    origins = np.array(list(np.ndindex((steps,) * dimension)))
    corners = (origins[:, None, None] + paths).reshape(-1, dimension + 1, dimension)
    if shape.is_simplex:  # the part x >= y >= z of the cube, sheared onto the reference simplex
        corners = -np.diff(corners, append=0)
        corners = corners[(corners >= 0).all(axis=(1, 2))]
    mirrored = np.linalg.det(corners[:, 1:] - corners[:, :1]) < 0
    corners[mirrored, :2] = corners[mirrored, 1::-1]
    points, numbers = np.unique(corners.reshape(-1, dimension), axis=0, return_inverse=True)
    return points / steps, numbers.reshape(-1, dimension + 1)
