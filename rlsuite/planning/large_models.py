"""Modified policy iteration for large models, under either criterion.

Each round backs every state up, which gives a greedy policy and bounds on the optimum. It then
evaluates that policy, only as precisely as the policy is settled. Where news must travel far, as
on a map or a chain, waves carry it.
"""

import dataclasses
from functools import partial
from typing import NamedTuple

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.jit import Struct, threaded, unchecked
from rlsuite.models.graphs import closed_classes, spreads_fast
from rlsuite.models.mdp import MDP
from rlsuite.planning.bellman import ROUNDOFF, advantages
from rlsuite.planning.linear_system import LinearSystem, SparseRows
from rlsuite.planning.planners import Show
from rlsuite.planning.problem import Problem
from rlsuite.planning.waves import Sweeper, is_flat
from rlsuite.threads import in_spans

_MOST_ROUNDS, _MOST_CREEPING = 200, 5
_LEAST_LEAK = 1e-12  # keeps the equations of a chain that never ends from being singular


class Proposal(NamedTuple):
    """`bound` is on the values, or under the average criterion on the `gain`. It may be ∞."""

    values: Floats
    q: Floats
    policy: Ints
    bound: float
    gain: float


def improve(problem: Problem, tol: float, show: Show, guess: Floats | None = None) -> Proposal:
    """Until the bounds are within `tol`, or stop closing.

    With d = T*V − V, the optimal gain is between min d and max d (Odoni), and V* is between
    T*V + γ/(1−γ) times each (MacQueen).
    """
    mdp, backup = problem.mdp, _Backup(problem)
    n, gamma, is_average = mdp.n_states, mdp.gamma, mdp.criterion == "average"
    # An ended episode is worth 0, which under the average criterion is what a new one is worth.
    origin = mdp.start if is_average or not problem.terminates else None
    reach, system = 1.0 if is_average else 1 / (1 - gamma), LinearSystem(n)
    small, first_rows = tol / reach / 2, np.arange(n) * mdp.n_actions
    # With a `base`, the values are what to add to it, and `level` what to add to each reward.
    values, base, level = np.zeros(n) if guess is None else guess.copy(), None, 0.0
    changes, stalls, creeping, gap, waved = n, 0, 0, np.inf, False
    for iteration in range(_MOST_ROUNDS):
        residual = backup.run(values, small / 4)
        low, high = float(residual.min()), float(residual.max())
        if origin is None:
            low, high = min(low, -high), max(high, -low)
        gap, last, centre = (high - low) / 2, gap, level + (high + low) / 2
        fixed, relative = problem.backup_error
        rounding = fixed + relative * (max(values.max(), -values.min()) + max(high, -low))
        shift = -centre if is_average else gamma * reach * centre
        bound = reach * (gamma * gap + rounding) + ROUNDOFF * abs(shift)
        changes, before = int(backup.has_changed.sum()) if iteration else n, changes
        show(values + residual + (shift if base is None else base + (level + shift)))
        stalls = stalls + 1 if not changes and not gap < last / 2 else 0
        is_at_best = base is not None and gap < rounding / 4
        if not tol < bound < np.inf or stalls > 2 or is_at_best:
            break
        if base is None and rounding > small / 2 and gap < 100 * rounding:
            base, level, problem = values, centre, _remainder(problem, values, centre)
            values, backup.reward = np.zeros(n), problem.reward
            continue
        creeping += changes > before / 2
        is_blind = iteration == 0 and is_flat(problem)
        wants_waves = is_blind or creeping > _MOST_CREEPING or (waved and gap < last / 1000)
        if waved := wants_waves and not spreads_fast(mdp.transitions):
            front = backup.has_changed if creeping > _MOST_CREEPING else None
            values, creeping = _waves(problem, values, low, front, small, is_blind), 0
        else:
            rows, leak = first_rows + backup.policy, 1 - gamma
            if is_average:  # a little discount tames a policy that is still far from right
                leak = max((1e-3 if changes else 1e-5) * 0.1**iteration, _LEAST_LEAK)
            leaks = leak + gamma * mdp.ending.take(rows) if problem.terminates else leak
            enough = max(0.1 * changes / n * gap, small, rounding / 4 if base is None else 0)
            system.pose(backup.model, leaks, rows, gamma)
            values += system.solve(residual, enough, origin)[0]
        if origin is not None:
            values -= (origin * values).sum()
    q = backup.q
    q += shift if base is None else (base + (level + shift))[:, None]
    return Proposal(q.take(first_rows + backup.policy), q, backup.policy, bound, centre)


def long_run_mean(mdp: MDP, policy: Ints, values: Floats, tol: float) -> float | None:
    """The average of `values` along the policy's path, if that is the same from every state."""
    rows = np.arange(mdp.n_states) * mdp.n_actions + policy
    chain, ending, origin = mdp.transitions[rows], mdp.ending.take(rows), mdp.start
    label, recurs = closed_classes(chain, ends=ending > 0)
    if recurs.any():
        if ending.any() or np.ptp(label[recurs]):
            return None
        if not recurs.all():
            chain, values, ending = chain[recurs][:, recurs], values[recurs], ending[recurs]
        origin = np.eye(1, len(values), int(values.argmax()))[0]
    system = LinearSystem(len(values)).pose(SparseRows(chain), ending + _LEAST_LEAK)
    x, error = system.solve(values, tol, origin)
    rest = values - system.product(x)
    return float(rest.max() + rest.min()) / 2 if error <= max(tol, 1e-9 * np.ptp(values)) else None


def _waves(
    problem: Problem, values: Floats, low: float, front: Bools | None, small: float, is_blind: bool
) -> Floats:
    """Value iteration from below, outward from a `front`, for as long as it is quick."""
    gamma, reward = problem.mdp.gamma, problem.reward
    if problem.mdp.criterion == "average":
        # The discounted problem whose solution is a step from `values` toward the bias.
        leak = min(1e-6, 0.1 / len(values))
        gamma, small = 1 - leak, leak / 1000
        reward = gamma * reward + (leak * values - gamma * low)[:, None]
        if is_blind:  # as if the best reward could be had for ever, so that all head for it
            best = problem.best_reward.max()
            may_stop, prize = problem.best_reward == best, gamma * (best - low) / leak
            problem = dataclasses.replace(problem, may_stop=may_stop, stop_reward=prize)
    else:
        values = values + low / (1 - gamma)
    sweeper, last = Sweeper(problem, values, front, gamma, reward), np.inf
    while small < (change := sweeper.wave(small / 2)) < last / 10:
        last = change
    return sweeper.current()


def _remainder(problem: Problem, values: Floats, level: float) -> Problem:
    """The problem of what to add to `values`, whose numbers are small and so round far less."""
    advantage, error = advantages(problem.mdp, values)
    advantage += np.where(problem.mdp.legal, problem.reward, 0.0) - problem.mdp.expected_reward
    advantage -= level
    rest = dataclasses.replace(problem, reward=np.where(problem.mdp.legal, advantage, -np.inf))
    # A large advantage is far from the best, so its error is counted as a relative one.
    fixed = float((error - 1e-10 * np.abs(advantage)).max())
    vars(rest)["backup_error"] = max(fixed, 0.0), problem.backup_error[1] + 2e-10
    return rest


class _Backup(Struct):
    def __init__(self, problem: Problem) -> None:
        n, self.model = problem.mdp.n_states, SparseRows(problem.mdp.transitions)
        self.reward, self.q = problem.reward, np.empty_like(problem.reward)
        self.policy, self.has_changed = np.zeros(n, np.int64), np.empty(n, np.bool_)
        self.gamma, self.residual = float(problem.mdp.gamma), np.empty(n)

    def run(self, values: Floats, tie: float) -> Floats:
        """T*V − V. An action has changed only if it gains more than a `tie`."""
        back_up = partial(self._back_up, values, tie, bool(values.any()))
        in_spans(back_up, len(values), len(self.model.next_state))
        return self.residual

    @threaded
    @unchecked
    def _back_up(self, values: Floats, tie: float, looks: bool, first: int, last: int) -> None:
        model, reward, q = self.model, self.reward, self.q
        offsets, next_state, probability = model.offsets, model.next_state, model.probability
        n_actions, gamma = q.shape[1], self.gamma
        for s in range(first, last):
            best, action = -np.inf, 0
            for a in range(n_actions):
                future, row = 0.0, s * n_actions + a
                for i in range(offsets[row], offsets[row + looks]):
                    future += probability[i] * values[next_state[i]]
                q[s, a] = value = reward[s, a] + gamma * future
                action, best = a if value > best else action, max(best, value)
            self.has_changed[s] = best > q[s, self.policy[s]] + tie
            self.policy[s], self.residual[s] = action, best - values[s]
