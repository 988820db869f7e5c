"""What every built-in agent offers."""

import abc
import os
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from rlsuite import protocols
from rlsuite.agents.checkpoint import migrations, saving, state
from rlsuite.agents.parts.schedules import Schedule
from rlsuite.agents.settings import AgentSettings
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, is_ours
from rlsuite.origin import HoldsOrigin, Origin
from rlsuite.policies.support import Fittable, Support, has_own_predict
from rlsuite.protocols import Episodic, Predictor, StochasticPolicy
from rlsuite.terminal import counted

# An environment seeded with s draws the stream of default_rng(s), so an agent's must differ.
_AGENT_STREAM = 0xA6E27


def check_seed(seed: object) -> int | None:
    if seed is None:
        return None
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise RlsuiteError(f"seed is {seed!r}; it must be a whole number from 0 to 2^63 - 1")
    return int(seed)


class Agent(Struct, Fittable, HoldsOrigin, protocols.Actor, Episodic, Predictor, StochasticPolicy):
    """An agent sees spaces and experience, never the model. `protocols` describes its methods."""

    Settings: ClassVar[type[AgentSettings]] = AgentSettings
    # Whether reports score `action_probabilities` in place of `predict`.
    scored_as_followed: ClassVar[bool] = False
    _unsaved: ClassVar[tuple[str, ...]] = ("settings", "log_summary")

    def __init__(
        self,
        observation_space: gym.Space,
        action_space: gym.Space,
        *,
        seed: int | None = None,
        **settings: object,
    ) -> None:
        if not isinstance(observation_space, gym.Space) or not isinstance(action_space, gym.Space):
            raise RlsuiteError("an agent takes env.observation_space and env.action_space")
        self.observation_space = observation_space
        self.action_space = action_space
        self.settings: Any = self.Settings.parse(type(self).__name__, settings)
        self._origin = Origin((observation_space, action_space), self.settings.in_use())
        self.gamma: float = self.settings.gamma
        self.rng = np.random.default_rng(
            np.random.SeedSequence(check_seed(seed), spawn_key=(_AGENT_STREAM,))
        )
        self.steps = 0
        self.episodes = 0
        self._build()
        if is_ours(type(self)):
            plain = {name for name, value in self.fields() if not isinstance(value, Schedule)}
            self._fixed = frozenset(self.Settings.model_fields) - (plain - {*self._unsaved})

    def _build(self) -> None:
        self.setup()

    @abc.abstractmethod
    def setup(self) -> None:
        """Create what the agent learns, from `self.settings` and the spaces."""

    def state_dict(self) -> dict[str, Any]:
        is_handled = type(self).state_dict is not Agent.state_dict
        saved = state.copy_of(self, quietly=is_handled) | {migrations.KEY: migrations.FORMAT}
        return saved | saving.log_entry(self)

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        state.restore(self, migrations.upgraded(self, saved))
        self.log_summary = saving.log_summary_in(saved)

    @property
    def log_support(self) -> Support | None:
        """None once it has learned from other steps than its log's, or if a wrapper enforces it."""
        support = self.log_summary and self.log_summary.support
        holds = support and support.steps == self.steps and not has_own_predict(self)
        return support if holds else None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint that `rlsuite.load` reads, replacing `path` atomically."""
        saving.save(self, path)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} after {counted(self.steps, 'step')}>"
