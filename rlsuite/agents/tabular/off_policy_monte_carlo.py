"""Monte Carlo methods that learn about a policy π from the returns of another, b."""

from typing import Any

import numpy as np

from rlsuite.agents.explaining import WAITS_FOR_END, Explanation, Replay, number, stepped
from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.parts import fixed_policy
from rlsuite.agents.parts.choosing import count, spread_over_best
from rlsuite.agents.parts.returns import LARGEST_RHO, OffPolicyTrajectory
from rlsuite.agents.tabular.tabular_agent import MonteCarloAgent
from rlsuite.agents.variants import Variant
from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule


class OffPolicyVariant(Variant):
    """The update of both methods. The value V is U(s) for prediction, and Q(s,a) for control.

    weighted:  V ← V + α (n ρ / Σ ρ) [G − V]
    ordinary:  V ← V + α [ρ G − V]
    """

    def __init__(self, agent: MonteCarloAgent) -> None:
        agent.trajectory = OffPolicyTrajectory(agent.n_returns.size, agent.settings.every_visit)
        self.weighted, self.total_rho = agent.settings.weighted, np.zeros(agent.n_returns.shape)

    @rule
    def update(self, agent: Any, v: Floats, at: tuple[int, ...], g: float, rho: float) -> None:
        n = agent.n_returns[at] = agent.n_returns[at] + 1
        alpha = agent.rate(agent.alpha, n)
        if not self.weighted:
            v[at] += alpha * (rho * g - v[at])
        elif rho:
            self.total_rho[at] += rho
            v[at] += min(1.0, alpha * n * rho / self.total_rho[at]) * (g - v[at])

    def explain(self, agent: MonteCarloAgent, replay: Replay) -> Explanation:
        v = "U(s)" if self.total_rho.ndim == 1 else "Q(s,a)"
        equation = f"{v} ← {v} + α {'(n ρ / Σ ρ) [G' if self.weighted else '[ρ G'} − {v}]"
        if not (updates := replay.calls("update")):
            return Explanation(note=WAITS_FOR_END, equation=equation)
        (_, at, g, rho), change = updates[-1].args, replay.during("update", len(updates) - 1)
        alpha, target = change.alpha(*at), rho * g
        if self.weighted:
            n, total = change.after.n_returns[at], change.after.variant.total_rho[at]
            alpha, target = min(1.0, alpha * n * rho / total) if rho else 0.0, g
        note = f"This is the episode's first step, with G = {number(g)}, ρ = {number(rho)}."
        states, a = [call.args[1][0] for call in updates], at[1] if len(at) > 1 else None
        numbers = stepped(change.of(*at), alpha, target)
        return Explanation(numbers, note, states, (at[0], a, None), equation)


class OffPolicyPrediction(OffPolicyVariant):
    """Off-policy Monte Carlo prediction: values `policy`, π, while it follows `behaviour`, b.

    weighted:  U(s) ← U(s) + α (n ρ / Σ ρ) [G − U(s)],  which is Σ ρ G / Σ ρ when α = 1/n
    ordinary:  U(s) ← U(s) + α [ρ G − U(s)],  which is Σ ρ G / n

    ρ is the product of π/b from this step to the episode's end, and Σ ρ its sum over the n returns
    so far. A step never passes G. Sutton & Barto §5.5–5.6.
    """

    def __init__(self, agent: Any) -> None:
        super().__init__(agent)
        behaviour = agent.settings.behaviour
        if agent._function or callable(behaviour) or (agent.encoder.grows and np.ndim(behaviour)):
            raise RlsuiteError(
                "importance sampling needs every action's probability in every state; give policy "
                "and behaviour as arrays or by name, or use linear-due, which takes functions"
            )
        agent.b = np.zeros((0, 0))
        if isinstance(behaviour, np.ndarray):
            agent.b = fixed_policy.table_of(behaviour, agent.n_states, agent.action_encoder)
        self.scratch_uncovered = NOWHERE

    @rule
    def probabilities(self, agent: Any, s: int, a: int) -> tuple[float, float]:
        """π(a|s) and b(a|s). An empty table stands for the random policy."""
        pi, b, uniform = agent.pi, agent.b, agent.legal[s, a] / count(agent.legal[s])
        return pi[s, a] if len(pi) else uniform, b[s, a] if len(b) else uniform

    @rule
    def learn(
        self, agent: Any, s: int, a: int, reward: float, s_next: int, terminated: bool
    ) -> None:
        for other in range(agent.n_actions):
            pi, b = self.probabilities(agent, s, other)
            if pi and not b:
                self.scratch_uncovered = s
        pi, b = self.probabilities(agent, s, a)
        agent.trajectory.add_weighted(s, reward, pi / b if b else 0.0)

    @rule
    def finish(self, agent: Any, s_last: int, terminated: bool) -> None:
        episode, rho = agent.trajectory, 1.0
        future = 0.0 if terminated else agent.u[s_last]
        for t in range(episode.close(agent.gamma, future) - 1, -1, -1):
            rho = min(rho * episode.ratios[t], LARGEST_RHO)
            if episode.counts[t]:
                self.update(agent, agent.u, (episode.entries[t],), episode.returns[t], rho)

    @rule
    def has_failed(self) -> bool:
        return self.scratch_uncovered != NOWHERE

    def refuse(self, agent: Any) -> None:
        s, self.scratch_uncovered = self.scratch_uncovered, NOWHERE
        raise fixed_policy.uncovered(agent.encoder.element(s))


class OffPolicyControl(OffPolicyVariant):
    """Off-policy Monte Carlo control: learns the greedy policy π from the returns of its own, b.

    weighted:  Q(s,a) ← Q(s,a) + α (n ρ / Σ ρ) [G − Q(s,a)]
    ordinary:  Q(s,a) ← Q(s,a) + α [ρ G − Q(s,a)]

    ρ is the product of π/b over the episode's later steps, and Σ ρ its sum over the n returns so
    far. A step never passes G. Sutton & Barto §5.7.
    """

    @rule
    def learn(
        self, agent: Any, s: int, a: int, reward: float, s_next: int, terminated: bool
    ) -> None:
        b = self.behaviour_probability(agent, s, a)
        agent.trajectory.add_weighted(s * agent.n_actions + a, reward, 1 / b if b else 0.0)

    @rule
    def finish(self, agent: Any, s_last: int, terminated: bool) -> None:
        episode, pi, rho = agent.trajectory, agent.scratch_policy, 1.0
        future = 0.0 if terminated else agent.greedy_value(s_last)
        for t in range(episode.close(agent.gamma, future) - 1, -1, -1):
            s, a = divmod(episode.entries[t], agent.n_actions)
            if episode.counts[t]:
                self.update(agent, agent.q, (s, a), episode.returns[t], rho)
            spread_over_best(agent.q[s], agent.legal[s], 0.0, pi)
            rho = min(rho * (pi[a] * episode.ratios[t]), LARGEST_RHO)

    @rule
    def behaviour_probability(self, agent: Any, s: int, a: int) -> float:
        """b(a|s) as it was when `a` was chosen, which was before this visit was counted."""
        agent.visits[s, a] -= 1
        agent.state_visits[s] -= 1
        b = agent.policy(s)[a]
        agent.visits[s, a] += 1
        agent.state_visits[s] += 1
        return b
