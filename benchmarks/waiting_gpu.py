"""What a user waits for: whole commands on the GPU, from their start to their files.

usage: python benchmarks/waiting_gpu.py
"""

import json
import statistics
import tempfile
from pathlib import Path

from problems import INCLUSION, LARGE, annulus
from targets import Row
from timing import REPEATS
from waiting import first_run_seconds, once

from dgfem.case.loading import load_case
from dgfem.mesh.building import build_mesh
from dgfem.mesh.formats.gmsh_writing import write_gmsh


def around_the_solve(folder):
    """Return the median seconds of reading a Gmsh file, of deriving and writing the fields, and of the command."""
    case = annulus(LARGE)
    write_gmsh(folder / "annulus.msh", build_mesh(load_case(case)[0].mesh, folder, 1))
    (folder / "annulus.yaml").write_text(json.dumps(case | {"mesh": {"file": "annulus.msh"}}))
    runs = []
    for _ in range(REPEATS):
        seconds = once("run", folder / "annulus.yaml", "--device", "gpu")[0]
        timings = json.loads((folder / "annulus.out" / "results.json").read_text())["timings"]
        runs.append((timings["mesh"], timings["output"], seconds))
    return map(statistics.median, zip(*runs, strict=True))


def target_rows():
    with tempfile.TemporaryDirectory() as name:
        run = "run", INCLUSION, "--device", "gpu", "--set", "mesh.cells=[350, 160]", "--out", Path(name) / "out"
        yield Row.limit("GPU, a first run's compiling", first_run_seconds(*run), 10, " s")
        mesh, output, whole = around_the_solve(Path(name))
        parts = f"{mesh:.1f} + {output:.1f} s of {whole:.1f} s"
        yield Row.limit("GPU, reading and writing for 7,987,200 unknowns", mesh + output, 10, " s", parts)


if __name__ == "__main__":
    print(*target_rows(), sep="\n")
