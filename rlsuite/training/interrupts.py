"""Holds Ctrl-C back until the run is at a point where it can be saved."""

import signal
import threading
from typing import Any, Self


class DeferredInterrupt:
    """Once `arm` is called, the first Ctrl-C only sets `requested`. A second acts at once."""

    def __init__(self) -> None:
        self.requested = False

    def arm(self) -> None:
        in_main_thread = threading.current_thread() is threading.main_thread()
        if in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._note)

    def _note(self, *_: Any) -> None:
        if self.requested:
            raise KeyboardInterrupt
        self.requested = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, *_: Any) -> None:
        if signal.getsignal(signal.SIGINT) == self._note:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            if self.requested and kind is None:
                raise KeyboardInterrupt
