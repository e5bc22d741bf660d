"""A displacement field, and its strain and stress."""

from dataclasses import dataclass

import numpy as np

from dgfem.fe.deck_elements import elements_of
from dgfem.fe.field import Field
from dgfem.fe.points import CellPoints
from dgfem.mesh.cell_types import Array, CellType, lagrange_basis
from dgfem.mesh.mapping import interpolate
from dgfem.physics.assumed_strain import ElementCells
from dgfem.physics.materials import Materials
from dgfem.physics.tensors import NORMAL, TENSOR_SHEAR, VOIGT, ZZ
from dgfem.physics.thermal import Heating
from dgfem.system.offset import RigidOffset


@dataclass(frozen=True, eq=False)
class Displacement(Field):
    """The rigid `offset` is kept apart from `nodal`, so that it rounds no strain."""

    materials: Materials
    heating: Heating | None = None
    offset: RigidOffset | None = None
    pressure: Field | None = None

    def at(self, cell_type: CellType, cells: Array, reference: Array) -> tuple[Array, Array, Array]:
        """Return (cell, point, component) displacement, tensor strain and stress at reference points of the cells."""
        values = lagrange_basis(cell_type, self.space.degree, reference)[0]
        if self.space.as_listed:
            return self._extrapolated(cell_type, cells, reference, self.interpolated(cells, values))
        gradients, motion = self.gradients_at(cell_type, cells, reference), self.interpolated(cells, values)
        points = hoop = None
        if self.space.revolved or self.heating or self.offset:
            mesh = self.space.mesh
            points = interpolate(lagrange_basis(cell_type, mesh.order, reference)[0], mesh.nodes_of(cell_type, cells))
        if (inverse_radii := None if points is None else self.space.inverse_radii(points)) is not None:
            hoop = np.where(inverse_radii > 0, motion[..., 0] * inverse_radii, gradients[..., 0, 0])
        thermal = self.heating.strain(cells, points, values) if self.heating else None
        strain, stress = self.strain_and_stress(cells, gradients, hoop, thermal)
        if self.pressure:
            stress += self.pressure_at(cell_type, cells, reference)[..., None] * NORMAL
        if self.offset:
            motion += self.offset.at(cells, points)
        return motion, (strain if thermal is None else strain + thermal) * TENSOR_SHEAR, stress

    def in_element(self, at: ElementCells) -> tuple[Array, Array, Array]:
        """Return the tensor strain, its thermal part and the stress at the points of the rule of a deck's element."""
        element, cells, index = at.element, at.cells, self.materials.index[at.cells]
        values = lagrange_basis(element.cell_type, self.space.degree, element.rule[0])[0]
        strain = at.strain(self.nodal[cells])
        thermal = self.heating.strain(cells, at.points, values) if self.heating else np.zeros(strain.shape)
        elastic = (strain - thermal) @ self.materials.completion[index]
        return (elastic + thermal) * TENSOR_SHEAR, thermal * TENSOR_SHEAR, elastic @ self.materials.stiffness[index]

    def _extrapolated(
        self, cell_type: CellType, cells: Array, reference: Array, motion: Array
    ) -> tuple[Array, Array, Array]:
        """A deck's elements are at their best at their integration points, and may be far off between them."""
        mesh, (strain, stress) = self.space.mesh, np.empty((2, *motion.shape[:2], 6))
        for element, places in elements_of(mesh, cells):
            own = self.in_element(ElementCells(self.space, self.materials, element, cells[places]))
            strain[places], stress[places] = (element.extrapolation(reference) @ values for values in own[::2])
        if self.offset:
            points = interpolate(lagrange_basis(cell_type, mesh.order, reference)[0], mesh.nodes_of(cell_type, cells))
            motion += self.offset.at(cells, points)
        return motion, strain, stress

    def pressure_at(self, cell_type: CellType, cells: Array, reference: Array) -> Array:
        """Return the (cell, point) pressure, which is positive in tension."""
        assert self.pressure
        return self.pressure.interpolated(cells, self.pressure.space.basis(cell_type, reference)[0])[..., 0]

    def strain_and_stress(self, cells: Array, gradients: Array, hoop: Array, thermal: Array) -> tuple[Array, Array]:
        """Return (cell, point, 6) elastic engineering strain and its stress without the pressure, from the gradients.

        The `hoop` and `thermal` strains are None where there are none.
        """
        strain = np.zeros((*gradients.shape[:2], 6)) if thermal is None else -thermal
        for a, k in np.ndindex(gradients.shape[2:]):
            strain[..., VOIGT[a, k]] += gradients[..., a, k]
        if hoop is not None:
            strain[..., ZZ] += hoop
        index = self.materials.index[cells]
        if not self.materials.completion[0, ZZ, ZZ]:
            strain = strain @ self.materials.completion[index]
        return strain, strain @ self.materials.stiffness[index]

    def values(self, at: CellPoints) -> Array:
        values = self.interpolated(at.cells, at.values)
        return values + self.offset.at(at.cells, at.points) if self.offset else values
