"""The built-in worlds against published figures and hand arithmetic."""

import numpy as np
import pytest

import rlsuite
from rlsuite import MDP
from tests.envs.helpers import DOWN, RIGHT, assert_same, model, outcomes, refusal, value
from tests.helpers import CLIFF

CHANGE_POINTS = [-1.64971, -1.56426, -0.73114, -0.45262, -0.08499, -0.04483, -0.02736, -0.02215]


def policy_4x3(step_reward):
    policy = rlsuite.solve(model("grid4x3", step_reward=step_reward), "pi").policy
    return np.delete(policy, [3, 6]).tolist()


def test_4x3_policy_changes_at_eight_step_rewards_and_nowhere_between():
    below = [policy_4x3(point - 1e-5) for point in CHANGE_POINTS]
    above = [policy_4x3(point + 1e-5) for point in CHANGE_POINTS]
    assert all(one != other for one, other in zip(below, above, strict=True))
    # A policy is optimal on an interval, so equal ends mean no change inside.
    assert [policy_4x3(-10), *above] == [*below, policy_4x3(-0.001)]


def test_5x5_top_row():
    mdp = model("grid5x5")
    random = rlsuite.evaluate_policy(mdp, np.full((25, 4), 0.25))
    assert random[:5] == pytest.approx([3.3, 8.8, 4.4, 5.3, 1.5], abs=0.05)
    optimal = rlsuite.solve(mdp).values
    assert optimal[:5] == pytest.approx([22.0, 24.4, 22.0, 19.4, 17.5], abs=0.05)
    assert optimal[1] == pytest.approx(10 / (1 - 0.9**5))


def test_shortest_paths():
    assert value("cliff") == pytest.approx(-13)
    assert value("windy") == pytest.approx(-15)
    assert value("windy", king_moves=True) == pytest.approx(-7)
    assert value("dyna-maze") == pytest.approx(0.95 ** (14 - 1))


def test_cliff_is_gymnasiums_wherever_an_agent_can_stand():
    ours, theirs = model("cliff"), model(CLIFF)
    assert outcomes(ours, 36, RIGHT) == {(36, -100, False): 1}
    for s, a in np.ndindex(37, 4):
        assert outcomes(ours, s, a) == outcomes(theirs, s, a)


@pytest.mark.parametrize("gusts", [[0], [-1, 0, 1]])
def test_wind_is_added_to_the_move_and_the_sum_kept_on_the_grid(gusts):
    mdp = model("windy", random_wind=len(gusts) > 1)
    wind = [0, 0, 0, 1, 1, 1, 2, 2, 1, 0]
    for row, column, a in np.ndindex(7, 10, 4):
        if (row, column) == (3, 7):
            continue
        down, right = [(-1, 0), (0, 1), (1, 0), (0, -1)][a]
        expected = {}
        for gust in gusts:
            lift = wind[column] and wind[column] + gust
            after = 10 * min(max(row + down - lift, 0), 6) + min(max(column + right, 0), 9)
            key = after, -1, after == 37
            expected[key] = expected.get(key, 0) + 1 / len(gusts)
        assert outcomes(mdp, 10 * row + column, a) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "change_at", "before", "after"),
    [("blocking-maze", 1000, 10, 16), ("shortcut-maze", 3000, 16, 10)],
)
def test_a_changing_maze_is_solved_as_it_is_now(name, change_at, before, after):
    env = rlsuite.make_env(name)
    env.reset(seed=0)
    for _ in range(change_at - 1):
        env.step(DOWN)
    assert rlsuite.solve(MDP.from_env(env)).start_value == pytest.approx(0.95 ** (before - 1))
    env.reset()
    env.step(DOWN)
    assert rlsuite.solve(MDP.from_env(env)).start_value == pytest.approx(0.95 ** (after - 1))


def test_four_rooms():
    mdp = model("four-rooms")
    assert mdp.n_states == 104
    expected = {(1, 0, False): 2 / 3, (0, 0, False): 2 / 9, (10, 0, False): 1 / 9}
    assert outcomes(mdp, 0, RIGHT) == pytest.approx(expected)
    assert value("four-rooms", slip=0) == pytest.approx(0.9 ** (14 - 1))


def test_random_walks():
    assert rlsuite.solve(model("random-walk")).values[1:6] == pytest.approx(np.arange(1, 6) / 6)
    longer = rlsuite.solve(model("random-walk", states=19, left_reward=-1)).values
    assert longer[1:20] == pytest.approx(np.arange(-9, 10) / 10)
    jumps = {(0, 0, True): 0.5, (2, 0, False): 0.25, (3, 0, False): 0.25}
    assert outcomes(model("random-walk", jump=2), 1, 0) == jumps


class Coin:
    """Goes right with chance `right`, and checks that it is never told the state."""

    def __init__(self, right):
        self.right = right

    def predict(self, observation):
        assert observation == 0
        return int(self.right > 0.5)

    def action_probabilities(self, observation):
        assert observation == 0
        return [1 - self.right, self.right]


def test_short_corridor_is_scored_on_what_the_agent_sees():
    mdp = model("short-corridor")
    chances = np.arange(0.55, 0.62, 0.002)
    values = [rlsuite.score(Coin(p), mdp, greedy=False).policy_value for p in chances]
    assert max(values) == pytest.approx(-11.66, abs=0.005)
    assert chances[np.argmax(values)] == pytest.approx(0.586, abs=0.001)
    assert rlsuite.score(Coin(1), mdp).policy_value == -np.inf


def test_max_bias():
    mdp = model("max-bias")
    assert rlsuite.solve(mdp).q_values[0, :2] == pytest.approx([-0.1, 0])
    assert mdp.legal[:2].sum(axis=1).tolist() == [2, 10]


def test_baird_makes_expected_td_diverge():
    env = rlsuite.make_env("baird")
    mdp, x = MDP.from_env(env), env.unwrapped.features
    weights = np.array([1.0, 1, 1, 1, 1, 1, 10, 1])
    assert (x @ weights).tolist() == [3] * 6 + [12]
    assert outcomes(mdp, 6, 0) == {(s, 0, False): 1 / 6 for s in range(6)}
    for _ in range(1000):
        errors = rlsuite.policy_operator(mdp, [1] * 7, x @ weights) - x @ weights
        weights += 0.01 / 7 * errors @ x
    assert np.abs(weights).max() > 100


def test_gambler_plays_boldly():
    solution = rlsuite.solve(model("gambler"))
    assert solution.values[[25, 50, 75]] == pytest.approx([0.4**2, 0.4, 0.4 + 0.6 * 0.4])
    assert solution.policy[50] == 50
    # With the odds in favour, staking 1 is best, and the value is the classic ruin formula.
    ruin = (1 - (0.4 / 0.6) ** 3) / (1 - (0.4 / 0.6) ** 10)
    assert value("gambler", goal=10, heads=0.6, capital=3) == pytest.approx(ruin)
    assert "below the goal" in refusal("gambler", capital=100)


def test_river_swim():
    mdp = model("river-swim")
    assert outcomes(mdp, 2, 1) == {(1, 0, False): 0.05, (2, 0, False): 0.6, (3, 0, False): 0.35}
    assert outcomes(mdp, 5, 1) == {(4, 1, False): 0.4, (5, 1, False): 0.6}
    assert rlsuite.evaluate_policy(mdp, [0] * 6)[0] == pytest.approx(0.005 / (1 - 0.99))
    assert rlsuite.solve(mdp).policy.tolist() == [1] * 6


@pytest.mark.parametrize("size", [1, 6])
def test_deep_sea_pays_one_path_in_two_to_the_size(size):
    mdp = model("deep-sea", size=size)
    assert rlsuite.solve(mdp).start_value == pytest.approx(0.99)
    random = rlsuite.evaluate_policy(mdp, np.full((mdp.n_states, 2), 0.5))
    assert random[0] == pytest.approx(2**-size - 0.01 / 2)


def test_deep_sea_hides_which_action_goes_right():
    for shuffle in False, True:
        mdp = model("deep-sea", shuffle=shuffle)
        always_one = rlsuite.evaluate_policy(mdp, [1] * mdp.n_states)[0]
        assert (always_one > 0.9) != shuffle


def test_bandit():
    assert value("bandit", means=[0.2, 0.7, -1]) == pytest.approx(0.7)
    means = model("bandit", arms=10_000).expected_reward
    assert (means.mean(), means.std()) == pytest.approx((0, 1), abs=0.04)


def test_forest():
    assert rlsuite.solve(model("forest")).values == pytest.approx([26.244, 29.484, 33.484])
    assert model("forest", states=4).expected_reward.tolist() == [[0, 0], [0, 1], [0, 1], [4, 2]]


@pytest.mark.parametrize(("size", "width"), [(2, 2), (2, 7), (9, 9), (10, 7), (7, 10), (12, 12)])
def test_a_maze_has_one_way_to_every_cell(size, width):
    env = rlsuite.make_env("maze", size=size, width=width, seed=size)
    mdp, is_open = MDP.from_env(env), ~env.unwrapped.grid.where("wall")
    assert is_open.shape == (size, width)
    doors = (is_open[1:] & is_open[:-1]).sum() + (is_open[:, 1:] & is_open[:, :-1]).sum()
    assert doors == mdp.n_states - 1
    assert np.isfinite(rlsuite.solve(mdp).values).all()
    assert value("maze", size=size, width=width, loops=1) == pytest.approx(2 - size - width)
    paid = value("maze", size=size, width=width, loops=1, goal_reward=50)
    assert paid == pytest.approx(53 - size - width)


@pytest.mark.parametrize("branching", [1, 5, 20])
def test_garnet_has_its_branching_factor(branching):
    mdp = model("garnet", states=20, actions=3, branching=branching)
    assert {len(outcomes(mdp, s, a)) for s, a in np.ndindex(20, 3)} == {branching}


@pytest.mark.parametrize("name", ["maze", "garnet", "bandit", "deep-sea"])
def test_a_seed_names_one_world(name):
    assert_same(model(name, seed=1), model(name, seed=1))
    with pytest.raises(AssertionError):
        assert_same(model(name, seed=1), model(name, seed=2))


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("maze", {"size": 2049}, "2048"),
        ("garnet", {"states": 10**12}, "limit"),
        ("garnet", {"states": 2}, "cannot exceed"),
        ("random-walk", {"states": 10**9}, "limit"),
        ("windy", {"kings_moves": True}, "did you mean 'king_moves'"),
        ("grid4x3", {"slip": 1.5}, "from 0 to 1"),
        ("cliff", {"observation": "pixels"}, "one-hot"),
        ("maze", {"size": 400, "observation": "one-hot"}, "limited"),
    ],
)
def test_bad_settings(name, settings, cause):
    assert cause in refusal(name, **settings)


def test_jacks_car_rental():
    mdp = model("car-rental")
    solution, at = rlsuite.solve(mdp), mdp.states.index
    values = [solution.values[at((n, n))] for n in (0, 10, 20)]
    assert values == pytest.approx([421.414, 574.948, 636.990], abs=1e-3)
    assert [mdp.actions[solution.policy[at(cars)]] for cars in ((20, 0), (0, 20))] == [5, -4]


def test_access_control_frees_a_server_that_was_just_taken():
    mdp = model("access-control", servers=1, free=0.25, priorities=[3])
    assert mdp.states == ((0, 3), (1, 3)) and mdp.legal.tolist() == [[True, False], [True, True]]
    assert outcomes(mdp, 1, 1) == {(0, 3, False): 0.75, (1, 3, False): 0.25}


def test_a_racing_car_speeds_up_by_one_a_step_and_cannot_jump_the_verge():
    assert value("racetrack", track="S.....F", noise=0) == -3  # 1 + 2 + 3 cells
    assert value("racetrack", track="S......F", noise=0) == -4
    assert value("racetrack", track="SF", noise=0.2) == pytest.approx(-1 / 0.8)
    assert not model("racetrack", track="S..#F", noise=0).terminated.any()
