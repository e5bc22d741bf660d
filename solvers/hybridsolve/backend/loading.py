"""A clock that stands still while kernels are compiled or loaded, so that a first run can be compared with others."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event


class _Loading(event.Listener):  # type: ignore[misc]
    """Counts the main thread's time. When another thread loads a kernel, the main one waits for the same lock."""

    def __init__(self) -> None:
        self.seconds, self._depth, self._since = 0.0, 0, 0.0

    def on_start(self, event: object) -> None:
        if threading.current_thread() is threading.main_thread():
            self._since = self._since if self._depth else time.perf_counter()
            self._depth += 1

    def on_end(self, event: object) -> None:
        if threading.current_thread() is threading.main_thread():
            self._depth -= 1
            self.seconds += 0.0 if self._depth else time.perf_counter() - self._since


_loading = _Loading()
event.register("numba:compiler_lock", _loading)


def warm_clock() -> float:
    return time.perf_counter() - _loading.seconds


@contextmanager
def loading() -> Iterator[None]:
    """Stop the clock for work that Numba does not report."""
    _loading.on_start(None)
    try:
        yield
    finally:
        _loading.on_end(None)
