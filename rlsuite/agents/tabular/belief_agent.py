"""What agents that act on a belief share."""

from typing import Any, ClassVar

import numpy as np

from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.approx.graph import Graph
from rlsuite.approx.vectors import copy
from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP
from rlsuite.planning.controllers import BeliefController, BeliefNode, BeliefPolicy


class BeliefAgent(TabularAgent):
    """Its rules are given observations' numbers. `belief` is about the hidden state."""

    growing: ClassVar[tuple[str, ...]] = ("belief", "first_beliefs")
    per_stream: ClassVar[tuple[str, ...] | None] = ("belief", "is_tracking")

    def setup(self) -> None:
        super().setup()
        if self.encoder.grows:
            raise RlsuiteError(
                f"{type(self).__name__} needs observations that can be listed, and its belief is "
                "already a memory; drop memory, or show it less with a wrapper"
            )
        nothing = MDP.from_arrays(np.ones((self.n_actions, 1, 1)), [0.0])
        idle = np.zeros((1, 1)), np.zeros(1, np.int64)
        self.adopt(POMDP.from_mdp(nothing, [[1.0]]), *idle, np.ones((1, 1)))
        self.is_tracking = False

    def adopt(self, pomdp: POMDP, vectors: Floats, actions: Ints, first_beliefs: Floats) -> None:
        """`first_beliefs` has a row for each observation, or one row for all."""
        self.plan, self.first_beliefs = BeliefPolicy(pomdp, vectors, actions), first_beliefs.copy()
        self.belief = pomdp.start.copy()

    @rule
    def belief_at(self, o: int) -> Floats:
        """That of the open episode if it has got to `o`, or else of one that begins there."""
        if self.is_tracking and self.here == o:
            return self.belief
        return self.first_beliefs[o % len(self.first_beliefs)]

    @rule
    def choose(self, s: int) -> int:
        return self.plan.best(self.belief_at(s), self.legal[s])

    @rule
    def track(self, o: int, a: int, o_next: int) -> None:
        copy(self.belief_at(o), self.belief)
        self.plan.model.update(self.belief, a, o_next)
        self.is_tracking = True

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        self.is_tracking = False

    def _best(self, s: int, legal: Bools) -> int:
        return self.plan.best(self.belief_at(s), legal)

    def greedy_actions(self, legal: Bools) -> np.ndarray:
        allowed = self._trusted(slice(None), self.legal if legal.all() else legal)
        return np.array([self._best(o, mask) for o, mask in enumerate(allowed)])

    @rule
    def exploration_rate(self, o: int) -> float:
        return 0.0

    def _probabilities(self, s: int) -> Floats:
        return self.probabilities_at(s, self.belief_at(s), self.legal[s])

    def probabilities_at(self, o: int, belief: Floats, legal: Bools) -> Floats:
        is_best = np.arange(self.n_actions) == self.plan.best(belief, legal)
        epsilon = self.exploration_rate(o)
        return (1 - epsilon) * is_best + epsilon * legal / legal.sum()

    def export(self, g: Graph, x: str, mask: str) -> str:
        o, trusted = self.encoder.export(g, x), self._trusted(slice(None), self.legal)
        allowed = g.most_trusted(mask, g.look_up("trust", 1.0 * trusted, o))
        first = np.resize(self.first_beliefs, (self.n_states, len(self.belief)))
        return self.plan.export(g, o, allowed, first)

    def controller(self) -> BeliefController:
        return BeliefAgentController(self)


class BeliefAgentController(BeliefController):
    """With the agent's own actions, masks and exploration."""

    def __init__(self, agent: BeliefAgent) -> None:
        super().__init__(agent.plan, agent.first_beliefs, agent.encoder.index)
        self._agent = agent

    def after(self, node: BeliefNode, action: object, obs: object) -> BeliefNode:
        return super().after(node, self._agent.action_encoder.index(action), obs)

    def predict(self, node: BeliefNode, mask: Any = None) -> Any:
        agent, (o, belief) = self._agent, node
        best = self.policy.best(belief, agent._trusted(o, agent._allowed(o, mask)))
        return agent.action_encoder.element(best)

    def action_probabilities(self, node: BeliefNode, mask: Any = None) -> Floats:
        return self._agent.probabilities_at(*node, self._agent._allowed(node[0], mask))
