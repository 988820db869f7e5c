"""`collect`: records the steps that a fixed policy takes, as a log."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.checkpoint import saving
from rlsuite.agents.registry import refuse_vector_env
from rlsuite.envs.description import describe
from rlsuite.errors import RlsuiteError
from rlsuite.io.source import Source
from rlsuite.offline.datasets.dataset import Dataset, LoggedStep
from rlsuite.policies.follower import Follower
from rlsuite.policies.forms import policy_of
from rlsuite.policies.policy import AgentPolicy
from rlsuite.runs.config import RunConfig
from rlsuite.runs.run import Run, Watcher
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.numbering import Numbering, is_listable
from rlsuite.spaces.terms import Terms


class _Recorder:
    """An agent that keeps what it observes, so that the one runner can drive it."""

    def __init__(self, env: gym.Env, policy: object, epsilon: float, seed: int | None) -> None:
        self.transitions: list[LoggedStep] = []
        self._follower = None if policy is None else Follower(policy, env)
        self._epsilon, space = 1.0 if policy is None else epsilon, env.action_space
        self._mask, self._propensity = None, None
        # The environment draws the stream of the seed itself.
        self._rng = np.random.default_rng(seed).spawn(1)[0]
        self._space = copy.deepcopy(space)
        self._space.seed(int(self._rng.integers(2**31)))
        self._actions = Numbering(space, "action") if is_listable(space) else None

    def act(self, obs: Any, *, mask: Any = None) -> Any:
        self._mask, actions, follower = mask, self._actions, self._follower
        explores = follower is None or self._rng.random() < self._epsilon
        if actions is None:
            return (
                self._space.sample() if explores or not follower else follower.act(obs, mask=mask)
            )
        legal = np.ones(actions.n, np.bool_) if mask is None else actions.flags(mask)
        pi = np.zeros(actions.n)
        if follower:
            pi = follower.policy.action_probabilities(follower.node_at(obs), mask)
        if not explores:
            a = pi.argmax() if pi.max() == 1 else self._rng.choice(actions.n, p=pi)
        elif mask is None or isinstance(self._space, gym.spaces.Discrete):
            a = actions.index(self._space.sample(None if mask is None else legal.astype(np.int8)))
        else:
            a = self._rng.choice(np.flatnonzero(legal))
        self._propensity = (1 - self._epsilon) * pi[a] + self._epsilon * legal[a] / legal.sum()
        return actions.element(int(a))

    def observe(self, obs: Any, *outcome: Any, next_mask: Any = None) -> None:
        action, reward, next_obs, terminated, truncated = outcome
        if self._follower:
            self._follower.observe(obs, *outcome)
        flags = bool(terminated), bool(truncated)
        more = next_mask, self._mask, self._propensity
        self.transitions.append(LoggedStep(obs, action, float(reward), next_obs, *flags, *more))


def record(
    env: gym.Env, policy: object, epsilon: float, config: RunConfig, *watchers: Watcher
) -> list[LoggedStep]:
    """Follow `policy`, but act at random with probability `epsilon`, or always if it is None."""
    recorder = _Recorder(env, policy, epsilon, config.seed)
    Run(recorder, env, config).go(watchers)
    return recorder.transitions


def collect(
    env: gym.Env,
    policy: object = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    epsilon: float = 0.1,
    seed: int | None = 0,
    masks: bool = False,
    max_episode_steps: int | None = None,
) -> Dataset:
    """A log of 10,000 `steps`, or of whole `episodes`, with each action's propensity.

    `policy` is an agent, a solution, an array, or a dict or a function of the observation. A random
    action takes its place with probability `epsilon`. Without one, all are random.
    """
    refuse_vector_env(env)
    if not (isinstance(epsilon, int | float) and 0 <= epsilon <= 1):
        raise RlsuiteError(f"epsilon is {epsilon!r:.40}; give a probability from 0 to 1")
    if policy is not None:
        policy = policy_of(policy, env)
    if isinstance(policy, AgentPolicy):
        saving.check_world(policy.name, policy.agent, env)
    budget = {"steps": 10_000 if steps is episodes is None else steps, "episodes": episodes}
    rules = {"seed": seed, "masks": masks, "max_episode_steps": max_episode_steps}
    config = RunConfig().updated("collect", **budget, **rules)
    Terms.plain(env.observation_space, env.action_space)  # refuses what no dataset holds
    return dataset_of(record(env, policy, epsilon, config), env)


def dataset_of(steps: list[LoggedStep], env: gym.Env) -> Dataset:
    seen, taken = Coordinates(env.observation_space), Coordinates(env.action_space, "action")
    given = dict(zip(LoggedStep._fields, zip(*steps, strict=True), strict=True))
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
    source, rows = Source("the collected log", unit="row"), np.arange(len(steps))
    return Dataset(source, rows, parts, describe(env).names, assumptions=[], is_numbered=True)
