"""The kinds of value in a case file, each with one plain message for a wrong entry."""

import ast
import contextlib
import inspect
import math
from itertools import pairwise
from numbers import Integral, Real
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar, cast

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from dgfem.errors import InputError
from dgfem.io.case.unknown_keys import fields_by_key, unknown_key
from dgfem.model.conditions import ON_CELLS
from dgfem.model.expression import parse

LARGEST = 1e50
"""Products and squares of numbers up to this, and down to its inverse, stay within double precision."""
FEWEST_BYTES = 10**6

Choice = TypeVar("Choice", bound=str)


class Section(BaseModel):
    """A mapping that is closed to unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        """Describe each key by the text under it. Pydantic's own option would parse the source on every start."""
        keys = handler.resolve_ref_schema(schema := handler(core_schema))["properties"]
        for base in cls.__mro__[: cls.__mro__.index(Section)][::-1]:
            statements = cast(ast.ClassDef, ast.parse(inspect.getsource(base)).body[0]).body
            for pair in pairwise(statements):
                match pair:
                    case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                        keys[cls.model_fields[key].alias or key]["description"] = inspect.cleandoc(text)
        return schema

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in fields_by_key(cls):
                if str(key).isdigit() and data[key] is None:
                    raise InputError("a comma is not a decimal point; write 0.5, not 0,5")
                raise InputError(unknown_key(str(key), cls), (str(key),))
        return data

    def exactly_one(self, *keys: Choice) -> Choice:
        """Return which of the keys is given."""
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) != 1:
            raise InputError(f"give exactly one of {', '.join(keys)}" + (f", not {' and '.join(given)}" * bool(given)))
        return given[0]

    def alone(self, key: str) -> Self:
        """Check that a table of nodes comes with nothing but a name."""
        for other in (other for other, value in self if value is not None and other not in (key, "name")):
            raise InputError(
                f"does not go with {key}, which names its own nodes; make it an entry of its own", (other,)
            )
        return self

    def check_place(self, kind: str) -> None:
        """Check that what acts on cells has at most a `region`, and what acts on facets has one place."""
        on_cells = kind in ON_CELLS
        for key in ("boundary", "where", "near") if on_cells else ("region",):
            if getattr(self, key) is not None:
                raise InputError(
                    f"does not go with {kind}, which acts on a {'region' if on_cells else 'boundary'}", (key,)
                )
        if not on_cells:
            self.exactly_one("boundary", "where", "near")


def _number(value: Any) -> float:
    if isinstance(value, str) and "," in value:
        raise ValueError(f"'{value}' is not a number: a comma is not a decimal point; write 0.5, not 0,5")
    try:
        if isinstance(value, bool) or not isinstance(value, Real | str):
            raise ValueError
        number = float(value)
    except (ValueError, OverflowError):
        raise ValueError(f"expected a number, not {_shown(value)}") from None
    if not math.isfinite(number):
        raise ValueError(f"expected a finite number, not {value}")
    if number and not 1 / LARGEST <= abs(number) <= LARGEST:
        raise ValueError(f"{number:g} is outside {1 / LARGEST:g} to {LARGEST:g} in size; choose other units")
    return number


def _whole_number(value: Any) -> int:
    if not (number := _number(value)).is_integer():
        raise ValueError(f"expected a whole number, not {value}")
    return int(number)


def _byte_count(value: Any) -> int:
    with contextlib.suppress(ValidationError):
        count = int(TypeAdapter(ByteSize).validate_python(value if isinstance(value, str) else int(_number(value))))
        if count >= FEWEST_BYTES:
            return count
    raise ValueError(f"expected a size of at least 1MB, such as 2GB or 1.5GiB, not {_shown(value)}")


def _expression(value: Any) -> float | str:
    if isinstance(value, str):
        parse(value)
        return str(value)
    return _number(value)


def _name(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | Integral):
        raise ValueError(f"expected a name or a number, not {_shown(value)}; put a name such as that in quotes")
    return str(value)


def _groups(value: Any) -> list[str]:
    names = [_name(item) for item in (value if isinstance(value, list | tuple) else [value])]
    if not names:
        raise ValueError("the list of groups is empty")
    return names


def _positive(value: float) -> float:
    if value <= 0:
        raise ValueError(f"must be greater than 0, not {value:g}")
    return value


def _auto_or(kind: Any, convert: Any) -> Any:
    def validate(value: Any) -> Any:
        try:
            return "auto" if value == "auto" else _positive(convert(value))
        except ValueError as error:
            raise ValueError(f"{error} (or write auto)") from None

    return PlainValidator(validate, json_schema_input_type=Literal["auto"] | kind)


def _shown(value: Any) -> str:
    return {dict: "a mapping", list: "a list", type(None): "nothing"}.get(type(value)) or repr(value)


Number: TypeAlias = Annotated[float, BeforeValidator(_number)]
Positive: TypeAlias = Annotated[Number, AfterValidator(_positive), Field(json_schema_extra={"exclusiveMinimum": 0})]
Whole: TypeAlias = Annotated[int, BeforeValidator(_whole_number)]
Count: TypeAlias = Annotated[Whole, AfterValidator(_positive), Field(lt=2**31, json_schema_extra={"minimum": 1})]
Value: TypeAlias = Annotated[float | str, PlainValidator(_expression, json_schema_input_type=float | str)]
Name: TypeAlias = Annotated[str, BeforeValidator(_name, json_schema_input_type=str | int)]
Groups: TypeAlias = Annotated[list[str], PlainValidator(_groups, json_schema_input_type=str | int | list[str | int])]
AutoOrPositive: TypeAlias = Annotated[Literal["auto"] | float, _auto_or(float, _number)]
AutoOrBytes: TypeAlias = Annotated[Literal["auto"] | int, _auto_or(int | str, _byte_count)]
AutoOrCount: TypeAlias = Annotated[Literal["auto"] | int, _auto_or(int, _whole_number)]
