import json
import os
from collections import Counter, defaultdict, deque

import numpy as np
import pytest

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.agents import QLearning
from rlsuite.agents.checkpoint import archive, migrations
from tests.helpers import same, trained


@pytest.fixture
def saved(grid, tmp_path):
    trained("q", grid, steps=500).agent.save(tmp_path / "agent.npz")
    return tmp_path / "agent.npz"


def rewrite(path, edit):
    with np.load(path) as file:
        arrays = dict(file)
    index = edit(arrays["index"].tobytes().decode(), arrays)
    np.savez(path, **arrays | {"index": np.frombuffer(index.encode(), np.uint8)})


def test_nested_data_comes_back_with_its_types(tmp_path):
    data = {"q": {(0, "a"): 1.5, 2: [None, True, 2**100], "2": (np.inf,)}, "index": {"x": "y"}}
    archive.write(tmp_path / "file", data)
    assert archive.read(tmp_path / "file").items() >= data.items()


def test_a_schedule_comes_back_at_the_point_it_had_reached(grid, tmp_path):
    agent = trained("sarsa", grid, steps=5000).agent
    agent.save(tmp_path / "sarsa")
    chances = rlsuite.load(tmp_path / "sarsa").action_probabilities(7)
    assert chances.min() == pytest.approx(0.5 * (300 / (300 + agent.episodes)) ** 0.5 / 4)


def test_a_function_is_not_stored_and_must_be_passed_again(grid, tmp_path):
    agent = trained("td", grid, episodes=5, policy=lambda obs: 1).agent
    agent.save(tmp_path / "td.npz")
    with pytest.raises(RlsuiteError, match="pass policy= again"):
        rlsuite.load(tmp_path / "td.npz")
    assert same(rlsuite.load(tmp_path / "td.npz", policy=lambda obs: 1).values, agent.values)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    before, agent = saved.read_bytes(), rlsuite.load(saved)

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(RlsuiteError, match="No space left"):
        agent.save(saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])


def test_any_damage_is_reported_or_harmless(saved):
    whole, expected = saved.read_bytes(), rlsuite.load(saved).state_dict()
    refused = 0
    for at in range(0, len(whole), 23):
        for data in whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]:
            saved.write_bytes(data)
            try:
                assert same(rlsuite.load(saved).state_dict(), expected)
            except RlsuiteError as error:
                refused += "\n" not in str(error) and str(saved) in str(error)
    assert refused > len(whole) / 23


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite(saved, lambda index, _: json.dumps(json.loads(index) | {"format": 99}))
    with pytest.raises(RlsuiteError, match=r"format 99, newer .* upgrade"):
        rlsuite.load(saved)


def test_a_table_of_the_wrong_shape_is_refused(saved):
    rewrite(
        saved, lambda index, arrays: arrays.update({"agent.state.q": np.zeros((2, 2))}) or index
    )
    with pytest.raises(RlsuiteError, match=r"damaged.*q has shape \(2, 2\)"):
        rlsuite.load(saved)


def test_the_state_of_another_worlds_agent_is_refused_and_changes_nothing(grid):
    agent, other = (rlsuite.make_agent("q", env) for env in (grid, rlsuite.make_env("forest")))
    before = agent.state_dict()
    with pytest.raises(ValueError, match="has shape"):
        agent.load_state_dict(other.state_dict())
    assert same(agent.state_dict(), before)


def test_a_table_of_the_wrong_kind_is_refused(saved):
    halves = {"agent.state.visits": np.full((11, 4), 0.5)}
    rewrite(saved, lambda index, arrays: arrays.update(halves) or index)
    with pytest.raises(RlsuiteError, match=r"damaged.*visits holds float64"):
        rlsuite.load(saved)


def test_a_migration_gives_an_old_checkpoint_a_new_field(saved, monkeypatch):
    setup, q = QLearning.setup, rlsuite.load(saved).q

    def with_best(self):
        setup(self)
        self.best = np.zeros(self.n_states)

    monkeypatch.setattr(QLearning, "setup", with_best)
    with pytest.raises(RlsuiteError, match="damaged"):
        rlsuite.load(saved)
    added = [*migrations._MIGRATIONS, lambda _, state: state.update(best=state["q"].max(axis=1))]
    monkeypatch.setattr(migrations, "_MIGRATIONS", added)
    assert same(rlsuite.load(saved).best, q.max(axis=1))


class Diarist(QLearning):
    def setup(self):
        super().setup()
        self.paid = defaultdict(lambda: defaultdict(float))
        self.counts, self.seen, self.lately = Counter(), set(), deque(maxlen=3)
        self.rewards = np.zeros(0)

    def learn(self, s, a, reward, s_next, terminated):
        self.paid[s][a] += reward
        self.counts[s, a] += 1
        self.seen.add(s)
        self.lately.append((s, a))
        self.rewards = np.append(self.rewards, reward)
        self.last_reward, self.mood = reward, "glad" if reward > 0 else None


def test_a_checkpoint_holds_whatever_a_subclass_learns(grid, tmp_path):
    agent = trained(Diarist, grid, steps=8).agent
    agent.save(tmp_path / "agent.npz")
    twin = rlsuite.load(tmp_path / "agent.npz", Diarist)
    assert (twin.last_reward, twin.mood) == (-0.04, None)
    for each in agent, twin:
        rlsuite.train(each, grid, steps=100, seed=1)
    for name in "paid", "counts", "seen", "lately":
        assert getattr(twin, name) == getattr(agent, name)
    assert (sum(twin.counts.values()), len(twin.rewards), len(twin.lately)) == (108, 108, 3)


def test_what_a_checkpoint_cannot_hold_or_does_not_have_is_named(grid):
    agent = rlsuite.make_agent(Diarist, grid)
    agent.squash, state = np.tanh, agent.state_dict()
    for agent.diary in [object()], np.poly1d([1.0]):
        with pytest.raises(RlsuiteError, match=r"cannot store Diarist.diary, which holds the type"):
            agent.state_dict()
    del state["counts"], agent.diary
    with pytest.warns(UserWarning, match="no Diarist.counts, so that starts afresh"):
        agent.load_state_dict(state)


def test_loading_imports_nothing_and_unpickles_nothing(saved, tmp_path):
    code = tmp_path / "trap.py"
    code.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    original = saved.read_bytes()
    rewrite(saved, lambda index, _: index.replace('["q", "QLearning"', f'["{code}", "QLearning"'))
    with pytest.raises(RlsuiteError, match="unknown agent"):
        rlsuite.load(saved)
    assert not (tmp_path / "ran").exists()

    saved.write_bytes(original)
    rewrite(saved, lambda index, arrays: arrays.update({"agent.state.q": np.array([{}])}) or index)
    with pytest.raises(RlsuiteError, match="damaged"):
        rlsuite.load(saved)
