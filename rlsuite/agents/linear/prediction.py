"""What passive linear agents share: a policy to value, another to follow, and U(s) = w·φ(s)."""

from typing import Annotated, Any, ClassVar

import gymnasium as gym
import numpy as np
from pydantic import Field

from rlsuite.agents.approximate import ApproximateAgent, ApproximateSettings, Step, first_best
from rlsuite.agents.encoding.numbering import Numbering
from rlsuite.agents.parts.choosing import sample
from rlsuite.agents.parts.fixed_policy import Policy, resolve
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.settings import Alpha
from rlsuite.agents.tabular.prediction.base import PassiveAgent
from rlsuite.arrays import Bools, Floats
from rlsuite.errors import RlsuiteError
from rlsuite.mdp.policies import as_probabilities


class LinearPassiveSettings(ApproximateSettings):
    policy: Policy = "random"
    behaviour: Annotated[
        Policy | None, Field(description="a policy to follow instead, which makes it off-policy")
    ] = None
    alpha: Alpha = "0.1*1000/(1000+t)"
    initial_weights: float | list[float] = 0.0
    """one number for all, or one each; 1 for a world's own features"""


class LinearPassive(ApproximateAgent):
    """`act` follows `behaviour` if there is one. `predict`, `action_probabilities` and `value`
    always describe `policy`.
    """

    Settings: ClassVar[Any] = LinearPassiveSettings
    scored_as_followed = True
    cure_for_divergence = "lower alpha, or if there is a behaviour, bring it closer to the policy"

    @classmethod
    def settings_for(cls, env: gym.Env, settings: dict[str, Any]) -> dict[str, Any]:
        found = super().settings_for(env, settings)
        if found is not settings:
            # Where no reward is paid, zero weights are already right and would show nothing.
            found = {"initial_weights": 1.0} | found
        if "behaviour" in found:
            found = found | {"behaviour": resolve(found["behaviour"], env, found.get("gamma"))}
        return PassiveAgent.settings_for(env, found)

    def _usual_features(self) -> str:
        return "tiles"

    def setup(self) -> None:
        super().setup()
        self.alpha = schedule(self.settings.alpha)
        self._policy = self._tabulated(self.settings.policy)
        self._behaviour = self._tabulated(self.settings.behaviour)

    def _initial_weights(self) -> Floats:
        given, n = self.settings.initial_weights, self._features.n
        if isinstance(given, list) and len(given) != n:
            raise RlsuiteError(f"initial_weights has {len(given)} numbers; give one, or all {n}")
        return np.full(n, given, np.float64)

    def _tabulated(self, policy: Any) -> Any:
        if not isinstance(policy, np.ndarray):
            return policy
        if not self._seen.whole:
            raise RlsuiteError("a policy for continuous observations must be a function or a run")
        self._states = Numbering(self.observation_space, "observation")
        first_action = getattr(self.action_space, "start", 0) if policy.ndim == 1 else 0
        return as_probabilities(policy - first_action, self._states.n, self.n_actions)

    def _chances(self, policy: Any, x: Floats, legal: Bools) -> Floats:
        if isinstance(policy, str):
            return legal / np.count_nonzero(legal)
        obs = self._seen.element(x)
        if isinstance(policy, np.ndarray):
            return policy[self._states.index(obs)].copy()
        answer = policy(obs)
        is_action = np.ndim(answer) == 0 or self.action_space.contains(answer)
        row = self._actions.index(answer) if is_action else answer
        return as_probabilities([row], 1, self.n_actions)[0]

    def choose(self, x: Floats, legal: Bools) -> int:
        followed = self._policy if self._behaviour is None else self._behaviour
        return sample(self._chances(followed, x, legal), self.rng)

    def probabilities(self, x: Floats, legal: Bools) -> Floats:
        return self._chances(self._policy, x, legal)

    def best(self, x: Floats, legal: Bools) -> int:
        return first_best(self.probabilities(x, legal), legal)

    def importance(self, step: Step) -> float:
        """ρ = π(a|s) / b(a|s)"""
        if self._behaviour is None:
            return 1.0
        pi = self.probabilities(step.x, step.legal)
        b = self._chances(self._behaviour, step.x, step.legal)
        if not b[step.action] or pi[b == 0].any():
            raise RlsuiteError(
                f"at the observation {self._seen.element(step.x)} the behaviour never takes an "
                "action that the policy takes, or that was observed; give it some chance of each"
            )
        return pi[step.action] / b[step.action]

    @property
    def weights(self) -> Floats:
        """(d,): one for each feature."""
        raise NotImplementedError

    def value(self, obs: Any) -> float:
        return float(self.weights @ self.phi(self._seen.of(obs)))
