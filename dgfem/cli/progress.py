"""Progress on standard error: a live line on a terminal, and otherwise a line now and then for long work."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TextIO, cast

from dgfem.analysis.progress import Listener
from dgfem.cli.terminal import for_own_codes, one_line
from hybridsolve.facade.loading import on_compiling

STAGES = {
    "mesh": "preparing the mesh",
    "read": "reading the matrices",
    "assemble": "assembling",
    "setup": "setting the solver up",
    "solve": "solving",
    "check": "estimating the error",
    "adapt": "refining",
    "spectrum": "examining the spectrum",
    "plots": "drawing the plots",
    "output": "deriving and writing results",
}
TERMINAL_SECONDS, LOG_SECONDS = 0.2, 5.0
LOADING_SECONDS, NOTE_SECONDS = 0.05, 1.0
"""A kernel that takes longer than the first is not from a cache. The note on that stays for the second."""


class _Activity:
    """What the run is doing, as it and the compilers last reported."""

    def __init__(self) -> None:
        self._start, self._stage, self._compiled_at = time.perf_counter(), "reading the case", -math.inf
        self._starts: list[float] = []

    def hear(self, stage: str, detail: str) -> None:
        self._stage = f"{STAGES[stage]}: {detail}" if detail else STAGES[stage]

    @contextmanager
    def compiling(self, device: str) -> Iterator[None]:
        self._starts.append(time.perf_counter())
        yield
        if self._is_compiling():
            self._compiled_at = time.perf_counter()
        self._starts.pop()

    def _is_compiling(self) -> bool:
        return any(time.perf_counter() - start > LOADING_SECONDS for start in self._starts[:1])

    def __str__(self) -> str:
        lately = self._is_compiling() or time.perf_counter() - self._compiled_at < NOTE_SECONDS
        note = " (compiling kernels, which later runs reuse)" if lately else ""
        return one_line(f"{time.perf_counter() - self._start:.0f} s: {self._stage}{note}")


@contextmanager
def showing_progress() -> Iterator[Listener]:
    activity, done, is_live = _Activity(), threading.Event(), sys.stderr.isatty()
    with _live_line(str(activity)) if is_live else nullcontext(_log) as show, on_compiling(activity.compiling):

        def repeat() -> None:
            while not done.wait(TERMINAL_SECONDS if is_live else LOG_SECONDS):
                show(str(activity))

        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        try:
            yield activity.hear
        finally:
            done.set()
            thread.join()


def _log(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


@contextmanager
def _live_line(first: str) -> Iterator[Callable[[str], None]]:
    from rich.console import Console
    from rich.text import Text

    console = Console(file=cast(TextIO, for_own_codes(sys.stderr)), highlight=False)
    with console.status(Text(first), spinner="dots" if console.encoding.startswith("utf") else "line") as status:
        yield lambda line: status.update(Text(line))
