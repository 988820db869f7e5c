"""Tables that grow, against the same agent on a space that can be listed."""

import string

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.agents import QLearning
from rlsuite.agents.registry import agent_class
from rlsuite.jit import Struct
from rlsuite.spaces import growing
from tests.helpers import TABULAR, random_mdp, same

WORDS, TWO = spaces.Text(9, charset=string.printable), spaces.Discrete(2)


class Mission(gym.Space):
    """Like MiniGrid's: a space of text that is made of code."""

    def __init__(self):
        super().__init__(dtype=str)
        self.write = lambda s: "go " * (s % 3)

    def contains(self, x):
        return isinstance(x, str)

    def __eq__(self, other):
        return isinstance(other, Mission)


class Pictured(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        image = spaces.Box(0, 255, (7, 7, 3), np.uint8)
        self.observation_space = spaces.Dict(image=image, direction=TWO, mission=Mission())

    def observation(self, s):
        image, mission = np.full((7, 7, 3), s // 6, np.uint8), self.observation_space["mission"]
        return {"image": image, "direction": np.int64(s % 2), "mission": mission.write(s)}


@pytest.fixture(autouse=True)
def small_and_plain(monkeypatch):
    """Tables then grow within a few steps, and nothing waits for a compile."""
    monkeypatch.setattr(growing, "_FIRST_ROWS", 4)
    monkeypatch.setattr(Struct, "_compiles", False)


def world():
    return rlsuite.MDPEnv(random_mdp(1, n_states=12))


def run(agent, env, **budget):
    return rlsuite.train(agent, env, seed=0, engine="gym", **budget)


@pytest.mark.parametrize("name", [name for name in TABULAR if name != "latent-model"])
def test_an_agent_learns_just_what_it_would_on_a_listed_space(name, tmp_path):
    plain, pictured = world(), Pictured(world())
    own = {
        "initial_value": 1.0,
        "planning_steps": 3,
        "sweeps": 2,
        "simulations": 9,
        "lam": 0.5,
        "n_e": 2,
    }
    cls = agent_class(name)
    settings = {key: own[key] for key in own.keys() & cls.Settings().in_use().keys()}
    listed, grown = (
        cls(env.observation_space, env.action_space, seed=0, **settings)
        for env in (plain, pictured)
    )
    assert same(run(listed, plain, steps=60).returns, run(grown, pictured, steps=60).returns)
    grown.save(tmp_path / "agent.npz")
    loaded = rlsuite.load(tmp_path / "agent.npz")
    assert same(loaded.state_dict(), grown.state_dict())
    if name == "random":
        assert (grown.n_states, listed.n_states) == (1, 12)
    else:
        states = np.flatnonzero(listed.state_visits)
        rows = [loaded.row_of(pictured.observation(s)) for s in states]
        assert len(rows) > 6  # so the tables have grown twice
        assert same(loaded.visits[rows], listed.visits[states])
        assert loaded.values[rows] == pytest.approx(listed.values[states], abs=1e-5)


@pytest.mark.parametrize("name", ["q", "adp", "td"])
def test_asking_about_a_new_observation_changes_nothing(name):
    agent = agent_class(name)(WORDS, TWO, seed=0)
    agent.observe("a", 1, 5.0, "b", True, False)
    before = agent.state_dict()
    for word in string.ascii_uppercase:
        assert (agent.predict(word), agent.predict(word, mask=[0, 1])) == (0, 1)
        assert agent.action_probabilities(word).tolist() == [0.5, 0.5]
        with pytest.raises(RlsuiteError, match=f"has not met the observation '{word}'"):
            agent.row_of(word)
    assert same(agent.state_dict(), before)
    for word in string.digits:  # the tables grow with no step taken
        agent.act(word)
        assert agent.predict("new") == 0


def test_a_run_resumes_exactly_from_the_middle_of_an_episode(tmp_path):
    def start(steps, out=None):
        env = Pictured(world())
        return run(rlsuite.make_agent("sarsa", env, seed=0), env, steps=steps, out=out)

    whole, part = start(80), start(7, tmp_path / "run")
    assert part.agent.here >= 0
    assert 4 < part.agent.n_states < whole.agent.n_states
    resumed = rlsuite.resume(tmp_path / "run", steps=80, env=Pictured(world()))
    assert same(resumed.agent.state_dict(), whole.agent.state_dict())
    whole.agent.load_state_dict(part.agent.state_dict())
    assert same(whole.agent.state_dict(), part.agent.state_dict())


@pytest.mark.parametrize(
    "space",
    [
        WORDS,
        spaces.Discrete(2**62, start=-5),
        spaces.MultiBinary(100),
        spaces.MultiDiscrete([[1000] * 3] * 2),
        spaces.Box(0, 1, (6, 6), np.bool_),
        spaces.Tuple([WORDS, spaces.Dict(z=WORDS, a=spaces.Box(-9, 9, (2,), np.int16))]),
    ],
)
def test_rows_are_given_in_the_order_met_and_lead_back(space, tmp_path):
    space.seed(0)
    met, agent = [space.sample() for _ in range(9)], QLearning(space, TWO)
    for obs in met * 2:
        agent.act(obs)
    agent.save(tmp_path / "agent.npz")
    loaded = rlsuite.load(tmp_path / "agent.npz")
    assert loaded.observation_space == space
    assert [loaded.row_of(obs) for obs in met] == list(range(9))
    for row, obs in enumerate(met):
        assert loaded.observation_of(row) in space
        assert same(loaded.observation_of(row), obs)
    for row in -1, 9, 1.0:
        with pytest.raises(RlsuiteError, match="9 rows are in use"):
            loaded.observation_of(row)


def test_observations_share_a_row_only_if_they_are_equal():
    agent = QLearning(spaces.Tuple([WORDS, WORDS, spaces.Box(0, 9, (1,), np.uint8)]), TWO)
    for obs in ("ab", "c", [1]), ("a", "bc", [1]), ["ab", "c", np.array([1.0])]:
        agent.act(obs)
    assert agent.encoder.rows_in_use() == 2
    for last in [257], [10], [1.5], [np.nan], [1, 1], "1", None:
        with pytest.raises(RlsuiteError, match="outside its space"):
            agent.act(("ab", "c", last))
    for obs in ("ab", "c", [1], 0), ("ab", 3, [1]), 7:
        with pytest.raises(RlsuiteError, match="outside its space"):
            agent.act(obs)


def test_listed_spaces_and_cells_have_rows_too():
    agent = QLearning(spaces.MultiDiscrete([3, 4]), TWO)
    assert (agent.row_of([2, 1]), agent.observation_of(9).tolist()) == (9, [2, 1])
    agent = QLearning(spaces.Box(0, 4, (2,)), TWO, discretize="grid:2")
    assert agent.row_of([3.9, 0.2]) == 2
    assert agent.observation_of(2) == pytest.approx([3, 1])
    with pytest.raises(RlsuiteError, match="not placed its cells"):
        QLearning(spaces.Box(0, 4, (2,)), TWO, discretize="kmeans:2").row_of([1, 1])


@pytest.mark.parametrize(("limit", "size"), [("MAX_OBSERVATIONS", 5), ("MAX_MEGABYTES", 26e-6)])
def test_past_the_limit_a_new_observation_is_refused(limit, size, monkeypatch):
    monkeypatch.setattr(growing, limit, size)
    agent = QLearning(WORDS, TWO)
    for word in "abcde":
        agent.act(word)
    with pytest.raises(RlsuiteError, match=r"met 5 different observations.*the limit"):
        agent.observe("a", 0, 1.0, "f", False, False)
    assert (agent.steps, agent.predict("f"), agent.row_of("e")) == (0, 0, 4)


def test_a_plug_ins_tables_grow_and_its_other_attributes_stay():
    class Mine(QLearning):
        def setup(self):
            super().setup()
            self._hope, self.notes = np.full((2, self.n_states), 7), ["-"] * self.n_states
            self.log, self.trail = np.zeros(0), []

    agent = Mine(WORDS, TWO)
    agent._hope[1, 1], agent.notes[0], agent.log, agent.trail = 3, "x", np.ones(3), [1]
    for word in "abc":
        agent.act(word)
    assert agent._hope.tolist() == [[7] * 8, [7, 3, *[7] * 6]]
    assert ("".join(agent.notes), agent.log.tolist(), agent.trail) == ("x-------", [1] * 3, [1])


def test_a_number_computed_from_the_size_follows_it_unless_it_was_changed():
    class Mine(QLearning):
        def setup(self):
            super().setup()
            self.share, self._rows, self.budget = 1 / self.n_states, self.n_states, self.n_states

    agent = Mine(WORDS, TWO)
    agent.budget -= 1
    for word in "abc":
        agent.act(word)
    assert (agent.n_states, agent.share, agent._rows, agent.budget) == (8, 1 / 8, 8, 3)


def test_a_passive_agent_takes_a_function_or_a_run_but_no_array(tmp_path):
    td = agent_class("td")
    agent = td(WORDS, TWO, policy=lambda word: len(word) % 2)
    assert [agent.act("a"), agent.act("ab"), agent.predict("abc"), agent.act("a")] == [1, 0, 1, 1]
    with pytest.raises(RlsuiteError, match="give a function"):
        td(WORDS, TWO, policy=[0, 1, 0, 1])
    env = gym.wrappers.TransformObservation(world(), int, spaces.Discrete(10**12))
    teacher = rlsuite.make_agent("q", env)
    teacher.observe(10**11, 2, 1.0, 0, True, False)
    teacher.save(tmp_path / "agent.npz")
    assert rlsuite.make_agent("td", env, policy=tmp_path / "agent.npz").act(10**11) == 2
