"""What an experiment asks for: the keys of its TOML file, and the measures that they name."""

import itertools
import logging
import math
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from rlsuite.agents.checkpoint.migrations import UNSTATED, renamed_in_file, settings_in_file
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.io.files import check_format, read_toml
from rlsuite.planning.planners import PLANNERS
from rlsuite.runs.config import Count, RunConfig, RunOptions, Seed, fits_toml, overridden
from rlsuite.settings import Gamma, Settings

FORMAT = 2
_MOST_AGENTS, _MOST_SWEPT, _MOST_ENVS, _MOST_RUNS = 64, 256, 16, 100_000


class Measure(NamedTuple):
    title: str
    sign: int  # +1 where more is better
    meaning: str


# Those taken at each point of a run, in the order of their columns.
MEASURES = {
    "return": Measure(
        "return",
        +1,
        "The undiscounted reward of a training episode, averaged since the point before. "
        "It includes the cost of exploring.",
    ),
    "length": Measure(
        "steps per episode",
        -1,
        "The length of a training episode, averaged since the point before.",
    ),
    "total_return": Measure("total return", +1, "The reward of all finished episodes so far."),
    "eval_return": Measure(
        "return of the learned policy",
        +1,
        "The mean undiscounted reward of separate episodes, in which the agent does not learn.",
    ),
    "policy_loss": Measure(
        "policy loss",
        -1,
        "The optimal start value less that of the learned policy, computed exactly from the model.",
    ),
    "value_error": Measure(
        "value error",
        -1,
        "The root-mean-square error of the learned state values, over the states visited.",
    ),
    "regret": Measure(
        "regret", -1, "The value given up by the actions taken so far: the sum of V*(s) − Q*(s,a)."
    ),
    "optimal_action": Measure(
        "% optimal action",
        +1,
        "The share of the steps since the point before that took an optimal action.",
    ),
    "full_value_error": Measure(
        "value error over all states",
        -1,
        "The root-mean-square error of the learned values of all states that are not terminal.",
    ),
    "start_error": Measure(
        "squared error of the start",
        -1,
        "The squared error of the learned value of the state that an episode starts in.",
    ),
}
# What a whole run has one of, which can be plotted against a setting.
TOTALS = {
    "policy_value": Measure("exact value of the policy", +1, ""),
    "policy_return": Measure(
        "exact return of the policy",
        +1,
        "The final policy's expected undiscounted reward in an episode, within the time limit.",
    ),
    "success_rate": Measure(
        "success rate", +1, "The probability that the final policy reaches a goal in time."
    ),
    "iterations": Measure("iterations", -1, ""),
    "seconds": Measure("seconds", -1, ""),
}
EPISODIC = ("policy_return", "success_rate")  # the totals that agents can be ranked by
ALL_MEASURES = MEASURES | TOTALS
_OTHER_PLOTS = ("policy", "progress", "convergence", "deltas")
OPTIONAL = ("optimal_action", "full_value_error", "start_error")  # columns only where measured
COUNTS = ("episode", "step", "iteration")
EXACT = ("policy_loss", "value_error", "regret", *OPTIONAL)
# What is shown unless others are asked for.
HEADLINE = ("return", "eval_return", "policy_loss", "value_error", "regret")


class PlannerSettings(Settings):
    gamma: Gamma | None = None
    tol: float = Field(1e-6, gt=0)
    # With either of these two, it plans on a model that is estimated from samples.
    discretize: str | None = None
    samples: Count | None = None
    first_policy: str | int | None = None  # for pi: the action that it starts with everywhere


class DesignEntry(Settings):
    """An agent, a planner or an environment, with its own settings."""

    name: Any
    label: str = Field("", max_length=200)
    settings: dict[str, object] = Field(default_factory=dict)
    grid: dict[str, list] = Field(default_factory=dict)
    digest: str = ""  # of a plug-in's code or a class's model, as an experiment's folder records it

    @classmethod
    def of(cls, owner: str, given: object) -> Self:
        """From a table, or a bare name."""
        data = dict(given) if isinstance(given, dict | DesignEntry) else {"name": given}
        for key in [key for key in data if key not in cls.model_fields]:
            if key in Design.model_fields:
                cure = "move it above the first [table]"
                raise RlsuiteError(f"{owner}: {key} is for the whole experiment; {cure}")
            problem = unknown("key", key, ["name", "label", "settings", "grid"])
            cure = f"a setting is written settings = {{ {key} = {data[key]!r:.40} }}"
            raise RlsuiteError(f"{owner}: {problem}; {cure}")
        return cls.parse(owner, data)

    @field_validator("name")
    @classmethod
    def _text_or_class(cls, name: object) -> str | type:
        if not (name and isinstance(name, str | os.PathLike | type)):
            raise ValueError("it must be a name or a path")
        return name if isinstance(name, type) else os.fspath(name)

    @model_validator(mode="after")
    def _is_data(self) -> Self:
        for key, values in self.grid.items():
            if not values or key in self.settings:
                raise ValueError(f"give {key} one value in settings, or a list of them in grid")
        _check_data(self.settings | self.grid)
        return self

    def expanded(self, shared: dict[str, object]) -> Iterator[Self]:
        """One labelled entry for each point of the grid."""
        name = self.name.__name__ if isinstance(self.name, type) else self.name
        for values in itertools.product(*self.grid.values()):
            point = dict(zip(self.grid, values, strict=True))
            told = point if self.label else self.settings | point
            words = ", ".join(as_typed(key, value) for key, value in told.items())
            label = re.sub(r"[\s\x00-\x1f]+", " ", f"{self.label or name} {words}")[:200].strip()
            label, settings = unicodedata.normalize("NFC", label), shared | self.settings | point
            yield self.model_copy(update={"label": label, "settings": settings, "grid": {}})

    def upgraded(self, format: int) -> Self:
        """An expanded agent from a file of that format, with today's names for its settings."""
        names = renamed_in_file(self.name, self.settings, format)
        label = re.sub(r"\w+(?==)", lambda word: names.get(word[0], word[0]), self.label)
        settings = settings_in_file(self.name, self.settings, format)
        for old, (key, new) in zip(self.settings.values(), settings.items(), strict=False):
            label = label.replace(f"{key}={old}", f"{key}={new}")
        return self.model_copy(update={"label": label, "settings": settings})


def as_typed(key: str, value: object) -> str:
    """A setting as a label shows it."""
    return f"{key}={str(value).lower() if isinstance(value, bool) else value}"


def slug(label: str) -> str:
    """A label as part of a file's name."""
    return re.sub(r"[^\w.=-]+", "_", label, flags=re.ASCII).strip("_.-=")[:60] or "_"


def _check_data(settings: dict[str, object]) -> None:
    for key, value in settings.items():
        if not fits_toml(value):
            raise ValueError(
                f"{key} is {value!r:.40}, which an experiment cannot record; "
                "give a number, text or a list, or leave it out"
            )


def _expanded(entries: list[DesignEntry], shared: dict[str, object]) -> list[DesignEntry]:
    for_planners = {key: shared[key] for key in shared if key in PlannerSettings.model_fields}
    if all(entry.name in PLANNERS for entry in entries):
        for_planners = shared  # so that a misspelt one is refused
    labelled: dict[str, DesignEntry] = {}
    for entry in entries:
        for each in entry.expanded(for_planners if entry.name in PLANNERS else shared):
            if labelled.setdefault(each.label, each) is not each:
                raise RlsuiteError(f"{each.label!r} is listed twice; drop one, or give it a label")
    return list(labelled.values())


class Presentation(Settings):
    """The keys that change how results are shown, but no result."""

    format: int = FORMAT
    title: str = ""
    rank_by: str | None = None
    average: Literal["iqm", "mean"] = "iqm"
    scored: Literal["last", "all"] | None = None
    plots: list[str] | None = None
    against: str | None = None
    target_loss: float | None = Field(None, ge=0)
    y_range: list[float] | None = None
    # For heat maps: the parts of the state on the axes, and the values to show of any part.
    x: str | int | None = None
    y: str | int | None = None
    where: dict[str, Any] | None = None


class Design(RunOptions, Presentation):
    seeds: int = Field(10, ge=1, le=10_000)
    seed: Seed = 0
    points: int = Field(50, ge=1, le=1000)
    spacing: Literal["even", "log"] | None = None
    fresh_worlds: bool | None = None
    discretize: str | None = None
    eval_episodes: int | None = Field(None, ge=1, le=10**6)
    agents: list[DesignEntry]
    envs: list[DesignEntry]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.rank_by and self.rank_by not in (rankable := [*MEASURES, *EPISODIC]):
            raise unknown("measure", self.rank_by, rankable)
        of_envs = [key for env in self.envs for key in env.settings | env.grid]
        if self.fresh_worlds and "seed" in [*of_envs, *self.env_settings]:
            raise ValueError("fresh_worlds gives each world its run's seed; remove the world's own")
        given = [key for agent in self.agents for key in agent.settings | agent.grid] + of_envs
        if self.against is not None and self.against not in given:
            cure = "give its values in a grid, as in grid = { alpha = [0.1, 0.5] }"
            raise unknown("setting to plot against", self.against, given, cure)
        for name in self.plots or []:
            if name not in (known := [*ALL_MEASURES, *_OTHER_PLOTS]):
                raise unknown("plot", name, known)
            if name in TOTALS and not self.against:
                raise ValueError(f'{name} is plotted against a setting; add one: against = "gamma"')
        if (ends := self.y_range) is not None and (len(ends) != 2 or ends[0] >= ends[1]):
            raise ValueError(f"y_range is {ends}; give its low end and its high end, as in [0, 1]")
        _check_data(self.settings | self.env_settings | (self.where or {}))
        return self

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        agents, envs = (
            sum(math.prod(map(len, entry.grid.values())) for entry in entries)
            for entries in (self.agents, self.envs)
        )
        for kind, count, most in (
            ("agents", agents, _MOST_SWEPT if self.against else _MOST_AGENTS),
            ("envs", envs, _MOST_ENVS),
            ("runs", agents * envs * self.seeds, _MOST_RUNS),
        ):
            if count > most:
                raise ValueError(f"it has {count:,} {kind}, and the limit is {most:,}; split it up")
        return self

    @classmethod
    def of(cls, owner: str, given: dict[str, Any]) -> Self:
        """Leaves out what is None. `agents` and `envs` may each be one entry or a list."""
        data = {key: value for key, value in given.items() if value is not None}
        for kind in [kind for kind in ("agents", "envs") if kind in data]:
            items = data[kind] if isinstance(data[kind], list | tuple) else [data[kind]]
            if not items:
                raise RlsuiteError(f"{owner}: {kind}: name at least one")
            place = f"{owner}: {kind}: entry"
            data[kind] = [DesignEntry.of(f"{place} {n}", item) for n, item in enumerate(items, 1)]
        return cls.parse(owner, data)

    @classmethod
    def read(cls, path: Path, **changes: object) -> Self:
        """Reads an experiment, or a `train --config` file as an experiment of one agent."""
        data = read_toml(path)
        check_format(path, data.get("format", FORMAT), FORMAT)
        if "agent" in data and data.pop("eval_every", None):
            logging.getLogger("rlsuite").info("An experiment uses points in place of eval_every.")
        for one, many in ("agent", "agents"), ("env", "envs"):
            if one in data and many in data:
                raise RlsuiteError(f"{path}: both {one} and {many} are given; choose one")
            if one in data:
                data[many] = data.pop(one)
        return cls.of(str(path), overridden({"format": UNSTATED} | data, changes))

    def expanded(self) -> Self:
        """The same experiment in today's format, with its grids and its budget written out."""
        agents, against = _expanded(self.agents, self.settings), self.against
        for agent in agents:
            names = renamed_in_file(agent.name, agent.settings, self.format)
            against = names.get(str(self.against), against)
        entries = {
            "agents": [agent.upgraded(self.format) for agent in agents],
            "envs": _expanded(self.envs, self.env_settings),
        }
        keys = {"format": FORMAT, "against": against, f"{self.unit}s": self.budget}
        return self.model_copy(update=entries | keys | {"settings": {}, "env_settings": {}})

    @property
    def stops(self) -> list[int]:
        """Where in the budget the measures are taken."""
        count = min(self.points, self.budget)
        if self.spacing == "log":
            powers = (i / (count - 1) for i in range(count - 1))
            return sorted({self.budget, *(round(self.budget**power) for power in powers)})
        return [self.budget * (i + 1) // count for i in range(count)]

    def run_config(self, seed: int) -> RunConfig:
        shared = {key: value for key, value in self if key in RunConfig.model_fields}
        return RunConfig.parse("run", shared | {"seed": seed})
