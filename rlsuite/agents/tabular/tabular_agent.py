"""The base of every tabular agent: each observation is a state, with a row in every table."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.learner import Learner
from rlsuite.agents.tabular.resizing import resize
from rlsuite.approx.graph import Graph, check_entries, ranks_by
from rlsuite.arrays import Bools, Ints, check_table_size
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule
from rlsuite.spaces.actions import choices
from rlsuite.spaces.growing import GrowingNumbering
from rlsuite.spaces.histories import Histories, HistoryController
from rlsuite.spaces.numbering import Numbering, is_listable


class TabularAgent(Learner):
    """With `discretize`, such as "kmeans:200", its states are cells of the observation space.

    With `memory=k`, they are its last k observations and actions.

    Where the space is too large to list, its tables grow as it meets observations.
    """

    widest_unrolled = 8
    _alpha_counts = "state_visits"  # the table that holds the n of α's schedule
    _learned_table = "u"  # the table that an update changes
    _met: Any = None  # if its tables grow, the observations met so far

    def __init__(
        self,
        observation_space: gym.Space,
        action_space: gym.Space,
        *,
        seed: int | None = None,
        discretize: str | None = None,
        memory: int | None = None,
        **settings: Any,
    ) -> None:
        self.discretize = discretize
        if memory is not None and "memory" in self.Settings.model_fields:  # a plug-in's own
            settings["memory"], memory = memory, None
        self._history_length = None if memory == 0 else memory
        given = {"memory": memory} if memory else {}
        self._state_settings = given | ({"discretize": discretize} if discretize else {})
        super().__init__(observation_space, action_space, seed=seed, **settings)
        self._origin.settings |= self._state_settings

    def setup(self) -> None:
        super().setup()
        self._actions = choices(self, most=math.inf)
        self._states = self._met or self._number_states()
        if self._history_length is not None and not self._met:
            if isinstance(self._states, GrowingNumbering):
                raise RlsuiteError(
                    "memory needs observations that can be listed; show the agent less of each, "
                    "with a wrapper"
                )
            self._states = self._histories = Histories(
                self._history_length, self._states, self._actions
            )
        if isinstance(self._states, GrowingNumbering | Histories):
            self.met = self._met = self._states
        check_table_size(self._states.n, self._actions.n)
        self.n_states, self.n_actions = self._states.n, self._actions.n
        self.legal = np.ones((self.n_states, self.n_actions), np.bool_)
        self.visits = np.zeros((self.n_states, self.n_actions), np.int64)
        self.state_visits = np.zeros(self.n_states, np.int64)

    def _number_states(self) -> Any:
        space, n_actions = self.observation_space, self._actions.n
        if self.discretize is None:
            if is_listable(space, n_actions):
                return Numbering(space, "observation")
            return GrowingNumbering(space, n_actions)
        from rlsuite.spaces.discretizing import Discretizer

        states = Discretizer(self.discretize, space, self.rng)
        self.cells = self._cells = states.cells
        return states

    def _enter(self, obs: Any) -> int:
        if self._met is None:
            return self._states.index(obs)
        if self._histories:
            return self._meet(self._histories.current(self.here, self._states.index(obs)))
        s = self._met.meet(obs)
        if self._met.n != self.n_states:
            resize(self, self._met.n)
        return s

    def _enter_both(self, obs: Any, a: int, next_obs: Any) -> tuple[int, int]:
        s, met = self._enter(obs), self._histories
        if met is None:
            return s, self._enter(next_obs)
        return s, self._meet(met.extended(met.history[s], a, met.index(next_obs)))

    def _meet(self, history: int) -> int:
        if self._cells and not self._cells.placed:
            return 0
        if self._histories.count + 1 == self.n_states:  # it has acted and not observed
            self._make_room()
        return self._histories.meet(history)

    def _make_room(self) -> None:
        if self._histories and self._histories.is_crowded():
            self._histories.enlarge()
            resize(self, self._histories.n)

    def _look_up(self, obs: Any) -> int:
        o, met = self._states.index(obs), self._histories
        return o if met is None else met.find(met.current(self.here, o))

    def _controller(self) -> Any:
        return HistoryController(self) if self._histories else None

    def _may_begin(self, s: int) -> bool:
        """Whether an episode has been known to begin in `s`, or the agent has no memory."""
        return not (self._histories and 0 < self._histories.count == s)

    def row_of(self, obs: Any) -> int:
        """The row of the agent's tables that is about an observation."""
        self._check_placed()
        s = self._look_up(obs)
        if self._met and s == self._met.count:
            shown = " ".join(repr(obs).split())
            raise RlsuiteError(f"the agent has not met the observation {shown:.80}, so has no row")
        return s

    def observation_of(self, row: int) -> Any:
        """The observation that a row is about or, for a cell, the one in its middle."""
        self._check_placed()
        n_rows = self._met.count if self._met else self.n_states
        if not (isinstance(row, int | np.integer) and 0 <= row < n_rows):
            raise RlsuiteError(f"row is {row!r:.40}; {n_rows:,} rows are in use, counted from 0")
        return self._states.element(int(row))

    def _check_placed(self) -> None:
        if self._cells and not self._cells.placed:
            raise RlsuiteError("the agent has not placed its cells yet; train it for longer")

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        if self._met:
            resize(self, saved["n_states"])
        super().load_state_dict(saved)
        if self._met:
            self._met.reindex()

    @rule
    def _notice(self, s: int, a: int, s_next: int) -> None:
        self.visits[s, a] += 1
        self.state_visits[s] += 1

    def export(self, g: Graph, x: str, mask: str) -> str:
        check_entries(self.n_states * self.n_actions if self._cells else math.inf)
        self._check_placed()

        def ranks(s: int) -> Ints:
            return ranks_by(lambda left: self._best(s, self._trusted(s, left)), self.legal[s])

        table = np.array([*map(ranks, range(self.n_states))], np.float64)
        return g.best(g.look_up("ranks", table, self._cells.export_cell(g, x)), mask)

    def _greedy_actions(self, legal: Bools) -> np.ndarray:
        """`predict` for every state at once."""
        if self._replaces("predict"):
            masks = [{}] * len(legal) if legal.all() else [{"mask": mask} for mask in legal]
            return np.array([self.predict(s, **mask) for s, mask in enumerate(masks)])
        allowed = self._trusted(slice(None), self.legal if legal.all() else legal)
        return np.where(allowed, self._preferences(slice(None)), -np.inf).argmax(axis=1)

    def why_not_fused(self) -> str | None:
        if self._met and not self._histories:
            return "its tables grow as it meets observations"
        return super().why_not_fused()
