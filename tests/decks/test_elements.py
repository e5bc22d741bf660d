"""A deck's elements against closed forms."""

import numpy as np
import pytest
import scipy.io
import scipy.linalg
from numpy.testing import assert_allclose

import dgfem
from calculix_files import read_dat
from deck_writer import SIZE, STEEL, Block, bent, rows, step, written
from dgfem.pipeline.cases import execute
from dgfem.pipeline.stand_in import run_job

SOLIDS = ["C3D4", "C3D10", "C3D6", "C3D15", "C3D8", "C3D8R", "C3D8I", "C3D20", "C3D20R"]
SHAPES = ["3", "6", "4", "4R", "4I", "8", "8R"]
CLAMP = "*BOUNDARY\nLEFT, 1, 3\n"
E, NU = 210000.0, 0.3


def with_straight_edges(block):
    """Distort the corners alone. Few points cannot integrate a curved cell exactly."""
    corners = {10: 4, 15: 6, 20: 8, 6: 3 if block.dimension == 2 else 6, 8: 4 * (block.dimension - 1)}
    count = corners.get(block.rows.shape[1], block.rows.shape[1])
    flat, moved = block.flat[block.rows], bent(block.points)[block.rows[:, :count]]
    middles = np.isclose(flat[:, :, None, None], (flat[:, None, :count, None] + flat[:, None, None, :count]) / 2).all(
        axis=4
    )
    block.points[block.rows] = np.einsum("enij,eia->ena", middles, moved) / middles.sum(axis=(2, 3))[..., None]
    return block


def on_skin(block):
    return (np.isclose(block.flat, 0) | np.isclose(block.flat, SIZE[: block.dimension])).any(axis=1)


@pytest.mark.parametrize("name", SOLIDS + [family + shape for family in ("CPS", "CPE", "CAX") for shape in SHAPES])
def test_a_uniform_strain_is_exact_on_distorted_cells(name, tmp_path, device):
    """CalculiX's rules for the wedges and for CAX3 have too few points for that, so their cells stay regular."""
    block = Block(name, (3, 3, 3), shift=1.0)
    block = block if name in ("C3D6", "C3D15", "CAX3", "CAX6") else with_straight_edges(block)
    gradient = 1e-4 * np.random.default_rng(0).normal(size=(block.dimension,) * 2)
    gradient = np.diag(gradient.diagonal()) if "AX" in name else gradient
    exact, strain = block.points @ gradient.T, np.pad((gradient + gradient.T) / 2, (0, 3 - block.dimension))
    strain[2, 2] += strain[0, 0] if "AX" in name else -NU / (1 - NU) * strain.trace() if "CPS" in name else 0
    stress = E / (1 + NU) * (strain + NU / (1 - 2 * NU) * strain.trace() * np.eye(3))
    skin = zip(block.numbers[on_skin(block)], exact[on_skin(block)], strict=True)
    held = rows((node, axis + 1, axis + 1, value) for node, values in skin for axis, value in enumerate(values))
    run_job(str(job := written(tmp_path, block, STEEL, step("STATIC", f"*BOUNDARY\n{held}"))), device)
    tables = {key[0]: table for key, table in read_dat(f"{job}.dat").items()}
    assert_allclose([tables["displacements"][node,][: block.dimension] for node in block.numbers], exact, atol=2e-9)
    expected = stress[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
    assert np.abs([*tables["stresses"].values()] - expected).max() < 2e-6 * np.abs(expected).max()


@pytest.mark.parametrize("name", ["C3D8I", "C3D20R", "CPS4I", "CPS8R"])
def test_one_element_across_bends_exactly_and_the_result_has_its_stress_and_energy(name, tmp_path, device):
    block, curvature = Block(name, (2, 1, 1)), 1e-4
    ends = np.isclose(block.flat[:, 0], 0) | np.isclose(block.flat[:, 0], 4)
    turned = zip(block.numbers[ends], -curvature * block.flat[ends, 0] * (block.flat[ends, 1] - 0.5), strict=True)
    left = block.nodes(0, 0)
    corner, above = (np.intersect1d(left, block.nodes(1, at)) for at in (0, 1))
    low = block.nodes(2, 0) if block.dimension == 3 else left
    pins = f"{np.intersect1d(corner, low)[0]}, 2, 3\n" + (f"{np.intersect1d(above, low)[0]}, 3\n")
    held = rows((node, 1, 1, value) for node, value in turned) + pins
    job = written(tmp_path, block, STEEL, step("STATIC", f"*BOUNDARY\n{held}"))
    found = dgfem.run(f"{job}.inp", device=device).load_cases["step1"]
    assert found.max_von_mises == pytest.approx(E * curvature / 2, rel=1e-8)
    assert found.strain_energy == pytest.approx(E * curvature**2 * SIZE[: block.dimension].prod() / 24, rel=1e-8)


@pytest.mark.parametrize("name", ["C3D8R", "C3D8I", "CPS4R", "CPS4I", "CPS8R"])
def test_a_slender_cantilever_bends_vibrates_and_buckles_as_a_beam(name, tmp_path, device):
    across = 8 if name in ("C3D8R", "CPS4R") else 1
    block = Block(name, (40, across, across), lambda points: points * [10, 1, 1][: points.shape[1]])
    depth, count = SIZE[2] if block.dimension == 3 else 1.0, len(block.nodes(0, 4))
    pushes = [f"*CLOAD\nRIGHT, {axis}, {-1 / count}\n" for axis in (2, 1)]
    steps = step("STATIC", pushes[0]), step("FREQUENCY\n1"), step("BUCKLE\n1", pushes[1])
    result = dgfem.run(f"{written(tmp_path, block, STEEL, CLAMP, *steps)}.inp", device=device)
    rigidity = E * depth / 12
    assert result.load_cases["step1"].max_displacement == pytest.approx(40**3 / 3 / rigidity, rel=0.02)
    assert result.frequencies[0] == pytest.approx(
        3.516 / (2 * np.pi * 40**2) * (rigidity / 7.8e-9 / depth) ** 0.5, rel=0.01
    )
    assert result.load_factors[0] == pytest.approx(np.pi**2 * rigidity / 80**2, rel=0.02)


@pytest.mark.parametrize("name", ["C3D10", "C3D20R", "CPE8", "CAX8R"])
def test_a_free_body_with_a_linear_temperature_has_no_stress(name, tmp_path):
    block = Block(name, (2, 2, 2), shift=1.0)
    across = 10 * block.points[:, 1] if name != "CPE8" else np.full(len(block.points), 10.0)
    origin, on_x, on_y = (
        block.numbers[np.abs(block.flat[:, :2] - at).sum(axis=1) + block.flat[:, 2:].sum(axis=1) < 1e-9][0]
        for at in ([0, 0], [4, 0], [0, 1])
    )
    pins = f"{origin}, 2\n" if "AX" in name else f"{origin}, 1, 3\n{on_x}, 2, 3\n{on_y}, 3\n"
    cards = f"*BOUNDARY\n{pins}*TEMPERATURE\n{rows(zip(block.numbers, across, strict=True))}"
    found = dgfem.run(f"{written(tmp_path, block, STEEL, step('STATIC', cards))}.inp").load_cases["step1"]
    assert found.max_von_mises == pytest.approx(E * 1.2e-4 * (name == "CPE8"), abs=1e-7)


def test_elements_of_several_types_and_degrees_in_one_deck(tmp_path, device):
    names = "C3D8I", "C3D10", "C3D20R", "C3D8R", "C3D6"
    blocks = [Block(name, (2, 1, 1), shift=5.0 * k, tag=str(k), first=1000 * k + 1) for k, name in enumerate(names)]
    cards = [f"*BOUNDARY\nLEFT{k}, 1, 3\n*DSLOAD\nSTOP{k}, P, {k + 1}\n" for k in range(len(names))]
    together = dgfem.run(f"{written(tmp_path, *blocks, STEEL, step('STATIC', ''.join(cards), ''))}.inp", device=device)
    alone = [
        dgfem.run(f"{written(tmp_path, block, STEEL, step('STATIC', own, ''))}.inp")
        for block, own in zip(blocks, cards, strict=True)
    ]
    assert together.unknowns == sum(own.unknowns for own in alone)
    found, expected = together.load_cases["step1"], [own.load_cases["step1"] for own in alone]
    assert found.strain_energy == pytest.approx(sum(own.strain_energy for own in expected), rel=1e-9)
    assert found.max_von_mises == pytest.approx(max(own.max_von_mises for own in expected), rel=1e-9)


@pytest.mark.parametrize("name", ["C3D10", "C3D20R", "C3D15", "C3D8", "CPS8", "CAX6"])
@pytest.mark.parametrize("seed", range(3))
def test_a_support_holds_just_the_nodes_of_its_set(name, seed, tmp_path):
    """The set has whole faces, whole cells and single nodes of every kind."""
    block, random = Block(name, (3, 2, 2), shift=1.0), np.random.default_rng(seed)
    chosen = (random.random(len(block.numbers)) < [0.1, 0.5, 0.9][seed]) | np.isclose(block.flat[:, 0], 0)
    chosen[block.rows[random.integers(len(block.rows))]] = True
    members = "*NSET, NSET=SOME\n" + "".join(f"{node}\n" for node in block.numbers[chosen])
    cards = "*BOUNDARY\nSOME, 1, 3\n*DLOAD\nEALL, GRAV, 1e9, 0.6, 0.8, 0\n"
    run_job(str(job := written(tmp_path, block, members, STEEL, step("STATIC", cards))), "cpu")
    moved = read_dat(f"{job}.dat")["displacements", "NALL", 1.0, 0]
    assert [not any(moved[node,]) for node in block.numbers] == chosen.tolist()


def test_a_single_row_of_reduced_bricks_solves_or_says_that_its_hourglass_mode_is_driven(tmp_path, device):
    def run(name, cards):
        block = Block(name, (10, 1, 1), lambda points: points * [10, 1, 1])
        held = "*BOUNDARY\nLEFT, 1, 3\n" + cards.format(corner=block.nodes(0, 4).min())
        return dgfem.run(f"{written(tmp_path, block, STEEL, step('STATIC', held))}.inp", device=device)

    even = run("C3D20R", "*DSLOAD\nSTOP, P, 1e-3\n")
    assert not even.warnings
    assert even.load_cases["step1"].max_displacement == pytest.approx(1e-3 * 40**4 * 12 / 8 / E, rel=0.02)
    assert "hourglass" in run("C3D20R", "*CLOAD\n{corner}, 2, 1e-3\n{corner}, 3, 2e-3\n").warnings[0]


def test_reduced_elements_have_only_the_modes_of_their_points(tmp_path):
    """SciPy finds the inverses of the eigenvalues, since the mass is singular."""
    job = written(tmp_path, Block("C3D8R", (3, 2, 1)), STEEL, CLAMP, step("FREQUENCY\n12"))
    found = execute(f"{job}.inp", tmp_path / "out", "cpu", ["output.matrix=true"]).eigenvalues
    stiffness, mass = (scipy.io.mmread(tmp_path / "out" / f"{name}.mtx").toarray() for name in "AM")
    assert found == pytest.approx(1 / scipy.linalg.eigvalsh(mass, stiffness)[::-1][:12])
    with pytest.raises(dgfem.InputError, match="the masses at the integration points have only 18"):
        execute(f"{job}.inp", None, "cpu", ["eigen.count=19"])
