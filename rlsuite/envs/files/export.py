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
from rlsuite.errors import RlsuiteError
from rlsuite.io import names
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import hidden_in
from rlsuite.models.pomdp import POMDP

_RESERVED = re.compile(
    r"discount|values|states|actions|observations|[TOR]|uniform|identity|reward|cost"
    r"|start|include|exclude|reset"
)


def file_of(env: gym.Env, gamma: float | None = None, suffix: str | None = None) -> bytes:
    """In UTF-8. With no suffix, a table or, if the world hides its state, Cassandra's format."""
    world, text = describe(env), io.StringIO()
    if world.changes:
        raise RlsuiteError("a table cannot hold a world that changes over time; export another")
    mdp = world.require_model(gamma)
    _check_size(len(mdp.next_state) * len("0,0,0,1,0,true\n"))
    if world.pomdp and suffix in (None, ".pomdp"):
        _check_size(world.pomdp.emissions.nnz * len("O: 0 : 0 : 0 1.0\n"))
        if mdp.reward_std is not None:
            warnings.warn("a .pomdp file holds each reward's mean, but not its noise", stacklevel=2)
        text.writelines(f"{line}\n" for line in _pomdp_lines(POMDP(mdp)))
    elif suffix == ".pomdp":
        raise RlsuiteError("a .pomdp file is for a world that hides its state; write a .csv")
    else:
        _refuse_what_is_lost(world)
        writer = csv.writer(text, delimiter="\t" if suffix == ".tsv" else ",", lineterminator="\n")
        if hidden := ", ".join(hidden_in(mdp)):
            warnings.warn(f"the table's states show {hidden}, which is hidden here", stacklevel=2)
        writer.writerows(_table_rows(mdp.as_stated(), world.episode_limit))
    _check_size(len(content := text.getvalue().encode()))
    return content


def _check_size(n_bytes: int) -> None:
    if n_bytes > MAX_TABLE_MB * 10**6:
        cause = f"this world's file would be over {MAX_TABLE_MB} MB, too large to read back"
        raise RlsuiteError(f"{cause}; export a smaller world")


def _refuse_what_is_lost(world: WorldDescription) -> None:
    if world.pomdp:
        raise RlsuiteError("a table cannot hold states that look alike; write a .pomdp file")
    if world.own_model and world.own_model.observation is not None:
        raise RlsuiteError(
            "a table cannot hold observations; export without that setting, "
            "and give it again when you use the table"
        )
    if world.features is not None:
        warnings.warn("the table holds this world's MDP, but not its features", stacklevel=3)


def _table_rows(mdp: MDP, limit: int | None) -> Iterator[tuple[object, ...]]:
    states = _written("state", mdp.name_of_state, mdp.n_states)
    actions = _written("action", mdp.name_of_action, mdp.n_actions)
    if list(names.numbered(states)) != list(states):
        raise RlsuiteError("states named 0, 1, 2… in another order would read back renumbered")
    starts = np.flatnonzero(mdp.start)
    settings: dict[str, list] = {
        "gamma": [mdp.gamma],
        "max_episode_steps": [limit] if limit else [],
        # A setting takes one line, and finds a wrapped name by its words.
        "actions": [name.replace("\n", " ") for name in actions],
        "start": [name.replace("\n", " ") for name in states[starts]],
    }
    headings = settings["metrics"] = [*map(names.written, mdp.metrics)]
    if (mdp.start[starts] != 1 / len(starts)).any():
        settings["start_probability"] = mdp.start[starts].tolist()
    # A list takes a cell for each item, which a spreadsheet keeps whatever its separator.
    yield from ((f"# {key} = {items[0]}", *items[1:]) for key, items in settings.items() if items)

    state, action = np.divmod(rows_of_entries(mdp.offsets), mdp.n_actions)
    required = states[state], actions[action], states[mdp.next_state], mdp.probability, mdp.reward
    columns = dict(zip(REQUIRED, required, strict=True))
    columns["terminated"] = np.array(["false", "true"], object)[mdp.terminated.astype(int)]
    if mdp.reward_std is not None:
        columns["reward_std"] = mdp.reward_std
    means = [amounts[state, action] for amounts in mdp.metrics.values()]
    yield *columns, *headings
    yield from zip(*(column.tolist() for column in (*columns.values(), *means)), strict=True)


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


def _words(kind: str, names: Sequence[str] | None, count: int) -> list[str]:
    """Names in the letters that other programs' readers accept."""
    if names is None:
        return [str(i) for i in range(count)]
    words = [re.sub(r"[^\w-]+", "_", name).strip("_") for name in names]
    words = [w if w[:1].isalpha() and not _RESERVED.fullmatch(w) else kind + w for w in words]
    return words if len(set(words)) == len(words) else [f"{w}_{i}" for i, w in enumerate(words)]


def _pomdp_lines(pomdp: POMDP) -> Iterator[str]:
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
