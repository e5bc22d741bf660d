"""From YAML text, a mapping and `--set` overrides to a validated case; and from a key back to its line."""

import contextlib
import copy
import io
import os
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, DuplicateKeyError, RoundTripConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from dgfem.errors import InputError, Key, suggest
from dgfem.io.case.file_kinds import MATRIX, is_deck, kind_of
from dgfem.io.case.model import Case
from dgfem.io.case.tables import written_out
from dgfem.io.case.unknown_keys import NO_BREAK_SPACE

LARGEST_FILE = 1_000_000
MOST_VALUES = 100_000
DEEPEST_NESTING = 20
SHORT_FORMS: dict[Key, str] = {("mesh",): "file", ("solver", "preconditioner"): "name"}
"""Sections for which one value may stand, and its key."""
_TAGGED_NODES = dict.fromkeys(("!!null", "!!bool", "!!int", "!!float"), "scalar")
_TAGGED_NODES |= {"!!seq": "sequence", "!!omap": "sequence", "!!pairs": "sequence", "!!map": "mapping"}
_YAML_SLIPS = (ValueError, TypeError, LookupError, AttributeError, AssertionError, OverflowError)
"""What the YAML library raises beside its own errors."""

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Source:
    """Where a case came from. `document` keeps the line of each key."""

    path: Path | None
    document: Any
    overridden: dict[Key, str] = field(default_factory=dict)
    """What changed each key that no longer has the file's value, or the line of a deck that gave it."""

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
        if path and is_deck(path):
            from dgfem.io.decks.analyses import DeckAnalyses

            case = DeckAnalyses(path).one().source
        else:
            case = Source(path, _document(path) if path else case)
    with Source(case.path, case.document).placing_errors():
        if not isinstance(case.document, Mapping):
            raise InputError("this is not a case: it needs keys such as 'mesh' and 'materials'; see 'dgfem example'")
        data = _plain(case.document, iter(range(MOST_VALUES)))
    changes = [("--set", *_assignment(override, "--set", "{}")) for override in overrides]
    changes += [("varied key", dotted, copy.deepcopy(value)) for dotted, value in (varied or {}).items()]
    source = Source(case.path, case.document, case.overridden | {_override(data, *own): own[0] for own in changes})
    with source.placing_errors():
        try:
            return model.model_validate(data, context=source.folder), source
        except ValidationError as error:
            raise _explain(error.errors()[0]) from None


def dump_case(case: Case, path: Path | None = None) -> str:
    """Return the case as YAML, with every default written out. Long tables become files beside its `path`."""
    return dump(case.model_dump(exclude_none=True, by_alias=True), path)


def dump(keys: dict[str, Any], path: Path | None) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = 120
    yaml.dump(written_out(keys, path), text)
    return text.getvalue()


def _document(path: Path) -> Any:
    try:
        document = _parse(_read(path), str(path))
    except InputError:
        _refuse_other_kinds(path)
        raise
    if not isinstance(document, Mapping) or "mesh" not in document:
        _refuse_other_kinds(path)
    return document


def _refuse_other_kinds(path: Path) -> None:
    """Say what a file is that was given in place of a case."""
    with contextlib.suppress(OSError):
        if path.suffix.lower() in (".yaml", ".yml") or not path.is_file() or not (kind := kind_of(path)):
            return
        if kind.reader or kind.geometry:
            remedy = f"write a case file with 'mesh: {path.name}' and its materials, supports and loads"
            remedy += " (of its deck, only the mesh and the sets are read)" * (kind.reader == "nastran")
            remedy += "; 'dgfem mesh' lists its groups, and 'dgfem example' shows a case"
        else:
            remedy = kind.advice(path) if kind is MATRIX else f"a case names a mesh, so {kind.advice(path)}"
        raise InputError(f"{path} is {kind.what}, not a case; {remedy}") from None


def _read(path: Path) -> str:
    try:
        if (path / "resolved.yaml").is_file():
            raise InputError(f"{path} is a result folder, not a case; its case is {path / 'resolved.yaml'}")
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is over {LARGEST_FILE:,} bytes, too large for a case file; is it the mesh?")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the case file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


_silencing = threading.Lock()  # two threads inside `catch_warnings` would silence warnings for good


def _parse(text: str, place: str) -> Any:
    yaml = YAML()
    yaml.Constructor = _Constructor
    try:
        with _silencing, warnings.catch_warnings(action="ignore"):
            return yaml.load(text)
    except (YAMLError, *_YAML_SLIPS, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = str(getattr(error, "problem", None) or error).partition("\n")[0]
        if isinstance(error, DuplicateKeyError):
            problem = problem.split(" with value")[0] + "; keep one of the two"
        elif "'\\t'" in problem:
            problem = "YAML does not allow a tab here; indent with spaces"
        elif mark and "\xa0" in "".join(text.splitlines()[max(mark.line - 1, 0) : mark.line + 1]):
            problem = f"not valid YAML: {NO_BREAK_SPACE}"
        elif not isinstance(error, ConstructorError):
            problem = f"not valid YAML: {problem}"
        failure = InputError(problem)
        failure.place = f"{place}, line {mark.line + 1}" if mark and not place.startswith("--") else place
        raise failure from None


class _Constructor(RoundTripConstructor):
    """Refuses a value that does not fit its tag, or that no case can hold. What looks like a date stays text."""

    def construct_non_recursive_object(self, node: Any, tag: str | None = None) -> Any:
        name = str(node.tag).replace("tag:yaml.org,2002:", "!!")
        if node.id == "scalar" and name in ("!!str", "!!timestamp"):
            return node.value
        with contextlib.suppress(*_YAML_SLIPS):
            # Another program's tag on a list or a mapping does no harm.
            if _TAGGED_NODES.get(name) == node.id or (node.id != "scalar" and not name.startswith("!!")):
                return super().construct_non_recursive_object(node, tag)
        what = repr(node.value[:40]) if node.id == "scalar" else f"a {node.id}"
        remedy = "put it in quotes" if name in ("!!value", "!!merge") else "remove the tag, or correct the value"
        raise ConstructorError(problem=f"{what} cannot be read as {name}; {remedy}", problem_mark=node.start_mark)


def _plain(node: Any, budget: Iterator[int], key: Key = ()) -> Any:
    """Return an unshared copy in built-in types. The budget stops aliases that multiply or loop."""
    if next(budget, None) is None or len(key) > DEEPEST_NESTING:
        raise InputError(f"a case may hold {MOST_VALUES:,} values, {DEEPEST_NESTING} deep; check its aliases")
    if hasattr(node, "tolist"):
        node = node.tolist()
    if isinstance(node, Mapping):
        if any(isinstance(name, Mapping | tuple) for name in node):
            raise InputError("a list or a mapping stands where a key should; check the brackets", key)
        names = [_characters(name, key) if isinstance(name, str) else name for name in node]
        return {name: _plain(value, budget, (*key, name)) for name, value in zip(names, node.values(), strict=True)}
    if isinstance(node, list | tuple):
        return [_plain(value, budget, (*key, index)) for index, value in enumerate(node)]
    if isinstance(node, bool | ScalarBoolean):
        return bool(node)
    if isinstance(node, os.PathLike):
        return os.fspath(node)
    if isinstance(node, str):
        return _characters(node, key)
    return next((kind(node) for kind in (int, float) if isinstance(node, kind)), node)


def _characters(text: str, key: Key) -> str:
    """Join the halves in which JSON writes a rare character, and refuse half of one."""
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise InputError(f"{text!a} holds a code that is no character; type it again in UTF-8", key) from None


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
    with Source(None, None, {(): option}).placing_errors():
        value = _parse(frame.format(_characters(text, ())), option)
        return _characters(dotted.strip(), ()), _plain(value, iter(range(MOST_VALUES)))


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
        elif (short := _short_form(key)) and part in node and not isinstance(node[part], dict | None):
            node[part] = {short: node[part]}
        elif isinstance(node, dict) and node.get(part) is None:
            node[part] = {}
        node = node[part]
    return key


def _short_form(key: Key) -> str | None:
    return SHORT_FORMS.get(("mesh",) if key[:-1] == ("mesh", "parts") else key)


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
        case "bool_type":
            message = f"must be true or false, not {error['input']!r}"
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
