"""SARSA(λ) and Q(λ), which keep an eligibility trace e for each action value."""

from typing import Any

import numpy as np

from rlsuite.agents.explaining import (
    FOR_STEP_BEFORE,
    WAITS_FOR_ACTION,
    Explanation,
    Replay,
    ending,
    one_step,
)
from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.parts.returns import Traces
from rlsuite.agents.tabular.control.active_agent import SteppingAgent
from rlsuite.agents.tabular.control.q_learning import QLearning
from rlsuite.agents.tabular.control.sarsa import Sarsa
from rlsuite.jit import rule


class EligibilityAgent(SteppingAgent):
    def setup(self) -> None:
        super().setup()
        self.lam, self.accumulates = self.settings.lam, self.settings.traces == "accumulating"
        self.e = Traces(self.n_actions, self.n_states)
        self.alphas = np.zeros_like(self.q)  # the step size of each action's latest visit

    @rule
    def update(self, s: int, a: int, reward: float, future: float, alpha: float) -> None:
        delta = reward + self.gamma * future - self.q[s, a]
        self.alphas[s, a] = alpha
        self.e.visit(s * self.n_actions + a, self.accumulates)
        q, alphas, e = self.q.ravel(), self.alphas.ravel(), self.e.values
        for i in self.e.active[: self.e.count]:
            q[i] += alphas[i] * delta * e[i]

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        self.e.relist()

    def _explain(self, replay: Replay) -> Explanation:
        if not (updates := replay.calls("update")):
            return Explanation(note=WAITS_FOR_ACTION)
        (s, a, reward, future, alpha), change = updates[0].args, replay.during("update", 0)
        e = change.before.e.values.reshape(self.q.shape)
        trace = 1 + e[s, a] * self.accumulates
        numbers = one_step(change.of(s, a), alpha, reward, self.gamma, future, trace)
        earlier = np.flatnonzero(e.any(axis=1)).tolist()
        note = " Earlier actions move too, each by its own trace e." * bool(earlier)
        if isinstance(self, Sarsa) and replay.before.last_s != NOWHERE:
            return Explanation(numbers, FOR_STEP_BEFORE + note, earlier, (s, a, replay.s))
        return Explanation(numbers, ending(replay) + note, earlier)


class SarsaLambda(EligibilityAgent, Sarsa):
    """SARSA(λ): each error also moves the actions that led to it.

    Q ← Q + α [r + γ Q(s',a') − Q(s,a)] e,   with e(s,a) ← 1 before, and e ← γ λ e after

    An accumulating trace has e(s,a) ← e(s,a) + 1. Rummery & Niranjan 1994; Sutton & Barto §12.7.
    """

    @rule
    def complete_update(self, future: float) -> None:
        if self.last_s != NOWHERE:
            self.update(self.last_s, self.last_a, self.last_reward, future, self.last_alpha)
        self.e.fade(0.0 if self.last_s == NOWHERE else self.gamma * self.lam)


class QLambda(EligibilityAgent, QLearning):
    """Watkins's Q(λ): each error also moves the actions that led to it, back to the last explored.

    Q ← Q + α [r + γ max Q(s',·) − Q(s,a)] e,   with e ← γ λ e and then e(s,a) ← 1 before

    If a is not greedy, e ← 0 in place of e ← γ λ e. Watkins 1989; Sutton & Barto §12.10.
    """

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        is_greedy = self.q[s, a] >= self.greedy_value(s)
        self.e.fade(self.gamma * self.lam if is_greedy else 0.0)
        future = 0.0 if terminated else self.greedy_value(s_next)
        self.update(s, a, reward, future, self.step_size(s, a))

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        self.e.fade(0.0)
