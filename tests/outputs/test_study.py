"""`dgfem study`: its table, its plots, and resuming."""

import csv
import shutil

import pytest
from typer.testing import CliRunner

from dgfem.cli.app import app
from dgfem.io.case.model import Case
from dgfem.physics.weak_form import WeakForm
from dgfem.pipeline.cases import execute
from dgfem.study import plots
from dgfem.study.plan import plan_study
from dgfem.study.workbench import Workbench
from hybridsolve.preconditioners import aggregation
from models import CASES, MESHES, run

CASE = """\
mesh: plate.msh
model: plane_stress
discretization: {degree: 1}
materials: [{E: 1, nu: 0.3}]
supports: [{boundary: left, displacement: [0, 0]}]
loads: [{boundary: right, traction: [0, 1]}]
probes: {tip: [2, 0.5]}
study: {vary: {materials.0.E: [1, 2, 4]}}
"""


def study(case, *options, status=0):
    result = CliRunner().invoke(app, ["study", str(case), "--out", "out", *options], catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.stdout if status == 0 else result.stderr


def table():
    with open("out/study.csv", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def column(name):
    return [float(row[name]) if row[name] else None for row in table()]


def spy(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or original(*arguments))
    return calls


@pytest.fixture(autouse=True)
def case(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MESHES / "orphan_node_tri.msh", "plate.msh")
    (tmp_path / "case.yaml").write_text(CASE)
    return tmp_path / "case.yaml"


@pytest.fixture
def _no_plots(monkeypatch):
    monkeypatch.setattr(plots, "write_plots", lambda folder, rows: None)


@pytest.mark.usefixtures("_no_plots")
@pytest.mark.parametrize("dirichlet", ["weak", "strong"])
def test_a_sweep_shares_its_work_and_equals_separate_runs(monkeypatch, device, dirichlet):
    common = "solver.method=cg", "mesh.cells=[24, 12]", f"discretization.dirichlet={dirichlet}"
    assemblies, coarsenings = (
        spy(monkeypatch, WeakForm, "cell_terms"),
        spy(monkeypatch, aggregation, "start_aggregating"),
    )
    options = (
        "--vary",
        "discretization.penalty=1,100,1e3,1e5",
        "--device",
        device,
        *(f"--set={each}" for each in common),
    )
    assert "unstable (1)" in study(CASES / "inclusion.yaml", *options)
    assert (len(assemblies), len(coarsenings)) == (3, 1)  # A0, J, and the error norm
    unstable, *rows = table()
    assert list(unstable)[:7] == [
        *("discretization.penalty", "status", "unknowns", "iterations", "condition_number", "l2_error", "energy_error")
    ]
    assert "the penalty is too small" in unstable["status"]
    for row in rows:
        alone = run("inclusion", device, *common, f"discretization.penalty={row['discretization.penalty']}")
        assert (row["status"], int(row["unknowns"])) == ("ok", alone.unknowns)
        assert int(row["iterations"]) == pytest.approx(alone.solver.iterations, abs=1)
        assert float(row["l2_error"]) == pytest.approx(alone.load_cases["default"].errors["l2"], rel=1e-6)
        rim = alone.load_cases["default"].probes["rim"].displacement[0]
        assert float(row["probes.rim.displacement.x"]) == pytest.approx(rim, rel=1e-6)


@pytest.mark.usefixtures("_no_plots")
@pytest.mark.parametrize("degree", [1, 2])
def test_a_sweeps_error_norms_are_those_of_separate_runs(case, degree):
    shutil.copy(MESHES / "mixed_tri_quad.msh", "plate.msh")
    common = "model=plane_strain", "materials=[{E: 1, nu: 0.49}]", "exact.displacement=[x * y, sin(x)]", "study=null"
    common = *common, f"discretization.degree={degree}"
    study(case, "--vary", "discretization.penalty_factor=1,30", *(f"--set={each}" for each in common))
    errors = execute(case, None, "cpu", [*common, "discretization.penalty_factor=30"]).load_cases["default"].errors
    assert [column("l2_error")[1], column("energy_error")[1]] == pytest.approx(list(errors.values()), rel=1e-8)


def test_plots_suit_what_was_varied_and_replace_only_earlier_plots(tmp_path):
    def pictures():
        return {path.stem for path in (tmp_path / "out").glob("*.png")}

    small = "--set", "mesh.cells=[8, 4]", "--set", "solver={method: cg, condition_number: true, critical_penalty: true}"
    study(CASES / "inclusion.yaml", "--vary", "discretization.penalty=0.1,auto,500,5000", *small)
    assert {"condition_number_vs_penalty", "iterations_vs_penalty", "error_vs_penalty", "residuals"} <= pictures()
    assert column("condition_number")[3] == pytest.approx(10 * column("condition_number")[2], rel=0.02)
    (tmp_path / "out" / "mine.png").write_text("mine")
    study(CASES / "inclusion.yaml", "--vary", "mesh.cells=[12,6],[24,12]", "--vary", "solver.method=lu,cg")
    assert {"error_vs_h", "times", "mine"} <= pictures()
    assert "error_vs_penalty" not in pictures()
    assert column("l2_rate") == [None, None, pytest.approx(2, abs=0.05), pytest.approx(2, abs=0.05)]


@pytest.mark.usefixtures("_no_plots")
def test_a_singular_peak_is_tabulated_with_a_note_beside_the_warnings(case):
    options = "--set=study=null", "--set=model=plane_strain", "--set=discretization.degree=2", "--vary=mesh.refine=0,1"
    options += ("--set=discretization.method=continuous",)
    printed = study(case, *options, "--vary=materials.0.nu=0,0.3,0.499")
    assert [row["max_von_mises_singular"] for row in table()] == ["false", "true", "true"] * 2
    assert ["incompressible" in row["warnings"] for row in table()] == [False, False, True] * 2
    alone = execute(
        case,
        None,
        "cpu",
        ["model=plane_strain", "discretization.degree=2", "discretization.method=continuous", "mesh.refine=1"],
    ).load_cases["default"]
    assert column("max_von_mises")[4] == pytest.approx(alone.max_von_mises)
    assert [column(f"max_von_mises_at.{axis}")[4] for axis in "xy"] == alone.max_von_mises_at
    assert f" {alone.max_von_mises:.6g} " in printed
    assert "(1) max von Mises lies at the edge of a clamp" in printed
    assert "ok (2) (1)" in printed
    assert study(case, *options, "--vary=materials.0.nu=0,0.3,0.499").startswith(printed.partition("results in")[0])


def test_eigenvalues_are_columns_and_curves(tmp_path):
    study(
        CASES / "membrane.yaml", "--vary", "discretization.degree=1,2", "--set=mesh.cells=[4,4]", "--set=eigen.count=2"
    )
    assert column("eigenvalue_1") == [pytest.approx(2.499, abs=1e-3), pytest.approx(2.4674, abs=1e-3)]
    assert (tmp_path / "out" / "eigenvalues_vs_degree.png").exists()


def test_a_run_that_cannot_work_is_a_row_with_its_reason(case):
    options = (
        "--vary",
        "discretization.method=nipg,sipg",
        "--vary",
        "solver={method: cg},{preconditioner: none, max_iterations: 2}",
    )
    study(case, *options, "--vary", "materials.0.nu=0.3,0.5", "--set", "materials.0.E=1")
    reasons = [
        "needs a symmetric matrix",
        "Poisson",
        "failed: gmres",
        "Poisson",
        "ok",
        "Poisson",
        "failed: cg",
        "Poisson",
    ]
    assert [reason in row["status"] for row, reason in zip(table(), reasons, strict=True)] == [True] * 8


@pytest.mark.usefixtures("_no_plots")
def test_an_interrupted_study_resumes_unless_the_case_or_the_mesh_changed(case, monkeypatch):
    measure = Workbench.measure

    def interrupt(bench, job, row, stages):
        if row.values["materials.0.E"] == 4:
            raise KeyboardInterrupt
        measure(bench, job, row, stages)

    monkeypatch.setattr(Workbench, "measure", interrupt)
    study(case, status=130)
    first = table()
    monkeypatch.setattr(Workbench, "measure", measure)
    runs = spy(monkeypatch, Workbench, "measure")
    assert "2 of 3 rows were kept" in study(case)
    assert (len(runs), table()[:2]) == (1, first)
    tips = column("probes.tip.displacement.y")
    assert tips == pytest.approx([tips[0], tips[0] / 2, tips[0] / 4])

    case.write_text(CASE.replace("[0, 1]", "[0, 2]"))
    study(case)
    assert (len(runs), column("probes.tip.displacement.y")[0]) == (4, pytest.approx(2 * tips[0]))
    shutil.copy(MESHES / "mixed_tri_quad.msh", "plate.msh")
    study(case)
    study(case, "--no-resume")
    assert len(runs) == 10


def test_text_stays_text_in_the_table_and_the_plots(case):
    study(case, "--vary", "loads.0.traction.1=-y,-1", "--set", "probes={'=$a_': [2, 0]}")
    assert [row["loads.0.traction.1"] for row in table()[:2]] == ["'-y", "-1"]


@pytest.mark.usefixtures("_no_plots")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vary discretization.penalti=1,2", "unknown key; did you mean 'penalty'?"),
        ("--vary discretization.penalty", "write KEY=VALUE"),
        ("--vary discretization.penalty=", "give values"),
        ("--vary mesh.cells=[1,2", "--vary: not valid YAML"),
        ("--vary materials.1.E=1,2", "no index of a list of 1"),
        ("--set materials.0.E=1", "nothing is varied"),
        ("--set study.vary={thickness:2}", "expected a list"),
        ("--set mesh=other.msh", "cannot be read"),
        (f"--vary thickness={'1,' * 400}1", "the limit is 1,000"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_loses_no_earlier_study(case, options, message):
    study(case)
    before = table()
    assert message in study(case, *options.split(), status=2)
    assert table() == before


@pytest.mark.usefixtures("_no_plots")
def test_a_study_without_an_answer_fails(case):
    assert "no run gave an answer" in study(case, "--set", "discretization.penalty=1e-3", status=3)


@pytest.mark.parametrize("path", sorted(CASES.glob("study_*.yaml")), ids=lambda path: path.stem)
def test_every_run_of_a_shipped_study_is_valid(path):
    assert {type(planned.case) for planned in plan_study(path, (), ())[0]} == {Case}
