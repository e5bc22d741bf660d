"""What kind of thing each varied key is, and the curves that the rows form along it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from dgfem.study.rows import Row, value_text

PENALTY_KEYS = {"discretization.penalty": "penalty η", "discretization.penalty_factor": "penalty factor"}
ROUNDING_ERROR = 1e-9
"""Sizes that differ by less than this share are the same."""


@dataclass(frozen=True)
class Axis:
    """`kind` is `size` for a key that changes the mesh, `number` for other numbers, and otherwise `choice`."""

    key: str
    name: str
    kind: Literal["size", "number", "choice"]


def short_names(keys: Sequence[str]) -> dict[str, str]:
    """Return each key's last part, or the whole key where that alone would say too little."""
    lasts = [key.rpartition(".")[2] for key in keys]
    clear = [lasts.count(last) == 1 and not last.isdecimal() and last not in ("x", "y", "z") for last in lasts]
    return {key: last if alone else key for key, last, alone in zip(keys, lasts, clear, strict=True)}


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def axes_of(rows: Sequence[Row]) -> list[Axis]:
    """Return the keys that have more than one value."""
    axes = []
    for key, name in short_names(list(rows[0].values)).items():
        values = list({value_text(row.values[key]): row.values[key] for row in rows}.values())
        cell_counts = ({row.numbers["cells"] for row in curve if row.ok} for curve in curves(rows, key).values())
        if key.split(".")[0] == "mesh" and not key.endswith(".cell") and any(len(counts) > 1 for counts in cell_counts):
            axes.append(Axis(key, name, "size"))
        elif len(values) > 1:
            axes.append(Axis(key, name, "number" if sum(map(is_number, values)) > 1 else "choice"))
    return axes


def curves(rows: Sequence[Row], key: str) -> dict[tuple[str, ...], list[Row]]:
    """Group the rows by the values of all other keys."""
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(value_text(value) for name, value in row.values.items() if name != key), []).append(row)
    return groups


def add_rates(rows: Sequence[Row]) -> None:
    """Give each row the observed order of its errors, from the next coarser mesh of its curve."""
    for row in rows:
        row.numbers = {name: value for name, value in row.numbers.items() if not name.endswith("_rate")}
    for axis in [axis for axis in axes_of(rows) if axis.kind == "size"][:1]:
        for curve in curves(rows, axis.key).values():
            solved = sorted((row.numbers for row in curve if row.ok), key=lambda numbers: -numbers["h"])
            for coarse, fine in pairwise(solved):
                refinement = math.log(coarse["h"] / fine["h"])
                for error in (name for name in fine.copy() if name.endswith("_error") and name in coarse):
                    if refinement > ROUNDING_ERROR and coarse[error] and fine[error]:
                        fine[error.removesuffix("error") + "rate"] = math.log(coarse[error] / fine[error]) / refinement
