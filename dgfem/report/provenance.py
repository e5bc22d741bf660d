"""What a result was made from: the version, the checksums of the input files, and the changes by `--set`."""

import hashlib
import mmap
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from dgfem.io.case.loading import Source
from dgfem.io.case.model import Case
from dgfem.io.case.tables import Table
from dgfem.io.results.folder import seen_from
from dgfem.version import __version__

NAMED_FILES = {
    (".inp",): rb'\*(?:\*.*|.*?(?i:INPUT) *= *"?([^,"\n]+))',  # a comment gives an empty name
    (".bdf", ".nas", ".dat", ".fem"): rb"'([^'\n]+)'",
    (".xdmf", ".xmf"): rb">\s*([^<>:\n]{1,255})(?::/|\s*</DataItem)",
}
"""How a file names those that hold the rest of it. Each pattern starts with a rare character, which keeps it quick."""


class Provenance:
    """A thread takes the checksums from the start, so they cost a run no time, and an edit during the solve shows."""

    def __init__(self, cases: Iterable[Case], source: Source, overrides: Sequence[str], has_mesh_files: bool = True):
        files = [source.path] if source.path else []
        for case in cases:
            names = [*(case.mesh.files if has_mesh_files else []), *_table_files(case.model_dump(), source.document)]
            files += [source.folder / name for name in names]
        pool = ThreadPoolExecutor(1)
        self._checksums, self._overrides = pool.submit(_checksums, files), list(overrides)
        pool.shutdown(wait=False)

    def entries(self, folder: Path | None) -> dict[str, Any]:
        """Return the entries of a result, with paths as seen from its folder, or else from the working one."""
        inputs = {seen_from(folder or Path(), path): checksum for path, checksum in self._checksums.result().items()}
        return {"version": __version__, "inputs": inputs, "overrides": self._overrides or None}


def input_states(folder: Path, inputs: Mapping[str, str]) -> dict[str, str]:
    """Return for each recorded input whether it is now `unchanged`, `changed` or `missing`."""
    now = {name: _read(folder / name)[0] for name in inputs}
    return {
        name: "missing" if not own else "changed" if own != inputs[name] else "unchanged" for name, own in now.items()
    }


def _checksums(files: list[Path]) -> dict[Path, str]:
    found: dict[Path, str] = {}

    def add(path: Path, first: Path) -> None:
        if not os.path.isfile(path) or (real := Path(os.path.realpath(path))) in found:
            return
        pattern = next((own for suffixes, own in NAMED_FILES.items() if first.suffix.lower() in suffixes), None)
        checksum, names = _read(path, None if path.suffix.lower() in (".h5", ".hdf5") else pattern)
        if checksum:
            found[real] = checksum
        for name in names:
            add(first.parent / name if os.path.isfile(first.parent / name) else path.parent / name, first)

    for file in files:
        add(file, file)
    return found


def _read(path: Path, pattern: bytes | None = None) -> tuple[str | None, list[str]]:
    """Return a file's SHA-256 and the names in it. A pipe has none, for it can be read only once."""
    with suppress(OSError):
        if os.path.isfile(path):
            with path.open("rb") as file:
                checksum, names = hashlib.file_digest(file, "sha256").hexdigest(), []
                if pattern and file.tell():
                    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                        names = re.findall(pattern, content)
            return checksum, [name.decode(errors="replace").strip().replace("\\", "/") for name in names]
    return None, []


def _table_files(keys: Any, given: Any) -> Iterator[str]:
    """Yield the names that a case's own text has where its validated `keys` have tables."""
    if isinstance(keys, Table) and isinstance(given, str):
        yield given
    elif isinstance(keys, dict) and isinstance(given, Mapping):
        for name, value in given.items():
            yield from _table_files(keys.get(str(name)), value)
    elif isinstance(keys, list) and isinstance(given, list):
        for pair in zip(keys, given, strict=False):
            yield from _table_files(*pair)
