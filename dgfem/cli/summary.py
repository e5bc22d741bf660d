"""The plain text that `run` and `check` print."""

from pathlib import Path

from dgfem.analysis.result import Result
from dgfem.analysis.sizing import byte_text
from dgfem.errors import point_text
from dgfem.pipeline import Plan

STOPS = {"converged": "converged", "rounding_limit": "at the limit that rounding allows"}


def result_summary(result: Result, out: Path) -> str:
    solver, load_case = result.solver, result.load_cases["default"]
    how = solver.method
    if solver.iterations:
        how += f" with preconditioner {solver.preconditioner}, {solver.iterations:,} iterations"
    stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in result.timings.items() if stage != "total")
    rows = [
        (
            "problem",
            f"{result.problem}, {result.cells:,} cells, {result.unknowns:,} unknowns, on the {result.device.upper()}",
        ),
        ("solver", f"{how}; residual {solver.residual:.1e}, {STOPS[solver.reason]}"),
        ("time", f"{result.timings['total']:.2f} s ({stages})"),
        ("max displacement", f"{load_case.max_displacement:.6g}"),
        ("max von Mises", f"{load_case.max_von_mises:.6g}"),
        ("strain energy", f"{load_case.strain_energy:.6g}"),
        *((f"reaction {name}", point_text(force)) for name, force in load_case.reactions.items()),
    ]
    for name, probe in load_case.probes.items():
        stress = ", ".join(f"{component} {value:.6g}" for component, value in probe.stress.items())
        rows += [(f"probe {name}", f"displacement {point_text(probe.displacement)}"), ("", f"stress {stress}")]
    if load_case.errors:
        rows.append(("error", f"L2 {load_case.errors['l2']:.3e}, energy {load_case.errors['energy']:.3e}"))
    rows.append(("results", str(out)))
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:<{width}}  {text}" for label, text in rows)


def plan_summary(plan: Plan) -> str:
    """Return YAML comments, so that the whole output of `check` is still a case."""
    mesh, size = plan.problem.space.mesh, plan.size
    types = ", ".join(f"{len(cells):,} {cell_type.name}" for cell_type, cells in mesh.by_type())
    memory = f"{byte_text(size.host_bytes + size.solver_bytes)}"
    if plan.backend.name == "gpu":
        memory = f"{byte_text(size.solver_bytes)} on the GPU and {byte_text(size.host_bytes)} on the host"
    return (
        f"# cells: {size.cells:,} ({types}{', curved' if mesh.order == 2 else ''})\n"
        f"# unknowns: {plan.problem.unknowns:,}\n"
        f"# device: {plan.backend.name}\n"
        f"# memory: about {memory} for an iterative solve"
    )
