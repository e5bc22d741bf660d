"""Supports, loads, heat conditions and ties."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias, get_args

from dgfem.errors import Key
from dgfem.model.expression import AXES

OnCells: TypeAlias = Literal["body_force", "gravity", "spin", "temperature_change", "source"]
SurfaceLoad: TypeAlias = Literal["traction", "pressure", "force", "moment", "bearing"]
AtNodes: TypeAlias = Literal[
    "nodal_displacement", "nodal_force", "nodal_temperature_change", "nodal_temperature", "nodal_heat"
]
Kind: TypeAlias = Literal[
    "displacement", "spring", "mass", "temperature", "flux", "convection", SurfaceLoad, OnCells, AtNodes
]
AT_NODES = get_args(AtNodes)
ON_CELLS = get_args(OnCells)
CYLINDRICAL = "radial", "axial", "tangential"


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Some part of the body."""

    key: Key = ()
    """Its place in the input, for messages."""
    boundary: list[str] | None = None
    where: float | str | None = None
    """A test that the corners of an exterior facet must pass."""
    near: list[float] | None = None
    """A point that chooses the closest face."""
    region: list[str] | None = None
    """For what acts on cells, None stands for all of them."""


@dataclass(frozen=True)
class Tie:
    """Joins two faces whose meshes need not match."""

    key: Key
    between: tuple[Selection, Selection] | None = None
    """None stands for all faces that touch, and that no other tie joins."""
    name: str = ""
    slides: bool = False
    gap: float | None = None
    """The widest gap or overlap that is bridged. None allows for what faceting explains."""


@dataclass(frozen=True)
class Condition(Selection):
    """A quantity that is given on some part of the body."""

    kind: Kind
    value: Any
    """A number or an expression, or a list with one for each axis. A displacement or a spin may map names to them.
    What acts at nodes is an array with a row for each entry of its table."""
    _: KW_ONLY
    name: str | None = None
    point: list[float] | None = None
    at: list[float] | None = None
    """Where a remote force acts, a mass lies, or a rigid face is held."""
    rigid: bool = False
    rotation: Any = None
    """Of a rigid face: one for each axis, a mapping of some, or the one about z."""
    ambient: float | str = 0.0
    """The fluid's temperature, for convection."""

    @property
    def value_key(self) -> Key:
        return *self.key, self.kind

    @property
    def label(self) -> str:
        """The name of its reaction or its flow."""
        return self.name or "+".join(self.boundary or self.region or [str(self.key[-1])])

    @property
    def acts_on_cells(self) -> bool:
        return self.kind in ON_CELLS

    @property
    def acts_at_nodes(self) -> bool:
        return self.kind in AT_NODES

    @property
    def has_given_resultant(self) -> bool:
        """Whether its traction has to be found from a remote force, a moment or a bearing load."""
        return self.kind in ("moment", "bearing") or self.at is not None

    @property
    def turns(self) -> dict[str, float]:
        """The `rotation` about each axis that has one."""
        if isinstance(self.rotation, list):
            return dict(zip(AXES, self.rotation, strict=False))
        return {"z": self.rotation} if isinstance(self.rotation, float) else self.rotation or {}

    @property
    def prescribed(self) -> dict[str, tuple[float | str, Key]]:
        """The value and its key along each fixed direction, such as x, normal or radial. A scalar lies along x."""
        if self.kind != "displacement":
            return {"x": (self.value, self.value_key)} if self.kind == "temperature" else {}
        if isinstance(self.value, dict):
            return {name: (value, (*self.value_key, name)) for name, value in self.value.items()}
        return {name: (self.value[i], (*self.value_key, i)) for i, name in enumerate(AXES[: len(self.value)])}
