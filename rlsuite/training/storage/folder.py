"""A run's folder: `config.toml`, `episodes.csv` and the checkpoint `agent.npz`."""

import contextlib
import itertools
import os
import re
import sys
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym

from rlsuite.agents.checkpoint import archive, saving
from rlsuite.envs.recipe import Recipe
from rlsuite.errors import RlsuiteError
from rlsuite.files import writing
from rlsuite.mdp.fingerprint import fingerprint
from rlsuite.mdp.tables import traits_of
from rlsuite.training.config import BUDGETS, RunConfig

CONFIG, EPISODES = "config.toml", "episodes.csv"


def claim(path: Path) -> Path:
    """Make a folder for a new run. Creating its config exclusively keeps two runs apart."""
    with writing(path):
        path.mkdir(parents=True, exist_ok=True)
        if any(path.iterdir()):
            is_run = (path / CONFIG).exists()
            advice = f"continue it with --resume {path}, or " if is_run else ""
            raise RlsuiteError(
                f"{path} already holds {'a run' if is_run else 'files'}; {advice}use a new folder"
            )
        (path / CONFIG).touch(exist_ok=False)
    return path


def lock(path: Path, owner: object) -> Callable[[], object]:
    """Keep other runs out until the result is called, or `owner` or its process is gone."""
    if sys.platform == "win32":
        return lambda: None
    import fcntl

    with writing(path):
        descriptor = os.open(path, os.O_RDONLY)
    unlock = weakref.finalize(owner, os.close, descriptor)
    with contextlib.suppress(OSError):  # some network drives have no locks
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            unlock()
            raise RlsuiteError(f"{path} is still being trained; stop that run first") from None
    return unlock


def fresh(*names: str) -> Path:
    """A new, empty folder under runs/."""
    words = [re.sub(r"[^\w-]+", "_", Path(name).stem)[:40] for name in names]
    stem = "-".join([time.strftime("%Y%m%d-%H%M%S"), *words])
    with writing(Path("runs")):
        Path("runs").mkdir(exist_ok=True)
        for attempt in itertools.count(1):
            path = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
            try:
                path.mkdir()
            except FileExistsError:
                continue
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
        self.config = RunConfig.read(self.path / CONFIG)
        self.file = path if path.suffix == ".npz" else self.path / saving.FILE_NAME
        self.data = archive.read(self.file)

    def agent(self, given: type | str | None = None, **supplied: Any) -> Any:
        return saving.rebuild(self.file, self.data, given, supplied)

    def env(self, **extra: Any) -> gym.Env:
        if self.config.env is None:
            raise RlsuiteError(
                f"{self.path}: it records no environment, as when one was wrapped or built by "
                "hand; pass one with --env (in Python, env=)"
            )
        extra = {"max_episode_steps": self.config.max_episode_steps} | extra
        return Recipe(self.config.env, self.config.env_settings).make(self.path, **extra)

    def set_clock(self, env: gym.Env) -> None:
        """Bring a world that changes over time to where the run left it."""
        if traits_of(env).changes and "run" in self.data:
            env.set_wrapper_attr("clock", self.data["run"]["position"]["now"]["clock"])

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
        then, now = self.data["run"]["config"], self.config.as_data()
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
