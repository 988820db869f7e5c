"""Windows that always answer."""

import collections
import contextlib
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

import pygame

from rlsuite.errors import RlsuiteError
from rlsuite.palette import ACCENT, BACKGROUND, WHITE
from rlsuite.viewer.drawing import font

_calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
_wakers: list[Callable[[], None]] = []


def on_main_thread(call: Callable[[], Any]) -> Any:
    if not _wakers or threading.current_thread() is threading.main_thread():
        return call()
    result: Future[Any] = Future()
    _calls.put((call, result))
    _wakers[-1]()
    return result.result()


@contextlib.contextmanager
def serving(wake: Callable[[], None]) -> Iterator[None]:
    """Meanwhile, the main thread must call `answer_calls` soon after each `wake`."""
    _wakers.append(wake)
    try:
        yield
    finally:
        _wakers.pop()


def answer_calls() -> None:
    while not _calls.empty():
        call, result = _calls.get()
        try:
            result.set_result(call())
        except BaseException as error:
            result.set_exception(error)
            if not isinstance(error, Exception):
                raise


_SIZE = 1280, 720
_POLL_SECONDS = 0.02
_BUSY_AFTER_SECONDS = 0.7
_LONGEST_WAIT_SECONDS = 1.0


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


class Window:
    def __init__(self) -> None:
        pygame.display.init()
        self.is_open = True
        self.is_seen = pygame.display.get_driver() not in ("dummy", "offscreen")
        width, height = pygame.display.get_desktop_sizes()[0]
        fit = min(1.0, 0.95 * width / _SIZE[0], 0.9 * height / _SIZE[1]) if self.is_seen else 1.0
        self.size = round(_SIZE[0] * fit), round(_SIZE[1] * fit)
        self._events: collections.deque[pygame.Event] = collections.deque()
        self._frame: pygame.Surface | None = None
        self._asked, self._answered = threading.Event(), threading.Event()
        self._woken = threading.Event()
        self._is_interrupted = self._is_done = False

    def show(self, frame: pygame.Surface | None) -> list[pygame.Event]:
        """For the work to call: present a frame, if given, and collect what the user has done."""
        if self._is_interrupted:
            raise KeyboardInterrupt
        if self.is_open:
            self._frame = frame
            self._answered.clear()
            self._asked.set()
            self._woken.set()
            self._answered.wait(_LONGEST_WAIT_SECONDS)
        return [self._events.popleft() for _ in range(len(self._events))]

    def close(self) -> None:
        self.is_open = False

    def run(self, work: Callable[[], object]) -> None:
        """Run `work` to its end, even if the window is closed. Ctrl-C reaches it in `show`."""
        failures: list[BaseException] = []

        def attempt() -> None:
            try:
                work()
            except BaseException as failure:
                failures.append(failure)
            self._is_done = True
            self._woken.set()

        pygame.display.set_mode(self.size, pygame.RESIZABLE).fill(BACKGROUND)
        pygame.display.set_caption("rlsuite")
        pygame.key.set_repeat(400, 50)
        badge = font(16, True).render("  Working…  ", True, WHITE, ACCENT)
        worker = threading.Thread(target=attempt, daemon=True)
        with serving(self._woken.set):
            try:
                worker.start()
                self._serve(badge)
            except KeyboardInterrupt:
                self._is_interrupted = True
                self._serve(badge)  # until the work has saved itself; a second Ctrl-C does not wait
                raise
            finally:
                self.is_open = False
                pygame.display.quit()
        if failures:
            raise failures[0]

    def _serve(self, badge: pygame.Surface) -> None:
        heard, behind_badge = time.monotonic(), None
        while not self._is_done:
            self._woken.wait(_POLL_SECONDS)
            self._woken.clear()
            answer_calls()
            was_asked = self._asked.is_set()
            if was_asked:
                self._asked.clear()
                heard = time.monotonic()
            window = self._take_events()
            if window and was_asked and (self._frame or behind_badge):
                window.blit(self._frame or behind_badge or window, (0, 0))
                behind_badge = None
                pygame.display.flip()
            elif window and time.monotonic() > heard + _BUSY_AFTER_SECONDS:
                behind_badge = behind_badge or window.copy()
                window.fill(BACKGROUND)
                window.blit(behind_badge, (0, 0))
                window.blit(badge, badge.get_rect(midtop=(window.get_width() // 2, 0)))
                pygame.display.flip()
            if was_asked:
                self._answered.set()

    def _take_events(self) -> pygame.Surface | None:
        """Returns the window's surface, while there is one."""
        for event in pygame.event.get() if self.is_open else ():
            if event.type == pygame.QUIT:
                self.is_open = False
            elif event.type == pygame.VIDEORESIZE:
                self.size = event.size
            self._events.append(event)
        if not self.is_open:
            pygame.display.quit()
        return pygame.display.get_surface() if self.is_open else None
