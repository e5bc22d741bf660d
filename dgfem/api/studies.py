"""Running a study."""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dgfem.errors import InputError
from dgfem.io.meshes.formats.gmsh_writing import write_gmsh
from dgfem.io.meshes.objects import SAVED_NAME, take_mesh_object
from dgfem.mesh.checking import check_mesh
from dgfem.pipeline.cases import CaseInput
from dgfem.study import running
from dgfem.study.rows import table_of
from hybridsolve.facade.settings import Device


def run_study(
    case: CaseInput,
    vary: Mapping[str, Iterable[Any]] | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    device: Device = "auto",
) -> list[dict[str, Any]]:
    """Run every combination of the case's `study.vary` and of `vary`, which gives values by dotted key.

    Return the rows of `study.csv`, with None in the empty cells. Files are written only if `out` names a folder.
    """
    if not isinstance(vary, Mapping | None):
        raise InputError("vary: give values by key, as in {'discretization.degree': [1, 2]}")
    variations, (case, mesh) = [_variation(*pair) for pair in (vary or {}).items()], take_mesh_object(case)
    with tempfile.TemporaryDirectory() as scratch:
        if mesh and isinstance(case, Mapping):
            write_gmsh(file := Path(scratch, SAVED_NAME), check_mesh(mesh, mend=False))
            case = {**case, "mesh": {**case["mesh"], "file": str(file)}}
        given = case if isinstance(case, Mapping) else Path(case)
        outcome = running.run_study(given, Path(scratch if out is None else out), device, variations)
        if out is not None:
            running.finish_study(outcome, Path(out))
    heads, *lines = table_of(outcome.rows)
    return [{head: None if cell == "" else cell for head, cell in zip(heads, line, strict=True)} for line in lines]


def _variation(key: str, values: Any) -> str:
    """Return it as `--vary` takes it."""

    def plain(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else os.fspath(value)

    try:
        if not isinstance(values, str | Mapping) and (listed := list(values)):
            return f"{key}={json.dumps(listed, default=plain, ensure_ascii=False)[1:-1]}"
    except TypeError:
        pass
    raise InputError(f"vary: '{key}' needs a list of the values that a case file could give it")
