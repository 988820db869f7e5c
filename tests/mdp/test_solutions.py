"""What can be asked of a solution, and the run that `solve --out` makes of it."""

import collections
import gc
import runpy
import sys
import weakref

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite import MDP, POMDP, RlsuiteError, solve

pytestmark = pytest.mark.usefixtures("unrendered")  # each saved solution has a report

Machine = collections.namedtuple("Machine", ["wear", "value"])
SHOP = """
start, actions, gamma = 3, [5, 0], 0.5
def step(stock, order, rng):
    return 3 + 2 * (order > 0), stock - order / 5 - 9 * (stock == 5 and order > 0), False
"""


def harvest(age, action, rng):
    """A tree of age 1, 2 or 3 sells for its age squared. None of them is its own number."""
    return (1, age**2, False) if action == "cut" else (min(age + 1, 3), 0, False)


@pytest.fixture(scope="module")
def orchard():
    return MDP.from_function(harvest, 1, ["wait", "cut"], gamma=0.9)


def model_of(world, gamma=None, **settings):
    return MDP.from_env(rlsuite.make_env(world, **settings), gamma)


def test_a_functions_own_states_get_its_own_actions(orchard):
    solution = solve(orchard)
    assert solution.model is orchard
    assert [solution.predict(age) for age in (1, np.int64(2), 3.0)] == ["wait", "wait", "cut"]
    assert solution.value(3) == pytest.approx(9 / (1 - 0.9**3), abs=1e-5)
    assert (orchard.index_of_state(3), orchard.index_of_action("cut")) == (2, 1)
    assert solve(orchard, criterion="average").predict(2) == "wait"


@pytest.mark.parametrize("state", [0, 4, "1", (1, 2), [1], None, {"age": 1}, np.ones((2, 2))])
def test_an_unknown_state_gets_one_line(orchard, state):
    with pytest.raises(RlsuiteError, match=r"^there is no state [^\n]*the states are 1, 2, 3$"):
        solve(orchard).predict(state)


def test_a_misspelt_name_is_mended(orchard):
    with pytest.raises(RlsuiteError, match="did you mean 'wait'"):
        orchard.index_of_action("wiat")


def test_a_horizon_has_a_policy_for_each_step(orchard):
    solution = solve(orchard.with_gamma(1), horizon=3)
    assert [solution.predict(1, step=t) for t in range(3)] == ["wait", "wait", "cut"]
    assert [solution.value(1, step=t) for t in range(3)] == [9, 4, 1]
    frame = solution.to_frame()
    assert list(frame) == ["step", "age", "action", "value"]
    assert frame[frame.age == 1].to_numpy().tolist() == [
        [0, 1, "wait", 9],
        [1, 1, "wait", 4],
        [2, 1, "cut", 1],
    ]
    with pytest.raises(RlsuiteError, match="from 0 to 2"):
        solution.predict(1, step=3)


@pytest.mark.parametrize("observation", ["index", "coordinates", "one-hot"])
def test_an_observation_gets_an_action_that_the_environment_takes(observation):
    env = rlsuite.make_env("cliff", observation=observation)
    solution, (obs, _), steps, ended = solve(MDP.from_env(env)), env.reset(seed=0), 0, False
    while not ended and steps < 20:
        obs, _, ended, _, _ = env.step(solution.predict(obs))
        steps += 1
    assert steps == 13


def test_blackjacks_observation_is_a_tuple():
    solution = solve(MDP.from_env(gym.make("Blackjack-v1"), gamma=1))
    assert [solution.predict(hand) for hand in [(20, 10, 0), (13, 10, 0), [13, 6, 0]]] == [0, 1, 0]


@pytest.mark.usefixtures("plain_tables")
def test_an_estimate_takes_real_observations():
    env = gym.wrappers.TransformObservation(
        gym.make("FrozenLake-v1", desc=["SFG"], is_slippery=False),
        lambda s: s + 10,
        gym.spaces.Discrete(3, start=10),
    )
    solution = solve(MDP.estimate(env, steps=300, seed=0))
    assert [solution.predict(10), solution.predict(11)] == [2, 2]
    assert solution.to_frame().state.tolist() == [10, 11, 12]


def test_a_frame_has_a_column_for_each_variable():
    def step(machine, action, rng):
        return Machine(1, "low"), machine.wear, False

    mdp = MDP.from_function(step, Machine(0, "high"), ["run"], gamma=0.5)
    assert solve(mdp, "pi").to_frame().to_dict("list") == {
        "wear": [0, 1],
        "state_value": ["high", "low"],
        "action": ["run", "run"],
        "value": pytest.approx([1, 2]),
    }
    assert solve(mdp, criterion="average").to_frame().gain.tolist() == [1, 1]


def test_a_frame_without_pandas_gets_one_line(orchard, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(RlsuiteError, match="pip install pandas"):
        solve(orchard).to_frame()


def test_a_pomdps_solution_takes_beliefs():
    tiger = POMDP.from_env(rlsuite.make_env("tiger"))
    solution = solve(tiger, "qmdp")
    assert not isinstance(tiger, MDP)
    assert (solution.predict([0.5, 0.5]), solution.predict([1, 0])) == ("listen", "open-right")
    frame = solution.to_frame().set_index("action")
    assert frame.loc["open-left"].to_dict() == pytest.approx({"tiger-left": 90, "tiger-right": 200})
    with pytest.raises(RlsuiteError, match="belong to beliefs"):
        _ = solution.policy


def test_a_remembered_optimum_does_not_keep_its_model_alive():
    mdp = MDP.from_arrays([[[1]]], [1])
    rlsuite.score([0], mdp)
    alive = weakref.ref(mdp)
    del mdp
    gc.collect()
    assert alive() is None


def test_a_tolerance_below_rounding_costs_no_more_iterations():
    garnet = model_of("garnet", 0.999, states=1200)
    usual, tight = solve(garnet, "mpi"), solve(garnet, "mpi", tol=1e-12)
    assert tight.iterations <= 2 * usual.iterations
    exact = rlsuite.evaluate_policy(garnet, tight.policy)
    assert np.abs(tight.values - exact).max() <= tight.error_bound <= 1e-9 * np.abs(exact).min()


@pytest.mark.parametrize(
    "flags",
    [
        "--env grid4x3",
        "--env cliff --env-set observation=coordinates",
        "--env cliff --env-set observation=one-hot",
        "--env shop.py",
        "--env gambler",
        "--env FrozenLake-v1 --gamma 1",
        "--env Blackjack-v1 --gamma 1",
        "--env forest --criterion average",
        "--env grid4x3 --horizon 5",
        "--env cliff --steps 3000 --seed 0 --gamma 0.9",
        "--env t-maze",
        "--env t-maze --env-set observation=one-hot",
        "--env tiger --gamma 1 --horizon 3",
    ],
)
@pytest.mark.usefixtures("plain_tables")
def test_every_optimal_policy_is_saved_as_a_run(flags, cli, tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    solved = cli(f"solve {flags} --out run --json").json
    scored = cli("eval run --episodes 1 --json").json
    assert (scored["policy_loss"], scored["criterion"]) == (0, solved["criterion"])
    assert scored["policy_value"] == pytest.approx(solved["start_value"], abs=1e-5)
    assert cli("collect run --steps 20 --out steps.csv").status == 0
    assert cli("export run --out policy.py").status == 0
    assert rlsuite.load("run").steps == 0


@pytest.mark.parametrize(
    ("flags", "worth"), [("--env cliff --horizon 3", -3), ("--env cliff", -13)]
)
@pytest.mark.usefixtures("plain_tables")
def test_a_saved_policy_can_be_watched(flags, worth, cli):
    assert cli(f"solve {flags} --gamma 1 --out run").status == 0
    assert f"mean return {worth}." in cli("watch run --episodes 1 --record a.gif").out


@pytest.mark.usefixtures("plain_tables")
def test_the_score_of_a_saved_plan_names_its_horizon(cli):
    assert cli("solve --env cliff --horizon 3 --gamma 1 --out run").status == 0
    terms = "(exact, from the start, gamma = 1, 3 steps to go)"
    assert f"Policy value -3, optimal -3, loss 0 {terms}" in cli("eval run --episodes 1").out


def test_a_saved_plan_counts_the_steps_of_each_episode(orchard, tmp_path):
    solve(orchard.with_gamma(1), horizon=3).agent().save(tmp_path / "plan.npz")
    agent = rlsuite.load(tmp_path / "plan.npz")
    history = rlsuite.train(
        agent, rlsuite.MDPEnv(orchard), episodes=2, max_episode_steps=3, engine="gym"
    )
    assert history.returns.tolist() == [9, 9]


def test_an_exported_plan_counts_its_steps(orchard, tmp_path):
    rlsuite.export(solve(orchard.with_gamma(1), horizon=3), tmp_path / "plan.py")
    plan = runpy.run_path(str(tmp_path / "plan.py"))
    for _ in range(2):
        plan["reset"]()
        assert [plan["predict"](1) for _ in range(3)] == ["wait", "wait", "cut"]
