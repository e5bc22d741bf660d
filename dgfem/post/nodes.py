"""Arrays over the nodes of every cell, on the device that solved. Cells come in the user's order."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from dgfem.fe.batches import Batch, DeviceMesh
from dgfem.fe.field import DEGENERATE, DISTORTED
from dgfem.fe.pointwise import Point
from dgfem.fe.rules import Rule, node_rules, rule_in_cell
from dgfem.fe.running import Data
from dgfem.fe.space import Space
from dgfem.fe.terms import over_batches, reduce_points, store_points
from dgfem.fe.transfer import Groups
from dgfem.mesh.cell_types import Array, CellType, lagrange_nodes
from dgfem.mesh.mapping import batches
from hybridsolve.facade.backend import choose_backend, download
from hybridsolve.facade.matrices import add_rows
from hybridsolve.facade.settings import Device
from hybridsolve.facade.threads import each_in_threads

Rules = Iterable[tuple[Rule, Array]]
Parts = Callable[[Rules], Iterable[tuple[Batch, Data]]]
"""Makes the batches of some rules, with the data that a function of the point reads."""
OnHost = Callable[[CellType, Array, Array], Array]
"""Gives the same function's (cell, point, component) values at reference points of some cells."""


def in_space(vector: Array) -> Array:
    """Give a vector of symbols three components."""
    return np.append(vector, np.zeros(3 - len(vector), object))


def _position(at: Point) -> Array:
    return in_space(at.position)


def _weight(at: Point) -> list[Any]:
    return [at.weight]


def _determinant_range(at: Point) -> list[Any]:
    return [-at.determinant, at.determinant]


def _squared_remoteness(at: Point) -> Any:
    return (at.position @ at.position) * (at.inverse_jacobian * at.inverse_jacobian).sum()


def node_offsets(space: Space) -> Array:
    """Return where each cell's nodes start, and then their count."""
    if not space.is_ragged:
        return np.arange(len(space.mesh.cells) + 1) * space.nodes_per_cell
    return np.r_[0, np.cumsum(space.node_counts[space.mesh.type_index[space.mesh.given_order]])]


def parted_by_material(nodes: Array, materials: Array, count: int) -> Array:
    """Renumber uses of `count` nodes, given each use's material. In one of its materials, a node keeps its number."""
    owners, numbers = np.empty(count, np.int32), nodes.copy()
    owners[nodes] = materials
    others = np.flatnonzero(owners[nodes] != materials)
    keys = materials[others].astype(np.int64) * count + nodes[others]
    numbers[others] = count + np.unique(keys, return_inverse=True)[1]
    return numbers


class CellNodes:
    """Cell i has the rows `offsets[i]:offsets[i + 1]` of each array. `materials` are by the mesh's own cells."""

    def __init__(self, space: Space, materials: Array, device: Device) -> None:
        self.space, self.materials, self.offsets = space, materials, node_offsets(space)
        self.backend = choose_backend(device)
        self.mesh = DeviceMesh(self.backend, space)

    def parts(self, data: Data) -> Parts:
        return lambda rules: ((self.mesh.in_cells(*kind), data) for kind in rules)

    def points(self) -> Array:
        return self.evaluate(_position, 3, self.parts({}))

    def evaluate(
        self, function: Callable[[Point], Any], width: int, parts: Parts, on_host: OnHost | None = None
    ) -> Array:
        """Return a function's (node, width) values. If it reads a gradient, `on_host` serves the delicate cells."""
        backend, mesh, degree = self.backend, self.space.mesh, self.space.degree
        delicate = self._delicate if on_host else np.empty(0, np.int64)
        out = (backend.zeros if delicate.size else backend.empty)((int(self.offsets[-1]), width))
        others = np.delete(np.arange(len(mesh.cells)), delicate) if delicate.size else None
        firsts = backend.upload(self.firsts)
        for batch, data in parts(node_rules(mesh, degree, others)):
            store_points(function, batch, data, out, firsts)
        for cell_type, places in mesh.by_type(delicate):
            rows = self.firsts[delicate[places], None] + np.arange(len(lagrange_nodes(cell_type, degree)))
            add_rows(backend, out, rows.ravel(), self._on_host(on_host, cell_type, delicate[places]))
        return out

    def largest(self, function: Callable[[Point], Any], parts: Parts) -> float:
        return float(over_batches(function, parts(node_rules(self.space.mesh, self.space.degree)), np.maximum))

    def remoteness(self) -> float:
        """Return the most that a cell's distance from the origin is, in units of its width."""
        mesh = self.space.mesh
        rules = [(rule_in_cell(cell_type, 0), cells) for cell_type, cells in mesh.by_type()]
        return float(over_batches(_squared_remoteness, self.parts({})(rules), np.maximum)) ** 0.5

    def measures(self) -> Array:
        """Return about the volume of each of the mesh's own cells, on the host."""
        mesh = self.space.mesh
        measures = self.backend.empty((len(mesh.cells), 1))
        for cell_type, cells in mesh.by_type():
            reduce_points(_weight, self.mesh.in_cells(rule_in_cell(cell_type, 0), cells), {}, measures, 1)
        return np.abs(download(measures)[:, 0])

    def means(self, values: Array) -> Array:
        """Return the mean of each of the `groups`."""
        return self._members.sums(values, as_means=True)

    @cached_property
    def groups(self) -> Array:
        """For each row, on the host, a number that it shares with the same node in other cells of its material."""
        space = self.space if self.space.continuous else self.space.continuous_space
        order = space.mesh.given_order
        groups = space.cell_nodes.take(order, axis=0).ravel()
        groups = groups[groups >= 0] if space.is_ragged else groups
        if self.materials.min() < self.materials.max():
            groups = parted_by_material(groups, self.materials[order].repeat(np.diff(self.offsets)), space.shared_count)
        return groups

    @cached_property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1

    @cached_property
    def _members(self) -> Groups:
        return Groups(self.backend, self.groups, self.group_count)

    @cached_property
    def firsts(self) -> Array:
        """The first row of each of the mesh's own cells."""
        firsts = np.empty(len(self.offsets) - 1, np.int32)
        firsts[self.space.mesh.given_order] = self.offsets[:-1]
        return firsts

    @cached_property
    def _delicate(self) -> Array:
        """The cells in which `Field.gradients_at` may depart from the gradient at the node."""
        mesh = self.space.mesh
        if self.space.as_listed:  # only on a straight simplex is the gradient what its integration points give
            kinds, kind_index = self.space.kinds
            is_plain = [own.is_simplex and degree < self.space.degree for own, degree in kinds]
            return np.flatnonzero(~np.array(is_plain)[kind_index] | self.space.revolved)
        if mesh.order == 1 and all(cell_type.is_simplex for cell_type in mesh.cell_types):
            return np.empty(0, np.int64)
        is_mended, extremes = mesh.mended and mesh.order == 2, self.backend.empty((len(mesh.cells), 2))
        for kind in node_rules(mesh, 2 if is_mended else self.space.degree):
            reduce_points(_determinant_range, self.mesh.in_cells(*kind), {}, extremes, 0)
        negated_least, largest = download(extremes).T
        return np.flatnonzero(-negated_least < (DISTORTED if is_mended else 10 * DEGENERATE) * largest)

    def _on_host(self, on_host: Any, cell_type: CellType, cells: Array) -> Array:
        reference = lagrange_nodes(cell_type, self.space.degree)
        pieces = batches(cells, 64 * len(reference))
        return np.concatenate(each_in_threads(lambda own: on_host(cell_type, own, reference), pieces))
