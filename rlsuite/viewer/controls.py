"""The keys and the mouse: those that every window shares, and pause, single step and speed."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import pygame

from rlsuite.errors import RlsuiteError
from rlsuite.viewer.export import png_of, save_as_new
from rlsuite.viewer.scene import Scene
from rlsuite.viewer.screen import Button, Screen
from rlsuite.viewer.window import Window

FRAME_SECONDS = 1 / 60
MORE = (pygame.K_PLUS, pygame.K_EQUALS, pygame.K_KP_PLUS)
LESS = (pygame.K_MINUS, pygame.K_KP_MINUS)

_NOTICE_SECONDS = 4.0
_POINTER_SECONDS = 3.0
_ZOOM_STEP = 1.25
_LAYERS = {
    pygame.K_v: "values",
    pygame.K_q: "q",
    pygame.K_g: "actions",
    pygame.K_n: "visits",
    pygame.K_e: "error",
    pygame.K_b: "belief",
    pygame.K_w: "world",
}
_HELP_KEYS = (pygame.K_h, pygame.K_F1, pygame.K_QUESTION, pygame.K_SLASH)
_HELP = [
    ("V  Q  G", "values of states; Q-values of actions; the greedy action"),
    ("N  E  B", "visit counts; error of the values; belief about a hidden state"),
    ("W  P", "the world alone; policy arrows on and off"),
    ("Point", "all the numbers of one state"),
    ("Wheel, I  O", "zoom a grid in and out"),
    ("A  F", "show all of the grid; follow the agent"),
    ("C", "save a screenshot"),
    ("H", "this help"),
    ("Esc", "close the window"),
]


class Controls:
    def __init__(self, window: Window, keys: Sequence[tuple[str, str]], pans_with: int = 0) -> None:
        """`keys` begin the help. A drag pans with any mouse button from `pans_with` on."""
        self.window, self.screen = window, Screen(window.size)
        self.view = self.screen.view
        self.is_touched = False
        self.is_stale = True  # whether there is anything new to draw
        self.frame_due = 0.0
        pan = "Right-drag" if pans_with else "Drag", "pan a grid"
        self._keys, self._pans_with = [*keys, *_HELP[:5], pan, *_HELP[5:]], pans_with
        self._scene: Scene | None = None
        self._notice_until = self._pointer_until = 0.0
        self._mouse: tuple[int, int] | None = None

    def say(self, notice: str) -> None:
        self.view.notice, self._notice_until = notice, time.monotonic() + _NOTICE_SECONDS
        self.is_stale = True

    def show(self, scene_of: Callable[[], Scene], buttons: Sequence[Button]) -> list[pygame.Event]:
        """Draw if there is anything new, and return the events that are the caller's to handle."""
        view, now, frame = self.view, time.monotonic(), None
        self.frame_due = now + FRAME_SECONDS
        if view.notice and now > self._notice_until:
            view.notice, self.is_stale = "", True
        if view.pointer and now > self._pointer_until:
            view.pointer, self.is_stale = None, True
        if self.window.is_open and (self.is_stale or not self._scene or self._scene.progress < 1):
            self._scene = scene = scene_of()
            frame = self.screen.draw(scene, [*buttons, *self._buttons(scene)], self._keys)
        events = self.window.show(frame)
        self.is_stale = bool(events)
        return [left for event in events if (left := self._handle(event))]

    def wait_for_frame(self) -> None:
        time.sleep(max(self.frame_due - time.monotonic(), 0))

    def _buttons(self, scene: Scene) -> list[Button]:
        layers = [
            Button(key, chr(key).upper(), layer.replace("q", "Q-values"), layer == self.view.layer)
            for key, layer in _LAYERS.items()
            # On a map the arrows show the actions better.
            if not (scene.tables.lacks(layer) or (layer == "actions" and scene.board.directions))
        ]
        policy = Button(pygame.K_p, "P", "policy", self.view.arrows)
        has_policy = scene.tables.policy is not None
        return [*layers, *[policy] * has_policy, Button(pygame.K_h, "H", "help")]

    def _handle(self, event: pygame.Event) -> pygame.Event | None:
        camera = self._scene and self._scene.board.camera
        if event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            self.is_touched = True
            if self.view.shows_help:
                self.view.shows_help = False
                return None
            for box, key in self.screen.buttons:
                if box.collidepoint(event.pos):
                    return self._handle(pygame.Event(pygame.KEYDOWN, key=key, mod=0))
        elif event.type == pygame.KEYDOWN:
            self.is_touched = True
            return None if self._press(event.key) else event
        elif event.type == pygame.VIDEORESIZE:
            self.screen.resize(event.size)
        elif event.type == pygame.MOUSEWHEEL and camera:
            self.is_touched = True
            camera.magnify(_ZOOM_STEP ** max(-20, min(event.y, 20)), self._mouse)
        elif event.type == pygame.MOUSEMOTION:
            self._mouse, self._pointer_until = event.pos, time.monotonic() + _POINTER_SECONDS
            self.view.pointer = None if any(event.buttons) else event.pos
            if camera and any(event.buttons[self._pans_with :]):
                camera.pan(event.rel)
        elif event.type == pygame.WINDOWLEAVE:
            self.view.pointer = None
        return event

    def _press(self, key: int) -> bool:
        """Whether the key was one of ours."""
        view, camera = self.view, self._scene and self._scene.board.camera
        if key in _HELP_KEYS or (view.shows_help and key == pygame.K_ESCAPE):
            view.shows_help = not view.shows_help
        elif key == pygame.K_ESCAPE:
            self.window.close()
        elif key in _LAYERS:
            if lack := self._scene and self._scene.tables.lacks(_LAYERS[key]):
                self.say(lack)
            else:
                view.layer = _LAYERS[key]
        elif key == pygame.K_p:
            view.arrows = not view.arrows
        elif key == pygame.K_c:
            self._screenshot()
        elif camera and key in (pygame.K_i, pygame.K_o):
            camera.magnify(_ZOOM_STEP ** (2 if key == pygame.K_i else -2))
        elif camera and key == pygame.K_a:
            camera.reset()
        elif camera and key == pygame.K_f:
            camera.follows = not camera.follows
            self.say("Following the agent" if camera.follows else "No longer following")
        else:
            return False
        return True

    def _screenshot(self) -> None:
        try:
            self.say(f"Saved {save_as_new(Path('rlsuite.png'), png_of(self.screen.surface))}")
        except RlsuiteError as error:
            self.say(str(error))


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
