"""Refining a static answer past the rounding errors of its matrix.

The solver of the assembled matrix only proposes directions. The accurate stiffness decides how far to go along each,
and keeps them conjugate, so that even a solver that is quite wrong about a few soft modes leads to the answer.
"""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from dgfem.analysis.result import ATTAINED, NOTABLE_ERROR
from dgfem.fe.field import Field
from dgfem.mesh.cell_types import Array
from dgfem.physics.resultants import Balance
from dgfem.post.ties import Carried
from dgfem.system.accurate import AccurateStiffness
from dgfem.system.stiffness import Stiffness
from dgfem.system.system import System
from hybridsolve import SolveError, Stop
from hybridsolve.facade.backend import download
from hybridsolve.facade.matrices import Condensed, dot, multiply, norm, sparse_part
from hybridsolve.facade.settings import DIRECT_METHODS
from hybridsolve.facade.solvers import EPSILON, NO_DIGIT, AutoSolver, Solution, allowed_error

MOST_STEPS = 80
REDUCTION = 1e-4
"""What an iterative solver is asked for in each step."""
SLENDER = 1e-8
"""Under this bound on its own error, a solution is not that of a body slender enough to bend across it."""
SKEW = np.array([1.0, 0.8, 0.6])
"""A direction that is unlikely to be a slender body's own."""
ITERATIVE_SLACK, REFINED_AFTER_ITERATING = 30.0, NOTABLE_ERROR / 2
FEW_UNKNOWNS = 50_000
TOLERANCES = 1e-9, 1e-4
"""The range of the error that is left unrefined, unless `rtol` is larger still."""


def tolerance(rtol: float, slack: float = ITERATIVE_SLACK) -> float:
    return max(rtol, min(slack * max(allowed_error(rtol), TOLERANCES[0]), TOLERANCES[1]))


@dataclass(frozen=True, eq=False, kw_only=True)
class Equilibrium(Solution):
    """The solution of a load case. Its `error` includes what rounding the matrix does."""

    balance: Balance
    pressure: Field | None = None
    free_motions: Array = ()
    """Of the remote points."""
    ties: Carried | None = None

    @classmethod
    def of(cls, solution: Solution, balance: Balance, error: float, pressure: Field | None = None) -> "Equilibrium":
        rtol, error = solution.settings.rtol, max(solution.error, error, balance.imbalance)
        converged = solution.residual <= rtol and error <= tolerance(rtol)
        verdict = replace(solution, error=error, reason=Stop.CONVERGED if converged else Stop.ROUNDING_LIMIT)
        return cls(
            **{field.name: getattr(verdict, field.name) for field in fields(Solution)},
            balance=balance,
            pressure=pressure,
        )


def rounding_error(system: System, solver: AutoSolver, x: Array, balance: Balance) -> float:
    """Estimate the relative error that rounding the matrix leaves in a solution.

    Rounding adds forces of up to eps |K| |x|. Their work tells how they change x along itself. A factor also shows
    cheaply how they bend a body across x, as they do a pulled wire.
    """
    backend = system.backend
    forces = multiply(backend, backend.empty(x.size), system.matrix.row_sums, x)
    bound = balance.beside_work(EPSILON * dot(backend, forces, x))
    if isinstance(matrix := sparse_part(system.matrix), Condensed) and solver.settings.method in (
        "cg",
        "gmres",
        "bicgstab",
    ):
        # These never form the matrix, so lambda only multiplies the rounding of x into noise in the pressure.
        noise = math.sqrt(EPSILON * matrix.largest_ratio * bound)
        multiply(backend, forces, matrix.base.row_sums, x)
        return ATTAINED * max(noise, balance.beside_work(EPSILON * dot(backend, forces, x)))
    components = system.problem.space.components
    if solver.settings.method in DIRECT_METHODS and SLENDER < bound < math.inf:
        sizes = np.abs(download(forces)).reshape(-1, components).max(axis=1, keepdims=True)
        across = system.free.project(backend.upload((EPSILON * sizes * SKEW[:components]).ravel()))
        bound = max(bound, norm(backend, solver.approximate(across, REDUCTION).x) / norm(backend, x))
    return ATTAINED * bound


def is_worth_refining(answer: Equilibrium) -> bool:
    """Refining costs little beside a factor, but several times an iteration. After one, it waits for a measured
    imbalance, or for an estimate near a warning: on a large mesh that is a hundred times too high, as errors cancel."""
    rtol, is_factored = answer.settings.rtol, answer.settings.method in DIRECT_METHODS
    slack = 1.0 if is_factored or answer.x.size <= FEW_UNKNOWNS else ITERATIVE_SLACK
    if answer.balance.space.scalar:  # the flows of heat are what conduction is solved for
        slack = 0.1
    if answer.balance.imbalance > tolerance(rtol, slack):
        return True
    return answer.error > (tolerance(rtol, 1.0) if is_factored else max(rtol, REFINED_AFTER_ITERATING))


def can_refine(system: Stiffness) -> bool:
    """Refinement takes a rigid motion of each cell out, which connections may resist. So it is not for those."""
    if system.problem.links:
        return False
    space = system.problem.space
    blocks = 8 * ((space.node_counts * space.components)[space.mesh.type_index] ** 2).sum()
    return bool(8 * system.matrix.product_entries + blocks <= system.backend.available_bytes())


def refuse_without_digits(error: float, asked: float) -> None:
    if not error <= max(NO_DIGIT, asked):
        raise SolveError(Stop.SINGULAR, "rounding errors leave no digit of the answer that can be trusted")


def refine(system: System, stiffness: AccurateStiffness, solver: AutoSolver, name: str, first: Solution) -> Equilibrium:
    """Correct until the displacement, the energy and the balance stand still.

    The residual, the pressures and the supports' forces are updated, never formed again from the rounded x: that
    rounding times the penalty can be far more than the reactions of a slender body.
    """
    problem, backend, goal = system.problem, system.backend, tolerance(first.settings.rtol, 1.0) / 10
    constrained = problem.eliminated.nodes if problem.eliminated else np.empty(0, np.int64)
    x, solution, iterations = download(first.x).copy(), first, first.iterations
    given = problem.weak_values, system.reactions.imposed.get(name)
    nodal, exerted, multipliers = stiffness.internal_forces(problem.displacement(x), *given)
    nodal -= download(system.reactions.applied[name]).reshape(nodal.shape)
    residual = -stiffness.project(nodal)
    if floating := system.floating:  # the loads on a floating face reach the body through its motion
        residual += stiffness.project(floating.nodal_forces(floating.motions(system.reactions.carried[name])))
    forces = [multipliers, *system.reactions.support_forces(name, nodal[constrained], exerted)]
    searched: list[tuple[Array, Array, list[Array], float]] = []
    changes = [first.error]
    balance = system.reactions.balance_of(name, x, forces[1:])
    while residual.any() and (max(changes[-2:]) > goal or balance.imbalance > NOTABLE_ERROR):
        if len(searched) == MOST_STEPS or (searched and iterations > (solver.settings.max_iterations or math.inf)):
            break
        solution = solver.approximate(backend.upload(residual), REDUCTION)
        iterations += solution.iterations
        direction = stiffness.project(download(solution.x).reshape(nodal.shape))
        nodal, exerted, multipliers = stiffness.internal_forces(direction)
        image, pushes = stiffness.project(nodal), [multipliers, nodal[constrained], *exerted]
        for earlier, its_image, its_pushes, its_energy in searched:
            share = earlier @ image / its_energy
            direction, image = direction - share * earlier, image - share * its_image
            pushes = [push - share * its for push, its in zip(pushes, its_pushes, strict=True)]
        if not (energy := direction @ image) > 0:
            break
        searched.append((direction, image, pushes, energy))
        step = direction @ residual / energy
        x, residual = x + step * direction, residual - step * image
        forces = [force + step * push for force, push in zip(forces, pushes, strict=True)]
        before, balance = balance, system.reactions.balance_of(name, x, forces[1:])
        moved = abs(step) * np.linalg.norm(direction) / np.linalg.norm(x)
        changes.append(max(moved, math.sqrt(balance.beside_work(step**2 * energy)), balance.change_from(before)))

    displacement, moduli = problem.displacement(x), problem.materials.moduli[problem.materials.index]
    error = max(
        changes[-1] if residual.any() else 0.0,
        ATTAINED * balance.beside_work(stiffness.rounding(displacement)),
        stiffness.stress_noise(displacement, moduli),
    )
    b, on_device = system.loads[name], backend.upload(x)
    left = norm(backend, system.matrix.residual(b, on_device, backend.empty(x.size))) / (norm(backend, b) or 1.0)
    refined = replace(solution, x=on_device, iterations=iterations, residual=left, history=first.history, error=0.0)
    return Equilibrium.of(refined, balance, error, system.pressures.field(forces[0]) if system.pressures else None)
