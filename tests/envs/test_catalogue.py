"""What every world owes to Gymnasium, to the runner and to a run's folder."""

import copy
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import rlsuite
from rlsuite import MDP, RlsuiteError
from rlsuite.envs.description import describe
from rlsuite.envs.recipe import Recipe, recipe_of
from rlsuite.envs.registry import WORLDS, gym_id, world_class
from tests.envs.helpers import LEFT, RIGHT, SAMPLES, SMALLER, UP, assert_same, model, refusal, value

ROOT = Path(__file__).parents[2]
CLASSES = ("puddle_world", "parking")
EXAMPLES = sorted(str(file) for file in (ROOT / "envs").iterdir() if file.stem not in CLASSES)


@pytest.mark.filterwarnings("ignore:.*is illegal in state")
@pytest.mark.parametrize("observation", ["index", "coordinates", "one-hot"])
@pytest.mark.parametrize("name", [*WORLDS, *EXAMPLES], ids=lambda name: Path(name).name)
def test_gymnasium_accepts_it(name, observation):
    env = rlsuite.make_env(name, observation=observation, **SMALLER.get(name, {})).unwrapped
    check_env(env, skip_render_check=True)
    assert env.aliased == bool(env.pomdp)
    see = env.pomdp.shown if env.pomdp else env.mdp.observation
    last = env.pomdp.blank if env.pomdp else env.mdp.n_states - 1
    assert all(see(i) in env.observation_space for i in (0, last) if see)


@pytest.mark.parametrize("name", [*WORLDS, *EXAMPLES], ids=lambda name: Path(name).name)
def test_it_is_solved_copied_and_drawn(name):
    env = rlsuite.make_env(name, render_mode="rgb_array", **SMALLER.get(name, {}))
    assert describe(env).why_no_model is None
    solution = rlsuite.solve(MDP.from_env(env))
    assert solution.error_bound <= 1e-6
    env.reset(seed=0)
    twin, action = copy.deepcopy(env), solution.policy[env.unwrapped.s]
    assert twin.step(action)[:4] == env.step(action)[:4]
    frame = env.render()
    assert frame.dtype == np.uint8 and frame.shape[2] == 3
    if (core := env.unwrapped).mdp.n_states > 1:
        core.s = (core.s + 1) % core.mdp.n_states
        assert env.render().shape == frame.shape and (env.render() != frame).any()


@pytest.mark.parametrize("name", WORLDS)
def test_it_is_registered_cited_and_described(name):
    env, world = gym.make(gym_id(name)), world_class(name)
    assert world.__doc__.splitlines()[0].endswith(").")
    defaults = {row["name"]: row["default"] for row in world.describe() if row["help"]}
    assert defaults.keys() == world.model_fields.keys()
    assert_same(model(name, **defaults), MDP.from_env(env))
    assert env.unwrapped.mdp.terminated.any() or env.spec.max_episode_steps


def test_importing_stays_light():
    heavy = "{'pydantic', 'scipy', 'numba', 'pygame'}"
    code = f"import sys, rlsuite; sys.exit(' '.join({heavy} & set(sys.modules)) or None)"
    result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


def test_observations():
    assert rlsuite.make_env("grid4x3", observation="coordinates").reset()[0].tolist() == [2, 0]
    one_hot = rlsuite.make_env("grid4x3", observation="one-hot").reset()[0]
    assert one_hot.tolist() == np.eye(11)[7].tolist()


def test_an_agent_on_coordinates_is_scored_exactly():
    class AlongTheEdge:
        def predict(self, position):
            row, column = position
            return UP if row == 3 else RIGHT if column < 11 else 2

    score = rlsuite.score(AlongTheEdge(), model("cliff", observation="coordinates"))
    assert (score.policy_value, score.policy_loss) == (pytest.approx(-13), 0)


def test_legal_actions_are_reported_and_an_illegal_one_is_replaced():
    env = rlsuite.make_env("gambler", goal=10, capital=2, heads=1)
    assert env.reset()[1]["action_mask"].tolist() == [0, 1, 1, 0, 0, 0]
    with pytest.warns(UserWarning, match="action 5 is illegal in state 2") as caught:
        assert [env.step(5)[0], env.step(5)[0]] == [3, 4]
    assert len(caught) == 1
    for action in 6, "up", None, [1]:
        with pytest.raises(RlsuiteError, match="outside"):
            env.step(action)


def test_a_changing_world_says_so_once(caplog):
    caplog.set_level("INFO", "rlsuite")
    for name in "cliff", "blocking-maze", "short-corridor":
        env = rlsuite.make_env(name)
        assert MDP.from_env(env) is MDP.from_env(env)
    (changing,) = caplog.messages
    assert "changes over time" in changing


def test_a_changing_world_follows_its_clock():
    env = rlsuite.make_env("blocking-maze", change_at=5, render_mode="ansi")
    core = env.unwrapped
    env.reset(seed=0)
    door, first = core.grid.state_at[3, 8], core.mdp
    core.clock, core.s = 5, door
    assert core.mdp is not first and core.mdp.n_states == first.n_states
    assert describe(env).layout.marks[door] == "#"
    # An agent caught in the closing door walks out, and cannot return.
    assert [env.step(a)[0] for a in (LEFT, UP, 2)] == [door, *[core.grid.state_at[2, 8]] * 2]
    assert env.render().splitlines()[3] == "o # # # # # # # #"
    env.reset()
    assert core.clock == 8
    env.reset(seed=0)
    assert (core.clock, core.mdp) == (0, first)


def test_a_files_time_limit_can_be_replaced_or_lifted():
    def limit(**settings):
        return rlsuite.make_env(SAMPLES / "grid.toml", **settings).spec.max_episode_steps

    assert (limit(), limit(max_episode_steps=50), limit(max_episode_steps=-1)) == (7, 50, None)
    env = rlsuite.make_env(SAMPLES / "grid.toml")
    env.reset(seed=0)
    assert [env.step(LEFT)[3] for _ in range(7)] == [False] * 6 + [True]


def test_register(monkeypatch, request, tmp_path):
    request.addfinalizer(lambda: gym.registry.pop("Mine-v0"))
    monkeypatch.chdir(SAMPLES)
    rlsuite.register("Mine-v0", "grid.toml", slip=0)
    with pytest.raises(RlsuiteError, match="cannot read"):
        rlsuite.register("Missing-v0", "missing.toml")
    with pytest.raises(RlsuiteError, match="not a Gymnasium id"):
        rlsuite.register(Path("grid.toml"), "Swapped-v0")
    monkeypatch.chdir(tmp_path)
    assert gym.make("Mine-v0").spec.max_episode_steps == 7
    assert value("Mine-v0") == pytest.approx(-1 + 0.5 * 8)
    assert gym.make_vec("Mine-v0", 2).reset(seed=0)[0].tolist() == [0, 0]
    assert recipe_of(gym.make("Mine-v0")).store(tmp_path) == ("world.toml", {"slip": 0})


@pytest.mark.usefixtures("nothing_compiles")
def test_a_run_keeps_the_file_as_it_was_read(write, tmp_path):
    path = write("Episodes.TXT", "SFG")
    env = rlsuite.make_env(path, is_slippery=False)
    path.unlink()
    rlsuite.train(rlsuite.make_agent("q", env, seed=0), env, episodes=3, out=tmp_path / "run")
    assert (tmp_path / "run/world.txt").read_text() == "SFG"
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    assert_same(
        MDP.from_env(Recipe("world.txt", {"is_slippery": False}).make(moved)), MDP.from_env(env)
    )
    assert len(rlsuite.resume(moved).returns) == 3


def test_a_relative_name_is_looked_for_in_the_folder_first(write, tmp_path, monkeypatch):
    write("lake.txt", "SG")
    monkeypatch.chdir(SAMPLES)
    assert Recipe("lake.txt", {}).make(tmp_path).observation_space.n == 2
    assert Recipe("lake.txt", {}).make(tmp_path / "empty").observation_space.n == 6


def test_files_that_cannot_be_read(write, tmp_path):
    assert "No such file" in refusal(tmp_path / "nothing.csv")
    assert "save it as .xlsx or CSV" in refusal(write("table.ods", b"PK"))
    assert "save it again as an .xlsx" in refusal(write("table.xlsx", b"PK"))
    assert "empty" in refusal(write("nothing.toml", "\n"))
    assert "over 16 MB" in refusal(write("vast.txt", b"." * 16_000_001))
