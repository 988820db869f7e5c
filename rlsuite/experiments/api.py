"""`compare`: does the runs that an experiment's folder lacks, and writes its results there."""

import contextlib
import dataclasses
import hashlib
import json
import logging
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomli_w

from rlsuite.errors import RlsuiteError, require_extra
from rlsuite.experiments.design import FORMAT, MEASURES, Design, DesignEntry, Presentation, slug
from rlsuite.experiments.plan import Contest, Plan
from rlsuite.experiments.task import Record, Task
from rlsuite.experiments.workers import Workers, filtering, worker_pool
from rlsuite.io.files import check_format, check_output, locked, read_toml, replacing, writing
from rlsuite.runs.tensorboard import write_curves
from rlsuite.terminal import counted, printable

log = logging.getLogger("rlsuite")

Progress = Callable[[float, str], None]  # the share that is done, and a note
Row = dict[str, Any]
RECORD_FORMAT = 1
_BY_TRAINING = (
    "These stored runs have only the return of training; for the policy's, use a new folder."
)


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
    """`summary` and `pairs` hold the rows of the CSV files of those names."""

    out: Path
    summary: list[Row]
    pairs: list[Row]
    failures: list[Row]  # each has an env, an agent, a seed and an error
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
    out = Path("runs", folder_name(name, plan.as_data())) if out is None else Path(out)
    with worker_pool(workers, scheduler) as pool, locked(out):
        experiment = Experiment(plan, out)
        return experiment.publish(experiment.run(pool, tensorboard, progress))


class Experiment:
    """A plan in its folder, which holds `experiment.toml` and a record of each finished run."""

    def __init__(self, plan: Plan, path: Path) -> None:
        """Claim `path`, unless it holds anything but this same experiment."""
        self.plan, self.path = plan, path
        file, data = path / "experiment.toml", plan.as_data()
        with writing(path):
            is_begun = file.is_file()
        if is_begun:
            begun = read_toml(file)
            check_format(file, format := begun.get("format", FORMAT), FORMAT)
            refuse_another(path, "experiment", upgraded(identity(begun), format), identity(data))
            self._keep_measures()
        else:
            check_output(path)
        with replacing(file) as draft:
            tomli_w.dump(data, draft)
        plan.store_worlds(path)

    def _keep_measures(self) -> None:
        """Runs that were begun with `eval_return` go on with it, even where there is a model.

        Those at several discounts that measured no policy's return keep to that of training.
        """
        for e, contest in enumerate(self.plan.contests):
            learners = (tasks for tasks in contest.tasks if not tasks[0].agent.is_planner)
            for record in (next(filter(None, map(self.read, tasks)), None) for tasks in learners):
                curves = record["curves"] if record else {}
                is_as_planned = contest.rank_by in curves and "eval_return" in contest.measures
                if "eval_return" in curves and not is_as_planned:
                    self.plan.contests[e] = Contest(self.plan, e, evaluates=True)
                    break
                is_chosen = contest.rank_by == contest.design.rank_by
                if record and not is_chosen and contest.rank_by not in curves | record:
                    contest.rank_by = "return"
                    contest.notes.append(_BY_TRAINING)
                    break

    def _file(self, task: Task) -> Path:
        return self.path / "runs" / f"{task.key}.json"

    def read(self, task: Task) -> Record | None:
        """None if the run is still to do."""
        if not (file := self._file(task)).exists():
            return None
        try:
            record = json.loads(file.read_bytes())
            check_format(file, record["format"], RECORD_FORMAT)
            sizes = {len(column) for column in record["curves"].values()}
            if len(sizes) != 1 or not record.keys() >= {"seconds", "versions"}:
                raise ValueError
        except RlsuiteError:
            raise
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            raise RlsuiteError(f"{file} is damaged; delete it, and that run is repeated") from None
        return record

    def run(self, pool: Workers, tensorboard: bool, progress: Progress) -> list[Row]:
        """Returns the runs that failed. They leave no record, so the next command tries again."""
        tasks = [task for each in self.plan.contests for tasks in each.tasks for task in tasks]
        missing = {task.key: task for task in tasks if not self._file(task).exists()}
        if held := len(tasks) - len(missing):
            log.info("%s already holds %d of the %d runs.", self.path, held, len(tasks))
        for task in tasks if tensorboard else ():
            self._to_tensorboard(task)
        errors, warned = {}, set[str]()
        for done, (key, record) in enumerate(pool(missing.values()) if missing else (), held + 1):
            task = missing[key]
            if "error" in record:
                errors[key] = record["error"]
            else:
                with replacing(self._file(task)) as file:
                    file.write(json.dumps({"format": RECORD_FORMAT, **record}).encode())
            if tensorboard:
                self._to_tensorboard(task)
            for message in set(record.get("warnings", ())) - warned:
                warned.add(message)
                warnings.warn(f"{task.agent.label} on {task.env.label}: {message}", stacklevel=2)
            progress(done / len(tasks), f"{done:,} of {counted(len(tasks), 'run')}")
        return [
            {"env": t.env.label, "agent": t.agent.label, "seed": t.reported_seed, "error": error}
            for t in tasks
            if (error := errors.get(t.key)) is not None
        ]

    def _to_tensorboard(self, task: Task) -> None:
        if record := self.read(task):
            place = Path("tensorboard", slug(task.env.label), slug(task.agent.label), task.key)
            curves = record["curves"]
            x = curves["iteration"] if task.agent.is_planner else task.design.stops
            write_curves(self.path / place, x, {k: curves[k] for k in MEASURES if k in curves})

    def publish(self, failures: list[Row]) -> Comparison:
        # These take a second or two to load, which a mistake in the design need not wait for.
        from rlsuite.experiments import report
        from rlsuite.experiments.ranking import Ranking

        rankings = [Ranking(contest, self.read) for contest in self.plan.contests]
        if not any(each.series for each in rankings):
            raise RlsuiteError(failure_line(failures))
        summary = [row for each in rankings for row in each.summary]
        pairs = [pair._asdict() for each in rankings for pair in each.pairs]
        report.write(self.path, self.plan, rankings, failures)
        text = "\n\n".join(map(report.text, rankings))
        return Comparison(self.path, summary, pairs, failures, text)


def identity(data: dict[str, object]) -> dict[str, str]:
    """What decides the results, in a form that compares equal after a trip through TOML."""
    return {
        key: json.dumps(value, sort_keys=True, default=str)
        for key, value in data.items()
        if key not in Presentation.model_fields
    }


def upgraded(stored: dict[str, str], format: int) -> dict[str, str]:
    """An identity that was stored in that format, with today's names for the agents' settings."""
    entries = (DesignEntry.of("agents", entry) for entry in json.loads(stored.get("agents", "[]")))
    agents = [entry.upgraded(format).model_dump(exclude_unset=True) for entry in entries]
    return stored | identity({"agents": agents})


def folder_name(name: str, data: dict[str, object]) -> str:
    """The same command gets the same folder, and so continues."""
    digest = hashlib.sha256(json.dumps(identity(data), sort_keys=True).encode()).hexdigest()
    return f"{slug(name)}-{digest[:8]}"


def refuse_another(path: Path, kind: str, then: dict[str, str], now: dict[str, str]) -> None:
    if changed := ", ".join(sorted({key for key, _ in then.items() ^ now.items()})):
        cure = "use a new folder"
        raise RlsuiteError(f"{path} holds a different {kind} (it differs in {changed}); {cure}")


def each_note_once() -> contextlib.AbstractContextManager[None]:
    """Every run makes its own environment, which would repeat its caveats."""
    first: dict[str, logging.LogRecord] = {}
    return filtering(log, lambda note: first.setdefault(note.getMessage(), note) is note)


def failure_line(failures: list[Row]) -> str:
    first = failures[0]
    seed = "" if first["seed"] is None else f", seed {first['seed']}"
    count = "1 run failed:" if len(failures) == 1 else f"{len(failures):,} runs failed. The first:"
    return f"{count} {first['agent']} on {first['env']}{seed}: {first['error']}"
