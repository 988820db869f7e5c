"""Lower and upper bounds on the value of every belief: at first, and as a search improves them."""

import math
import time

import numpy as np
from scipy import sparse

from rlsuite.arrays import Bools, Floats, Ints, row_max
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, compiled, rule
from rlsuite.models.beliefs import Dynamics
from rlsuite.models.pomdp import POMDP
from rlsuite.planning.bellman import action_values
from rlsuite.planning.policy_evaluation import evaluate_policy

NONE = -1
_SLOTS = 1 << 16
_RIVALS = 64  # how many of the newest vectors each is held against
_MOST_SWEEPS, _MOST_WORK = 500, 500_000_000
_MOST_PAIRS, _PAIRS_A_SECOND = 5_000_000, 2_000_000  # of an outcome and an observation, to list


class BeliefSet(Struct):
    """Numbers the beliefs visited, so that two ways to one meet. Its likeliest state comes first.

    Beliefs that differ by a rounding error get one number. That only guides the search: every
    bound is worked out from the belief that it is for.
    """

    def __init__(self, n_states: int) -> None:
        self.count, self.first = 0, np.zeros(9, np.int64)
        self.states, self.probs = np.zeros(2 * n_states, np.uint32), np.zeros(2 * n_states)
        self.weight = 1 + np.random.default_rng(0).random(n_states)
        # A hash table, with a chain of beliefs for each slot.
        self.latest = np.full(_SLOTS, -1)
        self.key, self.before = np.zeros(9, np.int64), np.zeros(9, np.int64)

    @rule
    def get(self, belief: int) -> tuple[Ints, Floats]:
        first, end = self.first[belief], self.first[belief + 1]
        return self.states[first:end], self.probs[first:end]

    @rule
    def number(self, states: Ints, probs: Floats) -> int:
        """A belief that is new is added."""
        total, top = 0.0, 0
        for i in range(len(states)):
            # By logarithms, since the upper bound depends on the ratios of small probabilities.
            total += self.weight[states[i]] * (1 - math.log(probs[i]))
            top = i if probs[i] > probs[top] else top
        key = int(total * 1e10)
        belief = self.latest[key % _SLOTS]
        while belief >= 0:
            if self.key[belief] == key:
                return belief
            belief = self.before[belief]
        belief, first = self.count, self.first[self.count]
        for i in range(len(states)):
            j = top if i == 0 else 0 if i == top else i
            self.states[first + i], self.probs[first + i] = states[j], probs[j]
        self.key[belief], self.before[belief] = key, self.latest[key % _SLOTS]
        self.latest[key % _SLOTS], self.first[belief + 1] = belief, first + len(states)
        self.count += 1
        return belief

    @rule
    def is_full(self) -> bool:
        is_listed = self.count + 1 == len(self.first)
        return is_listed or self.first[self.count] + len(self.weight) > len(self.states)

    def grow(self) -> None:
        is_listed = self.count + 1 == len(self.first)
        self._double(("first", "key", "before") if is_listed else ("states", "probs"))


class Plans(Struct):
    """Every plan made so far. A plan takes an action, then follows an older plan by observation.

    The first few have no older plans, and their vectors are given.
    """

    growing = ("action", "following")

    def __init__(self, model: Dynamics, vectors: Floats, actions: Ints) -> None:
        self.model, self.given, self.count = model, vectors.T.copy(), len(actions)
        self.action = np.pad(actions, (0, 8))
        self.following = np.zeros((len(self.action), model.n_observations), np.int32)
        self.future = np.zeros(model.n_states)

    @rule
    def evaluate(self, plan: int, vectors: Floats, row_of: Ints) -> None:
        """α(s) = r(s,a) + γ Σ T(s'|s,a) Σ O(o|a,s') α_o(s'). A plan's α is in `vectors`."""
        model, a, following = self.model, self.action[plan], self.following[plan]
        future, alpha = self.future, vectors[row_of[plan]]
        for s_next in range(len(future)):
            total = 0.0
            for j in model.emissions_of(a, s_next):
                older = row_of[following[model.emitted[j]]]
                total += model.emission_prob[j] * vectors[older, s_next]
            future[s_next] = total
        for s in range(len(alpha)):
            row, total = s * model.n_actions + a, 0.0
            for j in range(model.first_move[row], model.first_move[row + 1]):
                total += model.move_prob[j] * future[model.move_to[j]]
            alpha[s] = model.reward[s, a] + model.gamma * total

    def closure(self, plans: Ints) -> tuple[Floats, Ints]:
        """The vectors and first actions of these plans and all that they lead to, oldest first.

        Taking the action of a belief's best vector earns at least that vector's value, if no
        plan that it leads to is missing. One that another beats in every state may be.
        """
        is_needed = np.arange(self.count) < len(self.given)
        is_needed[plans] = True
        self._mark(is_needed)
        needed = np.flatnonzero(is_needed)
        vectors, is_kept = np.empty((len(needed), len(self.future))), np.ones(len(needed), np.bool_)
        vectors[: len(self.given)] = self.given
        self._fill(needed, vectors, is_needed.cumsum() - 1, is_kept)
        return vectors[is_kept], self.action[needed[is_kept]]

    @compiled
    def _mark(self, is_needed: Bools) -> None:
        for plan in range(self.count - 1, len(self.given) - 1, -1):
            if is_needed[plan]:
                for older in self.following[plan]:
                    is_needed[older] = True

    @compiled
    def _fill(self, needed: Ints, vectors: Floats, row_of: Ints, is_kept: Bools) -> None:
        for plan in needed[len(self.given) :]:
            self.evaluate(plan, vectors, row_of)
        rivals, n_rivals = np.zeros(_RIVALS, np.int64), 0
        for row in range(len(needed) - 1, -1, -1):
            for rival in rivals[:n_rivals]:
                is_kept[row] &= not _dominates(vectors[rival], vectors[row])
            if is_kept[row] and n_rivals < _RIVALS:
                rivals[n_rivals] = row
                n_rivals += 1


@rule
def _dominates(one: Floats, other: Floats) -> bool:
    s = 0
    while s < len(one) and one[s] >= other[s]:
        s += 1
    return s == len(one)


class LowerBound(Struct):
    """The alpha vectors of the plans that are still of use, oldest first."""

    def __init__(self, plans: Plans) -> None:
        self.plans, self.count, self.work = plans, plans.count, 0
        self.vectors = np.pad(plans.given, ((0, 8), (0, 0)))
        self.by_state = self.vectors.T.copy()  # so that a sparse belief reads only a few rows
        self.plan, self.scores = np.arange(len(self.vectors)), np.zeros(len(self.vectors))
        self.row_of = np.arange(len(plans.action))  # for each plan, or NONE if it was dropped

    @rule
    def best(self, states: Ints, probs: Floats, plan: int, value: float, since: int) -> tuple:
        """The best plan at a belief and its value, given the best of those older than `since`."""
        if plan == NONE or self.row_of[plan] == NONE:
            value, since = -np.inf, 0
        first, last = 0, self.count
        while first < last:
            middle = (first + last) >> 1
            first, last = (middle + 1, last) if self.plan[middle] < since else (first, middle)
        scores = self.scores[first : self.count]
        for j in range(len(scores)):
            scores[j] = 0.0
        for i in range(len(states)):
            prob, row = probs[i], self.by_state[states[i]][first : self.count]
            for j in range(min(len(scores), len(row))):
                scores[j] += prob * row[j]
        for j in range(len(scores)):
            if scores[j] > value:
                plan, value = self.plan[first + j], scores[j]
        self.work += len(states) * (len(scores) // 8 + 4) + len(scores)
        return plan, value

    @rule
    def add(self) -> int:
        """Take in the next plan, whose action and following plans have been written."""
        plan, row = self.plans.count, self.count
        self.plan[row], self.row_of[plan] = plan, row
        self.plans.evaluate(plan, self.vectors, self.row_of)
        self._copy(row, row)
        self.plans.count, self.count = plan + 1, row + 1
        model = self.plans.model
        self.work += 2 * (len(model.move_to) + len(model.emitted)) // model.n_actions
        return plan

    @rule
    def _copy(self, row: int, to: int) -> None:
        for s in range(len(self.by_state)):
            self.by_state[s, to] = self.vectors[to, s] = self.vectors[row, s]

    @compiled
    def _keep(self, is_wanted: Bools) -> None:
        kept = 0
        for row in range(self.count):
            plan = self.plan[row]
            self.row_of[plan] = NONE
            if is_wanted[plan] or plan < len(self.plans.given):
                self._copy(row, kept)
                self.plan[kept], self.row_of[plan] = plan, kept
                kept += 1
        self.count = kept

    @rule
    def is_full(self) -> bool:
        return self.count == len(self.plan) or self.plans.count == len(self.row_of)

    def grow(self, wanted: Ints) -> None:
        """Drop the vectors that are not `wanted`, and leave room for half as many again."""
        if self.plans.count == len(self.row_of):
            self.plans._double()
            self.row_of = np.resize(self.row_of, len(self.plans.action))
        if self.count == len(self.plan):
            self._keep(np.isin(np.arange(self.plans.count), wanted))
            if (more := 3 * self.count // 2 + 16 - len(self.plan)) > 0:
                self.vectors = np.pad(self.vectors, ((0, more), (0, 0)))
                self.by_state = np.pad(self.by_state, ((0, 0), (0, more)))
                self.plan, self.scores = np.pad(self.plan, (0, more)), np.zeros(len(self.vectors))


class UpperBound(Struct):
    """A belief b is a share φ = min_s b(s) / p(s) of any point p, and a remainder. So

        V(b) ≤ φ V(p) + max_a Q_a · (b − φ p)

    where Q is a first upper bound. This is the sawtooth rule, with Q in place of corner values.
    """

    growing = ("belief", "before", "saving", "top_prob", "is_outdated")

    def __init__(self, q: Floats, beliefs: BeliefSet) -> None:
        self.q, self.beliefs, self.count, self.work = q.copy(), beliefs, 0, 0
        self.belief, self.top_prob = np.zeros(8, np.int64), np.zeros(8)
        self.saving = np.zeros((8, q.shape[1]))  # Q_a · p − V(p)
        self.is_outdated = np.zeros(8, np.bool_)
        # A point matters only where its likeliest state is possible, so each state lists its own.
        self.latest, self.before = np.full(len(q), NONE), np.zeros(8, np.int64)
        self.dense, self.first_values = np.zeros(len(q)), np.zeros(q.shape[1])

    @rule
    def first_bound(self, states: Ints, probs: Floats) -> int:
        """Leaves Q_a · b in `first_values`, and returns the best action."""
        values, best = self.first_values, 0
        for a in range(len(values)):
            total = 0.0
            for i in range(len(states)):
                total += probs[i] * self.q[states[i], a]
            values[a] = total
            best = a if total > values[best] else best
        return best

    @rule
    def at(self, states: Ints, probs: Floats, value: float, since: int) -> float:
        """The bound at a belief, given its `value` by the points older than `since`."""
        a, work = self.first_bound(states, probs), len(states) * len(self.first_values)
        ceiling = self.first_values[a]
        value = min(value, ceiling)
        for i in range(len(states)):
            self.dense[states[i]] = probs[i]
        for i in range(len(states)):
            point, newer = self.latest[states[i]], NONE
            while point >= since:
                if self.is_outdated[point] and newer != NONE:
                    self.before[newer] = self.before[point]
                else:
                    share, newer = min(1.0, probs[i] / self.top_prob[point]), point
                    if share * self.saving[point, a] > ceiling - value:
                        least = (ceiling - value) / self.saving[point, a]
                        value = self._through(point, share, least, value)
                point, work = self.before[point], work + 8
        for s in states:
            self.dense[s] = 0.0
        self.work += work
        return value

    @rule
    def _through(self, point: int, share: float, least: float, value: float) -> float:
        """The better of `value` and the bound by one point, whose share must exceed `least`."""
        states, probs = self.beliefs.get(self.belief[point])
        for i in range(len(states)):
            if self.dense[states[i]] < share * probs[i]:
                share = self.dense[states[i]] / probs[i]
                if share <= least:
                    return value
        bound = -np.inf
        for a in range(len(self.first_values)):
            bound = max(bound, self.first_values[a] - share * self.saving[point, a])
        return min(value, bound)

    @rule
    def add(self, belief: int, value: float, replacing: int) -> int:
        states, probs = self.beliefs.get(belief)
        point = self.count
        self.first_bound(states, probs)
        for a in range(len(self.first_values)):
            self.saving[point, a] = self.first_values[a] - value
        self.belief[point], self.top_prob[point] = belief, probs[0]
        self.before[point], self.latest[states[0]] = self.latest[states[0]], point
        if replacing != NONE:
            self.is_outdated[replacing] = True
        self.count += 1
        return point

    @rule
    def is_full(self) -> bool:
        return self.count == len(self.belief)


def blind_policies(pomdp: POMDP) -> tuple[Floats, np.ndarray]:
    """A lower bound, and each column's first action: the values of repeating one action.

    At γ = 1 that may never end, so the values of going on at random are added.
    """
    mdp, actions = pomdp.mdp, np.arange(pomdp.n_actions)
    columns = np.column_stack([evaluate_policy(mdp, np.full(mdp.n_states, a)) for a in actions])
    if mdp.gamma == 1:
        at_random = evaluate_policy(mdp, np.full(mdp.legal.shape, 1 / mdp.n_actions))
        if not np.isfinite(at_random).all():
            name = mdp.name_of_state(int(np.isfinite(at_random).argmin()))
            raise RlsuiteError(
                f"at gamma = 1 the total reward has no bound, since from state {name} an episode "
                "may never end; use a gamma below 1"
            )
        columns, actions = np.hstack([columns, action_values(mdp, at_random)]), np.tile(actions, 2)
    is_finite = np.isfinite(columns).all(axis=0)
    return columns[:, is_finite], actions[is_finite]


def fast_informed(pomdp: POMDP, q: Floats, seconds: float) -> Floats:
    """An upper bound (Hauskrecht 2000), from an agent that is shown each state one step late.

        Q(s,a) ← r(s,a) + γ Σ_o max_a' Σ_s' T(s'|s,a) O(o|a,s') Q(s',a')

    Starting from QMDP's `q`, every sweep is an upper bound, so it may stop at any of them.
    """
    deadline, size = time.perf_counter() + seconds, int(pomdp.joint_offsets[-1])
    work = size * pomdp.n_actions
    if work > _MOST_WORK // 10 or size > min(_MOST_PAIRS, seconds * _PAIRS_A_SECOND):
        return q
    joint = pomdp.joint()
    outcome = joint.row
    pairs = pomdp.row_of_outcome[outcome] * pomdp.n_observations + joint.col
    pairs, rows = np.unique(pairs, return_inverse=True)
    prob = (pomdp.mdp.probability * ~pomdp.mdp.terminated)[outcome] * joint.data
    moves = sparse.csr_array((prob, (rows, pomdp.mdp.next_state[outcome])), (len(pairs), len(q)))
    for _ in range(min(_MOST_SWEEPS, _MOST_WORK // work)):
        future = np.bincount(pairs // pomdp.n_observations, row_max(moves @ q), q.size)
        q, before = np.minimum(q, pomdp.expected_reward + pomdp.gamma * future.reshape(q.shape)), q
        if (before - q).max() <= 1e-7 * np.abs(q).max() or time.perf_counter() > deadline:
            break
    return q
