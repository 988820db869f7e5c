from typing import Annotated

import numpy as np

from rlsuite.agents.explaining import Explanation, Replay, sampled_return, whole_return
from rlsuite.agents.forms import Form
from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.parts import fixed_policy
from rlsuite.agents.parts.choosing import any_action, count, sample
from rlsuite.agents.parts.fixed_policy import Behaviour
from rlsuite.agents.parts.returns import LARGEST_RHO, OffPolicyTrajectory, Trajectory
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.settings import Alpha, EveryVisit, Lambda, Weighted
from rlsuite.agents.tabular.prediction.passive_agent import PassiveAgent, PassiveSettings
from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule

_OFF_POLICY = "tabular.prediction.direct_utility:OffPolicyMonteCarlo"


class DirectUtilityEstimation(PassiveAgent):
    """Direct utility estimation, or Monte Carlo prediction: averages each state's returns.

    U(s) ← U(s) + α [G − U(s)],  which is their mean when α = 1/n

    An episode that was cut short takes the rest of G from U.
    Russell & Norvig §21.2.1 (3rd edition); Sutton & Barto §5.1.
    """

    class Settings(PassiveSettings):
        alpha: Alpha = "1/n"
        every_visit: EveryVisit = False
        lam: Annotated[Lambda, Form("tabular.prediction.direct_utility:OfflineLambdaReturn")] = 1.0
        """below 1, learn from λ-returns"""
        behaviour: Annotated[Behaviour, Form(_OFF_POLICY, ("weighted",))] = None
        weighted: Weighted = True

    _alpha_counts = "n_returns"
    per_stream = ("trajectory",)

    def setup(self) -> None:
        super().setup()
        self.alpha = schedule(self.settings.alpha)
        self.trajectory = Trajectory(self.n_states, self.settings.every_visit)
        self.n_returns = np.zeros(self.n_states, np.int64)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.trajectory.add(s, reward)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        episode = self.trajectory
        for t in range(episode.close(self.gamma, 0.0 if terminated else self.u[s_last])):
            if episode.counts[t]:
                self.update(episode.entries[t], episode.returns[t])

    @rule
    def update(self, s: int, g: float) -> None:
        self.n_returns[s] += 1
        self.u[s] += self.rate(self.alpha, self.n_returns[s]) * (g - self.u[s])

    @rule
    def is_full(self) -> bool:
        return self.trajectory.is_full()

    def _explain(self, replay: Replay) -> Explanation:
        return whole_return(replay, "U(s)")


class OfflineLambdaReturn(DirectUtilityEstimation):
    """The offline λ-return algorithm: when an episode ends, it learns from a mix of n-step returns.

    U(s) ← U(s) + α [G − U(s)],   G = r + γ [λ G' + (1 − λ) U(s')]

    Every G uses U as it stood during the episode. Sutton & Barto §12.1.
    """

    def setup(self) -> None:
        super().setup()
        self.lam = self.settings.lam

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        episode, future = self.trajectory, 0.0 if terminated else self.u[s_last]
        steps = episode.close(0.0, 0.0)  # with no discount, `returns` keeps the rewards
        for t in range(steps - 1, -1, -1):
            episode.returns[t] += self.gamma * future
            future = self.lam * episode.returns[t] + (1 - self.lam) * self.u[episode.entries[t]]
        for t in range(steps):
            if episode.counts[t]:
                self.update(episode.entries[t], episode.returns[t])


class OffPolicyMonteCarlo(DirectUtilityEstimation):
    """Off-policy Monte Carlo prediction: values `policy`, π, while it follows `behaviour`, b.

    weighted:  U(s) ← U(s) + α (n ρ / Σ ρ) [G − U(s)],  which is Σ ρ G / Σ ρ when α = 1/n
    ordinary:  U(s) ← U(s) + α [ρ G − U(s)],  which is Σ ρ G / n

    ρ is the product of π/b from this step to the episode's end, and Σ ρ its sum over the n returns
    so far. A step never passes G. Sutton & Barto §5.5–5.6.
    """

    trajectory: OffPolicyTrajectory

    def setup(self) -> None:
        super().setup()
        behaviour = self.settings.behaviour
        if self._function or callable(behaviour) or (self.encoder.grows and np.ndim(behaviour)):
            raise RlsuiteError(
                "importance sampling needs every action's probability in every state; give policy "
                "and behaviour as arrays or by name, or use linear-due, which takes functions"
            )
        self.b = np.zeros((0, 0))  # like `pi`, empty for the random policy
        if isinstance(behaviour, np.ndarray):
            self.b = fixed_policy.table_of(behaviour, self.n_states, self._actions)
        self.trajectory = OffPolicyTrajectory(self.n_states, self.settings.every_visit)
        self.weighted, self.total_rho = self.settings.weighted, np.zeros(self.n_states)
        self.scratch_uncovered = NOWHERE

    @rule
    def choose(self, s: int) -> int:
        return sample(self.b[s], self.rng) if len(self.b) else any_action(self.legal[s], self.rng)

    @rule
    def probability(self, policy: Floats, s: int, a: int) -> float:
        return policy[s, a] if len(policy) else self.legal[s, a] / count(self.legal[s])

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        for other in range(self.n_actions):
            if self.probability(self.pi, s, other) and not self.probability(self.b, s, other):
                self.scratch_uncovered = s
        b = self.probability(self.b, s, a)
        self.trajectory.add_weighted(s, reward, self.probability(self.pi, s, a) / b if b else 0.0)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        episode, rho = self.trajectory, 1.0
        future = 0.0 if terminated else self.u[s_last]
        for t in range(episode.close(self.gamma, future) - 1, -1, -1):
            rho = min(rho * episode.ratios[t], LARGEST_RHO)
            if episode.counts[t]:
                self.reweigh(episode.entries[t], episode.returns[t], rho)

    @rule
    def reweigh(self, s: int, g: float, rho: float) -> None:
        n = self.n_returns[s] = self.n_returns[s] + 1
        alpha = self.rate(self.alpha, n)
        if not self.weighted:
            self.u[s] += alpha * (rho * g - self.u[s])
        elif rho:
            self.total_rho[s] += rho
            self.u[s] += min(1.0, alpha * n * rho / self.total_rho[s]) * (g - self.u[s])

    @rule
    def is_full(self) -> bool:
        return self.trajectory.is_full() or self.scratch_uncovered != NOWHERE

    def grow(self) -> None:
        s, self.scratch_uncovered = self.scratch_uncovered, NOWHERE
        super().grow()
        if s != NOWHERE:
            raise fixed_policy.uncovered(self.encoder.element(s))

    def _explain(self, replay: Replay) -> Explanation:
        return sampled_return(replay, "U(s)")
