"""What holds for random worlds: sampling follows the table, engines agree, export loses nothing."""

import csv
import dataclasses
import io
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import rlsuite
from rlsuite import MDP, MDPEnv, RlsuiteError
from rlsuite.envs.files import export
from rlsuite.envs.files.export import file_of
from rlsuite.envs.grid import mdp_of_grid
from rlsuite.envs.registry import WORLDS
from rlsuite.io import names
from tests.envs.helpers import SMALLER, assert_same, grids, model, outcomes
from tests.helpers import (
    TAXI,
    random_mdp,
    table,
)

tables = st.builds(random_mdp, st.integers(0, 10**6), noise=st.sampled_from([0.0, 0.5]))
mdps = tables | grids().map(mdp_of_grid)


def assert_follows(counts, chances):
    assert counts.keys() <= chances.keys()
    total = sum(counts.values())
    for key, chance in chances.items():
        low, high = stats.binom.interval(1 - 1e-7, total, min(chance, 1))
        assert low <= counts[key] <= high


@given(mdps, st.data())
def test_sampled_frequencies_match_the_table(mdp, data):
    env = MDPEnv(dataclasses.replace(mdp, reward_std=None))
    env.reset(seed=0)
    starts = Counter(env.reset()[0] for _ in range(1500))
    assert_follows(starts, {s: p for s, p in enumerate(mdp.start) if p})
    s, a = data.draw(st.sampled_from(np.argwhere(mdp.legal).tolist()))
    seen = Counter()
    for _ in range(1500):
        env.s = s
        seen[env.step(a)[:3]] += 1
    assert_follows(seen, outcomes(mdp, s, a))


def test_a_model_neither_changes_nor_shares_the_arrays_it_is_given():
    given = {
        "next_state": np.int32([0, 1]),
        "probability": np.array([0.5, 0.499999]),
        "reward": np.ones(2),
        "terminated": np.zeros(2, bool),
    }
    mdp = MDP.from_outcomes(2, 1, state=0, action=0, **given)
    assert (given["probability"][1], given["terminated"][1]) == (0.499999, False)
    given["reward"][:] = 5
    assert mdp.expected_reward[0, 0] == pytest.approx(1)


def test_noisy_rewards_are_normal():
    env = rlsuite.make_env("bandit", means=[3], reward_std=2).unwrapped
    env.reset(seed=0)
    assert stats.kstest([env.step(0)[1] for _ in range(3000)], stats.norm(3, 2).cdf).pvalue > 1e-3


def assert_engines_agree(make):
    results = []
    for engine in "gym", "compiled":
        env = make()
        agent = rlsuite.make_agent("q", env, seed=1, epsilon=0.5)
        history = rlsuite.train(agent, env, steps=400, seed=2, engine=engine, max_episode_steps=30)
        results.append((agent.q_values, history.returns, history.lengths))
    for by_gym, compiled in zip(*results, strict=True):
        np.testing.assert_array_equal(by_gym, compiled)


@given(mdps)
def test_the_engines_agree_on_random_worlds(mdp):
    assert_engines_agree(lambda: MDPEnv(mdp))


HIDDEN = ["short-corridor", "tiger", "t-maze", "grid4x3-sensor", "rock-sample"]
UNTABLED = ["blocking-maze", "shortcut-maze", *HIDDEN]
TABLED = [name for name in WORLDS if name not in UNTABLED]


@pytest.mark.parametrize("name", TABLED)
def test_the_engines_agree_on_built_in_worlds(name, monkeypatch):
    # Each number of actions would compile anew, and the random worlds test the compiled code.
    monkeypatch.setattr("numba.config.DISABLE_JIT", True)
    assert_engines_agree(lambda: rlsuite.make_env(name, **SMALLER.get(name, {})))


@pytest.fixture(scope="module")
def read_back(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "world.csv"

    def read_back(content):
        path.write_bytes(content)
        return rlsuite.make_env(path)

    return read_back


@given(mdp=mdps, suffix=st.sampled_from([".csv", ".tsv"]), seed=st.integers(0, 99))
def test_export_then_import_changes_nothing(read_back, mdp, suffix, seed):
    rng = np.random.default_rng(seed)
    start, reward = rng.dirichlet(np.ones(mdp.n_states)), mdp.reward * rng.lognormal(0, 20)
    for world in mdp, dataclasses.replace(mdp, start=start, reward=reward):
        assert_same(MDP.from_env(read_back(file_of(MDPEnv(world), suffix=suffix))), world)


@pytest.mark.filterwarnings("ignore:.*not its features")
@pytest.mark.parametrize("name", [*TABLED, "FrozenLake-v1", TAXI])
def test_every_finite_world_reads_back(read_back, name):
    smaller = SMALLER.get(name, {})  # the whole car rental is over a table's limit
    env = rlsuite.make_env(name, **smaller)
    again = read_back(file_of(env))
    assert_same(MDP.from_env(again), model(name, **smaller))
    assert again.spec.max_episode_steps == env.spec.max_episode_steps


AWKWARD = [
    "=1+1",
    "'=1+1",
    "@home",
    "-1",
    "+",
    "# a",
    "#1",
    "NA",
    "007",
    "a,b",
    'a"b',
    "a;b",
    "state",
    "two\nlines",
]
labels = st.sampled_from(AWKWARD) | st.text(min_size=1, max_size=4).map(names.as_read).filter(bool)


@pytest.mark.filterwarnings("ignore:.*read as different")
@given(chosen=st.lists(labels, min_size=6, max_size=6, unique=True))
def test_any_name_reads_back_and_none_is_a_formula(read_back, chosen):
    mdp = dataclasses.replace(random_mdp(0), state_names=chosen, action_names=chosen[3:])
    content = file_of(MDPEnv(mdp))
    assert_same(MDP.from_env(read_back(content)), mdp)
    for row in csv.reader(io.StringIO(content.decode())):
        assert not any(
            cell.startswith(tuple("=+-@")) for cell in row[: None if row[0][0] == "#" else 3]
        )


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("blocking-maze", {}, "changes over time"),
        ("short-corridor", {}, "look alike"),
        ("cliff", {"observation": "one-hot"}, "observations"),
        ("CartPole-v1", {}, "no exact model"),
    ],
)
def test_export_refuses_what_a_table_cannot_hold(name, settings, cause):
    with pytest.raises(RlsuiteError, match=cause):
        file_of(rlsuite.make_env(name, **settings), suffix=".csv")


@pytest.mark.parametrize("state_names", [["a", "a"], ["a", " b"], ["a", ""], ["1", "0"]])
def test_export_refuses_names_that_would_change(state_names):
    with pytest.raises(RlsuiteError, match="name"):
        file_of(MDPEnv(table([(0, 0, 1, 1, 0)], state_names=state_names)))


@pytest.mark.parametrize("states", [3000, 10_000])
def test_export_refuses_a_table_too_large_to_read(monkeypatch, states):
    monkeypatch.setattr(export, "MAX_TABLE_MB", 1)
    with pytest.raises(RlsuiteError, match="too large to read back"):
        file_of(rlsuite.make_env("garnet", states=states))


def test_export_says_that_features_are_left_out():
    with pytest.warns(UserWarning, match="features"):
        file_of(rlsuite.make_env("baird"))
