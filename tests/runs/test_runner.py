import re

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite import MDPEnv, RlsuiteError
from tests.helpers import (
    SLIPPERY,
    TAXI,
    recent,
    same,
    table,
    trained,
)


def own_loop(agent, env, steps, seed):
    returns, total = [], 0.0
    obs, _ = env.reset(seed=seed)
    for _ in range(steps):
        action = agent.act(obs)
        next_obs, reward, terminated, truncated, _ = env.step(action)
        agent.observe(obs, action, reward, next_obs, terminated, truncated)
        obs, total = next_obs, total + reward
        if terminated or truncated:
            returns.append(total)
            obs, total = env.reset()[0], 0.0
    return returns


@pytest.mark.parametrize("engine", ["compiled", "gym"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("grid4x3", {}),
        ("FrozenLake8x8-v1", {}),
        recent("FrozenLake-v1", {"success_rate": 1.0, "max_episode_steps": 7}),
        recent(SLIPPERY, {}),
        recent(TAXI, {"is_rainy": True}),
    ],
)
def test_each_engine_equals_the_plain_gymnasium_loop(name, settings, engine):
    env = rlsuite.make_env(name, **settings)
    by_hand = rlsuite.make_agent("q", env, seed=4)
    returns = own_loop(by_hand, env, 6000, seed=4)
    history = trained("q", env, 4, steps=6000, engine=engine)
    assert (history.engine, history.steps, history.returns.tolist()) == (engine, 6000, returns)
    assert same(history.agent.state_dict(), by_hand.state_dict())


def test_an_unseeded_second_run_continues_the_stream_alike_on_both_engines(grid):
    returns = []
    for engine in "compiled", "gym":
        first = trained("q", grid, episodes=20, engine=engine)
        returns.append(rlsuite.train(first.agent, grid, episodes=20, engine=engine).returns)
    assert same(*returns)


@pytest.mark.parametrize("engine", ["compiled", "gym"])
@pytest.mark.parametrize(("ends", "value"), [(False, 1 / (1 - 0.5)), (True, 1)])
@pytest.mark.usefixtures("plain")
def test_a_time_limit_keeps_the_bootstrap_and_termination_drops_it(engine, ends, value):
    env = gym.wrappers.TimeLimit(MDPEnv(table([(0, 0, 0, 1, 1, ends)], gamma=0.5)), 1)
    history = trained("q", env, episodes=300, engine=engine)
    assert history.agent.values[0] == pytest.approx(value)


@pytest.mark.parametrize("engine", ["compiled", "gym"])
@pytest.mark.parametrize(("asked", "length"), [(None, 10_000), (30, 30)])
@pytest.mark.usefixtures("plain")
def test_an_endless_episode_is_capped_and_its_return_undiscounted(engine, asked, length):
    env = MDPEnv(table([(0, 0, 0, 1, 1)], gamma=0.5))
    agent = rlsuite.make_agent("q", env, seed=0)
    history = rlsuite.train(agent, env, episodes=2, engine=engine, max_episode_steps=asked)
    assert history.lengths.tolist() == history.returns.tolist() == [length, length]


def test_the_callback_sees_every_episode_changes_nothing_and_can_stop_the_run(grid):
    seen = []

    def note(report):
        seen.append(report[1:])
        return report.episode < 150

    agent = rlsuite.make_agent("q", grid, seed=0)
    history = rlsuite.train(agent, grid, episodes=500, seed=np.int64(0), callback=note)
    plain = trained("q", grid, episodes=150)
    assert seen == [
        *zip(range(1, 151), plain.returns, plain.lengths, plain.lengths.cumsum(), strict=True)
    ]
    assert history.mean_return == pytest.approx(plain.returns[50:].mean())


def test_a_wrapper_that_only_watches_is_run_and_still_scored():
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("FrozenLake-v1"))
    history = trained("q", env, episodes=5)
    assert (history.engine, list(env.length_queue)) == ("gym", history.lengths.tolist())
    assert rlsuite.solve(rlsuite.MDP.from_env(env)).start_value == pytest.approx(0.542026, abs=1e-5)


@pytest.mark.parametrize(("masks", "worst"), [(False, -10), (True, -1)])
@pytest.mark.usefixtures("plain")
def test_taxis_advisory_mask_is_obeyed_only_on_request(masks, worst):
    env = gym.make(TAXI)
    agent = rlsuite.make_agent("q", env, seed=0)
    history = rlsuite.train(agent, env, episodes=100, seed=0, masks=masks, max_episode_steps=1)
    assert history.returns.min() == worst


@pytest.mark.parametrize("name", ["q", "adp", "psrl", "td"])
@pytest.mark.parametrize("engine", ["compiled", "gym"])
def test_evaluating_changes_nothing(name, engine, grid):
    agent = rlsuite.make_agent(name, grid, seed=0)
    history = rlsuite.train(agent, grid, episodes=60, seed=0, engine=engine, eval_every=20)
    assert same(agent.state_dict(), trained(name, grid, episodes=60).agent.state_dict())
    assert history.evaluations["episode"].tolist() == [20, 40, 60]
    final = rlsuite.score(agent, rlsuite.MDP.from_env(grid))
    assert history.evaluations["policy_loss"][-1] == final.policy_loss


@pytest.mark.parametrize("engine", ["compiled", "gym"])
@pytest.mark.usefixtures("plain")
def test_regret_and_value_error_by_hand(engine):
    env = MDPEnv(table([(0, 0, 0, 1, 1, True), (0, 1, 0, 1, 4, True), (1, 0, 1, 1, 9, True)]))
    agent = rlsuite.make_agent("q", env, seed=0)
    history = rlsuite.train(agent, env, episodes=100, seed=0, engine=engine, eval_every=1)
    found = history.evaluations
    assert found["regret"].tolist() == (4 - history.returns).cumsum().tolist()
    assert found["value_error"].tolist() == (4 - np.maximum.accumulate(history.returns)).tolist()


@pytest.mark.usefixtures("plain")
def test_without_a_model_evaluation_plays_episodes_on_a_spare_environment():
    env = gym.wrappers.TransformReward(
        MDPEnv(table([(0, 0, 0, 1, 1, True), (0, 1, 0, 1, 4, True)])),
        lambda reward: -reward + 0 * np.random.default_rng().zipf(2),  # which cannot be followed
    )
    agent = rlsuite.make_agent("q", env, seed=0)
    history = rlsuite.train(agent, env, episodes=100, seed=0, eval_every=50)
    assert history.evaluations["eval_return"].tolist() == [-1, -1]
    assert same(history.returns, trained("q", env, episodes=100).returns)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"episodes": 0}, "episodes is 0"),
        ({"episodes": 5, "steps": 5}, "choose one"),
        ({"seed": -1}, "seed is -1"),
        ({"engine": "fast"}, "'auto', 'compiled' or 'gym'"),
    ],
)
def test_bad_arguments(arguments, message, grid):
    with pytest.raises(RlsuiteError, match=message):
        rlsuite.train(rlsuite.make_agent("q", grid), grid, **arguments)


def test_an_agent_for_another_world_is_refused(grid):
    with pytest.raises(RlsuiteError, match=r"made for Discrete\(11\)"):
        rlsuite.train(rlsuite.make_agent("q", grid), gym.make(TAXI))


@pytest.mark.usefixtures("plain")
def test_evaluation_keeps_a_change_made_to_the_environment_by_hand():
    env = gym.make("CartPole-v1")
    env.unwrapped.theta_threshold_radians = 1e-9
    history = rlsuite.train(rlsuite.make_agent("random", env), env, episodes=2, eval_every=2)
    assert history.evaluations["eval_return"].tolist() == [1]


@pytest.mark.parametrize("name", ["q", "dqn"])
def test_misuse_in_a_users_own_loop_is_named(name, grid):
    agent = rlsuite.make_agent(name, grid)
    for rate in "alpha", "epsilon":
        with pytest.raises(RlsuiteError, match=f"{rate} is fixed.* formula"):
            setattr(agent, rate, 0.0)
    for reward in None, np.ones(2):
        with pytest.raises(RlsuiteError, match="one finite number"):
            agent.observe(0, 0, reward, 1, False, False)
    with pytest.raises(RlsuiteError, match="make_agent"):
        rlsuite.train(name, grid)


def test_ctrl_c_in_an_environment_names_its_line(grid, caplog):
    class Stuck(gym.Wrapper):
        def step(self, action):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rlsuite.train(rlsuite.make_agent("q", grid), Stuck(grid), steps=5)
    assert re.search(r"Interrupted at .*test_runner.py, line \d+, in step", caplog.text)


@pytest.mark.usefixtures("plain")
def test_a_run_on_an_edited_control_problem_is_not_resumed_on_the_usual_one(tmp_path):
    env = gym.make("CartPole-v1")
    for out in "usual", "used", "edited":
        env.unwrapped.gravity = 1.6 if out == "edited" else 9.8
        agent = rlsuite.make_agent("random", env, seed=0)
        rlsuite.train(agent, env, steps=50, seed=0, engine="gym", out=tmp_path / out)
    assert rlsuite.resume(tmp_path / "used", steps=60).steps == 60
    with pytest.raises(RlsuiteError, match="records no environment"):
        rlsuite.resume(tmp_path / "edited", steps=60)
    assert rlsuite.resume(tmp_path / "edited", steps=60, env=env).steps == 60
