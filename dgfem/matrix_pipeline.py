"""The solvers alone: Matrix Market files in, a result folder out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dgfem.analysis.progress import Listener, Stages
from dgfem.analysis.result import SolverReport, rounding_warnings
from dgfem.case.loading import load
from dgfem.case.solvers import SolverSections
from dgfem.errors import InputError, SolveFailure
from dgfem.matrix_file import read_matrix
from dgfem.results import folder
from dgfem.results.matrix_market import write_matrix
from hybridsolve.api import eig
from hybridsolve.errors import SettingsError, SolveError, Stop
from hybridsolve.settings import Device


@dataclass(frozen=True)
class MatrixResult:
    device: str
    unknowns: int
    solver: SolverReport
    timings: dict[str, float]
    eigenvalues: list[float]
    residuals: list[float]
    warnings: list[str]


def execute_eig(
    stiffness: Path, mass: Path | None, out: Path, device: Device, overrides: Sequence[str], listener: Listener
) -> MatrixResult:
    stages, choice = Stages(listener, ("read", "solve", "output")), load(SolverSections, {}, overrides)[0]
    folder.check_writable(out)
    try:
        with stages.timing("read"):
            matrices = read_matrix(stiffness), read_matrix(mass) if mass else None
        with stages.timing("solve"):
            pairs = eig(*matrices, choice.eigen.settings, choice.solver.settings, device=device, progress=stages.detail)
    except SettingsError as error:
        raise InputError(str(error)) from None
    except SolveError as error:
        slow = error.reason is Stop.MAX_ITERATIONS
        remedy = (
            "raise solver.max_iterations, or try another eigen.method" if slow else "check the matrices and their signs"
        )
        raise SolveFailure(f"{error}; {remedy}") from error
    except MemoryError:
        raise SolveFailure("the run ran out of memory; ask for fewer pairs, or choose eigen.method=lobpcg") from None
    values, residuals, report = pairs.values.tolist(), pairs.residuals.tolist(), SolverReport.of_eigenpairs(pairs)
    result = MatrixResult(pairs.device, len(pairs.vectors), report, {}, values, residuals, rounding_warnings(pairs))
    with folder.staging(out, removable=()) as stage:  # an earlier result's matrices may be the input
        with stages.timing("output"):
            write_matrix(stage / "vectors.mtx", pairs.vectors)
        result = replace(result, timings=stages.timings())
        folder.write_results(stage, result)
    return result
