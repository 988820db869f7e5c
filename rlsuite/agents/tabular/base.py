"""The base of every tabular agent: turns observations into indices, and runs the rules."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.base import Agent, check_mask, check_reward
from rlsuite.agents.checkpoint import state
from rlsuite.agents.encoding.numbering import Numbering
from rlsuite.agents.parts.choosing import any_action
from rlsuite.agents.parts.schedules import Schedule
from rlsuite.arrays import Bools, Floats, check_table_size
from rlsuite.jit import compiled, rule

NOWHERE = -1


class TabularAgent(Agent):
    """A subclass writes the rules `choose` and `learn`, on states and actions numbered from 0.

    Both engines run those same rules. `legal` remembers the last mask shown for each state.
    With `discretize`, such as "kmeans:200", its states are cells of the observation space.
    """

    widest_unrolled = 8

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
        self._cells: Any = None
        super().__init__(observation_space, action_space, seed=seed, **settings)

    def setup(self) -> None:
        self._states = self._number_states()
        self._actions = Numbering(self.action_space, "action")
        check_table_size(self._states.n, self._actions.n)
        self.n_states, self.n_actions = self._states.n, self._actions.n
        self.legal = np.ones((self.n_states, self.n_actions), np.bool_)
        self.visits = np.zeros((self.n_states, self.n_actions), np.int64)
        self.state_visits = np.zeros(self.n_states, np.int64)
        self.largest_reward = 0.0
        self.here = NOWHERE  # where the open episode has got to

    def _number_states(self) -> Any:
        if self.discretize is None:
            return Numbering(self.observation_space, "observation")
        from rlsuite.agents.encoding.discretizing import Discretizer

        states = Discretizer(self.discretize, self.observation_space, self.rng)
        self._cells = states.cells
        return states

    @rule
    def choose(self, s: int) -> int:
        """The action to take in `s`."""
        raise NotImplementedError

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        """Learn from one step, which `visits` already counts."""

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        """The episode is over, or was cut short in `s_last`."""

    @rule
    def is_full(self) -> bool:
        """Whether `grow` must be called before the next step. A rule cannot replace an array."""
        return False

    def grow(self) -> None:
        """Double the `growing` arrays of each part that is full."""
        for _, part in self.fields():
            if hasattr(part, "growing") and part.is_full():
                for name in part.growing:
                    array = getattr(part, name)
                    setattr(part, name, np.concatenate([array, np.zeros_like(array)]))

    @rule
    def rate(self, schedule: Schedule, n: int) -> float:
        """A schedule's value now, on visit `n`."""
        return schedule.at(float(n), self.steps + 1.0, self.episodes + 1.0)

    @rule
    def experience(
        self, s: int, a: int, reward: float, s_next: int, terminated: bool, truncated: bool
    ) -> bool:
        """All that one step does to the agent. Returns `is_full()`."""
        if self.here != s and self.here != NOWHERE:
            self.finish(self.here, False)  # the stream jumped, so nothing may carry over
        self.visits[s, a] += 1
        self.state_visits[s] += 1
        self.largest_reward = max(self.largest_reward, abs(reward))
        self.learn(s, a, reward, s_next, terminated)
        self.steps += 1
        self.here = s_next
        if terminated or truncated:
            self.close_episode(terminated)
        return self.is_full()

    @rule
    def close_episode(self, terminated: bool) -> None:
        self.finish(self.here, terminated)
        self.here = NOWHERE
        self.episodes += 1

    def act(self, obs: Any, *, mask: Any = None) -> Any:
        s = self._states.index(obs)
        if self._cells and not self._cells.placed:
            return self._actions.element(any_action(self._allowed(s, mask), self.rng))
        if mask is not None:
            self.legal[s] = self._allowed(s, mask)
        return self._actions.element(self._choose(s))

    def observe(
        self,
        obs: Any,
        action: Any,
        reward: float,
        next_obs: Any,
        terminated: bool,
        truncated: bool,
        *,
        next_mask: Any = None,
    ) -> None:
        s, s_next = self._states.index(obs), self._states.index(next_obs)
        a = self._actions.index(action)
        reward = check_reward(reward)
        if self._cells and not self._cells.placed:
            # Until enough has been seen to place the cells, there are no states to learn about.
            self._states.watch(next_obs)
            self.steps += 1
            self.episodes += bool(terminated or truncated)
            return
        if next_mask is not None and not terminated:
            self.legal[s_next] = self._allowed(s_next, next_mask)
        if self._experience(s, a, reward, s_next, bool(terminated), bool(truncated)):
            self.grow()

    def end_episode(self) -> None:
        if self.here != NOWHERE:
            self._fast(self.close_episode, False)(False)

    def predict(self, obs: Any, *, mask: Any = None) -> Any:
        s = self._states.index(obs)
        best = np.where(self._allowed(s, mask), self._preferences(s), -np.inf).argmax()
        return self._actions.element(int(best))

    def action_probabilities(self, obs: Any, *, mask: Any = None) -> Floats:
        s = self._states.index(obs)
        remembered = self.legal[s].copy()
        self.legal[s] = self._allowed(s, mask)
        try:
            return self._probabilities(s)
        finally:
            self.legal[s] = remembered

    def state_dict(self) -> dict[str, Any]:
        # The cells are not a field, or the rules would be compiled again for each kind.
        return super().state_dict() | ({"cells": state.copy_of(self._cells)} if self._cells else {})

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        if self._cells:
            state.restore(self._cells, saved["cells"])

    def _preferences(self, states: Any) -> Floats:
        """For a state or a slice of them: what `predict` takes the largest of."""
        raise NotImplementedError

    def _probabilities(self, s: int) -> Floats:
        raise NotImplementedError

    def _greedy_actions(self, legal: Bools) -> np.ndarray:
        """`predict` for every state at once."""
        if self._replaces("predict"):
            masks = [{}] * len(legal) if legal.all() else [{"mask": mask} for mask in legal]
            return np.array([self.predict(s, **mask) for s, mask in enumerate(masks)])
        allowed = self.legal if legal.all() else legal
        return np.where(allowed, self._preferences(slice(None)), -np.inf).argmax(axis=1)

    def _allowed(self, s: int, mask: Any) -> Bools:
        return self.legal[s] if mask is None else check_mask(mask, self.legal.shape[1])

    def _replaces(self, name: str) -> bool:
        return getattr(getattr(self, name), "__func__", None) is not getattr(TabularAgent, name)

    def why_not_fused(self) -> str | None:
        """None if the compiled engine may run the rules in place of `act` and `observe`."""
        if self._replaces("act") or self._replaces("observe"):
            return f"{type(self).__name__} has its own act or observe"
        return self.why_not_compiled()

    def _fast(self, method: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
        return compiled(method, *examples) if self._compiles else method

    @cached_property
    def _compiles(self) -> bool:
        return self.why_not_compiled() is None

    @cached_property
    def _choose(self) -> Callable[[int], int]:
        return self._fast(self.choose, 0)

    @cached_property
    def _experience(self) -> Callable[[int, int, float, int, bool, bool], bool]:
        return self._fast(self.experience, 0, 0, 0.0, 0, False, False)
