"""The block-sparse factorisations on several ranks.

Each rank factors its subtrees as a single process would, and their updates are summed into the top. There the owner
factors a panel and broadcasts it, and every rank updates its own later panels.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from hybridsolve.backend.cpu import compiled
from hybridsolve.backend.kernel import Array
from hybridsolve.direct import tiles
from hybridsolve.direct.analysis import Analysis
from hybridsolve.direct.multifrontal import Multifrontal
from hybridsolve.direct.schedule import Schedule
from hybridsolve.direct.tiles import TILE, trapezoid_size
from hybridsolve.distributed.shares import Panel, Share
from hybridsolve.distributed.team import Team
from hybridsolve.matrices.block import BlockMatrix
from hybridsolve.matrices.pattern import Pattern
from hybridsolve.orderings.graph import inverse


class SharedFronts(Multifrontal):
    """Every rank gives the whole matrix and the whole of `x`, and gets the whole solution."""

    def __init__(
        self, matrix: BlockMatrix, analysis: Analysis, kind: int, floor: float, progress: Callable[[float], None]
    ) -> None:
        self._team: Team = matrix.backend.team
        self._share = Share(analysis, self._team)
        self._firsts = np.array([panel.rows[0] for panel in self._share.panels])
        self._is_own = (self._share.owners >= 0).repeat(analysis.tree.block)
        super().__init__(matrix, analysis, kind, floor, progress)

    @property
    def _schedule(self) -> Schedule:
        return self._share.schedule

    def _placed(self, side: BlockMatrix, left: Array, right: Array, *_: object) -> Array:
        """Only the blocks in this rank's columns are placed."""
        pattern, owners = side.pattern, self._share.owners
        kept = (owners >= 0)[inverse(self._share.tree.order)][pattern.indices]
        indptr = np.r_[0, np.cumsum(kept)][pattern.indptr].astype(np.int32)
        own = BlockMatrix(Pattern(self.backend, indptr, pattern.indices[kept], pattern.columns), side.data[kept])
        return super()._placed(own, left, right, owners, self._share.entries)

    def _eliminate(self, work: list[Array], progress: Callable[[float], None]) -> None:
        self._pivots.fill(0)
        super()._eliminate(work, lambda share: None)
        self._team.add_up(self._pivots)
        for panel in self._share.batches:
            for rectangle in self._rectangles(panel):
                rectangle[...] = _columns(rectangle.reshape(-1), panel.rows.size, panel.width, 0, panel.width)
        self._sum_updates(work)
        work[:] = [np.empty(TILE * TILE) for _ in work]
        with np.errstate(all="ignore"):  # the pivots show an overflow
            for done, panel in enumerate(self._share.panels):
                progress(done / len(self._share.panels))
                self._finish(panel, work)

    def _sum_updates(self, work: list[Array]) -> None:
        owed: dict[Panel, list[tuple[int, int, int]]] = {}
        for root in self._share.roots:
            for panel, first, last in self._reached(self._border(root)):
                owed.setdefault(panel, []).append((root, first, last))
        panels = self._share.panels
        for index in np.flatnonzero(self._team.add_up(np.array([float(panel in owed) for panel in panels]))):
            panel = panels[index]
            for side, memory in enumerate(work):
                own = panel in self._share.batches
                total = self._rectangles(panel)[side] if own else np.zeros((panel.rows.size, panel.width))
                for root, first, last in owed.get(panel, ()):
                    rows, start = self._border(root), self._schedule.fronts[root, tiles.UPDATE]
                    _add(total, panel, rows[first:], 1.0, _columns(memory[start:], rows.size, rows.size, first, last))
                self._team.add_up(total, at=panel.owner)

    def _finish(self, panel: Panel, work: list[Array]) -> None:
        """The message holds the pivots, and each side's rows below them."""
        width, message = panel.width, np.zeros((len(work), 1 + panel.border.size, panel.width))
        if panel in self._share.batches:
            for rectangle in self._rectangles(panel):
                parts = [rectangle[first:, first : first + TILE].flatten() for first in range(0, width, TILE)]
                np.concatenate(parts, out=rectangle.reshape(-1)[: trapezoid_size(panel.rows.size, width)])
            self._factor_pivots(self._share.batches[panel][1], work)
            for side, rectangle in zip(message, self._rectangles(panel), strict=True):
                side[1:] = _columns(rectangle.reshape(-1), panel.rows.size, width, 0, width)[width:]
            message[0, 0] = self._pivots[panel.pivots]
        self._pivots[panel.pivots] = self._team.broadcast(message, panel.owner)[0, 0]
        below, signs = message[:, 1:], np.where(message[0, 0] < 0, -1.0, 1.0)
        for target, first, last in self._reached(panel.border):
            if target in self._share.batches:
                for rectangle, side, mirror in zip(self._rectangles(target), below, below[::-1], strict=True):
                    _add(rectangle, target, panel.border[first:], -1.0, side[first:] @ (signs * mirror[first:last]).T)

    def _substitute_forward(self, x: Array, loads: Array, columns: int) -> None:
        """Each rank sums its own loads on the top's rows, and hands them to a panel's owner in time."""
        rows = x.reshape(-1, columns)
        rows[~self._is_own] = 0
        super()._substitute_forward(x, loads, columns)
        for root in self._share.roots:
            self._hand_over(root, rows, loads)
        for panel in self._share.panels:
            self._team.add_up(rows[panel.pivots], at=panel.owner)
            if panel in self._share.batches:
                place, batch = self._share.batches[panel]
                self._forward(batch, x, loads, columns)
                self._hand_over(place, rows, loads)

    def _substitute_backward(self, x: Array, columns: int) -> None:
        rows = x.reshape(-1, columns)
        for panel in reversed(self._share.panels):
            if panel in self._share.batches:
                self._backward(self._share.batches[panel][1], x, columns)
            self._team.broadcast(rows[panel.pivots], panel.owner)
        super()._substitute_backward(x, columns)
        rows[~self._is_own] = 0
        self._team.add_up(x)

    def _hand_over(self, front: int, rows: Array, loads: Array) -> None:
        border, first = self._border(front), self._schedule.fronts[front, tiles.LOADS]
        rows[border] += loads[first * rows.shape[1] :][: border.size * rows.shape[1]].reshape(-1, rows.shape[1])

    def _border(self, front: int) -> Array:
        first, size = self._schedule.fronts[front, [tiles.ROWS, tiles.BORDER]]
        return self._schedule.rows[first : first + size]

    def _rectangles(self, panel: Panel) -> list[Array]:
        """Until it is factored, a panel is a plain (row, column) array on each side."""
        start = self._schedule.fronts[self._share.batches[panel][0], tiles.PANEL]
        return [side[start : start + panel.rows.size * panel.width].reshape(-1, panel.width) for side in self._panels]

    def _reached(self, rows: Array) -> Iterator[tuple[Panel, int, int]]:
        """Yield each panel that has some of these rows as pivots, with their range."""
        targets: Array = np.searchsorted(self._firsts, rows, side="right") - 1
        for first, last in pairwise(np.flatnonzero(np.diff(targets, prepend=-1, append=-1)).tolist()):
            yield self._share.panels[targets[first]], first, last


def _columns(trapezoid: Array, height: int, columns: int, first: int, last: int) -> Array:
    """Return a range of the columns of a tiled trapezoid, from the row of the first on."""
    out = np.zeros((height - first, last - first))
    for left in range(first - first % TILE, last, TILE):
        width, top = min(TILE, columns - left), max(left, first)
        tile = trapezoid[trapezoid_size(height, left) :][: (height - left) * width].reshape(-1, width)
        out[top - first :, top - first : left + width - first] = tile[top - left :, top - left : last - left]
    return out


def _add(rectangle: Array, panel: Panel, rows: Array, scale: float, update: Array) -> None:
    _scatter(rectangle, np.searchsorted(panel.rows, rows), scale, update)


@compiled
def _scatter(out: Array, places: Array, scale: float, update: Array) -> None:
    """The update's columns are its first rows."""
    for i in range(len(update)):
        row = out[places[i]]
        for j in range(update.shape[1]):
            row[np.uint64(places[j])] += scale * update[i, j]
