"""The wrappers that change observations or actions, whose work a policy's file must do."""

import copy
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlsuite.approx.graph import ExportError, Graph
from rlsuite.envs.description import PLAIN_WRAPPERS
from rlsuite.spaces.coordinates import Coordinates

_UNTESTED = (*PLAIN_WRAPPERS, gym.wrappers.RecordVideo, gym.wrappers.HumanRendering)
_TEST_STEPS = 1000


def observed(wrappers: Sequence[gym.Wrapper], observation: Any) -> Any:
    """What the agent is shown for an observation. The outermost wrapper is first."""
    for wrapper in reversed(wrappers):
        if isinstance(wrapper, gym.ObservationWrapper):
            observation = wrapper.observation(observation)
    return observation


def acted(wrappers: Sequence[gym.Wrapper], action: Any) -> Any:
    """What the environment is given for an action of the agent's."""
    for wrapper in wrappers:
        if isinstance(wrapper, gym.ActionWrapper):
            action = wrapper.action(action)
    return action


class _Eavesdropper(gym.Wrapper):
    """Keeps the actions that an environment is given, and its latest observation."""

    def reset(self, **options: Any) -> Any:
        return self._kept(self.env.reset(**options), [])

    def step(self, action: Any) -> Any:
        actions = [*self.actions, copy.deepcopy(action)]
        return self._kept(self.env.step(action), actions)

    def _kept(self, result: Any, actions: list[Any]) -> Any:
        self.observation, self.actions = copy.deepcopy(result[0]), actions
        return result


def is_stateless(wrapper: Any) -> bool:
    """Whether, in random play, it does no more to a step than `observed` and `acted` do."""
    if type(wrapper) in _UNTESTED or _steps_of(wrapper):
        return True
    wrapper.env = inner = _Eavesdropper(wrapper.env)
    observations, actions, is_over, info = [], [], True, {}
    wrapper.action_space.seed(0)
    with warnings.catch_warnings(action="ignore"):  # of illegal actions
        for step in range(_TEST_STEPS):
            if is_over:
                (shown, info), is_over = wrapper.reset(seed=step), False
            else:
                action, inner.actions = _random_action(wrapper.action_space, info), []
                shown, _, terminated, truncated, info = wrapper.step(copy.deepcopy(action))
                is_over = terminated or truncated
                actions.append((action, inner.actions))
            observations.append((inner.observation, copy.deepcopy(shown)))
    wrapper.env = inner.env
    # Only now, so that a method which reads a clock or the environment's state is found out.
    try:
        for given, shown in observations:
            np.testing.assert_equal(observed([wrapper], given), shown)
        for given, taken in actions:
            np.testing.assert_equal([acted([wrapper], given)], taken)
    except AssertionError:
        return False
    return True


def _random_action(space: spaces.Space, info: dict[str, Any]) -> Any:
    mask = info.get("action_mask", ())
    fits = isinstance(space, spaces.Discrete) and np.shape(mask) == (space.n,)
    return space.sample(np.array(mask, np.int8) if fits else None)


def exported(g: Graph, x: str, chain: Sequence[gym.Wrapper]) -> str:
    """Add the work of each wrapper to a graph, in turn."""
    for wrapper in chain:
        if not (steps := _steps_of(wrapper)):
            name = type(wrapper).__name__
            raise ExportError(f"{name} runs code of its own on values too many to list")
        x = steps(g, x, wrapper)
    return x


def _steps_of(wrapper: gym.Wrapper) -> Callable[..., str] | None:
    """For some of Gymnasium's own, a function that adds the wrapper's work to a graph."""
    name = type(wrapper).__name__
    return _STEPS.get(name) if vars(gym.wrappers).get(name) is type(wrapper) else None


def _rounded(g: Graph, x: str, space: spaces.Space) -> str:
    if np.issubdtype(space.dtype, np.integer):
        return g("rounded", "Real", g("rounded", "Whole", x))
    return g("rounded", "Real", g("rounded", "Single", x)) if space.dtype == np.float32 else x


def _normalised(g: Graph, x: str, wrapper: Any) -> str:
    deviation = np.sqrt(wrapper.obs_rms.var + wrapper.epsilon).ravel()
    x = g("centred", "Sub", x, g.constant("mean", wrapper.obs_rms.mean.ravel()))
    x = g("normalised", "Div", x, g.constant("deviation", deviation))
    return _rounded(g, x, wrapper.observation_space)


def _rescaled(g: Graph, x: str, wrapper: Any, space: Any) -> str:
    at_zero, at_one = (wrapper.func(np.full(space.shape, at)).ravel() for at in (0.0, 1.0))
    return _rounded(
        g, g("rescaled", "Add", g("rescaled", "Mul", x, at_one - at_zero), at_zero), space
    )


def _clipped(g: Graph, x: str, wrapper: Any) -> str:
    space = wrapper.env.action_space
    return g.clip("action", x, space.low.ravel(), space.high.ravel())


def _filtered(g: Graph, x: str, wrapper: Any) -> str:
    whole = wrapper.env.observation_space
    is_keyed = isinstance(whole, spaces.Dict)
    keys = list(whole if is_keyed else range(len(whole)))
    owners = np.repeat(range(len(keys)), [Coordinates(whole[key]).size for key in keys])
    kept = map(keys.index, wrapper.observation_space) if is_keyed else wrapper.filter_keys
    return g(
        "kept", "Columns", x, np.hstack([np.flatnonzero(owners == k % len(keys)) for k in kept])
    )


def _one_hots(space: Any) -> list[Any]:
    """For each coordinate, the values that flattening gives a flag each, or else infinity."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        return [values for part in parts for values in _one_hots(part)]
    kind = Coordinates(space)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return [*map(np.arange, kind.low, kind.high + 1)]
    return [[np.inf]] * kind.size


def _flattened(g: Graph, x: str, wrapper: Any) -> str:
    each = _one_hots(wrapper.env.observation_space)
    values = np.concatenate(each)
    x = g("repeated", "Columns", x, np.repeat(range(len(each)), [*map(len, each)]))
    flags = g("flags", "Real", g("flags", "Equal", x, values))
    return g("flat", "Add", flags, g("numbers", "Mul", x, np.isinf(values)))


def _discretized(g: Graph, x: str, wrapper: Any) -> str:
    bins, owners = wrapper.bins, np.repeat(range(len(wrapper.bins)), wrapper.bins - 1)
    above = g("above", "Greater", np.concatenate(wrapper.bin_edges), g("x", "Columns", x, owners))
    above = g("above", "MatMul", g("above", "Real", above), np.eye(len(bins))[owners])
    digits, strides = g("digits", "Sub", bins - 1.0, above), bins.prod() / bins.cumprod()
    return digits if wrapper.multidiscrete else g("bin", "MatMul", digits, strides[:, None])


# By name, since an older Gymnasium lacks some.
_STEPS: dict[str, Callable[[Graph, str, Any], str]] = {
    "NormalizeObservation": _normalised,
    "RescaleObservation": lambda g, x, w: _rescaled(g, x, w, w.observation_space),
    "DtypeObservation": lambda g, x, w: _rounded(g, x, w.observation_space),
    "ReshapeObservation": lambda g, x, w: x,
    "FilterObservation": _filtered,
    "FlattenObservation": _flattened,
    "DiscretizeObservation": _discretized,
    "RescaleAction": lambda g, x, w: _rescaled(g, x, w, w.action_space),
    "ClipAction": _clipped,
}
