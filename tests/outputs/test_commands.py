"""The commands, and the result folder."""

import json
import subprocess
import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse.linalg
from typer.testing import CliRunner

import dgfem
from cad_files import has_gmsh
from dgfem.cli.app import app
from dgfem.version import __version__
from models import CASES, cantilever


def command(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.stdout


def results(folder):
    return json.loads((folder / "results.json").read_text())


def test_an_example_runs_and_its_resolved_case_runs_again(tmp_path, device):
    command("example", "le1", tmp_path / "work")
    settings = "--device", device, "--set", "probes={'1e3': [2, 0]}", "--set", "mesh.scale=1"
    summary = command("run", tmp_path / "work/le1.yaml", *settings)
    assert "10,512 unknowns" in summary
    assert "reaction sym_x" in summary
    first = results(tmp_path / "work/le1.out")
    assert (first["format"], first["problem"], first["device"], first["cells"]) == (1, "elasticity", device, 876)
    assert list(first["solver"])[:5] == ["method", "preconditioner", "iterations", "residual", "reason"]
    assert list(first["timings"]) == ["mesh", "assemble", "setup", "solve", "output", "total"]
    assert list(first["load_cases"]["default"]["probes"]["1e3"]["stress"]) == ["xx", "yy", "zz", "xy"]

    moved = (tmp_path / "work").rename(tmp_path / "moved")
    assert f"method: {first['solver']['method']}" in (moved / "le1.out/resolved.yaml").read_text()
    command("run", moved / "le1.out/resolved.yaml", "--out", tmp_path / "again", "--device", device)
    assert results(tmp_path / "again")["load_cases"] == first["load_cases"]


def test_every_example_is_listed_copied_and_checked(tmp_path):
    names = [line.split()[0] for line in command("example").splitlines()]
    assert names == sorted(path.stem for path in [*CASES.glob("*.yaml"), *CASES.glob("*.inp")])
    for name in (path.stem for path in CASES.glob("*.yaml")):
        command("example", name, tmp_path)
        if name.endswith("_cad") and not has_gmsh():
            continue
        printed = command("check", tmp_path / f"{name}.yaml")
        assert "# unknowns:" in printed
        assert "# memory: about" in printed
        (tmp_path / "printed.yaml").write_text(printed)
        assert command("check", tmp_path / "printed.yaml") == printed
    assert not list(tmp_path.glob("*.out"))


def test_an_edited_example_is_not_overwritten(tmp_path):
    (tmp_path / "inclusion.yaml").write_text("mine")
    command("example", "inclusion", tmp_path, status=2)
    assert (tmp_path / "inclusion.yaml").read_text() == "mine"


def test_a_new_result_replaces_only_files_that_dgfem_wrote(tmp_path):
    for name in ("notes.txt", "A.mtx"):
        (tmp_path / name).write_text("mine")
    dgfem.run(cantilever("quad", 2), out=tmp_path)
    assert (tmp_path / "solution.vtu").exists()
    dgfem.run(cantilever("quad", 2, output={"fields": False}), out=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["A.mtx", "notes.txt", "resolved.yaml", "results.json"]


def test_the_written_system_has_the_free_unknowns_and_the_right_energy(tmp_path, device):
    case = cantilever(
        "quad",
        1,
        mesh={"shape": "annulus", "radii": [1, 2], "angle": 50, "cells": [3, 4]},
        thickness=0.1,
        discretization={"method": "continuous"},
        supports=[{"boundary": ["left", "bottom"], "displacement": {"normal": 0}}],
        output={"matrix": True},
    )
    result = dgfem.run(case, out=tmp_path, device=device)
    matrix, load = (
        scipy.io.mmread(tmp_path / "A.mtx", spmatrix=False).tocsc(),
        scipy.io.mmread(tmp_path / "b.mtx").ravel(),
    )
    assert matrix.shape[0] == result.unknowns == 2 * 7 * 9 - 2 * 7
    energy = np.dot(load, scipy.sparse.linalg.spsolve(matrix, load)) / 2
    assert energy == pytest.approx(result.load_cases["default"].strain_energy)


def test_the_schema_closes_every_section():
    schema = json.loads(command("schema"))
    assert schema["required"] == ["mesh"]
    assert all(section["additionalProperties"] is False for section in (schema, *schema["$defs"].values()))


@pytest.mark.parametrize(
    ("arguments", "unwanted"), [(["--help"], "numpy"), (["run", str(CASES / "inclusion.yaml"), "--out", "."], "vtk")]
)
def test_a_command_imports_only_what_it_needs(tmp_path, arguments, unwanted):
    line = [sys.executable, "-X", "importtime", "-m", "dgfem", *arguments]
    imports = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True).stderr.splitlines()
    assert not [entry for entry in imports if entry.split("|")[-1].strip().startswith(unwanted)]


def test_the_version_is_printed():
    assert CliRunner().invoke(app, ["--version"]).output == f"dgfem {__version__}\n"
