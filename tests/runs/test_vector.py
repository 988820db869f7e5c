"""Vector environments: every stream is learned from as if it were alone."""

import contextlib
import functools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from gymnasium.wrappers import vector as wrappers

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.agents import Exploration, QLearning
from rlsuite.agents.registry import AGENTS
from tests.helpers import random_mdp, same, uncompiled

needs_modes = pytest.mark.skipif(
    not hasattr(gym.vector, "AutoresetMode"), reason="this Gymnasium lacks it"
)
MODES = ["NextStep", *(pytest.param(mode, marks=needs_modes) for mode in ("SameStep", "Disabled"))]


def vector(makers, mode="NextStep", cls=SyncVectorEnv, **more):
    return cls(makers, **more, **({} if mode == "NextStep" else {"autoreset_mode": mode}))


def agent_for(name, env, **settings):
    return uncompiled(rlsuite.make_agent(name, env, seed=0, **settings))


class Corridor(gym.Env):
    """From state `first`, it takes `length` steps that each pay `pay`, whatever the action."""

    def __init__(self, first, length, pay, terminates=True, n=10):
        self.observation_space, self.action_space = spaces.Discrete(n), spaces.Discrete(2)
        self.first, self.last, self.pay, self.terminates = first, first + length, pay, terminates

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = self.first
        return self.at, self.info()

    def step(self, action):
        self.at += 1
        ends = self.at == self.last
        return self.at, self.pay, ends and self.terminates, ends > self.terminates, self.info()

    def info(self):
        return {"action_mask": np.eye(2, dtype=np.int8)[self.at % 2]}


# One goes 0, 1, 2 and terminates. The other goes 4, 5, 6, 7 and is truncated.
TWO = [lambda: Corridor(0, 2, 1.0), lambda: Corridor(4, 3, 10.0, terminates=False)]


class Recorder:
    per_stream = ("open",)

    def __init__(self, observation_space, action_space, *, seed):
        self.space, self.open, self.closed = action_space, [], []
        self.space.seed(seed)

    def act(self, obs, mask=None):
        return self.space.sample() if mask is None else int(mask.argmax())

    def observe(self, *step, next_mask=None):
        self.open.append(step if next_mask is None else (*step, next_mask.argmax()))
        if step[4] or step[5]:
            self.end_episode()

    def end_episode(self):
        self.closed += [self.open] * bool(self.open)
        self.open = []


def recorded(env, **options):
    return rlsuite.train(rlsuite.make_agent(Recorder, env, seed=0), env, seed=0, **options)


SHORT = [(0, 0, 1, 1, False, False, 1), (1, 1, 1, 2, True, False, 0)]
LONG = [(4, 0, 10, 5, False, False, 1), (5, 1, 10, 6, False, False, 0)]
LONG += [(6, 0, 10, 7, False, True, 1)]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", ["sync", "async", "listed"])
def test_the_agent_sees_each_streams_true_episodes_and_masks(mode, kind):
    env = vector(TWO, mode, AsyncVectorEnv if kind == "async" else SyncVectorEnv, copy=False)
    with contextlib.closing(wrappers.DictInfoToList(env) if kind == "listed" else env) as env:
        history = recorded(env, episodes=4, masks=True)
    assert history.agent.closed == [SHORT, LONG, SHORT, LONG if mode == "NextStep" else SHORT]
    assert history.returns[:3].tolist() == [2, 30, 2]
    assert history.lengths[:3].tolist() == [2, 3, 2]
    assert history.steps == 11


@needs_modes
def test_the_mode_is_not_read_from_stale_metadata():
    env = vector(TWO, "SameStep")
    env.metadata["autoreset_mode"] = gym.vector.AutoresetMode.NEXT_STEP
    assert recorded(gym.vector.VectorWrapper(env), episodes=3, masks=True).agent.closed[2] == SHORT


@needs_modes
def test_a_vector_that_misstates_its_mode_is_refused():
    class Misstated(gym.vector.VectorWrapper):
        metadata = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP}  # noqa: RUF012

    with pytest.raises(RlsuiteError, match="give its true mode"):
        recorded(Misstated(vector(TWO, "SameStep")), episodes=3)


def test_a_dummy_step_that_outlives_a_reset_is_not_learned_from():
    with contextlib.closing(vector(TWO, cls=AsyncVectorEnv, shared_memory=False)) as env:
        recorded(env, episodes=1)
        assert sorted(recorded(env, episodes=2, masks=True).agent.closed) == [SHORT, LONG]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        # Returns, with the 100 of state 7 standing in for the rest of the truncated episode.
        ("due", {}, [1.5, 1, 0, 0, 30, 40, 60, 100]),
        # From zeros, TD(1) with α = 1 also moves each state to its return.
        ("td", {"lam": 1, "alpha": 1}, [1.5, 1, 0, 0, 30, 40, 60, 100]),
    ],
)
def test_returns_and_traces_stay_in_their_stream(mode, name, settings, expected):
    env = vector(TWO, mode)
    agent = agent_for(name, env, gamma=0.5, **settings)
    agent.u[7] = 100
    rlsuite.train(agent, env, episodes=2)
    assert agent.u[:8].tolist() == expected


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("name", "expected"), [("sarsa", [5, 1, 14, 14, 14]), ("mc", [1.5, 1, 18.5, 17, 14])]
)
def test_action_values_stay_in_their_stream(mode, name, expected):
    env = vector(TWO, mode)
    agent = agent_for(name, env, gamma=0.5, alpha=1, initial_value=8)
    rlsuite.train(agent, env, episodes=2, masks=True)
    assert agent.q[[0, 1, 4, 5, 6], [0, 1, 0, 1, 0]].tolist() == expected


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["linear-due", "linear-td", "linear-q", "linear-sarsa"])
def test_a_linear_agents_traces_stay_in_their_stream(mode, name):
    env = vector(TWO, mode)
    agent = agent_for(name, env, gamma=0.5, alpha=1, **{} if name == "linear-due" else {"lam": 1})
    agent.w[..., 7] = 100
    rlsuite.train(agent, env, episodes=2, masks=True)
    assert np.atleast_2d(agent.w).max(axis=0)[:7].tolist() == [1.5, 1, 0, 0, 30, 40, 60]


@pytest.mark.parametrize("mode", MODES)
def test_n_step_returns_stay_in_their_stream(mode):
    env = vector(TWO, mode)
    agent = agent_for("dqn", env, buffer_size=7)
    rlsuite.train(agent, env, steps=11)
    buffer, found = agent.buffer, set()
    for row in range(7):
        last, total, discount = buffer.span(row, 5, 0.5)
        found.add((buffer.x[row, 0], total, discount, buffer.x_next[last, 0]))
    whole = {(0, 1.5, 0.25, 2), (1, 1, 0.5, 2), (4, 17.5, 0.125, 7), (5, 15, 0.25, 7)}
    unfinished = (0, 1, 0.5, 1) if mode == "NextStep" else (4, 15, 0.25, 6)
    assert (0, 1.5, 0.25, 2) in found <= {*whole, (6, 10, 0.5, 7), (5, 10, 0.5, 6), unfinished}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["reinforce", "actor-critic", "ppo"])
def test_advantages_stay_in_their_stream(mode, name):
    env, found = vector([TWO[1], lambda: Corridor(0, 3, 1.0)], mode), {}
    settings = {"ppo": {"lam": 1, "update_every": 6}, "actor-critic": {"lam": 1}}.get(name, {})
    agent = agent_for(name, env, gamma=0.5, **settings)
    agent.add_gradients = lambda steps: found.update(
        zip(agent.recent.x[steps, 0], agent.advantages[steps], strict=True)
    )
    rlsuite.train(agent, env, episodes=2)
    # The critic's table is still 0, so they are the returns.
    assert found == {0: 1.75, 1: 1.5, 2: 1, 4: 17.5, 5: 15, 6: 10}


def test_a_long_episode_of_a_waiting_stream_is_all_learned_from_on_resuming(tmp_path, monkeypatch):
    monkeypatch.setattr(rlsuite.agents.Reinforce, "_compiles", False)
    makers = [lambda: Corridor(0, 90, 1.0, n=99), lambda: Corridor(0, 9, 0.0, n=99)]
    rlsuite.train(agent_for("reinforce", vector(makers)), vector(makers), steps=149, out=tmp_path)
    agent = rlsuite.resume(tmp_path, steps=150, env=vector(makers)).agent
    assert agent.critic.weights[70] > 0


@pytest.mark.parametrize("name", ["differential-q", "differential-sarsa"])
def test_a_step_that_waits_for_the_next_episode_is_learned_once_in_its_own_stream(name):
    env = vector([lambda: Corridor(0, 1, 1.0), lambda: Corridor(4, 1, 10.0)])
    agent = agent_for(name, env, alpha=1, eta=0.5)
    agent.observe(8, 0, 4.0, 9, True, False)
    rlsuite.train(agent, env, steps=4, masks=True)
    # δ is 4, then 1 − 2, then 10 − 1.5, and the gain moves by half of each.
    assert (agent.q[[8, 0, 4], 0].tolist(), agent.gain) == ([4, -1, 8.5], 5.75)


def test_a_learned_model_counts_each_streams_starts():
    env = vector(TWO)
    agent = agent_for("dyna-q", env)
    rlsuite.train(agent, env, episodes=2)
    assert agent.learned.starts.tolist() == [1, 0, 0, 0, 1, 0, 0, 0, 0, 0]


def test_psrl_keeps_its_drawn_world_while_another_stream_draws():
    class Watched(rlsuite.agents.PosteriorSampling):
        per_stream = ()

        def act(self, obs):
            drawn[obs] = self.q.copy()
            return super().act(obs)

    env, drawn = vector(TWO), {}
    rlsuite.train(agent_for(Watched, env), env, steps=6)
    assert drawn[0].any()
    assert same(drawn[4], drawn[6])


@pytest.mark.parametrize(("name", "settings"), [("due", {}), ("td", {"lam": 1, "alpha": 1})])
def test_tables_and_trajectories_grow_in_every_stream(name, settings):
    corridors = [(0, 260, 1.0), (1000, 260, -1.0)]
    env = vector([functools.partial(Corridor, *each, n=10**12) for each in corridors])
    agent = agent_for(name, env, gamma=1, **settings)
    rlsuite.train(agent, env, episodes=2)
    values = [agent.u[agent.row_of(obs)] for obs in (0, 200, 1000, 1200)]
    assert values == [260, 60, -260, -60]


@pytest.mark.parametrize("name", AGENTS)
def test_one_stream_is_the_plain_environment(name):
    def run(env):
        agent = agent_for(name, env, **{"simulations": 5} if name == "mcts" else {})
        history = rlsuite.train(agent, env, steps=40, seed=3, max_episode_steps=5, engine="gym")
        return history.returns, history.lengths, agent.state_dict()

    make = functools.partial(rlsuite.MDPEnv, random_mdp(1, noise=0.5))
    plain = run(make())
    for mode in ["NextStep", *["SameStep", "Disabled"] * hasattr(gym.vector, "AutoresetMode")]:
        assert same(run(vector([make], mode)), plain), mode


class Drift(gym.Env):
    """Adds each action to a position, which it hands out in one array."""

    def __init__(self):
        place, time = spaces.Box(-9, 9, (2,)), spaces.Tuple([spaces.Discrete(4)])
        self.observation_space = spaces.Dict({"place": place, "time": time})
        self.action_space = spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = self.np_random.random(2, np.float32), 0
        return {"place": self.place, "time": (0,)}, {}

    def step(self, action):
        self.place += action
        self.time += 1
        return {"place": self.place, "time": (self.time,)}, 0.0, False, self.time == 3, {}


@pytest.mark.parametrize("mode", MODES)
def test_nested_observations_and_continuous_actions(mode):
    episodes = recorded(vector([Drift] * 3, mode, copy=False), episodes=6).agent.closed
    assert len({episode[0][0]["place"][0] for episode in episodes}) == 6
    for episode in episodes:
        assert [step[3]["time"] for step in episode] == [(1,), (2,), (3,)]
        for obs, action, _, next_obs, *_ in episode:
            assert same(obs["place"] + action, next_obs["place"])


def test_a_natively_vectorised_environment():
    env = gym.make_vec("CartPole-v1", 4, max_episode_steps=15)
    history, single = recorded(env, episodes=20), gym.make("CartPole-v1").unwrapped
    assert same(history.returns, history.lengths)
    assert history.lengths.max() == 15 > history.lengths.min()
    for episode in history.agent.closed:
        assert np.abs(episode[0][0]).max() <= 0.05
        for obs, action, _, next_obs, *_ in episode:
            single.reset()
            single.state = obs
            assert single.step(action)[0] == pytest.approx(next_obs, abs=1e-5)


@needs_modes
@pytest.mark.parametrize("mode", MODES)
def test_a_cap_cuts_only_the_stream_that_reaches_it(mode):
    env = vector([TWO[0], lambda: Corridor(3, 6, 10.0)], mode)
    closed = recorded(env, steps=14, max_episode_steps=3).agent.closed
    paths = {(*(step[0] for step in steps), *steps[-1][3:]) for steps in closed}
    assert paths == {(0, 1, 2, True, False), (3, 4, 5, 6, False, True)}


def test_where_one_stream_cannot_be_cut_the_default_cap_cuts_all(monkeypatch):
    env = gym.vector.VectorWrapper(vector([TWO[0], lambda: Corridor(3, 6, 10.0)]))
    with pytest.raises(RlsuiteError, match=r"pass max_episode_steps=4 to gym\.make_vec"):
        recorded(env, max_episode_steps=4)
    for module in ("engine", "vector"):
        monkeypatch.setattr(f"rlsuite.runs.engines.{module}.DEFAULT_CAP", 4)
    assert recorded(env, episodes=6).returns.tolist() == [2, 1, 40] * 2


def test_a_callback_sees_every_episode_and_stops_at_once():
    seen = []

    def callback(report):
        seen.append((report.episode, report.steps))
        return report.episode < 2

    assert recorded(vector([TWO[0]] * 3), callback=callback).steps == 5
    assert seen == [(1, 4), (2, 5)]


@pytest.mark.parametrize("how", ["train", "resume"])
def test_open_episodes_are_closed_when_training_goes_on(how, tmp_path, monkeypatch):
    monkeypatch.setattr(rlsuite.agents.DirectUtilityEstimation, "_compiles", False)
    makers = [lambda: Corridor(0, 3, 1.0), lambda: Corridor(4, 3, 10.0)]
    agent = agent_for("due", vector(makers), gamma=1)
    rlsuite.train(agent, vector(makers), steps=4, out=tmp_path)
    assert not agent.u.any()
    assert same(rlsuite.load(tmp_path).state_dict(), agent.state_dict())
    if how == "train":
        rlsuite.train(agent, makers[0](), steps=1)
    else:
        agent = rlsuite.resume(tmp_path, steps=5, env=vector(makers)).agent
    assert agent.u[:6].tolist() == [2, 1, 0, 0, 20, 10]


def test_a_run_learns_is_measured_exactly_and_resumes(cli, tmp_path, grid):
    env = gym.make_vec(grid.spec.id, 4)
    agent = rlsuite.make_agent("q", env, seed=0)
    assert agent.gamma == 1
    first = rlsuite.train(agent, env, episodes=300, seed=0, eval_every=300, out="run")
    mdp = rlsuite.MDP.from_env(grid)
    best = rlsuite.solve(mdp)
    regret = (agent.visits * (best.values[:, None] - best.q_values)).sum()
    assert first.evaluations["regret"] == pytest.approx([regret], abs=1e-2)
    assert "a vector of 4 environments" in cli("train --resume run --episodes 900").error
    whole = rlsuite.resume("run", episodes=900)
    assert same(whole.returns[:300], first.returns)
    assert whole.agent.steps == whole.steps
    assert whole.evaluations["policy_loss"][-1] == rlsuite.score(whole.agent, mdp).policy_loss < 0.1
    assert cli("eval run --json").json["policy_loss"] < 0.1


@pytest.mark.usefixtures("plain")
def test_a_model_whose_states_the_vector_does_not_number_is_still_scored(tmp_path):
    env = gym.make_vec("Blackjack-v1", 2)
    rlsuite.train(agent_for("q", env), env, episodes=4, seed=0, eval_every=4, out=tmp_path)
    history = rlsuite.resume(tmp_path, episodes=8)
    assert list(history.evaluations) == ["episode", "policy_loss"]
    exact = rlsuite.score(history.agent, rlsuite.MDP.from_env(env.envs[0]))
    assert history.evaluations["policy_loss"][-1] == exact.policy_loss


def test_unlike_worlds_are_tried_out_in_equal_shares():
    env = vector([lambda: Corridor(0, 1, 1.0), lambda: Corridor(0, 9, 1.0)])
    history = rlsuite.train(agent_for("q", env), env, episodes=1, eval_every=1)
    assert history.evaluations["eval_return"] == [5]
    env = vector([functools.partial(rlsuite.make_env, "grid4x3", step_reward=r) for r in (-1, -2)])
    history = rlsuite.train(agent_for("random", env), env, episodes=1, eval_every=1, seed=0)
    assert history.evaluations.keys() == {"episode", "eval_return"}


def test_running_means_are_resumed_and_not_moved_by_measuring(tmp_path):
    def make():
        return wrappers.NormalizeObservation(gym.make_vec("CartPole-v1", 2))

    env, again = make(), make()
    rlsuite.train(agent_for("random", env), env, episodes=2, seed=0, eval_every=1, out=tmp_path)
    unmeasured = make()
    rlsuite.train(agent_for("random", env), unmeasured, episodes=2, seed=0)
    rlsuite.resume(tmp_path, env=again)
    assert same(vars(env.obs_rms), vars(unmeasured.obs_rms))
    assert same(vars(env.obs_rms), vars(again.obs_rms))


def test_running_means_in_other_processes_are_refused_before_training(tmp_path):
    make = [lambda: gym.wrappers.NormalizeObservation(gym.make("CartPole-v1"))]
    with contextlib.closing(AsyncVectorEnv(make)) as env:
        agent = agent_for("random", env)
        for option in ({"out": tmp_path}, {"eval_every": 1}):
            with pytest.raises(RlsuiteError, match="other processes"):
                rlsuite.train(agent, env, **option)
    assert (agent.steps, list(tmp_path.iterdir())) == (0, [])


def test_a_bad_step_in_one_stream_is_refused_and_the_run_saved(tmp_path):
    env = vector([TWO[0], lambda: Corridor(4, 3, np.nan)])
    with pytest.raises(RlsuiteError, match="the reward is nan"):
        rlsuite.train(agent_for("q", env), env, out=tmp_path)
    assert rlsuite.load(tmp_path).steps == 1


def test_an_agent_that_cannot_follow_several_streams_says_so():
    def subclass(**members):
        return type("Mine", (QLearning,), members | {"__module__": __name__})

    class Sticky(Exploration):
        pass

    cases = [
        ("es", {}, "only one stream"),
        (subclass(), {}, r"Mine\.per_stream is not set"),
        (subclass(per_stream=None), {}, "only one stream"),
        (subclass(per_stream="q"), {}, "write a tuple"),
        (subclass(per_stream=("trace",)), {}, "names 'trace', which it lacks"),
        ("q", {"exploration": Sticky()}, r"Sticky\.per_stream is not set"),
    ]
    for cls, settings, message in cases:
        agent = agent_for(cls, vector(TWO), **settings)
        with pytest.raises(RlsuiteError, match=message):
            rlsuite.train(agent, vector(TWO))
        assert rlsuite.train(agent, vector(TWO[:1]), steps=3).agent.steps == 3
    with pytest.raises(RlsuiteError, match="it is a vector environment"):
        rlsuite.train(agent, vector(TWO), engine="compiled")


def test_compiled_rules_see_each_streams_own_arrays(grid):
    env = gym.make_vec(grid.spec.id, 3)
    agents = rlsuite.make_agent("mc", env, seed=0), agent_for("mc", env)
    for agent in agents:
        rlsuite.train(agent, env, episodes=12, seed=0)
    assert agents[0].q.any()
    assert same(*(agent.state_dict() for agent in agents))
