"""The options that several commands share, and what their text means."""

import ast
import re
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import gymnasium as gym
from typer import Context, Option

from rlsuite.errors import RlsuiteError

if TYPE_CHECKING:
    from rlsuite.runs.folder import Player

ENV_HELP = "A built-in world, a world file, or any Gymnasium id."
AGENT_HELP = "A built-in agent, FILE.py, module:Class, or an installed plug-in."
LOG_HELP = "A log: .csv, .tsv, .xlsx, .parquet, .npz, .hdf5 or a Minari folder."

Json = Annotated[bool, Option("--json", help="Print one JSON object on stdout.")]
Gamma = Annotated[float | None, Option(help="The discount.  [default: the world's own, or 0.99]")]
Criterion = Annotated[
    str | None,
    Option(
        help="discounted, or average for the reward per step.  "
        "[default: discounted, unless an agent learns the average]"
    ),
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting of the agent; repeat for more."),
]
EnvSet = Annotated[
    list[str] | None,
    Option("--env-set", metavar="KEY=VALUE", help="A setting of the environment; repeat for more."),
]
Wrapper = Annotated[
    list[str] | None,
    Option(
        metavar="NAME:KEY=VALUE,...",
        help="One of gymnasium.wrappers, or module:Class, and any settings; repeat for more.",
    ),
]
RunWrapper = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A wrapper of the run, if it comes from a module."),
]
RunAgent = Annotated[str | None, Option(help="The run's plug-in agent, if it has one.")]
RunEnv = Annotated[str | None, Option(help="The run's environment, if it comes from a module.")]
Force = Annotated[bool, Option("--force", help="Replace FILE if it exists.")]
Cap = Annotated[
    int | None, Option(help="Truncate episodes.  [default: the world's limit, or 10000]")
]
Memory = Annotated[
    int | None,
    Option(metavar="K", help="A tabular agent's state is its last K observations and actions."),
]
Discretize = Annotated[
    str | None,
    Option(metavar="CELLS", help="For a tabular agent on a Box: grid:10, kmeans:200, gmm:50."),
]
Masks = Annotated[
    bool, Option("--masks", help="Obey the action masks of another library's environment.")
]

# Those that settle what a log leaves open.
Column = Annotated[
    list[str] | None,
    Option(
        metavar="ROLE=HEADING,...",
        help="The log's columns for state, next_state, action, reward, cost, terminated, "
        "truncated, episode, step, propensity or next_mask; repeat for more. ROLE= means none.",
    ),
]
Dates = Annotated[
    str | None,
    Option(
        metavar="ORDER", help="For dates such as 01/02/25: day-first, month-first or year-first."
    ),
]
Ends = Annotated[
    str | None,
    Option(
        metavar="HOW",
        help="For episodes that just stop: terminated, truncated, or censored for terminated "
        "except at the log's last time.",
    ),
]
Autoreset = Annotated[
    str | None,
    Option(
        metavar="MODE",
        help="For a vector environment's log: next-step if it has dummy steps, same-step or "
        "disabled.",
    ),
]


def tables(context: Context, *settings: str) -> dict[str, Any]:
    """What --set, --env-set and --wrapper give. The flags named in `settings` win over --set."""
    flags = context.params
    named = {key: flags[key] for key in settings if flags[key] is not None}
    return {
        "settings": assignments("--set", flags["agent_set"]) | named,
        "env_settings": assignments("--env-set", flags["env_set"]),
        "wrappers": wrappers(flags["wrapper"]),
    }


def config_keys(context: Context, *settings: str) -> dict[str, Any]:
    """A flag with the name of one of a run's config's keys gives that key, if it was typed."""
    from rlsuite.runs.config import RunConfig

    flags = {key: value for key, value in context.params.items() if key in RunConfig.model_fields}
    return flags | {"masks": flags.get("masks") or None} | tables(context, *settings)


def environment(
    name: str, env_set: list[str] | None, wrapper: list[str] | None = None, draws: bool = False
) -> gym.Env:
    """The one that --env, --env-set and --wrapper describe."""
    from rlsuite.envs.wrapping import wrapped
    from rlsuite.runs.config import RunConfig

    config = RunConfig(env=name, env_settings=assignments("--env-set", env_set))
    return wrapped(config.make_env(draws=draws), wrappers(wrapper))


def player(
    run: Path, agent: str | None, env: str | None, wrapper: list[str] | None, draws: bool = False
) -> "Player":
    """That of a run, whose code --agent, --env and --wrapper may name."""
    from rlsuite.runs.folder import SavedRun

    return SavedRun(run).player(agent, env, wrappers(wrapper), draws)


def assignments(flag: str, given: list[str] | None) -> dict[str, Any]:
    settings = {}
    for text in given or []:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals and value):
            raise RlsuiteError(f"{flag} {text!r} is not KEY=VALUE; write it like {flag} gamma=0.9")
        settings[key.replace("-", "_")] = _value(value)
    return settings


def columns(given: list[str] | None) -> dict[str, list[str]]:
    """The headings for each role. A role that is given twice has those of both."""
    found: dict[str, list[str]] = {}
    for text in given or []:
        role, equals, headings = text.partition("=")
        if not equals:
            raise RlsuiteError(f"--column {text!r} is not ROLE=HEADING; write it like state=x,y")
        found.setdefault(role.strip(), []).extend(map(str.strip, headings.split(",")))
    return found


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


_SETTING = r"\s*[\w-]+\s*="


def split(text: str) -> list[str]:
    """Split at the commas outside brackets and quotes, so that a formula stays whole."""
    pieces, depth = [""], 0
    for token in re.findall(r"""(?<!\w)"[^"]*"|(?<!\w)'[^']*'|.""", text, re.DOTALL):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += token
    return [piece.strip() for piece in pieces if piece.strip()]


def _name_and_settings(flag: str, text: str) -> dict[str, Any]:
    """The settings start at the first colon before a KEY=, so `module:Class` is still a name."""
    name, *rest = re.split(f":(?={_SETTING})", text, maxsplit=1)
    return {"name": name.strip(), "settings": assignments(flag, split(rest[0]) if rest else [])}


def wrappers(given: list[str] | None) -> list[dict[str, Any]] | None:
    return [_name_and_settings("--wrapper", text) for text in given or []] or None


def grid(flag: str, given: list[str] | None) -> dict[str, list[Any]]:
    """Each KEY=A,B,C as a key and its values."""
    found = {}
    for text in given or []:
        (key,) = assignments(flag, [text])
        values = split(text.partition("=")[2])
        found[key] = [assignments(flag, [f"{key}={each}"])[key] for each in values]
    return found


def entry(flag: str, text: str) -> dict[str, Any]:
    found = _name_and_settings(flag, text)
    return found | {"label": str(found["settings"].pop("label", ""))}


def entries(flag: str, text: str) -> list[dict[str, Any]]:
    """A list such as q:alpha=0.1,epsilon=0.2,sarsa, where a setting is for the name before it."""
    texts: list[str] = []
    for piece in split(text):
        if texts and re.match(_SETTING, piece):
            texts[-1] += f",{piece}" if re.search(f":{_SETTING}", texts[-1]) else f":{piece}"
        else:
            texts.append(piece)
    return [entry(flag, each) for each in texts]
