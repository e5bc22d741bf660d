"""Mode shapes: their scale, their sign, and the files that hold them."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dgfem
from models import CASES, run


@pytest.mark.parametrize("space", ["sipg", "continuous"])
def test_a_mode_has_unit_mass_with_the_thickness(device, space):
    rod = {
        "problem": "vibration",
        "mesh": {"shape": "rectangle", "size": [3, 0.5], "cells": [12, 2]},
        "model": "plane_stress",
        "thickness": 0.1,
        "discretization": {"method": space, "degree": 3},
        "materials": [{"E": 5, "nu": 0, "density": 7}],
        "supports": [
            {"boundary": "left", "displacement": [0, 0]},
            {"boundary": ["top", "bottom"], "displacement": {"y": 0}},
        ],
        "probes": {"end": [3, 0.2]},
        "eigen": {"count": 1},
    }
    result, amplitude = run(rod, device), np.sqrt(2 / (7 * 3 * 0.5 * 0.1))
    assert result.frequencies == pytest.approx([np.sqrt(5 / 7) / (4 * 3)])
    assert_allclose(result.probes["end"], [[amplitude, 0]], atol=1e-5)
    assert_allclose(result.fields.modes[0, :, 0], amplitude * np.sin(np.pi * result.fields.points[:, 0] / 6), atol=1e-5)


@pytest.mark.parametrize("change", ["mesh.shuffle=true", "eigen.method=subspace", "discretization.method=sipg"])
def test_signs_do_not_depend_on_the_numbering_or_the_method(device, change):
    common = "mesh.cells=[16, 16]", "discretization.degree=2", "eigen={count: 5, method: lobpcg}", "probes.p=[0.7, 0.2]"
    first, second = run("membrane", "cpu", *common), run("membrane", device, *common, change)
    assert_allclose(first.probes["p"], second.probes["p"], atol=5e-3)


@pytest.mark.parametrize(("name", "shape"), [("lshape", ()), ("fv32", (3,))])
def test_the_folder_holds_the_modes_and_runs_again(tmp_path, name, shape):
    pyvista = pytest.importorskip("pyvista")
    result = dgfem.run(CASES / f"{name}.yaml", out=tmp_path)
    grid, written = pyvista.read(tmp_path / "solution.vtu"), json.loads((tmp_path / "results.json").read_text())
    assert list(grid.point_data) == [f"mode_{index + 1}" for index in range(len(result.eigenvalues))]
    assert grid["mode_2"].shape == (grid.n_points, *shape)
    assert_array_equal(grid["mode_2"], result.fields.modes[1])
    assert (written["eigenvalues"], written["residuals"]) == (result.eigenvalues, result.residuals)
    assert ("frequencies" in written, "load_cases" in written) == (name == "fv32", False)
    again = dgfem.run(tmp_path / "resolved.yaml")
    assert (again.solver, again.eigenvalues) == (result.solver, result.eigenvalues)


def test_keys_without_effect_are_named():
    result = run("fv32", "cpu", "loads=[{gravity: [0, -9.81]}]", "supports.0.displacement=[1, 0]", "eigen.count=1")
    assert ["'loads'" in result.warnings[0], "taken as 0" in result.warnings[1]] == [True, True]
    assert result.frequencies == pytest.approx([44.62], abs=0.01)
