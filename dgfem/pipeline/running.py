"""One case, solved, and the files that it writes beside its results and its resolved case."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from dgfem.analysis.factor_plan import SPARSITY_PLOT, write_sparsity_plot
from dgfem.analysis.progress import Stages
from dgfem.analysis.result import CadFile, Result
from dgfem.errors import InputError, SolveFailure
from dgfem.io.case.loading import Source
from dgfem.io.case.model import Case
from dgfem.io.results import folder
from dgfem.io.results.matrix_market import write_system
from dgfem.io.results.tables import PATHS, write_paths
from dgfem.io.results.vtu import write_vtu
from dgfem.mesh.mesh import RawMesh
from dgfem.pictures.launch import PICTURE, add_picture
from dgfem.pipeline.adaptation import solved
from dgfem.pipeline.planning import Job, prepare
from dgfem.pipeline.reuse import Reuse
from dgfem.pipeline.views import views_of
from dgfem.system.stiffness import Stiffness
from hybridsolve.facade.distributed import Communicator
from hybridsolve.facade.settings import Device

CONVERGENCE = "convergence.png"
OUT_OF_MEMORY = "the run ran out of memory; use an iterative solver, fewer cells or a lower degree"


@dataclass(frozen=True, eq=False)
class Run:
    """It keeps only what the result folder needs, so that all other memory is free while that is written."""

    case: Case
    source: Source
    job: Job
    system: Stiffness | None
    resolved: Case
    result: Result

    @classmethod
    def of(
        cls, case: Case, source: Source, device: Device, stages: Stages, mesh: RawMesh | None, comm: Communicator | None
    ) -> "Run":
        with explaining(case, source), ExitStack() as helpers:
            job, answer = solved(prepare(case, source, device, stages, mesh, comm, helpers), stages, Reuse())
            with job.backend.capped(job.problem.model.solver.device_memory), stages.timing("output"):
                result = answer.result(job.gauges, stages)
        # Each step of an adaptation chooses its own solver.
        resolved = (
            case if case.accuracy else case.resolved(answer.settings, answer.pairs.eigen if answer.pairs else None)
        )
        warnings = [*job.problem.space.mesh.warnings, *job.sharing.warnings, *result.warnings]
        files = [CadFile(own.name, own.unit, len(own.volumes), own.size) for own in job.geometries.values()]
        views = views_of(case, result, source.path.stem if source.path else case.problem)
        result = replace(result, warnings=warnings, ranks=job.sharing.ranks, geometry=files or None, _views=views)
        return cls(case, source, job, answer.system if job.problem.model.requests.matrix else None, resolved, result)

    def write(self, stage: Path) -> list[str]:
        """Return any warnings."""
        case, result, warnings = self.case, self.result, []
        with explaining(case, self.source):
            if case.output.fields:
                with self.job.backend.capped(self.job.problem.model.solver.device_memory):
                    warnings += _write_fields(stage, case, result)
            if case.output.picture:
                warnings += add_picture(stage, case, result)
            if result.accuracy:
                from dgfem.io.results.convergence import plot_convergence  # Matplotlib is slow to import

                plot_convergence(stage / CONVERGENCE, result.accuracy, case.problem)
            if self.job.gauges.paths:
                write_paths(stage, result.load_cases)
            if self.system and case.output.matrix:
                write_system(stage, self.system)
            if self.system and case.output.portrait:
                write_sparsity_plot(stage, self.system, self.resolved.solver.settings)
        return warnings


@contextmanager
def explaining(case: Case, source: Source) -> Iterator[None]:
    try:
        with source.placing_errors():
            yield
    except MemoryError:
        capped = ", or raise solver.device_memory" * (case.solver.device_memory != "auto")
        raise SolveFailure(OUT_OF_MEMORY + capped) from None


def file_names(case: Case) -> list[str]:
    """Return the files that the run will write beside `results.json`."""
    output, loaded = case.output, case.problem not in ("vibration", "laplace_eigen")
    wanted = {
        folder.RESOLVED: True,
        **{_vtu_name(case, name): output.fields for name in case.load_cases or ["default"]},
        PATHS: bool(case.paths) and case.problem == "elasticity",
        PICTURE: output.picture,
        CONVERGENCE: bool(case.accuracy),
        SPARSITY_PLOT: output.portrait,
        **dict.fromkeys(("A.mtx", "b.mtx" if loaded else "M.mtx"), output.matrix),
    }
    return [name for name, is_wanted in wanted.items() if is_wanted]


def report_names(case: Case, destination: folder.Destination) -> list[str]:
    return [folder.report_name(destination.folder, destination.command)] if case.output.report else []


def with_report(result: Result, case: Case, destination: folder.Destination, stages: Stages) -> Result:
    """Add any report to the finished folder, so that its failure loses nothing. What it lacks becomes a warning."""
    if not case.output.report:
        return result
    from dgfem.report.of_run import write_report

    try:
        with stages.timing("output"):
            warnings = write_report(destination.folder)[1]
    except InputError as error:
        warnings = [f"the report was not written: {error}"]
    return replace(result, warnings=result.warnings + warnings)


def _vtu_name(case: Case, load_case: str) -> str:
    return (
        f"solution.{load_case}.vtu"
        if case.load_cases and case.problem in ("elasticity", "buckling")
        else "solution.vtu"
    )


def _write_fields(stage: Path, case: Case, result: Result) -> list[str]:
    """Return any warnings."""
    files = {_vtu_name(case, name): view.grids for name, view in result._views.items() if view.grids}
    return [warning for name, grids in files.items() for warning in write_vtu(stage / name, grids, case.output)]
