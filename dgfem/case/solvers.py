"""The sections of a case that choose the solvers. The commands on bare matrices take them too."""

from typing import Annotated, Self

from pydantic import Field

from dgfem.case.values import AutoOrBytes, AutoOrCount, Count, Positive, Section
from hybridsolve.settings import (
    SMALLEST_TOL,
    EigenMethod,
    EigenSettings,
    Format,
    Method,
    Ordering,
    Preconditioner,
    Settings,
)

_OPTIONAL = ("max_iterations", "device_memory")
"""These are `auto` in a case and None in `Settings`."""


class SolverChoice(Section):
    """The linear solver."""

    method: Method = "auto"
    """A Krylov method, or a factorisation."""
    preconditioner: Preconditioner = "auto"
    """For a Krylov method, or `lobpcg`."""
    format: Format = "auto"
    """Storage of the matrix in a Krylov method's products: by blocks, or by entries."""
    ordering: Ordering = "auto"
    """Of `band_cholesky`: as given, reverse Cuthill-McKee, or along an axis."""
    rtol: Annotated[Positive, Field(lt=1)] = 1e-8
    """The relative residual to reach."""
    max_iterations: AutoOrCount = "auto"
    """The solve fails after this many."""
    device_memory: AutoOrBytes = "auto"
    """A cap such as `2GB` on the GPU's arrays. A band factor beyond it is kept on the host."""

    @property
    def settings(self) -> Settings:
        return Settings(**{key: value for key, value in self if key not in _OPTIONAL or value != "auto"})

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls.model_validate({key: value or "auto" for key, value in vars(settings).items()})


class EigenChoice(Section):
    """The eigensolver."""

    count: Count = 10
    """How many of the lowest pairs to find, zero ones included."""
    method: EigenMethod = "auto"
    """Subspace iteration on a factor, or preconditioned LOBPCG."""
    tol: Annotated[Positive, Field(ge=SMALLEST_TOL, lt=1)] = 1e-10
    """The eigenvalues' relative accuracy."""

    @property
    def settings(self) -> EigenSettings:
        return EigenSettings(**dict(self))


class SolverSections(Section):
    """What `--set` may change when the input is a matrix."""

    solver: SolverChoice = SolverChoice()
    eigen: EigenChoice = EigenChoice()
