"""Cross the unit square to its top right corner, keeping out of two puddles. Sutton 1996."""

import math

from gymnasium import spaces

from rlsuite import SimulatedEnv
from rlsuite.agents import rule

max_episode_steps = 500
MOVES = ((0, 1), (1, 0), (0, -1), (-1, 0))


@rule
def clip(x, low, high):
    return min(max(x, low), high)


@rule
def depth(x, y, left, bottom, right, top):
    """A puddle is everything within 0.1 of a level or upright line."""
    return max(0.1 - math.hypot(x - clip(x, left, right), y - clip(y, bottom, top)), 0.0)


class PuddleWorld(SimulatedEnv):
    def __init__(self, noise=0.01):
        self.noise = noise
        self.observation_space = spaces.Box(0, 1, (2,))
        self.action_space = spaces.Discrete(len(MOVES))

    @rule
    def start(self, rng):
        return 0.9 * rng.random(), 0.9 * rng.random()

    @rule
    def transition(self, s, a, rng):
        x = clip(s[0] + 0.05 * MOVES[a][0] + self.noise * rng.standard_normal(), 0.0, 1.0)
        y = clip(s[1] + 0.05 * MOVES[a][1] + self.noise * rng.standard_normal(), 0.0, 1.0)
        wet = depth(x, y, 0.1, 0.75, 0.45, 0.75) + depth(x, y, 0.45, 0.4, 0.45, 0.8)
        return (x, y), -1 - 400 * wet, x + y >= 1.9
