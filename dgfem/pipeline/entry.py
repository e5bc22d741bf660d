"""The one way from a job to its answer, for a run and for each run of a study."""

from dataclasses import replace

from dgfem.analysis import conditioning
from dgfem.analysis.answer import Answer
from dgfem.analysis.heat import HeatResponse
from dgfem.analysis.modal import modal_answer, solve_modes
from dgfem.analysis.partitioned import solve_partitioned
from dgfem.analysis.preloaded import solve_buckling, solve_prestressed
from dgfem.analysis.progress import Stages
from dgfem.analysis.static import solve_assembled, static_answer
from dgfem.pipeline.planning import Job
from dgfem.pipeline.reuse import Reuse
from dgfem.system.problem import Problem, Static


def analyze(job: Job, stages: Stages, reuse: Reuse) -> Answer:
    """Under MPI only rank 0 returns."""
    problem = job.problem
    if not isinstance(problem, Static):
        system, pairs = solve_modes(problem, job.backend, stages)
        job.sharing.end()
        with stages.timing("output"):
            return modal_answer(system, pairs)
    if not isinstance(problem, Problem):
        return _static(job, problem, stages, reuse)
    problem, heat = loaded(job, problem, stages, reuse)
    if problem.model.is_eigenproblem:
        answer = (solve_prestressed if problem.model.prestress else solve_buckling)(
            problem, job.backend, stages, reuse.continuation
        )
        job.sharing.end()
    else:
        answer = _static(job, problem, stages, reuse)
    return replace(answer, heat=heat, warnings=heat.warnings() + answer.warnings) if heat else answer


def loaded(job: Job, problem: Problem, stages: Stages, reuse: Reuse) -> tuple[Problem, HeatResponse | None]:
    """Return the problem with the loads of its temperature and of its inertia, and that conduction."""
    if (heat := reuse.heat(job, stages)) and problem.model.heat:
        problem = problem.heated(heat.field.above(problem.model.heat.reference))
    if problem.relief:
        with stages.timing("assemble"):
            problem = problem.relieved(job.backend)
    return problem, heat


def _static(job: Job, problem: Static, stages: Stages, reuse: Reuse) -> Answer:
    reuse.check_penalty(job, problem, stages)
    system, number = None, None
    if job.sharing.own_rows and isinstance(problem, Problem):
        solutions = solve_partitioned(problem, job.backend, stages)
    else:
        with stages.timing("assemble"):
            system = reuse.system(job, problem)
            job.backend.synchronize()
        solutions = solve_assembled(system, stages, reuse.critical, reuse.continuation)
        number = conditioning.condition_number(system, stages)
    job.sharing.end()
    with stages.timing("output"):
        answer = static_answer(problem, system, solutions)
    report = replace(answer.solver, critical_penalty=conditioning.critical_value(problem, reuse.critical))
    return replace(answer, solver=report, condition_number=number)
