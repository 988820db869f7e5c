"""The commands that run experiments: `compare`, `run` and `tune`."""

import contextlib
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from rlsuite.cli import options
from rlsuite.cli.flags import CompareFlags, RankingFlags, RunFlags, TuneFlags
from rlsuite.cli.output import Update, progress_bar
from rlsuite.errors import RlsuiteError
from rlsuite.experiments.api import Comparison, each_note_once, failure_line, run_experiment
from rlsuite.experiments.design import Design
from rlsuite.experiments.plan import Plan, swept
from rlsuite.experiments.tuning import BEST, Range, Tuner
from rlsuite.runs.config import RunConfig
from rlsuite.terminal import command_line, counted


def compare(flags: CompareFlags) -> None:
    named = [each for text in flags.agents or [] for each in options.entries("--agents", text)]
    if not named:
        raise RlsuiteError("name the agents to compare, as in --agents q,sarsa")
    envs = [options.entry("--env", text) | {"grid": flags.env_sweep} for text in flags.env]
    against = next(iter(flags.env_sweep | flags.sweep), None)
    _carry_out(flags, _design(flags, agents=swept(named, flags.sweep), envs=envs, against=against))


def run(flags: RunFlags) -> None:
    changes = {"seeds": flags.seeds, "episodes": flags.episodes, "steps": flags.steps}
    _carry_out(flags, Design.read(flags.config, **changes), flags.config, flags.trust or ())


def tune(flags: TuneFlags) -> None:
    agent, env = options.entry("--agent", flags.agent), options.entry("--env", flags.env)
    design = _design(flags, "discretize", agents=agent, envs=env, points=10, average="mean")
    with _working() as progress:
        tuned = Tuner(design, dict(map(_space, flags.search or []))).tune(
            flags.out, flags.trials, flags.confirm_seeds, flags.workers, flags.scheduler, progress
        )
    found = ", ".join(
        f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in tuned.settings.items()
    )
    config = tuned.out / BEST
    named = RunConfig.read(config).trusting_flags(agent["name"], env["name"])
    flags.report(
        tuned._asdict() | {"config": config, "confirmation": _as_data(tuned.confirmation)},
        f"Best of {counted(tuned.trials, 'trial')}: {found}",
        f"Its mean {tuned.measure} was {tuned.search_score:.4g} in the search. On new seeds:\n",
        tuned.confirmation,
        f"Train with: {command_line('rlsuite', 'train', '--config', config, *named)}",
    )
    _refuse_failures(tuned.confirmation)


def _space(text: str) -> tuple[str, Range | list]:
    ((key, choices),) = options.grid("--search", [text]).items()
    if ends := re.fullmatch(r"(log:)?([^,]*?)\.\.([^,.][^,]*)", text.partition("=")[2].strip()):
        with contextlib.suppress(ValueError):
            return key, Range(float(ends[2]), float(ends[3]), log=bool(ends[1]))
    elif len(choices) > 1:
        return key, choices
    raise RlsuiteError(
        f"--search {text!r} is no range or list; write {key}=0.1..0.9, "
        f"{key}=log:0.001..1 or {key}=A,B,C"
    )


def _design(flags: RankingFlags, *settings: str, **more: object) -> Design:
    keys = flags.config_keys(Design.model_fields, "gamma", *settings)
    return Design.of(flags.command, keys | more)


def _carry_out(
    flags: CompareFlags | RunFlags, design: Design, file: Path | None = None, trust: Sequence = ()
) -> None:
    how = {key: vars(flags)[key] for key in ("out", "workers", "scheduler", "tensorboard")}
    with _working() as progress:
        name = file.stem if file else "compare"
        result = run_experiment(Plan(design, file, trust), **how, name=name, progress=progress)
    flags.report(_as_data(result), result)
    _refuse_failures(result)


@contextlib.contextmanager
def _working() -> Iterator[Update]:
    try:
        with each_note_once(), progress_bar(1) as update:
            yield update
    except KeyboardInterrupt:
        logging.getLogger("rlsuite").info("Stopped. The same command continues from here.")
        raise


def _as_data(result: Comparison) -> dict[str, object]:
    return {key: vars(result)[key] for key in ("out", "summary", "pairs", "failures")}


def _refuse_failures(result: Comparison) -> None:
    if result.failures:
        line = failure_line(result.failures)
        raise RlsuiteError(f"{line} (the others are kept; the same command tries again)")
