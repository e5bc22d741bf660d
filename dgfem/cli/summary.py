"""The plain text that the commands print."""

import math
import textwrap
from dataclasses import replace
from pathlib import Path

from dgfem.analysis.advice import singularity_text
from dgfem.analysis.factor_plan import planned_factor
from dgfem.analysis.result import HeatResult, LoadCase, MatrixResult, Result, SolverReport, value_name
from dgfem.cli.terminal import aligned, one_line
from dgfem.errors import point_text
from dgfem.pipeline.planning import Job
from dgfem.post.ties import TieResult
from dgfem.report import wording
from dgfem.report.wording import MOST_MODES
from hybridsolve.facade.backend import byte_text

NOTE_WIDTH = 100


Rows = list[tuple[str, str]]


def result_summary(result: Result, out: Path) -> str:
    problem = f"{result.problem}, {result.cells:,} cells"
    details = [
        ("geometry", f"{own.file}: {wording.cad_text(own.length_unit, own.solids, own.size)}")
        for own in result.geometry or []
    ]
    if len({step.case for step in result.steps.values()}) > 1:
        return _table(f"{len(result.steps)} steps, {result.cells:,} cells", result, _step_rows(result), out)
    details += _mass_rows(result) + _tie_rows(result.ties) + (_heat_rows(result.heat) if result.heat else [])
    details += [("governs", f"load case {result.governing_load_case}")] * bool(result.governing_load_case)
    details += _mode_rows(result, result.frequencies, result.load_factors) + _effective_mass_rows(result)
    for name, load_case in result.load_cases.items():
        details += [("load case", name)] * (list(result.load_cases) != ["default"]) + _load_case_rows(load_case)
    return _table(problem, result, details + _accuracy_rows(result), out)


def _step_rows(result: Result) -> Rows:
    rows = _mass_rows(result)
    for name, step in result.steps.items():
        own = replace(result, **{key: value for key, value in vars(step).items() if key != "case"})
        rows += [(name, step.problem), *(_heat_rows(step.heat) if step.heat and step.problem == "heat" else [])]
        rows += _mode_rows(own, own.frequencies, own.load_factors) + _effective_mass_rows(own)
        rows += (_load_case_rows(result.load_cases[name]) if name in result.load_cases else []) + _accuracy_rows(own)
    return rows


def matrix_summary(result: MatrixResult, out: Path) -> str:
    return _table(
        "eigenpairs of a matrix" if result.eigenvalues else "a linear system", result, _mode_rows(result), out
    )


def _table(problem: str, result: Result | MatrixResult, details: Rows, out: Path) -> str:
    solver = result.solver
    how = solver.method, solver.factorization, solver.preconditioner, solver.iterations
    stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in result.timings.items() if stage != "total")
    place = wording.device_text(result.device, result.ranks)
    asked = {"condition number": solver.condition_number, "critical penalty": solver.critical_penalty}
    rows = [
        ("problem", f"{problem}, {result.unknowns:,} unknowns, on {place}"),
        ("solver", wording.solver_text(*how, solver.residual, solver.reason)),
        ("solver error", wording.solver_error_text(solver.error)),
        *_solver_rows(solver),
        ("time", f"{result.timings['total']:.2f} s ({stages})"),
        *((label, f"{value:.4g}") for label, value in asked.items() if value is not None),
        *details,
        ("results", str(out)),
    ]
    return aligned(rows)


def _solver_rows(solver: SolverReport) -> Rows:
    rows = [(label, str(value)) for label, value in (("auto", solver.why), ("factor", solver.factor)) if value]
    if solver.inertia:
        rows.append(("inertia", ", ".join(f"{count:,} {sign}" for sign, count in solver.inertia.items())))
    if sturm := solver.sturm_check:
        rows.append(("Sturm check", wording.sturm_text(sturm.below, sturm.shift)))
    return rows


def _accuracy_rows(result: Result) -> Rows:
    if not (accuracy := result.accuracy):
        return []
    verdict = wording.accuracy_text(accuracy, result.problem)
    digits = max(6, 2 - math.floor(math.log10(accuracy.tolerance)))
    steps = [
        (
            f"step {number}",
            f"{step.unknowns:>9,} unknowns  {step.value:<#14.{digits}g} estimate {wording.percent(step.estimate)}",
        )
        for number, step in enumerate(accuracy.steps, 1)
    ]
    return [("refined for", value_name(accuracy, result.problem)), *steps, ("accuracy", verdict)]


def _mass_rows(result: Result) -> Rows:
    center = result.center_of_mass
    return [("mass", f"{result.mass:.6g}, centred at {point_text(center)}")] if center else []


def _tie_rows(ties: dict[str, TieResult]) -> Rows:
    def text(tie: TieResult) -> str:
        carried = (
            f", force {point_text(tie.force)}"
            if tie.force
            else ""
            if tie.flow is None
            else f", heat flow {tie.flow:.6g}"
        )
        return f"area {tie.area:.6g}{carried}"

    return [(f"tie {name}", text(tie)) for name, tie in ties.items()]


def _effective_mass_rows(result: Result) -> Rows:
    if not (result.mass and result.effective_masses and result.effective_mass_share):
        return []

    def text(shares: list[float]) -> str:
        return "  ".join(f"{axis} {share:6.1%}" for axis, share in zip("xyz", shares, strict=False))

    lines = [
        f"{text([mass / result.mass for mass in masses])}  mode {number}"
        for number, masses in enumerate(result.effective_masses[:MOST_MODES], 1)
    ]
    lines.append(f"{text(result.effective_mass_share)}  all {len(result.effective_masses):,} together")
    return [("" if index else "effective mass", line) for index, line in enumerate(lines)]


def _heat_rows(heat: HeatResult) -> Rows:
    rows = [
        ("temperature", f"{heat.min_temperature:.8g} to {heat.max_temperature:.8g}"),
        *((f"heat flow {name}", f"{flow:.6g}") for name, flow in heat.flows.items()),
        ("heat balance", wording.heat_balance_text(heat.imbalance)),
        ("mesh error", wording.heat_error_text(heat.error_estimate)),
        *_tie_rows(heat.ties),
    ]
    for name, probe in heat.probes.items():
        rows.append((f"probe {name}", f"temperature {probe.temperature:.8g}, heat flux {point_text(probe.heat_flux)}"))
    return rows


def _load_case_rows(load_case: LoadCase) -> Rows:
    rows = [
        ("applied", _resultant_text(load_case.applied.force, load_case.applied.moment)),
        *(
            (f"reaction {name}", _resultant_text(force, load_case.reaction_moments[name]))
            for name, force in load_case.reactions.items()
        ),
        ("balance", wording.balance_text(load_case.imbalance)),
        *_peak_rows(load_case),
        ("mesh error", wording.stress_error_text(load_case.error_estimate)),
        *_gauge_rows(load_case),
        *_tie_rows(load_case.ties),
        *_motion_rows(load_case),
        ("max displacement", f"{load_case.max_displacement:.6g}"),
        ("strain energy", f"{load_case.strain_energy:.6g}"),
    ]
    for name, probe in load_case.probes.items():
        stress = ", ".join(f"{component} {value:.6g}" for component, value in probe.stress.items())
        rows += [(f"probe {name}", f"displacement {point_text(probe.displacement)}"), ("", f"stress {stress}")]
    if load_case.errors:
        rows.append(("error", f"L2 {load_case.errors['l2']:.3e}, energy {load_case.errors['energy']:.3e}"))
    return rows


def _motion_rows(load_case: LoadCase) -> Rows:
    rows = [
        (f"remote point {name}", f"displacement {point_text(own.displacement)}, rotation {_turn_text(own.rotation)}")
        for name, own in load_case.remote_points.items()
    ]
    if load_case.acceleration and (angular := load_case.angular_acceleration) is not None:
        rows.append(("acceleration", f"{point_text(load_case.acceleration)}, angular {_turn_text(angular)}"))
    if (factors := load_case.load_factors) is not None:
        rows.append(("load factors", ", ".join(f"{factor:.7g}" for factor in factors[:MOST_MODES]) or "none"))
    return rows


def _peak_rows(load_case: LoadCase) -> Rows:
    text = f"{load_case.max_von_mises:.6g} at {point_text(load_case.max_von_mises_at)}"
    if not (kind := load_case.max_von_mises_singularity):
        return [("max von Mises", text)]
    place, advice = singularity_text(kind)
    return [("max von Mises", f"{text}, {place}"), *(("", line) for line in textwrap.wrap(advice, NOTE_WIDTH))]


def _gauge_rows(load_case: LoadCase) -> Rows:
    rows = []
    if at := load_case.min_safety_factor_at:
        caveat = f"; {wording.SINGULAR_SAFETY}" * bool(load_case.min_safety_factor_singular)
        rows.append(("safety factor", f"{load_case.min_safety_factor:.4g} at {point_text(at)}{caveat}"))
    for name, peak in load_case.peaks.items():
        caveat = f"; singular, {singularity_text(peak.singularity)[0]}" if peak.singularity else ""
        text = f"von Mises {peak.von_mises:.6g}, Tresca {peak.tresca:.6g} at {point_text(peak.at)}{caveat}"
        rows.append((f"peak {name}", text))
    for name, path in load_case.paths.items():
        start, end = path.membrane_plus_bending
        text = f"membrane {path.membrane:.6g}; with bending {start:.6g} at its start and {end:.6g} at its end"
        rows.append((f"path {name}", text))
    return rows


def _resultant_text(force: list[float], moment: list[float] | float) -> str:
    return f"{point_text(force)}, moment {_turn_text(moment)}"


def _turn_text(value: list[float] | float) -> str:
    return point_text(value) if isinstance(value, list) else f"{value:.6g}"


def _mode_rows(
    result: Result | MatrixResult, frequencies: list[float] | None = None, load_factors: list[float] | None = None
) -> Rows:
    values, name, rows = load_factors or result.eigenvalues or [], "load factor" if load_factors else "eigenvalue", []
    for index, (value, residual) in enumerate(zip(values[:MOST_MODES], result.residuals or [], strict=False)):
        frequency = f"frequency {frequencies[index]:<12.7g} " if frequencies else ""
        rows.append((f"mode {index + 1}", f"{frequency}{name} {value:<16.10g} residual {residual:.0e}"))
    if len(values) > MOST_MODES:
        rows.append(("", f"and {len(values) - MOST_MODES:,} more in results.json"))
    return rows


def job_summary(job: Job) -> str:
    """Return YAML comments, so that the whole output of `check` is still a case."""
    mesh, size = job.problem.space.mesh, job.size
    types = ", ".join(f"{len(cells):,} {cell_type.name}" for cell_type, cells in mesh.by_type())
    memory = f"{byte_text(size.host_bytes + size.solver_bytes)}"
    if job.backend.name == "gpu":
        memory = f"{byte_text(size.solver_bytes)} on the GPU and {byte_text(size.host_bytes)} on the host"
    conduction = f", and {job.conduction.unknowns:,} for the temperature" if job.conduction else ""
    return (
        f"# cells: {size.cells:,} ({types}{', curved' if mesh.order == 2 else ''})\n"
        + "".join(f"# tie {one_line(seam.name)}: {'sliding' if seam.slides else 'bonded'}\n" for seam in mesh.seams)
        + f"# unknowns: {job.problem.unknowns:,}{conduction}\n"
        f"# device: {job.backend.name}\n"
        f"# memory: about {memory} for an iterative solve"
    ) + (f"\n# factor: {factor}" if (factor := planned_factor(job.problem, job.backend)) else "")
