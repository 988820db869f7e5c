"""The commands that run experiments: `compare`, `run` and `tune`."""

import contextlib
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from rlsuite.cli import options
from rlsuite.cli.output import Update, as_json_text, progress_bar, stdout_reserved
from rlsuite.errors import RlsuiteError
from rlsuite.terminal import command_line, counted

if TYPE_CHECKING:
    from rlsuite.experiments.api import Comparison
    from rlsuite.experiments.design import Design

Episodes = Annotated[int | None, Option(help="Episodes in each run.  [default: 10000]")]
Steps = Annotated[int | None, Option(help="Steps in each run, in place of episodes.")]
FirstSeed = Annotated[int | None, Option("--seed", help="The first seed.  [default: 0]")]
RankBy = Annotated[
    str | None,
    Option(
        metavar="MEASURE",
        help="policy_loss, value_error, regret, return, eval_return, total_return or length.  "
        "[default: policy_loss where the model is known]",
    ),
]
EvalEpisodes = Annotated[
    int | None,
    Option(help="Episodes to evaluate each final policy.  [default: 100, where there is no model]"),
]
ExperimentOut = Annotated[
    Path | None,
    Option(metavar="DIR", help="The folder; the same command continues it.  [default: in runs/]"),
]
Workers = Annotated[int, Option(help="Processes to use on this machine.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
TensorBoard = Annotated[
    bool, Option("--tensorboard", help="Write each run's curves for TensorBoard.")
]


def compare(
    context: Context,
    agents: Annotated[
        list[str] | None,
        Option(
            "--agents",
            "--agent",
            metavar="A,B:KEY=VALUE,...",
            help="Agents, plug-ins, or the planners vi, vi-textbook, pi, mpi and lp, each with "
            "any settings; repeat for more.",
        ),
    ] = None,
    env: Annotated[
        list[str] | None,
        Option(
            metavar="NAME:KEY=VALUE,...",
            help="An environment and any settings; repeat for more.  [default: grid4x3]",
        ),
    ] = None,
    seeds: Annotated[int | None, Option(help="Runs of each agent.  [default: 10]")] = None,
    episodes: Episodes = None,
    steps: Steps = None,
    seed: FirstSeed = None,
    gamma: options.Gamma = None,
    criterion: options.Criterion = None,
    agent_set: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting of every agent; repeat for more."),
    ] = None,
    env_set: Annotated[
        list[str] | None,
        Option("--env-set", metavar="KEY=VALUE", help="A setting of every environment."),
    ] = None,
    sweep: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=A,B,C",
            help="Plot results against a setting of the agents; repeat for a line at each value.",
        ),
    ] = None,
    env_sweep: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B,C", help="The same for a setting of the environments."),
    ] = None,
    wrapper: options.Wrapper = None,
    discretize: options.Discretize = None,
    eval_episodes: EvalEpisodes = None,
    max_episode_steps: options.Cap = None,
    masks: options.Masks = False,
    rank_by: RankBy = None,
    points: Annotated[int | None, Option(help="Points on each curve.  [default: 50]")] = None,
    out: ExperimentOut = None,
    workers: Workers = 1,
    scheduler: Scheduler = None,
    tensorboard: TensorBoard = False,
    as_json: options.Json = False,
) -> None:
    """Rank agents over many seeds, with curves and a report."""
    from rlsuite.experiments.plan import swept

    named = [each for text in agents or [] for each in options.entries("--agents", text)]
    if not named:
        raise RlsuiteError("name the agents to compare, as in --agents q,sarsa")
    envs = [options.entry("--env", text) for text in env or ["grid4x3"]]
    grid, env_grid = options.grid("--sweep", sweep), options.grid("--env-sweep", env_sweep)
    design = _design_of(
        context,
        agents=swept(named, grid),
        envs=[each | {"grid": env_grid} for each in envs],
        against=next(iter(env_grid | grid), None),
    )
    _carry_out(context, design)


def run(
    context: Context,
    config: Annotated[Path, Argument(help="An experiment, or a file for train --config.")],
    seeds: Annotated[int | None, Option(help="In place of the file's number of seeds.")] = None,
    episodes: Annotated[int | None, Option(help="In place of the file's budget.")] = None,
    steps: Annotated[int | None, Option(help="In place of the file's budget.")] = None,
    trust: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A plug-in or module that the file may import."),
    ] = None,
    out: ExperimentOut = None,
    workers: Workers = 1,
    scheduler: Scheduler = None,
    tensorboard: TensorBoard = False,
    as_json: options.Json = False,
) -> None:
    """Run the experiment that a TOML file describes."""
    from rlsuite.experiments.design import Design

    design = Design.read(config, seeds=seeds, episodes=episodes, steps=steps)
    _carry_out(context, design, config, trust or ())


def tune(
    context: Context,
    agent: Annotated[str, Option(help=options.AGENT_HELP)] = "q",
    env: Annotated[str, Option(help=options.ENV_HELP)] = "grid4x3",
    search: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=SPACE",
            help="LOW..HIGH, log:LOW..HIGH or choices A,B,C; repeat for more.  "
            "[default: alpha=log:0.001..1 and epsilon=0..1]",
        ),
    ] = None,
    trials: Annotated[
        int, Option(min=1, max=10_000, help="Settings to try, counting those already tried.")
    ] = 30,
    seeds: Annotated[int, Option(help="Runs in each trial.")] = 5,
    confirm_seeds: Annotated[int, Option(min=1, help="New seeds to confirm the best on.")] = 20,
    episodes: Episodes = None,
    steps: Steps = None,
    seed: FirstSeed = None,
    gamma: options.Gamma = None,
    criterion: options.Criterion = None,
    agent_set: options.Set = None,
    env_set: options.EnvSet = None,
    wrapper: options.Wrapper = None,
    eval_episodes: EvalEpisodes = None,
    max_episode_steps: options.Cap = None,
    masks: options.Masks = False,
    rank_by: RankBy = None,
    out: ExperimentOut = None,
    workers: Workers = 1,
    scheduler: Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Search for an agent's best settings, and confirm them on new seeds."""
    from rlsuite.experiments.tuning import BEST, Tuner
    from rlsuite.runs.config import RunConfig

    learner, world = options.entry("--agent", agent), options.entry("--env", env)
    design = _design_of(context, agents=learner, envs=world, points=10, average="mean")
    with _working() as progress:
        tuner = Tuner(design, dict(map(_space, search or [])))
        tuned = tuner.tune(out, trials, confirm_seeds, workers, scheduler, progress)
    config = tuned.out / BEST
    if as_json:
        more = {"config": config, "confirmation": _as_data(tuned.confirmation)}
        print(as_json_text(tuned._asdict() | more))
    else:
        found = ", ".join(
            f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in tuned.settings.items()
        )
        print(f"Best of {counted(tuned.trials, 'trial')}: {found}")
        print(f"Its mean {tuned.measure} was {tuned.search_score:.4g} in the search. On new seeds:")
        print(f"\n{tuned.confirmation}")
        named = RunConfig.read(config).trusting_flags(learner["name"], world["name"])
        print(f"Train with: {command_line('rlsuite', 'train', '--config', config, *named)}")
    _refuse_failures(tuned.confirmation)


def _space(text: str) -> tuple[str, Any]:
    from rlsuite.experiments.tuning import Range

    (key,) = options.assignments("--search", [text])
    space = text.partition("=")[2].strip()
    if ends := re.fullmatch(r"(log:)?([^,]*?)\.\.([^,.][^,]*)", space):
        try:
            return key, Range(float(ends[2]), float(ends[3]), log=bool(ends[1]))
        except ValueError:
            pass
    elif len(choices := options.grid("--search", [text])[key]) > 1:
        return key, choices
    raise RlsuiteError(
        f"--search {text!r} is no range or list; write {key}=0.1..0.9, "
        f"{key}=log:0.001..1 or {key}=A,B,C"
    )


def _design_of(context: Context, **more: object) -> "Design":
    """A flag with the name of one of a design's keys gives that key, unless `more` does."""
    from rlsuite.experiments.design import Design

    given = {key: value for key, value in context.params.items() if key in Design.model_fields}
    return Design.of(str(context.info_name), given | options.tables(context, "gamma") | more)


def _carry_out(
    context: Context, design: "Design", file: Path | None = None, trust: Sequence[str] = ()
) -> None:
    """Run an experiment where --out, --workers and --scheduler say, and print its result."""
    from rlsuite.experiments.api import run_experiment
    from rlsuite.experiments.plan import Plan

    how = {key: context.params[key] for key in ("out", "workers", "scheduler", "tensorboard")}
    with _working() as progress:
        name = file.stem if file else "compare"
        result = run_experiment(Plan(design, file, trust), **how, name=name, progress=progress)
    print(as_json_text(_as_data(result)) if context.params["as_json"] else result)
    _refuse_failures(result)


@contextlib.contextmanager
def _working() -> Iterator[Update]:
    from rlsuite.experiments.api import each_note_once

    try:
        with stdout_reserved(), each_note_once(), progress_bar(1) as update:
            yield update
    except KeyboardInterrupt:
        logging.getLogger("rlsuite").info("Stopped. The same command continues from here.")
        raise


def _as_data(result: "Comparison") -> dict[str, object]:
    return {
        "out": result.out,
        "summary": result.summary,
        "pairs": result.pairs,
        "failures": result.failures,
    }


def _refuse_failures(result: "Comparison") -> None:
    from rlsuite.experiments.api import failure_line

    if result.failures:
        line = failure_line(result.failures)
        raise RlsuiteError(f"{line} (the others are kept; the same command tries again)")
