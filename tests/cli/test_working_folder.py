"""Only a module that the user names, or that their own code imports, comes from their folder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import rlsuite

# Libraries that rlsuite uses try to import each of these.
STRAYS = "coverage", "colorama", "lz4", "cffi", "psutil", "chardet", "optional_thing"
PLAIN = Path(__file__).parents[2] / "agents" / "plain_q.py"


def launch(*arguments):
    """With the working folder on the path only if Python itself puts it there."""
    env = os.environ | {"PYTHONPATH": str(Path(rlsuite.__file__).parents[1])}
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def sent(cli):
    for name in STRAYS:
        Path(f"{name}.py").write_text(f"open('{name}.ran', 'w').close()")
    Path("lake_map.py").write_text("ROWS = ['SG']")
    Path("lake_class.py").write_text(
        "from gymnasium.envs.toy_text import FrozenLakeEnv\n"
        "def make():\n    import lake_map\n    return FrozenLakeEnv(desc=lake_map.ROWS)\n"
    )
    Path("lake.py").write_text("import gymnasium\ngymnasium.register('Lake-v0', 'lake_class:make')")
    Path("beside.py").touch()
    Path("mine.py").write_text(PLAIN.read_text("utf-8") + "import beside", "utf-8")
    yield
    assert [file.name for file in Path().glob("*.ran")] == []


def test_opening_a_run_runs_nothing_that_lies_in_it(sent, cli):
    assert cli("train --episodes 5 --out run").status == 0
    for file in Path("run").iterdir():
        file.rename(file.name)
    assert "mean return" in launch("-m", "rlsuite", "eval", ".", "--episodes", "1")


def test_named_code_finds_what_it_imports_in_every_worker_and_exposes_nothing_else(sent):
    command = "compare --agents mine.py --env lake:Lake-v0 --seeds 2 --episodes 5 --workers 2"
    script = "from rlsuite.cli import main; main()"
    assert "failed" not in launch("-P", "-c", script, *command.split())


def test_an_id_registered_in_a_script_is_known_to_its_workers(cli, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    Path("lake.txt").write_text("SG\n")
    Path("script.py").write_text(
        "import gymnasium as gym, rlsuite\n"
        "from gymnasium.envs.toy_text import FrozenLakeEnv\n"
        "class Lake(FrozenLakeEnv): pass\n"
        "gym.register('Class-v0', Lake, max_episode_steps=9)\n"
        "gym.register('Named-v0', '__main__:Lake', max_episode_steps=9)\n"
        "rlsuite.register('File-v0', 'lake.txt')\n"
        "ids = ['Class-v0', 'Named-v0', 'File-v0']\n"
        "found = rlsuite.compare('random', ids, seeds=2, episodes=3, workers=2, plots=[])\n"
        "print(found.failures, len(found.summary))"
    )
    assert launch("script.py") == "[] 3\n"
