"""Weighted per-decision importance sampling, and its doubly robust form.

IS = Σₜ γᵗ Σᵢ wᵢₜ rᵢₜ,   wᵢₜ ∝ Π π(aₖ|sₖ) / μ(aₖ|sₖ) over episode i's steps k ≤ t,   Σᵢ wᵢₜ = 1
DR = mean V(s₀) + Σₜ γᵗ Σᵢ wᵢₜ [rᵢₜ + γ V(s') − Q(s,a)]

An episode that is over keeps its last weight. Precup, Sutton & Singh 2000; Thomas & Brunskill 2016.
"""

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.offline.evaluation.fitted_q import Values
from rlsuite.offline.evaluation.steps import Steps
from rlsuite.offline.holdout import time_steps

_NEGLIGIBLE = 0.05  # a discount past which steps no longer count toward the sample size


class ImportanceSampling:
    def __init__(self, steps: Steps, beginnings: np.ndarray, ratios: Floats, gamma: float) -> None:
        """`ratios` is π/μ for each step."""
        t, rows = time_steps(beginnings), np.arange(len(ratios))
        logs = np.log(np.where(ratios > 0, ratios, 1.0))
        # Sums since the episode began. A step after one that π never takes has no weight.
        log_weight, refusals = (
            np.cumsum(x) - (np.cumsum(x) - x)[rows - t] for x in (logs, ratios == 0)
        )
        kept = refusals == 0
        self._steps, self._rows, self._gamma = steps, rows[kept], gamma
        self._t, self._log_weight, self._piece = t[kept], log_weight[kept], steps.piece[kept]
        self._is_last = np.append(beginnings[1:], True)[kept]
        self._is_cut = self._is_last & ~steps.terminated[kept]
        self._horizon, self._firsts = int(t.max()) + 1, np.flatnonzero(beginnings)

    def starts(self, counts: Floats) -> np.ndarray:
        """How many of the episodes begin at each point."""
        steps, rows = self._steps, self._firsts
        return np.bincount(steps.point[rows], counts[steps.piece[rows]], steps.policy.shape[0])

    def _log_sums(self, logs: Floats) -> Floats:
        """For each t, ln Σᵢ exp(logᵢₜ), in which episodes that are over count too."""
        going, over = np.full((2, self._horizon + 1), -np.inf)
        np.logaddexp.at(going, self._t, logs)
        np.logaddexp.at(over, self._t[self._is_last] + 1, logs[self._is_last])
        return np.logaddexp(going, np.logaddexp.accumulate(over))[:-1]

    def _weights(self, counts: Floats) -> tuple[Floats, float]:
        """γᵗ wᵢₜ, and γᵗ for the first t at which no episode has any weight left."""
        with np.errstate(divide="ignore"):
            logs = self._log_weight + np.log(counts[self._piece])
        totals = self._log_sums(logs)
        is_empty = np.isneginf(totals)
        weights = np.exp(logs - np.where(is_empty, 0.0, totals)[self._t]) * self._gamma**self._t
        return weights, self._gamma ** int(is_empty.argmax()) if is_empty.any() else 0.0

    def effective_sample_size(self) -> float:
        """(Σw)² / Σw², at the last step that the discount leaves of any account."""
        t = int((self._gamma ** np.arange(self._horizon) >= _NEGLIGIBLE).sum()) - 1
        total, squares = (self._log_sums(power * self._log_weight)[t] for power in (1, 2))
        return 0.0 if np.isneginf(total) else float(np.exp(2 * total - squares))

    def value(self, counts: Floats) -> tuple[float, float]:
        """IS, with each piece counted so many times, and the discounted chance of steps unseen."""
        weights, lost = self._weights(counts)
        unseen = lost + self._gamma * weights[self._is_cut].sum()
        return float(weights @ self._steps.reward[self._rows]), float(unseen)

    def correction(self, counts: Floats, model: Values, fill: float) -> float:
        """What DR adds to V(s₀). `fill` is what leaving the log is taken to be worth."""
        steps, rows = self._steps, self._rows
        q, v = (each @ (1.0, fill) for each in model)
        future = np.where(steps.terminated[rows], 0.0, v[steps.next_point[rows]])
        errors = steps.reward[rows] + self._gamma * future - q[steps.pair[rows]]
        return float(self._weights(counts)[0] @ errors)
