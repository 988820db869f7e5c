"""Turns a design into tasks, trying each agent on each environment before any run starts."""

import contextlib
import dataclasses
import inspect
import itertools
import pkgutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rlsuite.agents import plugins
from rlsuite.agents.checkpoint.migrations import renamed_in_file
from rlsuite.agents.registry import AGENTS, agent_class, setting_names
from rlsuite.envs.files import is_program, is_world_file, read_world
from rlsuite.envs.registry import names_code
from rlsuite.envs.wrapping import needing_trust
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.experiments.design import FORMAT, Design, DesignEntry
from rlsuite.experiments.planners import PlannerSettings
from rlsuite.experiments.preflight import blaming, try_out
from rlsuite.experiments.task import Participant, Task
from rlsuite.planning.planners import PLANNERS
from rlsuite.protocols import own_criterion


class Plan:
    def __init__(
        self,
        design: Design,
        file: Path | None = None,
        trusted: Collection[str] = (),
        read: list[Participant] | None = None,
    ) -> None:
        """A design from a `file` may name only the code in `trusted`.

        `read` is its environments, where their files were read earlier and may have changed since.
        """
        with blaming(file):
            agents = _expanded(design.agents, design.settings)
            against = design.against
            for entry in agents:
                names = renamed_in_file(entry.name, entry.settings, design.format)
                against = names.get(str(design.against), against)
            agents = [entry.upgraded(design.format) for entry in agents]
            self.design = design = design.model_copy(update={"format": FORMAT, "against": against})
            envs = _expanded(design.envs, design.env_settings)
            self.code = _code_in(agents, envs) + needing_trust(design.wrappers)
            for name in self.code if file else ():
                if name not in trusted:
                    raise RlsuiteError(
                        f"{name!r} names code, and a file never imports code; "
                        "if you trust it, pass that name with --trust"
                    )
            self.agents = [_agent(entry) for entry in agents]
            for entry, part in zip(agents, self.agents, strict=True):
                if entry.digest not in ("", part.digest):
                    raise RlsuiteError(
                        f"{entry.name} has changed since this file was written; restore it, or "
                        "delete its digest from the file to run the new code"
                    )
            self.envs = read or [_env(entry, file, trusted) for entry in envs]
            # A ranking needs one criterion, so one agent that learns the average sets it for all.
            learners = (agent_class(part.name) for part in self.agents if not part.is_planner)
            if design.criterion is None and any(map(own_criterion, learners)):
                self.design = design.model_copy(update={"criterion": "average"})
            self.setups = [
                try_out([next(self.tasks(e, a)) for a in range(len(agents))], design.rank_by)
                for e in range(len(envs))
            ]
            for found in self.setups if design.fresh_worlds else ():
                found.hold_for_any_world()
            used = (each for found in self.setups for each in found.settings)
            if design.discretize and not any(each.get("discretize") for each in used):
                raise RlsuiteError(
                    "discretize is for tabular agents and planners on continuous observations, "
                    "and there are none here; drop it"
                )

    def tasks(self, e: int, a: int) -> Iterator[Task]:
        """Those of one environment and one agent. A planner has nothing random, so it runs once."""
        design, env, agent = self.design, self.envs[e], self.agents[a]
        stops = design.stops
        for seed in range(design.seed, design.seed + (1 if agent.is_planner else design.seeds)):
            key, config = f"env{e + 1}-agent{a + 1}-seed{seed}", design.run_config(seed)
            if design.fresh_worlds:
                env = env._replace(settings=env.settings | {"seed": seed})
            yield Task(key, env, agent, config, stops, design.discretize, design.eval_episodes)

    def all_tasks(self) -> Iterator[Task]:
        for e, a in itertools.product(range(len(self.envs)), range(len(self.agents))):
            yield from self.tasks(e, a)


def swept(agents: list[dict[str, Any]], grid: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Gives each agent the part of `grid` that it has settings for, and any that none has."""
    known = [_setting_names(each["name"]) for each in agents]
    stray = [key for key in grid if not any(names and key in names for names in known)]
    return [
        each | {"grid": {k: v for k, v in grid.items() if not names or k in [*names, *stray]}}
        for each, names in zip(agents, known, strict=True)
    ]


def _setting_names(name: str) -> Collection[str] | None:
    """None for what is not built in."""
    if name in PLANNERS:
        return PlannerSettings.model_fields
    return setting_names(agent_class(name)) if name in AGENTS else None


def _expanded(entries: list[DesignEntry], shared: dict[str, Any]) -> list[DesignEntry]:
    for_planners = {key: shared[key] for key in shared.keys() & PlannerSettings.model_fields.keys()}
    if all(entry.name in PLANNERS for entry in entries):
        for_planners = shared  # so that a misspelt one is refused
    labelled: dict[str, DesignEntry] = {}
    for entry in entries:
        for each in entry.expanded(for_planners if entry.name in PLANNERS else shared):
            if labelled.setdefault(each.label, each) is not each:
                raise RlsuiteError(f"{each.label!r} is listed twice; drop one, or give it a label")
    return list(labelled.values())


def _code_in(agents: list[DesignEntry], envs: list[DesignEntry]) -> list[str]:
    """The names that import something."""
    code = [e.text for e in agents if e.name not in AGENTS and plugins.is_plugin(e.text)]
    code += [e.text for e in envs if names_code(e.text)]
    return list(dict.fromkeys(code))


def _agent(entry: DesignEntry) -> Participant:
    name, part = entry.name, Participant(entry.name, entry.label, entry.settings)
    if "seed" in entry.settings:
        raise RlsuiteError(f"{entry.label}: the seed is not a setting of the agent; remove it")
    if name in AGENTS or name in PLANNERS:
        return part
    if isinstance(name, str) and not plugins.is_plugin(name):
        raise unknown(
            "agent", name, [*AGENTS, *PLANNERS, *plugins.installed()], "see `rlsuite list`"
        )
    cls = agent_class(name)
    if isinstance(name, str) and cls.__module__.startswith("_rlsuite_plugin_"):
        file = name if name.lower().endswith(".py") else name.rpartition(":")[0]
        return part._replace(file=file, content=Path(file).read_bytes())
    with contextlib.suppress(OSError, TypeError):  # a class typed at a prompt has no source
        part = part._replace(content=inspect.getsource(cls).encode())
    return part


def _env(entry: DesignEntry, file: Path | None, trusted: Collection[str]) -> Participant:
    name = entry.name
    if not isinstance(name, str):
        raise RlsuiteError(f"{entry.label} is a class; register it with Gymnasium, and give its id")
    if not is_world_file(name):
        return Participant(name, entry.label, entry.settings, specs=_specs_of(name))
    if file and (file.parent / name).is_file():
        name = str(file.parent / name)
    if (
        file
        and is_program(name)
        and Path(name).resolve() not in {Path(t).resolve() for t in trusted}
    ):
        raise RlsuiteError(
            f"{name} is code, and a file never runs code; "
            "if you trust it, pass that path with --trust"
        )
    source = read_world(Path(name))[1]
    name = source.name if is_program(name) else name  # the workers get its table, not its code
    return Participant(name, entry.label, entry.settings, name, source.content)


def _specs_of(name: str) -> tuple[EnvSpec, ...]:
    """Another process knows nothing of an id registered in this one, nor of its `__main__`."""
    specs = [spec for id, spec in gym.registry.items() if name in (id, id.rpartition("-v")[0])]
    return tuple(
        dataclasses.replace(spec, entry_point=pkgutil.resolve_name(str(spec.entry_point)))
        if str(spec.entry_point).startswith("__main__:")
        else spec
        for spec in specs
    )
