"""Scores where the state is hidden, or the agent has a memory."""

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite import MDP, RlsuiteError
from rlsuite.planning.controller_value import PolicyGraph, Sampler, evaluate_controller
from rlsuite.policies.forms import policy_of
from tests.helpers import table, trained
from tests.pomdp.helpers import model_of, random_pomdp


def test_a_policy_by_observation_is_worth_what_arithmetic_says():
    tiger = model_of("tiger")
    listens = rlsuite.score([0, 0, 0], tiger)
    assert (listens.policy_value, listens.is_exact) == (pytest.approx(-20), True)
    # The loss is from the 19.37 of an agent that must listen, not the 200 of one that sees.
    assert listens.policy_loss == pytest.approx(20 + 19.3714, abs=1e-4)
    # It listens once and opens the quiet door. From then on what it hears means nothing.
    opens = -1 + 0.95 * (0.85 * 10 - 0.15 * 100) - 45 * 0.95**2 / 0.05
    assert rlsuite.score([2, 1, 0], tiger).policy_value == pytest.approx(opens)
    mixed = rlsuite.score(np.full((3, 3), 1 / 3), tiger)
    assert mixed.policy_value == pytest.approx((-1 - 45 - 45) / 3 / 0.05)


def test_an_array_needs_a_row_for_each_observation():
    with pytest.raises(RlsuiteError, match="3 rows"):
        rlsuite.score([2, 1], model_of("tiger"))
    assert rlsuite.score([2, 1], model_of("tiger").mdp).policy_value == pytest.approx(200)


def test_an_agent_for_another_world_is_refused(grid):
    with pytest.raises(RlsuiteError, match="world it was made for"):
        rlsuite.score(rlsuite.make_agent("q", grid), model_of("t-maze"))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.usefixtures("plain_tables")
def test_the_product_chain_agrees_with_summing_over_histories(seed):
    pomdp, moves, emissions, reward = random_pomdp(seed, gamma=0.3)
    agent = trained("q", rlsuite.MDPEnv(pomdp), steps=2000, memory=2).agent
    agent.q[:] = np.random.default_rng(seed).random(agent.q.shape)
    best = {
        agent.observation_of(row): agent.q[row].argmax()
        for row in range(agent.encoder.rows_in_use())
    }

    def value(belief, history, depth):
        a = best.get(history, agent.q[agent.encoder.rows_in_use()].argmax())
        after = (belief @ moves[a])[:, None] * emissions[a]
        onward = (
            value(after[:, o], (history[-1], (a, o)), depth - 1) for o in range(2 * (depth > 0))
        )
        return belief @ reward[:, a] + 0.3 * sum(onward)

    found = rlsuite.score(agent, pomdp)
    assert found.is_exact
    assert found.policy_value == pytest.approx(
        value(pomdp.start, ((None, 2),), 10), abs=0.3**11 / 0.7
    )


@pytest.mark.parametrize("gamma", [0.9, 1.0])
@pytest.mark.parametrize("world", ["grid4x3", "grid4x3-sensor"])
def test_a_sampled_interval_holds_the_exact_value(world, gamma):
    env = rlsuite.make_env(world)
    agent, mdp = trained("q", env, steps=20_000, memory=1).agent, MDP.from_env(env, gamma)
    exact = evaluate_controller(agent.controller(), mdp, greedy=False)
    graph = PolicyGraph(agent.controller(), mdp, False, mdp.legal)
    mean, low, high = Sampler(graph).estimate(60_000)
    assert exact.process
    assert abs(mean - exact.value) < high - low < 0.08


def test_a_policy_that_may_never_end_has_no_lower_end(monkeypatch):
    monkeypatch.setattr("rlsuite.planning.controller_value._LONGEST_EPISODE", 50)
    env = rlsuite.make_env("short-corridor")
    stuck = evaluate_controller(
        policy_of(rlsuite.make_agent("q", env), env), MDP.from_env(env), effort=1
    )
    assert stuck == (-50, -np.inf, -50, None)


def test_a_memory_is_scored_in_a_world_that_shows_its_state():
    env = rlsuite.make_env("forest")
    agent, mdp = trained("q", env, steps=200_000, memory=1).agent, MDP.from_env(env)
    for criterion in "discounted", "average":
        best = rlsuite.solve(mdp, criterion=criterion).start_value
        assert rlsuite.score(agent, mdp, criterion=criterion).policy_value == pytest.approx(best)
    agent.q[:] = [0, 1]
    always_cuts = rlsuite.score(np.ones(mdp.n_states, int), mdp)
    assert rlsuite.score(agent, mdp).policy_loss == pytest.approx(always_cuts.policy_loss)
    assert always_cuts.policy_loss > 1


@pytest.mark.usefixtures("plain_tables")
def test_equal_beliefs_stay_apart_where_a_log_supports_different_actions():
    # Two states alternate, and each pays for its own action. One hidden state means one belief.
    mdp = table([(s, a, 1 - s, 1, a == s) for s in (0, 1) for a in (0, 1)], gamma=0.5)
    env = gym.wrappers.TimeLimit(rlsuite.MDPEnv(mdp), 20)
    log = rlsuite.collect(env, np.array([0, 1]), episodes=30, epsilon=0)
    agent = rlsuite.fit(log, "latent-model", env=env, seed=0, states=1, restarts=1)
    assert rlsuite.score(agent, mdp).policy_value == pytest.approx(1 / (1 - 0.5))
