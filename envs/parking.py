import random

import gymnasium as gym
from gymnasium.spaces import Dict, Discrete


class Parking(gym.Env):
    """Take a free space and walk to the shop, or drive on. The garage at the end costs 15."""

    observation_space = Dict(distance=Discrete(11), free=Discrete(2))
    action_space = Discrete(2)  # drive on, park

    def reset(self, seed=None, options=None):
        self.distance, self.free = 10, False
        return {"distance": self.distance, "free": int(self.free)}, {}

    def step(self, action):
        parked = action == 1 and self.free
        if not parked:
            self.distance, self.free = self.distance - 1, random.random() < 0.3
        reward = -self.distance if parked else -15 * (self.distance == 0)
        obs = {"distance": self.distance, "free": int(self.free)}
        return obs, reward, parked or self.distance == 0, False, {}
