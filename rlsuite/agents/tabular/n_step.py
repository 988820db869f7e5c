"""The n-step variants of TD, SARSA, expected SARSA and Q-learning."""

from typing import Any, ClassVar

from rlsuite.agents.explaining import Explanation, Replay, stepped
from rlsuite.agents.parts.returns import NStepWindow
from rlsuite.agents.tabular.active_agent import SteppingAgent
from rlsuite.agents.variants import Variant
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule


class NStepVariant(Variant):
    """Each step waits in `window` until its return G is known."""

    per_stream: ClassVar[tuple[str, ...]] = ("window",)

    def __init__(self, agent: Any) -> None:
        self.window = NStepWindow(agent.settings.n_steps)

    @rule
    def update(self, agent: Any, g: float) -> None:
        s, a, alpha = self.window.pop()
        agent.q[s, a] += alpha * (g - agent.q[s, a])

    def explain(self, agent: object, replay: Replay) -> Explanation:
        if not (updates := replay.calls("update")):
            return Explanation(note="The update waits for more steps, or for the episode to end.")
        change, waiting = replay.during("update", 0), replay.before.variant.window
        states = [*waiting.states[: waiting.length].tolist(), replay.s]
        s, a, alpha = change.before.variant.window.pop()
        numbers = stepped(change.of(s, a), alpha, *updates[0].args)
        note = "This update moves the oldest step that was waiting toward its return."
        note += " The episode is over, so the others follow." * (len(updates) > 1)
        step = s, None if isinstance(self, NStepTD) else a, None
        return Explanation(numbers, note, states[: len(updates)], step)


class NStepTD(NStepVariant):
    """n-step TD: looks m steps ahead before it bootstraps from U.

    U(s) ← U(s) + α [r₁ + γ r₂ + … + γᵐ U(sₘ) − U(s)]

    Sutton & Barto §7.1.
    """

    def __init__(self, agent: Any) -> None:
        super().__init__(agent)
        if agent.lam:
            name = type(agent).__name__
            raise RlsuiteError(f"{name}: n_steps and lam cannot be combined; set only one")

    @rule
    def learn(
        self, agent: Any, s: int, a: int, reward: float, s_next: int, terminated: bool
    ) -> None:
        self.window.add(s, a, reward, agent.rate(agent.alpha, agent.state_visits[s]))
        if self.window.has_n_steps():
            future = 0.0 if terminated else agent.u[s_next]
            self.update(agent, self.window.discounted(agent.gamma, future))

    @rule
    def finish(self, agent: Any, s_last: int, terminated: bool) -> None:
        while self.window.length:
            future = 0.0 if terminated else agent.u[s_last]
            self.update(agent, self.window.discounted(agent.gamma, future))

    @rule
    def update(self, agent: Any, g: float) -> None:
        s, _, alpha = self.window.pop()
        agent.u[s] += alpha * (g - agent.u[s])


class NStepSarsa(NStepVariant):
    """n-step SARSA: looks m steps ahead before it bootstraps from Q.

    Q(s,a) ← Q(s,a) + α [r₁ + γ r₂ + … + γᵐ Q(sₘ,aₘ) − Q(s,a)]

    Sutton & Barto §7.2.
    """

    @rule
    def learn(
        self, agent: SteppingAgent, s: int, a: int, reward: float, s_next: int, terminated: bool
    ) -> None:
        if self.window.has_n_steps():
            self.update(agent, self.window.discounted(agent.gamma, agent.q[s, a]))
        self.window.add(s, a, reward, agent.step_size(s, a))

    @rule
    def finish(self, agent: SteppingAgent, s_last: int, terminated: bool) -> None:
        future = 0.0 if terminated else agent.expected_value(s_last)
        while self.window.length:
            self.update(agent, self.window.discounted(agent.gamma, future))


class TreeBackup(NStepVariant):
    """n-step tree backup: each action not taken adds its Q, and the one taken adds its return.

    Q(s,a) ← Q(s,a) + α [G − Q(s,a)],   G = r + γ π(a'|s') G' + γ Σ π(b|s') Q(s',b), over b ≠ a'

    π is the agent's own policy, and after m steps G' is Q(s',a').
    Precup, Sutton & Singh 2000; Sutton & Barto §7.5.
    """

    @rule
    def learn(
        self, agent: SteppingAgent, s: int, a: int, reward: float, s_next: int, terminated: bool
    ) -> None:
        self.window.add(s, a, reward, agent.step_size(s, a))
        if self.window.has_n_steps():
            self.update(agent, self.tree_return(agent, s_next, terminated))

    @rule
    def finish(self, agent: SteppingAgent, s_last: int, terminated: bool) -> None:
        while self.window.length:
            self.update(agent, self.tree_return(agent, s_last, terminated))

    @rule
    def tree_return(self, agent: SteppingAgent, s_last: int, terminated: bool) -> float:
        steps, future = self.window, 0.0 if terminated else self.leaf(agent, s_last)
        for k in range(steps.length - 1, 0, -1):
            g = steps.rewards[k] + agent.gamma * future
            future = self.branch(agent, steps.states[k], steps.actions[k], g)
        return steps.rewards[0] + agent.gamma * future

    @rule
    def leaf(self, agent: SteppingAgent, s: int) -> float:
        """The value of the state where the tree ends."""
        return agent.expected_value(s)

    @rule
    def branch(self, agent: SteppingAgent, s: int, taken: int, g: float) -> float:
        """The value of a state on the way, where the action `taken` went on to return `g`."""
        pi, total = agent.policy(s), 0.0
        for a in range(agent.n_actions):
            total += pi[a] * (g if a == taken else agent.q[s, a])
        return total


class NStepQLearning(TreeBackup):
    """n-step Q-learning: tree backup for the greedy policy, so a return stops where it explores.

    Q(s,a) ← Q(s,a) + α [G − Q(s,a)],   G = r + γ G' if a' is greedy, else r + γ max Q(s',·)

    After m steps G' is max Q(s',·). Watkins 1989; Sutton & Barto §7.5.
    """

    @rule
    def leaf(self, agent: SteppingAgent, s: int) -> float:
        return agent.greedy_value(s)

    @rule
    def branch(self, agent: SteppingAgent, s: int, taken: int, g: float) -> float:
        best = self.leaf(agent, s)
        return g if agent.q[s, taken] >= best else best
