"""The continuous functions whose unknowns are at a deck's own nodes.

A serendipity function is a Lagrange function whose values at the centres of faces and cells follow from the others. So
the cells keep their Lagrange nodes, and those that the deck does not list are interpolated. The nodes that only
connections have, such as the reference node of a rigid body, come last, and belong to no cell.
"""

from functools import cached_property
from typing import Any

import numpy as np
import scipy

from dgfem.errors import InputError
from dgfem.fe.deck_elements import elements_of
from dgfem.mesh.cell_types import Array, basis_at_nodes, lagrange_nodes, serendipity_shares
from dgfem.mesh.listed import FREEDOMS, TEMPERATURE, TURN
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.topology import Numbering, node_points


class ListedNodes:
    """It has the members of `ConformingNodes`. A node has a deck's row, and holds displacements or else rotations."""

    def __init__(self, mesh: Mesh, degree: int, numbering: Numbering, is_scalar: bool) -> None:
        listed = mesh.deck
        self._mesh, self._degree, self.numbers, self.count = mesh, degree, numbering.numbers, numbering.count
        rows = np.where(self.numbers < 0, -1, listed.cell_rows[:, : self.numbers.shape[1]])
        self._rows = np.full(self.count + 1, -1)
        self._rows[np.where(rows < 0, -1, self.numbers)] = rows
        self._rows[-1] = -1
        if (differs := self._rows[self.numbers] != rows).any():
            raise InputError(
                f"element {listed.element_numbers[differs.any(axis=1)][0]} shares an edge with another, but not the "
                "middle node on it; give both the same nodes, or join them by *TIE",
                ("mesh",),
            )
        self._independent = np.flatnonzero(self._rows[:-1] >= 0)
        self._places = numbering.last_uses[self._independent]
        extra_rows, extra_turns = np.divmod(np.empty(0, int) if is_scalar else _beyond_cells(mesh), 2)
        self.rows, self.inner_count = np.r_[self._rows[self._independent], extra_rows], len(self._independent)
        self.turns = np.r_[np.zeros(self.inner_count, bool), extra_turns == 1]
        self.holders = np.r_[self._places // self.numbers.shape[1], np.zeros(len(extra_rows), int)]

    @property
    def are_all(self) -> bool:
        """Whether they are just the Lagrange nodes."""
        return self.count == self.inner_count == len(self.rows)

    def at(self, rows: Array, turns: Array = False) -> Array:
        """Return the nodes that hold these rows' displacements or rotations, or -1."""
        return self._by_row[2 * rows + turns]

    @cached_property
    def _by_row(self) -> Array:
        nodes = np.full(2 * len(self._mesh.deck.numbers), -1)
        nodes[2 * self.rows + self.turns] = np.arange(len(self.rows))
        return nodes

    @cached_property
    def points(self) -> Array:
        listed = self._mesh.deck
        beyond = listed.points[self.rows[self.inner_count :], : self._mesh.dimension]
        return np.r_[node_points(self._mesh, self._degree, self._places), beyond]

    @cached_property
    def reference(self) -> Array:
        reference = np.zeros((len(self.rows), self._mesh.dimension))
        for cell_type, nodes in self._mesh.by_type(self.holders[: self.inner_count]):
            reference[nodes] = lagrange_nodes(cell_type, self._degree)[self._places[nodes] % self.numbers.shape[1]]
        return reference

    @cached_property
    def interpolation(self) -> Any:
        """The sparse (Lagrange node, node) weights."""
        entries, is_known = [(np.ones(self.inner_count), self._independent, self._independent)], self._rows >= 0
        for element, cells in elements_of(self._mesh):
            cell_type = element.cell_type
            shares = serendipity_shares(cell_type) if element.degree == 2 else basis_at_nodes(cell_type, 1, 2)[0]
            for local in range(shares.shape[1], len(lagrange_nodes(cell_type, self._degree))):
                nodes, firsts = np.unique(self.numbers[cells, local], return_index=True)
                nodes, firsts, given = nodes[~is_known[nodes]], firsts[~is_known[nodes]], np.flatnonzero(shares[local])
                is_known[nodes], columns = True, self.numbers[cells[firsts, None], given]
                entries.append((np.tile(shares[local, given], len(nodes)), nodes.repeat(len(given)), columns.ravel()))
        weights, nodes, columns = map(np.concatenate, zip(*entries, strict=True))
        return scipy.sparse.csr_array((weights, (nodes, self.at(self._rows[columns]))), (self.count, len(self.rows)))


def _beyond_cells(mesh: Mesh) -> Array:
    """Return twice the row of each further node, plus 1 if it holds rotations."""
    listed = mesh.deck
    if not (connections := listed.connections):
        return np.empty(0, int)
    rows, freedoms = np.divmod(np.union1d(connections.equations.indices, connections.springs.indices), FREEDOMS)
    is_beyond = (freedoms != TEMPERATURE) & ((freedoms >= TURN) | ~listed.is_in_cell[rows])
    return np.unique((2 * rows + (freedoms >= TURN))[is_beyond])
