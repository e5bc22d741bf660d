"""Progress on standard error: a live line on a terminal, and otherwise a line now and then for long work."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event
from rich.console import Console

from dgfem.analysis.progress import Listener

STAGES = {
    "mesh": "preparing the mesh",
    "read": "reading the matrices",
    "assemble": "assembling",
    "setup": "setting the solver up",
    "solve": "solving",
    "spectrum": "examining the spectrum",
    "plots": "drawing the plots",
    "output": "deriving and writing results",
}
TERMINAL_SECONDS, LOG_SECONDS = 0.2, 5.0


class _Activity(event.Listener):  # type: ignore[misc]
    """What the run is doing, as it and Numba's compiler last reported."""

    def __init__(self) -> None:
        self._start, self._stage, self._compiling = time.perf_counter(), "reading the case", 0

    def hear(self, stage: str, detail: str) -> None:
        self._stage = f"{STAGES[stage]}: {detail}" if detail else STAGES[stage]

    def on_start(self, event: object) -> None:
        self._compiling += 1

    def on_end(self, event: object) -> None:
        self._compiling -= 1

    def __str__(self) -> str:
        note = " (compiling kernels, which later runs reuse)" if self._compiling else ""
        return f"{time.perf_counter() - self._start:.0f} s: {self._stage}{note}"


@contextmanager
def showing_progress() -> Iterator[Listener]:
    console, activity, done = Console(stderr=True, highlight=False), _Activity(), threading.Event()
    with console.status(str(activity)) as status, event.install_listener("numba:compile", activity):

        def show() -> None:
            while not done.wait(TERMINAL_SECONDS if console.is_terminal else LOG_SECONDS):
                if console.is_terminal:
                    status.update(str(activity))
                else:
                    console.out(str(activity))

        thread = threading.Thread(target=show, daemon=True)
        thread.start()
        try:
            yield activity.hear
        finally:
            done.set()
            thread.join()
