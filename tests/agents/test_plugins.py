import dataclasses
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

import rlsuite
from rlsuite import RlsuiteError
from tests.helpers import TAXI, same, trained

EXAMPLES = Path(__file__).parents[2] / "agents"
PLAIN = (EXAMPLES / "plain_q.py").read_text()

MINIMAL = """
class Upward:
    def __init__(self, observation_space, action_space, *, seed):
        pass

    def act(self, obs):
        return 0

    def observe(self, obs, action, reward, next_obs, terminated, truncated):
        pass
"""


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.py")), ids=lambda file: file.name)
def test_each_example_keeps_the_contract_learns_and_resumes(file, cli):
    assert cli("check --json", file).json["ok"]
    result = cli("train --episodes 3000 --out run --json --agent", file).json
    assert result["policy_loss"] < 0.05
    assert result["engine"] == ("compiled" if "@rule" in file.read_text() else "gym")
    assert "--agent" in cli("train --resume run --episodes 3010").error
    assert cli("train --resume run --episodes 3010 --json --agent", file).json["episodes"] == 3010
    assert cli("eval run --json --agent", file).json["mean_return"] > 0.5


FUTURE = "0.0 if terminated else self.legal_values"
DELAY, END = "learns a delayed cost", "looks no further than the end"


@pytest.mark.parametrize(
    ("old", "new", "warned"),
    [
        ("", "", []),
        ("+= alpha", "-= alpha", [DELAY, END]),
        (FUTURE, "self.legal_values", [END]),
        (FUTURE, "0 * self.legal_values", [DELAY]),
    ],
)
def test_check_warns_of_an_agent_that_keeps_the_contract_but_learns_wrongly(cli, old, new, warned):
    Path("mine.py").write_text(PLAIN.replace(old, new))
    found = cli("check mine.py --json").json
    assert found["ok"]
    assert [each["name"] for each in found["checks"] if each["status"] == "warning"] == warned


def test_check_says_what_a_passive_agent_got_wrong(cli):
    out = cli("check td --set alpha=0").out
    assert "values state 0 at 0, not -2;" in out
    assert out.endswith("td keeps the contract, but does not learn as it should.\n")


def test_act_and_observe_are_enough_from_a_file_a_module_or_an_entry_point(cli, monkeypatch):
    Path("upward.py").write_text(MINIMAL)
    Path("upward-1.dist-info").mkdir()
    Path("upward-1.dist-info/METADATA").write_text("Name: upward\nVersion: 1\n")
    Path("upward-1.dist-info/entry_points.txt").write_text("[rlsuite.agents]\nup = upward:Upward\n")
    monkeypatch.syspath_prepend(Path.cwd())
    results = [
        cli("train --episodes 5 --json --agent", n).json
        for n in ("upward.py", "upward:Upward", "up")
    ]
    del sys.modules["upward"]
    assert len({result["steps"] for result in results}) == 1
    assert (results[0]["policy_loss"], results[0]["optimal_value"]) == (
        None,
        pytest.approx(0.705308),
    )
    assert "up" in [agent["name"] for agent in cli("list --json").json["agents"]]
    assert "no state_dict" in cli("eval", results[0]["run_dir"]).error


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "class",
            "import nowhere\nclass",
            "line 2: cannot import the plug-in: ModuleNotFoundError",
        ),
        ("(self, obs):", "(self, obs)", "SyntaxError"),
        ("def observe", "def notice", "Upward has no observe method"),
        ("return 0", "return 4", "illegal action 4"),
        ("return 0", "return None", "illegal action None"),
        ("return 0", "return 1 / 0", "line 7: ZeroDivisionError"),
        (", truncated)", ")", "observe() takes 6 positional arguments"),
        (", *, seed", "", "unexpected keyword argument 'seed'"),
        (MINIMAL, "x = 1", "defines no agent"),
        (MINIMAL, MINIMAL + MINIMAL.replace("Upward", "Other"), "defines Other and Upward"),
    ],
)
def test_a_broken_plug_in_gets_its_file_and_the_cause(old, new, message, cli):
    Path("mine.py").write_text(MINIMAL.replace(old, new))
    error = cli("train --agent mine.py --episodes 2").error
    assert "mine.py" in error
    assert message in error


@pytest.mark.parametrize(
    ("old", "new", "mistake"),
    [
        ("self.rng.random()", "np.random.random()", "global generator"),
        ("None if seed is None else [seed, 1]", "", "one seed acted differently"),
        (
            "return int(self.legal_values(obs, mask).argmax())",
            "return self.act(obs)",
            "predict varies",
        ),
        (
            "def predict(self, obs, mask=None):",
            "def predict(self, obs):\n        self.rng.random(); mask = None",
            "predict changed",
        ),
        ('self.rng.bit_generator.state = state["rng"]', "pass", "state_dict must hold everything"),
        ("self.rng.bit_generator.state}", "self.rng}", "cannot save agent.state.rng, a Generator"),
    ],
)
def test_check_names_the_mistake(old, new, mistake, cli):
    assert old in PLAIN
    Path("mine.py").write_text(PLAIN.replace(old, new))
    result = cli("check mine.py")
    failures = [line for line in result.out.splitlines() if line.startswith("failed")]
    assert (result.status, len(failures)) == (1, 1)
    assert mistake in failures[0]


def test_a_subclass_that_overrides_in_plain_python_is_never_bypassed(grid):
    class Doubled(rlsuite.agents.QLearning):
        def learn(self, s, a, reward, s_next, terminated):
            super().learn(s, a, 2 * reward, s_next, terminated)

    class Stubborn(rlsuite.agents.QLearning):
        def act(self, obs):
            return 1

    doubled, stubborn = (trained(cls, grid, steps=300) for cls in (Doubled, Stubborn))
    assert (doubled.engine, stubborn.engine) == ("gym", "gym")
    assert same(doubled.agent.q_values, 2 * trained("q", grid, steps=300).agent.q_values)
    assert stubborn.agent.visits[:, 1].sum() == 300


def test_a_compiled_rule_that_chooses_an_illegal_action_is_stopped(grid):
    class Wild(rlsuite.agents.RandomAgent):
        @rlsuite.agents.rule
        def choose(self, s):
            return -1

    with pytest.raises(RlsuiteError, match="Wild chose the illegal action -1"):
        trained(Wild, grid, steps=5, engine="compiled")


FORGETFUL = """
from beside_it import ACTION

class Forgetful:
    def __init__(self, observation_space, action_space, *, seed, gamma=0.99): pass
    def act(self, obs): return 0
    def observe(self, *step): pass
    def predict(self, obs): return {answer}
"""


def forgetful(folder, answer):
    (folder / "mine").mkdir()
    (folder / "mine/beside_it.py").write_text("ACTION = 1")
    (folder / "mine/agent.py").write_text(FORGETFUL.format(answer=answer))
    return "train --agent mine/agent.py --steps 5 --out run"


def test_a_plugin_imports_its_neighbours_and_is_scored_at_the_discount_it_was_given(cli, tmp_path):
    found = cli(forgetful(tmp_path, "ACTION"), "--gamma", 0.9, "--json").json
    assert found["optimal_value"] == pytest.approx(0.296, abs=1e-3)


@pytest.mark.parametrize(("answer", "cause"), [("9", "action 9"), ("1 / 0", "ZeroDivisionError")])
def test_a_fault_in_predict_names_the_file_and_the_saved_run(answer, cause, cli, tmp_path):
    error = cli(forgetful(tmp_path, answer)).error
    assert all(part in error for part in ("mine/agent.py", cause, "saved in run"))


class Slotted:
    """Takes its favourite action, or the first legal one if it is shown a mask."""

    __slots__ = ("favourite",)

    def __init__(self, observation_space, action_space, *, seed, favourite=0):
        self.favourite = favourite

    def predict(self, obs, mask=None):
        return self.favourite if mask is None else list(mask).index(1)

    act = predict

    def observe(self, *step, next_mask=None):
        pass

    def state_dict(self):
        return {}

    def load_state_dict(self, saved):
        pass


@dataclasses.dataclass
class Unhashable(Slotted):
    observation_space: object
    action_space: object
    seed: int
    favourite: int = 0


@pytest.mark.parametrize("cls", [Slotted, Unhashable])
def test_how_a_plain_plug_in_was_made_and_trained_is_kept_outside_it(cls, tmp_path):
    env = rlsuite.make_env(TAXI)
    agent, mdp = rlsuite.make_agent(cls, env, favourite=4), rlsuite.MDP.from_env(env, 0.5)
    attributes = dir(agent)
    # Unmasked it picks up for ever, at -10 a time; masked it only drives, at -1.
    assert rlsuite.score(agent, mdp).policy_value < -19
    rlsuite.train(agent, env, steps=3, masks=True, out=tmp_path / "run")
    loaded = rlsuite.load(tmp_path / "run" / "agent.npz", agent=cls)
    assert (loaded.favourite, dir(agent)) == (4, attributes)
    for each in agent, loaded:
        assert rlsuite.score(each, mdp).policy_value == pytest.approx(-2)


@pytest.mark.parametrize("cls", [Slotted, Unhashable])
def test_a_plug_in_that_is_dropped_is_freed(cls, grid):
    table = np.zeros(3)
    rlsuite.make_agent(cls, grid, favourite=table)
    watched = weakref.ref(table)
    del table
    rlsuite.make_agent(cls, grid)
    assert watched() is None
