"""The manual's examples run, and its key reference is current."""

import re
import runpy
import shlex
import shutil

import pytest
from typer.testing import CliRunner

import dgfem
from dgfem.cli.app import app
from models import ROOT

EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{language}")
    for page in sorted((ROOT / "docs").glob("*.md"))
    for language, code in re.findall(r"```(yaml|python)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_examples_run(language, code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    (tmp_path / "example").write_text(code, "utf-8")
    shutil.copy(ROOT / "cases" / "sensor_arm.inp", tmp_path)
    if language == "yaml":
        assert not dgfem.run(tmp_path / "example").warnings
    else:
        runpy.run_path(str(tmp_path / "example"))
        assert capsys.readouterr().out


def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch):
    """Three dots stand for any text, such as times."""
    page = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pipe.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    examples = re.findall(r"```console\n\$ dgfem (.*?)\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 3
    for command, shown in examples:
        printed = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False).stdout
        pattern = ".*".join(re.escape(part.strip()) for part in " ".join(shown.split()).split("..."))
        assert re.fullmatch(pattern, " ".join(printed.split())), printed


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.is_file(), (page.name, file)
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], page.name


def test_the_key_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert generator["PAGE"].read_text("utf-8") == generator["reference"](), "run python docs/make_reference.py"


def test_the_term_that_the_architecture_quotes_is_the_real_one():
    quotes = re.findall(r"```py\n(.*?)```", (ROOT / "docs" / "architecture.md").read_text("utf-8"), re.DOTALL)
    source = (ROOT / "dgfem" / "physics" / "convection.py").read_text("utf-8")
    assert quotes
    assert [quote for quote in quotes if quote not in source] == []
