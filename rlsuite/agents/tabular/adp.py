"""Adaptive dynamic programming: of a fixed policy, or with one of three ways to explore."""

import numpy as np
from pydantic import Field

from rlsuite.agents.explaining import Explanation, Replay, expected, states_of
from rlsuite.agents.tabular.active_agent import ActiveSettings, Strategy, Tries
from rlsuite.agents.tabular.passive_agent import PassiveAgent, PassiveSettings
from rlsuite.agents.tabular.planning_agent import PlanningAgent
from rlsuite.agents.tabular.tabular_agent import ModelLearner
from rlsuite.jit import rule
from rlsuite.terminal import counted

_SWEEPS_PER_IMPROVEMENT = 3
_MOST_SWEEPS = 3


class PassiveADP(ModelLearner, PassiveAgent):
    """Passive ADP: learns a model of the policy's steps, and solves it.

    U(s) ← Σ P(s'|s) [r + γ U(s')]

    After each step it carries on sweeping from where it left off.
    Russell & Norvig §21.2.2 (3rd edition).
    """

    class Settings(PassiveSettings):
        planning_steps: int = Field(100, ge=1, le=10**6)
        """most states backed up after each step"""

    def setup(self) -> None:
        super().setup()
        self.planning_steps = self.settings.planning_steps
        self.cursor = 0

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.record(s, a, reward, s_next, terminated)
        known = self.learned.n_known
        self.back_up(s)
        for _ in range(min(self.planning_steps, known * _MOST_SWEEPS)):
            self.cursor = (self.cursor or known) - 1
            self.back_up(self.learned.known[self.cursor])

    @rule
    def back_up(self, s: int) -> None:
        """P(s'|s) = Σ π(a|s) P(s'|s,a), with both counted from experience."""
        model, total = self.learned, 0.0
        for a in range(self.n_actions):
            if self.visits[s, a]:
                q = 0.0
                for i in model.outcomes(s, a):
                    q += model.count[i] * (model.reward[i] + self.gamma * model.future(i, self.u))
                total += self.visits[s, a] * (q / model.total[s, a])
                self.backups += 1
        self.u[s] = total / self.state_visits[s]

    def _explain(self, replay: Replay) -> Explanation:
        got = replay.during("back_up", 0).after.u[replay.s]
        states = states_of(replay.calls("back_up"))
        return Explanation(
            expected(replay, range(self.n_actions), self.gamma, replay.before.u, got),
            f"P is counted from experience. Planning made {counted(len(states), 'backup')}.",
            states,
        )


class ADP(PlanningAgent):
    """Adaptive dynamic programming: learns a model, and solves it optimistically.

    U⁺(s) ← max_a f(Σ P(s'|s,a) [r + γ U⁺(s')], N(s,a))

    After each step it carries on with modified policy iteration from where it left off.
    Russell & Norvig §21.3.1 (3rd edition).
    """

    class Settings(ActiveSettings):
        exploration: Strategy = "optimistic"
        n_e: Tries = 300
        planning_steps: int = Field(100, ge=1, le=10**6)
        """most states backed up after each step"""

    def setup(self) -> None:
        super().setup()
        self.planning_steps = self.settings.planning_steps
        self.plan = np.zeros(self.n_states, np.int64)
        self.cursor = self.sweeps = 0

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.record(s, a, reward, s_next, terminated)
        if not terminated:
            self.plan[s_next] = self.improve(s_next)
        self.plan[s] = self.improve(s)
        known = self.learned.n_known
        for _ in range(min(self.planning_steps, known * _SWEEPS_PER_IMPROVEMENT)):
            if self.cursor == 0:
                self.cursor = known
                self.sweeps += 1
            self.cursor -= 1
            state = self.learned.known[self.cursor]
            if self.sweeps % _SWEEPS_PER_IMPROVEMENT == 0:
                self.plan[state] = self.improve(state)
            else:
                self.u[state] = self.back_up(state, self.plan[state])


class GreedyADP(ADP):
    """ADP that never explores, and so often settles on a poor policy.

    a ← argmax_a Σ P(s'|s,a) [r + γ U(s')]

    Russell & Norvig §21.3.1 (3rd edition).
    """

    class Settings(ADP.Settings):
        exploration: Strategy = "greedy"


class GlieADP(ADP):
    """ADP that acts at random with probability 1/n, on its n-th visit to a state.

    a ← any action with probability 1/n, and otherwise argmax_a Σ P(s'|s,a) [r + γ U(s')]

    Russell & Norvig §21.3.1 (3rd edition).
    """

    class Settings(ADP.Settings):
        exploration: Strategy = "glie"
