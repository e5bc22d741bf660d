"""Buckling against Euler's and Greenhill's loads and SciPy's dense eigenvalues, and the Sturm check."""

import json

import numpy as np
import pytest
import scipy.linalg
import scipy.special
import skfem
from skfem.helpers import grad, sym_grad
from skfem.models.elasticity import linear_elasticity, linear_stress

import dgfem
from hybridsolve import EigenSettings, Settings, SolveError, Stop, eig, gallery
from hybridsolve.auto import eigen as auto_eigen
from hybridsolve.backend.columns import recombine
from hybridsolve.solving import eigen as eigensolver
from models import lame, run

EULER = [17.2718, 38.8616, 155.446]


def strip(**changes):
    """A cantilever of length 1 and depth 0.02, whose bending stiffness is 1 for each unit of thickness."""
    return {
        "problem": "buckling",
        "mesh": {"shape": "rectangle", "size": [1, 0.02], "cells": [30, 2]},
        "model": "plane_stress",
        "materials": [{"E": 12 / 0.02**3, "nu": 0.0, "alpha": 1e-3}],
        "supports": [{"boundary": "left", "displacement": [0, 0]}],
        "loads": [{"boundary": "right", "force": [-1, 0]}],
        "eigen": {"count": 3},
    } | changes


@pytest.mark.parametrize("method", ["sipg", "continuous"])
def test_the_column(device, method):
    result = run("column", device, f"discretization.method={method}")
    assert result.load_factors == pytest.approx(EULER, rel=5e-3)
    assert result.solver.sturm_check.below == 2
    assert np.abs(result.probes["top"]).argmax(axis=1).tolist() == [0, 1, 0]
    assert not result.warnings


@pytest.mark.parametrize(
    "choice",
    [
        "eigen.method=subspace",
        "solver.method=cg",
        "solver.method=band_cholesky",
        "solver.method=lu",
        "mesh.cell=triangle",
    ],
)
def test_every_method_finds_eulers_loads(device, choice):
    result = run(strip(thickness=0.1), device, choice)
    assert result.load_factors == pytest.approx(0.1 * (np.pi / 2 * np.array([1, 3, 5])) ** 2, rel=1e-2)
    assert np.abs(result.fields.modes).max(axis=(1, 2)) == pytest.approx(1)


def test_a_column_under_its_own_weight():
    assert run(strip(loads=[{"body_force": [-50, 0]}])).load_factors[0] == pytest.approx(7.8373, rel=2e-3)


def test_heating_and_a_prescribed_shortening_buckle_a_clamped_bar_alike():
    ends = [{"boundary": "left", "displacement": [0, 0]}, {"boundary": "right", "displacement": [-1e-3, 0]}]
    shortened = run(strip(supports=ends, loads=[])).load_factors[0]
    assert shortened * 1e-3 == pytest.approx(4 * np.pi**2 * 0.02**2 / 12, rel=1e-2)
    ends[1]["displacement"] = [0, 0]
    assert run(strip(supports=ends, loads=[{"temperature_change": 1}])).load_factors[0] == pytest.approx(
        shortened, rel=1e-2
    )


def test_a_clamped_circular_plate(device):
    case = strip(
        model="axisymmetric",
        supports=[{"boundary": "right", "displacement": [-1e-3, 0]}],
        materials=[{"E": 1, "nu": 0.0}],
        loads=[],
    )
    expected = scipy.special.jn_zeros(1, 1)[0] ** 2 * 0.02**2 / 12
    assert run(case, device).load_factors[0] * 1e-3 == pytest.approx(expected, rel=1e-2)


def dense_factors(mesh, traction):
    """Return the positive load factors of a quadratic cantilever, from scikit-fem's forms."""
    basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementTriP2()), intorder=4)
    stiffness, held = linear_elasticity(*lame(1, 0.3)).assemble(basis), basis.get_dofs(lambda x: x[0] == 0)
    end = basis.boundary(lambda x: x[0] == mesh.p[0].max())
    load = skfem.LinearForm(lambda v, w: traction[0] * v[0] + traction[1] * v[1]).assemble(end)
    stress = linear_stress(*lame(1, 0.3))(
        sym_grad(basis.interpolate(skfem.solve(*skfem.condense(stiffness, load, D=held))))
    )
    geometric = skfem.BilinearForm(lambda u, v, w: np.einsum("ij...,ki...,kj...", stress, grad(u), grad(v))).assemble(
        basis
    )
    free = basis.complement_dofs(held)
    values = scipy.linalg.eigh(*(m[free][:, free].toarray() for m in (-geometric, stiffness)), eigvals_only=True)[::-1]
    return 1 / values[values > 1e-9 * np.abs(values).max()]


@pytest.mark.parametrize("traction", [(-1, 0), (0, 1), (1, 0.08), (1, 0.04)])
def test_compression_bending_and_tension_match_a_dense_solve(device, traction):
    mesh = skfem.MeshTri.init_tensor(np.linspace(0, 6, 13), np.linspace(0, 1, 4))
    case = strip(
        mesh=mesh,
        model="plane_strain",
        discretization={"method": "continuous"},
        materials=[{"E": 1, "nu": 0.3}],
        supports=[{"where": "x < 1e-9", "displacement": [0, 0]}],
        loads=[{"where": "x > 5.999", "traction": list(traction)}],
        eigen={"count": 5},
    )
    assert dgfem.run(case, device=device).load_factors == pytest.approx(dense_factors(mesh, traction)[:5], rel=1e-7)


def test_tension_is_refused_and_too_few_factors_are_told(device):
    for loads in ([{"boundary": "right", "force": [1, 0]}], []):
        with pytest.raises(dgfem.InputError, match="no positive multiple"):
            run(strip(loads=loads), device)
    carried = strip(loads=[], supports=[{"boundary": "left", "displacement": [1, 0]}])
    with pytest.raises(dgfem.InputError, match="no positive multiple"):
        run(carried, device, "mesh.size=[1, 1]", "solver.preconditioner=multilevel")
    tiny = run(strip(), device, "mesh.cells=[1, 1]", "discretization={method: continuous, degree: 1}", "eigen.count=4")
    assert len(tiny.load_factors) == 2
    assert any("only 2 load factors" in warning for warning in tiny.warnings)


def test_what_buckling_cannot_take():
    with pytest.raises(dgfem.InputError, match="load_cases: no positive multiple"):
        run(strip(loads=[], load_cases={"a": []}))
    with pytest.raises(dgfem.InputError, match="free to"):
        run(strip(supports=[]))
    assert "keeps its direction" in run(strip(loads=[{"boundary": "right", "pressure": 1}])).warnings[0]


def test_the_result_folder_runs_again(tmp_path):
    first = dgfem.run(strip(output={"portrait": True}), out=tmp_path)
    summary = json.loads((tmp_path / "results.json").read_text())
    assert summary["load_factors"] == first.load_factors
    assert summary["solver"]["factor"]["ordering"] == summary["solver"]["ordering"] == "nested_dissection"
    assert {"portrait.png", "solution.vtu"} <= set(summary["files"])
    assert dgfem.run(tmp_path / "resolved.yaml").load_factors == pytest.approx(first.load_factors, rel=1e-9)


@pytest.fixture
def leave_out(monkeypatch):
    """Make the eigensolvers lose one mode."""

    def patch(index):
        found, buckled = eigensolver.eigenpairs, eigensolver.buckling_pairs

        def without(pencil, block):
            columns = np.delete(np.eye(block.shape[1]), index, axis=1)
            return recombine(pencil.backend, block, columns)

        monkeypatch.setattr(
            eigensolver, "eigenpairs", lambda pencil, block, n: found(pencil, without(pencil, block), n)
        )
        monkeypatch.setattr(
            eigensolver, "buckling_pairs", lambda pencil, block: buckled(pencil, without(pencil, block))
        )

    return patch


@pytest.mark.parametrize("method", ["subspace", "lobpcg"])
@pytest.mark.parametrize("index", [0, 1, 5])
def test_the_sturm_check_catches_a_mode_left_out(device, leave_out, method, index):
    matrix, settings = gallery.poisson(20, 20), EigenSettings(count=6, method=method)  # the second value is double
    assert eig(matrix, eigen=settings, device=device).sturm.below == 4
    leave_out(index)
    with pytest.raises(SolveError, match=r"Sturm check counts 6 eigenvalues below .*, and 5 were found") as caught:
        eig(matrix, eigen=settings, device=device)
    assert caught.value.reason is Stop.MISSED_EIGENVALUE


def test_the_sturm_check_catches_a_lost_rigid_motion_or_buckling_mode(device, leave_out):
    leave_out(0)
    free = strip(problem="vibration", supports=[], loads=[], materials=[{"E": 1, "nu": 0, "density": 1}])
    for case in (free, strip()):
        with pytest.raises(dgfem.SolveFailure, match="Sturm check"):
            run(case, device)


def test_the_sturm_check_is_left_out_where_it_is_dear_or_unwanted(monkeypatch):
    matrix, lobpcg = gallery.poisson(20, 20), Settings(preconditioner="amg")
    assert eig(matrix, eigen=EigenSettings(sturm_check=False)).sturm is None
    monkeypatch.setitem(auto_eigen.STURM_SECONDS, "cpu", 0.0)
    monkeypatch.setattr(auto_eigen, "STURM_SHARE", 0.0)
    assert eig(matrix, settings=lobpcg).sturm is None
    assert eig(matrix, eigen=EigenSettings(sturm_check=True), settings=lobpcg).sturm


@pytest.mark.parametrize("method", ["sipg", "continuous"])
def test_a_preload_stays_while_the_other_load_case_grows(method, device):
    push = {"boundary": "right", "force": [-1, 0]}
    cases = {"weight": [push], "more": [{**push, "force": [-0.5, 0]}]}
    case = strip(loads=[], load_cases=cases, eigen={"count": 1, "preload": "weight"}, discretization={"method": method})
    result = dgfem.run(case, device=device)
    assert result.load_factors == pytest.approx([(np.pi**2 / 4 - 1) / 0.5], rel=1e-3)
    assert (result.governing_load_case, result.load_cases["weight"].load_factors) == ("more", [])
