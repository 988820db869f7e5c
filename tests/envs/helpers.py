"""Ways to make and compare worlds in tests."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

import rlsuite
from rlsuite import MDP, RlsuiteError
from rlsuite.envs.grid import LEGEND, Cell, Grid

SAMPLES = Path(__file__).with_name("samples")
UP, RIGHT, DOWN, LEFT = range(4)
SMALLER = {"car-rental": {"cars": 3}}


def model(name, **settings):
    return MDP.from_env(rlsuite.make_env(name, **settings))


def value(name, **settings):
    return rlsuite.solve(model(name, **settings)).start_value


def outcomes(mdp, s, a):
    """{(next state, reward, terminated): probability}, with repeats added up."""
    found = {}
    row = s * mdp.n_actions + a
    for i in range(mdp.offsets[row], mdp.offsets[row + 1]):
        key = mdp.next_state.item(i), mdp.reward.item(i), mdp.terminated.item(i)
        found[key] = found.get(key, 0) + mdp.probability.item(i)
    return found


def assert_same(one, other):
    per_outcome = "next_state", "probability", "reward", "terminated", "reward_std"
    for field in "offsets", "start", "gamma", *per_outcome:
        np.testing.assert_array_equal(getattr(one, field), getattr(other, field), field)
    assert names_of(one) == names_of(other)


def names_of(mdp):
    states, actions = range(mdp.n_states), range(mdp.n_actions)
    return list(map(mdp.name_of_state, states)), list(map(mdp.name_of_action, actions))


def refusal(name, **settings):
    with pytest.raises(RlsuiteError) as caught:
        rlsuite.make_env(name, **settings)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@st.composite
def grids(draw):
    legend = LEGEND | {
        "O": Cell(pit=True, reward=-3),
        "T": Cell(teleport="t"),
        "t": Cell(reward=-0.5),
        "^": Cell(wind="up"),
        "<": Cell(wind="left", strength=2),
    }
    height, width = draw(st.integers(1, 4)), draw(st.integers(2, 4))
    spare = height * width - 2
    cells = draw(st.lists(st.sampled_from("..#SHGOTt^<"), min_size=spare, max_size=spare))
    text = "".join(draw(st.permutations([*cells, "S", "t"])))
    return Grid(
        [text[i : i + width] for i in range(0, len(text), width)],
        legend,
        step_reward=-0.25,
        slips=draw(st.sampled_from([(1, 0, 0, 0), (0.8, 0.1, 0, 0.1), (0.4, 0.3, 0.2, 0.1)])),
        reward_on=draw(st.sampled_from(["state", "arrival"])),
        gamma=0.9,
        bump_reward=draw(st.sampled_from([None, -2.0])),
        king_moves=draw(st.booleans()),
        random_wind=draw(st.booleans()),
    )
