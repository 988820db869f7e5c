"""The compiled engine gives what the gym engine gives, on every kind of world that it takes."""

import math
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import cartpole, pendulum
from gymnasium.utils.env_checker import check_env

import rlsuite
from rlsuite import RlsuiteError, SimulatedEnv
from rlsuite.agents import rule
from rlsuite.runs.config import RunConfig
from rlsuite.runs.run import Run
from tests.helpers import TAXI, same, trained

PUDDLES = Path(__file__).parents[2] / "envs/puddle_world.py"
ENGINES = ("compiled", "gym")
GRID = {"discretize": "grid:4"}


class Drift(SimulatedEnv):
    """Its state holds a whole number too, which an agent does not see."""

    def __init__(self, pay=1.0, sight=1.0):
        self.pay, self.sight = pay, sight
        self.observation_space = gym.spaces.Box(-3, 3, (1,), np.float64)
        self.action_space = gym.spaces.Box(-0.3, 0.7, (2,))

    @rule
    def start(self, rng):
        return rng.random(), 0

    @rule
    def transition(self, s, a, rng):
        x = s[0] + a[0] - a[1] + 0.1 * rng.standard_normal()
        return (x, s[1] + 1), self.pay if s[1] == 3 else -x * x, abs(x) > 2

    @rule
    def observe(self, s):
        return (s[0] * (self.sight if s[1] == 4 else 1.0),)


def made(world, **settings):
    return world() if callable(world) else rlsuite.make_env(world, **settings)


def agent_for(env, name="q", **settings):
    return rlsuite.make_agent(name, env, seed=0, **settings)


@pytest.mark.parametrize(
    ("world", "options", "settings"),
    [
        ("CartPole-v1", {"sutton_barto_reward": True}, GRID),
        ("MountainCar-v0", {}, {"discretize": "kmeans:5"}),
        ("MountainCarContinuous-v0", {}, GRID | {"levels": 7}),
        ("Pendulum-v1", {"g": 9.81}, GRID | {"levels": 4}),
        ("Acrobot-v1", {}, {"name": "random"}),
        (Drift, {}, GRID),
        ("short-corridor", {}, {}),
        ("short-corridor", {"observation": "coordinates"}, {}),
        ("grid4x3", {"observation": "one-hot"}, {"discretize": "grid:2"}),
        ("max-bias", {"observation": "coordinates"}, {}),
        ("max-bias", {"observation": "one-hot"}, {"name": "linear-q"}),
        (Drift, {}, {"name": "actor-critic", "hidden": []}),
        ("blocking-maze", {"observation": "coordinates"}, {}),
        (TAXI, {}, {}),
        ("Blackjack-v1", {}, {}),
        ("Blackjack-v1", {"sab": False}, {"name": "random"}),
        ("Blackjack-v1", {"sab": False, "natural": True}, {}),
    ],
)
def test_the_engines_agree_and_leave_the_environment_alike(world, options, settings, plain):
    results = []
    for engine in ENGINES:
        env = made(world, **options)
        agent, core = agent_for(env, **settings), env.unwrapped
        # Cells are placed, and a maze changes, after 1,000 steps.
        steps = 1303 if "discretize" in settings or world == "blocking-maze" else 303
        history = rlsuite.train(
            agent, env, steps=steps, seed=1, engine=engine, max_episode_steps=90, masks=True
        )
        left = [getattr(core, name, 0) for name in ("s", "state", "_clock", "last_u", "dealer")]
        results.append([history.returns, agent.state_dict(), left, core.np_random.random()])
    assert same(*results)


@pytest.mark.parametrize("world", ["Blackjack-v1", "blocking-maze"])
def test_the_engines_count_the_same_regret(world, plain):
    regrets = []
    for engine in ENGINES:
        env = rlsuite.make_env(world, max_episode_steps=20)
        agent = agent_for(env)
        history = rlsuite.train(agent, env, episodes=150, seed=0, engine=engine, eval_every=75)
        regrets.append(history.evaluations["regret"])
    assert same(*regrets) and regrets[0][0] > 0


@pytest.mark.parametrize("world", ["Pendulum-v1", "short-corridor"])
def test_a_single_step_is_reported_alike(world, plain):
    reports = []
    for engine in ENGINES:
        env = rlsuite.make_env(world, max_episode_steps=5)
        agent = agent_for(env, **GRID if world == "Pendulum-v1" else {})
        stepper = Run(agent, env, RunConfig(seed=0, engine=engine)).engine
        steps = [stepper.advance(1, 1) or stepper.last for _ in range(12)]
        reports.append([[0 if part is None else part for part in step] for step in steps])
    assert same(*reports)


@pytest.mark.parametrize(
    "world", ["MountainCarContinuous-v0", "short-corridor", "blocking-maze", "Blackjack-v1"]
)
def test_either_engine_resumes_the_others_episode(world, plain, tmp_path):
    settings = GRID if world.endswith("v0") else {}
    env = rlsuite.make_env(world, max_episode_steps=90)
    whole = trained("q", env, steps=1100, **settings)
    agent = agent_for(env, **settings)
    rlsuite.train(agent, env, steps=983, seed=0, engine="compiled", out=tmp_path)
    for steps, engine in zip(range(984, 990), ENGINES[::-1] * 3, strict=True):
        rlsuite.resume(tmp_path, steps=steps, engine=engine)
    parts = rlsuite.resume(tmp_path, steps=1100, engine="compiled")
    assert same([whole.returns, whole.agent.q], [parts.returns, parts.agent.q])


@pytest.mark.parametrize(("name", "value"), [("gravity", 30.0), ("kinematics_integrator", "other")])
def test_an_edit_by_a_callback_counts_from_then_on(name, value, plain):
    def returns(engine, edit):
        env = gym.make("CartPole-v1")
        agent = agent_for(env, "random")

        def callback(report):
            vars(env.unwrapped).update(edit if report.episode == 3 else {})

        return rlsuite.train(agent, env, episodes=30, seed=0, engine=engine, callback=callback)

    fast, slow = (returns(engine, {name: value}).returns for engine in ENGINES)
    assert same(fast, slow) and not same(fast, returns("compiled", {}).returns)


class Windy(cartpole.CartPoleEnv):
    pass


@pytest.mark.parametrize(
    ("world", "edit", "reason"),
    [
        (Windy, {}, "Windy is a subclass"),
        (lambda: gym.wrappers.ClipReward(gym.make("CartPole-v1"), 0, 0.5), {}, "ClipReward"),
        ("CartPole-v1", {"kinematics_integrator": "other"}, "kinematics_integrator has been"),
        ("CartPole-v1", {"step": print}, "step has been replaced"),
        ("Acrobot-v1", {"torque_noise_max": 0.1}, "torque_noise_max has been edited"),
        ("Acrobot-v1", {"_terminal": print}, "_terminal has been replaced"),
        ("Pendulum-v1", {"m": np.float64(2)}, "m is not a plain Python number"),
        ("Pendulum-v1", {"action_space": gym.spaces.Box(-2, 2, (1,), float)}, "action_space"),
        (Drift, {"step": print}, "Drift has its own step"),
        (Drift, {"observe": print}, "Drift.observe is plain Python"),
    ],
)
def test_a_world_that_may_differ_is_refused_with_the_reason(world, edit, reason):
    env = made(world)
    vars(env.unwrapped).update(edit)
    with pytest.raises(RlsuiteError, match=reason):
        trained("random", env, steps=1, engine="compiled")


@pytest.mark.parametrize(
    ("owner", "name"), [(pendulum, "angle_normalize"), (pendulum.PendulumEnv, "reset")]
)
def test_a_patch_to_gymnasium_is_noticed(owner, name, monkeypatch):
    env = gym.make("Pendulum-v1")
    monkeypatch.setattr(owner, name, lambda *given: 0)
    with pytest.raises(RlsuiteError, match=f"{name} has been replaced"):
        trained("random", env, steps=1, engine="compiled")


@pytest.mark.parametrize("fault", [{"pay": math.inf}, {"sight": math.nan}, {"sight": math.inf}])
def test_a_number_that_is_not_finite_gets_one_message_from_both_engines(fault, plain):
    messages = []
    for engine in ENGINES:
        env = Drift(**fault)
        agent = agent_for(env, **GRID)
        with pytest.raises(RlsuiteError, match=r"reward is inf|holds a NaN") as caught:
            rlsuite.train(agent, env, steps=50, seed=0, engine=engine)
        messages.append((str(caught.value), agent.steps))
    assert messages[0] == messages[1]


def test_a_run_that_met_a_nan_goes_on_once_it_is_mended(plain, tmp_path):
    with pytest.raises(RlsuiteError, match="reward is nan"):
        env = Drift(pay=math.nan)
        rlsuite.train(agent_for(env, **GRID), env, steps=50, seed=0, out=tmp_path)
    assert rlsuite.resume(tmp_path, env=Drift()).agent.steps == 50


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"observation_space": gym.spaces.Discrete(3)}, "make it a Box"),
        ({"observation_space": gym.spaces.Box(0, 1, (2,))}, "has 1 number, but its space has 2"),
        ({"action_space": gym.spaces.Discrete(3, start=1)}, "a Discrete that starts at 0"),
        ({"start": lambda rng: 0.5}, "start returned 0.5; a state is a tuple"),
        ({"observe": list}, "observe returned .* must return a tuple"),
        ({"transition": lambda s, a, rng: (s, 1.0)}, "must return .* reward, terminated"),
        ({"transition": lambda s, a, rng: (s[:1], 1.0, False)}, "a tuple of 2 numbers"),
    ],
)
def test_a_simulator_with_the_wrong_spaces_or_results_says_so(edit, message, plain):
    env = Drift()
    vars(env).update(edit)
    with pytest.raises(RlsuiteError, match=message):
        env.reset()


def test_the_example_is_a_gymnasium_environment_that_pays_as_published(plain):
    env = rlsuite.make_env(PUDDLES, noise=0.0).unwrapped
    check_env(env, skip_render_check=True)
    env.state = (0.2, 0.65)
    assert env.step(0)[1:3] == (pytest.approx(-1 - 400 * 0.05), False)
    env.state = (0.96, 0.9)
    assert env.step(1)[1:3] == (-1, True)


def test_a_simulators_file_is_learned_and_runs_only_when_it_is_named(cli):
    shutil.copy(PUDDLES, "wet.py")
    flags = "--env wet.py --discretize grid:15 --json --steps"
    first = cli(f"train {flags} 2000 --out run").json
    assert first["mean_return"] == cli(f"train {flags} 2000 --engine gym").json["mean_return"]
    for command in "eval run", "train --resume run", "train --config run/config.toml":
        assert "pass it again with --env" in cli(command).error
    later = cli("train --resume run --env ./wet.py --json --steps 500000").json
    assert later["engine"] == "compiled"
    assert first["mean_return"] < -200 < -60 < later["mean_return"]
    assert "did you mean 'noise'" in cli("train --env wet.py --env-set nois=0").error
