"""The grids of UC Berkeley's CS 188."""

import numpy as np
import pytest

from rlsuite import MDP, make_agent, make_env, solve
from rlsuite.plotting.learned import AgentReader, shown_values


def test_the_bridge_is_not_worth_crossing(cli):
    # One step left reaches the near exit, unless it slips off either side.
    assert solve(MDP.from_env(make_env("bridge"))).start_value == pytest.approx(0.9 * (0.8 - 20))
    assert "-17.28" in cli("solve --env bridge").out.split()


@pytest.mark.parametrize(
    ("settings", "worth"),
    [
        ({"gamma": 0.3}, 0.3**3),  # the near exit
        ({"gamma": 0.9}, 10 * 0.9**5),  # the far one
        ({"gamma": 0.9, "step_reward": 2}, 2 / (1 - 0.9)),  # neither
    ],
)
def test_the_discount_and_the_living_reward_choose_the_exit(settings, worth):
    mdp = MDP.from_env(make_env("discount", slip=0, **settings))
    assert solve(mdp).start_value == pytest.approx(worth)


@pytest.mark.parametrize("observation", ["index", "coordinates"])
def test_an_exit_shows_what_was_learned_there_and_not_an_untried_action(observation):
    env = make_env("bridge", observation=observation)
    mdp, agent = MDP.from_env(env), make_agent("q", env, seed=0, alpha=0.5)
    chasm = (mdp.observation or int)(0)
    agent.observe(chasm, 2, -100.0, chasm, True, False)
    tables, first_two = AgentReader(agent, mdp).tables(None), np.array([0, 1])
    for shown in shown_values(agent, mdp)[:2], tables.values_at(first_two):
        np.testing.assert_array_equal(shown, [-50, np.nan])
    assert tables.q_at(first_two)[0].tolist() == [-50] * 4
