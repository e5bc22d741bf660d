"""How the ranks of an MPI run share a case."""

from dataclasses import dataclass

from dgfem.errors import InputError
from dgfem.model.model import Model
from dgfem.physics.materials import material_laws
from dgfem.pipeline.sizing import Size
from dgfem.system.structure import defeats_aggregation
from hybridsolve.facade.distributed import Communicator, beyond_indices, missing_petsc, why_alone
from hybridsolve.facade.settings import Device

PARTITIONED_ENTRIES = 5_000_000
"""From this many matrix entries, `auto` turns to PETSc."""


@dataclass(frozen=True)
class Sharing:
    """Either each rank has only its `own_rows`, or all have the matrix and share its factor, or rank 0 works alone."""

    comm: Communicator | None = None
    own_rows: bool = False
    warnings: tuple[str, ...] = ()
    """Why ranks, or a GPU, stay idle."""

    @classmethod
    def of(cls, model: Model, size: Size, device: Device, comm: Communicator | None) -> "Sharing":
        """The ranks that have nothing to do are dismissed."""
        if model.solver.method == "petsc" and (excess := _beyond_petsc(model, size, comm.size if comm else 1)):
            raise InputError(excess, ("solver", "method"))
        if not comm:
            return cls()
        if model.accuracy:
            return cls(warnings=(comm.go_on_alone("ranks do not share the steps of 'accuracy'"),))
        solver, asked, static = model.solver, model.requests, not model.is_eigenproblem
        needs_matrix = asked.condition_number or asked.critical_penalty or asked.matrix
        reason = why_alone(solver, None if static else model.eigen)
        if model.problem == "heat":
            if solver.method == "auto":
                reason = "ranks share a heat case only by petsc or a factorisation; name one in solver.method"
            return cls(warnings=(comm.go_on_alone(reason),)) if reason else cls(comm)
        if model.mesh.as_deck and not reason and static and solver.method in ("auto", "petsc"):
            reason = "ranks share a deck only by a factorisation; name one in solver.method"
            return cls(comm) if solver.method == "petsc" else cls(warnings=(comm.go_on_alone(reason),))
        laws = material_laws(model)
        # A pressure couples a cell to its neighbours' neighbours, and a floating face all of its cells.
        reaches_far = bool(laws.pressure_moduli.any()) or model.has_floating_face
        if not reason and static and solver.method == "auto" and not (reaches_far or defeats_aggregation(laws)):
            if device == "gpu":
                reason = "on GPUs, ranks share only the factorisations; name one in solver.method"
            elif solver.format == "matrix_free" or solver.precision == "mixed":
                reason = "PETSc's ranks store their rows in double precision; leave out solver.format and precision"
            elif size.entries < PARTITIONED_ENTRIES:
                reason = "the case is too small to gain from more"
            elif needs_matrix or missing_petsc():
                reason = missing_petsc() or "the case asks about the whole matrix, which PETSc's ranks do not have"
            elif not (reason := _beyond_petsc(model, size, comm.size)):
                return cls(comm, own_rows=True)
        if reason:
            return cls(warnings=(comm.go_on_alone(reason),))
        return cls(comm, static and solver.method == "petsc" and not (needs_matrix or reaches_far))

    @property
    def ranks(self) -> int | None:
        return self.comm.size if self.comm else None

    def end(self) -> None:
        """What follows the solve is for rank 0."""
        if self.comm:
            self.comm.dismiss_others()

    def device(self, asked: Device) -> Device:
        return "cpu" if self.own_rows and asked == "auto" else asked


def _beyond_petsc(model: Model, size: Size, ranks: int) -> str | None:
    """Only for DG do the cell counts tell the matrix's size. The solver checks every matrix again."""
    if model.discretization.method == "continuous" or missing_petsc():
        return None
    return beyond_indices(size.unknowns, size.entries // ranks)
