"""What a policy's outputs mean: a softmax over discrete actions, or a Gaussian over a Box."""

import math
from typing import Any

import numpy as np

from rlsuite.agents.encoding.actions import ContinuousActions
from rlsuite.agents.parts.choosing import best_value, first_best, sample
from rlsuite.approx.kernels import add_scaled
from rlsuite.arrays import Bools, Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, compiled


class Softmax(Struct):
    """π(a) ∝ odds(a) exp(output a), among the legal actions. The odds are fixed."""

    def __init__(self, odds: list[float], rng: np.random.Generator) -> None:
        self.n_outputs, self.log_odds, self.rng = len(odds), np.log(odds), rng

    @compiled
    def draw(self, outputs: Floats, legal: Bools) -> int:
        """Overwrites `outputs`."""
        add_scaled(outputs, 1.0, self.log_odds)
        top, total = best_value(outputs, legal), 0.0
        for a in range(len(outputs)):
            outputs[a] = math.exp(outputs[a] - top) if legal[a] else 0.0
            total += outputs[a]
        for a in range(len(outputs)):
            outputs[a] /= total
        return sample(outputs, self.rng)

    def mode(self, outputs: Floats, legal: Bools) -> int:
        return first_best(outputs + self.log_odds, legal)

    def probabilities(self, outputs: Floats, legal: Bools) -> Floats:
        outputs = np.where(legal, outputs + self.log_odds, -np.inf)
        odds = np.exp(outputs - outputs.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def slopes(self, outputs: Floats, actions: Any, legal: Bools) -> tuple[Floats, Floats]:
        """For each row, the gradients in the outputs of ln π(action) and of the entropy."""
        taken = actions[:, None] == np.arange(outputs.shape[1])
        pi = self.probabilities(outputs, legal | taken)
        pi_log_pi = pi * np.log(np.maximum(pi, 1e-300))
        return taken - pi, pi * pi_log_pi.sum(axis=1, keepdims=True) - pi_log_pi


class Gaussian(Struct):
    """The outputs are each number's mean, then the log of its deviation. Draws are clipped."""

    _NARROWEST, _WIDEST = -5.0, 2.0

    def __init__(self, numbers: ContinuousActions, rng: np.random.Generator) -> None:
        self.n_outputs, self.rng, self._numbers = 2 * numbers.n, rng, numbers

    def _split(self, outputs: Floats) -> tuple[Floats, Floats]:
        n = self._numbers.n
        log_sigma = np.minimum(np.maximum(outputs[..., n:], self._NARROWEST), self._WIDEST)
        return outputs[..., :n], np.exp(log_sigma)

    def draw(self, outputs: Floats, legal: Bools) -> Floats:
        mean, sigma = self._split(outputs)
        return mean + sigma * self.rng.standard_normal(len(mean))

    def mode(self, outputs: Floats, legal: Bools) -> Floats:
        return outputs[: self._numbers.n]

    def probabilities(self, outputs: Floats, legal: Bools) -> Floats:
        raise RlsuiteError("continuous actions have no list of probabilities; use act or predict")

    def slopes(self, outputs: Floats, actions: Floats, legal: Bools) -> tuple[Floats, Floats]:
        """An action at a bound stands for every draw beyond it (Fujita & Maeda 2018)."""
        from scipy.special import erfcx

        mean, sigma = self._split(outputs)
        z = (actions - mean) / sigma
        side = 1.0 * (actions >= self._numbers.high - 1e-6) - (actions <= self._numbers.low + 1e-6)
        # The mean of a standard normal, given that it lies beyond z.
        beyond = side * math.sqrt(2 / math.pi) / erfcx(side * z / math.sqrt(2))
        by_mean = np.where(side, beyond, z) / sigma
        by_log_sigma = np.where(side, z * beyond, z * z - 1)
        log_sigma = outputs[:, self._numbers.n :]
        free = (log_sigma > self._NARROWEST) & (log_sigma < self._WIDEST)
        return np.hstack([by_mean, by_log_sigma * free]), np.hstack([np.zeros_like(mean), free])
