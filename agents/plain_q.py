"""A plug-in agent in plain Python. Copy it, change it, and run it:

rlsuite check agents/plain_q.py
rlsuite train --agent agents/plain_q.py --env grid4x3 --set epsilon=0.1
"""

import numpy as np


class PlainQ:
    """Q-learning for Discrete spaces. Only `__init__`, `act` and `observe` are required."""

    per_stream = ()  # it keeps nothing about the episode, so it can follow a vector environment

    # Each keyword after `seed` can be given with --set. `gamma` gets the world's own discount.
    def __init__(self, observation_space, action_space, *, seed, gamma=0.99, epsilon=0.2):
        self.gamma, self.epsilon = gamma, epsilon
        self.rng = np.random.default_rng(None if seed is None else [seed, 1])  # not the world's
        self.q = np.zeros((observation_space.n, action_space.n))
        self.visits = np.zeros_like(self.q)

    # `mask` and `next_mask` are passed only in worlds where some actions are illegal.
    def act(self, obs, mask=None):
        q = self.legal_values(obs, mask)
        explores = self.rng.random() < self.epsilon
        choices = np.flatnonzero(q > -np.inf if explores else q == q.max())
        return int(choices[self.rng.integers(len(choices))])

    def observe(self, obs, action, reward, next_obs, terminated, truncated, next_mask=None):
        # An episode that was only cut short (truncated) still has a future.
        future = 0.0 if terminated else self.legal_values(next_obs, next_mask).max()
        self.visits[obs, action] += 1
        alpha = 20 / (19 + self.visits[obs, action])
        self.q[obs, action] += alpha * (reward + self.gamma * future - self.q[obs, action])

    def legal_values(self, obs, mask):
        return self.q[obs] if mask is None else np.where(mask, self.q[obs], -np.inf)

    # With `predict`, the agent is scored against the optimum. It must change nothing.
    def predict(self, obs, mask=None):
        return int(self.legal_values(obs, mask).argmax())

    # With `q_values` (S, A) or `values` (S,), --render and --record show them.
    @property
    def q_values(self):
        return self.q

    # With these two, its runs can be evaluated and resumed.
    def state_dict(self):
        return {"q": self.q, "visits": self.visits, "rng": self.rng.bit_generator.state}

    def load_state_dict(self, state):
        self.q, self.visits = state["q"].copy(), state["visits"].copy()
        self.rng.bit_generator.state = state["rng"]
