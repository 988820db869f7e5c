import os
import subprocess
import sys

import pygame
import pytest

from rlsuite.viewer import episodes
from rlsuite.viewer.window import Window


@pytest.fixture
def titles(monkeypatch):
    shown, show = [], Window.show
    monkeypatch.setattr(episodes, "_STEP_SECONDS", 0)
    monkeypatch.setattr(Window, "show", lambda *args: shown.append(args[2]) or show(*args))
    return shown


@pytest.mark.parametrize("env", ["grid4x3", "FrozenLake-v1"])
def test_render_shows_ever_later_episodes_and_changes_nothing(env, cli, titles):
    command = f"train --env {env} --episodes 100 --json"
    shown, plain = cli(command, "--render").json, cli(command).json
    assert (shown["steps"], shown["policy_value"]) == (plain["steps"], plain["policy_value"])
    firsts = [title for title in titles if title.endswith("step 1")]
    assert firsts == [f"rlsuite: episode {n}, step 1" for n in (1, 4, 16, 64, 100)]


def test_closing_the_window_keeps_the_run(cli, titles):
    pygame.display.init()
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    assert cli("train --episodes 100 --render --json").json["episodes"] == 100
    assert titles == []


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_render_with_no_display(tmp_path):
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
    env = {key: value for key, value in os.environ.items() if key not in screens}
    command = [sys.executable, "-m", "rlsuite", "train", "--render", "--out", tmp_path / "run"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "needs a display" in done.stderr
    assert not (tmp_path / "run").exists()
