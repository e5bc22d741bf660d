"""Slender bodies, stiff parts and moved supports: the answer is right, or says how many digits hold, or is refused."""

import csv
import math

import numpy as np
import pytest
from typer.testing import CliRunner

import dgfem
from dgfem.analysis import static
from dgfem.cli.app import app
from dgfem.io.case.loading import dump_case, load_case
from dgfem.mesh import shapes
from dgfem.mesh.cell_types import CELL_TYPES
from models import moved, rotation, run, solve_on, unit_box

E = 2e5
METHODS = ["{method: sipg}", "{method: nipg}", "{dirichlet: strong}", "{method: continuous}"]
CLAMP = {"boundary": "left", "displacement": [0, 0]}


def strip(length, cells, **changes):
    return {
        "mesh": {"shape": "rectangle", "size": [length, 1], "cells": [cells, 1]},
        "model": "plane_stress",
        "materials": [{"E": E, "nu": 0, "density": 1}],
        "supports": [CLAMP, {"boundary": "right", "displacement": {"y": 1}}],
    } | changes


@pytest.mark.parametrize(
    ("length", "discretization", "solver"),
    [
        *((length, method, "{}") for length in (1000, 5000) for method in METHODS),
        (1000, "{}", "{method: cg}"),
        (1000, "{method: continuous}", "{method: band_cholesky}"),
    ],
)
def test_the_reactions_of_a_strip_whose_end_is_moved(device, length, discretization, solver):
    result = run(strip(length, 200), device, f"discretization={discretization}", f"solver={solver}")
    response, force = result.load_cases["default"], 3 * E / 12 / length**3
    assert [response.reactions[end][1] for end in ("left", "right")] == pytest.approx([-force, force], rel=1e-4)
    assert response.max_von_mises == pytest.approx(6 * force * length, rel=0.02)
    assert max(response.imbalance, result.solver.error) < 1e-4
    assert result.warnings == []


def test_a_leaf_spring_by_iteration(device):
    case = {
        "mesh": {"shape": "box", "size": [300, 4, 1], "cells": [60, 1, 1], "cell": "hexahedron"},
        "materials": [{"E": E, "nu": 0}],
        "supports": [{"boundary": "left", "displacement": [0, 0, 0]}, {"boundary": "right", "displacement": {"z": 5}}],
        "solver": {"method": "cg"},
    }
    response, force = run(case, device).load_cases["default"], 3 * E * 4 / 12 * 5 / 300**3
    assert [response.reactions[end][2] for end in ("left", "right")] == pytest.approx([-force, force], rel=2e-4)
    assert response.imbalance < 3e-5


@pytest.mark.parametrize("solver", [{}, {"method": "cg"}], ids=str)
@pytest.mark.parametrize("contrast", [1e6, 1e9, 1e11])
def test_a_stiff_platen_on_a_soft_block(device, contrast, solver):
    response = solve_on(
        unit_box("tetra", 2),
        device,
        solver=solver,
        discretization={"degree": 2},
        materials=[{"E": 1, "nu": 0}, {"region": "hard", "E": contrast, "nu": 0}],
        supports=[{"boundary": "left", "displacement": [0, 0, 0]}, {"boundary": "right", "displacement": [0.01, 0, 0]}],
    )
    stress = 0.02 / (1 + 1 / contrast)
    assert response.reactions["right"][0] == pytest.approx(stress, rel=1e-5)
    assert response.fields.von_mises == pytest.approx(stress, rel=1e-3)


@pytest.mark.parametrize(
    ("size", "cells", "force", "discretization"),
    [([1000, 100, 1], [20, 2, 1], 0.1, "{}"), *(([2000, 1, 1], [50, 1, 1], 1e-4, each) for each in METHODS[::3])],
)
def test_a_thin_plate_and_a_wire_bend_as_beams(device, size, cells, force, discretization):
    case = {
        "mesh": {"shape": "box", "size": size, "cells": cells},
        "materials": [{"E": 210_000, "nu": 0}],
        "supports": [{"boundary": "left", "displacement": [0, 0, 0]}],
        "loads": [{"boundary": "right", "force": [0, 0, force]}],
    }
    result = run(case, device, f"discretization={discretization}")
    response = result.load_cases["default"]
    assert response.max_displacement == pytest.approx(4 * force * size[0] ** 3 / 210_000 / size[1], rel=1e-3)
    assert response.reactions["left"][2] == pytest.approx(-force, rel=1e-4)
    assert result.warnings == []


@pytest.mark.parametrize("dirichlet", ["weak", "strong"])
def test_a_slanted_strip_far_from_the_origin_that_slides_along_its_length(device, dirichlet):
    """Sliding faces make it a plane strain beam."""
    turn = rotation(3, 1)
    raw = moved(shapes.box([1500, 1, 1], [100, 1, 1], CELL_TYPES["hexahedron"]), lambda points: points @ turn.T + 1e4)
    response = solve_on(
        raw,
        device,
        discretization={"degree": 2, "dirichlet": dirichlet},
        materials=[{"E": E, "nu": 0}],
        supports=[
            {"boundary": "left", "displacement": [0, 0, 0]},
            {"boundary": ["back", "front"], "displacement": {"normal": 0}},
        ],
        loads=[{"boundary": "right", "force": (1e-4 * turn[:, 1]).tolist()}],
    )
    assert response.max_displacement == pytest.approx(4e-4 * 1500**3 / E, rel=1e-4)


def test_a_thin_disc_of_revolution(device):
    case = strip(2000, 200, model="axisymmetric", supports=[CLAMP | {"boundary": "right"}])
    response = run(case | {"loads": [{"boundary": "top", "pressure": 1e-7}]}, device).load_cases["default"]
    assert response.max_displacement == pytest.approx(1e-7 * 2000**4 * 12 / 64 / E, rel=2e-4)
    assert response.reactions["right"][1] == pytest.approx(1e-7 * math.pi * 2000**2, rel=1e-5)


def test_a_pulled_wire_stays_straight(device):
    case = strip(3000, 100, supports=[CLAMP], loads=[{"boundary": "right", "force": [1, 0]}], probes={"tip": [3000, 0]})
    tip = run(case, device).load_cases["default"].probes["tip"].displacement
    assert tip == pytest.approx([3000 / E, 0], abs=1e-5 * 3000 / E)


def test_beyond_refinement_the_sure_digits_are_stated_and_then_the_solve_fails(device):
    outcomes = []
    for length in (2e4, 5e4, 1e6):
        case = strip(length, 40, supports=[CLAMP], loads=[{"boundary": "right", "force": [0, E / length**3]}])
        try:
            result = run(case, device)
        except dgfem.SolveFailure as error:
            outcomes.append(str(error))
            continue
        response = result.load_cases["default"]
        assert response.reactions["left"][1] == pytest.approx(-E / length**3, rel=1.5 * result.solver.error)
        assert response.max_displacement == pytest.approx(4, rel=3e-4 + 1.5 * result.solver.error)
        assert bool(result.warnings) == (result.solver.error > 1e-3)
        outcomes += result.warnings
    assert any("rounding leaves only about" in text for text in outcomes)
    assert "no digit" in outcomes[-1]


def test_without_room_to_refine_the_error_is_still_stated(monkeypatch):
    monkeypatch.setattr(static, "can_refine", lambda system: False)
    result = run(strip(2000, 400))
    assert "rounding leaves only about" in result.warnings[0]
    assert result.load_cases["default"].reactions["right"][1] == pytest.approx(E / 4 / 2000**3, rel=result.solver.error)


@pytest.mark.parametrize("method", ["sipg", "continuous"])
@pytest.mark.parametrize("length", [1000, 8000])
def test_the_modes_of_a_slender_strip(device, length, method):
    case = strip(length, 100, problem="vibration", eigen={"count": 4}, discretization={"method": method})
    scale = math.sqrt(E / 12) / length**2 / (2 * math.pi)
    clamped, free = (run(case | {"supports": supports}, device) for supports in ([CLAMP], []))
    assert np.divide(clamped.frequencies[:2], scale) == pytest.approx([3.516015, 22.03449], rel=3e-4)
    assert np.divide(free.frequencies, scale) == pytest.approx([0, 0, 0, 22.37329], rel=3e-4)
    pressed = {"problem": "buckling", "supports": [CLAMP], "loads": [{"boundary": "right", "force": [-1, 0]}]}
    buckled = run(case | pressed, device)
    assert buckled.load_factors[0] == pytest.approx(math.pi**2 * E / 48 / length**2, rel=3e-4)
    assert clamped.warnings + free.warnings + buckled.warnings == []


def test_a_study_refines_each_run(tmp_path):
    path = tmp_path / "strip.yaml"
    path.write_text(dump_case(load_case(strip(3000, 200))[0]))
    outcome = CliRunner().invoke(app, ["study", str(path), "--vary", "discretization.penalty_factor=1,30"])
    assert outcome.exit_code == 0
    with (tmp_path / "strip.out" / "study.csv").open() as table:
        for row in csv.DictReader(table):
            assert float(row["strain_energy"]) == pytest.approx(E / 8 / 3000**3, rel=1e-4)
            assert max(float(row["imbalance"]), float(row["solver_error"])) < 1e-4
