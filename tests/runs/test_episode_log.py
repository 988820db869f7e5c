"""A run resumes from `episodes.csv` as it wrote it, and leaves an edited one alone."""

import re

import pytest

import rlsuite
from tests.helpers import same, trained


@pytest.fixture
def log(grid, tmp_path):
    agent = rlsuite.make_agent("q", grid, seed=0)
    rlsuite.train(agent, grid, episodes=5, seed=0, eval_every=2, out=tmp_path)
    return tmp_path / "episodes.csv"


@pytest.mark.parametrize("tail", ["", "\n", "6,0.5,3,1.0,1.0,inf\n7,-1e-0", "6,0.\0\0\0"])
def test_rows_after_the_checkpoint_are_earned_again(log, tail, grid):
    log.write_text(log.read_text() + tail)
    resumed = rlsuite.resume(log.parent, episodes=9)
    assert same(resumed.returns, trained("q", grid, episodes=9).returns)
    assert resumed.evaluations["episode"].tolist() == [2, 4, 6, 8]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (",", ";", "line 1: its columns are not episode,return,length,policy_loss"),
        (r"(?m)(?<=.)$", ",mine", "line 1: its columns are not"),
        (r"(?s).+", "", "line 1: its columns are not"),
        (r"(?m)^3,.*", r"\g<0>,good", "line 4: this is not the row of episode 3"),
        (r"(?m)^(2,.*\n)(3,.*\n)", r"\2\1", "line 3: this is not the row of episode 2"),
        (r"(?m)^3,[^,]*", "3,01. Jan", "line 4: this is not the row of episode 3"),
        (r"\Z", "my own note", "line 7: this is not the row of episode 6"),
        (r"(?m)^5,.*\n", "", "episode 5 is missing"),
        (r"(?m)^(\d,-?\d+)\.\d+", r"\1", "returns were rounded or changed"),
    ],
)
def test_an_edited_log_is_refused_and_nothing_is_lost(log, old, new, cause, cli):
    log.write_text(re.sub(old, new, log.read_text()))
    before = {file: file.read_bytes() for file in log.parent.iterdir()}
    assert cause in cli("train --resume . --episodes 9").error
    assert {file: file.read_bytes() for file in log.parent.iterdir()} == before
    assert rlsuite.load(log.parent).episodes == 5
