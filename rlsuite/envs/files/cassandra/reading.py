"""Reads a .pomdp file: its preamble, and then its T, O and R statements."""

import dataclasses
import math
from typing import Any

import numpy as np
from scipy import sparse

from rlsuite.arrays import Floats, Ints
from rlsuite.envs.files.cassandra.entries import ANY, Entries
from rlsuite.envs.files.cassandra.preamble import KEYWORDS, Axis, Preamble, number
from rlsuite.envs.files.cassandra.statements import Statement, statements
from rlsuite.envs.world import TableWorld, world_of
from rlsuite.errors import unknown
from rlsuite.mdp.model import MDP
from rlsuite.mdp.validation import SUM_TOLERANCE
from rlsuite.pomdp.model import POMDP
from rlsuite.reading.source import Source

MAX_ENTRIES = 20_000_000  # in one table, once its wildcards are spread out
_TABLES = ("T", "O", "R")


def read(source: Source) -> type[TableWorld]:
    declared: dict[str, Statement] = {}
    tables = None
    for statement in statements(source):
        keyword = statement.keyword.lower()
        if keyword.upper() in _TABLES:
            tables = tables or _Tables(source, Preamble(source, declared, statement.line))
            tables.add(statement)
            continue
        if keyword not in KEYWORDS:
            fault = unknown("keyword", statement.keyword[:40], KEYWORDS + _TABLES)
            raise source.error(fault, statement.line)
        keyword = keyword.split()[0]
        if keyword in declared:
            cause = f"{keyword}: is already given on line {declared[keyword].line}; keep one"
            raise source.error(cause, statement.line)
        if tables and keyword != "start":
            raise source.error(f"move {keyword}: up, before any T:, O: or R:", statement.line)
        declared[keyword] = statement
        if tables:
            tables.preamble.start = tables.preamble.start_from(statement)
    pomdp = (tables or _Tables(source, Preamble(source, declared, None))).model()
    return world_of(pomdp, None if pomdp.terminated.any() else _time_limit(pomdp.gamma))


def _time_limit(gamma: float) -> int:
    """For a world that never ends: hundreds of steps, until γᵗ is below 10⁻⁴."""
    steps = math.log(1e-4) / math.log(min(max(gamma, 0.5), 0.9999))
    return 100 * math.ceil(steps / 100)


class _Tables:
    def __init__(self, source: Source, preamble: Preamble) -> None:
        self.source, self.preamble = source, preamble
        s, a, o = preamble.states, preamble.actions, preamble.observations
        self.axes = {"T": (a, s, s), "O": (a, s, o), "R": (a, s, s, o)}
        self.entries = {k: Entries(*(x.size for x in axes)) for k, axes in self.axes.items()}
        self._check_size("T", a.size * s.size, None)

    def add(self, statement: Statement) -> None:
        """The fields that it gives are followed by a number for each cell that they leave open."""
        name, words, lines = statement.keyword.upper(), statement.words, statement.lines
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
        if name != "R":
            self._check_size(name, self.entries[name].size, statement.line)

    def _cells(self, name: str, open_axes: tuple[Axis, ...], rest: Statement) -> list[Any]:
        sizes, line = [axis.size for axis in open_axes], rest.line
        word = rest.words[0].lower() if name != "R" and sizes and len(rest.words) == 1 else None
        if word == "uniform":
            return [([ANY] * len(sizes), 1 / sizes[-1], line)]
        if word == "identity" and len(sizes) == 2 and sizes[0] == sizes[1]:
            same = np.arange(sizes[0])
            return [([ANY, ANY], 0.0, line), ([same, same], np.ones(len(same)), line)]
        if word == "reset" and name == "T" and len(sizes) == 1:
            return [([np.arange(sizes[0])], self.preamble.start, line)]
        values = [number(self.source, *each) for each in zip(rest.words, rest.lines, strict=True)]
        if len(values) != math.prod(sizes):
            each = " and ".join(axis.kind for axis in open_axes)
            wanted = f"{math.prod(sizes):,}, one for each {each}" if sizes else "1"
            cause = f"this {name}: has {len(values):,} numbers; it needs {wanted}"
            raise self.source.error(cause, line)
        for value, at in zip(values, rest.lines, strict=True) if name != "R" else ():
            if not 0 <= value <= 1 + SUM_TOLERANCE:
                raise self.source.error(f"a probability is {value:g}; it must be from 0 to 1", at)
        if not sizes:
            return [([], values[0], line)]
        rows, columns = np.reshape(values, (-1, sizes[-1])), np.arange(sizes[-1])
        return [
            ([i, columns][-len(sizes) :], row, rest.lines[i * len(row)])
            for i, row in enumerate(rows)
        ]

    def _check_size(self, name: str, size: int, line: int | None) -> None:
        if size > MAX_ENTRIES:
            cause = f"{name} would have {size:,} entries, and the limit is {MAX_ENTRIES:,}"
            raise self.source.error(f"{cause}; make the world smaller or sparser", line)

    def _distributions(self, name: str) -> tuple[Ints, Ints, Ints, Floats]:
        """T's or O's entries. Each row must sum to 1."""
        (a, s, last), chance, lines = self.entries[name].nonzero()
        actions, states, _ = self.axes[name]
        row = a * states.size + s
        totals = np.bincount(row, chance, actions.size * states.size)
        if (wrong := abs(totals - 1) > SUM_TOLERANCE).any():
            i = int(wrong.argmax())
            action, state = divmod(i, states.size)
            which = f"{name}: {actions.name(action)} : {states.name(state)}"
            if not totals[i]:
                raise self.source.error(f"nothing gives the probabilities of {which}; add them")
            cause = f"the probabilities of {which} sum to {totals[i]:.7g}; they must sum to 1"
            raise self.source.error(cause, lines[row == i].max())
        return a, s, last, chance

    def model(self) -> POMDP:
        declared, rewards = self.preamble, self.entries["R"]
        S, A = declared.states.size, declared.actions.size
        a, s, s_next, probability = self._distributions("T")
        cause, into, o, chance = self._distributions("O")
        shape = A * S, declared.observations.size
        mdp = MDP.from_outcomes(
            S,
            A,
            state=s,
            action=a,
            next_state=s_next,
            probability=probability,
            reward=0.0,
            start=declared.start,
            gamma=declared.gamma,
            state_names=declared.states.names,
            action_names=declared.actions.names,
        )
        emissions = sparse.coo_array((chance, (cause * S + into, o)), shape)
        pomdp = POMDP.from_mdp(mdp, emissions, observation_names=declared.observations.names)

        s, a = np.divmod(pomdp.row_of_outcome, A)
        paid, reward = None, declared.sign * rewards.at(a, s, mdp.next_state, 0)[0] + 0.0
        if rewards.gives(3):
            self._check_size("R", pomdp.joint_offsets[-1], None)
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
        return dataclasses.replace(pomdp, reward=reward, terminated=ends, _observed_rewards=paid)
