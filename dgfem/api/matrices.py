"""A case's matrices and loads, without its solve."""

from dataclasses import dataclass
from typing import Any

from dgfem.analysis.progress import Stages
from dgfem.io.case.loading import load_case
from dgfem.io.meshes.objects import take_mesh_object
from dgfem.io.results.matrix_market import free_system
from dgfem.mesh.cell_types import Array
from dgfem.pipeline.adaptation import solved
from dgfem.pipeline.cases import CaseInput
from dgfem.pipeline.entry import loaded
from dgfem.pipeline.planning import Job, prepare
from dgfem.pipeline.reuse import Reuse
from dgfem.pipeline.running import explaining
from dgfem.system.problem import Problem, Static
from dgfem.system.stiffness import Stiffness, StiffnessAndMass
from dgfem.system.system import System
from hybridsolve.facade.settings import Device


@dataclass(frozen=True, eq=False)
class Matrices:
    """SciPy CSR arrays and NumPy vectors over the free unknowns, thickness included."""

    stiffness: Any
    mass: Any
    """None for conduction, and unless every material has a density."""
    loads: dict[str, Array]
    """By load case. Vibration has none."""


def assemble(case: CaseInput, *, device: Device = "auto") -> Matrices:
    """Return what `output.matrix` writes. Only what the matrices depend on is solved."""
    given, mesh = take_mesh_object(case)
    checked, source = load_case(given)
    output, solver = (
        checked.output.model_copy(update={"matrix": True}),
        checked.solver.model_copy(update={"format": "auto"}),
    )
    checked = checked.model_copy(update={"output": output, "solver": solver})
    with explaining(checked, source):
        system = _system(prepare(checked, source, device, stages := Stages(), mesh), stages)
        model = system.problem.model
        is_weighed = not model.is_scalar and all(material.density for material in model.materials)
        parts = free_system(system, system.mass_matrix() if is_weighed and isinstance(system, System) else None)
    loads = dict(zip(system.loads, parts["b"].T.copy(), strict=True)) if isinstance(system, System) else {}
    return Matrices(parts["A"].tocsr(), parts["M"].tocsr() if "M" in parts else None, loads)


def _system(job: Job, stages: Stages) -> Stiffness:
    problem, model = job.problem, job.problem.model
    if model.accuracy or model.prestress or model.preload is not None:
        system = solved(job, stages, Reuse())[1].system
        assert system
        return system
    if not isinstance(problem, Static):
        return StiffnessAndMass.assemble(job.backend, problem)
    return System.assemble(
        job.backend, loaded(job, problem, stages, Reuse())[0] if isinstance(problem, Problem) else problem
    )
