"""Draws any MDP as states and arrows."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pygame

from rlsuite.arrays import Floats, Ints
from rlsuite.mdp.model import MDP
from rlsuite.viewer.boards.graph_layout import Arrow, GraphLayout
from rlsuite.viewer.boards.grid_picture import TEXT

# One for each action, distinct under the common kinds of colour blindness.
COLOURS = ((0, 114, 178), (213, 94, 0), (0, 140, 100), (180, 90, 150), (170, 120, 0), (90, 90, 90))
# Past these the picture shows less: no labels, only the agent's arrows, only its neighbours.
_MOST_LABELS, _MOST_ARROWS, _MOST_STATES = 32, 120, 500

_Label = tuple[Arrow, np.ndarray, int]  # an arrow, its path, and the state it leaves


def draw_graph(mdp: MDP, state: int, places: Floats | None = None) -> np.ndarray:
    """An (height, width, 3) picture, with the agent in `state`. Squares end the episode."""
    canvas = GraphLayout.snug(mdp.n_states, places)
    everything = shows_every_arrow(mdp)
    targets, labels = draw_arrows(canvas, mdp, range(mdp.n_states) if everything else [state])
    for s in range(mdp.n_states) if mdp.n_states <= _MOST_STATES else {state} | targets:
        canvas.state(s, mdp.name_of_state(s), here=s == state, terminal=is_terminal(mdp, s))
    if everything:
        draw_labels(canvas, labels)

    key = [(f"{mdp.n_actions:,} actions", TEXT)]
    if mdp.n_actions <= len(COLOURS):
        key = [
            ("actions:", TEXT),
            *((mdp.name_of_action(a), COLOURS[a]) for a in range(mdp.n_actions)),
        ]
    if not everything:
        key.append((f"(arrows from state {mdp.name_of_state(state)} only)", TEXT))
    canvas.key(key)
    return pygame.surfarray.array3d(canvas.picture).swapaxes(0, 1).copy()


def shows_every_arrow(mdp: MDP) -> bool:
    return len(mdp.next_state) <= _MOST_ARROWS


def draw_arrows(
    canvas: GraphLayout, mdp: MDP, sources: Iterable[int], best: Ints | None = None
) -> tuple[set[int], list[_Label]]:
    """Returns the states that they lead to, and their labels. Each state's `best` is thick."""
    bundles = defaultdict(list)
    for s in sources:
        arrows = _arrows(mdp, s)
        if best is not None and len(arrows) > _MOST_LABELS:
            arrows = _arrows(mdp, s, best[s]) if best[s] >= 0 else []
        for arrow in arrows:
            bundles[s, arrow.target].append(arrow)

    labels = []
    for (s, target), bundle in bundles.items():
        alike = len(bundle) > 3 and len({arrow.label for arrow in bundle}) == 1
        for k, arrow in enumerate(bundle):
            if s == target:
                path = canvas.return_path(s, k, len(bundle), arrow.ends)
            else:
                path = canvas.path(s, target, k, len(bundle), two_way=(target, s) in bundles)
            is_best = best is not None and best[s] == arrow.action
            canvas.arrow(path, arrow.colour, s == target and arrow.ends, is_best)
            if arrow.label and len(path) and not (alike and k < len(bundle) - 1):
                labels.append((arrow, path, s))
    return {target for _, target in bundles}, labels


def draw_labels(canvas: GraphLayout, labels: list[_Label]) -> None:
    if len(labels) <= _MOST_LABELS and canvas.radius > 20:
        for arrow, path, s in labels:
            canvas.label(arrow, path, s)


def _outcomes(mdp: MDP, s: int) -> slice:
    return slice(mdp.offsets[s * mdp.n_actions], mdp.offsets[(s + 1) * mdp.n_actions])


def is_terminal(mdp: MDP, s: int) -> bool:
    own = _outcomes(mdp, s)
    return bool((mdp.terminated[own] & (mdp.next_state[own] == s) & (mdp.reward[own] == 0)).all())


def _arrows(mdp: MDP, s: int, only: int | None = None) -> list[Arrow]:
    if is_terminal(mdp, s):
        return []
    own, arrows = _outcomes(mdp, s), []
    if only is not None:
        own = slice(*mdp.offsets[s * mdp.n_actions + only :][:2])
    stride = math.ceil((own.stop - own.start) / _MOST_ARROWS)
    for i in range(own.start, own.stop, stride):
        action = int(mdp.offsets.searchsorted(i, side="right") - 1) % mdp.n_actions
        noise = 0 if mdp.reward_std is None else mdp.reward_std[i]
        parts = [f"{100 * mdp.probability[i]:.3g}%"] if mdp.probability[i] < 1 else []
        if mdp.reward[i] or noise:
            parts.append(f"{mdp.reward[i]:+.3g}" + (f" ± {noise:.2g}" if noise else ""))
        colour = COLOURS[action % len(COLOURS)]
        target, ends = int(mdp.next_state[i]), bool(mdp.terminated[i])
        arrows.append(Arrow(action, target, ends, colour, ", ".join(parts)))
    return arrows
