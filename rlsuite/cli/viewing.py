"""The commands that draw, `watch`, `play` and `plot`, and what any window or recording needs."""

import contextlib
import logging
import os
import re
from pathlib import Path

import gymnasium as gym

import rlsuite
from rlsuite.cli.flags import PlayFlags, PlotFlags, WatchFlags
from rlsuite.envs.grid_env import GridEnv
from rlsuite.errors import RlsuiteError, blaming, unknown
from rlsuite.io.files import check_output
from rlsuite.models.pomdp import observes_in_part
from rlsuite.models.validation import check_gamma
from rlsuite.runs.folder import SavedRun

log = logging.getLogger("rlsuite")


def watch(flags: WatchFlags) -> None:
    from rlsuite.agents.tabular.q_learning import QLearning
    from rlsuite.viewer.run import play_back

    check_output(flags.record, [".gif"], flag="--record")
    agent, env, config, _ = flags.saved_run(flags.run).player(draws=True)
    check(flags.record is None, flags.record)
    config = config.updated("watch", episodes=flags.episodes, seed=flags.seed)
    # `solve` saves an estimate's policy as a `q` agent, which has visits but took no step.
    is_solved = type(agent) is QLearning and not agent.steps and agent.visits.any()
    heading = title(agent, config.env, flags.run, "Policy of an estimate" if is_solved else "")
    with contextlib.closing(env), blaming(type(agent)):
        history = play_back(agent, env, config, heading, flags.record)
    if history.episodes:
        done = f"Episodes finished: {history.episodes:,}; mean return {history.returns.mean():.4g}."
        print(done, file=flags.stdout)


def play(flags: PlayFlags) -> None:
    from rlsuite.viewer.edit import EditMode
    from rlsuite.viewer.play import PlayMode

    gamma = None if flags.gamma is None else check_gamma(flags.gamma)
    check_output(flags.out, [".toml"])
    env, path = flags.run_config().environment(draws=True), Path(flags.env)
    if not isinstance(env.action_space, gym.spaces.Discrete):
        raise RlsuiteError(
            f"{flags.env} has no list of actions to put on keys; choose another world"
        )
    if not (is_grid := isinstance(env.unwrapped, GridEnv)):
        flags.refuse("out", because="is for rlsuite's grids, since no other world is edited")
    check(True, None, "see an agent in this world with train --record FILE.gif")
    with contextlib.closing(env):
        if is_grid:
            out = flags.out or Path(f"{path.stem}-edited.toml")
            EditMode(env, gamma, path.name, flags.seed, out).show()
        else:
            PlayMode(env, gamma, path.name, flags.seed).show()


def plot(flags: PlotFlags) -> None:
    from rlsuite.plotting.heat_maps import tiles_of
    from rlsuite.plotting.parts import Selection
    from rlsuite.plotting.policy_map import PolicyMap
    from rlsuite.plotting.run_curves import figure_of

    check_output(flags.out, [".png", ".svg"], force=flags.force)
    flags.check_source()
    if flags.only not in (None, "policy", "curves"):
        raise unknown("picture", str(flags.only), ["policy", "curves"])
    if flags.only == "curves":
        flags.refuse("x", "y", "where", because="is for the policy")
    run = flags.run and flags.saved_run(flags.run)
    panels = _curves(run) if run and flags.only != "policy" else []
    if flags.only == "curves" and not panels:
        raise RlsuiteError("only a run that has trained has curves; drop --only")
    selection, tiles = Selection(flags.x, flags.y, flags.where), []
    try:
        if flags.only != "curves":
            policy, env = run.player()[:2] if run else _optimal(flags)
            with blaming(type(policy)):
                tiles = tiles_of("", PolicyMap.of(policy, env, selection))
    except RlsuiteError as error:
        if any(selection) or not panels:
            raise
        log.info("Only the curves are drawn: %s", error)
    figure_of(panels, tiles, selection).write(flags.out)
    print(f"Wrote {flags.out}", file=flags.stdout)


def _curves(run: SavedRun) -> list:
    from rlsuite.plotting.run_curves import panels_of

    try:
        history, changes = run.record()
    except RlsuiteError as error:
        log.info("No curves are drawn: %s", error)
        return []
    if history.episodes and not changes.rows:
        log.info(
            "The change in Q was not recorded: the run is older, or its agent stores no table."
        )
    return panels_of(history, changes, run.config.unit)


def _optimal(flags: PlotFlags) -> tuple[object, gym.Env]:
    env = flags.environment()
    if observes_in_part(mdp := rlsuite.MDP.from_env(env, flags.gamma)):
        raise RlsuiteError(
            f"{flags.env} hides its state; draw its policy with solve --plot FILE.png"
        )
    return rlsuite.solve(mdp), env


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


def title(agent: object, env: str | None, run_dir: Path | None, name: str = "") -> str:
    """A docstring such as "SARSA: learns…" names its agent better than the class does."""
    named = re.match(r"([^:.,\n]{1,40}):", type(agent).__doc__ or "")
    world = Path(env or "its world")
    if run_dir and world.stem == "world" and world.suffix:  # a run's copy has lost its own name
        world = run_dir.resolve()
    return f"{name or (named[1] if named else type(agent).__name__)} · {world.name}"
