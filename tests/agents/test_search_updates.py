"""Real-time dynamic programming and tree search, on worlds small enough to work out by hand."""

import math

import numpy as np
import pytest

import rlsuite
from rlsuite import MDP, RlsuiteError
from tests.agents.approximate.helpers import feed
from tests.helpers import small_agent, table, trained, uncompiled

# Action 0 ends at once for 1. Action 1 leads on half the time, to a choice of 8 or −8.
FORK = table(
    [
        (0, 0, 0, 1, 1, True),
        (0, 1, 1, 0.5, 2),
        (0, 1, 0, 0.5, 0, True),
        (1, 0, 1, 1, 8, True),
        (1, 1, 1, 1, -8, True),
    ],
    gamma=0.5,
)
CHAIN = table([(0, 0, 1, 1, 1), (1, 0, 2, 1, 2), (2, 0, 3, 1, 4), (3, 0, 3, 1, 8, True)], gamma=0.5)


def planner(name, mdp=FORK, **settings):
    return uncompiled(rlsuite.make_agent(name, rlsuite.MDPEnv(mdp), seed=0, **settings))


def test_rtdp_starts_above_every_value_and_backs_up_only_where_it_is():
    agent, bound = planner("rtdp"), 2 / (1 - 0.5) + 8
    feed(agent, (0, 0, 1.0, 0))
    assert agent.u.tolist() == [0.5 * (2 + 0.5 * bound), bound]
    feed(agent, (1, 1, -8.0, 1))
    feed(agent, (0, 0, 1.0, 0))
    assert (agent.u.tolist(), agent.predict(0)) == ([0.5 * (2 + 0.5 * 8), 8], 1)


def test_without_a_model_rtdp_counts_one():
    agent = small_agent("rtdp", gamma=0.5, initial_value=4)
    feed(agent, (0, 1, 1.0, 1), end="truncated")
    feed(agent, (0, 1, 7.0, 2))
    assert agent.u.tolist() == [(1 + 0.5 * 4 + 7) / 2, 4, 4]


def test_rtdp_solves_the_racetrack_though_it_seldom_visits_most_of_it():
    env = rlsuite.make_env("racetrack")
    agent = trained("rtdp", env, episodes=20_000).agent
    assert rlsuite.score(agent, MDP.from_env(env)).policy_loss < 0.01
    assert np.median(agent.state_visits) <= 10


@pytest.mark.parametrize("simulations", [1, 9])
@pytest.mark.parametrize(("depth", "value"), [(1, 1), (2, 2), (3, 3), (50, 4)])
def test_a_search_discounts_the_rewards_in_its_tree_and_beyond(simulations, depth, value):
    assert planner("mcts", CHAIN, simulations=simulations, depth=depth).q_values[0, 0] == value


@pytest.mark.parametrize("depth", [1, 2, 3, 30])
def test_a_search_that_returns_to_a_state_keeps_its_horizons_apart(depth):
    loop = table([(0, 0, 0, 1, 1)], gamma=0.5)
    assert planner("mcts", loop, simulations=40, depth=depth).q_values[0, 0] == 2 - 2 / 2**depth


@pytest.mark.parametrize(("depth", "values"), [(1, [1, 2.5]), (2, [3.5, 2.5]), (3, [4.5, 2.5])])
def test_a_search_finds_the_values_of_its_finite_horizon(depth, values):
    """Waiting pays 1 and selling 2.5, so it is best to sell at the last step, and only then."""
    sale = table([(0, 0, 0, 1, 1), (0, 1, 0, 1, 2.5, True)])
    agent = planner("mcts", sale, simulations=500, depth=depth)
    assert agent.q_values[0] == pytest.approx(values, abs=0.2)


def test_a_search_finds_what_random_play_would_miss():
    agent = planner("mcts", simulations=500)  # at random, action 1 is worth just 1 too
    assert agent.q_values[0] == pytest.approx([1, 0.5 * (2 + 0.5 * 8)], abs=0.4)
    assert (agent.act(0), agent.predict(0), agent.predict(1)) == (1, 1, 0)


def test_a_search_shares_its_simulations_by_the_upper_confidence_bound():
    arms = table([(0, 0, 0, 1, 3, True), (0, 1, 0, 1, 5, True)])
    agent, n = planner("mcts", arms, simulations=40, ucb_c=1.5), np.ones(2)
    agent.act(0)
    for total in range(2, 40):
        n[np.argmax([3, 5] + 1.5 * (5 - 3) * np.sqrt(math.log(total) / n))] += 1
    assert agent.scratch_tree.n[0].tolist() == n.tolist()


def test_without_a_model_a_search_first_tries_every_action():
    agent = small_agent("mcts", simulations=5)
    feed(agent, (0, 0, 3.0, 1))
    assert (agent.act(0), agent.q_values[0].tolist()) == (1, [3, 0])
    feed(agent, (0, 1, 2.0, 1))
    assert (agent.act(0), agent.q_values[0].tolist()) == (0, [3, 2])


@pytest.mark.parametrize("name", ["rtdp", "mcts"])
def test_a_world_that_changes_has_no_model_to_give(name):
    env = rlsuite.make_env("blocking-maze")
    assert rlsuite.make_agent(name, env).settings.model == "learned"
    with pytest.raises(RlsuiteError, match="the world changes; use model=learned"):
        rlsuite.make_agent(name, env, model="exact")
