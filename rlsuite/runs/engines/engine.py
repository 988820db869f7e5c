"""What the two engines share: the episode in progress, and how a checkpoint returns to it."""

import abc
import dataclasses
import warnings
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.envs import checking
from rlsuite.envs.description import describe
from rlsuite.envs.wrapping import set_statistics, statistics_of
from rlsuite.errors import RlsuiteError, source_of
from rlsuite.protocols import abandon_episode
from rlsuite.snapshots import snapshot


class Progress(NamedTuple):
    """What one call of `advance` did."""

    steps: int
    returns: Floats
    lengths: Ints
    failure: BaseException | None = None  # what the environment raised, after those steps

    def check(self) -> "Progress":
        if self.failure:
            raise self.failure
        return self


class Transition(NamedTuple):
    """One step, with the true states where the environment has them."""

    obs: Any
    action: Any
    reward: float
    next_obs: Any
    terminated: bool
    truncated: bool
    state: Any
    next_state: Any


@dataclasses.dataclass
class Episode:
    """The episode in progress."""

    obs: Any
    mask: Any
    origin: dict[str, Any] | None = None  # what `reset` drew from; None if it was the seed
    actions: list[Any] = dataclasses.field(default_factory=list)
    length: int = 0
    total: float = 0.0
    pending: Any = None  # an action that was chosen, but on which the environment failed

    @property
    def has_trail(self) -> bool:
        """Whether it can be replayed. The compiled engine keeps no trail, only the state."""
        return len(self.actions) == self.length


class Engine(abc.ABC):
    name: str

    def __init__(
        self,
        agent: Any,
        env: gym.Env,
        *,
        seed: int | None,
        cap: int,
        masks: bool,
        author: Any = None,
    ):
        self.agent, self.env = agent, env
        self.author = agent if author is None else author  # whose choices the actions are
        self.core: Any = env.unwrapped
        self.world = describe(env)
        self.state = self.world.state
        self.seed, self.cap, self.masks = seed, cap, masks
        self.episode: Episode | None = None
        self.needs_seed = seed is not None
        self.keeps_trail = False  # whether `position` will be asked for
        self.visits: Ints | None = None  # if set, counts each true state and action
        self.last: Transition | None = None  # if the last `advance` was asked for a single step

    @abc.abstractmethod
    def advance(self, max_steps: int, max_episodes: int) -> Progress:
        """Take steps until either limit is reached."""

    def start_episode(self) -> Episode:
        origin = self._origin() if self.keeps_trail and not self.needs_seed else None
        try:
            obs, info = checking.reset(self.env, self.seed if self.needs_seed else None)
        except Exception:
            if origin:
                self._return_to(origin)
            raise
        self.needs_seed = False
        mask = info.get("action_mask") if self.masks else None
        return Episode(snapshot(obs), snapshot(mask), origin)

    def illegal(self, action: Any) -> RlsuiteError:
        cls = type(self.author)
        return RlsuiteError(
            f"{source_of(cls)}: {cls.__name__} chose the illegal action {action!r:.40}; it must be "
            f"in {self.env.action_space}, and allowed by the mask if there is one"
        )

    def _origin(self) -> dict[str, Any]:
        """All that the environment carries from one episode to the next."""
        clock = self.core.clock if self.world.changes else None
        generator = self.core.np_random.bit_generator.state
        return {"generator": generator, "clock": clock, "statistics": statistics_of(self.env)}

    def position(self) -> dict[str, Any]:
        """Where the environment has got to, as data."""
        episode = None if self.episode is None else vars(self.episode)
        position = {"needs_seed": self.needs_seed, "now": self._origin(), "episode": episode}
        if self.episode and not self.episode.has_trail:
            kept = self.world.state_attributes
            position["state"] = {k: v for k, v in vars(self.core).items() if k in kept}
        return position

    def restore(self, position: dict[str, Any]) -> None:
        """Bring a new environment to `position`."""
        self.needs_seed = position["needs_seed"]
        if self.needs_seed:
            return
        first_obs = checking.reset(self.env, self.seed)[0]
        saved = position["episode"] and Episode(**position["episode"])
        if saved and not saved.has_trail:
            state = position.get("state", {"s": saved.obs})  # the first release stored none
            kept = self.world.state_attributes
            vars(self.core).update({k: v for k, v in state.items() if k in kept})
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

    def _return_to(self, origin: dict[str, Any]) -> None:
        self.core.np_random.bit_generator.state = origin["generator"]
        set_statistics(self.env, origin.get("statistics", []))
        if origin["clock"] is not None:
            self.core.clock = origin["clock"]

    def _replay(self, saved: Episode, obs: Any) -> bool:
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
        return total == saved.total and _alike(obs, saved.obs)


def _alike(now: Any, then: Any) -> bool:
    """Gymnasium's `flatten` would do, but it does not know other libraries' spaces."""
    if isinstance(now, dict):
        return now.keys() == then.keys() and all(_alike(now[key], then[key]) for key in now)
    if isinstance(now, tuple | list):
        return len(now) == len(then) and all(map(_alike, now, then))
    return np.array_equal(now, then)
