"""An environment that changes one observation in place teaches the same as one that copies."""

import collections
import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.agents import Follower
from tests.helpers import same, uncompiled

CELL = spaces.MultiDiscrete([4])
# The space, and an observation that holds the list or array `cell`.
KINDS = {
    "array": (CELL, lambda: (cell := np.zeros(1, np.int64), cell)),
    "list": (CELL, lambda: (cell := [0], cell)),
    "deque": (CELL, lambda: (cell := collections.deque([0]), cell)),
    "number": (spaces.Discrete(4), lambda: (cell := np.zeros(1, np.int64), cell.reshape(()))),
    "box": (spaces.Box(0, 3, (1,)), lambda: (cell := np.zeros(1, np.float32), cell)),
    "dict": (spaces.Dict(cell=CELL), lambda: (cell := [0], {"cell": cell})),
    "text": (spaces.Tuple([CELL, spaces.Text(2)]), lambda: (cell := [0], (cell, "go"))),
}


class Corridor(gym.Env):
    """It starts in cell 0 or 1, and ends in cell 3. In cell 2, only a step forward is legal."""

    action_space = spaces.Discrete(2)

    def __init__(self, kind, in_place):
        self.observation_space, make = KINDS[kind]
        (self.cell, self.obs), self.mask = make(), np.ones(2, np.int8)
        self.hand_out = (lambda each: each) if in_place else copy.deepcopy

    def show(self, s):
        self.cell[0], self.mask[0] = s, s != 2
        return self.hand_out(self.obs), {"action_mask": self.hand_out(self.mask)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.show(self.np_random.integers(2))

    def step(self, action):
        s = max(0, self.cell[0] + 2 * action - 1)
        obs, info = self.show(s)
        return obs, float(s), s == 3, False, info


def loop(agent, env, steps=60):
    (obs, info), actions = env.reset(seed=0), []
    for _ in range(steps):
        actions.append(action := agent.act(obs, mask=info["action_mask"]))
        next_obs, reward, ends, cut, info = env.step(action)
        agent.observe(obs, action, reward, next_obs, ends, cut, next_mask=info["action_mask"])
        obs, info = env.reset() if ends else (next_obs, info)
    return actions


def train(agent, env):
    rlsuite.train(agent, env, steps=60, seed=0, masks=True)


@pytest.mark.parametrize("drive", [loop, train])
@pytest.mark.parametrize(
    ("name", "kind", "settings"),
    [
        *(("q", kind, {}) for kind in KINDS if kind != "box"),
        ("q", "box", {"discretize": "grid:4"}),
        ("sarsa", "array", {"memory": 2}),
        ("td", "dict", {}),
        ("dyna-q", "list", {}),
        ("latent-model", "array", {"fit_steps": 100}),
        ("linear-sarsa", "box", {}),
        ("linear-td", "dict", {}),
        ("dqn", "box", {"hidden": [2]}),
        ("fqi", "array", {}),
        ("actor-critic", "list", {}),
        ("ppo", "array", {}),
    ],
)
def test_an_agent_learns_the_same(name, kind, settings, drive):
    def learned(in_place):
        env = Corridor(kind, in_place)
        drive(agent := uncompiled(rlsuite.make_agent(name, env, seed=0, **settings)), env)
        assert agent.episodes > 0
        return agent.state_dict()

    assert same(learned(True), learned(False))


def test_a_follower_remembers_the_first_observation_as_it_was():
    env = Corridor("array", in_place=True)
    follower = Follower(agent := uncompiled(rlsuite.make_agent("q", env, seed=0, memory=2)))
    obs = env.show(0)[0]
    follower.act(obs)
    follower.observe(obs, 1, 1.0, env.step(1)[0], False, False)
    controller = agent.controller()
    assert follower._node == controller.after(controller.first([0]), 1, [1])


@pytest.mark.parametrize("name", ["q", "linear-q"])
def test_an_observation_that_was_overwritten_unseen_is_refused(name):
    env = Corridor("array", in_place=True)
    agent, obs = uncompiled(rlsuite.make_agent(name, env, seed=0)), env.show(0)[0]
    with pytest.raises(RlsuiteError, match=r"changed in place.*call act"):
        for _ in range(2):
            agent.observe(obs, 1, 1.0, env.step(1)[0], False, False)


def test_a_log_holds_each_step_as_it_was():
    reused, fresh = (
        rlsuite.collect(Corridor("dict", in_place), steps=40, masks=True).parts
        for in_place in (True, False)
    )
    assert same(reused, fresh)
    assert same(reused["next_obs"], np.maximum(0, reused["obs"] + 2 * reused["action"] - 1))


class Hoarder:
    """It keeps all that it is given, and writes each action in one array."""

    def __init__(self):
        self.action, self.kept = np.zeros(1, np.int64), []

    def act(self, obs, mask):
        self.action[0] = 1
        return self.action

    def observe(self, obs, action, reward, next_obs, terminated, truncated, next_mask):
        self.kept.append((obs, action, next_obs, next_mask))


class Scribbler(Corridor):
    action_space = spaces.MultiDiscrete([2])

    def step(self, action):
        a, action[0] = action[0], 0
        return super().step(a)


def test_what_a_plugin_keeps_is_not_changed_afterwards():
    rlsuite.train(agent := Hoarder(), Scribbler("array", True), episodes=1, seed=0, masks=True)
    assert same(agent.kept[-2:], [([1], [1], [2], [0, 1]), ([2], [1], [3], [1, 1])])
