"""A quick use of each dependency, which `.ci/lowest` runs with their lowest versions."""

import csv
import json
import math
import platform
import sys

import numpy as np
import pytest
from PIL import Image

import hybridsolve
from hybridsolve import Settings, gallery
from hybridsolve.orderings.dissection import has_metis
from launcher import needs_mpi, on_ranks, python
from models import MESHES, cantilever

STRETCHED = cantilever(
    "quad",
    24,
    model="plane_stress",
    materials=[{"E": 200, "nu": 0}],
    loads=[{"boundary": "right", "traction": [10, 0]}],
)
ENERGY = 10**2 / 200 / 2


def command(*arguments, status=0):
    done = python("-m", "dgfem", *arguments)
    assert done.returncode == status, done.stderr
    assert "Warning" not in done.stderr
    return done.stdout + done.stderr


def energy(folder):
    return json.loads((folder / "results.json").read_text())["load_cases"]["default"]["strain_energy"]


@pytest.fixture
def case(tmp_path):
    (tmp_path / "case.yaml").write_text(json.dumps(STRETCHED))
    return tmp_path / "case.yaml"


def test_the_commands_help_and_refuse(case):
    assert "cpu" in command("run", "--help")
    assert json.loads(command("schema"))["required"] == ["mesh"]
    assert "tpu" in command("run", case, "--device", "tpu", status=2)
    case.write_text(case.read_text().replace("materials", "materails"))
    assert "line 1: materails" in command("check", case, status=2)


def test_cg_solves_and_the_result_becomes_a_page(case):
    assert "cg with preconditioner multilevel" in command("run", case, "--device", "cpu", "--set", "solver.method=cg")
    assert energy(case.with_suffix(".out")) == pytest.approx(ENERGY)
    command("view", case.with_suffix(".out"), "--html", case.with_suffix(".html"))
    assert case.with_suffix(".html").stat().st_size > 500_000


def test_a_matrix_is_factored_in_the_order_of_metis():
    assert has_metis() or platform.machine() != "x86_64"
    matrix, x = gallery.poisson(30, 30), np.sin(np.arange(900))
    settings = Settings(method="cholesky", ordering="nested_dissection")
    assert np.allclose(hybridsolve.solve(matrix, matrix @ x, settings, device="cpu").x, x, rtol=0, atol=1e-10)


@pytest.mark.skipif(sys.platform == "linux" and platform.machine() != "x86_64", reason="pyamg has no wheel here")
def test_pyamg_builds_a_hierarchy_with_wide_indices():
    import pyamg

    matrix, x = gallery.poisson(30, 30).tocsr(), np.sin(np.arange(900))
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    hierarchy = pyamg.smoothed_aggregation_solver(matrix)
    assert len(hierarchy.levels) > 1
    assert np.allclose(hierarchy.solve(matrix @ x, tol=1e-12, accel="cg"), x, rtol=0, atol=1e-8)


def test_a_chain_has_its_exact_eigenvalues():
    found = hybridsolve.eig(gallery.poisson(200), eigen=hybridsolve.EigenSettings(count=3), device="cpu")
    assert np.allclose(found.values, 4 * np.sin(np.arange(1, 4) * math.pi / 402) ** 2, rtol=1e-8, atol=0)


def test_a_med_file_holds_its_quarter_ring():
    report = json.loads(command("mesh", MESHES / "ring_hexahedron27.med", "--json"))
    assert report["measure"] == pytest.approx(3 * math.pi / 4, rel=1e-3)


def test_meshio_reads_a_mesh_with_its_markers():
    ours, theirs = (json.loads(command("mesh", MESHES / f"exports/mixed.{end}", "--json")) for end in ("msh", "su2"))
    assert theirs["measure"] == pytest.approx(ours["measure"])
    assert theirs["boundaries"]["left"] == pytest.approx(ours["boundaries"]["left"])


def test_a_study_has_its_table_and_plots(case):
    command("study", case, "--device", "cpu", "--set", "solver.method=cg", "--vary", "discretization.penalty=1e4,1e5")
    rows = csv.DictReader((case.with_suffix(".out") / "study.csv").read_text().splitlines())
    assert [float(row["strain_energy"]) for row in rows] == pytest.approx([ENERGY, ENERGY])
    assert min(np.asarray(Image.open(plot)).std() for plot in case.with_suffix(".out").rglob("*.png")) > 0


@needs_mpi
def test_two_ranks_join():
    code = "from hybridsolve.distributed.communicator import Communicator\n"
    code += "assert Communicator.of_launch().allgather(7).tolist() == [7, 7]"
    done = on_ranks(2, "-c", code)
    assert done.returncode == 0, done.stderr
