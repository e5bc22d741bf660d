"""`dgfem.assemble`, `dgfem.run_study`, and pyamg as a case's preconditioner."""

import csv
import importlib.util

import numpy as np
import pytest
import scipy.io
import scipy.sparse.linalg as sparse
import skfem
from numpy.testing import assert_allclose

import dgfem
from models import cantilever, conducting, difference, run

MATERIAL = [{"E": 1e3, "nu": 0.3, "density": 2, "alpha": 1e-3, "conductivity": 1}]
CONTINUOUS = {"method": "continuous", "degree": 2}
TWO_LOADS = {"loads": [], "load_cases": {"down": [{"body_force": [0, -1]}], "push": [{"body_force": [-1, 0]}]}}
WARM = [{"boundary": "left", "temperature": 1}, {"boundary": "right", "temperature": 0}]
needs_pyamg = pytest.mark.skipif(not importlib.util.find_spec("pyamg"), reason="pyamg is not installed")


@pytest.mark.parametrize(
    "case",
    [
        cantilever("triangle", 2, **TWO_LOADS, thickness=3),
        cantilever("quad", 2, discretization=CONTINUOUS, supports=[{"boundary": "left", "displacement": [1, "y"]}]),
        cantilever("quad", 2, materials=MATERIAL, heat={"conditions": WARM}),
        cantilever("quad", 2, materials=MATERIAL, problem="vibration", loads=[]),
        cantilever("quad", 2, materials=MATERIAL, problem="vibration", eigen={"prestress": True}),
        cantilever("quad", 2, problem="buckling", **TWO_LOADS),
        cantilever("quad", 2, accuracy={"tolerance": 0.2}),
        conducting(*WARM),
    ],
)
def test_the_matrices_are_those_that_a_run_writes(case, device, tmp_path):
    dgfem.run(case | {"output": {"matrix": True}}, out=tmp_path, device=device)
    matrices, files = (
        dgfem.assemble(case, device=device),
        {path.stem: scipy.io.mmread(path) for path in tmp_path.glob("*.mtx")},
    )
    assert abs(matrices.stiffness - files["A"]).max() <= 1e-12 * abs(files["A"]).max()
    if "M" in files:
        assert abs(matrices.mass - files["M"]).max() < 1e-14
        assert matrices.loads == {}
    else:
        assert list(matrices.loads) == list(case.get("load_cases", ["default"]))
        assert_allclose(np.column_stack(list(matrices.loads.values())), files["b"], atol=1e-9)


def test_the_matrices_give_the_energy_and_the_frequencies_of_a_run():
    mesh = skfem.MeshTri().refined(2).with_defaults()
    case = cantilever("triangle", 1, materials=MATERIAL, discretization=CONTINUOUS, thickness=3) | {"mesh": mesh}
    matrices, modes = (
        dgfem.assemble(case),
        dgfem.run(case | {"problem": "vibration", "loads": [], "eigen": {"count": 3}}),
    )
    load = matrices.loads["default"]
    assert load @ sparse.spsolve(matrices.stiffness, load) / 2 == pytest.approx(
        dgfem.run(case).load_cases["default"].strain_energy
    )
    assert_allclose(np.sort(sparse.eigsh(matrices.stiffness, 3, matrices.mass, sigma=0)[0]), modes.eigenvalues)
    assert dgfem.assemble(cantilever("quad", 1, solver={"format": "matrix_free"})).mass is None
    with pytest.raises(dgfem.InputError, match="did you mean 'left'"):
        dgfem.assemble(cantilever("quad", 1, supports=[{"boundary": "lfet", "displacement": [0, 0]}]))


def test_a_study_returns_the_rows_of_its_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("dgfem.study.plots.write_plots", lambda stage, rows: None)
    case = cantilever("triangle", 2, study={"vary": {"discretization.degree": [1, 2]}})
    vary = {"discretization.penalty": np.array([1e-3, 50]), "mesh.cells": [(1, 2)], "solver.rtol": iter([1e-9])}
    rows = dgfem.run_study(case, vary, "study")
    table = list(csv.DictReader((tmp_path / "study" / "study.csv").read_text().splitlines()))
    assert [list(row) for row in rows] == [list(row) for row in table]
    assert [row["status"].partition(":")[0] for row in rows] == ["unstable", "ok"] * 2
    assert [row["strain_energy"] for row in rows] == [
        float(row["strain_energy"]) if row["strain_energy"] else None for row in table
    ]
    assert (rows[3]["discretization.degree"], rows[3]["mesh.cells"], rows[3]["solver.rtol"]) == (2, [1, 2], 1e-9)
    energy = run(
        cantilever("triangle", 2), "cpu", "discretization={degree: 2, penalty: 50}", "mesh.cells=[1, 2]"
    ).load_cases
    assert rows[3]["strain_energy"] == pytest.approx(energy["default"].strain_energy)


def test_a_study_takes_a_mesh_object_and_writes_nothing_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case = cantilever("triangle", 1) | {"mesh": skfem.MeshTri().with_defaults()}
    assert [row["cells"] for row in dgfem.run_study(case, {"mesh.refine": range(3)})] == [2, 8, 32]
    assert not list(tmp_path.iterdir())
    for vary, cause in (
        (None, "nothing is varied"),
        ({"mesh.refine": 2}, "needs a list"),
        ({"model": "plane_stress"}, "needs a list"),
        ({"model": [object()]}, "needs a list"),
        (["mesh.refine=1,2"], "give values by key"),
    ):
        with pytest.raises(dgfem.InputError, match=cause):
            dgfem.run_study(case, vary)


@needs_pyamg
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"discretization": CONTINUOUS},
        {"discretization": {"method": "nipg", "degree": 1}},
        {"materials": [{"E": 1, "nu": 0.4999}]},
        {"accuracy": {"tolerance": 0.2}},
    ],
)
def test_pyamg_preconditions_a_case(changes, device):
    case = cantilever("triangle", 8, **changes)
    result = run(case, device, "solver.preconditioner=pyamg")
    assert result.solver.preconditioner == "pyamg"
    assert 0 < result.solver.iterations < 150
    assert difference(result, run(case, device)) < 1e-6


@needs_pyamg
def test_pyamg_preconditions_heat_and_modes_and_is_refused_where_it_cannot(device, monkeypatch):
    case = cantilever("quad", 8, materials=MATERIAL, problem="vibration", loads=[], eigen={"count": 3})
    assert_allclose(
        run(case, device, "solver.preconditioner=pyamg").eigenvalues, run(case, device).eigenvalues, rtol=1e-8
    )
    heat = run(conducting(*WARM), device, "solver.preconditioner=pyamg", "mesh.cells=[9, 9]").heat.fields
    assert_allclose(heat.temperature, 1 - heat.points[:, 0], atol=1e-6)
    with pytest.raises(dgfem.InputError, match="'matrix_free' is for"):
        run(cantilever("quad", 2), device, "solver={preconditioner: pyamg, format: matrix_free}")
    monkeypatch.setattr("hybridsolve.solving.structure.has_pyamg", lambda: False)
    with pytest.raises(dgfem.InputError, match="pip install pyamg"):
        run(cantilever("quad", 2), device, "solver.preconditioner=pyamg")
