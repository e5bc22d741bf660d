"""Equations, ties, rigid bodies, couplings, springs and masses, against closed forms and against each other."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import dgfem
from calculix_files import read_dat
from deck_writer import STEEL, Block, bent, rows, step, written
from dgfem.pipeline.cases import execute
from dgfem.pipeline.stand_in import run_job
from dgfem.system.pivoting import eliminated

CLAMP = "*BOUNDARY\nLEFT, 1, 3\n"
POINT = "*NODE, NSET=POINT\n9001, 6., 0.2, 0.4\n"
PULL = step("STATIC", "*CLOAD\nPOINT, 2, 3.\nPOINT, 4, 5.\n", "*NODE PRINT, NSET=POINT\nU, RF\n")


def coupling(kind, surface="SRIGHT"):
    return f"*COUPLING, CONSTRAINT NAME=C, REF NODE=POINT, SURFACE={surface}\n*{kind}\n"


def solved(folder, *parts, device="cpu", overrides=()):
    return execute(f"{written(folder, *parts)}.inp", None, device, overrides)


@pytest.mark.parametrize("seed", range(20))
def test_elimination_leaves_just_the_null_space_of_any_equations(seed):
    random = np.random.default_rng(seed)
    dense = random.normal(size=(12, 30)) * (random.random((12, 30)) < [0.08, 0.3][seed % 2])
    dense = np.r_[dense, random.normal(size=(3, 12)) @ dense, np.eye(30)[20:26] - np.eye(30)[21:27]]
    is_held, sizes = random.random(30) < 0.2, 10 ** random.uniform(-1, 1, 30)
    projector, dependent, left = eliminated(scipy.sparse.csr_array(dense), is_held, sizes)
    projector = projector.toarray()
    assert len(dependent) == np.linalg.matrix_rank(dense[:, ~is_held])
    assert not is_held[dependent].any()
    assert not projector[:, dependent].any()
    assert_allclose(np.delete(projector, dependent, 0), np.delete(np.eye(30), dependent, 0), atol=1e-14)
    assert np.abs(dense @ projector[:, ~is_held]).max() < 1e-9
    assert not left.toarray()[:, ~is_held].any()


@pytest.mark.parametrize("kind", ["KINEMATIC", "DISTRIBUTING"])
def test_a_coupling_passes_its_force_and_moment_to_the_supports(kind, tmp_path, device):
    found = solved(tmp_path, Block("C3D10", warp=bent), POINT, STEEL, coupling(kind), CLAMP, PULL, device=device)
    found = found.load_cases["step1"]
    assert list(found.reactions) == ["LEFT"]
    assert_allclose(found.reactions["LEFT"], [0, -3, 0], atol=1e-8)
    assert_allclose(found.reaction_moments["LEFT"], -np.cross([6, 0.2, 0.4], [0, 3, 0]) - [5, 0, 0], atol=1e-8)
    assert found.imbalance < 1e-9


@pytest.mark.parametrize("kind", ["KINEMATIC", "DISTRIBUTING"])
def test_a_coupling_is_the_remote_point_of_a_case(kind, tmp_path):
    block = Block("C3D10")
    ours = solved(tmp_path, block, POINT, STEEL, coupling(kind), CLAMP, PULL).load_cases["step1"]
    case = {
        "mesh": f"{written(tmp_path, block, name='mesh')}.inp",
        "discretization": {"method": "continuous", "penalty_factor": 1e5},
        "materials": [{"E": 210000, "nu": 0.3}],
        "supports": [{"boundary": "LEFT", "displacement": [0, 0, 0]}],
        "loads": [
            {"boundary": "SRIGHT", "force": [0, 3, 0], "at": [6, 0.2, 0.4]},
            {"boundary": "SRIGHT", "moment": [5, 0, 0]},
        ],
    }
    case["supports"] += [{"boundary": "SRIGHT", "rigid": True}] * (kind == "KINEMATIC")
    assert ours.strain_energy == pytest.approx(dgfem.run(case).load_cases["default"].strain_energy, rel=1e-6)


@pytest.mark.parametrize("kind", ["KINEMATIC", "DISTRIBUTING"])
def test_a_held_reference_node_has_the_reaction_and_prints_it(kind, tmp_path, device):
    loads = step("STATIC", "*BOUNDARY\nPOINT, ENCASTRE\n*DSLOAD\nSTOP, P, 2.\n", "*NODE PRINT, NSET=POINT\nU, RF\n")
    found = solved(tmp_path, Block("C3D20R"), POINT, STEEL, coupling(kind), loads, device=device).load_cases["step1"]
    assert_allclose(found.reactions["POINT"], [0, 12, 0], atol=1e-7)
    assert_allclose(found.reaction_moments["POINT"], np.cross([2, 1, 0.75], [0, 12, 0]), atol=1e-7)
    run_job(str(tmp_path / "job"), device)
    assert_allclose(read_dat(tmp_path / "job.dat")["forces", "POINT", 1.0, 0][9001,], [0, 12, 0], atol=1e-5)


def test_a_rigid_edge_of_a_plane_body_turns_under_a_moment(tmp_path):
    nodes = "*NODE\n9001, 4., 0.5\n9002, 0., 0.\n*NSET, NSET=TURN\n9002\n"
    nodes += "*RIGID BODY, NSET=RIGHT, REF NODE=9001, ROT NODE=9002\n"
    mesh, material = f"{Block('CPS8')}0.25\n", STEEL.replace("0.3", "0.")
    bend = step("STATIC", "*CLOAD\n9002, 3, 7.\n", "*NODE PRINT, NSET=TURN\nU\n")
    run_job(str(job := written(tmp_path, mesh, nodes, material, CLAMP, bend)), "cpu")
    turn = read_dat(f"{job}.dat")["displacements", "TURN", 1.0, 0][9002,]
    assert_allclose(turn, [0, 0, 7 * 4 / (210000 * 0.25 / 12)], rtol=1e-6)


def test_a_mass_on_a_grounded_spring(tmp_path, device):
    """The block is far stiffer than the spring, and only holds its end."""
    block = Block("C3D8")
    model = f"*ELEMENT, TYPE=SPRING2, ELSET=S\n9000, 9001, {block.nodes(0, 0)[0]}\n*SPRING, ELSET=S\n1, 1\n50.\n"
    model += "*ELEMENT, TYPE=SPRING1, ELSET=G\n9001, 9001\n*SPRING, ELSET=G\n1\n30.\n"
    model += "*ELEMENT, TYPE=MASS, ELSET=M\n9002, 9001\n*MASS, ELSET=M\n2.\n"
    steps = step("STATIC", "*DLOAD\nM, GRAV, 4., 1, 0, 0\n"), step("FREQUENCY\n1")
    result = solved(tmp_path, block, POINT, STEEL, model, CLAMP, *steps, device=device)
    assert result.eigenvalues == pytest.approx([40.0])
    assert result.mass == pytest.approx(2 + 6 * 7.8e-9)
    assert result.effective_masses[0] == pytest.approx([2, 0, 0], abs=1e-9)
    assert_allclose([*result.load_cases["step1"].reactions.values()], [[-5, 0, 0], [-3, 0, 0]], atol=1e-9)


def tied_bar(first, second, cells=(2, 2, 2), finer=(2, 4, 4)):
    blocks = Block(first, cells), Block(second, finer, shift=4.0, tag="2", first=1_000_001)
    return *blocks, STEEL, "*TIE, NAME=joint\nSLEFT2, SRIGHT\n"


def test_a_tie_conducts_heat_and_leaves_a_free_bar_six_rigid_motions(tmp_path, device):
    heat = step("HEAT TRANSFER, STEADY STATE", "*BOUNDARY\nLEFT, 11, 11, 100.\nRIGHT2, 11, 11, 20.\n", "")
    result = solved(tmp_path, *tied_bar("C3D8", "C3D8"), heat, step("FREQUENCY\n7", prints=""), device=device)
    assert result.heat.flows == pytest.approx({"LEFT": 750, "RIGHT2": -750})
    assert np.array(result.frequencies[:6]).max() < 1e-4 * result.frequencies[6]


def test_dg_ties_the_facets_in_place_of_the_nodes(tmp_path):
    deck = *tied_bar("C3D10", "C3D10", finer=(2, 3, 3)), CLAMP, step("STATIC", "*DSLOAD\nSTOP2, P, 1.\n", "")
    own, other = (
        solved(tmp_path, *deck, overrides=given).load_cases["step1"] for given in ([], ["discretization.method=sipg"])
    )
    assert other.ties["joint"].force == pytest.approx([0, -6, 0], abs=1e-6)
    assert other.max_displacement == pytest.approx(own.max_displacement, rel=0.01)


@pytest.mark.parametrize("name", ["C3D10", "C3D20R", "C3D8I"])
@pytest.mark.parametrize("kind", ["KINEMATIC", "DISTRIBUTING"])
def test_multigrid_serves_connections(name, kind, tmp_path, device):
    deck = *tied_bar(name, name, (10, 3, 4), (12, 4, 5)), POINT, coupling(kind, "SRIGHT2"), CLAMP, PULL
    direct, iterated = (
        solved(tmp_path, *deck, device=device, overrides=[f"solver.method={own}"]) for own in ("cholesky", "cg")
    )
    assert iterated.solver.iterations < 60
    energies = [own.load_cases["step1"].strain_energy for own in (direct, iterated)]
    assert energies[0] == pytest.approx(energies[1], rel=1e-7)


def test_periodic_faces_keep_a_shear_uniform(tmp_path):
    block = Block("C3D20R", (2, 2, 2))
    order = [np.isclose(block.flat[:, 0], at) for at in (0, 4)]
    left, right = (block.numbers[own][np.lexsort(block.flat[own].round(9).T)] for own in order)
    sets = "".join(f"*NSET, NSET={name}\n{rows((node,) for node in own)}" for name, own in (("A", left), ("B", right)))
    sets += "*EQUATION\n" + "".join(f"2\nA, {axis}, 1., B, {axis}, -1.\n" for axis in (1, 2, 3))
    held = rows([*((node, 1, 3) for node in block.nodes(1, 0)), *((node, 2, 3) for node in block.nodes(1, 1))])
    held += rows((node, 1, 1, 1e-3) for node in block.nodes(1, 1))
    found = solved(tmp_path, block, sets, STEEL, step("STATIC", f"*BOUNDARY\n{held}")).load_cases["step1"]
    assert_allclose(found.fields.stress[:, 3], 210000 / 2.6 * 1e-3, rtol=1e-9)


def test_a_tie_bridges_a_gap_and_says_if_only_that_holds_the_model(tmp_path):
    blocks = Block("C3D10"), Block("C3D10", shift=4.05, tag="2", first=10_001)
    tie, press = (
        "*TIE, NAME=joint, POSITION TOLERANCE=0.1, ADJUST={}\nSLEFT2, SRIGHT\n",
        step("STATIC", "*DSLOAD\nSRIGHT2, P, 1.\n"),
    )
    for adjust, length, overrides in (("YES", 8.05, []), ("NO", 8, []), ("NO", 8, ["discretization.method=sipg"])):
        deck = *blocks, STEEL.replace("0.3", "0."), tie.format(adjust), CLAMP, press
        result = solved(tmp_path, *deck, overrides=overrides)
        assert (result.load_cases["step1"].max_displacement, result.warnings) == (pytest.approx(length / 210000), [])
    blocks = (
        blocks[0],
        Block("C3D10", warp=lambda own: own + 0.05 * own[:, 1:2] * [1, 0, 0], shift=4.0, tag="2", first=10_001),
    )
    hinge = "*BOUNDARY\n" + rows((node, 1, 3) for node in np.intersect1d(blocks[0].nodes(0, 0), blocks[0].nodes(1, 0)))
    assert "only the gap of a tie" in solved(tmp_path, *blocks, STEEL, tie.format("NO"), hinge, press).warnings[0]


def test_an_equation_between_temperatures_has_a_flow_of_its_own(tmp_path):
    block = Block("C3D8")
    halved = rows(own for node in block.nodes(0, 4) for own in ([2], [node, 11, 2.0, block.nodes(0, 0)[0], 11, -1.0]))
    heat = step("HEAT TRANSFER, STEADY STATE", "*BOUNDARY\nLEFT, 11, 11, 100.\n", "")
    found = solved(tmp_path, block, STEEL, f"*EQUATION\n{halved}", heat).heat
    assert (found.min_temperature, found.max_temperature) == pytest.approx((50, 100))
    assert sum(found.flows.values()) == pytest.approx(0, abs=1e-9)
    assert list(found.flows) == ["LEFT", "connections"]


@pytest.mark.parametrize("method", ["cholesky", "cg"])
def test_a_rigid_half_that_rests_on_a_plane_of_symmetry(method, tmp_path, device):
    """Its supports repeat what its equations say. The other half is stretched evenly."""
    block = Block("C3D10", (8, 3, 3))
    half = block.elements[block.flat[block.rows, 0].min(axis=1) >= 2]
    model = f"*ELSET, ELSET=HALF\n{rows((own,) for own in half)}*RIGID BODY, ELSET=HALF\n"
    held = "*BOUNDARY\nLEFT, 1\n" + rows((node, axis + 1) for axis in (1, 2) for node in block.nodes(axis, 0))
    deck = block, STEEL.replace("0.3", "0."), model, held, step("STATIC", "*DSLOAD\nSRIGHT, P, -21.\n")
    found = solved(tmp_path, *deck, device=device, overrides=[f"solver.method={method}"]).load_cases["step1"]
    assert (found.max_displacement, found.max_von_mises) == pytest.approx((2e-4, 21))
