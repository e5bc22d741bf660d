"""Timing whole commands, each in a fresh process, from its start to its last file."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from timing import REPEATS, median_run

MESHES = Path(__file__).with_name("meshes")
TWO_THREADS = dict.fromkeys(("THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS"), "2")


class Timed(NamedTuple):
    seconds: float
    mebibytes: float
    """The peak of resident memory."""
    results: dict | None = None

    def __str__(self):
        stages = "".join(f", {stage} {value:.2f}" for stage, value in (self.results or {}).get("timings", {}).items())
        return f"{self.seconds:.2f} s, {self.mebibytes:,.0f} MiB{stages}"


def process(command, folder=None, **variables):
    start, quiet = time.perf_counter(), dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    child = subprocess.Popen(list(map(str, command)), cwd=folder, env=os.environ | variables, **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return Timed(time.perf_counter() - start, usage.ru_maxrss / 1024)


def dgfem(*arguments, **variables):
    return process([sys.executable, "-m", "dgfem", *arguments], **variables)


def run(case, folder, device, **variables):
    """Run a case, given as a mapping, into a new result folder."""
    (folder / "case.yaml").write_text(json.dumps(case))
    shutil.rmtree(folder / "case.out", ignore_errors=True)
    timed = dgfem("run", folder / "case.yaml", "--device", device, **variables)
    return timed._replace(results=json.loads((folder / "case.out" / "results.json").read_text()))


def medians(ours, *peers):
    """Fill dgfem's kernel caches, and then let the commands take turns. Return the median run of each."""
    ours()
    rounds = [[command() for command in (ours, *peers)] for _ in range(REPEATS)]
    return [median_run(runs, lambda timed: timed.seconds) for runs in zip(*rounds, strict=True)]


def mesh_of(part, size, **options):
    """Return the path of a mesh of `parts.py`. Gmsh makes it on the first call, with these options."""
    if not (path := MESHES / f"{part}_{size}.msh").exists():
        from parts import write_mesh

        MESHES.mkdir(exist_ok=True)
        write_mesh(part, size, path, **options)
    return str(path)


def bracket_case(size, method, refine=0, **options):
    """The steel bracket under its own weight."""
    return {
        "mesh": {"file": mesh_of("bracket", size, **options), "refine": refine},
        "discretization": {"method": method},
        "materials": [{"E": 210000, "nu": 0.3, "density": 7.85e-9}],
        "supports": [{"boundary": "fixed", "displacement": [0, 0, 0]}],
        "loads": [{"gravity": [0, 0, -9810]}],
    }
