"""The block-sparse factorisations, L S L^T with signs S and L U, and their solves for any number of columns.

Each front gathers its children's updates, factors its pivots tile by tile, and leaves an update for its parent. L U
keeps two *sides*, L and the transpose of U, and runs the symmetric kernels on each.
"""

from collections.abc import Callable

from hybridsolve.backend.base import download
from hybridsolve.backend.columns import Scratch, column_lanes
from hybridsolve.backend.kernel import Array, lanes_for
from hybridsolve.direct import solve_kernels
from hybridsolve.direct.analysis import Analysis
from hybridsolve.direct.assembly_kernels import add_updates, balance_rows, diagonal_scales, place_entries
from hybridsolve.direct.pivot_kernels import DEFINITE, GENERAL, factor_diagonal
from hybridsolve.direct.schedule import Batch
from hybridsolve.direct.update_kernels import divide_rows, subtract_columns
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.orderings.graph import inverse

BALANCING_STEPS = 5
PANEL_TILES = 8
"""So many tile columns are finished before they update the front's other pivots, in one deep product."""
SOLVE_TILES = {"cpu": 8, "gpu": 4}
"""One thread or warp solves a triangle of so many tiles."""
PIECES_PER_TILE = 8


class Multifrontal:
    """The factors of diag(left) A diag(right), whose entries are near 1 or less. It never fails: check `pivots`.

    `kind` is how a diagonal tile is factored, and `floor` its least pivot. A symmetric kind reads the lower triangle
    of the reordered matrix.
    """

    def __init__(
        self, matrix: BlockMatrix, analysis: Analysis, kind: int, floor: float, progress: Callable[[float], None]
    ) -> None:
        self.backend, self.analysis, self.kind, self._floor = matrix.backend, analysis, kind, floor
        backend, schedule, tree = self.backend, analysis.schedule, analysis.tree
        sides = [matrix, matrix.transposed()] if kind == GENERAL else [matrix]
        scales = _scales(sides, 0 if kind == DEFINITE else BALANCING_STEPS)
        self.left, self.right = scales[0], scales[-1]
        self._panels = [backend.zeros(analysis.entries) for _ in sides]
        places = backend.upload(inverse(tree.order)), backend.upload(tree.owners()), schedule.fronts, schedule.rows
        for side, left, right, panels in zip(sides, scales, scales[::-1], self._panels, strict=True):
            arguments = *side.arrays, tree.block, left, right, *places, panels
            lanes = lanes_for(side.pattern.mean_length * tree.block)
            backend.launch(place_entries, side.pattern.rows, *arguments, lanes=lanes)
        self._pivots, work = backend.empty(matrix.shape[0]), [backend.empty(schedule.work_entries) for _ in sides]
        schedule.upwards(lambda batch: self._factor(batch, work), progress)
        self.pivots = download(self._pivots)
        """In the factor's order. Those of L U are sizes."""
        self._unknowns, self._loads = Scratch(backend), Scratch(backend)

    def apply(self, x: Array, out: Array) -> Array:
        backend, schedule, size, columns = self.backend, self.analysis.schedule, len(out), out.size // len(out)
        unknowns, loads = self._unknowns.shaped(out.size), self._loads.shaped(max(1, schedule.load_rows * columns))
        order, lanes = (schedule.order, self.analysis.tree.block), column_lanes(columns)
        backend.launch(
            solve_kernels.scale_rows, size, unknowns, x.reshape(-1), *order, self.left, columns, 0, lanes=lanes
        )
        schedule.upwards(lambda batch: self._forward(batch, unknowns, loads, columns))
        if self.kind != GENERAL:
            backend.launch(solve_kernels.apply_signs, size, unknowns, self._pivots, columns, lanes=lanes)
        schedule.downwards(lambda batch: self._backward(batch, unknowns, columns))
        backend.launch(
            solve_kernels.scale_rows, size, out.reshape(-1), unknowns, *order, self.right, columns, 1, lanes=lanes
        )
        return out

    def _factor(self, batch: Batch, work: list[Array]) -> None:
        schedule, fronts, pivots = self.analysis.schedule, self.analysis.schedule.fronts, self._pivots
        sides = list(zip(self._panels, self._panels[::-1], work, work[::-1], strict=True))

        def subtract(first: int, last: int, last_target: int) -> None:
            tile, targets, rows = (0, batch.border_tiles, batch.border_tiles)
            if last_target:
                tile, targets, rows = last, last_target - last, batch.height(last)
            for panels, mirror, own_work, _ in sides:
                arguments = fronts, first, last, last_target, panels, mirror, own_work, pivots
                batch.launch(subtract_columns, tile, targets * rows, targets * rows * (last - first), *arguments)

        for panels, _, own_work, _ in sides:
            arguments = fronts, schedule.children, schedule.relative, panels, own_work
            batch.launch(add_updates, 0, PIECES_PER_TILE * batch.height(0), batch.height(0) ** 2, *arguments)
        for first in range(0, batch.tiles, PANEL_TILES):
            last = min(first + PANEL_TILES, batch.tiles)
            for tile in range(first, last):
                batch.launch(factor_diagonal, tile, None, 10, fronts, tile, self.kind, self._floor, *sides[0], pivots)
                for panels, mirror, _, mirror_work in sides:
                    rows = batch.height(tile)
                    batch.launch(divide_rows, tile, rows, 3 * rows, fronts, tile, panels, mirror, mirror_work, pivots)
                if tile + 1 < last:
                    subtract(tile, tile + 1, last)
            if last < batch.tiles:
                subtract(first, last, batch.tiles)
        if batch.border_tiles:
            subtract(0, batch.tiles, 0)

    def _forward(self, batch: Batch, x: Array, loads: Array, columns: int) -> None:
        schedule, span, across = self.analysis.schedule, SOLVE_TILES[self.backend.name], self._across(columns)
        arguments = schedule.fronts, schedule.children, schedule.relative, x, loads, columns
        batch.launch(solve_kernels.add_loads, 0, batch.height(0), batch.height(0), *arguments)
        for first in range(0, batch.tiles, span):
            shared, rows = (schedule.fronts, first, first + span, self._panels[0], x), batch.height(first)
            depth = min(span, batch.tiles - first)
            batch.launch(solve_kernels.solve_triangle[across], first, None, depth * depth, *shared, columns, 0)
            batch.launch(solve_kernels.subtract_forward[across], first, rows, depth * rows, *shared, loads, columns)

    def _backward(self, batch: Batch, x: Array, columns: int) -> None:
        schedule, span, across = self.analysis.schedule, SOLVE_TILES[self.backend.name], self._across(columns)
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
    scales = [backend.empty(size)] * len(sides)
    backend.launch(diagonal_scales, size, *sides[0].arrays, block, scales[0])
    for _ in range(steps):
        earlier, scales = scales, [backend.empty(size) for _ in sides]
        for side, left, right, out in zip(sides, earlier, earlier[::-1], scales, strict=True):
            backend.launch(balance_rows, size, *side.arrays, block, left, right, out)
    return scales
