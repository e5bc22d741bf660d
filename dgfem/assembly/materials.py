"""Each cell's law. Six-component tensors are xx, yy, zz, xy, yz, xz, and strains use engineering shear."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from dgfem.case.model import Case
from dgfem.errors import InputError, point_text
from dgfem.mesh.cell_types import Array
from dgfem.mesh.mesh import Mesh

VOIGT = np.array([[0, 3, 5], [3, 1, 4], [5, 4, 2]])
"""The place of tensor entry (i, j) among the six."""
ZZ = 2
NORMAL = np.array([1.0, 1, 1, 0, 0, 0])
POINTWISE_LAMBDA = 4.0
"""Degree 1 has too few modes to keep its volume at every point, and would lock. So the automatic DG method applies
lambda beyond this many mu, that is for nu above 0.4, to each cell's mean divergence and each facet's mean jump."""


@dataclass(frozen=True)
class Law(ABC):
    """Arrays over the case's materials, and `index`, each cell's place among them."""

    index: Array
    volumetric: Array
    """The part of lambda that sees only means."""
    density: Array
    """NaN where the case gives none."""
    moduli: Array
    """The stiffness that weighs the flux average."""

    @abstractmethod
    def tensor(self, dimension: int) -> Array:
        """Return C as (material, a, k, b, l), so that flux[a, k] = C[a, k, b, l] du_b/dx_l."""


class Laplacian(Law):
    """The flux of a scalar field is its gradient, and its density is 1."""

    def __init__(self, mesh: Mesh) -> None:
        super().__init__(np.zeros(len(mesh.cells), np.int32), np.zeros(1), np.ones(1), np.ones(1))

    def tensor(self, dimension: int) -> Array:
        return np.eye(dimension).reshape(1, 1, dimension, 1, dimension)


@dataclass(frozen=True)
class Materials(Law):
    stiffness: Array
    """(material, 6, 6), less `volumetric`. In plane stress the zz strain is eliminated: its row and column are zero."""
    thinning: Array
    """(material, 6): the zz strain that goes with the others in plane stress; otherwise zero."""
    lame: Array
    """(material, 2): lambda, as the model sees it, and mu."""

    def tensor(self, dimension: int) -> Array:
        places = VOIGT[:dimension, :dimension]
        return self.stiffness[:, places[:, :, None, None], places]


def assign_materials(case: Case, mesh: Mesh) -> Materials:
    young, poisson = np.array([(material.E, material.nu) for material in case.materials]).T
    mu = young / (2 + 2 * poisson)
    lam = 2 * mu * poisson / (1 - (1 if case.model == "plane_stress" else 2) * poisson)
    choice = case.discretization
    would_lock = choice.degree == 1 and choice.method != "continuous" and choice.penalty == "auto"
    pointwise = np.minimum(lam, POINTWISE_LAMBDA * mu) if would_lock else lam
    stiffness = np.multiply.outer(pointwise, np.outer(NORMAL, NORMAL)) + np.multiply.outer(mu, np.diag(1 + NORMAL))
    thinning = np.zeros((len(mu), 6))
    if case.model == "plane_stress":
        stiffness[:, ZZ] = stiffness[:, :, ZZ] = 0
        thinning[:, :2] = (poisson / (poisson - 1))[:, None]
    density = np.array([material.density or np.nan for material in case.materials])
    index = _cell_materials(case, mesh)
    return Materials(index, lam - pointwise, density, lam + 2 * mu, stiffness, thinning, np.column_stack([lam, mu]))


def _cell_materials(case: Case, mesh: Mesh) -> Array:
    index, rest = np.full(len(mesh.cells), -1, np.int32), None
    for number, material in enumerate(case.materials):
        if material.region:
            cells = mesh.select("region", material.region, ("materials", number, "region"))
            if (earlier := index[cells].max()) >= 0:
                message = f"shares cells with materials.{earlier}; give each cell one material"
                raise InputError(message, ("materials", number, "region"))
            index[cells] = number
        elif rest is None:
            rest = number
        else:
            raise InputError(
                f"has no region, and neither has materials.{rest}; give one a region", ("materials", number)
            )
    if rest is not None:
        index[index < 0] = rest
    elif (bare := np.flatnonzero(index < 0)).size:
        names = [group.name for group in mesh.regions if bare[0] in group.members]
        where = f"in region '{names[0]}'" if names else f"near {point_text(mesh.geometry[bare[0], 0])}"
        message = f"{len(bare)} cells have no material, such as those {where}; add one, or one without a region"
        raise InputError(message, ("materials",))
    return index
