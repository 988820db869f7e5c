"""Reads the runs' records back, and ranks the agents in each environment."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.experiments import statistics
from rlsuite.experiments.design import ALL_MEASURES, COUNTS, EPISODIC, MEASURES, TOTALS
from rlsuite.experiments.plan import Contest
from rlsuite.experiments.statistics import Interval
from rlsuite.experiments.task import Record, Task, curves_in
from rlsuite.planning.solving import tuning_note

Reader = Callable[[Task], Record | None]
_FEW_SEEDS = 8


class Series:
    """The runs of one agent or planner in one environment.

    Each of `curves` is (points, finished runs), and a total is a curve of one point.
    """

    def __init__(self, contest: Contest, index: int, read: Reader) -> None:
        tasks, self.index, self._read = contest.tasks[index], index, read
        self.env, self.agent, self.begun = contest.env, tasks[0].agent, len(tasks)
        self._design, self._rank_by = contest.design, contest.rank_by
        self.note = tuning_note(self.agent.name, contest.design.criterion)
        self.name = self.agent.label + " (tuned)" * bool(self.note)  # files have the label alone
        self.finished: list[Task] = []
        self.versions: set[str] = set()
        columns, metrics = defaultdict(list), defaultdict(list)
        self._clocks = clocks = list[Any]()
        for task in tasks:
            if record := read(task):
                self.finished.append(task)
                self.versions.add(record["versions"])
                for name, amount in record.get("metrics", {}).items():
                    metrics[name].append(amount)
                clocks.append(record.get("clock", math.nan))
                for name, column in curves_in(record).items():
                    columns[name].append(np.array(column, np.float64))
        # A later release may measure more, in the runs that were still to do.
        whole = (name for name, runs in columns.items() if len(runs) == len(self.finished))
        self.curves = {name: np.column_stack(columns[name]) for name in whole}
        self.metrics = {name: self._average(np.array(x, np.float64)) for name, x in metrics.items()}

    def has(self, name: str) -> bool:
        """Whether some run has a value of that curve."""
        return not np.isnan(self.curves.get(name, math.nan)).all()

    def shows(self, name: str) -> bool:
        """Whether a plot of that measure or total has a line for it."""
        return self.has(name) and (name in TOTALS or not self.agent.is_planner)

    def count(self, name: str) -> int | None:
        """The median number of episodes, steps or iterations that a run took."""
        return round(np.median(self.curves[name][-1])) if name in self.curves else None

    def scores(self, measure: str) -> Floats:
        """(points, begun). A run with no value, or that failed, counts as the worst."""
        failed = self.begun - len(self.finished)
        values = np.pad(self.curves[measure], [(0, 0), (0, failed)], constant_values=np.nan)
        return np.where(np.isnan(values), -ALL_MEASURES[measure].sign * np.inf, values)

    def results(self, name: str) -> Floats:
        """Each run's, of a measure or a total."""
        if name in TOTALS and name != self._rank_by:
            return self.curves[name][0]
        first = 0 if self._design.scored == "all" and not self.agent.is_planner else -1
        with np.errstate(invalid="ignore", over="ignore"):
            return self.scores(name)[first:].mean(axis=0)

    def estimate(self, name: str) -> Interval:
        return statistics.estimate(self.results(name), self._design.average)

    def final(self, name: str) -> float:
        return self._average(self.results(name)) if self.has(name) else math.nan

    def to_reach(self, loss: float) -> dict[str, float]:
        """How many runs got down to a policy loss, and the median steps and seconds until they
        first did. A run that never did takes for ever.
        """
        is_there = self.curves.get("policy_loss", np.full((1, len(self.finished)), np.nan)) <= loss
        runs = np.flatnonzero(is_there.any(axis=0))
        clocks = self.curves["seconds"][0] if self.agent.is_planner else self._clocks
        steps = self.curves.get("step", is_there * np.nan)
        took = np.full((2, self.begun), np.inf)
        for run, at in zip(runs, is_there.argmax(axis=0)[runs], strict=True):
            took[:, run] = steps[at, run], np.broadcast_to(clocks[run], len(is_there))[at]
        steps, seconds = np.median(took, axis=1).tolist()
        return {"reached": len(runs), "steps_to_target": steps, "seconds_to_target": seconds}

    def _average(self, results: Floats) -> float:
        with np.errstate(invalid="ignore"):
            return float(statistics.AVERAGES[self._design.average](results))

    @cached_property
    def signed(self) -> Floats:
        """The results that rank it, signed so that more is better. Rounding parts no two."""
        results = ALL_MEASURES[self._rank_by].sign * self.results(self._rank_by)
        return np.array([float(f"{result:.10g}") for result in results])

    @cached_property
    def sort_key(self) -> tuple[float, float]:
        """The mean breaks a tie, as when most runs of two agents find the optimum."""
        ordered = np.sort(self.signed)  # so that equal runs round alike
        return self._average(ordered), float(ordered.mean())

    def median_run(self) -> tuple[int | None, Record]:
        """Its seed, and what it recorded."""
        signed = [0.0] if self.agent.is_planner else self.signed[: len(self.finished)]
        task = self.finished[np.argsort(signed, kind="stable")[(len(signed) - 1) // 2]]
        return task.reported_seed, self._read(task) or {}


class Pair(NamedTuple):
    """A row of `pairs.csv`."""

    env: str
    agent: str
    other: str
    probability: float  # that a run of `agent` beats a run of `other`
    low: float
    high: float
    p_value: float
    separated: bool

    def verdict(self) -> str:
        _, first, second, p, low, high, *_ = self
        is_certain = not self.separated and f"{p:.2f}" in ("0.00", "1.00")
        if p < 0.5 and (self.separated or is_certain):  # a few extreme runs decided the averages
            first, second, p, low, high = second, first, 1 - p, 1 - high, 1 - low
        if is_certain:
            return (
                f"{first} did better than {second} in {'nearly ' * (p < 1)}every pair of runs, but "
                f"there are too few to rule out luck (p = {self.p_value:.2g}); add seeds."
            )
        odds = f"probability {p:.2f}" + ("" if np.isnan(low) else f" [{low:.2f}, {high:.2f}]")
        evidence = f"(p = {self.p_value:.2g}): a run of the first is better with {odds}."
        if self.separated:
            return f"{first} beats {second} {evidence}"
        return f"The data do not separate {first} from {second} {evidence}"


class Ranking:
    """One environment's results. `summary` has a row for each of `ranked + planners`."""

    def __init__(self, contest: Contest, read: Reader) -> None:
        self.contest, self.measure = contest, contest.rank_by
        self.env, self.design = contest.env, contest.design
        every = (Series(contest, a, read) for a in range(len(contest.tasks)))
        self.series = [each for each in every if each.finished]
        self.planners = [each for each in self.series if each.agent.is_planner]
        self.learners = [each for each in self.series if not each.agent.is_planner]
        is_total = self.measure in TOTALS  # which every run has, if only as NaN
        if not all(
            s.has(self.measure) if is_total else self.measure in s.curves for s in self.learners
        ):
            raise RlsuiteError(
                f"the stored runs on {self.env.label} did not record {self.measure}; "
                "rank by another measure, or use a new folder"
            )
        self.ranked = sorted(self.learners, key=lambda each: each.sort_key, reverse=True)
        self.summary = [*map(self._row, self.ranked + self.planners)]
        self.pairs = self._pairs()

    def _row(self, series: Series) -> dict[str, Any]:
        plans, target = series.agent.is_planner, self.design.target_loss
        score, low, high = [math.nan] * 3 if plans else map(float, series.estimate(self.measure))
        return {
            "env": self.env.label,
            "agent": series.agent.label,
            "rank": None if plans else 1 + sum(s.sort_key > series.sort_key for s in self.ranked),
            "runs": series.begun,
            "measure": None if plans else self.measure,
            "average": None if plans else self.design.average,
            "score": score,
            "low": low,
            "high": high,
            **{name: series.final(name) for name in (*MEASURES, "policy_value", *EPISODIC)},
            **{f"{name}s": series.count(name) for name in COUNTS},
            "seconds": float(np.median(series.curves["seconds"])),
            **({} if target is None else series.to_reach(target)),
            **{f"metric_{name}": amount for name, amount in series.metrics.items()},
        }

    def _pairs(self) -> list[Pair]:
        couples = list(itertools.combinations(self.ranked, 2))
        # A sweep has too many, so only those of its best are tested.
        tested = couples[: len(self.ranked) - 1] if self.design.against else couples
        raw = [statistics.p_value(x.signed, y.signed) for x, y in tested]
        p_values = statistics.holm(raw + [1.0] * (len(couples) - len(tested))).tolist()
        pairs = []
        for (x, y), p in zip(tested, p_values, strict=False):
            probability, low, high = map(float, statistics.estimate_improvement(x.signed, y.signed))
            labels = self.env.label, x.agent.label, y.agent.label
            pairs.append(Pair(*labels, probability, low, high, p, p < statistics.LEVEL))
        return pairs

    def verdicts(self) -> list[str]:
        """A sentence on each agent and the next in rank, then any cautions."""
        neighbours = set(itertools.pairwise(each.agent.label for each in self.ranked))
        lines = [pair.verdict() for pair in self.pairs if (pair.agent, pair.other) in neighbours]
        if any(series.begun < _FEW_SEEDS for series in self.learners):
            lines.append(f"With under {_FEW_SEEDS} seeds the intervals are unreliable; add seeds.")
        if not all(np.isfinite(series.signed).all() for series in self.learners):
            lines.append(
                f"Some runs have no finite {ALL_MEASURES[self.measure].title}, as when a run "
                "fails or a policy may never end an episode. They count as the worst."
            )
        return lines + self.contest.notes
