"""Writes a finite world as a file that reads back as the same model."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence

import gymnasium as gym
import numpy as np
from scipy import sparse

from rlsuite.arrays import rows_of_entries
from rlsuite.envs.description import WorldDescription, describe
from rlsuite.envs.files import MAX_TABLE_MB
from rlsuite.envs.files.table import REQUIRED
from rlsuite.envs.reachability import as_stated
from rlsuite.errors import RlsuiteError
from rlsuite.io import names
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP

_SHORTEST_LINE = len("T: 0 : 0 : 0 1.0\n")
_RESERVED = re.compile(
    r"discount|values|states|actions|observations|[TOR]|uniform|identity|reward|cost"
    r"|start|include|exclude|reset"
)
_SHORTEST_ROW = len("0,0,0,1,0,true\n")


def file_of(env: gym.Env, gamma: float | None, suffix: str | None) -> bytes:
    """With no suffix, a table or, if the world hides its state, Cassandra's format."""
    is_hidden = describe(env).pomdp is not None
    if suffix == ".pomdp" or (suffix is None and is_hidden):
        if not is_hidden:
            raise RlsuiteError("a .pomdp file is for a world that hides its state; write a .csv")
        return text_of(POMDP.from_env(env, gamma))
    return table_of(env, gamma, "\t" if suffix == ".tsv" else ",")


def table_of(env: gym.Env, gamma: float | None = None, separator: str = ",") -> bytes:
    """The file's contents, in UTF-8."""
    _refuse_what_is_lost(describe(env))
    mdp = as_stated(MDP.from_env(env, gamma))
    too_large = RlsuiteError(
        f"a table of this world's {len(mdp.next_state):,} outcomes would be over "
        f"{MAX_TABLE_MB} MB, too large to read back; export a smaller world"
    )
    if len(mdp.next_state) * _SHORTEST_ROW > MAX_TABLE_MB * 10**6:
        raise too_large
    text = io.StringIO()
    limit = env.spec.max_episode_steps if env.spec else None
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(_rows(mdp, limit))
    if len(content := text.getvalue().encode()) > MAX_TABLE_MB * 10**6:
        raise too_large
    return content


def _refuse_what_is_lost(world: WorldDescription) -> None:
    if world.changes:
        raise RlsuiteError("a table cannot hold a world that changes over time; export another")
    if world.pomdp:
        raise RlsuiteError("a table cannot hold states that look alike; write a .pomdp file")
    if world.own_model and world.own_model.observation is not None:
        raise RlsuiteError(
            "a table cannot hold observations; export without that setting, "
            "and give it again when you use the table"
        )
    if world.features is not None:
        warnings.warn("the table holds this world's MDP, but not its features", stacklevel=3)


def _rows(mdp: MDP, limit: int | None) -> Iterator[tuple[object, ...]]:
    states = _written("state", mdp.name_of_state, mdp.n_states)
    actions = _written("action", mdp.name_of_action, mdp.n_actions)
    if list(names.numbered(states)) != list(states):
        raise RlsuiteError("states named 0, 1, 2… in another order would read back renumbered")
    starts = np.flatnonzero(mdp.start)
    settings = {
        "gamma": [mdp.gamma],
        "max_episode_steps": [limit] if limit else [],
        "actions": actions.tolist(),
        "start": states[starts].tolist(),
    }
    if (mdp.start[starts] != 1 / len(starts)).any():
        settings["start_probability"] = mdp.start[starts].tolist()
    # A list takes a cell for each item, which a spreadsheet keeps whatever its separator.
    yield from ((f"# {key} = {items[0]}", *items[1:]) for key, items in settings.items() if items)

    pair = rows_of_entries(mdp.offsets)
    state, action = np.divmod(pair, mdp.n_actions)
    required = states[state], actions[action], states[mdp.next_state], mdp.probability, mdp.reward
    columns = dict(zip(REQUIRED, required, strict=True))
    columns["terminated"] = np.array(["false", "true"], object)[mdp.terminated.astype(int)]
    if mdp.reward_std is not None:
        columns["reward_std"] = mdp.reward_std
    yield tuple(columns)
    yield from zip(*(column.tolist() for column in columns.values()), strict=True)


def _written(kind: str, name_of: Callable[[int], str], count: int) -> np.ndarray:
    cells: dict[str, str] = {}
    for name in map(name_of, range(count)):
        cell, value = names.written(name), names.value_of(name)
        if not name or value in cells or names.as_read(cell) != name:
            raise RlsuiteError(
                f"a table cannot hold the {kind} name {name!r}; names must differ, "
                "by more than 1 does from 1.0, and have no spare spaces or empty lines"
            )
        cells[value] = cell
    return np.array(list(cells.values()), object)


def text_of(pomdp: POMDP) -> bytes:
    """The file's contents, in UTF-8."""
    too_large = RlsuiteError(
        f"this world's file would be over {MAX_TABLE_MB} MB, too large to read back; "
        "export a smaller world"
    )
    if (len(pomdp.mdp.next_state) + pomdp.emissions.nnz) * _SHORTEST_LINE > MAX_TABLE_MB * 10**6:
        raise too_large
    if pomdp.mdp.reward_std is not None:
        warnings.warn("a .pomdp file holds each reward's mean, but not its noise", stacklevel=2)
    content = "".join(f"{line}\n" for line in _lines(pomdp)).encode()
    if len(content) > MAX_TABLE_MB * 10**6:
        raise too_large
    return content


def _words(kind: str, names: Sequence[str] | None, count: int) -> list[str]:
    """Names in the letters that other programs' readers accept."""
    if names is None:
        return [str(i) for i in range(count)]
    words = [re.sub(r"[^\w-]+", "_", name).strip("_") for name in names]
    words = [w if w[:1].isalpha() and not _RESERVED.fullmatch(w) else kind + w for w in words]
    return words if len(set(words)) == len(words) else [f"{w}_{i}" for i, w in enumerate(words)]


def _lines(pomdp: POMDP) -> Iterator[str]:
    mdp, S, A = pomdp.mdp, pomdp.n_states, pomdp.n_actions
    s, a = np.divmod(pomdp.row_of_outcome, A)
    # The format ends an episode in a state that nothing leaves, so one is added where needed.
    is_live = np.bincount(s, (mdp.next_state != s) | (mdp.reward != 0)) > 0
    s_next = np.where(mdp.terminated & is_live[mdp.next_state], S, mdp.next_state)
    extra = int((s_next == S).any())
    states = _words("s", mdp.state_names and [*mdp.state_names, *["end"] * extra], S + extra)
    actions = _words("a", mdp.action_names, A)
    seen = _words("o", pomdp.observation_names, pomdp.n_observations)

    yield f"discount: {pomdp.gamma!r}"
    yield "values: reward"
    for keyword, words in ("states", states), ("actions", actions), ("observations", seen):
        yield f"{keyword}: {len(words) if words[0] == '0' else ' '.join(words)}"
    yield f"start: {' '.join(map(repr, pomdp.start.tolist() + [0.0] * extra))}\n"

    # Outcomes that share a next state become one, at their mean reward.
    cells, merged = np.unique(np.column_stack([a, s, s_next]), axis=0, return_inverse=True)
    merged = merged.ravel()
    probability = np.bincount(merged, mdp.probability)
    share = mdp.probability / probability[merged]
    moves = [f"{actions[i]} : {states[j]} : {states[k]}" for i, j, k in cells.tolist()]
    yield from (f"T: {move} {p!r}" for move, p in zip(moves, probability.tolist(), strict=True))
    yield from [f"T: * : {states[-1]} : {states[-1]} 1.0"] * extra
    yield ""
    for row, o, p in _entries(pomdp.emissions):
        yield f"O: {actions[row // S]} : {states[row % S]} : {seen[o]} {p!r}"
    yield from [f"O: * : {states[-1]} uniform"] * extra
    yield ""
    if pomdp.observation_model.rewards is None:
        rewards = zip(moves, np.bincount(merged, share * mdp.reward).tolist(), strict=True)
        yield from (f"R: {move} : * {reward!r}" for move, reward in rewards if reward)
        return
    joint = pomdp.joint()
    paid = sparse.coo_array((pomdp.observation_model.rewards, (merged[joint.row], joint.col)))
    yield from (f"R: {moves[i]} : {seen[o]} {r!r}" for i, o, r in _entries(paid) if r)


def _entries(matrix: sparse.sparray) -> Iterator[tuple[int, int, float]]:
    listed = matrix.tocoo()
    return zip(listed.row.tolist(), listed.col.tolist(), listed.data.tolist(), strict=True)
