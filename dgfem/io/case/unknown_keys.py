"""What to say of a key or a value that a case cannot have."""

from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from dgfem.errors import suggest

_STEADY = "conduction is steady and linear, so it needs only 'conductivity'"

UNSUPPORTED = {
    "Case": {
        "contact": "faces that never part are joined by 'ties', bonded or sliding",
    },
    "MeshPart": {
        "curve": "curve all parts together with mesh.curve",
        "refine": "refine all parts together with mesh.refine",
    },
    "Material": dict.fromkeys(("specific_heat", "heat_capacity"), _STEADY),
    "HeatCondition": {
        **dict.fromkeys(("radiation", "emissivity"), "give an equivalent film coefficient as 'convection'"),
        "point": "put the condition on a small face, chosen with 'boundary' or 'where'",
        "power": "divide it by the area for a 'flux', or by the volume for a 'source'",
    },
    "Mass": {"inertia": "a mass has no rotary inertia of its own; split it into several, each with its 'at'"},
}
"""By section: what users look for and dgfem lacks, and the nearest way to do it."""
NO_BREAK_SPACE = "there is a no-break space, as in text copied from a page; type a plain space in its place"
OTHER_NAMES = {
    "E": "young youngs youngs_modulus young_modulus elastic_modulus modulus",
    "nu": "poisson poissons_ratio poisson_ratio",
    "density": "rho",
    "yield_strength": "yield yield_stress sy fy",
    "from": "start",
    "to": "end",
    "alpha": "expansion thermal_expansion cte",
    "conductivity": "k kappa thermal_conductivity",
    "convection": "h htc film film_coefficient",
    "flux": "heat_flux",
    "source": "heat_source",
    "heat": "thermal",
    "supports": "bc bcs boundary_conditions constraints fixtures restraints",
    "loads": "forces",
    "moment": "torque couple",
    "spin": "centrifugal",
    "speed": "omega",
    "accuracy": "adapt adaptive adaptivity adaptation",
    "degree": "order",
    "problem": "analysis",
    "file": "path",
}


def fields_by_key(section: type[BaseModel]) -> dict[str, FieldInfo]:
    """A key that Python reserves, such as `from`, is the alias of its field."""
    return {field.alias or name: field for name, field in section.model_fields.items()}


def unknown_key(key: str, section: type[BaseModel]) -> str:
    """Return the cause and the remedy."""
    known = fields_by_key(section)
    if way := UNSUPPORTED.get(section.__name__, {}).get(key):
        return f"unknown key, since this is not supported; {way}"
    if "\xa0" in key:
        return f"unknown key; {NO_BREAK_SPACE}"
    if ":" in key:
        return "unknown key; put a space after the colon"
    if meant := [name for name in known if key.lower() in OTHER_NAMES.get(name, "").split()]:
        return f"unknown key; did you mean '{meant[0]}'?"
    if homes := [f"'{name}'" for name, field in known.items() if key in _keys_in(field.annotation)]:
        return f"unknown key here; it belongs under {' or '.join(homes)}"
    return f"unknown key; {suggest(key, known, most=len(known))}"


def _keys_in(annotation: Any) -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield from fields_by_key(annotation)
    for inner in get_args(annotation):
        yield from _keys_in(inner)
