"""Timing the stages of a run, and telling a listener about them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[str, str], None]
"""Told the stage, and any detail of how far it is."""


class Stages:
    def __init__(
        self,
        listener: Listener | None = None,
        names: tuple[str, ...] = ("mesh", "assemble", "setup", "solve", "output"),
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self.seconds = dict.fromkeys(names, 0.0)
        self._tell = listener or (lambda stage, detail: None)
        self._clock = clock
        self._start = self._since = clock()
        self._stage = self.prefix = ""
        """The prefix goes before every detail."""

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        self.switch(stage)
        yield
        self.switch("")

    def switch(self, stage: str) -> None:
        """End the current stage, and begin this one."""
        now = self._clock()
        if self._stage:
            self.seconds[self._stage] = self.seconds.get(self._stage, 0.0) + now - self._since
        self._stage, self._since = stage, now
        if stage:
            self.detail("")

    def detail(self, text: str) -> None:
        self._tell(self._stage, ": ".join(filter(None, (self.prefix, text))))

    def timings(self) -> dict[str, float]:
        return self.seconds | {"total": self._clock() - self._start}
