"""Solved policies that need a memory, of the belief or of the step. Each is a `Controller`."""

from collections.abc import Callable, Hashable

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.approx.graph import Graph
from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.jit import Struct, compiled
from rlsuite.models.beliefs import Dynamics
from rlsuite.models.pomdp import POMDP
from rlsuite.spaces.numbering import ActionEncoder

Index = Callable[[object], int]
BeliefNode = tuple[int, Floats]
StepNode = tuple[int, int]


class BeliefPolicy(Struct):
    """The caller holds the belief and updates it by `model`, so one policy serves many episodes."""

    growing = ("by_state", "action", "scores")

    def __init__(self, pomdp: POMDP, vectors: Floats, actions: Ints) -> None:
        self.model, self.by_state, self.action = Dynamics(pomdp), vectors.T.copy(), actions.copy()
        self.scores = np.zeros(len(actions))

    @compiled
    def best(self, belief: Floats, legal: Bools) -> int:
        """Ties go to the oldest vector. A newer one may only put off the same plan, for ever."""
        scores = self.scores
        for j in range(len(scores)):
            scores[j] = 0.0
        for s in range(len(belief)):
            prob, row = belief[s], self.by_state[s]
            if prob > 0:
                for j in range(min(len(scores), len(row))):
                    scores[j] += prob * row[j]
        best, needed = 0, -np.inf
        while not legal[best]:
            best += 1
        for j in range(len(scores)):
            if scores[j] > needed and legal[self.action[j]]:
                best, needed = self.action[j], scores[j] + 1e-14 * abs(scores[j])
        return best

    def export(self, g: Graph, o: str, allowed: str, first_beliefs: Floats) -> str:
        """Add `best` to a graph whose memory is the belief. There is a first one for each `o`."""
        before, previous = g.recall(len(self.by_state))
        a = g("a", "Whole", g("a", "Total", g("a", "Max", g("a", "Sub", previous, 1.0), 0.0)))
        after = self.model.export_update(g, before, a, o, len(first_beliefs))
        has_begun = g("has_begun", "Greater", previous, 0.0)
        g.next_memory = g("belief", "Where", has_begun, after, g.look_up("first", first_beliefs, o))
        scores = g("scores", "MatMul", g.next_memory, g.constant("vectors", self.by_state))
        scores = g("scores", "Where", g("legal", "Columns", allowed, self.action), scores, -1e300)
        top = g("top", "ReduceMax", scores)
        tied = g("tied", "Sub", top, g("tied", "Mul", g("tied", "Abs", top), 1e-14))
        is_worse = g("is_worse", "Real", g("is_worse", "Greater", tied, scores))
        return g.look_up("best", self.action, g("plan", "ArgMax", g("plan", "Sub", 1.0, is_worse)))


class BeliefController:
    """A node is the latest observation's number, and the belief.

    `first_beliefs` has a row for each observation, or one for all. `index` numbers an observation.
    """

    def __init__(self, policy: BeliefPolicy, first_beliefs: Floats, index: Index) -> None:
        self.policy, self.first_beliefs, self.index = policy, first_beliefs, index
        self.cost = 1 + policy.by_state.size // 100_000

    def first(self, obs: object) -> BeliefNode:
        o = self.index(obs)
        return o, self.first_beliefs[o % len(self.first_beliefs)]

    def after(self, node: BeliefNode, action: int, obs: object) -> BeliefNode:
        o, belief = self.index(obs), node[1].copy()
        self.policy.model.update(belief, int(action), o)
        return o, belief

    def key(self, node: BeliefNode) -> Hashable:
        """Beliefs that agree to twelve decimals are one, as they would be but for rounding."""
        return hash(np.rint(node[1] * 1e12).tobytes())

    def predict(self, node: BeliefNode, *, mask: ArrayLike | None = None) -> int:
        legal = np.ones(self.policy.model.n_actions) if mask is None else np.asarray(mask)
        return int(self.policy.best(node[1], legal > 0))

    def action_probabilities(self, node: BeliefNode, *, mask: ArrayLike | None = None) -> Floats:
        return np.eye(1, self.policy.model.n_actions, self.predict(node, mask=mask))[0]


class StepController:
    """A node is the step and the state's number. Row t of `policies` is for step t.

    The last row holds from then on. Its actions are legal, so it needs no mask.
    """

    cost = 1

    def __init__(self, policies: Ints, actions: ActionEncoder, index: Index) -> None:
        self.policies, self._actions, self.index = policies, actions, index

    def first(self, obs: object) -> StepNode:
        return 0, self.index(obs)

    def after(self, node: StepNode, action: int, obs: object) -> StepNode:
        return min(node[0] + 1, len(self.policies) - 1), self.index(obs)

    def key(self, node: StepNode) -> Hashable:
        return node[0]

    def predict(self, node: StepNode, *, mask: ArrayLike | None = None) -> object:
        return self._actions.element(int(self.policies[node]))

    def action_probabilities(self, node: StepNode, *, mask: ArrayLike | None = None) -> Floats:
        return np.eye(1, self._actions.n, self.policies[node])[0]
