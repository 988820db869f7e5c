"""Agents on features, compiled: on both engines, as plain Python, and from a damaged checkpoint."""

import numpy as np
import pytest

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.agents.checkpoint import archive
from rlsuite.agents.learner import NOWHERE
from tests.helpers import same, trained, uncompiled

SHORT_ROLLOUTS = {"update_every": 150, "epochs": 2, "batch_size": 70}
ROWS = np.random.default_rng(0).dirichlet([9] * 4, 11).tolist()


def agree(first, second):
    runs = [(run.returns, run.lengths, run.agent.state_dict()) for run in (first, second)]
    return same(*runs)


@pytest.mark.parametrize(
    ("name", "world", "settings"),
    [
        ("ppo", "Pendulum-v1", SHORT_ROLLOUTS),
        ("ppo", "CartPole-v1", SHORT_ROLLOUTS),
        ("reinforce", "CartPole-v1", {}),
        ("dqn", "CartPole-v1", {"buffer_size": 300, "batch_size": 9, "hidden": [17, 5]}),
        ("linear-q", "CartPole-v1", {"features": "rbf:5", "lam": 0.5}),
    ],
)
def test_the_compiled_engine_and_plain_python_agree_to_the_last_digit(name, world, settings):
    env = rlsuite.make_env(world)
    fused = trained(name, env, steps=1200, engine="compiled", **settings)
    plain = uncompiled(rlsuite.make_agent(name, env, seed=0, **settings))
    assert agree(fused, rlsuite.train(plain, env, steps=1200, seed=0, engine="gym"))


def test_both_engines_agree_on_continuous_actions():
    env = rlsuite.make_env("Pendulum-v1")
    runs = [trained("ppo", env, steps=700, engine=e, **SHORT_ROLLOUTS) for e in ("compiled", "gym")]
    assert agree(*runs)


def one_hot(obs):
    return np.eye(11)[obs]


@pytest.mark.parametrize(
    ("name", "given", "equivalent", "reason"),
    [
        ("linear-q", {"features": one_hot}, {}, "its features are a Python function"),
        ("dqn", {"features": one_hot}, {}, "its features are a Python function"),
        ("linear-td", {"policy": ROWS.__getitem__}, {"policy": ROWS}, "its policy is a Python"),
        (
            "linear-due",
            {"behaviour": ROWS.__getitem__},
            {"behaviour": ROWS},
            "its policy is a Python",
        ),
    ],
)
def test_a_python_function_takes_the_gym_engine_to_the_same_result(
    name, given, equivalent, reason, grid
):
    with pytest.raises(RlsuiteError, match=reason):
        trained(name, grid, steps=1, engine="compiled", **given)
    slow, fast = (trained(name, grid, steps=600, **each) for each in (given, equivalent))
    assert (slow.engine, fast.engine) == ("gym", "compiled")
    assert same(slow.returns, fast.returns)
    values = [[run.agent.value(s) for s in range(11)] for run in (slow, fast)]
    assert values[0] == values[1] != [0] * 11


def test_scikit_learns_ridge_takes_the_gym_engine_to_what_least_squares_finds(grid):
    model = "Ridge(alpha=0.001, fit_intercept=False)"
    theirs, ours = (
        rlsuite.make_agent("fqi", grid, model=m, iterations=5) for m in (model, "linear")
    )
    for agent in theirs, ours:
        for s, a, reward, s_next in np.random.default_rng(0).integers(
            [11, 4, 5, 11], size=(200, 4)
        ):
            agent.observe(s, a, reward, s_next, reward == 0, True)
        agent.fit()
    for agent, why in (theirs, "a scikit-learn model runs"), (ours, "FittedQ fits its model"):
        with pytest.raises(rlsuite.RlsuiteError, match=f"cannot run this: {why} in Python;"):
            rlsuite.train(agent, grid, steps=1, engine="compiled")
    values = [[agent.value(s) for s in range(11)] for agent in (theirs, ours)]
    assert values[0] == pytest.approx(values[1], abs=1e-6)
    assert max(values[0]) > 0.1


def leaves(state):
    for key, value in state.items():
        yield from leaves(value) if isinstance(value, dict) else [(state, key, value)]


@pytest.fixture
def saved(grid, tmp_path):
    """Trains an agent. Gives its stored state, and a function that loads that as it then is."""

    def save(name):
        agent = trained(name, grid, steps=600).agent
        while agent.here == NOWHERE:  # so that an episode is open
            rlsuite.train(agent, grid, steps=1, seed=0)
        agent.save(path := tmp_path / "agent.npz")
        data = archive.read(path)
        return data["agent"]["state"], lambda: archive.write(path, data) or rlsuite.load(path)

    return save


@pytest.mark.parametrize("name", ["dqn", "ppo", "es"])
def test_a_checkpoint_whose_weights_have_another_shape_is_refused(name, saved):
    state, load = saved(name)
    singles = [each for each in leaves(state) if np.asarray(each[2]).dtype == np.float32]
    assert len(singles) >= 4
    for owner, key, array in singles:
        for owner[key] in array[:-1], np.tile(array, 2), array[None], 0.5:
            with pytest.raises(RlsuiteError, match=f"is damaged.*{key} has shape"):
                load()
        owner[key] = array


def test_a_checkpoint_cannot_change_a_networks_sizes_or_its_precision(saved, grid):
    state, load = saved("dqn")
    whole = rlsuite.train(load(), grid, steps=50, seed=0)
    state["network"] |= {"sizes": np.array([11, 999, 999, 4]), "rows": 999, "stride": 999}
    for owner, key, value in leaves(state):
        if np.asarray(value).dtype == np.float32:
            owner[key] = value.astype(np.float64)
    agent = load()
    assert agent.network.weights.ctypes.data % 64 == 0  # a cache line, as in a new agent
    assert agree(rlsuite.train(agent, grid, steps=50, seed=0), whole)


@pytest.mark.parametrize("wrong", [10**9, -(10**9)])
@pytest.mark.parametrize(
    ("name", "part", "key"),
    [
        ("dqn", "buffer", "x"),
        ("dqn", "buffer", "x_next"),
        ("dqn", "buffer", "action"),
        ("dqn", "buffer", "following"),
        ("dqn", "buffer", "added"),
        ("reinforce", "recent", "x"),
        ("reinforce", "recent", "action"),
        ("linear-sarsa", "last_phi", "indices"),
    ],
)
def test_an_index_out_of_range_in_a_checkpoint_stops_the_run(name, part, key, wrong, saved, grid):
    state, load = saved(name)
    state[part][key] = 0 * state[part][key] + wrong
    with pytest.raises(IndexError):
        rlsuite.train(load(), grid, steps=50, seed=0)
