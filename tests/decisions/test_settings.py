"""The keyword arguments of a world's functions are its settings."""

import runpy
from pathlib import Path

import pytest

import rlsuite
from rlsuite import MDP, RlsuiteError

WALK = """
gamma = 0.5
def start(rng, first=(0, 0)): return first
def actions(place, *, length=2): return ["go"] if place[0] < length else []
def step(place, action, rng, pay=1, *, doubled=False, length=2):
    return (place[0] + 1, place[1]), pay * (1 + doubled) * length, False
"""


@pytest.fixture
def walk(cli):
    Path("walk.py").write_text(WALK)
    return lambda **settings: rlsuite.solve(MDP.from_env(rlsuite.make_env("walk.py", **settings)))


@pytest.mark.parametrize(
    ("demand", "value"), [(3, -293.049501), (5, -420.395022), (6, -480.725986)]
)
def test_the_shop_at_another_demand(cli, shop_file, demand, value):
    found = cli(f"solve --env shop.py --env-set mean_demand={demand} --json").json
    assert found["start_value"] == pytest.approx(value, abs=1e-5)


def test_each_function_gets_those_that_it_takes(walk):
    assert walk().start_value == pytest.approx(2 + 1)
    assert walk(length=3).start_value == pytest.approx(3 + 1.5 + 0.75)
    assert walk(pay=0.25, doubled=True, gamma=1).start_value == pytest.approx(2)
    assert walk(first=[1, 7]).model.states == ((1, 7), (2, 7))
    assert walk(pay=2).model.state_parts == ("place",)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"lenght": 3}, "did you mean 'length'"),
        ({"pay": "lots"}, "pay is 'lots'; it must be a number"),
        ({"doubled": "no"}, "true or false"),
        ({"length": [1]}, r"walk.py, line 4: actions, for state \(0, 0\)"),
    ],
)
def test_a_wrong_setting_is_named(walk, settings, said):
    with pytest.raises(RlsuiteError, match=said):
        walk(**settings)


def test_a_state_of_the_file_as_it_is_imported_is_known(cli):
    Path("lamp.py").write_text(
        "import enum\nLamp = enum.Enum('Lamp', 'OFF ON')\n"
        "start, actions = (Lamp.OFF, 0), ['wait', 'flip']\n"
        "def step(s, a, rng): return (Lamp.ON, 0), a == 'flip', True\n"
    )
    solution = rlsuite.solve(MDP.from_env(rlsuite.make_env("lamp.py")))
    assert solution.predict(runpy.run_path("lamp.py")["start"]) == "flip"


def test_list_shows_them(cli, walk):
    (world,) = cli("list walk.py --json").json["envs"]
    rows = {row["name"]: (row["default"], row["help"]) for row in world["settings"]}
    assert rows["length"] == (2, "an argument of step and actions")
    assert (rows["first"][0], rows["gamma"][0]) == ("(0, 0)", 0.5)


def test_a_run_keeps_the_table_for_its_own_settings(cli, walk):
    Path("walk.toml").write_text('env = "walk.py"\nepisodes = 5\n[env_settings]\nlength = 3\n')
    assert (
        cli("train --config walk.toml --env walk.py --out run --json").json["optimal_value"] == 5.25
    )
    Path("walk.py").unlink()
    assert cli("eval run --json").json["optimal_value"] == 5.25
    assert cli("train --resume run --episodes 9 --json").json["episodes"] == 9
    refused = cli("train --config run/config.toml --env-set length=4").error
    assert "built with length = 3" in refused


@pytest.mark.usefixtures("unrendered")
def test_compare_sweeps_one_and_reports_the_metrics(cli, shop_file):
    command = "compare --agents vi,random --env shop.py --env-sweep mean_demand=4,5 --seeds 2"
    summary = cli(command, "--steps", 10, "--out", "out", "--json").json["summary"]
    planned = [row for row in summary if row["agent"] == "vi"]
    assert [row["policy_value"] for row in planned] == pytest.approx([-358.015185, -420.395022])
    assert planned[0]["metric_lost"] == pytest.approx(5.519883)
    assert "metric_orders" in Path("out/summary.csv").read_text()
    assert "5.52" in Path("out/report.html").read_text("utf-8")
    assert "5.52" in cli("run out/experiment.toml --out again").out
