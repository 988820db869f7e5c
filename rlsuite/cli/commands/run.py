from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rlsuite.cli import options


def run(
    config: Annotated[Path, Argument(help="An experiment, or a file for train --config.")],
    seeds: Annotated[int | None, Option(help="In place of the file's number of seeds.")] = None,
    episodes: Annotated[int | None, Option(help="In place of the file's budget.")] = None,
    steps: Annotated[int | None, Option(help="In place of the file's budget.")] = None,
    trust: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A plug-in or module that the file may import."),
    ] = None,
    out: options.ExperimentOut = None,
    workers: options.Workers = 1,
    scheduler: options.Scheduler = None,
    tensorboard: options.TensorBoard = False,
    as_json: options.Json = False,
) -> None:
    """Run the experiment that a TOML file describes."""
    from rlsuite.cli import experimenting
    from rlsuite.experiments.design import Design
    from rlsuite.experiments.plan import Plan

    design = Design.read(config, seeds=seeds, episodes=episodes, steps=steps)
    make_plan = partial(Plan, design, config, trust or ())
    experimenting.carry_out(
        make_plan, workers, scheduler, as_json, out=out, name=config.stem, tensorboard=tensorboard
    )
