"""The reference cells, and Lagrange functions on them. Vertices and nodes are in VTK's order."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np

from dgfem.mesh import pyramid_space

Array: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class CellType:
    """`facets` list their corners anticlockwise from outside. `faces` give an origin and two axes for their nodes.

    The cell is where all coordinates are positive, and their sum along each of `bounded_axes` is at most 1.
    """

    name: str
    corners: tuple[tuple[int, ...], ...]
    bounded_axes: tuple[tuple[int, ...], ...]
    facets: tuple[tuple[int, ...], ...]
    edges: tuple[tuple[int, int], ...]
    faces: tuple[tuple[int, int, int], ...] = ()

    @property
    def dimension(self) -> int:
        return len(self.corners[0])

    @property
    def is_simplex(self) -> bool:
        return len(self.corners) == self.dimension + 1

    @cached_property
    def centre(self) -> Array:
        return np.mean(self.corners, axis=0)

    @cached_property
    def facet_corners(self) -> Array:
        """`facets` as a (facet, corner) array. A triangle beside quadrilaterals repeats its last corner."""
        return padded_rows(self.facets)

    @cached_property
    def barycentric(self) -> tuple[Array, Array]:
        """Offsets and gradients of the affine functions that vanish on one facet each, and are positive inside."""
        axes = np.eye(self.dimension)
        far = [-axes[list(bounded)].sum(axis=0) for bounded in self.bounded_axes]
        return np.r_[np.zeros(self.dimension), np.ones(len(far))], np.vstack([axes, far])

    @cached_property
    def normals(self) -> Array:
        """Outward facet normals, as long as the facet's parametrisation from the unit cell stretches it."""
        offsets, gradients = self.barycentric
        distances = offsets + np.array(self.corners) @ gradients.T
        return np.array([-gradients[np.flatnonzero(~distances[list(facet)].any(axis=0))[0]] for facet in self.facets])


TRIANGLE = CellType(
    "triangle",
    ((0, 0), (1, 0), (0, 1)),
    bounded_axes=((0, 1),),
    facets=((0, 1), (1, 2), (2, 0)),
    edges=((0, 1), (1, 2), (2, 0)),
)
QUAD = CellType(
    "quad",
    ((0, 0), (1, 0), (1, 1), (0, 1)),
    bounded_axes=((0,), (1,)),
    facets=((0, 1), (1, 2), (2, 3), (3, 0)),
    edges=((0, 1), (1, 2), (3, 2), (0, 3)),
)
TETRA = CellType(
    "tetra",
    ((0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)),
    bounded_axes=((0, 1, 2),),
    facets=((0, 1, 3), (2, 3, 1), (0, 3, 2), (0, 2, 1)),
    edges=((0, 1), (1, 2), (2, 0), (0, 3), (1, 3), (2, 3)),
    faces=((0, 1, 3), (2, 3, 1), (0, 3, 2), (0, 2, 1)),
)
HEXAHEDRON = CellType(
    "hexahedron",
    tuple((x, y, z) for z in (0, 1) for x, y in QUAD.corners),
    bounded_axes=((0,), (1,), (2,)),
    facets=((0, 4, 7, 3), (1, 2, 6, 5), (0, 1, 5, 4), (3, 7, 6, 2), (0, 3, 2, 1), (4, 5, 6, 7)),
    edges=(*QUAD.edges, *((a + 4, b + 4) for a, b in QUAD.edges), (0, 4), (1, 5), (2, 6), (3, 7)),
    faces=((0, 3, 4), (1, 2, 5), (0, 1, 4), (3, 2, 7), (0, 1, 3), (4, 5, 7)),
)
WEDGE = CellType(
    "wedge",
    tuple((x, y, z) for z in (0, 1) for x, y in TRIANGLE.corners),
    bounded_axes=((0, 1), (2,)),
    facets=((0, 2, 1), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5)),
    edges=(*TRIANGLE.edges, *((a + 3, b + 3) for a, b in TRIANGLE.edges), (0, 3), (1, 4), (2, 5)),
    faces=((0, 1, 2), (3, 4, 5), (0, 1, 3), (1, 2, 4), (2, 0, 5)),
)
PYRAMID = CellType(
    "pyramid",
    (*((x, y, 0) for x, y in QUAD.corners), (0, 0, 1)),
    bounded_axes=((0, 2), (1, 2)),
    facets=((0, 3, 2, 1), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)),
    edges=((0, 1), (1, 2), (2, 3), (3, 0), (0, 4), (1, 4), (2, 4), (3, 4)),
    faces=((0, 1, 3), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)),
)
CELL_TYPES = {cell_type.name: cell_type for cell_type in (TRIANGLE, QUAD, TETRA, HEXAHEDRON, WEDGE, PYRAMID)}


@cache
def lagrange_nodes(cell_type: CellType, degree: int) -> Array:
    """Return the (node, axis) reference coordinates: vertices, then the nodes inside edges, faces and the cell."""
    corners = np.array(cell_type.corners)
    origin_and_axes = [cell_type.corners.index(tuple(row)) for row in np.eye(cell_type.dimension + 1)[:, 1:]]
    nodes, (offsets, slopes) = list(degree * corners), cell_type.barycentric
    for origin, *ends in (*cell_type.edges, *cell_type.faces, origin_and_axes):
        for steps in itertools.product(range(1, degree), repeat=len(ends)):
            node = degree * corners[origin] + steps[::-1] @ (corners[ends] - corners[origin])
            if np.count_nonzero(degree * offsets + slopes @ node <= 0) == cell_type.dimension - len(ends):
                nodes.append(node)
    return np.array(nodes) / degree


def lagrange_basis(cell_type: CellType, degree: int, points: Array) -> tuple[Array, Array]:
    """Return the (..., node) values and (..., node, axis) gradients at (..., axis) reference points.

    A function is exactly zero on a facet that does not hold its node. Except on the pyramid, it is a product over
    the barycentric functions t of prod_j (degree t - j) / (j + 1).
    """
    offsets, slopes = cell_type.barycentric
    orders = np.rint(degree * (offsets + lagrange_nodes(cell_type, degree) @ slopes.T))
    distances = offsets + points @ slopes.T
    distances[np.abs(distances) < 4 * np.finfo(float).eps] = 0
    if cell_type is PYRAMID:
        (values, gradients), coefficients = pyramid_space.monomials(degree, points), _pyramid_coefficients(degree)
        return np.where((distances == 0) @ (orders > 0).T, 0.0, values @ coefficients), coefficients.T @ gradients
    values = np.ones((*distances.shape[:-1], len(orders)))
    gradients = np.zeros((*values.shape, cell_type.dimension))
    for k, j in itertools.product(range(len(offsets)), range(degree)):
        used = orders[:, k] > j
        factor = np.where(used, (degree * distances[..., k, None] - j) / (j + 1), 1.0)
        gradients = gradients * factor[..., None] + (values * used * degree / (j + 1))[..., None] * slopes[k]
        values = values * factor
    return values, gradients


@cache
def _pyramid_coefficients(degree: int) -> Array:
    """Return the (monomial, node) coefficients of the Lagrange functions."""
    return np.linalg.inv(pyramid_space.monomials(degree, lagrange_nodes(PYRAMID, degree))[0])


@cache
def basis_at_nodes(cell_type: CellType, degree: int, node_degree: int) -> tuple[Array, Array]:
    """Return `lagrange_basis` at the nodes of another degree, or of the same."""
    return lagrange_basis(cell_type, degree, lagrange_nodes(cell_type, node_degree))


@cache
def facet_nodes(cell_type: CellType, degree: int) -> Array:
    """Return the (facet, k) nodes that lie on each facet. A triangle beside quadrilaterals repeats its last node."""
    heights = lagrange_nodes(cell_type, degree) @ cell_type.normals.T
    return padded_rows([np.flatnonzero(np.isclose(height, height.max())) for height in heights.T])


def padded_rows(rows: Sequence[Sequence[int] | Array], width: int = 0) -> Array:
    """Return rows as an array at least this wide, in which a short row repeats its last entry."""
    width = max(width, *map(len, rows))
    return np.array([[*row, *[row[-1]] * (width - len(row))] for row in rows])


def degree_with(cell_type: CellType, count: int) -> int:
    """Return the degree that has so many Lagrange nodes."""
    return next(degree for degree in range(1, count) if len(lagrange_nodes(cell_type, degree)) == count)


def node_numbers(cell_type: CellType, degree: int, points: Array) -> Array:
    """Return the number of the Lagrange node at each of these reference points."""
    return np.abs(points[..., None, :] - lagrange_nodes(cell_type, degree)).sum(axis=-1).argmin(axis=-1)


@cache
def mirrored_nodes(cell_type: CellType, degree: int) -> Array:
    """Return the order of nodes that turns a cell inside out."""
    axes = [1, 0, 2] if cell_type in (WEDGE, PYRAMID) else slice(None, None, -1)
    return node_numbers(cell_type, degree, lagrange_nodes(cell_type, degree)[:, axes])


def serendipity_shares(cell_type: CellType, given: int | None = None) -> Array:
    """Return the (node, given node) weights that place all second-order nodes, from the corners and the edges' middles.

    That is the straight cell, plus each middle's offset: half of it at a face's centre, and a quarter at the cell's.
    """
    straight, corners = basis_at_nodes(cell_type, 1, 2)[0], len(cell_type.corners)
    spans, middles = straight > 0, slice(corners, given or corners + len(cell_type.edges))
    bubbles = (spans[:, None] >= spans[middles]).all(axis=2) * 2 / spans.sum(axis=1, keepdims=True)
    return np.hstack([straight - bubbles @ straight[middles], bubbles])
