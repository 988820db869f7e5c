"""Episodes that start in a chosen state, or in any."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import rlsuite
from rlsuite import MDP, RlsuiteError
from rlsuite.jit import Struct
from tests.helpers import trained

ENVS = Path(__file__).parents[2] / "envs"


@pytest.mark.parametrize(
    ("world", "state", "number"),
    [
        ("grid4x3", 5, 5),
        ("grid4x3", np.int64(0), 0),
        ("grid4x3", (1, 2), 5),
        ("blocking-maze", [0, 1], 1),
        ("car-rental", np.array([1, 2]), 23),
        (ENVS / "recycling_robot.csv", "low", 1),
    ],
)
def test_a_reset_starts_in_the_state_asked_for(world, state, number):
    env = rlsuite.make_env(world)
    assert (env.reset(seed=0, options={"state": state})[0], env.unwrapped.s) == (number, number)
    assert env.unwrapped.mdp.start[env.reset()[0]] > 0
    assert MDP.from_env(rlsuite.make_env(world, start_in=state)).start[number] == 1


@pytest.mark.parametrize("state", [11, -1, (1, 1), "kitchen", 2.5, True])
def test_a_state_that_is_not_there_is_refused(state, grid):
    with pytest.raises(RlsuiteError, match=r"there is no state .* from 0 to 10"):
        grid.reset(options={"state": state})


def test_an_unknown_option_is_not_ignored_in_silence(grid):
    with pytest.warns(UserWarning, match="ignores the option 'start'; it takes 'state'"):
        grid.reset(options={"start": 3})


def test_a_simulated_world_starts_in_the_state_asked_for(monkeypatch):
    monkeypatch.setattr(Struct, "_compiles", False)
    env = runpy.run_path(ENVS / "puddle_world.py")["PuddleWorld"]()
    assert env.reset(options={"state": [0.25, 0.5]})[0].tolist() == [0.25, 0.5]
    with pytest.raises(RlsuiteError, match="give finite numbers, such as"):
        env.reset(options={"state": [0.25]})


@pytest.mark.parametrize("world", ["tiger", "grid4x3-sensor"])
def test_a_hidden_state_can_be_chosen_too(world):
    env = rlsuite.make_env(world, start_in=1)
    assert rlsuite.POMDP.from_env(env).start[1] == 1
    blank = env.reset(seed=0)[0]
    env.step(0)
    assert (env.reset(options={"state": 0})[0], env.unwrapped.s) == (blank, 0)


def test_anywhere_leaves_out_the_terminal_states():
    start = MDP.from_env(rlsuite.make_env("random-walk", start_in="anywhere")).start
    assert start.tolist() == [0, *[0.2] * 5, 0]


def test_exploring_starts_learn_blackjack():
    env = rlsuite.make_env("blackjack", start_in="anywhere")
    dealt = MDP.from_env(rlsuite.make_env("blackjack"))
    assert rlsuite.solve(dealt).start_value == pytest.approx(-0.046556, abs=1e-6)
    agent = trained("mc", env, episodes=500_000, exploration="exploring-starts", alpha="1/n").agent
    assert rlsuite.score(agent, dealt).policy_loss < 0.005
