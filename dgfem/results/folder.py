"""Writing a result folder so that a failure leaves the earlier one as it was."""

import dataclasses
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dgfem.analysis.result import Result
from dgfem.case.loading import dump_case
from dgfem.case.model import FORMAT, Case, SolverChoice
from dgfem.errors import InputError
from hybridsolve.settings import Settings

OPTIONAL_FILES = ("solution.vtu", "A.mtx", "b.mtx")
RESULTS = "results.json"


def check_writable(folder: Path) -> None:
    """Raise now, not after the solve, if the folder cannot be made."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        cause = "is not writable" if existing.is_dir() else "is a file"
        raise InputError(f"cannot write results to {folder}: {existing} {cause}; choose another folder with --out")


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yield an empty folder. Its files move to `folder` only once all are complete, and `results.json` last.

    Files of the earlier result that this one lacks are removed; any other file stays.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as name:
            yield Path(name)
            written = sorted((path.name for path in Path(name).iterdir()), key=lambda file: file == RESULTS)
            for stale in _earlier_files(folder) - set(written):
                (folder / stale).unlink(missing_ok=True)
            for file in written:
                (Path(name) / file).replace(folder / file)
    except OSError as error:
        raise InputError(f"cannot write results to {folder}: {error.strerror}; free it, or choose another") from None


def _earlier_files(folder: Path) -> set[str]:
    try:
        return set(json.loads((folder / RESULTS).read_bytes())["files"]) & set(OPTIONAL_FILES)
    except (OSError, ValueError, LookupError, TypeError):
        return set()


def write_results(stage: Path, result: Result) -> None:
    """Write `results.json`, which also lists the other files."""
    load_cases = {
        name: {key: value for key, value in vars(load_case).items() if key != "fields" and value is not None}
        for name, load_case in result.load_cases.items()
    }
    files = sorted(path.name for path in stage.iterdir())
    content = {"format": FORMAT, **vars(result), "load_cases": load_cases, "files": files}
    text = json.dumps(content, default=dataclasses.asdict, indent=2, ensure_ascii=False)
    (stage / RESULTS).write_text(text + "\n", encoding="utf-8")


def write_resolved(stage: Path, case: Case, case_folder: Path, settings: Settings) -> None:
    """Write the case with the solver's choices, and with its mesh path as seen from the result folder."""
    solver = SolverChoice.model_validate(vars(settings) | {"max_iterations": settings.max_iterations or "auto"})
    mesh = case.mesh
    if mesh.file:
        path = Path(os.path.relpath((case_folder / mesh.file).resolve(), stage.parent.resolve()))
        mesh = mesh.model_copy(update={"file": path.as_posix()})
    text = dump_case(case.model_copy(update={"mesh": mesh, "solver": solver}))
    (stage / "resolved.yaml").write_text(text, encoding="utf-8")
