"""From YAML text, a mapping and `--set` overrides to a validated case; and from a key back to its line."""

import contextlib
import copy
import io
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from dgfem.case.model import Case
from dgfem.errors import InputError, Key, suggest

LARGEST_FILE = 1_000_000
MOST_VALUES = 100_000
DEEPEST_NESTING = 20
SHORT_FORMS: dict[Key, str] = {("mesh",): "file", ("solver", "preconditioner"): "name"}
"""Sections for which one value may stand, and its key."""

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Source:
    """Where a case came from. `document` keeps the line of each key."""

    path: Path | None
    document: Any
    overridden: dict[Key, str] = field(default_factory=dict)
    """What changed each key that no longer has the file's value."""

    @property
    def folder(self) -> Path:
        """What relative paths start from."""
        return self.path.parent if self.path else Path()

    @contextlib.contextmanager
    def placing_errors(self) -> Iterator[None]:
        """Add the file and the line to each `InputError` about a key."""
        try:
            yield
        except InputError as error:
            error.place = error.place or self._place(error.key)
            raise

    def _place(self, key: Key) -> str:
        for changed, origin in reversed(self.overridden.items()):
            if key[: len(changed)] == changed:
                return origin
        node, line = self.document, None
        with contextlib.suppress(AttributeError, LookupError, TypeError):
            for part in key:
                line, node = node.lc.data[part][0], node[part]
        if not self.path:
            return ""
        return str(self.path) if line is None else f"{self.path}, line {line + 1}"


def load_case(case: str | os.PathLike[str] | Mapping[str, Any], overrides: Sequence[str] = ()) -> tuple[Case, Source]:
    """Read a case file or take a mapping, apply `KEY=VALUE` overrides, and validate."""
    return load(Case, case, overrides)


def load(
    model: type[Model],
    case: str | os.PathLike[str] | Mapping[str, Any] | Source,
    overrides: Sequence[str],
    varied: Mapping[str, Any] | None = None,
) -> tuple[Model, Source]:
    """`varied` are a study's values, by dotted key. They come after the overrides."""
    if not isinstance(case, Source):
        path = None if isinstance(case, Mapping) else Path(case)
        case = Source(path, _parse(_read(path), str(path)) if path else case)
    with Source(case.path, case.document).placing_errors():
        if not isinstance(case.document, Mapping):
            raise InputError("this is not a case: it needs keys such as 'mesh' and 'materials'; see 'dgfem example'")
        data = _plain(case.document, iter(range(MOST_VALUES)))
    changes = [("--set", *_assignment(override, "--set", "{}")) for override in overrides]
    changes += [("varied key", dotted, copy.deepcopy(value)) for dotted, value in (varied or {}).items()]
    source = Source(case.path, case.document, {_override(data, *change): change[0] for change in changes})
    with source.placing_errors():
        try:
            return model.model_validate(data), source
        except ValidationError as error:
            raise _explain(error.errors()[0]) from None


def dump_case(case: Case) -> str:
    """Return the case as YAML, with every default written out."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = 120
    yaml.dump(case.model_dump(exclude_none=True), text)
    return text.getvalue()


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is over {LARGEST_FILE:,} bytes, too large for a case file; is it the mesh?")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the case file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def _parse(text: str, place: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return YAML().load(text)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = str(getattr(error, "problem", None) or error).splitlines()[0]
        if isinstance(error, DuplicateKeyError):
            problem = problem.split(" with value")[0] + "; keep one of the two"
        elif "'\\t'" in problem:
            problem = "YAML does not allow a tab here; indent with spaces"
        else:
            problem = f"not valid YAML: {problem}"
        failure = InputError(problem)
        failure.place = f"{place}, line {mark.line + 1}" if mark and not place.startswith("--") else place
        raise failure from None


def _plain(node: Any, budget: Iterator[int], depth: int = 0) -> Any:
    """Return an unshared copy in built-in types. The budget stops aliases that multiply or loop."""
    if next(budget, None) is None or depth > DEEPEST_NESTING:
        raise InputError(f"a case may hold {MOST_VALUES:,} values, {DEEPEST_NESTING} deep; check its aliases")
    if hasattr(node, "tolist"):
        node = node.tolist()
    if isinstance(node, Mapping):
        return {key: _plain(value, budget, depth + 1) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_plain(value, budget, depth + 1) for value in node]
    if isinstance(node, bool | ScalarBoolean):
        return bool(node)
    if isinstance(node, os.PathLike):
        return os.fspath(node)
    return next((kind(node) for kind in (int, float, str) if isinstance(node, kind)), node)


def parse_values(variation: str) -> tuple[str, list[Any]]:
    """Return the key and the values of `KEY=A,B,C`."""
    dotted, values = _assignment(variation, "--vary", "[{}]")
    if not isinstance(values, list) or not values:
        raise InputError(f"--vary {variation}: give values, as in discretization.degree=1,2,3")
    return dotted, values


def _assignment(assignment: str, option: str, frame: str) -> tuple[str, Any]:
    dotted, equals, text = assignment.partition("=")
    if not equals or not all(dotted.strip().split(".")):
        raise InputError(f"{option} {assignment}: write KEY=VALUE, as in discretization.degree=1")
    return dotted.strip(), _plain(_parse(frame.format(text), option), iter(range(MOST_VALUES)))


def _override(data: dict[str, Any], origin: str, dotted: str, value: Any) -> Key:
    parts = dotted.split(".")
    node: Any = data
    key: Key = ()
    for depth, name in enumerate(parts, 1):
        part: str | int = name
        if isinstance(node, list):
            if not name.isdecimal() or int(name) >= len(node):
                raise InputError(f"{origin} {dotted}: '{name}' is no index of a list of {len(node)}; they start at 0")
            part = int(name)
        elif not isinstance(node, dict):
            raise InputError(f"{origin} {dotted}: {'.'.join(parts[: depth - 1])} is a single value, with no keys")
        key = (*key, part)
        if depth == len(parts):
            node[part] = value
        elif key in SHORT_FORMS and part in node and not isinstance(node[part], dict | None):
            node[part] = {SHORT_FORMS[key]: node[part]}
        elif isinstance(node, dict) and node.get(part) is None:
            node[part] = {}
        node = node[part]
    return key


def _explain(error: Any) -> InputError:
    key = tuple(part for part in error["loc"] if part != "[key]")
    context = error.get("ctx", {})
    if isinstance(cause := context.get("error"), InputError):
        return InputError(cause.args[0], (*key, *cause.key))
    match error["type"]:
        case "value_error":
            message = str(cause)
        case "missing":
            message = "is required; add it"
        case "literal_error":
            message = f"'{error['input']}' is not known; " + suggest(
                str(error["input"]), context["expected"].split("'")[1::2]
            )
        case "model_type" | "dict_type":
            message = "expected keys with values, as in {key: value}"
        case "list_type":
            message = "expected a list: write [a, b], or start each entry with '- '"
        case "too_short":
            message = "needs at least one entry"
        case _:
            message = error["msg"].replace("Input should", "must", 1) + f", not {error['input']!r}"
    return InputError(message, key)
