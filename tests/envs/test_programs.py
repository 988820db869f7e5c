"""A .py file as a world: it runs when it is named, and never from a folder or a config."""

from pathlib import Path

import pytest

import rlsuite
from rlsuite import MDP
from rlsuite.experiments.design import Design
from rlsuite.experiments.tuning import Tuner
from tests.envs.helpers import assert_same, model, refusal

# Staying low pays 1, staying high pays 4, and moving pays 0. At γ = 0.5 they are worth 4 and 8.
WORLD = """
from pathlib import Path

Path("ran").touch()
gamma, start, max_episode_steps = 0.5, ("low", 0), 10
actions = ["stay", "déplacer"]


def step(state, action, rng):
    if action == "stay":
        return state, 1 if state == start else 2 * rng.binomial(4, 0.5), False
    return (("high", 1) if state == start else start), 0, False
"""


@pytest.fixture
def world(cli):
    Path("two.py").write_text(WORLD, encoding="utf-8")
    return Path("two.py")


def has_run():
    found = Path("ran").exists()
    Path("ran").unlink(missing_ok=True)
    return found


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_it_is_solved_in_its_own_words(cli, world, encoding):
    world.write_text(WORLD, encoding=encoding, newline="\r\n")
    result = cli("solve --env two.py")
    assert "2 states, 2 actions, 8 outcomes" in result.err
    rows = [line.rsplit(maxsplit=2) for line in result.out.splitlines()[1:3]]
    assert rows == [["('high', 1)", "stay", "8.000"], ["('low', 0)", "déplacer", "4.000"]]


def test_a_run_keeps_the_table_and_needs_no_code(cli, world):
    run = cli("train --env two.py --episodes 200 --out run --json").json
    assert (run["engine"], run["steps"], run["policy_loss"]) == ("compiled", 2000, 0)
    kept, built = model("run/world.npz"), model("two.py")
    assert_same(kept, built)
    assert (kept.states, kept.actions) == (built.states, built.actions)
    assert has_run() and not list(Path("run").glob("*.py"))
    assert cli("train --resume run --episodes 300 --json").json["steps"] == 3000
    assert "déplacer" in cli("eval run --episodes 1").out
    assert cli("train --config run/config.toml --episodes 1").status == 0
    assert not has_run()


@pytest.mark.usefixtures("unrendered")
def test_an_experiment_keeps_the_table_too(cli, world):
    assert cli("compare --agents q,vi --env two.py --seeds 1 --episodes 9 --out a").status == 0
    assert has_run() and "déplacer" in Path("a/report.html").read_text(encoding="utf-8")
    assert cli("run a/experiment.toml --out b").status == 0
    assert not has_run()


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("train --config", 'env = "two.py"'),
        ("train --config", 'env = "two.PY/."'),
        ("train --config", 'env = "forest"\nenv_settings = {world = "two.py"}'),
        ("train --config", 'env = "rlsuite/Forest-v0"\nenv_settings = {world = "two.py"}'),
        ("run", 'agents = ["q"]\nenvs = ["two.py"]'),
    ],
)
def test_a_config_file_never_runs_it(cli, world, command, text):
    Path("sent.toml").write_text(text, encoding="utf-8")
    assert "--env" in (error := cli(f"{command} sent.toml").error) or "--trust" in error
    assert not has_run()


def test_a_config_file_may_name_one_that_the_user_names_too(cli, world):
    Path("mine.toml").write_text('env = "two.py"\nepisodes = 1', encoding="utf-8")
    assert cli("train --config mine.toml --env two.py --json").json[
        "optimal_value"
    ] == pytest.approx(4)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("def step", "def move", "two.py: there is no step at its top level"),
        ("rng):", "rng)", "two.py, line 9: SyntaxError"),
        ('Path("ran").touch()', "import absent", "two.py, line 4: ModuleNotFoundError"),
        ("binomial(4, 0.5)", "zipf(2)", "two.py, line 11: step, for state ('high', 1) and action"),
        ("0), 10", "0), 0", "two.py: max_episode_steps is 0"),
        ("0.5, (", "1.5, (", "two.py: gamma is 1.5"),
    ],
)
def test_a_fault_is_given_its_place(world, old, new, cause):
    world.write_text(WORLD.replace(old, new), encoding="utf-8")
    assert refusal("two.py").startswith(cause)


@pytest.mark.parametrize("name", ["GAMMA", "discount"])
def test_a_setting_under_another_name_is_not_passed_over(world, name):
    world.write_text(WORLD.replace("gamma", name), encoding="utf-8")
    with pytest.warns(UserWarning, match=f"{name} is not read.*name it gamma"):
        rlsuite.make_env("two.py")


def test_it_may_import_what_lies_beside_it_and_show_its_own_coordinates(cli):
    Path("mine").mkdir()
    Path("mine/edge_of_mine.py").write_text("EDGE = -2", encoding="utf-8")
    text = "from edge_of_mine import EDGE\nstart, actions = (0, 7), [0]\n"
    text += "step = lambda s, a, rng: ((max(s[0] - 1, EDGE), 7), 0, False)"
    Path("mine/line.py").write_text(text, encoding="utf-8")
    env = rlsuite.make_env("mine/line.py", observation="coordinates")
    assert [env.reset()[0].tolist(), env.step(0)[0].tolist()] == [[0, 7], [-1, 7]]
    assert env.observation_space.low.tolist() == [-2, 0]


def test_a_table_kept_in_format_1_opens():
    mdp = MDP.from_env(rlsuite.make_env(Path(__file__).with_name("samples") / "function-1.npz"))
    assert mdp.states == (("high", 1), ("low", 0))
    assert rlsuite.solve(mdp).values == pytest.approx([8, 4])


def test_the_tutorial_shows_the_example_as_it_is():
    root = Path(__file__).parents[2]
    code = (root / "envs/inventory.py").read_text(encoding="utf-8").partition("\n\n")[2]
    assert code in (root / "docs/tutorial.md").read_text(encoding="utf-8")


@pytest.mark.usefixtures("unrendered")
def test_trust_is_for_a_file_and_not_for_its_name(cli, world):
    Path("sent").mkdir()
    Path("sent/two.py").write_text(WORLD, encoding="utf-8")
    Path("sent/c.toml").write_text('agents = ["vi"]\nenvs = ["two.py"]', encoding="utf-8")
    assert str(Path("sent/two.py")) in cli("run sent/c.toml --trust two.py").error
    assert not has_run()
    assert cli("run sent/c.toml --trust ./sent/two.py").status == 0


def test_a_search_keeps_the_world_that_it_began_with(world):
    tuner = Tuner(Design.of("tune", {"agents": "q", "envs": "two.py"}), {"epsilon": [0.1, 0.2]})
    world.unlink()
    assert tuner._plan_for({}).contests[0].about.endswith("optimal start value 4.")


def test_another_gamma_in_the_file_is_no_discount(world):
    text = "from math import *" + WORLD.replace("gamma,", "_,")
    world.write_text(text, encoding="utf-8")
    assert model("two.py").gamma == 0.99
