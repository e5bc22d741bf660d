"""A clock that stands still while kernels are compiled or loaded, so that a first run can be compared with others."""

import threading
import time
from contextlib import AbstractContextManager

from numba.core import event

GPU_KERNEL_EVENT = "hybridsolve:gpu_kernel"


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
event.register(GPU_KERNEL_EVENT, _loading)


def warm_clock() -> float:
    return time.perf_counter() - _loading.seconds


def loading_gpu_kernel() -> AbstractContextManager[None]:
    """Report it to listeners, as Numba reports its own."""
    return event.trigger_event(GPU_KERNEL_EVENT)
