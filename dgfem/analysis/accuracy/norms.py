"""Energy norms, cell by cell, of functions in the space that checks an answer: one degree higher in every cell."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from dgfem.fe.batches import DeviceMesh
from dgfem.fe.field import Field
from dgfem.fe.pointwise import Nodal, PerCell, Point
from dgfem.fe.quadrature import cell_rule
from dgfem.fe.rules import rule_in_cell
from dgfem.fe.space import Space
from dgfem.fe.terms import reduce_points
from dgfem.mesh.cell_types import Array, CellType, basis_at_nodes, lagrange_basis
from dgfem.physics.elasticity import strain
from dgfem.physics.materials import Materials
from dgfem.system.problem import Body
from hybridsolve.facade.backend import Backend, download

TINY = np.finfo(float).tiny
LEAST_LEFT, MOST_LEFT = 0.3, 0.95
"""Bounds on the share of a cell's error that one more degree is taken to leave."""
SLOWING = 1.2
"""At a singularity the error falls more slowly than the terms of a polynomial approximation do."""


@dataclass(frozen=True, eq=False)
class Tails:
    """By cell, the squared norms of a function, of what the cell's degree misses of it, and of what one less misses."""

    whole: Array
    missed: Array
    missed_below: Array

    def scaled(self, factor: float) -> "Tails":
        return Tails(*(factor * own for own in vars(self).values()))

    @property
    def decay(self) -> Array:
        """The highest terms over the next lower ones. It is small where the function is smooth."""
        return np.sqrt(self.missed / (self.missed_below - self.missed).clip(min=self.missed + TINY))

    @property
    def unseen(self) -> Array:
        """The squared error that is left at one degree more, over the part that this degree removes."""
        left = (SLOWING * self.decay).clip(LEAST_LEFT, MOST_LEFT)
        return left**2 / (1 - left**2)


class CellNorms:
    """Vectors are (node, component) values of the discontinuous `space`, on the host."""

    def __init__(self, body: Body, backend: Backend) -> None:
        self.space, medium = replace(body.space, continuous=False), body.materials
        self._mesh, self._backend = DeviceMesh(backend, self.space), backend
        self._data = {**medium.data(index := backend.upload(medium.index))}
        if isinstance(medium, Materials):
            compliance = np.divide(
                1, medium.pressure_moduli, np.zeros(len(medium.moduli)), where=medium.pressure_moduli > 0
            )
            self._data |= {
                "compliance": PerCell(compliance, index),
                "expansion": PerCell(np.nan_to_num(medium.expansion), index),
            }
        self._batches = [
            self._mesh.in_cells(rule_in_cell(kind, 2 * (self.space.degree_of(cells[0]) - kind.is_simplex)), cells)
            for kind, cells in self.space.mesh.by_type()
        ]

    def of(self, space: Space, vector: Array) -> Array:
        """Return the unknowns of this space or of the one that it checks as such a vector."""
        nodal = (space.as_discontinuous(vector) if space.continuous else vector).reshape(-1, space.components)
        if space.degrees == self.space.degrees:
            return nodal
        return self._by_cells(
            nodal, space.cell_offsets, lambda kind, degree: basis_at_nodes(kind, degree - 1, degree)[0]
        )

    def squares(self, nodal: Array, pressure: Field | None = None, rise: Field | None = None) -> Array:
        """`rise` is a change of temperature, whose strain is taken off."""
        upload, fields = self._backend.upload, {"pressure": pressure, "rise": rise}
        data = {name: field and Nodal(field.space, upload(field.nodal)) for name, field in fields.items()}
        data = {**self._data, **data, "u": Nodal(self.space, upload(nodal.ravel()))}
        out = self._backend.empty((len(self.space.mesh.cells), 1))
        for batch in self._batches:
            reduce_points(_of_flux if self.space.scalar else _of_stress, batch, data, out, 1)
        return np.abs(download(out)[:, 0])

    def missed(self, nodal: Array, steps: int = 1) -> Array:
        """Return the `squares` of what the degree that is so many lower cannot hold."""
        offsets = self.space.cell_offsets
        return self.squares(
            self._by_cells(nodal, offsets, lambda kind, degree: _remainder(kind, degree, degree - steps))
        )

    def tails(self, nodal: Array) -> Tails:
        return Tails(self.squares(nodal), self.missed(nodal), self.missed(nodal, 2))

    def _by_cells(self, nodal: Array, offsets: Array, table: Callable[[CellType, int], Array]) -> Array:
        """Apply each kind's matrix, which keeps a constant or drops it. So a large motion rounds no small strain."""
        result = np.empty((self.space.node_count, nodal.shape[1]))
        for cell_type, cells in self.space.mesh.by_type():
            matrix = table(cell_type, self.space.degree_of(cells[0]))
            own = nodal[offsets[cells, None] + np.arange(matrix.shape[1])]
            rows = self.space.cell_offsets[cells, None] + np.arange(len(matrix))
            result[rows] = matrix @ (own - own[:, :1]) + matrix[0].sum().round() * own[:, :1]
        return result


def _of_flux(at: Point) -> list[Any]:
    return [at.cell_law(at.u, at.u, at) * at.weight]


def _of_stress(at: Point) -> list[Any]:
    elastic = strain(at.u) - (at.expansion * at.rise.value[0] if at.rise else 0.0)
    of_pressure = at.pressure.value[0] ** 2 * at.compliance if at.pressure else 0.0
    return [(elastic @ at.stiffness @ elastic + of_pressure) * at.weight]


@cache
def _remainder(cell_type: CellType, degree: int, lower: int) -> Array:
    """Return the matrix that takes off the lower degree's function with the same mean and the nearest gradient."""
    points, weights = cell_rule(cell_type, 2 * degree)
    values, gradients = lagrange_basis(cell_type, degree, points)
    rows = np.vstack([(gradients.mT * np.sqrt(weights)[:, None, None]).reshape(-1, values.shape[1]), weights @ values])
    raising = basis_at_nodes(cell_type, lower, degree)[0] if lower else np.ones((values.shape[1], 1))
    return np.eye(len(raising)) - raising @ np.linalg.lstsq(rows @ raising, rows)[0]
