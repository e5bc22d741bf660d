"""The arrays from which `apply_cells` works: a few numbers for each cell and facet, and the tables of their rules."""

from dataclasses import replace
from typing import Any

import numpy as np

from dgfem.fe.batches import Batch, Side
from dgfem.fe.pointwise import Point
from dgfem.fe.rules import Rule, rule_in_cell, rule_on_facets
from dgfem.fe.space import Space
from dgfem.fe.terms import on_device, reduce_points
from dgfem.mesh.cell_types import PYRAMID, Array
from dgfem.physics.interior_penalty import flux_weights, penalty_factors
from dgfem.physics.materials import Medium
from dgfem.physics.weak_form import WeakForm
from dgfem.system.matrix_free.kernels import CELL_FIELDS, FACET_FIELDS, FACTORS, JETS, MAP_NODES, VOLUME_TABLE
from hybridsolve.facade.backend import Backend
from hybridsolve.facade.lanes import LANE_BYTES
from hybridsolve.facade.matrices import Pattern, gathered

AFFINE = 1e-11
"""A cell whose inverse Jacobian varies by a smaller share keeps that matrix, and needs fewer points on its facets."""
WIDEST_RANGE = 1e22
"""Of the moduli and the cells' volumes, for sums in single precision."""
ALIGNMENT = 8
CORNERS_BY_TURNS = {2: 2, 6: 3, 8: 4}


class Tables:
    """Each table of a rule, with an element's basis and that of the cell maps at its points."""

    def __init__(self, space: Space) -> None:
        self._space, self._maps = space, Space(space.mesh, space.mesh.order, continuous=False).uniform
        self._firsts: dict[tuple[Rule, int], int] = {}

    def first(self, rule: Rule, side: Side) -> int:
        """Return the number of a rule's first table, for the element of a side's cells."""
        count = sum(len(own.weights) for own, _ in self._firsts)
        return self._firsts.setdefault((rule, self._space.degrees[side.type_index]), count)

    def map_nodes(self, rule: Rule) -> int:
        return rule.basis(self._maps)[1]

    def arrays(self, backend: Backend, precision: type) -> tuple[Array, Array]:
        """Return the kernel's `tables` and `values`."""
        lanes = LANE_BYTES // np.dtype(precision).itemsize if backend.name == "cpu" else 0
        records, values, end = [], [], 0
        for rule, degree in self._firsts:
            (count, points), bases = (
                rule.weights.shape,
                (rule.basis(self._space.of_degree(degree)), rule.basis(self._maps)),
            )
            weights, normals = np.zeros((count, -(-points // ALIGNMENT) * ALIGNMENT)), np.zeros((count, ALIGNMENT))
            weights[:, :points] = rule.weights
            if rule.normals is not None:
                normals[:, : rule.normals.shape[1]] = rule.normals
            fields = [np.full(count, points)]
            for part in (*(_arranged(*basis, lanes) for basis in bases), weights, normals):
                fields.append(end + part.shape[1] * np.arange(count))
                values.append(part.ravel())
                end += part.size
            records.append(np.column_stack(fields).ravel())
        return backend.upload(np.concatenate(records), np.int32), backend.upload(np.concatenate(values), precision)


def _arranged(basis: Array, nodes: int, lanes: int) -> Array:
    """The CPU reads (points at once, node, jet, lane), and a last point fills the spare lanes. The GPU has none."""
    count, points, given, _ = basis.shape
    jets = np.zeros((count, points, nodes, JETS))
    jets[..., :given] = basis[..., :nodes].mT
    if not lanes:
        return np.c_[jets.swapaxes(1, 2).reshape(count, -1), jets.reshape(count, -1)]
    jets = jets[:, np.arange(-(-points // lanes) * lanes).clip(max=points - 1)]
    return np.moveaxis(jets.reshape(count, -1, lanes, nodes, JETS), 2, -1).reshape(count, -1)


class Layout:
    """`kernels.py` names the fields of `cells`, `facets`, `factors` and `tables`. A facet is listed from each side."""

    def __init__(self, form: WeakForm, medium: Medium, facets: list[Batch]) -> None:
        self._backend, self._form, space = (backend := form.mesh.backend), form, form.mesh.space
        self._tables, count, xp = Tables(space), len(space.mesh.cells), backend.xp
        self._cells, affine = self._of_cells()
        parts = [
            [backend.empty(0, np.int32)],
            [backend.empty((0, FACET_FIELDS), np.int32)],
            [backend.empty((0, FACTORS))],
        ]
        for batch in facets:
            for joined, own in zip(parts, self._of_facets(batch), strict=True):
                joined.append(own)
        owners, listed, factors = (own[-1] if len(own) <= 2 else xp.concatenate(own) for own in parts)
        by_cell = Pattern.from_table(backend, owners.reshape(-1, 1), count).transposed()[0]
        if len(facets) > 1:
            listed, factors = (gathered(backend, own, by_cell.indices) for own in (listed, factors))
        laws, geometry = backend.upload(medium.flux_tensors(space.mesh.dimension)), form.mesh.geometry
        self.is_isotropic, self._by_precision = laws.ndim == 2, dict[type, tuple[Any, ...]]()
        sizes = [
            float(own) for own in (affine[:, -1].min(), affine[:, -1].max(), medium.moduli.min(), medium.moduli.max())
        ]
        self.is_in_range = 1 / WIDEST_RANGE < min(sizes) <= max(sizes) < WIDEST_RANGE
        self._maps = geometry.reshape(-1), geometry[0].size, space.nodes_per_cell
        self._facets, self._reals = (by_cell.indptr, listed.reshape(-1)), (affine, factors, laws)

    def arguments(self, precision: type) -> tuple[Any, ...]:
        """Return those of the kernel from `cells` to `theta`."""
        if precision not in self._by_precision:
            affine, factors, laws = (own.reshape(-1).astype(precision, copy=False) for own in self._reals)
            of_cells, of_facets = (self._cells.reshape(-1), affine, *self._maps), (*self._facets, factors)
            tables = self._tables.arrays(self._backend, precision)
            self._by_precision[precision] = *of_cells, *of_facets, *tables, laws, self._form.penalty.theta
        return self._by_precision[precision]

    def _of_cells(self) -> tuple[Array, Array]:
        backend, mesh, space = self._backend, self._form.mesh, self._form.mesh.space
        count, entries, xp = len(space.mesh.cells), space.mesh.dimension**2, backend.xp
        cells, bounds = backend.empty((count, CELL_FIELDS), np.int32), backend.empty((count, 2 * entries + 1))
        offsets = backend.upload(space.cell_offsets, np.int32)
        cells[:, 0], cells[:, 1], cells[:, 2] = offsets[:-1], offsets[1:] - offsets[:-1], self._form.cell_materials
        for batch in mesh.cells():
            side, cell_type = batch.sides[0], batch.sides[0].rule.cell_type
            cells[side.cells, MAP_NODES] = self._tables.map_nodes(side.rule)
            cells[side.cells, VOLUME_TABLE] = self._tables.first(side.rule, side)
            probing = rule_in_cell(cell_type, 2 if cell_type.is_simplex else 2 * space.mesh.order)
            reduce_points(_map_bounds, Batch(mesh, (replace(side, rule=probing),)), {}, bounds, sums=0)
        highest, lowest = bounds[:, :entries], bounds[:, entries + 1 :]
        cells[:, MAP_NODES] *= (highest + lowest).max(axis=1) > AFFINE * xp.abs(highest).max(axis=1)
        return cells, xp.ascontiguousarray(bounds[:, : entries + 1])

    def _of_facets(self, batch: Batch) -> tuple[Array, Array, Array]:
        xp, sides, space = self._backend.xp, batch.sides, batch.mesh.space
        firsts: list[Any] = [self._tables.first(side.rule, side) for side in sides]
        degree = 2 * max(space.degrees[side.type_index] for side in sides)
        if all(
            own.turns and own.degree > degree and own.cell_type is not PYRAMID for own in (side.rule for side in sides)
        ):
            is_curved = (self._cells[sides[0].cells, MAP_NODES] + self._cells[sides[1].cells, MAP_NODES]) > 0
            for index, side in enumerate(sides):
                exact = rule_on_facets(side.rule.cell_type, CORNERS_BY_TURNS[side.rule.turns], degree)
                firsts[index] = xp.where(is_curved, np.int32(firsts[index]), np.int32(self._tables.first(exact, side)))
        listed = xp.stack([sides[1].cells, sides[0].tables + firsts[0], sides[1].tables + firsts[1]], axis=1)
        nowhere = Rule(sides[0].rule.cell_type, 0, np.zeros((1, 1, 0)), np.ones((1, 1)))
        once = Batch(batch.mesh, tuple(replace(side, rule=nowhere) for side in sides))
        return sides[0].cells, listed, on_device(_facet_factors, once, self._form.data)[:, 0]


def _map_bounds(at: Point) -> Any:
    return *at.inverse_jacobian.flat, at.determinant, *(-1.0 * at.inverse_jacobian).flat


def _facet_factors(at: Point) -> Any:
    scales, absolute = penalty_factors(at)
    return *flux_weights(at), *scales, absolute
