"""Estimates a policy's value from many episodes, played side by side."""

import math

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.models.beliefs import Dynamics
from rlsuite.planning.pomdp.policy_graph import PolicyGraph

_FEWEST_EPISODES, _LONGEST_EPISODE = 200, 10_000
# Once the discount has fallen to this, an episode is ended with chance 1 − γ instead. That has
# the same mean, and spends no time on steps that hardly count.
_LEAST_DISCOUNT = 0.05


class _Draws:
    """Draws an entry from each of many rows of chances at once."""

    def __init__(self, offsets: Ints, chances: Floats) -> None:
        self._offsets, self._total = offsets, np.append(0, chances.cumsum())

    def of(self, rows: Ints, rng: np.random.Generator) -> Ints:
        first, end = self._offsets[rows], self._offsets[rows + 1]
        drawn = self._total.searchsorted(self._total[first] + rng.random(len(rows)), side="right")
        return np.clip(drawn - 1, first, end - 1)


class Sampler:
    """The same policy always gets the same estimate."""

    def __init__(self, graph: PolicyGraph) -> None:
        self._graph, self._mdp, self._rng = graph, graph.mdp, np.random.default_rng(0)
        self._outcomes = _Draws(graph.mdp.offsets, graph.mdp.probability)
        self._emitted = _Draws(graph.emissions[0].indptr, graph.emissions[0].data)
        self._filter = graph.pomdp and Dynamics(graph.pomdp)
        self._work = -float(graph.work)
        self._unfinished = 0.0  # the discounts of the episodes that were cut short

    def estimate(self, effort: int) -> tuple[float, float, float]:
        """The mean return, and its 95% interval."""
        returns, mdp = self._returns(_FEWEST_EPISODES), self._mdp
        while self._work + self._graph.work < effort:
            returns = np.append(returns, self._returns(max(_FEWEST_EPISODES, len(returns) // 2)))
        mean, margin = returns.mean(), 1.96 * returns.std(ddof=1) / math.sqrt(len(returns))
        low, high = mean - margin, mean + margin
        if self._unfinished:  # they might have gone on to the worst rewards, or to the best
            steps = 1 / (1 - mdp.gamma) if mdp.gamma < 1 else math.inf
            rest, rewards = steps * self._unfinished / len(returns), mdp.expected_reward
            low += rest * rewards.min() if rewards.min() < 0 else 0.0
            high += rest * rewards.max() if rewards.max() > 0 else 0.0
        return float(mean), float(low), float(high)

    def _returns(self, episodes: int) -> Floats:
        """In a POMDP a step pays its mean reward given the history, which varies far less."""
        graph, mdp, rng = self._graph, self._mdp, self._rng
        (emissions, emission_row), totals = graph.emissions, np.zeros(episodes)
        states: Ints = rng.choice(mdp.n_states, episodes, p=mdp.start)
        live, nodes, discount = np.arange(episodes), graph.first(states), 1.0
        beliefs = np.tile(mdp.start if self._filter else [], (episodes, 1))
        for _ in range(_LONGEST_EPISODE):
            limits = graph.chances[nodes].cumsum(axis=1)
            a = (limits > rng.random((len(live), 1)) * limits[:, -1:]).argmax(axis=1)
            if self._filter:
                totals[live] += discount * np.einsum("is,is->i", beliefs, mdp.expected_reward.T[a])
            else:
                totals[live] += discount * mdp.expected_reward[states, a]
            self._work += 100 + len(live) / 4 + beliefs.size / 100
            outcome = self._outcomes.of(states * mdp.n_actions + a, rng)
            goes_on = ~mdp.terminated[outcome]
            if discount > _LEAST_DISCOUNT:
                discount *= mdp.gamma
            else:
                goes_on &= rng.random(len(live)) < mdp.gamma
            if not goes_on.any():
                return totals
            live, outcome, a, beliefs = (
                live[goes_on],
                outcome[goes_on],
                a[goes_on],
                beliefs[goes_on],
            )
            o = emissions.indices[self._emitted.of(emission_row[outcome], rng)].astype(np.int64)
            states, nodes = mdp.next_state[outcome], graph.after(nodes[goes_on], a, o)
            if self._filter:
                self._filter.update_each(beliefs, a, o)
        self._unfinished += discount * len(live)
        return totals
