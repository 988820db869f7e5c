import math

import numpy as np
from pydantic import Field

from rlsuite.agents.explaining import Explanation, Replay, states_of, toward_next
from rlsuite.agents.parts.choosing import any_action, best_value
from rlsuite.agents.settings import Epsilon
from rlsuite.agents.tabular.active_agent import SteppingAgent, SteppingSettings
from rlsuite.agents.tabular.tabular_agent import ModelLearner
from rlsuite.arrays import Floats
from rlsuite.jit import rule
from rlsuite.terminal import counted


class DynaQ(ModelLearner, SteppingAgent):
    """Dyna-Q: Q-learning from each real step, and from steps replayed out of a learned model.

    Q(s,a) ← Q(s,a) + α [r + γ max Q(s',·) − Q(s,a)]

    With κ > 0 it is Dyna-Q+: a replayed step pays r + κ √τ, τ steps after it was last really
    taken. That bonus goes into a second table, which the agent acts on. Sutton & Barto §8.2–8.3.
    """

    class Settings(SteppingSettings):
        epsilon: Epsilon = 0.2
        planning_steps: int = Field(10, ge=0, le=10**6)
        """steps replayed after each real one"""
        kappa: float = Field(0.0, ge=0)
        """weight κ of the Dyna-Q+ bonus"""
        model_window: float | None = Field(None, ge=1)
        """about how many outcomes of an action to remember: 1 in the book; unset keeps all"""

    _alpha_counts, _damping = "updates", 5

    def setup(self) -> None:
        super().setup()
        self.planning_steps, self.kappa = self.settings.planning_steps, self.settings.kappa
        self.q_plus = self.q.copy()
        self.updates = np.zeros_like(self.visits)
        self.last_taken = np.zeros_like(self.visits)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.last_taken[s, a] = self.steps
        self.update(s, a, reward, s_next, terminated)
        self.record(s, a, reward, s_next, terminated)
        for _ in range(self.planning_steps):
            self.replay()

    @rule
    def replay(self) -> None:
        model = self.learned
        s = model.known[int(self.rng.random() * model.n_known)]
        a = any_action(self.legal[s] if self.kappa else model.tried[s], self.rng)
        if model.tried[s, a]:
            i = model.sample(s, a, self.rng)
            self.update(s, a, model.reward[i], model.next_state[i], model.terminated[i])
        else:  # Dyna-Q+ imagines that an untried action stays put and pays only its bonus
            self.update_q_plus(s, a, 0.0, s, False, self.rate(self.alpha, 1))

    @rule
    def update(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.backups += 1
        self.updates[s, a] += 1
        alpha = self.rate(self.alpha, self.updates[s, a])
        future = 0.0 if terminated else self.greedy_value(s_next)
        self.q[s, a] += alpha * (reward + self.gamma * future - self.q[s, a])
        if self.kappa:
            self.update_q_plus(s, a, reward, s_next, terminated, alpha)

    @rule
    def update_q_plus(
        self, s: int, a: int, r: float, s_next: int, ends: bool, alpha: float
    ) -> None:
        bonus = self.kappa * math.sqrt(self.steps - self.last_taken[s, a])
        future = 0.0 if ends else best_value(self.q_plus[s_next], self.legal[s_next])
        self.q_plus[s, a] += alpha * (r + bonus + self.gamma * future - self.q_plus[s, a])

    @rule
    def action_values(self, s: int) -> Floats:
        return self.q_plus[s] if self.kappa else self.q[s]

    def _explain(self, replay: Replay) -> Explanation:
        future = replay.before.greedy_value(replay.s_next)
        real = toward_next(replay, future, replay.during("update", 0))
        note = f"{real.note} It then replayed {counted(self.planning_steps, 'remembered step')}."
        replayed = replay.calls("update_q_plus" if self.kappa else "update")[1:]
        return Explanation(real.numbers, note, states_of(replayed))
