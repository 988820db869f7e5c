import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from scipy import sparse

import rlsuite
from rlsuite import MDP, RlsuiteError
from tests.helpers import table

P = np.array([[[0.5, 0.5], [0, 1]], [[1, 0], [0.25, 0.75]]])


@pytest.mark.parametrize(
    "form", [np.asarray, lambda p: p.tolist(), lambda p: [*map(sparse.coo_matrix, p)]]
)
@pytest.mark.parametrize(
    ("R", "expected"),
    [
        ([1, 2], [[1, 1], [2, 2]]),
        ([[1, 2], [3, 4]], [[1, 2], [3, 4]]),
        ([[[2, 4], [9, 1]], [[5, 9], [4, 8]]], [[3, 5], [1, 7]]),
        ([sparse.eye(2), sparse.eye(2) * 4], [[0.5, 4], [1, 3]]),
    ],
)
def test_every_form_of_arrays(form, R, expected):
    mdp = MDP.from_arrays(form(P), R, gamma=0.5)
    assert mdp.expected_reward.tolist() == expected
    assert mdp.transitions.toarray().tolist() == [[0.5, 0.5], [1, 0], [0, 1], [0.25, 0.75]]
    assert mdp.start.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"P": P * 0.9}, "state 0, action 0 sum to 0.9"),
        ({"P": P * [[[1]], [[0]]]}, "state 0, action 1 sum to 0;"),
        ({"P": [[[1.5, -0.5], [0, 1]]]}, "probability of -0.5"),
        ({"P": [[[np.nan, 1], [0, 1]]]}, "probability of nan"),
        ({"P": P[0]}, r"shape \(A, S, S\)"),
        ({"P": np.ones((3, 3, 2)) / 2}, r"shape \(A, S, S\)"),
        ({"R": [np.nan, 0]}, "reward of nan"),
        ({"R": [0, np.inf]}, "state 1, action 0 has a reward of inf"),
        ({"R": [1, 2, 3]}, r"R must have shape \(2,\)"),
        ({"gamma": 1.5}, "gamma is 1.5"),
        ({"gamma": np.nan}, "gamma is nan"),
        ({"start": [0.5, 0.6]}, "sum to 1.1"),
        ({"start": 2}, "start must be a state from 0 to 1"),
    ],
)
def test_bad_arrays_are_named(change, message):
    with pytest.raises(RlsuiteError, match=message):
        MDP.from_arrays(**{"P": P, "R": [0, 1], "gamma": 0.9} | change)


def test_text_is_not_taken_for_a_flag():
    with pytest.raises(RlsuiteError, match="terminated holds text"):
        table([(0, 0, 0, 1, 0, "false")])


@pytest.mark.parametrize(
    "use", [rlsuite.solve, rlsuite.MDPEnv, lambda given: rlsuite.POMDP.from_mdp(given, np.eye(2))]
)
def test_an_array_is_not_taken_for_a_model(use):
    with pytest.raises(RlsuiteError, match="takes a model"):
        use(P)


def test_the_model_does_not_share_the_callers_arrays():
    given, start = P.copy(), np.array([1.0, 0.0])
    mdp = MDP.from_arrays(given, [0, 1], start=start)
    given[:], start[:] = 0, 0
    assert (mdp.probability.sum(), mdp.start.sum()) == (4, 1)


def test_a_successor_listed_twice_keeps_both_rewards_and_zero_chances_count_for_nothing():
    mdp = table([(0, 0, 0, 0.25, 4, True), (0, 0, 0, 0, 99), (0, 0, 0, 0.75, -2)], gamma=0.5)
    assert mdp.reward.tolist() == [4, -2]
    assert rlsuite.solve(mdp).start_value == pytest.approx(-0.5 / (1 - 0.5 * 0.75), abs=1e-6)


def test_a_large_sparse_model_is_solved_and_scored_without_a_dense_array():
    n = 200_000  # S×S doubles would be 320 GB
    ring = sparse.csr_array((np.ones(n), (np.arange(n), (np.arange(n) + 1) % n)))
    mdp = MDP.from_arrays([ring], np.ones(n), gamma=0.5)
    assert rlsuite.score(np.zeros(n), mdp).policy_value == pytest.approx(2)


class Windy(FrozenLakeEnv):
    def step(self, action):
        return super().step(0)


def test_a_table_that_is_not_the_whole_truth_gives_way_to_what_step_does():
    tripled = gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), lambda reward: 3 * reward)
    assert rlsuite.solve(MDP.from_env(tripled)).start_value == pytest.approx(3 * 0.542026, abs=1e-5)
    assert rlsuite.solve(MDP.from_env(Windy())).start_value == 0  # it never gets off the left edge


def test_a_wrapped_game_of_cards_is_neither_scored_nor_compiled():
    env, cause = gym.wrappers.TransformReward(gym.make("Blackjack-v1"), abs), "TransformReward"
    with pytest.raises(RlsuiteError, match=cause):
        MDP.from_env(env)
    agent = rlsuite.make_agent("q", env, seed=0)
    assert rlsuite.train(agent, env, steps=10, seed=0).engine == "gym"
    with pytest.raises(RlsuiteError, match=cause):
        rlsuite.train(agent, env, steps=10, engine="compiled")
