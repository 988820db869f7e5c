"""Shapes, lettering, and numbers as text."""

import functools
import importlib.util
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pygame

from rlsuite.palette import AGENT, FONT, TEXT, WHITE, Colour

Point = tuple[int, int]
SMALLEST = 9  # the size of lettering
_PAGE_SIZE, _MOST_LINES, _MOST_LETTERS = 28, 60, 160
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def cut(area: pygame.Rect, top: float = 0, bottom: float = 0, right: float = 0) -> pygame.Rect:
    """Take a strip off one side of `area`, and return it."""
    width, height = round(right), round(top or bottom)
    area.update(area.x, area.y + round(top), area.w - width, area.h - height)
    if right:
        return pygame.Rect(area.topright, (width, area.h))
    return pygame.Rect(area.x, area.y - height if top else area.bottom, area.w, height)


def draw_box(
    surface: pygame.Surface, box: pygame.Rect, fill: Colour, edge: Colour, radius: float = 0
) -> None:
    pygame.draw.rect(surface, fill, box, border_radius=round(radius))
    pygame.draw.rect(surface, edge, box, width=1, border_radius=round(radius))


def draw_agent(surface: pygame.Surface, at: Sequence[float], radius: float) -> None:
    pygame.draw.aacircle(surface, WHITE, at, radius + max(1.5, radius / 7))
    pygame.draw.aacircle(surface, AGENT, at, radius)


@functools.cache
def font(size: int, bold: bool = False, is_mono: bool = False) -> pygame.font.Font:
    """From Matplotlib's files, without the time that importing it takes."""
    pygame.font.init()
    pygame.register_quit(font.cache_clear)  # closing a Gymnasium environment quits pygame
    package = importlib.util.find_spec("matplotlib")
    assert package and package.origin
    name = FONT.replace(" ", "") + "Mono" * is_mono + ("-Bold.ttf" if bold else ".ttf")
    return pygame.font.Font(Path(package.origin).parent / "mpl-data/fonts/ttf" / name, max(size, 1))


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text[:400])


@functools.lru_cache(maxsize=4096)
def label(text: str, size: int, colour: Colour, bold: bool, widest: int) -> pygame.Surface:
    """Text that is too wide is made smaller, and as a last resort loses its middle."""
    shown = text = printable(text)
    smallest = max(min(size, SMALLEST), size * 3 // 5)
    while size > smallest and font(size, bold).size(text)[0] > widest:
        size -= 1
    for kept in range(len(text) - 1, 0, -1):
        if font(size, bold).size(shown)[0] > widest:
            shown = f"{text[: kept - kept // 2]}…{text[len(text) - kept // 2 :]}"
    return font(size, bold).render(shown, True, colour)


def page_of(text: str) -> pygame.Surface:
    """As a terminal would set it, less its colours. A letter that the font lacks is a box."""
    lines = _ESCAPES.sub("", text).expandtabs().strip("\n").splitlines()[:_MOST_LINES]
    mono = font(_PAGE_SIZE, is_mono=True)
    # A least size, so that a few words are not blown up to fill the window.
    width, height = max(24, *map(len, lines), 0) + 2, max(8, len(lines)) + 1
    across, down = mono.size("m")[0], mono.get_linesize()
    page = pygame.Surface((min(width, _MOST_LETTERS) * across, height * down), depth=32)
    page.fill(WHITE)
    for k, line in enumerate(lines):
        page.blit(mono.render(printable(line), True, TEXT), (across, (k + 0.5) * down))
    return page


def put(surface: pygame.Surface, text: pygame.Surface, box: pygame.Rect) -> pygame.Rect:
    """All lettering passes through here."""
    surface.blit(text, box)
    return box


def write(
    surface: pygame.Surface,
    text: str,
    size: float,
    colour: Colour = TEXT,
    *,
    bold: bool = False,
    widest: float = 10_000,
    angle: float = 0,
    **anchor: Any,
) -> pygame.Rect:
    """`anchor` is an attribute of a Rect, such as `center=(x, y)`."""
    picture = label(text, round(size), colour, bold, int(widest))
    picture = pygame.transform.rotate(picture, angle) if angle else picture
    return put(surface, picture, picture.get_rect(**anchor))


def write_title(
    surface: pygame.Surface, area: pygame.Rect, title: str, size: float, gap: float
) -> None:
    """At the top of `area`, which loses that much and a `gap`."""
    box = write(surface, title, size, bold=True, widest=area.w, topleft=area.topleft)
    cut(area, top=box.h + round(gap))


def width_of(text: str, size: float, bold: bool = False) -> int:
    return label(text, round(size), TEXT, bold, 10_000).get_width()


def wrapped(text: str, size: float, widest: float) -> list[str]:
    """Broken at spaces, and after the underscores and hyphens in a name."""
    lines: list[str] = []
    for word in re.split(r"(?<=[ _])|(?<=[^\W\d]-)", printable(text).strip()):
        if lines and font(round(size)).size((lines[-1] + word).strip())[0] <= widest:
            lines[-1] += word
        elif word.strip():
            lines.append(word)
    return [line.strip() for line in lines]


def number(value: float, digits: int = 3) -> str:
    if not math.isfinite(value):
        return "?" if math.isnan(value) else "∞" if value > 0 else "−∞"
    text = f"{value:,.0f}" if 10**digits - 1 < abs(value) < 1e7 else f"{value + 0.0:.{digits}g}"
    return text.replace("-", "−")


def signed(value: float) -> str:
    return "+" * (value > 0) + number(value, 4)


def count(value: float) -> str:
    """In four characters at most."""
    thousands = sum(value >= 999.5 * 1000**k for k in range(4))
    value, unit = value / 1000**thousands, ["", "k", "M", "G", "T"][thousands]
    return f"{value:.2g}{unit}" if value < 10 else f"{value:.0f}{unit}"
