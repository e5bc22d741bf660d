"""`dgfem run`, `convert`, `check` and `study` on decks, and `dgfem-ccx`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import dgfem
from calculix_files import read_dat, read_frd
from deck_writer import STEEL, Block, bent, rows, step, written
from dgfem.cli.app import app
from dgfem.io.results.fixed_width import integers, reals, text
from dgfem.pictures.request import Subject
from launcher import needs_mpi, on_ranks

CLAMP, PRESS = "*BOUNDARY\nLEFT, 1, 3\n", step("STATIC", "*DSLOAD\nSTOP, P, 2.\n")
HEAT = step("HEAT TRANSFER, STEADY STATE", "*BOUNDARY\nLEFT, 11, 11, 90.\n*SFILM\nSTOP, F, 20., 4.\n", "")


def command(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.stderr if status else result.stdout


def results(folder):
    return json.loads((folder / "results.json").read_text())


def stand_in(folder, *arguments, **variables):
    program = [sys.executable, "-c", "from dgfem.__main__ import ccx; ccx()", *arguments]
    root = Path(dgfem.__file__).parents[1]
    path = os.pathsep.join([str(root), str(root / "solvers"), os.environ.get("PYTHONPATH", "")])
    return subprocess.run(
        program, cwd=folder, env=os.environ | {"PYTHONPATH": path} | variables, capture_output=True, text=True
    )


def test_the_example_writes_one_folder_for_all_its_steps(tmp_path, device):
    command("example", "sensor_arm", tmp_path)
    summary = command("run", tmp_path / "sensor_arm.inp", "--device", device)
    found = results(folder := tmp_path / "sensor_arm.out")
    assert (list(found["load_cases"]), list(found["steps"]), found["warnings"]) == (
        ["step1", "step2"],
        ["step1", "step2", "step3"],
        [],
    )
    assert found["files"] == ["resolved.step3.yaml", "resolved.yaml", *(f"solution.step{k}.vtu" for k in (1, 2, 3))]
    assert found["load_cases"]["step1"]["reactions"]["WALL"][2] == pytest.approx(98100 * found["mass"])
    assert found["load_cases"]["step2"]["applied"]["force"] == pytest.approx([0, 50, -200], abs=1e-9)
    assert f"{found['frequencies'][0]:.7g}" in summary
    assert dgfem.run(folder / found["steps"]["step3"]["case"]).frequencies == pytest.approx(found["frequencies"])
    static, modes = Subject.read(folder, "step2"), Subject.read(folder, "step3")
    assert (static.vtu.name, static.load_case, static.frequencies) == ("solution.step2.vtu", "step2", None)
    assert (modes.vtu.name, modes.case.problem, modes.frequencies) == (
        "solution.step3.vtu",
        "vibration",
        found["frequencies"],
    )
    assert command("check", tmp_path / "sensor_arm.inp").count("# unknowns") == 2


BLOCK = Block("C3D20R", warp=bent)
CONVERTED = {
    "faces_and_nodes": [
        CLAMP,
        PRESS,
        step("STATIC", f"*DLOAD\n1, P1, 3.\n4, GRAV, 1e9, 0, 0, 1\n*CLOAD\n{BLOCK.nodes(0, 4)[1]}, 3, 2.\n"),
    ],
    "long_table": [
        CLAMP,
        step("STATIC", "*TEMPERATURE\n" + rows(zip(BLOCK.numbers, 1 + BLOCK.flat[:, 0] ** 2, strict=True))),
    ],
    "connections": ["*RIGID BODY, NSET=RIGHT\n*TRANSFORM, NSET=LEFT\n1., 1., 0., 0., 1., 0.\n", CLAMP, PRESS],
    "heat_then_stress": [CLAMP, HEAT, PRESS],
    "prestressed": [CLAMP, PRESS, step("FREQUENCY\n2", options=", PERTURBATION")],
    "buckling": [CLAMP, PRESS, step("BUCKLE\n2", "*CLOAD\nRIGHT, 1, -9.\n", options=", PERTURBATION")],
}


@pytest.mark.parametrize("name", CONVERTED)
def test_a_converted_case_and_the_resolved_case_give_the_numbers_of_the_deck(name, tmp_path):
    deck = written(tmp_path, BLOCK, STEEL, *CONVERTED[name]).with_suffix(".inp")
    (tmp_path / "cases").mkdir()
    assert "case.yaml" in command("convert", deck, tmp_path / "cases" / "case.yaml")
    assert (tmp_path / "cases" / "case.1.csv").exists() == (name == "long_table")
    expected = dgfem.run(deck, out=tmp_path / "out")
    for case in (tmp_path / "cases" / "case.yaml", tmp_path / "out" / [*expected.steps.values()][-1].case):
        found = dgfem.run(case)
        assert (found.frequencies or found.load_factors or []) == pytest.approx(
            expected.frequencies or expected.load_factors or []
        )
        for step_name, own in expected.load_cases.items():
            theirs = found.load_cases.get(step_name) or found.load_cases["default"]
            assert (theirs.strain_energy, theirs.max_von_mises) == pytest.approx((own.strain_energy, own.max_von_mises))


def test_convert_says_what_a_case_cannot_hold_and_overwrites_nothing(tmp_path):
    deck = written(tmp_path, BLOCK, STEEL, CLAMP, PRESS, step("FREQUENCY\n2")).with_suffix(".inp")
    assert "step 1 is *STATIC, step 2 is *FREQUENCY" in command("convert", deck, status=2)
    command("convert", deck, "--step", 2)
    assert "exists and differs" in command("convert", deck, "--step", 1, status=2)
    assert dgfem.run(tmp_path / "job.yaml").problem == "vibration"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["job.inp", "job.yaml"]


@pytest.mark.parametrize(
    ("rows_given", "message"),
    [
        ([[1, 7, 2.0]], "a direction is 1 to 6"),
        ([[1, 2]], "expected rows of node, direction, value"),
        ([[2, 1, 1.0]], "the deck has no node 2"),
        ("missing.csv", "cannot read the table"),
    ],
)
def test_a_wrong_table_is_named(rows_given, message, tmp_path):
    case = {"mesh": {"file": f"{written(tmp_path, BLOCK)}.inp", "as_deck": True}, "materials": [{"E": 1, "nu": 0.3}]}
    case |= {"supports": [{"boundary": "LEFT", "displacement": [0, 0, 0]}], "loads": [{"nodal_force": rows_given}]}
    with pytest.raises(dgfem.InputError, match=f"loads.0.nodal_force: .*{message}"):
        dgfem.run(case)


@pytest.mark.parametrize("name", ["C3D10", "C3D20R", "C3D8I", "CPS8R"])
def test_dg_and_accuracy_work_on_a_deck(name, tmp_path, device):
    """The block is compressed evenly, which every element solves exactly."""
    block = Block(name, (2, 1, 1))
    held = rows((node, axis + 1) for axis in range(block.dimension) for node in block.nodes(axis, 0))
    deck = written(tmp_path, block, STEEL, f"*BOUNDARY\n{held}", PRESS).with_suffix(".inp")
    for setting in ("discretization.method=sipg", "accuracy.tolerance=0.01", "mesh.refine=1"):
        command("run", deck, "--set", setting, "--device", device)
        found = results(tmp_path / "job.out")
        assert found["load_cases"]["step1"]["max_von_mises"] == pytest.approx(2)
        assert any("give way to dgfem's own" in warning for warning in found["warnings"]) == (name != "C3D10")


def test_accuracy_refines_a_deck_and_dg_takes_its_nodal_forces(tmp_path):
    deck = written(tmp_path, Block("CPE6", (8, 2)), STEEL, CLAMP, PRESS).with_suffix(".inp")
    command("run", deck, "--set", "accuracy.tolerance=0.02")
    assert results(tmp_path / "job.out")["accuracy"]["reached"]
    written(tmp_path, Block("CPE6", (8, 2)), STEEL, CLAMP, step("STATIC", "*CLOAD\nRIGHT, 2, 1.\n"))
    command("run", deck, "--set", "discretization.method=sipg")
    found = results(tmp_path / "job.out")["load_cases"]["step1"]
    assert found["reactions"]["LEFT"] == pytest.approx([0, -5], abs=1e-8)
    assert found["max_displacement"] == pytest.approx(dgfem.run(deck).load_cases["step1"].max_displacement, rel=0.01)


def test_a_study_varies_a_deck(tmp_path):
    deck = written(tmp_path, Block("C3D8I"), STEEL, CLAMP, PRESS).with_suffix(".inp")
    command("study", deck, "--vary", "materials.0.E=1e5,2e5", "--vary", "discretization.method=continuous,sipg")
    assert (tmp_path / "job.out" / "study.csv").read_text().count(",ok,") == 4


ASSEMBLY = """*Heading
** Job name: two bars
*Preprint, echo=NO, model=NO
*Part, name=Bar
{mesh}
*Orientation, name=Fibres
1., 0., 0., 0., 1., 0.
3, 0.
*Solid Section, elset=EALL, orientation=Fibres, material=Wood
,
*End Part
*Assembly, name=Assembly
*Instance, name=Bar-1, part=Bar
*End Instance
*Instance, name=Bar-2, part=Bar
20., 0., 0.
20., 0., 0., 20., 0., 1., 90.
*End Instance
*End Assembly
*Material, name=Wood
*Elastic, type=ENGINEERING CONSTANTS
1e4, 500., 500., 0., 0., 0., 400., 400.
400.,
*Boundary
Bar-1.LEFT, ENCASTRE
Bar-2.LEFT, PINNED
*Step, name=Pull, nlgeom=NO
Pull both bars
*Static
1., 1., 1e-05, 1.
*Dsload
Bar-1.SRIGHT, P, -5.
Bar-2.SRIGHT, P, -10.
*Restart, write, frequency=0
*Output, field, variable=PRESELECT
*End Step
"""


def test_an_abaqus_assembly_turns_its_fibres_and_numbers_its_instances_in_turn(tmp_path):
    block = Block("C3D8R", (2, 1, 1))
    job = written(tmp_path, ASSEMBLY.format(mesh=str(block).partition("*SOLID")[0]))
    result = dgfem.run(f"{job}.inp")
    assert not result.warnings
    assert result.load_cases["step1"].reactions["Bar-2.LEFT"] == pytest.approx([0, -15, 0], abs=1e-9)
    assert stand_in(tmp_path, "job").returncode == 0
    moved, tip = read_frd(f"{job}.frd").last("DISP"), block.nodes(0, 4)[0]
    assert [*moved[tip], *moved[tip + block.numbers.max()]] == pytest.approx([2e-3, 0, 0, 0, 4e-3, 0], abs=1e-9)


def test_the_stand_in_takes_the_arguments_of_ccx_and_ends_as_it_does(tmp_path):
    written(tmp_path, Block("C3D8"), STEEL, CLAMP, PRESS, name="my job")
    done = stand_in(tmp_path, "-i ", "my job", OMP_NUM_THREADS="1")
    assert (done.returncode, done.stderr, "Job finished" in done.stdout) == (0, "", True)
    assert read_dat(tmp_path / "my job.dat")
    written(tmp_path, Block("C3D8"), STEEL, "*PLASTIC\n1., 0.\n", CLAMP, PRESS, name="my job")
    for arguments, words in {
        ("my job",): "*ERROR",
        ("none",): "*ERROR",
        ("-v",): "Version 2.20",
        (): "CalculiX",
    }.items():
        failed = stand_in(tmp_path, *arguments)
        assert (failed.returncode, failed.stderr, words in failed.stdout) == (201, "", True)
    assert sorted(path.name[7:] for path in tmp_path.iterdir()) == ["inp", "old.dat", "old.frd", "old.sta"]


def test_an_independent_reader_takes_the_frd_file(tmp_path):
    converter = pytest.importorskip("ccx2paraview")
    pyvista = pytest.importorskip("pyvista")
    blocks = [
        Block(name, (2, 1, 1), shift=5.0 * k, tag=str(k), first=1000 * k + 1)
        for k, name in enumerate(["C3D20R", "C3D10", "C3D8"])
    ]
    cards = "".join(f"*BOUNDARY\nLEFT{k}, 1, 3\n*DSLOAD\nSTOP{k}, P, 1.\n" for k in range(3))
    job = written(tmp_path, *blocks, STEEL, step("STATIC", cards, "*NODE FILE\nU\n*EL FILE\nS\n"))
    assert stand_in(tmp_path, "job").returncode == 0
    converter.Converter(f"{job}.frd", ["vtu"]).run()
    grid, expected = pyvista.read(f"{job}.vtu"), dgfem.run(f"{job}.inp").load_cases["step1"]
    assert grid.volume == pytest.approx(18)
    assert np.linalg.norm(grid["U"], axis=1).max() == pytest.approx(expected.max_displacement, rel=1e-2)
    assert grid["S_Mises"].max() == pytest.approx(expected.max_von_mises, rel=1e-3)


def test_numbers_are_written_as_python_writes_them():
    random = np.random.default_rng(0)
    values = np.r_[random.normal(size=993) * 10.0 ** random.integers(-40, 40, 993), 0, 1, 9.999996, 1e-5, 1e22, -1, 1e3]
    numbers = np.r_[0, 9, 10, 10**10 - 1, random.integers(0, 10**7, 496)]
    expected = "".join(
        f"{number:10d}{a:12.5E}{b:12.5E}\n" for number, (a, b) in zip(numbers, values.reshape(-1, 2), strict=True)
    )
    assert text(integers(numbers, 10), reals(values.reshape(-1, 2), 5)).decode() == expected


@needs_mpi
@pytest.mark.parametrize(
    ("method", "more", "ranks"), [("cholesky", "", 2), ("auto", "", None), ("cholesky", HEAT, None)], ids=range(3)
)
def test_ranks_share_a_deck_or_say_why_not(method, more, ranks, tmp_path):
    deck = written(tmp_path, BLOCK, STEEL, "*RIGID BODY, NSET=RIGHT\n", CLAMP, PRESS, more).with_suffix(".inp")
    done = on_ranks(2, "-m", "dgfem", "run", deck, "--set", f"solver.method={method}")
    assert done.returncode == 0, done.stderr
    found = results(tmp_path / "job.out")
    assert (found.get("ranks"), "ranks" in done.stderr) == (ranks, not ranks)
    assert found["load_cases"]["step1"]["strain_energy"] == pytest.approx(
        dgfem.run(deck).load_cases["step1"].strain_energy
    )
