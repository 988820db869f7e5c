"""`memory=k`: a tabular agent whose state is its last k observations and actions."""

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.agents import Follower
from tests.helpers import TABULAR, same, small_agent, trained, uncompiled
from tests.pomdp.helpers import model_of, played

BEST = 4 * 0.98**4  # on t-maze: four steps to the junction, and then the right turn


@pytest.mark.parametrize("seed", range(3))
def test_q_needs_to_remember_the_sign(seed):
    def value(memory):
        agent = trained("q", rlsuite.make_env("t-maze"), seed, episodes=3000, memory=memory).agent
        return rlsuite.score(agent, model_of("t-maze")).policy_value

    assert value(4) == pytest.approx(BEST)
    assert value(0) <= BEST / 2 + 1e-9


def test_a_state_is_the_last_steps_of_this_episode():
    agent = small_agent("q", memory=2, alpha=1, gamma=1)
    agent.observe(0, 1, 5.0, 2, False, False)
    agent.observe(2, 0, 7.0, 1, False, False)
    assert agent.row_of(1) == 2
    agent.observe(1, 0, 0.0, 1, True, False)
    agent.observe(1, 1, 3.0, 2, False, True)
    histories = [agent.observation_of(row) for row in range(agent.encoder.rows_in_use())]
    assert histories == [
        ((None, 0),),
        ((None, 0), (1, 2)),
        ((1, 2), (0, 1)),
        ((0, 1), (0, 1)),
        ((None, 1),),
        ((None, 1), (1, 2)),
    ]
    assert agent.q[:5].tolist() == [[0, 5], [7, 0], [0, 0], [0, 0], [0, 3]]


def test_acting_without_observing_makes_room():
    agent = small_agent("q", n_states=300, memory=1)
    for obs in range(300):
        agent.act(obs)
    assert [agent.row_of(obs) for obs in range(300)] == [*range(300)]


@pytest.mark.parametrize(
    ("name", "world", "settings"),
    [
        ("q", "grid4x3-sensor", {"memory": 4}),
        ("adp", "t-maze", {"memory": 3}),
        ("q", "CartPole-v1", {"memory": 2, "discretize": "grid:3"}),
    ],
)
def test_both_engines_agree_while_the_tables_grow(name, world, settings):
    plain, compiled = (
        trained(name, rlsuite.make_env(world), steps=4000, engine=engine, **settings).agent
        for engine in ("gym", "compiled")
    )
    assert plain.n_states > 64
    assert same(plain.state_dict(), compiled.state_dict())


@pytest.mark.parametrize("name", sorted(set(TABULAR) - {"latent-model"}))
def test_any_tabular_agent_takes_it_and_resumes(name, tmp_path):
    env = rlsuite.make_env("t-maze", max_episode_steps=30)
    settings = {"memory": 3} | ({"simulations": 2} if name == "mcts" else {})
    agent = uncompiled(rlsuite.make_agent(name, env, seed=0, **settings))
    for obs in range(6):  # to fill the first rows, whatever the agent would do
        for a in range(4):
            for next_obs in range(3):
                agent.observe(obs, a, 0.0, next_obs, False, True)
    played(agent, env, 2, 1.0)
    agent.save(tmp_path / "agent.npz")
    loaded = uncompiled(rlsuite.load(tmp_path / "agent.npz"))
    assert played(agent, env, 1, 1.0) == played(loaded, env, 1, 1.0)
    assert agent.n_states > 64
    assert same(agent.state_dict(), loaded.state_dict())


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("dqn", "memory", "buffer_size"),
        ("fqi", "memory", "buffer_size"),
        ("q", "history", "memory"),
    ],
)
def test_another_sense_of_the_word_is_refused_with_the_settings_name(grid, name, typed, meant):
    with pytest.raises(rlsuite.RlsuiteError, match=f"unknown setting '{typed}'; write {meant} "):
        rlsuite.make_agent(name, grid, **{typed: 2})


def test_each_stream_has_its_own_memory():
    envs = gym.vector.SyncVectorEnv([lambda: rlsuite.make_env("t-maze")] * 3)
    agent = trained("q", envs, episodes=1500, memory=4).agent
    assert rlsuite.score(agent, model_of("t-maze")).policy_value == pytest.approx(BEST)


def test_a_follower_remembers_and_teaches_nothing():
    env = rlsuite.make_env("t-maze")
    agent = trained("q", env, episodes=3000, memory=4).agent
    before = agent.state_dict()
    assert played(Follower(agent), env, 20, 0.98) == pytest.approx(BEST)
    assert same(before, agent.state_dict())
    with pytest.raises(rlsuite.RlsuiteError, match="Follower"):
        agent.predict(4)


def test_it_is_collected_from_and_fitted():
    env = rlsuite.make_env("t-maze")
    agent = trained("q", env, episodes=3000, memory=4).agent
    assert rlsuite.collect(env, agent, episodes=10, epsilon=0).reward.sum() == 40
    data = rlsuite.collect(env, agent, episodes=400, epsilon=0.2)
    fitted = rlsuite.fit(data, "adp-greedy", env=env, memory=4, keep_log=True)
    assert rlsuite.score(fitted, model_of("t-maze")).policy_value == pytest.approx(BEST)
    with pytest.raises(RlsuiteError, match="has a memory"):
        rlsuite.estimate_value(fitted, data)
    with pytest.raises(RlsuiteError, match="has a memory"):
        rlsuite.predict(fitted, [0])


@pytest.mark.parametrize("memory", [-1, 1.5, True, "two", 13])
def test_a_wrong_length_is_refused(memory):
    with pytest.raises(RlsuiteError, match="whole number from 0 to 12"):
        rlsuite.make_agent("q", rlsuite.make_env("t-maze"), memory=memory)


@pytest.mark.usefixtures("plain_tables")
def test_too_many_histories_are_refused(monkeypatch):
    monkeypatch.setattr("rlsuite.spaces.growing.MAX_OBSERVATIONS", 100)
    with pytest.raises(RlsuiteError, match="shorter memory"):
        trained("q", rlsuite.make_env("grid4x3-sensor"), steps=4000, memory=4)


def test_a_passive_agent_learns_the_values_of_histories():
    agent = trained("td", rlsuite.make_env("tiger", gamma=0), steps=60_000, memory=1).agent
    assert agent.values[agent.state_visits > 3000] == pytest.approx(np.full(6, -91 / 3), abs=8)
