"""A solution as CalculiX gives it: at a deck's nodes, and at the integration points of its elements.

Variables have CalculiX's names. Vectors have three components, and tensors xx, yy, zz, xy, yz, xz.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dgfem.fe.deck_elements import Element, elements_of
from dgfem.fe.field import Field
from dgfem.fe.points import cell_points
from dgfem.fe.pointwise import Nodal
from dgfem.fe.rules import element_rule
from dgfem.fe.terms import VALUES_PER_BLOCK, Term
from dgfem.mesh.cell_types import Array, lagrange_nodes
from dgfem.mesh.mapping import batches
from dgfem.physics.assumed_strain import ElementCells
from dgfem.physics.loads import Loads
from dgfem.physics.tensors import NORMAL
from dgfem.post.displacement import Displacement
from dgfem.post.nodes import CellNodes
from dgfem.post.recovery import Recovery
from dgfem.post.temperature import Temperature
from dgfem.system.stiffness import Stiffness, StiffnessAndMass
from hybridsolve.facade.backend import download
from hybridsolve.facade.threads import each_in_threads

SECTORS = 180
"""CalculiX solves 2 degrees of a body of revolution, and gives the forces, flows and energies of that sector."""


@dataclass(frozen=True, eq=False)
class DeckValues(ABC):
    system: Stiffness
    field: Field

    @property
    @abstractmethod
    def variables(self) -> tuple[str, ...]: ...

    @abstractmethod
    def at_nodes(self, variable: str) -> Array:
        """Return (row, component) values. Those of the elements are the mean of what each extrapolates."""

    @abstractmethod
    def _in_rule(self, variable: str, element: Element, cells: Array) -> Array:
        """Return (cell, point, component) values at the points of the element's rule."""

    def at_points(self, variable: str, cells: Array) -> Iterator[tuple[Element, Array, Array]]:
        """Yield each element, its places among the cells, and their values at its integration points.

        ELSE and EVOL, the energy and the volume, have one value for each cell.
        """
        for element, places in elements_of(self.field.space.mesh, cells):
            found = []
            for at in cell_points(self.field.space, [(element_rule(element), cells[places])]):
                weights = self._extent * at.weights[..., None]
                if variable in ("ELSE", "EVOL"):
                    density = self._in_rule("ENER", element, at.cells) if variable == "ELSE" else 1.0
                    found.append((weights * density).sum(axis=1, keepdims=True))
                    continue
                values = _in_space(at.points) if variable == "COORD" else self._in_rule(variable, element, at.cells)
                found.append(
                    np.average(values, 1, np.broadcast_to(weights, values.shape), keepdims=True)
                    if element.has_mean_strain
                    else values
                )
            yield element, places, np.concatenate(found)

    @property
    def _extent(self) -> float:
        return _extent_of(self.system)

    def _by_rows(self, nodal: Array) -> Array:
        """Return (node, component) values by the deck's rows. Those of a ROT NODE are rotations."""
        space, listed = self.field.space, self.field.space.mesh.deck
        nodes, values = space.deck_nodes, np.zeros((len(listed.numbers), 1 if space.scalar else 3))
        values[nodes.rows[~nodes.turns], : space.components] = nodal[~nodes.turns]
        is_turn = nodes.turns & np.isin(nodes.rows, listed.rotation_rows)
        values[nodes.rows[is_turn]] = nodal[is_turn] if space.components != 2 else nodal[is_turn, :1] * [0, 0, 1]
        return values

    def _internal_forces(self, more: Iterable[Term] = ()) -> Array:
        """Return the (node, component) forces that hold the cells, less those of some loads."""
        system, space = self.system, self.field.space
        u = Nodal(space, self.field.nodal)
        forces = download(system.vector((term.given(u=u) for term in system.form.cell_terms()), linked=False))
        return (forces - download(system.vector(more, linked=False))).reshape(-1, space.components)

    def _averaged(self, variable: str) -> Array:
        mesh, rows, values = self.field.space.mesh, [], []
        for element, cells in elements_of(mesh):
            count = np.count_nonzero(mesh.deck.cell_rows[cells[0]] >= 0)
            weights = element.extrapolation(lagrange_nodes(element.cell_type, 2)[:count])

            def extrapolated(own: Array, element: Element = element, weights: Array = weights) -> Array:
                return (weights @ self._in_rule(variable, element, own)).reshape(len(own) * len(weights), -1)

            rows.append(mesh.deck.cell_rows[cells, :count].ravel())
            values += each_in_threads(extrapolated, batches(cells, VALUES_PER_BLOCK // 4))
        return self._mean(np.concatenate(rows), np.concatenate(values))

    def _mean(self, rows: Array, values: Array) -> Array:
        count = len(self.field.space.mesh.deck.numbers)
        sums = np.column_stack([np.bincount(rows, column, count) for column in values.T])
        return sums / np.bincount(rows, minlength=count).clip(min=1)[:, None]


@dataclass(frozen=True, eq=False)
class ElasticValues(DeckValues):
    field: Displacement
    unknowns: Array
    """Without the field's offset."""
    loads: Loads | None = None
    applied: Array = 0.0
    """The loads, as connections pass them on."""

    @property
    def variables(self) -> tuple[str, ...]:
        return "U", "RF", "S", "E", "ME", "ENER", "ELSE", "EVOL", "COORD"

    def at_nodes(self, variable: str) -> Array:
        space, offset = self.field.space, self.field.offset
        if variable == "U":
            shift = offset.at(space.holders, space.node_points()[:, None])[:, 0] if offset else 0.0
            return self._by_rows(self.unknowns.reshape(-1, space.components) + shift)
        if variable == "RF":
            return self._extent * self._by_rows(self._external_forces())
        return self._stress if variable == "S" else self._averaged(variable)

    @cached_property
    def _stress(self) -> Array:
        """The device recovers it several times as fast as the host."""
        space, rows = self.field.space, self.field.space.mesh.deck.cell_rows
        nodes = CellNodes(space, self.field.materials.index, self.system.backend.name)
        stress, in_order = download(Recovery(self.field, nodes).stress()), space.mesh.given_order
        rows = rows[in_order][space.cell_nodes[in_order] >= 0]
        return self._mean(rows, stress) if rows.min() >= 0 else self._mean(rows[rows >= 0], stress[rows >= 0])

    def _external_forces(self) -> Array:
        """They are the loads plus the reactions."""
        heating, links = self.field.heating, self.system.problem.links
        forces = self._internal_forces(heating.cell_terms(self.system.form, 0) if heating else ())
        if links:
            forces += (links.springs @ self.unknowns).reshape(forces.shape)
            beyond = slice(self.field.space.deck_nodes.inner_count, None)
            thermal = download(self.system.vector(heating.cell_terms(self.system.form, 0))) if heating else 0.0
            forces[beyond] = (links.spread.T @ forces.ravel() + thermal - download(self.applied)).reshape(forces.shape)[
                beyond
            ]
            for each in self.loads.at_nodes if self.loads else ():
                np.add.at(forces, each.nodes, each.forces)
        return forces

    def _in_rule(self, variable: str, element: Element, cells: Array) -> Array:
        field = self.field
        strain, thermal, stress = field.in_element(ElementCells(field.space, field.materials, element, cells))
        if variable == "ENER":
            return ((strain - thermal) * stress) @ (2 - NORMAL)[:, None] / 2
        return {"S": stress, "E": strain, "ME": strain - thermal}[variable]


@dataclass(frozen=True, eq=False)
class ThermalValues(DeckValues):
    field: Temperature

    @property
    def variables(self) -> tuple[str, ...]:
        return "NT", "RFL", "HFL", "EVOL", "COORD"

    def at_nodes(self, variable: str) -> Array:
        if variable == "NT":
            rows = self.field.space.mesh.deck.cell_rows
            return self._mean(rows[rows >= 0], (self.field.nodal + self.field.levels[:, None, None])[rows >= 0])
        return self._extent * self._by_rows(self._internal_forces()) if variable == "RFL" else self._averaged(variable)

    def _in_rule(self, variable: str, element: Element, cells: Array) -> Array:
        return _in_space(self.field.flux(element.cell_type, cells, element.rule[0]))


def modal_inertia(system: StiffnessAndMass, modes: Array) -> tuple[Array, Array]:
    """Return the (mode, 6) participation in shifts and in turns about the origin, and the 6 masses that can move."""
    space, backend = system.problem.space, system.backend
    points, turns = _in_space(space.node_points()), space.deck_nodes.turns
    motions = np.concatenate([np.broadcast_to(np.eye(3), (len(points), 3, 3)), np.cross(points[:, None], np.eye(3))], 2)
    motions[turns] = np.eye(6)[[3, 4, 5] if space.components == 3 else [5, 0, 0]] * (np.arange(6) > 2)
    motions = np.ascontiguousarray(motions[:, : space.components]).reshape(-1, 6)
    forces = _extent_of(system) * download(system.mass.apply(backend.upload(motions), backend.empty(motions.shape)))
    return modes.T @ forces, (motions * forces).sum(axis=0)


def _extent_of(system: Stiffness) -> float:
    return system.problem.model.thickness / (SECTORS if system.problem.space.revolved else 1)


def _in_space(vectors: Array) -> Array:
    return np.pad(vectors, [(0, 0)] * (vectors.ndim - 1) + [(0, 3 - vectors.shape[-1])])
