"""What an engine is, and the plain Gymnasium loop, which takes any environment and any agent."""

import abc
import dataclasses
import logging
import sys
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, NotRequired, TypedDict

import gymnasium as gym
import numpy as np
from gymnasium.core import ActType, ObsType
from gymnasium.vector import VectorEnv

from rlsuite.agents.registry import name_of
from rlsuite.arrays import Floats, Ints
from rlsuite.envs import checking
from rlsuite.envs.adapter import Adapter, global_states, set_global_states
from rlsuite.envs.description import WorldDescription, describe, wrappers_of
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.envs.vector import sub_env
from rlsuite.envs.wrapping import set_statistics, statistics_of
from rlsuite.errors import RlsuiteError, source_of
from rlsuite.jit import is_ours
from rlsuite.planning.bellman import illegal_in
from rlsuite.protocols import Actor, abandon_episode
from rlsuite.runs.history import History
from rlsuite.snapshots import snapshot
from rlsuite.spaces.numbering import Numbering

DEFAULT_CAP = 10_000
NO_LIMIT = sys.maxsize


def own_limit(env: gym.Env | VectorEnv) -> int:
    """The most steps that the environment allows an episode. For a vector, in any stream."""
    if not isinstance(env, VectorEnv):
        return describe(env).time_limit or NO_LIMIT
    if isinstance(core := env.unwrapped, gym.vector.SyncVectorEnv):
        return max(map(own_limit, core.envs))
    if first := sub_env(env, 0):
        return own_limit(first)
    return getattr(core, "max_episode_steps", None) or NO_LIMIT


def episode_cap(env: gym.Env | VectorEnv, asked: int | None) -> int:
    """The environment's own limit still holds when a larger one is asked for."""
    cap = min(own_limit(env), asked or NO_LIMIT)
    return DEFAULT_CAP if cap == NO_LIMIT and not asked else cap


class Transition(NamedTuple, Generic[ObsType, ActType]):
    """One step, with the numbers of the true states where the environment has them."""

    obs: ObsType
    action: ActType
    reward: float
    next_obs: ObsType
    terminated: bool
    truncated: bool
    state: Any  # its number, or None in a world that does not number them
    next_state: Any


class Carried(TypedDict):
    """All that an environment carries from one episode to the next."""

    generator: Mapping[str, object]
    clock: int | None
    statistics: NotRequired[list[tuple[Floats, Floats, float]]]
    globals: NotRequired[tuple[Any, Any]]  # the generators that a user's class may draw from


@dataclasses.dataclass
class Episode(Generic[ObsType, ActType]):
    """The episode in progress."""

    obs: ObsType
    mask: np.ndarray | None
    origin: Carried | None = None  # what `reset` drew from; None if it was the seed
    actions: list[ActType] = dataclasses.field(default_factory=list)
    length: int = 0
    total: float = 0.0
    pending: ActType | None = None  # an action that was chosen, but on which the environment failed

    @property
    def has_trail(self) -> bool:
        """Whether it can be replayed. The compiled engine keeps no trail, only the state."""
        return len(self.actions) == self.length


@dataclasses.dataclass(eq=False)
class Engine(abc.ABC):
    """Steps `agent` through `world`, and adds each step and episode to `history`.

    The history's agent is blamed for the actions, since `agent` may only be following it.
    """

    name: ClassVar[str] = "gym"

    agent: Actor
    world: WorldDescription
    history: History
    seed: int | None
    cap: int
    masks: bool  # whether the agent is shown them, as it always is in our own worlds

    def __post_init__(self) -> None:
        self.env = self.world.env
        self.masks = self.masks or isinstance(self.world.core, MDPEnv)
        self.episode: Episode | None = None
        self.keeps_trail = False  # whether `position` will be asked for
        self.visits: Ints | None = None  # if set, counts each true state and action
        self.last: Transition | None = None  # if the last `advance` was asked for a single step

    @abc.abstractmethod
    def advance(self, max_steps: int, max_episodes: int) -> None:
        """Take steps until either limit is reached."""

    @abc.abstractmethod
    def position(self) -> Mapping[str, object]:
        """Where the environment has got to, as data."""

    @abc.abstractmethod
    def restore(self, position: dict[str, Any]) -> None:
        """Bring a new environment to `position`."""


class GymEngine(Engine):
    """What passes between the agent and the environment is copied, since either may reuse it."""

    was_reset = False

    def advance(self, max_steps: int, max_episodes: int) -> None:
        choose, observe, step, env = self.choose, self.agent.observe, checking.step, self.env
        masks, cap, visits, keeps_trail = self.masks, self.cap, self.visits, self.keeps_trail
        history, returns, self.last = self.history, self.history._returns, None
        last_step, last_episode = history.steps + max_steps, len(returns) + max_episodes
        try:
            while history.steps < last_step and len(returns) < last_episode:
                episode = self.episode = self.episode or self.start_episode()
                obs = episode.obs
                if (action := episode.pending) is None:
                    action = episode.pending = choose(obs, episode.mask)
                if visits is not None or max_steps == 1:
                    state = self.world.state(obs)

                given = action if type(action) is int else snapshot(action)
                next_obs, reward, terminated, truncated, info = step(env, given)
                if type(next_obs) is not int:
                    next_obs = snapshot(next_obs)
                history.steps += 1
                episode.length += 1
                episode.total += reward
                truncated = truncated or episode.length >= cap
                episode.obs, episode.pending = next_obs, None
                episode.mask = mask = snapshot(info.get("action_mask")) if masks else None
                if visits is not None:
                    visits[state, self._actions.index(action)] += 1
                if keeps_trail:
                    episode.actions.append(action)

                if mask is None:
                    observe(obs, action, reward, next_obs, terminated, truncated)
                else:
                    observe(obs, action, reward, next_obs, terminated, truncated, next_mask=mask)
                if max_steps == 1:
                    outcome = reward, next_obs, terminated, truncated
                    self.last = Transition(obs, action, *outcome, state, self.world.state(next_obs))
                if terminated or truncated:
                    returns.append(episode.total)
                    history._lengths.append(episode.length)
                    self.episode = None
        except KeyboardInterrupt as stop:
            if checking.is_environments(stop):
                logging.getLogger("rlsuite").warning(
                    "Interrupted at %s.", checking.own_frames(stop)
                )
            raise

    def choose(self, obs: object, mask: np.ndarray | None) -> Any:
        action = self.agent.act(obs) if mask is None else self.agent.act(obs, mask=mask)
        if self._is_plugin and not self._is_legal(action, mask):
            raise self.illegal(action)
        return action if type(action) is int else snapshot(action)

    @cached_property
    def _is_plugin(self) -> bool:
        return name_of(self.history.agent) is None

    @cached_property
    def _actions(self) -> Numbering:
        return Numbering(self.env.action_space, "action")

    def _is_legal(self, action: object, mask: np.ndarray | None) -> bool:
        return self.env.action_space.contains(action) and (
            mask is None or self._actions.flags(mask)[self._actions.index(action)]
        )

    @property
    def _needs_seed(self) -> bool:
        return self.seed is not None and not self.was_reset

    def start_episode(self) -> Episode:
        origin = self._carried() if self.keeps_trail and not self._needs_seed else None
        try:
            obs, info = checking.reset(self.env, None if self.was_reset else self.seed)
        except BaseException:
            if origin:
                self._return_to(origin)
            raise
        self.was_reset = True
        mask = info.get("action_mask") if self.masks else None
        return Episode(snapshot(obs), snapshot(mask), origin)

    def illegal(self, action: object) -> RlsuiteError:
        cls, mdp, s = type(self.history.agent), self.world.own_model, self.world.state()
        if mdp and s is not None and is_ours(cls) and self.env.action_space.contains(action):
            return illegal_in(mdp, s, self._actions.index(action))
        return RlsuiteError(
            f"{source_of(cls)}: {cls.__name__} chose the illegal action {action!r:.40}; it must be "
            f"in {self.env.action_space}, and allowed by the mask if there is one"
        )

    def _carried(self) -> Carried:
        clock = self.world.core.clock if self.world.changes else None
        generator = self.world.core.np_random.bit_generator.state
        found = Carried(generator=generator, clock=clock, statistics=statistics_of(self.env))
        if any(type(wrapper) is Adapter for wrapper in wrappers_of(self.env)):
            found["globals"] = global_states()
        return found

    def _state_in(self, attributes: dict[str, object]) -> dict[str, object]:
        return {key: attributes[key] for key in self.world.state_attributes if key in attributes}

    def position(self) -> Mapping[str, object]:
        episode = self.episode and vars(self.episode)
        position = {"needs_seed": self._needs_seed, "now": self._carried(), "episode": episode}
        if self.episode and not self.episode.has_trail:
            return position | {"state": self._state_in(vars(self.world.core))}
        return position

    def restore(self, position: dict[str, Any]) -> None:
        if position["needs_seed"]:
            return
        first_obs, self.was_reset = checking.reset(self.env, self.seed)[0], True
        saved = position["episode"] and Episode(**position["episode"])
        if saved and not saved.has_trail:
            state = position.get("state", {"s": saved.obs})  # format 1 stores none
            vars(self.world.core).update(self._state_in(state))
        elif saved and not self._replay(saved, first_obs):
            warnings.warn(
                "the environment did not repeat the interrupted episode, so a new one begins; "
                "the run may differ from an undisturbed one",
                stacklevel=2,
            )
            abandon_episode(self.agent)
            saved = None
        # A step that failed may have drawn numbers, which a replay has not.
        if not (saved and saved.has_trail and saved.pending is not None):
            self._return_to(position["now"])
        self.episode = saved

    def _return_to(self, origin: Carried) -> None:
        self.world.core.np_random.bit_generator.state = origin["generator"]
        set_statistics(self.env, origin.get("statistics", []))
        if "globals" in origin:
            set_global_states(origin["globals"])
        if origin["clock"] is not None:
            self.world.core.clock = origin["clock"]

    def _replay(self, saved: Episode, obs: object) -> bool:
        """Repeat an episode's actions, and say whether they led to the same place."""
        if saved.origin:
            self._return_to(saved.origin)
            obs = checking.reset(self.env)[0]
        total = 0.0
        for action in saved.actions:
            obs, reward, terminated, truncated, _ = checking.step(self.env, action)
            total += reward
            if terminated or truncated:
                return False
        return total == saved.total and alike(obs, saved.obs)


def alike(now: Any, then: Any) -> bool:
    """Gymnasium's `flatten` would do, but it does not know other libraries' spaces."""
    if isinstance(now, dict):
        return now.keys() == then.keys() and all(alike(now[key], then[key]) for key in now)
    if isinstance(now, tuple | list):
        return len(now) == len(then) and all(map(alike, now, then))
    return np.array_equal(now, then)
