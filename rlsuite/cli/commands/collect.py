from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rlsuite.cli import options
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import check_output
from rlsuite.terminal import counted


def collect(
    out: Annotated[Path, Option(metavar="FILE", help="The .csv or .tsv file to write.")],
    run: Annotated[
        Path | None, Argument(help="A run whose policy to follow.  [default: random actions]")
    ] = None,
    env: Annotated[str | None, Option(help=options.ENV_HELP + "  [default: the run's]")] = None,
    steps: Annotated[int, Option(min=1, help="Steps to record.")] = 10_000,
    epsilon: Annotated[
        float, Option(min=0, max=1, help="With a run: the probability of a random action.")
    ] = 0.1,
    seed: Annotated[int, Option(min=0, help="Seeds the environment and the actions.")] = 0,
    agent: options.RunAgent = None,
    env_set: options.EnvSet = None,
    wrapper: options.Wrapper = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Record a dataset of steps, for `rlsuite fit`."""
    import rlsuite
    from rlsuite.cli.offline import trained_player
    from rlsuite.cli.output import as_json_text, progress_bar, stdout_reserved
    from rlsuite.envs.wrapping import wrapped
    from rlsuite.offline.datasets.dataset import SEPARATORS
    from rlsuite.offline.datasets.writing import check_size
    from rlsuite.offline.recording import dataset_of, record
    from rlsuite.runs.config import RunConfig

    check_output(out, SEPARATORS, force=force)
    with stdout_reserved(), progress_bar(steps) as update:
        if run and env_set:
            raise RlsuiteError("a run is followed in its own environment; drop --env-set")
        if run:
            player, world, config = trained_player(run, agent, env, wrapper)
        elif env and not agent:
            world = rlsuite.make_env(env, **options.assignments("--env-set", env_set))
            world = wrapped(world, options.wrappers(wrapper))
            player, config = None, RunConfig()
        else:
            raise RlsuiteError(
                "give a run's folder to follow its agent, or only --env to act at random"
            )
        check_size(world, steps)
        config = config.updated("collect", steps=steps, seed=seed)
        seen = record(
            world, player, epsilon, config, lambda now: update(now.history.steps, "recording")
        )
    dataset_of(seen, world).write(out)
    episodes = sum(step.terminated or step.truncated for step in seen)
    if as_json:
        print(as_json_text({"steps": steps, "episodes": episodes, "file": out}))
    else:
        print(
            f"Wrote {counted(steps, 'step')}, with {counted(episodes, 'whole episode')}, to {out}"
        )
