"""Agents that keep state values U, and act by looking one step ahead through a learned model."""

import numpy as np

from rlsuite.agents.explaining import Explanation, Replay, expected, number, states_of
from rlsuite.agents.parts.exploration import ExplorationFunction
from rlsuite.agents.tabular.active_agent import ActiveAgent
from rlsuite.agents.tabular.tabular_agent import ModelLearner
from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule
from rlsuite.planning.bellman import action_values
from rlsuite.terminal import counted

# At γ = 1 a loop that pays nothing would stay optimistic for ever, and trap the agent.
_HIGHEST_PLANNING_GAMMA = 0.999
_NEARLY_ONE = 1 - 1e-6


class PlanningAgent(ModelLearner, ActiveAgent):
    def setup(self) -> None:
        super().setup()
        self.u = np.zeros(self.n_states)
        highest = _HIGHEST_PLANNING_GAMMA if self._plans_with_optimism() else 1.0
        self.planning_gamma = min(self.gamma, highest)
        self._report: tuple[object, Floats, Floats] | None = None

    def _plans_with_optimism(self) -> bool:
        return isinstance(self.exploration, ExplorationFunction)

    @rule
    def lookahead(self, s: int, a: int) -> float:
        """Σ P(s'|s,a) [r + γ U(s')], where P(s'|s,a) = N(s,a,s') / N(s,a); 0 if untried."""
        model, gamma, total = self.learned, self.planning_gamma, 0.0
        for i in model.outcomes(s, a):
            total += model.count[i] * (model.reward[i] + gamma * model.future(i, self.u))
        return total / max(model.total[s, a], 1.0)

    @rule
    def back_up(self, s: int, a: int) -> float:
        """f(Σ P(s'|s,a) [r + γ U(s')], N(s,a)), where f is the exploration function, if any."""
        self.backups += 1
        return self.exploration.optimistic_value(self, self.lookahead(s, a), self.visits[s, a])

    @rule
    def improve(self, s: int) -> int:
        """U(s) ← max_a back_up(s, a). Returns that action."""
        best, best_value = 0, -np.inf
        for a in range(self.n_actions):
            value = self.back_up(s, a) if self.legal[s, a] else -np.inf
            if value > best_value:
                best, best_value = a, value
        self.u[s] = best_value
        return best

    @rule
    def action_values(self, s: int) -> Floats:
        for a in range(self.n_actions):
            self.scratch_values[a] = self.lookahead(s, a)
        return self.scratch_values

    @property
    def q_values(self) -> Floats:
        return self._reported()[0]

    def _preferences(self, states: int | slice) -> Floats:
        return self._reported()[1][states]

    def _reported(self) -> tuple[Floats, Floats]:
        """Q, and what `predict` goes by. If U is optimistic, the model is solved anew."""
        if self._report is None or self._report[0] != (self.steps, self.n_states):
            mdp = self.learned.to_mdp(self.gamma, assume_ends=np.ones_like(self.legal))
            q = preferred = action_values(mdp, self.u)
            if self._plans_with_optimism():
                q, policy = self._solve_learned_model()
                # At γ = 1 some of the actions that tie would never end the episode.
                preferred = np.where(policy[:, None] == np.arange(self.n_actions), np.inf, q)
            self._report = (self.steps, self.n_states), q, preferred
        return self._report[1:]

    def _solve_learned_model(self) -> tuple[Floats, np.ndarray]:
        from rlsuite.planning.solving import solve

        trusted = self._trusted(slice(None), self.legal)
        mdp = self.learned.to_mdp(self.gamma, assume_ends=trusted, among=trusted)
        try:
            solution = solve(mdp)
        except RlsuiteError:
            solution = None
        if solution is None or np.isinf(solution.values).any():
            solution = solve(mdp.with_gamma(_NEARLY_ONE))  # half learned, it may be unbounded
        tried = self.learned.to_mdp(mdp.gamma, assume_ends=np.ones_like(self.legal))
        others = action_values(tried, solution.values)
        return np.where(mdp.legal, solution.q_values, others), solution.policy

    def _explain(self, replay: Replay) -> Explanation:
        """The first `back_up` of the action taken, and where the others were."""
        s, a, backups = replay.s, replay.a, replay.calls("back_up")
        k = [call.args for call in backups].index((s, a))
        then, result = replay.during("back_up", k).before, backups[k].result
        note, mean = f"Planning made {counted(len(backups), 'backup')}.", then.lookahead(s, a)
        if result != mean:
            tries = counted(self.visits[s, a], "time")
            note = f"Tried only {tries}, so f gives {number(result)} instead. {note}"
        if self._plans_with_optimism():
            note += " These U are optimistic; the values drawn are not."
        numbers = f"for this a:  {expected(replay, [a], self.planning_gamma, then.u, mean)}"
        return Explanation(numbers, note, states_of(backups))

    def load_state_dict(self, saved: dict[str, object]) -> None:
        super().load_state_dict(saved)
        self._report = None
