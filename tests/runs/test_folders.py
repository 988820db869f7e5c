import itertools
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import pytest

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.agents.checkpoint import archive
from rlsuite.runs import run
from tests.helpers import TAXI, posix_only, same, trained


def keep(env, out, name="q", **arguments):
    return rlsuite.train(rlsuite.make_agent(name, env, seed=0), env, seed=0, out=out, **arguments)


def assert_same_run(first, second):
    assert (first / "episodes.csv").read_bytes() == (second / "episodes.csv").read_bytes()
    assert same(rlsuite.load(first).state_dict(), rlsuite.load(second).state_dict())


@pytest.mark.parametrize(("first", "second"), [*itertools.product(["compiled", "gym"], repeat=2)])
@pytest.mark.parametrize("cut", [1, 200, 777])
def test_either_engine_resumes_the_others_run(first, second, cut, tmp_path):
    env = gym.make(TAXI)
    keep(env, tmp_path / "whole", steps=1500, eval_every=3)
    keep(env, tmp_path / "parts", steps=cut, eval_every=3, engine=first)
    rlsuite.resume(tmp_path / "parts", steps=cut + 5, engine=second)
    rlsuite.resume(tmp_path / "parts", steps=1500)
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


@pytest.mark.usefixtures("plain")
def test_an_environment_with_hidden_state_is_resumed_by_replaying_its_episode(tmp_path):
    env = gym.make("Blackjack-v1")
    keep(env, tmp_path / "whole", steps=40, eval_every=10)
    keep(env, tmp_path / "parts", steps=1, eval_every=10)
    for steps in range(2, 41):
        rlsuite.resume(tmp_path / "parts", steps=steps)
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


def test_a_replay_that_diverges_warns_and_starts_a_new_episode(tmp_path):
    def drifting():
        return gym.wrappers.TransformReward(gym.make(TAXI), lambda _: next(counter))

    counter = itertools.count()
    keep(drifting(), tmp_path, steps=50)
    with pytest.raises(RlsuiteError, match="env="):
        rlsuite.resume(tmp_path)
    with pytest.warns(UserWarning, match="a new one begins"):
        history = rlsuite.resume(tmp_path, steps=250, env=drifting())
    assert history.lengths.tolist() == [200]


def test_a_crash_loses_only_what_followed_the_last_checkpoint(tmp_path, monkeypatch):
    class Flaky(gym.Wrapper):
        def step(self, action):
            if next(calls) == 3000:
                raise OSError("unplugged")
            return super().step(action)

    calls = itertools.count()
    monkeypatch.setattr(run, "_CHECKPOINT_SECONDS", 0)
    with pytest.raises(OSError, match="unplugged"):
        keep(Flaky(gym.make("FrozenLake-v1")), tmp_path / "parts", episodes=500)
    assert 0 < rlsuite.load(tmp_path / "parts").steps <= 3000
    with (tmp_path / "parts/episodes.csv").open("a") as log:
        log.write("9999,0.")
    rlsuite.resume(tmp_path / "parts", env=Flaky(gym.make("FrozenLake-v1")))
    keep(gym.make("FrozenLake-v1"), tmp_path / "whole", episodes=500)
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


@pytest.mark.parametrize(
    ("engine", "stop"),
    [("compiled", signal.SIGINT), ("gym", signal.SIGINT), ("compiled", signal.SIGTERM)],
)
@posix_only
def test_ctrl_c_or_a_polite_kill_keeps_the_run(engine, stop, tmp_path):
    out, command = tmp_path / "run", f"-m rlsuite train --env {TAXI} --steps 1000000000000 --engine"
    arguments = [sys.executable, *command.split(), engine, "--out", out]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as child:
        while child.poll() is None and not _has_rows(out / "episodes.csv"):
            time.sleep(0.01)
        try:
            with pytest.raises(RlsuiteError, match="in use by another command"):
                rlsuite.resume(out, steps=10**7)
        finally:
            child.send_signal(stop)
        errors = child.stderr.read()
    assert child.returncode == (130 if stop == signal.SIGINT else -stop)
    assert stop != signal.SIGINT or errors.endswith(f"with: rlsuite train --resume {out}\n")
    steps = archive.read(out / "agent.npz")["run"]["steps"]
    assert steps > 0
    resumed = rlsuite.resume(out, steps=steps + 999)
    whole = trained("q", gym.make(TAXI), steps=steps + 999)
    assert same(resumed.returns, whole.returns)
    assert same(resumed.agent.state_dict(), whole.agent.state_dict())


def _has_rows(path):
    return path.exists() and path.stat().st_size > 100


def test_a_total_below_what_is_done_is_refused_and_the_budget_stays(grid, tmp_path):
    keep(grid, tmp_path, steps=500)
    with pytest.raises(RlsuiteError, match=r"already taken 500 steps.* such as 600"):
        rlsuite.resume(tmp_path, steps=100)
    assert "steps = 500" in (tmp_path / "config.toml").read_text()


def test_an_edited_table_is_not_swapped_for_the_stock_one(tmp_path):
    env = gym.make("FrozenLake-v1")
    env.unwrapped.P[0] = {a: [(1.0, 15, -5.0, True)] for a in range(4)}
    keep(env, tmp_path, episodes=5)
    with pytest.raises(RlsuiteError, match="table that differs from FrozenLake-v1's"):
        rlsuite.resume(tmp_path, episodes=10)
    assert rlsuite.resume(tmp_path, episodes=10, env=env).returns.tolist() == [-5] * 10


def test_a_used_folder_is_never_overwritten(grid, tmp_path):
    keep(grid, tmp_path, episodes=5)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(RlsuiteError, match="already holds a run"):
        keep(grid, tmp_path, episodes=9)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    assert sorted(file.name for file in before) == ["agent.npz", "config.toml", "episodes.csv"]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("config.toml", "format = 2", "format = 3", "upgrade rlsuite"),
        ("config.toml", "epsilon = 0.2", "epsilon = 0.3", "settings was changed"),
        ("config.toml", '"grid4x3"', '"os:grid4x3"', "names code to import"),
    ],
)
def test_an_edited_folder_is_refused_and_left_alone(file, old, new, message, grid, tmp_path):
    keep(grid, tmp_path, episodes=5)
    edited = (tmp_path / file).read_text().replace(old, new)
    (tmp_path / file).write_text(edited)
    with pytest.raises(RlsuiteError, match=message):
        rlsuite.resume(tmp_path, episodes=9)
    assert (tmp_path / file).read_text() == edited


def test_files_saved_again_by_a_windows_program_still_resume(grid, tmp_path):
    keep(grid, tmp_path / "whole", episodes=9)
    keep(grid, tmp_path / "parts", episodes=5)
    for name in "config.toml", "episodes.csv":
        file = tmp_path / "parts" / name
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    rlsuite.resume(tmp_path / "parts", episodes=9)
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


@pytest.mark.parametrize(
    "sample", sorted((Path(__file__).parent / "format-1").iterdir()), ids=lambda p: p.name
)
def test_format_1_runs_open_whole_and_resume(sample, tmp_path):
    shutil.copytree(sample, tmp_path / "run")
    rows = [line.split(",") for line in (sample / "episodes.csv").read_text().splitlines()[1:]]
    assert rlsuite.load(sample).visits.sum() == 100
    history = rlsuite.resume(tmp_path / "run", steps=400)
    assert history.returns[: len(rows)].tolist() == [float(row[1]) for row in rows]
    assert history.agent.visits.sum() == 400
