"""The n-step variants of SARSA, expected SARSA and Q-learning."""

from typing import ClassVar

from rlsuite.agents.explaining import Explanation, Replay, n_step_return
from rlsuite.agents.parts.returns import NStepWindow
from rlsuite.agents.tabular.control.active_agent import SteppingAgent
from rlsuite.agents.tabular.control.q_learning import QLearning
from rlsuite.agents.tabular.control.sarsa import ExpectedSarsa, Sarsa
from rlsuite.jit import rule


class NStepAgent(SteppingAgent):
    """Each step waits in `window` until its return G is known."""

    per_stream: ClassVar[tuple[str, ...]] = ("window",)

    def setup(self) -> None:
        super().setup()
        self.window = NStepWindow(self.settings.n_steps)

    @rule
    def update(self, g: float) -> None:
        s, a, alpha = self.window.pop()
        self.q[s, a] += alpha * (g - self.q[s, a])

    def _explain(self, replay: Replay) -> Explanation:
        return n_step_return(replay)


class NStepSarsa(NStepAgent, Sarsa):
    """n-step SARSA: looks m steps ahead before it bootstraps from Q.

    Q(s,a) ← Q(s,a) + α [r₁ + γ r₂ + … + γᵐ Q(sₘ,aₘ) − Q(s,a)]

    Sutton & Barto §7.2.
    """

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        if self.window.has_n_steps():
            self.update(self.window.discounted(self.gamma, self.q[s, a]))
        self.window.add(s, a, reward, self.step_size(s, a))

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        future = 0.0 if terminated else self.expected_value(s_last)
        while self.window.length:
            self.update(self.window.discounted(self.gamma, future))


class TreeAgent(NStepAgent):
    """Backs up a tree of n steps. A subclass says what a state is worth under its target policy."""

    @rule
    def leaf(self, s: int) -> float:
        """The value of the state where the tree ends."""
        raise NotImplementedError

    @rule
    def branch(self, s: int, taken: int, g: float) -> float:
        """The value of a state on the way, where the action `taken` went on to return `g`."""
        raise NotImplementedError

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.window.add(s, a, reward, self.step_size(s, a))
        if self.window.has_n_steps():
            self.update(self.tree_return(s_next, terminated))

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        while self.window.length:
            self.update(self.tree_return(s_last, terminated))

    @rule
    def tree_return(self, s_last: int, terminated: bool) -> float:
        steps, future = self.window, 0.0 if terminated else self.leaf(s_last)
        for k in range(steps.length - 1, 0, -1):
            g = steps.rewards[k] + self.gamma * future
            future = self.branch(steps.states[k], steps.actions[k], g)
        return steps.rewards[0] + self.gamma * future


class TreeBackup(TreeAgent, ExpectedSarsa):
    """n-step tree backup: each action not taken adds its Q, and the one taken adds its return.

    Q(s,a) ← Q(s,a) + α [G − Q(s,a)],   G = r + γ π(a'|s') G' + γ Σ π(b|s') Q(s',b), over b ≠ a'

    π is the agent's own policy, and after m steps G' is Q(s',a').
    Precup, Sutton & Singh 2000; Sutton & Barto §7.5.
    """

    @rule
    def leaf(self, s: int) -> float:
        return self.expected_value(s)

    @rule
    def branch(self, s: int, taken: int, g: float) -> float:
        pi, total = self.policy(s), 0.0
        for a in range(self.n_actions):
            total += pi[a] * (g if a == taken else self.q[s, a])
        return total


class NStepQLearning(TreeAgent, QLearning):
    """n-step Q-learning: tree backup for the greedy policy, so a return stops where it explores.

    Q(s,a) ← Q(s,a) + α [G − Q(s,a)],   G = r + γ G' if a' is greedy, else r + γ max Q(s',·)

    After m steps G' is max Q(s',·). Watkins 1989; Sutton & Barto §7.5.
    """

    @rule
    def leaf(self, s: int) -> float:
        return self.greedy_value(s)

    @rule
    def branch(self, s: int, taken: int, g: float) -> float:
        best = self.leaf(s)
        return g if self.q[s, taken] >= best else best
