"""What SARSA(λ) and Q(λ) share: a trace e for each action value."""

from typing import Any

import numpy as np

from rlsuite.agents.explaining import Explanation, Replay, ending, one_step
from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.parts.choosing import best_value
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


def traced_update(agent: EligibilityAgent, replay: Replay) -> Explanation:
    """`_explain` for the first `update` of a step."""
    if not (updates := replay.calls("update")):
        return Explanation(note="The update waits for the next step, which shows a'.")
    first, before = updates[0], replay.twin_at("update")
    s, a, e = first.s, first.a, before.e.values.reshape(agent.q.shape)
    change = replay.change(s, a, until=replay.twin_at("update", 1))
    trace = 1 + e[s, a] * agent.accumulates
    numbers = one_step(replay, change, first.alpha, first.future, first.reward, trace)
    earlier = np.flatnonzero(e.any(axis=1)).tolist()
    note = " Earlier actions move too, each by its own trace e." * bool(earlier)
    if replay.calls("complete_update") and replay.before.last_s >= 0:
        note = f"This update is for the step before, which had to wait for a'.{note}"
        return Explanation(numbers, note, earlier, step=(s, a, replay.s))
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

    _explain = traced_update


class QLambda(EligibilityAgent, QLearning):
    """Watkins's Q(λ): each error also moves the actions that led to it, back to the last explored.

    Q ← Q + α [r + γ max Q(s',·) − Q(s,a)] e,   with e ← γ λ e and then e(s,a) ← 1 before

    If a is not greedy, e ← 0 in place of e ← γ λ e. Watkins 1989; Sutton & Barto §12.10.
    """

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        is_greedy = self.q[s, a] >= best_value(self.q[s], self.legal[s])
        self.e.fade(self.gamma * self.lam if is_greedy else 0.0)
        future = 0.0 if terminated else best_value(self.q[s_next], self.legal[s_next])
        self.update(s, a, reward, future, self.step_size(s, a))

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        self.e.fade(0.0)

    _explain = traced_update
