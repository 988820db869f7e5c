"""Draws a grid world."""

import numpy as np
import pygame

from rlsuite.envs.grid import Grid

# Blue against orange stays distinct under the common kinds of colour blindness.
_FLOOR, _WALL, _LINE = (247, 247, 244), (74, 78, 86), (200, 202, 206)
_GOOD, _BAD, _AGENT, _INK = (134, 190, 230), (240, 170, 100), (60, 50, 130), (30, 32, 36)
_LONGEST_SIDE = 720


def draw_grid(grid: Grid, state: int | None = None) -> np.ndarray:
    """An (height, width, 3) picture of the grid, with the agent in `state`."""
    rows, columns = grid.state_at.shape
    size = int(np.clip(_LONGEST_SIDE // max(rows, columns), 1, 120))
    exits, gain = grid.where("exit"), grid.rewards - grid.step_reward
    colours = np.full((rows, columns, 3), _FLOOR, np.uint8)
    colours[exits | (gain > 0)] = _GOOD
    colours[gain < 0] = _BAD
    colours[grid.where("wall")] = _WALL
    cells = pygame.surfarray.make_surface(colours.swapaxes(0, 1))
    picture = pygame.Surface((columns * size, rows * size))
    picture.blit(pygame.transform.scale_by(cells, size))

    def box(row: int, column: int) -> pygame.Rect:
        return pygame.Rect(column * size, row * size, size, size)

    if size >= 24:
        pygame.font.init()
        font = pygame.font.Font(None, int(size * 0.36))
        starts = grid.where("start")
        for row, column in grid.positions:
            pygame.draw.rect(picture, _LINE, box(row, column), width=1)
            pays = exits[row, column] or gain[row, column]
            text = f"{grid.rewards[row, column]:+g}" if pays else "start" * int(starts[row, column])
            label = font.render(text, True, _INK)
            picture.blit(label, label.get_rect(center=box(row, column).center))
    if state is not None:
        pygame.draw.circle(picture, _AGENT, box(*grid.positions[state]).center, max(size * 0.33, 2))
    return pygame.surfarray.array3d(picture).swapaxes(0, 1).copy()
