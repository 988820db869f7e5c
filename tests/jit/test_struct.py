import copy
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.jit import Struct, compiled, rule


class Scale(Struct):
    def __init__(self):
        self.factor = 2.0

    @rule
    def times(self, x):
        return self.factor * x


class Tally(Struct):
    def __init__(self):
        self.sums, self.calls, self.odd = np.zeros((2, 3)), 0, False
        self.rng, self.scale = np.random.default_rng(5), Scale()

    @rule
    def add(self, row):
        self.sums[row, 1] += self.scale.times(self.rng.random())
        self.calls += 1
        self.odd = not self.odd


def test_python_and_compiled_code_share_fields_and_one_random_stream():
    tally = Tally()
    add = compiled(tally.add, 0)
    add(0)
    tally.add(0)
    tally.scale.factor = 10
    add(1)
    first, second, third = np.random.default_rng(5).random(3)
    assert tally.sums.tolist() == [[0, 2 * first + 2 * second, 0], [0, 10 * third, 0]]
    assert (tally.calls, tally.odd) == (3, True)


def test_compiled_code_checks_bounds_and_follows_a_replaced_array():
    tally = Tally()
    add = compiled(tally.add, 0)
    with pytest.raises(IndexError):
        add(2)
    tally.sums = np.zeros((3, 3))
    add(2)
    assert tally.sums[2, 1] > 0


@pytest.mark.parametrize("value", [np.zeros(3), np.zeros((2, 3), np.float32), None, 1.0])
def test_a_field_keeps_its_type(value):
    with pytest.raises(TypeError, match="must keep the type"):
        Tally().sums = value


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copied_agent_learns_apart_from_the_original(grid, duplicate):
    agent = rlsuite.make_agent("q", grid, seed=0)
    agent.observe(0, 0, 1.0, 1, True, False)
    twin = duplicate(agent)
    twin.observe(2, 0, 3.0, 1, True, False)
    assert (agent.q_values.sum(), agent.steps) == (1, 1)
    assert (twin.q_values.sum(), twin.steps) == (4, 2)


def test_a_rule_that_cannot_compile_is_named_in_one_line():
    class Wrong(Tally):
        @rule
        def add(self, row):
            self.calls += self.missing

    with pytest.raises(RlsuiteError, match=r"Wrong \(File .*line \d+\).*'missing'[^\n]*$"):
        compiled(Wrong().add, 0)


_PROBE = """
import gymnasium as gym, logging, rlsuite
logging.basicConfig(level=logging.INFO)
print(rlsuite.agents.RandomAgent(gym.spaces.Discrete(1), gym.spaces.Discrete(9), seed=0).act(0))
"""


def test_the_cache_is_used_notices_edits_to_other_files_and_may_be_unwritable(tmp_path):
    package = tmp_path / "rlsuite"
    shutil.copytree(Path(rlsuite.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    clean = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}

    def probe(**env):
        command = [sys.executable, "-c", _PROBE]
        done = subprocess.run(
            command, cwd=tmp_path, env=clean | env, capture_output=True, text=True
        )
        return int(done.stdout), "Compiling" in done.stderr

    action, compiled_first = probe()
    assert compiled_first
    assert probe() == (action, False)

    helper = package / "agents" / "parts" / "choosing.py"
    helper.write_text(helper.read_text().replace("return int(chosen)", "return int(chosen) + 100"))
    assert probe() == (action + 100, True)

    # A file in a folder's place blocks even root.
    shutil.rmtree(package / "agents/tabular/__pycache__")
    (package / "agents/tabular/__pycache__").touch()
    assert probe(HOME=str(helper), XDG_CACHE_HOME=str(helper)) == (action + 100, True)
