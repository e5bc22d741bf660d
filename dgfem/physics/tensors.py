"""One material's stiffness and thermal strain in the mesh's axes, for engineering shear."""

import numpy as np

from dgfem.errors import InputError, Key
from dgfem.mesh.cell_types import Array
from dgfem.model.materials import Anisotropic, Material, Orthotropic

VOIGT = np.array([[0, 3, 5], [3, 1, 4], [5, 4, 2]])
"""The place of tensor entry (i, j) among xx, yy, zz, xy, yz, xz."""
ROWS, COLUMNS = np.array([0, 1, 2, 0, 1, 0]), np.array([0, 1, 2, 1, 2, 2])
ZZ = 2
NORMAL = np.array([1.0, 1, 1, 0, 0, 0])
TENSOR_SHEAR = np.array([1, 1, 1, 0.5, 0.5, 0.5])
TYPED = 1e-5
"""Entries that a user has typed agree, or vanish, to this share."""


def isotropic_stiffness(lam: float, mu: float) -> Array:
    return lam * np.outer(NORMAL, NORMAL) + mu * np.diag(1 + NORMAL)


def principal_moduli(stiffness: Array) -> Array:
    """Return the ascending eigenvalues of the stiffness as a map of tensors."""
    return np.linalg.eigvalsh(stiffness * np.sqrt(np.outer(2 - NORMAL, 2 - NORMAL)))


def anisotropic_stiffness(material: Material) -> Array:
    if isinstance(constants := material.elasticity, Orthotropic):
        own = _orthotropic_stiffness(constants, material.key)
    else:
        assert isinstance(constants, Anisotropic)
        own = _given_stiffness(constants, material.key)
    axes = material_axes(material)
    tensor = np.einsum(
        "ia,jb,kc,ld,ijkl->abcd", axes, axes, axes, axes, own[VOIGT[:, :, None, None], VOIGT], optimize=True
    )
    return tensor[ROWS[:, None], COLUMNS[:, None], ROWS, COLUMNS]


def expansion(material: Material) -> Array:
    """Return the strain for one degree, or NaN if the material has no `alpha`."""
    return in_mesh_axes(material, np.nan if material.alpha is None else material.alpha)[ROWS, COLUMNS] * (2 - NORMAL)


def in_mesh_axes(material: Material, given: float | list[float]) -> Array:
    """Return the tensor of one number, or of three or six components along the material's axes."""
    axes = material_axes(material)
    return axes.T @ np.array(given)[VOIGT] @ axes if np.size(given) == 6 else axes.T * given @ axes


def _given_stiffness(constants: Anisotropic, key: Key) -> Array:
    given, key = np.array(constants.stiffness), (*key, "stiffness")
    if (skew := np.argwhere(np.abs(given - given.T) > TYPED * np.abs(given).max())).size:
        row, column = skew[0] + 1
        raise InputError(
            f"is not symmetric: row {row}, column {column} differs from its mirror; give all 36 numbers", key
        )
    if (moduli := principal_moduli(given))[0] <= 1e-12 * moduli[-1]:
        raise InputError("is not positive definite, so some strain would take no work; check its numbers", key)
    return (given + given.T) / 2


def _orthotropic_stiffness(constants: Orthotropic, key: Key) -> Array:
    moduli = np.array(constants.moduli)
    compliance = np.diag(1 / moduli)
    for (i, j), ratio in zip(((0, 1), (0, 2), (1, 2)), constants.poisson_ratios, strict=True):
        compliance[i, j] = compliance[j, i] = -ratio / moduli[i]
    if np.linalg.eigvalsh(compliance * np.sqrt(np.outer(moduli, moduli)))[0] <= 1e-12:
        message = (
            "these Poisson's ratios are too large for a stable material; nu12 must be below sqrt(E1 / E2), and so on"
        )
        raise InputError(message, key)
    return np.linalg.inv(compliance)


def material_axes(material: Material) -> Array:
    """Return the material's axes as rows."""
    if not isinstance(material.orientation, list):
        cosine, sine = (function(np.radians(material.orientation or 0.0)) for function in (np.cos, np.sin))
        return np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])
    first, second = (np.pad(vector, (0, 3 - len(vector))) for vector in material.orientation)
    third = np.cross(first, second)
    if np.linalg.norm(third) <= TYPED * np.linalg.norm(first) * np.linalg.norm(second):
        message = "the two vectors are parallel, or one is zero; give two directions"
        raise InputError(message, (*material.key, "orientation"))
    axes = np.array([first, np.cross(third, first), third])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)
