"""`compare`: runs what is left of an experiment, and writes its results."""

import contextlib
import dataclasses
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypedDict

from rlsuite.errors import RlsuiteError, require_extra
from rlsuite.experiments.design import MEASURES, Design
from rlsuite.experiments.folder import ExperimentFolder, as_data, default_path, slug
from rlsuite.experiments.plan import Plan
from rlsuite.experiments.task import Task
from rlsuite.experiments.workers import Workers, worker_pool
from rlsuite.io.files import locked
from rlsuite.runs.tensorboard import write_curves
from rlsuite.terminal import printable

log = logging.getLogger("rlsuite")

Progress = Callable[[float, str], None]  # the share that is done, and a note


class Failure(TypedDict):
    env: str
    agent: str
    seed: int | None
    error: str


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
    """`summary` and `pairs` hold the rows of the CSV files of those names."""

    out: Path
    summary: list[dict[str, Any]]
    pairs: list[dict[str, Any]]
    failures: list[Failure]
    _text: str

    def __repr__(self) -> str:
        return printable(f"{self._text}\n\nSee {self.out / 'report.html'}")


def compare(
    agents: object,
    envs: object,
    *,
    out: str | os.PathLike[str] | None = None,
    workers: int = 1,
    scheduler: str | None = None,
    tensorboard: bool = False,
    **design: object,
) -> Comparison:
    """Run each agent on each environment with many seeds, rank them, and write a report.

    agents, envs: one entry or a list. An entry is a name, an agent's class, or a dict with a
        "name" and any of "label", "settings" and "grid".
    out: the experiment's folder. The same call again does only the runs that are missing.
    workers, scheduler: processes on this machine, or else the address of a Dask scheduler.
    design: any other key of an experiment's file, such as seeds, episodes, steps or rank_by.
    """
    with each_note_once():
        plan = Plan(Design.of("compare", {"agents": agents, "envs": envs} | design))
        result = run_experiment(plan, out, workers, scheduler, tensorboard=tensorboard)
    if result.failures:
        warnings.warn(failure_line(result.failures), stacklevel=2)
    return result


def run_experiment(
    plan: Plan,
    out: str | os.PathLike[str] | None = None,
    workers: int = 1,
    scheduler: str | None = None,
    *,
    name: str = "compare",
    tensorboard: bool = False,
    progress: Progress = lambda share, note: None,
) -> Comparison:
    """Does the runs that the folder lacks. Without `out`, the folder's name starts with `name`."""
    if tensorboard:
        require_extra("tensorboardX", "tensorboard")
    out = default_path(name, as_data(plan)) if out is None else Path(out)
    with worker_pool(workers, scheduler) as pool, locked(out):
        folder = ExperimentFolder(out, plan)
        failures = _run_missing(plan, pool, folder, tensorboard, progress)
        return _publish(plan, folder, failures)


def _publish(plan: Plan, folder: ExperimentFolder, failures: list[Failure]) -> Comparison:
    # These take a second or two to load, which a mistake in the design need not wait for.
    from rlsuite.experiments import report
    from rlsuite.experiments.ranking import Ranking

    rankings = [Ranking(plan, folder, e) for e in range(len(plan.envs))]
    if not any(each.series for each in rankings):
        raise RlsuiteError(failure_line(failures))
    report.write(plan, folder, rankings, [[*each.values()] for each in failures])
    summary = [row for each in rankings for row in each.summary]
    pairs = [pair._asdict() for each in rankings for pair in each.pairs]
    text = "\n\n".join(map(report.text, rankings))
    return Comparison(folder.path, summary, pairs, failures, text)


def _run_missing(
    plan: Plan, pool: Workers, folder: ExperimentFolder, tensorboard: bool, progress: Progress
) -> list[Failure]:
    """Returns the runs that failed. They leave no record, so the next command tries them again."""
    total = done = 0
    for task in plan.all_tasks():
        total += 1
        if folder.has(task.key):
            done += 1
            if tensorboard:
                _to_tensorboard(folder, task)
    if done:
        log.info("%s already holds %d of the %d runs.", folder.path, done, total)
    running: dict[str, Task] = {}
    errors: dict[str, str] = {}
    warned: set[str] = set()

    def missing() -> Iterator[Task]:
        for task in plan.all_tasks():
            if not folder.has(task.key):
                yield running.setdefault(task.key, task)

    for key, record in pool(missing()) if done < total else ():
        task, done = running.pop(key), done + 1
        if "error" in record:
            errors[key] = record["error"]
        else:
            folder.keep(key, record)
            if tensorboard:
                _to_tensorboard(folder, task)
        for message in set(record.get("warnings", ())) - warned:
            warned.add(message)
            warnings.warn(f"{task.agent.label} on {task.env.label}: {message}", stacklevel=2)
        progress(done / total, f"{done:,} of {total:,} runs")
    return [
        {"env": task.env.label, "agent": task.agent.label, "seed": task.seed, "error": error}
        for task in plan.all_tasks()
        if (error := errors.get(task.key)) is not None
    ]


@contextlib.contextmanager
def each_note_once() -> Iterator[None]:
    """Every run makes its own environment, which would repeat its caveats."""
    said: set[str] = set()

    def is_new(note: logging.LogRecord) -> bool:
        new = note.getMessage() not in said
        said.add(note.getMessage())
        return new

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)


def _to_tensorboard(folder: ExperimentFolder, task: Task) -> None:
    path = folder.path / "tensorboard" / slug(task.env.label) / slug(task.agent.label) / task.key
    curves = folder.record(task.key)["curves"]
    x = curves["iteration"] if task.agent.is_planner else task.stops
    write_curves(path, x, {name: curves[name] for name in MEASURES if name in curves})


def failure_line(failures: list[Failure]) -> str:
    first = failures[0]
    seed = "" if first["seed"] is None else f", seed {first['seed']}"
    count = "1 run failed:" if len(failures) == 1 else f"{len(failures):,} runs failed. The first:"
    return f"{count} {first['agent']} on {first['env']}{seed}: {first['error']}"
