"""Quadrature rules as tables of reference points: one table for a cell, or one for each facet in each orientation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from dgfem.fe.deck_elements import Element, elements_of
from dgfem.fe.quadrature import cell_rule, facet_rule
from dgfem.fe.space import Space
from dgfem.mesh.cell_types import PYRAMID, Array, CellType, lagrange_nodes
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.topology import facet_turns, row_keys
from hybridsolve.facade.strips import STRIP

REVOLVED_DEGREE = 4
"""What the radius and the hoop strain add to a rule's degree."""


@dataclass(frozen=True, eq=False)
class Rule:
    cell_type: CellType
    degree: int
    points: Array
    """(table, point, axis)."""
    weights: Array
    """(table, point)."""
    normals: Array = None
    """(table, axis), as `CellType.normals`; None in a cell."""
    turns: int = 0
    """A side's table is its local facet times this, plus its orientation."""
    is_real: bool = False
    """Whether the weights and the (table, point, axis) normals are those of the body, as on a tie."""
    _bases: dict[tuple[type, int], tuple[Array, int]] = field(default_factory=dict)
    _by_point: dict[tuple[type, int], Array] = field(default_factory=dict)

    @cached_property
    def weights_and_normals(self) -> Array:
        """(table, point, 1 or 1 + axis)."""
        if self.normals is None:
            return self.weights[..., None].copy()
        normals = self.normals if self.is_real else self.normals[:, None].repeat(self.weights.shape[1], axis=1)
        return np.dstack([self.weights, normals])

    def basis(self, space: Space) -> tuple[Array, int]:
        """Return the (table, point, jet, node) values and reference gradients, padded as the kernels want them, and
        the number of nodes."""
        if (element := (type(space), space.degree)) not in self._bases and self._is_expanded:
            coefficients, width = _in_monomials(self.cell_type, space)
            jets = self._monomials(space).reshape(len(coefficients), -1).T @ coefficients.reshape(len(coefficients), -1)
            self._bases[element] = jets.reshape(*self.weights.shape, *coefficients.shape[1:]), width
        if element not in self._bases:
            values, gradients = space.basis(self.cell_type, self.points)
            jets = np.zeros((*values.shape[:2], 1 + gradients.shape[3], -(-values.shape[2] // STRIP) * STRIP))
            jets[:, :, 0, : values.shape[2]], jets[:, :, 1:, : values.shape[2]] = values, gradients.mT
            self._bases[element] = jets, values.shape[2]
        return self._bases[element]

    def basis_by_point(self, space: Space) -> Array:
        """Return the same as a flat (table, node, jet, point) array, with room for a strip to overrun."""
        if (element := (type(space), space.degree)) not in self._by_point and self._is_expanded:
            coefficients, width = _in_monomials(self.cell_type, space)
            rows = coefficients[..., :width].T.reshape(-1, len(coefficients))
            self._by_point[element] = flat = np.zeros(len(rows) * self.weights.size + STRIP)
            np.matmul(
                rows, self._monomials(space).swapaxes(0, 1), flat[:-STRIP].reshape(len(self.weights), len(rows), -1)
            )
        if element not in self._by_point:
            jets, width = self.basis(space)
            self._by_point[element] = np.append(jets[..., :width].transpose(0, 3, 2, 1), np.zeros(STRIP))
        return self._by_point[element]

    @property
    def _is_expanded(self) -> bool:
        """A tie has millions of points. One product with their monomials is many times faster than `Space.basis`."""
        return self.is_real and self.cell_type is not PYRAMID

    def _monomials(self, space: Space) -> Array:
        return _monomials(self.cell_type, space.degree, self.points)


def _monomials(cell_type: CellType, degree: int, points: Array) -> Array:
    """Return (monomial, ...) values. With the nodes' places on the lattice as powers, they span the space."""
    powers = np.rint(degree * lagrange_nodes(cell_type, degree)).astype(int) if degree else [[0] * points.shape[-1]]
    values, centred = (
        np.ones((len(powers), *points.shape[:-1])),
        np.ascontiguousarray(np.moveaxis(points - cell_type.centre, -1, 0)),
    )
    for value, own in zip(values, powers, strict=True):
        for axis in np.arange(len(own)).repeat(own):
            value *= centred[axis]
    return values


def _in_monomials(cell_type: CellType, space: Space) -> tuple[Array, int]:
    """Return the (monomial, jet, node) coefficients of what `Rule.basis` holds, and the number of nodes."""
    rule = rule_at_nodes(cell_type, max(1, space.degree))
    jets, width = rule.basis(space)
    values = _monomials(cell_type, space.degree, rule.points[0]).T
    return np.linalg.lstsq(values, jets[0].reshape(len(values), -1))[0].reshape(-1, *jets.shape[2:]), width


@cache
def rule_at_nodes(cell_type: CellType, degree: int) -> Rule:
    """Its points are the Lagrange nodes. It integrates nothing."""
    points = lagrange_nodes(cell_type, degree)[None]
    return Rule(cell_type, 0, points, np.zeros(points.shape[:2]))


@cache
def rule_in_cell(cell_type: CellType, degree: int) -> Rule:
    points, weights = cell_rule(cell_type, degree)
    return Rule(cell_type, degree, points[None], weights[None])


@cache
def element_rule(element: Element, of_stress: bool = False) -> Rule:
    points, weights = element.stress_rule if of_stress else element.rule
    return Rule(element.cell_type, 2 * element.degree, points[None], weights[None])


@cache
def rule_on_facets(cell_type: CellType, corners: int, degree: int) -> Rule:
    """Both sides of a facet get the same points in the same order. Facets of another shape get unused tables."""
    (blends, weights), turns = facet_rule(corners, degree), facet_turns(corners)
    points = np.tile(cell_type.centre, (len(cell_type.facets), len(turns), len(weights), 1))
    for facet, own in enumerate(cell_type.facets):
        if len(own) == corners:
            points[facet] = blends @ np.array(cell_type.corners)[np.array(own)[turns]]
    points, normals = points.reshape(-1, *points.shape[2:]), cell_type.normals.repeat(len(turns), axis=0)
    return Rule(cell_type, degree, points, np.tile(weights, (len(points), 1)), normals, len(turns))


def piece_rule(mesh: Mesh, small: Array, rule: Rule) -> tuple[Rule, Array]:
    """Return the rule that has the points of some `alike` hanging sides in their larger cells, and their tables."""
    assert mesh.nesting
    (cells, facets), (larger, holding) = (
        np.divmod(own, mesh.sides_per_cell) for own in (small, mesh.opposite.flat[small])
    )
    cell_type, count = mesh.cell_types[mesh.type_index[larger[0]]], len(rule.cell_type.facets[facets[0]])
    turned = np.take_along_axis(
        rule.cell_type.facet_corners[facets], facet_turns(count)[mesh.orientation[cells, facets]], 1
    )
    shares = mesh.nesting.entities.shares_in(
        mesh.cells[larger, : len(cell_type.corners)], mesh.cells[cells[:, None], turned]
    )
    keys = row_keys(
        np.column_stack([holding, (2 * shares @ cell_type.corners).reshape(len(small), -1)]).astype(np.int64)
    )
    _, firsts, tables = np.unique(keys, return_index=True, return_inverse=True)
    points = facet_rule(count, rule.degree)[0] @ shares[firsts] @ cell_type.corners
    normals = cell_type.normals[holding[firsts]] / 2 ** (mesh.dimension - 1)
    return Rule(cell_type, rule.degree, points, np.tile(rule.weights[0], (len(points), 1)), normals), tables


def cell_rules(
    space: Space, extra_degree: int = 0, cells: Array | None = None, for_values: bool = False
) -> Iterator[tuple[Rule, Array]]:
    """Yield each kind's rule with its members among these cells; those are None if they are the whole mesh.

    A rule is exact for the square of a gradient. `for_values` makes it exact for that of a value.
    A deck's elements have one rule for all that they integrate.
    """
    if space.as_listed:
        for element, places in elements_of(space.mesh, cells):
            yield element_rule(element), places if cells is None else cells[places]
        return
    kinds, kind_index = space.kinds
    for index, (cell_type, degree) in enumerate(kinds):
        members = cells
        if len(kinds) > 1:
            members = np.flatnonzero(kind_index == index) if cells is None else cells[kind_index[cells] == index]
        more = REVOLVED_DEGREE if space.revolved else 2 * (for_values and cell_type.is_simplex)
        if members is None or members.size:
            yield rule_in_cell(cell_type, 2 * degree + more + extra_degree), members


def stress_rules(
    space: Space, extra_degree: int = 0, cells: Array | None = None, for_values: bool = False
) -> Iterator[tuple[Rule, Array]]:
    """Do the same for inertia or a prestress, which a deck's elements have at the points of their stress."""
    if not space.as_listed:
        yield from cell_rules(space, extra_degree, cells, for_values)
        return
    for element, places in elements_of(space.mesh, cells):
        yield element_rule(element, of_stress=True), places if cells is None else cells[places]


def node_rules(mesh: Mesh, degree: int, cells: Array | None = None) -> Iterator[tuple[Rule, Array]]:
    """Do the same with the rules at the nodes of this degree."""
    if len(mesh.cell_types) == 1 and cells is None:
        yield rule_at_nodes(mesh.cell_types[0], degree), None
        return
    for cell_type, places in mesh.by_type(cells):
        yield rule_at_nodes(cell_type, degree), places if cells is None else cells[places]


def facet_degree(space: Space, side: int) -> int:
    """Return the degree of a side's rule. Only on an adapted mesh does it differ from the others'."""
    if (mesh := space.mesh).degrees:
        cells = [own // mesh.sides_per_cell for own in (side, mesh.opposite.flat[side]) if own >= 0]
        return 2 * int(space.strain_degrees[mesh.type_index[cells]].max()) + REVOLVED_DEGREE * space.revolved
    return 2 * max(space.degree, *(degree for _, degree in space.kinds[0])) + REVOLVED_DEGREE * space.revolved


def side_rule(space: Space, side: int, extra_degree: int = 0) -> Rule:
    """Return the rule of a side, and of all that are `alike`."""
    cell, facet = divmod(side, space.mesh.sides_per_cell)
    cell_type = space.mesh.cell_types[space.mesh.type_index[cell]]
    return rule_on_facets(cell_type, len(cell_type.facets[facet]), facet_degree(space, side) + extra_degree)


def alike(mesh: Mesh, sides: Array) -> Iterator[Array]:
    """Split sides by their cell's type, their facet's shape, and the type of the cell beyond, if there is one."""
    (cells, facets), beyond = np.divmod(sides, mesh.sides_per_cell), mesh.opposite.ravel()[sides]
    labels = np.where(beyond < 0, 0, 1 + mesh.type_index[beyond // mesh.sides_per_cell])
    for index, (cell_type, places) in enumerate(mesh.by_type(cells)):
        is_quadrilateral = np.array([len(corners) == 4 for corners in cell_type.facets])
        labels[places] += (1 + len(mesh.cell_types)) * (2 * index + is_quadrilateral[facets[places]])
    return (sides[labels == label] for label in np.flatnonzero(np.bincount(labels)))
