import numpy as np

from rlsuite.agents.explaining.formulas import sampled_return
from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.parts import fixed_policy
from rlsuite.agents.parts.choosing import any_action, count, sample
from rlsuite.agents.parts.importance import ImportanceSampling, times
from rlsuite.agents.parts.trajectory import OffPolicyTrajectory
from rlsuite.agents.tabular.prediction.direct_utility import DirectUtilityEstimation
from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule


class OffPolicyMonteCarlo(DirectUtilityEstimation):
    """Off-policy Monte Carlo prediction: values `policy`, π, while it follows `behaviour`, b.

    weighted:  U(s) ← U(s) + α (ρ / mean ρ) [G − U(s)],  which is Σ ρ G / Σ ρ when α = 1/n
    ordinary:  U(s) ← U(s) + α [ρ G − U(s)],  which is Σ ρ G / n

    ρ is the product of π/b from this step to the episode's end. Sutton & Barto §5.5–5.6.
    """

    trajectory: OffPolicyTrajectory

    def setup(self) -> None:
        super().setup()
        behaviour = self.settings.behaviour
        if self._function or callable(behaviour) or (self._met and np.ndim(behaviour)):
            raise RlsuiteError(
                "importance sampling needs the chance of every action in every state; give policy "
                "and behaviour as arrays or by name, or use linear-due, which takes functions"
            )
        self.b = np.zeros((0, 0))  # like `pi`, empty for the random policy
        if isinstance(behaviour, np.ndarray):
            self.b = fixed_policy.table_of(behaviour, self.n_states, self._actions)
        self.trajectory = OffPolicyTrajectory(self.n_states, self.settings.every_visit)
        self.sampling = ImportanceSampling(self.n_states, self.settings.weighted)
        self.scratch_uncovered = NOWHERE

    @rule
    def choose(self, s: int) -> int:
        return sample(self.b[s], self.rng) if len(self.b) else any_action(self.legal[s], self.rng)

    @rule
    def chance(self, policy: Floats, s: int, a: int) -> float:
        return policy[s, a] if len(policy) else self.legal[s, a] / count(self.legal[s])

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        for other in range(self.n_actions):
            if self.chance(self.pi, s, other) and not self.chance(self.b, s, other):
                self.scratch_uncovered = s
        b = self.chance(self.b, s, a)
        self.trajectory.add_weighted(s, reward, self.chance(self.pi, s, a) / b if b else 0.0)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        episode, rho = self.trajectory, 1.0
        future = 0.0 if terminated else self.u[s_last]
        for t in range(episode.close(self.gamma, future) - 1, -1, -1):
            rho = times(rho, episode.ratios[t])
            if episode.counts[t]:
                self.reweigh(episode.entries[t], episode.returns[t], rho)

    @rule
    def reweigh(self, s: int, g: float, rho: float) -> None:
        self.n_returns[s] += 1
        n = self.n_returns[s]
        step, target = self.sampling.step(s, g, rho, self.rate(self.alpha, n), n)
        self.u[s] += step * (target - self.u[s])

    @rule
    def is_full(self) -> bool:
        return self.trajectory.is_full() or self.scratch_uncovered != NOWHERE

    def grow(self) -> None:
        s, self.scratch_uncovered = self.scratch_uncovered, NOWHERE
        super().grow()
        if s != NOWHERE:
            raise fixed_policy.uncovered(self._states.element(s))

    _explain = sampled_return
