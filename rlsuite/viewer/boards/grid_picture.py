"""Draws a grid world."""

import numpy as np
import pygame

from rlsuite.envs.grid.model import ACTIONS, LEGEND, MOVES, Cell, Grid

# Blue against orange stays distinct under the common kinds of colour blindness.
FLOOR, WALL, _LINE = (247, 247, 244), (74, 78, 86), (200, 202, 206)
_GOOD, _BAD, AGENT, TEXT = (134, 190, 230), (240, 170, 100), (60, 50, 130), (30, 32, 36)
_WIND = (120, 150, 160)
_LONGEST_SIDE = 720


def font(size: int) -> pygame.font.Font:
    pygame.font.init()
    return pygame.font.Font(None, size)


def draw_grid(grid: Grid, state: int | None = None) -> np.ndarray:
    """An (height, width, 3) picture of the grid, with the agent in `state`."""
    rows, columns = grid.state_at.shape
    size = int(np.clip(_LONGEST_SIDE // max(rows, columns), 1, 120))
    colours = grid.per_cell(lambda symbol: _colour(grid, grid.cells[symbol])).astype(np.uint8)
    cells = pygame.surfarray.make_surface(colours.swapaxes(0, 1))
    picture = pygame.Surface((columns * size, rows * size))
    picture.blit(pygame.transform.scale_by(cells, size))

    def box(row: int, column: int) -> pygame.Rect:
        return pygame.Rect(column * size, row * size, size, size)

    if size >= 24:
        letters = font(int(size * 0.36))
        letters.align = pygame.FONT_CENTER
        for row, column in np.argwhere(~grid.where("wall")):
            symbol, area = grid.rows[row][column], box(row, column)
            pygame.draw.rect(picture, _LINE, area, width=1)
            _draw_wind(picture, grid.cells[symbol], area)
            label = letters.render(_caption(grid, symbol), True, TEXT)
            picture.blit(label, label.get_rect(center=area.center))
    if state is not None:
        pygame.draw.circle(picture, AGENT, box(*grid.positions[state]).center, max(size * 0.33, 2))
    return pygame.surfarray.array3d(picture).swapaxes(0, 1).copy()


def _colour(grid: Grid, cell: Cell) -> tuple[int, int, int]:
    if cell.wall:
        return WALL
    gain = 0 if cell.reward is None else cell.reward - grid.step_reward
    if gain < 0 or cell.pit or cell == LEGEND["H"]:
        return _BAD
    return _GOOD if gain > 0 or cell.exit else FLOOR


def _caption(grid: Grid, symbol: str) -> str:
    cell = grid.cells[symbol]
    lines = ["start"] * cell.start
    if cell.teleport:
        lines.append(f"to {cell.teleport}")
    elif any(other.teleport == symbol for other in grid.cells.values()):
        lines.append(symbol)
    if cell.exit or cell.pit:
        lines.append("exit" if cell.exit else "pit")
    if cell.reward:
        lines.append(f"{cell.reward:+g}")
    return "\n".join(line if line.isprintable() else "?" for line in lines)


def _draw_wind(picture: pygame.Surface, cell: Cell, area: pygame.Rect) -> None:
    """A chevron for each cell that the wind blows, up to four."""
    if not cell.wind:
        return
    ahead = pygame.Vector2(MOVES[ACTIONS.index(cell.wind)][::-1].tolist()) * area.width * 0.14
    count = min(cell.strength, 4)
    for k in range(count):
        tip = area.center + ahead * (k - count / 2 + 1)
        points = [tip - ahead + ahead.rotate(90), tip, tip - ahead - ahead.rotate(90)]
        pygame.draw.lines(picture, _WIND, False, points, width=max(area.width // 30, 1))
