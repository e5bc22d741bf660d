"""Which cells to split, and which to raise by a degree.

The fewest cells are taken that hold a share of the error: Dörfler, "A convergent adaptive algorithm for Poisson's
equation", 1996. The decay of a cell's terms decides how: Mavriplis, "Adaptive mesh strategies for the spectral element
method", 1994.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from dgfem.analysis.accuracy.goals import Verdict
from dgfem.analysis.accuracy.norms import TINY, Tails
from dgfem.mesh.cell_types import Array

LEAST_SHARE, MOST_SHARE = 0.4, 0.7
"""Of the error, to be held by the marked cells."""
AIM = 0.5
"""Of the tolerance: what the other cells may keep."""
SMOOTH = 0.27
"""With a faster decay, a higher degree gains more than smaller cells."""


@dataclass(frozen=True, eq=False)
class Marks:
    cells: Array
    """The most pressing first."""
    splits: Array
    """For each, whether it is split or else raised."""

    @classmethod
    def of(cls, verdicts: Iterable[Verdict], tolerance: float, may_raise: Array, may_split: Array) -> "Marks":
        """Each verdict that is near the tolerance or over it counts by its estimate."""
        parts, of_shape, missed, missed_below = np.zeros((4, len(may_raise)))
        urgent, share = np.zeros(len(may_raise), bool), 0.0
        for own in (own for own in verdicts if own.estimate > AIM * tolerance or own.singularity):
            scaled = own.parts * (scale := own.estimate**own.power / (own.parts.sum() + TINY))
            parts, of_shape = parts + scaled, of_shape + scale * own.of_shape
            below = own.tails.missed_below + TINY
            missed, missed_below = missed + scaled * (own.tails.missed / below), missed_below + scaled
            urgent |= own.urgent & (own.estimate > tolerance or bool(own.singularity))
            share = max(share, 1 - (AIM * tolerance / (own.estimate + TINY)) ** own.power)
        is_rough = (Tails(parts, missed, missed_below).decay > SMOOTH) | (2 * of_shape > parts)
        splits = may_split & (is_rough | ~may_raise)
        order = np.lexsort((-parts, ~urgent))
        held = np.cumsum(parts[order]) - parts[order]
        cells = order[urgent[order] | (held < np.clip(share, LEAST_SHARE, MOST_SHARE) * np.sum(parts))]
        cells = cells[(may_split | may_raise)[cells]]
        return cls(cells, splits[cells])

    def first(self, count: int, cells: int) -> tuple[Array, Array]:
        """Return the marks, over all of a mesh's cells, of those to split and to raise among the first so many."""
        split, raised = np.zeros((2, cells), bool)
        split[self.cells[:count]], raised[self.cells[:count]] = self.splits[:count], ~self.splits[:count]
        return split, raised
