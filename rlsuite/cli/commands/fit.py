from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rlsuite.cli import entries, options


def fit(
    dataset: Annotated[Path, Argument(help="A .csv, .tsv or .xlsx file with one step a row.")],
    agent: Annotated[str, Option(help=options.AGENT_HELP)] = "fqi",
    env: Annotated[
        str | None, Option(help="The data's environment, to score the agent in.  [default: none]")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Seeds the agent.")] = 0,
    gamma: options.Gamma = None,
    agent_set: options.Set = None,
    env_set: options.EnvSet = None,
    wrapper: options.Wrapper = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The agent's folder.  [default: new, under runs/]")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Learn from a dataset of steps, without acting."""
    import rlsuite
    from rlsuite.cli import agent_report, offline
    from rlsuite.cli.output import as_json_text, stdout_reserved
    from rlsuite.envs.wrapping import wrapped
    from rlsuite.offline.datasets.reading import read_dataset
    from rlsuite.offline.fitting import fit_agent
    from rlsuite.training.config import RunConfig
    from rlsuite.training.measures import known_model

    offline.check_vacant(out)
    if (env_set or wrapper) and not env:
        raise rlsuite.RlsuiteError("--env-set and --wrapper need an environment; add --env")
    settings = options.agent_settings(agent_set, gamma=gamma)
    tables = {"settings": settings, "env_settings": options.assignments("--env-set", env_set)}
    config = RunConfig().updated("fit", agent=agent, env=env, seed=seed, **tables)
    config = config.updated("fit", wrappers=entries.wrappers(wrapper))
    with stdout_reserved():
        data = read_dataset(dataset)
        world = rlsuite.make_env(env, **config.env_settings) if env else None
        world = world and wrapped(world, config.wrappers)
        learner = fit_agent(agent, data, world, seed, settings)
        path = offline.keep(learner, world, config, out, dataset.name)
        mdp = known_model(learner, world) if world else None
        found = agent_report.figures(learner, mdp)
    steps = len(data.lines)
    if as_json:
        print(
            as_json_text({"steps": steps, "observation": data.obs_names, "run_dir": path} | found)
        )
        return
    if world:
        print(agent_report.text(learner, world, mdp, found))
    print(f"Learned from {steps:,} steps. An observation is: {', '.join(data.obs_names)}.")
    if not world:
        print("Open it with rlsuite.load; for rlsuite eval or watch, fit again with --env.")
    print(f"Saved in {path}")
