from pathlib import Path
from typing import Annotated

from typer import Option

from rlsuite.cli import options
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import check_output


def play(
    env: Annotated[str, Option(help=options.ENV_HELP)] = "grid4x3",
    gamma: options.Gamma = None,
    env_set: options.EnvSet = None,
    seed: Annotated[int, Option(min=0, help="Seeds the environment.")] = 0,
    out: Annotated[
        Path | None,
        Option(metavar="FILE.toml", help="Where an edited grid goes.  [default: NAME-edited.toml]"),
    ] = None,
) -> None:
    """Drive the agent with the keys, and edit a grid with the mouse."""
    import contextlib
    from functools import partial

    import gymnasium as gym

    import rlsuite
    from rlsuite.cli import viewing
    from rlsuite.envs.grid.env import GridEnv
    from rlsuite.models.validation import check_gamma
    from rlsuite.viewer.edit import EditMode
    from rlsuite.viewer.play import PlayMode

    if gamma is not None:
        check_gamma(gamma)
    check_output(out, [".toml"])
    settings = options.assignments("--env-set", env_set)
    world, title = viewing.drawing(partial(rlsuite.make_env, env, **settings)), Path(env).name
    if not isinstance(world.action_space, gym.spaces.Discrete):
        raise RlsuiteError(f"{env} has no list of actions to put on keys; choose another world")
    is_grid = isinstance(world.unwrapped, GridEnv)
    if out and not is_grid:
        raise RlsuiteError(f"{env} is not one of rlsuite's grids, so is not edited; drop --out")
    viewing.check(True, None, "see the policy with: rlsuite solve --record FILE.gif")
    with contextlib.closing(world):
        if is_grid:
            EditMode(world, gamma, title, seed, out or Path(f"{Path(env).stem}-edited.toml")).show()
        else:
            PlayMode(world, gamma, title, seed).show()
