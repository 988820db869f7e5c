"""Weighted per-decision importance sampling, and its doubly robust form.

IS = Σₜ γᵗ Σᵢ wᵢₜ rᵢₜ,   wᵢₜ ∝ Π π(aₖ|sₖ) / μ(aₖ|sₖ) over episode i's steps k ≤ t,   Σᵢ wᵢₜ = 1
DR = mean V(s₀) + Σₜ γᵗ Σᵢ wᵢₜ [rᵢₜ + γ V(s') − Q(s,a)]

An episode that is over keeps its last weight. Precup, Sutton & Singh 2000; Thomas & Brunskill 2016.
"""

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.offline.fitted_q_evaluation import Steps, Values
from rlsuite.offline.holdout import time_steps

_NEGLIGIBLE = 0.05  # a discount past which steps no longer count toward the sample size
_NOTHING = 1e-300


class ImportanceSampling:
    def __init__(self, steps: Steps, ratios: Floats) -> None:
        """`ratios` is π/μ for each step."""
        t, rows = time_steps(steps.beginnings), np.arange(len(ratios))
        logs = np.log(np.where(ratios > 0, ratios, 1.0))
        # Sums since the episode began. A step after one that π never takes has no weight.
        log_weight, refusals = (
            np.cumsum(x) - (np.cumsum(x) - x)[rows - t] for x in (logs, ratios == 0)
        )
        kept = refusals == 0
        self._steps, self._rows, self._gamma = steps, rows[kept], steps.gamma
        self._t, self._log_weight, self._piece = t[kept], log_weight[kept], steps.piece[kept]
        self._lasts = np.flatnonzero(np.append(steps.beginnings[1:], True)[kept])
        self._cuts = self._lasts[~steps.terminated[kept][self._lasts]]
        self._horizon, self._firsts = int(t.max()) + 1, np.flatnonzero(steps.beginnings)
        self._discount = steps.gamma ** np.arange(self._horizon)
        # Logarithms keep the products in range. A resample then only rescales these shares.
        self._log_total = np.nan_to_num(self._log_sums(self._log_weight), neginf=0.0)
        self._share = np.exp(self._log_weight - self._log_total[self._t])

    def starts(self, counts: Floats) -> np.ndarray:
        """How many of the episodes begin at each point."""
        steps, rows = self._steps, self._firsts
        return np.bincount(steps.point[rows], counts[steps.piece[rows]], steps.policy.shape[0])

    def _log_sums(self, logs: Floats) -> Floats:
        """For each t, ln Σᵢ exp(logᵢₜ), in which episodes that are over count too."""
        going = np.full(self._horizon, -np.inf)
        np.logaddexp.at(going, self._t, logs)
        return np.logaddexp(going, self._log_sums_of_ended(logs[self._lasts]))

    def _log_sums_of_ended(self, last_logs: Floats) -> Floats:
        over = np.full(self._horizon + 1, -np.inf)
        np.logaddexp.at(over, self._t[self._lasts] + 1, last_logs)
        return np.logaddexp.accumulate(over)[:-1]

    def _weights(self, counts: Floats) -> tuple[Floats, float]:
        """γᵗ wᵢₜ, and γᵗ for the first t at which no episode has any weight left."""
        times = counts[self._piece]
        with np.errstate(divide="ignore"):
            ended = self._log_weight[self._lasts] + np.log(times[self._lasts])
        weights = times * self._share
        totals = np.exp(self._log_sums_of_ended(ended) - self._log_total)
        totals += np.bincount(self._t, weights, self._horizon)
        is_empty = totals < _NOTHING
        weights *= (self._discount / np.where(is_empty, np.inf, totals))[self._t]
        return weights, self._gamma ** int(is_empty.argmax()) if is_empty.any() else 0.0

    def typical_weight(self) -> float:
        """The mean of the steps' weights γᵗ wᵢₜ, in which each counts as much as it weighs."""
        weights = self._share * self._discount[self._t]
        return float(weights @ weights / max(weights.sum(), _NOTHING))

    def effective_sample_size(self) -> float:
        """(Σw)² / Σw², at the last step that the discount leaves of any account."""
        t = int((self._discount >= _NEGLIGIBLE).sum()) - 1
        total, squares = (self._log_sums(power * self._log_weight)[t] for power in (1, 2))
        return 0.0 if np.isneginf(total) else float(np.exp(2 * total - squares))

    def value(self, counts: Floats) -> tuple[float, float]:
        """IS, with each piece counted so many times, and the discounted share of steps unseen."""
        weights, lost = self._weights(counts)
        unseen = lost + self._gamma * weights[self._cuts].sum()
        return float(weights @ self._steps.reward[self._rows]), float(unseen)

    def correction(self, counts: Floats, model: Values, fill: float) -> float:
        """What DR adds to V(s₀). `fill` is what leaving the log is taken to be worth."""
        steps, rows = self._steps, self._rows
        q, v = (each @ (1.0, fill) for each in model)
        future = np.where(steps.terminated[rows], 0.0, v[steps.next_point[rows]])
        errors = steps.reward[rows] + self._gamma * future - q[steps.pair[rows]]
        return float(self._weights(counts)[0] @ errors)
