"""A window that shows frames, and keeps answering while it waits."""

import os
import sys
import time

import numpy as np
import pygame

from rlsuite.errors import RlsuiteError

_POLL_SECONDS = 0.01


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


class RenderWindow:
    def __init__(self) -> None:
        pygame.display.init()
        self.is_open = True
        self._screen: pygame.Surface | None = None

    def show(self, frame: np.ndarray, seconds: float) -> None:
        """Show an (height, width, 3) frame for a while. Does nothing once the window is closed."""
        if not self.is_open:
            return
        picture = pygame.surfarray.make_surface(frame.swapaxes(0, 1))
        if self._screen is None or not pygame.display.get_surface():
            pygame.display.init()
            self._screen = pygame.display.set_mode(picture.get_size())
        self._screen.blit(picture, (0, 0))
        pygame.display.set_caption("rlsuite")
        pygame.display.flip()
        until = time.monotonic() + seconds
        while self._answer() and time.monotonic() < until:
            time.sleep(_POLL_SECONDS)

    def _answer(self) -> bool:
        """Handle waiting events, and say whether the window is still open."""
        if self.is_open and any(event.type == pygame.QUIT for event in pygame.event.get()):
            self.close()
        return self.is_open

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            pygame.display.quit()
