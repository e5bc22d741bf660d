"""The eigenproblems of a loaded body: the multiples of the loads that buckle it, and its vibration under them."""

from dataclasses import replace

from dgfem.analysis.advice import unused_keys
from dgfem.analysis.answer import Answer
from dgfem.analysis.continuation import Continuation
from dgfem.analysis.failures import explaining_failures
from dgfem.analysis.modal import lowest_pairs, modal_answer, modes_of
from dgfem.analysis.progress import Stages
from dgfem.analysis.refinement import Equilibrium
from dgfem.analysis.response import static_warnings
from dgfem.analysis.result import SolverReport, eigen_warnings
from dgfem.analysis.static import solve_assembled, solve_system
from dgfem.errors import InputError
from dgfem.fe.terms import Term
from dgfem.model.model import Model
from dgfem.physics.prestress import stress_stiffening
from dgfem.post.modes import ModeShapes
from dgfem.system.preload import deformation_terms, softening_terms, spin_terms
from dgfem.system.problem import Problem
from dgfem.system.stiffness import StiffnessAndMass
from dgfem.system.system import System
from hybridsolve import Settings
from hybridsolve.facade.backend import Backend
from hybridsolve.facade.eigen import Eigenpairs, Pencil
from hybridsolve.facade.settings import DIRECT_METHODS

LARGEST_STRAIN = 1e3
"""Factors are sought up to the one that gives this mean strain. Beyond lie those of the static solve's errors."""
SMALL_STRAIN = 0.1
NO_FACTOR = "no positive multiple of the loads buckles the body, since they compress no part of it"


def solve_buckling(problem: Problem, backend: Backend, stages: Stages, continuation: Continuation | None) -> Answer:
    """The answer is that of the load case with the lowest factor. Named load cases each have their own in it too."""
    model, (system, solutions) = problem.model, solve_system(problem, backend, stages, continuation)
    if continuation:
        continuation.solver = None
    if model.preload is not None and (problem.moves or model.heat):
        what = "'heat'" if model.heat else "prescribed motion"
        raise InputError(f"does not work with {what}, which acts in every load case; remove one", ("eigen", "preload"))
    about = None
    if model.preload is not None:
        with stages.timing("assemble"):
            stiffening = _stiffening(system, model.preload, solutions[model.preload])
            spinning, spun = spin_terms(problem, system.form, model.preload)
            if spun:
                raise InputError("does not work with masses that spin; remove the spin", ("eigen", "preload"))
            del system
            growing = {name: own for name, own in problem.loads.items() if name != model.preload}
            system = System.assemble(backend, replace(problem, loads=growing), preload=stiffening + spinning)
        if problem.space.as_listed:  # as in CalculiX, the other loads act on the deformed body
            about, solutions = solutions[model.preload].x, solutions | solve_assembled(system, stages)
    found, warnings = {}, static_warnings(problem, solutions) + unused_keys(problem)
    for name, static in (pair for pair in solutions.items() if pair[0] != model.preload):
        with stages.timing("assemble"):
            terms, strain = softening_terms(system, name, static.x, static.pressure, about)
            pencil, settings = (
                Pencil(system.matrix, system.free_matrix(terms), problem.unknowns, 0),
                _for_modes(model, static),
            )
        with explaining_failures(problem), stages.timing("setup"):
            pairs = lowest_pairs(system, pencil, settings, stages, LARGEST_STRAIN / strain) if strain else None
        own = _warnings(pairs, strain) + _follower_warnings(model, name) if pairs else [NO_FACTOR]
        warnings += [f"in load case '{name}', " * model.names_load_cases + warning for warning in own]
        if pairs:
            found[name] = pairs, ModeShapes(problem.space, problem.linked(pairs.vectors))
    if not found:
        raise InputError(f"{NO_FACTOR}; check their direction", ("load_cases" if model.names_load_cases else "loads",))
    name = min(found, key=lambda name: found[name][0].values[0])
    pairs, shapes = found[name]
    return Answer(
        problem=problem,
        system=system,
        device=backend.name,
        solver=SolverReport.of_eigenpairs(pairs),
        settings=pairs.settings if pairs.plan else solutions[name].settings,
        warnings=warnings,
        load_cases=solutions if model.names_load_cases else {},
        preloads=solutions,
        pairs=pairs,
        shapes=shapes,
        load_factors=pairs.values.tolist(),
        buckled=found if model.names_load_cases else {},
    )


def solve_prestressed(problem: Problem, backend: Backend, stages: Stages, continuation: Continuation | None) -> Answer:
    """The stiffness is assembled again with the preload, so that the coarse spaces have that too."""
    model, (system, solutions) = problem.model, solve_system(problem, backend, stages, continuation)
    if continuation:
        continuation.solver = None
    ((name, static),) = solutions.items()
    with stages.timing("assemble"):
        terms = _stiffening(system, name, static)
        spinning, spun = spin_terms(problem, system.form, name)
        del system
        loaded = StiffnessAndMass.assemble(backend, problem, terms + spinning, spun)
    pairs = modes_of(loaded, _for_modes(model, static), stages)
    with stages.timing("output"):
        answer = modal_answer(loaded, pairs)
    warnings = static_warnings(problem, solutions) + answer.warnings + _follower_warnings(model, name)
    settings = pairs.settings if pairs.plan else static.settings
    return replace(answer, load_cases=solutions, settings=settings, warnings=list(dict.fromkeys(warnings)))


def _stiffening(system: System, name: str, static: Equilibrium) -> list[Term]:
    terms = softening_terms(system, name, static.x, static.pressure)[0]
    return [replace(term, law=stress_stiffening) for term in terms] + deformation_terms(system, static.x)


def _for_modes(model: Model, static: Equilibrium) -> Settings:
    """A Krylov method that the case names is for the static solve alone."""
    if model.solver.method in ("auto", *DIRECT_METHODS):
        return model.solver
    return replace(model.solver, method="auto", preconditioner=static.settings.preconditioner)


def _warnings(pairs: Eigenpairs, strain: float) -> list[str]:
    warnings, found = eigen_warnings(pairs), len(pairs.values)
    if found < pairs.eigen.count:
        warnings.append(f"only {found} load factors are positive and below {LARGEST_STRAIN / strain:.2g}")
    if (reached := pairs.values[0] * strain) > SMALL_STRAIN:
        warnings.append(
            f"at the lowest load factor the mean strain is {reached:.2g}, and linear buckling holds for small strains: "
            "the body would fail in another way first"
        )
    return warnings


def _follower_warnings(model: Model, name: str) -> list[str]:
    if not any(load.kind == "pressure" for load in model.load_cases[name]):
        return []
    effect = "gives other frequencies" if model.prestress else "may buckle it sooner"
    return [f"a pressure keeps its direction here; a fluid's, which turns with the surface, {effect}"]
