"""`dgfem-ccx`, which stands in for CalculiX's `ccx`: its arguments, its messages' marks and its exit status."""

import os
import sys
import time

from dgfem.cli.endings import collecting_garbage, reporting_lost_output, verdict
from dgfem.cli.interrupts import end_soon_after_interrupt
from dgfem.cli.terminal import one_line
from dgfem.errors import InputError, SolveFailure
from dgfem.version import __version__
from hybridsolve.facade.launch import Launch

FAILED = 201
"""As CalculiX ends after an error, and after it has only told its usage or its version."""
LAYOUT = "2.20"
"""The version of CalculiX whose files are written."""
USAGE = "Usage: dgfem-ccx [-i] jobname\nAs CalculiX does, it reads jobname.inp, and writes jobname.dat and .frd."


def stand_in(arguments: list[str]) -> None:
    with reporting_lost_output():
        sys.exit(_run(arguments))


def _run(arguments: list[str]) -> int:

    match [argument.strip() for argument in arguments[:1]] + arguments[1:]:  # FreeCAD passes "-i "
        case ["-v"]:
            print(f"\nThis is Version {LAYOUT}\nof CalculiX's files, written by dgfem {__version__}\n")
        case ["-i", job] | [job] if not job.startswith("-"):
            print(f"dgfem {__version__}, standing in for CalculiX")
            return _solve(job.removesuffix(".inp") if not os.path.exists(f"{job}.inp") else job)
        case _:
            print(USAGE)
    return FAILED


def _solve(job: str) -> int:
    start = time.perf_counter()
    from dgfem.pipeline.stand_in import run_job

    end_soon_after_interrupt()
    collecting_garbage()
    try:
        warnings = run_job(job, "auto")
    except (InputError, SolveFailure, MemoryError, KeyboardInterrupt) as error:
        print(f" *ERROR: {verdict(error)[1].removeprefix('error: ')}")
        return FAILED
    warnings += ["dgfem-ccx works on one MPI rank, and the others stay idle"] * (Launch.of_process().size > 1)
    for warning in warnings:
        print(one_line(f" *WARNING: {warning}"))
    print(f"\n Job finished\n\nTotal time: {time.perf_counter() - start:.3f} s")
    return 0
