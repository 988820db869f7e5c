"""What `latent-model` keeps, when it fits, and how it tracks and acts on its belief."""

import numpy as np
import pytest

from rlsuite import RlsuiteError
from rlsuite.agents.memory import latent_model
from rlsuite.pomdp.baum_welch import ENDS, FIRST, GOES_ON
from tests.helpers import small_agent


@pytest.fixture
def agent(monkeypatch):
    monkeypatch.setattr(latent_model, "_FIRST_FIT", 40)
    monkeypatch.setattr(latent_model, "_PLANNING_WORK", 20_000)
    return small_agent("latent-model", 4, restarts=2, epsilon=0.2, gamma=0.5, fit_steps=100)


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
