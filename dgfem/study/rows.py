"""What a study keeps of each run, and the files that hold it."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dgfem.analysis.advice import singularity_text
from dgfem.io.case.model import FORMAT
from dgfem.io.results import folder
from dgfem.io.results.tables import write_table
from dgfem.model.expression import AXES
from dgfem.post.peaks import Peaks

TABLE, RECORD = "study.csv", "study.json"
LEADING_COLUMNS = ("unknowns", "iterations", "condition_number", "l2_error", "energy_error")
SINGULARITY = "max_von_mises_singularity"
HISTORY_POINTS = 200


@dataclass
class Row:
    """`numbers` are the table's cells after the status. Only a row with a `fingerprint` is resumed."""

    values: dict[str, Any]
    status: str = "ok"
    numbers: dict[str, Any] = field(default_factory=dict)
    history: list[tuple[int, float]] = field(default_factory=list)
    """Iterations with their residuals."""
    critical: dict[str, float] = field(default_factory=dict)
    """The critical value of each key that scales the penalty."""
    fingerprint: str | None = None

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def varies_the_model(self) -> bool:
        """Whether the study varies more than the solver and the penalty."""
        return not all(key.startswith(("solver", "discretization.penalty")) for key in self.values)

    @property
    def notes(self) -> list[str]:
        """Why the run has no answer; or its warnings, and what to know of each singular peak."""
        if not self.ok:
            return [self.status.partition(": ")[2]]
        notes = [self.numbers.get("warnings", "")]
        for column, kind in self.numbers.items():
            if column.endswith(SINGULARITY) and kind:
                load_case, (place, advice) = column.removesuffix(SINGULARITY)[:-1], singularity_text(kind)
                notes.append(f"in load case '{load_case}' " * bool(load_case) + f"max von Mises lies {place}: {advice}")
        return [note for note in notes if note]


def peak_cells(peaks: Peaks) -> dict[str, Any]:
    peak, safety = peaks.largest(), peaks.least_safety()
    return {
        "max_von_mises": peak.von_mises,
        **{f"max_von_mises_at.{axis}": value for axis, value in zip(AXES, peak.at, strict=False)},
        "max_von_mises_singular": peak.singularity is not None,
        SINGULARITY: peak.singularity or "",
        **(
            {"min_safety_factor": safety[0], "min_safety_factor_singular": bool(safety[1].singularity)}
            if safety
            else {}
        ),
    }


def thinned(history: Sequence[float]) -> list[tuple[int, float]]:
    """Keep enough residuals for a plot with either a linear or a logarithmic axis of iterations."""
    if len(history) < 2:
        return []
    last = len(history) - 1
    steps = np.r_[np.linspace(0, last, HISTORY_POINTS // 2), np.geomspace(1, last, HISTORY_POINTS // 2)].round()
    return [(step, float(f"{history[step]:.4g}")) for step in np.unique(steps).astype(int).tolist()]


def value_text(value: Any) -> str:
    """Return a varied value as YAML that `--set` takes, with no quotes around plain text."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {value_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(value_text, value)) + "]"
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:.15g}"
    return value if isinstance(value, str) else json.dumps(value, default=str)


def earlier_rows(out: Path) -> dict[str, Row]:
    """Return the rows of the study that was last in this folder, by fingerprint."""
    try:
        rows = [Row(**row) for row in json.loads((out / RECORD).read_bytes())["rows"]]
    except (OSError, ValueError, LookupError, TypeError):
        return {}
    return {row.fingerprint: row for row in rows if row.fingerprint}


def table_of(rows: Sequence[Row]) -> list[list[Any]]:
    """Return the names of the columns, and then each row's cells."""
    numbers = list(
        dict.fromkeys(
            [*LEADING_COLUMNS, *(name for row in sorted(rows, key=lambda row: not row.ok) for name in row.numbers)]
        )
    )
    lines = [[*row.values.values(), row.status, *(row.numbers.get(name, "") for name in numbers)] for row in rows]
    return [[*rows[0].values, "status", *numbers], *lines]


def write_rows(stage: Path, rows: Sequence[Row], spare: Sequence[Row] = ()) -> None:
    """Write the table, and the record from which the study resumes. That also keeps `spare` rows."""
    write_table(stage / TABLE, (map(_cell, line) for line in table_of(rows)))
    record = {"format": FORMAT, "rows": [asdict(row) for row in (*rows, *spare)], "files": folder.names_in(stage)}
    (stage / RECORD).write_text(json.dumps(record, default=str) + "\n", encoding="utf-8")


def _cell(value: Any) -> Any:
    return value if type(value) in (int, float) else value_text(value)
