"""FrozenLake at any size."""

import gymnasium as gym
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

from rlsuite import RlsuiteError, make_env
from rlsuite.envs.recipe import recipe_of


def rows(env):
    return ["".join(row) for row in env.unwrapped.desc.astype(str)]


@pytest.mark.parametrize(("size", "id"), [(4, "FrozenLake-v1"), (8, "FrozenLake8x8-v1")])
def test_two_sizes_are_gymnasiums_own(size, id):
    ours, theirs = make_env("FrozenLake-v1", size=size), gym.make(id)
    assert rows(ours) == rows(theirs)
    assert ours.spec.max_episode_steps == theirs.spec.max_episode_steps


def test_any_other_is_random_and_a_run_makes_it_again(tmp_path):
    env = make_env("FrozenLake-v1", size=8, seed=3, frozen=0.8, is_slippery=False)
    again = recipe_of(env).make(tmp_path)
    assert rows(env) == rows(again) == generate_random_map(8, 0.8, 3)
    assert (len(again.unwrapped.P[0][0]), again.spec.max_episode_steps) == (1, 200)
    assert make_env("FrozenLake-v1", size=5, max_episode_steps=7).spec.max_episode_steps == 7


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": 1}, "size is 1"),
        ({"seed": 1}, "give its size too"),
        ({"size": 5, "map_name": "8x8"}, "drop one"),
        ({"sise": 5}, "did you mean 'size'"),
    ],
)
def test_mistakes(settings, message):
    with pytest.raises(RlsuiteError, match=message):
        make_env("FrozenLake-v1", **settings)
