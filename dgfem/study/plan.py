"""Which runs a study has."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dgfem.errors import InputError
from dgfem.io.case.loading import Source, load, parse_values
from dgfem.io.case.model import Case, Study

MOST_RUNS = 1000


class _StudySection(BaseModel):
    """The rest of the case need only be valid once the varied keys are in it."""

    study: Study | None = None


@dataclass(frozen=True, eq=False)
class Run:
    """One combination. If that gives no valid case, `case` is the reason."""

    values: dict[str, Any]
    case: Case | InputError


def plan_study(
    path: Path | Mapping[str, Any], variations: Sequence[str], overrides: Sequence[str]
) -> tuple[list[Run], Source]:
    """Return the runs, with the last key varying fastest.

    `--vary` adds a key to those of the file, or replaces its values. `--set` takes a key out of the file's.
    """
    section, source = load(_StudySection, path, overrides)
    fixed = {override.partition("=")[0].strip() for override in overrides}
    vary = {key: values for key, values in (section.study.vary if section.study else {}).items() if key not in fixed}
    vary |= dict(map(parse_values, variations))
    if not vary:
        raise InputError("nothing is varied; add --vary KEY=A,B,C, or 'study: {vary: {KEY: [A, B, C]}}' to the case")
    if (count := math.prod(map(len, vary.values()))) > MOST_RUNS:
        raise InputError(f"the study has {count:,} runs, and the limit is {MOST_RUNS:,}; vary fewer keys or values")
    runs = []
    for combination in itertools.product(*vary.values()):
        values = dict(zip(vary, combination, strict=True))
        try:
            runs.append(Run(values, load(Case, source, overrides, values)[0]))
        except InputError as error:
            runs.append(Run(values, error))
    if isinstance(first := runs[0].case, InputError) and not any(isinstance(run.case, Case) for run in runs):
        raise first
    return runs, source
