"""What holds for every agent in the registry."""

import pytest

import rlsuite
from rlsuite.agents.registry import AGENTS, agent_class
from rlsuite.runs.contract import check_agent
from tests.helpers import TABULAR, random_mdp, same, trained, uncompiled

FUSED = [name for name in AGENTS if name not in ("fqi", "lookahead", "reflex")]
# An agent is compiled once, for the compiled engine, and runs as plain Python on the gym engine.
# These are compiled for both, since other tests need that code or plain Python would take longer.
BOTH_COMPILED = (
    *("q", "sarsa", "td", "linear-q", "dqn", "ppo"),
    *("adp", "adp-greedy", "adp-glie", "adp-passive", "dyna-q", "sweeping", "psrl", "mcts"),
)
# These learn only after many steps. The others have run all their code within a few episodes.
SLOW_STARTERS = "latent-model", "fqi", "dqn", "lookahead", "ppo", "es"
SMALL = {"latent-model": {"states": 3, "restarts": 1}, "mcts": {"simulations": 20}}


@pytest.fixture(autouse=True)
def _compile_less(request, monkeypatch):
    name = request.node.callspec.params["name"]
    if name not in BOTH_COMPILED:
        for way_in in "_choose", "_experience", "_abandon", "_weigh":
            if function := getattr(agent_class(name), way_in, None):
                monkeypatch.setattr(agent_class(name), way_in, lambda *given, f=function: f(*given))
    if name == "latent-model":
        monkeypatch.setattr("rlsuite.agents.tabular.latent_model._PLANNING_WORK", 300_000)


@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_keeps_the_contract(name, monkeypatch):
    if name not in SLOW_STARTERS:
        monkeypatch.setattr("rlsuite.runs.contract._STEPS", 300)
    findings = check_agent(name, lambda: rlsuite.make_env("grid4x3"), SMALL.get(name, {}))
    excused = [] if name in FUSED else ["engines agree"]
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


@pytest.mark.parametrize("name", FUSED)
def test_both_engines_and_plain_python_agree_with_masks_noise_and_growing_buffers(name):
    mdp = random_mdp(1, n_states=60, n_actions=4, noise=0.5)
    env = rlsuite.MDPEnv(mdp)
    # As a table, a policy needs no other code than grid4x3's does. Tabular agents share `choose`.
    policy = "random" if name == "td" else mdp.legal / mdp.legal.sum(axis=1, keepdims=True)
    settings = {"policy": policy} if "policy" in agent_class(name).Settings.model_fields else {}
    settings |= SMALL.get(name, {})
    runs = [trained(name, env, steps=3000, engine=each, **settings) for each in ("compiled", "gym")]
    assert same(runs[0].agent.state_dict(), runs[1].agent.state_dict())
    assert same(runs[0].returns, runs[1].returns)
    assert same(runs[0].lengths, runs[1].lengths)
    if name in TABULAR:
        assert not runs[0].agent.visits[~mdp.legal].any()

    plain = uncompiled(rlsuite.make_agent(name, env, seed=0, **settings))
    short = rlsuite.train(plain, env, episodes=5, seed=0, engine="gym")
    assert same(short.returns, runs[0].returns[:5])


@pytest.mark.parametrize("engine", ["compiled", "gym"])
@pytest.mark.parametrize("name", FUSED)
def test_a_run_stopped_mid_episode_and_resumed_equals_an_undisturbed_one(
    name, engine, grid, tmp_path
):
    whole = trained(name, grid, steps=600, engine=engine, **SMALL.get(name, {}))
    agent = rlsuite.make_agent(name, grid, seed=0, **SMALL.get(name, {}))
    cut = int(whole.lengths[:4].sum()) + 2
    rlsuite.train(agent, grid, steps=cut, seed=0, engine=engine, out=tmp_path)
    resumed = rlsuite.resume(tmp_path, steps=600)
    assert same(resumed.agent.state_dict(), whole.agent.state_dict())
    assert same(resumed.returns, whole.returns)
