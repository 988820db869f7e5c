"""The table that was derived from a class, as a run keeps it. It lets the run open without code."""

import dataclasses
import io
from pathlib import Path

import gymnasium as gym
import numpy as np

from rlsuite.agents.checkpoint import archive
from rlsuite.arrays import rows_of_entries
from rlsuite.envs.derived_env import sampling
from rlsuite.envs.description import WorldDescription
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import Observed, labelled, observed_in
from rlsuite.spaces.growing import Packing

MODEL = "model.npz"
_COLUMNS = ("next_state", "probability", "reward", "terminated")


def write(world: WorldDescription, folder: Path) -> None:
    """If the world has such a table, and its spaces can be stored. An older one would mislead."""
    if world.explores and not world.model:
        (folder / MODEL).unlink(missing_ok=True)
    if not (world.explores and world.model):
        return
    table = world.simulated(masks=True)
    mdp = table.require_model()
    state, action = np.divmod(rows_of_entries(mdp.offsets), mdp.n_actions)
    columns = {"state": state, "action": action, "start": mdp.start, "gamma": mdp.gamma}
    data: dict[str, object] = {
        "sizes": (mdp.n_states, mdp.n_actions),
        "columns": columns | {key: vars(mdp)[key] for key in _COLUMNS},
        "action_masks": mdp.action_masks,
        "time_limit": table.time_limit,
        "metrics": [*mdp.metrics.items()],
    }
    try:
        if seen := observed_in(mdp):
            packed = b"".join(map(Packing(seen.space, floats=True).pack, seen.observations))
            hidden = {key: [*values] for key, values in seen.hidden.items()}
            data["observed"] = seen.space, seen.action_space, seen.shown, seen.truncates, hidden
            data["observations"] = np.frombuffer(packed, np.uint8)
            if isinstance(seen.space, gym.spaces.Dict):  # which sorts them, unlike the user
                data["keys"] = [key for key in seen.observations[0] if key in seen.space.spaces]
        archive.check(data)
    except RlsuiteError:
        return
    archive.write(folder / MODEL, data)


def read(folder: Path, masks: bool) -> gym.Env:
    """An environment that samples it."""
    data = archive.read(file := folder / MODEL)
    try:
        mdp = MDP.from_outcomes(*data["sizes"], **data["columns"])
        mdp = mdp.with_metrics(dict(data.get("metrics", ())))
        if (allowed := data["action_masks"]) is not None:
            mdp = dataclasses.replace(mdp, action_masks=allowed.reshape(mdp.legal.shape))
        if "observed" in data:
            space, actions, shown, *rest = data["observed"]
            packing, packed = Packing(space, floats=True), io.BytesIO(data["observations"])
            count = min(shown.reshape(mdp.n_states).max() + 1, mdp.n_states)
            observations = [packing.unpack(packed) for _ in range(count)]
            if "keys" in data:
                observations = [dict.fromkeys(data["keys"]) | obs for obs in observations]  # type: ignore[operator]
            mdp = labelled(mdp, Observed(space, actions, observations, shown, *rest))
        return sampling(mdp, data["time_limit"], masks)
    except archive.MALFORMED as error:
        raise archive.damaged(file, error) from None
