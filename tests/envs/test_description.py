"""What is known of an environment, and that none of it goes stale."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv

import rlsuite
from rlsuite.envs.description import describe


def test_an_edit_to_a_table_shows_in_the_next_description():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    before = describe(env).model
    assert describe(gym.make("FrozenLake-v1", is_slippery=False)).model is before
    env.unwrapped.P[0][0] = [(1.0, 0, 7.0, True)]
    assert (before.expected_reward[0, 0], describe(env).model.expected_reward[0, 0]) == (0, 7)


def test_wrappers_around_one_core_are_described_apart():
    env = rlsuite.make_env("forest")
    scaled = describe(gym.wrappers.TransformReward(env, lambda reward: 2 * reward))
    short = describe(gym.wrappers.TimeLimit(env, 5))
    assert (scaled.model.expected_reward == 2 * short.model.expected_reward).all()
    assert short.model is scaled.own_model and short.why_no_simulator is None
    assert (scaled.time_limit, short.time_limit, scaled.gamma) == (100, 5, 0.9)


def test_one_description_follows_a_world_that_changes():
    world = describe(rlsuite.make_env("blocking-maze", change_at=1))
    world.env.reset(seed=0)
    first, door = world.model, world.core.grid.state_at[3, 8]
    assert world.changes and door not in world.layout.marks
    world.env.step(0)
    assert world.model is not first and world.layout.marks[door] == "#"


def test_the_true_state_is_read_where_there_is_one():
    hidden, cards = describe(rlsuite.make_env("tiger")), describe(gym.make("Blackjack-v1"))
    hidden.core.s = 1
    seen, _ = cards.env.reset(seed=0)
    assert hidden.state() == 1 and cards.model.observation(cards.state()) == seen
    assert describe(gym.make("CartPole-v1")).state() is None


def test_labels_go_with_the_space_that_a_wrapper_changes():
    env = gym.make("Blackjack-v1")
    assert describe(env).labels.parts == ("player_sum", "dealer_card", "usable_ace")
    flat = describe(gym.wrappers.FlattenObservation(env)).labels
    assert (flat.parts, flat.actions) == ((), ("stick", "hit"))


def test_a_lake_has_a_layout_unless_a_subclass_adds_states():
    class Lake(FrozenLakeEnv):
        pass

    lake = Lake(desc=["SH", "FG"])
    assert describe(lake).layout.marks == {1: "H", 3: "G"}
    lake.observation_space, lake.initial_state_distrib = gym.spaces.Discrete(5), np.eye(5)[0]
    assert describe(lake).layout is None and describe(lake).model.n_states == 5


def test_a_vector_is_no_one_environment():
    with pytest.raises(rlsuite.RlsuiteError, match="expected one Gymnasium environment"):
        describe(gym.make_vec("FrozenLake-v1", 2))


class Detour(gym.Env):
    """Its table leaves out the detour, which pays nothing at first and 5 a step later."""

    observation_space, action_space = gym.spaces.Discrete(3), gym.spaces.Discrete(2)

    def __init__(self):
        ending = {s: {a: [(1.0, 2, pay, True)] for a in range(2)} for s, pay in [(1, 5), (2, 0)]}
        self.P, self.initial_state_distrib = {0: {0: [(1.0, 2, 1, True)]}} | ending, [1, 0, 0]

    def reset(self, seed=None, options=None):
        self.s = 0
        return self.s, {}

    def step(self, action):
        reward = 5 if self.s == 1 else int(action == 0)
        self.s = 1 if (self.s, action) == (0, 1) else 2
        return self.s, reward, self.s == 2, False, {}


def test_a_table_that_leaves_out_an_action_of_step_is_not_trusted():
    assert rlsuite.solve(rlsuite.MDP.from_env(Detour(), 0.9)).start_value == pytest.approx(0.9 * 5)
