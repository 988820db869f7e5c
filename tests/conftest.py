import gc
import json
import os
import signal
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import hypothesis
import pytest

import rlsuite
from rlsuite.agents.approximate import ApproximateAgent
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.cli import main
from rlsuite.jit import Struct
from rlsuite.runs.engines.compiled import Masked

os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each child process would parse all of rlsuite
# This compiles a little sooner. Numba's cache does not record the level.
_LEVEL = os.environ.setdefault("NUMBA_OPT", "1")
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(__file__).parents[1] / ".numba_cache" / _LEVEL))
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for the workers, which already fill the cores

gc.set_threshold(100_000, 50, 100)  # Numba keeps so many objects that each collection is slow
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("seeded")


# These start first. While one worker compiles every agent, the other has few but long tests.
_FIRST = (
    *("test_contract.py", "test_cache.py", "test_disguised_logs.py", "test_display.py"),
    *("test_working_folder.py", "test_workers.py", "test_course.py"),
)


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would leave a few long tests until last


def pytest_collection_modifyitems(items):
    """Then files with many tests, so that those at the end are short and no worker idles."""
    sizes = Counter(item.path for item in items)
    first = {name: place for place, name in enumerate(_FIRST)}
    items.sort(key=lambda item: (first.get(item.path.name, len(first)), -sizes[item.path]))


@pytest.fixture(autouse=True, scope="module")
def _old_objects_set_aside():
    """Or each `from_function` would look for generators among the millions that Numba keeps."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _no_waiting_for_the_disk():
    """No test outlives a power cut, which is all that `fsync` is for."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)  # which also refuses a closed file
        yield


@pytest.fixture
def grid():
    return rlsuite.make_env("grid4x3")


@pytest.fixture
def plain_python(monkeypatch):
    """Every agent on features is `uncompiled`, even one that is loaded or made by a command."""
    monkeypatch.setattr(ApproximateAgent, "_compiles", False, raising=False)


@pytest.fixture
def nothing_compiles(monkeypatch):
    """For a short run whose agent and world no other test would compile."""
    monkeypatch.setattr(Struct, "_compiles", False)


@pytest.fixture
def any_width(monkeypatch):
    """Worlds share their compiled code, whatever their number of actions."""
    for cls in TabularAgent, Masked:
        monkeypatch.setattr(cls, "widest_unrolled", 0)


@pytest.fixture
def unrendered(monkeypatch):
    """Figures are made, but their files are empty."""
    monkeypatch.setattr("rlsuite.plotting.style.Figure.as_bytes", lambda figure, kind: b"")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def error(self):
        """The one line that a refused command prints."""
        notes = ("Training on", "Compiling")
        lines = [line for line in self.err.splitlines() if not line.startswith(notes)]
        assert self.status != 0
        assert (self.out, len(lines)) == ("", 1), self.err
        return lines[0]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder. The first argument is split at spaces."""
    monkeypatch.chdir(tmp_path)

    def run(words, *more):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([*words.split(), *map(str, more)])
        return Result(stop.value.code, *capsys.readouterr())

    return run
