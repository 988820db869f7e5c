"""Planners for the average reward (Howard 1960; White 1963; Puterman §8.5 and §9.2)."""

from collections.abc import Callable

import numpy as np

from rlsuite.arrays import Floats, Ints, row_max
from rlsuite.models.mdp import MDP
from rlsuite.planning.average.bounds import gain_error
from rlsuite.planning.average.evaluation import LongRun, durations, endless_model
from rlsuite.planning.bellman import action_values
from rlsuite.planning.planners.bounds import MAX_SWEEPS
from rlsuite.planning.problem import STOP, PrecisionError, toward_the_end
from rlsuite.planning.rounding import TIE, advantages

METHODS = ("pi", "vi")
Show = Callable[[Floats], object]


def plan(
    mdp: MDP, method: str, tol: float, show: Show
) -> tuple[Floats, Floats, Floats, Ints, float]:
    """The gain, the bias, Q, the policy, and the gain's error bound."""
    endless = endless_model(mdp)
    if method == "vi":
        policy = _relative_value_iteration(endless, tol, show)
        policy, found = _policy_iteration(endless, policy, lambda bias: None)
    else:
        policy, found = _policy_iteration(endless, _toward_the_best_reward(endless), show)
    gain, bias = found.gain, found.bias
    if (lost := ~np.isfinite(bias[:-1])).any():
        raise _imprecise(mdp, int(lost.argmax()))
    bound = gain_error(endless, policy, gain, bias, tol)
    if not bound <= max(tol, 1e-4 * np.abs(found.reward).max()):
        raise _imprecise(mdp, int(np.abs(bias[:-1]).argmax()))
    q = action_values(endless, bias) - gain[:, None]
    q[_drift(endless, policy, found) < 0] = -np.inf
    return gain[:-1] + 0.0, bias[:-1] + 0.0, q[:-1], policy[:-1], bound


def _relative_value_iteration(endless: MDP, tol: float, show: Show) -> Ints:
    """h ← h + ½ (T*h − h), less a constant. With whole steps, a periodic model never settles."""
    bias, before = np.zeros(endless.n_states), np.full(endless.n_states, np.inf)
    duration = durations(endless)
    for _ in range(MAX_SWEEPS):
        q = action_values(endless, bias)
        gain = (row_max(q) - bias) * duration
        bias += gain / 2
        bias -= endless.start @ bias
        bias[-1] = 0.0  # the restart is worth what the start is
        show(bias[:-1].copy())
        if np.abs(gain - before).max() <= tol:
            break
        before = gain
    return q.argmax(axis=1)


def _toward_the_best_reward(endless: MDP) -> Ints:
    """From a greedy policy, news of a distant reward would spread by one state an iteration."""
    reward = np.where(endless.legal, endless.expected_reward, -np.inf)
    best = row_max(reward)
    actions, found = toward_the_end(endless, endless.legal, best == best[:-1].max())
    return np.where(found & (actions != STOP), actions, reward.argmax(axis=1))


def _policy_iteration(endless: MDP, policy: Ints, show: Show) -> tuple[Ints, LongRun]:
    """Evaluate and improve, until a policy comes up again."""
    seen = set()
    while True:
        seen.add(hash(policy.tobytes()))
        weights = np.zeros(endless.legal.shape)
        weights[np.arange(len(policy)), policy] = 1.0
        found = guide = LongRun(endless, weights)
        if not np.isfinite(found.bias).all():
            # A policy on the way may be trapped for longer than a number can say.
            guide = LongRun(endless, weights, leak=1e-12)
        show(guide.bias[:-1])
        improved = _improved(endless, policy, guide)
        if hash(improved.tobytes()) in seen:
            return policy, found
        policy = improved


def _improved(endless: MDP, policy: Ints, found: LongRun) -> Ints:
    """Raise the gain that a state leads to, or failing that its bias. Ties keep the action."""
    drift, states = _drift(endless, policy, found), np.arange(len(policy))
    advantage, error = advantages(endless, found.bias)
    size = found.until_anchor(np.abs(found.reward) + np.abs(found.gain)) + np.abs(found.bias)
    moves = endless.transitions.tocoo()
    here = moves.row // endless.n_actions
    sizes = moves.data * (moves.col != here) * (size[here] + size[moves.col])
    doubt = error + TIE * np.bincount(moves.row, sizes, drift.size).reshape(drift.shape)
    steepest = row_max(drift)
    merit = np.where(drift == steepest[:, None], advantage - doubt, -np.inf)
    # The present action's advantage is the gain, but for rounding.
    present = np.maximum(merit[states, policy], found.gain + TIE * np.abs(found.gain))
    is_better = (steepest > 0) | (row_max(merit) > present)
    return np.where(is_better, merit.argmax(axis=1), policy)


def _drift(endless: MDP, policy: Ints, found: LongRun) -> Floats:
    """(S, A): Σ P(s'|s,a) g(s') − g(s). It is 0 for a tie, and −∞ for an illegal action.

    Only the outcomes that change the gain are summed, so the least risk of a loss still shows.
    """
    drift, gain = np.where(endless.legal, 0.0, -np.inf), found.gain
    if np.ptp(gain) > 0:
        moves, size = endless.transitions.tocoo(), found.average(np.abs(found.reward))
        here, tie = moves.row // endless.n_actions, TIE * (size + abs(gain.min()))
        rise, doubt = gain[moves.col] - gain[here], tie[moves.col] + tie[here]
        chance = moves.data * (np.abs(rise) > doubt)
        rise, doubt = (np.bincount(moves.row, chance * x, drift.size) for x in (rise, doubt))
        drift += np.where(np.abs(rise) > doubt, rise, 0.0).reshape(drift.shape)
        drift[np.arange(len(policy)), policy] = 0.0
    return drift


def _imprecise(mdp: MDP, state: int) -> PrecisionError:
    return PrecisionError(
        f"the average reward from state {mdp.name_of_state(state)} is beyond floating point: the "
        "long run takes too long to arrive, or pays too much; use the discounted criterion"
    )
