"""A run's folder: `config.toml`, `episodes.csv` and the checkpoint `agent.npz`."""

import contextlib
import itertools
import logging
import re
import time
import tomllib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import tomli_w
from gymnasium.vector import SyncVectorEnv, VectorEnv

from rlsuite.agents.checkpoint import archive, saving
from rlsuite.agents.registry import name_of
from rlsuite.envs import wrapping
from rlsuite.envs.description import describe
from rlsuite.envs.files import file_and_class, is_program, is_world_file
from rlsuite.envs.recipe import fingerprint, recipe_of
from rlsuite.envs.registry import names_code, needs_naming
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import check_output, locked, writing
from rlsuite.origin import origin_of
from rlsuite.policies.forms import policy_of
from rlsuite.policies.support import summary_of
from rlsuite.protocols import Actor, own_criterion
from rlsuite.runs import model_file
from rlsuite.runs.changes import Changes
from rlsuite.runs.config import BUDGETS, RunConfig, upgraded
from rlsuite.runs.history import EpisodeLog, History
from rlsuite.runs.model_file import MODEL
from rlsuite.terminal import command_line

CONFIG, EPISODES = "config.toml", "episodes.csv"
_RUNS, _STAMP = Path("runs"), "%Y%m%d-%H%M%S"
_SAMPLING = (
    "Using the table that the run derived from %s as it then was. To run that code, add --env %s."
)
_UNFINISHED = ".unfinished"  # is there until the first checkpoint is


def check_run_output(out: Path | None) -> None:
    """`check_output` for a new run's folder. None stands for a fresh one under runs/."""
    path = out or _RUNS / time.strftime(_STAMP)
    with writing(path):
        if (path / saving.FILE_NAME).exists() and (path / CONFIG).exists():
            advice = "choose a new folder"
            if (path / EPISODES).exists():
                advice += f", or continue it with {command_line('train', '--resume', path)}"
            raise RlsuiteError(f"{path} already holds a run; {advice}")
        check_output(path, ours=_left_over(path))


def _left_over(path: Path) -> list[Path]:
    """What a command left when it was killed before its first checkpoint."""
    files = path.iterdir() if (path / _UNFINISHED).exists() else ()
    return [
        file for file in files if file.name in (CONFIG, EPISODES, MODEL) or file.stem == "world"
    ]


@contextlib.contextmanager
def claimed(path: Path) -> Iterator[contextlib.ExitStack]:
    """A folder for a new run, and its lock. Unless the run is saved, the folder is free again."""
    check_run_output(path)
    with contextlib.ExitStack() as lock, writing(path):
        lock.enter_context(locked(path))
        check_run_output(path)  # another command may have finished in it meanwhile
        for file in _left_over(path):
            file.unlink()
        (path / _UNFINISHED).touch()
        try:
            yield lock
        finally:
            for file in [] if (path / saving.FILE_NAME).exists() else _left_over(path):
                file.unlink()
            (path / _UNFINISHED).unlink()


def new_folder(*names: str) -> Path:
    """A new, empty folder under runs/."""
    words = [re.sub(r"[^\w-]+", "_", Path(name).stem)[:40] for name in names]
    path = first = _RUNS / "-".join([time.strftime(_STAMP), *words])
    with writing(_RUNS):
        _RUNS.mkdir(exist_ok=True)
        for attempt in itertools.count(2):
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                break
            path = Path(f"{first}-{attempt}")
    return path


def recorded(config: RunConfig, agent: Actor, env: gym.Env | None, path: Path) -> RunConfig:
    """`config` with all that makes the agent and `env` again. A world's file goes into `path`."""
    # Defaults are recorded too, and a policy by the name that it was given.
    settings = origin_of(agent).settings | config.settings
    config = config.updated("save", agent=config.agent or name_of(agent), settings=settings)
    if env is None or names_code(given := str(config.env)):
        return config
    if not (recipe := recipe_of(env.unwrapped if is_world_file(given) else env)):
        return config
    name, settings = recipe.store(path)
    return config.updated("save", env=name, env_settings=settings)


def save_as_run(
    agent: Actor,
    env: gym.Env | None,
    config: RunConfig,
    out: Path | None,
    about: str = "",
    **more: object,
) -> Path:
    """Save an agent that no run trained, and `more` data, in `out` or a fresh folder `about` it."""
    path = out or new_folder(config.agent or str(name_of(agent)), about)
    with claimed(path):
        recorded(config, agent, env, path).write(path / CONFIG)
        if env:
            model_file.write(describe(env), path)
        archive.write(path / saving.FILE_NAME, {"agent": saving.describe(agent)} | more)
    return path


class Player(NamedTuple):
    """A run's agent, ready to play."""

    agent: Any
    env: gym.Env
    config: RunConfig  # how episodes are played
    bare: gym.Env  # `env` without the run's wrappers


class SavedRun:
    """A run's folder, read back. A file never imports code, so the user may have named it again."""

    def __init__(
        self,
        path: Path,
        agent: type | str | None = None,
        env: str | None = None,
        wrappers: wrapping.Wrappers = None,
    ) -> None:
        self._agent, self._env, self._wrappers = agent, env, wrappers
        self.path = path.parent if path.is_file() else path
        if not (self.path / CONFIG).is_file():
            raise RlsuiteError(
                f"{path} is not a run's folder: there is no {CONFIG}; check the path"
            )
        if path.is_file() and path.suffix == ".py":
            raise RlsuiteError(
                f"{path} is not the run's policy; for that, give the folder, and for the rule in "
                "this file, import its predict and pass that to rlsuite.score or rlsuite.export"
            )
        is_checkpoint = path.suffix == ".npz" and path.is_file()
        self.file = path if is_checkpoint else self.path / saving.FILE_NAME
        if not self.file.exists():
            advice = "give the command that made it again"
            if (self.path / EPISODES).exists():  # only `train` writes that
                again = command_line("rlsuite", "train", "--config", self.path / CONFIG)
                advice = f"start it again with: {again}"
            raise RlsuiteError(
                f"there is no {self.file}, as when a run stops before its first checkpoint; "
                + advice
            )
        self.config = RunConfig.read(self.path / CONFIG)
        self.data = archive.read(self.file)

    def agent(self, **supplied: Any) -> Any:
        agent = saving.rebuild(self.file, self.data, self._agent, supplied)
        if self.config.masks:
            origin_of(agent).sees_masks = True
        return agent

    def env(self, draws: bool = False) -> gym.Env:
        """To go on training in."""
        self._progress()
        return self._wrapped(self._bare_env(draws, may_sample=not self.why_real))

    @property
    def why_real(self) -> str | None:
        """A run goes on as it began: in a derived table, or in the environment itself."""
        return None if self.data.get("run", {}).get("is_in_table") else "the run began in it"

    def _bare_env(self, draws: bool, may_sample: bool = True) -> gym.Env:
        """One that the user names must be what it was trained on."""
        own, name = self.config.env, self._env
        if name is None and own is None:
            raise RlsuiteError(
                f"{self.path}: it records no environment, as when one was wrapped or built by "
                "hand; pass one with --env (in Python, env=)"
            )
        is_code = name is None and needs_naming(str(own)) and not self.config.wrappers
        if is_code and may_sample and (self.path / MODEL).is_file():
            table = model_file.read(self.path, self.config.masks)
            logging.getLogger("rlsuite").info(_SAMPLING, own, own)
            return table
        if name is None or (name == own and not needs_naming(name)):
            return self.config.make_env(self.path, draws)
        (was, cls), (now, named) = file_and_class(own), file_and_class(name)
        is_moved = is_program(own) and Path(was).name == Path(now).name
        if is_moved and cls != named:
            is_moved, name = not (cls and named), f"{now}:{named or cls}"
        if own not in (None, name) and not is_moved:
            raise RlsuiteError(f"{self.path} was trained on {own}, not {name}; drop --env")
        return self.config.updated("--env", env=name).make_env(draws=draws)

    def _wrapped(self, env: gym.Env) -> gym.Env:
        """In the run's wrappers. Where it records no environment, in those that are named."""
        wrappers = wrapping.vouched(self.path, self.config.wrappers, self._wrappers)
        if self.config.env is not None and wrappers != self.config.wrappers:
            raise RlsuiteError(
                f"{self.path} was trained with other wrappers or settings; give --wrapper only "
                f"the names in its {CONFIG}"
            )
        env = wrapping.wrapped(env, wrappers)
        if (self.path / MODEL).is_file():  # its model was worth finding once
            (world := describe(env)).insist()
            then = describe(model_file.read(self.path, masks=False))
            if world.explores and fingerprint(world) != fingerprint(then):
                warnings.warn(f"{world.name} has changed since {self.path} met it", stacklevel=2)
        return env

    @property
    def streams(self) -> int | None:
        """The size of the vector environment that it was trained on, if it was."""
        return self.data.get("run", {}).get("position", {}).get("streams")

    def record(self) -> tuple[History, Changes]:
        """Up to the checkpoint. Both are empty for an agent that was solved or fitted."""
        history, run = History(None), self.data.get("run")
        try:
            if run:
                file = self.path / EPISODES
                log = EpisodeLog(file, EpisodeLog(file).stored_columns()[3:])
                log.read_into(history, run["episodes"], None)
            return history, Changes(**(run or {}).get("changes", {}))
        except RlsuiteError:
            raise
        except archive.MALFORMED as error:
            raise archive.damaged(self.file, error) from error

    def env_to_resume(self) -> gym.Env | VectorEnv:
        return SyncVectorEnv([self.env] * self.streams) if self.streams else self.env()

    def player(self, draws: bool = False) -> Player:
        policy, config = self.agent(), self.config
        if summary_of(policy) and not (config.env or self._env):
            raise RlsuiteError(
                f"{self.path} was fitted to a log, and has no environment to play in; estimate its "
                "value with eval --data LOG, or fit it again with --env"
            )
        world = self._wrapped(bare := self._bare_env(draws))
        saving.check_world(self.file, policy, world)
        policy_of(policy)
        self._bring_up_to_date(world)
        rules = RunConfig().updated(
            str(self.path),
            env=config.env,
            masks=config.masks,
            max_episode_steps=config.max_episode_steps,
            wrappers=config.wrappers or self._wrappers,
            criterion=config.criterion or own_criterion(policy),
        )
        return Player(policy, world, rules, bare)

    def policy(self) -> tuple[Any, gym.Env | None, gym.Env | None]:
        """The `agent`, `env` and `bare` of `player`, for a use that needs no environment."""
        if self.config.env or self._env:
            player = self.player()
            return player.agent, player.env, player.bare
        policy_of(policy := self.agent())
        return policy, None, None

    def _bring_up_to_date(self, env: gym.Env) -> None:
        """Make a new environment what the agent last met: its clock, and its wrappers' means."""
        now = self.data["run"]["position"]["now"] if "run" in self.data else self.data
        if describe(env).changes and "clock" in now:
            env.set_wrapper_attr("clock", now["clock"])
        if "statistics" in now:
            wrapping.set_statistics(env, now["statistics"])
            wrapping.freeze_statistics(env)
        elif wrapping.statistics_of(env):
            cause = "holds none of its normalising wrappers' statistics, so they start afresh"
            warnings.warn(f"{self.file} {cause}, and the returns may mislead", stacklevel=2)

    def _progress(self) -> dict[str, Any]:
        if not (run := self.data.get("run")):
            raise RlsuiteError(f"{self.file} holds an agent but no run to continue; train again")
        return run

    def check_resumable(
        self, asked: RunConfig, vector: VectorEnv | None, remade: gym.Env | None
    ) -> None:
        """Refuse to go on with a run that has changed. `remade` is an environment made by name."""
        run = self._progress()
        then = tomllib.loads(tomli_w.dumps(upgraded(run["config"])))  # TOML has no tuples
        now = self.config.as_data()
        for key in sorted((then.keys() | now.keys()) - BUDGETS - {"engine", "format"}):
            if then.get(key) != now.get(key):
                raise RlsuiteError(
                    f"{self.path / CONFIG}: {key} was changed during the run; "
                    f"set it back to {then.get(key)!r:.80}, or start a new run with --config"
                )
        for unit, total in ("episodes", asked.episodes), ("steps", asked.steps):
            if total and total < run[unit]:
                raise RlsuiteError(
                    f"{self.path} has already taken {run[unit]:,} {unit}; give the new total, "
                    f"such as {run[unit] + total}, and not the number to add"
                )
        if self.streams != (vector.num_envs if vector else None):
            was = f"a vector of {self.streams} environments" if self.streams else "one environment"
            raise RlsuiteError(
                f"{self.path} was trained on {was}; pass the same as env= to rlsuite.resume"
            )
        if remade and run.get("world") and fingerprint(describe(remade)) not in ({}, run["world"]):
            raise RlsuiteError(
                f"{self.path} was trained on a table that differs from {self.config.env}'s; pass "
                "its environment as env= in Python, or name this one with --env to go on anyway"
            )
