"""`collect`: records the steps that a fixed policy takes."""

import copy
import types
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.checkpoint import saving
from rlsuite.agents.follower import Follower
from rlsuite.agents.registry import refuse_vector_env
from rlsuite.envs.description import describe
from rlsuite.errors import RlsuiteError
from rlsuite.models.validation import as_probabilities
from rlsuite.offline.datasets.arrays import Rows
from rlsuite.offline.datasets.dataset import Dataset, Transition
from rlsuite.protocols import Policy, as_followed, offers
from rlsuite.runs.config import RunConfig
from rlsuite.runs.run import Run, Watcher
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.numbering import Numbering, is_listable
from rlsuite.spaces.terms import Terms


def asked(predict: Callable[..., Any], obs: Any, mask: Any) -> Any:
    """A plug-in's `predict` need not take a mask."""
    return predict(obs) if mask is None else predict(obs, mask=mask)


class _Recorder:
    """An agent that keeps what it observes, so that the one runner can drive it."""

    def __init__(self, space: gym.Space, policy: Any, epsilon: float, seed: int | None) -> None:
        self.transitions: list[Transition] = []
        self._policy, self._epsilon = policy, epsilon if policy else 1.0
        # A follower keeps the policy's memory, if it has one.
        self._follower: Any = policy and not as_followed(policy) and Follower(policy)
        self._mask, self._propensity = None, None
        # The environment draws the stream of the seed itself.
        self._rng = np.random.default_rng(seed).spawn(1)[0]
        self._space = copy.deepcopy(space)
        self._space.seed(int(self._rng.integers(2**31)))
        self._actions = Numbering(space, "action") if is_listable(space) else None

    def act(self, obs: Any, *, mask: Any = None) -> Any:
        self._mask, actions = mask, self._actions
        explores = self._policy is None or self._rng.random() < self._epsilon
        if actions is None:
            return self._space.sample() if explores else asked(self._follower.act, obs, mask)
        legal = np.ones(actions.n, np.bool_) if mask is None else actions.flags(mask)
        chances = np.zeros(actions.n)
        if as_followed(self._policy):
            chances = asked(self._policy.action_probabilities, obs, mask)
        elif self._policy:
            chances[actions.index(asked(self._follower.act, obs, mask))] = 1.0
        if not explores:
            a = chances.argmax() if chances.max() == 1 else self._rng.choice(actions.n, p=chances)
        elif mask is None or isinstance(self._space, gym.spaces.Discrete):
            a = actions.index(self._space.sample(None if mask is None else legal.astype(np.int8)))
        else:
            a = self._rng.choice(np.flatnonzero(legal))
        self._propensity = (1 - self._epsilon) * chances[a] + self._epsilon * legal[a] / legal.sum()
        return actions.element(int(a))

    def observe(self, obs: Any, *outcome: Any, next_mask: Any = None) -> None:
        action, reward, next_obs, terminated, truncated = outcome
        if self._follower:
            self._follower.observe(obs, *outcome)
        flags = bool(terminated), bool(truncated)
        more = next_mask, self._mask, self._propensity
        self.transitions.append(Transition(obs, action, float(reward), next_obs, *flags, *more))


class _Table:
    """A policy that was given as an array."""

    scored_as_followed = True

    def __init__(self, policy: Any, env: gym.Env) -> None:
        self._states = Numbering(env.observation_space, "observation")
        self._table = as_probabilities(
            policy, self._states.n, Numbering(env.action_space, "action").n
        )

    def action_probabilities(self, obs: Any, *, mask: Any = None) -> Any:
        return self._table[self._states.index(obs)]


def record(
    env: gym.Env, policy: Any, epsilon: float, config: RunConfig, *watchers: Watcher
) -> list[Transition]:
    """Follow `policy`, but act at random with chance `epsilon`, or always if it is None."""
    recorder = _Recorder(env.action_space, policy, epsilon, config.seed)
    Run(recorder, env, config).go(watchers)
    return recorder.transitions


def collect(
    env: gym.Env,
    policy: Any = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    epsilon: float = 0.1,
    seed: int | None = 0,
    masks: bool = False,
    max_episode_steps: int | None = None,
) -> Dataset:
    """A log of 10,000 `steps`, or of whole `episodes`, with each action's propensity.

    `policy` is an agent, an array or a function of the observation, in place of which a random
    action is taken with chance `epsilon`. Without one, all are random.
    """
    refuse_vector_env(env)
    if not (isinstance(epsilon, int | float) and 0 <= epsilon <= 1):
        raise RlsuiteError(f"epsilon is {epsilon!r:.40}; give a chance from 0 to 1")
    if offers(policy, Policy):
        saving.check_world("the agent", policy, env)
    elif callable(policy):
        policy = types.SimpleNamespace(predict=lambda obs, mask=None, rule=policy: rule(obs))
    elif policy is not None:
        policy = _Table(policy, env)
    budget = {"steps": 10_000 if steps is episodes is None else steps, "episodes": episodes}
    rules = {"seed": seed, "masks": masks, "max_episode_steps": max_episode_steps}
    config = RunConfig().updated("collect", **budget, **rules)
    Terms.plain(env.observation_space, env.action_space)  # refuses what no dataset holds
    return dataset_of(record(env, policy, epsilon, config), env)


def dataset_of(steps: list[Transition], env: gym.Env) -> Dataset:
    seen, taken = Coordinates(env.observation_space), Coordinates(env.action_space, "action")
    given = dict(zip(Transition._fields, zip(*steps, strict=True), strict=True))
    parts = {role: np.array(given[role])[:, None] for role in ("reward", "terminated", "truncated")}
    for role, kind in ("obs", seen), ("action", taken), ("next_obs", seen):
        is_plain = isinstance(kind.space, gym.spaces.Discrete)
        values = given[role] if is_plain else [*map(kind.of, given[role])]
        parts[role] = np.array(values, np.float64).reshape(len(steps), -1)
    if steps[0].propensity is not None:
        parts["propensity"] = np.array(given["propensity"])[:, None]
        if any(mask is not None for mask in given["next_mask"]):
            actions = Numbering(env.action_space, "action")
            anything = np.ones(actions.n, np.bool_)
            flags = [anything if m is None else actions.flags(m) for m in given["next_mask"]]
            parts["nextmask"] = np.array(flags)
    source, rows = Rows("the collected log", b""), np.arange(len(steps))
    return Dataset(source, rows, parts, describe(env).names, assumptions=[], is_numbered=True)
