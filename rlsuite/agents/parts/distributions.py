"""What a policy's outputs mean: a softmax over discrete actions, or a Gaussian over a Box."""

import math

import numpy as np

from rlsuite.agents.parts.choosing import first_best, sample, softmax
from rlsuite.arrays import Bools, Floats, Singles
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, rule
from rlsuite.spaces.numbering import ContinuousActions

_NARROWEST, _WIDEST = -5.0, 2.0  # a Gaussian's ln σ
_LOG_ROOT_TAU = 0.5 * math.log(math.tau)


class Categorical(Struct):
    """π(a) ∝ odds(a) exp(output a), among the legal actions. The odds are fixed."""

    _is_saved = False

    def __init__(self, odds: list[float], rng: np.random.Generator) -> None:
        self.n_outputs, self.log_odds, self.rng = len(odds), np.log(odds), rng
        self.pi, self.logits = np.zeros((2, len(odds)))

    @rule
    def logits_of(self, outputs: Singles) -> Floats:
        for a in range(len(self.logits)):
            self.logits[a] = outputs[a] + self.log_odds[a]
        return self.logits

    @rule
    def weigh(self, outputs: Singles, legal: Bools) -> tuple[float, float]:
        """Fill `logits` and `pi`. Returns the largest logit, and Σ exp(logit − that)."""
        return softmax(self.logits_of(outputs), legal, 1.0, self.pi)

    @rule
    def draw(self, outputs: Singles, legal: Bools) -> int:
        self.weigh(outputs, legal)
        return sample(self.pi, self.rng)

    @rule
    def mode(self, outputs: Singles, legal: Bools) -> int:
        return first_best(self.logits_of(outputs), legal)

    def probabilities(self, outputs: Singles, legal: Bools) -> Floats:
        self.weigh(outputs, legal)
        return self.pi.copy()

    @rule
    def log_prob(self, outputs: Singles, action: int, legal: Bools) -> float:
        """ln π(action). An action that was taken was legal, whatever its mask said."""
        legal[action] = True
        top, total = self.weigh(outputs, legal)
        shift = top + math.log(total)
        for a in range(len(self.logits)):
            self.logits[a] -= shift
        return self.logits[action]

    @rule
    def gradient(self, action: int, weight: float, bonus: float, out: Singles) -> None:
        """After `log_prob`: the gradient in the outputs of weight · ln π + bonus · entropy."""
        pi, log_pi, entropy = self.pi, self.logits, 0.0
        for a in range(len(pi)):
            entropy -= pi[a] * log_pi[a]
        for a in range(len(pi)):
            derivative = weight * ((a == action) - pi[a]) - bonus * pi[a] * (log_pi[a] + entropy)
            out[a] = _unless_negligible(derivative)


@rule
def _unless_negligible(derivative: float) -> float:
    """Products of one so small would be subnormal, where arithmetic is many times slower."""
    return 0.0 if abs(derivative) < 1e-12 else derivative


@rule
def _tail(z: float) -> tuple[float, float]:
    """For a standard normal: ln P(it lies beyond z), and its mean given that it does."""
    log_density = -0.5 * z * z - _LOG_ROOT_TAU
    if z > 30:  # where erfc nears the smallest float
        mean = z + 1 / z - 2 / (z * z * z)
        return log_density - math.log(mean), mean
    log_prob = math.log(0.5 * math.erfc(z / math.sqrt(2.0)))
    return log_prob, math.exp(log_density - log_prob)


class Gaussian(Struct):
    """The outputs are each number's mean, then the log of its deviation. Draws are clipped."""

    _is_saved = False

    def __init__(self, numbers: ContinuousActions, rng: np.random.Generator, noisy: bool) -> None:
        self.n_outputs, self.rng, self.noisy = 2 * numbers.n, rng, noisy
        self.low, self.high = numbers.low + 1e-6, numbers.high - 1e-6
        self.drawn, self.by_mean, self.by_log_sigma, self.is_free = np.zeros((4, numbers.n))

    @rule
    def log_sigma(self, outputs: Singles, i: int) -> float:
        return min(max(float(outputs[len(self.drawn) + i]), _NARROWEST), _WIDEST)

    @rule
    def draw(self, outputs: Singles, legal: Bools) -> Floats:
        for i in range(len(self.drawn)):
            self.drawn[i] = outputs[i]
            if self.noisy:
                self.drawn[i] += math.exp(self.log_sigma(outputs, i)) * self.rng.standard_normal()
        return self.drawn

    @rule
    def mode(self, outputs: Singles, legal: Bools) -> Singles:
        return outputs[: len(self.drawn)]

    def probabilities(self, outputs: Singles, legal: Bools) -> Floats:
        raise RlsuiteError("continuous actions have no list of probabilities; use act or predict")

    @rule
    def log_prob(self, outputs: Singles, action: Floats, legal: Bools) -> float:
        """ln π(action). One at a bound stands for every draw beyond it (Fujita & Maeda 2018)."""
        total = 0.0
        for i in range(len(action)):
            log_sigma = self.log_sigma(outputs, i)
            sigma = math.exp(log_sigma)
            z = (action[i] - outputs[i]) / sigma
            side = 1.0 * (action[i] >= self.high[i]) - 1.0 * (action[i] <= self.low[i])
            if side:
                log_prob, beyond = _tail(side * z)
                self.by_mean[i], self.by_log_sigma[i] = side * beyond / sigma, side * beyond * z
            else:
                log_prob = -0.5 * z * z - log_sigma - _LOG_ROOT_TAU
                self.by_mean[i], self.by_log_sigma[i] = z / sigma, z * z - 1
            self.is_free[i] = _NARROWEST < log_sigma < _WIDEST
            total += log_prob
        return total

    @rule
    def gradient(self, action: Floats, weight: float, bonus: float, out: Singles) -> None:
        """After `log_prob`: the gradient in the outputs of weight · ln π + bonus · entropy."""
        for i in range(len(action)):
            out[i] = _unless_negligible(weight * self.by_mean[i])
            by_log_sigma = weight * self.by_log_sigma[i] + bonus
            out[len(action) + i] = _unless_negligible(self.is_free[i] * by_log_sigma)
