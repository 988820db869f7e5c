"""`export`: a policy as a file that runs without rlsuite."""

import copy
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import gymnasium as gym

from rlsuite.envs.description import PLAIN_WRAPPERS, wrappers_of
from rlsuite.errors import RlsuiteError, one_line
from rlsuite.io.files import check_output, replacing
from rlsuite.models.mdp import MDP
from rlsuite.planning.estimate import EstimatedMDP
from rlsuite.planning.solution import Solution
from rlsuite.policies.export.exportable import Exportable
from rlsuite.policies.export.onnx import as_onnx
from rlsuite.policies.export.python import as_python
from rlsuite.policies.export.table import as_table
from rlsuite.policies.forms import World
from rlsuite.policies.trees import text
from rlsuite.policies.trees.tree import Tree

FORMATS: dict[str, Callable[[Exportable], bytes]] = {
    ".csv": partial(as_table, separator=","),
    ".tsv": partial(as_table, separator="\t"),
    ".py": as_python,
    ".onnx": as_onnx,
}


def export(
    policy: object, path: str | os.PathLike[str], env: World = None, *, horizon: int | None = None
) -> None:
    """Write a policy in any form to a .csv, .tsv, .py or .onnx file, replacing it atomically.

    `env` is the policy's environment or model. It gives the file its names, and a function needs
    it. The file does the work of the wrappers that you put around the environment.
    A function of the state and the step, or an (H, S) array, needs a `horizon`.
    """
    check_output(path := Path(path), FORMATS, flag="the path", force=True)
    own = 0
    if isinstance(env, gym.Env):
        # `gym.make` puts this around whatever the environment comes with.
        is_made = [type(wrapper) is gym.wrappers.OrderEnforcing for wrapper in wrappers_of(env)]
        own = len(is_made) - is_made.index(True) if any(is_made) else 0
        env = _spare(env)
    elif env is None and isinstance(policy, Mapping):
        env = _model_of_dict(policy)
    elif (
        env is None and isinstance(policy, Solution) and not isinstance(policy.model, EstimatedMDP)
    ):
        env = policy.model
    elif isinstance(policy, Tree) and env is None:
        env = policy.rows.mdp
    if isinstance(policy, Tree) and isinstance(env, MDP) and path.suffix.lower() == ".py":
        content = text.as_python(policy.rows, policy.root)
    else:
        content = FORMATS[path.suffix.lower()](Exportable(policy, env, own, horizon=horizon))
    with replacing(path) as file:
        file.write(content)


def _spare(env: gym.Env) -> gym.Env:
    """Wrappers are tried out and frozen, which the user's own must not be."""
    if all(type(wrapper) in PLAIN_WRAPPERS for wrapper in wrappers_of(env)):
        return env
    # A class may hold a clock or a window, which its copy can share.
    held = vars(env.unwrapped).values()
    shared = {id(x): x for x in held if type(x).__module__.partition(".")[0] == "pygame"}
    try:
        return copy.deepcopy(env, shared)
    except TypeError as error:
        raise RlsuiteError(
            f"export needs a copy of the wrapped environment, which failed ({one_line(error)}); "
            "pass one that has no window open"
        ) from error


def _model_of_dict(policy: Mapping[object, object]) -> MDP:
    """One that has just its states and actions."""
    if not (states := [*policy]):
        raise RlsuiteError("the policy is an empty dict; give it an action for each state")
    return MDP.from_function(
        lambda state, action, rng: (state, 0.0, False),
        start=lambda rng: states[rng.integers(len(states))],
        actions=lambda state: [policy[state]],
    )
