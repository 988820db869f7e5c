"""The gym engine on a vector environment: a plain loop for each stream, run in lockstep."""

import collections
import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from rlsuite.agents.checkpoint import archive
from rlsuite.agents.streams import Streams, leave_open, left_open
from rlsuite.envs import checking
from rlsuite.envs.description import describe
from rlsuite.envs.recipe import fingerprint, recipe_of
from rlsuite.envs.vector import single_env, sub_env
from rlsuite.envs.wrapping import freeze_statistics, set_statistics, statistics_of
from rlsuite.errors import RlsuiteError
from rlsuite.runs.engines.autoreset import Splitter
from rlsuite.runs.engines.engine import Engine, Progress
from rlsuite.runs.engines.gym import GymEngine
from rlsuite.runs.limits import DEFAULT_CAP, NO_LIMIT, own_limit


def stand_in(env: VectorEnv) -> gym.Env:
    """`single_env`, which has a model and a recipe only if every sub-environment shares them."""
    first = single_env(env)
    if describe(first).why_no_model and not recipe_of(first):
        return first
    known = _identity(first)
    others = (sub_env(env, i) for i in range(1, env.num_envs))
    return single_env(env, alike=all(other and _identity(other) == known for other in others))


def _identity(env: gym.Env) -> Any:
    return recipe_of(env), describe(env).why_no_model, fingerprint(env), own_limit(env)


class VectorEngine(Engine):
    """Every stream chooses, the vector steps, and the agent observes each stream in turn.

    `advance` may stop between two of those observations, so that budgets and callbacks are exact.
    Its `env` is the one environment that stands for them all.
    """

    name = GymEngine.name

    def __init__(self, agent: Any, vector: VectorEnv, env: gym.Env, **options: Any) -> None:
        super().__init__(agent, env, **options)
        self.vector, self._splitter = vector, Splitter(vector)
        self.streams = Streams(agent, vector.num_envs)
        self._cuts_at = self.cap if self.cap < own_limit(vector) else NO_LIMIT
        if self._cuts_at not in (NO_LIMIT, DEFAULT_CAP) and not self._splitter.resets_singly:
            raise RlsuiteError(
                "this vector environment cannot cut one episode short and let the others go on; "
                f"pass max_episode_steps={self.cap} to gym.make_vec or gym.make, and not to train"
            )
        options |= {"seed": None, "cap": self._cuts_at}
        self._loops = [GymEngine(agent, stream, **options) for stream in self._splitter.streams]
        self._unobserved: collections.deque[int] = collections.deque()
        self._states: Any = None  # the true ones, which the unobserved steps left
        self._clocks: Any = None  # of worlds that change
        self._has_begun, self._steps = False, 0

    def advance(self, max_steps: int, max_episodes: int) -> Progress:
        returns: list[float] = []
        lengths: list[int] = []
        steps, failure = 0, None
        try:
            while steps < max_steps and len(returns) < max_episodes:
                while not self._unobserved:
                    self._step_all()
                progress = self._observe(self._unobserved.popleft())
                steps += 1
                returns += progress.returns.tolist()
                lengths += progress.lengths.tolist()
        except BaseException as error:  # Ctrl-C reaches the workers too, who raise it here
            if not checking.is_environments(error):
                raise
            failure = error
        self._steps += steps
        if self._has_begun:
            self.streams.pause()
        return Progress(steps, np.array(returns, np.float64), np.array(lengths, np.int64), failure)

    def _begin(self) -> None:
        seed = self.seed
        if seed is not None and self._steps:  # a resumed run must not repeat its first episodes
            seed = int(np.random.SeedSequence([seed, self._steps]).generate_state(1)[0])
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
            self.core.clock = self._clocks[0]

    def _observe(self, i: int) -> Progress:
        self.streams.switch(i)
        loop: Any = self._loops[i]
        progress = loop.advance(1, 1).check()
        if self.visits is not None:
            self.visits[self._states[i], loop.last.action] += 1
        return progress

    @property
    def _core(self) -> Any:
        return self.vector.unwrapped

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

    def position(self) -> dict[str, Any]:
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
            "steps": self._steps,
            "clocks": self._clocks,
            "statistics": statistics,
            "waiting": waiting,
            "now": now,
        }

    def restore(self, position: dict[str, Any]) -> None:
        self._steps, self._clocks = position["steps"], position["clocks"]
        envs = self._normalised(self.vector)
        for env, saved in zip(envs[::-1], position["statistics"][::-1], strict=False):
            set_statistics(env, saved)
        leave_open(self.agent, position["waiting"])
