from typing import Annotated, Any

import numpy as np

from rlsuite.agents.explaining import Explanation, Replay, sampled_return, whole_return
from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.parts import fixed_policy
from rlsuite.agents.parts.choosing import count
from rlsuite.agents.parts.fixed_policy import Behaviour
from rlsuite.agents.parts.returns import LARGEST_RHO, OffPolicyTrajectory, Trajectory
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.settings import Alpha, EveryVisit, Lambda, Weighted
from rlsuite.agents.tabular.passive_agent import PassiveAgent, PassiveSettings
from rlsuite.agents.variants import Selects, Variant
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule


class DirectUtilityEstimation(PassiveAgent):
    """Direct utility estimation, or Monte Carlo prediction: averages each state's returns.

    U(s) ← U(s) + α [G − U(s)],  which is their mean when α = 1/n

    An episode that was cut short takes the rest of G from U.
    Russell & Norvig §21.2.1 (3rd edition); Sutton & Barto §5.1.
    """

    class Settings(PassiveSettings):
        alpha: Alpha = "1/n"
        every_visit: EveryVisit = False
        lam: Annotated[Lambda, Selects(lambda: OfflineLambdaReturn)] = 1.0
        """below 1, learn from λ-returns"""
        behaviour: Annotated[Behaviour, Selects(lambda: OffPolicyMonteCarlo, ("weighted",))] = None
        weighted: Weighted = True

    _alpha_counts = "n_returns"
    per_stream = ("trajectory",)

    def setup(self) -> None:
        super().setup()
        self.alpha = schedule(self.settings.alpha)
        self.trajectory: Any = Trajectory(self.n_states, self.settings.every_visit)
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


class OfflineLambdaReturn(Variant):
    """The offline λ-return algorithm: when an episode ends, it learns from a mix of n-step returns.

    U(s) ← U(s) + α [G − U(s)],   G = r + γ [λ G' + (1 − λ) U(s')]

    Every G uses U as it stood during the episode. Sutton & Barto §12.1.
    """

    def __init__(self, agent: DirectUtilityEstimation) -> None:
        self.lam = agent.settings.lam

    @rule
    def finish(self, agent: DirectUtilityEstimation, s_last: int, terminated: bool) -> None:
        episode, future = agent.trajectory, 0.0 if terminated else agent.u[s_last]
        steps = episode.close(0.0, 0.0)  # with no discount, `returns` keeps the rewards
        for t in range(steps - 1, -1, -1):
            episode.returns[t] += agent.gamma * future
            future = self.lam * episode.returns[t] + (1 - self.lam) * agent.u[episode.entries[t]]
        for t in range(steps):
            if episode.counts[t]:
                agent.update(episode.entries[t], episode.returns[t])


class OffPolicyMonteCarlo(Variant):
    """Off-policy Monte Carlo prediction: values `policy`, π, while it follows `behaviour`, b.

    weighted:  U(s) ← U(s) + α (n ρ / Σ ρ) [G − U(s)],  which is Σ ρ G / Σ ρ when α = 1/n
    ordinary:  U(s) ← U(s) + α [ρ G − U(s)],  which is Σ ρ G / n

    ρ is the product of π/b from this step to the episode's end, and Σ ρ its sum over the n returns
    so far. A step never passes G. Sutton & Barto §5.5–5.6.
    """

    def __init__(self, agent: DirectUtilityEstimation) -> None:
        behaviour = agent.settings.behaviour
        if agent._function or callable(behaviour) or (agent.encoder.grows and np.ndim(behaviour)):
            raise RlsuiteError(
                "importance sampling needs every action's probability in every state; give policy "
                "and behaviour as arrays or by name, or use linear-due, which takes functions"
            )
        agent.b = np.zeros((0, 0))
        if isinstance(behaviour, np.ndarray):
            agent.b = fixed_policy.table_of(behaviour, agent.n_states, agent.action_encoder)
        agent.trajectory = OffPolicyTrajectory(agent.n_states, agent.settings.every_visit)
        self.weighted, self.total_rho = agent.settings.weighted, np.zeros(agent.n_states)
        self.scratch_uncovered = NOWHERE

    @rule
    def probabilities(self, agent: DirectUtilityEstimation, s: int, a: int) -> tuple[float, float]:
        """π(a|s) and b(a|s). An empty table stands for the random policy."""
        pi, b, uniform = agent.pi, agent.b, agent.legal[s, a] / count(agent.legal[s])
        return pi[s, a] if len(pi) else uniform, b[s, a] if len(b) else uniform

    @rule
    def learn(
        self,
        agent: DirectUtilityEstimation,
        s: int,
        a: int,
        reward: float,
        s_next: int,
        terminated: bool,
    ) -> None:
        for other in range(agent.n_actions):
            pi, b = self.probabilities(agent, s, other)
            if pi and not b:
                self.scratch_uncovered = s
        pi, b = self.probabilities(agent, s, a)
        agent.trajectory.add_weighted(s, reward, pi / b if b else 0.0)

    @rule
    def finish(self, agent: DirectUtilityEstimation, s_last: int, terminated: bool) -> None:
        episode, rho = agent.trajectory, 1.0
        future = 0.0 if terminated else agent.u[s_last]
        for t in range(episode.close(agent.gamma, future) - 1, -1, -1):
            rho = min(rho * episode.ratios[t], LARGEST_RHO)
            if episode.counts[t]:
                self.reweigh(agent, episode.entries[t], episode.returns[t], rho)

    @rule
    def reweigh(self, agent: DirectUtilityEstimation, s: int, g: float, rho: float) -> None:
        n = agent.n_returns[s] = agent.n_returns[s] + 1
        alpha = agent.rate(agent.alpha, n)
        if not self.weighted:
            agent.u[s] += alpha * (rho * g - agent.u[s])
        elif rho:
            self.total_rho[s] += rho
            agent.u[s] += min(1.0, alpha * n * rho / self.total_rho[s]) * (g - agent.u[s])

    @rule
    def has_failed(self) -> bool:
        return self.scratch_uncovered != NOWHERE

    def refuse(self, agent: DirectUtilityEstimation) -> None:
        s, self.scratch_uncovered = self.scratch_uncovered, NOWHERE
        raise fixed_policy.uncovered(agent.encoder.element(s))

    def explain(self, agent: DirectUtilityEstimation, replay: Replay) -> Explanation:
        return sampled_return(replay, "U(s)")
