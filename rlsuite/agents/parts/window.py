"""The steps whose n-step returns are not yet complete."""

import numpy as np

from rlsuite.jit import Struct, rule


class Window(Struct):
    """Holds up to n steps, the oldest first, each with the step size of its visit."""

    def __init__(self, n: int) -> None:
        self.states, self.actions = np.zeros(n, np.int64), np.zeros(n, np.int64)
        self.rewards, self.alphas = np.zeros(n), np.zeros(n)
        self.length = 0

    @rule
    def add(self, s: int, a: int, reward: float, alpha: float) -> None:
        k = self.length
        self.states[k], self.actions[k], self.rewards[k], self.alphas[k] = s, a, reward, alpha
        self.length += 1

    @rule
    def has_n_steps(self) -> bool:
        return self.length == len(self.states)

    @rule
    def discounted(self, gamma: float, future: float) -> float:
        """r₁ + γ r₂ + … + γᵏ future, over the k steps held."""
        for k in range(self.length - 1, -1, -1):
            future = self.rewards[k] + gamma * future
        return future

    @rule
    def pop(self) -> tuple[int, int, float]:
        """Remove the oldest step. Returns its state, action and step size."""
        oldest = self.states[0], self.actions[0], self.alphas[0]
        self.length -= 1
        for k in range(self.length):
            self.states[k], self.actions[k] = self.states[k + 1], self.actions[k + 1]
            self.rewards[k], self.alphas[k] = self.rewards[k + 1], self.alphas[k + 1]
        return oldest
