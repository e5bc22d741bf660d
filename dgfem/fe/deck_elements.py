"""A deck's elements: their integration points, in CalculiX's order, and the way from those to any other point."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from dgfem.fe.quadrature import cell_rule
from dgfem.mesh.cell_types import (
    TETRA,
    TRIANGLE,
    WEDGE,
    Array,
    CellType,
    basis_at_nodes,
    lagrange_basis,
)
from dgfem.mesh.listed import Formulation
from dgfem.mesh.mesh import Mesh


@dataclass(frozen=True)
class Element:
    cell_type: CellType
    degree: int
    formulation: Formulation

    @property
    def assumes_strain(self) -> bool:
        """Whether its strain is other than that of its nodes' displacements."""
        return self.degree == 1 and self.formulation != Formulation.FULL

    @property
    def has_mean_strain(self) -> bool:
        return self.degree == 1 and self.formulation == Formulation.REDUCED

    @property
    def rule(self) -> tuple[Array, Array]:
        """Of its stiffness and its loads. A mean strain is the mean over these points."""
        return _rule(self.cell_type, self.degree, self.degree == 2 and self.formulation == Formulation.REDUCED)

    @property
    def stress_rule(self) -> tuple[Array, Array]:
        """The points that have a stress of their own, and a mass. So an hourglass mode cannot vibrate or buckle."""
        return cell_rule(self.cell_type, 0) if self.has_mean_strain else self.rule

    def extrapolation(self, reference: Array) -> Array:
        """Return the (reference point, point of the rule) weights of the closest polynomial that the rule tells."""
        degree = 2 if len(self.rule[1]) == 3**self.cell_type.dimension else 1
        return lagrange_basis(self.cell_type, degree, reference)[0] @ _fit(self, degree)

    def felt_temperature(self, nodal: Array, degree: int) -> Array:
        """Return the (cell, node, 1) temperatures that strain it, from those at the Lagrange nodes of a degree.

        They vary no more than its strain can, or a body that is free to expand would show a stress.
        """
        corners = len(self.cell_type.corners)
        if self.degree == 1 and self.cell_type is not WEDGE:
            return np.broadcast_to(nodal[:, :corners].mean(axis=1, keepdims=True), nodal.shape)
        if self.cell_type is WEDGE:
            return nodal
        at_points = lagrange_basis(self.cell_type, degree, self.rule[0])[0]
        return basis_at_nodes(self.cell_type, 1, degree)[0] @ _fit(self, 1) @ at_points @ nodal


def elements_of(mesh: Mesh, cells: Array | None = None) -> Iterator[tuple[Element, Array]]:
    """Yield each element that occurs, with its places among `cells`; by default, with its cells."""
    listed = mesh.deck
    for cell_type, places in mesh.by_type(cells):
        own, corners = places if cells is None else cells[places], len(cell_type.corners)
        is_quadratic = listed.cell_rows[own, corners] >= 0 if listed.degree == 2 else False
        kinds = 2 * listed.formulations[own] + is_quadratic
        for kind in np.flatnonzero(np.bincount(kinds)).tolist():
            yield Element(cell_type, 1 + kind % 2, Formulation(kind // 2)), places[kinds == kind]


@cache
def _rule(cell_type: CellType, degree: int, is_reduced: bool) -> tuple[Array, Array]:
    if cell_type is WEDGE:
        (across, areas), (along, lengths) = _rule(TRIANGLE, degree, False), np.polynomial.legendre.leggauss(degree + 1)
        points = np.c_[np.tile(across, (len(along), 1)), (along.repeat(len(across)) + 1) / 2]
        return points, np.outer(lengths / 2, areas).ravel()
    if not cell_type.is_simplex:
        return cell_rule(cell_type, 2 * (degree - is_reduced))
    if degree == 1:
        return cell_rule(cell_type, 0)
    corners, inward = np.array(cell_type.corners), 5**-0.5 if cell_type is TETRA else 0.5
    volume = cell_rule(cell_type, 0)[1].sum()
    return cell_type.centre + inward * (corners - cell_type.centre), np.full(len(corners), volume / len(corners))


@cache
def _fit(element: Element, degree: int) -> Array:
    points, weights = element.rule
    weights = np.ones(len(points)) if element.cell_type is WEDGE else weights  # as in CalculiX
    return np.linalg.pinv(lagrange_basis(element.cell_type, degree, points)[0] * weights[:, None] ** 0.5) * weights**0.5
