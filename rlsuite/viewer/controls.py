"""The keys and the mouse: those that every window shares, and pause, single step and speed."""

import abc
import math
import sys
import time
from pathlib import Path

import pygame

from rlsuite.errors import RlsuiteError
from rlsuite.viewer.drawing import Point
from rlsuite.viewer.pictures import png_of, save_as_new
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
SPEEDS = (1, 2, 4, 8, 15, 30, 60, 250, 1000, 10_000, 100_000, 1_000_000, math.inf)
_MOST_SINGLE_STEPS = 60  # a second; up to this speed every step is drawn
_DOUBLING_SECONDS = 1.5
_STEADY_SECONDS = 3.0
_LONGEST_MOVE_SECONDS = 0.35
_LINGER_SECONDS = 10


class Mode(abc.ABC):
    """A screen in a window, with the controls that every window shares."""

    pans_with = 0  # a drag pans with any mouse button from this one on

    def __init__(self, window: Window) -> None:
        self.window, self.screen = window, Screen(window.size)
        self.view = self.screen.view
        self.is_touched = False
        self.is_stale = True  # whether there is anything new to draw
        self._shown: Scene | None = None
        self._frame_due = self._notice_until = self._pointer_until = 0.0
        self._mouse: Point | None = None

    @abc.abstractmethod
    def scene(self) -> Scene: ...

    def keys(self) -> list[tuple[str, str]]:
        """The lines of the help."""
        return [
            ("V  Q  G", "values of states; Q-values of actions; the greedy action"),
            ("N  E  B", "visit counts; error of the values; belief about a hidden state"),
            ("W  P", "the world alone; policy arrows on and off"),
            ("Point", "all the numbers of one state"),
            ("Wheel, I  O", "zoom a grid in and out"),
            ("Right-drag" if self.pans_with else "Drag", "pan a grid"),
            ("A  F", "show all of the grid; follow the agent"),
            ("C", "save a screenshot"),
            ("H", "this help"),
            ("Esc", "close the window"),
        ]

    def buttons(self) -> list[Button]:
        """Those that come before the layers'."""
        return []

    def say(self, notice: str) -> None:
        self.view.notice, self._notice_until = notice, time.monotonic() + _NOTICE_SECONDS
        self.is_stale = True

    def frame(self) -> None:
        """Draw if there is anything new, and handle what the user has done."""
        view, now, picture = self.view, time.monotonic(), None
        self._frame_due = now + FRAME_SECONDS
        if view.notice and now > self._notice_until:
            view.notice, self.is_stale = "", True
        if view.pointer and now > self._pointer_until:
            view.pointer, self.is_stale = None, True
        if self.window.is_open and (self.is_stale or not self._shown or self._shown.progress < 1):
            self._shown = scene = self.scene()
            picture = self.screen.draw(scene, self.buttons() + self._layers(scene), self.keys())
        events = self.window.show(picture)
        self.is_stale = bool(events)
        for event in events:
            self.handle(event)

    def wait_for_frame(self) -> None:
        time.sleep(max(self._frame_due - time.monotonic(), 0))

    def _layers(self, scene: Scene) -> list[Button]:
        layers = [
            Button(key, chr(key).upper(), layer.replace("q", "Q-values"), layer == self.view.layer)
            for key, layer in _LAYERS.items()
            # On a map the arrows show the actions better.
            if not (scene.tables.lacks(layer) or (layer == "actions" and scene.board.directions))
        ]
        policy = Button(pygame.K_p, "P", "policy", self.view.arrows)
        has_policy = scene.tables.policy is not None
        return [*layers, *[policy] * has_policy, Button(pygame.K_h, "H", "help")]

    def handle(self, event: pygame.Event) -> None:
        camera = self._shown and self._shown.board.camera
        if event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            self.is_touched = True
            keys = [key for box, key in self.screen.buttons if box.collidepoint(event.pos)]
            if self.view.shows_help:
                self.view.shows_help = False
            elif keys:
                self.press(keys[0])
            else:
                self.click(event.pos)
        elif event.type == pygame.KEYDOWN:
            self.is_touched = True
            self.press(event.key)
        elif event.type == pygame.VIDEORESIZE:
            self.screen.resize(event.size)
        elif event.type == pygame.MOUSEWHEEL and camera:
            self.is_touched = True
            camera.magnify(_ZOOM_STEP ** max(-20, min(event.y, 20)), self._mouse)
        elif event.type == pygame.MOUSEMOTION:
            self._mouse, self._pointer_until = event.pos, time.monotonic() + _POINTER_SECONDS
            self.view.pointer = None if any(event.buttons) else event.pos
            if camera and any(event.buttons[self.pans_with :]):
                camera.pan(event.rel)
        elif event.type == pygame.WINDOWLEAVE:
            self.view.pointer = None

    def click(self, point: Point) -> None:
        """Anywhere but on a button."""
        return

    def press(self, key: int) -> None:
        view, camera = self.view, self._shown and self._shown.board.camera
        if key in _HELP_KEYS or (view.shows_help and key == pygame.K_ESCAPE):
            view.shows_help = not view.shows_help
        elif key == pygame.K_ESCAPE:
            self.window.is_open = False
        elif key in _LAYERS:
            if lack := self._shown and self._shown.tables.lacks(_LAYERS[key]):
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

    def _screenshot(self) -> None:
        try:
            self.say(f"Saved {save_as_new(Path('rlsuite.png'), png_of(self.screen.surface))}")
        except RlsuiteError as error:
            self.say(str(error))


class Playback(Mode):
    """Pause, single step and speed, for anything that goes in steps.

    Left alone it may speed up by itself, and closes a while after the end, so a script never hangs.
    """

    unit: str  # what a step is called
    skips: tuple[str, str]  # how far Enter and Tab go

    def __init__(self, window: Window, speed: float, accelerates: bool) -> None:
        super().__init__(window)
        self.speed = speed if self.window.is_seen else math.inf
        self.is_paused = self.is_skipping = self.is_over = False
        self.steps_asked = 0  # single steps asked for
        self._accelerates, self._closing_in = accelerates, 0
        self._steps_due = self._played = self._moved_at = 0.0
        self._clock = time.monotonic()

    @abc.abstractmethod
    def skip(self, is_long: bool) -> None:
        """Note where a skip is to end."""

    def pause(self) -> None:
        self.is_paused, self.is_skipping = True, False

    def keys(self) -> list[tuple[str, str]]:
        return [
            ("Space", f"pause, and explain the last {self.unit}"),
            ("→", f"take one {self.unit}"),
            ("↑  ↓", "faster; slower"),
            ("Enter", f"skip {self.skips[0]}"),
            ("Tab", f"skip {self.skips[1]}"),
            ("End", "go at full speed"),
            *super().keys(),
        ]

    def buttons(self) -> list[Button]:
        buttons = [
            Button(pygame.K_SPACE, "Space", "pause", self.is_paused),
            Button(pygame.K_RIGHT, "→", self.unit),
            Button(pygame.K_DOWN, "↓", "slower"),
            Button(pygame.K_UP, "↑", "faster"),
            Button(pygame.K_TAB, "Tab", "skip"),
        ]
        return [] if self.is_over else buttons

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
        return f"{speed:,.0f} {self.unit}{'s' * (round(speed) != 1)} a second{rising}"

    def spend(self, steps: int) -> None:
        """Say how many steps were taken."""
        if steps:
            self._steps_due = max(self._steps_due - steps, 0.0)
            self.steps_asked = max(self.steps_asked - steps, 0)
            self._moved_at, self.is_stale = time.monotonic(), True

    def wait(self) -> int:
        """Draw frames until steps are due, and return how many. With the window closed, any."""
        self._clock = max(self._clock, time.monotonic() - 0.1)  # a stall earns no steps
        while self.window.is_open:
            if (started := time.monotonic()) >= self._frame_due:
                self.frame()
                # At speed, drawing takes no more than half of the time.
                cost = (time.monotonic() - started) * (1 if self.is_slow else 2)
                self._frame_due = max(self._frame_due, started + cost)
            self._tick()
            if self.is_skipping or (self.speed == math.inf and not self.is_paused):
                return sys.maxsize
            if self.steps_asked or (self._steps_due >= 1 and not self.is_paused):
                return 1 if self.is_slow else int(self._steps_due)
            self.wait_for_frame()
        self.window.show(None)
        return sys.maxsize

    def show_end(self) -> None:
        """Keep the end in view."""
        self.is_over = self.is_stale = True
        closes_at = time.monotonic() + _LINGER_SECONDS * self.window.is_seen
        while self.window.is_open:
            left = 0 if self.is_touched else max(math.ceil(closes_at - time.monotonic()), 0)
            self.is_stale |= left != self._closing_in
            self._closing_in = left
            self.frame()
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

    def press(self, key: int) -> None:
        if self.is_over:
            return super().press(key)
        if key == pygame.K_SPACE and self.is_paused and not self.is_skipping:
            self.is_paused = False
        elif key == pygame.K_SPACE:
            self.pause()
        elif key in (pygame.K_RIGHT, pygame.K_PERIOD):
            self.is_paused, self.is_skipping, self.steps_asked = True, False, self.steps_asked + 1
        elif key in (pygame.K_UP, *MORE):
            self.speed = next((speed for speed in SPEEDS if speed > self.speed), math.inf)
        elif key in (pygame.K_DOWN, *LESS):
            self.speed = next((speed for speed in SPEEDS[::-1] if speed < self.speed), 1)
        elif key == pygame.K_END:
            self.speed, self.is_paused = math.inf, False
        elif key in (pygame.K_RETURN, pygame.K_KP_ENTER, pygame.K_TAB):
            self.is_skipping = True
            self.skip(is_long=key == pygame.K_TAB)
        else:
            return super().press(key)
        self._accelerates, self._steps_due = False, min(self._steps_due, 1.0)
