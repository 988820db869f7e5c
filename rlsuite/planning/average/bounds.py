"""How far a gain can be from the optimum, and from its policy's true gain.

Whatever h is, the terms h(s') − h(s) cancel along a path, so the advantages r + P h − h have the
same long-run average as the rewards (Odoni 1969). And every path ends up in an end component: a set
of states that an agent can stay in, and move all around. So no gain exceeds the largest advantage
in the component where it is earned, and what is left is to find the best component to stop in.
"""

import contextlib

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.models.graphs import end_components
from rlsuite.models.mdp import MDP
from rlsuite.planning.planners.finishing import finish
from rlsuite.planning.problem import PrecisionError, pose
from rlsuite.planning.rounding import ROUNDOFF, advantages


def gain_error(endless: MDP, policy: Ints, gain: Floats, bias: Floats, tol: float) -> float:
    advantage, error = advantages(endless, bias)
    followed = policy[:, None] == np.arange(endless.n_actions)
    above = _ceiling(endless, endless.legal, advantage + error, gain, tol) - gain
    below = _ceiling(endless, followed, error - advantage, -gain, tol) + gain
    return float(np.maximum(above, below).max() * (1 + 1e-9) + 4 * ROUNDOFF * np.abs(gain).max())


def _ceiling(endless: MDP, allowed: Bools, reward: Floats, guess: Floats, tol: float) -> Floats:
    """From each state, no policy of `allowed` actions averages more `reward` than this."""
    label, inside = end_components(endless.transitions, allowed)
    best = reward.max(axis=1, where=inside, initial=-np.inf)
    # The restart takes no time, but follows each step at most once.
    best[label == label[-1]] += max(best[-1], 0.0)
    prizes = np.full(len(label), -np.inf)
    np.maximum.at(prizes, label[:-1], best[:-1])
    ceiling = np.full(len(label), prizes.max())
    if prizes.max() - guess.min() > tol:
        problem = pose(_stopping(endless, allowed & ~inside, label, prizes))
        with contextlib.suppress(PrecisionError):
            _, values, bound = finish(problem, problem.first_policy(guess), tol)
            ceiling = np.minimum(ceiling, values[_heads(label)[label]] + bound)
    return ceiling


def _heads(label: Ints) -> Ints:
    """The first state with each label."""
    return np.unique(label, return_index=True)[1]


def _stopping(endless: MDP, exits: Bools, label: Ints, prizes: Floats) -> MDP:
    """The problem of where to stop. Every policy of it ends, so the usual bound is tight.

    A component is entered at its head, and any of its states may stop for its prize. Two more
    actions lead down a binary tree of those states, to whichever has the best exit.
    """
    n, n_actions, heads = endless.n_states, endless.n_actions, _heads(label)
    moves = endless.transitions.tocoo()
    is_exit = exits.ravel()[moves.row]
    order = np.argsort(label, kind="stable")
    first = np.searchsorted(label[order], label[order])
    place = np.arange(n) - first
    children, parents = order[place > 0], order[(first + (place - 1) // 2)[place > 0]]
    stops = np.flatnonzero(np.isfinite(prizes[label]))

    state, action = np.divmod(moves.row[is_exit], n_actions)
    state = np.concatenate([state, parents, stops])
    action = np.concatenate([action + 3, 1 + place[place > 0] % 2, np.zeros_like(stops)])
    next_state = np.concatenate([heads[label[moves.col[is_exit]]], children, stops])
    probability = np.append(moves.data[is_exit], np.ones(len(children) + len(stops)))

    rows = state * (n_actions + 3) + action
    by_row = np.argsort(rows, kind="stable")
    return MDP(
        n,
        n_actions + 3,
        offsets=np.searchsorted(rows[by_row], np.arange(n * (n_actions + 3) + 1)),
        next_state=next_state[by_row],
        probability=probability[by_row],
        reward=np.where(action == 0, prizes[label[state]], 0.0)[by_row],
        terminated=(action == 0)[by_row],
        start=endless.start,
        gamma=1.0,
    )
