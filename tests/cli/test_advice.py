"""What a message tells the user to do exists, and works when it is followed to the letter."""

import ast
import functools
import inspect
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import rlsuite
from rlsuite.agents.registry import AGENTS, agent_class, setting_names
from rlsuite.cli import app
from rlsuite.envs.registry import WORLDS, world_class

ROOT = Path(__file__).parents[2]
COMMANDS = {
    name: {flag for each in command.params for flag in each.opts}
    for name, command in typer.main.get_command(app).commands.items()
}
FLAGS = {"--help", "--version"}.union(*COMMANDS.values())


def texts_in(node):
    """Each string but the docstrings, with an X for what is formatted into it."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(x.value if isinstance(x, ast.Constant) else "X" for x in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child)


@functools.cache
def sources():
    return [ast.parse(path.read_text("utf-8")) for path in ROOT.glob("rlsuite/**/*.py")]


@functools.cache
def sentences():
    """Code that rlsuite writes has several lines, and a message has one."""
    texts = (text.strip() for tree in sources() for text in texts_in(tree))
    return "\n".join(text for text in texts if " " in text and "\n" not in text)


def mentioned(pattern):
    found = set(re.findall(pattern, sentences()))
    assert found, "the pattern is out of date"
    return found


def test_every_flag_that_a_message_names_exists():
    assert mentioned(r"(?<![\w-])--[a-z][a-z-]+") - FLAGS == set()
    typed = mentioned(rf"\b({'|'.join(COMMANDS)})((?: --[a-z-]+(?: [^\s,;]+)?)+)")
    pairs = {(name, flag) for name, flags in typed for flag in re.findall("--[a-z-]+", flags)}
    assert {(name, flag) for name, flag in pairs if flag not in COMMANDS[name]} == set()


def test_every_command_agent_and_function_that_a_message_names_exists():
    assert mentioned(r"(?:`|: )rlsuite ([a-z]+)") - COMMANDS.keys() == set()
    agents = {x for names in mentioned(r"--agents? ([a-z][\w,-]*)") for x in names.split(",")}
    assert agents - {"", "auto", *AGENTS} == set()
    for name in mentioned(r"\b(?:rlsuite|MDP|POMDP|Dataset)(?:\.[A-Za-z_]+)+"):
        assert functools.reduce(getattr, name.removeprefix("rlsuite.").split("."), rlsuite), name


def test_every_setting_that_a_message_names_exists():
    public = [getattr(rlsuite, name) for name in rlsuite.__all__]
    public += [rlsuite.Dataset.read, rlsuite.MDP.estimate]
    known = {
        key for f in filter(inspect.isroutine, public) for key in inspect.signature(f).parameters
    }
    known |= {key for name in AGENTS for key in setting_names(agent_class(name))}
    known |= {key for name in WORLDS for key in world_class(name).model_fields}
    known |= {"metrics", "axes", "start", "goal"}  # those of world files
    after = "--set|--env-set|--search|[Pp]ython,|read's|as in|as|set|use|pass|and"
    assert mentioned(rf"(?:{after}) ([a-z_]+)=") - known == set()


CLASS = """
import gymnasium as gym
class World(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def __init__(self{}): pass
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return 0, {{}}
    def step(self, a):
        self.t += 1
        return {}
"""
FILES = {
    "shop.csv": "# gamma = 0.5\n# metrics = lost\nstate,action,next_state,probability,reward,lost\n"
    "s,wait,s,1,0,0\ns,sell,s,1,1,1\n",
    "timed.py": CLASS.format("", "a, a, False, self.t >= 5, {}"),
    "sized.py": CLASS.format(", size", "a, a, True, False, {}"),
    "opaque.py": CLASS.format("", "a, int(self.np_random.bytes(1)[0] > 9), True, False, {}"),
    "masked.py": CLASS.format("", "0, 1 / int(not a), True, False, {}").replace(
        "return 0, {}", "return 0, {'action_mask': [1, 0]}"
    ),
    "city.map": "type octile\nheight 2\nwidth 2\nmap\n..\n..\n",
    "table.csv": "state,action,next_state,probability,reward,wear\na,x,a,1,1,2\n",
    "log.csv": "s,a,r,sp,done\n" + "0,0,0,1,0\n1,1,1,2,1\n0,1,0.5,2,1\n" * 12,
    "barren.csv": "s,a,r,sp,done\n" + "0,0,0,1,0\n1,1,0,0,1\n" * 12,
    "smooth.csv": "s,a,r,sp,done\n" + "".join(f"0.{i},0,1,0.{i + 1},0\n" for i in range(1, 9)),
}
# What a user would put for each placeholder.
VALUES = {"DIR": "plan", "LOG": "log.csv", "N": "200", "VALUE": "2", "HEADING": "wear"}
VALUES |= {
    "FILE.png": "a.png",
    "FILE.csv": "table.csv",
    "start=[row,column]": "start=[0,0]",
    "[row,column]": "[1,1]",
}
TRAINED = "train --episodes 2 --out run && "
CLASS_TRAINED = "train --env timed.py --episodes 2 --out run && "
BRIEF = "--episodes 2 --seeds 1"

# Commands, of which the last gives advice; where its message has that; and what the retry prints.
CASES = [
    ("solve --env shop.csv --vary lost=1,2", r"add (.*) or", "lost_limit"),
    ("solve --env shop.csv --vary lost=1,2", r"or (--.*)", "lost_limit"),
    ("solve --env shop.csv --gamma 1", r"with (.*) \(", "Gain 1.0"),
    ("solve --env shop.csv --gamma 1 --at-most lost=1", r"with (.*) \(", "Gain 1.0"),
    ("train --env shop.csv --gamma 1 --steps 9", r"with (.*) \(", "optimal 1,"),
    ("solve --env shop.csv --at-most lost=1 --plot a.png", r"replace it with (.*)", "policy.png"),
    ("solve --steps 200 --plot a.png", r"replace it with (.*)", "policy.png"),
    ("solve --env shop.csv --at-most lost=1 --record a.gif", r"replace it with (.*)", "finished"),
    ("solve --criterion average --record a.gif", r"replace it with (.*)", "finished"),
    ("solve --env shop.csv --criterion average --vary gamma=0.9", r"(drop .*)", "Optimal value"),
    ("solve --criterion average --gamma 0.5", r"(drop .*)", "gain"),
    ("solve --horizon 0 --plot a.png", r"(drop .*)", "0 steps"),
    ("solve --env timed.py --gamma 1", r"add (.*)", "value 5.0"),
    ("solve --env timed.py", r"use (solve .*)\.", "5 steps to go"),
    ("solve --seed 1", r"add (.*), or for", "is an estimate"),
    ("solve --env opaque.py", r"with (solve .*) \(", "is an estimate"),
    ("solve --env tiger --q-values", r"add (.*)", "open-left"),
    ("solve --env tiger --method pi", r"add (.*) \(", "value 200"),
    ("solve --env tiger --method qmdp", r"add (.*)\.", "Saved in plan"),
    ("plot --env tiger", r"with (solve .*)", "alpha vectors"),
    ("solve --env sized.py", r"add (.*) \(", "value 1.0"),
    ("solve --env city.map", r"add (.*) \(", "Start value"),
    ("solve --env table.csv --at-most wear=1000", r"which (.*) names", "at most 1000"),
    ("fit table.csv", r"`(.*)`", "Start value"),
    ("fit table.csv", r"first, add (.*) \(", "Learned from 1 step"),
    ("fit barren.csv", r"anyway with (.*) \(", "Learned from 24 steps"),
    ("fit log.csv", r"use (--holdout .*), or", "Estimated value"),
    ("fit log.csv --agent adp", r"that with (.*) \(", "Saved in"),
    ("fit log.csv --agent adp", r"or use (.*)", "Saved in"),
    ("fit log.csv --agent es", r"use (.*)", "Saved in"),
    ("fit log.csv --agent td", r"log with (.*) \(", "Saved in"),
    ("fit log.csv --agent td --set policy=optimal", r"add (--env)", "Saved in"),
    ("fit log.csv --env-set gamma=0.9", r"add (--env)", "gamma = 0.9"),
    ("fit smooth.csv --agent q", r"(--discretize \S+)", "1 cluster"),
    ("fit log.csv --out run && eval run", r"with (eval .*), or", "Estimated value"),
    ("fit log.csv --out run && train --config run/config.toml --steps 5", "(--env)", "5 steps"),
    ("check --env grid4x3 --set slip=0", r"(drop .*), or", "fails no check"),
    ("collect --env grid4x3 --steps 9 --out log.csv", r"add (.*)", "Wrote 9 steps"),
    ("train --set temperature=2 --episodes 2", r"(set \S+) to", "Policy value"),
    ("train --wrapper TimeLimit --episodes 2", r"it as (.*)", "4 steps"),
    ("train --agent plain_q.py --engine compiled --episodes 2", r"use (engine .*)", "2 episodes"),
    ("compare --agents q --env sized.py " + BRIEF, r"add (.*) \(", "start value 1"),
    ("compare " + BRIEF, r"as in (.*)", "sarsa"),
    (TRAINED + "train --out run", r"continue it with (.*)", "2 episodes"),
    (TRAINED + "eval run --episodes 1 --plot a.png", r"add (.*)", "CVaR"),
    (TRAINED + "eval run --episodes 1 --gamma 0.5", r"or (--horizon .*)", "gamma = 0.5"),
    (TRAINED + "eval run --method fqe", r"add (.*)", "Estimated value"),
    (TRAINED + "eval run --episodes 1 --env cliff", r"(drop .*)", "optimal 0.705"),
    (CLASS_TRAINED + "eval run --episodes 1", r"add (.*)\.", "mean return"),
]


def followed(words, message, advice):
    """The commands that do as `advice` says, after `words` gave `message`."""
    for placeholder, value in VALUES.items():
        advice = re.sub(rf"(?<!\w){re.escape(placeholder)}(?!\w)", value, advice)
    advice, *later = advice.split(", then: rlsuite ")
    first, *rest = given = shlex.split(advice)
    if first == "drop" or "replace it with" in message:
        at = words.index(re.search(r"drop (--[\w-]+)", message)[1])
        words, given = words[:at] + words[at + 2 :], [] if first == "drop" else given
    if first == "rlsuite" or "--resume" in rest:  # it is a whole command
        words, given = [], rest if first == "rlsuite" else given
    elif first in COMMANDS:
        words, given = [first, *words[1:]], rest
    elif first in ("set", "engine"):
        given = [f"--{first}", *rest]
    elif "--wrapper" in words:
        words, given = [advice if word == "TimeLimit" else word for word in words], []
    return [words + given + ["grid4x3"] * (advice == "--env"), *map(shlex.split, later)]


@pytest.fixture
def files(cli):
    for name, text in FILES.items():
        Path(name).write_text(text)
    shutil.copy(ROOT / "agents/plain_q.py", ".")


@pytest.fixture
def as_user(cli, files, nothing_compiles, unrendered, monkeypatch):
    monkeypatch.setattr("rlsuite.envs.description.SAMPLED_STEPS", 50)
    monkeypatch.setattr("rlsuite.planning.solving.SECONDS", 0.05)
    monkeypatch.setattr("rlsuite.viewer.run.play_back", played_unseen)
    return cli


def played_unseen(agent, env, config, *_):
    return rlsuite.train(rlsuite.agents.Follower(agent), env, episodes=1)


@pytest.mark.filterwarnings("ignore:.*'wear' is not read")
@pytest.mark.parametrize(("commands", "where", "outcome"), CASES)
def test_advice_works_when_it_is_followed(commands, where, outcome, as_user):
    *earlier, last = commands.split(" && ")
    for command in earlier:
        assert as_user(command).status == 0
    first = as_user(last)
    message = first.err.splitlines()[-1] if first.status else first.err + first.out
    advice = re.search(where, message)
    assert advice, message
    for words in followed(last.split(), message, advice[1]):
        result = as_user("", *words)
        assert result.status == 0, f"after {message!r}, {shlex.join(words)} gave {result.err!r}"
    assert outcome in result.out
    assert advice[0] not in (result.out + result.err).partition("This run has not worked")[0]


def test_a_config_gives_a_missing_setting_where_the_message_says(as_user):
    config = 'agent = "random"\nenv = "sized.py"\nepisodes = 1\n'
    Path("sized.toml").write_text(config)
    command = "run sized.toml --trust sized.py --seeds 1"
    key, table = re.search(r"setting (\w+);.* under (\S+)\)", as_user(command).error).groups()
    Path("sized.toml").write_text(f"{config}{table}\n{key} = 2\n")
    assert "optimal start value 1" in as_user(command).out


def test_no_other_engine_is_advised_where_masks_are_the_cure(cli, files):
    assert cli("train --env masked.py --engine compiled").error.endswith("so add --masks")


def test_two_limits_become_two_cases(as_user):
    command = "solve --env shop.csv --json --at-most lost=1"
    advice = re.search("add (.*)", as_user(command, "--at-most", "lost=2").error)[1]
    cases = as_user(command, *shlex.split(advice)).json["vary"]
    assert [case["optimal_value"] for case in cases] == pytest.approx([1, 2])


@pytest.mark.parametrize(
    ("command", "futile"),
    [
        ("solve --env timed.py --gamma 1 --method iv", "--horizon"),
        ("solve --env timed.py --gamma 1 --steps 50", "--horizon"),
        ("solve --env tiger --underlying-mdp --plot a.png", "--out"),
        ("solve --env bandit --horizon 2 --plot a.png", "--horizon"),
        ("solve --env CartPole-v1", "--steps"),
        ("fit smooth.csv", "--holdout"),
        ("fit barren.csv --caution 0", "--holdout"),
        ("fit log.csv --out run && train --resume run", "--env"),
    ],
)
def test_advice_that_could_not_work_is_not_given(command, futile, as_user):
    *_, result = map(as_user, command.split(" && "))
    assert result.status or "No estimate" in result.out
    assert futile not in result.out + result.err


def test_the_advice_to_discretize_suits_each_command_that_makes_an_agent():
    takes_agent = {name for name, flags in COMMANDS.items() if {"--set", "--env-set"} <= flags}
    assert {name for name in takes_agent if "--discretize" not in COMMANDS[name]} == set()


def test_a_pomdp_is_suggested_only_for_a_world_that_has_one(grid):
    with pytest.raises(rlsuite.RlsuiteError, match=r"drop it$"):
        rlsuite.solve(rlsuite.MDP.from_env(grid), "qmdp")
    with pytest.raises(rlsuite.RlsuiteError, match="or solve rlsuite") as refusal:
        rlsuite.solve(rlsuite.MDP.from_env(env := rlsuite.make_env("tiger")), "qmdp")
    model = eval(str(refusal.value).partition("or solve ")[2], {"rlsuite": rlsuite, "env": env})
    assert rlsuite.solve(model, "qmdp").upper_bound == pytest.approx(189)


@pytest.mark.parametrize("command", ["train", "solve", "solve --steps 9"])
def test_a_grid_is_advised_where_clusters_would_miss_the_goal(cli, command):
    assert "--discretize grid:20" in cli(f"{command} --env MountainCar-v0").error
