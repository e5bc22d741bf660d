"""Writing the case file that does what a deck does."""

import shutil
from pathlib import Path

from dgfem.analysis.progress import Stages
from dgfem.errors import InputError
from dgfem.io.case.file_kinds import is_deck
from dgfem.io.case.loading import dump, load, load_case
from dgfem.io.case.model import Case
from dgfem.io.decks.analyses import DeckAnalyses
from dgfem.io.results.folder import names_in, seen_from
from dgfem.io.results.replacing import new_stage
from dgfem.pipeline.planning import prepare


def convert(deck: Path, target: Path, step: int | None) -> tuple[list[Path], list[str]]:
    """Return the files written, and the warnings. No file is overwritten that differs."""
    if deck.is_file() and not is_deck(deck):
        raise InputError(f"{deck} is no CalculiX or Abaqus deck; name an .inp file")
    analyses = DeckAnalyses(deck)
    analysis = analyses.one(step)
    case, source = load(Case, analysis.source, ())
    with source.placing_errors():
        warnings = prepare(case, source, "cpu", Stages(), analyses.raw_mesh(case)).problem.space.mesh.warnings
    keys = analysis.source.document
    keys["mesh"]["file"] = seen_from(target.parent, deck)
    try:
        with new_stage(target.parent) as stage:
            (stage / target.name).write_text(dump(keys, stage / target.name), encoding="utf-8")
            _check_readable(stage / target.name)
            written = [target.parent / name for name in names_in(stage)]
            for file in (
                own for own in written if own.exists() and own.read_bytes() != (stage / own.name).read_bytes()
            ):
                raise InputError(f"{file} exists and differs; move it, or name another case file")
            for file in written:
                shutil.move(stage / file.name, file)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}; choose another place") from None
    return written, warnings


def _check_readable(case: Path) -> None:
    try:
        load_case(case)
    except InputError as error:
        raise InputError(
            f"a case cannot hold this deck's many distinct values ({error.args[0]}); run the deck"
        ) from None
