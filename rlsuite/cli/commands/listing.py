import inspect
from typing import Annotated, Any

from typer import Argument

from rlsuite.cli import options


def listing(
    name: Annotated[str | None, Argument(help="An agent or a world, to see its settings.")] = None,
    as_json: options.Json = False,
) -> None:
    """List the agents and worlds, or the settings of one."""
    from rlsuite.agents import plugins
    from rlsuite.agents.registry import AGENTS, agent_class
    from rlsuite.cli.output import as_json_text
    from rlsuite.envs.registry import WORLDS, world_class
    from rlsuite.errors import unknown
    from rlsuite.terminal import columns

    found = {
        "agents": [_entry(key, agent_class(key)) for key in AGENTS if name in (None, key)],
        "envs": [_entry(key, world_class(key)) for key in WORLDS if name in (None, key)],
    }
    found["agents"] += [
        {"name": key, "summary": f"A plug-in: {point.value}", "help": point.value, "settings": []}
        for key, point in plugins.installed().items()
        if name in (None, key) and key not in AGENTS
    ]
    entries = found["agents"] + found["envs"]
    if not entries:
        raise unknown("agent or world", str(name), [*AGENTS, *WORLDS], "see `rlsuite list`")
    if as_json:
        print(as_json_text(found))
    elif name:
        rows = [(s["name"], _shown(s["default"]), s["help"]) for s in entries[0]["settings"]]
        print(f"{entries[0]['help']}\n\n{columns([('Setting', 'Default', ''), *rows], indent='')}")
    else:
        for title, key in ("Agents (--agent)", "agents"), ("Worlds (--env)", "envs"):
            print(f"{title}\n{columns([(e['name'], e['summary']) for e in found[key]])}\n")
        print("--env also takes any Gymnasium id, such as FrozenLake-v1 or CartPole-v1.")
        print("For the settings of an agent or a world: rlsuite list NAME")


def _entry(name: str, cls: Any) -> dict[str, Any]:
    from rlsuite.agents.forms import forms_of

    text = inspect.getdoc(cls) or ""
    for setting, form in forms_of(cls):
        text += f"\n\nWith {setting}:\n{inspect.getdoc(form.cls)}"
    settings = getattr(cls, "Settings", cls).describe()
    return {"name": name, "summary": text.partition("\n")[0], "help": text, "settings": settings}


def _shown(default: Any) -> str:
    return "unset" if default is None else str(default)
