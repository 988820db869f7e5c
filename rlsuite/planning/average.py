"""Planners for the average reward (Howard 1960; White 1963; Puterman §8.5 and §9.2)."""

import contextlib

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints, row_max
from rlsuite.models.graphs import end_components, mix_rows
from rlsuite.models.mdp import MDP
from rlsuite.planning.bellman import ROUNDOFF, TIE, action_values, advantages, expectation
from rlsuite.planning.error_bounds import finish
from rlsuite.planning.large_models import improve, long_run_mean
from rlsuite.planning.planners import LARGE, MAX_SWEEPS, Show
from rlsuite.planning.policy_evaluation import LongRun, durations, endless_model
from rlsuite.planning.problem import STOP, PrecisionError, pose, toward_the_end


def plan(
    mdp: MDP, method: str, tol: float, show: Show
) -> tuple[Floats, Floats, Floats, Ints, float]:
    """The gain, the bias, Q, the policy, and the gain's error bound."""
    # An exact iteration on a large model costs more than all of these, so "pi" begins with them.
    if is_rough := method == "mpi" or (method == "pi" and mdp.n_states > LARGE):
        # A digit more than was asked for is cheap, and makes the last printed one right.
        values, q, policy, bound, rate = improve(pose(mdp), tol / 10, show)
        is_done = method == "mpi" and bound <= tol
        if is_done and (mean := long_run_mean(mdp, policy, values, tol)) is not None:
            q -= mean
            return np.full(mdp.n_states, rate + 0.0), values - mean, q, policy, bound
    endless = endless_model(mdp)
    if method == "vi":
        policy = _relative_value_iteration(endless, tol, show)
    elif is_rough and np.isfinite(bound):  # it stays wide where the gain differs by state
        policy = np.append(policy, 0)
    else:
        policy = _toward_the_best_reward(endless)
    policy, found = _policy_iteration(endless, policy, show if method == "pi" else lambda h: None)
    gain, bias = found.gain, found.bias
    if (lost := ~np.isfinite(bias[:-1])).any():
        raise _imprecise(mdp, int(lost.argmax()))
    bound = _gain_error(endless, policy, gain, bias, tol)
    if not bound <= max(tol, 1e-4 * np.abs(found.reward).max()):
        raise _imprecise(mdp, int(np.abs(bias[:-1]).argmax()))
    q = action_values(endless, bias) - gain[:, None]
    q[_drift(endless, policy, found) < 0] = -np.inf
    return gain[:-1] + 0.0, bias[:-1] + 0.0, q[:-1], policy[:-1], bound


def _relative_value_iteration(endless: MDP, tol: float, show: Show) -> Ints:
    """h ← h + ½ (T*h − h), less a constant. With whole steps, a periodic model never settles."""
    bias, before = np.zeros(endless.n_states), np.full(endless.n_states, np.inf)
    duration = durations(endless.n_states)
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
        weights = 1.0 * (policy[:, None] == np.arange(endless.n_actions))
        moves = (
            mix_rows(endless.transitions, weights),
            expectation(weights, endless.expected_reward),
        )
        found = guide = LongRun(*moves)
        if not np.isfinite(found.bias).all():
            # A policy on the way may be trapped for longer than a number can say.
            guide = LongRun(*moves, leak=1e-12)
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
    # The present action's advantage is the gain, but for rounding. A loop that is taken for a
    # smaller rise than `_drift` can see would be left again for the bias, without end.
    present = np.maximum(merit[states, policy], found.gain + 2 * found.tie)
    is_better = (steepest > 0) | (row_max(merit) > present)
    return np.where(is_better, merit.argmax(axis=1), policy)


def _drift(endless: MDP, policy: Ints, found: LongRun) -> Floats:
    """(S, A): Σ P(s'|s,a) g(s') − g(s). It is 0 for a tie, and −∞ for an illegal action.

    Only the outcomes that change the gain are summed, so the least risk of a loss still shows.
    """
    drift, gain = np.where(endless.legal, 0.0, -np.inf), found.gain
    if np.ptp(gain) > 0:
        moves = endless.transitions.tocoo()
        here, tie = moves.row // endless.n_actions, found.tie
        rise, doubt = gain[moves.col] - gain[here], tie[moves.col] + tie[here]
        prob = moves.data * (np.abs(rise) > doubt)
        rise, doubt = (np.bincount(moves.row, prob * x, drift.size) for x in (rise, doubt))
        drift += np.where(np.abs(rise) > doubt, rise, 0.0).reshape(drift.shape)
        drift[np.arange(len(policy)), policy] = 0.0
    return drift


def _gain_error(endless: MDP, policy: Ints, gain: Floats, bias: Floats, tol: float) -> float:
    """How far a gain can be from the optimum, and from its policy's true gain.

    Whatever h is, the terms h(s') − h(s) cancel along a path, so the advantages r + P h − h have
    the same long-run average as the rewards (Odoni 1969). And every path ends up in an end
    component: a set of states that an agent can stay in, and move all around. So no gain exceeds
    the largest advantage in its component, and what is left is to find the best one to stop in.
    """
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


def _imprecise(mdp: MDP, state: int) -> PrecisionError:
    return PrecisionError(
        f"the average reward from state {mdp.name_of_state(state)} is beyond floating point: the "
        "long run takes too long to arrive, or pays too much; use the discounted criterion"
    )
