"""Supports, forces and temperatures that a table gives at a deck's own nodes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from dgfem.errors import InputError
from dgfem.fe.deck_elements import elements_of
from dgfem.fe.field import Field
from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array, basis_at_nodes, lagrange_nodes, serendipity_shares
from dgfem.mesh.listed import Listed
from dgfem.mesh.mapping import interpolate
from dgfem.mesh.mesh import Mesh
from dgfem.model.conditions import Condition
from dgfem.physics.concentrated_loads import Concentrated
from dgfem.physics.dirichlet import PARALLEL, DirichletCondition
from dgfem.physics.resultants import resultants
from dgfem.physics.selection import NOWHERE


@dataclass(frozen=True, eq=False)
class NodeTable:
    """Values along (entry, component) directions at the deck's rows. In 2D a rotation's direction is the first."""

    rows: Array
    turns: Array
    directions: Array
    values: Array

    @classmethod
    def of(cls, condition: Condition, mesh: Mesh, components: int) -> "NodeTable":
        """A plane body is held out of its plane anyway, so zeros in those directions are left out."""
        table, key = condition.value, condition.value_key
        listed = mesh.deck
        rows, values = listed.rows_of(table[:, 0], key), table[:, -1]
        if table.shape[1] == 2:
            return cls(rows, np.zeros(len(rows), bool), np.ones((len(rows), 1)), values)
        turns, vectors = listed.directions(rows, table[:, 1].astype(int))
        if components == 2:
            vectors = np.where(turns[:, None], vectors[:, 2:] * [1, 0], vectors[:, :2])
        lengths = np.linalg.norm(vectors, axis=1)
        if (leaves := (lengths < 1 - PARALLEL) & ((lengths > PARALLEL) | (values != 0))).any():
            node, direction = table[leaves][0, :2]
            raise InputError(f"direction {direction:.0f} of node {node:.0f} leaves the plane; remove it", key)
        return cls(rows, turns, vectors, values)[lengths > PARALLEL]

    def __getitem__(self, which: Array) -> "NodeTable":
        return NodeTable(*(column[which] for column in vars(self).values()))

    def in_cells(self, listed: Listed) -> Array:
        return listed.is_in_cell[self.rows] & ~self.turns


def uses(mesh: Mesh, rows: Array) -> tuple[Array, Array, Array]:
    """Return the cells that have any of these rows, the node that it is in each, and its place among the rows."""
    cells, nodes = np.nonzero(np.isin(mesh.deck.cell_rows, rows))
    found, order = mesh.deck.cell_rows[cells, nodes], np.argsort(rows, kind="stable")
    starts, ends = (np.searchsorted(rows[order], found, side) for side in ("left", "right"))
    counts = ends - starts
    places = order[np.arange(counts.sum()) - (np.cumsum(counts) - counts - starts).repeat(counts)]
    return cells.repeat(counts), nodes.repeat(counts), places


def _located(mesh: Mesh, cells: Array, nodes: Array) -> tuple[Array, Array]:
    """Return the reference and the real coordinates of the cells' nodes."""
    reference = np.empty((len(cells), mesh.dimension))
    for cell_type, places in mesh.by_type(cells):
        reference[places] = lagrange_nodes(cell_type, 2)[nodes[places]]
    return reference, mesh.geometry[cells, nodes]


def _places(mesh: Mesh, cells: Array, nodes: Array) -> tuple[Array, Array]:
    """Return the vertices among the cells' nodes, and the (k, 2) ends of the edges that have the others."""
    ends = np.empty((len(cells), 2), np.int64)
    for cell_type, places in mesh.by_type(cells):
        local = np.array([*((k, k) for k in range(len(cell_type.corners))), *cell_type.edges])
        ends[places] = mesh.cells[cells[places, None], local[nodes[places]]]
    ends = np.unique(np.sort(ends, axis=1), axis=0)
    return ends[ends[:, 0] == ends[:, 1], 0], ends[ends[:, 0] < ends[:, 1]]


@dataclass(frozen=True, eq=False)
class NodalCondition(DirichletCondition):
    """Its `value` is the largest of the table's, and its `places` are the table's nodes in the cells."""

    table: NodeTable = field(kw_only=True)

    @classmethod
    def of(cls, index: int, support: Condition, space: Space) -> "NodalCondition":
        mesh, table = space.mesh, NodeTable.of(support, space.mesh, space.components)
        vertices, middles = _places(mesh, *uses(mesh, table.rows[~table.turns])[:2])
        places, largest = replace(NOWHERE, vertices=vertices, middles=middles), np.abs(table.values).max(initial=0)
        return cls(index, 0, float(largest), places, support.value_key, space.components, table=table)

    def held(self, space: Space, number: Callable[[Array], Array], independent: bool) -> tuple[Array, Array, NodeTable]:
        """Return the nodes that a space has of the table's, their points, and their entries."""
        mesh, table = space.mesh, self.table
        if independent and (listed := space.listed_nodes):
            nodes = listed.at(table.rows, table.turns)
            return nodes[nodes >= 0], listed.points[nodes[nodes >= 0]], table[nodes >= 0]
        table = table[~table.turns]
        cells, local, entries = uses(mesh, table.rows)
        exists = local < space.node_counts[mesh.type_index[cells]]
        cells, local, entries = cells[exists], local[exists], entries[exists]
        nodes = number(cells)[np.arange(len(cells)), local]
        firsts = np.unique(np.c_[nodes, entries], axis=0, return_index=True)[1]
        return nodes[firsts], mesh.geometry[cells[firsts], local[firsts]], table[entries[firsts]]


@dataclass(frozen=True, eq=False)
class NodalForces:
    """A table's forces on the nodes of cells, and its (k, component) `forces` on the `nodes` that connections have."""

    on_cells: Concentrated
    nodes: Array
    forces: Array
    resultant: Array
    """Of the latter."""

    @classmethod
    def of(cls, load: Condition, space: Space, thickness: float) -> "NodalForces":
        mesh, table = space.mesh, NodeTable.of(load, space.mesh, space.components)
        table = table[table.values != 0]
        inner, outer = table[table.in_cells(mesh.deck)], table[~table.in_cells(mesh.deck)]
        cells, local, entries = uses(mesh, inner.rows)
        shares = inner.values[entries] / np.bincount(entries)[entries] / thickness
        vertices, middles = _places(mesh, cells, local)
        places = replace(NOWHERE, vertices=np.union1d(vertices, middles))
        on_cells = Concentrated(
            places, cells, *_located(mesh, cells, local), inner.directions[entries] * shares[:, None]
        )
        listed, forces = space.listed_nodes, outer.directions * outer.values[:, None] / thickness
        nodes = listed.at(outer.rows, outer.turns) if listed else np.full(len(forces), -1)
        if (nodes < 0).any():
            first = (nodes < 0).argmax()
            what = "takes no moment" if outer.turns[first] else "belongs to no element and to no connection"
            message = f"node {mesh.deck.numbers[outer.rows[first]]} {what}, so its load would be lost; remove it"
            raise InputError(message, load.value_key)
        points = mesh.deck.points[outer.rows, : mesh.dimension]
        return cls(on_cells, nodes, forces, resultants(points, forces, outer.turns).sum(axis=0))


def nodal_rise(load: Condition, space: Space) -> Field:
    """Return the change of temperature that a table gives. It is 0 at the other nodes."""
    mesh, table = space.mesh, NodeTable.of(load, space.mesh, 1)
    listed = mesh.deck
    by_row = np.bincount(table.rows, table.values, len(listed.numbers))
    nodal = np.zeros((len(mesh.cells), space.nodes_per_cell, 1))
    for element, cells in elements_of(mesh):
        cell_type = element.cell_type
        shares = serendipity_shares(cell_type) if element.degree == 2 else basis_at_nodes(cell_type, 1, space.degree)[0]
        nodal[cells, : len(shares)] = interpolate(shares, by_row[listed.cell_rows[cells, : shares.shape[1]], None])
    return Field(replace(space, scalar=True), nodal)
