"""Reads an environment's table, and decides whether it is the whole truth about the environment."""

import dataclasses
import functools
import logging
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError, one_line
from rlsuite.models import blackjack
from rlsuite.models.resets import start_of

# The compiled engine does these wrappers' work itself.
PLAIN_WRAPPERS = (wrappers.PassiveEnvChecker, wrappers.OrderEnforcing, wrappers.TimeLimit)
# These change nothing that an agent sees, but must be shown every step.
_WATCHING_WRAPPERS = (
    wrappers.HumanRendering,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
)
# Gymnasium's classes whose `step` and `reset` only sample their table, one draw a call.
_SAMPLERS = (
    "gymnasium.envs.toy_text.cliffwalking.CliffWalkingEnv",
    "gymnasium.envs.toy_text.frozen_lake.FrozenLakeEnv",
    "gymnasium.envs.toy_text.taxi.TaxiEnv",
)
_CHANGES = "This world changes over time; each exact value is for the world as it then stands."
_noted: weakref.WeakSet[gym.Env] = weakref.WeakSet()  # it is said once for each environment


class Traits:
    """What an rlsuite world says of itself. Another library's environment has these defaults."""

    mdp: Any = None
    # Set by each class whose own `step` and `reset` only sample `mdp`, and not inherited.
    samples_table = False
    changes = False  # whether `mdp` is replaced as its `clock` goes on
    pomdp: Any = None  # if it hides its state; `mdp` is then the underlying model
    features: Floats | None = None  # (S, d), where the world defines its own

    @property
    def aliased(self) -> bool:
        """Whether different states can give the same observation."""
        return self.pomdp is not None


def traits_of(env: gym.Env) -> Traits:
    return env.unwrapped if isinstance(env.unwrapped, Traits) else Traits()


def wrappers_of(env: Any) -> Iterator[Any]:
    while isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        yield env
        env = env.env


def own_gamma(env: gym.Env) -> float | None:
    """The discount that an rlsuite world declares."""
    mdp = traits_of(env).mdp
    return mdp and mdp.gamma


def why_no_model(env: gym.Env) -> str | None:
    """None if the environment is known to behave exactly as its table says."""
    if reason := _why_table_misleads(env):
        return reason
    if _sampler_class(env.unwrapped) is None:
        return f"{type(env.unwrapped).__name__} has its own step, which may not follow its table"
    return None


def _sampler_class(core: gym.Env) -> type | None:
    for cls in type(core).__mro__:
        if vars(cls).get("samples_table") or _path(cls) in (*_SAMPLERS, blackjack.CLASS):
            return cls
    return None


def _path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def is_blackjack(core: gym.Env) -> bool:
    """It has a model, but deals its own cards and holds no state's number."""
    return blackjack.CLASS in map(_path, type(core).__mro__)


def state_reader(cls: type, env: gym.Env) -> Callable[[], Any]:
    """Gives the number of the true state now, or None where there is none. `cls` is `MDP`."""
    core = env.unwrapped
    if is_blackjack(core) and not why_no_model(env):
        return functools.partial(blackjack.state_of, model_of(cls, env), core)
    return functools.partial(getattr, core, "s", None)


def _why_table_misleads(env: gym.Env) -> str | None:
    core = env.unwrapped
    if not hasattr(core, "P") and not traits_of(env).mdp and not is_blackjack(core):
        return "it has no transition table"
    for wrapper in wrappers_of(env):
        patched = {"step", "reset"} & vars(wrapper).keys()
        if patched or type(wrapper) not in PLAIN_WRAPPERS + _WATCHING_WRAPPERS:
            return f"the {type(wrapper).__name__} wrapper may change what its table says"
    if base := _sampler_class(core):
        for name in ("step", "reset", *["_get_obs"] * is_blackjack(core)):
            if getattr(getattr(core, name), "__func__", None) is not getattr(base, name):
                return f"{type(core).__name__} replaces {name}, so its table may be wrong"
    if getattr(core, "fickle_passenger", False):
        return "its table leaves out the fickle passenger"
    return blackjack.why_not_the_usual_game() if is_blackjack(core) else None


def model_of(cls: type, env: gym.Env) -> Any:
    """`cls` is `MDP`. An unfamiliar class's `P` is trusted, since the caller asked for it."""
    if not isinstance(env, gym.Env):
        raise RlsuiteError(f"expected one Gymnasium environment, not a {type(env).__name__}")
    name = env.spec.kwargs.get("world", env.spec.id) if env.spec else type(env.unwrapped).__name__
    if reason := _why_table_misleads(env):
        raise RlsuiteError(
            f"{name} has no exact model: {reason}; train an agent on it, or estimate a model "
            "with solve --steps or --discretize (in Python, MDP.estimate)"
        )
    core: Any = env.unwrapped
    if traits_of(env).mdp:
        if core.changes and core not in _noted:
            _noted.add(core)
            logging.getLogger("rlsuite").info(_CHANGES)
        return core.mdp
    if is_blackjack(core):
        return blackjack.model_of(cls, core)
    spaces = (core.observation_space, core.action_space)
    if not all(isinstance(space, gym.spaces.Discrete) and space.start == 0 for space in spaces):
        raise RlsuiteError(f"{name}: a P table needs Discrete spaces that start at 0")
    n_states, n_actions = (int(space.n) for space in spaces)
    try:
        rows = tuple(
            (s, a, *outcome)
            for s, actions in _items(core.P)
            for a, outcomes in _items(actions)
            for outcome in outcomes
        )
        start: Any = getattr(core, "initial_state_distrib", None)
        start = start_of(cls, core, name) if start is None else start
        start = tuple(start) if np.ndim(start) else start
        is_lake = type(core).__name__ == "FrozenLakeEnv"
        lake = tuple(map("".join, core.desc.astype(str))) if is_lake else None
        mask_of = getattr(core, "action_mask", None) if _sampler_class(core) else None
        masks = mask_of and tuple(tuple(mask_of(s).tolist()) for s in range(n_states))
        return _model_of_rows(cls, n_states, n_actions, rows, start, lake, masks)
    except RlsuiteError:
        raise
    except (TypeError, ValueError) as error:
        raise RlsuiteError(
            f"{name}: P[s][a] must list (probability, next_state, reward, terminated) "
            f"({one_line(error)})"
        ) from None


# Keyed by content, since a table can be edited. Many seeds then share one model and its optimum.
@functools.lru_cache(maxsize=2)
def _model_of_rows(
    cls: Any,
    n_states: int,
    n_actions: int,
    rows: tuple[Any, ...],
    start: Any,
    lake: Any,
    masks: Any,
) -> Any:
    state, action, probability, next_state, reward, terminated = zip(*rows, strict=True)
    mdp = cls.from_outcomes(
        n_states,
        n_actions,
        state=np.array(state),
        action=np.array(action),
        next_state=np.array(next_state),
        probability=probability,
        reward=reward,
        terminated=terminated,
        start=start,
    )
    return dataclasses.replace(mdp, geometry=lake, action_masks=masks and np.array(masks, np.bool_))


def _items(table: Any) -> Any:
    return table.items() if isinstance(table, dict) else enumerate(table)
