"""Scenes as the frames of a GIF."""

import io
import logging
from pathlib import Path

import numpy as np
import pygame
from PIL import Image

from rlsuite.palette import ACCENT, AGENT, BACKGROUND, FAINT, HIGHLIGHT, PALE, TEXT
from rlsuite.viewer import scales
from rlsuite.viewer.pictures import save_as_new
from rlsuite.viewer.scene import Scene
from rlsuite.viewer.screen import Screen

_GIF_SIZE, MOST_BYTES, _LAST_FRAME_SECONDS = (880, 520), 5_000_000, 3.0
_OWN_COLOURS = BACKGROUND, PALE, TEXT, FAINT, ACCENT, AGENT, HIGHLIGHT


class GifWriter:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._screen = Screen(_GIF_SIZE, natural=(1000, 590))
        self._frames: list[Image.Image] = []
        self._seconds: list[float] = []

    def __len__(self) -> int:
        return len(self._frames)

    def add(self, scene: Scene, seconds: float) -> None:
        pixels = pygame.image.tobytes(self._screen.draw(scene), "RGB")
        picture = Image.frombytes("RGB", _GIF_SIZE, pixels)
        # With one palette, a pixel that has not changed costs next to nothing.
        palette = self._frames[0] if self._frames else _palette(picture)
        self._frames.append(picture.quantize(palette=palette, dither=Image.Dither.NONE))
        self._seconds.append(seconds)

    def close(self) -> None:
        """Write the file. Busy pictures are thinned out until they fit."""
        frames, seconds = self._frames, [*self._seconds[:-1], _LAST_FRAME_SECONDS]
        if not frames:
            return
        while len(content := _encoded(frames, seconds)) > MOST_BYTES and len(frames) > 2:
            count = max(2, int(0.9 * len(frames) * MOST_BYTES / len(content)))
            kept = np.linspace(0, len(frames) - 1, count).astype(int)
            frames, seconds = [frames[k] for k in kept], np.add.reduceat(seconds, kept).tolist()
        logging.getLogger("rlsuite").info("Recorded %s", save_as_new(self._path, content))


def _palette(first: Image.Image) -> Image.Image:
    """The heat map's colours and our own, and the commonest of the first frame's."""
    colours = scales.colours()
    colours = [*colours[: scales.LEVELS : 3], *colours[scales.LEVELS - 1 :], *_OWN_COLOURS]
    others = first.quantize(254 - len(colours), Image.Quantize.FASTOCTREE).getpalette() or []
    palette = Image.new("P", (1, 1))
    palette.putpalette([*np.ravel(colours).tolist(), *others][: 3 * 254])
    return palette


def _encoded(frames: list[Image.Image], seconds: list[float]) -> bytes:
    """After the first frame, Pillow leaves clear each pixel that is as it was."""
    file, duration = io.BytesIO(), [max(round(100 * each), 2) * 10 for each in seconds]
    options = {"duration": duration, "loop": 0, "disposal": 1, "optimize": True}
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], **options)
    return file.getvalue()
