"""What holds for every variant, as test_contract.py has it for every agent."""

import functools

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.agents import QLearning
from rlsuite.agents.registry import AGENTS, agent_class
from rlsuite.agents.variants import variants_of
from rlsuite.runs import contract
from tests.agents.test_explaining import explained_steps, sides_of
from tests.helpers import TABULAR, random_mdp, same, table, trained, uncompiled

CHOOSES = {"n_steps": 3, "lam": 0.5, "behaviour": "random"}
VARIANTS = [
    pytest.param(name, {setting: CHOOSES.get(setting, True)}, id=f"{name}-{setting}")
    for name in AGENTS
    for setting in variants_of(agent_class(name).Settings)
]
every_variant = pytest.mark.parametrize(("name", "settings"), VARIANTS)


@every_variant
@pytest.mark.usefixtures("nothing_compiles")
def test_it_keeps_the_contract(name, settings, monkeypatch):
    monkeypatch.setattr(contract, "_STEPS", 100)
    monkeypatch.setattr(contract, "_LEARNING_STEPS", 800)
    findings = contract.check_agent(name, lambda: rlsuite.make_env("grid4x3"), settings)
    assert [f for f in findings if f.status != "ok" and f.name != "engines agree"] == []


@every_variant
def test_both_engines_agree_and_a_run_resumes(name, settings, tmp_path):
    mdp = random_mdp(1, n_states=20, n_actions=4, noise=0.5)
    env, settings = rlsuite.MDPEnv(mdp), settings | {"alpha": 0.1}
    fused = trained(name, env, steps=400, engine="compiled", **settings)
    plain = uncompiled(rlsuite.make_agent(name, env, seed=0, **settings))
    assert type(plain) is agent_class(name)
    assert same(rlsuite.train(plain, env, steps=400, seed=0, engine="gym").returns, fused.returns)
    assert same(plain.state_dict(), fused.agent.state_dict())

    grid = rlsuite.make_env("grid4x3")
    if "policy" in type(plain.settings).model_fields:
        settings["policy"] = np.full((11, 4), 0.25)  # as a table, it runs the code compiled above
    whole = trained(name, grid, steps=200, **settings)
    agent = rlsuite.make_agent(name, grid, seed=0, **settings)
    rlsuite.train(agent, grid, steps=int(whole.lengths[0]) + 2, seed=0, out=tmp_path)
    assert same(rlsuite.resume(tmp_path, steps=200).agent.state_dict(), whole.agent.state_dict())


@every_variant
@pytest.mark.usefixtures("nothing_compiles")
def test_no_reward_leaks_from_one_stream_to_another(name, settings):
    """Each stream has a world of its own states, so it must teach what it would alone."""

    def chain(first):
        rows = [(s, 0, s + 1, 1, s + 1, s % 4 == 3) for s in range(8)]
        return rlsuite.MDPEnv(table(rows, start=first))

    both = gym.vector.SyncVectorEnv([functools.partial(chain, first) for first in (0, 4)])
    together, apart = (rlsuite.make_agent(name, chain(0), alpha=0.5, **settings) for _ in range(2))
    rlsuite.train(together, both, episodes=4)
    for first in 0, 4:
        rlsuite.train(apart, chain(first), episodes=2, engine="gym")
    learned = "weights" if name == "linear-td" else "values"
    assert getattr(together, learned)[[0, 4]].all()
    if "emphatic" in settings:  # the streams share the mean emphasis, which scales their steps
        learned = "mean_square"
    assert getattr(together, learned) == pytest.approx(getattr(apart, learned))


@pytest.mark.parametrize(("name", "settings"), [f for f in VARIANTS if f.values[0] in TABULAR])
def test_its_explanation_adds_up(name, settings):
    env = rlsuite.make_env("grid4x3", max_episode_steps=12)
    agent = uncompiled(rlsuite.make_agent(name, env, seed=0, gamma=0.9, **settings))
    told = [each.numbers for _, each in explained_steps(agent, env, 30) if each.numbers]
    assert len(told) >= 2
    for worked, stated in map(sides_of, told):
        assert worked == pytest.approx(stated, rel=2e-3, abs=2e-3)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("q", {"n_steps": 2, "lam": 0.5}, "n_steps and lam cannot be combined"),
        ("td", {"n_steps": 2, "lam": 0.5}, "n_steps and lam cannot be combined"),
        ("sarsa", {"traces": "accumulating"}, "traces has no effect here; set lam"),
        ("mc", {"weighted": False}, "weighted has no effect here; set off_policy"),
        ("linear-td", {"beta": 0.5}, "beta has no effect here; set tdc"),
        ("q", {"n_steps": 0}, "n_steps"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(name, settings, message, grid):
    with pytest.raises(RlsuiteError, match=message):
        rlsuite.make_agent(name, grid, **settings)


def test_a_plug_in_is_never_given_a_variant(grid):
    class Mine(rlsuite.agents.QLearning):
        pass

    class Traced(rlsuite.agents.QLearning):
        class Settings(rlsuite.agents.QLearning.Settings):
            lam: float = 0.9

    assert type(rlsuite.make_agent(Traced, grid, lam=0.5)) is Traced
    with pytest.raises(RlsuiteError, match="lam has no effect in a subclass"):
        rlsuite.make_agent(Mine, grid, lam=0.5)


def test_a_class_that_is_called_directly_takes_its_variant():
    agent = uncompiled(QLearning(*[gym.spaces.Discrete(3)] * 2, lam=0.5, alpha=1, gamma=1))
    agent.observe(0, 0, 0.0, 1, False, False)
    agent.observe(1, 0, 8.0, 2, True, False)
    assert (type(agent), agent.q[:, 0].tolist()) == (QLearning, [0.5 * 8, 8, 0])


@pytest.mark.parametrize("name", ["encoder", "variant"])
def test_a_plug_in_that_sets_a_part_of_its_base_is_told_so(name, grid):
    class Mine(QLearning):
        def setup(self):
            super().setup()
            setattr(self, name, "mine")

    with pytest.raises(RlsuiteError, match="give that attribute another name"):
        rlsuite.make_agent(Mine, grid)


def test_the_listing_gives_each_variants_equation(cli):
    assert "With lam:\nWatkins's Q(λ)" in cli("list q --json").json["agents"][0]["help"]
