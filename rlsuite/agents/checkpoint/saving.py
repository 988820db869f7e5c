"""Saves an agent, and loads it. A checkpoint is data: it never names code to import."""

import os
from pathlib import Path
from typing import Any

import gymnasium as gym

from rlsuite.agents.checkpoint import archive, migrations
from rlsuite.agents.registry import SAVED, agent_class, built_in, construct, name_of
from rlsuite.envs.description import describe as describe_world
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.jit import Struct
from rlsuite.origin import origin_of, spaces_of
from rlsuite.policies.support import LogSummary, kept_to_log, summary_of, unwrapped
from rlsuite.spaces.terms import Naming

FILE_NAME = "agent.npz"
_LOG_KEY = "_fitting"  # only an agent that was fitted to a log has this entry


def describe(agent: Any, env: gym.Env | None = None) -> dict[str, Any]:
    """All that is needed to build the agent again."""
    (observation_space, action_space), settings = spaces_of(agent, env), origin_of(agent).settings
    return {
        "name": name_of(unwrapped(agent)),
        "class": type(unwrapped(agent)).__name__,
        "observation_space": observation_space,
        "action_space": action_space,
        "settings": {key: value for key, value in settings.items() if not _is_code(value)},
        "supplied": [key for key, value in settings.items() if _is_code(value)],
        "sees_masks": origin_of(agent).sees_masks,
        "state": agent.state_dict(),
    } | log_entry(agent)


def log_entry(agent: object) -> dict[str, object]:
    summary = summary_of(agent)
    return {_LOG_KEY: summary.as_data()} if summary else {}


def log_summary_in(saved: dict[str, Any]) -> LogSummary | None:
    return LogSummary.from_data(saved[_LOG_KEY]) if _LOG_KEY in saved else None


def _is_code(value: object) -> bool:
    return callable(value) or isinstance(value, Struct)


def save(agent: object, path: str | os.PathLike[str]) -> None:
    archive.write(Path(path), {"agent": describe(agent)})


def locate(path: str | os.PathLike[str]) -> Path:
    """The checkpoint of a run folder, or the file itself."""
    return Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)


def load(path: str | os.PathLike[str], agent: type | str | None = None, **supplied: Any) -> Any:
    """Load an agent from a checkpoint or a run folder.

    Code is never stored. Pass a plug-in's class or file again as `agent`, and any setting that
    was a function by its name.
    """
    file = locate(path)
    return rebuild(file, archive.read(file), agent, supplied)


def rebuild(
    path: Path, data: dict[str, Any], given: type | str | None, supplied: dict[str, object]
) -> Any:
    try:
        saved = data["agent"]
        if saved is None:
            raise RlsuiteError("its agent had no state_dict and load_state_dict, so was not saved")
        for name in set(saved["supplied"]) - supplied.keys():
            raise RlsuiteError(f"its {name} was code, which is never stored; pass {name}= again")
        cls, spaces = _class(saved, given), (saved["observation_space"], saved["action_space"])
        settings = migrations.settings_in_checkpoint(cls, saved["settings"], data[migrations.KEY])
        agent = construct(cls, *spaces, 0, settings | supplied)
        agent.load_state_dict(saved["state"])
        if summary := log_summary_in(saved):
            agent = kept_to_log(agent, summary)
        origin_of(agent).sees_masks = saved.get("sees_masks", False)
    except RlsuiteError as error:
        raise RlsuiteError(f"{path}: {error}") from None
    except archive.MALFORMED as error:
        raise archive.damaged(path, error) from error
    return agent


def _class(saved: dict[str, Any], given: type | str | None) -> type:
    if given is not None:
        cls = agent_class(given)
        # A built-in agent goes by its name, since its class may be recorded as its variant's.
        is_named = saved["name"] in SAVED and built_in(saved["name"]) is cls
        if saved["class"] != cls.__name__ and not is_named:
            raise RlsuiteError(f"it holds a {saved['class']}, not a {cls.__name__}; pass that")
        return cls
    if saved["name"] is None:
        raise RlsuiteError(
            f"it holds the plug-in {saved['class']}, whose code is never stored; "
            "name it again with --agent (in Python, agent=)"
        )
    if saved["name"] not in SAVED:
        raise unknown("agent", saved["name"], SAVED, "a newer rlsuite may have it")
    return built_in(saved["name"])


def check_world(source: object, agent: object, env: gym.Env) -> None:
    """Refuse an agent whose spaces are not the environment's."""
    spaces = spaces_of(agent, env)
    if spaces != (env.observation_space, env.action_space):
        raise RlsuiteError(
            f"{source} was made for {spaces[0]} and {spaces[1]}, but this environment has "
            f"{env.observation_space} and {env.action_space}; use the world it was made for"
        )
    summary = summary_of(agent)
    if summary and not all(map(Naming.agrees_with, summary.terms, describe_world(env).names)):
        raise RlsuiteError(
            f"{source} numbers the names in its log otherwise than this environment does; fit it "
            "again with --env (in Python, env=)"
        )
