from pathlib import Path

import numpy as np
import pytest

import rlsuite
from rlsuite.plotting.ranges import log_threshold
from rlsuite.plotting.style import Figure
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
    axes, curves = panels
    assert lines(curves)["S action=1, slip=0"] == [[1, 2, 3, 4], [1, 2, 3, 4]]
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
    for axes in panels[::2]:
        assert lines(axes) == {"S": [[0, 1, 2], [0, (1 + 2 + 3 + 4) / 4, 1.25]]}
        assert axes.get_ylim() == (0, 2)
    assert [row["regret"] for row in rows("out/summary.csv")] == ["0.0", "1.25", "2.5"]


def test_planners_against_the_discount_and_the_size_of_the_world(panels, cli):
    Path("loop.csv").write_text("state,action,next_state,probability,reward\n0,0,0,1,1\n")
    assert cli("compare --agents pi,lp --env loop.csv --sweep gamma=0.5,0.99,0.999").status == 0
    value, _, iterations, *_ = panels
    assert lines(value)["lp"][1] == pytest.approx([2, 100, 1000])
    assert [tick.get_text() for tick in value.get_xticklabels()] == ["0.5", "0.99", "0.999"]
    assert lines(iterations)["pi"][1] == [1, 1, 1]
    panels.clear()
    assert cli("compare --agents pi --env deep-sea --env-sweep size=2,6,20 --gamma 1").status == 0
    assert lines(panels[0])["pi"] == [[2, 6, 20], pytest.approx([0.99] * 3)]
    assert (panels[0].get_title(), panels[0].get_xscale()) == ("deep-sea", "log")


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ([2, 3, 4, 5, 6, 7, 1e9], 1),
        ([-1e9, -0.03, 0, 0.04, np.inf, np.nan], 0.01),
        ([0, 1e-16, 1e-16, 1, 2, 3], None),  # rounding is no range
        ([*range(1000)], None),
        ([0, 0, np.nan], None),
    ],
)
def test_a_scale_is_logarithmic_where_many_points_would_be_lost(numbers, expected):
    assert log_threshold(numbers) == expected


def test_an_outlier_stays_on_a_plot_and_does_not_flatten_it(panels):
    worlds = {"name": "grid4x3", "grid": {"step_reward": [-0.01, -0.02, -0.03, -0.04, -1e6]}}
    sweep("pi", worlds, against="step_reward", plots=["policy_value"])
    (low, high), values = panels[0].get_ylim(), lines(panels[0])["pi"][1]
    assert low < min(values) < -1e6 < 0.9 < max(values) < high
    assert panels[0].get_yscale() == "symlog"


def test_categories_are_not_joined(panels):
    sweep(
        {"name": "pi", "grid": {"first_policy": ["up", "right"]}},
        "grid4x3",
        against="first_policy",
        plots=["iterations"],
    )
    assert [line.get_linestyle() for line in panels[0].lines] == ["None"]


def test_a_crowded_sweep_has_a_panel_of_learning_curves_for_each_line(panels):
    sweep(scripted(action=[0, 1, 2], at=[0, 1, 2]), against="action")
    assert [axes.get_title() for axes in panels[1:]] == [f"choice.csv: S at={k}" for k in range(3)]
    assert [*lines(panels[1])][:3] == ["action=0", "action=1", "action=2"]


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
