"""The `policy` setting of passive agents."""

import os
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import numpy as np
from pydantic import Field, PlainValidator

from rlsuite.agents.checkpoint import archive, saving
from rlsuite.arrays import Floats
from rlsuite.envs.description import describe
from rlsuite.envs.recipe import fingerprint
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import observes_in_part
from rlsuite.models.validation import as_probabilities
from rlsuite.spaces.numbering import ActionEncoder, is_listable


def _check(given: Any) -> Any:
    if callable(given) or (isinstance(given, str) and given == "random"):
        return given
    if isinstance(given, str | os.PathLike):
        raise ValueError("only make_agent, which sees the world, can resolve that; pass an array")
    try:
        return np.array(given, np.float64)
    except (TypeError, ValueError):
        raise ValueError("give an array or a function, or use make_agent") from None


Policy = Annotated[
    Any,
    PlainValidator(_check),
    Field(description="optimal, random or a saved run; in Python, a policy in any form"),
]
Behaviour = Annotated[
    Policy | None, Field(description="a policy to follow instead, which makes it off-policy")
]


def uncovered(observation: Any) -> RlsuiteError:
    return RlsuiteError(
        f"at the observation {observation} the behaviour never takes an action that the policy "
        "takes, or that was observed; give it some chance of each"
    )


def table_of(policy: np.ndarray, n_states: int, actions: ActionEncoder) -> Floats:
    """(S, A) chances, from those or from an action for each state."""
    first_action = actions.start if policy.ndim == 1 else 0
    return as_probabilities(policy - first_action, n_states, actions.n)


def row_of(answer: Any, actions: ActionEncoder) -> Floats:
    """(A,) chances, from what a policy's function returned."""
    is_action = np.ndim(answer) == 0 or actions.space.contains(answer)
    return as_probabilities([actions.index(answer) if is_action else answer], 1, actions.n)[0]


def resolved(env: gym.Env, settings: dict[str, Any]) -> dict[str, Any]:
    """With no policy given, follow the optimal one where it is known, as the books do."""
    mdp, remembers = describe(env).own_model, settings.get("memory")
    is_unknown = describe(env).why_no_model or remembers or (mdp and observes_in_part(mdp))
    given = {"policy": "random" if is_unknown else "optimal"} | settings
    keys = given.keys() & {"policy", "behaviour"}
    return given | {key: _resolve(given[key], env, settings.get("gamma")) for key in keys}


def _resolve(given: object, env: gym.Env, gamma: float | None) -> object:
    """A policy in any form as an array, which a checkpoint can hold, or else as a function."""
    from rlsuite.planning.solving import optimum
    from rlsuite.policies.forms import is_function, policy_of

    if given is None or isinstance(given, np.ndarray | list | tuple) or given == "random":
        return given
    if given == "optimal":
        given = optimum(MDP.from_env(env, gamma))
    elif isinstance(given, str | os.PathLike):
        given = _teacher(Path(given), env)
    policy, spaces = policy_of(given, env), (env.observation_space, env.action_space)
    if policy.controller:
        raise RlsuiteError(f"{policy.name} has a memory, so it is no table; pass another policy")
    if not is_listable(spaces[1]):
        return policy.predict  # for the passive agent to refuse
    if is_function(given) or not is_listable(spaces[0], policy.actions.n):
        return policy.action_probabilities
    return policy.by_observation(describe(env).own_model or describe(env).model)


def _teacher(path: Path, env: gym.Env) -> Any:
    if not path.exists():
        choices = "choose optimal, random, or the path of a saved run"
        raise unknown("policy", str(path), ["optimal", "random"], choices)
    file = saving.locate(path)
    data = archive.read(file)
    if not (data.get("agent") or {}).get("name"):
        raise RlsuiteError(
            f"{path} holds a plug-in, whose code is never stored; in Python, load it and pass "
            "policy=agent.predict"
        )
    teacher = saving.rebuild(file, data, None, {})
    saving.check_world(path, teacher, env)
    then = data.get("run", {}).get("world", {}).get("moves")
    if path.is_dir() and then and then != fingerprint(env).get("moves", then):
        raise RlsuiteError(
            f"{path} was trained in a world whose moves differ from this one's; "
            f"to follow its policy here anyway, give {file}"
        )
    return teacher
