"""Whatever happens to the files, a process runs the code that it imported."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import rlsuite

PROBE = """
import gymnasium as gym, logging, pathlib, rlsuite
logging.basicConfig(level=logging.INFO)
agent = rlsuite.agents.RandomAgent(gym.spaces.Discrete(1), gym.spaces.Discrete(9), seed=0)
{}
print(agent.act(0))
"""
PATCH = "type(agent).choose = rlsuite.agents.rule(lambda self, s: 50)"
EDIT = """
file = pathlib.Path("rlsuite/agents/parts/choosing.py")
file.write_text(file.read_text("utf-8").replace("int(chosen)", "int(chosen) + 100"), "utf-8")
"""


def test_the_cache_is_used_and_outlasts_patches_edits_damage_and_being_unwritable(tmp_path):
    package = tmp_path / "rlsuite"
    shutil.copytree(Path(rlsuite.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    clean = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}

    def probe(meddling="", **env):
        command = [sys.executable, "-c", PROBE.format(meddling)]
        done = subprocess.run(
            command, cwd=tmp_path, env=clean | env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return int(done.stdout), "Compiling" in done.stderr

    assert probe(PATCH) == (50, True)
    action, compiled_first = probe(EDIT)
    assert (action < 9, compiled_first) == (True, True)
    assert probe() == (action + 100, True)
    assert probe(PATCH) == (50, True)

    for file in package.rglob("*.nb[ic]"):
        file.write_bytes(file.read_bytes()[:40])
    assert probe() == (action + 100, True)
    assert probe(NUMBA_CPU_NAME="generic") == (action + 100, True)  # another kind of processor
    assert probe() == (action + 100, False)
    assert probe(NUMBA_CPU_NAME="generic") == (action + 100, False)

    # A file in a folder's place blocks even root.
    shutil.rmtree(folder := package / "agents" / "__pycache__")
    folder.touch()
    assert probe(HOME=str(folder), XDG_CACHE_HOME=str(folder)) == (action + 100, True)
