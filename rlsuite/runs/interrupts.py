"""Holds Ctrl-C and SIGTERM back until the run is at a point where it can be saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any, Self

_USUAL: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


def _is_ours_to_handle(number: int) -> bool:
    in_main_thread = threading.current_thread() is threading.main_thread()
    return in_main_thread and signal.getsignal(number) == _USUAL[number]


class DeferredInterrupt:
    """Once `arm` is called, the first signal only sets `requested`. A second acts at once."""

    def __init__(self) -> None:
        self.requested = 0
        self._held: list[int] | None = None

    def arm(self) -> None:
        if self._held is None:
            self._held = list(filter(_is_ours_to_handle, _USUAL))
            for number in self._held:
                signal.signal(number, self._note)

    def _note(self, number: int, _: Any) -> None:
        if self.requested:
            self._release(number)
        self.requested = number

    def _release(self, then_raise: int) -> None:
        for number in self._held or ():
            signal.signal(number, _USUAL[number])
        if then_raise == signal.SIGINT:
            raise KeyboardInterrupt
        if then_raise:
            signal.raise_signal(then_raise)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, *_: Any) -> None:
        self._release(0 if kind else self.requested)


@contextlib.contextmanager
def killed_by_ctrl_c() -> Iterator[None]:
    """For work with nothing to save, in a library that never looks for a signal."""
    with contextlib.ExitStack() as end:
        if _is_ours_to_handle(signal.SIGINT):
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            end.callback(signal.signal, signal.SIGINT, _USUAL[signal.SIGINT])
        yield
