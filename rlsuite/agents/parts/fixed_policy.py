"""The policy that a passive agent follows: its setting, and the forms that rules can read."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import numpy as np
from pydantic import Field, PlainValidator

from rlsuite.agents.checkpoint import archive, saving
from rlsuite.agents.parts.choosing import count
from rlsuite.approx.features import Lattice
from rlsuite.approx.vectors import copy
from rlsuite.arrays import Bools, Floats
from rlsuite.envs.description import WorldDescription, describe
from rlsuite.envs.recipe import fingerprint
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.jit import Struct, rule
from rlsuite.models.pomdp import observes_in_part
from rlsuite.models.validation import as_probabilities
from rlsuite.policies.forms import is_function, policy_of
from rlsuite.policies.rules import RulePolicy
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.numbering import ActionEncoder, Numbering, is_listable


def _check(given: Any) -> Any:
    if callable(given) or (isinstance(given, str) and given == "random"):
        return given
    if isinstance(given, str | os.PathLike):
        raise ValueError("only make_agent, which sees the world, can resolve that; pass an array")
    try:
        return np.array(given, np.float64)
    except (TypeError, ValueError):
        raise ValueError("give an array or a function, or use make_agent") from None


PolicySetting = Annotated[
    Any,
    PlainValidator(_check),
    Field(description="optimal, random or a saved run; in Python, a policy in any form"),
]
Behaviour = Annotated[
    PolicySetting | None, Field(description="a policy to follow instead, which makes it off-policy")
]


def uncovered(observation: Any) -> RlsuiteError:
    return RlsuiteError(
        f"at the observation {observation} the behaviour never takes an action that the policy "
        "takes, or that was observed; give it some probability of each"
    )


def table_of(policy: np.ndarray, n_states: int, actions: ActionEncoder) -> Floats:
    """(S, A) probabilities, from those or from an action for each state."""
    first_action = actions.start if policy.ndim == 1 else 0
    return as_probabilities(policy - first_action, n_states, actions.n)


def row_of(function: Callable, obs: object, actions: ActionEncoder) -> Floats:
    """(A,) probabilities, from what a policy's function answers."""
    answer = function(obs)
    if np.ndim(answer) == 0 or actions.space.contains(answer):
        answer = actions.index(answer)
    elif inspect.ismethod(function) and isinstance(function.__self__, RulePolicy):
        return answer  # normalising it a second time could change its last digit
    return as_probabilities([answer], 1, actions.n)[0]


def resolved(env: gym.Env, settings: dict[str, Any]) -> dict[str, Any]:
    """With no policy given, follow the optimal one where there is a table, as the books do."""
    world = describe(env)
    is_hidden = world.own_model and observes_in_part(world.own_model)
    is_unknown = world.explores or world.why_no_model or is_hidden or settings.get("memory")
    given = {"policy": "random" if is_unknown else "optimal"} | settings
    keys = given.keys() & {"policy", "behaviour"}
    return given | {key: _resolve(given[key], world, settings.get("gamma")) for key in keys}


def _resolve(given: object, world: WorldDescription, gamma: float | None) -> object:
    """A policy in any form as an array, which a checkpoint can hold, or else as a function."""
    from rlsuite.planning.solving import optimum

    if given is None or isinstance(given, np.ndarray | list | tuple) or given == "random":
        return given
    env = world.env
    if given == "optimal":
        given = optimum(world.require_model(gamma))
    elif isinstance(given, str | os.PathLike):
        given = _teacher(Path(given), world)
    policy, spaces = policy_of(given, env), (env.observation_space, env.action_space)
    if policy.controller:
        raise RlsuiteError(f"{policy.name} has a memory, so it is no table; pass another policy")
    if not is_listable(spaces[1]):
        return policy.predict  # for the passive agent to refuse
    if is_function(given) or not is_listable(spaces[0], policy.actions.n):
        return policy.action_probabilities
    return policy.by_observation(world.own_model or world.model)


def _teacher(path: Path, world: WorldDescription) -> Any:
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
    saving.check_world(path, teacher, world.env)
    then = data.get("run", {}).get("world", {}).get("moves")
    if path.is_dir() and then and then != fingerprint(world).get("moves", then):
        raise RlsuiteError(
            f"{path} was trained in a world whose moves differ from this one's; "
            f"to follow its policy here anyway, give {file}"
        )
    return teacher


class RandomPolicy(Struct):
    """For an agent that holds its observations as coordinates, `x`."""

    _is_saved = False  # it is rebuilt from the settings

    @rule
    def weigh(self, x: Floats, legal: Bools, out: Floats) -> None:
        """Fill `out` with each action's probability."""
        n_legal = count(legal)
        for a in range(len(out)):
            out[a] = legal[a] / n_legal


class TablePolicy(RandomPolicy):
    def __init__(self, table: Floats, box: Coordinates) -> None:
        self.table, self.lattice = np.array(table, order="C"), Lattice(box.low, box.high)

    @rule
    def weigh(self, x: Floats, legal: Bools, out: Floats) -> None:
        copy(self.table[self.lattice.index(x)], out)


class FunctionPolicy(RandomPolicy):
    def __init__(self, function: Callable, box: Coordinates, actions: ActionEncoder) -> None:
        self._function, self._box, self._actions = function, box, actions

    def weigh(self, x: Floats, legal: Bools, out: Floats) -> None:
        out[:] = row_of(self._function, self._box.element(x), self._actions)


def policy_on_points(policy: Any, box: Coordinates, actions: ActionEncoder) -> RandomPolicy:
    """From the setting: "random", an array or a function."""
    if isinstance(policy, str):
        return RandomPolicy()
    if callable(policy):
        return FunctionPolicy(policy, box, actions)
    if not box.whole:
        raise RlsuiteError("a policy for continuous observations must be a function or a run")
    n_states = Numbering(box.space, "observation").n
    return TablePolicy(table_of(policy, n_states, actions), box)
