"""What passive tabular agents share: a fixed policy to follow, and state values to learn."""

import gymnasium as gym
import numpy as np

from rlsuite.agents.parts import fixed_policy
from rlsuite.agents.parts.choosing import any_action, sample
from rlsuite.agents.parts.fixed_policy import PolicySetting
from rlsuite.agents.settings import AgentSettings
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule
from rlsuite.spaces.numbering import Numbering


class PassiveSettings(AgentSettings):
    policy: PolicySetting = "random"


class PassiveAgent(TabularAgent):
    """A subclass writes the rule `learn`, and keeps its estimates in `u`."""

    Settings = PassiveSettings
    scored_as_followed = True
    action_encoder: Numbering

    @classmethod
    def settings_for(cls, env: gym.Env, settings: dict[str, object]) -> dict[str, object]:
        return fixed_policy.resolved(env, settings)

    def setup(self) -> None:
        super().setup()
        self.u = np.zeros(self.n_states)
        policy = self.settings.policy
        self._function = policy if callable(policy) else None
        self.pi = np.zeros((0, 0))
        if isinstance(policy, np.ndarray):
            if self.encoder.grows:
                raise RlsuiteError(
                    "this agent's states are not listed beforehand, so its policy cannot be an "
                    "array; give a function, or random"
                )
            self.pi = fixed_policy.table_of(policy, self.n_states, self.action_encoder)
        elif self._function:
            # A function may be random or slow, so it is asked each time and never tabulated.
            self._choose = self._ask_function  # type: ignore[method-assign]
        self.b = self.pi  # the policy that it follows; both are empty for the random one

    @rule
    def choose(self, s: int) -> int:
        return sample(self.b[s], self.rng) if len(self.b) else any_action(self.legal[s], self.rng)

    def _ask_function(self, s: int) -> int:
        return sample(self._probabilities(s), self.rng)

    def _probabilities(self, s: int) -> Floats:
        if self._function is None:
            return self.pi[s].copy() if len(self.pi) else self.legal[s] / self.legal[s].sum()
        return fixed_policy.row_of(self._function, self.encoder.element(s), self.action_encoder)

    def _preferences(self, states: int | slice) -> Floats:
        if isinstance(states, slice):
            return np.array([self._probabilities(s) for s in range(self.n_states)])
        return self._probabilities(states)

    def why_not_fused(self) -> str | None:
        return "its policy is a Python function" if self._function else super().why_not_fused()

    @property
    def values(self) -> Floats:
        """(S,): the value learned for each state, and 0 for one never visited."""
        return self.u
