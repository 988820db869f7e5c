"""What SARSA(λ) and Q(λ) share: a trace e for each action value."""

from typing import Any

import numpy as np

from rlsuite.agents.explaining.formulas import Explanation, ending, one_step
from rlsuite.agents.explaining.rerun import Replay
from rlsuite.agents.parts.traces import Traces
from rlsuite.agents.tabular.control.stepping import SteppingAgent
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
