"""The manual's examples run, and its key reference is current."""

import re
import runpy

import pytest

import dgfem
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
    if language == "yaml":
        assert not dgfem.run(tmp_path / "example").warnings
    else:
        runpy.run_path(str(tmp_path / "example"))
        assert capsys.readouterr().out


def test_the_key_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert generator["PAGE"].read_text("utf-8") == generator["reference"](), "run python docs/make_reference.py"
