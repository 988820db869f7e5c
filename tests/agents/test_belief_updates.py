"""What `latent-model` keeps, when it fits, and how it tracks and acts on its belief."""

from unittest.mock import Mock

import numpy as np
import pytest

from rlsuite import MDP, POMDP, RlsuiteError
from rlsuite.agents.tabular import latent_model
from rlsuite.models.learning import ENDS, FIRST, GOES_ON
from tests.helpers import small_agent


@pytest.fixture
def agent(request, monkeypatch):
    monkeypatch.setattr(latent_model, "_FIRST_FIT", 40)
    monkeypatch.setattr(latent_model, "_PLANNING_WORK", 20_000)
    epsilon = getattr(request, "param", 0.2)
    return small_agent("latent-model", 4, restarts=2, epsilon=epsilon, gamma=0.5, fit_steps=100)


def show_episodes(agent, count):
    """The first observation, 0 or 1, is the action that pays a step later, at observation 2."""
    for i in range(count):
        sign, a = i % 2, i // 2 % 2
        agent.observe(sign, 0, 0.0, 2, False, False)
        agent.observe(2, a, float(a == sign), 2, True, False)


def test_steps_are_kept_in_order_and_the_oldest_are_replaced(agent):
    show_episodes(agent, 2)
    first, second = [[FIRST, 0, 0, 0], [FIRST, 0, 0, 1]]
    rest = [[GOES_ON, 0, 0, 2], [ENDS, 0, 0, 2]]
    assert agent.rows[:6].tolist() == [first, *rest, second, *rest]
    assert agent.rewards[:6].tolist() == [0, 0, 1, 0, 0, 0]
    agent.next_fit = 1000
    show_episodes(agent, 32)
    assert (agent.n_rows, agent.rows[:2].tolist()) == (102, [[GOES_ON, 0, 0, 2], [ENDS, 1, 0, 2]])


def test_it_acts_at_random_until_it_fits_and_then_on_its_belief(agent):
    show_episodes(agent, 19)
    assert agent.action_probabilities(0).tolist() == [0.5, 0.5]
    with pytest.raises(RlsuiteError, match="train for longer"):
        agent.model()
    show_episodes(agent, 1)
    assert (agent.model().n_states, agent.next_fit) == (2 * 3, 1.6 * 40)
    for sign, chances in (0, [0.9, 0.1]), (1, [0.1, 0.9]):
        agent.observe(sign, 0, 0.0, 2, False, False)
        assert agent.action_probabilities(2) == pytest.approx(chances)
        assert np.mean([agent.act(2) == sign for _ in range(300)]) == pytest.approx(0.9, abs=0.06)
        agent.end_episode()


def test_a_fit_in_the_middle_of_an_episode_keeps_what_was_seen(agent):
    show_episodes(agent, 19)
    agent.observe(1, 0, 0.0, 2, False, False)
    agent.fit()
    assert agent.predict(2) == 1
    assert agent.belief == pytest.approx(agent.model().update(agent.first_beliefs[1], 0, 2))


@pytest.mark.parametrize("agent", ["1/n"], indirect=True)
def test_exploration_counts_the_visit_that_is_being_made(agent):
    show_episodes(agent, 20)  # half of which begin at observation 0
    assert agent.exploration_rate(0) == pytest.approx(1 / 11)


def test_a_plan_starts_from_each_first_belief_and_is_as_precise_as_the_rewards(agent, monkeypatch):
    planner = Mock(wraps=latent_model.point_based)
    monkeypatch.setattr(latent_model, "point_based", planner)
    show_episodes(agent, 20)
    (_, tol), options = planner.call_args
    assert tol == pytest.approx(1e-4, rel=0.05)  # the rewards are 0 and 1
    assert options["roots"].sum(axis=1) == pytest.approx([0.5, 0.5], abs=0.01)


def test_greedy_actions_obey_the_masks_given_or_else_those_remembered(agent):
    show_episodes(agent, 20)
    for a in 0, 1:
        agent.legal[:] = only = np.arange(2) == a
        assert agent.greedy_actions(np.ones((4, 2), bool)).tolist() == [a] * 4
        assert agent.greedy_actions(np.tile(~only, (4, 1))).tolist() == [1 - a] * 4


def test_beliefs_are_one_node_only_if_they_differ_by_rounding(agent):
    key = agent.controller().key
    exact, rounded, near = (key((0, np.array([p, 1 - p]))) for p in (0.3, 0.1 + 0.2, 0.300001))
    assert exact == rounded != near


def test_a_step_of_a_larger_plan_costs_more_to_score(agent):
    pomdp = POMDP.from_mdp(MDP.from_arrays(np.ones((2, 1, 1)), [0.0]), [[1.0]])
    agent.adopt(pomdp, np.zeros((200_000, 1)), np.zeros(200_000, np.int64), np.ones((1, 1)))
    assert agent.controller().cost == 3


def test_a_model_too_large_to_hold_is_refused():
    with pytest.raises(RlsuiteError, match="limit"):
        small_agent("latent-model", 1000, 1000, states=200)
