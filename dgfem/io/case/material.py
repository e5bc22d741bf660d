"""A case's materials. Six-component tensors are xx, yy, zz, xy, yz, xz."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, TypeAdapter, field_validator, model_validator

from dgfem.errors import InputError
from dgfem.io.case.values import Groups, Number, Positive, Section
from dgfem.physics.tensors import VOIGT

KINDS = {
    "isotropic": ("E", "nu"),
    "orthotropic": ("E1", "E2", "nu12", "G12", "E3", "nu13", "nu23", "G13", "G23"),
    "anisotropic": ("stiffness",),
}


def _number_or(kind: Any) -> Any:
    def validate(value: Any) -> Any:
        return (
            value if value is None else TypeAdapter(kind if isinstance(value, list) else Number).validate_python(value)
        )

    return BeforeValidator(validate)


class Material(Section):
    """A material: isotropic, orthotropic, or given by its stiffness."""

    region: Groups | None = None
    """Its regions. Left out, it fills every cell that no other entry names."""
    E: Positive | None = None
    """Young's modulus."""
    nu: Number | None = None
    """Poisson's ratio, above -1 and below 0.5."""
    E1: Positive | None = None
    """An orthotropic material's modulus along its first axis."""
    E2: Positive | None = None
    """Along the second."""
    E3: Positive | None = None
    """Along the third. Plane stress may leave out all keys with a 3."""
    nu12: Number | None = None
    """The contraction along axis 2 for each stretch by a pull along axis 1."""
    nu13: Number | None = None
    """Likewise along axis 3."""
    nu23: Number | None = None
    """Along axis 3, by a pull along axis 2."""
    G12: Positive | None = None
    """The shear modulus between axes 1 and 2."""
    G13: Positive | None = None
    """Between 1 and 3. Any 2D model may leave out this and the next."""
    G23: Positive | None = None
    """Between 2 and 3."""
    stiffness: list[list[Number]] | None = None
    """6 x 6, in the order xx, yy, zz, xy, yz, xz, for engineering shear."""
    orientation: Annotated[float | list[list[float]] | None, _number_or(list[list[Number]])] = None
    """Degrees from x to the first axis, about z; or the first axis and a vector in the plane of the first two."""
    density: Positive | None = None
    """Mass per volume, for `gravity`, `vibration` and the body's mass."""
    yield_strength: Positive | None = None
    """Of an isotropic material. Over the von Mises stress, it gives the safety factor."""
    alpha: Annotated[float | list[float] | None, _number_or(list[Number])] = None
    """Thermal strain per degree; or that along each of the three axes, or its six components as a tensor."""
    conductivity: Annotated[float | list[float] | None, _number_or(list[Number])] = None
    """Thermal conductivity, in the same three forms."""

    @property
    def kind(self) -> str:
        return next((kind for kind, keys in KINDS.items() if self._given(keys)), "isotropic")

    def _given(self, keys: tuple[str, ...]) -> list[str]:
        return [key for key in keys if getattr(self, key) is not None]

    def missing(self, model: str | None) -> str | None:
        """Return a key that this model needs and the material lacks."""
        keys = KINDS[self.kind]
        if model and not isinstance(self.orientation, list):
            keys = keys[: 4 if model == "plane_stress" and not self._given(keys[4:7]) else 7]
        return next((key for key in keys if getattr(self, key) is None), None)

    @field_validator("nu")
    @classmethod
    def _stable(cls, nu: float | None) -> float | None:
        if nu is not None and not -1 < nu < 0.5:
            hint = "; for an incompressible material write 0.4999" if nu == 0.5 else ""
            raise ValueError(f"Poisson's ratio must lie above -1 and below 0.5, not {nu:g}{hint}")
        return nu

    @field_validator("conductivity")
    @classmethod
    def _conducts(cls, given: float | list[float] | None) -> float | list[float] | None:
        if isinstance(given, list) and len(given) == 6:
            if np.linalg.eigvalsh(np.array(given)[VOIGT])[0] <= 0:
                raise ValueError("is not positive definite; give xx, yy, zz, xy, yz, xz")
        elif given is not None and any(value <= 0 for value in (given if isinstance(given, list) else [given])):
            raise ValueError(f"must be greater than 0, not {given}")
        return given

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        firsts = [given[0] for keys in KINDS.values() if (given := self._given(keys))]
        if len(firsts) > 1:
            raise InputError(f"does not go with {firsts[0]}; give E and nu, or E1 to G23, or a stiffness", (firsts[1],))
        if self.yield_strength and self.kind != "isotropic":
            message = "von Mises stress does not tell when an anisotropic material fails; remove this"
            raise InputError(message, ("yield_strength",))
        if self.stiffness is not None and list(map(len, self.stiffness)) != [6] * 6:
            raise InputError("needs six rows of six numbers", ("stiffness",))
        for key in ("alpha", "conductivity"):
            if isinstance(value := getattr(self, key), list) and len(value) not in (3, 6):
                raise InputError("needs one number, or three, or six", (key,))
        if isinstance(self.orientation, list) and list(map(len, self.orientation)) not in ([2, 2], [3, 3]):
            raise InputError("needs degrees, or two vectors as in [[1, 1, 0], [0, 1, 0]]", ("orientation",))
        return self
