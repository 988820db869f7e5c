"""The command `list`."""

import contextlib
import inspect
import re
import textwrap
from typing import Any

import gymnasium as gym

from rlsuite.agents.registry import AGENTS, AUTO, agent_class, installed, is_plugin
from rlsuite.agents.variants import variants_of
from rlsuite.cli.flags import ListFlags
from rlsuite.envs.description import describe
from rlsuite.envs.files import is_world_file
from rlsuite.envs.registry import (
    WORLDS,
    gym_id,
    make_env,
    names_class,
    settings_of,
    spec_of,
    world_class,
)
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.settings import Settings, arguments_of
from rlsuite.terminal import columns, counted

Entry = dict[str, Any]
_SUPPLIED = ("observation_space", "action_space", "seed")  # to an agent, by `make_agent`


def listing(flags: ListFlags) -> None:
    if flags.name:
        kind, entry = _named(flags.name)
        rows = [("Setting", "Default", "")]
        for each in entry["settings"]:
            default = "unset" if each["default"] is None else str(each["default"])
            rows.append((each["name"], default, each["help"]))
        table = columns(rows, indent="") if rows[1:] else "It has no settings."
        return flags.report({"agents": [], "envs": [], kind: [entry]}, entry["help"], "", table)
    agents, lines = [_of_class(key, agent_class(key)) for key in (AUTO, *AGENTS)], []
    plugins = {key: point for key, point in installed().items() if key not in AGENTS}
    agents += [_entry(key, f"A plug-in: {point.value}", []) for key, point in plugins.items()]
    envs = [_of_class(key, world_class(key)) for key in WORLDS]
    for title, found in ("Agents (--agent)", agents), ("Worlds (--env)", envs):
        lines += [title, columns([(each["name"], each["summary"]) for each in found]), ""]
    lines.append("--env also takes any Gymnasium id, such as FrozenLake-v1 or CartPole-v1.")
    lines.append("For the settings of an agent, a world, an id or a file: rlsuite list NAME")
    flags.report({"agents": agents, "envs": envs}, *lines)


def _named(name: str) -> tuple[str, Entry]:
    """Whether it is among the "agents" or the "envs". Code may hold either."""
    if name in (AUTO, *AGENTS, *installed()):
        return "agents", _of_class(name, agent_class(name))
    if not (name in WORLDS or is_world_file(name) or spec_of(name) or is_plugin(name)):
        raise unknown(
            "agent or world", name, [AUTO, *AGENTS, *WORLDS, *gym.registry], "see `rlsuite list`"
        )
    try:
        return "agents", _of_class(name, agent_class(name))
    except RlsuiteError as error:
        as_agent = f" (and as an agent, {error})" * is_plugin(name)
    try:
        return "envs", _of_env(name)
    except RlsuiteError as error:
        raise RlsuiteError(f"{error}{as_agent}") from None


def _entry(name: str, text: str, settings: list[Entry]) -> Entry:
    return {"name": name, "summary": text.partition("\n")[0], "help": text, "settings": settings}


def _of_class(name: str, cls: Any) -> Entry:
    text = inspect.cleandoc(cls.__doc__ or f"The agent {cls.__name__}.")
    declared: Any = own if isinstance(own := getattr(cls, "Settings", None), type) else cls
    if not issubclass(declared, Settings):
        return _entry(name, text, arguments_of(declared, _SUPPLIED))
    for setting, mark in variants_of(declared).items():
        text += f"\n\nWith {setting}:\n{inspect.getdoc(mark.variant())}"
    return _entry(name, text, declared.describe())


def _of_env(name: str) -> Entry:
    name = next((key for key in WORLDS if gym_id(key) == name), name)
    if name in WORLDS:
        return _of_class(name, world_class(name))
    if is_world_file(name) or names_class(name):
        return _entry(name, f"The world in {name}.", settings_of(name))
    with contextlib.closing(make_env(name)) as env:
        limit, cls = describe(env).time_limit, type(env.unwrapped)
        facts = [
            ("Observations", " ".join(str(env.observation_space).split())),
            ("Actions", " ".join(str(env.action_space).split())),
            ("Time limit", counted(limit, "step") if limit else "none"),
        ]
        # Gymnasium's docstrings are whole pages of Markdown.
        text = (
            re.sub(r"(?m)^\s*#.*|\[(.*)\]\(http.*?\)", r"\1", cls.__doc__ or "")
            .strip()
            .partition("\n\n")[0]
        )
        about = " ".join(text.split()) or f"The environment {cls.__name__}."
        settings = settings_of(env.spec.id if env.spec else name)
    entry = _entry(name, about, settings)
    return entry | {"help": f"{textwrap.fill(about, 100)}\n\n{columns(facts, indent='')}"}
