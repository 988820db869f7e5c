"""Spaces, masks, checkpoints and bad input."""

import copy
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.pipeline import make_pipeline

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.agents.registry import AGENTS, agent_class
from rlsuite.runs.config import RunConfig
from rlsuite.spaces.coordinates import Coordinates
from tests.helpers import TABULAR, random_mdp, same, trained

pytestmark = pytest.mark.usefixtures("plain_python")

APPROXIMATE = [name for name in AGENTS if name not in TABULAR]
CONFIGS = sorted((Path(__file__).parents[3] / "configs" / "tuned").glob("*.toml"))
MIXED = spaces.Dict(
    place=spaces.Box(-np.inf, np.inf, (2, 1)),
    more=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary(2)]),
    gears=spaces.MultiDiscrete([2, 3], start=[5, 0]),
)


def test_coordinates_read_back_as_the_element_they_came_from():
    space = copy.deepcopy(MIXED)
    space.seed(0)
    for element in (space.sample() for _ in range(20)):
        again = Coordinates(space).element(Coordinates(space).of(element))
        assert again in space
        assert same(spaces.flatten(space, again), spaces.flatten(space, element))


@pytest.mark.parametrize("name", APPROXIMATE)
def test_composite_spaces_work_and_survive_a_checkpoint(name, tmp_path):
    seen, actions = copy.deepcopy(MIXED), spaces.Discrete(3, start=7)
    seen.seed(0)
    agent, obs = agent_class(name)(seen, actions, seed=0), seen.sample()
    for t in range(30):
        action, before, obs = agent.act(obs), obs, seen.sample()
        assert action in actions
        agent.observe(before, action, 1.0, obs, t % 10 == 9, False)
    agent.save(tmp_path / "agent.npz")
    assert same(rlsuite.load(tmp_path / "agent.npz").state_dict(), agent.state_dict())
    assert (agent.steps, agent.episodes) == (30, 3)


@pytest.mark.parametrize("name", APPROXIMATE)
def test_masks_are_obeyed(name):
    mdp = random_mdp(1)
    agent = trained(name, rlsuite.MDPEnv(mdp), steps=600).agent  # an illegal action would raise
    for s, mask in enumerate(mdp.legal):
        assert mask[agent.predict(s, mask=mask)]
        assert not agent.action_probabilities(s, mask=mask)[~mask].any()


@pytest.mark.parametrize(
    ("name", "env", "settings"),
    [
        *[(name, "CartPole-v1", {}) for name in APPROXIMATE],
        ("es", "Pendulum-v1", {"pairs": 1}),
        ("actor-critic", "Pendulum-v1", {}),
        ("ppo", "Pendulum-v1", {"update_every": 150, "epochs": 2}),
        ("linear-q", "CartPole-v1", {"features": "rbf:5:gmm", "lam": 0.5}),
        ("fqi", "CartPole-v1", {"model": "network", "iterations": 2}),
        ("fqi", "CartPole-v1", {"model": "ExtraTreeRegressor", "iterations": 2, "epsilon": 0.9}),
        ("q", "CartPole-v1", {"discretize": "kmeans:10"}),
        ("q", "CartPole-v1", {"discretize": "grid:3"}),
    ],
)
def test_a_resumed_run_equals_an_undisturbed_one(name, env, settings, tmp_path):
    # Long enough for a first fit or update after a resume, and for any clusters to be placed.
    steps = 1100 if name in ("ppo", "q") or "features" in settings else 640
    whole = trained(name, rlsuite.make_env(env), steps=steps, **settings)
    agent = rlsuite.make_agent(name, world := rlsuite.make_env(env), seed=0, **settings)
    rlsuite.train(agent, world, steps=steps // 2 + 5, seed=0, out=tmp_path)
    rlsuite.resume(tmp_path, steps=steps - 67)
    resumed = rlsuite.resume(tmp_path, steps=steps)
    assert same(resumed.agent.state_dict(), whole.agent.state_dict())
    assert same(resumed.returns, whole.returns)


def test_a_policys_table_has_its_rows_in_the_same_order_on_features_as_in_a_table():
    seen = spaces.Dict(more=copy.deepcopy(MIXED["more"]), gears=copy.deepcopy(MIXED["gears"]))
    seen.seed(0)
    rows = np.random.default_rng(0).dirichlet([1, 1], 72)
    agents = [agent_class(n)(seen, spaces.Discrete(2), policy=rows) for n in ("td", "linear-td")]
    for obs in (seen.sample() for _ in range(30)):
        assert same(*(agent.action_probabilities(obs) for agent in agents))


def test_a_features_function_is_given_observations_and_must_be_passed_again(grid, tmp_path):
    def features(obs):
        return np.eye(11)[obs]

    agent = trained("linear-q", grid, steps=300, features=features).agent
    assert same(agent.weights, trained("linear-q", grid, steps=300).agent.weights)
    agent.save(tmp_path / "a.npz")
    with pytest.raises(RlsuiteError, match="pass features= again"):
        rlsuite.load(tmp_path / "a.npz")
    assert rlsuite.load(tmp_path / "a.npz", features=features).value(7) == agent.value(7)


def test_a_regressor_object_is_saved_as_data_and_a_pipeline_is_passed_again(grid, tmp_path):
    trees = ExtraTreesRegressor(n_estimators=2)
    for model, again in (trees, {}), (make_pipeline(trees), {"model": make_pipeline(trees)}):
        agent = trained("fqi", grid, steps=100, warmup=100, iterations=2, model=model).agent
        agent.save(tmp_path / "a.npz")
        assert rlsuite.load(tmp_path / "a.npz", **again).value(7) == agent.value(7) != 0


def test_grid_cells_are_equal_slices_between_the_bounds():
    box = spaces.Box(np.array([0.0, -1]), np.array([10.0, 1]), dtype=np.float64)
    agent = agent_class("q")(box, spaces.Discrete(2), discretize="grid:5x2")
    cells = [agent.encoder.index(x) for x in ([0, -1], [1.9, 0.1], [2.1, -0.1], [10, 1], [99, -9])]
    assert cells == [0, 1, 2, 9, 8]
    assert np.allclose(agent.encoder.element(3), [3, 0.5])


def test_a_discretized_agent_is_scored_exactly_on_a_finite_world():
    env = rlsuite.make_env("grid4x3", observation="one-hot")
    agent = trained("q", env, steps=15_000, discretize="kmeans:11").agent
    assert rlsuite.score(agent, rlsuite.MDP.from_env(env)).policy_loss < 0.1


@pytest.mark.parametrize(
    ("name", "env", "settings", "message"),
    [
        ("q", "CartPole-v1", {}, "--discretize kmeans:200"),
        ("td", "Pendulum-v1", {"discretize": "grid:3"}, "needs discrete actions.*q or dqn"),
        ("q", "CartPole-v1", {"discretize": "kmeans"}, "write it like grid:10"),
        ("q", "CartPole-v1", {"discretize": "grid:3x3"}, "has 4 numbers"),
        ("q", "CartPole-v1", {"discretize": "grid:1000"}, "too large"),
        ("q", "CartPole-v1", {"discretize": "gmm:99999"}, "limit of 2,000"),
        ("q", "grid4x3", {"discretize": "grid:3"}, "already states"),
        ("dqn", "Pendulum-v1", {"levels": 1}, "levels is 1"),
        ("dqn", "grid4x3", {"hidden": [9999, 9999]}, "make hidden"),
        ("dqn", "grid4x3", {"buffer_size": 10**10}, "lower buffer_size"),
        ("linear-q", "CartPole-v1", {"features": "one-hot"}, "need a finite space"),
        ("linear-q", "CartPole-v1", {"features": "tile"}, "tiles:8x8"),
        ("linear-q", "grid4x3", {"features": [[1.0], [2.0]]}, "has 2 rows"),
        ("linear-td", "baird", {"initial_weights": [1, 2]}, "or all 8"),
        ("linear-td", "grid4x3", {"policy": "random", "behaviour": "optimal"}, "never takes"),
        ("reinforce", "grid4x3", {"initial_policy": [0.5, 0.5]}, "one probability for each"),
        ("es", "CartPole-v1", {"model": "tabular"}, "set model to linear or network"),
        ("fqi", "CartPole-v1", {"features": "tiles"}, "at most 5,000 features"),
        ("fqi", "grid4x3", {"model": "Ridge(alpha=-1)"}, "Ridge failed.*change the model"),
    ],
)
def test_bad_settings_name_their_cause(name, env, settings, message):
    with pytest.raises(RlsuiteError, match=message):
        trained(name, rlsuite.make_env(env), steps=600, **settings)


@pytest.mark.parametrize(
    ("name", "settings", "cure"),
    [
        ("linear-sarsa", {"features": "coordinates", "alpha": 1, "lam": 1}, "lower alpha or lam"),
        ("fqi", {"features": "polynomial:6", "ridge": 1e-9}, "lower gamma, raise ridge"),
        ("dqn", {"alpha": 1, "hidden": [64] * 10}, "lower alpha"),
    ],
)
def test_weights_that_diverge_name_the_setting_and_leave_a_checkpoint(name, settings, cure, cli):
    words = [word for key in settings for word in ("--set", f"{key}={settings[key]}")]
    command = f"train --agent {name} --env MountainCar-v0 --gamma 1 --steps 5000 --out run"
    assert re.search(f"diverged at step .*{cure}", cli(command, *words).error)
    assert np.isfinite(rlsuite.load("run").value([-0.5, 0.0]))


@pytest.mark.parametrize("name", ["dqn", "es", "q"])
def test_bad_experience_is_refused_and_changes_nothing(name):
    settings = {"discretize": "grid:3"} if name == "q" else {}
    agent = rlsuite.make_agent(name, gym.make("CartPole-v1"), **settings)
    before, good = agent.state_dict(), np.zeros(4)
    for action, reward, after, message in [
        (0, 1.0, [0, np.nan, 0, 0], "holds a NaN"),
        (0, 1.0, [0, 0, 0], "observation .* is outside its space"),
        (2, 1.0, good, "action 2 is outside"),
        (0, np.inf, good, "reward is inf"),
    ]:
        with pytest.raises(RlsuiteError, match=message):
            agent.observe(good, action, reward, after, False, False)
    assert same(agent.state_dict(), before)


def test_an_unsupported_space_is_named():
    with pytest.raises(RlsuiteError, match="observation space holds a Text"):
        agent_class("dqn")(spaces.Dict(note=spaces.Text(5)), spaces.Discrete(2))


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_every_config_runs(path, cli):
    assert RunConfig.read(path).steps
    if "LunarLander" in RunConfig.read(path).env:
        pytest.importorskip("Box2D")
    assert cli("train --json --steps 300 --config", path).json["steps"] == 300
