"""A run's folder: `config.toml`, `episodes.csv` and the checkpoint `agent.npz`."""

import contextlib
import itertools
import re
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym

from rlsuite.agents.checkpoint import archive, saving
from rlsuite.envs.description import describe
from rlsuite.envs.fingerprint import fingerprint
from rlsuite.envs.recipe import Recipe
from rlsuite.envs.statistics import freeze_statistics, set_statistics, statistics_of
from rlsuite.envs.wrapping import Wrapper, vouched, wrapped
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import check_output, locked, writing
from rlsuite.origin import origin_of
from rlsuite.runs.config import BUDGETS, RunConfig, upgraded
from rlsuite.terminal import command_line

CONFIG, EPISODES = "config.toml", "episodes.csv"
_UNFINISHED = ".unfinished"  # is there until the first checkpoint is


def check_run_output(out: Path | None) -> None:
    """`check_output` for a new run's folder. None stands for a fresh one under runs/."""
    path = out or _fresh_path()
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
    return [file for file in files if file.name in (CONFIG, EPISODES) or file.stem == "world"]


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


def _fresh_path(*names: str) -> Path:
    words = [re.sub(r"[^\w-]+", "_", Path(name).stem)[:40] for name in names]
    return Path("runs", "-".join([time.strftime("%Y%m%d-%H%M%S"), *words]))


def fresh(*names: str) -> Path:
    """A new, empty folder under runs/."""
    first = _fresh_path(*names)
    with writing(first.parent):
        first.parent.mkdir(exist_ok=True)
        for attempt in itertools.count(1):
            path = first if attempt == 1 else Path(f"{first}-{attempt}")
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                break
    return path


class SavedRun:
    """A run's folder, read back."""

    def __init__(self, path: Path) -> None:
        self.path = path.parent if path.is_file() else path
        if not (self.path / CONFIG).is_file():
            raise RlsuiteError(
                f"{path} is not a run's folder: there is no {CONFIG}; check the path"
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

    def agent(self, given: type | str | None = None, **supplied: Any) -> Any:
        agent = saving.rebuild(self.file, self.data, given, supplied)
        if self.config.masks:
            origin_of(agent).sees_masks = True
        return agent

    def env(self, **extra: Any) -> gym.Env:
        """Before it is wrapped."""
        if self.config.env is None:
            raise RlsuiteError(
                f"{self.path}: it records no environment, as when one was wrapped or built by "
                "hand; pass one with --env (in Python, env=)"
            )
        extra = {"max_episode_steps": self.config.max_episode_steps} | extra
        return Recipe(self.config.env, self.config.env_settings).make(self.path, **extra)

    def wrap(self, env: gym.Env, named: list[Wrapper] | None = None) -> gym.Env:
        """In the run's wrappers. Where it records no environment, in those that are `named`."""
        wrappers = vouched(self.path, self.config.wrappers, named)
        if self.config.env is not None and wrappers != self.config.wrappers:
            raise RlsuiteError(
                f"{self.path} was trained with other wrappers or settings; give --wrapper only "
                f"the names in its {CONFIG}"
            )
        return wrapped(env, wrappers)

    @property
    def streams(self) -> int | None:
        """The size of the vector environment that it was trained on, if it was."""
        return self.data.get("run", {}).get("position", {}).get("streams")

    def env_to_resume(self) -> gym.Env | gym.vector.VectorEnv:
        if not self.streams:
            return self.wrap(self.env())
        return gym.vector.SyncVectorEnv([lambda: self.wrap(self.env())] * self.streams)

    def check_streams(self, now: int | None) -> None:
        if now != self.streams:
            then = f"a vector of {self.streams} environments" if self.streams else "one environment"
            raise RlsuiteError(
                f"{self.path} was trained on {then}; pass the same as env= to rlsuite.resume"
            )

    def bring_up_to_date(self, env: gym.Env) -> None:
        """Make a new environment what the agent last met: its clock, and its wrappers' means."""
        now = self.data["run"]["position"]["now"] if "run" in self.data else self.data
        if describe(env).changes and "clock" in now:
            env.set_wrapper_attr("clock", now["clock"])
        if "statistics" in now:
            set_statistics(env, now["statistics"])
            freeze_statistics(env)
        elif statistics_of(env):
            cause = "holds none of its normalising wrappers' statistics, so they start afresh"
            warnings.warn(f"{self.file} {cause}, and the returns may mislead", stacklevel=2)

    def check_table(self, env: gym.Env) -> None:
        then = self.data["run"].get("world")
        if then and then != (fingerprint(env) or then):
            raise RlsuiteError(
                f"{self.path} was trained on a table that differs from {self.config.env}'s; pass "
                "its environment as env= in Python, or name this one with --env to go on anyway"
            )

    def progress(self, asked: RunConfig) -> dict[str, Any]:
        """The runner's part of the checkpoint, if the config still describes it."""
        if "run" not in self.data:
            raise RlsuiteError(f"{self.file} holds an agent but no run to continue; train again")
        then, now = upgraded(self.data["run"]["config"]), self.config.as_data()
        for key in sorted((then.keys() | now.keys()) - BUDGETS - {"engine", "format"}):
            if _plain(then.get(key)) != now.get(key):
                raise RlsuiteError(
                    f"{self.path / CONFIG}: {key} was changed during the run; "
                    f"set it back to {then.get(key)!r:.80}, or start a new run with --config"
                )
        for unit in BUDGETS:
            if (total := getattr(asked, unit)) and total < (done := self.data["run"][unit]):
                raise RlsuiteError(
                    f"{self.path} has already taken {done:,} {unit}; give the new total, "
                    f"such as {done + total}, and not the number to add"
                )
        return self.data["run"]


def _plain(value: Any) -> Any:
    """A value as it comes back from TOML, which has no tuples."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
