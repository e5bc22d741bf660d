"""The sections of a case that describe supports, loads and attached masses."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, StrictBool, TypeAdapter, model_validator

from dgfem.errors import InputError
from dgfem.io.case.tables import AlongDirections, AtNodes
from dgfem.io.case.values import Groups, Name, Number, Positive, Section, Value
from dgfem.model.conditions import AT_NODES, CYLINDRICAL, Kind


class Components(Section):
    """The held components of a displacement."""

    x: Value | None = None
    """Along x."""
    y: Value | None = None
    """Along y."""
    z: Value | None = None
    """Along z."""
    normal: Value | None = None
    """Along the outward normal."""
    radial: Value | None = None
    """Away from the axis of the cylinder that the facets lie on."""
    axial: Value | None = None
    """Along that axis, in the sense of its largest component."""
    tangential: Value | None = None
    """Around that axis, anticlockwise."""


class Turns(Section):
    """The held components of a small rotation, in radians."""

    x: Number | None = None
    """About x."""
    y: Number | None = None
    """About y."""
    z: Number | None = None
    """About z."""


def _displacement(value: Any) -> list[float | str] | Components | None:
    if value is None:
        return None
    if isinstance(value, list | tuple):
        return TypeAdapter(list[Value]).validate_python(value)
    if isinstance(value, dict) and (components := Components.model_validate(value)) != Components():
        return components
    raise ValueError("give every component, as in [0, 0], or some of them, as in {y: 0} or {normal: 0}")


def _numbers(value: Any) -> float | list[float] | None:
    kind: Any = list[Number] if isinstance(value, list | tuple) else Number
    return None if value is None else TypeAdapter(kind).validate_python(value)


def _rotation(value: Any) -> float | list[float] | Turns | None:
    return Turns.model_validate(value) if isinstance(value, dict) else _numbers(value)


def _spring(value: Any) -> float | list[float] | None:
    if isinstance(value, dict):
        raise ValueError("give one number for the normal, or a list with one for each axis, as in [0, 0, 1e3]")
    if (stiffness := _numbers(value)) is None:
        return None
    each = stiffness if isinstance(stiffness, list) else [stiffness]
    if not (any(each) and min(each) >= 0):
        raise ValueError("a stiffness cannot be negative, and one must be greater than 0")
    return stiffness


class Support(Section):
    """A prescribed displacement, a spring, or a rigid face."""

    boundary: Groups | None = None
    """Groups of exterior or interior facets, of edges, or of points."""
    where: Value | None = None
    """In place of `boundary`: the exterior facets whose corners all pass this test."""
    near: list[Number] | None = None
    """In place of `boundary`: the face that is closest to this point."""
    point: list[Number] | None = None
    """In place of `boundary`: the vertex at these coordinates."""
    name: Name | None = None
    """The key of its reaction. Left out, that is its groups joined by `+`, or else its index."""
    displacement: Annotated[list[Value] | Components | None, BeforeValidator(_displacement)] = None
    """A list of all components, or a mapping of the held ones. `laplace_eigen` takes none, and holds 0."""
    spring: Annotated[float | list[float] | None, BeforeValidator(_spring)] = None
    """In place of `displacement`: a stiffness per area along the normal, or one for each axis."""
    nodal_displacement: AlongDirections = None
    """In place of a place and its `displacement`: a table of a deck's nodes, their directions 1 to 6, and values."""
    rigid: StrictBool | None = None
    """Makes the facets move as a rigid body. `displacement` and `rotation` are then those of the point `at`."""
    at: list[Number] | None = None
    """The remote point of a rigid face; its centroid if left out."""
    rotation: Annotated[float | list[float] | Turns | None, BeforeValidator(_rotation)] = None
    """Of a rigid face, in radians: all components, or a mapping of the held ones. A number in 2D."""

    @property
    def kind(self) -> Kind:
        if self.nodal_displacement is not None:
            return "nodal_displacement"
        return "displacement" if self.spring is None else "spring"

    @model_validator(mode="after")
    def _placed(self) -> Self:
        if self.kind in AT_NODES:
            return self.alone(self.kind)
        self.exactly_one("boundary", "where", "near", "point")
        for key in ("displacement", "rigid", "point") if self.spring is not None else ():
            if getattr(self, key) not in (None, False):
                raise InputError("does not go with 'spring', which draws facets back to where they were", (key,))
        for key in ("at", "rotation"):
            if getattr(self, key) is not None and not self.rigid:
                raise InputError("is that of a rigid face's remote point; add 'rigid: true'", (key,))
        if self.rigid and self.point is not None:
            raise InputError("a rigid face needs facets; choose them, and give the remote point as 'at'", ("point",))
        given = self.displacement if self.rigid and self.displacement else []
        for name, value in given if isinstance(given, Components) else enumerate(given):
            if isinstance(value, str) or (value is not None and name in ("normal", *CYLINDRICAL)):
                raise InputError("a remote point moves by numbers along x, y and z; give those", ("displacement", name))
        return self


class Mass(Section):
    """A point mass that follows the mean motion of a face, and does not stiffen it."""

    boundary: Groups | None = None
    """The facets that carry it."""
    where: Value | None = None
    """In place of `boundary`: the exterior facets whose corners all pass this test."""
    near: list[Number] | None = None
    """In place of `boundary`: the face that is closest to this point."""
    name: Name | None = None
    """Its label in pictures."""
    mass: Positive
    """The whole mass."""
    at: list[Number] | None = None
    """Its place; the face's centroid if left out."""

    @property
    def kind(self) -> Kind:
        return "mass"

    @model_validator(mode="after")
    def _placed(self) -> Self:
        self.exactly_one("boundary", "where", "near")
        return self


class Spin(Section):
    """A steady rotation."""

    speed: Number
    """Radians per time."""
    axis: list[Number] | None = None
    """A direction; required in 3D. Left out, it is z for a plane body, and y for one of revolution."""
    through: list[Number] | None = None
    """A point on the axis; the origin if left out."""


class Load(Section):
    """One load. Loads add up."""

    boundary: Groups | None = None
    """The facets that carry a surface load. For a `force`, also groups of edges or of points."""
    where: Value | None = None
    """In place of `boundary`: the exterior facets whose corners all pass this test."""
    near: list[Number] | None = None
    """In place of `boundary`: the face that is closest to this point."""
    point: list[Number] | None = None
    """In place of `boundary`, for a `force`: the vertex at these coordinates."""
    region: Groups | None = None
    """The cells that carry a `body_force`, `gravity`, `spin` or `temperature_change`; all if left out."""
    traction: list[Value] | None = None
    """Force per area."""
    pressure: Value | None = None
    """Force per area along the normal; positive pushes on the surface."""
    force: list[Value] | None = None
    """A total force, spread evenly."""
    at: list[Number] | None = None
    """The point at which a `force` acts. The facets carry that force and its moment."""
    moment: Annotated[float | list[float] | None, BeforeValidator(_numbers)] = None
    """A total moment; a number in 2D."""
    bearing: list[Number] | None = None
    """The total force of a pin, as a cosine pressure on half of a bore."""
    spin: Spin | None = None
    """The centrifugal force of the materials' `density`."""
    body_force: list[Value] | None = None
    """Force per volume."""
    gravity: list[Value] | None = None
    """An acceleration, which the materials' `density` multiplies."""
    temperature_change: Value | None = None
    """From the state without stress. The materials' `alpha` makes it a strain."""
    nodal_force: AlongDirections = None
    """A table of a deck's nodes, their directions 1 to 6, and the forces or moments along those."""
    nodal_temperature_change: AtNodes = None
    """A table of a deck's nodes and their changes of temperature."""

    @property
    def kind(self) -> Kind:
        if self.nodal_force is not None or self.nodal_temperature_change is not None:
            return self.exactly_one("nodal_force", "nodal_temperature_change")
        return self.exactly_one(
            "traction", "pressure", "force", "moment", "bearing", "body_force", "gravity", "spin", "temperature_change"
        )

    @model_validator(mode="after")
    def _placed(self) -> Self:
        if self.kind in AT_NODES:
            return self.alone(self.kind)
        for key in (key for key in ("point", "at") if getattr(self, key) is not None):
            if self.kind != "force":
                raise InputError(f"goes with force, not with {self.kind}; remove it", (key,))
            if any(isinstance(value, str) for value in self.force or []):
                raise InputError(f"needs numbers when it has '{key}'; write the expression's value", ("force",))
        if self.point is None:
            self.check_place(self.kind)
        else:
            self.exactly_one("boundary", "where", "near", "point", "region")
            self.exactly_one("point", "at")
        return self
