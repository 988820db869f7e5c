"""The command `list`."""

import inspect
from pathlib import Path
from typing import Any

from rlsuite.agents.registry import AGENTS, agent_class, installed
from rlsuite.agents.variants import variants_of
from rlsuite.cli.flags import ListFlags
from rlsuite.envs.files import is_world_file, read_world
from rlsuite.envs.registry import WORLDS, world_class
from rlsuite.errors import unknown
from rlsuite.settings import Settings
from rlsuite.terminal import columns


def listing(flags: ListFlags) -> None:
    name = flags.name
    agents = [_entry(key, agent_class(key)) for key in AGENTS if name in (None, key)]
    agents += [
        {"name": key, "summary": f"A plug-in: {point.value}", "help": point.value, "settings": []}
        for key, point in installed().items()
        if name in (None, key) and key not in AGENTS
    ]
    envs = [_entry(key, world_class(key)) for key in WORLDS if name in (None, key)]
    if name and not agents and is_world_file(name):
        about = f"The world in {name}."
        settings = read_world(Path(name))[0].describe()
        envs = [{"name": name, "summary": about, "help": about, "settings": settings}]
    if not (entries := agents + envs):
        raise unknown("agent or world", str(name), [*AGENTS, *WORLDS], "see `rlsuite list`")
    if name:
        rows = [("Setting", "Default", "")]
        for each in entries[0]["settings"]:
            default = "unset" if each["default"] is None else str(each["default"])
            rows.append((each["name"], default, each["help"]))
        lines = [entries[0]["help"], "", columns(rows, indent="")]
    else:
        lines = []
        for title, found in ("Agents (--agent)", agents), ("Worlds (--env)", envs):
            lines += [title, columns([(each["name"], each["summary"]) for each in found]), ""]
        lines.append("--env also takes any Gymnasium id, such as FrozenLake-v1 or CartPole-v1.")
        lines.append("For the settings of an agent or a world: rlsuite list NAME")
    flags.report({"agents": agents, "envs": envs}, *lines)


def _entry(name: str, cls: Any) -> dict[str, Any]:
    text = inspect.getdoc(cls) or ""
    declared = cls if issubclass(cls, Settings) else cls.Settings  # a world is its own settings
    for setting, mark in variants_of(declared).items():
        text += f"\n\nWith {setting}:\n{inspect.getdoc(mark.variant())}"
    settings = declared.describe()
    return {"name": name, "summary": text.partition("\n")[0], "help": text, "settings": settings}
