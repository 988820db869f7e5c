"""A large model's states are packed, and every tool takes them at once.

Here small models are packed too, and held against the same with a Python object for each state.
"""

import dataclasses
import io
import zlib
from pathlib import Path

import numpy as np
import pytest

import rlsuite
from rlsuite import MDP
from rlsuite.envs import recipe
from rlsuite.envs.description import describe
from rlsuite.envs.files import npz
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.models import packed
from tests.envs.helpers import assert_same, refusal

WORLD = """
import enum
from typing import NamedTuple

class Mode(enum.{enum}):
    SLOW, FAST = {members}

class Shop(NamedTuple):
    stock: int
    age: int
    mode: Mode

start, gamma = {make}((0, 0, {first})), 0.9

def actions(shop):
    return range(2, 5 if shop[0] < 3 else 4)

def step(shop, order, rng):
    stock = min(max(shop[0] + order - rng.integers(6), 0), 4)
    mode = {second} if stock > 2 else {first}
    return {make}((stock, (shop[1] + order) % 3, mode)), shop[1] * order - stock**2, False
"""
PLAIN = {"enum": "Enum", "members": "1, 2", "make": "tuple", "first": "-1", "second": "7"}
NAMED = PLAIN | {"make": "Shop._make", "first": "Mode.SLOW", "second": "Mode.FAST"}
KINDS = {
    "numbers": PLAIN,
    "text": PLAIN | {"first": "'a, b'", "second": "'{c}'"},
    "enum": NAMED,
    "int-enum": NAMED | {"enum": "IntEnum", "members": "5, 3"},
}


@pytest.fixture
def worlds(cli, monkeypatch):
    """Makes an environment twice, and the second time packs its states."""

    def make(kind="numbers", **settings):
        Path("shop.py").write_text(WORLD.format(**KINDS[kind]))
        plain = rlsuite.make_env("shop.py", **settings)
        monkeypatch.setattr(packed, "MOST_UNPACKED", 0)
        large = rlsuite.make_env("shop.py", **settings)
        assert isinstance(large.unwrapped.mdp.states, packed.Packed)
        return plain, large

    return make


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_keeps_packed_states_with_their_names(worlds, kind, monkeypatch):
    plain, large = worlds(kind)
    Path("kept.npz").write_bytes(large.unwrapped.source.content)
    monkeypatch.setattr(npz, "MAX_UNPACKED_MB", 0)  # which is only for a user's own arrays
    kept, built = MDP.from_env(rlsuite.make_env("kept.npz")), MDP.from_env(plain)
    assert [*kept.state_names] == kept.state_names[:] == built.state_names
    assert_same(dataclasses.replace(kept, state_names=built.state_names), built)
    assert kept.variables().keys() == built.variables().keys()
    if kind != "enum":  # whose members equal only themselves
        assert kept.states == built.states


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("next_state", lambda x: x + 1),
        ("next_state", lambda x: x - 1),
        ("next_state", lambda x: x.astype(float)),
        ("probability", lambda x: x / 2),
        ("reward", lambda x: x + np.inf),
        ("terminated", lambda x: x[1:]),
        ("offsets", lambda x: x[1:]),
        ("offsets", lambda x: np.r_[0, x[-2:0:-1], x[-1]]),
        ("offsets", lambda x: x[None]),
        ("state_1", lambda x: x[1:]),
    ],
)
def test_a_damaged_table_is_refused(worlds, name, change):
    arrays = dict(np.load(io.BytesIO(worlds()[1].unwrapped.source.content)))
    np.savez("kept.npz", **arrays | {name: change(arrays[name])})
    assert "its table is damaged" in refusal("kept.npz")


def test_a_checksum_in_blocks_is_that_of_the_whole(monkeypatch):
    monkeypatch.setattr(recipe, "_BLOCK", 7)
    world = describe(rlsuite.make_env("grid4x3"))
    whole = zlib.crc32(world.model.reward.astype("<f4").tobytes())
    assert recipe.fingerprint(world)["rewards"] == whole


def test_rewards_in_single_precision_are_summed_in_double():
    # No sum of the two is a single-precision number.
    columns = {"next_state": [1, 1], "probability": 1, "terminated": [False, True], "start": 0}
    mdp = MDP.from_outcomes(2, 1, state=[0, 1], action=0, reward=[2**24, 1], gamma=1, **columns)
    env = MDPEnv(dataclasses.replace(mdp, reward=mdp.reward.astype(np.float32)))
    for engine in "gym", "compiled":
        agent = rlsuite.make_agent("q", env, alpha=1, seed=0)
        assert rlsuite.train(agent, env, episodes=2, engine=engine).returns[-1] == 2**24 + 1
        assert agent.q[0, 0] == 2**24 + 1
    assert rlsuite.score(agent, env.mdp).policy_value == 2**24 + 1


def test_an_agent_with_millions_of_entries_is_exported_at_once(tmp_path):
    env = rlsuite.make_env("garnet", states=30_000, actions=70, branching=1)
    agent = rlsuite.train(rlsuite.make_agent("q", env, seed=0), env, steps=200_000, seed=0).agent
    rlsuite.export(agent, tmp_path / "policy.csv")
    rows = np.loadtxt(tmp_path / "policy.csv", int, delimiter=",", skiprows=1)[::97]
    assert rows[:, 1].any() and rows[:, 1].tolist() == [*map(agent.predict, rows[:, 0].tolist())]
