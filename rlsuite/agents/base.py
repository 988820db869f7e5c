"""What every built-in agent offers."""

import abc
import math
import os
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from rlsuite.agents.checkpoint import saving, state
from rlsuite.agents.parts.schedules import Schedule
from rlsuite.agents.settings import AgentSettings
from rlsuite.arrays import Bools
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct

# An environment seeded with s draws the stream of default_rng(s), so an agent's must differ.
_AGENT_STREAM = 0xA6E27


def check_seed(seed: Any) -> int | None:
    if seed is None:
        return None
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise RlsuiteError(f"seed is {seed!r}; it must be a whole number from 0 to 2^63 - 1")
    return int(seed)


def check_reward(reward: Any) -> float:
    try:
        if math.isfinite(reward):
            return float(reward)
    except TypeError:
        pass
    raise RlsuiteError(f"the reward is {reward!s:.40}; the environment must pay one finite number")


def check_mask(mask: Any, n_actions: int) -> Bools:
    allowed = np.array(mask, np.bool_)
    if allowed.shape != (n_actions,) or not allowed.any():
        raise RlsuiteError(f"a mask needs {n_actions} flags, at least one set; got {mask}")
    return allowed


class Agent(Struct, abc.ABC):
    """An agent sees spaces and experience, never the model. It follows one stream of steps."""

    Settings: ClassVar[type[AgentSettings]] = AgentSettings
    # Whether reports score `action_probabilities` in place of `predict`.
    scored_as_followed: ClassVar[bool] = False

    def __init__(
        self,
        observation_space: gym.Space,
        action_space: gym.Space,
        *,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(observation_space, gym.Space) or not isinstance(action_space, gym.Space):
            raise RlsuiteError("an agent takes env.observation_space and env.action_space")
        self.observation_space = observation_space
        self.action_space = action_space
        self.settings: Any = self.Settings.parse(type(self).__name__, settings)
        self.gamma: float = self.settings.gamma
        self.rng = np.random.default_rng(
            np.random.SeedSequence(check_seed(seed), spawn_key=(_AGENT_STREAM,))
        )
        self.steps = 0
        self.episodes = 0
        self.setup()
        if type(self).__module__.startswith("rlsuite."):
            plain = {name for name, value in self.fields() if not isinstance(value, Schedule)}
            self._fixed = frozenset(self.Settings.model_fields) - plain

    @abc.abstractmethod
    def setup(self) -> None:
        """Create what the agent learns, from `self.settings` and the spaces."""

    @abc.abstractmethod
    def act(self, obs: Any, *, mask: Any = None) -> Any:
        """Choose an action, exploring. `mask` marks the legal ones."""

    @abc.abstractmethod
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
        """Learn from one step, whoever chose the action."""

    @abc.abstractmethod
    def end_episode(self) -> None:
        """Close an episode that was abandoned. Does nothing between episodes."""

    @abc.abstractmethod
    def predict(self, obs: Any, *, mask: Any = None) -> Any:
        """The best action known, and the first of any that tie. Changes nothing."""

    @abc.abstractmethod
    def action_probabilities(self, obs: Any, *, mask: Any = None) -> np.ndarray:
        """The chance that `act` would choose each action."""

    def state_dict(self) -> dict[str, Any]:
        """A copy of all that the agent has learned, and of its generator."""
        return state.copy_of(self)

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        state.restore(self, saved)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint that `rlsuite.load` reads, replacing `path` atomically."""
        saving.save(self, path)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} after {self.steps:,} steps>"
