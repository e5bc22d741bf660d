"""What a run returns."""

from dataclasses import dataclass, field

from dgfem.fields.nodal import Fields
from dgfem.fields.probes import Probe


@dataclass(frozen=True)
class SolverReport:
    """What solved the system. `residual` is the recomputed ||f - A u|| / ||f||."""

    method: str
    preconditioner: str
    iterations: int
    residual: float
    reason: str


@dataclass(frozen=True, eq=False)
class LoadCase:
    """The response to one set of loads. Forces and energies include the thickness."""

    strain_energy: float
    max_displacement: float
    max_von_mises: float
    reactions: dict[str, list[float]]
    probes: dict[str, Probe]
    errors: dict[str, float] | None
    fields: Fields = field(repr=False)


@dataclass(frozen=True, eq=False)
class Result:
    """The content of `results.json` as objects, with each load case's `fields` as arrays."""

    problem: str
    device: str
    cells: int
    unknowns: int
    solver: SolverReport
    timings: dict[str, float]
    load_cases: dict[str, LoadCase]
    warnings: list[str]
