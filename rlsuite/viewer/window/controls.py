"""A screen in a window, with the controls that every window shares."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import pygame

from rlsuite.errors import RlsuiteError
from rlsuite.viewer.export.files import png_of, save_as_new
from rlsuite.viewer.scene import Scene
from rlsuite.viewer.screen import Button, Screen
from rlsuite.viewer.window.window import Window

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
