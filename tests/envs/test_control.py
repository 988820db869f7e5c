"""The simulators of the control problems, against Gymnasium's own environments."""

import gymnasium as gym
import numpy as np
import pytest

from rlsuite.envs.description import describe
from rlsuite.jit import Struct, compiled

# Each with how far its states are drawn from 0, which is past every wall and limit.
REACH = {
    "CartPole-v1": [2.6, 3, 0.25, 3],
    "MountainCar-v0": [1.21, 0.07],
    "MountainCarContinuous-v0": [1.21, 0.07],
    "Acrobot-v1": [3.14, 3.14, 12.5, 28],
    "Pendulum-v1": [20, 8],
}
EDITS = {
    "CartPole-v1": {"gravity": 3.7, "length": 0.8, "force_mag": 7, "_sutton_barto_reward": True},
    "MountainCar-v0": {"gravity": 0.002, "goal_velocity": 0.03, "min_position": -1.1},
    "MountainCarContinuous-v0": {"power": 0.0021, "goal_velocity": 0.03},
    "Acrobot-v1": {"dt": 0.13, "MAX_VEL_1": 5},
    "Pendulum-v1": {"g": 9.81, "l": 1.3, "m": 0.7, "max_torque": 1.1},
}


class Compiled(Struct):
    def __init__(self, simulator):
        self.simulator = simulator

    @compiled
    def step(self, s: tuple, a: object):
        s_next, reward, terminated = self.simulator.transition(s, a, None)
        return s_next, reward, terminated, self.simulator.observe(s_next)


def pair(name, **edits):
    core = gym.make(name).unwrapped
    vars(core).update(edits)
    core.reset(seed=0)
    simulator = describe(core).simulator(None)
    assert describe(core).why_no_simulator is None
    simulator.read_from(core)
    return core, simulator


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("name", REACH)
def test_a_step_from_a_random_state_is_gymnasiums(name, is_edited):
    core, simulator = pair(name, **EDITS[name] if is_edited else {})
    rng, fast, endings = np.random.default_rng(0), Compiled(simulator), set()
    core.action_space.seed(0)
    for trial in range(600):
        state = rng.uniform(-1, 1, len(REACH[name])) * REACH[name]
        state = tuple(state.astype(np.float32 if trial % 2 else float).tolist())
        action = core.action_space.sample()
        simulator.write_to(core, state, action)
        obs, reward, terminated, _, _ = core.step(action)
        ours = fast.step(state, action.astype(float) if action.ndim else int(action))
        assert np.abs(np.subtract([*ours[0], ours[1]], [*core.state, reward])).max() <= 1e-12
        assert ours[2] == terminated
        assert np.array_equal(np.float32(ours[3]), obs)
        endings.add(terminated)
    assert endings == {False, name != "Pendulum-v1"}


@pytest.mark.parametrize("name", REACH)
def test_a_reset_draws_the_same_numbers(name):
    core, simulator = pair(name)
    rng = np.random.default_rng(0)
    for _ in range(20):
        assert simulator.start(rng) == tuple(core.state)
        core.reset()
