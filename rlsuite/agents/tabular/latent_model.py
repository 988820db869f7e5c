import numpy as np
from pydantic import Field

from rlsuite.agents.parts.choosing import any_action
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.settings import AgentSettings, Epsilon, LevelCount
from rlsuite.agents.tabular.belief_agent import BeliefAgent
from rlsuite.arrays import Floats, Ints, check_table_size
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule
from rlsuite.models import learning
from rlsuite.models.learning import ACTION, ENDS, FIRST, GOES_ON, KIND, OBSERVATION, HMMTables
from rlsuite.models.pomdp import POMDP
from rlsuite.planning.solving import point_based

_FIRST_FIT, _GROWTH = 200, 1.6  # in steps; it fits again whenever they have grown by this factor
_MOST_STATES_UNASKED = 16
_PLANNING_WORK = 30_000_000


class LatentModel(BeliefAgent):
    """Latent model: learns a model with hidden states by EM, solves it, and acts on its belief.

    model ← argmax P(steps | model),   α ← solve(model),   a ← the action of argmax_α α·b

    It fits and solves now and then, and explores ε-greedily. The belief b follows each step by
    Bayes' rule. EM is Baum & Welch's, given the actions. Chrisman 1992; Russell & Norvig §21.3.
    """

    per_stream = None
    growing = (*BeliefAgent.growing, "starts", "moves", "emissions", "outcomes", "mean_reward")

    class Settings(AgentSettings):
        states: int | None = Field(None, ge=1, le=200)
        """hidden states; unset, twice the observations met, and at most 16"""
        restarts: int = Field(6, ge=1, le=1000)
        """random starting points for each fit"""
        fit_steps: int = Field(100_000, ge=100, le=10_000_000)
        """the latest steps that are kept, and fitted to"""
        epsilon: Epsilon = "max(0.1, sqrt(1000/(999+step)))"
        levels: LevelCount = 3

    def setup(self) -> None:
        super().setup()
        most = self.settings.states or _MOST_STATES_UNASKED
        check_table_size(most, max(self.n_states * self.n_actions, self.settings.fit_steps // 4))
        self.epsilon = schedule(self.settings.epsilon)
        self.rows = np.zeros((self.settings.fit_steps, 4), np.int32)
        self.rewards, self.n_rows = np.zeros(len(self.rows)), 0
        self.next_fit = _FIRST_FIT
        # The expected counts of the last fit.
        self.starts, self.mean_reward = np.zeros(0), np.zeros((0, 0))
        self.moves, self.emissions, self.outcomes = np.zeros((3, 0, 0, 0))

    @rule
    def choose(self, s: int) -> int:
        if self.rng.random() < self.exploration_rate(s):
            return any_action(self.legal[s], self.rng)
        return self.plan.best(self.belief_at(s), self.legal[s])

    @rule
    def exploration_rate(self, o: int) -> float:
        return self.rate(self.epsilon, self.state_visits[o] + 1) if len(self.starts) else 1.0

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        if not self.is_tracking:
            self.record(FIRST, 0, 0.0, s)
        self.record(ENDS if terminated else GOES_ON, a, reward, s_next)
        self.track(s, a, s_next)

    @rule
    def record(self, kind: int, a: int, reward: float, o: int) -> None:
        i = self.n_rows % len(self.rows)
        self.rows[i, KIND], self.rows[i, ACTION], self.rows[i, OBSERVATION] = kind, a, o
        self.rewards[i], self.n_rows = reward, self.n_rows + 1

    @rule
    def is_full(self) -> bool:
        return self.steps >= self.next_fit

    def grow(self) -> None:
        if self.is_full():
            self.fit()

    def forget_steps(self) -> None:
        self.rows[:], self.rewards[:], self.n_rows = 0, 0.0, 0

    def fit(self) -> None:
        """Fit the model to the steps kept, and solve it."""
        if not self.n_rows:
            raise RlsuiteError("there are no steps to fit a model to; train the agent first")
        self.next_fit = int(max(_FIRST_FIT, _GROWTH * self.steps))
        rows, rewards = self._steps_kept()
        model = self._maximise_likelihood(rows, rewards)
        self._solve(model)
        if self.is_tracking:
            self._track_again(rows)

    def _steps_kept(self) -> tuple[Ints, Floats]:
        """The oldest first, as if it began an episode."""
        kept = np.arange(max(0, self.n_rows - len(self.rows)), self.n_rows) % len(self.rows)
        rows = self.rows[kept]
        rows[0, KIND] = FIRST
        return rows, self.rewards[kept]

    def _maximise_likelihood(self, rows: Ints, rewards: Floats) -> learning.Learned:
        """EM from random models, and from the last one if it has as many states."""
        met, restarts = int(np.count_nonzero(self.state_visits)), self.settings.restarts
        states = self.settings.states or min(2 * met, _MOST_STATES_UNASKED)
        last = self._learned().counts if len(self.starts) == states else None
        shape = self.n_actions, states, self.n_states
        model = learning.learn(rows, rewards, shape, restarts, self.rng, last)
        (self.starts, self.moves, self.emissions, self.outcomes), self.mean_reward = model
        return model

    def _solve(self, model: learning.Learned) -> None:
        """Point-based value iteration, from each belief that an episode may begin with."""
        # With no discount, a loop that the model wrongly thinks to pay would be worth everything.
        pomdp, (firsts, probability) = model.pomdp(min(self.gamma, 0.999)), model.first_beliefs()
        tol = 1e-4 * max(np.ptp(model.reward), 1e-9)
        roots = (probability[:, None] * firsts)[probability > 0]
        solution = point_based(pomdp, tol, work=_PLANNING_WORK, roots=roots)
        if solution.stopped_by == "interrupt":
            raise KeyboardInterrupt
        self.adopt(pomdp, solution.alpha_vectors, solution.actions, firsts)

    def _track_again(self, rows: Ints) -> None:
        """b(s') ∝ O(o|s',a) Σ T(s'|s,a) b(s), in the new model, through the open episode."""
        episode = rows[np.flatnonzero(rows[:, KIND] == FIRST)[-1] :]
        self.belief = self.first_beliefs[episode[0, OBSERVATION]].copy()
        for a, o in episode[1:, [ACTION, OBSERVATION]].tolist():
            self.plan.model.update(self.belief, a, o)

    def model(self) -> POMDP:
        """The world as learned. Its states are its own, and in no particular order."""
        if not len(self.starts):
            raise RlsuiteError(f"the first fit is after {_FIRST_FIT} steps; train for longer")
        return self._learned().pomdp(self.gamma)

    def _learned(self) -> learning.Learned:
        counts = HMMTables(self.starts, self.moves, self.emissions, self.outcomes)
        return learning.Learned(counts, self.mean_reward)

    def _may_begin(self, o: int) -> bool:
        return not len(self.starts) or bool(self.emissions[-1, :, o].any())

    def _account(self) -> tuple[str, str]:
        waiting = self.next_fit - self.steps
        return "", f"Hidden states: {len(self.starts)}. Steps until the next fit: {waiting:,}."
