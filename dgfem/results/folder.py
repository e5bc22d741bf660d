"""Writing a result folder so that a failure leaves the earlier one as it was."""

import dataclasses
import json
import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dgfem.case.loading import dump_case
from dgfem.case.model import FORMAT, Case
from dgfem.errors import InputError

RESULTS = "results.json"


def check_writable(folder: Path) -> None:
    """Raise now, not after the solve, if the folder cannot be made."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        cause = "is not writable" if existing.is_dir() else "is a file"
        raise InputError(f"cannot write results to {folder}: {existing} {cause}; choose another folder with --out")


@contextmanager
def staging(folder: Path, index: str = RESULTS, inputs: Collection[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder. Its files move to `folder` only once all are complete, and the `index` last.

    The files that the earlier index lists and this result lacks are removed, but for this run's `inputs`.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as name:
            yield Path(name)
            written = sorted(names_in(Path(name)), key=lambda file: file == index)
            for stale in _earlier_files(folder / index).intersection(names_in(folder)) - set(written):
                if not any(map((folder / stale).samefile, inputs)):
                    (folder / stale).unlink()
            for file in written:
                (Path(name) / file).replace(folder / file)
    except OSError as error:
        raise InputError(f"cannot write results to {folder}: {error.strerror}; free it, or choose another") from None


def names_in(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if path.is_file())


def _earlier_files(index: Path) -> set[str]:
    try:
        return set(json.loads(index.read_bytes())["files"])
    except (OSError, ValueError, LookupError, TypeError):
        return set()


def write_results(stage: Path, result: object) -> None:
    """Write `results.json` from a dataclass. It also lists the other files."""
    content = {key: value for key, value in _content(result).items() if value != {}}
    files = names_in(stage)
    text = json.dumps({"format": FORMAT, **content, "files": files}, default=_content, indent=2, ensure_ascii=False)
    (stage / RESULTS).write_text(text + "\n", encoding="utf-8")


def _content(record: Any) -> dict[str, Any]:
    """Leave out what does not apply, and the large arrays, which are also kept out of a record's `repr`."""
    values = {field.name: getattr(record, field.name) for field in dataclasses.fields(record) if field.repr}
    return {name: value for name, value in values.items() if value is not None}


def write_resolved(stage: Path, case: Case, case_folder: Path) -> None:
    """Write the case with its mesh path as seen from the result folder."""
    mesh = case.mesh
    if mesh.file:
        path = Path(os.path.relpath((case_folder / mesh.file).resolve(), stage.parent.resolve()))
        mesh = mesh.model_copy(update={"file": path.as_posix()})
    (stage / "resolved.yaml").write_text(dump_case(case.model_copy(update={"mesh": mesh})), encoding="utf-8")
