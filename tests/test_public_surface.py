"""What users' programs rely on. Lines join public_surface.txt on purpose, and never leave it."""

import dataclasses
import inspect
import re
from pathlib import Path

import typer

import rlsuite
from rlsuite.agents.registry import AGENTS, agent_class
from rlsuite.cli import app
from rlsuite.envs.registry import WORLDS, gym_id, world_class
from rlsuite.runs.api import EpisodeReport
from rlsuite.runs.config import RunConfig

PROMISED = Path(__file__).with_name("public_surface.txt")
# Of a class's attributes, those that the manual names are public.
MANUAL = "".join(
    (PROMISED.parents[1] / "docs" / f"{page}.md").read_text("utf-8")
    for page in ("reference", "own-problem", "experiments", "logs", "hidden-state")
)
AGENT_METHODS = "act observe end_episode predict action_probabilities save state_dict"
AGENT_METHODS += " load_state_dict values q_values model row_of observation_of"
# What a plug-in may override, call or read, by the first base class that has it.
HOOKS = {
    "Agent": "Settings setup settings gamma rng steps episodes observation_space action_space"
    " scored_as_followed",
    "ActiveAgent": "choose learn finish action_values policy rate q_values n_states n_actions legal"
    " visits state_visits exploration",
    "SteppingAgent": "step_size expected_value q alpha",
    "Exploration": "choose weigh optimistic_value",
}
JSON_COMMANDS = [
    "train --episodes 50 --out run",
    "eval run --episodes 1",
    "solve",
    "solve --steps 100 --gamma 0.5",
    "solve --env tiger",
    "train --env tiger --steps 10",
    "list q",
    "check q",
    "collect --env grid4x3 --steps 50 --out steps.csv",
    "fit steps.csv --agent q --env grid4x3",
    "eval run --data steps.csv",
    "distill run --samples 20 --episodes 1",
    "compare --agents q,vi --env grid4x3 --seeds 2 --episodes 20 --workers 1",
    "tune --agent q --env grid4x3 --search alpha=0.1..0.5 --trials 1 --seeds 2 --confirm-seeds 2"
    " --episodes 20 --workers 1",
]


def arguments(name, function):
    """With their places, since a caller may give them by position."""
    yield name
    if inspect.isfunction(function) or inspect.ismethod(function):
        given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
        for i, p in enumerate(given):
            place = f" at {i}" if p.kind is p.POSITIONAL_OR_KEYWORD else ""
            required = " required" * (p.default is p.empty and "VAR" not in p.kind.name)
            yield f"{name}({p.name}){place}{required}"


def members(cls):
    fields = [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    for name in {*fields, *vars(cls)}:
        if not name.startswith("_") and re.search(rf"[`.]{name}\b", MANUAL):
            yield from arguments(f"{cls.__name__}.{name}", getattr(cls, name, None))


def python_names():
    for module in rlsuite, rlsuite.agents:
        for name in module.__all__:
            yield from arguments(f"{module.__name__}.{name}", getattr(module, name))
    env = rlsuite.make_env("grid4x3")
    mdp, agent = rlsuite.MDP.from_env(env), rlsuite.make_agent("q", env)
    results = rlsuite.solve(mdp), rlsuite.score(agent, mdp), rlsuite.train(agent, env, episodes=1)
    results += (rlsuite.compare(["q"], ["grid4x3"], seeds=2, episodes=20, workers=1),)
    own, inherited = members(type(rlsuite.MDP.estimate(env, steps=10))), {*members(rlsuite.MDP)}
    yield from (name for name in own if name.removeprefix("Estimated") not in inherited)
    log = rlsuite.collect(env, steps=10)
    results += (log, rlsuite.estimate_value(agent, log))
    tiger = rlsuite.POMDP.from_env(rlsuite.make_env("tiger"))
    results += (tiger, rlsuite.solve(tiger), rlsuite.score([0, 0, 0], tiger))
    for cls in rlsuite.MDP, EpisodeReport, *map(type, results):
        yield from members(cls)
    for name in AGENT_METHODS.split():
        yield from arguments(f"Agent.{name}", getattr(rlsuite.agents.ADP, name))


def hooks():
    agent = rlsuite.make_agent("q", rlsuite.make_env("grid4x3"))
    for base, names in HOOKS.items():
        cls = getattr(rlsuite.agents, base)
        example = agent.exploration if base == "Exploration" else agent
        assert isinstance(example, cls)
        for name in names.split():
            assert hasattr(example, name)
            yield from arguments(f"hook {base}.{name}", getattr(cls, name, None))


def settings():
    yield from (f"config {key}" for key in RunConfig.model_fields)
    for name in AGENTS:
        yield f"agent {name}"
        yield from (f"agent {name} {key}" for key in agent_class(name).Settings.model_fields)
    for name in WORLDS:
        yield f"world {name} {gym_id(name)}"
        yield from (f"world {name} {key}" for key in world_class(name).model_fields)


def flags():
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"rlsuite {name} {flag}" for param in command.params for flag in param.opts)


def keys(prefix, value):
    if isinstance(value, list) and value:
        yield from keys(prefix, value[0])
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield f"{prefix}.{key}"
            yield from keys(f"{prefix}.{key}", inner)


def test_nothing_public_disappears_or_appears_by_accident(cli, tmp_path):
    now = {*python_names(), *hooks(), *settings(), *flags()}
    for command in JSON_COMMANDS:
        now.update(keys(f"json {command.split()[0]}", cli(command, "--json").json))
    (tmp_path / PROMISED.name).write_text("".join(f"{line}\n" for line in sorted(now)))
    promised = set(PROMISED.read_text("utf-8").splitlines())
    assert sorted(promised - now) == [], "these would break users' programs"
    assert sorted(now - promised) == [], f"to promise these for good, copy the list in {tmp_path}"
