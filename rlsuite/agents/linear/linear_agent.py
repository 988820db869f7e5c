"""The bases of linear agents: weights w, eligibility traces e, and the values Q or U."""

import gymnasium as gym
import numpy as np

from rlsuite.agents.approximate import ApproximateAgent, ApproximateSettings, ValueAgent
from rlsuite.agents.explaining import td_error
from rlsuite.agents.parts import fixed_policy
from rlsuite.agents.parts.choosing import sample
from rlsuite.agents.parts.fixed_policy import (
    Behaviour,
    FunctionPolicy,
    PolicySetting,
    policy_on_points,
)
from rlsuite.agents.parts.returns import Traces
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.settings import Alpha, Epsilon, Lambda, LevelCount
from rlsuite.approx.graph import Graph
from rlsuite.approx.vectors import copy
from rlsuite.arrays import Bools, Floats, check_table_size
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule


class LinearAgent(ApproximateAgent):
    w: Floats
    _usual_features = "tiles"

    def setup(self) -> None:
        super().setup()
        self.alpha = schedule(self.settings.alpha)

    @property
    def weights(self) -> Floats:
        """(d,), or with a row for each action, (A, d)."""
        return self.w


class TracingAgent(LinearAgent):
    e: Traces

    def setup(self) -> None:
        super().setup()
        self.lam = self.settings.lam
        self.mean_square, self.updates = 0.0, 0
        self.scratch_terms = np.full(4, np.nan)

    @rule
    def step_size(self, square: float) -> float:
        """α / E‖φ‖², counting one more update where ‖φ‖² is `square`."""
        alpha = self.rate_now(self.alpha)
        self.updates += 1
        self.mean_square += (square - self.mean_square) / self.updates
        return self.scaled(alpha, square)

    @rule
    def scaled(self, alpha: float, square: float) -> float:
        # Dividing by each state's own ‖φ‖² would reweight the states, and on-policy TD could then
        # diverge. It only limits a step that would overshoot.
        unit = max(self.mean_square, alpha * square)
        return alpha / unit if unit > 0 else 0.0

    @rule
    def td_error(self, reward: float, future: float, value: float) -> float:
        """δ = r + γ future − value. Stops a run that has diverged, and keeps δ's terms to show."""
        delta = reward + self.gamma * future - value
        self.check_size(delta)
        terms = self.scratch_terms
        terms[0], terms[1], terms[2], terms[3] = delta, reward, future, value
        return delta

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        self.e.fade(0.0)

    def load_state_dict(self, saved: dict[str, object]) -> None:
        super().load_state_dict(saved)
        self.e.relist()

    def _account(self) -> tuple[str, str]:
        terms = self.scratch_terms.tolist()
        return "" if np.isnan(terms[0]) else td_error(self.gamma, *terms), ""


class LinearControl(TracingAgent, ValueAgent):
    """Q(s,a) = wₐ·φ(s)"""

    cure_for_divergence = "lower alpha or lam, or choose features that overlap less, such as tiles"

    class Settings(ApproximateSettings):
        alpha: Alpha = "0.2*100000/(100000+step)"
        epsilon: Epsilon = 0.1
        lam: Lambda = 0.0
        levels: LevelCount = 3

    def setup(self) -> None:
        super().setup()
        check_table_size(self.features.n, self.n_actions)
        self.w = np.zeros((self.n_actions, self.features.n))
        self.e, self.scratch_values = Traces(*self.w.shape), np.zeros(self.n_actions)

    @rule
    def action_values(self, s: int) -> Floats:
        for a in range(self.n_actions):
            self.scratch_values[a] = self.phi.dot(s, self.w[a])
        return self.scratch_values

    def _export_outputs(self, g: Graph, x: str) -> str:
        return self.features.export_product(g, x, self.w.T)


class LinearPassive(LinearAgent):
    """U(s) = w·φ(s). `act` follows `behaviour` if there is one; all else describes `policy`."""

    scored_as_followed = True
    _unsaved = (*LinearAgent._unsaved, "is_off_policy")
    cure_for_divergence = "lower alpha, or if there is a behaviour, bring it closer to the policy"

    class Settings(ApproximateSettings):
        policy: PolicySetting = "random"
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
