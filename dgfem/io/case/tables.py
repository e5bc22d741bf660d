"""Tables of a deck's numbers. A case lists their rows, or names a CSV file that has them."""

import hashlib
import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import PlainValidator, ValidationInfo

from dgfem.io.case.values import LARGEST
from dgfem.mesh.cell_types import Array

MOST_WRITTEN_ROWS = 100
"""A longer table is written to a file of its own."""


class Table:
    """(row, column) numbers. All but a last column of values are whole."""

    def __init__(self, rows: Array, columns: str = "") -> None:
        self.rows, self.columns = np.asarray(rows, float), columns

    def __repr__(self) -> str:
        """A study tells cases apart by their text."""
        return f"Table({hashlib.sha256(self.rows.tobytes()).hexdigest()})"


def _table(columns: str) -> Any:
    names = columns.split(", ")

    def validate(value: Any, info: ValidationInfo) -> Table | None:
        if value is None:
            return None
        rows = value.rows if isinstance(value, Table) else _rows(value, info.context or Path(), columns)
        rows = rows.reshape(-1, 1) if len(names) == 1 else rows
        if rows.ndim != 2 or rows.shape[1] != len(names) or not rows.size:
            raise ValueError(f"expected rows of {columns}; list them, or name a CSV file")
        whole = rows[:, [name != "value" for name in names]]
        is_sound = (np.abs(rows) <= LARGEST).all(axis=1) & ((whole == np.floor(whole)) & (whole >= 0)).all(axis=1)
        if names[1:2] in (["direction"], ["face"]):
            is_sound &= (rows[:, 1] >= 1) & (rows[:, 1] <= 6)
        if not is_sound.all():
            limit = f", and a {names[1]} is 1 to 6" * (len(names) > 1 and names[1] != "value")
            raise ValueError(f"row {is_sound.argmin() + 1} is no {columns}: numbers are whole{limit}; correct it")
        return Table(rows, columns)

    listed = list[int] if len(names) == 1 else list[list[float]]
    return PlainValidator(validate, json_schema_input_type=listed | str | None)


def _rows(value: Any, folder: Path, columns: str) -> Array:
    try:
        if not isinstance(value, str):
            return np.array(value, float)
        with warnings.catch_warnings(action="ignore"):  # an empty file is reported as such
            return np.loadtxt(folder / value, delimiter=",", ndmin=2, encoding="utf-8-sig", quotechar='"')
    except OSError:
        raise ValueError(
            f"cannot read the table {folder / value}; correct the path, which starts at the case"
        ) from None
    except (ValueError, TypeError, OverflowError) as error:
        remedy = "start a heading with #, and part numbers by commas" if isinstance(value, str) else "correct them"
        raise ValueError(f"expected rows of {columns} ({str(error).partition(';')[0].rstrip('.')}); {remedy}") from None


def written_out(keys: Any, path: Path | None, count: Iterator[int] | None = None) -> Any:
    """Return a case's keys with each table as its rows, or as the name of a file that is written beside `path`."""
    count = count or itertools.count(1)
    if isinstance(keys, dict):
        return {key: written_out(value, path, count) for key, value in keys.items()}
    if isinstance(keys, list):
        return [written_out(value, path, count) for value in keys]
    if not isinstance(keys, Table):
        return keys
    whole = keys.rows.shape[1] - keys.columns.endswith("value")
    rows = [[*map(int, row[:whole]), *row[whole:]] for row in keys.rows.tolist()]
    if not path or len(rows) <= MOST_WRITTEN_ROWS:
        return rows if keys.rows.shape[1] > 1 else [number for (number,) in rows]
    file = path.with_name(f"{path.stem}.{next(count)}.csv")
    file.write_text(f"# {keys.columns}\n" + "".join(",".join(map(str, row)) + "\n" for row in rows), "ascii")
    return file.name


Numbers: TypeAlias = Annotated[Any, _table("number")]
Faces: TypeAlias = Annotated[Any, _table("element, face")]
AtNodes: TypeAlias = Annotated[Any, _table("node, value")]
AlongDirections: TypeAlias = Annotated[Any, _table("node, direction, value")]
