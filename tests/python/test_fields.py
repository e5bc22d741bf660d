"""A result's fields in meshio, PyVista and scikit-fem, solved and stored."""

import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import meshio
import numpy as np
import pytest
import skfem
from numpy.testing import assert_allclose, assert_array_equal
from skfem.helpers import ddot, dot, sym_grad, trace

import dgfem
from dgfem.analysis.progress import Stages
from dgfem.api.results import Result
from dgfem.io.case.loading import load_case
from dgfem.io.results.folder import content_of
from dgfem.pipeline.running import Run
from models import CASES, CELLS, MIXED_CELLS, ROOT, cantilever, conducting, dimension_of, lame, unit_box

MATERIAL = [{"E": 1, "nu": 0.3, "density": 1, "alpha": 1, "conductivity": 1}]
TWO_LOADS = {"loads": [], "load_cases": {"down": [{"body_force": [0, -1]}], "push": [{"body_force": [-1, 0]}]}}
WARM = {"conditions": [{"boundary": "left", "temperature": 1}, {"boundary": "right", "temperature": 0}]}
KINDS = {
    "load cases": cantilever("triangle", 2, **TWO_LOADS, probes={"tip": [1, 1]}),
    "thermal stress": cantilever("quad", 2, materials=MATERIAL, heat=WARM),
    "heat": conducting(*WARM["conditions"]),
    "vibration": cantilever("quad", 2, problem="vibration", materials=MATERIAL, loads=[], eigen={"count": 2}),
    "prestress": cantilever(
        "quad", 2, problem="vibration", materials=[MATERIAL[0] | {"E": 1e3}], eigen={"count": 2, "prestress": True}
    ),
    "buckling": cantilever("quad", 2, problem="buckling", **TWO_LOADS, eigen={"count": 2}),
    "hexahedra": cantilever("hexahedron", 1, discretization={"degree": 3}),
    "adapted": cantilever("quad", 2, accuracy={"tolerance": 0.2}),
    "deck": CASES / "sensor_arm.inp",
}


def solved_on(raw, device="cpu", **changes):
    case = cantilever(raw.blocks[0].cell_type.name, 1, **changes) | {"mesh": {"file": "raw.msh"}}
    return Result(**vars(Run.of(*load_case(case), device, Stages(), raw, None).result))


def assert_same_mesh(first, second, tolerance=1e-13):
    assert [own.type for own in first.cells] == [own.type for own in second.cells]
    assert list(first.point_data) == list(second.point_data)
    for name, values in {"": first.points, **first.point_data}.items():
        other = second.point_data[name] if name else second.points
        for mine, theirs in zip(first.cells, second.cells, strict=True):
            assert_allclose(other[theirs.data], values[mine.data], atol=tolerance * np.abs(values).max())
    for name, blocks in first.cell_data.items():
        assert_allclose(np.concatenate(second.cell_data[name]), np.concatenate(blocks), rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_result_is_the_solved_one(kind, device, tmp_path):
    solved, stored = dgfem.run(KINDS[kind], out=tmp_path, device=device), dgfem.load(str(tmp_path))
    assert json.dumps(stored, default=content_of) == json.dumps(solved, default=content_of)
    assert stored._repr_html_() == solved._repr_html_()
    for name in (None, *(solved.steps or solved.load_cases)):
        assert_same_mesh(solved.to_meshio(name), stored.to_meshio(load_case=name))
    pairs = [(solved.fields, stored.fields), (solved.heat and solved.heat.fields, stored.heat and stored.heat.fields)]
    for name, own in solved.load_cases.items():
        other = stored.load_cases[name]
        assert type(other.applied) is type(own.applied)
        pairs.append((own.modes, other.modes) if kind in ("buckling", "prestress") else (own.fields, other.fields))
    for first, second in pairs:
        assert (first is None) == (second is None)
        for name in ("points", "offsets", "cell_types", "region", "stress", "modes", "heat_flux"):
            if hasattr(first, name):
                assert_allclose(
                    getattr(second, name), values := getattr(first, name), atol=1e-13 * np.abs(values).max()
                )


def test_a_compact_file_gives_its_fields_at_the_nodes_of_every_cell(tmp_path):
    output = {"fields": ["displacement"], "precision": "single", "points": "shared"}
    case = cantilever("tetra", 2, discretization={"method": "continuous", "degree": 2}, output=output)
    solved, stored = dgfem.run(case, out=tmp_path), dgfem.load(tmp_path)
    fields = stored.load_cases["default"].fields
    assert_allclose(fields.displacement, solved.load_cases["default"].fields.displacement, atol=1e-6)
    assert len(stored.to_meshio().points) == 5**3
    assert stored.to_skfem()[0].N == 3 * 5**3
    with pytest.raises(AttributeError, match="has no 'stress', only displacement"):
        _ = fields.stress


@pytest.mark.parametrize("name", ["block", "strip"])
def test_a_folder_of_the_first_format_opens(name, tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "outputs" / "format_1", tmp_path / "copy") / name
    stored, solved = dgfem.load(folder), dgfem.run(folder / "resolved.yaml")
    assert (stored.unknowns, stored.eigenvalues) == (solved.unknowns, pytest.approx(solved.eigenvalues))
    assert stored.version is None
    assert "unknowns" in stored._repr_html_()
    for load in stored.load_cases:
        assert_allclose(
            stored.load_cases[load].fields.stress, solved.load_cases[load].fields.stress, rtol=1e-6, atol=1e-6
        )
    assert_allclose(*(np.abs(own.to_meshio().points) for own in (stored, solved)), atol=1e-12)


def test_what_cannot_be_loaded_is_named(tmp_path):
    def refused(cause, call, *arguments):
        with pytest.raises(dgfem.InputError, match=cause):
            call(*arguments)

    refused("is not a result folder", dgfem.load, tmp_path)
    solved = dgfem.run(KINDS["load cases"], out=tmp_path)
    stored, file = dgfem.load(tmp_path), tmp_path / "solution.down.vtu"
    for result in (solved, stored):
        refused("no load case 'psuh'; did you mean 'push'", result.to_meshio, "psuh")
    whole = file.read_bytes()
    for content in (whole[:-200], whole[:300], b"", b"\xff" * 50):
        file.write_bytes(content)
        refused("is damaged", dgfem.load(tmp_path).to_meshio)
    refused("has changed since", getattr, stored.load_cases["down"].fields, "stress")
    file.unlink()
    refused("is missing", dgfem.load(tmp_path).to_meshio)
    dgfem.run(KINDS["heat"] | {"output": {"fields": False}}, out=tmp_path)
    refused("holds no fields", dgfem.load(tmp_path).to_meshio)
    for content, cause in (
        ("[]", "unreadable"),
        ('{"format": 99}', "from a later dgfem"),
        ('{"format": 1}', "bare matrix"),
    ):
        (tmp_path / "results.json").write_text(content)
        refused(cause, dgfem.load, tmp_path)


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("cell", [*CELLS, "wedge", "pyramid"])
def test_pyvista_gets_what_it_reads_from_the_file(cell, degree, tmp_path):
    pv = pytest.importorskip("pyvista")
    result = dgfem.run(cantilever(cell, 1, discretization={"degree": degree}), out=tmp_path)
    expected = pv.read(tmp_path / "solution.vtu")
    for grid in (result.to_pyvista(), dgfem.load(tmp_path).to_pyvista()):
        assert grid == expected
        assert (grid.active_scalars_name, grid.active_vectors_name) == ("von_mises", "displacement")
        assert grid.GetPointData().GetArray("stress").GetComponentName(4) == "yz"


@pytest.mark.parametrize("method", ["sipg", "continuous"])
@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("cell", CELLS)
def test_scikit_fem_integrates_the_same_energy_and_work(cell, degree, method):
    dimension, (lam, mu) = dimension_of(cell), lame(1, 0.3)
    raw, pull = unit_box(cell, 2, 0.1, curved=degree > 1), [0.3, 0.1, 0.2][:dimension]
    result = solved_on(
        raw, discretization={"method": method, "degree": degree}, loads=[{"boundary": "right", "traction": pull}]
    )
    (basis, u), response = result.to_skfem(), result.load_cases["default"]
    density = skfem.Functional(lambda w: mu * ddot(sym_grad(w.u), sym_grad(w.u)) + lam / 2 * trace(sym_grad(w.u)) ** 2)
    parts = [density.assemble(basis.with_elements(name), u=u) for name in ("soft", "hard")]
    assert sum(parts) == pytest.approx(density.assemble(basis, u=u))
    assert sum(parts) == pytest.approx(response.strain_energy, rel=2e-3)
    face = basis.boundary("right", intorder=2 * degree + 2)
    force = skfem.Functional(lambda w: pull[0] + 0 * w.x[0]).assemble(face)
    assert force == pytest.approx(response.applied.force[0], rel=1e-4)
    if method == "continuous":
        work = skfem.Functional(lambda w: dot(w.u, np.reshape(pull, (-1, 1, 1)))).assemble(face, u=u)
        assert work == pytest.approx(2 * response.strain_energy, rel=1e-3)
    is_shared = method == "continuous" and degree <= 2
    assert (dimension * len(response.fields.points) > basis.N) == is_shared


def test_scikit_fem_gets_any_field_of_a_solved_or_stored_result(device, tmp_path):
    case = KINDS["thermal stress"] | {"discretization": {"method": "continuous", "degree": 2}}
    for result in (dgfem.run(case, out=tmp_path, device=device), dgfem.load(tmp_path)):
        basis, temperature = result.to_skfem(field="temperature")
        assert_allclose(temperature, 1 - basis.doflocs[0], atol=1e-7)
        assert len(basis.mesh.boundary_facets()) == 8
        basis, stress = result.to_skfem(field="stress")
        assert skfem.Functional(lambda w: w.s[3]).assemble(basis, s=stress) == pytest.approx(-0.5, rel=1e-6)
    basis, mode = dgfem.run(KINDS["vibration"], device=device).to_skfem(field="mode_2")
    assert skfem.Functional(lambda w: dot(w.u, w.u)).assemble(basis, u=mode) == pytest.approx(1)


@pytest.mark.parametrize("cell", MIXED_CELLS)
def test_what_scikit_fem_lacks_is_refused(cell):
    with pytest.raises(dgfem.InputError, match="no wedges or pyramids"):
        solved_on(unit_box(cell, 2, curved=True), discretization={"degree": 2}).to_skfem()


def test_a_notebook_shows_the_numbers_and_names_as_text():
    class Reader(HTMLParser):
        def handle_data(self, data):
            cells.append(data)

    name, cells = "<b>$tip$&", []
    result = dgfem.run(KINDS["load cases"] | {"probes": {name: [1, 1]}})
    Reader().feed(result._repr_html_())
    row = cells.index("max_von_mises")
    assert list(map(float, cells[row + 1 : row + 3])) == pytest.approx(
        [own.max_von_mises for own in result.load_cases.values()], rel=1e-5
    )
    assert f"probes.{name}.von_mises" in cells
    assert "<b>$" not in result._repr_html_()


def test_a_plot_is_the_picture_of_the_view_command(tmp_path):
    pytest.importorskip("pyvista")
    script = f"""
import numpy as np, dgfem
from PIL import Image
from dgfem.cli.app import app
result = dgfem.run({KINDS["load cases"]!r}, out="case.out")
try:
    pixels = dgfem.load("case.out").plot("push", field="stress.xx", screenshot="plot.png", return_img=True)
except dgfem.InputError as error:
    assert "OpenGL" in str(error)
    raise SystemExit(77)
app(["view", "case.out", "--load-case", "push", "--field", "stress.xx", "--png", "view.png"], standalone_mode=False)
assert np.array_equal(pixels, np.asarray(Image.open("view.png")))
solved = result.plot(load_case="push", field="stress.xx", off_screen=True, return_img=True)
assert np.array_equal(solved[200:], pixels[200:])  # the heading names the case, not the folder
"""
    child = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    if child.returncode == 77:
        pytest.skip("no OpenGL")
    assert child.returncode == 0, child.stderr
    assert Path(tmp_path, "plot.png").exists()


def test_a_meshio_mesh_is_a_copy_that_can_be_saved(tmp_path):
    result = dgfem.run(cantilever("tetra", 1, discretization={"degree": 2}))
    mesh = result.to_meshio()
    assert [block.type for block in mesh.cells] == ["tetra10"]
    mesh.write(tmp_path / "saved.vtu")
    assert_array_equal(
        meshio.read(tmp_path / "saved.vtu").point_data["stress"], result.load_cases["default"].fields.stress
    )
    mesh.points[:], mesh.point_data["displacement"][:], mesh.cell_data["error"][0][:] = 0, 0, 0
    again = result.to_meshio()
    assert again.points.any()
    assert again.point_data["displacement"].any()
    assert again.cell_data["error"][0].any()
