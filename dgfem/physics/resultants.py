"""Resultants: the total force of many forces, followed by their moment about the origin, which is one number in 2D.

The forces of a scalar field, such as flows of heat, have no moment.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dgfem.fe.space import Space
from dgfem.mesh.cell_types import Array

CANCELLED = 1e-6
"""Forces whose resultant is this small beside their sizes cancel, as an interference fit's do."""
NEGLIGIBLE_LOAD, UNBALANCED = 1e-12, 0.1


def resultants(points: Array, forces: Array, are_moments: Array | None = None) -> Array:
    """Return that of each (..., axis) force by itself, with the force's size as a last entry, so that sums keep it."""
    if are_moments is not None and are_moments.any():
        each, count = resultants(points, forces * ~are_moments[:, None]), 3 if points.shape[-1] == 3 else 1
        each[are_moments, -1 - count : -1] = forces[are_moments, :count]
        return each
    if forces.shape[-1] == 1:
        moments = forces[..., :0]
    elif points.shape[-1] == 3:
        moments = np.cross(points, forces)
    else:
        moments = points[..., :1] * forces[..., 1:] - points[..., 1:] * forces[..., :1]
    return np.concatenate([forces, moments, np.linalg.norm(forces, axis=-1, keepdims=True)], axis=-1)


def resultant(points: Array, forces: Array) -> Array:
    each = resultants(points, forces)
    return each.reshape(-1, each.shape[-1]).sum(axis=0)


def no_resultant(dimension: int) -> Array:
    return np.zeros(dimension * (dimension + 1) // 2 + 1)


@dataclass(frozen=True, eq=False)
class Balance:
    """The resultants of a load case's loads, and of each support's reactions, per unit thickness."""

    space: Space
    applied: Array
    reactions: Array
    thermal: float
    """The size of the forces that would stop the thermal strain."""
    work: Array
    """That of the loads, and that of the moving supports. Their sizes add up to a scale for the strain energy."""

    @cached_property
    def largest(self) -> float:
        """The size of the largest load or reaction. If these are only errors of forces that cancel, that of those."""
        rows = np.vstack([self.applied, self.reactions])
        largest, gross = max(*_sizes(self.space, rows), self.applied[-1]), max(rows[:, -1].max(), self.thermal)
        cancels = largest < CANCELLED * gross and self.applied[-1] < NEGLIGIBLE_LOAD * gross
        return float(gross if cancels and self._left > UNBALANCED * largest else largest)

    @property
    def imbalance(self) -> float:
        """What the loads and reactions leave unbalanced, over the largest of them."""
        return self._left / (self.largest or 1.0)

    @cached_property
    def _left(self) -> float:
        left = self.applied + self.reactions.sum(axis=0)
        left[0] *= self.space.scalar or not self.space.revolved  # hoop stress carries the radial loads
        return float(_sizes(self.space, left[None])[0])

    def change_from(self, other: "Balance") -> float:
        """Return the largest change of a reaction, on the scale of `imbalance`."""
        return float(_sizes(self.space, self.reactions - other.reactions).max() / (self.largest or 1.0))

    def beside_work(self, energy: float) -> float:
        work = float(np.abs(self.work).sum())
        return energy / work if work else math.inf if energy else 0.0


def _sizes(space: Space, rows: Array) -> Array:
    """A moment counts about the body's centre and over its size."""
    dimension, (low, high) = space.components, space.bounds
    forces, moments = rows[:, :dimension], rows[:, dimension:-1]
    if space.revolved or space.scalar:
        return np.abs(forces).max(axis=1)
    moments = moments - resultants((low + high) / 2, forces)[:, dimension:-1]
    return np.maximum(np.linalg.norm(forces, axis=1), np.linalg.norm(moments, axis=1) / np.linalg.norm(high - low))
