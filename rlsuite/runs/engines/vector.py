"""The gym engine on a vector environment: a plain loop for each stream, run in lockstep."""

import collections
import copy
import dataclasses
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from rlsuite.agents.checkpoint import archive
from rlsuite.agents.streams import Streams, leave_open, left_open
from rlsuite.arrays import Bools
from rlsuite.envs import checking
from rlsuite.envs.description import describe
from rlsuite.envs.recipe import fingerprint, recipe_of
from rlsuite.envs.vector import Spaces, autoreset_mode, single_env, sub_env
from rlsuite.envs.wrapping import freeze_statistics, set_statistics, statistics_of
from rlsuite.errors import RlsuiteError
from rlsuite.runs.engines.engine import DEFAULT_CAP, NO_LIMIT, Engine, GymEngine, own_limit
from rlsuite.snapshots import snapshot

NEXT_STEP, SAME_STEP, DISABLED = "NextStep", "SameStep", "Disabled"

# Without shared memory, Gymnasium's workers take a dummy step that was due even after a reset.
_dummy_steps_due: weakref.WeakKeyDictionary[VectorEnv, Bools] = weakref.WeakKeyDictionary()


class Stream(Spaces):
    """One sub-environment as a plain one. It hands out what the vector has already returned."""

    def __init__(self, env: VectorEnv) -> None:
        super().__init__(env)
        self._core: Any = env.unwrapped
        self.start: tuple | None = None  # of an episode that the vector has begun
        self.outcome: tuple = ()

    @property
    def unwrapped(self) -> gym.Env:
        return self._core

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        start, self.start = self.start or (), None
        return start

    def step(self, action: object) -> tuple:
        outcome, self.outcome = self.outcome, ()
        return outcome


class Splitter:
    """Steps the vector, and leaves each real step and each first observation with its stream."""

    def __init__(self, env: VectorEnv) -> None:
        self.env, self.mode, core = env, autoreset_mode(env), env.unwrapped
        if self.mode not in (NEXT_STEP, SAME_STEP, DISABLED):
            raise self._broken(f"its autoreset mode is {self.mode!r:.40}; give an AutoresetMode")
        self.streams = [Stream(env) for _ in range(env.num_envs)]
        # A wrapper's own state need not survive the reset of only some sub-environments.
        is_bare = isinstance(env, SyncVectorEnv | AsyncVectorEnv) and hasattr(env, "autoreset_mode")
        self.resets_singly = is_bare or self.mode == DISABLED or env.num_envs == 1
        self._to_reset = np.zeros(env.num_envs, np.bool_)
        self._dummy = np.zeros(env.num_envs, np.bool_)
        self._dummy_survives = isinstance(core, AsyncVectorEnv) and not core.shared_memory
        if self._dummy_survives:
            self._dummy = _dummy_steps_due.setdefault(core, self._dummy)
        space = copy.deepcopy(env.single_action_space)
        space.seed(0)
        self._any_action = space.sample()

    def reset_all(self, seed: int | None = None) -> None:
        self._to_reset[:] = True
        self.reset_ended(seed)

    def reset_ended(self, seed: int | None = None) -> None:
        """Reset the sub-environments that will not do so themselves."""
        chosen = self._to_reset
        if not chosen.any():
            return
        options = None if chosen.all() else {"reset_mask": chosen.copy()}
        result = self.env.reset(seed=seed, options=options)
        if not (isinstance(result, tuple | list) and len(result) == 2):
            raise self._broken("reset must return (observations, infos)")
        if not self._dummy_survives:
            self._dummy[chosen] = False
        for i, obs in enumerate(self._each(result[0])):
            if chosen[i]:
                self.streams[i].start = None if self._dummy[i] else (obs, _shown(result[1], i))
        chosen[:] = False

    def step(self, actions: Mapping[int, object], at_cap: list[int]) -> None:
        """A stream with no action is between episodes. Those `at_cap` end with this step."""
        space, n = self.env.single_action_space, len(self.streams)
        every = [actions.get(i, self._any_action) for i in range(n)]
        empty: Any = create_empty_array(space, n)
        result = self.env.step(concatenate(space, every, empty))
        try:
            batch, *columns, info = result
            rewards, terminated, truncated = (np.reshape(column, n).tolist() for column in columns)
        except (TypeError, ValueError):
            raise self._broken(
                f"step must return (observations, rewards, terminations, truncations, infos), "
                f"for {n} sub-environments"
            ) from None
        ended = np.logical_or(terminated, truncated)
        if cut := [i for i in at_cap if not ended[i]]:
            self._to_reset[cut if self.resets_singly else slice(None)] = True
        for i, (stream, obs) in enumerate(zip(self.streams, self._each(batch), strict=True)):
            seen = obs, _shown(info, i)
            if i not in actions:
                if ended[i]:
                    raise self._wrong_mode("ended an episode in the step that should begin one")
                stream.start = seen
                continue
            if ended[i]:
                final = _entry(info, "final_obs", i)
                if (final is not None) != (self.mode == SAME_STEP):
                    gave = "no" if final is None else "an"
                    raise self._wrong_mode(f"gave {gave} info['final_obs'] as an episode ended")
                if final is not None:
                    last_info = _entry(info, "final_info", i) or {}
                    stream.start, seen = seen, (snapshot(final), _shown([last_info], 0))
            is_cut = truncated[i] or self._to_reset[i]
            stream.outcome = seen[0], rewards[i], terminated[i], is_cut, seen[1]
        if self.mode == NEXT_STEP:
            self._dummy[:] = ended
        elif self.mode == DISABLED:
            self._to_reset |= ended

    def _each(self, batch: object) -> list[object]:
        """Copied, since the next step may write over them."""
        try:
            each = list(iterate(self.env.observation_space, snapshot(batch)))
        except (TypeError, ValueError, LookupError):
            each = []
        if len(each) != len(self.streams):
            raise self._broken(f"its observations must be in {self.env.observation_space!s:.80}")
        is_number = isinstance(self.env.single_observation_space, gym.spaces.Discrete)
        return [obs.item() if is_number and isinstance(obs, np.integer) else obs for obs in each]

    def _wrong_mode(self, what: str) -> RlsuiteError:
        cure = "give its true mode in metadata['autoreset_mode']"
        return self._broken(f"it {what}, which autoreset mode {self.mode} does not do; {cure}")

    def _broken(self, mistake: str) -> RlsuiteError:
        return RlsuiteError(f"the environment {type(self.env.unwrapped).__name__}: {mistake}")


def _entry(infos: dict | list[dict], key: str, i: int) -> Any:
    """Sub-environment i's value for `key`, or None. Gymnasium's `_key` flags those with one."""
    if isinstance(infos, list):
        return infos[i].get(key)
    if not infos or key not in infos or (f"_{key}" in infos and not infos[f"_{key}"][i]):
        return None
    if not isinstance(column := infos[key], dict):
        return column[i]
    return {name: _entry(column, name, i) for name in column if not str(name).startswith("_")}


def _shown(infos: dict | list[dict], i: int) -> dict[str, object]:
    return {"action_mask": snapshot(_entry(infos, "action_mask", i))}


def stand_in(env: VectorEnv) -> gym.Env:
    """`single_env`, which has a model and a recipe only if every sub-environment shares them."""
    first = single_env(env)
    if describe(first).why_no_model and not recipe_of(first):
        return first
    known = _identity(first)
    others = (sub_env(env, i) for i in range(1, env.num_envs))
    return single_env(env, alike=all(other and _identity(other) == known for other in others))


def _identity(env: gym.Env) -> tuple[object, ...]:
    world = describe(env)
    return recipe_of(env), world.why_no_model, fingerprint(world), own_limit(env)


@dataclasses.dataclass(eq=False)
class VectorEngine(Engine):
    """Every stream chooses, the vector steps, and the agent observes each stream in turn.

    `advance` may stop between two of those observations, so that budgets and callbacks are exact.
    Its `world` is that of the one environment that stands for them all.
    """

    vector: VectorEnv

    def __post_init__(self) -> None:
        super().__post_init__()
        agent, vector, cap = self.agent, self.vector, self.cap
        self._splitter = Splitter(vector)
        self._core: Any = vector.unwrapped
        self.streams = Streams(agent, vector.num_envs)
        self._cuts_at = cap if cap < own_limit(vector) else NO_LIMIT
        if self._cuts_at not in (NO_LIMIT, DEFAULT_CAP) and not self._splitter.resets_singly:
            raise RlsuiteError(
                "this vector environment cannot cut one episode short and let the others go on; "
                f"pass max_episode_steps={cap} to gym.make_vec or gym.make, and not to train"
            )
        self._loops = [
            GymEngine(agent, describe(stream), self.history, None, self._cuts_at, self.masks)
            for stream in self._splitter.streams
        ]
        self._unobserved: collections.deque[int] = collections.deque()
        self._states: Sequence[int] = ()  # the true ones, which the unobserved steps left
        self._clocks: Sequence[int] | None = None  # of worlds that change
        self._has_begun = False

    def advance(self, max_steps: int, max_episodes: int) -> None:
        history = self.history
        last_step, last_episode = history.steps + max_steps, history.episodes + max_episodes
        try:
            while history.steps < last_step and history.episodes < last_episode:
                while not self._unobserved:
                    self._step_all()
                self.streams.switch(i := self._unobserved.popleft())
                self._loops[i].advance(1, 1)
                if self.visits is not None and (last := self._loops[i].last):
                    self.visits[self._states[i], last.action] += 1
        finally:
            self.streams.pause()

    def _begin(self) -> None:
        seed, steps = self.seed, self.history.steps
        if seed is not None and steps:  # a resumed run must not repeat its first episodes
            seed = int(np.random.SeedSequence([seed, steps]).generate_state(1)[0])
        checking.call(self._splitter.reset_all, seed)
        if self._clocks:
            checking.call(self._core.set_attr, "clock", self._clocks)
        self.streams.begin()
        self._has_begun = True

    def _step_all(self) -> None:
        if not self._has_begun:
            self._begin()
        checking.call(self._splitter.reset_ended)
        actions, at_cap = {}, []
        for i, (loop, stream) in enumerate(zip(self._loops, self._splitter.streams, strict=True)):
            if loop.episode or stream.start:
                self.streams.switch(i)
                episode = loop.episode = loop.episode or loop.start_episode()
                actions[i] = episode.pending = loop.choose(episode.obs, episode.mask)
                if episode.length + 1 >= self._cuts_at:
                    at_cap.append(i)
        if self.visits is not None:
            self._states = checking.call(self._core.get_attr, "s")
        checking.call(self._splitter.step, actions, at_cap)
        self._unobserved.extend(actions)
        if self.world.changes:
            self._clocks = checking.call(self._core.get_attr, "clock")
            self.world.core.clock = self._clocks[0]

    def _normalised(self, vector: VectorEnv) -> list[Any]:
        """Whatever may have wrappers that keep running means."""
        core = vector.unwrapped
        if isinstance(core, AsyncVectorEnv) and statistics_of(self.env):
            raise RlsuiteError(
                "out and eval_every need the running means of the sub-environments' wrappers, "
                "which other processes hold; normalise with gym.wrappers.vector instead"
            )
        return [*(core.envs if isinstance(core, SyncVectorEnv) else ()), vector]

    def spare(self) -> VectorEnv:
        """A copy to try the agent out on, whose wrappers learn nothing more."""
        self._normalised(self.vector)
        core, instead = self._core, {}
        if isinstance(core, AsyncVectorEnv):
            mode = {key: value for key, value in vars(core).items() if key == "autoreset_mode"}
            instead[id(core)] = SyncVectorEnv(core.env_fns, **mode)
        spare = copy.deepcopy(self.vector, instead)
        for env in self._normalised(spare):
            freeze_statistics(env)
        return spare

    def position(self) -> Mapping[str, object]:
        """A vector cannot be brought back to the middle of its episodes, so they are left out."""
        statistics = [statistics_of(env) for env in self._normalised(self.vector)]
        waiting = left_open(self.agent)
        try:
            archive.check({"waiting": waiting})
        except RlsuiteError:
            waiting = []  # a plug-in's own objects, which cannot be stored
        # `now` is for a single environment with the same wrappers, in which to evaluate.
        first = statistics[-1] + statistics[0] * (len(statistics) > 1)
        now = {"clock": self._clocks[0] if self._clocks else 0, "statistics": first}
        return {
            "streams": self.vector.num_envs,
            "clocks": self._clocks,
            "statistics": statistics,
            "waiting": waiting,
            "now": now,
        }

    def restore(self, position: dict[str, Any]) -> None:
        self._clocks = position["clocks"]
        envs = self._normalised(self.vector)
        for env, saved in zip(envs[::-1], position["statistics"][::-1], strict=False):
            set_statistics(env, saved)
        leave_open(self.agent, position["waiting"])
