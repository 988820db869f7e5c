"""A graph's arrows: one for each outcome, labelled with its chance and its reward."""

import itertools
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pygame

from rlsuite.arrays import rows_of_entries
from rlsuite.models.mdp import MDP
from rlsuite.palette import SERIES, WALL, Colour, parse
from rlsuite.viewer.boards.graph_layout import GraphLayout, unit, xy
from rlsuite.viewer.drawing.text import label

# Darker than in a plot, since these lines are thin and their labels small.
COLOURS = [(r * 6 // 7, g * 6 // 7, b * 6 // 7) for r, g, b in parse(SERIES)]
# Past these the picture shows less: no labels, and only the agent's arrows.
_MOST_LABELS, MOST_ARROWS = 32, 120


class Arrow(NamedTuple):
    path: np.ndarray
    colour: Colour
    is_thick: bool
    loops_at: complex | None  # its state, if it leads back there
    is_spoke: bool  # whether it stays in its state and ends the episode
    words: str


def terminal_states(mdp: MDP) -> list[bool]:
    source = rows_of_entries(mdp.offsets) // mdp.n_actions
    goes_on = ~mdp.terminated | (mdp.next_state != source) | (mdp.reward != 0)
    return (np.bincount(source[goes_on], minlength=mdp.n_states) == 0).tolist()


def arrows_of(mdp: MDP, layout: GraphLayout, best: dict[int, int | None]) -> list[Arrow]:
    """From each state in `best`. Of a state's many, only its best action's, or all for None."""
    bundles, arrows = defaultdict(list), []
    for s, a in best.items():
        own = mdp.offsets[s * mdp.n_actions :][: mdp.n_actions + 1].tolist()
        outcomes = range(own[0], own[-1])
        if a is not None and len(outcomes) > _MOST_LABELS:
            outcomes = range(own[a], own[a + 1]) if a >= 0 else range(0)
        for i in outcomes[:: math.ceil(len(outcomes) / MOST_ARROWS) or 1]:
            bundles[s, int(mdp.next_state[i])].append(i)
    for (s, target), bundle in bundles.items():
        words = [_words(mdp, i) for i in bundle]
        if len(bundle) > 3 and len(set(words)) == 1:
            words[:-1] = [""] * (len(bundle) - 1)
        for k, i in enumerate(bundle):
            a = int(mdp.offsets.searchsorted(i, side="right") - 1) % mdp.n_actions
            if s == target:
                home, ends = layout.at[s], bool(mdp.terminated[i])
                path = layout.return_path(s, k, len(bundle), ends)
            else:
                home, ends = None, False
                path = layout.path(s, target, k, len(bundle), two_way=(target, s) in bundles)
            colour = COLOURS[a % len(COLOURS)]
            arrows.append(Arrow(path, colour, a == best[s], home, ends, words[k]))
    return [arrow for arrow in arrows if len(arrow.path) >= 4]


def _words(mdp: MDP, i: int) -> str:
    noise = 0 if mdp.reward_std is None else mdp.reward_std[i]
    parts = [f"{100 * mdp.probability[i]:.3g}%"] if mdp.probability[i] < 1 else []
    if mdp.reward[i] or noise:
        parts.append(f"{mdp.reward[i]:+.3g}" + (f" ± {noise:.2g}" if noise else ""))
    return ", ".join(parts)


def draw_arrows(surface: pygame.Surface, arrows: list[Arrow]) -> None:
    for path, colour, is_thick, _, is_spoke, _ in arrows:
        pygame.draw.aalines(surface, colour, False, list(map(xy, path)))
        if is_thick:
            pygame.draw.lines(surface, colour, False, list(map(xy, path[:-2])), width=4)
        back = unit(path[-4] - path[-1]) * min(9 + 6 * is_thick, abs(path[-1] - path[0]) * 0.6)
        head = path[-1] + back * np.array([0, 1 + 0.4j, 1 - 0.4j])
        pygame.draw.polygon(surface, colour, list(map(xy, head)))
        if is_spoke:
            pygame.draw.rect(surface, WALL, square(path[-1] - back / 2, 4))


def square(centre: complex, half: float) -> pygame.FRect:
    return pygame.FRect(centre.real - half, centre.imag - half, 2 * half, 2 * half)


def draw_labels(
    surface: pygame.Surface, arrows: list[Arrow], layout: GraphLayout, size: int
) -> None:
    """Each beside its arrow, at the first free spot. With none free, it is left out."""
    arrows = [arrow for arrow in arrows if arrow.words]
    if len(arrows) > _MOST_LABELS or layout.radius <= 20:
        return
    taken = [square(at, layout.radius * 0.9) for at in layout.at]
    for path, colour, _, home, is_spoke, words in arrows:
        text, half = label(words, size, colour, False, 300), len(path) // 2
        spots = [(path[i], -1j * unit(path[-1] - path[0])) for i in (half, half // 2, -half // 2)]
        if home is not None:
            tip = path[-1 if is_spoke else half]
            spots = [(tip, unit(tip - home))]
        gaps = 20 if is_spoke else 10, layout.radius + 9  # close by, or else clear of the states
        for air, (spot, way) in itertools.product(gaps, spots):
            clear = way * (abs(way.real) * text.get_width() / 2 + air)
            box = text.get_frect(center=xy(spot + clear)).clamp(surface.get_rect())
            if box.collidelist(taken) < 0:
                taken.append(box)
                surface.blit(text, box)
                break
