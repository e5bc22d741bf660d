"""Decks give what CalculiX gives. It runs on the same file, so these tests skip where it is not installed."""

import shutil

import numpy as np
import pytest

from calculix_files import ccx, misfits, read_dat, read_frd
from deck_writer import HEAT_PRINTS, PRINTS, STEEL, Block, bent, rows, sheared, step, written
from dgfem.io.decks.conditions import MOST_VALUES_ON_FACES
from dgfem.pipeline.stand_in import run_job

pytestmark = pytest.mark.skipif(not shutil.which("ccx"), reason="CalculiX is not installed")

SOLIDS = ["C3D4", "C3D10", "C3D6", "C3D15", "C3D8", "C3D20", "C3D20R"]
PLANES = ["CPE3", "CPE6", "CPE4", "CPE8", "CPE8R"]
CLAMP = "*BOUNDARY\nLEFT, 1, 3\n"
WARM = "*INITIAL CONDITIONS, TYPE=TEMPERATURE\nNALL, 20.\n"
PULL = "*CLOAD\nRIGHT, 2, 1.5\n"
DIGITS = 5e-6
"""The files have seven."""


@pytest.fixture
def compared(tmp_path):
    def misfits_of(*parts, device="cpu"):
        run_job(str(job := written(tmp_path, *parts)), device)
        return misfits(read_dat(f"{job}.dat"), read_dat(f"{ccx(job)}.dat"))

    return misfits_of


def agree(found, *quantities, within=DIGITS):
    assert found.keys() >= set(quantities)
    assert all(found[name] <= within for name in quantities), {name: f"{found[name]:.0e}" for name in quantities}


def block_of(name):
    """On distorted cells, CalculiX's C3D8R and C3D8I fail the patch test, and ours pass it."""
    return Block(name, warp=sheared if name in ("C3D8R", "C3D8I") else bent)


@pytest.mark.parametrize("name", [*SOLIDS, "C3D8R", "C3D8I", *PLANES])
def test_each_element_under_nodal_forces_motion_and_temperatures(name, compared, device):
    block, random = block_of(name), np.random.default_rng(1)
    forces = rows((node, 1 + node % block.dimension, random.normal()) for node in block.numbers[::3])
    moved = rows((node, 1, 1, 1e-5 * random.normal()) for node in block.nodes(0, 4))
    temperatures = rows(zip(block.numbers, 20 + np.sin(block.points @ np.ones(block.dimension)), strict=True))
    steps = f"*CLOAD\n{forces}", f"*BOUNDARY\n{moved}", f"*CLOAD, OP=NEW\n*TEMPERATURE\n{temperatures}"
    found = compared(block, STEEL, WARM, CLAMP, *(step("STATIC", own) for own in steps), device=device)
    agree(found, "displacements", "forces", "stresses")


@pytest.mark.parametrize("name", [*SOLIDS, "C3D8R", *PLANES, "CAX4", "CAX6", "CAX8", "CAX8R"])
def test_each_element_under_pressure_gravity_and_spin(name, compared):
    """CalculiX's bodies of revolution are sectors with flat sides, whose points lie up to a degree off the plane."""
    block = Block(name, warp=sheared, shift=1.0)
    loads = "*DSLOAD\nSTOP, P, 0.02\n", "*DLOAD, OP=NEW\nEALL, GRAV, 2e6, 0, -1, 0\n"
    spin = "*DLOAD, OP=NEW\nEALL, CENTRIF, 1e7, 0, 0, 0, 0, 1, 0\n"
    found = compared(block, STEEL, CLAMP, *(step("STATIC", own) for own in (*loads, spin)))
    if "AX" in name:
        agree(found, "displacements", within=2e-3 if name == "CAX4" else 1e-4)
        agree(found, "stresses", within=1e-2)
    else:
        agree(found, "displacements", "forces", "stresses")


@pytest.mark.parametrize("name", ["C3D4", "C3D10", "C3D15", "C3D8", "C3D8R", "C3D8I", "C3D20R", "CPE8R"])
def test_frequencies_and_buckling_with_and_without_a_preload(name, compared, device):
    block = Block(name, (8, 2, 2), sheared)
    push, more = "*CLOAD\nRIGHT, 1, -20.\n", "*CLOAD\nRIGHT, 1, -10.\n"
    steps = [step("FREQUENCY\n3", prints=""), step("BUCKLE\n2, 1e-8", push, ""), step("STATIC", push, "")]
    steps += [step("FREQUENCY\n3", "", "", ", PERTURBATION"), step("BUCKLE\n2, 1e-8", more, "", ", PERTURBATION")]
    found = compared(block, STEEL, CLAMP, *steps, device=device)
    quantities = ["frequencies", *["buckling factors"] * (name != "CPE8R")]  # CalculiX doubles a plane body's factors
    agree(found, *quantities, within={"C3D8R": 3e-2, "C3D8I": 1e-2}.get(name, DIGITS))


@pytest.mark.parametrize("name", [*SOLIDS, "C3D8I", "CPS4", "CPS8R", "CAX8"])
def test_heat_transfer(name, compared, device):
    block = Block(name, warp=sheared, shift=1.0)
    films = rows((element, f"F{face}", 20.0, 3.0) for element, face in block.faces(1, 1))
    fluxes = rows((element, f"S{face}", 40.0) for element, face in block.faces(0, 4))
    cards = f"*BOUNDARY\nLEFT, 11, 11, 100.\n*DFLUX\n{fluxes}EALL, BF, 7.\n*CFLUX\n{block.nodes(1, 0)[-1]}, 11, 90.\n"
    found = compared(block, STEEL, WARM, step("HEAT TRANSFER, STEADY STATE", cards, HEAT_PRINTS), device=device)
    agree(found, "temperatures", "heat generation", *["heat flux"] * ("AX" not in name))
    cooled = step("HEAT TRANSFER, STEADY STATE", f"{cards}*FILM\n{films}", HEAT_PRINTS)
    agree(compared(block, STEEL, WARM, cooled, device=device), "temperatures", within=2e-3)  # its faces have few points


ANISOTROPIC = {
    "engineering": "*ELASTIC, TYPE=ENGINEERING CONSTANTS\n2e5, 1e5, 5e4, .3, .2, .25, 4e4, 3e4\n2e4\n"
    "*EXPANSION, TYPE=ORTHO\n1e-5, 2e-5, 3e-5\n*CONDUCTIVITY, TYPE=ORTHO\n10., 20., 40.\n",
    "general": "*ELASTIC, TYPE=ANISO\n5e5, 1e5, 4e5, 9e4, 8e4, 3e5, 1e4, 2e4\n3e4, 1e5, 4e3, 5e3, 6e3, 7e3, 9e4, 8e3\n"
    "9e3, 1e4, 2e3, 3e3, 7e4\n*EXPANSION, TYPE=ANISO\n1e-5, 2e-5, 3e-5, 4e-6, 5e-6, 7e-6\n"
    "*CONDUCTIVITY, TYPE=ANISO\n10., 20., 40., 2., 3., 5.\n",
}


@pytest.mark.parametrize("kind", ANISOTROPIC)
def test_an_oriented_material_is_heated_by_an_earlier_step_and_prints_along_its_axes(kind, compared):
    mesh = str(Block("C3D20R", warp=bent)).replace("MATERIAL=Steel", "MATERIAL=Steel, ORIENTATION=O")
    material = f"*ORIENTATION, NAME=O\n1., 2., 0.5, -1., 1., 1.\n3, 20.\n*MATERIAL, NAME=Steel\n{ANISOTROPIC[kind]}"
    heat = step("HEAT TRANSFER, STEADY STATE", "*BOUNDARY\nLEFT, 11, 11, 21.\nRIGHT, 11, 11, 25.\n", HEAT_PRINTS)
    found = compared(mesh, material, WARM, CLAMP, heat, step("STATIC", PULL, PRINTS + "E, ME\n"))
    agree(found, "temperatures", "heat flux")
    agree(found, "displacements", "stresses", "strains", "mechanical strains", within=5e-4)


HISTORIES = {
    "loads_replace_and_add": [
        "*CLOAD\nRIGHT, 2, 1.\nRIGHT, 2, 2.\n*DSLOAD\nSTOP, P, 1.\n",
        "*CLOAD\nRIGHT, 1, 40.\n*DLOAD\nEALL, GRAV, 1e9, 0, 0, 1\n",
        "*CLOAD\nRIGHT, 2, -1.\n*DLOAD\nEALL, GRAV, 2e9, 0, 0, 2\nEALL, GRAV, 1e9, 0, 1, 0\n",
        "*CLOAD\nRIGHT, 3, 1.\n*CLOAD, OP=NEW\nRIGHT, 3, 1.\n*DLOAD, OP=NEW\n",
        "*CLOAD, OP=NEW\n*TEMPERATURE\nRIGHT, 90.\n",
        "*TEMPERATURE, OP=NEW\nLEFT, 50.\n",
    ],
    "supports_change": [
        "*BOUNDARY\nRIGHT, 2, 2, 0.01\n",
        "*BOUNDARY\nRIGHT, 2, 2, 0.02\nRIGHT, 1, 2, 0.003\n",
        "*BOUNDARY, OP=NEW\nRIGHT, 1, 3\n*CLOAD\nLEFT, 3, 5.\n",
    ],
    "amplitudes": [
        "1., 3.\n*CLOAD, AMPLITUDE=RAMP\nRIGHT, 2, 1.\n*BOUNDARY, AMPLITUDE=LATE\nRIGHT, 1, 1, 1e-4\n",
        "",
        "2., 2.\n*DSLOAD, AMPLITUDE=RAMP, TIME DELAY=0.5\nSTOP, P, 1.\n*TEMPERATURE, AMPLITUDE=LATE\nNALL, 8.\n",
        "",
    ],
}


@pytest.mark.parametrize("history", HISTORIES)
def test_what_carries_over_from_step_to_step(history, compared):
    amplitudes = (
        "*AMPLITUDE, NAME=RAMP\n0., 0., 2., 1., 4., 5.\n*AMPLITUDE, NAME=LATE, TIME=TOTAL TIME\n0., 1., 10., 4.\n"
    )
    steps = (step("STATIC", cards) for cards in HISTORIES[history])
    agree(compared(Block("C3D8"), STEEL, WARM, CLAMP, amplitudes, *steps), "displacements", "forces")


def test_what_other_procedures_leave_to_a_static_step(compared):
    heat = "HEAT TRANSFER, STEADY STATE"
    steps = [step("STATIC", PULL + "*BOUNDARY\nRIGHT, 3, 3, 1e-4\n"), step("FREQUENCY\n2", prints=""), step("STATIC")]
    steps += [step(heat, "*BOUNDARY, OP=NEW\nLEFT, 11, 11, 30.\n", HEAT_PRINTS), step("STATIC", CLAMP)]
    agree(compared(Block("C3D8"), STEEL, WARM, CLAMP, *steps), "displacements", "temperatures", within=5e-4)


REFERENCE = "*NODE, NSET=NALL\n9001, 5., 0.3, 0.4\n9002, 0., 0., 0.\n"
DRIVEN = "*CLOAD\n9001, 2, 3.\n9001, 3, -2.\n"
CONNECTIONS = {
    "loaded_rigid_body": ("*RIGID BODY, NSET=RIGHT, REF NODE=9001, ROT NODE=9002\n", DRIVEN + "9002, 1, 7.\n"),
    "turned_rigid_body": (
        "*RIGID BODY, NSET=RIGHT, REF NODE=9001, ROT NODE=9002\n",
        "*BOUNDARY\n9002, 1, 1, 1e-5\n9001, 2, 2, 2e-5\n",
    ),
    "kinematic": ("*COUPLING, CONSTRAINT NAME=C, REF NODE=9001, SURFACE=SRIGHT\n*KINEMATIC\n1, 3\n", DRIVEN),
    "mean": (
        "*ELEMENT, TYPE=DCOUP3D, ELSET=D\n9000, 9001\n*DISTRIBUTING COUPLING, ELSET=D\nRIGHT, 2.\n",
        "*CLOAD\n9001, 2, 3.\n*BOUNDARY\n9001, 3, 3, 1e-3\n",
    ),
    "springs_and_a_mass": (
        "*ELEMENT, TYPE=SPRINGA, ELSET=A\n9000, 9001, {corner}\n*SPRING, ELSET=A\n\n800.\n"
        "*ELEMENT, TYPE=SPRING1, ELSET=B\n9001, 9001\n*SPRING, ELSET=B\n2\n300.\n"
        "*ELEMENT, TYPE=SPRING2, ELSET=C\n9002, 9001, {corner}\n*SPRING, ELSET=C\n3, 1\n500.\n"
        "*ELEMENT, TYPE=MASS, ELSET=M\n9003, 9001\n*MASS, ELSET=M\n2e-8\n",
        DRIVEN + "*DLOAD\nM, GRAV, 1e8, 1, 0, 0\n",
    ),
    "equations_along_turned_axes": (
        "*TRANSFORM, NSET=RIGHT, TYPE=C\n0., -1., -1., 1., -1., -1.\n*EQUATION\n2\n{corner}, 1, 1., {other}, 2, -2.\n"
        "3\n{other}, 2, 1., {corner}, 3, 0.5, {other}, 1, 1.\n",
        "*CLOAD\nRIGHT, 2, 1.\n*BOUNDARY\n{other}, 3, 3, 1e-5\n",
    ),
}


@pytest.mark.parametrize("name", ["C3D8", "C3D10", "C3D20R"])
@pytest.mark.parametrize("kind", CONNECTIONS)
def test_connections(kind, name, compared, device):
    block = Block(name, warp=bent)
    corner, other = block.nodes(0, 4)[[0, -1]]
    model, loads = (own.format(corner=corner, other=other) for own in CONNECTIONS[kind])
    steps = (
        step("FREQUENCY\n4", prints=""),
        step("STATIC", loads, "*NODE PRINT, NSET=NALL\nU\n*EL PRINT, ELSET=EALL\nS\n"),
    )
    found = compared(block, REFERENCE, STEEL, model, CLAMP, *steps, device=device)
    agree(found, "displacements", "stresses", "frequencies", within=2e-5)


@pytest.mark.parametrize(("first", "second"), [("C3D8", "C3D8"), ("C3D10", "C3D20R"), ("C3D20", "C3D4")])
def test_a_tie_between_meshes_that_differ(first, second, compared, device):
    blocks = Block(first, (3, 2, 2)), Block(second, (3, 3, 3), shift=4.0, tag="2", first=5001)
    tie = "*NSET, NSET=NALL\nNALL2\n*TIE, NAME=T\nSLEFT2, SRIGHT\n"
    held = "*BOUNDARY\n" + rows((node, 3) for block in blocks for node in block.nodes(2, 0))
    steps = step("STATIC", "*CLOAD\nRIGHT2, 2, 1.\n", "*NODE PRINT, NSET=NALL\nU\n"), step("FREQUENCY\n3", prints="")
    agree(compared(*blocks, STEEL, tie, CLAMP, held, *steps, device=device), "displacements", "frequencies")


def test_a_distributing_coupling_loads_the_body_alike(compared):
    """CalculiX shares the force out a little differently, which the far half of the block hardly feels."""
    block = Block("C3D20R")
    model = "*COUPLING, CONSTRAINT NAME=C, REF NODE=9001, SURFACE=SRIGHT\n*DISTRIBUTING\n1, 6\n"
    half = "*NSET, NSET=HALF\n" + "".join(f"{node}\n" for node in block.numbers[block.flat[:, 0] <= 2])
    loads = step("STATIC", DRIVEN + "9001, 4, 5.\n", "*NODE PRINT, NSET=HALF\nU\n")
    agree(compared(block, REFERENCE, STEEL, model, half, CLAMP, loads), "displacements", within=1e-3)


@pytest.mark.parametrize("name", ["C3D10", "C3D20", "C3D20R", "C3D8", "C3D15", "CPE8", "CPE8R"])
def test_the_frd_file_has_the_same_mesh_headers_and_values(name, tmp_path):
    files = "*NODE FILE, OUTPUT=2D\nU, RF, NT\n*EL FILE\nS, E, NOE\n"
    heat = step(
        "HEAT TRANSFER, STEADY STATE",
        "*BOUNDARY\nLEFT, 11, 11, 9.\nRIGHT, 11, 11, 5.\n",
        "*NODE FILE\nNT\n*EL FILE\nHFL\n",
    )
    steps = step("STATIC", PULL, files), step("FREQUENCY\n2", prints="*NODE FILE\nU\n*EL FILE\nNOE\n"), heat
    run_job(str(job := written(tmp_path, Block(name, warp=sheared), STEEL, WARM, CLAMP, *steps)), "cpu")
    ours, theirs = read_frd(f"{job}.frd"), read_frd(f"{ccx(job)}.frd")
    assert ours.elements == theirs.elements
    assert list(ours.nodes) == list(theirs.nodes)
    assert np.allclose([*ours.nodes.values()], [*theirs.nodes.values()], atol=1e-5)
    for (block, header, values), (_, wanted, expected) in zip(
        ours.blocks, [own for own in theirs.blocks if own[0] != "ERROR"], strict=True
    ):
        assert [line for line in header if line[:2] == " -"] == [line for line in wanted if line[:2] == " -"]
        assert [len(line) for line in header] == [len(line) for line in wanted]
        (state,), (their_state,) = ([line for line in own if "100CL" in line] for own in (header, wanted))
        assert state[24:] == their_state[24:]
        assert float(state[12:24]) == pytest.approx(float(their_state[12:24]), rel=1e-6)
        found, expected = np.array([*values.values()]), np.array([*expected.values()])
        found *= np.sign(np.vdot(found, expected)) if "MODAL" in state else 1
        assert np.abs(found - expected).max() <= 2e-4 * np.abs(expected).max(), block


def test_the_dat_file_has_the_same_lines_but_for_digits(tmp_path):
    prints = (
        "*NODE PRINT, NSET=RIGHT, TOTALS=YES\nU, RF, NT\n*EL PRINT, ELSET=EALL, TOTALS=YES\nS, E, ENER, ELSE, EVOL\n"
    )
    few = "*NODE PRINT, NSET=RIGHT\nU\n*EL PRINT, ELSET=EALL\n"
    steps = (
        step("STATIC", PULL, prints),
        step("FREQUENCY\n2", prints=few),
        step("BUCKLE\n2", "*CLOAD\nRIGHT, 1, -500.\n", few),
    )
    run_job(str(job := written(tmp_path, Block("C3D8", warp=bent), STEEL, WARM, CLAMP, *steps)), "cpu")
    files = job.with_suffix(".dat"), ccx(job).with_suffix(".dat")
    ours, theirs = (file.read_text().translate(str.maketrans("123456789-+", "000000000  ")) for file in files)
    assert ours == theirs
    agree(misfits(*map(read_dat, files)), "total force", "internal energy", "total volume", "internal energy density")
    masses = [file.read_text().split("M O D A L")[1].split("N U M B E R")[0].split() for file in files]
    ours, theirs = ([float(word) for word in own if word.startswith("0.")] for own in masses)
    assert ours == pytest.approx(theirs, rel=1e-4, abs=1e-14)


def test_many_distinct_pressures(compared):
    block = Block("C3D10", (15, 1, 8), sheared)
    loads = rows((element, f"P{face}", 1 + element / 1e3) for element, face in block.faces(1, 1))
    assert len(block.faces(1, 1)) > MOST_VALUES_ON_FACES
    agree(compared(block, STEEL, CLAMP, step("STATIC", f"*DLOAD\n{loads}")), "displacements", "forces")


@pytest.mark.parametrize("name", ["CPE8", "CAX8"])
def test_plane_and_revolved_bodies_scale_their_loads_forces_and_modes_alike(name, tmp_path):
    prints = "*NODE PRINT, NSET=LEFT, TOTALS=ONLY\nRF\n*NODE PRINT, NSET=RIGHT\nU\n"
    prints += "*EL PRINT, ELSET=EALL, TOTALS=ONLY\nEVOL\n"
    steps = step("STATIC", PULL, prints), step("FREQUENCY\n1", prints="*NODE FILE, OUTPUT=2D\nU\n")
    run_job(str(job := written(tmp_path, Block(name, shift=1.0), "0.3\n", STEEL, CLAMP, *steps)), "cpu")
    theirs = ccx(job)
    agree(
        misfits(read_dat(f"{job}.dat"), read_dat(f"{theirs}.dat")),
        "displacements",
        "frequencies",
        "total volume",
        within=5e-4,
    )
    forces = [read_dat(f"{own}.dat")["total force", "LEFT", 1.0, 0][()][1] for own in (job, theirs)]
    sizes = [np.abs([*read_frd(f"{own}.frd").last("DISP").values()]).max() for own in (job, theirs)]
    assert (forces[0], sizes[0]) == pytest.approx((forces[1], sizes[1]), rel=5e-4)
