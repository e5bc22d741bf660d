"""Each cell's law. Six-component tensors are xx, yy, zz, xy, yz, xz, and strains use engineering shear."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dgfem.errors import InputError, point_text
from dgfem.fe.pointwise import PerCell
from dgfem.fe.running import Data
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Mesh
from dgfem.model.materials import Isotropic, Material
from dgfem.model.model import Model
from dgfem.physics.conduction import conducted, conduction
from dgfem.physics.elasticity import elastic_work, stress_tensor
from dgfem.physics.tensors import (
    TYPED,
    VOIGT,
    ZZ,
    anisotropic_stiffness,
    expansion,
    isotropic_stiffness,
    principal_moduli,
)

IN_PLANE, OUT_OF_PLANE = [0, 1, 3], [2, 4, 5]
MIXED_POISSON = 0.4
"""Above this nu, DG with the automatic penalty gives an isotropic material a pressure, except in plane stress."""


@dataclass(frozen=True)
class Medium(ABC):
    """Arrays over the model's materials, and `index`, each cell's place among them."""

    index: Array
    density: Array
    """NaN where the model gives none."""
    moduli: Array
    """The stiffness that weighs the flux average."""

    def data(self, index: Array) -> Data:
        """Return what laws read, with `index` on their device. `flux` gives a jet's (component, axis) flux, and
        `cell_law` is the integrand in the cells."""
        functions, tables = self._laws()
        tables |= {"density": self.density, "modulus": self.moduli}
        return functions | {name: PerCell(table, index) for name, table in tables.items()}

    @property
    def pressure_cells(self) -> Array:
        """Those whose material has a pressure of its own."""
        return np.empty(0, np.int64)

    @abstractmethod
    def flux_tensors(self, dimension: int) -> Array:
        """Return `flux` as (material, component, axis, component, axis), or as (material, 2) Lamé constants."""

    @abstractmethod
    def _laws(self) -> tuple[dict[str, Any], dict[str, Array]]: ...


@dataclass(frozen=True)
class Diffusion(Medium):
    """The flux of a scalar field is a tensor times its gradient, and its density is 1."""

    conductivity: Array
    """(material, axis, axis)."""

    @classmethod
    def of(cls, index: Array, conductivity: Array) -> "Diffusion":
        return cls(index, np.ones(len(conductivity)), np.linalg.eigvalsh(conductivity)[:, -1].copy(), conductivity)

    def flux_tensors(self, dimension: int) -> Array:
        return self.conductivity[:, None, :, None]

    def _laws(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"flux": conducted, "cell_law": conduction}, {"conductivity": self.conductivity}


def laplacian(mesh: Mesh) -> Diffusion:
    return Diffusion.of(np.zeros(len(mesh.cells), np.int32), np.eye(mesh.dimension)[None])


@dataclass(frozen=True)
class Materials(Medium):
    stiffness: Array
    """(material, 6, 6), less `pressure_moduli`. In plane stress only its rows and columns in the plane are not zero."""
    pressure_moduli: Array
    """Lambda where a pressure carries it, and elsewhere 0."""
    completion: Array
    """(material, 6, 6): an elastic strain times this has the parts that plane stress leaves free."""
    expansion: Array
    """(material, 6): the strain for one degree; NaN where the model gives none."""
    contrasts: Array
    """About lambda / mu: how much stiffer than the softest strain the stiffest is, in `stiffness`."""

    @property
    def pressure_cells(self) -> Array:
        return (
            np.flatnonzero(self.pressure_moduli[self.index]) if self.pressure_moduli.any() else super().pressure_cells
        )

    def flux_tensors(self, dimension: int) -> Array:
        places, lame = VOIGT[:dimension, :dimension], self.stiffness[:, [0, 3], [1, 3]]
        isotropic = np.array([isotropic_stiffness(*own) for own in lame])
        given, alike = (own[:, places[:, :, None, None], places] for own in (self.stiffness, isotropic))
        return lame if np.array_equal(given, alike) else given

    def _laws(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"flux": stress_tensor, "cell_law": elastic_work}, {"stiffness": self.stiffness}

    @property
    def whole_stiffness(self) -> Array:
        return self.stiffness + np.multiply.outer(self.pressure_moduli, isotropic_stiffness(1.0, 0.0))

    def tensor(self, dimension: int) -> Array:
        """Return C as (material, a, k, b, l), so that stress[a, k] = C[a, k, b, l] du_b/dx_l."""
        places = VOIGT[:dimension, :dimension]
        return self.whole_stiffness[:, places[:, :, None, None], places]


def has_pressure(model: Model, material: Material) -> bool:
    choice, elastic = model.discretization, material.elasticity
    is_offered = choice.method != "continuous" and choice.penalty == "auto" and model.idealization != "plane_stress"
    return is_offered and isinstance(elastic, Isotropic) and elastic.nu > MIXED_POISSON


def material_laws(model: Model) -> Materials:
    """Return the materials with no cells yet."""
    laws = [_law(model, material) for material in model.materials]
    return Materials(np.empty(0, np.int32), *map(np.array, zip(*laws, strict=True)))


def assign_materials(model: Model, mesh: Mesh) -> Materials:
    return replace(material_laws(model), index=cell_materials(model, mesh))


def _law(model: Model, material: Material) -> tuple[Array, ...]:
    """Return a material's entry in each array of `Materials` but the first."""
    plane = model.idealization
    plane_stress, completion, carried = plane == "plane_stress", np.eye(6), 0.0
    if isinstance(elastic := material.elasticity, Isotropic):
        mu = elastic.E / (2 + 2 * elastic.nu)
        lam = 2 * mu * elastic.nu / (1 - (1 if plane_stress else 2) * elastic.nu)
        if has_pressure(model, material):
            lam, carried = 0.0, lam
        stiffness, modulus, contrast = isotropic_stiffness(lam, mu), lam + 2 * mu, lam / mu
        if plane_stress:
            completion[:2, ZZ] = elastic.nu / (elastic.nu - 1)
    else:
        stiffness = anisotropic_stiffness(material)
        if plane_stress:
            across, coupling = stiffness[np.ix_(OUT_OF_PLANE, OUT_OF_PLANE)], stiffness[np.ix_(OUT_OF_PLANE, IN_PLANE)]
            completion[np.ix_(IN_PLANE, OUT_OF_PLANE)] = -np.linalg.solve(across, coupling).T
            stiffness = completion @ stiffness @ completion.T
    growth = expansion(material)
    if plane_stress:
        completion[OUT_OF_PLANE] = stiffness[OUT_OF_PLANE] = stiffness[:, OUT_OF_PLANE] = 0
    elif plane and any(abs(part[..., 4:]).max() > TYPED * abs(part).max() for part in (stiffness[:4], growth)):
        message = f"would warp out of the plane, which {plane} cannot; align an axis with z, or use a 3D mesh"
        raise InputError(message, material.key)
    if not isinstance(elastic, Isotropic):
        softest, modulus = principal_moduli(stiffness)[[3 if plane_stress else 0, -1]]
        contrast = modulus / softest / 2
    return material.density or np.nan, modulus, stiffness, carried, completion, growth, contrast


def cell_materials(model: Model, mesh: Mesh) -> Array:
    index, rest = np.full(len(mesh.cells), -1, np.int32), None
    for number, material in enumerate(model.materials):
        if material.region:
            cells = mesh.select("region", material.region, (*material.key, "region"))
            if (earlier := index[cells].max()) >= 0:
                message = f"shares cells with materials.{earlier}; give each cell one material"
                raise InputError(message, (*material.key, "region"))
            index[cells] = number
        elif rest is None:
            rest = number
        else:
            raise InputError(f"has no region, and neither has materials.{rest}; give one a region", material.key)
    if rest is not None:
        index[index < 0] = rest
    elif (bare := np.flatnonzero(index < 0)).size:
        names = [group.name for group in mesh.regions if bare[0] in group.members]
        where = f"in region '{names[0]}'" if names else f"near {point_text(mesh.geometry[bare[0], 0])}"
        message = f"{len(bare)} cells have no material, such as those {where}; add one, or one without a region"
        raise InputError(message, ("materials",))
    return index
