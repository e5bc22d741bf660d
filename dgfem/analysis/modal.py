"""The eigenproblems: vibration modes, and the Laplacian's."""

import numpy as np

from dgfem.analysis.advice import incompressibility_warnings, unused_keys
from dgfem.analysis.answer import Answer
from dgfem.analysis.failures import RAISE_THE_PENALTY, explaining_failures, penalty_may_be_unstable
from dgfem.analysis.progress import Stages
from dgfem.analysis.refinement import REFINED_AFTER_ITERATING, can_refine, refuse_without_digits
from dgfem.analysis.result import SolverReport, eigen_warnings, rounding_errors
from dgfem.errors import InputError, UnstablePenalty
from dgfem.fe.deck_elements import elements_of
from dgfem.fe.transfer import cell_matrix
from dgfem.post.modes import ModeShapes
from dgfem.system.accurate import AccuratePencil
from dgfem.system.free_motions import count_free_motions
from dgfem.system.linked_motions import free_places
from dgfem.system.problem import Body
from dgfem.system.stability import proven_strength
from dgfem.system.stiffness import Stiffness, StiffnessAndMass
from dgfem.system.structure import structure_of
from hybridsolve import Settings, SolveError
from hybridsolve.facade.backend import Backend
from hybridsolve.facade.eigen import AutoEigenSolver, Eigenpairs, Pencil
from hybridsolve.facade.matrices import dot
from hybridsolve.facade.solvers import ROUNDING_FAILURES

FALSE_MODE = 4.0
"""Under a stable penalty a mode's energy inside the cells is at most twice its eigenvalue. One with this multiple
owes its low value to facet terms that nearly cancel that energy."""
ZERO_ENERGY_ROUNDINGS = 100
REFINED_BESIDE_A_FACTOR = 1e-4


def check_count(body: Body) -> None:
    if (count := body.model.eigen.count) > body.unknowns:
        message = f"{count:,} eigenpairs were asked for, but the model has only {body.unknowns:,} unknowns"
        raise InputError(f"{message}; ask for fewer, or refine the mesh", ("eigen", "count"))
    if body.model.problem == "vibration" and count > (most := _mode_count(body)):
        message = f"{count:,} modes were asked for, but the masses at the integration points have only {most:,}"
        raise InputError(f"{message}; ask for fewer, or refine the mesh", ("eigen", "count"))


def _mode_count(body: Body) -> int:
    """Return the most finite eigenvalues. A deck's elements may have fewer points with a mass than nodes."""
    if not (space := body.space).as_listed:
        return body.unknowns
    points = sum(len(element.stress_rule[1]) * len(cells) for element, cells in elements_of(space.mesh))
    return min(
        body.unknowns, space.components * (points + len(body.masses)) + (body.links.masses.nnz if body.links else 0)
    )


def solve_modes(body: Body, backend: Backend, stages: Stages) -> tuple[StiffnessAndMass, Eigenpairs]:
    with stages.timing("assemble"):
        system = StiffnessAndMass.assemble(backend, body)
    return system, modes_of(system, body.model.solver, stages)


def modes_of(system: StiffnessAndMass, settings: Settings, stages: Stages) -> Eigenpairs:
    """The vectors have unit mass per unit thickness."""
    body = system.problem
    with stages.timing("assemble"):
        pencil = Pencil(system.matrix, system.mass, _mode_count(body), _free_motions(body))
        system.backend.synchronize()
    with explaining_failures(body), stages.timing("setup"):
        pairs = lowest_pairs(system, pencil, settings, stages)
        assert pairs
        if penalty_may_be_unstable(body.model) and not body.model.prestress:
            _refuse_false_modes(system, pairs)
    return pairs


def _free_motions(body: Body) -> int:
    return len(free_places(body.links, body.springs())) if body.links else count_free_motions(body.space, body.supports)


def lowest_pairs(
    system: Stiffness, pencil: Pencil, settings: Settings, stages: Stages, ceiling: float | None = None
) -> Eigenpairs | None:
    """With a ceiling, the pencil is buckling's. Where the matrix's rounding matters, solve again without it."""
    model, hooks = system.problem.model, (stages.detail, lambda: stages.switch("solve"))

    def solver_of(pencil: Pencil) -> AutoEigenSolver:
        return AutoEigenSolver(pencil, model.eigen, settings, structure_of(system), *hooks)

    try:
        pairs = solver_of(pencil).solve() if ceiling is None else solver_of(pencil).solve_buckling(ceiling)
        if not pairs or not can_refine(system):
            return pairs
        if rounding_errors(pairs).max() <= (REFINED_BESIDE_A_FACTOR if pairs.plan else REFINED_AFTER_ITERATING):
            return pairs
    except SolveError as error:
        unproven = system.problem.penalty.strength <= proven_strength(system.form)
        if unproven or error.reason not in ROUNDING_FAILURES or not can_refine(system):
            raise
    pairs = solver_of(AccuratePencil(system, pencil)).solve_stiffened(ceiling)
    if pairs:
        refuse_without_digits(rounding_errors(pairs).max(), model.eigen.tol)
    return pairs


def modal_answer(system: StiffnessAndMass, pairs: Eigenpairs) -> Answer:
    body, model = system.problem, system.problem.model
    return Answer(
        problem=body,
        system=system,
        device=system.backend.name,
        solver=SolverReport.of_eigenpairs(pairs),
        settings=pairs.settings,
        warnings=unused_keys(body) + incompressibility_warnings(body) + eigen_warnings(pairs),
        pairs=pairs,
        shapes=ModeShapes(body.space, body.linked(pairs.vectors) / model.thickness**0.5),
        eigenvalues=pairs.values.tolist(),
        frequencies=None if model.is_scalar else (np.sqrt(pairs.values) / (2 * np.pi)).tolist(),
    )


def _refuse_false_modes(system: StiffnessAndMass, pairs: Eigenpairs) -> None:
    backend, space = system.backend, system.problem.space
    cells = cell_matrix(backend, space, system.form.cell_terms())
    for index, (value, rounding) in enumerate(zip(pairs.values, pairs.rounding, strict=True)):
        mode = backend.upload(space.as_discontinuous(pairs.vectors[:, index]))
        energy = dot(backend, mode, cells.apply(mode, backend.empty(mode.size)))
        if energy > FALSE_MODE * value + ZERO_ENERGY_ROUNDINGS * rounding:
            raise UnstablePenalty(f"mode {index + 1} is false: it is made of jumps between cells; {RAISE_THE_PENALTY}")
