"""The manual's examples run, and its generated pages are current."""

import re
import runpy
import shlex
import shutil

import pytest
from typer.testing import CliRunner

import dgfem
from cad_files import has_gmsh
from dgfem.cli.app import app
from dgfem.io.case.loading import load_case
from hybridsolve.backend.choice import missing_gpu
from launcher import needs_mpi, on_ranks
from models import ROOT

EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{language}")
    for page in sorted((ROOT / "docs").glob("*.md"))
    for language, code in re.findall(r"```(yaml|python)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_examples_run(language, code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    if "pyamg" in code:
        pytest.importorskip("pyamg")
    (tmp_path / "example").write_text(code, "utf-8")
    shutil.copy(ROOT / "cases" / "sensor_arm.inp", tmp_path)
    if language == "yaml":
        assert not dgfem.run(tmp_path / "example").warnings
    else:
        runpy.run_path(str(tmp_path / "example"))
        assert capsys.readouterr().out


def text_of(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


FILLET, PIPE = text_of("tutorial").split("\n## ")[1:]
NEEDS_CAD = pytest.mark.skipif(not has_gmsh(), reason="needs the 'cad' extra")
GUIDES = [
    pytest.param(FILLET, id="tutorial-fillet", marks=NEEDS_CAD),
    pytest.param(PIPE, id="tutorial-pipe"),
    *(
        pytest.param(text_of(name), id=name, marks=[needs_mpi] if "$ mpiexec" in text_of(name) else [])
        for name in ["elements", *sorted(page.stem for page in (ROOT / "docs").glob("howto-*.md"))]
    ),
]


def execute(command):
    """Return the exit status, the standard output and the standard error of a command of the manual."""
    match shlex.split(command):
        case ["dgfem", *arguments]:
            done = CliRunner().invoke(app, arguments, catch_exceptions=False)
            return done.exit_code, done.stdout, done.stderr
        case ["mpiexec", "-n", count, "dgfem", *arguments]:
            done = on_ranks(count, "-m", "dgfem", *arguments)
            return done.returncode, done.stdout, done.stderr
    raise AssertionError(f"cannot run {command}")


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_prints_what_it_shows(guide, tmp_path, monkeypatch):
    """Three dots stand for any text, such as times. A command that is shown without output must only succeed."""
    monkeypatch.chdir(tmp_path)
    for name, case in re.findall(r"Save this as `(.*?)`:\s+```yaml\n(.*?)```", guide, re.DOTALL):
        (tmp_path / name).write_text(case, "utf-8")
    transcript = "".join(re.findall(r"```console\n(.*?)```", guide, re.DOTALL))
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", transcript, re.MULTILINE)
    assert any(shown for _, shown in steps)
    for command, shown in steps:
        status, printed, errors = execute(command)
        if "--device gpu" in command and (reason := missing_gpu()):
            assert status == 2
            assert reason in " ".join(errors.split())
            continue
        assert status == 0, errors
        assert "warning" not in errors
        pattern = ".*".join(re.escape(part.strip()) for part in " ".join((shown or "...").split()).split("..."))
        assert re.fullmatch(pattern, " ".join(printed.split())), printed

    copied = "".join(case.read_text("utf-8") for case in tmp_path.glob("*.yaml"))
    if guide is not FILLET:
        assert [quote for quote in quoted_lines(guide) if quote not in copied] == []


def quoted_lines(guide):
    return "".join(re.findall(r"```text\n(.*?)```", guide, re.DOTALL)).splitlines()


def test_the_readme_and_the_tutorial_show_the_shipped_bracket(tmp_path):
    shown = re.search(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    assert shown.splitlines() == quoted_lines(FILLET)
    (tmp_path / "shown.yaml").write_text(shown, "utf-8")
    cases = [load_case(path)[0] for path in (tmp_path / "shown.yaml", ROOT / "cases" / "bracket_cad.yaml")]
    assert cases[0].model_dump(exclude={"mesh"}) == cases[1].model_dump(exclude={"mesh"})


@pytest.fixture(scope="module")
def verification():
    """Each benchmark of the script, by table, and the rows that the page has in that table."""
    script = runpy.run_path(str(ROOT / "docs" / "make_verification.py"))
    page = text_of("verification")
    assert re.findall(r"<!-- table: (.*) -->", page) == list(script["TABLES"])
    lines = {name: script["place_of"](name).search(page)[0].splitlines()[2:] for name in script["TABLES"]}
    return {
        name: (benchmarks, [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[name]])
        for name, benchmarks in script["TABLES"].items()
    }


def test_the_verification_page_lists_the_benchmarks_of_its_script(verification):
    for name, (benchmarks, rows) in verification.items():
        stated = [each.stated() for each in benchmarks]
        assert [row[:4] for row in rows] == stated, f"run python docs/make_verification.py {name}"


@pytest.mark.parametrize("name", ["locking", "heat"])
def test_the_quick_verification_tables_have_todays_values(verification, name):
    for benchmark, row in zip(*verification[name], strict=True):
        values = [float(cell) for cell in benchmark.computed()[::2]]
        assert [float(cell) for cell in row[4::2]] == pytest.approx(values, rel=2e-5)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.stem
)
def test_links_lead_somewhere(page):
    broken = []
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        if not target.is_file() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8")))
    assert {page.name for page in (ROOT / "docs").glob("*.md")} <= listed


def test_the_key_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert generator["PAGE"].read_text("utf-8") == generator["reference"](), "run python docs/make_reference.py"


def test_the_term_that_the_architecture_quotes_is_the_real_one():
    quotes = re.findall(r"```py\n(.*?)```", (ROOT / "docs" / "architecture.md").read_text("utf-8"), re.DOTALL)
    source = (ROOT / "dgfem" / "physics" / "convection.py").read_text("utf-8")
    assert quotes
    assert [quote for quote in quotes if quote not in source] == []
