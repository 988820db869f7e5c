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
from rlsuite.protocols import controller_of
from rlsuite.spaces.numbering import Numbering, is_listable


def _check(given: Any) -> Any:
    if callable(given) or (isinstance(given, str) and given == "random"):
        return given
    if isinstance(given, str | os.PathLike):
        raise ValueError("only make_agent, which sees the world, can resolve that; pass an array")
    try:
        return np.array(given, np.float64)
    except (TypeError, ValueError):
        raise ValueError("it must be an (S,) or (S, A) array, or a function") from None


Policy = Annotated[
    Any,
    PlainValidator(_check),
    Field(description="optimal, random or a saved run; in Python also an array or a function"),
]
Behaviour = Annotated[
    Policy | None, Field(description="a policy to follow instead, which makes it off-policy")
]


def uncovered(observation: Any) -> RlsuiteError:
    return RlsuiteError(
        f"at the observation {observation} the behaviour never takes an action that the policy "
        "takes, or that was observed; give it some chance of each"
    )


def table_of(policy: np.ndarray, n_states: int, actions: Numbering) -> Floats:
    """(S, A) chances, from those or from an action for each state."""
    first_action = actions.start if policy.ndim == 1 else 0
    return as_probabilities(policy - first_action, n_states, actions.n)


def row_of(answer: Any, actions: Numbering) -> Floats:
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


def _resolve(policy: Any, env: gym.Env, gamma: float | None) -> Any:
    """Turn "optimal", or a saved run's path, into an array. Anything else is left as it is."""
    from rlsuite.planning.solving import optimum

    if not isinstance(policy, str | os.PathLike) or policy == "random":
        return policy
    if policy == "optimal":
        mdp = MDP.from_env(env, gamma)
        return _by_observation(optimum(mdp).policy, mdp, env)
    if not Path(policy).exists():
        choices = "choose optimal, random, or the path of a saved run"
        raise unknown("policy", str(policy), ["optimal", "random"], choices)
    return _of_saved_agent(Path(policy), env)


def _by_observation(actions: np.ndarray, mdp: MDP, env: gym.Env) -> np.ndarray:
    if mdp.observation is None:
        return actions
    numbering = Numbering(env.observation_space, "observation")
    rows = [numbering.index(mdp.observation(s)) for s in range(mdp.n_states)]
    table = np.zeros(numbering.n, np.int64)
    table[rows] = actions
    if (table[rows] != actions)[(mdp.ending < 1).any(axis=1)].any():
        raise RlsuiteError(
            "the optimal policy acts differently in states that look alike, so no agent can "
            "follow it; pass another policy"
        )
    return table


def _teacher(path: Path, env: gym.Env) -> Any:
    file = saving.locate(path)
    data = archive.read(file)
    if not (data.get("agent") or {}).get("name"):
        raise RlsuiteError(
            f"{path} holds a plug-in, whose code is never stored; in Python, load it and pass "
            "policy=agent.predict"
        )
    teacher = saving.rebuild(file, data, None, {})
    saving.check_world(path, teacher, env)
    if controller_of(teacher):
        raise RlsuiteError(f"{path} has a memory, so its policy is no table; pass another policy")
    then = data.get("run", {}).get("world", {}).get("moves")
    if path.is_dir() and then and then != fingerprint(env).get("moves", then):
        raise RlsuiteError(
            f"{path} was trained in a world whose moves differ from this one's; "
            f"to follow its policy here anyway, give {file}"
        )
    return teacher


def _of_saved_agent(path: Path, env: gym.Env) -> Any:
    from rlsuite.policies.forms import policy_of

    teacher = _teacher(path, env)
    if not is_listable(env.action_space):
        return teacher.predict  # for the passive agent to refuse
    actions = Numbering(env.action_space, "action")
    if not is_listable(env.observation_space, actions.n):
        return teacher.predict
    states = Numbering(env.observation_space, "observation")
    mdp = describe(env).own_model or (None if describe(env).why_no_model else MDP.from_env(env))
    # The teacher knows the masks only of states that it has been in.
    has_masks = mdp and mdp.observation is None and not policy_of(teacher).masks(mdp).all()
    masks = policy_of(teacher).masks(mdp) if mdp and has_masks else [None] * states.n
    seen = [(states.element(s), mask) for s, mask in enumerate(masks)]
    if teacher.scored_as_followed:
        return np.array([teacher.action_probabilities(obs, mask=mask) for obs, mask in seen])
    return np.array([actions.index(teacher.predict(obs, mask=mask)) for obs, mask in seen])
