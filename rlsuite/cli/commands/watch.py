from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rlsuite.cli import options
from rlsuite.errors import blaming
from rlsuite.io.files import check_output


def watch(
    run: Annotated[Path, Argument(help="A run's folder.")],
    episodes: Annotated[int, Option(min=1, max=10**7, help="Episodes to play.")] = 5,
    seed: Annotated[int, Option(min=0, help="Seeds the environment.")] = 0,
    agent: options.RunAgent = None,
    env: options.RunEnv = None,
    wrapper: options.RunWrapper = None,
    record: Annotated[
        Path | None, Option(metavar="FILE.gif", help="Record it, in place of opening a window.")
    ] = None,
) -> None:
    """Watch a saved agent follow its policy."""
    import contextlib

    from rlsuite.cli import offline, viewing
    from rlsuite.cli.output import stdout_reserved
    from rlsuite.viewer.run import play_back

    with stdout_reserved():
        check_output(record, [".gif"], flag="--record")
        player, world, config = offline.trained_player(run, agent, env, wrapper, draws=True)
        viewing.check(record is None, record)
        config = config.updated("watch", episodes=episodes, seed=seed)
        with contextlib.closing(world), blaming(type(player)):
            title = viewing.title(player, config.env, run)
            history = play_back(player, world, config, title, record)
    if history.episodes:
        print(f"Episodes finished: {history.episodes:,}; mean return {history.returns.mean():.4g}.")
