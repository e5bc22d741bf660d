"""The largest von Mises stress of the body and of named places, and the least safety factor."""

from dataclasses import dataclass

import numpy as np

from dgfem.fe.running import map_rows
from dgfem.mesh.cell_types import Array
from dgfem.physics.loads import Loads
from dgfem.post.displacement import Displacement
from dgfem.post.invariants import tresca, von_mises
from dgfem.post.nodes import CellNodes
from dgfem.post.singularities import Peak, Singularity, peak_at
from dgfem.system.problem import Problem
from hybridsolve.facade.backend import download


@dataclass(frozen=True)
class NamedPeak:
    """The largest von Mises stress of a place, and the Tresca stress at the same point."""

    von_mises: float
    tresca: float
    at: list[float]
    singular: bool
    singularity: Singularity | None


class Peaks:
    """`stress` is over the `nodes`, on their device. `reactions` are the supports' resultants, per unit thickness."""

    def __init__(
        self, problem: Problem, loads: Loads, field: Displacement, nodes: CellNodes, stress: Array, reactions: Array
    ) -> None:
        self._problem, self._loads, self._field, self._reactions = problem, loads, field, reactions
        self._offsets, self._stress = nodes.offsets, stress
        self._von_mises = download(map_rows(nodes.backend, von_mises, stress))

    def largest(self) -> Peak:
        return self._at(self._von_mises.argmax())

    def among(self, rows: Array) -> NamedPeak:
        peak = self._at(row := int(rows[self._von_mises[rows].argmax()]))
        kind = peak.singularity
        return NamedPeak(peak.von_mises, tresca(download(self._stress[row])), peak.at, kind is not None, kind)

    def cell_of(self, rows: Array) -> int:
        """Return the cell that has the largest stress among these rows."""
        place = np.searchsorted(self._offsets, rows[self._von_mises[rows].argmax()], side="right") - 1
        return int(self._problem.space.mesh.given_order[place])

    def by_cell(self) -> Array:
        """Return the largest of each of the mesh's own cells."""
        largest = np.empty(len(self._offsets) - 1)
        largest[self._problem.space.mesh.given_order] = np.maximum.reduceat(self._von_mises, self._offsets[:-1])
        return largest

    def least_safety(self) -> tuple[float, Peak] | None:
        """Return the least yield strength over von Mises stress, if a material that has one is stressed."""
        strengths = np.array([material.yield_strength or np.inf for material in self._problem.model.materials])
        if np.isinf(strengths).all():
            return None
        by_cell = strengths[self._problem.materials.index[self._problem.space.mesh.given_order]]
        shares = np.maximum.reduceat(self._von_mises, self._offsets[:-1]) / by_cell
        if not shares[cell := shares.argmax()]:
            return None
        start, end = self._offsets[cell : cell + 2]
        return float(1 / shares[cell]), self._at(start + self._von_mises[start:end].argmax())

    def _at(self, row: int) -> Peak:
        return peak_at(self._problem, self._loads, self._field, self._von_mises, int(row), self._reactions)
