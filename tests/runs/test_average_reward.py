"""Runs and experiments under the average criterion, and the agents that learn by it."""

import tomllib

import numpy as np
import pytest

import rlsuite
from rlsuite import MDP
from tests.helpers import table, trained

ACCESS_CONTROL = 2.747642


@pytest.mark.parametrize("name", ["differential-q", "differential-sarsa"])
def test_differential_agents_come_within_2_percent_on_access_control(name):
    env = rlsuite.make_env("access-control")
    mdp = MDP.from_env(env)
    untrained = rlsuite.score(rlsuite.make_agent(name, env), mdp)
    assert untrained.optimal_value == pytest.approx(ACCESS_CONTROL, abs=1e-6)
    assert untrained.policy_loss > 1
    agents = [trained(name, env, seed, steps=200_000).agent for seed in range(2000, 2010)]
    gains = np.array([rlsuite.score(agent, mdp).policy_value for agent in agents])
    assert (gains >= 0.98 * ACCESS_CONTROL).sum() >= 9


def test_the_learned_gain_counts_steps_across_episodes():
    env = rlsuite.MDPEnv(table([(0, 0, 1, 1, 0), (0, 1, 0, 1, 2, True), (1, 0, 1, 1, 5, True)]))
    agent = trained("differential-q", env, steps=5000).agent
    assert agent.gain == pytest.approx(2.5)
    assert rlsuite.score(agent, env.mdp).policy_value == 2.5
    assert rlsuite.score(agent, env.mdp, criterion="discounted").policy_value == 5


def test_a_short_sighted_agent_is_measured_in_gain():
    """At γ = 0 it stays for 1 a step, where going round pays 0 and then 4."""
    env = rlsuite.MDPEnv(table([(0, 0, 0, 1, 1), (0, 1, 1, 1, 0), (1, 0, 0, 1, 4)]))
    agent = rlsuite.make_agent("q", env, seed=0, gamma=0)
    rules = {"max_episode_steps": 500, "criterion": "average"}
    found = rlsuite.train(agent, env, episodes=1, eval_every=1, seed=0, **rules).evaluations
    assert found["policy_loss"] == [1]
    assert found["regret"] == [agent.visits[0, 0]]
    assert found["value_error"] == pytest.approx([0.5])  # 1 and 4, against a bias of −1 and 1


def test_a_run_keeps_its_criterion_when_it_is_reopened(cli):
    world = "--env-set step_reward=0.2"
    assert "--criterion average" in cli(f"train {world}").error
    best = cli(f"solve {world} --criterion average --json").json
    assert best["gain"] == pytest.approx([best["start_value"]] * 11)
    for command in (
        f"train {world} --gamma 0.9 --criterion average --steps 500 --out run",
        "train --resume run --steps 600",
        "train --config run/config.toml",
        "eval run --episodes 1",
        f"train {world} --agent differential-q --steps 500",
    ):
        found = cli(command, "--json").json
        assert (found["criterion"], found["optimal_value"]) == ("average", best["start_value"])
    assert "Policy gain" in cli("eval run --episodes 1").out
    assert "criterion cannot change" in cli("train --resume run --criterion discounted").error
    assert "drop --gamma" in cli("solve --criterion average --gamma 0.9").error


def test_one_differential_agent_has_a_whole_comparison_ranked_by_gain(tmp_path):
    agents = ["differential-q", {"name": "q", "settings": {"gamma": 0}}, "vi"]
    result = rlsuite.compare(
        agents, "forest", seeds=2, steps=5000, points=2, plots=[], out=tmp_path
    )
    gains = {row["agent"]: row["policy_value"] for row in result.summary}
    # Cutting at age 1 pays 1 for every 1/0.9 + 1 steps.
    assert gains == pytest.approx({"differential-q": 3.24, "vi": 3.24, "q gamma=0": 0.9 / 1.9})
    assert "optimal gain 3.24" in str(result)
    assert tomllib.loads((tmp_path / "experiment.toml").read_text())["criterion"] == "average"
