"""SARSA(λ) and Q(λ), which keep an eligibility trace e for each action value."""

import numpy as np

from rlsuite.agents import explaining
from rlsuite.agents.explaining import Explanation, Replay, ending, one_step
from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.parts.returns import Traces
from rlsuite.agents.tabular.active_agent import DelayedAgent, SteppingAgent
from rlsuite.agents.variants import Variant
from rlsuite.jit import rule


class TracedVariant(Variant):
    def __init__(self, agent: SteppingAgent) -> None:
        self.lam, self.accumulates = agent.settings.lam, agent.settings.traces == "accumulating"
        self.e = Traces(agent.n_actions, agent.n_states)
        self.alphas = np.zeros_like(agent.q)  # the step size of each action's latest visit

    @rule
    def update(
        self, agent: SteppingAgent, s: int, a: int, reward: float, future: float, alpha: float
    ) -> None:
        delta = reward + agent.gamma * future - agent.q[s, a]
        self.alphas[s, a] = alpha
        self.e.visit(s * agent.n_actions + a, self.accumulates)
        q, alphas, e = agent.q.ravel(), self.alphas.ravel(), self.e.values
        for i in self.e.active[: self.e.count]:
            q[i] += alphas[i] * delta * e[i]

    def refresh(self) -> None:
        self.e.relist()

    def explain(self, agent: SteppingAgent, replay: Replay) -> Explanation:
        if not (updates := replay.calls("update")):
            return Explanation(note=explaining.WAITS_FOR_ACTION)
        (s, a, reward, future, alpha), change = updates[0].args, replay.during("update", 0)
        e = change.before.variant.e.values.reshape(agent.q.shape)
        trace = 1 + e[s, a] * self.accumulates
        numbers = one_step(change.of(s, a), alpha, reward, agent.gamma, future, trace)
        earlier = np.flatnonzero(e.any(axis=1)).tolist()
        note = " Earlier actions move too, each by its own trace e." * bool(earlier)
        if isinstance(self, SarsaLambda) and replay.before.last_s != NOWHERE:
            note = explaining.FOR_STEP_BEFORE + note
            return Explanation(numbers, note, earlier, (s, a, replay.s))
        return Explanation(numbers, ending(replay) + note, earlier)


class SarsaLambda(TracedVariant):
    """SARSA(λ): each error also moves the actions that led to it.

    Q ← Q + α [r + γ Q(s',a') − Q(s,a)] e,   with e(s,a) ← 1 before, and e ← γ λ e after

    An accumulating trace has e(s,a) ← e(s,a) + 1. Rummery & Niranjan 1994; Sutton & Barto §12.7.
    """

    @rule
    def learn(
        self, agent: DelayedAgent, s: int, a: int, reward: float, s_next: int, terminated: bool
    ) -> None:
        self.complete_update(agent, agent.q[s, a])
        agent.postpone(s, a, reward)

    @rule
    def finish(self, agent: DelayedAgent, s_last: int, terminated: bool) -> None:
        self.complete_update(agent, 0.0 if terminated else agent.expected_value(s_last))
        agent.last_s = NOWHERE

    @rule
    def complete_update(self, agent: DelayedAgent, future: float) -> None:
        s, a, reward, alpha = agent.last_s, agent.last_a, agent.last_reward, agent.last_alpha
        if s != NOWHERE:
            self.update(agent, s, a, reward, future, alpha)
        self.e.fade(0.0 if s == NOWHERE else agent.gamma * self.lam)


class QLambda(TracedVariant):
    """Watkins's Q(λ): each error also moves the actions that led to it, back to the last explored.

    Q ← Q + α [r + γ max Q(s',·) − Q(s,a)] e,   with e ← γ λ e and then e(s,a) ← 1 before

    If a is not greedy, e ← 0 in place of e ← γ λ e. Watkins 1989; Sutton & Barto §12.10.
    """

    @rule
    def learn(
        self, agent: SteppingAgent, s: int, a: int, reward: float, s_next: int, terminated: bool
    ) -> None:
        is_greedy = agent.q[s, a] >= agent.greedy_value(s)
        self.e.fade(agent.gamma * self.lam if is_greedy else 0.0)
        future = 0.0 if terminated else agent.greedy_value(s_next)
        self.update(agent, s, a, reward, future, agent.step_size(s, a))

    @rule
    def finish(self, agent: SteppingAgent, s_last: int, terminated: bool) -> None:
        self.e.fade(0.0)
