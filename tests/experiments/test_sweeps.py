from pathlib import Path

import numpy as np
import pytest

import rlsuite
from rlsuite.plotting.style import Figure, usual_range
from tests.experiments.helpers import rows


@pytest.fixture
def panels(monkeypatch):
    """The axes of each figure, which is not rendered."""
    found = []

    def keep(figure, kind):
        found.extend(figure.axes if kind == "png" else [])
        return b""

    monkeypatch.setattr(Figure, "as_bytes", keep)
    return found


def lines(axes):
    return {line.get_label(): np.array(line.get_data()).tolist() for line in axes.lines}


def sweep(agents, envs="choice.csv", **more):
    small = {"seeds": 1, "episodes": 4, "points": 4, "plots": ["regret"], "out": "out"}
    return rlsuite.compare(agents, envs, **small | more)


def scripted(**grid):
    return {"name": "scripted.py", "label": "S", "grid": grid}


def test_a_second_setting_makes_lines_and_an_agent_without_the_first_a_level_one(panels):
    coin = {"name": "scripted.py", "label": "coin", "settings": {"at": 0}}
    result = sweep([scripted(action=[2, 0, 1], slip=[0, 1]), coin], against="action")
    (axes,) = panels
    assert lines(axes) == {
        "S slip=0": [[0, 1, 2], [0, 4, 2]],
        "S slip=1": [[0, 1, 2], [4, 4, 4]],
        "coin": [[0, 2], [0, 0]],
    }
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("action", "regret")
    assert len(result.pairs) == 6


def test_all_points_can_be_scored_and_the_folder_draws_the_same_again(panels, cli):
    sweep(scripted(action=[0, 1, 2]), against="action", scored="all", y_range=[0, 2])
    assert cli("run out/experiment.toml --trust scripted.py").status == 0
    for axes in panels:
        assert lines(axes) == {"S": [[0, 1, 2], [0, (1 + 2 + 3 + 4) / 4, 1.25]]}
        assert axes.get_ylim() == (0, 2)
    assert [row["regret"] for row in rows("out/summary.csv")] == ["0.0", "1.25", "2.5"]


def test_planners_against_the_discount_and_the_size_of_the_world(panels, cli):
    Path("loop.csv").write_text("state,action,next_state,probability,reward\n0,0,0,1,1\n")
    assert cli("compare --agents pi,lp --env loop.csv --sweep gamma=0.5,0.99,0.999").status == 0
    value, iterations, _ = panels
    assert lines(value)["lp"][1] == pytest.approx([2, 100, 1000])
    assert [tick.get_text() for tick in value.get_xticklabels()] == ["0.5", "0.99", "0.999"]
    assert lines(iterations)["pi"][1] == [1, 1, 1]
    assert cli("compare --agents pi --env deep-sea --env-sweep size=2,6,20 --gamma 1").status == 0
    assert lines(panels[3])["pi"] == [[2, 6, 20], pytest.approx([0.99] * 3)]
    assert (panels[3].get_title(), panels[3].get_xscale()) == ("deep-sea", "log")


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ([1, 2, 3, 4, 5, 6, 7, 1e9], (1, 7)),
        ([-1e9, 2, 3, 4, 5, 6, 1e4, 1e9, np.inf, np.nan], (2, 6)),
        ([1, 2, 4, 8, 16, 32, 64, 128], (1, 128)),
        ([0, 0, 0, 0, 0, 0, 0, 1], (0, 1)),
    ],
)
def test_outliers_are_few_and_far(numbers, expected):
    assert usual_range(numbers, 0.25) == expected


def test_one_outlier_does_not_flatten_a_plot(panels):
    worlds = {"name": "grid4x3", "grid": {"step_reward": [-0.01, -0.02, -0.03, -0.04, -1e6]}}
    sweep("pi", worlds, against="step_reward", plots=["policy_value"])
    low, high = panels[0].get_ylim()
    assert 0.5 < low < 0.705 < 0.9 < high < 1.1


def test_the_planners_plots_can_be_asked_for_alone(panels):
    sweep("pi", plots=["convergence", "deltas"])
    assert [axes.get_ylabel() for axes in panels] == ["value error", "largest change of a value"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"against": "acton"}, "did you mean 'action'"),
        ({"plots": ["seconds"]}, "seconds is plotted against a setting"),
        ({"y_range": [1, 0]}, "its low end and its high end"),
    ],
)
def test_mistakes(keys, message):
    with pytest.raises(rlsuite.RlsuiteError, match=message):
        sweep(scripted(action=[0, 1]), **keys)
