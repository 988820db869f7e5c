"""Reads Cassandra's .pomdp format: its preamble, and then its T, O and R statements."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from rlsuite.arrays import Floats, Ints
from rlsuite.envs.files.pomdp_syntax import (
    KEYWORDS,
    SIGNS,
    Axis,
    Preamble,
    Statement,
    discount,
    numbers,
    statements,
)
from rlsuite.envs.world import TableWorld, world_of
from rlsuite.errors import unknown
from rlsuite.io.source import Source
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP
from rlsuite.models.validation import SUM_TOLERANCE

MAX_ENTRIES = 20_000_000  # in T and O together, or in R, once wildcards are spread out
_TABLES = ("T", "O", "R")
_SHORTHANDS = ("uniform", "identity", "reset")
ANY = None
_AT_ONCE = 100_000
_Pattern = tuple[bool, ...]  # for each axis, whether an entry gives it or has a wildcard


def read(source: Source) -> type[TableWorld]:
    declared: dict[str, Statement] = {}
    discounts, tables = [], None
    for statement in statements(source):
        keyword = statement.keyword.lower()
        if keyword.upper() in _TABLES:
            tables = tables or _PomdpTables(source, Preamble(source, declared, statement.line))
            tables.add(statement)
            continue
        if keyword not in KEYWORDS:
            fault = unknown("keyword", statement.keyword[:40], KEYWORDS + _TABLES)
            raise source.error(fault, statement.line)
        keyword = keyword.split()[0]
        if keyword == "discount":
            discounts.append(statement)
            continue
        if earlier := declared.get(keyword):
            if (earlier.keyword, earlier.words) == (statement.keyword, statement.words):
                continue
            cause = f"{keyword}: is already given on line {earlier.line}; keep one"
            raise source.error(cause, statement.line)
        if tables and keyword != "start":
            raise source.error(f"move {keyword}: up, before any T:, O: or R:", statement.line)
        declared[keyword] = statement
        if tables:
            tables.preamble.start = tables.preamble.start_from(statement)
    tables = tables or _PomdpTables(source, Preamble(source, declared, None))
    mdp = tables.model(discount(source, discounts))
    return world_of(mdp, None if mdp.terminated.any() else _time_limit(mdp.gamma))


def _time_limit(gamma: float) -> int:
    """For a world that never ends: hundreds of steps, until γᵗ is below 10⁻⁴."""
    steps = math.log(1e-4) / math.log(min(max(gamma, 0.5), 0.9999))
    return 100 * math.ceil(steps / 100)


def _without_spare_colon(statement: Statement, axes: tuple[Axis, ...]) -> Statement:
    """Some programs write a colon before the numbers. It is spare if no field can follow it."""
    words, lines, given = statement.words, statement.lines, statement.words.count(":")
    colon = 2 * given - 1
    if not 0 < given <= len(axes) or words[colon : colon + 1] != [":"]:
        return statement
    after, sizes = words[colon + 1 :], [axis.size for axis in axes[given:]]
    count = len(after) - sum(map(after.count, SIGNS))
    is_table = count == math.prod(sizes) and 1 + math.prod(sizes[1:]) not in (count, len(after))
    if not sizes or is_table or (len(after) == 1 and after[0].lower() in _SHORTHANDS):
        return statement._replace(
            words=words[:colon] + after, lines=lines[:colon] + lines[colon + 1 :]
        )
    return statement


class _PomdpTables:
    def __init__(self, source: Source, preamble: Preamble) -> None:
        self.source, self.preamble = source, preamble
        s, a, o = preamble.states, preamble.actions, preamble.observations
        self.axes = {"T": (a, s, s), "O": (a, s, o), "R": (a, s, s, o)}
        self.entries = {k: Entries(*(x.size for x in axes)) for k, axes in self.axes.items()}
        self._check_size("T", a.size * s.size, None)

    def add(self, statement: Statement) -> None:
        """The fields that it gives are followed by a number for each cell that they leave open."""
        name = statement.keyword.upper()
        _, _, words, lines = _without_spare_colon(statement, self.axes[name])
        axes, given = self.axes[name], words.count(":") + 1
        fields, first = words[: 2 * given : 2], 2 * given - 1
        least = len(axes) - 2
        if len(words) < first or ":" in fields + words[first:] or not least <= given <= len(axes):
            form = " : ".join(axis.kind for axis in axes)
            cause = f"{name}: takes {form} and a number, or one or two fields fewer and a table"
            raise self.source.error(cause, statement.line)
        index = [
            ANY if word == "*" else axis.index(word, line)
            for word, line, axis in zip(fields, lines[::2], axes, strict=False)
        ]
        rest = statement._replace(words=words[first:], lines=lines[first:])
        for cells, values, line in self._cells(name, axes[given:], rest):
            self.entries[name].add([*index, *cells], values, line)
        size = self.entries["T"].size + self.entries["O"].size
        self._check_size("T and O", size, statement.line)

    def _cells(self, name: str, open_axes: tuple[Axis, ...], rest: Statement) -> list[tuple]:
        sizes, line = [axis.size for axis in open_axes], rest.line
        word = rest.words[0].lower() if name != "R" and sizes and len(rest.words) == 1 else None
        if word == "uniform":
            return [([ANY] * len(sizes), 1 / sizes[-1], line)]
        if word == "identity" and len(sizes) == 2 and sizes[0] == sizes[1]:
            same = np.arange(sizes[0])
            return [([ANY, ANY], 0.0, line), ([same, same], np.ones(len(same)), line)]
        if word == "reset" and name == "T" and len(sizes) == 1:
            return [([np.arange(sizes[0])], self.preamble.start, line)]
        values, lines = numbers(self.source, rest)
        if len(values) != math.prod(sizes):
            each = " and ".join(axis.kind for axis in open_axes)
            wanted = f"{math.prod(sizes):,}, one for each {each}" if sizes else "1"
            cause = f"this {name}: has {len(values):,} numbers; it needs {wanted}"
            raise self.source.error(cause, line)
        for value, at in zip(values, lines, strict=True) if name != "R" else ():
            if not 0 <= value <= 1 + SUM_TOLERANCE:
                raise self.source.error(f"a probability is {value:g}; it must be from 0 to 1", at)
        if not sizes:
            return [([], values[0], line)]
        rows, columns = np.reshape(values, (-1, sizes[-1])), np.arange(sizes[-1])
        return [
            ([i, columns][-len(sizes) :], row, lines[i * len(row)]) for i, row in enumerate(rows)
        ]

    def _check_size(self, name: str, size: int, line: int | None) -> None:
        if size > MAX_ENTRIES:
            cause = f"{name} would have {size:,} entries, and the limit is {MAX_ENTRIES:,}"
            raise self.source.error(f"{cause}; make the world smaller or sparser", line)

    def _distributions(self, name: str) -> sparse.csr_array:
        """T or O, with a row for each action and state, which must sum to 1."""
        entries, (actions, states, last) = self.entries[name], self.axes[name]
        matrix = entries.matrix()
        totals = matrix.sum(axis=1)
        if (wrong := abs(totals - 1) > SUM_TOLERANCE).any():
            i = int(wrong.argmax())
            action, state = divmod(i, states.size)
            which = f"{name}: {actions.name(action)} : {states.name(state)}"
            if not totals[i]:
                raise self.source.error(f"nothing gives the probabilities of {which}; add them")
            _, lines = entries.at(*np.broadcast_arrays(action, state, np.arange(last.size)))
            cause = f"the probabilities of {which} sum to {totals[i]:.7g}; they must sum to 1"
            raise self.source.error(cause, lines.max())
        return matrix

    def model(self, gamma: float) -> MDP:
        declared, rewards = self.preamble, self.entries["R"]
        S, A = declared.states.size, declared.actions.size
        moves, emissions = self._distributions("T").tocoo(), self._distributions("O")
        a, s = np.divmod(moves.row, S)
        if rewards.gives(3):
            size = np.diff(emissions.indptr)[a * S + moves.col].sum()
            self._check_size("R, which depends on the observation,", size, None)
        mdp = MDP.from_outcomes(
            S,
            A,
            state=s,
            action=a,
            next_state=moves.col,
            probability=moves.data,
            reward=0.0,
            start=declared.start,
            gamma=gamma,
            state_names=declared.states.names,
            action_names=declared.actions.names,
        )
        pomdp = POMDP.from_mdp(mdp, emissions, observation_names=declared.observations.names)

        s, a = np.divmod(pomdp.row_of_outcome, A)
        paid, reward = None, declared.sign * rewards.at(a, s, mdp.next_state, np.array(0))[0] + 0.0
        if rewards.gives(3):
            joint = pomdp.joint()
            i = joint.row
            by_observation = declared.sign * rewards.at(a[i], s[i], mdp.next_state[i], joint.col)[0]
            if (by_observation != reward[i]).any():
                paid = by_observation + 0.0
                reward = np.bincount(i, joint.data * paid).astype(np.float64)
        # A state that nothing leaves, and that pays nothing, is how the format says "the end".
        pays = reward != 0 if paid is None else np.bincount(i, abs(paid)) > 0
        is_live = np.bincount(s, (mdp.next_state != s) | pays) > 0
        ends = ~is_live[mdp.next_state]
        hidden = dataclasses.replace(pomdp.observation_model, rewards=paid)
        return dataclasses.replace(mdp, reward=reward, terminated=ends, observation=hidden)


class Entries:
    """A table given by entries that may hold wildcards, where a later one overrides an earlier.

    Wildcards are never spread out, except to list the cells that are not zero.
    """

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self.size = 0  # the cells that its entries have given, counting repeats but not `* 0`
        self._strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        self._given: dict[_Pattern, list[tuple]] = defaultdict(list)
        self._lines: list[int] = []

    def add(self, index: Sequence[int | Ints | None], value: float | Floats, line: int) -> None:
        """Each part of `index` is a number, ANY, or like `value` an array."""
        pattern = tuple(part is not ANY for part in index)
        key = sum(
            i * stride for i, stride in zip(index, self._strides, strict=True) if i is not ANY
        )
        self._given[pattern].append((key, value, len(self._lines)))
        self._lines.append(line)
        if isinstance(value, float):
            self.size += self._spread(pattern) if value else 1
        else:
            self.size += len(value) + int(np.count_nonzero(value)) * (self._spread(pattern) - 1)

    def _spread(self, pattern: _Pattern) -> int:
        return math.prod(n for n, is_given in zip(self.shape, pattern, strict=True) if not is_given)

    def gives(self, axis: int) -> bool:
        """Whether any entry has more than a wildcard there."""
        return any(pattern[axis] for pattern in self._given)

    @cached_property
    def _latest(self) -> dict[_Pattern, tuple[Ints, Floats, Ints]]:
        """For each pattern: its sorted keys, and the value and number of each one's last entry."""
        latest = {}
        for pattern, entries in self._given.items():
            singles = [entry for entry in entries if isinstance(entry[1], float)]
            blocks: list = [np.broadcast_arrays(*e) for e in entries if not isinstance(e[1], float)]
            blocks += [list(zip(*singles, strict=True))] if singles else []
            keys, values, order = map(np.concatenate, zip(*blocks, strict=True))
            by_key = np.lexsort((order, keys))
            last = by_key[np.append(np.diff(keys[by_key]) > 0, True)]
            latest[pattern] = keys[last], values[last], order[last]
        return latest

    def at(self, *cells: Ints) -> tuple[Floats, Ints]:
        """The value in each cell, and the line that gave it. Both are 0 where none did."""
        found, newest = np.zeros(len(cells[0])), np.full(len(cells[0]), -1)
        for pattern, (keys, values, order) in self._latest.items():
            wanted = np.zeros(len(found), np.int64)
            for part, stride, is_given in zip(cells, self._strides, pattern, strict=True):
                wanted += np.asarray(part, np.int64) * (stride * is_given)
            i = keys.searchsorted(wanted).clip(max=len(keys) - 1)
            is_newer = (keys[i] == wanted) & (order[i] > newest)
            found[is_newer], newest[is_newer] = values[i[is_newer]], order[i[is_newer]]
        return found, np.array([*self._lines, 0])[newest]

    def matrix(self) -> sparse.csr_array:
        """The cells that are not zero, with a column for each place on the last axis."""
        candidates = [np.zeros(0, np.int64)]
        for pattern, (keys, values, _) in self._latest.items():
            keys = keys[values != 0]
            for n, stride, is_given in zip(self.shape, self._strides, pattern, strict=True):
                keys = keys if is_given else np.add.outer(keys, np.arange(n) * stride).ravel()
            candidates.append(keys)
        keys = np.sort(np.concatenate(candidates), kind="stable")  # which merges sorted runs
        keys = keys[np.diff(keys, prepend=-1) > 0]
        pieces = np.array_split(keys, 1 + len(keys) // _AT_ONCE)
        values = np.concatenate([self.at(*np.unravel_index(p, self.shape))[0] for p in pieces])
        height, width = math.prod(self.shape[:-1]), self.shape[-1]
        offsets = keys.searchsorted(np.arange(height + 1) * width).astype(np.int32)
        matrix = sparse.csr_array(
            (values, (keys % width).astype(np.int32), offsets), (height, width)
        )
        matrix.eliminate_zeros()
        return matrix
