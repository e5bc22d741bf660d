"""All that an analysis needs beside its mesh."""

from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from dgfem.model.conditions import Condition, Selection, Tie
from dgfem.model.materials import Material
from hybridsolve import EigenSettings, Settings

ProblemKind: TypeAlias = Literal["elasticity", "vibration", "buckling", "laplace_eigen", "heat"]
Idealization: TypeAlias = Literal["plane_stress", "plane_strain", "axisymmetric"]
Method: TypeAlias = Literal["sipg", "nipg", "iipg", "continuous"]


@dataclass(frozen=True)
class MeshHistory:
    """What was done to the mesh that the user gave. A built-in shape is generated finer, and is never split."""

    splits: int
    """Times that every edge was halved."""
    scale: float
    as_deck: bool = False


@dataclass(frozen=True)
class Discretization:
    method: Method
    degree: int
    dirichlet: Literal["weak", "strong"]
    penalty: Literal["auto"] | float = "auto"
    penalty_exponent: float = 0.0
    penalty_factor: float = 1.0

    @property
    def strength(self) -> float:
        """The one number to which the penalty terms are proportional."""
        return self.penalty_factor * (1.0 if isinstance(self.penalty, str) else self.penalty)


@dataclass(frozen=True)
class Heat:
    reference: float
    """The temperature without stress."""
    conditions: list[Condition]


@dataclass(frozen=True)
class Requests:
    """The results that cost time or memory, and so are found only on request."""

    fields: bool = False
    matrix: bool = False
    """The assembled matrix, for a file or a sparsity plot."""
    condition_number: bool = False
    critical_penalty: bool = False


@dataclass(frozen=True)
class Accuracy:
    tolerance: float
    of: str
    """`energy`, `eigenvalues`, `peaks.NAME` or `probes.NAME`."""
    refine: Literal["hp", "h"]
    max_unknowns: int | None

    @property
    def kind(self) -> str:
        return self.of.partition(".")[0]

    @property
    def name(self) -> str:
        return self.of.partition(".")[2]


class ProblemTraits:
    """What follows from the kind of problem, for a model and for the input that describes one."""

    if TYPE_CHECKING:

        @property
        def problem(self) -> ProblemKind: ...
        @property
        def heat(self) -> Any: ...
        @property
        def prestress(self) -> bool: ...

    @property
    def is_scalar(self) -> bool:
        return self.problem in ("laplace_eigen", "heat")

    @property
    def is_eigenproblem(self) -> bool:
        return self.problem not in ("elasticity", "heat")

    @property
    def has_loads(self) -> bool:
        return self.problem in ("elasticity", "buckling") or self.prestress

    @property
    def conducts(self) -> bool:
        return self.problem == "heat" or (self.has_loads and self.heat is not None)


@dataclass(frozen=True)
class Model(ProblemTraits):
    """It keeps what its problem has no use for, such as the loads of a vibration, so that a warning can name it."""

    problem: ProblemKind
    mesh: MeshHistory
    idealization: Idealization | None
    """Of a 2D body."""
    thickness: float
    discretization: Discretization
    materials: list[Material]
    supports: list[Condition]
    load_cases: dict[str, list[Condition]]
    names_load_cases: bool
    """If not, there is just the load case `default`."""
    heat: Heat | None
    probes: dict[str, list[float]]
    exact: list[float | str] | None
    """A known displacement, for error norms."""
    solver: Settings
    eigen: EigenSettings
    requests: Requests
    peaks: dict[str, Selection] = field(default_factory=dict)
    paths: dict[str, tuple[list[float], list[float]]] = field(default_factory=dict)
    ties: list[Tie] = field(default_factory=list)
    masses: list[Condition] = field(default_factory=list)
    inertia_relief: bool = False
    prestress: bool = False
    """Whether a vibration is that of the loaded body."""
    preload: str | None = None
    """The load case that stays as it is while the others grow until the body buckles."""
    accuracy: Accuracy | None = None

    @property
    def has_floating_face(self) -> bool:
        """Whether a rigid face has a motion that is not prescribed."""
        rigid, needed = [each for each in self.conditions if each.rigid], 3 if self.idealization else 6
        if self.idealization == "axisymmetric":
            return any("y" not in each.prescribed for each in rigid)
        return any(len(each.prescribed) + len(each.turns) < needed for each in rigid)

    @property
    def has_penalty(self) -> bool:
        return self.discretization.method != "continuous" or self.discretization.dirichlet == "weak" or bool(self.ties)

    @property
    def conditions(self) -> list[Condition]:
        """What acts on the problem's own field and has a reaction or a flow."""
        return self.heat.conditions if self.problem == "heat" and self.heat else self.supports

    @property
    def mesh_degree(self) -> int:
        """That which the mesh is built for. Adaptation needs the curves, even for straight cells."""
        return max(self.discretization.degree, 2 * bool(self.accuracy))

    @property
    def node_tables(self) -> list[Condition]:
        entries = chain(self.supports, *self.load_cases.values(), self.heat.conditions if self.heat else [])
        return [entry for entry in entries if entry.acts_at_nodes]

    def conduction(self) -> "Model":
        """Return the heat model that feeds this elastic one.

        A numeric penalty has the units of a stiffness, so conduction takes the automatic one.
        """
        own = self.discretization
        automatic = Discretization(own.method, own.degree, own.dirichlet)
        return replace(self, problem="heat", discretization=automatic, requests=Requests(), prestress=False)
