"""A window that always answers: the main thread only serves it, while another does the work."""

import collections
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

import numpy as np
import pygame

from rlsuite.errors import RlsuiteError
from rlsuite.palette import ACCENT, BACKGROUND, WHITE
from rlsuite.viewer.drawing import font

_SIZE = 1280, 720
_POLL_SECONDS = 0.02
_BUSY_AFTER_SECONDS = 0.7
Result = TypeVar("Result")


def require_display(otherwise: str) -> None:
    """With no screen SDL quietly draws nowhere, which is only right if the user asked for it."""
    if sys.platform == "linux" and not os.environ.get("WAYLAND_DISPLAY"):
        os.environ.setdefault("SDL_VIDEODRIVER", "x11")  # probing for Wayland prints errors
        # Frames are drawn in memory, so sending them through OpenGL only adds a copy.
        os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")
    try:
        pygame.display.init()
        blind = pygame.display.get_driver() in ("offscreen", "dummy", "evdev")
        if not blind or os.environ.get("SDL_VIDEODRIVER"):
            return
    except pygame.error:
        pass
    raise RlsuiteError(f"a window needs a display, and there is none; set DISPLAY, or {otherwise}")


def on_main_thread(call: Callable[[], Result]) -> Result:
    """That is the only one on which macOS lets a program use the display."""
    worker = threading.current_thread()
    if not isinstance(worker, _Worker):
        return call()
    result: Future[Result] = Future()
    worker.request = call, result
    worker.wakes.set()
    return result.result()


class _Worker(threading.Thread):
    def __init__(self, work: Callable[[], object]) -> None:
        super().__init__(daemon=True)
        self._work, self.wakes = work, threading.Event()
        self.outcome: Future[object] = Future()
        self.request: tuple[Callable[[], object], Future] | None = None

    def run(self) -> None:
        try:
            self.outcome.set_result(self._work())
        except BaseException as failure:
            self.outcome.set_exception(failure)
        self.wakes.set()

    def answer(self) -> None:
        """For the main thread. A call that Ctrl-C cuts short is left to be made again."""
        if self.request and not self.request[1].done():
            call, result = self.request
            try:
                result.set_result(call())
            except Exception as error:
                result.set_exception(error)


class Window:
    def __init__(self) -> None:
        pygame.display.init()
        self.is_open, self._is_interrupted = True, False
        self.is_seen = pygame.display.get_driver() not in ("dummy", "offscreen")
        width, height = pygame.display.get_desktop_sizes()[0]
        fit = min(1.0, 0.95 * width / _SIZE[0], 0.9 * height / _SIZE[1]) if self.is_seen else 1.0
        self.size = round(_SIZE[0] * fit), round(_SIZE[1] * fit)
        self._events: collections.deque[pygame.Event] = collections.deque()
        self._badge = font(16, True).render("  Working…  ", True, WHITE, ACCENT)
        self._behind_badge: pygame.Surface | None = None

    def show(self, frame: pygame.Surface | None) -> list[pygame.Event]:
        """For the work to call: present a frame, if given, and collect what the user has done."""
        if self._is_interrupted:
            raise KeyboardInterrupt
        if self.is_open:
            on_main_thread(lambda: self._present(frame))
        return [self._events.popleft() for _ in range(len(self._events))]

    def run(self, work: Callable[[], object]) -> None:
        """Run `work` to its end, even if the window is closed. Ctrl-C reaches it in `show`."""
        if pygame.display.get_surface():  # an environment's, whose corner ours would inherit
            pygame.display.quit()
        pygame.display.set_mode(self.size, pygame.RESIZABLE).fill(BACKGROUND)
        pygame.display.set_caption("rlsuite")
        pygame.key.set_repeat(400, 50)
        worker, self._heard = _Worker(work), time.monotonic()
        try:
            worker.start()
            self._serve(worker)
        except KeyboardInterrupt:
            self._is_interrupted = True
            self._serve(worker)  # until the work has saved itself; a second Ctrl-C does not wait
            raise
        finally:
            self.is_open = False
            pygame.display.quit()
        worker.outcome.result()

    def _serve(self, worker: _Worker) -> None:
        while not worker.outcome.done():
            worker.wakes.wait(_POLL_SECONDS)
            worker.wakes.clear()
            worker.answer()
            if time.monotonic() > self._heard + _POLL_SECONDS:
                self._stand_in()

    def _present(self, frame: pygame.Surface | None) -> None:
        self._heard, window = time.monotonic(), self._take_events()
        if window and (picture := frame or self._behind_badge):
            window.blit(picture, (0, 0))
            pygame.display.flip()
        self._behind_badge = None

    def _stand_in(self) -> None:
        """Keep answering while the work is busy, and soon say that it is."""
        window = self._take_events()
        if window and time.monotonic() > self._heard + _BUSY_AFTER_SECONDS:
            self._behind_badge = self._behind_badge or window.copy()
            window.fill(BACKGROUND)
            window.blit(self._behind_badge, (0, 0))
            window.blit(self._badge, self._badge.get_rect(midtop=(window.get_width() // 2, 0)))
            pygame.display.flip()

    def _take_events(self) -> pygame.Surface | None:
        """Returns the window's surface, while there is one."""
        for event in pygame.event.get() if self.is_open else ():
            if event.type == pygame.QUIT:
                self.is_open = False
            self._events.append(event)
        if not self.is_open:
            pygame.display.quit()
        return pygame.display.get_surface() if self.is_open else None


class RenderWindow:
    """That of `render_mode="human"`, which keeps answering while a frame is shown."""

    is_open = True

    def show(self, frame: np.ndarray, seconds: float) -> None:
        """Show an (height, width, 3) frame for a while. Does nothing once the window is closed."""
        if not self.is_open:
            return
        picture = pygame.surfarray.make_surface(frame.swapaxes(0, 1))
        pygame.display.init()
        screen = pygame.display.get_surface()
        if not screen or screen.size != picture.size:
            screen = pygame.display.set_mode(picture.size)
        screen.blit(picture, (0, 0))
        pygame.display.set_caption("rlsuite")
        pygame.display.flip()
        until = time.monotonic() + seconds
        while not any(event.type == pygame.QUIT for event in pygame.event.get()):
            if time.monotonic() >= until:
                return
            time.sleep(0.01)
        self.close()

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            pygame.display.quit()
