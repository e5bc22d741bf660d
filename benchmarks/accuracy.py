"""Adaptation on problems with known results: its true errors, and what the bracket's fillet costs.

usage: python benchmarks/accuracy.py [PROBLEM ...] [targets]
A machine without Gmsh needs the first meshes that another one left in benchmarks/meshes.
"""

import sys
import tempfile
import time
from pathlib import Path

from commands import MESHES, medians, run
from targets import Row

import dgfem
from dgfem.io.case.loading import load_case
from dgfem.io.geometry.meshing import mesh_geometry
from dgfem.io.geometry.sources import focus_of
from hybridsolve.backend.choice import missing_gpu

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from known_results import FLAT, FROM_CAD, SOLID, bracket

DEVICE = "cpu" if missing_gpu() else "gpu"
TOLERANCE = 0.01


def adapting(known):
    return known.case | {"accuracy": {"tolerance": TOLERANCE, "of": known.of}}


def on_first_mesh(known):
    source = Path(known.case["mesh"])
    if not (path := MESHES / f"{source.stem}_first.msh").exists():
        MESHES.mkdir(exist_ok=True)
        path.write_bytes(mesh_geometry(source, None, focus_of(load_case(adapting(known))[0])).msh)
    return known._replace(case=known.case | {"mesh": str(path)})


def error_row(problem, folder):
    known = on_first_mesh(problem(folder)) if problem in FROM_CAD else problem(folder)
    start, result = time.perf_counter(), known.run(TOLERANCE / 10 if problem in FLAT else TOLERANCE, device=DEVICE)
    report, seconds = result.accuracy, time.perf_counter() - start
    figures = (f"{100 * each:.2g} %" for each in (report.tolerance, report.estimate, known.error(result)))
    unknowns = f"{report.steps[0].unknowns:,} to {result.unknowns:,}"
    cells = problem.__name__, known.of, *figures, str(len(report.steps)), unknowns, f"{seconds:.1f} s"
    return f"| {' | '.join(cells)} |{'' if report.reached else ' not reached'}"


def uniform_unknowns(known):
    """Of the first uniform refinement of the plain mesh that is right to the tolerance."""
    for splits in range(3):
        result = dgfem.run(known.case | {"mesh": {"file": known.case["mesh"], "refine": splits}})
        if abs(result.load_cases["default"].peaks["fillet"].von_mises / known.exact - 1) <= TOLERANCE:
            return result.unknowns
    raise AssertionError("two uniform refinements do not reach the tolerance")


def target_rows():
    with tempfile.TemporaryDirectory() as name:
        known = bracket(folder := Path(name))
        case = adapting(on_first_mesh(known) if DEVICE == "gpu" else known)
        (timed,) = medians(lambda: run(case, folder, DEVICE))
    assert timed.results["accuracy"]["reached"]
    work = f"{DEVICE.upper()}, the bracket's fillet to 1 %"
    yield Row.limit(work, timed.seconds, 10 if DEVICE == "gpu" else 60, " s", str(timed))
    if DEVICE == "cpu":
        own, uniform = timed.results["unknowns"], uniform_unknowns(known)
        yield Row.limit(
            f"{work}: unknowns, of uniform refinement's", 100 * own / uniform, 20, " %", f"{own:,} of {uniform:,}"
        )


if __name__ == "__main__":
    for problem in FLAT + SOLID + FROM_CAD:
        if problem.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                print(error_row(problem, Path(folder)), flush=True)
    if "targets" in sys.argv[1:] or not sys.argv[1:]:
        print(*target_rows(), sep="\n")
