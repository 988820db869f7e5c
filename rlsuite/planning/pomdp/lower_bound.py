"""The lower bound: alpha vectors, each the value in every state of one plan."""

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.jit import Struct, compiled, rule
from rlsuite.models.beliefs import Dynamics

NONE = -1
_RIVALS = 64  # how many of the newest vectors each is held against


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
                total += model.emission_chance[j] * vectors[older, s_next]
            future[s_next] = total
        for s in range(len(alpha)):
            row, total = s * model.n_actions + a, 0.0
            for j in range(model.first_move[row], model.first_move[row + 1]):
                total += model.move_chance[j] * future[model.move_to[j]]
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
    """The vectors of the plans that are still of use, oldest first."""

    def __init__(self, plans: Plans) -> None:
        self.plans, self.count, self.work = plans, plans.count, 0
        self.vectors = np.pad(plans.given, ((0, 8), (0, 0)))
        self.by_state = self.vectors.T.copy()  # so that a sparse belief reads only a few rows
        self.plan, self.scores = np.arange(len(self.vectors)), np.zeros(len(self.vectors))
        self.row_of = np.arange(len(plans.action))  # for each plan, or NONE if it was dropped

    @rule
    def best(self, states: Ints, chances: Floats, plan: int, value: float, since: int) -> tuple:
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
            chance, row = chances[i], self.by_state[states[i]][first : self.count]
            for j in range(min(len(scores), len(row))):
                scores[j] += chance * row[j]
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
