"""From a result folder to a file of another format."""

import json
from pathlib import Path

from dgfem.errors import InputError
from dgfem.io.results.exporting import export_fields
from dgfem.io.results.folder import RESULTS
from dgfem.pictures.request import Subject


def export_result(folder: Path, file: Path, load_case: str | None) -> tuple[list[Path], list[str]]:
    """Return the files written, and the warnings."""
    subject, content = Subject.read(folder, load_case), json.loads((folder / RESULTS).read_bytes())
    if not subject.vtu:
        raise InputError(f"{folder} holds no fields; run the case again with --set output.fields=true")
    kept = [folder / name for name in (*content["files"], *subject.case.mesh.files)]
    if file.exists() and any(path.exists() and path.samefile(file) for path in kept):
        raise InputError(f"cannot write {file}: it is part of this result, or its mesh; choose another name")
    written, warnings = export_fields(subject.vtu, file)
    if load_case is None and len(names := list(content.get("steps") or content.get("load_cases", ()))) > 1:
        name = content.get("governing_load_case", names[0])
        warnings.append(f"these are the fields of '{name}' alone; --load-case chooses among {', '.join(names)}")
    return written, warnings
