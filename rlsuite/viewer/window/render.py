"""The window of `render_mode="human"`, which keeps answering while a frame is shown."""

import time

import numpy as np
import pygame

_POLL_SECONDS = 0.01


class RenderWindow:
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
            time.sleep(_POLL_SECONDS)
        self.close()

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            pygame.display.quit()
