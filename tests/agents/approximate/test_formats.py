"""Checkpoints of format 1, each saved mid-episode by an agent that had learned its world."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

import rlsuite
from rlsuite.agents.checkpoint import archive
from rlsuite.runs.trials import Trials
from tests.approx.reference import forward

pytestmark = pytest.mark.usefixtures("plain_python")

SAMPLES = Path(__file__).parent / "format-1"
RUNS = Path(__file__).parents[2] / "release" / "format-1" / "runs"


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
    assert Trials(agent, env, 0, 200).mean(3) > 100
    assert learns_on(agent, env)


@pytest.mark.parametrize(
    ("path", "name"),
    [
        (SAMPLES / "grid4x3/dqn.npz", "network"),
        (SAMPLES / "grid4x3/fqi-network.npz", "models"),
        (SAMPLES / "grid4x3/actor-critic.npz", "policy"),
        (SAMPLES / "CartPole-v1/reinforce.npz", "policy"),
        (RUNS / "dqn/agent.npz", "network"),
        (RUNS / "es/agent.npz", "variant"),
        (RUNS / "actor-critic/agent.npz", "policy"),
    ],
)
def test_a_saved_network_acts_as_its_weights_did_in_double_precision(path, name):
    agent, stored = rlsuite.load(path), archive.read(path)["agent"]["state"]
    agent.observation_space.seed(0)
    seen = [np.clip(agent.observation_space.sample(), -9, 9) for _ in range(30)]
    phi = agent.features.transform(np.reshape(seen, (30, -1)))

    def as_released(saved):
        assert saved["weights"].dtype == np.float64
        given = saved["sizes"], saved["weights"], phi, saved["tanh"]
        return forward(*given, last_is_transposed=False)

    if name == "models":
        expected = np.hstack([as_released(stored[f"model{a}"]["network"]) for a in range(4)])
    else:
        expected = as_released(stored[name])
    if name in ("network", "models"):
        found = [agent.action_values(agent._look_up(obs)).copy() for obs in seen]
    elif agent.action_space.shape:  # a pendulum's torque runs from −2 to 2
        expected, found = 2 * expected[:, :1].clip(-1, 1), [*map(agent.predict, seen)]
    else:
        expected, found = softmax(expected, axis=1), [*map(agent.action_probabilities, seen)]
    assert np.ptp(expected, axis=0).min() > 0.01
    assert np.allclose(found, expected, atol=1e-5)
