"""What a run was asked to do: the contents of its `config.toml`, and of a `--config` file."""

import contextlib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import gymnasium as gym
import tomli_w
from pydantic import Field, model_validator

from rlsuite.agents.checkpoint.migrations import UNSTATED, as_it_ran, settings_in_file
from rlsuite.agents.registry import AGENTS
from rlsuite.envs.capturing import DRAWN_MODES
from rlsuite.envs.description import ignoring
from rlsuite.envs.recipe import Recipe
from rlsuite.envs.registry import needs_naming
from rlsuite.envs.wrapping import Wrappers, needing_trust, wrapped
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import check_format, read_toml, replacing
from rlsuite.models.mdp import Criterion
from rlsuite.settings import Settings

FORMAT = 2
DEFAULT_EPISODES = 10_000
BUDGETS = {"episodes", "steps"}

Count = Annotated[int, Field(ge=1, lt=2**63)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


class RunOptions(Settings):
    """The keys that a run's file and an experiment's share."""

    episodes: Count | None = None
    steps: Count | None = None
    engine: Literal["auto", "compiled", "gym"] = "auto"
    max_episode_steps: Count | None = None
    masks: bool = False
    criterion: Criterion | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    env_settings: dict[str, Any] = Field(default_factory=dict)
    wrappers: Wrappers = None
    ignore: list[str] | None = None

    @model_validator(mode="after")
    def _has_one_budget(self) -> Self:
        if self.episodes and self.steps:
            raise ValueError("both episodes and steps are given; choose one")
        return self

    @property
    def unit(self) -> str:
        return "step" if self.steps else "episode"

    @property
    def budget(self) -> int:
        return self.steps or self.episodes or DEFAULT_EPISODES


def overridden(keys: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """With the changes that are not None. A new budget replaces the old."""
    changes = {key: value for key, value in changes.items() if value is not None}
    return keys | (dict.fromkeys(BUDGETS) if changes.keys() & BUDGETS else {}) | changes


class RunConfig(RunOptions):
    format: int = FORMAT
    agent: str | None = None
    env: str | None = None
    seed: Seed | None = None
    eval_every: Count | None = None

    @model_validator(mode="after")
    def _has_one_seed(self) -> Self:
        if "seed" in self.settings:
            raise ValueError(
                "the seed is not a setting of the agent; remove it, and to train use --seed"
            )
        return self

    def updated(self, owner: str, **changes: Any) -> Self:
        return self.parse(owner, overridden(dict(self), changes))

    def with_defaults(self, steps: int | None = None, masks: bool = False) -> Self:
        budget = None if self.steps or self.episodes else steps
        return self.updated("train", steps=budget, masks=self.masks or masks)

    @classmethod
    def read(cls, path: Path, agent: str | None = None) -> Self:
        """`agent` is the one to go by if the file names none."""
        data = read_toml(path)
        check_format(path, data.get("format", FORMAT), FORMAT)
        config = cls.parse(str(path), data)
        try:
            return cls.parse(str(path), upgraded({"agent": agent} | data) | {"agent": config.agent})
        except RlsuiteError as error:
            raise RlsuiteError(f"{path}: {error}") from None

    def make_env(self, folder: Path | None = None, draws: bool = False) -> gym.Env:
        """Its environment, before its wrappers. With `draws`, one that gives pictures if it can.

        A name that was read from a file in `folder`, and not typed, never runs code.
        """
        return ignoring(self._made(folder, draws), self.ignore)

    def _made(self, folder: Path | None, draws: bool) -> gym.Env:
        recipe = Recipe(str(self.env), self.env_settings, is_given=not folder)
        limit = {"max_episode_steps": self.max_episode_steps} if self.max_episode_steps else {}
        for mode in DRAWN_MODES if draws else ():
            with contextlib.suppress(RlsuiteError):
                return recipe.make(folder or Path(), **limit, render_mode=mode)
        return recipe.make(folder or Path(), **limit)

    def environment(self, folder: Path | None = None, draws: bool = False) -> gym.Env:
        """`make_env`, in its wrappers. Those from a file must have been vouched for."""
        return wrapped(self.make_env(folder, draws), self.wrappers)

    def trusting_flags(self, agent: str, env: str) -> list[str]:
        """A file never imports code, so a command names that again, as `agent` and `env`."""
        words = ["--agent", agent] * (agent not in AGENTS)
        words += ["--env", env] * needs_naming(str(self.env))
        for name in needing_trust(self.wrappers):
            words += ["--wrapper", name]
        return words

    def check_recordable(self) -> None:
        for key, value in self.env_settings.items():
            if not fits_toml(value):
                raise RlsuiteError(
                    f"a run's folder cannot record the setting {key}={value!r:.40}; leave it out, "
                    "or give a number, text or list"
                )

    def as_data(self) -> dict[str, Any]:
        """Without what TOML cannot hold, such as a policy's array: the checkpoint has that."""
        ordered = dict.fromkeys(["format", "agent", "env", "seed"]) | dict(self)
        data = {key: value for key, value in ordered.items() if value is not None}
        data["settings"] = {key: value for key, value in self.settings.items() if fits_toml(value)}
        return data

    def write(self, path: Path) -> None:
        with replacing(path) as file:
            tomli_w.dump(self.as_data(), file)


def upgraded(config: dict[str, Any]) -> dict[str, Any]:
    """A config as data, with today's names for its agent's settings."""
    settings, format = config.get("settings", {}), config.get("format", UNSTATED)
    settings = settings_in_file(config.get("agent"), settings, format)
    if format == 1:
        settings = as_it_ran(config.get("agent")) | settings
    return config | {"settings": settings} | ({"format": FORMAT} if format else {})


def fits_toml(value: object) -> bool:
    try:
        tomli_w.dumps({"value": value})
    except TypeError:
        return False
    return True
