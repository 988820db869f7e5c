"""What holds for every agent in the registry."""

import pytest

import rlsuite
from rlsuite.agents.registry import AGENTS, agent_class
from rlsuite.training.contract import check_agent
from tests.helpers import TABULAR, random_mdp, same, trained, uncompiled


@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_keeps_the_contract(name):
    findings = check_agent(name, "grid4x3", {})
    excused = ["engines agree"] if name in ("fqi", "lookahead", "reflex") else []
    if name == "reflex":  # it learns from examples only
        excused += ["learns a delayed cost", "looks no further than the end"]
        assert [f.status for f in findings[-2:]] == ["warning"] * 2
    assert [f for f in findings if f.status != "ok" and f.name not in excused] == []


@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_documents_itself(name):
    cls = agent_class(name)
    assert any(sign in cls.__doc__ for sign in "←=~")
    assert [s["name"] for s in cls.Settings.describe() if not s["help"]] == []
    assert getattr(rlsuite.agents, cls.__name__) is cls


@pytest.mark.parametrize("name", TABULAR)
def test_both_engines_and_plain_python_agree_with_masks_noise_and_growing_buffers(name):
    mdp = random_mdp(1, n_states=60, n_actions=4, noise=0.5)
    env = rlsuite.MDPEnv(mdp)
    settings = {"policy": "random"} if "policy" in agent_class(name).Settings.model_fields else {}
    runs = [trained(name, env, steps=3000, engine=e, **settings) for e in ("compiled", "gym")]
    assert same(runs[0].agent.state_dict(), runs[1].agent.state_dict())
    assert same(runs[0].returns, runs[1].returns)
    assert same(runs[0].lengths, runs[1].lengths)
    assert not runs[0].agent.visits[~mdp.legal].any()

    plain = uncompiled(rlsuite.make_agent(name, env, seed=0, **settings))
    short = rlsuite.train(plain, env, episodes=5, seed=0, engine="gym")
    assert same(short.returns, runs[0].returns[:5])


@pytest.mark.parametrize("name", TABULAR)
@pytest.mark.parametrize("engine", ["compiled", "gym"])
def test_a_run_stopped_mid_episode_and_resumed_equals_an_undisturbed_one(
    name, engine, grid, tmp_path
):
    whole = trained(name, grid, steps=600, engine=engine)
    agent = rlsuite.make_agent(name, grid, seed=0)
    cut = int(whole.lengths[:4].sum()) + 2
    rlsuite.train(agent, grid, steps=cut, seed=0, engine=engine, out=tmp_path)
    resumed = rlsuite.resume(tmp_path, steps=600)
    assert same(resumed.agent.state_dict(), whole.agent.state_dict())
    assert same(resumed.returns, whole.returns)
