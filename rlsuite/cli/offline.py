"""What the commands that use a saved run share: opening it, playing it, and keeping a new one."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import gymnasium as gym

from rlsuite.agents.checkpoint import archive, saving
from rlsuite.agents.follower import check_has_policy
from rlsuite.cli import options, viewing
from rlsuite.cli.training import recipe_to_keep, saved_env
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.scoring import own_criterion
from rlsuite.origin import origin_of
from rlsuite.policies.support import summary_of
from rlsuite.runs import folder
from rlsuite.runs.config import RunConfig
from rlsuite.runs.limits import episode_cap
from rlsuite.runs.measures import trial_returns
from rlsuite.runs.run import passes_masks


def trained_player(
    run: Path, agent: str | None, env: str | None, wrapper: list[str] | None, draws: bool = False
) -> tuple[Any, gym.Env, RunConfig]:
    """A run's agent, its environment, and how episodes are played there."""
    saved = folder.SavedRun(run)
    player, make = saved.agent(agent), partial(saved_env, saved, env, options.wrappers(wrapper))
    if summary_of(player) and not (saved.config.env or env):
        raise RlsuiteError(
            f"{run} was fitted to a log, and has no environment to play in; estimate its value "
            "with eval --data LOG, or fit it again with --env"
        )
    world = viewing.drawing(make) if draws else make()
    saving.check_world(saved.file, player, world)
    check_has_policy(player)
    saved.bring_up_to_date(world)
    rules = {key: getattr(saved.config, key) for key in ("env", "masks", "max_episode_steps")}
    rules["wrappers"] = saved.config.wrappers or options.wrappers(wrapper)
    rules["criterion"] = saved.config.criterion or own_criterion(player)
    return player, world, RunConfig().updated(str(run), **rules)


def saved_policy(
    run: Path, agent: str | None, env: str | None, wrapper: list[str] | None
) -> tuple[Any, gym.Env | None]:
    """A run's agent, and its environment if it has one."""
    saved = folder.SavedRun(run)
    if saved.config.env or env:
        return trained_player(run, agent, env, wrapper)[:2]
    player = saved.agent(agent)
    check_has_policy(player)
    return player, None


def returns_of(agent: Any, env: gym.Env, config: RunConfig, seed: int, n: int) -> Iterator[float]:
    """Those of `n` episodes that follow the agent's policy, by the rules in `config`."""
    cap, masks = episode_cap(env, config.max_episode_steps), passes_masks(env, config.masks)
    return islice(trial_returns(agent, env, seed, cap, masks), n)


def keep(
    agent: Any, env: gym.Env | None, config: RunConfig, out: Path | None, about: str, **more: Any
) -> Path:
    """Save `agent` in a folder that `rlsuite eval` and `rlsuite.load` read, with `more` data."""
    path = out or folder.fresh(str(config.agent), about)
    config = config.updated("save", settings=origin_of(agent).settings | config.settings)
    with folder.claimed(path):
        if env and (recipe := recipe_to_keep(env, config)):
            name, settings = recipe.store(path)
            config = config.updated("save", env=name, env_settings=settings)
        config.write(path / folder.CONFIG)
        archive.write(path / saving.FILE_NAME, {"agent": saving.describe(agent)} | more)
    return path
