"""An estimate and its 95% interval, from resampling a log's episodes.

Where the policy leaves the log, the low end assumes the worst and the high end the best.

No resample shows an outcome so rare that the log missed it. So each is mixed with one more step,
which goes badly for the low end and well for the high. Its weight is drawn as in the Bayesian
bootstrap, so that after n episodes an event that was never seen is allowed about 3.7 / n.
"""

import math

import numpy as np
from scipy import special

from rlsuite.arrays import Floats, Ints
from rlsuite.offline.datasets.dataset import Dataset
from rlsuite.offline.estimators.fitted_q import FittedQEvaluation
from rlsuite.offline.estimators.importance import ImportanceSampling
from rlsuite.offline.estimators.steps import Steps
from rlsuite.offline.holdout import time_steps

_RESAMPLES, _TAIL = 400, 0.025


class Estimator:
    def __init__(
        self,
        method: str,
        steps: Steps,
        weighting: ImportanceSampling,
        data: Dataset,
        starts: Ints,
        gamma: float,
        logged_value: float,
    ) -> None:
        """`starts` are the first points of all of `data`, of which `steps` may be a part."""
        self._method, self._steps, self._weighting = method, steps, weighting
        self._model, self._whole = FittedQEvaluation(steps, gamma), np.ones(steps.n_pieces)
        self._start = np.bincount(starts, minlength=steps.policy.shape[0])
        v = self._model.values(self._whole).v
        self.unsupported = float(np.clip(v[starts, 1].mean(), 0, 1))

        self._possible = np.array(_bounds(data, gamma))
        self._fill = float(np.clip(logged_value, *self._possible))  # for what the log leaves out
        future = np.where(steps.terminated, 0.0, (v @ (1, self._fill))[steps.next_point])
        targets = steps.reward + gamma * future
        self._seen = np.array([targets.min(), targets.max()])
        # The missed step may also end the episode, and pay or cost as much as any step has.
        size = np.abs(data.reward).max()
        self._missed = np.array([min(targets.min(), -size), max(targets.max(), size)])
        clock = FittedQEvaluation(steps._replace(reward=np.ones(len(targets))), gamma)
        horizon = clock.values(self._whole).v[starts, 0].mean()
        self._share_of_a_step = horizon / max(np.count_nonzero(steps.chances()), horizon, 1)
        if method != "fqe":
            self._share_of_a_step = max(self._share_of_a_step, weighting.typical_weight())

    def value(self) -> float:
        return float(self._figures(self._whole, self._start)[0])

    def _figures(self, counts: np.ndarray, start: np.ndarray) -> Floats:
        """The estimate, and the least and the most that it could be, given what is unknown."""
        if self._method == "is":
            known, unseen = self._weighting.value(counts)
            return known + np.array([0, *self._possible]) * min(self.unsupported + unseen, 1)
        values = self._model.values(counts)
        if self._method == "dr":
            start = self._weighting.starts(counts)
        known, unsure = start @ values.v / max(start.sum(), 1)
        if self._method == "dr":
            known += self._weighting.correction(counts, values, self._fill)
        # A pair that only this resample lacks is no worse or better than any step in the log.
        never = min(unsure, self.unsupported)
        ends = never * self._possible + (unsure - never) * self._seen
        return known + np.array([unsure * self._fill, *ends])

    def interval(self, rng: np.random.Generator) -> tuple[float, float]:
        """Percentiles, taken further out in a small sample (Hesterberg 2015)."""
        n, start, value = self._steps.n_pieces, self._start, self.value()
        places, drawn, found = np.flatnonzero(start), np.zeros(len(start)), []
        for _ in range(_RESAMPLES):
            drawn[places] = rng.multinomial(start.sum(), start[places] / start.sum())
            found.append(self._figures(np.bincount(rng.integers(n, size=n), minlength=n), drawn))
        extra = self._share_of_a_step * rng.exponential(size=_RESAMPLES)
        lows, highs = np.transpose(found)[1:] + np.outer(self._missed - value, extra / (1 + extra))
        tail = special.ndtr(math.sqrt(n / (n - 1)) * special.stdtrit(n - 1, _TAIL))
        low = np.quantile(lows, tail, method="weibull")
        high = np.quantile(highs, 1 - tail, method="weibull")
        # An episode could end at once, even if none in the log does.
        least, most = self._possible.min(initial=0), self._possible.max(initial=0)
        low, high = np.clip([low, high], least, most).tolist()
        return min(low, value), max(high, value)


def _bounds(data: Dataset, gamma: float) -> tuple[float, float]:
    """The least and the most that a state could be worth, if no reward is unlike those logged."""
    ends, lengths = data.terminated, time_steps(data.beginnings) + 1
    horizon = 1 / (1 - gamma) if gamma < 1 else lengths.max()
    if not ends.any():
        return horizon * data.reward.min(), horizon * data.reward.max()
    on_the_way, last = data.reward[~ends], data.reward[ends]
    return (
        horizon * on_the_way.min(initial=0) + last.min(initial=0),
        horizon * on_the_way.max(initial=0) + last.max(initial=0),
    )
