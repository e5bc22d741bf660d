"""Functions that Numba compiles. It is imported only when the cache lacks one, since it takes long to start."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from hybridsolve.backend import kernel_cache, linking, loading

_LAYOUT_FLAGS = 0x503
"""NumPy's bits for C order, Fortran order, alignment and writability."""

_linking = threading.RLock()


class Compiled:
    """A function of arrays, numbers and tuples of them, taken by position. Other compiled functions may call it."""

    def __init__(self, function: Callable[..., Any], name: str = "", **options: Any) -> None:
        self.function, self.name, self.options = function, name or function.__qualname__, options
        self.variants: dict[tuple[str, ...], Callable[..., Any]] = {}
        """The machine code for each signature that has been called."""
        self._by_kinds: dict[tuple[Any, ...], Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        kinds = _kinds(arguments)
        if not (variant := self._by_kinds.get(kinds)):
            variant = self._by_kinds[kinds] = self.variant(*arguments)
        return variant(*arguments)

    def variant(self, *arguments: Any) -> Callable[..., Any]:
        """Return the machine code for arguments like these."""
        signature = tuple(map(_type_name, arguments))
        with loading.stopping_clock(), _linking:
            if signature not in self.variants:
                self.variants[signature] = self._loaded_or_compiled(signature, arguments)
        return self.variants[signature]

    def _loaded_or_compiled(self, signature: tuple[str, ...], arguments: tuple[Any, ...]) -> Callable[..., Any]:
        stamp = hashlib.sha256(b"".join(_ingredients(self, set()))).digest()
        entry = kernel_cache.Entry(self.function, self.name, (signature, linking.target()), stamp + _compiler_stamp())
        if (code := entry.read()) and (variant := linking.link(code)):
            return variant
        with loading.compiling("cpu"):
            from hybridsolve.backend import compiler

            if code and (variant := linking.link(code)):  # Numba has brought the symbols that were missing
                return variant
            variant, code = compiler.compile_for(self._dispatcher, arguments)
        if code:
            entry.write(code)
        return variant

    @cached_property
    def _dispatcher(self) -> Any:
        from hybridsolve.backend import compiler

        return compiler.dispatcher(self.function, **self.options)

    @property
    def _numba_type_(self) -> Any:
        """Numba asks for this when it meets the object in a caller."""
        return self._dispatcher._numba_type_


@dataclass(frozen=True)
class Intrinsic:
    """Stands for its namesake in `intrinsics.py` or `lane_intrinsics.py`. Only compiled code can call it."""

    name: str

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError(f"only compiled code can call {self.name}")

    @property
    def _numba_type_(self) -> Any:
        from hybridsolve.backend import compiler

        return compiler.intrinsic_type(self.name)


def _kinds(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return what decides the signature, in the form that is quickest to find."""
    return tuple(
        [
            (value.dtype, value.ndim, value.flags.num & _LAYOUT_FLAGS)
            if isinstance(value, np.ndarray)
            else (type(value), _kinds(value))
            if isinstance(value, tuple)
            else type(value)
            for value in values
        ]
    )


def _type_name(value: Any) -> str:
    """Each `*` is an array's axis."""
    if isinstance(value, tuple):
        return f"{type(value).__name__}({','.join(map(_type_name, value))})"
    if value is None or isinstance(value, str):
        return type(value).__name__
    if isinstance(value, int | float | np.generic):
        return np.dtype(type(value)).name
    if not isinstance(value, np.ndarray):
        raise TypeError(f"compiled code takes arrays, numbers and tuples of them, not a {type(value).__name__}")
    flags = value.flags
    layout = "" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
    return f"{value.dtype}{'*' * value.ndim or '[]'}{layout}{'!' * (not flags.writeable)}{'?' * (not flags.aligned)}"


def _ingredients(value: Any, seen: set[Compiled]) -> Iterator[bytes]:
    """Yield all that decides a function's machine code: its bytecode, and the constants and helpers that it names."""
    if isinstance(value, Compiled):
        if value not in seen:
            seen.add(value)
            function, code = value.function, value.function.__code__
            cells = [cell.cell_contents for cell in function.__closure__ or ()]
            used = _named(_names(code), function.__globals__)
            yield from _ingredients((code, repr(value.options), function.__defaults__, *cells, *used), seen)
    elif isinstance(value, CodeType):
        yield from _ingredients((value.co_code, value.co_names, value.co_consts), seen)
    elif isinstance(value, tuple):
        for part in value:
            yield from _ingredients(part, seen)
        yield b")"
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype | Intrinsic):
        yield repr(value).encode()
    else:  # a module, a class or a library's function, whose `repr` may hold an address
        yield str(getattr(value, "__name__", type(value).__name__)).encode()
    yield b","


def _named(names: list[str], scope: dict[str, Any]) -> list[Any]:
    """Return what the names may stand for, also as attributes of a module."""
    values = [scope[name] for name in names if name in scope]
    modules = [vars(value) for value in values if isinstance(value, ModuleType) and value is not np]
    return values + [module[name] for module in modules for name in names if name in module]


def _names(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner)),
    ]


@cache
def _compiler_stamp() -> bytes:
    names = "compiler", "intrinsics", "lane_intrinsics", "lanes", "linking", "strips"
    files = [Path(__file__).with_name(f"{name}.py") for name in names]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files if file.exists())).digest()
