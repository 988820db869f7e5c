"""What the base classes do for every agent, against arithmetic done by hand."""

import functools

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.agents import LinearTD, QLearning
from rlsuite.agents.checkpoint.saving import save
from rlsuite.agents.fitted.fitted_q import FittedQ
from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.parts.exploration import from_function
from rlsuite.spaces.coordinates import Coordinates
from tests.agents.approximate.helpers import PLANE, feed, small
from tests.agents.test_updates import CUT, ENDS, GO_ON
from tests.helpers import small_agent, uncompiled

SPACES = gym.spaces.Discrete(3), gym.spaces.Discrete(2)


def test_steps_and_episodes_are_counted_before_the_cells_are_placed():
    agent = small("q", PLANE, discretize="kmeans:2")
    uncompiled(agent.encoder.cells.scaler)
    for flags in GO_ON, ENDS, GO_ON, CUT, GO_ON:
        agent.observe([0, 0], 0, 1.0, [1, 1], *flags)
    assert (agent.steps, agent.episodes, agent.visits.sum()) == (5, 2, 0)


def test_no_history_is_kept_before_the_cells_are_placed():
    agent = small("q", PLANE, discretize="kmeans:2", memory=2)
    feed(agent, (np.zeros(2), 0, 1.0, np.ones(2)))
    assert (agent.steps, agent.encoder.rows_in_use()) == (1, 0)


def test_a_step_leaves_room_for_the_histories_of_the_next():
    agent = small_agent("q", n_states=100, memory=1)
    for obs in range(99):
        feed(agent, (obs, 0, 0.0, obs + 1), end=None)
        assert (
            agent.n_states >= agent.encoder.rows_in_use() + 3
        )  # its two ends, and one only asked about


def test_a_saved_agent_keeps_its_cells(tmp_path):
    agent = small("q", PLANE, discretize="grid:2")
    save(agent, tmp_path / "agent.npz")
    assert rlsuite.load(tmp_path, "q").n_states == 4


def test_only_a_built_in_agents_settings_are_fixed():
    class Mine(QLearning):
        pass

    with pytest.raises(RlsuiteError, match="epsilon is fixed"):
        small_agent("q").epsilon = 0.5
    mine = Mine(*SPACES)
    mine.epsilon = 0.5
    assert mine.epsilon == 0.5


def test_greedy_actions_obey_the_masks_given_or_else_those_remembered():
    agent = small_agent("q")
    agent.q[:] = [0, 1]
    agent.act(0, mask=[1, 0])
    assert agent.greedy_actions(np.ones((3, 2), bool)).tolist() == [0, 1, 1]
    assert agent.greedy_actions(np.array([[1, 1], [1, 0], [1, 1]], bool)).tolist() == [1, 0, 1]


def test_greedy_actions_ask_a_subclasss_predict_with_a_mask_only_if_one_is_needed():
    class Unmasked(QLearning):
        def predict(self, obs):
            return obs % 2

    class LastLegal(QLearning):
        def predict(self, obs, *, mask):
            return np.flatnonzero(mask)[-1]

    assert Unmasked(*SPACES).greedy_actions(np.ones((3, 2), bool)).tolist() == [0, 1, 0]
    legal = np.array([[1, 1], [1, 0], [0, 1]], bool)
    assert LastLegal(*SPACES).greedy_actions(legal).tolist() == [1, 0, 1]


@pytest.mark.parametrize("method", ["act", "observe"])
def test_an_agent_with_its_own_way_in_is_not_fused(method):
    own = type("Own", (QLearning,), {method: lambda *_: 0})
    assert own(*SPACES).why_not_fused() == "Own has its own act or observe"
    assert QLearning(*SPACES).why_not_fused() is None


def test_a_model_starts_where_the_episodes_did():
    agent = small_agent("td-active")
    for s in 0, 0, 0, 1:
        feed(agent, (s, 0, 0.0, 2), (2, 0, 0.0, 2))
    assert agent.learned.starts.tolist() == [3, 1, 0]
    assert agent.model().start.tolist() == [0.75, 0.25, 0]


def test_a_planning_agent_looks_one_step_ahead_through_its_counts():
    agent = small_agent("td-active", gamma=0.5)
    for _ in range(3):
        agent.observe(0, 0, 2.0, 1, *CUT)
    agent.observe(0, 0, -4.0, 2, *ENDS)
    agent.u[:] = [0, 8, 100]
    assert agent.action_values(0).tolist() == [0.75 * (2 + 0.5 * 8) + 0.25 * -4, 0]


@pytest.mark.parametrize(
    ("settings", "discount"), [({"n_e": 1}, 0.999), ({"exploration": "greedy"}, 1)]
)
def test_only_optimistic_values_are_discounted_in_an_undiscounted_world(settings, discount):
    agent = small_agent("adp", 3, 1, gamma=1.0, **settings)
    feed(agent, (0, 0, 0.0, 1), (1, 0, 8.0, 2))
    assert (agent.action_values(0)[0], agent.q_values[0, 0]) == (discount * 8, 8)


@pytest.mark.parametrize("name", ["td", "linear-td"])
def test_a_random_policy_spreads_its_chances_over_the_legal_actions(name):
    agent = small_agent(name, 2, 3, policy="random")
    assert agent.action_probabilities(0, mask=[1, 0, 1]).tolist() == [0.5, 0, 0.5]


@pytest.mark.parametrize("as_function", [False, True])
def test_a_passive_agent_follows_a_table_or_a_function(as_function):
    rows = [[0.0, 1.0], [1.0, 0.0], [0.25, 0.75]]
    agent = small_agent("td", policy=rows.__getitem__ if as_function else rows)
    assert [agent.action_probabilities(s).tolist() for s in range(3)] == rows
    assert [agent.act(0), agent.act(1)] == [1, 0]
    assert [agent.predict(s) for s in range(3)] == [1, 0, 1]
    assert agent.greedy_actions(agent.legal).tolist() == [1, 0, 1]
    assert ("Python function" in agent.why_not_fused()) == as_function


def test_without_visits_to_count_a_schedules_n_is_the_step():
    agent = small_agent("linear-q", alpha="1/n")
    for reward in 1.0, 2.0, 6.0:
        feed(agent, (0, 0, reward, 1))
    assert agent.value(0) == pytest.approx((1 + 2 + 6) / 3)


@pytest.mark.parametrize(("reward", "limit"), [(-100.0, 1e11), (0.01, 1e9)])
def test_a_value_has_diverged_past_a_billion_and_a_billion_largest_rewards(reward, limit):
    agent = small_agent("linear-q")
    feed(agent, (0, 0, reward, 1))
    agent.check_size(-limit)
    feed(agent, (0, 0, reward, 1))
    for step, value in enumerate([1.01 * limit, -1.01 * limit, np.nan], 3):
        agent.check_size(value)
        with pytest.raises(RlsuiteError, match=f"diverged at step {step};"):
            feed(agent, (0, 0, reward, 1))


def test_a_step_is_divided_by_the_mean_square_of_the_features_unless_it_would_overshoot():
    agent = small_agent("linear-td", alpha=0.5)
    sizes = [agent.step_size(x * x) for x in (3.0, 1.0, 10.0)]
    assert sizes == [0.5 / 9, 0.5 / ((9 + 1) / 2), 1 / 100]


def test_a_vanishing_trace_is_dropped():
    agent = small_agent("linear-td", gamma=1.0, lam=0.5)
    agent.observe(1, 0, 0.0, 0, *GO_ON)
    for _ in range(66):
        agent.observe(0, 0, 0.0, 0, *GO_ON)
    assert agent.e.values.tolist() == [2, 0.5**66, 0]
    agent.observe(0, 0, 0.0, 0, *GO_ON)  # 0.5⁶⁷ is the first under 10⁻²⁰
    assert (agent.e.values.tolist(), agent.e.count) == ([2, 0, 0], 1)


def test_a_batch_agent_fits_after_its_warmup_and_whenever_its_steps_have_grown_by_a_share():
    agent, fits = small_agent("fqi", warmup=4, refit_growth=0.5, iterations=1), []
    for _ in range(11):
        feed(agent, (0, 0, 1.0, 1))
        fits.append(agent.fits)
    # 7 is the first count past 1.5 × 4, and 11 the first past 1.5 × 7.
    assert fits == [0, 0, 0, 1, 1, 1, 2, 2, 2, 2, 3]


def test_a_log_is_fitted_once_and_only_a_table_is_given_more_iterations():
    seen = Coordinates(SPACES[0])
    plain = FittedQ.settings_for_batch(50, seen, {})
    assert plain.pop("iterations") > FittedQ.Settings().iterations
    assert plain == {"buffer_size": 50, "warmup": 51}
    assert "iterations" not in FittedQ.settings_for_batch(50, seen, {"model": "mlp"})


def test_only_features_that_are_written_out_count_towards_the_limit(monkeypatch):
    table, dense = small_agent("fqi"), small_agent("fqi", features=np.ones((3, 5)))
    monkeypatch.setattr("rlsuite.agents.parts.replay.MAX_TABLE_ENTRIES", 2)
    for agent in table, dense:
        feed(agent, (0, 0, 1.0, 1))
    table.fit()
    with pytest.raises(RlsuiteError, match="of 5 numbers each"):
        dense.fit()


def test_a_schedule_without_visits_counts_episodes_from_one():
    agent = small_agent("linear-q", alpha="1/episode")
    uncompiled(agent.alpha)
    for reward in 1.0, 2.0, 6.0:
        feed(agent, (0, 0, reward, 1))
    assert agent.value(0) == pytest.approx((1 + 2 + 6) / 3)


@pytest.mark.parametrize("kind", [list, np.array])
def test_an_observation_changed_in_place_is_read_anew(kind):
    agent, obs = small("linear-q", PLANE), kind([0.0, 0.0])
    agent.act(obs)
    obs[0] = 1.0
    assert agent.point(agent.encoder.enter(obs, agent)).tolist() == [1, 0]


def test_a_mask_for_each_part_of_an_action_allows_their_combinations():
    agent = QLearning(SPACES[0], gym.spaces.MultiDiscrete([2, 2]))
    agent.act(0, mask=([0, 1], [1, 1]))
    assert agent.legal[0].tolist() == [False, False, True, True]


def test_an_exploration_function_is_compiled_only_if_it_is_a_plain_function():
    def hope(u, n):
        return u + 1 / (1 + n)

    assert from_function(hope).why_not_compiled() is None
    assert "plain Python" in from_function(functools.partial(hope)).why_not_compiled()


@pytest.mark.parametrize("setting", ["features", "policy", "behaviour"])
def test_a_python_function_keeps_an_agent_on_features_from_being_fused(setting):
    assert (
        "a Python function" in LinearTD(*SPACES, **{setting: lambda _: [0.5] * 2}).why_not_fused()
    )
    assert LinearTD(*SPACES).why_not_fused() is None


def test_a_step_keeps_its_two_ends_apart_from_where_the_episode_had_got_to():
    agent = small("linear-q", gym.spaces.Discrete(9))
    for obs, after in (1, 2), (2, 3), (4, 5), (6, 7), (7, 8):
        rows = {*agent.encoder.enter_step(obs, 0, after, agent), agent.here} - {NOWHERE}
        assert rows <= {0, 1, 2}
        assert {agent.point(s)[0] for s in rows} >= {obs, after}
        feed(agent, (obs, 0, 0.0, after), end=None)
        assert agent.dense_phi(agent.here).argmax() == after


def test_a_restored_agent_has_the_features_of_where_its_episode_had_got_to():
    agent, restored = small("linear-td", alpha=1.0), small("linear-td", alpha=1.0)
    feed(agent, (0, 0, 0.0, 2), end=None)
    restored.load_state_dict(agent.state_dict())
    feed(restored, (2, 0, 5.0, 1))
    assert restored.weights.tolist() == [0, 0, 5]


def test_a_behaviour_that_misses_an_action_is_named_even_when_the_episode_is_abandoned():
    agent = small("linear-due", policy=[[0.5, 0.5]] * 3, behaviour=[[0.5, 0.5], [1, 0], [0, 1]])
    feed(agent, (0, 0, 1.0, 1), (1, 0, 1.0, 2), end=None)
    with pytest.raises(RlsuiteError, match="at the observation 1 the behaviour never takes"):
        agent.end_episode()
    feed(agent, (0, 0, 1.0, 1))
    assert agent.episodes == 2
