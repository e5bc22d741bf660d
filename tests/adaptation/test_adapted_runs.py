"""`accuracy` with the other keys, in the result folder, and where it cannot be reached."""

import csv
import json

import meshio
import numpy as np
import pytest
from typer.testing import CliRunner

import dgfem
import known_results
from cad_files import cad_file
from dgfem.cli.app import app
from dgfem.io.geometry import launch
from launcher import needs_mpi, on_ranks
from models import block, cantilever, run

DENSE = [{"E": 1, "nu": 0.3, "density": 1}]
PUSH = [{"boundary": "right", "traction": [-1e-3, 0]}]
BEAM = block("quad", [6, 1], (8, 1), (0, 0))
TIP = {"probes": {"tip": [1, 1]}}


def plate(**keys):
    return cantilever("quad", 2, discretization={}) | keys


VARIANTS = {
    "vibration": plate(problem="vibration", loads=None, materials=DENSE, eigen={"count": 3}),
    "free": plate(problem="vibration", loads=None, supports=[], materials=DENSE, eigen={"count": 4}),
    "prestress": plate(
        problem="vibration",
        loads=[{"boundary": "right", "traction": [1e-3, 0]}],
        mesh=BEAM,
        materials=DENSE,
        eigen={"count": 1, "prestress": True},
    ),
    "mass": plate(
        problem="vibration", loads=None, materials=DENSE, masses=[{"boundary": "right", "mass": 2}], eigen={"count": 2}
    ),
    "buckling": plate(problem="buckling", loads=PUSH, eigen={"count": 1}, mesh=BEAM),
    "rigid": plate(
        supports=[*plate()["supports"], {"boundary": "right", "rigid": True, "rotation": 0.01}], loads=[], **TIP
    ),
    "spring": plate(supports=[{"boundary": "left", "spring": [5, 5]}], **TIP),
    "relief": plate(supports=[], inertia_relief=True, materials=DENSE, loads=PUSH, **TIP),
    "nipg": plate(discretization={"method": "nipg", "dirichlet": "strong"}, **TIP),
    "tied": plate(
        mesh={"parts": {"a": block("quad", [2, 2]), "b": block("triangle", [3, 3], at=(1, 0, 0))}},
        ties="auto",
        supports=[{"boundary": "a.left", "displacement": [0, 0]}],
        probes={"tip": [2, 1]},
    ),
}


def watched(result):
    if result.load_cases and "tip" in (own := result.load_cases["default"]).probes:
        return np.linalg.norm(own.probes["tip"].displacement)
    return np.array(result.eigenvalues or result.load_factors)


@pytest.mark.parametrize("name", VARIANTS)
def test_it_agrees_with_a_fine_uniform_mesh(device, name):
    case = VARIANTS[name]
    result = run(case | {"accuracy": {"tolerance": 0.002, "of": "probes.tip" if "probes" in case else None}}, device)
    fine = run(case, device, "mesh.refine=3", "discretization.degree=3")
    assert result.accuracy.reached
    assert result.unknowns < fine.unknowns / 2
    assert watched(result) == pytest.approx(watched(fine), rel=0.002, abs=1e-9)


def test_every_load_case_reaches_it():
    loads = {"weight": plate()["loads"], "pull": [{"boundary": "top", "traction": ["x", 0]}]}
    result = run(plate(loads=None, load_cases=loads, accuracy={"tolerance": 0.03}))
    assert max(own.error_estimate for own in result.load_cases.values()) == pytest.approx(result.accuracy.estimate)
    assert result.accuracy.estimate <= 0.03


def test_a_recovered_hole_tends_to_three_times_the_pull():
    keys = "mesh.refine=0", "peaks={hole: {near: [3.6, 3.6]}}", "accuracy={of: peaks.hole, tolerance: 0.005}"
    result = run("faceted_hole", "cpu", *keys)
    assert result.accuracy.reached
    assert result.load_cases["default"].peaks["hole"].von_mises == pytest.approx(300, rel=0.005)


def test_supports_on_points_are_refined_alike():
    """A point holds the less, the finer its cells are. By symmetry, the beam's inner supports carry the same."""
    supports = [{"point": [x, 0], "displacement": {"y": 0}, "name": f"at{x}"} for x in (0, 2, 4, 6)]
    case = plate(
        mesh=block("quad", [6, 2], (6, 2), (0, 0)),
        supports=[*supports, {"point": [3, 2], "displacement": {"x": 0}}],
        peaks={"span": {"where": "max(2 - y, abs(x - 2) - 1) <= 0"}},
        accuracy={"of": "peaks.span", "tolerance": 0.003, "max_unknowns": 5000},
    )
    result = run(case)
    reactions = result.load_cases["default"].reactions
    assert len(result.accuracy.steps) > 2
    assert reactions["at2"][1] == pytest.approx(reactions["at4"][1], rel=0.003)


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"peaks": {"top": {"boundary": "top"}}, "accuracy": {"of": "peaks.top"}}, "singular"),
        ({"accuracy": {"tolerance": 1e-4, "max_unknowns": 400}}, "raise accuracy.max_unknowns"),
        ({"loads": [{"point": [1, 1], "force": [0, 1]}], "accuracy": {}}, "strain energy has no bound"),
    ],
)
def test_what_is_out_of_reach_is_not_chased_and_says_why(tmp_path, keys, why):
    (tmp_path / "case.yaml").write_text(json.dumps(plate(**keys)))
    done = CliRunner().invoke(app, ["run", str(tmp_path / "case.yaml")], catch_exceptions=False)
    results = json.loads((tmp_path / "case.out" / "results.json").read_text())
    assert (done.exit_code, results["accuracy"]["reached"]) == (0, False)
    assert results["unknowns"] < 1000
    assert [why in own for own in results["warnings"] if "is not reached" in own] == [True]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"accuracy": {"of": "probes.tpi"}, **TIP}, "accuracy.of: .* 'probes.tip'"),
        ({"accuracy": {"of": "eigenvalues"}}, "accuracy.of: this case has no result"),
        ({"accuracy": {"tolerance": 5}}, "accuracy.tolerance"),
        ({"accuracy": {}, "discretization": {"penalty": 100}}, "discretization.penalty: .* use auto"),
        ({"accuracy": {}, "solver": {"condition_number": True}}, "solver.condition_number: belongs to one mesh"),
    ],
)
def test_mistakes(keys, message):
    with pytest.raises(dgfem.InputError, match=message):
        run(plate(**keys))


@pytest.mark.parametrize("points", ["separate", "shared"])
def test_the_folder_holds_the_last_step_and_runs_again(tmp_path, device, points):
    case = known_results.pipe(tmp_path, "triangle").case | {
        "output": {"points": points},
        "accuracy": {"tolerance": 0.002},
    }
    first = dgfem.run(case, out=tmp_path / "out", device=device)
    grid = meshio.read(tmp_path / "out" / "solution.vtu")
    assert np.unique(np.concatenate(grid.cell_data["degree"])).size > 1
    radii = np.linalg.norm(grid.points, axis=1)
    exact = grid.points * (1.3 / 8 * (0.4 + 9 / radii**2))[:, None]
    assert grid.point_data["displacement"] == pytest.approx(exact, abs=1e-3)
    assert (tmp_path / "out" / "convergence.png").read_bytes()[1:4] == b"PNG"
    again = dgfem.run(tmp_path / "out" / "resolved.yaml", device=device)
    assert [step.unknowns for step in again.accuracy.steps] == [step.unknowns for step in first.accuracy.steps]
    dgfem.run(case | {"accuracy": None}, out=tmp_path / "out")
    assert not (tmp_path / "out" / "convergence.png").exists()


def test_a_cad_face_is_followed_again_without_gmsh(tmp_path, monkeypatch):
    """A tube under pressure, in plane strain and clamped outside."""
    ends = [{"near": [15, 0, z], "displacement": {"z": 0}} for z in (0, 10)]
    case = {
        "mesh": {"file": str(cad_file(tmp_path, "tube.step")), "size": 20},
        "discretization": {"method": "continuous"},
        "materials": [{"E": 1000, "nu": 0.3}],
        "supports": [*ends, {"near": [20, 0, 5], "displacement": [0, 0, 0]}],
        "loads": [{"near": [10, 0, 5], "pressure": 1}],
        "peaks": {"bore": {"near": [10, 0, 5]}},
        "accuracy": {"of": "peaks.bore", "tolerance": 0.1},
    }
    result = dgfem.run(case, out=tmp_path / "out")
    radial, hoop = -1, (4 * 0.4 - 1) / (4 * 0.4 + 1)
    exact = known_results.von_mises(radial, hoop, 0.3 * (radial + hoop))
    assert result.accuracy.reached
    assert result.load_cases["default"].peaks["bore"].von_mises == pytest.approx(exact, rel=result.accuracy.estimate)
    monkeypatch.setattr(launch, "find_spec", lambda name: None)
    again = dgfem.run(tmp_path / "out" / "resolved.yaml")
    assert again.accuracy.estimate == pytest.approx(result.accuracy.estimate, rel=1e-3)


def test_a_study_varies_the_tolerance(tmp_path):
    (tmp_path / "case.yaml").write_text(json.dumps(plate(accuracy={})))
    arguments = ["study", str(tmp_path / "case.yaml"), "--vary", "accuracy.tolerance=0.1,0.03", "--out", str(tmp_path)]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    coarse, fine = csv.DictReader((tmp_path / "study.csv").read_text("utf-8-sig").splitlines())
    assert float(fine["accuracy.estimate"]) <= 0.03 < float(coarse["accuracy.estimate"]) <= 0.1
    assert int(fine["unknowns"]) == run(plate(accuracy={"tolerance": 0.03})).unknowns


@needs_mpi
def test_one_rank_adapts_and_says_so(tmp_path):
    (tmp_path / "case.yaml").write_text(json.dumps(plate(accuracy={"tolerance": 0.1})))
    done = on_ranks(2, "-m", "dgfem", "run", tmp_path / "case.yaml")
    results = json.loads((tmp_path / "case.out" / "results.json").read_text())
    assert (done.returncode, results["accuracy"]["reached"]) == (0, True)
    assert ["accuracy" in own and "ranks" in own for own in results["warnings"] if "dwarfs" not in own] == [True]
