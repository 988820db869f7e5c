import copy
from typing import Any

import numpy as np
from pydantic import Field

from rlsuite.agents.parts.replay import check_room
from rlsuite.agents.policy_search.base import PolicyAgent, PolicyAlpha, PolicySettings
from rlsuite.arrays import Floats


def centred_ranks(scores: Floats) -> Floats:
    """From −½ for the worst to ½ for the best. Scores that tie share their ranks."""
    ordered = np.sort(scores)
    ranks = (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right") - 1) / 2
    return ranks / (len(scores) - 1) - 0.5


class EvolutionStrategy(PolicyAgent):
    """Evolution strategies: tries θ + σε and θ − σε for an episode each, and follows the better.

    θ ← θ + α Σᵢ [rank(θ + σεᵢ) − rank(θ − σεᵢ)] εᵢ

    `act` follows the variant on trial, and `predict` follows θ.
    Salimans et al. 2017.
    """

    learns_from_datasets = False

    class Settings(PolicySettings):
        alpha: PolicyAlpha = 0.1
        sigma: float = Field(0.3, gt=0, le=1000)
        """deviation σ of the noise added to each weight"""
        pairs: int = Field(10, ge=1, le=10**6)
        """mirrored pairs of episodes in a generation"""

    def setup(self) -> None:
        super().setup()
        pairs, size = self.settings.pairs, len(self.policy.weights)
        check_room("pairs", pairs, size)
        self.variant = copy.deepcopy(self.policy)
        self.noise, self.returns = np.zeros((pairs, size)), np.zeros(2 * pairs)
        self.trial, self.discount = 0, 1.0
        self.begin_trial()

    def begin_trial(self) -> None:
        if self.trial == 0:
            self.noise[:], self.returns[:] = self.rng.standard_normal(self.noise.shape), 0.0
        pair, is_mirror = divmod(self.trial, 2)
        sigma = -self.settings.sigma if is_mirror else self.settings.sigma
        self.variant.weights[:] = self.policy.weights + sigma * self.noise[pair]
        self.discount = 1.0

    def learn(self, s: int, a: Any, reward: float, s_next: int, terminated: bool) -> None:
        self.returns[self.trial] += self.discount * reward
        self.discount *= self.gamma

    def finish(self, s_last: int, terminated: bool) -> None:
        self.trial = (self.trial + 1) % len(self.returns)
        if self.trial == 0:
            ranks = centred_ranks(self.returns)
            uphill = (ranks[::2] - ranks[1::2]) @ self.noise
            self.adam.ascend(self.policy.weights, uphill, self.rate_now(self.alpha))
        self.begin_trial()

    def choose(self, s: int) -> Any:
        """Discrete actions are drawn, or a small change in θ would seldom change the return."""
        pick = self._distribution.mode if self._continuous else self._distribution.draw
        return pick(self.variant.output(self.phi(s)), self.legal[s])

    def _probabilities(self, s: int) -> Floats:
        return self._distribution.probabilities(self.variant.output(self.phi(s)), self.legal[s])

    def _account(self) -> tuple[str, str]:
        pair, is_mirror = divmod(self.trial, 2)
        place = f"Generation {self.adam.updates + 1:,}, pair {pair + 1} of {len(self.noise)}"
        return "", f"{place}: θ {'−' if is_mirror else '+'} σε is on trial."
