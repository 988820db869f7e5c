"""What users' programs rely on. A line leaves public_surface.txt only with a changelog entry."""

import inspect
import re
from pathlib import Path

import pytest
import typer

import rlsuite
from rlsuite.agents.registry import AGENTS, agent_class
from rlsuite.cli import app
from rlsuite.envs.registry import WORLDS, gym_id, world_class
from rlsuite.runs.config import RunConfig

PROMISED = Path(__file__).with_name("public_surface.txt")
MANUAL = "".join(page.read_text("utf-8") for page in PROMISED.parents[1].glob("docs/*.md"))
_MODEL = "n_states n_actions gamma start legal expected_reward ending transitions states actions"
_MODEL += " name_of_state name_of_action with_gamma cut_mass from_env"
# Those that the manual shows.
MEMBERS = {
    "ADP": "act observe end_episode predict action_probabilities save state_dict load_state_dict"
    " values q_values model row_of observation_of",
    "Comparison": "failures out pairs summary",
    "Dataset": "actions assumptions read states terminated write episodes",
    "EpisodeReport": "agent episode episode_return length steps",
    "Estimate": "value low high logged_value unsupported effective_sample_size episodes method"
    " gamma notes",
    "EstimatedMDP": "agent coverage visits",
    "History": "agent engine episodes evaluations lengths mean_return returns run_dir seconds"
    " steps",
    "MDP": f"{_MODEL} estimate from_arrays from_function from_outcomes metrics with_metrics",
    "POMDP": f"{_MODEL} from_mdp mdp emissions n_observations observation_names update",
    "Score": "policy_value optimal_value policy_loss upper_bound low high is_exact metrics"
    " occupancy returns quantile cvar plot",
    "Solution": "values q_values policy policies start_value upper_bound error_bound iterations"
    " deltas stopped_by gain bias horizon alpha_vectors actions action value predict to_frame"
    " agent metrics probabilities prices",
    "Tree": "predict depth rules policy_value optimal_value policy_loss metrics broken plot",
}
# What a plug-in may override, call or read, by the first base class that has it.
HOOKS = {
    "Agent": "Settings setup settings gamma rng steps episodes observation_space action_space"
    " scored_as_followed",
    "ActiveAgent": "choose learn finish action_values policy rate q_values n_states n_actions legal"
    " visits state_visits exploration",
    "SteppingAgent": "step_size expected_value greedy_value q alpha",
    "Exploration": "choose weigh optimistic_value",
}
JSON_COMMANDS = [
    "train --episodes 50 --out run",
    "eval run --episodes 1",
    "solve",
    "solve --steps 100 --gamma 0.5",
    "solve --env tiger",
    "solve --env forest --horizon 3 --tree 1 --vary fire=0.2",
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


def members(example):
    cls = type(example)
    for name in MEMBERS[cls.__name__].split():
        assert name in dir(example)
        assert re.search(rf"[`.]{name}\b", MANUAL), name
        yield from arguments(f"{cls.__name__}.{name}", getattr(cls, name, None))


def python_names():
    for module in rlsuite, rlsuite.agents:
        for name in module.__all__:
            yield from arguments(f"{module.__name__}.{name}", getattr(module, name))
    env = rlsuite.make_env("grid4x3")
    mdp, agent = rlsuite.MDP.from_env(env), rlsuite.make_agent("adp", env)
    log = rlsuite.collect(env, steps=10)
    examples = [mdp, agent, log, rlsuite.solve(mdp), rlsuite.score(agent, mdp)]
    examples.append(rlsuite.train(agent, env, episodes=1, callback=examples.append))
    examples.append(rlsuite.compare(["q"], ["grid4x3"], seeds=2, episodes=20, workers=1))
    examples += [rlsuite.MDP.estimate(env, steps=10), rlsuite.estimate_value(agent, log)]
    examples.append(rlsuite.POMDP.from_env(rlsuite.make_env("tiger")))
    examples.append(rlsuite.simplify(agent, mdp, depth=0))
    assert {type(example).__name__ for example in examples} == MEMBERS.keys()
    for example in examples:
        yield from members(example)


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


@pytest.mark.usefixtures("unrendered")
def test_nothing_public_disappears_or_appears_by_accident(cli, tmp_path):
    now = {*python_names(), *hooks(), *settings(), *flags()}
    for command in JSON_COMMANDS:
        now.update(keys(f"json {command.split()[0]}", cli(command, "--json").json))
    (tmp_path / PROMISED.name).write_text("".join(f"{line}\n" for line in sorted(now)))
    promised = set(PROMISED.read_text("utf-8").splitlines())
    assert sorted(promised - now) == [], "these would break users' programs"
    assert sorted(now - promised) == [], f"to promise these for good, copy the list in {tmp_path}"
