"""The static analysis: assemble, solve, and derive what the user asked for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from dgfem.analysis.advice import unused_keys
from dgfem.analysis.answer import Answer
from dgfem.analysis.connections import completed
from dgfem.analysis.continuation import Continuation
from dgfem.analysis.failures import explaining_failures
from dgfem.analysis.heat import HeatResponse
from dgfem.analysis.progress import Stages
from dgfem.analysis.refinement import (
    REDUCTION,
    Equilibrium,
    can_refine,
    is_worth_refining,
    refine,
    refuse_without_digits,
    rounding_error,
)
from dgfem.analysis.response import static_warnings
from dgfem.analysis.result import SolverReport
from dgfem.mesh.cell_types import Array
from dgfem.physics.resultants import Balance
from dgfem.system.accurate import AccurateStiffness
from dgfem.system.conduction import Conduction
from dgfem.system.problem import Problem, Static
from dgfem.system.stability import proven_strength
from dgfem.system.structure import structure_of
from dgfem.system.system import System
from hybridsolve import SolveError
from hybridsolve.facade.backend import Backend
from hybridsolve.facade.settings import DIRECT_METHODS
from hybridsolve.facade.solvers import (
    ROUNDING_FAILURES,
    AutoSolver,
    Forces,
    Solution,
    Structure,
    least_stiffened,
    worst,
)

CRITICAL_MARGIN = 1.5

Solutions = dict[str, Equilibrium]
"""By load case."""


def solve_system(
    problem: Static, backend: Backend, stages: Stages, continuation: Continuation | None = None
) -> tuple[System, Solutions]:
    with stages.timing("assemble"):
        system = System.assemble(backend, problem)
        backend.synchronize()
    return system, solve_assembled(system, stages, None, continuation)


def solve_assembled(
    system: System, stages: Stages, critical: float | None = None, continuation: Continuation | None = None
) -> Solutions:
    """Unless the penalty is well above a known `critical` strength, or is proven stable, the solver checks it."""
    problem = system.problem
    with explaining_failures(problem):
        with stages.timing("setup"):
            stable = proven_strength(system.form) if critical is None else CRITICAL_MARGIN * critical
            structure = replace(structure_of(system), unproven=problem.penalty.strength <= stable, rounded=True)
        try:
            first = _first_solutions(system, structure, stages, continuation, 0.0)
        except SolveError as error:
            if structure.unproven or error.reason not in ROUNDING_FAILURES:
                raise
            first = None  # outside this block, the failed factor is freed
        solver, solutions = first or least_stiffened(partial(_first_solutions, system, structure, stages, None))
        if continuation:
            continuation.solver = solver
        checked, stiffness = {}, None
        for name, solution in zip(system.loads, solutions, strict=True):
            with stages.timing("output"):
                balance = system.reactions.balance(name, solution.x)
                _ = balance.imbalance  # its sums are cached, and their time belongs with the reactions
            with stages.timing("solve"):
                rounding = rounding_error(system, solver, solution.x, balance)
                checked[name] = Equilibrium.of(solution, balance, rounding, system.reactions.pressure(name, solution.x))
                if is_worth_refining(checked[name]) and (stiffness or can_refine(system)):
                    stages.detail("refining")
                    stiffness = stiffness or AccurateStiffness(system)
                    checked[name] = refine(system, stiffness, solver, name, checked[name])
            refuse_without_digits(checked[name].error, solution.settings.rtol)
            checked[name] = replace(checked[name], free_motions=system.reactions.free_motions(name, checked[name].x))
        with stages.timing("output"):
            return completed(problem, system.form, checked)


def _first_solutions(
    system: System, structure: Structure, stages: Stages, continuation: Continuation | None, stiffening: float
) -> tuple[AutoSolver, list[Solution]]:
    """Those of a stiffened matrix are only a start for refinement."""
    problem, loads = system.problem, list(system.loads.values())
    with stages.timing("setup"):
        solver = AutoSolver(system.matrix, problem.model.solver, structure, stages.detail, len(loads), stiffening)
        system.backend.synchronize()
    with stages.timing("solve"):
        if stiffening:
            return solver, [solver.approximate(load, REDUCTION) for load in loads]
        forces = [true_forces(problem, name, system.reactions.balance) for name in system.loads]
        if continuation and solver.settings.method not in DIRECT_METHODS:
            return solver, [
                next(solver.solve_each([load], continuation.start(system, name), [own], [system.imposed.get(name)]))
                for (name, load), own in zip(system.loads.items(), forces, strict=True)
            ]
        return solver, list(solver.solve_each(loads, system.start(), forces, list(system.imposed.values())))


def true_forces(problem: Static, name: str, balance: Callable[[str, Array], Balance]) -> Forces | None:
    """Prescribed motion and thermal strain make loads that can be far larger than any force in the answer."""
    if not (problem.moves or (isinstance(problem, Problem) and problem.loads[name].heating)):
        return None
    return lambda x: balance(name, x).largest


def static_answer(problem: Static, system: System | None, solutions: Solutions) -> Answer:
    solution = worst(solutions.values())
    answer = Answer(
        problem=problem,
        system=system,
        device=solution.device,
        solver=SolverReport.of_solution(solution),
        settings=solution.settings,
        warnings=[],
        history=solution.history,
    )
    if isinstance(problem, Conduction):
        heat = HeatResponse(problem, solutions["default"])
        return replace(answer, heat=heat, warnings=unused_keys(problem) + heat.warnings())
    assert isinstance(problem, Problem)
    return replace(answer, load_cases=solutions, warnings=static_warnings(problem, solutions))
