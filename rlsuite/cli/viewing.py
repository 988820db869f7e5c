"""The commands that draw, `watch`, `play` and `plot`, and what any window or recording needs."""

import contextlib
import os
import re
from pathlib import Path
from typing import Annotated

import gymnasium as gym
from typer import Argument, Option

import rlsuite
from rlsuite.cli import options
from rlsuite.cli.output import stdout_reserved
from rlsuite.errors import RlsuiteError, blaming
from rlsuite.io.files import check_output, replacing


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
    from rlsuite.viewer.run import play_back

    with stdout_reserved():
        check_output(record, [".gif"], flag="--record")
        player = options.player(run, agent, env, wrapper, draws=True)
        check(record is None, record)
        config = player.config.updated("watch", episodes=episodes, seed=seed)
        with contextlib.closing(player.env), blaming(type(player.agent)):
            heading = title(player.agent, config.env, run)
            history = play_back(player.agent, player.env, config, heading, record)
    if history.episodes:
        print(f"Episodes finished: {history.episodes:,}; mean return {history.returns.mean():.4g}.")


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
    from rlsuite.envs.grid_env import GridEnv
    from rlsuite.models.validation import check_gamma
    from rlsuite.viewer.edit import EditMode
    from rlsuite.viewer.play import PlayMode

    if gamma is not None:
        check_gamma(gamma)
    check_output(out, [".toml"])
    world, name = options.environment(env, env_set, draws=True), Path(env).name
    if not isinstance(world.action_space, gym.spaces.Discrete):
        raise RlsuiteError(f"{env} has no list of actions to put on keys; choose another world")
    is_grid = isinstance(world.unwrapped, GridEnv)
    if out and not is_grid:
        raise RlsuiteError(f"{env} is not one of rlsuite's grids, so is not edited; drop --out")
    check(True, None, "see the policy with: rlsuite solve --record FILE.gif")
    with contextlib.closing(world):
        if is_grid:
            EditMode(world, gamma, name, seed, out or Path(f"{Path(env).stem}-edited.toml")).show()
        else:
            PlayMode(world, gamma, name, seed).show()


def plot(
    run: Annotated[
        Path | None, Argument(help="A run's folder. Without one, the optimum of --env is drawn.")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="A .png or .svg file.")] = Path("policy.png"),
    x: Annotated[
        str | None, Option(metavar="PART", help="The state variable on the x axis.")
    ] = None,
    y: Annotated[
        str | None, Option(metavar="PART", help="The state variable on the y axis.")
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="PART=VALUE", help="Show one value of a variable, or a range such as [12,21]."
        ),
    ] = None,
    env: Annotated[
        str | None,
        Option(help="A world to solve, or a run's environment if it comes from a module."),
    ] = None,
    gamma: options.Gamma = None,
    env_set: options.EnvSet = None,
    agent: options.RunAgent = None,
    wrapper: options.RunWrapper = None,
    force: options.Force = False,
) -> None:
    """Draw a policy and its values as heat maps."""
    from rlsuite.models.pomdp import observes_in_part

    check_output(out, [".png", ".svg"], force=force)
    limits = options.assignments("--where", where)
    with stdout_reserved():
        if run is not None:
            if gamma is not None or env_set:
                raise RlsuiteError("a run has its own settings; drop --gamma and --env-set")
            player = options.player(run, agent, env, wrapper)
            policy, world = player.agent, player.env
        elif env is None or agent or wrapper:
            raise RlsuiteError("give a run's folder, or only a world, as in --env car-rental")
        else:
            world = options.environment(env, env_set)
            if observes_in_part(mdp := rlsuite.MDP.from_env(world, gamma)):
                raise RlsuiteError(f"{env} hides its state; draw its policy with: solve --plot")
            policy = rlsuite.solve(mdp)
        with blaming(type(policy)):
            figure = rlsuite.plot_policy(policy, world, x=x, y=y, where=limits)
    with replacing(out) as file:
        file.write(figure.as_bytes(out.suffix.lower()[1:]))
    print(f"Wrote {out}")


def check(render: bool, record: Path | None, otherwise: str = "use --record FILE.gif") -> None:
    """Refuse what cannot be done, before any work."""
    if not (render or record):
        return
    check_output(record, [".gif"], flag="--record")
    from rlsuite.viewer.window import require_display

    # Gymnasium's environments start all of pygame, which complains of each device it lacks.
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    if render:
        require_display(otherwise)
    else:
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")


def title(agent: object, env: str | None, run_dir: Path | None) -> str:
    """A docstring such as "SARSA: learns…" names its agent better than the class does."""
    named = re.match(r"([^:.,\n]{1,40}):", type(agent).__doc__ or "")
    world = Path(env or "its world")
    if run_dir and world.stem == "world" and world.suffix:  # a run's copy has lost its own name
        world = run_dir.resolve()
    return f"{named[1] if named else type(agent).__name__} · {world.name}"
