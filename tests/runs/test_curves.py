"""What a saved run records of its learning, and what `plot` draws from that."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import rlsuite
from rlsuite.plotting import run_curves
from rlsuite.plotting.style import Figure
from rlsuite.runs.folder import SavedRun
from tests.helpers import same

RELEASES = Path(__file__).parents[1] / "release"
# One step an episode, which pays 1. At α = 1/2, Q moves by 1/2, 1/4, 1/8, ...
ONE_STEP = "state,action,next_state,probability,reward,terminated\n0,0,1,1,1,true\n"


@pytest.fixture
def drawn(monkeypatch):
    """The lines of each panel, by its title. Nothing is rendered."""
    found = {}

    def keep(figure, kind):
        found.clear()
        found.update(
            {a.get_title(): [x.get_xydata().T.tolist() for x in a.lines] for a in figure.axes}
        )
        return b""

    monkeypatch.setattr(Figure, "as_bytes", keep)
    return found


@pytest.mark.usefixtures("nothing_compiles")
def test_the_change_in_q_is_drawn_and_goes_on_after_resuming(cli, drawn):
    Path("one.csv").write_text(ONE_STEP)
    assert (
        cli(
            "train --env one.csv --set alpha=0.5 --set initial_value=0 --episodes 3 --out run"
        ).status
        == 0
    )
    assert cli("train --resume run --episodes 5").status == 0
    assert cli("plot run --only curves").status == 0
    largest, mean = drawn["Change in Q since the point before"]
    assert largest == [[1, 2, 3, 4, 5], [1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32]]
    assert mean[1] == [change / 2 for change in largest[1]]  # the last state's row stays 0
    assert drawn["Return"] == [[[1, 2, 3, 4, 5], [1] * 5]]


def test_recording_changes_nothing_that_is_learned(grid, tmp_path):
    kept, bare = (
        rlsuite.train(rlsuite.make_agent("q", grid, seed=0), grid, steps=1000, seed=0, out=out)
        for out in (tmp_path / "run", None)
    )
    assert same(kept.agent.q, bare.agent.q)
    history, changes = SavedRun(tmp_path / "run").record()
    assert same(history.returns, bare.returns)
    assert np.array(changes.rows)[:, 1].tolist() == [*range(10, 1001, 10)]


def test_an_earlier_releases_run_has_its_policy_and_its_returns(cli, drawn):
    result = cli("plot", RELEASES / "format-1/runs/sarsa")
    assert (result.status, "was not recorded" in result.err) == (0, True)
    stored = np.loadtxt(
        RELEASES / "format-1/runs/sarsa/episodes.csv", delimiter=",", skiprows=1, usecols=1
    )
    assert drawn["Return"][0][1] == stored.tolist()
    assert "Policy and values" in drawn


def test_a_policy_or_curves_that_cannot_be_drawn_leave_the_other(cli, drawn):
    run = RELEASES / "format-1/runs/plain_q"  # a plug-in, which is not named again
    assert "Only the curves" in cli("plot", run).err
    assert "Return" in drawn
    assert "--agent" in cli("plot --only policy --force", run).error
    assert "did you mean 'curves'" in cli("plot --only curve --force", run).error
    (Path(shutil.copytree(RELEASES / "format-1/runs/sarsa", "bare")) / "episodes.csv").unlink()
    assert (cli("plot bare --force").status, "Return" in drawn) == (0, False)
    assert "drop --only" in cli("plot --env cliff --only curves --force").error


def test_changes_over_other_intervals_are_not_joined(cli):
    cli("train --steps 200 --out run")
    cli("train --resume run --steps 2000")
    rows = SavedRun(Path("run")).data["run"]["changes"]["rows"]
    assert rows[np.isnan(rows[:, 2]), 1].tolist() == [200]


def test_an_infinite_loss_is_marked_and_in_view():
    losses = np.array([np.inf, np.inf, 2, 1])
    panel = run_curves.Panel("Policy loss", "episode", np.array([1, 50, 99, 100]), {"": losses})
    (axes,) = run_curves.figure_of([panel], [], None).axes
    assert axes.collections[0].get_offsets()[:, 0].tolist() == [1, 50]
    assert axes.get_xlim()[0] < 1
