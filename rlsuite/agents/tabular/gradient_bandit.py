import numpy as np

from rlsuite.agents import explaining
from rlsuite.agents.explaining import Explanation, Replay, equal, number, states_of, term
from rlsuite.agents.parts.choosing import sample, softmax
from rlsuite.agents.parts.returns import Trajectory
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.settings import AgentSettings, Alpha, LevelCount
from rlsuite.agents.tabular.tabular_agent import MonteCarloAgent
from rlsuite.arrays import Floats
from rlsuite.jit import rule


class GradientBandit(MonteCarloAgent):
    """The gradient bandit: learns a preference H for each action, and takes it with π ∝ exp H.

    H(s,b) ← H(s,b) + α [G − U(s)] [1(b = a) − π(b|s)],   for every action b

    G is a bandit's reward. In a longer episode it is the return, and each state is a bandit of its
    own. The baseline U(s) is the mean of the earlier returns. Sutton & Barto §2.8.
    """

    class Settings(AgentSettings):
        alpha: Alpha = 0.1
        baseline: bool = True
        """subtract the mean of the earlier returns"""
        levels: LevelCount = 3

    _learned_table = "h"

    def setup(self) -> None:
        super().setup()
        self.alpha, self.baseline = schedule(self.settings.alpha), self.settings.baseline
        self.h, self.u = np.zeros((self.n_states, self.n_actions)), np.zeros(self.n_states)
        self.n_returns = np.zeros(self.n_states, np.int64)
        self.trajectory = Trajectory(self.h.size, every_visit=True)
        self.scratch_policy = np.zeros(self.n_actions)

    @rule
    def policy(self, s: int) -> Floats:
        """π(·|s), valid until the next call."""
        softmax(self.h[s], self.legal[s], 1.0, self.scratch_policy)
        return self.scratch_policy

    @rule
    def choose(self, s: int) -> int:
        return sample(self.policy(s), self.rng)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        episode = self.trajectory
        for t in range(episode.close(self.gamma, 0.0 if terminated else self.u[s_last])):
            s, a = divmod(episode.entries[t], self.n_actions)
            g = episode.returns[t]
            baseline = self.u[s] if self.n_returns[s] else g
            self.update(s, a, g, baseline if self.baseline else 0.0)

    @rule
    def update(self, s: int, a: int, g: float, baseline: float) -> None:
        n = self.n_returns[s] = self.n_returns[s] + 1
        alpha, pi = self.rate(self.alpha, n), self.policy(s)
        for b in range(self.n_actions):
            self.h[s, b] += alpha * (g - baseline) * ((b == a) - pi[b])
        self.u[s] += (g - self.u[s]) / n

    @property
    def values(self) -> Floats:
        """(S,): the mean return from each state."""
        return self.u

    def _preferences(self, states: int | slice) -> Floats:
        return self.h[states]

    def _probabilities(self, s: int) -> Floats:
        return self.policy(s).copy()

    def _explain(self, replay: Replay) -> Explanation:
        if not (updates := replay.calls("update")):
            return Explanation(note=explaining.WAITS_FOR_END)
        (s, a, g, baseline), change = updates[0].args, replay.during("update", 0)
        (old, new), alpha, pi = change.of(s, a), change.alpha(s), change.before.policy(s)[a]
        error = f"[{number(g)} − {term(baseline)}] × [1 − {number(pi)}]"
        worked = old + alpha * (g - baseline) * (1 - pi)
        numbers = equal(f"{number(old)} + {number(alpha)} × {error}", worked, new)
        note = "This is for the episode's first action. The state's others move the opposite way."
        return Explanation(numbers, note, states_of(updates), (s, a, None))
