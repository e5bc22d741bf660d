"""The arrays from which `apply_cells` works: a few numbers for each cell and facet, and the tables of their rules."""

from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from dgfem.fe.batches import Batch, Side
from dgfem.fe.pointwise import Point
from dgfem.fe.rules import Rule, rule_in_cell, rule_on_facets
from dgfem.fe.running import map_rows
from dgfem.fe.space import Space
from dgfem.fe.symbols import larger
from dgfem.fe.terms import on_device, reduce_points
from dgfem.mesh.cell_types import PYRAMID, Array
from dgfem.physics.interior_penalty import flux_weights, penalty_factors
from dgfem.physics.materials import Medium
from dgfem.physics.weak_form import WeakForm
from dgfem.system.matrix_free.kernels import (
    CELL_FIELDS,
    FACET_FIELDS,
    FACTORS,
    FIRST_NODE,
    JETS,
    MAP_NODES,
    MATERIAL,
    NODES,
    VOLUME_TABLE,
)
from dgfem.system.matrix_free.layout_kernels import list_facets
from hybridsolve.facade.backend import Backend, download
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
        arranged = partial(_for_cpu, np.dtype(precision).itemsize) if backend.name == "cpu" else _for_gpu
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
            for part in (*(arranged(_jets(*basis)) for basis in bases), weights, normals):
                fields.append(end + part.shape[1] * np.arange(count))
                values.append(part.ravel())
                end += part.size
            records.append(np.column_stack(fields).ravel())
        return backend.upload(np.concatenate(records), np.int32), backend.upload(np.concatenate(values), precision)


def _jets(basis: Array, nodes: int) -> Array:
    """Return (table, point, node, jet)."""
    jets = np.zeros((*basis.shape[:2], nodes, JETS))
    jets[..., : basis.shape[2]] = basis[..., :nodes].mT
    return jets


def _for_cpu(size: int, jets: Array) -> Array:
    """A table is (points at once, node, jet, lane), and its last point fills the spare lanes."""
    (count, points, nodes, _), lanes = jets.shape, LANE_BYTES // size
    jets = jets[:, np.arange(-(-points // lanes) * lanes).clip(max=points - 1)]
    return np.moveaxis(jets.reshape(count, -1, lanes, nodes, JETS), 2, -1).reshape(count, -1)


def _for_gpu(jets: Array) -> Array:
    """A table is (node, point, jet), and then (point, node, jet)."""
    return np.hstack([jets.swapaxes(1, 2).reshape(len(jets), -1), jets.reshape(len(jets), -1)])


class Layout:
    """`kernels.py` names the fields of `cells`, `facets`, `factors` and `tables`. A facet is listed from each side."""

    def __init__(self, form: WeakForm, medium: Medium, batches: list[Batch]) -> None:
        self._backend, self._form, space = (backend := form.mesh.backend), form, form.mesh.space
        self._tables, bounds = Tables(space), self._map_bounds()
        affine, (spreads, volumes) = (
            map_rows(backend, _first_half, bounds),
            download(map_rows(backend, _spread, bounds)).T,
        )
        self.cells = self._of_cells(medium, spreads <= AFFINE)
        owners, facets, factors = self._of_facets(batches)
        by_facet = Pattern(backend, Pattern.identity(backend, len(owners)).indptr, owners, len(self.cells))
        by_cell = by_facet.transposed()[0] if len(batches) > 1 else by_facet.room_for_transpose()
        if len(batches) > 1:  # each batch is in the order of its cells
            facets, factors = (gathered(backend, own, by_cell.indices) for own in (facets, factors))
        laws, geometry = backend.upload(medium.flux_tensors(space.mesh.dimension)), form.mesh.geometry
        sizes = volumes.min(), volumes.max(), medium.moduli.min(), medium.moduli.max()
        self.is_isotropic, self.is_in_range = laws.ndim == 2, 1 / WIDEST_RANGE < min(sizes) <= max(sizes) < WIDEST_RANGE
        self._maps = geometry.reshape(-1), geometry[0].size, space.nodes_per_cell
        self._facets, self._reals = (by_cell.indptr, facets.reshape(-1)), (affine, factors, laws)
        self._by_precision: dict[type, tuple[Any, ...]] = {}

    def arguments(self, precision: type) -> tuple[Any, ...]:
        """Return those of the kernel from `cells` to `theta`."""
        if precision not in self._by_precision:
            affine, factors, laws = (self._backend.upload(own.reshape(-1), precision) for own in self._reals)
            of_cells, of_facets = (self.cells.reshape(-1), affine, *self._maps), (*self._facets, factors)
            tables = self._tables.arrays(self._backend, precision)
            self._by_precision[precision] = *of_cells, *of_facets, *tables, laws, self._form.penalty.theta
        return self._by_precision[precision]

    def _map_bounds(self) -> Array:
        """Return each cell's largest values of `_map_entries`, at enough points to tell an affine map."""
        device_mesh, mesh = self._form.mesh, self._form.mesh.space.mesh
        bounds = self._backend.empty((len(mesh.cells), 2 * mesh.dimension**2 + 1))
        for cell_type, cells in mesh.by_type():
            rule = rule_in_cell(cell_type, 2 if cell_type.is_simplex else 2 * mesh.order)
            reduce_points(_map_entries, device_mesh.in_cells(rule, cells), {}, bounds, sums=0)
        return bounds

    def _of_cells(self, medium: Medium, is_affine: Array) -> Array:
        space = self._form.mesh.space
        cells = np.empty((len(is_affine), CELL_FIELDS), np.int32)
        cells[:, FIRST_NODE], cells[:, NODES] = space.cell_offsets[:-1], np.diff(space.cell_offsets)
        cells[:, MATERIAL] = medium.index
        for (side,) in (batch.sides for batch in self._form.mesh.cells()):
            members = download(side.cells)
            cells[members, MAP_NODES] = self._tables.map_nodes(side.rule) * ~is_affine[members]
            cells[members, VOLUME_TABLE] = self._tables.first(side.rule, side)
        return self._backend.upload(cells)

    def _of_facets(self, batches: list[Batch]) -> tuple[Array, Array, Array]:
        """Return each one's own cell, its record and its factors."""
        backend, ends = self._backend, np.cumsum([0, *map(len, batches)]).tolist()
        owners, facets = backend.empty(ends[-1], np.int32), backend.empty((ends[-1], FACET_FIELDS), np.int32)
        factors = backend.empty((ends[-1], FACTORS))
        for batch, (start, stop) in zip(batches, pairwise(ends), strict=True):
            own, other = batch.sides
            rules = *self._between_affine_cells(batch), own.rule, other.rule
            firsts = backend.upload(list(map(self._tables.first, rules, batch.sides * 2)), np.int32)
            arguments = self.cells, own.cells, other.cells, own.tables, other.tables, firsts, facets[start:stop]
            backend.launch(list_facets, len(batch), *arguments)
            nowhere = Rule(own.rule.cell_type, 0, np.zeros((1, 1, 0)), np.ones((1, 1)))
            once = Batch(batch.mesh, (replace(own, rule=nowhere), replace(other, rule=nowhere)))
            owners[start:stop] = own.cells
            factors[start:stop] = on_device(_facet_factors, once, self._form.data).reshape(-1, FACTORS)
        return owners, facets, factors

    def _between_affine_cells(self, batch: Batch) -> list[Rule]:
        """Return each side's rule with the fewest points that is exact there."""
        rules = [side.rule for side in batch.sides]
        degree = 2 * max(batch.mesh.space.degrees[side.type_index] for side in batch.sides)
        if any(not rule.turns or rule.cell_type is PYRAMID for rule in rules):
            return rules
        return [rule_on_facets(rule.cell_type, CORNERS_BY_TURNS[rule.turns], degree) for rule in rules]


def _first_half(bounds: Array) -> Any:
    return bounds[: len(bounds) // 2 + 1]


def _spread(bounds: Array) -> Any:
    """Return by what share the inverse Jacobian varies, and the determinant."""
    highest, determinant, negated = np.split(bounds, [len(bounds) // 2, len(bounds) // 2 + 1])
    return reduce(larger, highest + negated) / reduce(larger, [*highest, *negated]), determinant[0]


def _map_entries(at: Point) -> Any:
    return *at.inverse_jacobian.flat, at.determinant, *(-1.0 * at.inverse_jacobian).flat


def _facet_factors(at: Point) -> Any:
    scales, absolute = penalty_factors(at)
    return *flux_weights(at), *scales, absolute
