"""What passive linear agents share: a policy to value, another to follow, and U(s) = w·φ(s)."""

import gymnasium as gym
import numpy as np

from rlsuite.agents.approximate import ApproximateSettings
from rlsuite.agents.linear.linear_agent import LinearAgent
from rlsuite.agents.parts import fixed_policy
from rlsuite.agents.parts.choosing import sample
from rlsuite.agents.parts.fixed_policy import Behaviour, FunctionPolicy, Policy, policy_on_points
from rlsuite.agents.parts.replay import ReplayBuffer
from rlsuite.agents.settings import Alpha
from rlsuite.approx.vectors import copy
from rlsuite.arrays import Bools, Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule
from rlsuite.spaces.features import SPARE


class LinearPassive(LinearAgent):
    """`act` follows `behaviour` if there is one. `predict`, `action_probabilities` and `value`
    always describe `policy`.
    """

    scored_as_followed = True
    _unsaved = (*LinearAgent._unsaved, "is_off_policy")
    cure_for_divergence = "lower alpha, or if there is a behaviour, bring it closer to the policy"

    class Settings(ApproximateSettings):
        policy: Policy = "random"
        behaviour: Behaviour = None
        alpha: Alpha = "0.1*1000/(1000+step)"
        initial_weights: float | list[float] = 0.0
        """one number for all, or one each; 1 for a world's own features"""

    @classmethod
    def settings_for(cls, env: gym.Env, settings: dict[str, object]) -> dict[str, object]:
        found = super().settings_for(env, settings)
        if found is not settings:
            # Where no reward is paid, zero weights are already right and would show nothing.
            found = {"initial_weights": 1.0} | found
        return fixed_policy.resolved(env, found)

    def setup(self) -> None:
        super().setup()
        self.is_off_policy = self.settings.behaviour is not None
        box, actions = self.encoder.coordinates, self.action_encoder
        self.target = policy_on_points(self.settings.policy, box, actions)
        self.followed = self.target
        if self.is_off_policy:
            self.followed = policy_on_points(self.settings.behaviour, box, actions)
        self.scratch_pi, self.scratch_b = np.zeros((2, self.n_actions))
        self.scratch_uncovered = np.full(box.size, np.nan)
        given, n = self.settings.initial_weights, self.features.n
        if isinstance(given, list) and len(given) != n:
            raise RlsuiteError(f"initial_weights has {len(given)} numbers; give one, or all {n}")
        self.w = np.full(n, given, np.float64)

    def why_not_fused(self) -> str | None:
        if FunctionPolicy in (type(self.target), type(self.followed)):
            return "its policy is a Python function"
        return super().why_not_fused()

    @rule
    def choose(self, s: int) -> int:
        self.followed.weigh(self.points.x[s], self.legal[s], self.scratch_b)
        return sample(self.scratch_b, self.rng)

    def _probabilities(self, s: int) -> Floats:
        self.target.weigh(self.point(s), self.legal[s], self.scratch_pi)
        return self.scratch_pi.copy()

    @rule
    def importance(self, x: Floats, legal: Bools, taken: int) -> float:
        """ρ = π(a|s) / b(a|s)"""
        if not self.is_off_policy:
            return 1.0
        pi, b = self.scratch_pi, self.scratch_b
        self.target.weigh(x, legal, pi)
        self.followed.weigh(x, legal, b)
        for a in range(self.n_actions):
            if b[a] == 0 and (pi[a] > 0 or a == taken):
                copy(x, self.scratch_uncovered)
                self.must_pause = True
                return 0.0
        return pi[taken] / b[taken]

    def grow(self) -> None:
        x, self.scratch_uncovered[:] = self.scratch_uncovered.copy(), np.nan
        super().grow()
        if not np.isnan(x).all():
            raise fixed_policy.uncovered(self.encoder.coordinates.element(x))

    def value(self, obs: object) -> float:
        return float(self.phi.dot(self._look_up(obs), self.w))


class LinearDUE(LinearPassive):
    """Direct utility estimation on features: regression on each visit's return, by LMS.

    G = ρ (r + γ G') + (1 − ρ) U(s),   w ← w + α [G − U(s)] φ(s) / ‖φ‖²

    On-policy ρ = 1, and G is the plain return. An episode cut short takes the rest of G from U.
    Russell & Norvig §21.4 (3rd edition); Sutton & Barto §7.4 and §9.3.
    """

    per_stream = ("episode",)

    def setup(self) -> None:
        super().setup()
        self.episode = ReplayBuffer(self.encoder.coordinates.size, self.n_actions)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.store(self.episode, s, a, reward, s_next, terminated)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        steps, phi, w, alpha = self.episode, self.phi, self.w, self.rate_now(self.alpha)
        returns, g = steps.reward, 0.0 if terminated else phi.dot(s_last, w)
        for t in range(steps.size() - 1, -1, -1):
            g = steps.reward[t] + self.gamma * g
            rho = self.importance(steps.x[t], steps.legal[t], steps.action[t])
            if rho != 1:
                self.features.encode(steps.x[t], phi, SPARE)
                g = rho * g + (1 - rho) * phi.dot(SPARE, w)
                self.check_size(g)
            returns[t] = g
        for t in range(steps.size()):
            self.features.encode(steps.x[t], phi, SPARE)
            error = returns[t] - phi.dot(SPARE, w)
            phi.add_to(w, alpha * error / (phi.square(SPARE) or 1.0), SPARE)
        steps.clear()

    def _account(self) -> tuple[str, str]:
        if self.episode.size():
            return "", "Nothing is learned until the episode ends, and shows G."
        return "", "Each of the episode's steps moved U toward its own return G."
