"""What a run returns."""

import math
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from dgfem.mesh.cell_types import Array
from dgfem.post.modes import ModeFields
from dgfem.post.nodal import Fields
from dgfem.post.paths import Linearized
from dgfem.post.peaks import NamedPeak
from dgfem.post.probes import Probe
from dgfem.post.singularities import Singularity
from dgfem.post.temperature import HeatFields, HeatProbe
from dgfem.post.ties import TieResult
from hybridsolve.facade.eigen import Eigenpairs, SturmCheck
from hybridsolve.facade.solvers import FactorPlan, Solution

NOTABLE_ERROR = 1e-3
ATTAINED = 0.25
"""Rounding errors mostly cancel, and reach at most about this share of their bound."""
ROUNDING_REMEDY = (
    "an extreme penalty, stiffness contrast or slenderness does this: lessen it, use fewer cells along a slender "
    "part, or use continuous elements"
)
HEAT_REMEDY = "an extreme contrast in conductivity, or an extreme film coefficient or penalty, does this: lessen it"


@dataclass(frozen=True)
class SolverReport:
    """What solved the system. `residual` is the recomputed ||f - A u|| / ||f||, or the largest of the eigenpairs'."""

    method: str
    preconditioner: str
    iterations: int
    residual: float
    reason: str
    ordering: str | None = None
    """Of the factor."""
    factorization: str | None = None
    """What an eigensolver stood on."""
    why: str | None = None
    """The reason for `auto`'s choice."""
    factor: FactorPlan | None = None
    inertia: dict[str, int] | None = None
    sturm_check: SturmCheck | None = None
    condition_number: float | None = None
    critical_penalty: float | None = None
    error: float | None = None
    """The estimated relative error that the solver and rounding leave in the answer, apart from the mesh's."""

    @classmethod
    def of_solution(cls, solution: Solution) -> "SolverReport":
        chosen, plan, inertia = solution.settings, solution.plan, solution.inertia
        return cls(
            *(chosen.method, chosen.preconditioner, solution.iterations, solution.residual, str(solution.reason)),
            ordering=plan.ordering if plan else None,
            why=solution.why,
            factor=plan,
            inertia=inertia._asdict() if inertia else None,
            error=solution.error,
        )

    @classmethod
    def of_eigenpairs(cls, pairs: Eigenpairs) -> "SolverReport":
        chosen, plan = pairs.settings, pairs.plan
        return cls(
            *(pairs.eigen.method, chosen.preconditioner, pairs.iterations, float(pairs.residuals.max())),
            reason=str(pairs.reason),
            ordering=plan.ordering if plan else None,
            factorization=chosen.method if plan else None,
            factor=plan,
            sturm_check=pairs.sturm,
            error=max(pairs.eigen.tol, float(rounding_errors(pairs).max())),
        )


def with_condition_number(report: SolverReport, number: float | None, warnings: list[str]) -> SolverReport:
    """JSON has no infinity, so that becomes a warning."""
    if number == np.inf:
        warnings.append("the condition number is beyond what double precision can measure")
        return report
    return replace(report, condition_number=number)


def _digit_warnings(what: str, error: float, remedy: str) -> list[str]:
    if error <= NOTABLE_ERROR:
        return []
    digits = max(1, int(-math.log10(error)))
    sure = f"{digits} digit{'s' * (digits > 1)}"
    return [f"rounding leaves only about {sure} of {what}, whose estimated error is {error:.1%}; {remedy}"]


def residual_warnings(solution: Solution, remedy: str = ROUNDING_REMEDY, what: str = "the answer") -> list[str]:
    """A loose tolerance is the user's own choice."""
    return _digit_warnings(what, solution.error, remedy) if solution.error > solution.settings.rtol else []


def rounding_errors(pairs: Eigenpairs) -> Array:
    """Estimate the relative error that rounding leaves in each eigenvalue."""
    return ATTAINED * np.divide(pairs.rounding, pairs.values, out=np.zeros(len(pairs.values)), where=pairs.values > 0)


def eigen_warnings(pairs: Eigenpairs, remedy: str = ROUNDING_REMEDY) -> list[str]:
    errors = rounding_errors(pairs)
    warnings = _digit_warnings(f"eigenvalue {errors.argmax() + 1}", errors.max(), remedy)
    if pairs.eigen.sturm_check and not pairs.sturm:
        warnings.append(
            "the Sturm check cannot tell whether an eigenvalue was missed: the values are too inexact for it"
        )
    return warnings


@dataclass(frozen=True)
class Resultant:
    """The `moment` is about the origin, and a number in 2D."""

    force: list[float]
    moment: list[float] | float

    def __getitem__(self, key: str) -> Any:
        """Let it be read as in `results.json` too."""
        return vars(self)[key]


@dataclass(frozen=True)
class RemoteMotion:
    """Of the remote point of a rigid face. The `rotation` is in radians, and a number in 2D."""

    at: list[float]
    displacement: list[float]
    rotation: list[float] | float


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
    _: KW_ONLY
    max_von_mises_at: list[float]
    max_von_mises_singular: bool
    """Whether the exact stress has no bound there, so that `max_von_mises` grows as the mesh is refined."""
    max_von_mises_singularity: Singularity | None
    """The kind of that place."""
    applied: Resultant
    reaction_moments: dict[str, list[float] | float]
    imbalance: float
    """What the loads and the reactions leave unbalanced, over the largest of them."""
    error_estimate: float
    """The mesh's error in the energy norm, over the norm of the solution."""
    peaks: dict[str, NamedPeak] = field(default_factory=dict)
    paths: dict[str, Linearized] = field(default_factory=dict)
    ties: dict[str, TieResult] = field(default_factory=dict)
    remote_points: dict[str, RemoteMotion] = field(default_factory=dict)
    acceleration: list[float] | None = None
    """Under inertia relief, that of the centre of mass."""
    angular_acceleration: list[float] | float | None = None
    load_factors: list[float] | None = None
    """Of `buckling`; empty if these loads do not buckle the body."""
    modes: ModeFields | None = field(default=None, repr=False)
    min_safety_factor: float | None = None
    """The least `yield_strength` over von Mises stress, among the materials that have one."""
    min_safety_factor_at: list[float] | None = None
    min_safety_factor_singular: bool | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class HeatResult:
    """The steady temperature. Flows include the thickness."""

    min_temperature: float
    max_temperature: float
    flows: dict[str, float]
    """The heat that enters the body by each condition."""
    imbalance: float
    """The sum of the flows, over the largest of them."""
    error_estimate: float
    """As that of a load case, for the heat flux."""
    probes: dict[str, HeatProbe]
    solver: SolverReport | None
    """Of the conduction, where it feeds an elastic problem."""
    fields: HeatFields = field(repr=False)
    ties: dict[str, TieResult] = field(default_factory=dict)


@dataclass(frozen=True)
class AdaptationStep:
    unknowns: int
    value: float
    estimate: float

    def __getitem__(self, key: str) -> Any:
        """Let it be read as in `results.json` too."""
        return vars(self)[key]


@dataclass(frozen=True)
class Adaptation:
    """How `accuracy` went. Estimates are relative errors of the result that it is `of`."""

    of: str
    tolerance: float
    reached: bool
    estimate: float
    steps: list[AdaptationStep]

    def __getitem__(self, key: str) -> Any:
        """Let it be read as in `results.json` too."""
        return vars(self)[key]


def value_name(adaptation: Adaptation, problem: str) -> str:
    """Say what the steps' values are."""
    kind, _, name = adaptation.of.partition(".")
    return {
        "energy": "half the integral of flux times gradient" if problem == "heat" else "strain energy",
        "eigenvalues": "load factor" if problem == "buckling" else "eigenvalue",
        "peaks": f"von Mises stress of {name}",
        "probes": f"{'temperature' if problem == 'heat' else 'displacement'} at {name}",
    }[kind]


@dataclass(frozen=True)
class CadFile:
    file: str
    length_unit: str | None
    """The file's own. The mesh is in mm, times the case's `scale`."""
    solids: int
    size: float
    """The largest cell size that Gmsh was given, in mm."""


@dataclass(frozen=True, eq=False, kw_only=True)
class StepResult:
    """One step of a deck. A static one's response is the load case of its name. The other members are `Result`'s."""

    problem: str
    case: str
    """The file in the result folder that has its resolved case."""
    unknowns: int
    solver: SolverReport
    accuracy: Adaptation | None
    heat: HeatResult | None
    eigenvalues: list[float] | None
    frequencies: list[float] | None
    participation_factors: list[list[float]] | None
    effective_masses: list[list[float]] | None
    effective_mass_share: list[float] | None
    load_factors: list[float] | None
    residuals: list[float] | None

    def __getitem__(self, key: str) -> Any:
        """Let it be read as in `results.json` too."""
        return vars(self)[key]


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """The content of `results.json` as objects. What does not apply to the problem is None or empty."""

    problem: str
    device: str
    ranks: int | None = None
    """How many MPI ranks shared the solve."""
    cells: int
    unknowns: int
    solver: SolverReport
    timings: dict[str, float]
    geometry: list[CadFile] | None = None
    accuracy: Adaptation | None = None
    mass: float | None = None
    center_of_mass: list[float] | None = None
    load_cases: dict[str, LoadCase] = field(default_factory=dict)
    heat: HeatResult | None = None
    eigenvalues: list[float] | None = None
    frequencies: list[float] | None = None
    participation_factors: list[list[float]] | None = None
    """For each mode of vibration, along each axis."""
    effective_masses: list[list[float]] | None = None
    effective_mass_share: list[float] | None = None
    """The sum of the modes' effective masses over the mass, along each axis."""
    load_factors: list[float] | None = None
    governing_load_case: str | None = None
    """Of `buckling` with load cases: the one with the lowest factor, which `load_factors` and the modes are of."""
    residuals: list[float] | None = None
    ties: dict[str, TieResult] = field(default_factory=dict)
    """The areas alone, of an eigenproblem. A load case has its own, with their forces."""
    probes: dict[str, list[Any]] = field(default_factory=dict)
    """Each mode's value at each named point."""
    steps: dict[str, StepResult] = field(default_factory=dict)
    """Of a deck."""
    _views: dict[str, Any] = field(default_factory=dict, repr=False)
    """The pipeline's `View` of each load case or step."""
    warnings: list[str]
    _modes: ModeFields | None = field(default=None, repr=False)
    version: str | None = None
    """Of the dgfem that solved it."""
    inputs: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each input file, by its path from the result folder."""
    overrides: list[str] | None = None
    """What `--set` changed in the case."""

    @property
    def fields(self) -> ModeFields | HeatFields | None:
        """The modes or a heat case's fields, at the nodes of every cell. Elasticity's are in its load cases."""
        return self._modes or (self.heat.fields if self.heat and not self.load_cases else None)


@dataclass(frozen=True)
class MatrixResult:
    device: str
    unknowns: int
    solver: SolverReport
    warnings: list[str]
    ranks: int | None = None
    timings: dict[str, float] = field(default_factory=dict)
    eigenvalues: list[float] | None = None
    residuals: list[float] | None = None
