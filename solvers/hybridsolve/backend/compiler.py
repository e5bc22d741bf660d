"""Numba itself. Only a process that finds a function missing from the cache imports this."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.compiler import Compiler
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target

from hybridsolve.backend import intrinsics, lane_intrinsics
from hybridsolve.backend.linking import MachineCode

OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}, "no_cfunc_wrapper": True}


class _CountingIfNeeded(Compiler):  # type: ignore[misc]
    """Compiles without reference counts, which is quicker, and again with them if the loop proves to make arrays."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        with suppress(NumbaError):
            result = super().compile_extra(function)
            callees = [kind.dispatcher for kind in state.typemap.values() if isinstance(kind, numba.types.Dispatcher)]
            if not any(callee.targetoptions.get("_nrt", True) for callee in callees):  # their arrays would leak
                return result
        flags = state.flags.copy()
        flags.nrt = True
        counting = Compiler(state.typingctx, state.targetctx, None, state.args, None, flags, state.locals)
        return counting.compile_extra(function)


def dispatcher(function: Callable[..., Any], allocates: bool, is_helper: bool = False, inline: bool = False) -> Any:
    if is_helper:
        return numba.njit(function, forceinline=inline, no_cpython_wrapper=True, _nrt=False, **OPTIONS)
    pipeline = Compiler if allocates else _CountingIfNeeded
    return numba.njit(function, nogil=True, _nrt=allocates, pipeline_class=pipeline, **OPTIONS)


def compile_for(dispatcher: Any, arguments: tuple[Any, ...]) -> tuple[Callable[..., Any], MachineCode | None]:
    """Return the function for such arguments, and its code unless that holds addresses of this process."""
    dispatcher.compile(signature := tuple(map(numba.typeof, arguments)))
    result = dispatcher.overloads[signature]
    library, names = result.library, result.fndesc
    if library.has_dynamic_globals:
        return result.entry_point, None
    symbols = *library._final_module.functions, *library._final_module.global_variables
    imports = [symbol.name for symbol in symbols if symbol.is_declaration and not symbol.name.startswith("llvm.")]
    wrapper, constants = names.llvm_cpython_wrapper_name, list(result.environment.consts)
    return result.entry_point, MachineCode(library._compiled_object, wrapper, names.env_name, constants, imports)


def intrinsic_type(name: str) -> Any:
    return cpu_target.typing_context.resolve_value_type((vars(intrinsics) | vars(lane_intrinsics))[name])


cpu_target.target_context.refresh()  # it has to see the intrinsics before a caller is typed
