"""The options that several commands share, and how KEY=VALUE is read."""

import ast
import tomllib
from typing import Annotated, Any

from typer import Option

from rlsuite.errors import RlsuiteError

ENV_HELP = "A built-in world, a world file, or any Gymnasium id."
AGENT_HELP = "A built-in agent, FILE.py, module:Class, or an installed plug-in."

Json = Annotated[bool, Option("--json", help="Print one JSON object on stdout.")]
Gamma = Annotated[float | None, Option(help="The discount.  [default: the world's own, or 0.99]")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting of the agent; repeat for more."),
]
EnvSet = Annotated[
    list[str] | None,
    Option("--env-set", metavar="KEY=VALUE", help="A setting of the environment; repeat for more."),
]
RunAgent = Annotated[str | None, Option(help="The run's plug-in agent, if it has one.")]
RunEnv = Annotated[str | None, Option(help="The run's environment, if it is a module's.")]


def agent_settings(given: list[str] | None, **flags: Any) -> dict[str, Any]:
    """Those of --set, under any that were given by a flag of their own, such as --gamma."""
    named = {key: value for key, value in flags.items() if value is not None}
    return assignments("--set", given) | named


def assignments(flag: str, given: list[str] | None) -> dict[str, Any]:
    settings = {}
    for text in given or []:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals and value):
            raise RlsuiteError(f"{flag} {text!r} is not KEY=VALUE; write it like {flag} gamma=0.9")
        settings[key.replace("-", "_")] = _value(value)
    return settings


def _value(text: str) -> Any:
    """A number, flag, list or None as TOML or Python writes it; anything else is text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        pass
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text
