"""Whether a run has worked: how much of the gap to the optimum it closed, and what it saw."""

import contextlib
import math
from functools import cached_property
from typing import Any

import gymnasium as gym

from rlsuite.agents.auto import choose
from rlsuite.agents.registry import is_passive, name_of
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Bools, Ints
from rlsuite.envs.description import PLAIN_WRAPPERS, WATCHING_WRAPPERS, wrappers_of
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.measures import rows_by_state
from rlsuite.evaluation.scoring import Score, acts_by_state, random_value
from rlsuite.models.graphs import reached_from
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import hidden_in
from rlsuite.models.pomdp import hides_state
from rlsuite.origin import origin_of
from rlsuite.policies.forms import policy_of
from rlsuite.protocols import (
    Predictor,
    offers,
)
from rlsuite.runs.config import RunConfig
from rlsuite.runs.engines.engine import DEFAULT_CAP
from rlsuite.runs.run import Run

_GOOD_ENOUGH = 0.9  # of the gap


class Verdict:
    """Of a finished run, from its exact `score` or else its policy's mean return in `trials`.

    `asked` is its config without the defaults that the run records.
    """

    def __init__(
        self, run: Run, asked: RunConfig, score: Score | None = None, trials: float | None = None
    ) -> None:
        self.run, self.asked, self._score, self._trials = run, asked, score, trials
        self._agent: Any = run.agent
        self.mdp: MDP | None = vars(score)["model"] if score else None
        self._returns = run.history.returns

    @cached_property
    def random_value(self) -> float:
        with contextlib.suppress(RlsuiteError):  # a random walk may be too long to compute
            return random_value(self.mdp, self._masks) if self.mdp else math.nan
        return math.nan

    @cached_property
    def gap_closed(self) -> float:
        return self._share_of(self._score) if self._score else math.nan

    @property
    def has_no_gap(self) -> bool:
        best = self._score.optimal_value if self._score else math.nan
        return math.isclose(best, self.random_value, abs_tol=1e-12)

    def _share_of(self, score: Score) -> float:
        """Of the gap: 0 for a policy that is as good as a random one, and 1 for the optimum."""
        gap = score.optimal_value - self.random_value
        if score.policy_loss == 0:
            return 1.0
        return 1 - score.policy_loss / gap if 0 < gap < math.inf else math.nan

    @cached_property
    def coverage(self) -> tuple[int, int] | None:
        """The states that it has acted in, and all that it could have."""
        if (mdp := self.mdp) is None or self._visits is None:
            return None
        moves = mdp.transitions
        reachable = reached_from(moves.indptr[:: mdp.n_actions], moves.indices, mdp.start > 0)
        visited = self._visits.any(axis=1)
        return int(visited.sum()), int((visited | (reachable & mdp.is_live)).sum())

    @cached_property
    def has_worked(self) -> bool | None:
        """None if there is no optimum to judge by, and no reward threshold."""
        if is_passive(self._agent):
            return True
        if (score := self._score) and not math.isnan(score.policy_loss):
            if math.isnan(self.gap_closed):
                return score.policy_loss <= (1 - _GOOD_ENOUGH) * abs(score.optimal_value)
            is_good = self.gap_closed >= _GOOD_ENOUGH
            return None if not is_good and self.is_bound and self.is_autos_choice else is_good
        if self._threshold is None or self._trials is None:
            return None
        first = self._returns[:10].mean() if len(self._returns) else 0.0
        return self._trials >= self._threshold - (1 - _GOOD_ENOUGH) * abs(self._threshold - first)

    @property
    def is_bound(self) -> bool:
        """Whether the optimum is that of seeing the state, which no agent here may reach."""
        return bool(self.mdp and hidden_in(self.mdp))

    @cached_property
    def is_autos_choice(self) -> bool:
        run, own = self.run, origin_of(self._agent).settings
        given = {} if run.config.criterion == "average" else {"gamma": own.get("gamma")}
        choice = choose(run.world, given, run.config.criterion)
        is_set = all(str(own.get(name)) == str(value) for name, value in choice.settings.items())
        return name_of(self._agent) == choice.agent and is_set and run.history.steps >= choice.steps

    @property
    def _threshold(self) -> float | None:
        """The return at which Gymnasium counts it as solved, unless the task has been changed."""
        run = self.run
        registered = gym.registry.get(run.env.spec.id) if run.env.spec else None
        is_plain = all(type(w) in PLAIN_WRAPPERS + WATCHING_WRAPPERS for w in wrappers_of(run.env))
        if not (registered and is_plain) or self.asked.env_settings:
            return None
        is_whole = run.engine.cap == (registered.max_episode_steps or DEFAULT_CAP)
        return registered.reward_threshold if is_whole else None

    @property
    def _masks(self) -> Bools | None:
        is_known = self.mdp and offers(self._agent, Predictor)
        return policy_of(self._agent).masks(self.mdp) if self.mdp and is_known else None

    @cached_property
    def _visits(self) -> Ints | None:
        """(S, A), of the true states."""
        agent, mdp = self._agent, self.mdp
        if mdp is None or hides_state(mdp):
            return None
        if isinstance(agent, TabularAgent) and acts_by_state(agent, mdp):
            return agent.visits[rows_by_state(agent, mdp)]
        return None if self.run.evaluator else self.run.engine.visits
