"""The sections of a case that say where its mesh comes from."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, TypeAdapter, model_validator

from dgfem.errors import InputError, Key
from dgfem.io.case.tables import Faces, Numbers
from dgfem.io.case.values import Count, Name, Number, Positive, Section, Whole

SHAPE_KEYS = {
    "rectangle": {"size", "cells", "cell"},
    "box": {"size", "cells", "cell"},
    "annulus": {"radii", "angle", "cells", "cell"},
    "inclusion": {"radii", "cells", "cell"},
}


def _path(text: str) -> str:
    if not text or any(character < " " for character in text):
        raise ValueError(f"{text!r} is not a path; write it with forward slashes, or in single quotes")
    return text


def as_file(value: Any) -> Any:
    return {"file": value} if isinstance(value, str) else value


def _sides_or_length(value: Any) -> Any:
    """A union would report a wrong value once for each of its members."""
    if value is None:
        return None
    return TypeAdapter(list[Positive] if isinstance(value, list | tuple) else Positive).validate_python(value)


class Rotation(Section):
    """A turn about the origin."""

    axis: list[Number] | None = None
    """A direction; required in 3D."""
    angle: Number
    """Degrees, anticlockwise as seen from the tip of the axis."""


class MeshPart(Section):
    """A mesh file or a built-in shape. It is scaled, then turned, then moved."""

    file: Annotated[str, AfterValidator(_path)] | None = None
    """Relative to the case: a mesh in any format that `dgfem mesh` reads, or a STEP, IGES or BREP file."""
    name: Name | None = None
    """Which of several meshes in a MED file to take."""
    shape: Literal["rectangle", "box", "annulus", "inclusion"] | None = None
    """A built-in shape."""
    size: Annotated[list[Positive] | Positive | None, BeforeValidator(_sides_or_length)] = None
    """Side lengths of a rectangle or a box; 1 each if left out. For a CAD file, the largest cell size, in mm."""
    radii: list[Positive] | None = None
    """Inner and outer radius of an annulus or an inclusion."""
    angle: Positive | None = None
    """Degrees that an annulus spans, up to 360; 90 if left out."""
    cells: list[Count] | None = None
    """Cells along each side; for a round shape, rings and cells around."""
    cell: Literal["quad", "triangle", "tetra", "hexahedron", "wedge", "pyramid"] | None = None
    """Cell type of a shape; quad in 2D and tetra in 3D if left out."""
    scale: Positive = 1.0
    """Multiplies all coordinates."""
    rotate: Rotation | None = None
    """A turn about the origin, after `scale`."""
    translate: list[Number] | None = None
    """Is added to all coordinates, after `rotate`."""

    def _origin(self) -> str:
        return self.exactly_one("file", "shape")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        origin = self._origin()
        what = self.shape or ("a mesh file" if origin == "file" else "all parts together")
        for key in sorted(set().union(*SHAPE_KEYS.values()) - SHAPE_KEYS.get(self.shape or "", set())):
            if getattr(self, key) is not None and not (key == "size" and self.file and isinstance(self.size, float)):
                raise InputError(f"does not apply to {what}; remove it", (key,))
        if self.name is not None and not self.file:
            message = f"chooses among the meshes of a file, and does not apply to {'a shape' if self.shape else what}"
            raise InputError(f"{message}; remove it", ("name",))
        if not self.shape:
            return self
        dimension, cells = (
            (3, ["tetra", "hexahedron", "wedge", "pyramid"]) if self.shape == "box" else (2, ["quad", "triangle"])
        )
        defaults = {"size": [1.0] * dimension, "angle": 90.0, "cell": cells[0]}
        for key in sorted(SHAPE_KEYS[self.shape]):
            value = defaults.get(key) if getattr(self, key) is None else getattr(self, key)
            if key not in ("angle", "cell") and (not isinstance(value, list) or len(value) != dimension):
                raise InputError(f"shape {self.shape} needs a list of {dimension} numbers here", (key,))
            object.__setattr__(self, key, value)
        if self.cell not in cells:
            raise InputError(f"shape {self.shape} takes {' or '.join(cells)}", ("cell",))
        if self.radii and self.radii[0] >= self.radii[1]:
            raise InputError("the inner radius comes first, and must be the smaller", ("radii",))
        if self.angle and self.angle > 360:
            raise InputError("must be at most 360", ("angle",))
        if self.angle and self.cells and self.angle > 120 * self.cells[1]:
            raise InputError("a cell may span at most 120 degrees; give more cells around", ("cells",))
        if self.shape == "inclusion" and self.cells and self.cells[1] % 2:
            raise InputError("the number of cells around must be even: the core takes half on each side", ("cells",))
        return self


def _part_name(name: str) -> str:
    if not name or "." in name:
        raise ValueError("a dot parts the name of a part from those of its groups; give it a name without one")
    return name


class NumberedSet(Section):
    """A group that is given by a deck's numbers."""

    nodes: Numbers = None
    """A node set."""
    elements: Numbers = None
    """A region."""
    faces: Faces = None
    """A boundary: a table of elements and the numbers of their faces."""

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        self.exactly_one("nodes", "elements", "faces")
        return self


class MeshSource(MeshPart):
    """A mesh file, a built-in shape, or several parts. `mesh: plate.msh` is short for `mesh: {file: plate.msh}`."""

    parts: (
        dict[
            Annotated[Name, AfterValidator(_part_name)],
            Annotated[MeshPart, BeforeValidator(as_file, json_schema_input_type=MeshPart | str)],
        ]
        | None
    ) = None
    """In place of `file`: named meshes. Each is a region, and its groups are named as in `plate.top`."""
    curve: StrictBool = False
    """Bends a mesh file's flat facets onto the smooth surface through their vertices, before `refine`."""
    refine: Annotated[Whole, Field(ge=0, le=15)] = 0
    """Times that every edge is halved."""
    shuffle: StrictBool = False
    """Numbers nodes and cells at random, with a fixed seed."""
    as_deck: StrictBool | None = None
    """Also takes a deck's element types, node numbers, `*TRANSFORM` axes, connections, springs and point masses."""
    sets: dict[Name, NumberedSet] | None = None
    """With `as_deck`: further groups, by their names."""

    @model_validator(mode="after")
    def _takes_one_deck(self) -> Self:
        if self.sets and not self.as_deck:
            raise InputError("are given by a deck's numbers; add 'as_deck: true'", ("sets",))
        changed = [key for key in ("shape", "parts", "name", "rotate", "translate") if getattr(self, key)]
        for key in changed + ["scale"] * (self.scale != 1) if self.as_deck else ():
            raise InputError("does not go with 'as_deck', which takes one deck as it stands; remove it", (key,))
        return self

    def _origin(self) -> str:
        if self.parts == {}:
            raise InputError("is empty; name a mesh, as in {plate: plate.msh}", ("parts",))
        return self.exactly_one("file", "shape", "parts")

    @property
    def by_key(self) -> dict[Key, MeshPart]:
        """The parts, or else the section itself."""
        return {("mesh", "parts", name): part for name, part in self.parts.items()} if self.parts else {("mesh",): self}

    @property
    def files(self) -> list[str]:
        return [part.file for part in self.by_key.values() if part.file]

    def with_files(self, files: dict[Key, str]) -> Self:
        """Return the section with these meshes in place of its files."""
        parts = self.by_key
        parts |= {key: parts[key].model_copy(update={"file": file, "size": None}) for key, file in files.items()}
        if self.parts:
            return self.model_copy(update={"parts": dict(zip(self.parts, parts.values(), strict=True))})
        return self.model_copy(update=dict(parts["mesh",]))
