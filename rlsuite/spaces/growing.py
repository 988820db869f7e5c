"""Encoders that add rows as they go: for observations too many to list, and for histories."""

import io
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from rlsuite.approx.graph import ExportError, Graph, check_entries
from rlsuite.arrays import MAX_TABLE_ENTRIES, Bools, Floats, Ints, distinct
from rlsuite.errors import RlsuiteError
from rlsuite.jit import compiled, rule
from rlsuite.spaces.coordinates import is_text
from rlsuite.spaces.encoder import NOWHERE, Encoder, RowUser
from rlsuite.spaces.numbering import ActionEncoder, not_discrete, outside
from rlsuite.spaces.terms import Naming, as_typed, cells_of

MAX_OBSERVATIONS = 1_000_000
MAX_MEGABYTES = 250
GROWS = "its tables grow as it meets observations"
EXACT = "exact"  # the value of `discretize` that gives each distinct vector of floats a row
_FIRST_ROWS = 64
_SPARE_ROWS = 2  # both ends of the next step may be new
_FREE = -1
_NUMBERS = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box)
_LENGTH_BYTES = 4


class GrowingEncoder(Encoder):
    """A row for each observation met. The first `count` are taken."""

    grows, growing = True, ("packed", "offsets")

    def __init__(self, space: spaces.Space, n_actions: int, floats: bool = False) -> None:
        self._packing = Packing(space, floats)
        self._most = min(MAX_OBSERVATIONS, MAX_TABLE_ENTRIES // n_actions - _SPARE_ROWS)
        self.n, self.count = _FIRST_ROWS, 0
        # Observation i is packed[offsets[i]:offsets[i + 1]].
        self.packed, self.offsets = np.zeros(0, np.uint8), np.zeros(1, np.int64)
        self._numbers: dict[bytes, int] = {}
        self._asked = b""

    def index(self, obs: object) -> int:
        """One that has not been met gets the first spare row, and does not keep it."""
        self._asked = self._packing.pack(obs)
        return self._numbers.get(self._asked, self.count)

    def enter(self, obs: object, agent: RowUser) -> int:
        s = self.index(obs)
        if s == self.count:
            self._add(self._asked)
            if self.count + _SPARE_ROWS > self.n:
                self.n = min(2 * self.n, self._most + _SPARE_ROWS)
                agent.resize(self.n)
        return s

    def _add(self, key: bytes) -> None:
        start = int(self.offsets[self.count])
        end = start + len(key)
        if self.count == self._most or end > MAX_MEGABYTES * 10**6:
            size = "" if self.count == self._most else f" ({MAX_MEGABYTES} MB)"
            raise RlsuiteError(
                f"the agent has met {self.count:,} different observations{size}, the limit for "
                "its tables; show it less of each, with a wrapper, or use linear-q or dqn"
            )
        self._numbers[key] = self.count
        self.count += 1
        self.packed = _with_room(self.packed, end)
        self.offsets = _with_room(self.offsets, self.count + 1)
        self.packed[start:end], self.offsets[self.count] = np.frombuffer(key, np.uint8), end

    def element(self, row: int) -> object:
        """The first spare row stands for the observation that was last asked about."""
        if row == self.count:
            return self._packing.unpack(io.BytesIO(self._asked))
        start, end = self.offsets[row : row + 2]
        return self._packing.unpack(io.BytesIO(self.packed[start:end].tobytes()))

    def rows_in_use(self) -> int:
        return self.count

    def met(self) -> list[object]:
        return [*map(self.element, range(self.count))]

    def export(self, g: Graph, x: str) -> str:
        if not self.count:
            raise ExportError("it has met no observations")
        return Listing(self._packing.space, self.met()).export(g, x)

    def why_not_fused(self) -> str:
        return GROWS

    def refresh(self, here: int) -> None:
        packed, spans = self.packed.tobytes(), itertools.pairwise(self.offsets[: self.count + 1])
        self._numbers = {packed[start:end]: s for s, (start, end) in enumerate(spans)}
        if not len(self._numbers) == self.count <= self.n - _SPARE_ROWS:
            raise ValueError("its observations do not match its rows")


class Listing:
    """Observations as the rows of a file's table. A column of text holds the texts' numbers."""

    def __init__(self, space: spaces.Space, observations: Sequence[Any]) -> None:
        self.observations = observations
        cells = [[cell for _, cell in cells_of(space, obs)] for obs in observations]
        self.naming = Naming.keyed(space, observations[0])
        columns: list[Any] = [*zip(*cells, strict=True)]
        for i in (i for i, cell in enumerate(cells[0]) if isinstance(cell, str)):
            texts, columns[i] = np.unique(columns[i], return_inverse=True)
            self.naming.names[i] = texts.tolist()
        self._columns, self._rows = columns, np.array(columns, np.float64).T
        # If that tells them apart, a caller's 0.1 may be in either precision.
        self.is_single = len(distinct(self._rows.astype(np.float32))[0]) == len(
            distinct(self._rows)[0]
        )

    def written(self) -> Floats:
        return np.array([[*map(as_typed, column)] for column in self._columns], np.float64).T

    def export(self, g: Graph, x: str) -> str:
        """The row of `x`, or one past the last. Distances between ranks have no rounding."""
        rows = self._rows.astype(np.float32) if self.is_single else self._rows
        x = g("rounded", "Real", g("rounded", "Single", x)) if self.is_single else x
        values, ranks = zip(*(np.unique(each, return_inverse=True) for each in rows.T), strict=True)
        owners = np.repeat(range(len(values)), [*map(len, values)])
        check_entries(max(len(rows), len(owners)) * len(values))
        worth = np.zeros((len(owners), len(values)))
        worth[range(len(owners)), owners] = np.hstack([1 + np.arange(len(v)) for v in values])
        flags = g("flags", "Equal", g("repeated", "Columns", x, owners), np.hstack(values))
        digits = g("digits", "MatMul", g("flags", "Real", flags), worth)
        return g.row_among(digits, np.transpose(ranks) + 1.0, len(rows))


def _with_room(array: np.ndarray, length: int) -> np.ndarray:
    return array if length <= len(array) else np.pad(array, (0, length))


class Packing:
    """Writes an observation as bytes that are equal only for equal observations, and reads it back.

    The parts of a `Tuple` or a `Dict` lie end to end, and text follows its length.
    """

    def __init__(self, space: spaces.Space, floats: bool = False) -> None:
        self.space = space
        self._parts: dict[str | int, Packing] = {}
        self._dtype: np.dtype | None = None  # if it holds numbers
        if isinstance(space, spaces.Tuple | spaces.Dict) and space.spaces:
            keyed = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
            self._parts = {key: Packing(part, floats) for key, part in keyed}
        elif isinstance(space, _NUMBERS) and np.dtype(space.dtype).kind in "biu" + "f" * floats:
            self._dtype = np.dtype(space.dtype).newbyteorder("<")
        elif not is_text(space):
            raise not_discrete(space, "observation")

    def pack(self, obs: object) -> bytes:
        try:
            return self._packed(obs)
        except (AttributeError, TypeError, ValueError, LookupError, OverflowError):
            raise outside(self.space, "observation", obs) from None

    def _packed(self, obs: Any) -> bytes:
        if self._parts:
            if isinstance(self.space, spaces.Tuple) and len(obs) != len(self._parts):
                raise ValueError
            return b"".join([part._packed(obs[key]) for key, part in self._parts.items()])
        if self._dtype is None:
            text = obs.encode()
            return len(text).to_bytes(_LENGTH_BYTES, "little") + text
        given = np.asarray(obs)
        with np.errstate(invalid="ignore"):
            numbers = given.astype(self._dtype, copy=False)
        if self._dtype.kind == "f":  # which may stray past its bounds; −0 + 0 is 0
            return (numbers + 0).reshape(self.space.shape or ()).tobytes()
        is_exact = numbers is given or (numbers == given).all()
        if not (is_exact and self.space.contains(numbers)):
            raise ValueError
        return numbers.tobytes()

    def unpack(self, packed: io.BytesIO) -> object:
        if self._parts:
            pieces = {key: part.unpack(packed) for key, part in self._parts.items()}
            return pieces if isinstance(self.space, spaces.Dict) else tuple(pieces.values())
        if self._dtype is None:
            return packed.read(int.from_bytes(packed.read(_LENGTH_BYTES), "little")).decode()
        numbers = np.empty(self.space.shape or (), self._dtype)
        packed.readinto(numbers.data)
        return int(numbers) if isinstance(self.space, spaces.Discrete) else numbers


class HistoryEncoder(Encoder):
    """A row for each history met: the last k actions, and observations as `latest` numbers them.

    A history is a whole number of k digits. A digit is an observation with the action that led to
    it, or 0 for a step before the episode began.
    """

    grows, remembers, growing = True, True, ("history",)

    def __init__(self, k: object, latest: Encoder, actions: ActionEncoder) -> None:
        if latest.grows:
            raise RlsuiteError(
                "memory needs observations that can be listed; show the agent less of each, "
                "with a wrapper"
            )
        self.latest, self._actions = latest, actions
        self.n_actions, self.base = actions.n, 1 + latest.n * (actions.n + 1)
        longest = next(i for i in range(64) if self.base ** (i + 1) >= 2**63)
        if isinstance(k, bool) or not isinstance(k, int | np.integer) or not 0 <= k <= longest:
            raise RlsuiteError(
                f"memory is {k!r:.40}; with {latest.n:,} observations and {actions.n:,} "
                f"actions it must be a whole number from 0 to {longest}"
            )
        self.oldest_digit = self.base ** (int(k) - 1)
        self.n, self.count, self.history = _FIRST_ROWS, 0, np.zeros(_FIRST_ROWS, np.int64)
        self.scratch_asked = 0
        self.refresh(NOWHERE)

    @rule
    def extended(self, history: int, a: int, o: int) -> int:
        """After one more step. The first observation of an episode follows action −1."""
        return history % self.oldest_digit * self.base + 1 + o * (self.n_actions + 1) + a + 1

    @compiled
    def current(self, row: int, o: int) -> int:
        """The history in `row` if it ends with `o`, or else that of an episode that begins so."""
        if row >= 0 and (self.history[row] % self.base - 1) // (self.n_actions + 1) == o:
            return self.history[row]
        return self.extended(0, -1, o)

    @rule
    def _slot(self, history: int) -> int:
        rows = self.scratch_rows
        slot = history % 2_147_483_629 * 2_654_435_761 % len(rows)
        while rows[slot] != _FREE and self.history[rows[slot]] != history:
            slot = slot + 1 if slot + 1 < len(rows) else 0
        return slot

    @compiled
    def row_of(self, history: int) -> int:
        """One that has not been met gets the first spare row, and does not keep it."""
        row, self.scratch_asked = self.scratch_rows[self._slot(history)], history
        return self.count if row == _FREE else row

    @compiled
    def meet(self, history: int) -> int:
        slot = self._slot(history)
        if self.scratch_rows[slot] == _FREE:
            self.scratch_rows[slot], self.history[self.count] = self.count, history
            self.count += 1
        return self.scratch_rows[slot]

    @rule
    def read(self, x: Floats) -> int:
        return self.latest.read(x)

    @rule
    def start(self, seen: int, here: int, legal: Bools) -> int:
        return self.meet(self.current(here, seen))

    @rule
    def follow(self, s: int, a: int, seen: int, here: int, legal: Bools) -> int:
        return self.meet(self.extended(self.history[s], a, seen))

    @rule
    def is_crowded(self) -> bool:
        """It keeps one more row, for a history that is only asked about."""
        return self.count + _SPARE_ROWS >= self.n

    def make_room(self, agent: RowUser) -> None:
        most = min(MAX_OBSERVATIONS, MAX_TABLE_ENTRIES // self.n_actions)
        if self.n >= most:
            raise RlsuiteError(
                f"the agent has met {self.count:,} different histories, the limit for its tables; "
                "give it a shorter memory, or use latent-model"
            )
        self.n = min(2 * self.n, most)
        self.history = np.pad(self.history, (0, self.n - len(self.history)))
        self.refresh(NOWHERE)
        agent.resize(self.n)

    def refresh(self, here: int) -> None:
        if not 0 <= self.count < self.n == len(self.history):
            raise ValueError("its histories do not match its rows")
        self.scratch_rows = np.full(2 * self.n + 1, _FREE)
        met, self.count = self.count, 0
        for history in self.history[:met].tolist():
            self.meet(history)

    def index(self, obs: object) -> int:
        return self.latest.index(obs)

    def find(self, obs: object, here: int = NOWHERE) -> int:
        return self.row_of(self.current(here, self.latest.index(obs)))

    def enter(self, obs: object, agent: RowUser) -> int:
        return self._enter(self.current(agent.here, self.latest.index(obs)), agent)

    def enter_step(self, obs: object, a: int, next_obs: object, agent: RowUser) -> tuple[int, int]:
        s = self.enter(obs, agent)
        return s, self._enter(self.extended(self.history[s], a, self.latest.index(next_obs)), agent)

    def enter_log(
        self, distinct: Sequence[object], which: Ints, actions: Ints, begins: Bools, agent: RowUser
    ) -> Ints:
        observed = self.latest.enter_log(distinct, which, actions, begins, agent)
        rows, history, steps = [], 0, (begins, *np.split(observed, 2), actions)
        for is_first, o, o_next, a in zip(*(each.tolist() for each in steps), strict=True):
            before = self.extended(0, -1, o) if is_first else history
            history = self.extended(before, a, o_next)
            rows.append((self._enter(before, agent), self._enter(history, agent)))
            if self.is_crowded():
                self.make_room(agent)
        return np.transpose(rows).ravel()

    def _enter(self, history: int, agent: RowUser) -> int:
        if self.latest.warmup:
            return 0
        if self.count + 1 == self.n:  # the agent has acted and not observed
            self.make_room(agent)
        return self.meet(history)

    def element(self, row: int) -> tuple[tuple[object, object], ...]:
        """Pairs of an action and the next observation, oldest first. The first action is None."""
        history, steps = self.scratch_asked if row == self.count else int(self.history[row]), []
        while history:
            history, digit = divmod(history, self.base)
            o, a = divmod(digit - 1, self.n_actions + 1)
            steps.append((self._actions.element(a - 1) if a else None, self.latest.element(o)))
        return tuple(reversed(steps))

    def rows_in_use(self) -> int:
        return self.count

    def may_begin(self, row: int) -> bool:
        return not 0 < self.count == row

    def controller(self, agent: RowUser) -> "HistoryController":
        return HistoryController(self, self._actions, agent)

    def export(self, g: Graph, x: str) -> str:
        """Its memory is the digits of the history, which is looked for among those met."""
        powers = [self.base**i for i in range(64) if self.base**i <= self.oldest_digit][::-1]
        earlier, previous = g.recall(len(powers) - 1)
        seen = g("seen", "Mul", g.as_column("seen", self.latest.export(g, x)), self.n_actions + 1.0)
        digit = g("digit", "Add", g("digit", "Add", seen, previous), 1.0)
        digits = g.joined("history", earlier, digit)
        g.next_memory = g("recent", "Columns", digits, np.arange(1, len(powers)))
        met = 1.0 * (self.history[: self.count + 1, None] // powers % self.base)
        return g.row_among(digits, met, int(self.count))

    def reads_numbers(self) -> bool:
        return self.latest.reads_numbers()

    @property
    def warmup(self) -> int:
        return self.latest.warmup

    def watch(self, obs: object) -> None:
        self.latest.watch(obs)

    def fit_to_log(self, points: Floats | None) -> None:
        self.latest.fit_to_log(points)


class HistoryController:
    """A tabular agent with a memory, whose node is its history."""

    cost = 1

    def __init__(self, encoder: HistoryEncoder, actions: ActionEncoder, agent: RowUser) -> None:
        self.encoder, self._actions, self._agent = encoder, actions, agent

    def first(self, obs: object) -> int:
        return self.encoder.extended(0, -1, self.encoder.index(obs))

    def after(self, node: int, action: object, obs: object) -> int:
        return self.encoder.extended(node, self._actions.index(action), self.encoder.index(obs))

    def key(self, node: int) -> Hashable:
        return node

    def predict(self, node: int, mask: object = None) -> object:
        return self._agent.predict_in(self.encoder.row_of(node), mask)

    def action_probabilities(self, node: int, mask: object = None) -> Floats:
        return self._agent.probabilities_in(self.encoder.row_of(node), mask)
