"""`estimate_value`: a policy's value from a log, with an interval from resampling its episodes."""

import dataclasses
import math
from typing import Any

import gymnasium as gym
import numpy as np
from scipy import sparse, special

from rlsuite.agents.agent import check_seed
from rlsuite.agents.registry import refuse_vector_env
from rlsuite.arrays import Bools, Floats, Ints, check_table_size, distinct
from rlsuite.envs.description import describe
from rlsuite.errors import blaming, unknown
from rlsuite.models.validation import check_gamma
from rlsuite.offline import coverage, holdout
from rlsuite.offline.datasets import matching
from rlsuite.offline.datasets.dataset import Dataset
from rlsuite.offline.fitted_q_evaluation import FittedQEvaluation, Steps
from rlsuite.offline.importance_sampling import ImportanceSampling
from rlsuite.policies.policy import Policy
from rlsuite.policies.predicting import actions_at
from rlsuite.threads import one_thread

_RESAMPLES, _TAIL = 400, 0.025
METHODS = ("auto", "fqe", "dr", "is")
_MOST_PIECES = 1000  # more episodes than this are resampled in groups
_MOST_UNSUPPORTED = 0.25
_MOST_CONTINUOUS_ACTIONS = 1000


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
    if env is not None:
        refuse_vector_env(env)
    target, own = matching.policy_and_log(policy, data, env)
    target.refuse_memory()
    world = None if env is None else describe(env)
    usual = target.gamma, world and world.gamma, 0.99
    gamma = check_gamma(next(each for each in (gamma, *usual) if each is not None))
    is_finite = coverage.is_finite(matching.coordinates(target.known_spaces())[0])
    is_hidden = world and world.pomdp
    method = method if method != "auto" else "fqe" if is_finite and not is_hidden else "dr"

    held, rows, notes = holdout.held_back(target, data), np.ones(len(data), np.bool_), []
    if held is not None and held.any():
        rows = held
        notes.append(f"Only the {held.sum():,} steps that were held back from the agent are used.")
    if 2 * (data.beginnings[1:] & ~data.terminated[:-1]).sum() > len(data):
        notes.append(
            "Most rows do not follow the one before, so each counts as an episode's start."
        )
    steps = _steps(target, data, own, rows, gamma, rng)
    if "propensity" in data.parts:
        propensities = data.parts["propensity"][rows, 0]
    else:
        cell = steps.cell[steps.point]
        propensities = np.bincount(steps.pair)[steps.pair] / np.bincount(cell)[cell]
        notes.append("There is no propensity column, so each is estimated from the log's counts.")
    # A stretch from the middle of an episode can show a step, but not where episodes lead.
    are_whole = (steps.beginnings == data.beginnings[rows]).all()

    logged, episodes = _logged_value(steps, are_whole), int(steps.beginnings.sum())
    weighting = ImportanceSampling(steps, steps.probabilities() / propensities)
    estimator = Estimator(method, steps, weighting, data, logged)
    unsupported, size, doubt = estimator.unsupported, weighting.effective_sample_size(), None
    if held is not None and not held.any():
        doubt = "the agent learned from these very steps, which flatter it; give another log"
    elif unsupported > _MOST_UNSUPPORTED:
        doubt = (
            f"with probability {unsupported:.0%}, the policy comes to an action that the log "
            "never takes there, or to a loop that it never leaves"
        )
    elif steps.n_pieces < holdout.FEWEST:
        doubt = f"an interval needs at least {holdout.FEWEST} episodes, or a longer log"
    elif method != "fqe" and not are_whole:
        doubt = f"{method} needs whole episodes, and only stretches were held back; use fqe"
    elif method != "fqe" and size < holdout.FEWEST:
        doubt = f"the episodes are so unlike the policy's that their effective number is {size:.1f}"
    elif not data.reward.any():
        doubt = "every reward in it is 0"
    elif method == "fqe" and not is_finite:
        doubt = "fqe takes nearby observations as one, and no interval shows that error; use dr"
    # The model also stands in for the rest of an episode that was cut short.
    elif is_hidden and (method == "fqe" or steps.terminated.sum() < episodes - 1):
        doubt = "this world hides its state, so only dr or is on finished episodes can value it"

    notes += [f"The log cannot tell: {doubt}."] if doubt else []
    is_unknown = unsupported > _MOST_UNSUPPORTED or (method == "is" and not size)
    value = math.nan if is_unknown else estimator.value
    low, high = (-math.inf, math.inf) if doubt else estimator.interval(rng)
    return Estimate(value, low, high, method, logged, size, unsupported, episodes, gamma, (*notes,))


def _steps(
    policy: Policy, data: Dataset, own: Dataset, rows: Bools, gamma: float, rng: np.random.Generator
) -> Steps:
    """Some `rows` of a log, and what the policy does there. `own` is the log in its numbers."""
    seen, taken = matching.coordinates(spaces := policy.known_spaces())
    # A name that the policy does not know has no number, so the log's own tell them apart.
    (firsts, which), (tried, action) = distinct(data.observations), distinct(data.parts["action"])
    points, actions = own.observations[firsts], own.parts["action"][tried]
    if len(tried) > _MOST_CONTINUOUS_ACTIONS and not taken.whole:
        raise data.source.error(
            f"its {len(tried):,} different actions are continuous, and the estimates need a few "
            "that recur; play the policy in an environment instead"
        )
    check_table_size(len(points), len(actions))
    if matching.outside(points, seen).all() or matching.outside(actions, taken).all():
        matching.check_within(data, own, spaces)
    (point, next_point), masks = np.split(which, 2), None
    if (shown := data.parts.get("nextmask")) is not None and shown.shape[1] == taken.count:
        masks = np.ones((len(points), shown.shape[1]), np.bool_)
        is_told = ~data.terminated & shown.any(axis=1)
        masks[next_point[is_told]] = shown[is_told]
    with blaming(policy.author):
        pi = _probabilities(policy, points, actions, masks)

    cell: Ints = np.arange(len(points))
    if not coverage.is_finite(seen):
        points = np.nan_to_num(points, nan=-1.0)
        cell = coverage.cells_for(points[point[rows]], seen, rng).of(points)
    pairs, pair = np.unique((cell[point] * len(tried) + action)[rows], return_inverse=True)
    at, chosen = np.nonzero(pi)
    is_logged = np.isin(wanted := cell[at] * len(tried) + chosen, pairs)
    places = at[is_logged], np.searchsorted(pairs, wanted[is_logged])
    return Steps(
        point[rows],
        pair,
        data.reward[rows],
        next_point[rows],
        data.terminated[rows],
        (data if rows.all() else data.only(rows)).beginnings,
        distinct(holdout.pieces_of(data, coverage.is_finite(seen))[rows, None])[1] % _MOST_PIECES,
        sparse.csr_array((pi[at, chosen][is_logged], places), (len(cell), len(pairs))),
        cell,
        point[data.beginnings],
        gamma,
    )


def _probabilities(policy: Policy, points: Floats, actions: Floats, masks: Bools | None) -> Floats:
    """π, as (points, actions). It is 0 where the policy has no action."""
    seen, taken = matching.coordinates(policy.known_spaces())
    is_known, pi = ~matching.outside(points, seen), np.zeros((len(points), len(actions)))
    is_known[is_known] = [policy.covers(seen.element(x)) for x in points[is_known]]
    x, masks = points[is_known], None if masks is None else masks[is_known]
    if policy.is_stochastic:
        given = [None] * len(x) if masks is None else masks
        rows = [*map(policy.action_probabilities, map(seen.element, x), given)]
        is_taken = ~matching.outside(actions, taken)
        columns = [policy.actions.index(taken.element(a)) for a in actions[is_taken]]
        pi[np.ix_(is_known, is_taken)] = np.reshape(rows, (len(x), policy.actions.n))[:, columns]
    else:
        chosen = actions_at(policy, x, seen, taken, masks)
        near = 0 if taken.whole else 1e-5 * np.abs(actions).max()
        for a, logged in enumerate(actions):
            pi[is_known, a] = (np.abs(chosen - logged) <= near).all(axis=1)
    return pi


def _logged_value(steps: Steps, are_whole: bool) -> float:
    """The episodes' mean return, with a model of the log's own policy for what was cut off."""
    cell, beginnings, gamma = steps.cell, steps.beginnings, steps.gamma
    cells, pair = np.unique(cell[steps.point], return_inverse=True)
    at = np.flatnonzero(np.isin(cell, cells))
    places = at, np.searchsorted(cells, cell[at])
    as_logged = sparse.csr_array((np.ones(len(at)), places), (len(cell), len(cells)))
    model = FittedQEvaluation(steps._replace(pair=pair, policy=as_logged))
    known, unsure = model.values(np.ones(steps.n_pieces)).v.T
    # Where the log stops, what follows is taken to be like the rest.
    typical = known[steps.point].mean() / max(1 - unsure[steps.point].mean(), 1e-9)
    v = known + unsure * typical
    if not are_whole or beginnings.sum() < holdout.FEWEST:
        return float(v[steps.starts].mean())
    is_cut = np.append(beginnings[1:], True) & ~steps.terminated
    paid = steps.reward + gamma * is_cut * v[steps.next_point]
    return float(gamma ** holdout.time_steps(beginnings) @ paid / beginnings.sum())


class Estimator:
    """An estimate and its 95% interval, from resampling a log's episodes.

    Where the policy leaves the log, the low end assumes the worst and the high end the best.

    No resample shows an outcome so rare that the log missed it. So each is mixed with one more
    step, which goes badly for the low end and well for the high. Its weight is drawn as in the
    Bayesian bootstrap, so that after n episodes an event never seen is allowed about 3.7/n.
    """

    def __init__(
        self, method: str, steps: Steps, weighting: ImportanceSampling, data: Dataset, logged: float
    ) -> None:
        self._method, self._steps, self._weighting = method, steps, weighting
        self._model, self._whole = FittedQEvaluation(steps), np.ones(steps.n_pieces)
        self._start = np.bincount(steps.starts, minlength=steps.policy.shape[0])
        v = self._model.values(self._whole).v
        self.unsupported = float(np.clip(v[steps.starts, 1].mean(), 0, 1))

        self._possible = np.array(_bounds(data, steps.gamma))
        self._fill = float(np.clip(logged, *self._possible))  # for what the log leaves out
        future = np.where(steps.terminated, 0.0, (v @ (1, self._fill))[steps.next_point])
        targets = steps.reward + steps.gamma * future
        self._seen = np.array([targets.min(), targets.max()])
        # The missed step may also end the episode, and pay or cost as much as any step has.
        size = np.abs(data.reward).max()
        self._missed = np.array([min(targets.min(), -size), max(targets.max(), size)])
        clock = FittedQEvaluation(steps._replace(reward=np.ones(len(targets))))
        horizon = clock.values(self._whole).v[steps.starts, 0].mean()
        self._share_of_a_step = horizon / max(np.count_nonzero(steps.probabilities()), horizon, 1)
        if method != "fqe":
            self._share_of_a_step = max(self._share_of_a_step, weighting.typical_weight())
        self.value = float(self._figures(self._whole, self._start)[0])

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
        n, start, value = self._steps.n_pieces, self._start, self.value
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
    ends, lengths = data.terminated, holdout.time_steps(data.beginnings) + 1
    horizon = 1 / (1 - gamma) if gamma < 1 else lengths.max()
    if not ends.any():
        return horizon * data.reward.min(), horizon * data.reward.max()
    on_the_way, last = data.reward[~ends], data.reward[ends]
    return (
        horizon * on_the_way.min(initial=0) + last.min(initial=0),
        horizon * on_the_way.max(initial=0) + last.max(initial=0),
    )
