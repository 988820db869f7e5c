"""Checkpoints of format 1, each saved mid-episode by an agent that had learned its world."""

from pathlib import Path

import numpy as np
import pytest

import rlsuite
from rlsuite.training.measures import trial_returns

SAMPLES = Path(__file__).parent / "format-1"


def saved_for(world):
    return pytest.mark.parametrize(
        "path", sorted((SAMPLES / world).iterdir()), ids=lambda p: p.stem
    )


def learns_on(agent, env):
    before = agent.steps
    rlsuite.train(agent, env, steps=100, seed=0)
    return agent.steps == before + 100


@saved_for("grid4x3")
def test_a_saved_agent_still_knows_the_4x3_world(path, grid):
    agent, mdp = rlsuite.load(path), rlsuite.MDP.from_env(grid)
    assert rlsuite.score(agent, mdp).policy_loss < 0.05
    if hasattr(agent, "value"):
        assert agent.value(7) == pytest.approx(0.705, abs=0.15)
    assert learns_on(agent, grid)


@saved_for("CartPole-v1")
def test_a_saved_agent_still_balances_the_pole(path):
    agent, env = rlsuite.load(path), rlsuite.make_env("CartPole-v1")
    assert np.fromiter(trial_returns(agent, env, 0, 200, False), float, 3).mean() > 100
    assert learns_on(agent, env)
