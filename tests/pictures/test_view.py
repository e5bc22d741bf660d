"""`dgfem view` and `output.picture`, through the child process."""

import base64
import ctypes.util
import io
import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image, ImageSequence
from typer.testing import CliRunner

import dgfem
from cad_files import cad_file, pulled
from dgfem.cli.app import app
from dgfem.pictures.request import Subject
from models import cantilever

pytest.importorskip("pyvista")


def command(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.stderr


def names(folder):
    return {path.name for path in folder.iterdir()}


def has_gl():
    code = "import pyvista; pyvista.Plotter(off_screen=True).screenshot()"
    return subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


@pytest.fixture
def folder(tmp_path):
    dgfem.run(cantilever("quad", 2), out=tmp_path / "plate.out")
    return tmp_path / "plate.out"


@pytest.fixture
def no_gl(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", "missing.json")


only_egl = pytest.mark.skipif(
    sys.platform != "linux" or ctypes.util.find_library("OSMesa") is not None, reason="only EGL can be switched off"
)


def test_a_run_draws_its_picture_and_a_later_one_removes_it(tmp_path):
    case = cantilever("hexahedron", 2, output={"picture": True, "fields": False})
    warnings = dgfem.run(case, out=tmp_path).warnings
    if warnings and not has_gl():
        pytest.skip("there is no GL library")
    assert names(tmp_path) == {"resolved.yaml", "results.json", "solution.png"}
    pixels = np.asarray(Image.open(tmp_path / "solution.png")).astype(int)
    coloured = np.ptp(pixels, axis=2) > 60
    assert pixels.shape == (800, 1200, 3)
    assert 0.2 < coloured[:, :1000].mean() < 0.6, "the body"
    assert coloured[:, 1040:].any(axis=1).sum() > 400, "the colour bar"
    assert (pixels[:70].max(axis=2) < 100).sum() > 500, "the heading"
    assert (pixels[[0, -1]] == 255).all(), "a margin"
    dgfem.run(cantilever("hexahedron", 2), out=tmp_path)
    assert "solution.png" not in names(tmp_path)


@only_egl
@pytest.mark.usefixtures("no_gl")
def test_without_gl_a_run_ends_well_and_says_what_to_install(tmp_path):
    (tmp_path / "case.yaml").write_text(json.dumps(cantilever("quad", 2, output={"picture": True})))
    assert re.search(
        "warning: solution.png was not written.*apt install libegl1", command("run", tmp_path / "case.yaml")
    )
    assert names(tmp_path / "case.out") == {"resolved.yaml", "results.json", "solution.vtu"}
    assert "libegl1" in json.loads((tmp_path / "case.out/results.json").read_text())["warnings"][0]


@only_egl
@pytest.mark.usefixtures("no_gl")
def test_without_gl_view_fails_and_leaves_the_earlier_picture(folder, tmp_path):
    (tmp_path / "old.png").write_text("mine")
    error = command("view", folder, "--png", tmp_path / "old.png", status=2)
    assert re.fullmatch("error: .*apt install libegl1.*\n", error)
    assert (tmp_path / "old.png").read_text() == "mine"
    assert names(tmp_path) == {"old.png", "plate.out"}


def test_without_pyvista_the_message_names_it(folder, tmp_path, monkeypatch):
    (tmp_path / "pyvista.py").write_text("raise ModuleNotFoundError(name='pyvista')")
    monkeypatch.syspath_prepend(tmp_path)
    assert "'pip install pyvista'" in command("view", folder, "--html", tmp_path / "page.html", status=2)


@pytest.mark.usefixtures("no_gl")
def test_the_page_needs_no_gl_holds_its_scene_and_keeps_names_as_text(tmp_path):
    supports = [{"boundary": "left", "displacement": [0, 0], "name": "<i>Süd</i>&$x^$"}]
    dgfem.run(cantilever("quad", 2, supports=supports), out=tmp_path / "<b>$title.out")
    command("view", tmp_path / "<b>$title.out", "--field", "mesh", "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    markup = re.sub("<script.*?</script>", "", page, flags=re.DOTALL)
    assert "&lt;i&gt;Süd&lt;/i&gt;&amp;$x^$" in markup
    assert "&lt;b&gt;$title" in markup
    assert not re.search(r'<[ib]>|(src|href)="http', markup)
    assert "/vtk-js/icon/" not in page
    archive = zipfile.ZipFile(io.BytesIO(base64.b64decode(re.search('base64Str = "(.*?)"', page)[1])))
    content = json.loads(archive.read("index.json"))
    scene = json.dumps(content["scene"])
    assert scene.count('"setMapper"') == 6  # faces, edges, outline; the support's line and cones; the load's arrows
    assert set(re.findall('"hash": "(.*?)"', scene)) == set(content["hashes"])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.usefixtures("no_gl")
def test_a_window_needs_a_display(folder):
    assert "no display" in command("view", folder, status=2)


def test_the_solving_process_never_imports_vtk(tmp_path):
    run = f"import sys, dgfem.pictures.launch; dgfem.run({cantilever('quad', 2)}, out={str(tmp_path)!r})"
    modules = subprocess.check_output([sys.executable, "-c", f"{run}; print(*sys.modules)"], text=True).split()
    assert not {"vtkmodules", "pyvista", "matplotlib"}.intersection(modules)
    assert "solution.vtu" in names(tmp_path)


def test_each_load_case_has_its_file(folder):
    summary = {"cells": 4, "load_cases": {"wind": {}, "snow": {}}, "files": ["solution.snow.vtu", "solution.wind.vtu"]}
    (folder / "results.json").write_text(json.dumps(summary))
    first, second = Subject.read(folder), Subject.read(folder, "snow")
    assert (first.load_case, first.vtu.name, second.vtu.name) == ("wind", "solution.wind.vtu", "solution.snow.vtu")
    assert "did you mean 'snow'" in command("view", folder, "--load-case", "snov", status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("other.out", "it is missing"),
        ("plate.out/solution.vtu", "did you mean plate.out?"),
        (".", "holds no results.json"),
        ("plate.out --png plate.out/results.json", "must end in .png"),
        ("plate.out --html nowhere/page.html", "cannot write nowhere/page.html"),
        ("plate.out --cut xy", "as in y, or y=0.5"),
        ("plate.out --cut y=0,5", "as in y, or y=0.5"),
        ("plate.out --cut 1,1,0=5", "a normal and a point"),
        ("plate.out --cut 0,0,0", "no direction"),
        ("plate.out --section", "add one, as in --cut y"),
        ("plate.out --field mesh --cut y=peak", "needs a field"),
        ("plate.out --field mesh --gif moving.gif", "needs a field"),
        ("plate.out --animate --png still.png", "does not move"),
        ("plate.out --gif moving.png", "must end in .gif"),
        ("plate.out --scale nan", "finite"),
        ("plate.out --field mesh --scale 2", "does not apply"),
        ("plate.out --range 2,1", "lower value comes first"),
        ("plate.out --from 0,0,0", "no direction"),
        ("plate.out --size 10x10", "200 to 8000 pixels"),
        ("plate.out --zoom 0", "from 1 to 1000"),
    ],
)
def test_mistakes_get_one_message(folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder.parent)
    assert message in command("view", *arguments.split(), status=2)


def test_results_that_cannot_be_drawn(tmp_path):
    dgfem.run(cantilever("quad", 2, output={"fields": False}), out=tmp_path)
    assert "holds no fields" in command("view", tmp_path, status=2)
    for text, message in (('{"files": ["vectors.mtx"]}', "bare matrix"), ("[1", "not from dgfem")):
        (tmp_path / "results.json").write_text(text)
        assert message in command("view", tmp_path, status=2)


def test_the_error_of_each_cell_is_drawn(tmp_path):
    dgfem.run(cantilever("pyramid", 2, discretization={"degree": 2}, output={"points": "shared"}), out=tmp_path)
    command("view", tmp_path, "--field", "error", "--html", tmp_path / "page.html")
    assert "<title>Error" in (tmp_path / "page.html").read_text("utf-8")


def test_a_mode_swings_in_a_gif_and_in_the_page(tmp_path):
    if not has_gl():
        pytest.skip("there is no GL library")
    dgfem.run(cantilever("quad", 2, problem="vibration", materials=[{"E": 1, "nu": 0, "density": 1}]), out=tmp_path)
    command("view", tmp_path, "--gif", tmp_path / "mode.gif", "--html", tmp_path / "mode.html", "--size", "450x300")
    frames = [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open(tmp_path / "mode.gif"))]
    heights = np.array([np.nonzero(np.ptp(frame[:, :360], axis=2) > 60)[0].mean() for frame in frames])
    heights -= heights.mean()
    assert abs(heights[0]) > 3
    assert heights / heights[0] == pytest.approx(np.cos(np.arange(24) * np.pi / 12), abs=0.15)
    assert (frames[5][0] == 255).all()
    motion = json.loads(re.search("const motion = (.*), button", (tmp_path / "mode.html").read_text("utf-8"))[1])
    assert motion["least"] == -1
    assert [bool(shift) for shift in motion["shifts"]] == [True, True, False, True]  # the grey outline stays


def test_a_cad_file_is_shown_with_a_case(tmp_path, folder):
    part, case, page = cad_file(tmp_path, "two.step"), tmp_path / "case.yaml", tmp_path / "page.html"
    case.write_text(json.dumps(pulled({"file": "two.step", "size": 7})))
    command("view", part, case, "--html", page)
    assert all(text in page.read_text("utf-8") for text in ("12 faces", "force (200", "tie solid1+solid2"))
    assert "has no fields" in command("view", part, case, "--field", "von_mises", "--html", page, status=2)
    case.write_text(json.dumps(pulled("two.step", loads=[{"near": [40, 5, 5], "force": [1, 0]}])))
    assert "loads.0.force" in command("view", part, case, "--html", page, status=2)
    assert "is none" in command("view", folder, case, "--html", page, status=2)
