"""A temperature field and its heat flux: at points, and at the nodes of every cell."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dgfem.fe.deck_elements import elements_of
from dgfem.fe.field import Field
from dgfem.fe.pointwise import Nodal, PerCell, Point
from dgfem.mesh.cell_types import Array, CellType, lagrange_basis
from dgfem.physics.materials import Diffusion
from dgfem.post.grid import Grid, Layout, Source
from dgfem.post.nodes import CellNodes, Parts, in_space
from dgfem.post.probes import Location
from hybridsolve.facade.settings import Device


@dataclass(frozen=True)
class HeatProbe:
    """The fields at a named point."""

    temperature: float
    heat_flux: list[float]


@dataclass(frozen=True, eq=False)
class Temperature(Field):
    """Each cell's level is kept apart from `nodal`, so that it rounds no gradient."""

    law: Diffusion
    levels: Array

    def above(self, reference: float) -> Field:
        return Field(self.space, self.nodal + (self.levels - reference)[:, None, None])

    def at(self, cell_type: CellType, cells: Array, reference: Array) -> tuple[Array, Array]:
        """Return the (cell, point) temperature and the (cell, point, axis) flux -k grad T at reference points."""
        rise = self.interpolated(cells, lagrange_basis(cell_type, self.space.degree, reference)[0])[..., 0]
        if not self.space.as_listed:
            return self.levels[cells, None] + rise, self.flux(cell_type, cells, reference)
        flux = np.empty((*rise.shape, cell_type.dimension))
        for element, places in elements_of(self.space.mesh, cells):
            flux[places] = element.extrapolation(reference) @ self.flux(cell_type, cells[places], element.rule[0])
        return self.levels[cells, None] + rise, flux

    def flux(self, cell_type: CellType, cells: Array, reference: Array) -> Array:
        gradients = self.gradients_at(cell_type, cells, reference)[:, :, 0]
        return 0.0 - gradients @ self.law.conductivity[self.law.index[cells]]

    def probe(self, location: Location) -> HeatProbe:
        """Return the mean over the cells that touch the point."""
        samples = [self.at(cell_type, np.array([cell]), reference[None]) for cell_type, cell, reference in location]
        temperature, flux = (np.mean(values, axis=(0, 1, 2)) for values in zip(*samples, strict=True))
        return HeatProbe(float(temperature), flux.tolist())

    def nodal_values(self) -> Array:
        return (self.levels[:, None] + self.nodal[..., 0])[self.space.uniform.cell_nodes >= 0]


def _temperature(at: Point) -> Array:
    return at.u.value + at.level


def _flux(at: Point) -> Array:
    return in_space(-(at.u.gradient[0] @ at.conductivity))


class HeatFields(Grid):
    def __init__(self, field: Temperature, device: Device, error: Array | None = None) -> None:
        super().__init__(field.space, field.law.index, device, error)
        self._field = field

    @cached_property
    def temperature(self) -> Array:
        return self._on_host("temperature")

    @cached_property
    def heat_flux(self) -> Array:
        """(point, 3)."""
        return self._on_host("heat_flux")

    def _sources(self, layout: Layout) -> dict[str, Source]:
        field, nodes = self._field, layout.nodes
        return {
            "temperature": Source((), lambda: layout.drawn(nodes.evaluate(_temperature, 1, _parts(field, nodes)))),
            "heat_flux": Source((3,), lambda: layout.drawn(nodal_flux(field, nodes))),
        }


def nodal_flux(field: Temperature, nodes: CellNodes) -> Array:
    def on_host(*where: Any) -> Array:
        return np.pad(field.at(*where)[1], ((0, 0), (0, 0), (0, 3 - field.space.mesh.dimension)))

    return nodes.evaluate(_flux, 3, _parts(field, nodes), on_host)


def _parts(field: Temperature, nodes: CellNodes) -> Parts:
    law = PerCell(field.law.conductivity, field.law.index)
    return nodes.parts({"u": Nodal(field.space, field.nodal), "level": PerCell(field.levels), "conductivity": law})
