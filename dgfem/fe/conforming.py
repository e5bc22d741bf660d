"""The continuous functions on an adapted mesh, whose cells differ in size and in degree.

Each edge and face takes the lowest degree of the cells that touch it or hang on it: the minimum rule of Demkowicz,
"Computing with hp-adaptive finite elements", 2006. Its nodes of that degree are *independent*, unless it hangs.
A cell's other nodes are interpolated from those.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from dgfem.fe.elements import basis_values
from dgfem.mesh.cell_types import Array, lagrange_nodes
from dgfem.mesh.entities import WIDTH, local_entities, node_carriers
from dgfem.mesh.hanging import in_masters
from dgfem.mesh.mesh import Mesh
from dgfem.mesh.topology import number_by_first_use, row_keys

NEGLIGIBLE = 1e-11


class ConformingNodes:
    """The nodes of all cells, each numbered once in `numbers`. `degrees` are by cell type."""

    def __init__(self, mesh: Mesh, degrees: tuple[int, ...]) -> None:
        assert mesh.nesting
        self._mesh, self._entities, by_cell = (
            mesh,
            (entities := mesh.nesting.entities),
            np.array(degrees)[mesh.type_index],
        )
        self._degrees = self._entity_degrees(by_cell)
        # A cell also gets the nodes of each lower degree that one of its edges or faces has.
        own, lower = [], []
        for cell_type, cells in mesh.by_type():
            own.append((cell_type, cells, degree := int(by_cell[cells[0]])))
            shared = entities.numbers[cells, len(cell_type.corners) : len(local_entities(cell_type))]
            found = self._degrees[shared] * ~entities.hang(shared)
            lower += [(cell_type, cells[(found == less).any(axis=1)], less) for less in range(min(degrees), degree)]
        keys = [entities.node_keys(kind, degree, cells, mesh.cells[cells]) for kind, cells, degree in own + lower]
        distinct = np.unique(row_keys(np.concatenate([each.reshape(-1, WIDTH) for each in keys])), return_inverse=True)[
            1
        ]
        labels = np.split(distinct.astype(np.int32), np.cumsum([each[..., 0].size for each in keys])[:-1])
        self.numbers = np.full((len(by_cell), max(each.shape[1] for each in keys[: len(own)])), -1, np.int32)
        for (_, cells, _), found in zip(own, labels, strict=False):
            self.numbers[cells, : len(found) // len(cells)] = found.reshape(len(cells), -1)
        in_order = np.concatenate([self.numbers[self.numbers >= 0], *labels[len(own) :]])
        renumbered, total = np.empty(in_order.max() + 2, np.int32), int(in_order.max()) + 1
        renumbered[in_order], renumbered[-1] = number_by_first_use(in_order.copy(), total).numbers, -1
        self.numbers = renumbered[self.numbers]
        self.count = int(self.numbers.max()) + 1
        self._lattices = {
            degree: np.full(self.numbers.shape, -1, np.int32) for degree in range(min(degrees), max(degrees) + 1)
        }
        self._holders, self._inside, self._is_independent = (
            np.empty(total, int),
            np.empty(total, int),
            np.zeros(total, bool),
        )
        self._reference = np.empty((total, mesh.dimension))
        for (cell_type, cells, degree), each, found in zip(own + lower, keys, labels, strict=True):
            nodes, inside = renumbered[found].reshape(each.shape[:2]), each[..., 0]
            self._lattices[degree][cells, : nodes.shape[1]] = nodes
            self._holders[nodes], self._inside[nodes] = cells[:, None], inside
            self._reference[nodes] = lagrange_nodes(cell_type, degree)
            is_vertex = node_carriers(cell_type, degree) < len(cell_type.corners)
            self._is_independent[nodes[((self._degrees[inside] == degree) | is_vertex) & ~entities.hang(inside)]] = True
        self.holders, self.reference = self._holders[self._is_independent], self._reference[self._is_independent]
        """A cell that has each independent node, and the node's place in it."""

    @cached_property
    def interpolation(self) -> Any:
        """The sparse (node, independent node) weights."""
        mesh, entities, total = self._mesh, self._entities, len(self._holders)
        independent, nodes = np.flatnonzero(self._is_independent), np.flatnonzero(~self._is_independent)
        cells, reference, inside = self._holders[nodes], self._reference[nodes], self._inside[nodes]
        hang = entities.hang(inside)
        cells[hang], reference[hang] = in_masters(mesh, entities, cells[hang], reference[hang], inside[hang])
        degrees, entries = (
            self._degrees[entities.masters[inside]],
            [(np.ones(len(independent)), independent, independent)],
        )
        for cell_type, places in mesh.by_type(cells):
            for degree in np.unique(degrees[places]).tolist():
                own = places[degrees[places] == degree]
                values = basis_values(cell_type, degree, reference[own])
                rows, columns = np.nonzero(np.abs(values) > NEGLIGIBLE)
                entries.append(
                    (values[rows, columns], nodes[own[rows]], self._lattices[degree][cells[own[rows]], columns])
                )
        weights, *where = map(np.concatenate, zip(*entries, strict=True))
        step = scipy.sparse.csr_array((weights, tuple(where)), (total, total))
        matrix = step[: self.count]
        while not self._is_independent[matrix.indices].all():  # from a face to its edges, and so on
            matrix = matrix @ step
        matrix = matrix[:, independent]
        matrix.data[np.abs(matrix.data) <= NEGLIGIBLE] = 0
        matrix.eliminate_zeros()
        return matrix.sorted_indices()

    def _entity_degrees(self, by_cell: Array) -> Array:
        entities, mesh = self._entities, self._mesh
        degrees, exists = np.full(len(entities.masters), by_cell.max()), entities.numbers >= 0
        np.minimum.at(degrees, entities.masters[entities.numbers[exists]], by_cell.repeat(exists.sum(axis=1)))
        for cell_type, cells in mesh.by_type() if mesh.dimension == 3 else ():
            local = local_entities(cell_type)
            pairs = [
                (edge, face)
                for face, around in enumerate(local[:-1])
                for edge, ends in enumerate(local)
                if len(ends) == 2 and set(ends) < set(around)
            ]
            edges, faces = entities.masters[entities.numbers[cells][:, np.transpose(pairs)]].swapaxes(0, 1)
            np.minimum.at(degrees, edges, degrees[faces])
        return degrees


def conforming_nodes(mesh: Mesh, degrees: tuple[int, ...]) -> ConformingNodes:
    """The spaces of one adapted mesh share those of equal degrees."""
    assert mesh.nesting
    if (key := np.array(degrees, np.int8)[mesh.type_index].tobytes()) not in mesh.nesting.numberings:
        mesh.nesting.numberings[key] = ConformingNodes(
            replace(mesh, nesting=replace(mesh.nesting, numberings={})), degrees
        )
    return mesh.nesting.numberings[key]
