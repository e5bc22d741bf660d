"""Solving a case."""

import os
from pathlib import Path

from dgfem.api.results import Result
from dgfem.pipeline.cases import CaseInput, execute
from hybridsolve.facade.settings import Device


def run(case: CaseInput, *, out: str | os.PathLike[str] | None = None, device: Device = "auto") -> Result:
    """Solve a case, given as the path of a YAML file or of a deck, or as a mapping of a case file's keys.

    In a mapping, `mesh` or `mesh.file` may be a scikit-fem or meshio mesh.
    The result folder is written only if `out` names one. Raises `InputError` or `SolveFailure`.
    """
    return Result(**vars(execute(case, None if out is None else Path(out), device)))
