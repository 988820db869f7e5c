"""A sparse model in a .npz file, which is how a run keeps the table of a function."""

import dataclasses
import io
import json
from typing import Any

import numpy as np

from rlsuite.errors import RlsuiteError
from rlsuite.models import labels
from rlsuite.models.mdp import MDP

FORMAT = 1
COLUMNS = ("state", "action", "next_state", "probability", "reward", "terminated")


def check_limit(limit: Any) -> int | None:
    if limit is not None and (type(limit) is not int or limit < 1):
        raise RlsuiteError(f"max_episode_steps is {limit!r:.40}; it must be a whole number above 0")
    return limit


def content_of(mdp: MDP, time_limit: int | None) -> bytes:
    about = {"format": FORMAT, "gamma": mdp.gamma, "max_episode_steps": time_limit}
    for key in "states", "actions", "state_names", "action_names", "cut_mass":
        about[key] = getattr(mdp, key)
    rows = np.repeat(np.arange(mdp.legal.size, dtype=np.int32), np.diff(mdp.offsets))
    arrays: dict[str, Any] = dict(zip(COLUMNS, np.divmod(rows, mdp.n_actions), strict=False))
    arrays |= {name: getattr(mdp, name) for name in (*COLUMNS[2:], "start")}
    arrays["about"] = np.frombuffer(json.dumps(about, default=labels.name_of).encode(), np.uint8)
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def model_of(arrays: dict[str, Any]) -> tuple[MDP, int | None]:
    """The model and its time limit. A value that JSON cannot hold comes back as its name."""
    try:
        about = json.loads(arrays["about"].tobytes())
        if about["format"] > FORMAT:
            raise RlsuiteError("a newer rlsuite wrote it; upgrade to read it")
        states, actions = _tuples(about["states"]), _tuples(about["actions"])
        mdp = MDP.from_outcomes(
            len(states),
            len(actions),
            **{name: arrays[name] for name in (*COLUMNS, "start")},
            gamma=about["gamma"],
            state_names=[*map(str, about["state_names"])],
            action_names=[*map(str, about["action_names"])],
        )
        mdp = dataclasses.replace(
            mdp, own_values=(states, actions), cut_mass=float(about["cut_mass"])
        )
        return mdp, check_limit(about["max_episode_steps"])
    except RlsuiteError:
        raise
    except (LookupError, TypeError, ValueError, RecursionError):
        raise RlsuiteError("its table is damaged; train again from the .py file") from None


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
