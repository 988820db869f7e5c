"""Commands run as a user runs them: on a real X server, and with no display at all."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

import rlsuite

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems have a display")

SCREENS = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER", "SDL_AUDIODRIVER")
HEADLESS = {key: value for key, value in os.environ.items() if key not in SCREENS}
PATHS = [str(Path(rlsuite.__file__).parents[1]), os.environ.get("PYTHONPATH")]
HEADLESS["PYTHONPATH"] = os.pathsep.join(filter(None, PATHS))
RLSUITE = [sys.executable, "-m", "rlsuite"]


def test_with_no_display_the_message_points_to_record_which_works(tmp_path):
    def run(*words):
        command = [*RLSUITE, "train", "--env", "CartPole-v1", "--agent", "random", *words]
        return subprocess.run(command, env=HEADLESS, cwd=tmp_path, capture_output=True, text=True)

    refused = run("--render")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "--record" in refused.stderr
    assert not any(tmp_path.iterdir())
    done = run("--record", "a.gif", "--steps", "5", "--engine", "gym", "--json")
    assert json.loads(done.stdout)["steps"] == 5
    assert done.stderr.endswith("Recorded a.gif\n")
    with Image.open(tmp_path / "a.gif") as recording:
        assert recording.n_frames > 4


@pytest.fixture
def x_server():
    """The environment for a client of a new server, which picks a free display itself."""
    for tool in "Xvfb", "xdotool":
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed, so no real window is tested")
    options = "-displayfd 1 -noreset -screen 0 1600x900x24 -nolisten tcp"
    command = ["Xvfb", *options.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield HEADLESS | {"DISPLAY": f":{int(server.stdout.readline())}"}
        finally:
            server.terminate()


def test_a_real_window_takes_keys_and_the_mouse_and_resizes(x_server, tmp_path):
    def xdotool(*words):
        command = ["xdotool", *words]
        return subprocess.check_output(command, env=x_server, text=True, timeout=30).strip()

    def screenshot(is_ready):
        """Keys are lost until the window has the focus, so ask until one is as expected."""
        for _ in range(300):
            xdotool("key", "c")
            time.sleep(0.2)
            for path in tmp_path.glob("*.png"):
                if path.read_bytes().endswith(b"IEND\xaeB`\x82"):
                    with Image.open(path) as picture:
                        if is_ready(picture):
                            return
                    path.unlink()
        pytest.fail("the window never showed it")

    command = [*RLSUITE, "train", "--episodes", "100000", "--render", "--json"]
    with subprocess.Popen(command, env=x_server, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            window = xdotool("search", "--sync", "--onlyvisible", "--pid", str(process.pid))
            xdotool("windowfocus", window, "mousemove", "--window", window, "5", "5")
            screenshot(lambda picture: picture.size == (1280, 720))
            xdotool("windowsize", window, "900", "600")
            screenshot(lambda picture: picture.size == (900, 600))
            xdotool("key", "h")
            screenshot(lambda picture: picture.getpixel((2, 2))[0] < 200)  # dimmed by the help
            xdotool("click", "1")
            screenshot(lambda picture: picture.getpixel((2, 2))[0] > 200)
            xdotool("key", "Escape")
            assert json.loads(process.communicate(timeout=60)[0])["episodes"] == 100_000
        finally:
            process.kill()
