from typing import Annotated

from typer import Context, Option

from rlsuite.cli import options
from rlsuite.errors import RlsuiteError


def compare(
    context: Context,
    agents: Annotated[
        list[str] | None,
        Option(
            metavar="A,B", help="Agents, plug-ins, or the planners vi, vi-textbook, pi, mpi and lp."
        ),
    ] = None,
    agent: Annotated[
        list[str] | None,
        Option(metavar="NAME:KEY=VALUE,...", help="One agent and its settings; repeat for more."),
    ] = None,
    env: Annotated[
        list[str] | None,
        Option(
            metavar="NAME:KEY=VALUE,...",
            help="An environment and any settings; repeat for more.  [default: grid4x3]",
        ),
    ] = None,
    seeds: Annotated[int | None, Option(help="Runs of each agent.  [default: 10]")] = None,
    episodes: options.Episodes = None,
    steps: options.Steps = None,
    seed: options.FirstSeed = None,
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
    eval_episodes: options.EvalEpisodes = None,
    max_episode_steps: options.Cap = None,
    masks: options.Masks = False,
    rank_by: options.RankBy = None,
    points: Annotated[int | None, Option(help="Points on each curve.  [default: 50]")] = None,
    out: options.ExperimentOut = None,
    workers: options.Workers = 1,
    scheduler: options.Scheduler = None,
    tensorboard: options.TensorBoard = False,
    as_json: options.Json = False,
) -> None:
    """Rank agents over many seeds, with curves and a report."""
    from rlsuite.cli import experimenting
    from rlsuite.experiments.plan import Plan, swept

    named = [each for text in agents or [] for each in options.entries("--agents", text)]
    named += [options.entry("--agent", text) for text in agent or []]
    if not named:
        raise RlsuiteError("name the agents to compare, as in --agents q,sarsa")
    envs = [options.entry("--env", text) for text in env or ["grid4x3"]]
    grid, env_grid = options.grid("--sweep", sweep), options.grid("--env-sweep", env_sweep)
    design = experimenting.design_of(
        "compare",
        context.params,
        agents=swept(named, grid),
        envs=[each | {"grid": env_grid} for each in envs],
        against=next(iter(env_grid | grid), None),
    )
    experimenting.carry_out(
        lambda: Plan(design), workers, scheduler, as_json, out=out, tensorboard=tensorboard
    )
