"""The program. Under `mpiexec` or `srun`, only rank 0 speaks and sets the exit status."""

import atexit
import gc
import io
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

from hybridsolve.facade.launch import Launch, has_joined, ulimit

SHARED_COMMANDS = ("run", "study", "solve", "eig")


def started() -> Launch:
    """Prepare the process, before BLAS and the kernels are imported and read their limits on threads."""
    gc.disable()  # until the imports are done, which make many objects and no garbage
    atexit.register(gc.freeze)  # a last collection of all that Numba has made would take a seventh of a small run
    if ulimit("RLIMIT_FSIZE") < math.inf:
        sys.dont_write_bytecode = True  # Python would keep a cut-off .pyc file, and never import that module again
    launch = Launch.of_process()
    launch.share_cores()
    return launch


def main() -> None:
    launch = started()
    from dgfem.cli.app import app
    from dgfem.cli.interrupts import end_soon_after_interrupt

    is_shared = bool(sys.argv[1:2]) and sys.argv[1] in SHARED_COMMANDS
    if is_shared and launch.size == 1:
        end_soon_after_interrupt()
    if not launch.rank or (launch.by_srun and not is_shared):
        with _telling_end_of_file():
            app(prog_name="dgfem")
    elif is_shared:
        with _leaving_words_to_rank_0(launch):
            app(prog_name="dgfem")


@contextmanager
def _leaving_words_to_rank_0(launch: Launch) -> Iterator[None]:
    """A task of `srun` that has joined no others speaks for itself, since it may have a case and a log of its own."""
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
            yield
    except SystemExit:
        if launch.by_srun and not has_joined():
            sys.stderr.write(errors.getvalue())
            raise


@contextmanager
def _telling_end_of_file() -> Iterator[None]:
    """Typer takes any `EOFError` for a closed prompt, and says only "Aborted!". No command prompts."""
    try:
        yield
    except SystemExit as ending:
        if ending.__context__ and isinstance(cause := ending.__context__.__cause__, EOFError):
            raise cause from None
        raise


def ccx() -> None:
    """`dgfem-ccx`. Under `mpiexec`, the other ranks would write the same files."""
    if (threads := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()).isdecimal() and int(threads):
        os.environ.setdefault("NUMBA_NUM_THREADS", threads)
    if not started().rank:
        from dgfem.cli.ccx import stand_in

        stand_in(sys.argv[1:])


if __name__ == "__main__":
    main()
