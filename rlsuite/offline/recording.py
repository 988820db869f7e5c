"""Records the steps that a fixed policy takes."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlsuite.agents.encoding.numbering import Numbering
from rlsuite.training.config import RunConfig
from rlsuite.training.run import Run, Watcher


class Transition(NamedTuple):
    obs: Any
    action: Any
    reward: float
    next_obs: Any
    terminated: bool
    truncated: bool
    next_mask: Any = None
    mask: Any = None


def asked(predict: Callable[..., Any], obs: Any, mask: Any) -> Any:
    """A plug-in's `predict` need not take a mask."""
    return predict(obs) if mask is None else predict(obs, mask=mask)


class _Recorder:
    """An agent that keeps what it observes, so that the one runner can drive it."""

    def __init__(self, space: gym.Space, predict: Any, epsilon: float, seed: int | None) -> None:
        self.transitions: list[Transition] = []
        self._predict, self._epsilon, self._mask = predict, epsilon, None
        # The environment draws the stream of the seed itself.
        self._rng = np.random.default_rng(seed).spawn(1)[0]
        self._space = copy.deepcopy(space)
        self._space.seed(int(self._rng.integers(2**31)))

    def act(self, obs: Any, *, mask: Any = None) -> Any:
        self._mask = copy.copy(mask)
        if self._predict is None or self._rng.random() < self._epsilon:
            if mask is None or isinstance(self._space, gym.spaces.Discrete):
                return self._space.sample(None if mask is None else np.asarray(mask, np.int8))
            actions = Numbering(self._space, "action")
            return actions.element(int(self._rng.choice(np.flatnonzero(actions.flags(mask)))))
        return asked(self._predict, obs, mask)

    def observe(self, obs: Any, *outcome: Any, next_mask: Any = None) -> None:
        action, reward, next_obs, terminated, truncated = outcome
        next_obs, next_mask = copy.deepcopy((next_obs, next_mask))
        flags = bool(terminated), bool(truncated)
        step = Transition(obs, action, float(reward), next_obs, *flags, next_mask, self._mask)
        self.transitions.append(step)


def record(
    env: gym.Env, predict: Any, epsilon: float, config: RunConfig, *watchers: Watcher
) -> list[Transition]:
    """Follow `predict`, but act at random with chance `epsilon`, or always if it is None."""
    recorder = _Recorder(env.action_space, predict, epsilon, config.seed)
    Run(recorder, env, config).go(watchers)
    return recorder.transitions
