"""Models from samples, against counts made by hand and against the true model."""

import functools

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite import MDP, MDPEnv, RlsuiteError
from rlsuite.jit import Struct
from rlsuite.runs.estimating import CountBonus
from tests.helpers import small_agent, table


class Tally(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.counts = np.zeros((env.observation_space.n, env.action_space.n, 99))

    def step(self, action):
        s, outcome = self.unwrapped.s, super().step(action)
        self.counts[s, action, outcome[0]] += 1
        return outcome


class Slider(gym.Env):
    """A point that pays for reaching the right end, and is pushed by a continuous action."""

    observation_space = gym.spaces.Box(0, 8, (1,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(0, 1, 1)
        return self.x, {}

    def step(self, action):
        self.x = np.clip(self.x + action, 0, 8)
        return self.x, -1.0, bool(self.x[0] >= 7), False, {}


@pytest.fixture(autouse=True)
def plain(monkeypatch):
    """Nothing waits for a compile."""
    monkeypatch.setattr(Struct, "_compiles", False)
    monkeypatch.setitem(
        gym.registry,
        "Slider-v0",
        gym.envs.registration.EnvSpec("Slider-v0", Slider, max_episode_steps=20),
    )


def test_it_holds_the_frequencies_seen_and_samples_every_action_evenly(grid):
    env = Tally(grid)
    mdp = MDP.estimate(env, steps=2500, seed=0)
    assert mdp.visits.tolist() == env.counts.sum(axis=2).tolist()
    shares = (env.counts / mdp.visits[:, :, None])[:, :, :11].reshape(44, 11)
    goes_on = mdp.ending.ravel() == 0
    assert mdp.transitions.toarray()[goes_on] == pytest.approx(shares[goes_on])
    assert tuple(mdp.coverage) == (2500, 11, 11, 44, 44, 44)
    assert repr(mdp.with_gamma(0.5)) == (
        "MDP(an estimate from 2,500 steps, 11 of 11 states visited, 4 actions, gamma=0.5)"
    )
    assert rlsuite.score(mdp.agent(), MDP.from_env(grid)).policy_loss < 0.05


def test_the_bonus_by_hand():
    agent = small_agent("adp", gamma=0.5, exploration=CountBonus(first_steps=1, k=10))
    agent.largest_reward = 6.0
    f = functools.partial(agent.exploration.optimistic_value, agent)
    assert [f(5.0, 0), f(5.0, 4), f(50_000.0, 4)] == [1001 * 12, 10 * 3000, 53_000]
    agent.steps = 1
    assert [f(5.0, 0), f(5.0, 4)] == [2 * 12, 8]


def test_it_reaches_what_chance_would_not():
    env = rlsuite.make_env("deep-sea")  # a random policy finds the prize once in 1,024 episodes
    mdp = MDP.estimate(env, steps=1500, seed=0)
    assert mdp.coverage.pairs_tried == 110
    assert rlsuite.solve(mdp).start_value == pytest.approx(0.99)


def test_an_untried_action_is_not_favoured_though_every_reward_is_a_cost():
    rows = [(0, a, 0, 1.0, -1.0 - a, True) for a in range(4)]
    for seed in range(4):
        mdp = MDP.estimate(MDPEnv(table(rows)), steps=2, seed=seed)
        tried = np.flatnonzero(mdp.visits[0])
        assert (len(tried), mdp.legal[0].nonzero()[0].tolist()) == (2, tried.tolist())
        assert rlsuite.solve(mdp).start_value == -1 - tried[0]
        assert mdp.agent().predict(0) == tried[0]
        assert mdp.agent().predict(0, mask=np.arange(4) != tried[0]) == tried[1]


@pytest.mark.parametrize(("gamma", "unknown"), [(0.9, -1 - 0.9 * 50), (1.0, -np.inf)])
def test_nor_is_the_way_to_a_state_never_acted_in(gamma, unknown):
    rows = [(0, 0, 1, 1.0, -1.0), (0, 1, 0, 1.0, -5.0, True), (1, 0, 1, 1.0, 9.0, True)]
    env = gym.wrappers.TimeLimit(MDPEnv(table(rows, gamma)), 1)
    mdp = MDP.estimate(env, steps=10, seed=0)
    assert rlsuite.solve(mdp).q_values[0] == pytest.approx([unknown, -5])
    assert (mdp.coverage.states_visited, mdp.agent().predict(0)) == (1, 1)


def test_of_tied_actions_the_agent_takes_the_one_that_ends_the_episode():
    rows = [(0, 0, 0, 1.0, 0.0), (0, 1, 0, 1.0, 1.0, True)]
    mdp = MDP.estimate(MDPEnv(table(rows)), steps=10, seed=0)
    assert rlsuite.solve(mdp).q_values.tolist() == [[1, 1]]
    assert mdp.agent().predict(0) == 1


def test_observations_too_many_to_list_are_numbered_as_met():
    rows = [(s, a, s + a, 1.0, -1.0, s + a == 70) for s in range(70) for a in (0, 1)]
    env = gym.wrappers.TransformObservation(
        MDPEnv(table(rows)), str, gym.spaces.Text(2, charset="0123456789")
    )
    mdp = MDP.estimate(env, steps=600, seed=0)
    assert (mdp.n_states, rlsuite.solve(mdp).start_value) == (71, -70)
    assert {mdp.agent().predict(obs) for obs in ("0", "69")} == {1}


def test_solve_tries_the_policy_and_saves_it(cli):
    command = "solve --env Slider-v0 --discretize grid:8 --steps 300 --levels 2"
    found = cli(command, "--out", "run", "--json").json
    assert (found["estimate"], found["error_bound"], found["mean_return"]) == (True, None, -7)
    assert found["policy"] == [1] * 7 + [None]
    assert found["values"][5:] == [pytest.approx(-1.99), pytest.approx(-1), None]
    assert cli("eval run --episodes 3 --json").json["mean_return"] == -7
    assert rlsuite.load("run").predict([3.5]).tolist() == [1]
    text = cli(command).out
    assert "an estimate" in text
    assert "7 of 8 states visited" in text
    assert not any(word in text for word in ("exact", "within", "optim"))


def test_a_solved_policy_keeps_the_means_that_its_wrappers_learned(cli):
    cells = "--wrapper NormalizeObservation --discretize kmeans:8 --steps 1200 --levels 2"
    found = cli(f"solve --env Slider-v0 {cells} --out run --json").json
    played = cli("eval run --json")
    assert (played.json["mean_return"], played.err) == (found["mean_return"], "")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--env CartPole-v1", "solve --discretize"),
        ("--env CartPole-v1 --steps 9", "add --discretize"),
        ("--env CartPole-v1 --steps 9 --discretize grid:3", "placing the cells"),
        ("--env cliff --steps 9", "in the estimate, which more --steps may mend"),
        ("--steps 9 --horizon 3", "--horizon is not for an estimate"),
        ("--steps 9 --render", "rlsuite watch"),
        ("--steps 9 --method vii", "unknown method"),
        ("--steps 9 --gamma 2", "gamma is 2"),
        ("--seed 0", "--seed is for an estimate"),
    ],
)
def test_bad_requests_get_one_line(flags, message, cli):
    assert message in cli(f"solve {flags}").error


def test_bad_arguments_are_refused(grid):
    with pytest.raises(RlsuiteError, match="not a Gymnasium environment"):
        MDP.estimate("CartPole-v1")
    with pytest.raises(RlsuiteError, match="steps is 0"):
        MDP.estimate(grid, steps=0)
    with pytest.raises(RlsuiteError, match="solve returned"):
        MDP.estimate(grid, steps=5).agent([0] * 11)
