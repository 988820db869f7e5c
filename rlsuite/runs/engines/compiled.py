"""Runs the compiled loop on a simulator, and keeps the environment in step with it."""

from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.learner import Learner
from rlsuite.envs import checking
from rlsuite.envs.control.matching import is_control, simulator_class, why_edited, why_unlike
from rlsuite.envs.simulated import SimulatedEnv, why_not_its_rules
from rlsuite.models.mdp import MDP
from rlsuite.models.tables import PLAIN_WRAPPERS, is_blackjack, traits_of, wrappers_of
from rlsuite.runs.engines import loop as loops
from rlsuite.runs.engines.acting import Masked, acting
from rlsuite.runs.engines.blackjack import BlackjackSimulator
from rlsuite.runs.engines.engine import Episode, Progress, Transition
from rlsuite.runs.engines.gym import GymEngine
from rlsuite.runs.engines.observing import observing
from rlsuite.runs.engines.table import table_simulator, why_no_table_simulator
from rlsuite.spaces.coordinates import Coordinates


def why_not_compiled(agent: Any, env: gym.Env) -> str | None:
    """None if the compiled engine would give just what the gym engine gives."""
    if not isinstance(agent, Learner):
        return f"{type(agent).__name__} is not an agent made of rules"
    if reason := agent.why_not_fused() or _why_no_simulator(env):
        return reason
    for wrapper in wrappers_of(env):
        if type(wrapper) not in PLAIN_WRAPPERS or {"step", "reset"} & vars(wrapper).keys():
            return f"the {type(wrapper).__name__} wrapper must see every step"
    if env.render_mode == "human":
        return "the environment draws every step"
    return None


def _why_no_simulator(env: gym.Env) -> str | None:
    core = env.unwrapped
    if isinstance(core, SimulatedEnv):
        return why_not_its_rules(core)
    return why_unlike(core) if is_control(core) else why_no_table_simulator(env)


class CompiledEngine(GymEngine):
    """Between calls of `advance` the environment holds the state, as on the gym engine."""

    name = "compiled"
    _table: MDP | None = None  # that the loop was made for

    @cached_property
    def _loop(self) -> loops.Loop:
        actions = self.agent._actions
        world: Any
        if isinstance(self.core, SimulatedEnv):
            world, actor = self.core._simulator, acting(actions)
        elif cls := simulator_class(type(self.core)):
            world, actor = cls(), acting(actions)
        elif is_blackjack(self.core):
            world, actor = BlackjackSimulator(MDP.from_env(self.env), self.visits), acting(actions)
        else:
            mdp, self._table = MDP.from_env(self.env), traits_of(self.env).mdp
            legal = (
                mdp.legal & mdp.action_masks
                if self.masks and mdp.action_masks is not None
                else mdp.legal
            )
            world = table_simulator(mdp, self.visits)
            actor = Masked(actions, legal, self.masks)
        return loops.Loop(self.agent, world, observing(self.agent, self.env), actor, self.cap)

    def advance(self, max_steps: int, max_episodes: int) -> Progress:
        cells, episode = self.agent._cells, self.episode
        if cells and not cells.placed:
            return super().advance(min(max_steps, len(cells.sample) - cells.sampled), max_episodes)
        if episode and episode.pending is not None:
            return super().advance(1, max_episodes)
        if simulator_class(type(self.core)) and why_edited(self.core):  # by a callback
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
        if traits_of(self.env).mdp is not self._table:
            vars(self).pop("_loop", None)
        if not traits_of(self.env).changes:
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
        if self.agent.is_full():
            self.agent.grow()
        self.agent._make_room()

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
