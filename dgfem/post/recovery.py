"""Displacement, strain, stress and energy over the whole mesh, as pointwise laws on the device that solved."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from dgfem.fe.batches import Batch
from dgfem.fe.pointwise import Nodal, PerCell, Point
from dgfem.fe.rules import cell_rules
from dgfem.fe.running import Data
from dgfem.fe.symbols import exceeds
from dgfem.fe.terms import over_batches
from dgfem.mesh.cell_types import Array
from dgfem.physics.assumed_strain import added_energy
from dgfem.physics.elasticity import strain
from dgfem.physics.tensors import NORMAL, TENSOR_SHEAR, ZZ
from dgfem.physics.thermal import thermal_strain
from dgfem.post.displacement import Displacement
from dgfem.post.integrals import ERROR_EXTRA_DEGREE
from dgfem.post.nodes import CellNodes, Rules, in_space
from dgfem.system.offset import rigid_motion


def _displacement(at: Point) -> Array:
    return in_space(at.u.value + rigid_motion(at) if at.has_offset else at.u.value)


def _squared_displacement(at: Point) -> Any:
    return _displacement(at) @ _displacement(at)


def _thermal_strain(at: Point) -> Any:
    return thermal_strain(at) if at.is_heated else 0.0


def _elastic_strain(at: Point) -> Array:
    """On the axis, the hoop strain u_r / r tends to the radial strain."""
    components = strain(at.u) - _thermal_strain(at)
    if at.revolved:
        components[ZZ] += at.u.gradient[0, 0] * (1 - exceeds(at.position[0], at.axis_width))
    return components @ at.completion


def _tensor_strain(at: Point) -> Array:
    return (_elastic_strain(at) + _thermal_strain(at)) * TENSOR_SHEAR


def _stress(at: Point) -> Array:
    return _elastic_strain(at) @ at.stiffness + (NORMAL * at.pressure.value[0] if at.pressure else 0.0)


def _energy(at: Point) -> Any:
    elastic = _elastic_strain(at)
    of_pressure = at.pressure.value[0] ** 2 * at.compliance if at.pressure else 0.0
    return (elastic @ at.stiffness @ elastic + of_pressure) * at.weight / 2


class Recovery:
    """Arrays are those of `CellNodes`."""

    def __init__(self, field: Displacement, nodes: CellNodes) -> None:
        self._field, self._nodes = field, nodes

    def displacement(self) -> Array:
        return self._nodes.evaluate(_displacement, 3, self._nodes.parts(self._data))

    def strain(self) -> Array:
        return self._nodes.evaluate(_tensor_strain, 6, self._parts, lambda *where: self._field.at(*where)[1])

    def stress(self) -> Array:
        return self._nodes.evaluate(_stress, 6, self._parts, lambda *where: self._field.at(*where)[2])

    def max_displacement(self) -> float:
        return self._nodes.largest(_squared_displacement, self._nodes.parts(self._data)) ** 0.5

    def strain_energy(self) -> float:
        """Return half the integral of stress : (strain - thermal strain), per unit thickness."""
        rules = cell_rules(self._nodes.space, ERROR_EXTRA_DEGREE * bool(self._field.heating))
        added = added_energy(self._field.space, self._field.materials, self._field.nodal)
        return float(over_batches(_energy, self._parts(rules), np.add)) + added

    def _parts(self, rules: Rules) -> Iterable[tuple[Batch, Data]]:
        if heating := self._field.heating:
            return heating.with_rules(self._nodes.mesh, self._data, rules)
        return self._nodes.parts(self._data)(rules)

    @cached_property
    def _data(self) -> Data:
        field, backend, materials = self._field, self._nodes.backend, self._field.materials
        moduli, index = materials.pressure_moduli, backend.upload(materials.index)
        return {
            "u": Nodal(field.space, backend.upload(field.nodal)),
            "pressure": field.pressure and Nodal(field.pressure.space, backend.upload(field.pressure.nodal)),
            "stiffness": PerCell(materials.stiffness, index),
            "completion": PerCell(materials.completion, index),
            "compliance": PerCell(np.divide(1, moduli, np.zeros(len(moduli)), where=moduli > 0), index),
            "is_heated": bool(field.heating),
            "has_offset": bool(field.offset),
            **(field.offset.data(backend) if field.offset else {}),
        }
