"""How a command ends: with one message and one status, also under `mpiexec`."""

import gc
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING

import typer

from dgfem.cli.interrupts import INTERRUPTED
from dgfem.cli.terminal import SafeStream, one_line
from dgfem.errors import InputError, SolveFailure
from hybridsolve import SettingsError
from hybridsolve.facade.launch import Launch

if TYPE_CHECKING:
    from hybridsolve.facade.distributed import Communicator

BAD_INPUT, SOLVE_FAILED = 2, 3


@contextmanager
def reporting_lost_output() -> Iterator[None]:
    """Make all printing safe. Standard output that is lost is an error, unless its reader has chosen to stop."""
    with redirect_stdout(SafeStream(sys.stdout)) as output, redirect_stderr(SafeStream(sys.stderr)):
        try:
            yield
        except SystemExit as ending:
            if ending.code or not output.failure or isinstance(output.failure, BrokenPipeError):
                raise
            typer.echo(
                f"error: cannot write to standard output: {output.failure.strerror}; send it elsewhere", err=True
            )
            raise SystemExit(BAD_INPUT) from None


def collecting_garbage() -> None:
    """Every command's work starts here, after its imports."""
    if not gc.isenabled():  # see `started`
        gc.freeze()
        gc.enable()


@contextmanager
def reporting_errors() -> Iterator[None]:
    collecting_garbage()
    try:
        yield
    except (InputError, SolveFailure, MemoryError) as error:
        _leave(*verdict(error))


@contextmanager
def reporting_together() -> Iterator["Communicator | None"]:
    """Yield the ranks, if there are several. The body of a rank that is dismissed ends there."""
    if Launch.of_process().size == 1:
        with reporting_errors():
            yield None
        return
    from hybridsolve.facade.distributed import Communicator, Dismissed

    with reporting_errors():
        try:
            comm = Communicator.of_launch()
        except SettingsError as error:
            raise InputError(str(error)) from None
    status, message = 0, ""
    try:
        if comm.differs((sys.argv[1:], os.getcwd())):
            raise InputError("the ranks share one run, but differ in their arguments or folder; give all the same")
        yield comm
    except Dismissed:
        pass
    except BaseException as error:
        status, message = verdict(error)
    status, message = comm.end(status, message)
    if status:
        _leave(status, message)


def verdict(error: BaseException) -> tuple[int, str]:
    if isinstance(error, InputError | SolveFailure):
        return BAD_INPUT if isinstance(error, InputError) else SOLVE_FAILED, one_line(f"error: {error}")
    if isinstance(error, MemoryError):
        return SOLVE_FAILED, "error: the command ran out of memory; use fewer cells, or a larger machine"
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED, "interrupted"
    return 1, "".join(traceback.format_exception(error))


def _leave(status: int, message: str) -> None:
    typer.echo(message, err=True)
    raise typer.Exit(status) from None
