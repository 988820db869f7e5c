"""The base of every tabular agent: each observation is a state, with a row in every table."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.encoding.numbering import Numbering
from rlsuite.agents.life_cycle import Learner
from rlsuite.arrays import Bools, check_table_size
from rlsuite.jit import rule


class TabularAgent(Learner):
    """With `discretize`, such as "kmeans:200", its states are cells of the observation space."""

    widest_unrolled = 8
    _alpha_counts = "state_visits"  # the table that holds the n of α's schedule
    _learned_table = "u"  # the table that an update changes

    def __init__(
        self,
        observation_space: gym.Space,
        action_space: gym.Space,
        *,
        seed: int | None = None,
        discretize: str | None = None,
        **settings: Any,
    ) -> None:
        self.discretize = discretize
        super().__init__(observation_space, action_space, seed=seed, **settings)

    def setup(self) -> None:
        super().setup()
        self._states = self._number_states()
        self._actions = Numbering(self.action_space, "action")
        check_table_size(self._states.n, self._actions.n)
        self.n_states, self.n_actions = self._states.n, self._actions.n
        self.legal = np.ones((self.n_states, self.n_actions), np.bool_)
        self.visits = np.zeros((self.n_states, self.n_actions), np.int64)
        self.state_visits = np.zeros(self.n_states, np.int64)

    def _number_states(self) -> Any:
        if self.discretize is None:
            return Numbering(self.observation_space, "observation")
        from rlsuite.agents.encoding.discretizing import Discretizer

        states = Discretizer(self.discretize, self.observation_space, self.rng)
        self.cells = self._cells = states.cells
        return states

    @rule
    def _notice(self, s: int, a: int, s_next: int) -> None:
        self.visits[s, a] += 1
        self.state_visits[s] += 1

    def _greedy_actions(self, legal: Bools) -> np.ndarray:
        """`predict` for every state at once."""
        if self._replaces("predict"):
            masks = [{}] * len(legal) if legal.all() else [{"mask": mask} for mask in legal]
            return np.array([self.predict(s, **mask) for s, mask in enumerate(masks)])
        allowed = self.legal if legal.all() else legal
        return np.where(allowed, self._preferences(slice(None)), -np.inf).argmax(axis=1)

    def _replaces(self, name: str) -> bool:
        return getattr(getattr(self, name), "__func__", None) is not vars(Learner)[name]

    def why_not_fused(self) -> str | None:
        """None if the compiled engine may run the rules in place of `act` and `observe`."""
        if self._replaces("act") or self._replaces("observe"):
            return f"{type(self).__name__} has its own act or observe"
        return self.why_not_compiled()
