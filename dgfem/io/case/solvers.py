"""The sections of a case that choose the solvers. The commands on bare matrices take them too."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, TypeAdapter, model_validator

from dgfem.io.case.values import AutoOrBytes, AutoOrCount, Count, Name, Number, Positive, Section
from hybridsolve import EigenSettings, Settings
from hybridsolve.facade.settings import SMALLEST_TOL, EigenMethod, Format, Method, Ordering, Precision, Preconditioner

_OPTIONAL = ("max_iterations", "device_memory")
"""These are `auto` in a case and None in `Settings`."""
_QUESTIONS = {"condition_number", "critical_penalty"}


class IncompleteFactor(Section):
    """A preconditioner with its limits."""

    name: Preconditioner
    """Only `ainv` and `ilut` take the other keys."""
    fill: Count | None = None
    """The most entries beside the diagonal in a row of each factor: 100 for `ainv` and 60 for `ilut` if left out."""
    drop: Annotated[Number, Field(ge=0, lt=1)] | None = None
    """Smaller entries of the scaled factors are dropped: 0.1 for `ainv` and 1e-6 for `ilut` if left out."""

    @model_validator(mode="after")
    def _suits_the_name(self) -> Self:
        Settings(preconditioner=self.name, fill=self.fill, drop=self.drop)
        return self


def _preconditioner(value: Any) -> Preconditioner | IncompleteFactor:
    if isinstance(value, dict | IncompleteFactor):
        return IncompleteFactor.model_validate(value)
    return TypeAdapter(Preconditioner).validate_python(value)


class SolverChoice(Section):
    """The linear solver."""

    method: Method = "auto"
    """A Krylov method, a factorisation, `schur`, which is both, or `petsc` for MPI ranks."""
    preconditioner: Annotated[Preconditioner | IncompleteFactor, BeforeValidator(_preconditioner)] = "auto"
    """For a Krylov method, `schur` or `lobpcg`. A name, or `{name: ilut, fill: 60, drop: 1e-6}`."""
    format: Format = "auto"
    """Storage of the matrix in a Krylov method's products. `matrix_free` stores none, and is for DG."""
    precision: Precision = "auto"
    """With `mixed`, multigrid works in single precision where that is safe. The answer is as accurate."""
    ordering: Ordering = "auto"
    """Of a factorisation's blocks. `ilut` takes `natural` or `rcm`."""
    rtol: Annotated[Positive, Field(lt=1)] = 1e-8
    """The relative residual to reach."""
    max_iterations: AutoOrCount = "auto"
    """The solve fails after this many."""
    condition_number: StrictBool = False
    """Reports the matrix's condition number in the 2-norm."""
    critical_penalty: StrictBool = False
    """Reports the `penalty`, or with `auto` the `penalty_factor`, below which the matrix is not positive definite."""
    device_memory: AutoOrBytes = "auto"
    """A cap such as `2GB` on the GPU's arrays. A band factor beyond it is kept on the host."""

    @property
    def settings(self) -> Settings:
        values = self.model_dump(exclude=_QUESTIONS | {key for key in _OPTIONAL if getattr(self, key) == "auto"})
        if isinstance(limited := self.preconditioner, IncompleteFactor):
            values |= {"preconditioner": limited.name, "fill": limited.fill, "drop": limited.drop}
        return Settings(**values)

    def resolved(self, settings: Settings) -> Self:
        """Return this section with what `auto` chose."""
        values = {key: value or "auto" for key, value in vars(settings).items() if key not in ("fill", "drop")}
        if settings.fill:
            values["preconditioner"] = {"name": settings.preconditioner, "fill": settings.fill, "drop": settings.drop}
        return self.model_validate(values | self.model_dump(include=_QUESTIONS))


def _auto_or_switch(value: Any) -> Any:
    if value != "auto" and not isinstance(value, bool):
        raise ValueError(f"{value!r} is none of true, false and auto; choose one")
    return value


class EigenChoice(Section):
    """The eigensolver."""

    count: Count = 10
    """How many of the lowest pairs to find, zero ones included."""
    method: EigenMethod = "auto"
    """Subspace iteration on a factor, or preconditioned LOBPCG."""
    tol: Annotated[Positive, Field(ge=SMALLEST_TOL, lt=1)] = 1e-10
    """The eigenvalues' relative accuracy."""
    sturm_check: Annotated[StrictBool | Literal["auto"], BeforeValidator(_auto_or_switch)] = "auto"
    """Confirms by a factorisation that no eigenvalue was missed; `auto` does so where that costs little."""

    @property
    def settings(self) -> EigenSettings:
        return EigenSettings(**self.model_dump(include=set(EigenChoice.model_fields)))


class ModeChoice(EigenChoice):
    """The eigensolver, and the state that the body vibrates about."""

    prestress: StrictBool | None = None
    """For `vibration`: the stress of the case's loads stiffens or softens the body."""
    preload: Name | None = None
    """For `buckling`: the load case that stays as it is, while each of the others grows."""


class MatrixOutput(Section):
    portrait: StrictBool = False


class SolverSections(Section):
    """What `--set` may change when the input is a matrix."""

    solver: SolverChoice = SolverChoice()
    eigen: EigenChoice = EigenChoice()
    output: MatrixOutput = MatrixOutput()
