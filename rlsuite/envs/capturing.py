"""Catches what a class shows a person, so that the viewer can show it and record it."""

import contextlib
import io
import sys
import time
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

CAPTURED = "captured"  # the render mode that gives a frame, a text or None
DRAWN_MODES = ("rgb_array", CAPTURED, "ansi")  # the viewer takes the first that it can get


def _nothing(*given: object, **named: object) -> int:
    return 0


class Capture:
    """A class's window lies in memory, and it neither waits nor takes the viewer's events."""

    def __init__(self, mode: str) -> None:
        self.mode = mode  # the class's own
        self._window: Any = None
        self._figure: np.ndarray | None = None

    def of(self, render: Callable[[], object]) -> object:
        with self.in_place(), contextlib.redirect_stdout(io.StringIO()) as printed:
            given = render()
        if isinstance(given, np.ndarray | str | io.StringIO):
            return given
        frame = self._figure
        if self._window:
            frame = sys.modules["pygame"].surfarray.array3d(self._window).swapaxes(0, 1)
        return frame if frame is not None and frame.any() else printed.getvalue() or None

    @contextlib.contextmanager
    def in_place(self) -> Iterator[None]:
        from unittest.mock import patch

        import pygame

        real, plt = pygame.display.set_mode, sys.modules.get("matplotlib.pyplot")

        def set_mode(size: Any, *given: object, **named: object) -> pygame.Surface:
            if not pygame.display.get_surface():  # pictures cannot be converted without one
                real((1, 1), pygame.HIDDEN)
            self._window = pygame.Surface(size, depth=32)
            return self._window

        def show(*given: object, **named: object) -> None:
            assert plt
            plt.savefig(file := io.BytesIO(), format="png")
            self._figure = (255 * plt.imread(io.BytesIO(file.getvalue()))).astype(np.uint8)
            for number in plt.get_fignums()[:-1]:  # some open another for each step
                plt.close(number)

        idle, clock = _nothing, types.SimpleNamespace(tick=_nothing, get_fps=_nothing)
        with (
            patch.multiple(
                pygame.display, set_mode=set_mode, flip=idle, update=idle, set_caption=idle
            ),
            patch.multiple(pygame.time, Clock=lambda: clock, wait=idle, delay=idle),
            patch.object(pygame.event, "get", lambda *given, **named: []),
            patch.object(time, "sleep", idle),
            patch.multiple(plt, show=show, pause=show) if plt else contextlib.nullcontext(),
        ):
            yield
