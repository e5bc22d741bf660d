"""Batches: cells, or facets, that have one shape and one rule. A term is integrated over a batch."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dgfem.fe import kernels
from dgfem.fe.rules import Rule, alike, cell_rules, piece_rule, side_rule
from dgfem.fe.space import Space
from dgfem.fe.tie_points import TiePoints, tie_quadrature
from dgfem.mesh.cell_types import Array
from dgfem.mesh.hanging import hanging_cells, hanging_sides
from dgfem.mesh.seams import tied_cells
from dgfem.mesh.topology import joined_ranges
from hybridsolve.facade.backend import Backend, download
from hybridsolve.facade.matrices import Pattern, gathered


@dataclass(frozen=True, eq=False)
class Side:
    """For each item of a batch, on the device: its cell, its table in the rule, and its row of `PerSide` data."""

    rule: Rule
    cells: Array
    tables: Array
    members: Array
    type_index: int = 0
    """That of its cells, where it tells their degree."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Cells or boundary facets have one side, and facets between cells have two, whose points coincide or face
    each other across a tie's gap.

    A term adds only to the rows of the first side's cells, so that no two threads write to one place. A facet between
    cells is therefore listed once from each of them, and the items of one cell follow each other. Nothing here needs
    facets to conform: a rule may have a table for each item.
    """

    mesh: "DeviceMesh"
    sides: tuple[Side, ...]

    def __len__(self) -> int:
        return len(self.sides[0].cells)

    @property
    def points(self) -> int:
        return int(self.sides[0].rule.weights.shape[1])

    def in_marked(self, marks: Array) -> "Batch":
        """Return the items whose first cells have a mark in a device array."""
        backend = self.mesh.backend
        items = np.flatnonzero(download(gathered(backend, marks, self.sides[0].cells)))

        def some(side: Side) -> Side:
            kept = {name: gathered(backend, getattr(side, name), items) for name in ("cells", "tables", "members")}
            return replace(side, **kept)

        return Batch(self.mesh, tuple(map(some, self.sides)))


class DeviceMesh:
    """A space's mesh on a device. It makes the batches of conforming cells and facets, with that space's rules."""

    def __init__(self, backend: Backend, space: Space) -> None:
        self.backend, self.space, self._mesh = backend, space, space.mesh
        self.geometry = backend.upload(space.mesh.geometry)
        self._orientation = backend.upload(space.mesh.orientation.ravel())

    def cells(self, extra_degree: int = 0, cells: Array | None = None, for_values: bool = False) -> list[Batch]:
        """Return batches of all cells, or of these, with the rules of `cell_rules`."""
        return [self.in_cells(*kind) for kind in cell_rules(self.space, extra_degree, cells, for_values)]

    def in_cells(self, rule: Rule, cells: Array | None) -> Batch:
        return Batch(self, (self._side(rule, cells),))

    def on_sides(self, sides: Array, extra_degree: int = 0, paired: bool = False) -> Batch:
        """Return the batch of sorted sides that are `alike`: by themselves, or `paired` with their opposites."""
        lists = [sides, self._mesh.opposite.ravel()[sides]] if paired else [sides]
        return Batch(self, tuple(self._side(side_rule(self.space, own[0], extra_degree), own) for own in lists))

    def all_sides(self, cells: Array | None = None) -> list[Batch]:
        """Return batches of every side by itself, or of every side of these sorted cells."""
        if self._is_uniform and cells is None:
            return [Batch(self, (self._side(side_rule(self.space, 0), None),))]
        mesh, cells = self._mesh, np.arange(len(self._mesh.cells)) if cells is None else cells
        counts = np.array([len(kind.facets) for kind in mesh.cell_types])[mesh.type_index[cells]]
        sides = joined_ranges(cells * mesh.sides_per_cell, cells * mesh.sides_per_cell + counts)
        return [self.on_sides(own) for own in alike(mesh, sides)]

    def interior_facets(self, without: Array) -> list[Batch]:
        """Return batches of the facets between cells, but not those of these sides."""
        if not self._is_uniform or (self._mesh.opposite.ravel()[without] >= 0).any():
            sides = self.conforming_sides(without)
            return [self.on_sides(own, paired=True) for own in alike(self._mesh, sides)] + self.hanging_facets
        # Listing millions of sides on the host would take a GPU longer than assembling them.
        beyond = Pattern.from_table(self.backend, self._opposite, self._opposite.size).indices
        lists = gathered(self.backend, self._opposite.reshape(-1), beyond), beyond
        return [Batch(self, tuple(self._side(side_rule(self.space, 0), own) for own in lists))] if beyond.size else []

    def conforming_sides(self, without: Array) -> Array:
        """Return the sides that match one of another cell, but not these."""
        is_inner = self._mesh.opposite.ravel() >= 0
        is_inner[without] = is_inner[hanging_sides(self._mesh)] = False
        return np.flatnonzero(is_inner)

    @cached_property
    def hanging_facets(self) -> list[Batch]:
        """Each piece has the points of its small cell's facet. It is listed once from either cell."""
        mesh, batches = self._mesh, []
        for small in alike(mesh, hanging_sides(mesh)[:, 0]):
            rule, large = side_rule(self.space, small[0]), mesh.opposite.ravel()[small]
            on_large, tables = piece_rule(mesh, small, rule)
            for order, sense in ((slice(None), 1), (np.argsort(large, kind="stable"), -1)):
                both = self._side(rule, small[order]), self._tabled(on_large, large[order], tables[order])
                batches.append(Batch(self, both[::sense]))
        return batches

    @cached_property
    def tie_points(self) -> list[TiePoints]:
        return tie_quadrature(self.space)

    def on_tie(self, at: TiePoints) -> Batch:
        return Batch(self, tuple(self._tabled(*own, at.tables) for own in zip(at.rules, at.sides.T, strict=True)))

    def neighbours(self) -> Pattern:
        """Return each cell's neighbours, the cells that it is tied to, and itself."""
        cells, facets = self._opposite.shape
        conforming = Pattern.from_table(self.backend, self._opposite, cells, facets, diagonal=True)
        return conforming.with_entries(*np.c_[tied_cells(self._mesh), hanging_cells(self._mesh)])

    @cached_property
    def _opposite(self) -> Array:
        return self.backend.upload(self._mesh.opposite)

    @property
    def _is_uniform(self) -> bool:
        shapes = {(kind, len(corners)) for kind in self._mesh.cell_types for corners in kind.facets}
        return len(shapes) == 1 and not self._mesh.nesting

    def _tabled(self, rule: Rule, sides: Array, tables: Array) -> Side:
        cells = sides // self._mesh.sides_per_cell
        on_device = [self.backend.upload(own, np.int32) for own in (cells, tables, sides)]
        return Side(rule, on_device[0], on_device[1], on_device[2], int(self._mesh.type_index[cells[0]]))

    def _side(self, rule: Rule, listed: Array | None) -> Side:
        backend, facets = self.backend, self._mesh.sides_per_cell if rule.turns else 1
        count = len(self._mesh.cells) * facets if listed is None else len(listed)
        members = backend.empty(count, np.int32) if listed is None else backend.upload(listed, np.int32)
        cells, tables = backend.empty(count, np.int32), backend.empty(count, np.int32)
        given = int(listed is not None), members, facets, rule.turns, self._orientation
        backend.launch(kernels.locate, count, *given, cells, tables)
        first = listed[0] // facets if self._mesh.nesting and listed is not None and len(listed) else 0
        return Side(rule, cells, tables, members, int(self._mesh.type_index[first]))
