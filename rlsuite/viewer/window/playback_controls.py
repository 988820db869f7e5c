"""Pause, single step and speed, for anything that goes in steps."""

import math
import sys
import time
from collections.abc import Callable

import pygame

from rlsuite.viewer.scene import Scene
from rlsuite.viewer.screen import Button
from rlsuite.viewer.window.controls import LESS, MORE, Controls
from rlsuite.viewer.window.window import Window

SPEEDS = (1, 2, 4, 8, 15, 30, 60, 250, 1000, 10_000, 100_000, 1_000_000, math.inf)
_MOST_SINGLE_STEPS = 60  # a second; up to this speed every step is drawn
_DOUBLING_SECONDS = 1.5
_STEADY_SECONDS = 3.0
_LONGEST_MOVE_SECONDS = 0.35
_LINGER_SECONDS = 10
_SKIPS = {pygame.K_RETURN: "short", pygame.K_KP_ENTER: "short", pygame.K_TAB: "long"}


class PlaybackControls(Controls):
    """Draws frames until the next steps are due.

    Left alone it may speed up by itself, and closes a while after the end, so a script never hangs.
    """

    def __init__(
        self, window: Window, unit: str, speed: float, skips: tuple[str, str], accelerates: bool
    ) -> None:
        keys = [
            ("Space", f"pause, and explain the last {unit}"),
            ("→", f"take one {unit}"),
            ("↑  ↓", "faster; slower"),
            ("Enter", f"skip {skips[0]}"),
            ("Tab", f"skip {skips[1]}"),
            ("End", "go at full speed"),
        ]
        super().__init__(window, keys)
        self._unit, self.speed = unit, speed if window.is_seen else math.inf
        self.is_paused = self.is_skipping = self.is_over = False
        self.steps_asked = 0  # single steps asked for
        self.on_skip: Callable[[str], None] = lambda how_far: None
        self.on_pause: Callable[[], None] = lambda: None
        self._accelerates, self._closing_in = accelerates, 0
        self._steps_due = self._played = self._moved_at = 0.0
        self._clock = time.monotonic()

    @property
    def is_slow(self) -> bool:
        return not self.is_skipping and (self.is_paused or self.speed <= _MOST_SINGLE_STEPS)

    @property
    def progress(self) -> float:
        """How far through its last move the agent is to be drawn."""
        seconds = min(1 / (1 if self.is_paused else min(self.speed, 1e9)), _LONGEST_MOVE_SECONDS)
        return min((time.monotonic() - self._moved_at) / seconds, 1.0)

    @property
    def status(self) -> str:
        if self._closing_in:
            return f"finished; closing in {self._closing_in} s unless you press a key"
        if self.is_over:
            return "finished; Esc closes"
        if self.is_skipping or self.is_paused:
            return "skipping ahead" if self.is_skipping else "paused"
        if self.speed == math.inf:
            return "full speed"
        speed = float(f"{self.speed:.2g}")
        rising = ", speeding up" * self._accelerates
        return f"{speed:,.0f} {self._unit}{'s' * (round(speed) != 1)} a second{rising}"

    def spend(self, steps: int) -> None:
        """Say how many steps were taken."""
        if steps:
            self._steps_due = max(self._steps_due - steps, 0.0)
            self.steps_asked = max(self.steps_asked - steps, 0)
            self._moved_at, self.is_stale = time.monotonic(), True

    def wait(self, scene_of: Callable[[], Scene]) -> int:
        """Returns how many steps may be taken now. Once the window is closed, any number."""
        self._clock = max(self._clock, time.monotonic() - 0.1)  # a stall earns no steps
        while self.window.is_open:
            if time.monotonic() >= self.frame_due:
                self._frame(scene_of)
            self._tick()
            if self.is_skipping or (self.speed == math.inf and not self.is_paused):
                return sys.maxsize
            if self.steps_asked or (self._steps_due >= 1 and not self.is_paused):
                return 1 if self.is_slow else int(self._steps_due)
            self.wait_for_frame()
        self.window.show(None)
        return sys.maxsize

    def show_end(self, scene_of: Callable[[], Scene]) -> None:
        """Keep the end in view."""
        self.is_over = self.is_stale = True
        closes_at = time.monotonic() + _LINGER_SECONDS * self.window.is_seen
        while self.window.is_open:
            left = 0 if self.is_touched else max(math.ceil(closes_at - time.monotonic()), 0)
            self.is_stale |= left != self._closing_in
            self._closing_in = left
            self._frame(scene_of)
            if not (left or self.is_touched):
                return
            self.wait_for_frame()

    def _tick(self) -> None:
        now = time.monotonic()
        seconds, self._clock = now - self._clock, now
        if self.is_paused or self.speed == math.inf:
            return
        self._played += seconds
        self._steps_due = min(self._steps_due + self.speed * seconds, max(2, self.speed / 5))
        if self._accelerates and self._played > _STEADY_SECONDS:
            self.speed *= 2 ** (seconds / _DOUBLING_SECONDS)
            self.speed = math.inf if self.speed > SPEEDS[-2] else self.speed

    def _frame(self, scene_of: Callable[[], Scene]) -> None:
        buttons = [
            Button(pygame.K_SPACE, "Space", "pause", self.is_paused),
            Button(pygame.K_RIGHT, "→", self._unit),
            Button(pygame.K_DOWN, "↓", "slower"),
            Button(pygame.K_UP, "↑", "faster"),
            Button(pygame.K_TAB, "Tab", "skip"),
        ]
        started = time.monotonic()
        self.show(scene_of, [] if self.is_over else buttons)
        # At speed, drawing takes no more than half of the time.
        cost = (time.monotonic() - started) * (1 if self.is_slow else 2)
        self.frame_due = max(self.frame_due, started + cost)

    def _press(self, key: int) -> bool:
        if self.is_over:
            return super()._press(key)
        if key == pygame.K_SPACE:
            self.is_paused, self.is_skipping = self.is_skipping or not self.is_paused, False
            if self.is_paused:
                self.on_pause()
        elif key in (pygame.K_RIGHT, pygame.K_PERIOD):
            self.is_paused, self.is_skipping, self.steps_asked = True, False, self.steps_asked + 1
        elif key in (pygame.K_UP, *MORE):
            self.speed = next((speed for speed in SPEEDS if speed > self.speed), math.inf)
        elif key in (pygame.K_DOWN, *LESS):
            self.speed = next((speed for speed in SPEEDS[::-1] if speed < self.speed), 1)
        elif key == pygame.K_END:
            self.speed, self.is_paused = math.inf, False
        elif key in _SKIPS:
            self.is_skipping = True
            self.on_skip(_SKIPS[key])
        else:
            return super()._press(key)
        self._accelerates, self._steps_due = False, min(self._steps_due, 1.0)
        return True
