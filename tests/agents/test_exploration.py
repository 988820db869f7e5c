import math

import numpy as np
import pytest

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.agents.parts.schedules import schedule
from tests.helpers import same, small_agent, trained

E = math.e


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"epsilon": 0.3}, [0.1, 0.45, 0.45, 0]),
        ({"exploration": "greedy"}, [0, 0.5, 0.5, 0]),
        ({"exploration": "glie"}, [1 / 30, 29 / 60, 29 / 60, 0]),
        ({"exploration": "softmax", "temperature": 2}, np.array([1, E, E, 0]) / (1 + 2 * E)),
        ({"exploration": "ucb", "ucb_c": 1}, [0, 0, 1, 0]),  # 2 + 0.88 beats 0 + 1.52
        ({"exploration": "ucb", "ucb_c": 4}, [1, 0, 0, 0]),  # 0 + 6.07 beats 2 + 3.50
        ({"exploration": "optimistic", "n_e": 3, "r_plus": 5}, [1, 0, 0, 0]),
        ({"exploration": "optimistic", "n_e": 4, "r_plus": 1}, [0, 1, 0, 0]),
        ({"exploration": lambda u, n: u * n}, [0, 1, 0, 0]),
    ],
)
def test_probabilities_by_hand_and_as_acted(settings, expected):
    agent, mask = small_agent("q", 1, 4, **settings), [1, 1, 1, 0]
    agent.q[0], agent.visits[0], agent.state_visits[0] = [0, 2, 2, 9], [1, 5, 3, 0], 9
    assert agent.action_probabilities(0, mask=mask) == pytest.approx(expected)
    assert (agent.predict(0, mask=mask), agent.predict(0)) == (1, 3)
    acted = np.bincount([agent.act(0, mask=mask) for _ in range(1500)], minlength=4) / 1500
    assert acted == pytest.approx(expected, abs=0.04)


def test_a_users_function_runs_compiled_if_it_can_and_in_python_if_not(grid):
    calls = []

    def noted(u, n):
        calls.append(n)
        return 2.0 if n < 5 else u

    book = trained("q-explore", grid, steps=500, r_plus=2, n_e=5)
    fast = trained("q", grid, steps=500, exploration=lambda u, n: 2.0 if n < 5 else u)
    slow = trained("q", grid, steps=500, exploration=noted)
    assert (fast.engine, slow.engine, len(calls)) == ("compiled", "gym", 4 * 500)
    assert same(book.agent.q_values, fast.agent.q_values)
    assert same(book.agent.q_values, slow.agent.q_values)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("name", ["adp", "sweeping"])
def test_the_default_r_plus_is_optimistic_at_any_scale(name, scale):
    # The holes pay well and are near, so an agent that is easily pleased never finds the goal.
    env = rlsuite.make_env("FrozenLake-v1", is_slippery=False)
    for s, actions in env.unwrapped.P.items():
        for a, [(_, s_next, goal, ends)] in actions.items():
            actions[a] = [(1.0, s_next, (20 if goal else 5) * scale * (ends and s_next != s), ends)]
    mdp = rlsuite.MDP.from_env(env)
    best = pytest.approx(20 * scale * 0.99**5)
    assert rlsuite.score(trained(name, env, steps=2000, n_e=3).agent, mdp).policy_value == best
    timid = trained(name, env, steps=2000, n_e=3, r_plus=2 * scale).agent
    assert rlsuite.score(timid, mdp).policy_value != best


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("60/(59+n)", 60 / 63),
        ("n^-0.5", 0.5),
        ("n**−1", 0.25),
        ("max(0.05, 1 - step/1e3)", 0.9),
        ("min(1, 2*sqrt(1/(episode+15)))", 0.4),
        ("exp(-log(n))", 0.25),
    ],
)
def test_formulas(formula, value):
    assert schedule(formula).at(4.0, 100.0, 10.0) == pytest.approx(value)


def test_schedules_count_steps_and_episodes_from_one():
    agent = small_agent("q", 1, 2, epsilon="1/(step*episode)")
    agent.q[0, 0] = 1
    assert agent.action_probabilities(0)[1] == 1 / 2
    for terminated in False, True:
        agent.observe(0, 1, -1.0, 0, terminated, False)
    assert agent.action_probabilities(0)[1] == pytest.approx(1 / (3 * 2) / 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": 1.5}, "alpha is 1.5; it must be from 0 to 1"),
        ({"alpha": math.nan}, "alpha is nan"),
        ({"alpha": True}, "must be a number"),
        ({"epsilon": "1 - step/1000"}, "but is -99 at"),
        ({"epsilon": "1/(n-1)"}, "but is nan at n=1"),
        ({"epsilon": "__import__('os').getpid()"}, "a schedule is a formula"),
        ({"epsilon": "1/k"}, "a schedule is a formula"),
        ({"epsilon": lambda n: 0.1}, "a schedule as text"),
        ({"epsilom": 0.1}, "did you mean 'epsilon'"),
        ({"exploration": "softmux"}, "did you mean 'softmax'"),
        ({"n_e": 5}, "set exploration=optimistic"),
        ({"gamma": -0.1}, "gamma is -0.1"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(RlsuiteError, match=message):
        small_agent("q", **settings)


def test_a_strategy_that_overrides_a_hook_by_its_former_name_is_refused():
    with pytest.raises(RlsuiteError, match="Keen: rename hoped_value to optimistic_value"):

        class Keen(rlsuite.agents.Exploration):
            def hoped_value(self, agent, u, n):
                return u + 1
