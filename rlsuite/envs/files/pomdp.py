"""Reads Cassandra's .pomdp format: its preamble, and then its T, O and R statements."""

import contextlib
import dataclasses
import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rlsuite.arrays import Floats
from rlsuite.envs.files import blaming
from rlsuite.envs.files.wildcard_table import ANY, WildcardTable
from rlsuite.envs.world import TableWorld, world_of
from rlsuite.errors import unknown
from rlsuite.io.numbers import looks_like_number, parse_number
from rlsuite.io.source import Source
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP
from rlsuite.models.validation import SUM_TOLERANCE, check_start
from rlsuite.terminal import counted

LIMITS = {"state": 100_000, "action": 1_000, "observation": 100_000}
MAX_SUCCESSORS = 2_000_000  # of a belief; a search cannot pause while it goes through them
MAX_ENTRIES = 20_000_000  # in T and O together, or in R, once wildcards are spread out
_TABLES = ("T", "O", "R")
_STARTS = ("start", "start include", "start exclude")
_KEYWORDS = ("discount", "values", "states", "actions", "observations", *_STARTS)
_SIGNS = ("+", "-", "−")


class Statement(NamedTuple):
    """Line ends count as spaces, so each word keeps its own line."""

    keyword: str
    line: int
    words: list[str]
    lines: list[int]


def read(source: Source) -> type[TableWorld]:
    declared: dict[str, Statement] = {}
    discounts, tables = [], None
    for statement in _statements(source):
        keyword, line = statement.keyword.lower(), statement.line
        if keyword.upper() in _TABLES:
            tables = tables or _PomdpTables(source, declared, line)
            tables.add(statement)
        elif keyword not in _KEYWORDS:
            fault = unknown("keyword", statement.keyword[:40], _KEYWORDS + _TABLES)
            raise source.error(fault, line)
        elif (keyword := keyword.split()[0]) == "discount":
            discounts.append(statement)
        elif earlier := declared.get(keyword):
            if (earlier.keyword, earlier.words) != (statement.keyword, statement.words):
                cause = f"{keyword}: is already given on line {earlier.line}; keep one"
                raise source.error(cause, line)
        else:
            declared[keyword] = statement
    tables = tables or _PomdpTables(source, declared, None)
    mdp = tables.model(_discount(source, discounts))
    # A world that never ends is given hundreds of steps, until γᵗ is below 10⁻⁴.
    steps = math.log(1e-4) / math.log(min(max(mdp.gamma, 0.5), 0.9999))
    return world_of(mdp, None if mdp.terminated.any() else 100 * math.ceil(steps / 100))


def _statements(source: Source) -> Iterator[Statement]:
    keyword, first_line, words, lines = "", 1, list[str](), list[int]()
    for line, text in enumerate(source.stream(), 1):
        for after_colon, part in enumerate(text.partition("#")[0].split(":")):
            # A word before a colon is a keyword, unless it is a field, as an action named R is.
            found = part.split()
            if after_colon and (not words or (len(keyword) == 1 and _ends_in_field(words))):
                found.insert(0, ":")
            elif after_colon:
                is_two_words = len(words) > 1 and words[-2].lower() == "start" and lines[-2] == line
                end = len(words) - 1 - is_two_words
                if keyword or end:
                    yield _checked(source, Statement(keyword, first_line, words[:end], lines[:end]))
                keyword, first_line, words, lines = " ".join(words[end:]), line, [], []
            words += found
            lines += [line] * len(found)
    if keyword or words:
        yield _checked(source, Statement(keyword, first_line, words, lines))


def _ends_in_field(words: list[str]) -> bool:
    return len(words) == 1 or ":" in words[-2:]


def _checked(source: Source, statement: Statement) -> Statement:
    if not statement.keyword:
        cause = f"{statement.words[0]!r:.40} is in no statement; start a comment with #"
        raise source.error(f"{cause}, and put a colon after a keyword", statement.lines[0])
    return statement


def _numbers(source: Source, given: Statement) -> tuple[list[float], list[int]]:
    """Its words as numbers, and the line of each. A sign may stand apart from its number."""
    with contextlib.suppress(ValueError):  # most are plain, and far quicker to read so
        if all(map(math.isfinite, values := [*map(float, given.words)])):
            return values, given.lines
    values, lines, words = [], [], zip(given.words, given.lines, strict=True)
    for word, line in words:
        word += next(words, ("",))[0] if word in _SIGNS else ""
        try:
            values.append(parse_number(word))
        except ValueError as error:
            fix = error if looks_like_number(word) else "write one, or start a comment with #"
            raise source.error(f"{word!r:.40} stands where a number should; {fix}", line) from None
        lines.append(line)
    return values, lines


def _discount(source: Source, given: list[Statement]) -> float:
    """As elsewhere in the format, a later line overrides an earlier."""
    found = []
    for statement in given:
        values, _ = _numbers(source, statement)
        if len(values) != 1 or not 0 <= values[0] <= 1:
            raise source.error("the discount must be one number, from 0 to 1", statement.line)
        found += values
    if not found:
        source.warn("it has no discount: line, so the discount is 0.99 unless you give gamma")
    elif len(set(found)) > 1:
        source.warn(f"the discount {found[-1]:g} overrides an earlier one", given[-1].line)
    return found[-1] if found else 0.99


def _is_index(word: str, size: float = math.inf) -> bool:
    return word.isascii() and word.isdigit() and len(word) < 100 and int(word) < size


class Axis:
    """The states, the actions or the observations. They are declared by a count or by names."""

    def __init__(self, source: Source, kind: str, declared: Statement) -> None:
        self._source, self.kind, words = source, kind, declared.words
        is_count = len(words) == 1 and looks_like_number(words[0])
        if not words or (is_count and not (_is_index(words[0]) and int(words[0]))):
            raise source.error(f"{kind}s needs a count above 0, or their names", declared.line)
        self.names = [] if is_count else words
        self.size = len(self.names) or int(words[0])
        _check_limit(source, self.size, f"{kind}s", LIMITS[kind], declared.line)
        self._numbers = {name: i for i, name in enumerate(self.names)}
        for name, count in Counter(self.names).items():
            if count > 1 or name in ("*", ":"):
                cause = f"{count} {kind}s are named {name!r}" if count > 1 else f"{name} is no name"
                raise source.error(f"{cause}; give each its own", declared.lines[words.index(name)])

    def index(self, word: str, line: int) -> int:
        if word in self._numbers:
            return self._numbers[word]
        if _is_index(word, self.size):
            return int(word)
        advice = f"give a name from {self.kind}s:, or " * bool(self.names)
        advice += f"give a number from 0 to {self.size - 1}"
        raise self._source.error(unknown(self.kind, word[:40], self.names, advice), line)

    def name(self, i: int) -> str:
        return self.names[i] if self.names else str(i)


def _check_limit(source: Source, count: int, of: str, limit: int, line: int | None = None) -> None:
    if count > limit:
        cause = f"it has {count:,} {of}, and the limit is {limit:,}"
        raise source.error(f"{cause}; make the world smaller or sparser", line)


def _start(source: Source, states: Axis, given: Statement | None) -> Floats:
    n = states.size
    if given is None or [word.lower() for word in given.words] == ["uniform"]:
        return np.full(n, 1 / n)
    keyword, words = given.keyword.lower(), given.words
    is_numbers = all(map(looks_like_number, words)) and not {*states.names} >= {*words}
    if keyword == "start" and is_numbers and not (len(words) == 1 and _is_index(words[0], n)):
        if len(words) != n:
            cause = f"start has {len(words):,} probabilities for {n:,} states; give one for each"
            raise source.error(f"{cause}, or list states after start include:", given.line)
        probabilities, _ = _numbers(source, given)
        with blaming(source, given.line):
            return check_start(probabilities, n)
    listed = np.isin(np.arange(n), [*map(states.index, words, given.lines)])
    chosen = ~listed if keyword == "start exclude" else listed
    if not chosen.any():
        raise source.error("this leaves no state to start in; allow one", given.line)
    return chosen / chosen.sum()


def _drop_spare_colon(statement: Statement, axes: tuple[Axis, ...]) -> None:
    """Some programs write a colon before the numbers. It is spare if no field can follow it."""
    words, given = statement.words, statement.words.count(":")
    colon = 2 * given - 1
    if 0 < given <= len(axes) and words[colon : colon + 1] == [":"]:
        after, sizes = words[colon + 1 :], [axis.size for axis in axes[given:]]
        count = len(after) - sum(map(after.count, _SIGNS))
        is_table = count == math.prod(sizes) and 1 + math.prod(sizes[1:]) not in (count, len(after))
        is_shorthand = len(after) == 1 and after[0].lower() in ("uniform", "identity", "reset")
        if not sizes or is_table or is_shorthand:
            del words[colon], statement.lines[colon]


class _PomdpTables:
    def __init__(self, source: Source, declared: dict[str, Statement], line: int | None) -> None:
        """`line` is where the tables begin."""
        self.source, self.declared = source, declared
        for kind in LIMITS:
            if f"{kind}s" not in declared:
                raise source.error(f"{kind}s: is missing; declare it before any T:, O: or R:", line)
        s, a, o = (Axis(source, kind, declared[f"{kind}s"]) for kind in LIMITS)
        self.states, self.actions, self.observations = s, a, o
        pairs = "pairs of an action and an observation"
        _check_limit(source, a.size * o.size, pairs, MAX_SUCCESSORS)
        _check_limit(source, a.size * s.size, "rows in T", MAX_ENTRIES)
        self.axes = {"T": (a, s, s), "O": (a, s, o), "R": (a, s, s, o)}
        self.tables = {k: WildcardTable(*(x.size for x in axes)) for k, axes in self.axes.items()}

    def add(self, statement: Statement) -> None:
        """The fields that it gives are followed by a number for each cell that they leave open."""
        keyword, line, words, lines = statement
        _drop_spare_colon(statement, self.axes[name := keyword.upper()])
        axes, given = self.axes[name], words.count(":") + 1
        fields, first = words[: 2 * given : 2], 2 * given - 1
        if len(words) < first or ":" in fields + words[first:] or not 0 <= len(axes) - given <= 2:
            form = " : ".join(axis.kind for axis in axes)
            cause = f"{name}: takes {form} and a number, or one or two fields fewer and a table"
            raise self.source.error(cause, line)
        index = [
            ANY if word == "*" else axis.index(word, at)
            for word, at, axis in zip(fields, lines[::2], axes, strict=False)
        ]
        self._fill(index, Statement(name, line, words[first:], lines[first:]))
        size = self.tables["T"].size + self.tables["O"].size
        _check_limit(self.source, size, "entries in T and O", MAX_ENTRIES, line)

    def _fill(self, index: list[int | None], rest: Statement) -> None:
        name, line = rest.keyword, rest.line
        table, open_axes = self.tables[name], self.axes[name][len(index) :]
        sizes = [axis.size for axis in open_axes]
        first_cell, every_cell = index + [0] * len(sizes), index + [ANY] * len(sizes)
        word = rest.words[0].lower() if name != "R" and sizes and len(rest.words) == 1 else None
        if word == "uniform":
            return table.add(every_cell, [1 / sizes[-1]], [line])
        if word == "identity" and sizes == [n := sizes[0], n]:
            table.add(every_cell, [0.0], [line])
            return table.add(first_cell, [1.0] * n, [line] * n, step=n + 1)
        if word == "reset" and name == "T" and len(sizes) == 1:
            return table.add(first_cell, self._start().tolist(), [line] * sizes[0])
        values, lines = _numbers(self.source, rest)
        if len(values) != math.prod(sizes):
            each = " and ".join(axis.kind for axis in open_axes)
            wanted = f"{math.prod(sizes):,}, one for each {each}" if sizes else "1"
            cause = f"this {name}: has {counted(len(values), 'number')}; it needs {wanted}"
            raise self.source.error(cause, line)
        for value, at in zip(values, lines, strict=True) if name != "R" else ():
            if not 0 <= value <= 1 + SUM_TOLERANCE:
                raise self.source.error(f"a probability is {value:g}; it must be from 0 to 1", at)
        table.add(first_cell, values, lines)

    def _start(self) -> Floats:
        return _start(self.source, self.states, self.declared.get("start"))

    def _sign(self) -> float:
        values = self.declared.get("values", Statement("values", 0, ["reward"], []))
        meaning = " ".join(values.words).lower()
        if meaning not in ("reward", "rewards", "cost", "costs"):
            cause = f"values is {meaning!r:.40}; write reward or cost"
            raise self.source.error(cause, values.line)
        return -1.0 if meaning.startswith("cost") else 1.0

    def _distributions(self, name: str) -> sparse.csr_array:
        """T or O, with a row for each action and state, which must sum to 1."""
        table, (actions, states, last) = self.tables[name], self.axes[name]
        matrix = table.matrix()
        totals = matrix.sum(axis=1)
        if (wrong := abs(totals - 1) > SUM_TOLERANCE).any():
            i = int(wrong.argmax())
            action, state = divmod(i, states.size)
            which = f"{name}: {actions.name(action)} : {states.name(state)}"
            if not totals[i]:
                raise self.source.error(f"nothing gives the probabilities of {which}; add them")
            cause = f"the probabilities of {which} sum to {totals[i]:.7g}; they must sum to 1"
            raise self.source.error(cause, table.last_line(action, state, np.arange(last.size)))
        return matrix

    def model(self, gamma: float) -> MDP:
        S, A, sign, rewards = self.states.size, self.actions.size, self._sign(), self.tables["R"]
        moves, emissions = self._distributions("T").tocoo(), self._distributions("O")
        a, s = np.divmod(moves.row, S)
        mdp = MDP.from_outcomes(
            S,
            A,
            state=s,
            action=a,
            next_state=moves.col,
            probability=moves.data,
            reward=0.0,
            start=self._start(),
            gamma=gamma,
            state_names=self.states.names or None,
            action_names=self.actions.names or None,
        )
        pomdp = POMDP.from_mdp(mdp, emissions, observation_names=self.observations.names or None)

        s, a = np.divmod(pomdp.row_of_outcome, A)
        paid, reward = None, sign * rewards.at(a, s, mdp.next_state, 0) + 0.0
        pays = reward != 0
        if rewards.gives(axis=3):
            _check_limit(self.source, pomdp.joint_offsets[-1], "entries in R", MAX_ENTRIES)
            joint = pomdp.joint()
            i = joint.row
            by_observation = sign * rewards.at(a[i], s[i], mdp.next_state[i], joint.col) + 0.0
            if (by_observation != reward[i]).any():
                paid, pays = by_observation, np.bincount(i, abs(by_observation)) > 0
                reward = np.bincount(i, joint.data * paid).astype(np.float64)
        # A state that nothing leaves, and that pays nothing, is how the format says "the end".
        ends = ~(np.bincount(s, (mdp.next_state != s) | pays) > 0)[mdp.next_state]
        hidden = dataclasses.replace(pomdp.observation_model, rewards=paid)
        return dataclasses.replace(mdp, reward=reward, terminated=ends, observation=hidden)
