import sys
from pathlib import Path

import pytest

import rlsuite
from rlsuite.jit import Struct
from tests.helpers import same

MODULE = """
from pathlib import Path
import gymnasium as gym

Path("imported").touch()


class Paid(gym.RewardWrapper):
    def __init__(self, env, times=1, plus=0):
        super().__init__(env)
        self.reward = lambda reward: times * reward + plus


def broken(env):
    return 1 / 0
"""
# Every step then costs 1, and five are too few to reach the goal.
FIVE_STEPS = "--env cliff --max-episode-steps 5 --wrapper ClipReward:min_reward=-1"


@pytest.fixture(autouse=True)
def module(cli, monkeypatch):
    monkeypatch.setattr(Struct, "_compiles", False)
    Path("my_wrappers.py").write_text(MODULE)
    yield
    sys.modules.pop("my_wrappers", None)


def test_wrappers_apply_in_order_and_come_back_with_the_run(cli):
    train = (
        f"train {FIVE_STEPS} --wrapper my_wrappers:Paid:times=2 --wrapper my_wrappers:Paid:plus=1"
    )
    again = "--wrapper my_wrappers:Paid"
    assert cli(train, "--steps", 40, "--out", "whole", "--json").json["mean_return"] == -5
    assert cli(train, "--steps", 17, "--out", "run").status == 0
    assert cli(f"train --resume run --steps 40 {again}").status == 0
    assert same(rlsuite.load("run").state_dict(), rlsuite.load("whole").state_dict())
    assert cli(f"eval run --episodes 2 --json {again}").json["mean_return"] == -5
    changed = cli(f"train --config run/config.toml --json {again}:times=3")
    assert changed.json["mean_return"] == 5 * (-3 + 1)
    assert "other wrappers or settings" in cli(f"eval run {again}:times=3").error
    assert "other wrappers" in cli(f"eval run {again} --wrapper FlattenObservation").error


def test_a_file_never_imports_its_wrapper(cli):
    assert cli(f"train {FIVE_STEPS} --wrapper my_wrappers:Paid --steps 5 --out run").status == 0
    del sys.modules["my_wrappers"]
    Path("imported").unlink()
    for command in (
        "eval run",
        "eval run --env cliff --wrapper ClipReward",
        "watch run --record a.gif",
        "distill run",
        "collect run --out a.csv",
        "train --resume run",
        "train --config run/config.toml --env cliff --agent q",
    ):
        assert "name it again with --wrapper" in cli(command).error
    assert "--trust" in cli("run run/config.toml").error
    with pytest.raises(rlsuite.RlsuiteError, match="env="):
        rlsuite.resume("run")
    assert not Path("imported").exists()
    Path("video.toml").write_text('wrappers = [{name="RecordVideo", settings={video_folder="v"}}]')
    assert "writes files" in cli("train --config video.toml").error


def test_gymnasiums_wrappers_need_no_naming_and_a_world_file_is_kept(cli):
    Path("lake.txt").write_text("SF\nFG\n")
    shaped = "--wrapper ReshapeObservation:shape=(2,2)"
    command = f"train --env lake.txt --wrapper FlattenObservation {shaped} --steps 9 --out run"
    assert cli(command).status == 0
    Path("lake.txt").unlink()
    assert rlsuite.resume("run", steps=12).agent.observation_space.shape == (2, 2)
    assert cli("eval run --episodes 1 --json").json["policy_loss"] >= 0


@pytest.mark.usefixtures("unrendered")
def test_other_commands_wrap_too(cli):
    compared = cli(
        f"compare {FIVE_STEPS} --agents q --seeds 2 --episodes 2 --points 1 --rank-by return --json"
    ).json
    assert compared["summary"][0]["score"] == -5
    paid = "--env bandit --wrapper my_wrappers:Paid:times=0,plus=7"
    assert cli(f"solve {paid} --steps 20 --out solved --json").json["start_value"] == 7
    assert cli(f"collect {paid} --steps 90 --out steps.csv").status == 0
    assert cli(f"fit steps.csv --agent q {paid} --out fitted").status == 0
    assert rlsuite.load("fitted").values[0] == 7
    for run in "solved", "fitted":
        played = cli(f"eval {run} --episodes 1 --wrapper my_wrappers:Paid --json")
        assert played.json["mean_return"] == 7


@pytest.mark.parametrize(
    ("wrapper", "message"),
    [
        ("FlattenObs", "did you mean 'FlattenObservation'"),
        ("FrameStackObservation", "FrameStackObservation:stack_size=VALUE"),
        ("FrameStackObservation:size=2", "did you mean 'stack_size'"),
        ("ClipReward:min_reward=None", "numbers, text or lists"),
        ("ClipAction", "cannot apply ClipAction"),
        ("no_such_module:Wrapper", "No module named"),
        ("my_wrappers.py:Paid", "module:Class"),
        ("my_wrappers:broken", "my_wrappers.py, line 15"),
        ("copy:copy:y=1", "unknown setting 'y'"),
        ("pprint:pformat", "returned no Gymnasium environment"),
    ],
)
def test_a_bad_wrapper_gets_one_line(wrapper, message, cli):
    assert message in cli(f"train --wrapper {wrapper}").error
    assert not Path("runs").exists()
