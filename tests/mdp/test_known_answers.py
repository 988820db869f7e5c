"""The planners against published figures."""

import numpy as np
import pytest

import rlsuite
from rlsuite import MDP
from tests.helpers import CLIFF, SLIPPERY, TAXI, recent

METHODS = ["vi", "pi", "mpi", "lp"]
UP, RIGHT, DOWN, LEFT = range(4)


def grid4x3(gamma=None, **settings):
    return MDP.from_env(rlsuite.make_env("grid4x3", **settings), gamma=gamma)


@pytest.mark.parametrize("method", METHODS)
def test_4x3_third_edition(method):
    solution = rlsuite.solve(grid4x3(), method)
    book = [0.812, 0.868, 0.918, 1, 0.762, 0.660, -1, 0.705, 0.655, 0.611, 0.388]
    assert solution.values == pytest.approx(book, abs=5e-4)
    assert solution.start_value == pytest.approx(0.705308, abs=1e-6)
    moving = np.delete(solution.policy, [3, 6])
    assert moving.tolist() == [RIGHT, RIGHT, RIGHT, UP, UP, UP, LEFT, LEFT, LEFT]


def test_4x3_fourth_edition():
    book = [0.8516, 0.9078, 0.9578, 0, 0.8016, 0.7003, 0, 0.7453, 0.6953, 0.6514, 0.4279]
    assert rlsuite.solve(grid4x3(reward_on="arrival")).values == pytest.approx(book, abs=5e-5)


def test_4x3_discounted():
    assert rlsuite.solve(grid4x3(gamma=0.9)).start_value == pytest.approx(0.296, abs=5e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("name", "gamma", "value"),
    [
        ("FrozenLake-v1", 0.99, 0.542026),
        ("FrozenLake-v1", 1, 0.823529),
        ("FrozenLake8x8-v1", 0.99, 0.414640),
        ("FrozenLake8x8-v1", 1, 1),
        (CLIFF, 0.99, -12.247898),
        (CLIFF, 1, -13),
        recent(SLIPPERY, 0.99, -46.352672),
        recent(SLIPPERY, 1, -64.70918),
        (TAXI, 0.99, 6.327464),
        (TAXI, 1, 7.93),
    ],
)
def test_gymnasium_values_are_found_and_attained(name, gamma, value, method):
    mdp = MDP.from_env(rlsuite.make_env(name), gamma=gamma)
    solution = rlsuite.solve(mdp, method)
    assert solution.start_value == pytest.approx(value, abs=6e-6)
    assert solution.error_bound <= 1e-6
    attained = rlsuite.evaluate_policy(mdp, solution.policy)
    assert np.abs(attained - solution.values).max() <= solution.error_bound
