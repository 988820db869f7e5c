"""Writes a finite world as a file that reads back as the same model."""

import csv
import io
import warnings
from collections.abc import Callable, Iterator

import gymnasium as gym
import numpy as np

from rlsuite.arrays import rows_of_entries
from rlsuite.envs.description import describe
from rlsuite.envs.files import MAX_TABLE_MB
from rlsuite.envs.files.cassandra.writing import text_of
from rlsuite.envs.files.table import REQUIRED
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.errors import RlsuiteError
from rlsuite.io import names
from rlsuite.models.absorbing import as_stated
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP

_SHORTEST_ROW = len("0,0,0,1,0,true\n")


def file_of(env: gym.Env, gamma: float | None, suffix: str | None) -> bytes:
    """With no suffix, a table or, if the world hides its state, Cassandra's format."""
    if suffix == ".pomdp" or (suffix is None and describe(env).pomdp):
        if not describe(env).pomdp:
            raise RlsuiteError("a .pomdp file is for a world that hides its state; write a .csv")
        return text_of(POMDP.from_env(env, gamma))
    return table_of(env, gamma, "\t" if suffix == ".tsv" else ",")


def table_of(env: gym.Env, gamma: float | None = None, separator: str = ",") -> bytes:
    """The file's contents, in UTF-8."""
    _refuse_what_is_lost(env.unwrapped)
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


def _refuse_what_is_lost(core: gym.Env) -> None:
    if describe(core).changes:
        raise RlsuiteError("a table cannot hold a world that changes over time; export another")
    if describe(core).pomdp:
        raise RlsuiteError("a table cannot hold states that look alike; write a .pomdp file")
    if isinstance(core, MDPEnv) and core.mdp.observation is not None:
        raise RlsuiteError(
            "a table cannot hold observations; export without that setting, "
            "and give it again when you use the table"
        )
    if describe(core).features is not None:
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
