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
    """Keeps Q⁺ beside the agent's own update.

    Q(s,a) ← Q(s,a) + α [r + γ max Q(s',·) − Q(s,a)]
    """

    def __init__(self, agent: QLearning) -> None:
        self.propagates, self.q_plus = bool(dict(agent.settings).get("propagate")), agent.q.copy()

    @rule
    def learn(
        self, agent: QLearning, s: int, a: int, reward: float, s_next: int, terminated: bool
    ) -> None:
        agent.learn(s, a, reward, s_next, terminated)
        if self.propagates:
            # At γ = 1 a loop that pays nothing would stay optimistic for ever, and trap the agent.
            gamma = min(agent.gamma, 1 - 1 / _HORIZON)
            beta = _HORIZON / (_HORIZON - 1 + agent.visits[s, a])
            future = 0.0 if terminated else self.optimistic_future(agent, s_next)
            self.q_plus[s, a] += beta * (reward + gamma * future - self.q_plus[s, a])
            # An action that Q overrates must be taken again, or Q would never find that out.
            self.q_plus[s, a] = max(self.q_plus[s, a], agent.q[s, a])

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
    Q⁺(s,a) ← Q⁺(s,a) + β [r + γ max f(Q⁺(s',·), N(s',·)) − Q⁺(s,a)],  with β = 100/(99+n)

    Propagating f draws it toward untried actions from afar. Q has Q-learning's update, and no
    optimism, and Q⁺ is kept no lower. Without `propagate`, Q⁺ is Q, as in Russell & Norvig,
    Figure 21.8 (3rd edition).
    """

    class Settings(SteppingSettings):
        epsilon: Epsilon = 0.2
        exploration: Strategy = "optimistic"
        n_e: Tries = 300
        propagate: bool | None = None
        """back f up; unset, it does so unless you choose r_plus"""

    variant: OptimisticValues
    _usual_variant = OptimisticValues
    _damping = 25  # it tries every action, and so has more noisy values to maximise over

    def _defaults(self) -> dict[str, object]:
        n_e = max(_TRIES_IN_ALL // (self.n_states * self.n_actions), _FEWEST_TRIES)
        propagate = self.settings.exploration == "optimistic" and self.settings.r_plus is None
        return super()._defaults() | {"n_e": min(n_e, self.settings.n_e), "propagate": propagate}

    def steps_wanted(self) -> int:
        """Most of its steps go on travelling to the actions that it has yet to try."""
        return 3 * super().steps_wanted()

    @rule
    def action_values(self, s: int) -> Floats:
        return self.variant.q_plus[s] if self.variant.propagates else self.q[s]
