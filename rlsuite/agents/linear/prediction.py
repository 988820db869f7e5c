"""What passive linear agents share: a policy to value, another to follow, and U(s) = w·φ(s)."""

from typing import Annotated, Any

import gymnasium as gym
import numpy as np
from pydantic import Field

from rlsuite.agents.approximate import ApproximateSettings
from rlsuite.agents.encoding.numbering import Numbering
from rlsuite.agents.linear.base import LinearAgent
from rlsuite.agents.parts import fixed_policy
from rlsuite.agents.parts.choosing import sample
from rlsuite.agents.parts.fixed_policy import Policy
from rlsuite.agents.settings import Alpha
from rlsuite.arrays import Bools, Floats
from rlsuite.errors import RlsuiteError


class LinearPassive(LinearAgent):
    """`act` follows `behaviour` if there is one. `predict`, `action_probabilities` and `value`
    always describe `policy`.
    """

    scored_as_followed = True
    cure_for_divergence = "lower alpha, or if there is a behaviour, bring it closer to the policy"

    class Settings(ApproximateSettings):
        policy: Policy = "random"
        behaviour: Annotated[
            Policy | None,
            Field(description="a policy to follow instead, which makes it off-policy"),
        ] = None
        alpha: Alpha = "0.1*1000/(1000+t)"
        initial_weights: float | list[float] = 0.0
        """one number for all, or one each; 1 for a world's own features"""

    @classmethod
    def settings_for(cls, env: gym.Env, settings: dict[str, Any]) -> dict[str, Any]:
        found = super().settings_for(env, settings)
        if found is not settings:
            # Where no reward is paid, zero weights are already right and would show nothing.
            found = {"initial_weights": 1.0} | found
        return fixed_policy.resolved(env, found)

    def setup(self) -> None:
        super().setup()
        self._policy = self._tabulated(self.settings.policy)
        self._behaviour = self._tabulated(self.settings.behaviour)
        given, n = self.settings.initial_weights, self.features.n
        if isinstance(given, list) and len(given) != n:
            raise RlsuiteError(f"initial_weights has {len(given)} numbers; give one, or all {n}")
        self.w = np.full(n, given, np.float64)

    def _tabulated(self, policy: Any) -> Any:
        if not isinstance(policy, np.ndarray):
            return policy
        if not self._seen.whole:
            raise RlsuiteError("a policy for continuous observations must be a function or a run")
        self._states = Numbering(self.observation_space, "observation")
        return fixed_policy.table_of(policy, self._states.n, self._actions)

    def _chances(self, policy: Any, x: Floats, legal: Bools) -> Floats:
        if isinstance(policy, str):
            return legal / np.count_nonzero(legal)
        if isinstance(policy, np.ndarray):
            return policy[self._states.index(self._seen.element(x))].copy()
        return fixed_policy.row_of(policy(self._seen.element(x)), self._actions)

    def choose(self, s: int) -> int:
        followed = self._policy if self._behaviour is None else self._behaviour
        return sample(self._chances(followed, self.points[s], self.legal[s]), self.rng)

    def _probabilities(self, s: int) -> Floats:
        return self._chances(self._policy, self.point(s), self.legal[s])

    def importance(self, x: Floats, legal: Bools, a: int) -> float:
        """ρ = π(a|s) / b(a|s)"""
        if self._behaviour is None:
            return 1.0
        pi, b = self._chances(self._policy, x, legal), self._chances(self._behaviour, x, legal)
        if not b[a] or pi[b == 0].any():
            raise RlsuiteError(
                f"at the observation {self._seen.element(x)} the behaviour never takes an "
                "action that the policy takes, or that was observed; give it some chance of each"
            )
        return pi[a] / b[a]

    def value(self, obs: Any) -> float:
        return float(self.w @ self.phi(self._look_up(obs)))
