"""Timing the stages of a run, and telling a listener about them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[str, str], None]
"""Told the stage, and any detail of how far it is."""


class Stages:
    def __init__(self, listener: Listener | None = None) -> None:
        self.seconds = dict.fromkeys(("mesh", "assemble", "setup", "solve", "output"), 0.0)
        self.tell = listener or (lambda stage, detail: None)
        self._start = time.perf_counter()

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        self.tell(stage, "")
        start = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - start

    def timings(self) -> dict[str, float]:
        return self.seconds | {"total": time.perf_counter() - self._start}
