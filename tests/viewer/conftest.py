import itertools
import time

import pygame
import pytest

from rlsuite.viewer import transport
from rlsuite.viewer.boards import camera_of
from rlsuite.viewer.screen import Screen
from rlsuite.viewer.stage import Stage


class Person:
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
        return tuple(map(int, self.scene.board.sight.box_of(row, column).center))

    def figure(self, name):
        return next(value for key, value in self.scene.figures if key.startswith(name))

    @property
    def steps(self):
        return int(self.figure("step").replace(",", ""))

    @property
    def camera(self):
        return camera_of(self.scene.board)


@pytest.fixture
def sit(monkeypatch):
    """`sit(script)` seats a person at the next window, who closes it when the script ends."""
    monkeypatch.setattr(transport, "FRAME_SECONDS", 0.002)
    monkeypatch.setattr(transport, "_LONGEST_MOVE_SECONDS", 1e-6)
    show, draw, finished = Stage.show, Screen.draw, []

    def seat(script):
        person = Person()
        finished.append(False)

        def whole():
            yield from script(person)
            finished[-1] = True
            person.post(pygame.QUIT)

        def noting(screen, scene, *more):
            person.screen, person.scene = screen, scene
            return draw(screen, scene, *more)

        def acting(stage, frame):
            if stage.is_open:
                next(actions, None)
            return show(stage, frame)

        actions = whole()
        monkeypatch.setattr(Screen, "draw", noting)
        monkeypatch.setattr(Stage, "show", acting)
        return person

    yield seat
    assert all(finished), "the window closed before the script had ended"
