"""The same loop as the gym engine's, compiled, sampling the world's table in place of `step`."""

import math
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.tabular.base import TabularAgent
from rlsuite.arrays import Ints
from rlsuite.jit import Struct, compiled, rule
from rlsuite.mdp.model import MDP
from rlsuite.mdp.tables import PLAIN_WRAPPERS, is_blackjack, traits_of, why_no_model, wrappers_of
from rlsuite.protocols import Simulator
from rlsuite.training.engines.base import Engine, Episode, Progress, Transition
from rlsuite.training.engines.table import TableSimulator

_EPISODES_PER_CALL = 1 << 16
_BETWEEN_EPISODES = -1


def why_not_compiled(agent: Any, env: gym.Env, masks: bool) -> str | None:
    """None if the compiled engine would give just what the gym engine gives."""
    core: Any = env.unwrapped
    if not isinstance(agent, TabularAgent):
        return f"{type(agent).__name__} is not a tabular agent made of rules"
    if reason := agent.why_not_fused() or why_no_model(env):
        return reason
    for wrapper in wrappers_of(env):
        if type(wrapper) not in PLAIN_WRAPPERS:
            return f"the {type(wrapper).__name__} wrapper must see every step"
    if env.render_mode == "human":
        return "the environment draws every step"
    if traits_of(env).changes:
        return "the world changes over time"
    if is_blackjack(core) or ((mdp := traits_of(env).mdp) and mdp.observation is not None):
        return "the observations are not state numbers"
    if masks and hasattr(core, "action_mask"):
        return "its masks are not in its table"
    return None


class _Loop(Struct):
    def __init__(
        self, agent: TabularAgent, world: Simulator, cap: int, masked: bool, visits: Ints | None
    ) -> None:
        self.agent, self.world, self.cap, self.masked = agent, world, cap, masked
        self.visits = np.zeros((0, 1), np.int64) if visits is None else visits
        self.returns = np.zeros(_EPISODES_PER_CALL)
        self.lengths = np.zeros(_EPISODES_PER_CALL, np.int64)
        self.s, self.length, self.total = _BETWEEN_EPISODES, 0, 0.0
        self.illegal_action = math.nan
        self.last, self.last_reward = np.zeros(5, np.int64), 0.0

    @rule
    def show_mask(self, agent: TabularAgent, s: int) -> None:
        if self.masked:
            for a in range(agent.n_actions):
                agent.legal[s, a] = self.world.allows(s, a)

    @rule
    def remember(
        self, s: int, a: int, reward: float, s_next: int, terminated: bool, truncated: bool
    ) -> None:
        last, self.last_reward = self.last, reward
        last[0], last[1], last[2], last[3], last[4] = s, a, s_next, terminated, truncated

    @compiled
    def _run(self, max_steps: int, max_episodes: int) -> tuple[int, int]:
        s: Any = self.s
        agent, world, length, total = self.agent, self.world, self.length, self.total
        steps = episodes = 0
        full = False
        if s >= 0:
            self.show_mask(agent, s)
        while steps < max_steps and episodes < max_episodes and not full:
            if s < 0:
                s = world.reset()
                self.show_mask(agent, s)
            a = agent.choose(s)
            if not (0 <= a < agent.n_actions and world.allows(s, a)):
                self.illegal_action = a
                break
            if len(self.visits):
                self.visits[s, a] += 1

            s_next, reward, terminated = world.step(s, a)
            steps += 1
            length += 1
            total += reward
            truncated = length >= self.cap
            if not terminated:
                self.show_mask(agent, s_next)

            full = agent.experience(s, a, reward, s_next, terminated, truncated)
            if max_steps == 1:
                self.remember(s, a, reward, s_next, terminated, truncated)
            s = s_next
            if terminated or truncated:
                self.returns[episodes], self.lengths[episodes] = total, length
                episodes += 1
                s, length, total = _BETWEEN_EPISODES, 0, 0.0
        self.s, self.length, self.total = s, length, total
        return steps, episodes


class CompiledEngine(Engine):
    name = "compiled"

    @cached_property
    def _loop(self) -> _Loop:
        mdp = MDP.from_env(self.env)
        world, masked = TableSimulator(mdp, self.core.np_random), self.masks and not mdp.legal.all()
        return _Loop(self.agent, world, self.cap, masked, self.visits)

    def advance(self, max_steps: int, max_episodes: int) -> Progress:
        # The first reset is the environment's own, since seeding replaces its generator.
        if "_loop" not in vars(self):
            episode = self.episode or self.start_episode()
            self._loop.s, self._loop.length = int(episode.obs), episode.length
            self._loop.total = episode.total
        loop = self._loop
        steps, episodes = loop._run(max_steps, min(max_episodes, _EPISODES_PER_CALL))
        if not math.isnan(loop.illegal_action):
            raise self.illegal(int(loop.illegal_action))
        if self.agent.is_full():
            self.agent.grow()
        self.episode = self.last = None
        if max_steps == 1:
            s, a, s_next, terminated, truncated = loop.last.tolist()
            outcome = loop.last_reward, s_next, bool(terminated), bool(truncated)
            self.last, self.core.s = Transition(s, a, *outcome, s, s_next), s_next
        if (s := loop.s) != _BETWEEN_EPISODES:
            self.core.s = s
            mask = self.agent.legal[s].astype(np.int8) if loop.masked else None
            self.episode = Episode(s, mask, length=loop.length, total=loop.total)
        return Progress(steps, loop.returns[:episodes].copy(), loop.lengths[:episodes].copy())
