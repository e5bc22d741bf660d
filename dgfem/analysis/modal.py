"""The eigenproblems: vibration modes, and the Laplacian's."""

import numpy as np

from dgfem.analysis.failures import RAISE_THE_PENALTY, explaining_failures, penalty_may_be_unstable
from dgfem.analysis.progress import Stages
from dgfem.analysis.result import Result, SolverReport, eigen_warnings
from dgfem.assembly.hierarchy import structure_of
from dgfem.assembly.problem import Body
from dgfem.assembly.rigid_motions import count_free_motions
from dgfem.assembly.stiffness import StiffnessAndMass
from dgfem.errors import InputError, UnstablePenalty
from dgfem.fields.modes import ModeShapes
from dgfem.fields.probes import Location
from hybridsolve.backend.base import Backend
from hybridsolve.backend.vectors import dot
from hybridsolve.eigen.pencil import Pencil
from hybridsolve.eigensolver import Eigenpairs, EigenSolver
from hybridsolve.matrices.block import BlockMatrix

FALSE_MODE = 4.0
"""Under a stable penalty a mode's energy inside the cells is at most twice its eigenvalue. One with this multiple
owes its low value to facet terms that nearly cancel that energy."""
ZERO_ENERGY_ROUNDINGS = 100


def check_count(body: Body) -> None:
    if (count := body.case.eigen.count) > body.unknowns:
        message = f"{count:,} eigenpairs were asked for, but the model has only {body.unknowns:,} unknowns"
        raise InputError(f"{message}; ask for fewer, or refine the mesh", ("eigen", "count"))


def solve_modes(body: Body, backend: Backend, stages: Stages) -> tuple[StiffnessAndMass, Eigenpairs]:
    """The vectors have unit mass per unit thickness."""
    with stages.timing("assemble"):
        system = StiffnessAndMass(backend, body)
        pencil = Pencil(system.matrix, system.mass, body.unknowns, count_free_motions(body.space, body.supports))
        backend.synchronize()
    with explaining_failures(body), stages.timing("setup"):
        choices = body.case.eigen.settings, body.case.solver.settings
        solver = EigenSolver(pencil, *choices, structure_of(system), stages.detail, lambda: stages.switch("solve"))
        pairs = solver.solve()
        if penalty_may_be_unstable(body.case):
            _refuse_false_modes(system, pairs)
    return system, pairs


def summarize_modes(system: StiffnessAndMass, pairs: Eigenpairs, probes: dict[str, Location], stages: Stages) -> Result:
    body, case = system.problem, system.problem.case
    shapes = ModeShapes(body.space, pairs.vectors / case.thickness**0.5)
    return Result(
        problem=case.problem,
        device=system.backend.name,
        cells=len(body.space.mesh.cells),
        unknowns=body.unknowns,
        solver=SolverReport.of_eigenpairs(pairs),
        timings=stages.timings(),
        eigenvalues=pairs.values.tolist(),
        frequencies=None if case.is_scalar else (np.sqrt(pairs.values) / (2 * np.pi)).tolist(),
        residuals=pairs.residuals.tolist(),
        probes={name: shapes.at(location).tolist() for name, location in probes.items()},
        warnings=unused_keys(body) + eigen_warnings(pairs),
        _shapes=shapes,
    )


def _refuse_false_modes(system: StiffnessAndMass, pairs: Eigenpairs) -> None:
    backend, cells = system.backend, BlockMatrix.diagonal(system.backend, system.assembler.cell_blocks())
    for index, (value, rounding) in enumerate(zip(pairs.values, pairs.rounding, strict=True)):
        mode = backend.upload(system.problem.space.by_cell(pairs.vectors[:, index]).ravel())
        energy = dot(backend, mode, cells.apply(mode, backend.empty(mode.size)))
        if energy > FALSE_MODE * value + ZERO_ENERGY_ROUNDINGS * rounding:
            raise UnstablePenalty(f"mode {index + 1} is false: it is made of jumps between cells; {RAISE_THE_PENALTY}")


def unused_keys(body: Body) -> list[str]:
    case = body.case
    keys = ["loads", "load_cases"] * (not case.has_loads) + ["exact"] + ["materials"] * case.is_scalar
    warnings = [f"{case.problem} takes no account of '{key}'" for key in keys if getattr(case, key)]
    asked = [key for key in ("condition_number", "critical_penalty") if getattr(case.solver, key)]
    warnings += [f"solver.{key} is found only for a static problem" for key in asked]
    if not (body.supports.all_zero or case.has_loads):
        warnings.append("a mode is a motion about the supports, so their displacements are taken as 0")
    return warnings
