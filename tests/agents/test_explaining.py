"""An explanation must be arithmetic that is right, and that ends in what the agent now believes."""

import inspect
import re
import textwrap

import numpy as np
import pytest

import rlsuite
from rlsuite.agents.explaining import Explainer, explains_itself
from rlsuite.agents.registry import agent_class
from rlsuite.agents.tabular.q_learning import QLearning
from rlsuite.viewer.observer import rates_of
from tests.helpers import TABULAR, same, small_agent, uncompiled

# Where the explained number is kept, for agents that do not go on to change it in the same step.
KEPT_IN = {
    **dict.fromkeys(["q", "q-explore", "sarsa", "expected-sarsa", "mc"], "q"),
    **dict.fromkeys(["differential-q", "differential-sarsa"], "q"),
    **dict.fromkeys(["td", "due", "td-active"], "u"),
}


def explained_steps(agent, env, count):
    obs, _ = env.reset(seed=1)
    for _ in range(count):
        explainer = Explainer(agent, obs)
        action = agent.act(obs)
        next_obs, reward, terminated, truncated, _ = env.step(action)
        step = obs, action, reward, next_obs, terminated, truncated
        agent.observe(*step)
        yield step, explainer.explain(*step)
        obs = env.reset()[0] if terminated or truncated else next_obs


def sides_of(numbers):
    text = numbers.rpartition(":")[2].translate(str.maketrans("×−[]", "*-()"))
    assert re.fullmatch(r"[\d\s.e+*/()=-]+", text)
    return [eval(side) for side in text.split("=")]


@pytest.mark.parametrize("name", TABULAR)
def test_the_numbers_add_up_and_explaining_changes_nothing(name):
    env = rlsuite.make_env("grid4x3", max_episode_steps=12)
    settings = {"gamma": 0.9} | ({"simulations": 5} if name == "mcts" else {})
    agent, twin = (uncompiled(rlsuite.make_agent(name, env, seed=0, **settings)) for _ in range(2))
    checked = 0
    for step, told in explained_steps(agent, env, 30):
        twin.act(step[0])
        twin.observe(*step)
        assert told.equation
        if told.numbers:
            checked += 1
            worked, stated = sides_of(told.numbers)
            assert worked == pytest.approx(stated, rel=2e-3, abs=2e-3)
            if name in KEPT_IN:
                table = getattr(agent, KEPT_IN[name])
                entry = (told.step or step)[: table.ndim]
                assert stated == pytest.approx(table[entry], rel=1e-3)
    assert checked >= 2 or name in ("mcts", "latent-model")  # which keep no values to update
    assert same(agent.state_dict(), twin.state_dict())


@pytest.mark.parametrize("name", ["dyna-q", "adp", "sweeping", "adp-passive"])
def test_a_planner_names_every_state_that_it_changed(name):
    env = rlsuite.make_env("grid4x3")
    agent = uncompiled(rlsuite.make_agent(name, env, seed=0))
    table = agent.q if name == "dyna-q" else agent.u
    before, elsewhere = table.copy(), set()
    for step, told in explained_steps(agent, env, 40):
        changed = set(np.nonzero(table != before)[0].tolist()) - {step[0], step[3]}
        assert changed <= set(told.backed_up)
        elsewhere |= changed
        before = table.copy()
    assert elsewhere


def test_a_subclass_with_its_own_rule_does_not_borrow_an_explanation(grid):
    class Stubborn(QLearning):
        def learn(self, *step):
            pass

    class Renamed(QLearning):
        pass

    assert not explains_itself(rlsuite.make_agent(Stubborn, grid))
    assert explains_itself(rlsuite.make_agent(Renamed, grid))


@pytest.mark.parametrize(
    ("name", "rule_name"),
    [("q", "learn"), ("td", "learn"), ("mc", "update"), ("dyna-q", "update"), ("adp", "lookahead")],
)
def test_an_edited_rule_is_shown_with_the_value_that_it_really_gave(name, rule_name, monkeypatch):
    cls = agent_class(name)
    source = textwrap.dedent(inspect.getsource(getattr(cls, rule_name)))
    edited = re.sub(r"(self\.[qu]\[.*\]|total) \+=", r"\1 -=", source)
    scope = dict(vars(inspect.getmodule(cls)))
    exec(edited, scope)
    monkeypatch.setattr(cls, rule_name, scope[rule_name])
    agent = small_agent(name, **{} if name == "adp" else {"alpha": 1.0})
    explainer, step = Explainer(agent, 0), (0, 1, 2.0, 1, True, False)
    agent.observe(*step)
    assert explainer.explain(*step).numbers.endswith("= 2, but the agent got −2")


def test_a_plug_in_shows_how_its_table_changed(grid):
    class Jumpy(QLearning):
        def learn(self, s, a, *outcome):
            self.q[s, a] += 7

    agent, step = rlsuite.make_agent(Jumpy, grid, initial_value=1), (0, 1, 2.0, 1, True, False)
    explainer = Explainer(agent, 0)
    agent.observe(*step)
    assert explainer.explain(*step).numbers == "Q(s,a) went from 1 to 8"


def test_rates_follow_their_schedules():
    agent = small_agent("q", alpha="1/n", epsilon="1/(1+episode)")
    for _ in range(4):
        agent.observe(0, 1, 0.0, 1, True, False)
    assert rates_of(agent, 0, 1) == pytest.approx({"α": 1 / 4, "ε": 1 / 6})
