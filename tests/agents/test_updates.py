"""Each model-free update rule against arithmetic done by hand."""

import copy

import pytest

from tests.helpers import small_agent

GO_ON, ENDS, CUT = (False, False), (True, False), (False, True)
HALF = {"alpha": 0.5, "gamma": 0.5}


def stepping(name, **settings):
    agent = small_agent(name, **HALF | settings)
    agent.q[:] = [[2, 0], [4, 8], [0, 0]]
    return agent


@pytest.mark.parametrize("name", ["q", "q-explore"])
@pytest.mark.parametrize(("flags", "future"), [(GO_ON, 8), (CUT, 8), (ENDS, 0), ((True, True), 0)])
def test_q_learning_drops_the_bootstrap_only_on_termination(name, flags, future):
    agent = stepping(name)
    agent.observe(0, 0, 1.0, 1, *flags)
    assert agent.q_values[0, 0] == 2 + 0.5 * (1 + 0.5 * future - 2)


def test_q_learning_looks_only_at_legal_actions():
    agent = stepping("q")
    agent.observe(0, 0, 1.0, 1, *GO_ON, next_mask=[1, 0])
    assert agent.q_values[0, 0] == 2 + 0.5 * (1 + 0.5 * 4 - 2)
    assert agent.values[1] == 4


def test_the_books_step_size_counts_visits_from_one():
    agent = small_agent("q", alpha="60/(59+n)")
    agent.observe(0, 0, 1.0, 1, *ENDS)
    agent.observe(0, 0, 0.0, 1, *ENDS)
    assert agent.q_values[0, 0] == pytest.approx(1 / 61)


def test_sarsa_waits_for_the_action_that_was_really_taken():
    agent = stepping("sarsa")
    agent.observe(0, 0, 1.0, 1, *GO_ON)
    assert agent.q_values[0, 0] == 2
    agent.observe(1, 0, 6.0, 2, *ENDS)
    assert agent.q_values[:2, 0].tolist() == [2 + 0.5 * (1 + 0.5 * 4 - 2), 4 + 0.5 * (6 - 4)]


@pytest.mark.parametrize("ending", ["truncated", "end_episode", "jump"])
@pytest.mark.parametrize("name", ["sarsa", "expected-sarsa", "mc"])
def test_an_unfinished_episode_bootstraps_and_does_not_leak_into_the_next(name, ending):
    agent = stepping(name, epsilon=0.5)
    agent.observe(0, 0, 1.0, 1, False, ending == "truncated")
    if ending == "end_episode":
        agent.end_episode()
    agent.observe(2, 0, 100.0, 2, *ENDS)
    assert agent.q_values[0, 0] == 2 + 0.5 * (1 + 0.5 * (0.25 * 4 + 0.75 * 8) - 2)


def test_expected_sarsa_has_no_future_after_termination():
    agent = stepping("expected-sarsa")
    agent.observe(0, 0, 1.0, 1, *ENDS)
    assert agent.q_values[0, 0] == 1.5


def test_double_q_picks_with_one_table_and_values_with_the_other():
    agent, seen = small_agent("double-q", **HALF), set()
    for _ in range(20):
        agent.heads[:2], agent.tails[:2] = [[2, 0], [9, 4]], [[4, 0], [8, 12]]
        agent.observe(0, 0, 1.0, 1, *CUT)
        seen.add((agent.heads[0, 0], agent.tails[0, 0], agent.q_values[0, 0]))
    assert seen == {(2 + 0.5 * (1 + 4 - 2), 4, 3.75), (2, 4 + 0.5 * (1 + 2 - 4), 2.75)}


def test_double_q_updates_heads_on_a_draw_below_a_half():
    agent = small_agent("double-q", alpha=1)
    coin = copy.deepcopy(agent.rng)
    for reward in range(1, 9):
        agent.observe(0, 0, reward, 1, *ENDS)
        assert (agent.heads if coin.random() < 0.5 else agent.tails)[0, 0] == reward


@pytest.mark.parametrize("name", ["mc", "due"])
@pytest.mark.parametrize(("every_visit", "first_value"), [(False, 3), (True, (3 + 4) / 2)])
def test_monte_carlo_averages_returns(name, every_visit, first_value):
    agent = small_agent(name, 3, 1, gamma=0.5, alpha="1/n", every_visit=every_visit)
    for _ in range(2):
        agent.observe(0, 0, 1.0, 1, *GO_ON)
        agent.observe(1, 0, 2.0, 0, *GO_ON)
        agent.observe(0, 0, 4.0, 2, *ENDS)
        assert agent.values == pytest.approx([first_value, 4, 0])


def test_monte_carlo_credits_the_action_taken():
    agent = stepping("mc")
    agent.observe(1, 1, 2.0, 2, *ENDS)
    assert agent.q_values.tolist() == [[2, 0], [4, 5], [0, 0]]


@pytest.mark.parametrize(("flags", "value"), [(CUT, 1 + 0.5 * 8), (ENDS, 1)])
def test_direct_estimation_bootstraps_only_an_episode_cut_short(flags, value):
    agent = small_agent("due", gamma=0.5)
    agent.u[1] = 8
    agent.observe(0, 0, 1.0, 1, *flags)
    assert agent.values[0] == value


def test_the_random_agent_spreads_its_chances_over_the_legal_actions():
    agent = small_agent("random", 1, 3)
    assert agent.action_probabilities(0, mask=[1, 0, 1]).tolist() == [0.5, 0, 0.5]


def test_an_episode_longer_than_the_buffer_is_kept_whole():
    agent = small_agent("due", 3, 1, gamma=1.0)
    for step in range(1000):
        agent.observe(0, 0, 1.0, 0, step == 999, False)
    assert agent.values[0] == 1000


def test_td_lambda_spreads_each_error_along_the_trace_and_clears_it():
    agent = small_agent("td", lam=0.5, **HALF)
    agent.u[:] = [0, 2, 8]
    agent.observe(0, 0, 1.0, 1, *GO_ON)  # δ = 1 + 1 − 0
    agent.observe(1, 0, 6.0, 2, *ENDS)  # δ = 6 − 2, and state 0's trace is 1/4
    assert agent.values.tolist() == [0.5 * 2 + 0.5 * 4 / 4, 2 + 0.5 * 4, 8]
    agent.observe(2, 0, 0.0, 2, *ENDS)
    assert agent.values.tolist() == [1.5, 4, 4]


def test_active_td_updates_by_td_and_chooses_through_its_model():
    agent = small_agent("td-active", **HALF)
    agent.u[:] = [2, 4, 20]
    agent.observe(0, 0, 3.0, 1, *CUT)
    assert (agent.values[0], agent.backups) == (2 + 0.5 * (3 + 0.5 * 4 - 2), 1)
    agent.observe(0, 1, 0.0, 2, *CUT)
    assert (agent.q_values[0].tolist(), agent.predict(0)) == ([5, 10], 1)


def differential(name, **settings):
    agent = stepping(name, eta=0.25, **settings)
    agent.gain = 3.0
    return agent


@pytest.mark.parametrize("flags", [GO_ON, CUT])
@pytest.mark.parametrize(("mask", "future"), [(None, 8), ([1, 0], 4)])
def test_differential_q_learning_moves_the_value_and_the_gain_by_one_error(flags, mask, future):
    agent = differential("differential-q")
    agent.observe(0, 0, 2.0, 1, *flags, next_mask=mask)
    delta = 2 - 3 + future - 2
    assert (agent.q[0, 0], agent.gain) == (2 + 0.5 * delta, 3 + 0.25 * 0.5 * delta)


def test_differential_sarsa_waits_for_the_action_and_expects_one_if_it_is_cut_short():
    agent = differential("differential-sarsa", epsilon=0.5)
    agent.observe(0, 0, 2.0, 1, *GO_ON)
    assert (agent.q[0, 0], agent.gain) == (2, 3)
    agent.observe(1, 0, 6.0, 0, *CUT)
    first = 2 - 3 + 4 - 2
    second = 6 - (3 + first / 8) + 0.75 * (2 + first / 2) - 4
    agent.observe(2, 0, 100.0, 2, *GO_ON)  # nothing leaks back from the next episode
    assert agent.q[:2, 0].tolist() == [2 + first / 2, 4 + second / 2]
    assert agent.gain == 3 + (first + second) / 8


@pytest.mark.parametrize(("name", "future"), [("differential-q", 8), ("differential-sarsa", 4)])
def test_for_a_differential_agent_a_termination_leads_to_the_next_start(name, future):
    agent = differential(name)
    agent.observe(0, 0, 2.0, 2, *ENDS)
    assert (agent.q[0, 0], agent.gain) == (2, 3)
    for _ in range(2):  # it is learned from once only
        agent.observe(1, 0, 0.0, 1, *GO_ON)
        assert agent.q[0, 0] == 2 + 0.5 * (2 - 3 + future - 2)
