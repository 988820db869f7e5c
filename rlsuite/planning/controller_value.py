"""The value of a policy with a memory: exact if its product chain is small, or else sampled."""

import math
from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rlsuite.arrays import Bools, Floats, Ints, entries_of, rows_of_entries
from rlsuite.models.beliefs import Dynamics
from rlsuite.models.mdp import MDP, judged_by
from rlsuite.models.observed import action_space_of
from rlsuite.models.pomdp import pomdp_of
from rlsuite.planning.bellman import expectation
from rlsuite.planning.occupancy import RewardProcess
from rlsuite.planning.policy_evaluation import values_by_criterion
from rlsuite.protocols import Controller
from rlsuite.spaces.numbering import Numbering


class PolicyGraph:
    """Numbers a controller's nodes as they are reached in a world, and follows each edge once.

    Where the world shows its state, an observation's number is the state's.
    """

    def __init__(self, controller: Controller, mdp: MDP, greedy: bool, masks: Bools) -> None:
        self.mdp, self.pomdp, self._controller = mdp, pomdp_of(mdp), controller
        self._greedy, self._masks = greedy, None if self.pomdp or masks.all() else masks
        self._show = self.pomdp.shown if self.pomdp else mdp.observation or int
        self._actions = Numbering(action_space_of(mdp), "action")
        self._n_observations = self.pomdp.n_observations if self.pomdp else mdp.n_states
        self._nodes: list[object] = []
        self._numbers: dict[Hashable, int] = {}
        self.edges: dict[int, int] = {}  # from (node·A + a)·O + o to the next node
        self.probs = np.zeros((64, mdp.n_actions))  # of each action, at each node

    @cached_property
    def emissions(self) -> tuple[sparse.csr_array, Ints]:
        """The probabilities of observations, and each outcome's row of them."""
        if self.pomdp:
            return self.pomdp.emissions, self.pomdp.emission_row
        return sparse.eye_array(self.mdp.n_states, format="csr"), self.mdp.next_state

    @property
    def work(self) -> int:
        """Roughly, the microseconds that its questions have taken."""
        return 10 * len(self.edges) * self._controller.cost

    def first(self, states: Ints) -> Ints:
        shown = np.full(len(states), self.pomdp.blank) if self.pomdp else states
        distinct, which = np.unique(shown, return_inverse=True)
        nodes = [self._number(self._controller.first(self._show(o)), o) for o in distinct.tolist()]
        return np.array(nodes)[which]

    def after(self, nodes: Ints, actions: Ints, observations: Ints) -> Ints:
        edges = (nodes * self.mdp.n_actions + actions) * self._n_observations + observations
        distinct, which = np.unique(edges, return_inverse=True)
        known = self.edges
        found = [known[edge] if edge in known else self._follow(edge) for edge in distinct.tolist()]
        return np.array(found, np.int64)[which]

    def _follow(self, edge: int) -> int:
        pair, o = divmod(edge, self._n_observations)
        number, a = divmod(pair, self.mdp.n_actions)
        node = self._controller.after(self._nodes[number], self._actions.element(a), self._show(o))
        self.edges[edge] = self._number(node, o)
        return self.edges[edge]

    def _number(self, node: object, o: int) -> int:
        """Nodes with one key are one only if they act alike, which may depend on `o` too."""
        mask = {} if self._masks is None else {"mask": self._masks[o].astype(np.int8)}
        probabilities = np.zeros(self.mdp.n_actions)
        if self._greedy:
            probabilities[self._actions.index(self._controller.predict(node, **mask))] = 1
        else:
            probabilities[:] = self._controller.action_probabilities(node, **mask)
        key = self._controller.key(node), probabilities.tobytes()
        number = self._numbers.setdefault(key, len(self._nodes))
        if number == len(self._nodes):
            self._nodes.append(node)
            if number == len(self.probs):
                self.probs = np.pad(self.probs, ((0, number), (0, 0)))
            self.probs[number] = probabilities
        return number


_A_LAYER = 200  # its work, where that of a transition is 1


def product_chain(graph: PolicyGraph, effort: int) -> RewardProcess | None:
    """Over the pairs of a state and a node that can be reached. None if that exceeds `effort`."""
    mdp, (emissions, emission_row), S = graph.mdp, graph.emissions, graph.mdp.n_states
    starts = np.flatnonzero(mdp.start)
    fresh = first = graph.first(starts) * S + starts
    branching = np.diff(emissions.indptr)[emission_row]
    size_of_row = np.bincount(rows_of_entries(mdp.offsets), branching, mdp.legal.size)
    seen, layers, size = set(first.tolist()), [], 0
    while len(fresh):
        nodes, states = np.divmod(fresh, S)
        pair, a = np.nonzero(graph.probs[nodes])
        rows = states[pair] * mdp.n_actions + a
        size += _A_LAYER + size_of_row[rows].sum()
        if size + graph.work > effort:
            return None
        step, outcome = entries_of(mdp.offsets, rows)
        which, emitted = entries_of(emissions.indptr, emission_row[outcome])
        outcome, pair, a = outcome[which], pair[step[which]], a[step[which]]
        node, o, ends = nodes[pair], emissions.indices[emitted], mdp.terminated[outcome]
        prob = graph.probs[node, a] * mdp.probability[outcome] * emissions.data[emitted]
        reached = fresh[pair]
        for part in np.array_split(np.flatnonzero(~ends), 1 + len(ends) // 5000):
            after = graph.after(node[part], a[part], o[part])
            reached[part] = after * S + mdp.next_state[outcome[part]]
            if size + graph.work > effort:
                return None
        reward = mdp.reward[outcome]
        if graph.pomdp and (paid := graph.pomdp.observation_model.rewards) is not None:
            place = emitted - emissions.indptr[emission_row[outcome]]
            reward = paid[graph.pomdp.joint_offsets[outcome] + place]
        layers.append((fresh[pair], reached, prob, reward, ends, outcome))
        fresh = np.array(sorted(set(np.unique(reached).tolist()) - seen), np.int64)
        seen.update(fresh.tolist())
    pairs = np.array(sorted(seen))
    source, reached, prob, reward, ends, outcome = map(np.concatenate, zip(*layers, strict=True))
    chain = MDP.from_outcomes(
        len(pairs),
        1,
        state=pairs.searchsorted(source),
        action=0,
        next_state=pairs.searchsorted(reached),
        probability=prob,
        reward=reward,
        terminated=ends,
        reward_std=0.0 if mdp.reward_std is None else mdp.reward_std[outcome],
        start=np.bincount(pairs.searchsorted(first), mdp.start[starts], len(pairs)),
        gamma=mdp.gamma,
    )
    nodes, states = np.divmod(pairs, S)
    metrics = {name: expectation(graph.probs[nodes], x[states]) for name, x in mdp.metrics.items()}
    terminal = None if mdp.terminal is None else mdp.terminal[states]
    chain = judged_by(chain.with_metrics(metrics), mdp.criterion, mdp.horizon, terminal)
    return RewardProcess(chain, [np.zeros(len(pairs), np.int64)], states)


_FEWEST_EPISODES, _LONGEST_EPISODE = 200, 10_000
# Once the discount has fallen to this, an episode is ended with probability 1 − γ instead. That has
# the same mean, and spends no time on steps that hardly count.
_LEAST_DISCOUNT = 0.05


class _Draws:
    """Draws an entry from each of many rows of probabilities at once."""

    def __init__(self, offsets: Ints, probs: Floats) -> None:
        self._offsets, self._total = offsets, np.append(0, probs.cumsum())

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
        for _ in range(_LONGEST_EPISODE if mdp.horizon is None else mdp.horizon):
            limits = graph.probs[nodes].cumsum(axis=1)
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
            live, beliefs = live[goes_on], beliefs[goes_on]
            outcome, a = outcome[goes_on], a[goes_on]
            o = emissions.indices[self._emitted.of(emission_row[outcome], rng)].astype(np.int64)
            states, nodes = mdp.next_state[outcome], graph.after(nodes[goes_on], a, o)
            if self._filter:
                self._filter.update_each(beliefs, a, o)
        totals[live] += discount * mdp.last_values[states]
        self._unfinished += discount * len(live) * (mdp.horizon is None)
        return totals


EFFORT = 1_500_000  # a count of work, in units of about a microsecond


class PolicyValue(NamedTuple):
    """`low` and `high` are the value itself, or else a 95% interval."""

    value: float
    low: float
    high: float
    process: RewardProcess | None = None  # unless the value was sampled


def evaluate_controller(
    controller: Controller,
    mdp: MDP,
    greedy: bool = True,
    masks: Bools | None = None,
    effort: int = EFFORT,
) -> PolicyValue:
    """The start value, or the gain. `mdp` underlies a POMDP, or is a world that shows its state."""
    graph = PolicyGraph(controller, mdp, greedy, mdp.legal if masks is None else masks)
    if process := product_chain(graph, effort // 2):
        values = values_by_criterion(process.mdp, process.tables[0])[0]
        value = float(expectation(process.mdp.start, values))
        return PolicyValue(value, value, value, process)
    if mdp.criterion == "average":
        return PolicyValue(math.nan, -math.inf, math.inf)
    return PolicyValue(*Sampler(graph).estimate(effort))
