"""`estimate_value`: a policy's value from a log, with an interval from resampling its episodes."""

import dataclasses
import math
from typing import Any

import gymnasium as gym
import numpy as np
from scipy import sparse, special

from rlsuite.agents.agent import check_seed
from rlsuite.arrays import Bools, Floats, Ints, distinct
from rlsuite.envs.description import describe
from rlsuite.errors import unknown
from rlsuite.models.validation import check_gamma
from rlsuite.offline import coverage, holdout
from rlsuite.offline.asking import Asked, ask, policy_and_log
from rlsuite.offline.datasets.dataset import Dataset
from rlsuite.offline.fitted_q_evaluation import FittedQEvaluation, Steps
from rlsuite.offline.holdout import time_steps
from rlsuite.offline.importance_sampling import ImportanceSampling
from rlsuite.runs.threads import one_thread

_RESAMPLES, _TAIL = 400, 0.025
METHODS = ("auto", "fqe", "dr", "is")
_MOST_PIECES = 1000  # more episodes than this are resampled in groups
_MOST_UNSUPPORTED = 0.25


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A discounted value from where the log's episodes start, and its 95% interval.

    Where the log cannot tell, the interval is infinite, and `notes` says why.
    """

    value: float
    low: float
    high: float
    method: str
    logged_value: float  # that of the policy which made the log
    effective_sample_size: float  # of the importance weights, in episodes
    unsupported: float  # the discounted probability that the policy does what the log never did
    episodes: int
    gamma: float
    notes: tuple[str, ...]


@one_thread()
def estimate_value(
    policy: object,
    data: Any,
    *,
    gamma: float | None = None,
    method: str = "auto",
    seed: int | None = 0,
    env: gym.Env | None = None,
) -> Estimate:
    """What a policy in any form would earn, judged by a log.

    `method` is "fqe", "dr" or "is"; by default the first for finite states, and else the second.
    On the log that an agent was fitted to, only the episodes that `fit` held back are used.
    `env` gives the numbers for the log's names.
    """
    if method not in METHODS:
        raise unknown("method", str(method), METHODS)
    data, rng = Dataset.read(data), np.random.default_rng(check_seed(seed))
    target, own = policy_and_log(policy, data, env)
    asked = ask(target, data, own)
    usual = target.gamma, env and describe(env).gamma, 0.99
    gamma = check_gamma(next(each for each in (gamma, *usual) if each is not None))
    is_finite = coverage.is_finite(asked.seen)
    is_hidden = env is not None and describe(env).pomdp
    method = method if method != "auto" else "fqe" if is_finite and not is_hidden else "dr"
    held = holdout.held_back(target, data)
    rows, notes = np.ones(len(data), np.bool_), []
    if held is not None and held.any():
        rows = held
        notes.append(f"Only the {held.sum():,} steps that were held back from the agent are used.")
    if 2 * (data.beginnings[1:] & ~data.terminated[:-1]).sum() > len(data):
        notes.append(
            "Most rows do not follow the one before, so each counts as an episode's start."
        )
    used = data if rows.all() else data.only(rows)
    steps, cell, pair_cell = _steps(asked, data, rows, is_finite, rng)
    starts = asked.point[: len(data)][data.beginnings]
    # A stretch from the middle of an episode can show a step, but not where episodes lead.
    are_whole = (used.beginnings == data.beginnings[rows]).all()

    logged = _logged_value(steps, cell, pair_cell, used.beginnings, starts, gamma, are_whole)
    ratios = steps.probabilities() / _propensities(steps, used, pair_cell, notes)
    weighting = ImportanceSampling(steps, used.beginnings, ratios, gamma)
    estimator = Estimator(method, steps, weighting, data, starts, gamma, logged)
    value, unsupported = estimator.value(), estimator.unsupported
    size = weighting.effective_sample_size()
    is_flat = not data.reward.any()
    doubt = _doubt(method, unsupported, size, steps.n_pieces, are_whole, is_flat)
    if held is not None and not held.any():
        doubt = "the agent learned from these very steps, which flatter it; give another log"
    if not doubt and method == "fqe" and not is_finite:
        doubt = "fqe takes nearby observations as one, and no interval shows that error; use dr"
    # The model also stands in for the rest of an episode that was cut short.
    if not doubt and is_hidden and (method == "fqe" or used.terminated.sum() < used.episodes - 1):
        doubt = "this world hides its state, so only dr or is on finished episodes can value it"
    if doubt:
        low, high = -math.inf, math.inf
        notes.append(f"The log cannot tell: {doubt}.")
    else:
        low, high = estimator.interval(rng)
    if unsupported > _MOST_UNSUPPORTED or (method == "is" and not size):
        value = math.nan
    found = logged, size, unsupported, used.episodes, gamma
    return Estimate(value, low, high, method, *found, tuple(notes))


def _steps(
    asked: Asked, data: Dataset, rows: Bools, is_finite: bool, rng: np.random.Generator
) -> tuple[Steps, Ints, Ints]:
    """With the cell of each point, and of each pair."""
    point, next_point = (each[rows] for each in np.split(asked.point, 2))
    cell: Ints = np.arange(len(asked.points))
    if not is_finite:
        cell = coverage.cells_for(asked.points[point], asked.seen, rng).of(asked.points)
    n_actions = asked.pi.shape[1]
    pairs, pair = np.unique(cell[point] * n_actions + asked.action[rows], return_inverse=True)
    at, action = np.nonzero(asked.pi)
    wanted = cell[at] * n_actions + action
    is_logged = np.isin(wanted, pairs)
    places = at[is_logged], np.searchsorted(pairs, wanted[is_logged])
    policy = sparse.csr_array((asked.pi[at, action][is_logged], places), (len(cell), len(pairs)))
    piece = distinct(holdout.pieces_of(data, is_finite)[rows, None])[1] % _MOST_PIECES
    steps = Steps(point, pair, data.reward[rows], next_point, data.terminated[rows], piece, policy)
    return steps, cell, pairs // n_actions


def _propensities(steps: Steps, data: Dataset, pair_cell: Ints, notes: list[str]) -> Floats:
    if "propensity" in data.parts:
        return data.parts["propensity"][:, 0]
    notes.append("There is no propensity column, so each is estimated from the log's counts.")
    cell = pair_cell[steps.pair]
    return np.bincount(steps.pair)[steps.pair] / np.bincount(cell)[cell]


def _logged_value(
    steps: Steps,
    cell: Ints,
    pair_cell: Ints,
    beginnings: Bools,
    starts: Ints,
    gamma: float,
    are_whole: bool,
) -> float:
    """The episodes' mean return, with a model of the log's own policy for what was cut off."""
    cells, pair = np.unique(pair_cell[steps.pair], return_inverse=True)
    at = np.flatnonzero(np.isin(cell, cells))
    places = at, np.searchsorted(cells, cell[at])
    as_logged = sparse.csr_array((np.ones(len(at)), places), (len(cell), len(cells)))
    model = FittedQEvaluation(steps._replace(pair=pair, policy=as_logged), gamma)
    known, unsure = model.values(np.ones(steps.n_pieces)).v.T
    # Where the log stops, what follows is taken to be like the rest.
    typical = known[steps.point].mean() / max(1 - unsure[steps.point].mean(), 1e-9)
    v = known + unsure * typical
    if not are_whole or beginnings.sum() < holdout.FEWEST:
        return float(v[starts].mean())
    is_cut = np.append(beginnings[1:], True) & ~steps.terminated
    paid = steps.reward + gamma * is_cut * v[steps.next_point]
    return float(gamma ** holdout.time_steps(beginnings) @ paid / beginnings.sum())


def _doubt(
    method: str, unsupported: float, size: float, n_pieces: int, are_whole: bool, is_flat: bool
) -> str | None:
    if unsupported > _MOST_UNSUPPORTED:
        return (
            f"with probability {unsupported:.0%}, the policy comes to an action that the log "
            "never takes there, or to a loop that it never leaves"
        )
    if n_pieces < holdout.FEWEST:
        return f"an interval needs at least {holdout.FEWEST} episodes, or a longer log"
    if method != "fqe" and not are_whole:
        return f"{method} needs whole episodes, and only stretches were held back; use fqe"
    if method != "fqe" and size < holdout.FEWEST:
        return f"the episodes are so unlike the policy's that their effective number is {size:.1f}"
    return "every reward in it is 0" if is_flat else None


class Estimator:
    """An estimate and its 95% interval, from resampling a log's episodes.

    Where the policy leaves the log, the low end assumes the worst and the high end the best.

    No resample shows an outcome so rare that the log missed it. So each is mixed with one more
    step, which goes badly for the low end and well for the high. Its weight is drawn as in the
    Bayesian bootstrap, so that after n episodes an event that was never seen is allowed about 3.7 /
    n.
    """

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
        self._share_of_a_step = horizon / max(np.count_nonzero(steps.probabilities()), horizon, 1)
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
