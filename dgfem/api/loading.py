"""A result folder as a result."""

import dataclasses
import json
import os
import types
import typing
from pathlib import Path
from typing import Any

from dgfem.api.results import Result
from dgfem.errors import InputError
from dgfem.io.case.model import FORMAT
from dgfem.io.results.stored_fields import StoredFields
from dgfem.pictures.request import results_path, vtu_of


def load(folder: str | os.PathLike[str]) -> Result:
    """Open the folder of a run. What the dgfem that wrote it did not compute is None."""
    path = results_path(folder := Path(folder))
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise InputError(f"{path} is from a later dgfem; upgrade this one")
        if "cells" not in content:
            raise InputError(f"{folder} holds the result of a bare matrix; read its results.json and its .mtx files")
        _add_fields(content, folder)
        return _record(Result, content | {"_folder": folder.absolute()})
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path} is unreadable or not from dgfem; run the case again") from None


def _add_fields(content: dict[str, Any], folder: Path) -> None:
    steps, load_cases = content.get("steps", {}), content.get("load_cases", {})

    def fields(name: str | None) -> StoredFields | None:
        file = vtu_of(folder, content["files"], name, steps)
        return StoredFields(file) if file else None

    def first_with(*keys: str) -> str | None:
        of_steps = [name for name, step in steps.items() if any(key in step for key in keys)]
        return content.get("governing_load_case") or next(iter(of_steps or steps or load_cases), None)

    for name, own in load_cases.items():
        if own.get("load_factors"):
            own["modes"] = fields(name)
        elif steps or content["problem"] == "elasticity":
            own["fields"] = fields(name)
    for name, own in (*steps.items(), (first_with("heat"), content)):
        if "heat" in own:
            own["heat"]["fields"] = fields(name)
    if "eigenvalues" in content or "load_factors" in content:
        content["_modes"] = fields(first_with("eigenvalues", "load_factors"))


def _record(kind: Any, value: Any) -> Any:
    """Return a value of `results.json` as the type that a solved result has for it."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if not isinstance(value, dict | list):
        return value
    if origin in (types.UnionType, typing.Union):
        return _record(arguments[0], value)
    if origin is dict and isinstance(value, dict):
        return {name: _record(arguments[1], own) for name, own in value.items()}
    if origin is list:
        return [_record(arguments[0], own) for own in value]
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict)):
        return value
    hints, fields = typing.get_type_hints(kind), dataclasses.fields(kind)
    absent = {own.name: None for own in fields if own.default is own.default_factory is dataclasses.MISSING}
    return kind(**absent | {own.name: _record(hints[own.name], value[own.name]) for own in fields if own.name in value})
