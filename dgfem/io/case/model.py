"""The one definition of a case file. Validation, defaults, the JSON Schema and the reference all come from it."""

import re
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, StrictBool, model_validator

from dgfem.errors import InputError, suggest
from dgfem.io.case.accuracy import Accuracy
from dgfem.io.case.conditions import Load, Mass, Support
from dgfem.io.case.gauges import PeakPlace, StressPath
from dgfem.io.case.heat import Heat
from dgfem.io.case.material import Material
from dgfem.io.case.meshes import MeshSource, as_file
from dgfem.io.case.solvers import ModeChoice, SolverChoice
from dgfem.io.case.ties import Ties
from dgfem.io.case.values import AutoOrPositive, Name, Number, Positive, Section, Value, Whole
from dgfem.model.model import Idealization, Method, ProblemKind, ProblemTraits
from hybridsolve import EigenSettings, Settings

FORMAT = 1
"""The version of case files and result folders."""

STATIC_ARRAYS: tuple[str, ...] = (
    "displacement",
    "stress",
    "strain",
    "von_mises",
    "principal_stress",
    "smoothed_stress",
    "smoothed_von_mises",
)
HEAT_ARRAYS = "temperature", "heat_flux"
HOLDING = "displacement", "spring", "rigid", "nodal_displacement"


class Discretization(Section):
    """The finite-element method."""

    method: Method = "sipg"
    """Symmetric, nonsymmetric or incomplete interior penalty, or continuous (the default of `laplace_eigen`)."""
    degree: Annotated[Whole, Field(ge=1, le=3)] = 2
    """Polynomial degree, 1 to 3."""
    penalty: AutoOrPositive = "auto"
    """`auto`, or a number: eta = penalty / h^penalty_exponent, the same for every component."""
    penalty_exponent: Annotated[Number, Field(ge=-5, le=5)] = 0.0
    """Goes with a numeric penalty; h is the smaller cell measure over facet measure."""
    penalty_factor: Positive = 1.0
    """Multiplies either kind of penalty."""
    dirichlet: Literal["weak", "strong"] | None = None
    """Supports by Nitsche terms (the default for DG) or by elimination (the default for continuous elements)."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.penalty == "auto" and self.penalty_exponent:
            raise InputError("applies only to a numeric penalty; give one, or remove this", ("penalty_exponent",))
        if self.dirichlet is None:
            object.__setattr__(self, "dirichlet", "strong" if self.method == "continuous" else "weak")
        return self


class Exact(Section):
    """A known solution, for error norms."""

    displacement: list[Value]
    """One expression for each component."""


def _fields(value: Any) -> bool | list[str]:
    names = [value] if isinstance(value, str) else value
    if isinstance(names, list | tuple) and names and all(isinstance(name, str) for name in names):
        return list(dict.fromkeys(names))
    if not isinstance(value, bool):
        raise ValueError("write true, false, or a list of arrays such as [displacement, von_mises]")
    return value


class Output(Section):
    """What the result folder holds beside `results.json` and `resolved.yaml`."""

    fields: Annotated[bool | list[str], PlainValidator(_fields, json_schema_input_type=bool | list[str])] = True
    """Writes `solution.vtu` with every array, or with those of a list such as `[displacement, von_mises]`."""
    precision: Literal["double", "single"] = "double"
    """Of that file. `single` halves it, and keeps seven digits."""
    points: Literal["separate", "shared"] = "separate"
    """`shared` writes each node once for each material, with smoothed values. `separate` keeps the jumps."""
    picture: StrictBool = False
    """Writes `solution.png`: von Mises stress on the deformed shape, the first mode, or the temperature."""
    matrix: StrictBool = False
    """Writes `A.mtx`, and the load `b.mtx` or the mass `M.mtx`."""
    portrait: StrictBool = False
    """Writes `portrait.png`: the matrix's blocks before and after a direct method's ordering."""
    report: StrictBool = False
    """Writes `report.html`, of a run or of a study, as `dgfem report` does."""


class Study(Section):
    """What `dgfem study` varies. Other commands ignore it."""

    vary: dict[str, Annotated[list[Any], Field(min_length=1)]]
    """Dotted keys, each with its values. Every combination is run."""


def _file_name_part(name: str) -> str:
    if not 0 < len(name.encode()) <= 100 or any(character in '/\\:*?"<>|' or character < " " for character in name):
        raise ValueError(
            'a load case names a file, so it needs 1 to 100 bytes and none of / \\ : * ? " < > |; rename it'
        )
    return name


class Case(Section, ProblemTraits):
    """A dgfem case."""

    format: Whole = FORMAT
    """The version of this file's format."""
    problem: ProblemKind = "elasticity"
    """Static elasticity, its free vibrations, its linear buckling, the Laplacian's eigenvalues, or heat conduction."""
    mesh: Annotated[MeshSource, BeforeValidator(as_file, json_schema_input_type=MeshSource | str)]
    """Where the mesh comes from."""
    model: Idealization | None = None
    """Required for an elastic body in 2D, absent in 3D. `axisymmetric` turns the mesh about y."""
    thickness: Positive = 1.0
    """Of a plane body. Total forces, reactions, energies and heat flows include it."""
    discretization: Discretization = Discretization()
    """The finite-element method."""
    materials: list[Material] = []
    """Every cell of an elastic or conducting body needs exactly one."""
    ties: Ties = None
    """`auto` bonds all faces that touch. A list names the ties, and may have `auto` as an entry for the rest."""
    supports: list[Support] = []
    """In `elasticity` and `buckling`, together they must stop every rigid motion."""
    loads: list[Load] = []
    """They add up."""
    load_cases: dict[Annotated[Name, AfterValidator(_file_name_part)], list[Load]] | None = None
    """In place of `loads`: named lists of loads, solved with one setup."""
    masses: list[Mass] | None = None
    """Point masses on faces. They vibrate, and feel gravity, spin and inertia relief."""
    inertia_relief: StrictBool | None = None
    """In `elasticity`: a body that is free to move is balanced by its own acceleration."""
    heat: Heat | None = None
    """For `problem: heat`. In `elasticity` and `buckling` it is solved first, and strains every load case."""
    probes: dict[Name, list[Number]] = {}
    """Named points to report. On a facet or a vertex, the value is the mean over the cells that touch it."""
    peaks: dict[Name, PeakPlace] | None = None
    """Named places whose largest von Mises stress is reported."""
    paths: dict[Name, StressPath] | None = None
    """Named lines whose membrane and bending stress are reported."""
    exact: Exact | None = None
    """A known solution, for error norms."""
    accuracy: Accuracy | None = None
    """Refines the mesh where that is needed, until one result is as accurate as asked."""
    solver: SolverChoice = SolverChoice()
    """The linear solver, or an eigenproblem's factor or preconditioner."""
    eigen: ModeChoice = ModeChoice()
    """For `vibration`, `buckling` and `laplace_eigen`."""
    study: Study | None = None
    """What `dgfem study` varies. Other commands ignore it."""
    output: Output = Output()
    """What is written."""

    @model_validator(mode="before")
    @classmethod
    def _readable(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if data.get("format", FORMAT) != FORMAT:
            raise InputError(f"this dgfem reads format {FORMAT}; a later format needs a later dgfem", ("format",))
        # A heading with nothing under it, as commenting out its entries leaves it.
        data = {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}
        if data.get("problem") == "laplace_eigen" and isinstance(choice := data.get("discretization", {}), dict):
            data["discretization"] = {"method": "continuous"} | choice
        return data

    @property
    def prestress(self) -> bool:
        return self.problem == "vibration" and bool(self.eigen.prestress)

    def resolved(self, solver: Settings, eigen: EigenSettings | None) -> Self:
        """Return the case with what `auto` chose."""
        chosen = (
            ModeChoice(**vars(eigen), prestress=self.eigen.prestress, preload=self.eigen.preload)
            if eigen
            else self.eigen
        )
        return self.model_copy(update={"solver": self.solver.resolved(solver), "eigen": chosen})

    @model_validator(mode="after")
    def _has_one_set_of_loads(self) -> Self:
        names = [unicodedata.normalize("NFC", name).casefold() for name in self.load_cases or {}]
        if names and self.loads:
            raise InputError("does not go with 'loads'; put those into each load case", ("load_cases",))
        if len(names) > 1 and self.prestress:
            message = "a prestressed vibration takes one set of loads; give it as 'loads', and vary that in a study"
            raise InputError(message, ("load_cases",))
        if self.eigen.preload is not None:
            if self.problem != "buckling" or len(names) < 2:
                message = "is for 'problem: buckling' with at least two load cases; remove it, or add those"
                raise InputError(message, ("eigen", "preload"))
            if self.eigen.preload not in (self.load_cases or {}):
                raise InputError(
                    f"is no load case; {suggest(self.eigen.preload, self.load_cases or {})}", ("eigen", "preload")
                )
            if self.accuracy:
                raise InputError("does not work with 'accuracy'; remove one of the two", ("eigen", "preload"))
        if len(set(names)) < len(names):
            raise InputError("two names differ only in case, and would share a file; rename one", ("load_cases",))
        if len(names) > 1 and self.exact:
            raise InputError("cannot be the solution of several load cases; remove it, or keep one", ("exact",))
        return self

    @model_validator(mode="after")
    def _has_the_fields(self) -> Self:
        known = ("modes",) if self.is_eigenproblem else STATIC_ARRAYS if self.has_loads else ()
        known += HEAT_ARRAYS if self.conducts else ()
        known += () if self.is_eigenproblem else ("error",)
        for index, name in enumerate(self.output.fields if isinstance(self.output.fields, list) else []):
            key = "output", "fields", index
            if self.is_eigenproblem and (mode := re.fullmatch(r"mode_([1-9][0-9]{0,9})", name)):
                if int(mode[1]) > self.eigen.count:
                    raise InputError(f"there are only {self.eigen.count} modes; raise eigen.count", key)
            elif name not in known:
                raise InputError(f"this case has no array '{name}'; {suggest(name, known)}", key)
        return self

    @model_validator(mode="after")
    def _can_adapt(self) -> Self:
        if not self.accuracy:
            return self
        known = ["eigenvalues"] if self.is_eigenproblem else ["energy", *(f"probes.{name}" for name in self.probes)]
        known += [f"peaks.{name}" for name in self.peaks or {}] * (self.problem == "elasticity")
        if (of := self.accuracy.of or known[0]) not in known:
            raise InputError(
                f"this case has no result '{of}'; {suggest(of, known, most=len(known))}", ("accuracy", "of")
            )
        if self.discretization.penalty != "auto":
            message = "a fixed penalty turns unstable as 'accuracy' refines the cells; use auto, with 'penalty_factor'"
            raise InputError(message, ("discretization", "penalty"))
        for key in (key for key in ("critical_penalty", "condition_number") if getattr(self.solver, key)):
            raise InputError(
                "belongs to one mesh, and 'accuracy' changes the mesh; remove one of the two", ("solver", key)
            )
        if self.discretization.degree == 1 and self.accuracy.refine == "hp":  # degree 1 would straighten the cells
            object.__setattr__(self, "discretization", self.discretization.model_copy(update={"degree": 2}))
        object.__setattr__(self, "accuracy", self.accuracy.model_copy(update={"of": of}))
        return self

    @model_validator(mode="after")
    def _suits_the_problem(self) -> Self:
        if self.problem != "laplace_eigen" and not self.materials:
            raise InputError("is required; add it", ("materials",))
        if self.problem == "heat" and not self.heat:
            raise InputError("is required; add it, with its 'conditions'", ("heat",))
        for index, support in enumerate(self.supports if self.problem != "heat" else []):
            given = [key for key in HOLDING if getattr(support, key) not in (None, False)]
            if bool(given) == self.is_scalar:
                message = "laplace_eigen holds its field at 0; remove this" if given else "is required; add it"
                raise InputError(message, ("supports", index, *(given or ["displacement"])[:1]))
        for index, material in enumerate(self.materials):
            if not self.is_scalar and (key := material.missing(self.model)):
                only_conducts = self.heat and key == "E"
                hint = ", or write 'problem: heat' for conduction alone" if only_conducts else ""
                raise InputError(f"is required; add it{hint}", ("materials", index, key))
            if self.conducts and material.conductivity is None:
                raise InputError("is required for heat conduction; add it", ("materials", index, "conductivity"))
            if self.conducts and self.has_loads and material.alpha is None:
                raise InputError("is required for thermal stress; add it, even if 0", ("materials", index, "alpha"))
            needs_mass = self.problem == "vibration" or (self.inertia_relief and self.problem == "elasticity")
            if needs_mass and not material.density:
                what = "vibration" if self.problem == "vibration" else "inertia relief"
                raise InputError(f"is required for {what}; add it", ("materials", index, "density"))
        if self.inertia_relief and self.is_eigenproblem and self.has_loads:
            what = "buckling" if self.problem == "buckling" else "eigen.prestress"
            raise InputError(
                f"does not work with {what}, which needs a body that is held; support it", ("inertia_relief",)
            )
        if self.model == "axisymmetric" and self.thickness != 1:
            raise InputError("does not apply to a body of revolution; remove it", ("thickness",))
        if self.is_eigenproblem and self.discretization.method in ("nipg", "iipg"):
            message = "an eigenproblem needs a symmetric matrix; choose sipg or continuous"
            raise InputError(message, ("discretization", "method"))
        return self
