"""Which cells to split, and which to raise by a degree.

The fewest cells are taken that hold a share of the error: Dörfler, "A convergent adaptive algorithm for Poisson's
equation", 1996. The decay of a cell's terms decides how: Mavriplis, "Adaptive mesh strategies for the spectral element
method", 1994.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from dgfem.analysis.accuracy.features import at_features, at_thin_supports
from dgfem.analysis.accuracy.goals import Verdict
from dgfem.analysis.accuracy.norms import TINY, Tails
from dgfem.mesh.cell_types import Array
from dgfem.mesh.facets import diameters
from dgfem.mesh.forest import Forest, Leaves
from dgfem.mesh.topology import largest_around
from dgfem.model.model import Accuracy
from dgfem.system.problem import Body

LEAST_SHARE, MOST_SHARE = 0.4, 0.7
"""Of the error, to be held by the marked cells."""
AIM = 0.5
"""Of the tolerance: what the other cells may keep."""
HIGHEST_DEGREE = {2: 6, 3: 4}
DEGREE_STEP = 2
"""The most between cells that touch. The check is continuous, so a much poorer cell hides its neighbours' errors."""
SMOOTH = {2: 0.27, 3: 0.45}
"""By dimension: with a faster decay, a higher degree gains more than smaller cells. In 3D those cost eight times."""
SMALLEST = 2e-9
"""Of a cell's largest coordinate: a smaller cell is not split, since its children would keep too few digits."""


@dataclass(frozen=True, eq=False)
class Marks:
    forest: Forest
    cells: Array
    """Those that change, the most pressing first."""
    split: Array
    """By cell."""
    degrees: Array
    together: Array
    """Marks the cells at supports on lines and points. Refining only some would shift the load onto the others."""

    @classmethod
    def of(cls, verdicts: Iterable[Verdict], accuracy: Accuracy, forest: Forest, body: Body) -> "Marks":
        """Each verdict that is near the tolerance or over it counts by its estimate."""
        leaves, tolerance, dimension = forest.leaves, accuracy.tolerance, forest.root.dimension
        parts, of_shape, missed = np.zeros((3, len(leaves.roots)))
        (watched, misshapen, level), share = np.zeros((3, len(parts)), bool), 0.0
        for own in (own for own in verdicts if own.estimate > AIM * tolerance or own.singularity):
            scaled = own.parts * (scale := own.estimate**own.power / (own.parts.sum() + TINY))
            parts, of_shape = parts + scaled, of_shape + scale * own.of_shape
            missed += scaled * (own.tails.missed / (own.tails.missed_below + TINY))
            if own.estimate > tolerance or own.singularity:
                watched, misshapen, level = watched | own.watched, misshapen | own.misshapen, level | own.level
            share = max(share, 1 - (AIM * tolerance / (own.estimate + TINY)) ** own.power)
        corners = np.where(
            leaves.vertices[..., None] < 0, leaves.nodes[:, :1], leaves.nodes[:, : leaves.vertices.shape[1]]
        )
        may_split = diameters(corners) > SMALLEST * np.abs(corners).max(axis=(1, 2))
        may_raise = (leaves.degrees < HIGHEST_DEGREE[dimension]) & (accuracy.refine == "hp")
        is_near = largest_around(leaves.vertices, watched)
        parts, of_shape, missed = (own * ~is_near for own in (parts, of_shape, missed))  # those are refined anyway
        order = np.argsort(-parts, kind="stable")
        is_marked = np.empty(len(parts), bool)
        is_marked[order] = (
            np.cumsum(parts[order]) - parts[order] < np.clip(share, LEAST_SHARE, MOST_SHARE) * parts.sum()
        )
        is_rough = at_features(body, forest) & (Tails(parts, missed, parts).decay > SMOOTH[dimension]) | (
            2 * of_shape > parts
        )
        split = is_marked & may_split & (is_rough | ~may_raise)
        degrees = leaves.degrees + (is_marked & may_raise & ~split)
        if watched.any():
            near_split, near_degrees = _evenly(leaves, watched, misshapen | ~may_raise)
            split, degrees = np.where(is_near, near_split & may_split, split), np.where(is_near, near_degrees, degrees)
            degrees = np.maximum(degrees, largest_around(leaves.vertices, level) * degrees[watched].max())
        order = np.lexsort((-parts, ~is_near))
        return cls(forest, order[(split | (degrees > leaves.degrees))[order]], split, degrees, at_thin_supports(body))

    def first(self, count: int) -> tuple[Array, Array]:
        """Return the cells to split and all cells' degrees, if only the first so many change."""
        is_taken = np.bincount(self.cells[:count], minlength=len(self.split)) > 0
        degrees: Array = np.where(is_taken, self.degrees, self.forest.leaves.degrees)
        for _ in range(degrees.max() // DEGREE_STEP):
            degrees = np.maximum(degrees, largest_around(self.forest.leaves.vertices, degrees) - DEGREE_STEP)
        split = self.forest.closure(self.split & is_taken)
        split[self.together], degrees[self.together] = split[self.together].any(), degrees[self.together].max(initial=0)
        return split, degrees


def _evenly(leaves: Leaves, watched: Array, must_split: Array) -> tuple[Array, Array]:
    """Return the splits and degrees that refine the watched cells together with all that touch them.

    A cell takes up the kinks of a poorer neighbour's displacement, and the richer it is, the sharper the false stress
    that it shows there. So a watched cell that has a poorer neighbour only waits for that to catch up.
    """

    def least(values: Array) -> Array:
        return -largest_around(leaves.vertices, -values)

    leads = watched & ((least(leaves.degrees) < leaves.degrees) | (least(leaves.levels) < leaves.levels))
    wanted_levels = leaves.levels + (~leads & must_split)
    wanted_degrees = leaves.degrees + (~leads & ~must_split)
    levels, lowest = (largest_around(leaves.vertices, own * watched) for own in (wanted_levels, wanted_degrees))
    return leaves.levels < levels, np.maximum(leaves.degrees, lowest)
