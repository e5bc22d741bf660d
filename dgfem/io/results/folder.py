"""The result folder: whose files it holds, and writing it so that it changes whole or not at all."""

import dataclasses
import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, TypeAlias

from dgfem.errors import InputError, Key
from dgfem.io.case.loading import dump_case
from dgfem.io.case.model import FORMAT, Case
from dgfem.io.results.replacing import await_turn, clear_leftovers, new_stage, put_in_place

RESULTS, RESOLVED, REPORT = "results.json", "resolved.yaml", "report.html"
Command: TypeAlias = Literal["run", "solve", "eig", "study"]


def default_folder(given: Path, command: Command) -> Path:
    """Return the folder named after an input file, or another if that holds the result of another command."""
    stem = Path(given.name.removesuffix(".gz")).stem
    usual = given.parent / f"{stem}.out"
    return usual if author_of(usual / RESULTS) in (None, command) else given.parent / f"{stem}.{command}.out"


def report_name(folder: Path, command: Command) -> str:
    """A run and a study may share a folder. The report that comes second then has its command in its name."""
    other = folder / (RESULTS if command == "study" else "study.json")
    return REPORT.replace(".", f".{command}.") if REPORT in _read_index(other)[1] else REPORT


def author_of(index: Path) -> Command | None:
    """Return the command that wrote this file, which lists the other files of its result."""
    return _read_index(index)[0]


def _read_index(index: Path) -> tuple[Command | None, list[str]]:
    content: Any = None
    with suppress(OSError, ValueError, RecursionError):
        content = json.loads(index.read_bytes()) if index.is_file() else None
    command: Command
    match content:
        case {"format": int(), "files": list(files), "rows": list()}:
            command = "study"
        case {"format": int(), "files": list(files), "solver": dict(), "timings": dict(), "unknowns": int()}:
            command = "run" if "cells" in content else "eig" if "eigenvalues" in content else "solve"
        case _:
            return None, []
    return command, [name for name in files if isinstance(name, str) and name == Path(name).name]


@dataclasses.dataclass(frozen=True)
class Destination:
    """Where a command writes. It replaces only what the earlier `index` lists, and none of its `inputs`."""

    folder: Path
    command: Command
    index: str = RESULTS
    inputs: Collection[Path] = ()

    def check(self, names: Collection[str]) -> None:
        """Raise now, not after the solve, if these files and the index cannot be written."""
        folder = self.folder
        existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
        with self._explaining_errors():
            if not existing.is_dir() or not os.access(existing, os.W_OK):
                raise self._refusal(f"{existing} {'is not writable' if existing.is_dir() else 'is a file'}")
            for name in names:
                os.fsencode(name)
            clear_leftovers(folder)
            try:
                self._replaced_by(names)
            except (InputError, FileNotFoundError):  # another run may be moving its files just now
                with new_stage(folder) as stage:
                    await_turn(stage)
                    self._replaced_by(names)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield a folder to write into. Its files replace the earlier result once all are complete.

        An input that was part of the earlier result becomes part of this one.
        """
        with self._explaining_errors():
            self.folder.mkdir(parents=True, exist_ok=True)
            with new_stage(self.folder) as stage:
                kept = [name for name in self._earlier_files() if _is_among(self.folder / name, self.inputs)]
                for name in kept:
                    shutil.copy2(self.folder / name, stage / name)
                yield stage
                names = sorted(names_in(stage), key=lambda name: name == self.index)
                put_in_place(stage, names, lambda: self._replaced_by(set(names) - set(kept)))

    def add(self, name: str, content: bytes, index: bytes) -> None:
        """Add a file to the result, and list it. It was made from this content of the index, which must still hold."""
        path, record = self.folder / name, json.loads(index)

        def replaced() -> list[str]:
            if (self.folder / self.index).read_bytes() != index:
                raise InputError(f"cannot write {path}: another command has changed the result meanwhile; try again")
            self.check_addition(name)
            return [name] * os.path.lexists(path) + [self.index]

        try:
            with new_stage(self.folder) as stage:
                (stage / name).write_bytes(content)
                write_index(stage / self.index, record | {"files": sorted({*record["files"], name})})
                put_in_place(stage, [name, self.index], replaced)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}; free the folder, or work on a copy") from None

    def check_addition(self, name: str) -> None:
        if os.path.lexists(path := self.folder / name) and name not in self._earlier_files():
            raise InputError(f"cannot write {path}: a file of that name is there, and is not of this result; move it")

    def _earlier_files(self) -> list[str]:
        command, names = _read_index(self.folder / self.index)
        replaced = command == self.command or (command in ("solve", "eig") and self.index == RESULTS)
        listed = dict.fromkeys([*names, self.index] if replaced else [])
        return [name for name in listed if os.path.isfile(self.folder / name)]

    def _replaced_by(self, names: Collection[str]) -> list[str]:
        """Return the files of the earlier result, or raise if a new file would take the place of any other."""
        earlier = self._earlier_files()
        for name in (self.index, *sorted(names)):
            if _is_among(path := self.folder / name, self.inputs):
                raise self._refusal(f"the result would replace the input {path}")
            if os.path.lexists(path) and not _is_among(path, [self.folder / name for name in earlier]):
                if other := author_of(path):
                    raise self._refusal(f"it holds the result of 'dgfem {other}'")
                raise self._refusal(
                    f"{name} is there, and is not from an earlier 'dgfem {self.command}'", "move it, or "
                )
        return earlier

    def _refusal(self, cause: str, remedy: str = "") -> InputError:
        return InputError(f"cannot write results to {self.folder}: {cause}; {remedy}choose another folder with --out")

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._refusal(error.strerror or str(error), "free it, or ") from None
        except UnicodeEncodeError as error:
            cause = f"file names are in {error.encoding} here, which cannot hold '{error.object}'"
            raise InputError(f"cannot write results to {self.folder}: {cause}; set PYTHONUTF8=1") from None


def _is_among(path: Path, others: Collection[Path]) -> bool:
    """Two names may be one file, through a link or where the file system ignores case."""
    return os.path.exists(path) and any(os.path.exists(other) and path.samefile(other) for other in others)


def names_in(stage: Path) -> list[str]:
    return sorted(path.name for path in stage.iterdir() if path.is_file() and not path.name.startswith("."))


def write_results(stage: Path, result: object, index: str = RESULTS) -> None:
    """Write `results.json` from a dataclass. It also lists the other files."""
    content = {key: value for key, value in content_of(result).items() if value != {}}
    write_index(stage / index, {"format": FORMAT, **content, "files": names_in(stage)})


def write_index(path: Path, content: dict[str, Any]) -> None:
    text = json.dumps(content, default=content_of, indent=2, ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def content_of(record: Any) -> dict[str, Any]:
    """Leave out what does not apply, and the large arrays, which are also kept out of a record's `repr`."""
    values = {field.name: getattr(record, field.name) for field in dataclasses.fields(record) if field.repr}
    return {name: value for name, value in values.items() if value is not None}


def seen_from(folder: Path, path: Path) -> str:
    path = path.resolve()
    with suppress(ValueError):  # no relative path leads to another Windows drive
        path = Path(os.path.relpath(path, folder.resolve()))
    return path.as_posix()


def write_resolved(stage: Path, case: Case, case_folder: Path, saved: dict[Key, str], name: str = RESOLVED) -> None:
    """Write the case with its mesh paths as seen from the result folder, which holds the `saved` meshes itself."""
    given = {key: case_folder / part.file for key, part in case.mesh.by_key.items() if part.file}
    files = {key: saved.get(key) or seen_from(stage.parent, path) for key, path in given.items()}
    mesh = case.mesh.with_files(files)
    (stage / name).write_text(dump_case(case.model_copy(update={"mesh": mesh}), stage / name), encoding="utf-8")
