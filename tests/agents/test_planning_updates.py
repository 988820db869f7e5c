"""The agents that plan through a learned model, against arithmetic done by hand."""

import copy
import math

import numpy as np
import pytest

from rlsuite import RlsuiteError, make_agent
from tests.agents.test_updates import CUT, ENDS, GO_ON, HALF
from tests.helpers import small_agent


def teach(agent):
    """From state 0: to state 1 at reward 2 three times in four, else an end at 0. Then 8."""
    agent.observe(0, 0, 0.0, 2, *ENDS)
    for _ in range(3):
        agent.observe(0, 0, 2.0, 1, *GO_ON)
        agent.observe(1, 0, 8.0, 2, *ENDS)


@pytest.mark.parametrize(
    "name", ["adp-passive", "adp", "adp-greedy", "adp-glie", "sweeping", "psrl"]
)
def test_model_learners_solve_their_counts_and_report_no_optimism(name):
    agent = small_agent(name, 3, 1, gamma=0.5)
    teach(agent)
    assert agent.values == pytest.approx([0.75 * (2 + 0.5 * 8), 8, 0], abs=1e-5)
    model = agent.model()
    assert model.transitions.toarray()[0].tolist() == [0, 0.75, 0]
    assert (model.expected_reward[0, 0], model.start.tolist()) == (1.5, [1, 0, 0])


@pytest.mark.parametrize("name", ["adp", "sweeping"])
def test_optimism_is_backed_up_to_the_states_that_lead_to_the_untried(name):
    agent = small_agent(name, 3, 1, gamma=0.5, r_plus=100, n_e=4)
    teach(agent)
    assert agent.u[:2].tolist() == [0.75 * (2 + 0.5 * 100), 100]
    agent.observe(1, 0, 8.0, 2, *ENDS)
    assert agent.u[:2].tolist() == [4.5, 8]


def test_sweeping_backs_up_the_most_affected_state_first():
    agent = small_agent("sweeping", 4, 1, gamma=0.5, exploration="greedy", planning_steps=1)
    for s, s_next in (0, 2), (0, 3), (1, 2):
        agent.observe(s, 0, 0.0, s_next, *CUT)
    agent.observe(2, 0, 8.0, 3, *ENDS)
    assert agent.u.tolist() == [0, 4, 8, 0]
    agent.observe(3, 0, 0.0, 3, *ENDS)
    assert agent.u.tolist() == [2, 4, 8, 0]
    assert agent.backups == 5 + 2  # one for each step, and two from the queue


def test_dyna_q_replays_what_it_has_seen():
    agent = small_agent("dyna-q", planning_steps=2, **HALF)
    agent.observe(0, 1, 8.0, 1, *ENDS)
    assert (agent.q_values[0].tolist(), agent.backups) == ([0, 4 + 2 + 1], 3)


@pytest.mark.parametrize(("model_window", "value"), [(None, 0.75 * 6), (1, 6)])
def test_dyna_q_samples_outcomes_as_often_as_it_remembers_them(model_window, value):
    agent = small_agent(
        "dyna-q", 3, 1, gamma=0.5, alpha="1/n", planning_steps=0, model_window=model_window
    )
    teach(agent)
    for _ in range(3000):
        agent.replay()
    assert agent.values[0] == pytest.approx(value, abs=0.2)


def test_dyna_q_plus_acts_on_the_bonus_but_does_not_report_it():
    agent = small_agent("dyna-q", 3, 1, alpha=1, kappa=0.5, planning_steps=30)
    agent.observe(1, 0, 0.0, 2, *ENDS)
    agent.observe(0, 0, 1.0, 2, *ENDS)
    for _ in range(9):
        agent.observe(1, 0, 0.0, 2, *ENDS)
    assert (agent.action_values(0)[0], agent.q_values[0, 0]) == (1 + 0.5 * math.sqrt(9), 1)


@pytest.mark.parametrize(("flags", "future"), [(CUT, 8), (ENDS, 0)])
def test_dyna_q_plus_backs_up_its_own_table_until_termination(flags, future):
    agent = small_agent("dyna-q", kappa=0.5, planning_steps=0, **HALF)
    agent.q_plus[:2] = [[2, 0], [4, 8]]
    agent.observe(0, 0, 1.0, 1, *flags)
    assert agent.q_plus[0, 0] == 2 + 0.5 * (1 + 0.5 * future - 2)


def test_psrl_weighs_a_drawn_reward_against_the_unseen_outcomes():
    agent = small_agent("psrl", 2, 1, prior_count=3, prior_std=6)
    for reward in 1.0, 5.0:
        agent.observe(0, 0, reward, 1, *ENDS)
    rng = copy.deepcopy(agent.rng)
    unseen, guess = rng.standard_gamma(3), rng.normal(0, 6)
    seen, reward = rng.standard_gamma(2), rng.normal(3, math.sqrt(4 / 2))
    agent.plan()
    assert agent.q[0, 0] == pytest.approx((unseen * guess + seen * reward) / (unseen + seen))


def test_psrl_draws_from_the_dirichlet_posterior():
    agent = small_agent("psrl", 3, 1, gamma=0.5, prior_count=1, prior_std=1e-9, sweeps=2)
    teach(agent)
    draws = []
    for _ in range(1000):
        agent.plan()
        draws.append(agent.action_values(0)[0])
    # Q = p (2 + 4 b), with p ~ Beta(3, 2) and b ~ Beta(3, 1).
    assert np.mean(draws) == pytest.approx(0.6 * 5, abs=0.1)
    assert np.var(draws) == pytest.approx(0.4 * (4 + 16 * 0.75 + 16 * 0.6) - 9, abs=0.15)


@pytest.mark.parametrize("name", ["adp", "adp-greedy", "sweeping", "psrl", "adp-passive"])
def test_a_half_learned_model_that_is_unbounded_costs_bounded_work(name):
    agent = small_agent(name, 2, 1, gamma=1.0)
    for _ in range(5):
        agent.observe(0, 0, 1.0, 0, *GO_ON)
    assert 1 < agent.values[0] < np.inf
    assert agent.backups <= 5 * 100


def test_dyna_q_replays_every_state_it_has_seen_alike():
    agent = small_agent("dyna-q", 3, 1, planning_steps=0)
    teach(agent)
    agent.updates[:] = 0
    for _ in range(1000):
        agent.replay()
    assert agent.updates[:, 0] == pytest.approx([500, 500, 0], abs=60)


def test_adp_improves_where_it_stands_and_then_on_every_third_sweep():
    agent = small_agent("adp-greedy")
    agent.observe(0, 0, 1.0, 1, *ENDS)
    assert agent.backups == 2 + (1 + 1 + 2)
    agent.observe(1, 0, 1.0, 0, *GO_ON)
    assert agent.backups == 6 + (2 + 2) + 2 * (1 + 1 + 2)
    assert agent.sweeps == 3 + 3


def test_passive_adp_sweeps_three_times_a_step():
    agent = small_agent("adp-passive", 3, 1, gamma=0.5)
    agent.observe(0, 0, 16.0, 0, *GO_ON)
    assert (agent.values[0], agent.backups) == (16 + 8 + 4 + 2, 4)


def test_sweeping_starts_unseen_states_and_untried_actions_at_r_plus():
    agent = small_agent("sweeping", gamma=0.5, r_plus=100, n_e=1, planning_steps=0)
    agent.observe(0, 0, 2.0, 1, *GO_ON)
    assert (agent.q_plus[0].tolist(), agent.u[1]) == ([2 + 0.5 * 100, 100], 100)


def test_sweeping_queues_each_way_in_by_its_chance_times_the_change():
    agent = small_agent("sweeping", exploration="greedy", planning_steps=0, theta=0.5)
    for s_next in 1, 2, 2, 2:
        agent.observe(0, 1, 4.0, s_next, *CUT)
    agent.observe(1, 0, 4.0, 2, *ENDS)
    assert agent.queue.size == 0  # a quarter of 4 is less than θ of the action's value
    agent.observe(1, 0, 28.0, 2, *ENDS)
    assert agent.queue.priority.tolist() == [0, 0.25 * 4 + 0.25 * 12, 0, 0, 0, 0]
    assert agent.queue.size == 1


def test_a_record_reward_queues_every_known_action_by_the_rise_in_r_plus():
    agent = small_agent("sweeping", gamma=0.5, planning_steps=0)
    agent.observe(0, 0, 1.0, 2, *ENDS)
    agent.observe(1, 0, 5.0, 2, *ENDS)
    assert agent.queue.priority[2:4].tolist() == [2 * (5 - 1) / (1 - 0.5)] * 2


def test_psrl_doubts_the_unseen_outcome_and_a_noisy_reward():
    def variance(rewards, **settings):
        agent = small_agent("psrl", 2, 1, **settings)
        for reward in rewards:
            agent.observe(0, 0, reward, 1, *ENDS)
        drawn = []
        for _ in range(3000):
            agent.draw(0, np.zeros(agent.learned.size))
            drawn.append(agent.scratch_reward[0, 0])
        return np.var(drawn)

    # The unseen outcome's share is Beta(1, 1), whose mean square is 1/3.
    assert variance([0.0], prior_count=1, prior_std=6) == pytest.approx(36 / 3, rel=0.15)
    assert variance([-3.0, 3.0] * 2, prior_count=1e-9) == pytest.approx(9 / 4, rel=0.15)


def test_psrl_draws_again_during_a_long_episode():
    agent = small_agent("psrl", 1, 3, redraw_after=4, sweeps=2)
    backups = []
    for _ in range(9):
        agent.observe(0, 0, 1.0, 0, *GO_ON)
        backups.append(agent.backups)
    assert backups == [0] * 4 + [6] * 4 + [12]


@pytest.mark.parametrize("name", ["dyna-q", "dqn", "fqi", "lookahead"])
def test_a_long_memory_is_refused_with_the_setting_that_was_meant(name, grid):
    meant = "model_window" if name == "dyna-q" else "buffer_size"
    with pytest.raises(RlsuiteError, match=f"write {meant}"):
        make_agent(name, grid, memory=5000)
