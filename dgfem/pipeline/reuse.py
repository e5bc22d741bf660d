"""The work that runs can share if they differ only in the penalty's strength and in how they are solved."""

from collections.abc import Collection

from dgfem.analysis import conditioning
from dgfem.analysis.continuation import Continuation
from dgfem.analysis.heat import HeatResponse
from dgfem.analysis.progress import Stages
from dgfem.analysis.response import Response
from dgfem.analysis.static import solve_system
from dgfem.pipeline.planning import Job
from dgfem.post.integrals import NearbyErrors
from dgfem.system.penalty_family import PenaltyFamily
from dgfem.system.problem import Static
from dgfem.system.system import System

FAMILY_MATRICES = 3
"""The two of a penalty family, and room to spare."""


class Reuse:
    """Serves runs with these `strengths` of the penalty. A single run has a new one."""

    def __init__(self, strengths: Collection[float] = (), continuation: Continuation | None = None) -> None:
        self._strengths, self.continuation = strengths, continuation
        self._family: PenaltyFamily | None = None
        self._errors: NearbyErrors | None = None
        self._heat: HeatResponse | None = None
        self.critical: float | None = None
        """The critical strength, once a run has asked for it."""

    def heat(self, job: Job, stages: Stages) -> HeatResponse | None:
        """Return the conduction that strains an elastic problem, if it has one."""
        if job.conduction and not self._heat:
            (solution,) = solve_system(job.conduction, job.backend, stages, self.continuation)[1].values()
            self._heat = HeatResponse(job.conduction, solution)
        return self._heat

    def check_penalty(self, job: Job, problem: Static, stages: Stages) -> None:
        """If the case asks for the critical penalty, find it and refuse a smaller one."""
        if problem.model.requests.critical_penalty:
            if self.critical is None:
                self.critical = conditioning.critical_strength(problem, job.backend, stages)
            conditioning.refuse_below(problem, self.critical)

    def system(self, job: Job, problem: Static) -> System:
        needed = job.size.stored_bytes + FAMILY_MATRICES * 8 * job.size.entries
        is_linear = not problem.supports.floating  # eliminating a remote point divides by the penalty
        if problem.model.solver.format == "matrix_free":
            return System.assemble(job.backend, problem)
        if not self._family and len(self._strengths) > 1 and is_linear and needed <= job.backend.available_bytes():
            self._family = PenaltyFamily(job.backend, problem, max(self._strengths))
        return self._family.member(problem) if self._family else System.assemble(job.backend, problem)

    def errors(self, response: Response) -> dict[str, float] | None:
        if self._family and not self._errors:
            self._errors = response.nearby_errors(self._family.top)
        return response.errors(self._errors)
