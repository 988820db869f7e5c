"""The n-step, λ, off-policy and gradient methods against arithmetic done by hand."""

import math

import numpy as np
import pytest

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.agents.explaining import Explainer
from rlsuite.agents.registry import agent_class
from rlsuite.agents.variants import variants_of
from tests.agents.approximate.helpers import feed
from tests.agents.test_explaining import sides_of
from tests.helpers import random_mdp, same, small_agent, uncompiled

HALF = {"alpha": 0.5, "gamma": 0.5}
Q = [[2, 0], [4, 8], [16, 32], [64, 0]]
ENDINGS = pytest.mark.parametrize("end", ["terminated", "truncated"])


def stepping(name, **settings):
    agent = small_agent(name, 4, **HALF | settings)
    agent.q[:] = Q
    return agent


def halfway(old, target):
    return old + 0.5 * (target - old)


@ENDINGS
def test_n_step_td_waits_for_n_rewards_and_shortens_its_returns_at_the_end(end):
    agent = small_agent("td", 4, n_steps=2, **HALF)
    agent.u[:] = [2, 4, 16, 64]
    feed(agent, (0, 0, 1.0, 1), end=None)
    assert agent.u[0] == 2
    feed(agent, (1, 0, 6.0, 2), (2, 0, 10.0, 3), end=end)
    last = 64 * (end == "truncated")
    targets = 1 + 6 / 2 + 16 / 4, 6 + 10 / 2 + last / 4, 10 + last / 2
    assert agent.u.tolist() == [*map(halfway, [2, 4, 16], targets), 64]


def test_a_waiting_step_keeps_its_own_reward_and_step_size():
    agent = small_agent("td", 4, n_steps=3, alpha="1/n", gamma=1)
    feed(agent, (1, 0, 0.0, 3))  # so that α is 1/2 in state 1, and 1 elsewhere
    feed(agent, (0, 0, 1.0, 1), (1, 0, 2.0, 2), (2, 0, 4.0, 3))
    assert agent.u.tolist() == [1 + 2 + 4, (2 + 4) / 2, 4, 0]


@ENDINGS
def test_n_step_sarsa_ends_its_return_with_the_action_really_taken(end):
    agent = stepping("sarsa", n_steps=2, epsilon=0.5)
    feed(agent, (0, 0, 1.0, 1), (1, 0, 6.0, 2), (2, 0, 10.0, 3), end=end)
    last = 0.75 * 64 * (end == "truncated")
    targets = 1 + 6 / 2 + 16 / 4, 6 + 10 / 2 + last / 4, 10 + last / 2
    assert agent.q[:3, 0].tolist() == [*map(halfway, [2, 4, 16], targets)]


@ENDINGS
def test_tree_backup_weighs_the_return_by_the_chance_of_the_action_taken(end):
    agent = stepping("expected-sarsa", n_steps=3, epsilon=0.5)
    feed(agent, (0, 0, 1.0, 1), (1, 0, 6.0, 2), (2, 1, 10.0, 3), end=end)
    third = 10 + 0.5 * 0.75 * 64 * (end == "truncated")
    second = 6 + 0.5 * (0.25 * 16 + 0.75 * third)
    first = 1 + 0.5 * (0.25 * second + 0.75 * 8)
    learned = agent.q[[0, 1, 2], [0, 0, 1]].tolist()
    assert learned == [halfway(2, first), halfway(4, second), halfway(32, third)]


@pytest.mark.parametrize(("taken", "future"), [(1, 6 + 0.5 * 32), (0, 8)])
def test_n_step_q_learning_cuts_its_return_where_it_explored(taken, future):
    agent = stepping("q", n_steps=2)
    feed(agent, (0, 0, 1.0, 1), (1, taken, 6.0, 2), end=None)
    assert agent.q[0, 0] == halfway(2, 1 + 0.5 * future)


def test_sarsa_lambda_passes_each_error_back_and_clears_its_traces():
    agent = stepping("sarsa", lam=0.5)
    feed(agent, (0, 0, 1.0, 1), (1, 0, 6.0, 2))  # δ = 1 + 2 − 2, then δ = 6 − 4
    feed(agent, (2, 0, 0.0, 3))
    assert agent.q[:3, 0].tolist() == [2 + 0.5 * 1 + 0.5 * 2 / 4, 4 + 0.5 * 2, 8]


@pytest.mark.parametrize(("taken", "trace"), [(1, 0.25), (0, 0)])
def test_q_lambda_cuts_its_traces_where_it_explored(taken, trace):
    agent = stepping("q", lam=0.5)
    feed(agent, (0, 0, 1.0, 1), (1, taken, 12.0, 2))
    feed(agent, (2, 1, 0.0, 3))
    assert agent.q[0, 0] == halfway(2, 1 + 0.5 * 8) + 0.5 * (12 - Q[1][taken]) * trace


@pytest.mark.parametrize("name", ["q", "sarsa"])
@pytest.mark.parametrize(("traces", "trace"), [("replacing", 1), ("accumulating", 1.25)])
def test_a_second_visit_replaces_or_adds_to_a_trace(name, traces, trace):
    agent = small_agent(name, lam=0.5, traces=traces, **HALF)
    feed(agent, (0, 1, 0.0, 0), (0, 1, 8.0, 1))
    assert agent.q[0, 1] == 0.5 * 8 * trace


def explained(agent, *step):
    explainer = Explainer(agent, step[0])
    agent.observe(*step)
    return explainer.explain(*step)


@pytest.mark.parametrize(("traces", "trace"), [("replacing", 1), ("accumulating", 1.25)])
def test_a_traced_update_is_explained_with_its_trace(traces, trace):
    agent = small_agent("q", lam=0.5, traces=traces, **HALF)
    assert "Earlier" not in explained(agent, 0, 1, 0.0, 0, False, False).note
    told = explained(agent, 0, 1, 8.0, 1, True, False)
    worked, stated = sides_of(told.numbers)
    assert worked == stated == 0.5 * 8 * trace
    assert ("Earlier actions move too" in told.note, told.step) == (True, None)


def test_sarsa_lambda_is_explained_a_step_late():
    agent = stepping("sarsa", lam=0.5)
    assert "waits for the next step" in explained(agent, 0, 0, 1.0, 1, False, False).note
    told = explained(agent, 1, 0, 6.0, 2, False, False)
    assert (told.step, sides_of(told.numbers)) == ((0, 0, 1), [halfway(2, 1 + 4 / 2)] * 2)


@ENDINGS
def test_the_lambda_return_mixes_the_n_step_returns(end):
    agent = small_agent("due", 4, lam=0.25, **HALF)
    agent.u[:] = [2, 4, 16, 64]
    feed(agent, (0, 0, 1.0, 1), (1, 0, 6.0, 2), (2, 0, 10.0, 3), end=end)
    whole = 1 + 6 / 2 + 10 / 4 + 64 / 8 * (end == "truncated")
    mix = 0.75 * (1 + 4 / 2) + 0.75 * 0.25 * (1 + 6 / 2 + 16 / 4) + 0.25**2 * whole
    assert agent.u[0] == halfway(2, mix)


@pytest.mark.parametrize(("weighted", "divisor"), [(True, 0.75 + 2.25 + 0.5), (False, 3)])
def test_off_policy_prediction_averages_returns_by_their_ratios(weighted, divisor):
    policy, behaviour = np.tile([0.25, 0.75], (3, 1)), np.full((3, 2), 0.5)
    agent = small_agent("due", gamma=0.5, policy=policy, behaviour=behaviour, weighted=weighted)
    feed(agent, (0, 0, 1.0, 1), (1, 1, 4.0, 2))  # ρ = 0.5 × 1.5 and G = 3
    feed(agent, (0, 1, 2.0, 1), (1, 1, 6.0, 2))  # ρ = 1.5 × 1.5 and G = 5
    feed(agent, (0, 0, 7.0, 2))
    assert agent.u[0] == pytest.approx((0.75 * 3 + 2.25 * 5 + 0.5 * 7) / divisor)


def test_off_policy_prediction_follows_the_behaviour_and_completes_a_cut_return():
    agent = small_agent("due", gamma=0.5, policy=np.ones(3, int), behaviour="random")
    assert ({agent.act(0) for _ in range(30)}, agent.predict(0)) == ({0, 1}, 1)
    agent.u[1] = 8
    feed(agent, (0, 1, 1.0, 1), end="truncated")
    feed(agent, (0, 0, 100.0, 1))  # which the policy would never do
    assert agent.u[0] == 5


def test_a_random_behaviour_shares_its_chance_among_the_legal_actions():
    given = {"policy": np.ones(3, int), "behaviour": "random", "weighted": False}
    agent = small_agent("due", n_actions=4, **given)
    agent.act(0, mask=[1, 1, 0, 1])
    feed(agent, (0, 1, 5.0, 1))
    assert agent.u[0] == pytest.approx(5 / (1 / 3))


def test_a_behaviour_must_cover_the_policy():
    agent = small_agent("due", policy="random", behaviour=np.zeros(3, int))
    with pytest.raises(RlsuiteError, match="at the observation 1 the behaviour never takes"):
        feed(agent, (1, 0, 0.0, 2))


@pytest.mark.parametrize(
    ("weighted", "taken", "value"),
    [(False, 1, halfway(2, 7 / 0.75)), (False, 0, halfway(2, 0)), (True, 1, 4.5), (True, 0, 2)],
)
def test_off_policy_control_corrects_for_the_later_actions_only(weighted, taken, value):
    agent = stepping("mc", off_policy=True, weighted=weighted, epsilon=0.5)
    reward = 12.0 if taken else 0.0
    feed(agent, (0, 0, 1.0, 1), (1, taken, reward, 2))
    assert agent.q[1, taken] == halfway(Q[1][taken], reward)
    assert agent.q[0, 0] == pytest.approx(value)


def test_off_policy_control_uses_the_chance_that_an_action_had_when_it_was_chosen():
    agent = stepping("mc", off_policy=True, weighted=False, epsilon="1/n")
    feed(agent, (0, 0, 1.0, 1), (1, 1, 12.0, 2), end="truncated")  # ε was 1 on this first visit
    assert agent.q[0, 0] == halfway(2, (1 + 0.5 * (12 + 0.5 * 32)) / 0.5)
    assert (agent.visits[1, 1], agent.state_visits[1]) == (1, 1)


def test_weighted_control_sums_the_ratios_of_each_action_apart():
    agent = small_agent("mc", off_policy=True, weighted=True, alpha="1/n")
    feed(agent, (0, 0, 3.0, 1))
    feed(agent, (0, 1, 5.0, 1))
    feed(agent, (0, 1, 7.0, 1))
    feed(agent, (1, 0, 9.0, 2))
    assert agent.q[:2].tolist() == [[3, (5 + 7) / 2], [9, 0]]


def test_exploring_starts_explores_on_an_episodes_first_step_only():
    agent = stepping("mc", exploration="exploring-starts")
    assert {agent.act(1) for _ in range(30)} == {0, 1}
    feed(agent, (0, 0, 0.0, 1), end=None)
    assert {agent.act(1) for _ in range(30)} == {1}


@pytest.mark.parametrize(("baseline", "first", "error"), [(True, 0, 6 - 4), (False, 1, 6)])
def test_the_gradient_bandit_climbs_by_the_reward_less_its_baseline(baseline, first, error):
    agent = small_agent("gradient-bandit", alpha=0.5, baseline=baseline)
    feed(agent, (0, 0, 4.0, 0))
    assert agent.h[0].tolist() == [first, -first]
    chance = 1 / (1 + math.exp(2 * first))
    assert agent.action_probabilities(0) == pytest.approx([1 - chance, chance])
    feed(agent, (0, 1, 6.0, 0))
    step = 0.5 * error * (1 - chance)
    assert agent.h[0] == pytest.approx([first - step, step - first])
    assert agent.values[0] == 5


@pytest.mark.parametrize(("end", "g"), [("terminated", 1 + 2), ("truncated", 1 + 2 + 2)])
def test_in_a_longer_episode_the_gradient_bandit_learns_from_the_return(end, g):
    agent = small_agent("gradient-bandit", baseline=False, **HALF)
    agent.u[2] = 8
    feed(agent, (0, 1, 1.0, 1), (1, 0, 4.0, 2), end=end)
    assert agent.h[0].tolist() == [-g / 4, g / 4]


def off_policy_td(**settings):
    """ρ is 2 for action 1. Each state's features have length 1, so α is not scaled."""
    features, policy = [[1, 0], [0.6, 0.8], [0, 1]], np.ones(3, int)
    given = {"features": features, "policy": policy, "behaviour": "random"}
    return small_agent("linear-td", initial_weights=[1, 2], **HALF | given | settings)


@pytest.mark.parametrize("lam", [0.0, 0.5])
@ENDINGS
def test_tdc_corrects_the_step_by_its_second_weights(lam, end):
    agent = off_policy_td(tdc=True, beta=0.25, lam=lam)
    agent.variant.v[:] = [4, 8]
    feed(agent, (0, 1, 3.0, 1), end=end)
    goes_on = end == "truncated"
    delta = 3 + 0.5 * 2.2 * goes_on - 1
    correction = 0.5 * (1 - lam) * 4 * np.array([0.6, 0.8]) * goes_on
    assert agent.weights == pytest.approx([1, 2] + 0.5 * 2 * ([delta, 0] - correction))
    assert agent.variant.v == pytest.approx([4 + 0.25 * 2 * (delta - 4), 8])


def test_tdc_fades_its_trace_by_the_last_ratio():
    agent = off_policy_td(tdc=True, beta=0.25, lam=0.5)
    feed(agent, (0, 1, 0.0, 2), (2, 1, 3.0, 1))  # δ = 0, then δ = 1 with e = (0.5, 1)
    assert (agent.weights.tolist(), agent.variant.v.tolist()) == ([1.5, 3], [0.25, 0.5])


@pytest.mark.parametrize(("lam", "emphasis"), [(0.0, 2), (0.5, 1.5)])
def test_emphatic_td_weighs_a_step_by_the_follow_on_trace(lam, emphasis):
    agent = off_policy_td(emphatic=True, lam=lam)
    feed(agent, (0, 1, 0.0, 2), (2, 1, 3.0, 1))  # δ = 0 with F = 1, then δ = 1 with F = 2
    assert agent.weights - [1, 2] == pytest.approx(np.divide([lam, emphasis], (1 + emphasis) / 2))
    before = agent.weights.copy()
    feed(agent, (0, 1, before[0] + 1, 1))  # a new episode has F = 1 again
    assert agent.weights - before == pytest.approx([3 / (2 + emphasis), 0])


@pytest.mark.parametrize(
    ("name", "setting", "settings"),
    [
        *[(name, "n_steps", {}) for name in ("td", "sarsa", "expected-sarsa", "q")],
        *[(name, "lam", {}) for name in ("sarsa", "q")],
        ("due", "lam", {}),
        ("linear-td", "tdc", {"lam": 1.0, "alpha": 0.1}),
        ("linear-td", "emphatic", {"lam": 1.0, "alpha": 0.1}),
    ],
)
def test_at_its_limit_a_variant_equals_its_plain_twin(name, setting, settings):
    env = rlsuite.MDPEnv(random_mdp(3, n_states=8, noise=0.5))
    pair = [
        uncompiled(cls(env.observation_space, env.action_space, seed=0, gamma=0.9, **settings))
        for cls in [agent_class(name)] * 2
    ]
    pair[0].variant = variants_of(type(pair[0].settings))[setting].variant()(pair[0])
    runs = [
        rlsuite.train(each, env, steps=300, seed=0, engine="gym", max_episode_steps=7)
        for each in pair
    ]
    tables = [getattr(each, "w" if "linear" in name else each._learned_table) for each in pair]
    assert same(runs[0].returns, runs[1].returns)
    assert np.abs(tables[1]).max() > 0.5
    assert tables[0] == pytest.approx(tables[1], abs=1e-12)
