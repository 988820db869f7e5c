from rlsuite.agents.tabular.control.base import Strategy, Tries
from rlsuite.agents.tabular.control.q_learning import QLearning


class ExploringQLearning(QLearning):
    """Q-learning that tries each action Nₑ times, then trusts what it has learned.

    a ← argmax f(Q(s,a), N(s,a)),  where f(u, n) = R⁺ if n < Nₑ, and otherwise u

    Russell & Norvig, Figure 21.8 (3rd edition).
    """

    class Settings(QLearning.Settings):
        exploration: Strategy = "optimistic"
        n_e: Tries = 300
