"""The bases of tabular agents: each observation is a state, with a row in every table."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.learner import NOWHERE, Learner
from rlsuite.agents.parts.learned_model import LearnedModel
from rlsuite.approx.graph import Graph, check_entries, ranks_by
from rlsuite.arrays import Bools, Floats, Ints, check_table_size
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, rule
from rlsuite.models.mdp import MDP
from rlsuite.policies.support import most_trusted
from rlsuite.spaces.encoder import CellEncoder, Encoder, IndexEncoder
from rlsuite.spaces.growing import EXACT, GrowingEncoder, HistoryEncoder
from rlsuite.spaces.numbering import is_listable


class TabularAgent(Learner):
    """With `discretize`, such as "kmeans:200", its states are cells of the observation space.
    With "exact", they are the distinct observations.

    With `memory=k`, they are its last k observations and actions.

    Where the space is too large to list, its tables grow as it meets observations.
    """

    widest_unrolled = 8
    _alpha_counts = "state_visits"  # the table that holds the n of α's schedule
    _learned_table = "u"  # the table that an update changes
    _unsaved = (*Learner._unsaved, "discretize")

    def __init__(
        self,
        observation_space: gym.Space,
        action_space: gym.Space,
        *,
        seed: int | None = None,
        discretize: str | None = None,
        memory: int | None = None,
        **settings: object,
    ) -> None:
        if memory is not None and "memory" in self.Settings.model_fields:  # a plug-in's own
            settings["memory"], memory = memory, None
        self.discretize, self._memory = discretize, None if memory == 0 else memory
        super().__init__(observation_space, action_space, seed=seed, **settings)
        given = {"memory": memory, "discretize": discretize}
        self._origin.settings |= {name: value for name, value in given.items() if value}

    def _make_encoder(self) -> Encoder:
        encoder = self._encode_observations()
        if self._memory is not None:
            try:
                encoder = HistoryEncoder(self._memory, encoder, self.action_encoder)
            except RlsuiteError as error:
                hint = "; for the outcomes that its model remembers, write model_window"
                has_window = "model_window" in self.Settings.model_fields
                raise RlsuiteError(f"{error}{hint * has_window}") from None
        check_table_size(encoder.n, self.action_encoder.n)
        self.n_states = encoder.n
        return encoder

    def _encode_observations(self) -> Encoder:
        space, n_actions = self.observation_space, self.action_encoder.n
        if self.discretize == EXACT:
            return GrowingEncoder(space, n_actions, floats=True)
        if self.discretize is not None:
            return CellEncoder(self.discretize, space, self.rng)
        if is_listable(space, n_actions):
            return IndexEncoder(space)
        return GrowingEncoder(space, n_actions)

    def _build(self) -> None:
        super()._build()
        self._outlines = {self.n_states: _outline(self)} if self.encoder.grows else {}

    def setup(self) -> None:
        super().setup()
        self.legal = np.ones((self.n_states, self.n_actions), np.bool_)
        self.visits = np.zeros((self.n_states, self.n_actions), np.int64)
        self.state_visits = np.zeros(self.n_states, np.int64)

    def resize(self, n_states: int, since: int | None = None) -> None:
        """Only `setup` knows which tables an agent has, so a blank copy is set up at the new size.

        `since` is the old size, where only some of the tables still have it.
        """
        blank = copy.copy(self)
        blank._fixed, blank.n_states = frozenset(), n_states
        blank._set_up_tables()
        outlines = self._outlines
        was = outlines.get(since or self.n_states) or outlines[min(outlines)]
        outlines[n_states] = _outline(blank)
        _adopt(self, blank, was)
        self.n_states = n_states

    def row_of(self, obs: object) -> int:
        """The row of the agent's tables that is about an observation."""
        self.encoder.check_ready()
        if (s := self._look_up(obs)) == self.encoder.rows_in_use():
            shown = " ".join(repr(obs).split())
            raise RlsuiteError(f"the agent has not met the observation {shown:.80}, so has no row")
        return s

    def observation_of(self, row: int) -> Any:
        """The observation that a row is about or, for a cell, the one in its middle."""
        self.encoder.check_ready()
        n_rows = self.encoder.rows_in_use()
        if not (isinstance(row, int | np.integer) and 0 <= row < n_rows):
            raise RlsuiteError(f"row is {row!r:.40}; {n_rows:,} rows are in use, counted from 0")
        return self.encoder.element(int(row))

    def observations_met(self) -> list[Any]:
        """Those that its tables have grown to hold."""
        return self.encoder.met() if isinstance(self.encoder, GrowingEncoder) else []

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        if self.encoder.grows:
            self.resize(saved["n_states"])
        super().load_state_dict(saved)

    @rule
    def _notice(self, s: int, a: int, s_next: int) -> None:
        self.visits[s, a] += 1
        self.state_visits[s] += 1

    def export(self, g: Graph, x: str, mask: str) -> str:
        check_entries(self.n_states * self.n_actions)
        row = self.encoder.export(g, x)
        table = ranks_by(self.greedy_actions, self.legal)
        return g.best(g.look_up("ranks", table, row), mask)

    def greedy_actions(self, legal: Bools) -> np.ndarray:
        """`predict` for every state at once."""
        if self._replaces("predict"):
            masks = [{}] * len(legal) if legal.all() else [{"mask": mask} for mask in legal]
            return np.array([self.predict(s, **mask) for s, mask in enumerate(masks)])
        legal = self.legal if legal.all() else legal
        return np.where(legal, self.preference_table(legal), -np.inf).argmax(axis=1)

    def preference_table(self, legal: Bools) -> Floats:
        """(S, A): what `predict` takes the largest of, among the legal actions. It may be `q`."""
        table, trusted = self._preferences(slice(None)), self._trusted(slice(None), legal)
        return table if trusted is legal else np.where(trusted, table, -np.inf)


def _outline(value: object) -> Any:
    """All of a value that can depend on the number of states."""
    match value:
        case Struct():
            return {name: _outline(part) for name, part in value.__getstate__().items()}
        case np.ndarray():
            return value.shape
        case list():
            return len(value)
    return value if isinstance(value, int | float | np.number) else None


def _adopt(part: Struct, blank: Struct, was: dict[str, Any]) -> None:
    """Whatever differs in outline from what it `was` when it was blank is a table.

    A number that differs was computed from the size, and follows it unless it has been changed.
    """
    own = part.__getstate__()
    for name, fresh in blank.__getstate__().items():
        if name not in was or fresh is (learned := own[name]) or _outline(fresh) == was[name]:
            continue
        if isinstance(fresh, Struct):
            _adopt(learned, fresh, was[name])
        elif isinstance(fresh, np.ndarray):
            shared = tuple(map(slice, np.minimum(fresh.shape, learned.shape)))
            fresh[shared] = learned[shared]
            setattr(part, name, fresh)
        elif isinstance(fresh, list):
            setattr(part, name, learned[: len(fresh)] + fresh[len(learned) :])
        elif learned == was[name]:
            setattr(part, name, fresh)


class MonteCarloAgent(TabularAgent):
    """Keeps an episode's steps in `trajectory`, and counts in `n_returns` what it learns from."""

    per_stream = ("trajectory",)
    _alpha_counts = "n_returns"
    trajectory: Any
    n_returns: Ints

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.trajectory.add(s * self.n_actions + a, reward)

    @rule
    def is_full(self) -> bool:
        return self.trajectory.is_full()


class ModelLearner(TabularAgent):
    """`backups` counts the action values updated so far, by planning or by experience."""

    def setup(self) -> None:
        super().setup()
        window = dict(self.settings).get("model_window")
        self.learned = LearnedModel(self.n_states, self.n_actions, window)
        self.backups = 0

    @rule
    def record(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.learned.starts[s] += self.here == NOWHERE
        self.learned.record(s, a, reward, s_next, terminated)

    @rule
    def is_full(self) -> bool:
        return self.learned.is_full()

    def _trusted(self, s: int | slice, legal: Bools) -> Bools:
        """Its policy must be legal in its own model."""
        return most_trusted(super()._trusted(s, legal), self.learned.tried[s])

    def model(self) -> MDP:
        """The world as learned. Untried actions are illegal in it, and unseen states terminal."""
        return self.learned.to_mdp(self.gamma)
