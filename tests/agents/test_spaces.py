import numpy as np
import pytest
from gymnasium import spaces

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.agents import QLearning
from rlsuite.spaces.numbering import Numbering

FINITE = [
    (spaces.Discrete(5, start=-2), 5),
    (spaces.MultiDiscrete([[2, 3], [1, 2]], start=[[1, -1], [0, 5]]), 12),
    (spaces.MultiBinary([2, 2]), 16),
    (spaces.Box(1, 3, (2,), np.int32), 9),
    (spaces.Tuple([spaces.Discrete(3, start=7), spaces.MultiBinary(2)]), 12),
    (spaces.Dict(z=spaces.Discrete(2), a=spaces.Tuple([spaces.Discrete(3)])), 6),
]


@pytest.mark.parametrize(("space", "size"), FINITE)
def test_each_element_has_its_own_number(space, size):
    numbering = Numbering(space, "observation")
    elements = [numbering.element(i) for i in range(size)]
    assert numbering.n == size
    assert all(map(space.contains, elements))
    assert [numbering.index(element) for element in elements] == list(range(size))


@pytest.mark.parametrize(("space", "size"), FINITE)
def test_an_agent_learns_and_is_saved_on_any_finite_space(space, size, tmp_path):
    space.seed(0)
    obs, agent = space.sample(), QLearning(space, spaces.Discrete(3, start=10), seed=0)
    agent.observe(obs, 12, 1.0, obs, True, False)
    agent.save(tmp_path / "agent.npz")
    loaded = rlsuite.load(tmp_path / "agent.npz")
    assert (loaded.observation_space, loaded.q_values.shape) == (space, (size, 3))
    assert loaded.predict(obs) == 12
    assert {(type(a), a) for a in (loaded.act(obs) for _ in range(200))} == {
        (int, a) for a in (10, 11, 12)
    }


@pytest.mark.parametrize("obs", [-1, 3, 0.5, np.nan, None, "1", (0, 1), 2**70])
def test_an_observation_outside_its_space_is_an_error(obs):
    agent = QLearning(spaces.Discrete(3), spaces.Discrete(2))
    for call in agent.act, agent.predict, lambda x: agent.observe(0, 0, 0.0, x, False, False):
        with pytest.raises(RlsuiteError, match="outside its space"):
            call(obs)
    assert agent.steps == 0


@pytest.mark.parametrize("obs", [(0, 2), (0,), (0, 0, 0), 0])
def test_a_part_outside_its_space_never_lands_on_another_state(obs):
    agent = QLearning(spaces.MultiDiscrete([2, 2]), spaces.Discrete(2))
    with pytest.raises(RlsuiteError, match="outside its space"):
        agent.act(obs)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Box(-np.inf, np.inf, (2,)), "continuous"),
        (spaces.Dict(x=spaces.Box(0, 1)), "continuous"),
        (spaces.Dict(x=spaces.Box(0, 1), y=spaces.Text(3)), "continuous"),
        (spaces.Sequence(spaces.Discrete(2)), "holds a Sequence"),
    ],
)
def test_spaces_that_no_table_holds(space, message):
    with pytest.raises(RlsuiteError, match=message):
        QLearning(space, spaces.Discrete(2))


def test_bad_steps_teach_nothing():
    agent = QLearning(spaces.Discrete(3), spaces.Discrete(2))
    with pytest.raises(RlsuiteError, match="reward is nan"):
        agent.observe(0, 0, np.nan, 1, False, False)
    with pytest.raises(RlsuiteError, match="action 2 is outside"):
        agent.observe(0, 2, 1.0, 1, False, False)
    with pytest.raises(RlsuiteError, match="at least one set"):
        agent.act(0, mask=[0, 0])
    assert not agent.q_values.any()


def test_the_agents_stream_is_not_the_environments(grid):
    grid.reset(seed=3)
    agent = rlsuite.make_agent("q", grid, seed=3)
    assert not set(agent.rng.random(50)) & set(grid.np_random.random(50))
