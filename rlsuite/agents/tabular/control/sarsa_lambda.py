from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.tabular.control.eligibility import EligibilityAgent, traced_update
from rlsuite.agents.tabular.control.sarsa import Sarsa
from rlsuite.jit import rule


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
