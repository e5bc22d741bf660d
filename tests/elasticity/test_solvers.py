"""The solvers on elasticity: iteration counts that ignore size and penalty, and answers that match a direct solve."""

import math
from dataclasses import replace
from functools import partial

import pytest

from dgfem.io.meshes.reading import read_mesh
from dgfem.system.outline import Outline
from hybridsolve.auto.costs import Costs
from hybridsolve.direct.multifrontal.analysis import Analysis
from models import MESHES, MIXED_CELLS, box, cantilever, difference, run, run_on, unit_box

MULTILEVEL = "solver={method: cg, preconditioner: multilevel}"
DIRECT = "solver={method: cholesky}"
PENALTIES = ["penalty_factor=1", "penalty_factor=100", "penalty_factor=1e4", "penalty=1000", "penalty=1e5"]


@pytest.mark.parametrize("penalty", PENALTIES[:3])
@pytest.mark.parametrize("count", [8, 48, 200])
@pytest.mark.parametrize("cell", ["triangle", "quad"])
def test_multilevel_on_a_square(device, cell, count, penalty):
    result = run(cantilever(cell, count), device, MULTILEVEL, f"discretization.{penalty}")
    assert result.solver.iterations <= 25
    if count < 100:
        assert difference(result, run(cantilever(cell, count), device, DIRECT, f"discretization.{penalty}")) < 1e-6


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("dirichlet", ["weak", "strong"])
def test_multilevel_on_the_inclusion(device, dirichlet, penalty):
    settings = f"discretization.{penalty}", f"discretization.dirichlet={dirichlet}"
    small = run("inclusion", device, MULTILEVEL, *settings)
    assert small.solver.iterations <= 35
    assert difference(small, run("inclusion", device, DIRECT, *settings)) < 1e-6


@pytest.mark.parametrize("penalty", [PENALTIES[0], *PENALTIES[2:]])
def test_multilevel_on_the_large_inclusion(device, penalty):
    result = run("inclusion", device, MULTILEVEL, "mesh.cells=[350, 160]", f"discretization.{penalty}", "exact=null")
    assert result.cells == 62_400
    assert result.solver.iterations <= 35
    assert result.load_cases["default"].probes["rim"].displacement[0] == pytest.approx(600 / 3201, rel=1e-4)


@pytest.mark.parametrize("penalty", ["auto", 1e5])
@pytest.mark.parametrize("dimension", [2, 3])
def test_multilevel_on_cells_of_unequal_sizes(device, dimension, penalty):
    raw = read_mesh(MESHES / "mixed_tri_quad.msh") if dimension == 2 else unit_box("mixed", 2, 0.1)
    case = cantilever("quad" if dimension == 2 else "tetra", 1, discretization={"degree": 2, "penalty": penalty})
    cycled, factored = (run_on(raw, case | {"solver": {"method": method}}, device) for method in ("cg", "cholesky"))
    assert cycled.solver.iterations <= 22
    assert difference(cycled, factored) < 1e-6


def test_multilevel_on_curved_quadratic_tetrahedra(device):
    assert run("le10_clamped", device, MULTILEVEL).solver.iterations <= 50


@pytest.mark.parametrize("cell", ["triangle", "quad"])
def test_multilevel_on_stretched_cells(device, cell):
    assert run(cantilever(cell, 60), device, MULTILEVEL, "mesh.size=[1, 0.1]").solver.iterations <= 25


@pytest.mark.parametrize("discretization", ["{}", "{dirichlet: strong}", "{method: continuous}", "{degree: 1}"])
def test_multilevel_with_slanted_supports(device, discretization):
    case = cantilever(
        "quad",
        1,
        mesh={"shape": "annulus", "radii": [1, 2], "angle": 50, "cells": [20, 24]},
        supports=[{"boundary": ["left", "outer"], "displacement": {"normal": 0}}],
    )
    result = run(case, device, MULTILEVEL, f"discretization={discretization}")
    assert result.solver.iterations <= 25
    assert difference(result, run(case, device, DIRECT, f"discretization={discretization}")) < 1e-6


@pytest.mark.parametrize(
    ("method", "choice"),
    [
        *(("sipg", f"{{preconditioner: {name}}}") for name in ("none", "jacobi", "block_jacobi", "amg")),
        ("sipg", "{method: cg, format: csr}"),
        ("sipg", "{method: band_cholesky, device_memory: 2GB}"),
        ("continuous", "{ordering: sweep}"),
        *(("sipg", f"{{method: {name}}}") for name in ("bordered_cholesky", "ldlt", "schur")),
        ("continuous", "{method: schur, preconditioner: block_jacobi, ordering: minimum_degree}"),
        ("nipg", "{method: gmres}"),
        ("iipg", "{method: bicgstab}"),
        ("continuous", "{preconditioner: amg}"),
    ],
)
def test_every_solver_matches_a_direct_one_on_a_mixed_mesh(device, method, choice):
    case = cantilever(
        "quad",
        1,
        mesh={"file": MESHES / "mixed_tri_quad.msh", "refine": 1},
        discretization={"method": method, "degree": 1},
        supports=[{"boundary": "left", "displacement": ["0.1 * y", 1]}],
    )
    assert difference(run(case, device, f"solver={choice}"), run(case, device, "solver.method=lu")) < 1e-6


def test_prescribed_values_times_a_large_penalty_hide_no_error(device):
    settings = "mesh.cells=[12, 8]", "discretization.penalty=1e6"
    jacobi = run("inclusion", device, "solver.preconditioner=jacobi", *settings)
    assert difference(jacobi, run("inclusion", device, DIRECT, *settings)) < 1e-6


def test_auto_factors_what_is_small_locks_or_has_many_loads():
    small = run(cantilever("quad", 10)).solver
    assert (small.method, small.ordering) == ("cholesky", "nested_dissection")
    assert "by a factor" in small.why
    assert run(cantilever("quad", 10), "cpu", "discretization.method=nipg").solver.method == "lu"
    solid = cantilever("hexahedron", 10)
    assert run(solid).solver.preconditioner == "multilevel"
    assert run(solid, "cpu", "materials.0.nu=0.4999", "discretization.penalty=1e7").solver.method == "cholesky"
    assert run(solid, "cpu", "materials.0.nu=0.4999").solver.method == "gmres"
    many = run(solid | {"loads": [], "load_cases": {f"c{k}": [{"body_force": [0, 1, k]}] for k in range(6)}})
    assert many.solver.method == "cholesky"
    assert many.load_cases["c5"].reactions["left"] == pytest.approx([0, -1, -5], abs=1e-9)


def test_auto_iterates_if_no_factor_fits(monkeypatch):
    monkeypatch.setattr(Analysis, "peak_bytes", lambda *_: 10**15)
    report = run(cantilever("quad", 10)).solver
    assert (report.method, report.factor) == ("cg", None)
    assert "no room" in report.why


def without_help(outline_of, problem):
    """Return the outline of a body as if it were compact, and its cells even."""
    return replace(outline_of(problem), walls=None, clusters=None)


def test_auto_turns_to_a_factorisation_when_iterations_stall(device, monkeypatch):
    monkeypatch.setattr(Costs, "guess", lambda *_: math.inf)
    plate = cantilever(
        "hexahedron", 1, mesh={"shape": "box", "size": [1, 1, 0.005], "cells": [8, 8, 1], "cell": "tetra"}
    )
    monkeypatch.setattr(Outline, "of", partial(without_help, Outline.of))
    result = run(plate, device, "discretization.degree=2")
    assert (result.solver.method, result.solver.why) == ("cholesky", "cg with multilevel stalled")
    assert result.load_cases["default"].reactions["left"][2] == pytest.approx(0.005, rel=1e-4)


def test_load_cases_share_a_factor_and_keep_prescribed_values(device):
    loads = {"none": [], "down": [{"body_force": [0, -1]}], "out": [{"boundary": "right", "traction": [1, 0]}]}
    case = cantilever("quad", 6, loads=[], supports=[{"boundary": "left", "displacement": ["0.1 * y * y", 1]}])
    together = run(case | {"load_cases": loads}, device, DIRECT)
    for name, own in loads.items():
        alone = run(case | {"loads": own}, device, MULTILEVEL).load_cases["default"]
        assert together.load_cases[name].fields.displacement == pytest.approx(alone.fields.displacement, abs=1e-6)


def test_multilevel_factors_its_continuous_level_when_nearly_incompressible(device):
    case = cantilever("quad", 40, materials=[{"E": 1, "nu": 0.4999}], discretization={"degree": 1, "penalty": 1e7})
    assert run(case, device, MULTILEVEL).solver.iterations <= 25


@pytest.mark.parametrize(("degree", "count"), [(1, 6), (2, 2)])
def test_wedges_and_pyramids_take_little_more_iterations_than_tetrahedra(device, degree, count):
    case = cantilever("tetra", 1, discretization={"degree": degree}, solver={"method": "cg"})
    tetrahedra, *others = (
        run_on(box(cell, [1, 1, 1], [count] * 3), case, device).solver.iterations for cell in ["tetra", *MIXED_CELLS]
    )
    assert max(others) <= 1.5 * tetrahedra
