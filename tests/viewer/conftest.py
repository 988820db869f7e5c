import itertools
import time

import pygame
import pytest

from rlsuite.viewer import controls
from rlsuite.viewer.screen import Screen
from rlsuite.viewer.window import Window


class User:
    """Sits at the window. A script is a generator, and each `yield` waits for the next frame."""

    scene = screen = None

    def post(self, kind, **details):
        pygame.event.post(pygame.Event(kind, **details))

    def wait(self, frames=3):
        for _ in range(frames):
            yield

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            yield

    def press(self, *names, mod=0):
        for name in names:
            self.post(pygame.KEYDOWN, key=pygame.key.key_code(name), mod=mod)
        yield from self.wait()

    def drag(self, *points, button=1):
        held = tuple(button == each for each in (1, 2, 3))
        self.post(pygame.MOUSEBUTTONDOWN, pos=points[0], button=button)
        for (x, y), to in itertools.pairwise(points):
            self.post(pygame.MOUSEMOTION, pos=to, rel=(to[0] - x, to[1] - y), buttons=held)
        self.post(pygame.MOUSEBUTTONUP, pos=points[-1], button=button)
        yield from self.wait()

    def cell(self, row, column):
        return tuple(map(int, self.scene.board.viewport.box_of(row, column).center))

    def figure(self, name):
        return next(value for key, value in self.scene.figures if key.startswith(name))

    @property
    def steps(self):
        return int(self.figure("step").replace(",", ""))

    @property
    def camera(self):
        return self.scene.board.camera


@pytest.fixture
def as_user(monkeypatch):
    """`as_user(script)` seats a user at the next window, who closes it when the script ends."""
    monkeypatch.setattr(controls, "FRAME_SECONDS", 0.002)
    monkeypatch.setattr(controls, "_LONGEST_MOVE_SECONDS", 1e-6)
    show, draw, finished = Window.show, Screen.draw, []

    def start(script):
        user = User()
        finished.append(False)

        def whole():
            yield from script(user)
            finished[-1] = True
            user.post(pygame.QUIT)

        def noting(screen, scene, *more):
            user.screen, user.scene = screen, scene
            return draw(screen, scene, *more)

        def acting(window, frame):
            if window.is_open:
                next(actions, None)
            return show(window, frame)

        actions = whole()
        monkeypatch.setattr(Screen, "draw", noting)
        monkeypatch.setattr(Window, "show", acting)
        return user

    yield start
    assert all(finished), "the window closed before the script had ended"
