"""The section of a case that describes steady heat conduction."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from dgfem.errors import InputError
from dgfem.io.case.tables import AtNodes
from dgfem.io.case.values import Groups, Name, Number, Section, Value
from dgfem.model.conditions import AT_NODES, Kind


class HeatCondition(Section):
    """A fixed temperature, convection, a heat flux or a heat source."""

    boundary: Groups | None = None
    """The facets that have a `temperature`, `convection` or `flux`."""
    where: Value | None = None
    """In place of `boundary`: the exterior facets whose corners all pass this test."""
    near: list[Number] | None = None
    """In place of `boundary`: the face that is closest to this point."""
    region: Groups | None = None
    """The cells that have a `source`; all if left out."""
    name: Name | None = None
    """The key of its flow. Left out, that is its groups joined by `+`, or else its index."""
    temperature: Value | None = None
    """A fixed temperature."""
    convection: Value | None = None
    """The film coefficient h. The heat that enters per area is h times (`ambient` - the surface's temperature)."""
    ambient: Value | None = None
    """The temperature of the fluid; required with `convection`."""
    flux: Value | None = None
    """The heat that enters per area and time."""
    source: Value | None = None
    """The heat that arises per volume and time."""
    nodal_temperature: AtNodes = None
    """A table of a deck's nodes and their fixed temperatures."""
    nodal_heat: AtNodes = None
    """A table of a deck's nodes and the heat that enters at each per time."""

    @property
    def kind(self) -> Kind:
        if self.nodal_temperature is not None or self.nodal_heat is not None:
            return self.exactly_one("nodal_temperature", "nodal_heat")
        return self.exactly_one("temperature", "convection", "flux", "source")

    @model_validator(mode="after")
    def _placed(self) -> Self:
        if self.kind in AT_NODES:
            return self.alone(self.kind)
        self.check_place(self.kind)
        if self.kind == "convection" and self.ambient is None:
            raise InputError("is required with convection; add the temperature of the fluid", ("ambient",))
        if self.kind != "convection" and self.ambient is not None:
            raise InputError(f"goes with convection, not with {self.kind}; remove it", ("ambient",))
        return self


class Heat(Section):
    """Steady heat conduction."""

    reference: Number = 0.0
    """The temperature without stress."""
    conditions: Annotated[list[HeatCondition], Field(min_length=1)]
    """Every part needs a `temperature` or `convection`. Where there is no condition, the surface is insulated."""
