"""Reads the runs' records back, and ranks the agents in each environment."""

import dataclasses
import itertools
import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.experiments import statistics
from rlsuite.experiments.design import TOTALS
from rlsuite.experiments.folder import Folder
from rlsuite.experiments.measures import COUNTS, MEASURES
from rlsuite.experiments.plan import Plan
from rlsuite.experiments.preflight import Preflight
from rlsuite.experiments.statistics import Estimate
from rlsuite.experiments.task import Part
from rlsuite.planning.solving import tuning_note

_FEW_SEEDS = 8


@dataclasses.dataclass(eq=False)
class Series:
    """The finished runs of one agent or planner in one environment."""

    agent: Part
    index: int
    runs: list[tuple[int | None, str]]  # each one's seed and key
    curves: dict[str, Floats]  # (points, runs)
    seconds: Floats
    policy_values: Floats
    versions: set[str]
    scored: slice  # the points that make a run's result
    begun: int  # the number of runs, with those that failed

    def has(self, measure: str) -> bool:
        return measure in self.curves and not np.isnan(self.curves[measure]).all()

    def count(self, name: str) -> int | None:
        """The median number of episodes, steps or iterations that a run took."""
        return round(np.median(self.curves[name][-1])) if name in self.curves else None

    def total(self, name: str) -> Floats:
        """One of `TOTALS`, for each run."""
        if name == "iterations":
            return self.curves.get("iteration", np.full((1, 1), np.nan))[-1]
        return self.seconds if name == "seconds" else self.policy_values

    def scores(self, measure: str) -> Floats:
        """(points, begun). A run with no value, or that failed, counts as the worst."""
        failed = self.begun - len(self.runs)
        values = np.pad(self.curves[measure], [(0, 0), (0, failed)], constant_values=np.nan)
        return np.where(np.isnan(values), -MEASURES[measure].sign * np.inf, values)

    def results(self, measure: str) -> Floats:
        """One for each run."""
        with np.errstate(invalid="ignore", over="ignore"):
            return self.scores(measure)[self.scored].mean(axis=0)

    def merits(self, measure: str) -> Floats:
        """The results, signed so that more is better. Those apart by rounding alone tie."""
        final = MEASURES[measure].sign * self.results(measure)
        return np.array([float(f"{score:.10g}") for score in final])


class Pair(NamedTuple):
    agent: Series
    other: Series
    chance: Estimate
    p_value: float

    @property
    def separated(self) -> bool:
        return bool(self.p_value < statistics.LEVEL)


class Standings:
    """One environment's results."""

    def __init__(self, plan: Plan, folder: Folder, e: int) -> None:
        self._folder, self.env, self.design = folder, plan.envs[e], plan.design
        self.preflight: Preflight = plan.preflights[e]
        self.measure, self.average = self.preflight.rank_by, plan.design.average
        self.series = [s for a in range(len(plan.agents)) if (s := _load(plan, folder, e, a))]
        self.planners = [s for s in self.series if s.agent.is_planner]
        self.learners = [s for s in self.series if not s.agent.is_planner]
        if any(self.measure not in series.curves for series in self.learners):
            raise RlsuiteError(
                f"{folder.path}: its runs did not record {self.measure}; rank by another measure, "
                "or use a new folder"
            )
        self._merits = {series: self._merit(series) for series in self.learners}
        self.ranked = sorted(self.learners, key=self._merits.__getitem__, reverse=True)
        self.estimates = {s.index: self.estimate(s, self.measure) for s in self.learners}
        self.pairs = self._pairs()

    def tuning_note(self, series: Series) -> str:
        return tuning_note(series.agent.name, self.preflight.criterion)

    def name_of(self, series: Series) -> str:
        """As people are shown it. Files and JSON have the label alone."""
        return series.agent.label + " (tuned)" * bool(self.tuning_note(series))

    def shows(self, series: Series, name: str) -> bool:
        """Whether a plot of that name has a line for `series`."""
        if name in TOTALS:
            return not np.isnan(series.total(name)).all()
        return series.has(name) and not series.agent.is_planner

    def estimate(self, series: Series, name: str) -> Estimate:
        results = series.total(name) if name in TOTALS else series.results(name)
        return statistics.estimate(results, self.average)

    def _merit(self, series: Series) -> tuple[float, float]:
        """The mean breaks a tie, as when most runs of two agents find the optimum."""
        merits = np.sort(series.merits(self.measure))  # so that equal runs round alike
        return self._average(merits), float(merits.mean())

    def _pairs(self) -> list[Pair]:
        couples = list(itertools.combinations(self.ranked, 2))
        untested = []
        if self.design.against:  # a sweep has too many, so only those of its best are tested
            untested = [1.0] * len(couples[len(self.ranked) - 1 :])
            couples = couples[: len(self.ranked) - 1]
        merits = [(x.merits(self.measure), y.merits(self.measure)) for x, y in couples]
        p_values = statistics.holm([statistics.p_value(*both) for both in merits] + untested)
        return [
            Pair(*couple, statistics.estimate_chance(*both), float(p))
            for couple, both, p in zip(couples, merits, p_values, strict=False)
        ]

    def rank(self, series: Series) -> int:
        return 1 + sum(merit > self._merits[series] for merit in self._merits.values())

    def final(self, series: Series, measure: str) -> float:
        if not series.has(measure):
            return math.nan
        return self._average(series.results(measure))

    def _average(self, scores: Floats) -> float:
        with np.errstate(invalid="ignore"):
            return float(statistics.AVERAGES[self.average](scores))

    def typical_record(self, series: Series) -> tuple[int | None, dict[str, Any]]:
        """The seed of the finished run of median merit, and what it recorded."""
        merits = np.zeros(1) if series.agent.is_planner else series.merits(self.measure)
        order = np.argsort(merits[: len(series.runs)], kind="stable")
        seed, key = series.runs[order[(len(order) - 1) // 2]]
        return seed, self._folder.record(key)

    def summary(self) -> list[dict[str, Any]]:
        return [self._summary_row(series) for series in self.ranked + self.planners]

    def _summary_row(self, series: Series) -> dict[str, Any]:
        plans = series.agent.is_planner
        value, low, high = map(float, self.estimates.get(series.index, [math.nan] * 3))
        return {
            "env": self.env.label,
            "agent": series.agent.label,
            "rank": None if plans else self.rank(series),
            "runs": series.begun,
            "measure": None if plans else self.measure,
            "average": None if plans else self.average,
            "score": value,
            "low": low,
            "high": high,
            **{measure: self.final(series, measure) for measure in MEASURES},
            "policy_value": self._average(series.policy_values),
            **{f"{name}s": series.count(name) for name in COUNTS},
            "seconds": float(np.median(series.seconds)),
        }

    def pair_rows(self) -> list[dict[str, Any]]:
        return [
            {"env": self.env.label, "agent": pair.agent.agent.label}
            | {"other": pair.other.agent.label}
            | dict(zip(("probability", "low", "high"), map(float, pair.chance), strict=True))
            | {"p_value": pair.p_value, "separated": pair.separated}
            for pair in self.pairs
        ]

    def verdicts(self) -> list[str]:
        """A sentence on each agent and the next in rank, then any cautions."""
        neighbours = list(itertools.pairwise(self.ranked))
        lines = [_verdict(pair) for pair in self.pairs if (pair.agent, pair.other) in neighbours]
        if any(series.begun < _FEW_SEEDS for series in self.learners):
            lines.append(f"With under {_FEW_SEEDS} seeds the intervals are unreliable; add seeds.")
        if not all(np.isfinite(series.merits(self.measure)).all() for series in self.learners):
            lines.append(
                f"Some runs have no finite {MEASURES[self.measure].title}, as when a run fails or "
                "a policy may never end an episode. They count as the worst."
            )
        return lines + self.preflight.notes


def _verdict(pair: Pair) -> str:
    first, second = pair.agent.agent.label, pair.other.agent.label
    chance, low, high = pair.chance
    if pair.separated and chance < 0.5:  # a few extreme runs decided the averages
        first, second, chance, low, high = second, first, 1 - chance, 1 - high, 1 - low
    if not pair.separated and f"{chance:.2f}" in ("0.00", "1.00"):
        first, second = (first, second) if chance > 0.5 else (second, first)
        pairs = "every pair" if chance in (0, 1) else "nearly every pair"
        return (
            f"{first} did better than {second} in {pairs} of runs, but there are too few to rule "
            f"out luck (p = {pair.p_value:.2g}); add seeds."
        )
    odds = f"probability {chance:.2f}" + ("" if np.isnan(low) else f" [{low:.2f}, {high:.2f}]")
    evidence = f"(p = {pair.p_value:.2g}): a run of the first is better with {odds}."
    if pair.separated:
        return f"{first} beats {second} {evidence}"
    return f"The data do not separate {first} from {second} {evidence}"


def _load(plan: Plan, folder: Folder, e: int, a: int) -> Series | None:
    begun = [(task.seed, task.key) for task in plan.tasks(e, a)]
    runs = [(seed, key) for seed, key in begun if folder.has(key)]
    if not runs:
        return None
    seconds, values = np.zeros(len(runs)), np.zeros(len(runs))
    is_whole = plan.design.scored == "all" and not plan.agents[a].is_planner
    scored = slice(0 if is_whole else -1, None)
    series = Series(plan.agents[a], a, runs, {}, seconds, values, set(), scored, len(begun))
    recorded: Counter[str] = Counter()
    for i, (_, key) in enumerate(runs):
        record = folder.record(key)
        for name, column in record["curves"].items():
            if name not in series.curves:
                series.curves[name] = np.full((len(column), len(runs)), np.nan)
            series.curves[name][:, i] = column
        recorded.update(record["curves"].keys())
        seconds[i], values[i] = record["seconds"], record.get("policy_value", math.nan)
        series.versions.add(record["versions"])
    # A later release may measure more, in the runs that were still to do.
    series.curves = {name: series.curves[name] for name, n in recorded.items() if n == len(runs)}
    return series
