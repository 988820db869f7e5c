"""A user's Gymnasium class: loading it, training on its table, and checking it."""

import random
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import rlsuite
from rlsuite import MDP
from rlsuite.agents import Follower
from rlsuite.envs.description import describe
from tests.helpers import TAXI, recent, same

ROOT = Path(__file__).parents[2]
hidden = pytest.mark.filterwarnings("ignore:the observation does not determine")

OLD = """
import gym
import numpy as np
from gym.spaces import Box, Discrete
from {home}rules import top


class Ladder(gym.Env):
    action_space = Discrete(2)

    def __init__(self, rungs=3):
        self.rungs, self.observation_space = rungs, Box(0, rungs, (1,), int)

    def reset(self):
        self.rung = 0
        return [self.rung]

    def step(self, action):
        self.rung += action and np.random.rand() < 0.5
        return [self.rung], -1, self.rung == top(self.rungs), {{}}
"""


@pytest.fixture
def project(cli, monkeypatch):
    """Python would otherwise remember each test's modules."""
    Path("game/levels").mkdir(parents=True)
    for folder in ".", "game", "game/levels":
        Path(folder, "rules.py").write_text("def top(rungs):\n    return rungs - 1\n")
    for folder in "game", "game/levels":
        Path(folder, "__init__.py").touch()
    Path("ladder.py").write_text(OLD.format(home=""))
    shutil.copy(ROOT / "envs/parking.py", ".")
    yield
    for name in [name for name in sys.modules if name.split(".")[0] in ("game", "rules", "ladder")]:
        del sys.modules[name]


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize(
    ("name", "home"),
    [
        *((name, "") for name in ("ladder.py", "ladder.py:Ladder", "ladder:Ladder")),
        *(("game/levels/ladder.py", home) for home in ("", ".", "..", "game.")),
    ],
)
def test_a_class_for_old_gym_is_solved_however_it_is_named_and_imports(name, home, cli):
    Path("game/levels/ladder.py").write_text(OLD.format(home=home))
    assert cli(f"solve --env {name} --gamma 1 --env-set rungs=5 --json").json["start_value"] == -8
    assert "gym" not in sys.modules
    obs, info = rlsuite.make_env(name).reset(seed=0)
    assert (obs.dtype, obs.tolist(), info) == (int, [0], {})


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize(
    ("more", "words", "message"),
    [
        ("class Tall(Ladder): pass", "", "defines Ladder, Tall; name one, as in ladder.py:Tall"),
        ("", ":Lader", "did you mean 'Ladder'"),
        ("", " --env-set rung=2", "did you mean 'rungs'"),
        ("", " --env-set rungs=-1", "ladder.py, line 12: ValueError"),
        ("def make(size): pass", ":make", "needs the setting size; add --env-set size=VALUE"),
        ("def make(): pass", ":make", "makes a NoneType, which is no environment"),
        ("del Ladder.action_space", "", "its action_space is None"),
        ("", " --ignore rnug", "did you mean 'rung'"),
    ],
)
def test_a_class_that_cannot_be_used_gets_one_line(more, words, message, cli):
    Path("ladder.py").write_text(f"{OLD.format(home='')}\n{more}\n")
    assert message in cli(f"solve --env ladder.py{words}").error


def parking_value():
    """Backwards from the garage."""
    value = -15
    for distance in range(1, 10):
        value = 0.3 * max(-distance, value) + 0.7 * value
    return value


def test_the_readme_shows_the_example_as_it_is():
    assert (ROOT / "envs/parking.py").read_text() in (ROOT / "README.md").read_text("utf-8")


@pytest.mark.usefixtures("project")
def test_a_class_trains_compiled_and_its_run_opens_without_its_code(cli):
    command = "train --env parking.py --gamma 1 --json --episodes"
    result = cli(f"{command} 20000 --out whole")
    assert "same probabilities but other random numbers" in result.err
    found = result.json
    assert found["engine"] == "compiled" and found["policy_loss"] < 0.1
    assert found["optimal_value"] == pytest.approx(parking_value())
    real = cli("eval whole --env parking.py --episodes 1000 --json").json
    assert real["mean_return"] == pytest.approx(found["policy_value"], abs=0.6)

    cli(f"{command} 500 --out half")
    Path("parking.py").write_text("raise SystemExit('this ran')")
    assert cli("eval whole --json").json["policy_value"] == found["policy_value"]
    assert cli("train --resume half --episodes 20000").status == 0
    assert Path("half/episodes.csv").read_text() == Path("whole/episodes.csv").read_text()
    Path("whole/model.npz").write_bytes(b"PK")
    assert "model.npz is damaged" in cli("eval whole").error
    Path("whole/model.npz").unlink()
    assert "pass it again with --env" in cli("eval whole").error


@pytest.mark.usefixtures("project")
def test_a_run_in_the_class_itself_repeats_and_resumes_with_the_global_generators(cli):
    for name, steps in ("whole", 400), ("half", 203):
        cli(f"train --env parking.py --engine gym --eval-every 9 --steps {steps} --out {name}")
    random.random()
    assert cli("train --resume half --env parking.py --steps 400 --engine auto").status == 0
    assert Path("half/episodes.csv").read_text() == Path("whole/episodes.csv").read_text()
    switched = cli("train --resume half --env parking.py --steps 500 --engine compiled --json").json
    assert (switched["engine"], switched["steps"]) == ("compiled", 500)


@pytest.mark.usefixtures("project")
def test_a_class_that_is_too_large_says_why_and_trains_in_the_gym_loop(cli, monkeypatch):
    monkeypatch.setattr("rlsuite.envs.deriving.budget.UNASKED_LINES", 5000)
    result = cli("train --env parking.py --episodes 5 --json")
    assert (result.json["engine"], result.json["policy_loss"]) == ("gym", None)
    assert "exploring it takes over 5,000 lines of Python" in result.err
    assert cli("train --env parking.py --episodes 5 --engine compiled --json").json["optimal_value"]


@pytest.mark.usefixtures("project")
def test_a_class_is_compared_like_any_world(cli, unrendered):
    command = "compare --agents vi --env ladder.py:Ladder:rungs=4 --gamma 1 --out race"
    assert cli(command).status == 0
    assert "-6" in Path("race/summary.csv").read_text()


@pytest.mark.usefixtures("project", "nothing_compiles")
@pytest.mark.filterwarnings("default:.*has changed since")
def test_an_edit_to_what_a_class_imports_leaves_nothing_stale(cli, unrendered):
    race = "compare --agents vi --env ladder.py --gamma 1 --out race"
    for command in race, race, "train --env ladder.py --gamma 1 --steps 9 --out run":
        assert cli(command).status == 0
    sys.modules["rules"].top.__code__ = (lambda rungs: rungs).__code__
    assert "holds a different experiment" in cli(race).error
    assert cli("eval run --episodes 1 --json").json["optimal_value"] == -4
    assert "ladder.py has changed since" in cli("train --resume run --env ladder.py --steps 20").err
    assert cli("eval run --episodes 1 --json").json["optimal_value"] == -6


@pytest.mark.usefixtures("project")
def test_a_time_limit_that_matters_is_mentioned(cli):
    Path("ladder.py").write_text(f"{OLD.format(home='')}\nmax_episode_steps = 3\n")
    note = "time limit of 3 steps, within which this policy earns -2.75"
    assert note in cli("solve --env ladder.py --gamma 1").out
    assert "time limit" not in cli("solve --env ladder.py --gamma 1 --horizon 3").out


class Habits(gym.Env):
    """A random small world, written with some of the habits of real ones."""

    def __init__(self, seed, source, counter, shape):
        rng, self.source, self.counter = np.random.default_rng(seed), source, counter
        self.moves, self.pay = rng.integers(4, size=(4, 2, 3)), rng.integers(-2, 3, (4, 2))
        self.own, self.episodes, self.shape = random.Random(seed), 0, shape
        self.action_space = spaces.Discrete(2, start=-1)
        self.observation_space = {
            "dict": spaces.Dict(place=spaces.MultiDiscrete([4])),
            "floats": spaces.Box(0, 1, (1,)),
            "aliased": spaces.Discrete(2),
        }[shape]

    def draw(self, n):
        return {
            "own": lambda: self.own.randrange(n),
            "np_random": lambda: self.np_random.integers(n),
            "numpy": lambda: int(np.random.rand() * n),  # noqa: NPY002
            "python": lambda: random.choice(range(n)),
        }[self.source]()

    def show(self):
        shown = {"dict": {"place": self.place}, "floats": np.float32(self.place / 10)}
        return shown.get(self.shape, int(self.place[0] % 2))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps, self.trail, self.total = np.array([3]), 0, [], 0
        self.episodes += 1
        while self.place[0] == 3:
            self.place[0] = self.draw(4)
        return self.show(), {}

    def step(self, action):
        reward = float(self.pay[self.place[0], action + 1])
        self.place[0] = self.moves[self.place[0], action + 1, self.draw(3)]
        self.trail.append(self.place)
        self.steps, self.total, late = self.steps + 1, self.total + reward, self.steps >= 3
        if self.counter == "pays" and late:
            reward += 5
        terminated = bool(self.place[0] == 3 or (self.counter == "terminates" and late))
        truncated = late or (self.counter == "stops" and self.place[0] == 0)
        return self.show(), reward, terminated, truncated, {"total": self.total}


def episodes(env, policy, count):
    """Each one's return, its length, and whether it terminated."""
    found = []
    for i in range(count):
        (obs, _), rewards, terminated, truncated = env.reset(seed=i or 0), [], False, False
        while not (terminated or truncated):
            obs, reward, terminated, truncated, _ = env.step(policy(obs))
            rewards.append(reward)
        found.append((sum(rewards), len(rewards), terminated))
    return found


def agree(one, other):
    kinds = sorted({*one, *other})
    counts = [[each.count(kind) for kind in kinds] for each in (one, other)]
    return len(kinds) == 1 or stats.chi2_contingency(counts).pvalue > 1e-4


@hidden
@settings(max_examples=16)
@given(
    st.integers(0, 1000),
    st.sampled_from(["own", "np_random", "numpy", "python"]),
    st.sampled_from(["truncates", "terminates", "pays", "stops"]),
    st.sampled_from(["dict", "floats", "aliased"]),
)
def test_the_model_of_a_random_class_agrees_with_sampling(seed, source, counter, shape):
    env = Habits(seed, source, counter, shape)
    world, mdp = describe(env), MDP.from_env(env, 1)
    best = rlsuite.solve(mdp, horizon=4)
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    real = episodes(env, best.predict, 300)
    assert agree(real, episodes(world.simulated(False).env, best.predict, 300))

    table = np.eye(2)[[best.predict(mdp.observation(s)) + 1 for s in range(mdp.n_states)]]
    values = np.zeros(mdp.n_states)
    for _ in range(4):
        values = rlsuite.policy_operator(mdp, table, values)
    returns = np.array(real)[:, 0]
    assert returns.mean() == pytest.approx(mdp.start @ values, abs=4 * stats.sem(returns) + 1e-9)


@hidden
@pytest.mark.usefixtures("nothing_compiles")
@pytest.mark.parametrize(("counter", "shape"), [("stops", "floats"), ("truncates", "dict")])
def test_the_compiled_loop_in_the_table_is_the_gym_loop_there(counter, shape, monkeypatch):
    """`nothing_compiles` runs the compiled engine's own code as Python."""
    monkeypatch.setattr("rlsuite.agents.learner.Learner.why_not_compiled", lambda self: None)
    env, runs = Habits(1, "python", counter, shape), []
    for world, engine in (env, "compiled"), (describe(env).simulated(False).env, "gym"):
        agent = rlsuite.make_agent("q", env, seed=0)
        history = rlsuite.train(agent, world, episodes=60, seed=0, engine=engine)
        rows = [agent.row_of(obs) for obs in describe(env).model.observation.observations]
        runs.append((history.returns, history.lengths, agent.q_values[rows]))
    assert same(*runs) and runs[0][1].max() == 4 and env.episodes == 0


@pytest.mark.usefixtures("nothing_compiles")
def test_floats_that_take_few_values_get_a_row_each_even_with_no_model():
    def noisy(change):
        env = Habits(1, "python", "truncates", "floats")
        return change(env, lambda x: x + np.float32(random.gauss(0, 1)))

    env = noisy(gym.wrappers.TransformReward)
    agent = rlsuite.make_agent("q", env, seed=0)
    assert rlsuite.train(agent, env, episodes=30, seed=0).engine == "gym"
    assert {agent.row_of(np.float32([x])) for x in (0, 0.1, 0.2)} <= {0, 1, 2, 3}
    with pytest.raises(rlsuite.RlsuiteError, match="add --discretize"):
        rlsuite.make_agent("q", noisy(lambda *both: gym.wrappers.TransformObservation(*both, None)))


def test_a_callback_or_an_open_file_sees_every_real_step(tmp_path):
    env = rlsuite.make_env(ROOT / "envs/parking.py")
    agent, seen = rlsuite.make_agent("q", env, seed=0), []
    rlsuite.train(agent, env, episodes=3, callback=lambda _: seen.append(env.unwrapped.distance))
    assert len(seen) == 3

    class Logged(gym.RewardWrapper):
        def reward(self, reward):
            self.file.write(f"{reward}\n")
            return reward

    with (tmp_path / "log").open("w") as (env := Logged(env)).file:
        history = rlsuite.train(agent, env, steps=30, eval_every=1)
    assert len((tmp_path / "log").read_text().split()) == 30
    assert "policy_loss" in history.evaluations


def test_a_class_that_is_finite_only_by_its_time_limit_is_scored_over_that(cli):
    found = cli("train --env forest --wrapper ClipReward:max_reward=1 --gamma 1 --steps 9 --json")
    assert found.json["optimal_value"] == pytest.approx(
        rlsuite.solve(MDP.from_arrays(*clipped_forest(), 1, start=0), horizon=100).start_value
    )


def clipped_forest():
    wait = [[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]]
    return [wait, [[1, 0, 0]] * 3], [[0, 0], [0, 1], [1, 1]]


@hidden
@pytest.mark.parametrize("options", [recent({"is_rainy": True, "fickle_passenger": True})])
def test_taxi_with_rain_and_a_fickle_passenger_agrees_with_sampled_returns(options):
    env = gym.make(TAXI, **options)
    mdp = MDP.from_env(env, 1)
    solution = rlsuite.solve(mdp)
    returns = np.array(episodes(env, Follower(solution).act, 400))[:, 0]
    exact = rlsuite.score(solution, mdp).policy_value
    assert returns.mean() == pytest.approx(exact, abs=3 * stats.sem(returns))
    stated = rlsuite.solve(MDP.from_env(gym.make(TAXI, is_rainy=True), 1)).start_value
    assert exact <= solution.start_value != pytest.approx(stated, abs=0.01)


FAULTY = """
import gymnasium as gym

class Faulty(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(6), gym.spaces.Discrete(4)

    def reset(self):
        self.x, self.key = 0, False
        return 0

    def step(self, action):
        if self.x == 5:
            return 5, -1, False, {}
        if action < 2:
            self.x = max(0, self.x + 2 * action - 1)
            self.key |= self.x == 2
        elif self.x == 1 and self.key:
            return 7, 0, True, {}
        else:
            self.x = {0: 0, 1: 1, 3: 5}[self.x]
        return self.x, 3 if (self.x, action) == (2, 1) else -1, self.x == 4, {}
"""


def test_check_finds_each_fault_by_a_shortest_way(cli):
    Path("faulty.py").write_text(FAULTY)
    result = cli("check --env faulty.py")
    assert result.status == 1
    for finding in (
        "[1, 1, 2] it raises KeyError: 2 at faulty.py, line 20",
        "[1, 1, 0, 2] it shows 7, which is not in Discrete(6)",
        "also holds key: after reset it may be in 0, key=False, and after the actions [1, 1, 0, 0]",
        "after the actions [1, 1], the actions [0, 1] may lead back to 2, key=True",
        "earns 1 a step",
        "1 state cannot: after the actions [1, 1, 1, 2]",
        "2 and 3 do the same in every state",
    ):
        assert finding in result.out
    assert "[1, 1, 2] step raises KeyError" in cli("solve --env faulty.py").error


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        ("        return 0\n", "        pass\n", "reset must return (observation, info)"),
        ("return 5, -1, False", "return 5, False, -1", "terminated is -1"),
        ("        return 0\n", "        return self.np_random.normal()\n", "needs a model"),
        ("self.x == 4, {}", "False, self.x == 4, {}", "terminate instead"),
    ],
)
def test_check_names_other_mistakes(old, new, finding, cli):
    Path("faulty.py").write_text(FAULTY.replace(old, new).replace("{0: 0,", "{2: 2, 0: 0,"))
    result = cli("check --env faulty.py")
    assert result.status == 1 and finding in result.out


@pytest.mark.parametrize("name", [ROOT / "envs/parking.py", "FrozenLake-v1"])
def test_check_finds_nothing_in_a_sound_environment(name, cli):
    found = cli("check --json --env", name).json
    assert found["ok"] and [each["status"] for each in found["checks"]] == ["ok"] * 8
