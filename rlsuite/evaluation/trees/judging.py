"""What the search asks of a model: a policy's value, where it goes, and its action values."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.models.mdp import MDP
from rlsuite.planning.bellman import action_values
from rlsuite.planning.limits import Limit
from rlsuite.planning.occupancy import ReachedChain, RewardProcess
from rlsuite.planning.planners import LARGE
from rlsuite.planning.policy_evaluation import values_by_criterion, values_by_step
from rlsuite.planning.solution import Solution

_NEARLY_ONE = 1 - 1e-8  # a discount under which a policy that never ends is merely very bad
_SWEEPS = 20
_DENSE, _DENSE_IF_WIDE, _ENTRIES = 200, 1000, 25_000_000  # up to which a dense solve is quicker


class Judgement(NamedTuple):
    shortfall: float  # of all the limits, each as a share of its bound
    value: float
    merit: float  # the value, less a fine for each shortfall
    steps: Floats  # the occupancy of each row


class Judge:
    """A policy is an action for each row, which is a state at a step."""

    def __init__(self, best: Solution, mdp: MDP) -> None:
        self.mdp, self.limits, self.optimum = mdp, best.limits, best.start_value
        self._is_average, self._prices = mdp.criterion == "average", best.prices
        gamma = mdp.gamma if mdp.horizon is not None else min(mdp.gamma, _NEARLY_ONE)
        self._smooth = dataclasses.replace(mdp, gamma=gamma, criterion="discounted")
        self._priced = self._smooth  # the model that action values are for
        if self.limits or self._is_average:
            reward = mdp.expected_reward + sum(self._worth_of(limit) for limit in self.limits)
            self._priced = self._smooth.paying(reward - self._is_average * self.optimum)
        S, is_wide = mdp.n_states, len(mdp.reward) >= 8 * mdp.legal.sum()  # or factors stay sparse
        is_dense = (_DENSE_IF_WIDE if is_wide else _DENSE) >= S and S * mdp.legal.size <= _ENTRIES
        self._dense = gamma * mdp.transitions.toarray() if is_dense else None
        outcomes = len(mdp.reward) / mdp.legal.sum() * S
        # Of judging one policy, in about nanoseconds.
        self.work = (mdp.horizon or 1) * 20 * outcomes + is_dense * (not mdp.horizon) * S**3 / 40
        self._first: Floats | None = None
        self.tie = abs(self.optimum) * (1e-11 if gamma == mdp.gamma else 1e-7)
        if not self.limits:  # as the discount here leaves it
            self.optimum = self.judge(best.policy_by_step.ravel()).value

    def _worth_of(self, limit: Limit) -> Floats:
        amounts = self.mdp.metrics[limit.metric]
        return limit.sign * self._prices[limit.metric] * (amounts - self._is_average * limit.bound)

    def judge(self, policy: Ints) -> Judgement:
        mdp, steps = self.mdp, self._steps(policy)
        pairs = np.arange(len(policy)) % mdp.n_states * mdp.n_actions + policy
        weights = steps[: len(policy)] / (steps.sum() if self._is_average else 1.0)
        value = weights @ mdp.expected_reward.take(pairs)
        if mdp.horizon is not None:
            value += steps[len(policy) :] @ mdp.last_values
        shortfall, merit = 0.0, value
        for limit in self.limits:
            amount = float(weights @ mdp.metrics[limit.metric].take(pairs))
            gap, share = limit.shortfall(amount), limit.relative_shortfall(amount)
            fine = 3 * self._prices[limit.metric] * gap + 0.02 * abs(self.optimum) * share
            shortfall, merit = shortfall + share, merit - fine
        value, merit = np.nan_to_num([value, merit], nan=-np.inf)
        return Judgement(shortfall, value, merit, weights)

    def _steps(self, policy: Ints) -> Floats:
        """With a horizon, the states that it ends in come last."""
        mdp, first = self._smooth, np.arange(self.mdp.n_states) * self.mdp.n_actions
        if mdp.horizon is not None:
            found = [mdp.start]
            for rows in first + policy.reshape(-1, mdp.n_states):
                if self._dense is None:
                    found.append(mdp.gamma * (found[-1] @ mdp.transitions[rows]))
                else:
                    found.append(found[-1] @ self._dense[rows])
            return np.concatenate(found)
        if self._dense is None:
            return ReachedChain(mdp, policy).steps()
        return np.maximum(np.linalg.solve(self._system(policy).T, mdp.start), 0.0)

    def _system(self, policy: Ints) -> Floats:
        assert self._dense is not None
        system = -self._dense[np.arange(len(policy)) * self.mdp.n_actions + policy]
        system.flat[:: len(policy) + 1] += 1
        return system

    def occupancy(self, tables: Sequence[np.ndarray]) -> Floats:
        """The share of a policy's steps in each row, where it may be random."""
        process = RewardProcess(self._smooth, tables)
        parts = process.occupancy_by_step() if self.mdp.horizon else [process.occupancy]
        steps = np.concatenate([each.sum(axis=1) for each in parts])
        return steps / steps.sum()

    def _values(self, table: np.ndarray) -> Floats:
        """On a large model, those of following it for a while, and the first policy after that."""
        mdp = self._priced
        if self._first is None or mdp.n_states <= LARGE or table.ndim == 2:
            values = values_by_criterion(mdp, table)[0]
            self._first = values if self._first is None else self._first
            return values
        rows, values = np.arange(mdp.n_states) * mdp.n_actions + table, self._first
        moves, reward = mdp.transitions[rows], mdp.expected_reward.take(rows)
        for _ in range(_SWEEPS):
            values = reward + mdp.gamma * (moves @ values)
        return values

    def advantages(self, tables: Sequence[np.ndarray]) -> Floats:
        """Q^π less its maximum, in each row, with the metrics at the limits' prices."""
        mdp = self._priced
        if mdp.horizon is None and self._dense is not None and tables[0].ndim == 1:
            reward = mdp.expected_reward[np.arange(mdp.n_states), tables[0]]
            after = [np.linalg.solve(self._system(tables[0]), reward)]
        elif mdp.horizon is None:
            after = [self._values(tables[0])]
        else:
            later = RewardProcess(mdp, tables).steps[1:]
            after = [mdp.last_values, *values_by_step(mdp, later)][::-1]
        q = np.concatenate([action_values(mdp, np.nan_to_num(values)) for values in after])
        return np.maximum(q - q.max(axis=1, keepdims=True), -1e100)
