"""The program. Under `mpiexec`, only rank 0 speaks and sets the exit status."""

import atexit
import gc
import os
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress

from hybridsolve.launch import Launch

SHARED_COMMANDS = ("run", "study", "solve", "eig")


def main() -> None:
    atexit.register(gc.freeze)  # a last collection of all that Numba has made would take a seventh of a small run
    launch = Launch.of_process()
    if launch.size > 1:
        launch.share_cores()
    from dgfem.cli.app import app  # NumPy and Numba read their limits on threads when they are imported

    if not launch.rank:
        app(prog_name="dgfem")
    elif sys.argv[1:2] and sys.argv[1] in SHARED_COMMANDS:
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere), suppress(SystemExit):
            app()


if __name__ == "__main__":
    main()
