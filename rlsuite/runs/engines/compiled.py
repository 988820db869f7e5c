"""Runs the compiled loop on a simulator, and keeps the environment in step with it."""

from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.learner import Learner
from rlsuite.envs import checking
from rlsuite.envs.description import describe, wrappers_of
from rlsuite.envs.table_simulator import TableSimulator
from rlsuite.models.mdp import MDP
from rlsuite.runs.engines import loop as loops
from rlsuite.runs.engines.acting import Masked, acting
from rlsuite.runs.engines.engine import Episode, Progress, Transition
from rlsuite.runs.engines.gym import GymEngine
from rlsuite.runs.engines.observing import observing
from rlsuite.spaces.coordinates import Coordinates


def why_not_compiled(agent: Any, env: gym.Env) -> str | None:
    """None if the compiled engine would give just what the gym engine gives."""
    if not isinstance(agent, Learner):
        return f"{type(agent).__name__} is not an agent made of rules"
    return agent.why_not_fused() or describe(env).why_no_simulator


class CompiledEngine(GymEngine):
    """Between calls of `advance` the environment holds the state, as on the gym engine."""

    name = "compiled"
    _table: MDP | None = None  # that the loop was made for

    @cached_property
    def _loop(self) -> loops.Loop:
        actions, simulator = self.agent._actions, self.world.simulator(self.visits)
        actor, self._table = acting(actions), self.world.own_model
        if isinstance(simulator, TableSimulator):
            legal: Any = self.world.masks if self.masks else self.world.require_model().legal
            actor = Masked(actions, legal, self.masks)
        observer = observing(self.agent.encoder, self.world)
        return loops.Loop(self.agent, simulator, observer, actor, self.cap)

    def advance(self, max_steps: int, max_episodes: int) -> Progress:
        episode = self.episode
        if warmup := self.agent.encoder.warmup:
            return super().advance(min(max_steps, warmup), max_episodes)
        if episode and episode.pending is not None:
            return super().advance(1, max_episodes)
        if self.world.why_edited():
            return super().advance(max_steps, max_episodes)

        self.last = None
        try:
            # The first reset is the environment's own, since seeding replaces its generator.
            if max_steps == 1 or "_loop" not in vars(self):
                self.episode = episode or self.start_episode()
        except Exception as error:
            if not checking.is_environments(error):
                raise
            return Progress(0, np.zeros(0), np.zeros(0, np.int64), error)
        if self.world.own_model is not self._table:
            vars(self).pop("_loop", None)
        if not self.world.changes:
            return self._burst(max_steps, max_episodes)
        if self.core.clock < self.core.change_at:
            max_steps = min(max_steps, self.core.change_at - self.core.clock)
        progress = self._burst(max_steps, max_episodes)
        self.core.clock += progress.steps
        return progress

    def _burst(self, max_steps: int, max_episodes: int) -> Progress:
        loop: Any = self._loop
        core, world, was = self.core, loop.world, self.episode
        loop.rng, loop.is_open, loop.fault = core.np_random, was is not None, loops.NOTHING
        loop.length, loop.total = (was.length, was.total) if was else (0, 0.0)
        before, number = world.read_from(core), self.state()
        state, steps, episodes = loop._run(
            before, max_steps, min(max_episodes, loops.MOST_EPISODES)
        )
        action, obs = loop.actor.action(), loop.observer.observation(state)
        if loop.fault == loops.ILLEGAL_ACTION:
            raise self.illegal(action)
        self.agent.make_room()

        world.write_to(core, state, action)
        for wrapper in wrappers_of(self.env):
            if isinstance(wrapper, gym.wrappers.TimeLimit):
                wrapper._elapsed_steps = loop.length
        mask = loop.actor.mask(state)
        self.episode = None
        if loop.is_open:
            self.episode = Episode(obs, mask, length=loop.length, total=loop.total)
        returns, lengths = loop.returns[:episodes].copy(), loop.lengths[:episodes].copy()
        if loop.fault:
            return Progress(steps, returns, lengths, self._failure(state, obs, action))
        if max_steps == 1 and was:
            truncated = was.length + 1 >= self.cap
            outcome = loop.reward, obs, loop.terminated, truncated
            self.last = Transition(was.obs, action, *outcome, number, self.state())
        return Progress(steps, returns, lengths)

    def _failure(self, state: Any, obs: Any, action: Any) -> Exception | None:
        """What the gym engine says of a number that is not finite. The step is left to redo."""
        loop = self._loop
        if loop.fault == loops.BAD_START or not self.episode:
            self.episode = None
        else:
            seen = np.array(loop.world.observe(state))
            self.episode.obs = Coordinates(self.env.observation_space).element(seen)
            self.episode.pending = action
        try:
            checking.outcome(self.env, obs, loop.reward if loop.fault == loops.BAD_STEP else 0.0)
        except Exception as error:
            return error
        Coordinates(self.env.observation_space).of(obs)  # an infinity is the agent's to refuse
        return None
