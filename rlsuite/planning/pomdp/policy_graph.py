"""A policy with a memory as a graph: a node is what it remembers, and an edge a step."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from rlsuite.arrays import Bools, Ints
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import pomdp_of
from rlsuite.protocols import Controller


class Reactive:
    """The controller of an agent with no memory, whose node is its latest observation."""

    cost = 1

    def __init__(self, agent: Any) -> None:
        self._agent = agent

    def first(self, obs: Any) -> Any:
        return obs

    def after(self, node: Any, action: Any, obs: Any) -> Any:
        return obs

    def key(self, node: Any) -> Hashable:
        return np.asarray(node).tobytes()

    def predict(self, node: Any, **mask: Any) -> Any:
        return self._agent.predict(node, **mask)

    def action_probabilities(self, node: Any, **mask: Any) -> Any:
        return self._agent.action_probabilities(node, **mask)


class PolicyGraph:
    """Numbers a controller's nodes as they are reached in a world, and follows each edge once.

    Where the world shows its state, an observation's number is the state's.
    """

    def __init__(self, controller: Controller, mdp: MDP, greedy: bool, masks: Bools) -> None:
        self.mdp, self.pomdp, self._controller = mdp, pomdp_of(mdp), controller
        self._greedy, self._masks = greedy, None if self.pomdp or masks.all() else masks
        self._show = self.pomdp.shown if self.pomdp else mdp.observation or int
        self._n_observations = self.pomdp.n_observations if self.pomdp else mdp.n_states
        self._nodes: list[Any] = []
        self._numbers: dict[Hashable, int] = {}
        self._edges: dict[int, int] = {}
        self.chances = np.zeros((64, mdp.n_actions))  # of each action, at each node

    @cached_property
    def emissions(self) -> tuple[sparse.csr_array, Ints]:
        """The chances of observations, and each outcome's row of them."""
        if self.pomdp:
            return self.pomdp.emissions, self.pomdp.emission_row
        return sparse.eye_array(self.mdp.n_states, format="csr"), self.mdp.next_state

    @property
    def work(self) -> int:
        """Roughly, the microseconds that its questions have taken."""
        return 10 * len(self._edges) * self._controller.cost

    def first(self, states: Ints) -> Ints:
        shown = np.full(len(states), self.pomdp.blank) if self.pomdp else states
        distinct, which = np.unique(shown, return_inverse=True)
        nodes = [self._number(self._controller.first(self._show(o)), o) for o in distinct.tolist()]
        return np.array(nodes)[which]

    def after(self, nodes: Ints, actions: Ints, observations: Ints) -> Ints:
        edges = (nodes * self.mdp.n_actions + actions) * self._n_observations + observations
        distinct, which = np.unique(edges, return_inverse=True)
        known = self._edges
        found = [known[edge] if edge in known else self._follow(edge) for edge in distinct.tolist()]
        return np.array(found, np.int64)[which]

    def _follow(self, edge: int) -> int:
        pair, o = divmod(edge, self._n_observations)
        number, a = divmod(pair, self.mdp.n_actions)
        node = self._controller.after(self._nodes[number], a, self._show(o))
        self._edges[edge] = self._number(node, o)
        return self._edges[edge]

    def _number(self, node: Any, o: int) -> int:
        """Nodes with one key are one only if they act alike, which may depend on `o` too."""
        mask = {} if self._masks is None else {"mask": self._masks[o].astype(np.int8)}
        probabilities = np.zeros(self.mdp.n_actions)
        if self._greedy:
            probabilities[self._controller.predict(node, **mask)] = 1
        else:
            probabilities[:] = self._controller.action_probabilities(node, **mask)
        key = self._controller.key(node), probabilities.tobytes()
        number = self._numbers.setdefault(key, len(self._nodes))
        if number == len(self._nodes):
            self._nodes.append(node)
            if number == len(self.chances):
                self.chances = np.pad(self.chances, ((0, number), (0, 0)))
            self.chances[number] = probabilities
        return number
