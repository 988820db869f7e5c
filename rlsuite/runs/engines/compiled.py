"""Runs the compiled loop on a simulator, and keeps the environment in step with it."""

import gymnasium as gym
import numpy as np

from rlsuite.agents.learner import Learner
from rlsuite.envs import checking
from rlsuite.envs.description import WorldDescription, wrappers_of
from rlsuite.envs.table_simulator import TableSimulator
from rlsuite.models.mdp import MDP
from rlsuite.protocols import Actor
from rlsuite.runs.engines.engine import Episode, GymEngine, Progress, Transition
from rlsuite.runs.engines.loop import (
    BAD_START,
    BAD_STEP,
    ILLEGAL_ACTION,
    MOST_EPISODES,
    NOTHING,
    Loop,
    Masked,
    actor_for,
    sensor_for,
)
from rlsuite.spaces.coordinates import Coordinates


def why_not_compiled(agent: Actor, world: WorldDescription) -> str | None:
    """None if the compiled engine would give just what the gym engine gives."""
    if not isinstance(agent, Learner):
        return f"{type(agent).__name__} is not an agent made of rules"
    return agent.why_not_fused() or world.why_no_simulator


class CompiledEngine(GymEngine):
    """Between calls of `advance` the environment holds the state, as on the gym engine."""

    name = "compiled"
    agent: Learner
    _loop: Loop | None = None
    _table: MDP | None = None  # that the loop was made for

    def _new_loop(self) -> Loop:
        agent, world = self.agent, self.world
        simulator, actor = world.simulator(self.visits), actor_for(agent.action_encoder)
        if isinstance(simulator, TableSimulator):
            shown = world.masks if self.masks else None
            legal = world.require_model().legal if shown is None else shown
            actor = Masked(agent.action_encoder, legal, self.masks)
        return Loop(agent, simulator, sensor_for(agent.encoder, world), actor, self.cap)

    def advance(self, max_steps: int, max_episodes: int) -> Progress:
        world, core = self.world, self.world.core
        if warmup := self.agent.encoder.warmup:
            return super().advance(min(max_steps, warmup), max_episodes)
        if self.episode and self.episode.pending is not None:
            return super().advance(1, max_episodes)
        if world.why_edited():
            return super().advance(max_steps, max_episodes)

        self.last = None
        with Progress() as progress:
            # The first reset is the environment's own, since seeding replaces its generator.
            if max_steps == 1 or self._loop is None:
                self.episode = self.episode or self.start_episode()
            if self._loop is None or world.own_model is not self._table:
                self._loop, self._table = self._new_loop(), world.own_model
            if world.changes and core.clock < core.change_at:
                max_steps = min(max_steps, core.change_at - core.clock)
            self._burst(self._loop, progress, max_steps, max_episodes)
        if world.changes:
            core.clock += progress.steps
        return progress

    def _burst(self, loop: Loop, progress: Progress, max_steps: int, max_episodes: int) -> None:
        core, was = self.world.core, self.episode
        loop.rng, loop.is_open, loop.fault = core.np_random, was is not None, NOTHING
        loop.length, loop.total = (was.length, was.total) if was else (0, 0.0)
        before, number = loop.world.read_from(core), self.world.state()
        max_episodes = min(max_episodes, MOST_EPISODES)
        state, progress.steps, episodes = loop._run(before, max_steps, max_episodes)
        action, obs = loop.actor.action(), loop.sensor.observation(state)
        if loop.fault == ILLEGAL_ACTION:
            raise self.illegal(action)
        self.agent.make_room()

        loop.world.write_to(core, state, action)
        for wrapper in wrappers_of(self.env):
            if isinstance(wrapper, gym.wrappers.TimeLimit):
                wrapper._elapsed_steps = loop.length  # type: ignore[assignment]
        progress.returns.frombytes(loop.returns[:episodes].tobytes())
        progress.lengths.frombytes(loop.lengths[:episodes].tobytes())
        self.episode = None
        if loop.is_open and loop.fault != BAD_START:
            self.episode = Episode(
                obs, loop.actor.mask(state), length=loop.length, total=loop.total
            )
        if loop.fault:
            # A number is not finite. The step is left to redo, and refused as the gym engine would.
            coordinates = Coordinates(self.env.observation_space)
            if self.episode:
                self.episode.obs = coordinates.element(np.array(loop.world.observe(state)))
                self.episode.pending = action
            checking.outcome(self.env, obs, loop.reward if loop.fault == BAD_STEP else 0.0)
            coordinates.of(obs)  # an infinity is the agent's to refuse
        elif max_steps == 1 and was:
            outcome = loop.reward, obs, loop.terminated, was.length + 1 >= self.cap
            self.last = Transition(was.obs, action, *outcome, number, self.world.state())
