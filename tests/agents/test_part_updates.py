"""The parts that agents own, against arithmetic done by hand."""

import copy
import itertools
import math
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import norm

from rlsuite import RlsuiteError
from rlsuite.agents.fitted.lookahead import LinearDynamics
from rlsuite.agents.parts.choosing import best_action, shuffle
from rlsuite.agents.parts.distributions import Categorical, Gaussian
from rlsuite.agents.parts.learned_model import LearnedModel
from rlsuite.agents.parts.replay import NO_STEP, ContinuousReplayBuffer, ReplayBuffer, check_room
from rlsuite.agents.parts.returns import Traces
from rlsuite.agents.tabular.prioritized_sweeping import PriorityQueue
from rlsuite.approx.vectors import Vectors
from rlsuite.spaces.numbering import ContinuousActions
from tests.helpers import small_agent, uncompiled


def drawing(number):
    """A generator whose every draw is this."""
    return SimpleNamespace(random=lambda: number)


def test_each_legal_action_that_ties_gets_an_equal_share_of_the_draws():
    values, legal = np.array([5.0, 5, 1, 5, 5]), np.array([1, 0, 1, 1, 1], bool)
    chosen = [best_action(values, legal, drawing(u)) for u in (0, 0.33, 0.34, 0.66, 0.67, 0.99)]
    assert chosen == [0, 0, 3, 3, 4, 4]


@pytest.mark.parametrize(
    ("settings", "chance"),
    [
        ({"epsilon": "1/n"}, 1 / 4 / 2),
        ({"exploration": "softmax", "temperature": "1/n"}, 1 / (1 + math.exp(4))),
    ],
)
def test_a_schedule_for_exploring_counts_the_visit_that_is_beginning(settings, chance):
    agent = small_agent("q", 1, 2, **settings)
    agent.q[0], agent.state_visits[0] = [1000, 1001], 3  # exp(1000) alone would overflow
    assert agent.action_probabilities(0) == pytest.approx([chance, 1 - chance])


@pytest.mark.parametrize(("draw", "action"), [(0.24, 0), (0.26, 1)])
def test_glie_explores_on_a_quarter_of_fourth_visits(draw, action):
    agent = small_agent("q", 1, 2, exploration="glie")
    agent.q[0], agent.state_visits[0], agent.rng = [0, 1], 3, drawing(draw)
    assert agent.act(0) == action


@pytest.mark.parametrize(("margin", "chances"), [(-0.001, [1, 0]), (0.001, [0, 1])])
def test_ucb_changes_its_mind_where_the_lead_equals_the_gap_between_the_bonuses(margin, chances):
    agent = small_agent("q", 1, 2, exploration="ucb", ucb_c=3)
    gap = 3 * math.sqrt(math.log(6) / 1) - 3 * math.sqrt(math.log(6) / 4)
    agent.q[0], agent.visits[0], agent.state_visits[0] = [0, gap + margin], [1, 4], 5
    assert agent.action_probabilities(0).tolist() == chances


def test_any_callable_may_be_the_exploration_function_but_may_not_return_nan():
    class Bonus:
        __hash__ = None

        def __call__(self, u, n):
            return u + 2 / (1 + n)

    agent = small_agent("q", 1, 2, exploration=Bonus())
    agent.q[0], agent.visits[0] = [0, 1], [0, 3]
    assert agent.action_probabilities(0).tolist() == [1, 0]  # 0 + 2 beats 1 + ½
    agent.q[0, 0] = math.nan
    with pytest.raises(ValueError, match="returned NaN"):
        agent.action_probabilities(0)


def test_a_softmax_policy_goes_by_the_differences_between_large_outputs():
    policy, legal = uncompiled(Categorical([1.0, 1.0], drawing(0.24))), np.ones(2, bool)
    outputs = np.array([1000, 1000 + math.log(3)])
    assert policy.probabilities(outputs, legal) == pytest.approx([0.25, 0.75])
    assert policy.draw(outputs.copy(), legal) == 0
    policy.rng = drawing(0.26)
    assert policy.draw(outputs.copy(), legal) == 1


def test_a_gaussian_policy_scales_and_shifts_a_standard_normal():
    rng = np.random.default_rng(0)
    z = copy.deepcopy(rng).standard_normal(3)
    policy = Gaussian(ContinuousActions(gym.spaces.Box(-1, 1, (3,))), rng, noisy=True)
    outputs = np.array([1, 2, 3, math.log(0.5), -99, 99])
    assert policy.n_outputs == 6
    assert policy.draw(outputs, None) == pytest.approx(
        [1 + 0.5 * z[0], 2 + math.exp(-5) * z[1], 3 + math.exp(2) * z[2]]
    )


def test_a_full_memory_fades_the_old_outcomes_to_make_room_for_one_more():
    model = LearnedModel(3, 1, window=3)
    for s_next in 1, 1, 1, 2:
        model.record(0, 0, 0.0, s_next, False)
    assert model.count[1:3] == pytest.approx([2, 1])
    model.record(0, 0, 0.0, 2, False)
    assert model.count[1:3] == pytest.approx([2 * 2 / 3, 1 * 2 / 3 + 1])
    assert model.total[0, 0] == pytest.approx(3)


def test_each_outcome_gets_as_many_of_the_draws_as_it_was_seen():
    model = LearnedModel(3, 1)
    for s_next in 0, 1, 1, 2, 2, 2:
        model.record(0, 0, 0.0, s_next, False)
    drawn = [model.sample(0, 0, drawing((k + 0.5) / 6)) for k in range(6)]
    assert sorted(model.next_state[drawn]) == [0, 1, 1, 2, 2, 2]


@pytest.mark.parametrize("seed", range(3))
def test_the_queue_gives_its_items_back_in_order_of_their_summed_priorities(seed):
    amounts, queue = np.random.default_rng(seed).random((2, 30)), PriorityQueue(30)
    for (_, item), amount in np.ndenumerate(amounts):
        queue.raise_priority(item, amount, 0.0)
    assert [queue.pop() for _ in range(30)] == np.argsort(-amounts.sum(axis=0)).tolist()
    assert queue.size == 0


def test_the_limits_on_size_count_every_number():
    check_room("memory", 10_000, 10_000)
    with pytest.raises(RlsuiteError, match="lower memory"):
        check_room("memory", 10_001, 10_000)
    with pytest.raises(RlsuiteError, match="too large for memory"):
        LinearDynamics(2, 10_000, 5_001, np.zeros((1, 1), int))


def test_a_shuffle_gives_each_order_for_an_equal_share_of_the_draws():
    orders = []
    for draws in itertools.product([0.1, 0.5, 0.9], [0.4, 0.6]):
        shuffle(items := [0, 1, 2], SimpleNamespace(random=iter(draws).__next__))
        orders.append(tuple(items))
    assert sorted(orders) == list(itertools.permutations(range(3)))


@pytest.mark.parametrize("z", [-40.0, 0.5, 29.9, 30.1, 300.0])
def test_an_action_at_a_bound_has_the_chance_of_the_whole_tail_however_far_out(z):
    policy = Gaussian(ContinuousActions(gym.spaces.Box(-1, 1, (1,))), None, noisy=True)
    found, action = np.zeros(2), np.ones(1)
    assert policy.log_prob(np.array([1 - z, 0]), action, None) == pytest.approx(norm.logsf(z))
    policy.gradient(action, 1.0, 0.0, found)
    hazard = math.exp(norm.logpdf(z) - norm.logsf(z))
    assert found == pytest.approx([hazard, hazard * z])


def test_a_deviation_at_its_limit_has_no_slope():
    policy = Gaussian(ContinuousActions(gym.spaces.Box(-1, 1, (2,))), None, noisy=True)
    policy.log_prob(np.array([0, 0, -99.0, 99]), np.zeros(2), None)
    policy.gradient(np.zeros(2), 1.0, 0.5, found := np.ones(4))
    assert not found.any()


def test_sparse_traces_equal_dense_ones_though_entries_cancel_and_come_back():
    rng, traces, phi = np.random.default_rng(0), Traces(2, 4), Vectors(1, 2)
    weights, expected, e = np.zeros((3, 2, 4))
    for t in range(300):
        factor, a = rng.choice([0, 0.5, 1], p=[0.05, 0.15, 0.8]), int(rng.integers(2))
        phi.indices[0], phi.values[0] = rng.choice(4, 2, replace=False), rng.integers(-1, 2, 2)
        traces.fade(factor)
        e *= factor
        assert traces.count == np.count_nonzero(e)
        traces.add(phi, 0, a)
        traces.move(weights, 0.25)
        e[a, phi.indices[0]] += phi.values[0]
        expected += 0.25 * e
        assert weights.tolist() == expected.tolist()
        if t % 10 == 0:
            traces.active[:], traces.count = 0, 0
            traces.relist()


def test_tilings_that_share_a_hashed_tile_both_add_to_its_trace():
    traces, phi, weights = Traces(1, 3), Vectors(1, 2), np.zeros(3)
    phi.indices[0], phi.values[0] = 1, 1.0
    traces.add(phi, 0, 0)
    traces.move(weights, 1.0)
    assert weights.tolist() == [0, 2, 0]


def add(buffer, reward, action=0):
    buffer.add(np.zeros(1), action, reward, np.zeros(1), False, *np.ones((2, 2), bool))


@pytest.mark.parametrize("streams", [1, 3])
@pytest.mark.parametrize("capacity", [1, 2, 3, 7, 64])
def test_each_step_kept_leads_to_the_next_of_its_episode_and_to_no_other(capacity, streams):
    rng, buffer = np.random.default_rng(0), ReplayBuffer(1, 2, capacity)
    previous, episodes = [NO_STEP] * streams, [[] for _ in range(streams)]
    episode_of = []
    for t in range(100):
        i = rng.integers(streams)
        buffer.previous = previous[i]
        add(buffer, float(t))
        episodes[i].append(t)
        episode_of.append(episodes[i])
        if rng.random() < 0.2:
            buffer.end_episode()
            episodes[i] = []
        previous[i] = buffer.previous

        kept = buffer.take().reward.astype(int)
        assert sorted(kept) == list(range(t + 1))[-capacity:]
        for row, step in enumerate(kept):
            rest = [later for later in episode_of[step] if later >= step][:3]
            last, total, discount = buffer.span(row, 3, 0.5)
            assert (kept[last], discount) == (rest[-1], 0.5 ** len(rest))
            assert total == np.polyval(rest[::-1], 0.5)


@pytest.mark.parametrize(("capacity", "asks"), [(64, False), (65, True)])
def test_a_buffer_asks_for_room_only_if_it_may_hold_more(capacity, asks):
    buffer = ReplayBuffer(1, 2, capacity)
    for _ in range(64):
        assert not buffer.is_full()
        add(buffer, 0.0)
    assert buffer.is_full() == asks


def test_each_step_kept_gets_an_equal_share_of_the_draws():
    buffer, rows = ContinuousReplayBuffer(1, 2, 3), np.zeros(4, int)
    for t in range(5):
        add(buffer, 0.0, np.array([t, 0.5]))
    buffer.draw(rows, SimpleNamespace(random=iter([0.33, 0.34, 0.66, 0.999]).__next__))
    assert buffer.action[rows].tolist() == [[3, 0.5], [4, 0.5], [4, 0.5], [2, 0.5]]
