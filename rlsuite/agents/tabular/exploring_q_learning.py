import numpy as np

from rlsuite.agents.settings import Epsilon
from rlsuite.agents.tabular.active_agent import SteppingSettings, Strategy, Tries
from rlsuite.agents.tabular.q_learning import QLearning
from rlsuite.agents.variants import Variant
from rlsuite.arrays import Floats
from rlsuite.jit import rule

_TRIES_IN_ALL, _FEWEST_TRIES = 300_000, 10
_HORIZON = 100  # with smaller steps than this gives, optimism would never drain away


class OptimisticValues(Variant):
    """Keeps Q⁺ beside the agent's own update."""

    def __init__(self, agent: QLearning) -> None:
        self.q_plus = agent.q.copy()
        # At γ = 1 a loop that pays nothing would stay optimistic for ever, and trap the agent.
        self.planning_gamma = min(agent.gamma, 1 - 1 / _HORIZON)

    @rule
    def learn(
        self, agent: QLearning, s: int, a: int, reward: float, s_next: int, terminated: bool
    ) -> None:
        agent.learn(s, a, reward, s_next, terminated)
        future = 0.0 if terminated else self.optimistic_future(agent, s_next)
        error = reward + self.planning_gamma * future - self.q_plus[s, a]
        self.q_plus[s, a] += _HORIZON / (_HORIZON - 1 + agent.visits[s, a]) * error

    @rule
    def optimistic_future(self, agent: QLearning, s: int) -> float:
        """max f(Q⁺(s,·), N(s,·)), over the legal actions"""
        best = -np.inf
        for a in range(agent.n_actions):
            f = agent.exploration.optimistic_value(agent, self.q_plus[s, a], agent.visits[s, a])
            best = max(best, f if agent.legal[s, a] else -np.inf)
        return best


class ExploringQLearning(QLearning):
    """Q-learning that tries each action Nₑ times, then trusts what it has learned.

    a ← argmax f(Q⁺(s,a), N(s,a)),  where f(u, n) = R⁺ if n < Nₑ, and otherwise u
    Q⁺(s,a) ← Q⁺(s,a) + β [r + γ max f(Q⁺(s',·), N(s',·)) − Q⁺(s,a)]

    Backing up f draws it toward untried actions from afar, and β = 100/(99+n). Q itself has
    Q-learning's update, and no optimism. The default Nₑ falls as the table grows past 1,000
    entries. Russell & Norvig §21.3 (3rd edition).
    """

    class Settings(SteppingSettings):
        epsilon: Epsilon = 0.2
        exploration: Strategy = "optimistic"
        n_e: Tries = 300

    variant: OptimisticValues
    _usual_variant = OptimisticValues

    def _defaults(self) -> dict[str, object]:
        n_e = max(_TRIES_IN_ALL // (self.n_states * self.n_actions), _FEWEST_TRIES)
        return super()._defaults() | {"n_e": min(n_e, self.settings.n_e)}

    @rule
    def action_values(self, s: int) -> Floats:
        return self.variant.q_plus[s]
