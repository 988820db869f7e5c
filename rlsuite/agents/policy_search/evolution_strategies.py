import numpy as np
from pydantic import Field

from rlsuite.agents.parts.replay import Action, check_room
from rlsuite.agents.policy_search.policy_agent import PolicyAgent, PolicyAlpha, PolicySettings
from rlsuite.arrays import Floats, Singles
from rlsuite.jit import Struct, compiled, rule


class Perturbations(Struct):
    """Each row of `noise` is an ε, drawn from the standard normal."""

    def __init__(self, pairs: int, size: int, rng: np.random.Generator) -> None:
        self.noise = rng.standard_normal((pairs, size))

    @compiled
    def redraw(self, rng: np.random.Generator) -> None:
        for pair in range(len(self.noise)):
            for i in range(self.noise.shape[1]):
                self.noise[pair, i] = rng.standard_normal()

    @compiled
    def add(self, out: Singles, start: Singles, factor: float, pair: int) -> None:
        """out = start + factor · ε"""
        noise = self.noise[pair]
        # Comparing lengths first lets the compiler drop the bounds checks, and so vectorise.
        if len(out) != len(noise) or len(start) != len(noise):
            raise IndexError
        for i in range(len(noise)):
            out[i] = start[i] + factor * noise[i]


@rule
def centred_rank(scores: Floats, i: int) -> float:
    """From −½ for the worst to ½ for the best. Scores that tie share their ranks."""
    lead = 0
    for j in range(len(scores)):
        lead += int(scores[i] > scores[j]) - int(scores[i] < scores[j])
    return 0.5 * lead / (len(scores) - 1)


class EvolutionStrategy(PolicyAgent):
    """Evolution strategies: tries θ + σε and θ − σε for an episode each, and follows the better.

    θ ← θ + α Σᵢ [rank(θ + σεᵢ) − rank(θ − σεᵢ)] εᵢ

    `act` follows the perturbed weights on trial, and `predict` follows θ.
    Salimans et al. 2017.
    """

    learns_from_datasets = False
    per_stream = None  # one perturbation is on trial at a time
    _adds_noise = False  # but discrete actions are drawn, or a small change would seldom show
    _unsaved = (*PolicyAgent._unsaved, "sigma", "gradient")

    class Settings(PolicySettings):
        alpha: PolicyAlpha = 0.1
        sigma: float = Field(0.3, gt=0, le=1000)
        """standard deviation σ of the noise added to each weight"""
        pairs: int = Field(10, ge=1, le=10**6)
        """mirrored pairs of episodes in a generation"""

    def setup(self) -> None:
        super().setup()
        pairs, size = self.settings.pairs, len(self.policy.weights)
        check_room("pairs", pairs, size)
        self.sigma, self.perturbed = self.settings.sigma, self.policy.twin()
        self.epsilons, self.returns = Perturbations(pairs, size, self.rng), np.zeros(2 * pairs)
        self.trial, self.discount = 0, 1.0
        self.perturbed.weights[:] += self.sigma * self.epsilons.noise[0]

    @rule
    def choose(self, s: int) -> Action:
        return self.distribution.draw(self.perturbed.output(self.phi, s), self.legal[s])

    @rule
    def learn(self, s: int, a: Action, reward: float, s_next: int, terminated: bool) -> None:
        self.returns[self.trial] += self.discount * reward
        self.discount *= self.gamma

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        returns, theta = self.returns, self.policy.weights
        self.trial, self.discount = (self.trial + 1) % len(returns), 1.0
        if self.trial == 0:
            for i in range(len(returns) // 2):
                gain = centred_rank(returns, 2 * i) - centred_rank(returns, 2 * i + 1)
                self.epsilons.add(self.gradient, self.gradient, gain, i)
            self.optimizer.ascend(theta, self.gradient, self.rate_now(self.alpha))
            self.epsilons.redraw(self.rng)
            returns[:] = 0.0
        sigma = -self.sigma if self.trial % 2 else self.sigma
        self.epsilons.add(self.perturbed.weights, theta, sigma, self.trial // 2)

    def _probabilities(self, s: int) -> Floats:
        return self.distribution.probabilities(self.perturbed.output(self.phi, s), self.legal[s])

    def _account(self) -> tuple[str, str]:
        (pair, is_mirror), pairs = divmod(self.trial, 2), len(self.returns) // 2
        place = f"Generation {self.optimizer.updates + 1:,}, pair {pair + 1} of {pairs}"
        return "", f"{place}: θ {'−' if is_mirror else '+'} σε is on trial."
