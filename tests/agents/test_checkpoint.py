import json
import os

import numpy as np
import pytest

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.agents.checkpoint import archive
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
    assert archive.read(tmp_path / "file") == data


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
    rewrite(saved, lambda index, _: json.dumps(json.loads(index) | {"format": 2}))
    with pytest.raises(RlsuiteError, match=r"format 2, newer .* upgrade"):
        rlsuite.load(saved)


def test_a_table_of_the_wrong_shape_is_refused(saved):
    rewrite(
        saved, lambda index, arrays: arrays.update({"agent.state.q": np.zeros((2, 2))}) or index
    )
    with pytest.raises(RlsuiteError, match=r"damaged.*q has shape \(2, 2\)"):
        rlsuite.load(saved)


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
