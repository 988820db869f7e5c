import math

import numpy as np
from pydantic import Field

from rlsuite.agents.explaining import Explanation, Replay, number, term
from rlsuite.agents.parts.choosing import best_value
from rlsuite.agents.tabular.active_agent import ActiveSettings, Strategy
from rlsuite.agents.tabular.planning_agent import PlanningAgent
from rlsuite.arrays import Floats
from rlsuite.jit import rule


class PosteriorSampling(PlanningAgent):
    """PSRL: each episode, draws a world from its posterior and solves it.

    P(·|s,a) ~ Dirichlet(N(s,a,·), prior_count),   r ~ Normal(mean, variance / N)

    The prior's share goes to one outcome not yet seen, worth Normal(0, prior_std²), which keeps
    the model sparse. Strens 2000; Osband, Russo & Van Roy 2013.
    """

    class Settings(ActiveSettings):
        exploration: Strategy = "greedy"
        prior_count: float = Field(0.03, gt=0)
        """how many observations the prior is worth"""
        prior_std: float | None = Field(None, gt=0)
        """standard deviation of an unseen outcome's value; unset, it follows the rewards seen"""
        sweeps: int = Field(10, ge=1, le=10**6)
        """most sweeps of value iteration for each sampled model"""
        redraw_after: int = Field(20, ge=1, le=10**12)
        """steps after which a long episode samples a new model"""

    per_stream = ("q", "drawn_at")  # each stream acts on the world that it drew

    def setup(self) -> None:
        super().setup()
        self.prior_count, self.prior_std = self.settings.prior_count, self.settings.prior_std or 0.0
        self.sweeps, self.redraw_after = self.settings.sweeps, self.settings.redraw_after
        self.q = np.zeros((self.n_states, self.n_actions))
        self.scratch_reward = np.zeros_like(self.q)
        self.drawn_at = 0

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.record(s, a, reward, s_next, terminated)
        if self.steps - self.drawn_at >= self.redraw_after:
            self.plan()

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        self.plan()

    @rule
    def plan(self) -> None:
        self.drawn_at = self.steps
        states = self.learned.known[: self.learned.n_known][::-1]
        probability = np.zeros(self.learned.size)
        for s in states:
            self.draw(s, probability)
        for _ in range(self.sweeps):
            has_changed = False
            for s in states:
                for a in range(self.n_actions):
                    self.q[s, a] = self.drawn_value(s, a, probability)
                best = best_value(self.q[s], self.legal[s])
                has_changed |= best != self.u[s]
                self.u[s] = best
            self.backups += len(states) * self.n_actions
            if not has_changed:
                break

    @rule
    def draw(self, s: int, probability: Floats) -> None:
        """Draw the probabilities of each action's outcomes, and its expected reward under them."""
        model, rng = self.learned, self.rng
        for a in range(self.n_actions):
            total = rng.standard_gamma(self.prior_count) + 1e-300
            paid = total * rng.standard_normal() * (self.prior_std or self.best_imaginable())
            for i in model.outcomes(s, a):
                probability[i] = rng.standard_gamma(model.count[i])
                standard_error = math.sqrt(model.reward_variance[i] / model.count[i])
                paid += probability[i] * (model.reward[i] + standard_error * rng.standard_normal())
                total += probability[i]
            for i in model.outcomes(s, a):
                probability[i] /= total
            self.scratch_reward[s, a] = paid / total

    @rule
    def drawn_value(self, s: int, a: int, probability: Floats) -> float:
        model, future = self.learned, 0.0
        for i in model.outcomes(s, a):
            future += probability[i] * model.future(i, self.u)
        return self.scratch_reward[s, a] + self.planning_gamma * future

    @rule
    def action_values(self, s: int) -> Floats:
        return self.q[s]

    def _plans_with_optimism(self) -> bool:
        return True

    def _explain(self, replay: Replay) -> Explanation:
        s, a, model = replay.s, replay.a, self.learned
        if self.drawn_at == replay.before.drawn_at:
            seen = model.count[model.entry(s, a, replay.s_next, replay.terminated)]
            note = "The posterior sharpens. It acts on the world it drew until it draws another."
            equation = "N(s,a,s') ← N(s,a,s') + 1"
            return Explanation(f"{seen - 1:g} + 1 = {seen:g}", note, equation=equation)
        reward, gamma, q = self.scratch_reward[s, a], self.planning_gamma, self.q[s, a]
        future = (q - reward) / gamma if gamma else 0.0
        numbers = f"{number(reward)} + {number(gamma)} × {term(future)} = {number(q)}"
        equation = "Q(s,a) ← r(s,a) + γ Σ P(s'|s,a) U(s'),  with r and P drawn from the posterior"
        solved = model.known[: model.n_known].tolist()
        return Explanation(numbers, "It drew a new world, and solved it.", solved, None, equation)
