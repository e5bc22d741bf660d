"""What each shape of element needs of its quadrature, and its trace constant. docs/formulation.md derives them."""

import itertools
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.polynomial.legendre import legvander

from dgfem.fe.quadrature import cell_rule, facet_rule
from dgfem.mesh.cell_types import (
    HEXAHEDRON,
    PYRAMID,
    WEDGE,
    Array,
    CellType,
    lagrange_basis,
)
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.pyramid_space import collapsed_coordinates
from dgfem.mesh.sampling import is_affine, is_straight
from dgfem.mesh.topology import row_keys

HIGHEST_GRADIENT_DEGREE = 8
"""That of a curved hexahedron or wedge of degree 5, which checks one of degree 4."""


def basis_values(cell_type: CellType, degree: int, points: Array) -> Array:
    """Return the (point, node) Lagrange functions at many reference points, of which few are distinct."""
    ranks = np.column_stack([np.unique(along.round(13), return_inverse=True)[1] for along in points.T])
    _, firsts, which = np.unique(row_keys(ranks), return_index=True, return_inverse=True)
    return lagrange_basis(cell_type, degree, points[firsts])[0][which]


def gradient_degree(cell_type: CellType, degree: int, map_degree: int) -> int:
    """Return the degree of a gradient times the Jacobian determinant, in the coordinates of `cell_rule`."""
    others = cell_type.dimension - 1
    if cell_type.is_simplex:
        return degree - 1 + others * (map_degree == 2)
    if cell_type is PYRAMID:
        return degree + others * (map_degree == 2)
    return degree + max(0, others * map_degree - 1)


@cache
def reference_trace_constant(cell_type: CellType, degree: int, facet_degree: int | None = None) -> float:
    """Bound the sum over facets of a function's mean square, by its mean square over the reference cell.

    The function is a gradient times the Jacobian determinant, and `degree` is its `gradient_degree`. The closed form
    on a simplex is from Warburton and Hesthaven (Comput. Methods Appl. Mech. Engrg. 192, 2003).
    No facet rule is exact on a pyramid. Its constant holds for `facet_rule` of `facet_degree`, or by default of any.
    """
    if cell_type is PYRAMID:
        return max(_largest_trace_ratio(PYRAMID, degree, rule) for rule in _facet_degrees(degree, facet_degree))
    if cell_type is WEDGE:
        return _largest_trace_ratio(WEDGE, degree, 2 * degree)
    dimension = cell_type.dimension
    if cell_type.is_simplex:
        return (dimension + 1) * (degree + 1) * (degree + dimension) / dimension
    return dimension * (degree + 1) * (degree + 2)


@cache
def facet_trace_constant(cell_type: CellType, degree: int, facet_degree: int | None) -> float:
    """Bound the same for any one facet by itself."""
    if cell_type in (WEDGE, PYRAMID):
        cases = itertools.product(_facet_degrees(degree, facet_degree), cell_type.facets)
        return max(_largest_trace_ratio(cell_type, degree, rule, [facet]) for rule, facet in cases)
    return (
        (degree + 1) * (degree + cell_type.dimension) / cell_type.dimension
        if cell_type.is_simplex
        else (degree + 1) ** 2
    )


def _facet_degrees(degree: int, facet_degree: int | None) -> Sequence[int]:
    return [facet_degree] if facet_degree else range(2 * degree, 2 * HIGHEST_GRADIENT_DEGREE + 1, 2)


def _largest_trace_ratio(
    cell_type: CellType, degree: int, facet_degree: int, facets: Sequence[tuple[int, ...]] = ()
) -> float:
    """Return the least constant that holds on `_gradient_space` for these facets or all, with these facet rules."""

    def weighted(points: Array, weights: Array) -> Array:
        return np.sqrt(weights / weights.sum())[:, None] * _gradient_space(cell_type, degree, points)

    on_facets = []
    for facet in facets or cell_type.facets:
        shares, weights = facet_rule(len(facet), facet_degree)
        on_facets.append(weighted(shares @ np.array(cell_type.corners)[list(facet)], weights))
    in_cell = np.linalg.qr(weighted(*cell_rule(cell_type, 2 * degree))).R
    traces = np.linalg.solve(in_cell.T, np.vstack(on_facets).T)
    return float(np.linalg.eigvalsh(traces @ traces.T)[-1])


def _gradient_space(cell_type: CellType, degree: int, points: Array) -> Array:
    """Return the (point, function) values of a basis that holds every gradient times det J on a wedge or pyramid."""
    i, j, k = np.array(list(itertools.product(range(degree + 1), repeat=3))).T
    if cell_type is WEDGE:
        x, y, z = legvander(2 * points.T - 1, degree)
        kept = (i + j <= degree) & ((i + j < degree) | (k < degree))
    else:
        x, y = legvander(2 * collapsed_coordinates(points).T - 1, degree)
        z = np.vander(1 - points[:, 2], degree + 1, increasing=True)
        kept = (np.maximum(i, j) <= k + 1) & (k < degree)
    return x[:, i[kept]] * y[:, j[kept]] * z[:, k[kept]]


def map_degrees(mesh: Mesh, cell_type: CellType, cells: Array) -> Array:
    """Return 2 for a curved cell, 1 for a straight one, and 0 for a hexahedron or wedge whose map is affine."""
    degrees = np.ones(len(cells), np.int8)
    gains_if_affine = cell_type in (HEXAHEDRON, WEDGE)
    if mesh.order == 1 and not gains_if_affine:
        return degrees
    nodes = mesh.geometry if len(cells) == len(mesh.cells) else mesh.nodes_of(cell_type, cells)
    if gains_if_affine:
        degrees[is_affine(cell_type, mesh.order, nodes)] = 0
    if mesh.order == 2:
        degrees[~is_straight(cell_type, nodes)] = 2
    return degrees
