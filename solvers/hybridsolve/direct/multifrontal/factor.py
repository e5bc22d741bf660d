"""The block-sparse factorisations, L S L^T with signs S and L U, and their solves for any number of columns.

Each front gathers its children's updates, factors its pivots tile by tile, and leaves an update for its parent. L U
keeps two *sides*, L and the transpose of U, and runs the symmetric kernels on each.

Duff and Reid, "The multifrontal solution of indefinite sparse symmetric linear equations", 1983.
"""

from collections.abc import Callable

import numpy as np

from hybridsolve.backend.base import download
from hybridsolve.backend.columns import Scratch, column_lanes
from hybridsolve.backend.kernel import Array, lanes_for
from hybridsolve.direct.multifrontal import solve_kernels
from hybridsolve.direct.multifrontal.analysis import Analysis
from hybridsolve.direct.multifrontal.assembly_kernels import add_updates, balance_rows, diagonal_scales, place_entries
from hybridsolve.direct.multifrontal.pivot_kernels import DEFINITE, GENERAL, factor_diagonal
from hybridsolve.direct.multifrontal.schedule import Batch, Schedule
from hybridsolve.direct.multifrontal.update_kernels import divide_rows, subtract_columns
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.orderings.graph import inverse

BALANCING_STEPS = 5
PANEL_TILES = 8
"""So many tile columns are finished before they update the front's other pivots, in one deep product."""
SOLVE_TILES = {"cpu": 8, "gpu": 4}
"""One thread or warp solves a triangle of so many tiles."""
PIECES_PER_TILE = 8


class Balanced(BlockMatrix):
    """A matrix whose rows and columns have their best scales already."""


class Multifrontal:
    """The factors of diag(left) A diag(right), whose entries are near 1 or less. It never fails: check `pivots`.

    `kind` is how a diagonal tile is factored, and `floor` its least pivot. A symmetric kind reads the lower triangle
    of the reordered matrix.
    """

    def __init__(
        self, matrix: BlockMatrix, analysis: Analysis, kind: int, floor: float, progress: Callable[[float], None]
    ) -> None:
        self.backend, self.analysis, self.kind, self._floor = matrix.backend, analysis, kind, floor
        backend = self.backend
        sides = [matrix, matrix.transposed()] if kind == GENERAL else [matrix]
        scales = _scales(sides, 0 if kind == DEFINITE else BALANCING_STEPS)
        self.left, self.right = scales[0], scales[-1]
        owners, entries = self._own_fronts()
        places = backend.upload(inverse(analysis.tree.order)), backend.upload(owners)
        self._panels = [
            self._placed(side, left, right, places, entries)
            for side, left, right in zip(sides, scales, scales[::-1], strict=True)
        ]
        self._pivots = backend.empty(matrix.shape[0])
        self._eliminate([backend.empty(self._schedule.work_entries) for _ in sides], progress)
        self.pivots = download(self._pivots)
        """In the factor's order. Those of L U are sizes."""
        self._unknowns, self._loads = Scratch(backend), Scratch(backend)

    def apply(self, x: Array, out: Array) -> Array:
        backend, schedule, size, columns = self.backend, self._schedule, len(out), out.size // len(out)
        unknowns, loads = self._unknowns.shaped(out.size), self._loads.shaped(max(1, schedule.load_rows * columns))
        order, lanes, scale = (
            (schedule.order, self.analysis.tree.block),
            column_lanes(columns),
            solve_kernels.scale_rows,
        )
        backend.launch(scale, size, unknowns, x.reshape(-1), *order, self.left, columns, 0, lanes=lanes)
        self._substitute_forward(unknowns, loads, columns)
        if self.kind != GENERAL:
            backend.launch(solve_kernels.apply_signs, size, unknowns, self._pivots, columns, lanes=lanes)
        self._substitute_backward(unknowns, columns)
        backend.launch(scale, size, out.reshape(-1), unknowns, *order, self.right, columns, 1, lanes=lanes)
        return out

    @property
    def _schedule(self) -> Schedule:
        return self.analysis.schedule

    def _own_fronts(self) -> tuple[Array, int]:
        """Return each node's front, by its place in the order, and the entries of those fronts."""
        return self.analysis.tree.owners(), self.analysis.entries

    def _placed(self, side: BlockMatrix, left: Array, right: Array, places: tuple[Array, Array], entries: int) -> Array:
        """Return new panels that hold the scaled matrix."""
        backend, schedule, tree = self.backend, self._schedule, self.analysis.tree
        panels = backend.zeros(entries)
        arguments = *side.arrays, tree.block, left, right, *places, schedule.fronts, schedule.rows, panels
        lanes = lanes_for(side.pattern.mean_length * tree.block)
        backend.launch(place_entries, side.pattern.rows, *arguments, lanes=lanes)
        return panels

    def _eliminate(self, work: list[Array], progress: Callable[[float], None]) -> None:
        self._schedule.upwards(lambda batch: self._factor(batch, work), progress)

    def _substitute_forward(self, x: Array, loads: Array, columns: int) -> None:
        self._schedule.upwards(lambda batch: self._forward(batch, x, loads, columns))

    def _substitute_backward(self, x: Array, columns: int) -> None:
        self._schedule.downwards(lambda batch: self._backward(batch, x, columns))

    def _factor(self, batch: Batch, work: list[Array]) -> None:
        schedule = self._schedule
        for panels, own_work in zip(self._panels, work, strict=True):
            arguments = schedule.fronts, schedule.children, schedule.relative, panels, own_work
            batch.launch(add_updates, 0, PIECES_PER_TILE * batch.height(0), batch.height(0) ** 2, *arguments)
        self._factor_pivots(batch, work)
        if batch.border_tiles:
            self._subtract(batch, work, 0, batch.tiles, 0)

    def _subtract(self, batch: Batch, work: list[Array], first: int, last: int, last_target: int) -> None:
        tile, targets, rows = (0, batch.border_tiles, batch.border_tiles)
        if last_target:
            tile, targets, rows = last, last_target - last, batch.height(last)
        pieces = (targets + targets % 2) * (rows + rows % 2)
        for panels, mirror, own_work in zip(self._panels, self._panels[::-1], work, strict=True):
            arguments = self._schedule.fronts, first, last, last_target, panels, mirror, own_work, self._pivots
            batch.launch(subtract_columns, tile, pieces, targets * rows * (last - first), *arguments)

    def _factor_pivots(self, batch: Batch, work: list[Array]) -> None:
        fronts, pivots = self._schedule.fronts, self._pivots
        sides = list(zip(self._panels, self._panels[::-1], work, work[::-1], strict=True))
        for first in range(0, batch.tiles, PANEL_TILES):
            last = min(first + PANEL_TILES, batch.tiles)
            for tile in range(first, last):
                batch.launch(factor_diagonal, tile, None, 10, fronts, tile, self.kind, self._floor, *sides[0], pivots)
                for panels, mirror, _, mirror_work in sides:
                    rows = batch.height(tile)
                    batch.launch(divide_rows, tile, rows, 3 * rows, fronts, tile, panels, mirror, mirror_work, pivots)
                if tile + 1 < last:
                    self._subtract(batch, work, tile, tile + 1, last)
            if last < batch.tiles:
                self._subtract(batch, work, first, last, batch.tiles)

    def _forward(self, batch: Batch, x: Array, loads: Array, columns: int) -> None:
        schedule, span, across = self._schedule, SOLVE_TILES[self.backend.name], self._across(columns)
        arguments = schedule.fronts, schedule.children, schedule.relative, x, loads, columns
        batch.launch(solve_kernels.add_loads, 0, batch.height(0), batch.height(0), *arguments)
        for first in range(0, batch.tiles, span):
            shared, rows = (schedule.fronts, first, first + span, self._panels[0], x), batch.height(first)
            depth = min(span, batch.tiles - first)
            batch.launch(solve_kernels.solve_triangle[across], first, None, depth * depth, *shared, columns, 0)
            batch.launch(solve_kernels.subtract_forward[across], first, rows, depth * rows, *shared, loads, columns)

    def _backward(self, batch: Batch, x: Array, columns: int) -> None:
        schedule, span, across = self._schedule, SOLVE_TILES[self.backend.name], self._across(columns)
        subtract, operands = solve_kernels.subtract_backward[across], (self._panels[-1], x, schedule.rows, columns)
        if batch.border_tiles:
            batch.launch(subtract, 0, batch.tiles, batch.tiles * batch.border_tiles, schedule.fronts, 0, 0, *operands)
        for first in reversed(range(0, batch.tiles, span)):
            shared, depth = (schedule.fronts, first, first + span), min(span, batch.tiles - first)
            batch.launch(
                solve_kernels.solve_triangle[across], first, None, depth * depth, *shared, *operands[:2], columns, 1
            )
            if first:
                batch.launch(subtract, first, first, first * depth, *shared, *operands)

    def _across(self, columns: int) -> int:
        return 4 if columns > 8 and self.backend.name == "gpu" else 1


def _scales(sides: list[BlockMatrix], steps: int) -> list[Array]:
    """Scale to a unit diagonal, which makes the pivots independent of units, and then balance by Ruiz's method."""
    backend, size, block = sides[0].backend, sides[0].shape[0], sides[0].block[0]
    if isinstance(sides[0], Balanced):
        return [backend.upload(np.ones(size))] * len(sides)
    scales = [backend.empty(size)] * len(sides)
    backend.launch(diagonal_scales, size, *sides[0].arrays, block, scales[0])
    for _ in range(steps):
        earlier, scales = scales, [backend.empty(size) for _ in sides]
        for side, left, right, out in zip(sides, earlier, earlier[::-1], scales, strict=True):
            backend.launch(balance_rows, size, *side.arrays, block, left, right, out)
    return scales
