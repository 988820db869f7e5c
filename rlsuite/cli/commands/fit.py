import dataclasses
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rlsuite.cli import options


def fit(
    dataset: Annotated[Path, Argument(help=options.LOG_HELP)],
    agent: Annotated[str, Option(help=options.AGENT_HELP)] = "fqi",
    env: Annotated[
        str | None, Option(help="The data's environment, to score the agent in.  [default: none]")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Seeds the agent.")] = 0,
    gamma: options.Gamma = None,
    holdout: Annotated[
        float, Option(help="The share of episodes kept from the agent, to estimate its value by.")
    ] = 0.2,
    caution: Annotated[
        float,
        Option(help="Standard errors by which an action must beat the log's usual one."),
    ] = 3.0,
    allow_untried: Annotated[
        bool, Option("--allow-untried", help="Let the agent prefer actions that were never logged.")
    ] = False,
    keep_log: Annotated[
        bool, Option("--keep-log", help="Let the saved agent hold the log's rows, to learn on.")
    ] = False,
    column: options.Column = None,
    dates: options.Dates = None,
    ends: options.Ends = None,
    autoreset: options.Autoreset = None,
    agent_set: options.Set = None,
    env_set: options.EnvSet = None,
    wrapper: options.Wrapper = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The agent's folder.  [default: new, under runs/]")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Learn from a log of steps, without acting, and estimate what the policy is worth."""
    import rlsuite
    from rlsuite.cli import agent_report, log_report, offline
    from rlsuite.cli.output import as_json_text, stdout_reserved
    from rlsuite.envs.wrapping import wrapped
    from rlsuite.offline.fitting import fit_agent
    from rlsuite.runs.config import RunConfig
    from rlsuite.runs.folder import check_run_output
    from rlsuite.runs.measures import known_model

    check_run_output(out)
    if (env_set or wrapper) and not env:
        raise rlsuite.RlsuiteError("--env-set and --wrapper need an environment; add --env")
    settings = options.agent_settings(agent_set, gamma=gamma)
    tables = {"settings": settings, "env_settings": options.assignments("--env-set", env_set)}
    config = RunConfig().updated("fit", agent=agent, env=env, seed=seed, **tables)
    config = config.updated("fit", wrappers=options.wrappers(wrapper))
    with stdout_reserved():
        columns = options.columns(column)
        data = rlsuite.Dataset.read(dataset, columns, dates=dates, ends=ends, autoreset=autoreset)
        world = rlsuite.make_env(env, **config.env_settings) if env else None
        world = world and wrapped(world, config.wrappers)
        care = None if allow_untried else caution
        learner, own = fit_agent(agent, data, world, seed, holdout, care, settings, keep_log)
        path = offline.keep(learner, world, config, out, dataset.name)
        mdp = known_model(learner, world) if world else None
        found = agent_report.figures(learner, mdp)
        about = log_report.figures(learner, own) | {"assumptions": data.assumptions}
        estimate, no_estimate = log_report.own_estimate(learner, data, seed, world)
    if as_json:
        about |= {"estimate": estimate and dataclasses.asdict(estimate), "run_dir": path}
        print(as_json_text(about | found))
        return
    if world:
        print(agent_report.text(learner, world, mdp, found))
    print(log_report.text(learner, about))
    print(log_report.estimate_text(estimate) if estimate else no_estimate)
    print(f"Saved in {path}")
