"""`dgfem report` and `output.report`. Only the tests that ask for `drawing` start the child that draws."""

import base64
import ctypes.util
import hashlib
import io
import json
import re
import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import dgfem
from dgfem.cli.app import app
from dgfem.io.results.folder import Destination
from dgfem.pictures.launch import draw_each
from dgfem.study.rows import Row, write_rows
from dgfem.version import __version__
from models import CASES, MESHES, ROOT

STRIP = {
    "mesh": {"shape": "rectangle", "size": [4, 1], "cells": [4, 1]},
    "model": "plane_stress",
    "materials": [{"E": 1000, "nu": 0, "density": 2}],
    "supports": [{"name": "wall", "boundary": "left", "displacement": [0, 0]}],
}
PULL = [{"boundary": "right", "force": [6, 0]}]
ROLLERS = {"boundary": "bottom", "displacement": {"y": 0}}
REPORTING = {"output": {"report": True}}


class Page(HTMLParser):
    """A report as a browser would take it apart. `rows` has the cells of every table's rows."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.rows, self.text, self._in_cell = [], [], "", False
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data

    def after(self, label):
        return [row[1:] for row in self.rows if row[0] == label]

    @property
    def images(self):
        sources = [attributes["src"] for tag, attributes in self.tags if tag == "img"]
        return [Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))) for source in sources]


@pytest.fixture(autouse=True)
def ordered(monkeypatch, tmp_path):
    """The pictures that were asked for."""
    requests = []

    def refuse(wanted):
        requests.extend(wanted)
        return ["no child was started"] * len(wanted)

    monkeypatch.setattr("dgfem.report.album.draw_each", refuse)
    monkeypatch.chdir(tmp_path)
    return requests


@pytest.fixture
def drawing(ordered, monkeypatch):
    pytest.importorskip("pyvista")
    monkeypatch.setattr("dgfem.report.album.draw_each", draw_each)


def command(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.stderr


def reported(**keys):
    result = dgfem.run(STRIP | REPORTING | keys, out="strip.out", device="cpu")
    return result, Page(Path("strip.out/report.html"))


def case_file(**keys):
    Path("strip.yaml").write_text(json.dumps(STRIP | {"loads": PULL} | keys))
    return "strip.yaml"


def listed(index="strip.out/results.json"):
    return json.loads(Path(index).read_bytes())["files"]


def test_each_load_case_has_its_loads_balance_peak_and_pictures(ordered):
    bend = [{"boundary": "right", "force": [0, -1]}]
    materials = [{"E": 1000.0625, "nu": 0, "yield_strength": 30}]
    result, page = reported(load_cases={"pull": PULL, "bend": bend}, materials=materials, probes={"tip": [4, 0.5]})
    assert page.after("the whole body") == [["E = 1000.0625, nu = 0, yield strength = 30"]]
    assert page.after("wall") == [["left", "u = (0, 0)"]]
    assert page.after("right") == [["force (6, 0)"], ["force (0, -1)"]]
    assert page.after("Applied loads") == [["6", "0", "-3"], ["0", "-1", "-4"]]
    assert page.after("Reaction wall") == [["-6", "0", "3"], ["0", "1", "4"]]
    assert np.abs(np.array(page.after("Sum"), float)).max() < 1e-8
    peaks = [float(text.split()[0]) for (text,) in page.after("Max von Mises")]
    assert peaks == pytest.approx([6, result.load_cases["bend"].max_von_mises] * 2, rel=1e-5)
    assert page.after("Safety factor")[0][0].startswith("5 at")
    assert page.after("tip")[0] == ["(4, 0.5)", f"({24 / 1000.0625:.6g}, 0)", "6"]
    assert page.after("0.9 to 1")[0][:2] == ["4", "100.0 %"]
    drawn = {(own.subject.load_case, own.options.field, own.subject.vtu.name) for own in ordered}
    assert {("bend", "von_mises", "solution.bend.vtu"), ("pull", "von_mises", "solution.pull.vtu")} < drawn
    assert [own.subject.load_case for own in ordered if own.options.field == "mesh"] == ["pull", "bend"]


def test_a_singular_peak_and_every_warning_are_shown():
    _, page = reported(loads=[{"point": [4, 0], "force": [1e6, 0]}], supports=[*STRIP["supports"], ROLLERS])
    assert "singular, under a point load" in page.after("Max von Mises")[0][0]
    stored = json.loads(Path("strip.out/results.json").read_bytes())["warnings"]
    assert stored
    assert all(warning in page.text for warning in stored)


def test_modes_have_their_effective_masses(ordered):
    result, page = reported(problem="vibration", eigen={"count": 3})
    rows = np.array([[cell.removesuffix(" %") for cell in page.after(mode)[0]] for mode in "123"], float)
    assert rows[:, 0] == pytest.approx(result.frequencies, rel=1e-6)
    assert rows[:, 2:4] == pytest.approx(100 * np.array(result.effective_masses) / 8, abs=0.051)
    assert rows[-1, 4:] == pytest.approx(100 * np.array(result.effective_mass_share), abs=0.051)
    assert [own.options.field for own in ordered] == ["mesh", "mode_1", "mode_2", "mode_3"]


def test_buckling_names_the_load_case_that_governs():
    pushes = {name: [{"boundary": "right", "force": [-size, 0]}] for name, size in (("light", 1), ("heavy", 2))}
    result, page = reported(problem="buckling", load_cases=pushes, eigen={"count": 1})
    assert page.after("Lowest load factor") == [[f"{result.load_factors[0]:.7g}, in load case heavy"]]
    assert float(page.after("light")[0][0]) == pytest.approx(2 * result.load_factors[0], rel=1e-5)


def test_heat_flows_through_a_tie():
    left = {"shape": "rectangle", "cells": [1, 2]}
    conditions = [{"boundary": "a.left", "temperature": 100}, {"boundary": "b.right", "temperature": 20}]
    _, page = reported(
        problem="heat",
        mesh={"parts": {"a": left, "b": left | {"cells": [1, 3], "translate": [1, 0]}}},
        ties=[{"between": ["a.right", "b.left"], "name": "joint"}],
        materials=[{"conductivity": 3}],
        heat={"conditions": conditions},
        supports=[],
    )
    assert page.after("a.left") == [["a.left", "temperature 100"], ["120"]]
    assert page.after("b.right")[1] == ["-120"]
    assert page.after("joint")[0] == ["a.right and b.left", "bonded", "auto"]
    assert page.after("joint")[1] in (["1", "120"], ["1", "-120"])


def test_an_adapted_mesh_has_its_convergence():
    accuracy = {"tolerance": 0.01, "refine": "h", "max_unknowns": 300}
    result, page = reported(loads=[{"boundary": "right", "force": [0, -0.1]}], accuracy=accuracy)
    assert result.cells > 4
    assert page.after("Cells")[0][0].endswith(f"at the start; {result.cells} after adaptation")
    assert page.after(str(len(result.accuracy.steps)))[0][0] == f"{result.unknowns:,}"
    assert page.after("Tolerance")[0][0].startswith("NOT reached")
    assert [image.size for image in page.images] == [Image.open("strip.out/convergence.png").size]


def test_a_deck_has_each_step_and_the_checksums_of_its_includes(ordered):
    model, mark, steps = (CASES / "sensor_arm.inp").read_text().partition("*STEP")
    Path("model.inc").write_text(model)
    Path("old.inc").write_text("not read")
    Path("arm.inp").write_text(f"** *INCLUDE, INPUT=old.inc\n*Include, input=model.inc\n{mark}{steps}")
    command("run", "arm.inp", "--set", "output.report=true", "--device", "cpu")
    results, page = json.loads(Path("arm.out/results.json").read_bytes()), Page(Path("arm.out/report.html"))
    assert list(results["inputs"]) == ["../arm.inp", "../model.inc"]
    assert all(title in page.text for title in ("Load case step1", "Load case step2", "Modes (step3)"))
    assert page.after("Lowest frequency") == [[f"{results['steps']['step3']['frequencies'][0]:.7g}"]]
    files = {own.options.field: own.subject.vtu.name for own in ordered}
    assert (files["von_mises"], files["mode_4"]) == ("solution.step2.vtu", "solution.step3.vtu")
    Path("model.inc").write_text(f"** edited\n{model}")
    assert "the model is not drawn" in command("report", "arm.out")


def test_names_stay_text():
    name = '</td><script>alert("x")</script><img src=x onerror=alert(1)>&amp;\u202e\x1b'
    case = STRIP | REPORTING | {"load_cases": {"&lt;b&gt; $x": PULL}, "probes": {name: [1, 0.5]}}
    case |= {"supports": [STRIP["supports"][0] | {"name": name}], "peaks": {name: {"boundary": "top"}}}
    dgfem.run(case, out=(folder := Path("&lt;i&gt; '.out")), device="cpu")
    page, shown = Page(folder / "report.html"), name.replace("\u202e\x1b", r"\u202e\x1b")
    assert len(page.after(shown)) == 4  # the support, the peak, and the probe's motion and stress
    assert page.after(f"Reaction {shown}")
    assert "Load case &lt;b&gt; $x" in page.text
    assert page.text.startswith("\n&lt;i&gt; '")
    assert not {"script", "img", "b", "i"} & {tag for tag, _ in page.tags}
    assert not re.search("[\u202e\x1b]", page.text)


def test_inputs_are_recorded_and_a_change_or_a_loss_is_told(ordered):
    mesh = Path(shutil.copy(ROOT / "tests/outputs/format_1/strip.msh", "."))
    case = Path(shutil.copy(ROOT / "tests/outputs/format_1/strip.yaml", "."))
    command("run", case, "--set", "eigen.count=2", "--device", "cpu")
    results = json.loads(Path("strip.out/results.json").read_bytes())
    sums = {f"../{file}": hashlib.sha256(file.read_bytes()).hexdigest() for file in (case, mesh)}
    assert (results["version"], results["inputs"], results["overrides"]) == (__version__, sums, ["eigen.count=2"])
    assert "input" not in command("report", "strip.out")
    page = Page(Path("strip.out/report.html"))
    assert [page.after(name + checksum) for name, checksum in sums.items()] == [[["unchanged"]]] * 2
    assert page.after("Changes to the case") == [["--set eigen.count=2"]]

    ordered.clear()
    mesh.write_text(mesh.read_text() + "\n")
    case.unlink()
    said, page = command("report", "strip.out"), Page(Path("strip.out/report.html"))
    assert "warning: the input ../strip.msh has changed" in said
    assert [page.after(name + checksum) for name, checksum in sums.items()] == [[["missing"]], [["changed"]]]
    assert [own.options.field for own in ordered] == ["mode_1", "mode_2"], "another mesh would be drawn"


def test_a_table_of_nodes_is_an_input():
    shutil.copy(CASES / "sensor_arm.inp", ".")
    Path("push.csv").write_text("5,2,1.5\n6,2,2.5\n")
    keys = {"mesh": {"file": "sensor_arm.inp", "as_deck": True}, "discretization": {"method": "continuous"}}
    keys |= {"supports": [{"boundary": "WALL", "displacement": [0, 0, 0]}], "loads": [{"nodal_force": "push.csv"}]}
    result, page = reported(model=None, **keys)
    assert list(result.inputs) == ["../sensor_arm.inp", "../push.csv"]
    assert page.after("2 nodes") == [["nodal force: 1.5 to 2.5 in direction 2, 4 in all"]]


@pytest.mark.parametrize(
    ("name", "label", "cells"),
    [
        ("block", "Reaction left", ["-1", "0", "0"]),
        ("strip", "1", ["1.124003", "2e-07"]),
        ("degrees", "2", ["2", "ok"]),
    ],
)
def test_a_folder_of_an_earlier_version_says_what_it_did_not_record(name, label, cells):
    folder = shutil.copytree(ROOT / "tests/outputs/format_1", Path("old")) / name
    before = json.loads((index := next(folder.glob("*.json"))).read_bytes())
    assert "did not record its version" in command("report", folder)
    page = Page(folder / "report.html")
    assert page.after(label)[0] == cells
    assert page.after("Solved by") == page.after("Input files") == [["not recorded"]]
    assert json.loads(index.read_bytes()) == before | {"files": sorted([*before["files"], "report.html"])}


def test_the_next_run_removes_the_report():
    command("run", case_file())
    command("report", "strip.out")
    command("report", "strip.out")
    assert listed().count("report.html") == 1
    command("run", case_file())
    assert {path.name for path in Path("strip.out").iterdir()} == {"results.json", "resolved.yaml", "solution.vtu"}


def test_a_users_own_report_is_never_replaced():
    command("run", case_file())
    (mine := Path("strip.out/report.html")).write_text("mine")
    before = Path("strip.out/results.json").read_bytes()
    assert "is not of this result; move it" in command("report", "strip.out", status=2)
    assert "report.html is there" in command("run", case_file(**REPORTING), status=2)
    assert "report.html is there" in command("study", "strip.yaml", "--vary", "mesh.refine=0", status=2)
    assert (mine.read_text(), Path("strip.out/results.json").read_bytes()) == ("mine", before)


def test_a_report_is_not_added_to_a_later_result():
    command("run", case_file())
    index = Path("strip.out/results.json").read_bytes()
    command("run", case_file(thickness=2))
    with pytest.raises(dgfem.InputError, match="changed the result meanwhile"):
        Destination(Path("strip.out"), "run").add("report.html", b"stale", index)
    assert sorted(path.name for path in Path("strip.out").iterdir()) == sorted([*listed(), "results.json"])


def test_a_study_has_its_table_and_plots_beside_a_run():
    command("study", case_file(**REPORTING), "--vary", "materials.0.E=1000,2000,-1", "--device", "cpu")
    page, files = Page(Path("strip.out/report.html")), listed("strip.out/study.json")
    energies = next(index for index, row in enumerate(page.rows) if "strain_energy" in row)
    column = page.rows[energies].index("strain_energy")
    assert [row[column] for row in page.rows[energies + 1 : energies + 3]] == ["0.072", "0.036"]
    assert page.after("3") == [["-1", "refused"]]
    assert "run 3: materials.0.E: must be greater than 0" in page.text
    assert len(page.images) == sum(name.endswith(".png") for name in files) > 0
    assert hashlib.sha256(Path("strip.yaml").read_bytes()).hexdigest() in page.text
    command("run", "strip.yaml")
    command("report", "strip.out")
    assert ("report.html" in listed("strip.out/study.json"), "report.run.html" in listed()) == (True, True)
    assert "Finite-element study" in Page(Path("strip.out/report.html")).text


def test_an_interrupted_study_reports_no_row_of_an_earlier_one():
    Path("out").mkdir()
    write_rows(Path("out"), [Row({"mesh.refine": 1})], spare=[Row({"mesh.refine": 5})])
    command("report", "out")
    assert Page(Path("out/report.html")).after("mesh.refine") == [["1"]]


def test_what_is_no_result_gets_one_message():
    assert "is not a result folder" in command("report", "nowhere", status=2)
    command("run", case_file())
    index = Path("strip.out/results.json")
    index.write_text(index.read_text().replace('"strain_energy"', '"energy"'))
    assert re.fullmatch("error: .*results.json is unreadable.*\n", command("report", "strip.out", status=2))
    assert not Path("strip.out/report.html").exists()


def test_fields_that_were_not_stored_are_not_drawn(ordered):
    result, page = reported(loads=PULL, output={"report": True, "fields": ["displacement"]})
    assert [own.options.field for own in ordered] == ["mesh", "displacement"]
    assert "add them to output.fields" in result.warnings[0]
    assert result.warnings[0] in page.text


@pytest.mark.usefixtures("drawing")
def test_the_pictures_are_inside_the_file():
    result, page = reported(loads=[{"boundary": "right", "force": [0, -0.1]}])
    if any("OpenGL" in warning for warning in result.warnings):
        pytest.skip("there is no GL library")
    assert not result.warnings
    coloured = [(np.ptp(np.asarray(image), axis=2) > 60).mean() for image in page.images]
    assert len(coloured) == 4
    assert coloured[0] > 1e-3, "the supports and the load"
    assert min(coloured[1:]) > 0.05
    links = [value for _, attributes in page.tags for key, value in attributes.items() if key in ("src", "href")]
    assert all(link.startswith(("data:image/png", "#")) for link in links)


@pytest.mark.skipif(sys.platform != "linux" or bool(ctypes.util.find_library("OSMesa")), reason="GL stays on")
@pytest.mark.usefixtures("drawing")
def test_without_gl_it_is_written_and_says_what_it_lacks(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", "missing.json")
    result, page = reported(loads=PULL)
    (warning,) = result.warnings
    assert re.match("pictures are missing: drawing needs an OpenGL library.*apt install", warning)
    assert warning in page.text
    assert (page.images, page.text.count("Picture missing"), page.after("Applied loads")) == ([], 4, [["6", "0", "-3"]])


def test_the_other_files_of_a_tetgen_mesh_have_checksums_too():
    case = {"problem": "laplace_eigen", "mesh": str(MESHES / "exports" / "bar.ele"), "eigen": {"count": 1}}
    assert sorted(name.rpartition("/")[2] for name in dgfem.run(case).inputs) == ["bar.ele", "bar.face", "bar.node"]
