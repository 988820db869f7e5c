"""The gym engine's loop again, as a rule: any agent made of rules, on any `Simulator`."""

import math
from typing import Any

import numpy as np

from rlsuite.agents.learner import NOWHERE
from rlsuite.jit import Struct, compiled
from rlsuite.protocols import Simulator

MOST_EPISODES = 1 << 16  # in one call
# What can stop it short.
NOTHING, ILLEGAL_ACTION, BAD_START, BAD_STEP = range(4)


class Loop(Struct):
    """`observer` and `actor` stand between the world and the agent, one each way."""

    rng: np.random.Generator  # the environment's own

    def __init__(self, agent: Any, world: Simulator, observer: Any, actor: Any, cap: int) -> None:
        self.agent, self.world, self.observer, self.actor = agent, world, observer, actor
        self.cap, self.fault = cap, NOTHING
        self.returns, self.lengths = np.empty(MOST_EPISODES), np.empty(MOST_EPISODES, np.int64)
        self.is_open, self.length, self.total = False, 0, 0.0  # of the episode in progress
        self.reward, self.terminated = 0.0, False  # of the last step

    @compiled
    def _run(self, state: Any, max_steps: int, max_episodes: int) -> tuple[Any, int, int]:
        """Go on from the world's `state`. Returns where it got to, in what steps and episodes."""
        agent, world, observer, actor = self.agent, self.world, self.observer, self.actor
        encoder = agent.encoder
        s, steps, episodes, length, total = NOWHERE, 0, 0, self.length, self.total
        # Testing for a sign, not for NOWHERE, tells the compiler that no index counts from the end.
        while True:
            if s < 0:
                if not self.is_open:
                    state, self.is_open = world.start(self.rng), True
                if observer.look(world, state):
                    s = encoder.start(observer.seen(encoder, state), agent.here, agent.legal)
                if s < 0:
                    self.fault = BAD_START
                    break
                actor.show_mask(agent, s, state)

            choice = agent.choose(s)
            if not actor.allows(agent, state, choice):
                actor.remember(choice)
                self.fault = ILLEGAL_ACTION
                break
            action, a = actor.translate(choice)
            next_state, reward, terminated = world.transition(state, action, self.rng)
            s_next = NOWHERE
            if observer.look(world, next_state):
                seen = observer.seen(encoder, next_state)
                s_next = encoder.follow(s, a, seen, agent.here, agent.legal)
            if s_next < 0 or not math.isfinite(reward):
                actor.remember(choice)
                self.fault, self.reward = BAD_STEP, reward
                break
            if not terminated:
                actor.show_mask(agent, s_next, next_state)

            steps, length, total = steps + 1, length + 1, total + reward
            truncated = length >= self.cap
            is_full = agent.experience(s, a, float(reward), s_next, bool(terminated), truncated)
            s, state = s_next, next_state
            if terminated or truncated:
                self.returns[episodes], self.lengths[episodes] = total, length
                s, episodes, length, total, self.is_open = NOWHERE, episodes + 1, 0, 0.0, False
                max_steps = steps if episodes >= max_episodes else max_steps
            if steps >= max_steps or is_full:
                actor.remember(choice)
                self.reward, self.terminated = reward, bool(terminated)
                break
        self.length, self.total = length, total
        return state, steps, episodes
