import contextlib
import shutil
import sqlite3
import tomllib
from pathlib import Path

import pytest

from tests.experiments.helpers import HERE, rows

TUNE = (
    "tune --agent scripted.py:action=0 --env choice.csv --episodes 30 --seeds 2 --confirm-seeds 8 "
    "--rank-by total_return"
)
pytestmark = pytest.mark.usefixtures("no_plots")


def tried(folder):
    query = """SELECT param_value FROM trial_params JOIN trials USING (trial_id)
               WHERE state = 'COMPLETE' ORDER BY number"""
    with contextlib.closing(sqlite3.connect(Path(folder, "study.db"))) as study:
        return [value for (value,) in study.execute(query)]


def test_it_finds_confirms_and_writes_the_best_settings(cli):
    # Greedy Q-learning keeps its first action if values start low, and tries all if high.
    search = "--search initial_value=-5,5 --set epsilon=0 --rank-by total_return"
    flags = "--env choice.csv --episodes 100 --trials 6 --confirm-seeds 12 --out t --json"
    found = cli(f"tune --agent q {search} {flags}").json
    assert found["settings"] == {"initial_value": 5}
    confirmation = rows(Path(found["confirmation"]["out"], "results.csv"))
    assert {int(row["seed"]) for row in confirmation} == set(range(5, 17))
    assert {row["agent"] for row in confirmation} == {"tuned", "untuned"}
    assert tomllib.loads(Path("t/best.toml").read_text())["settings"] == {
        "epsilon": 0,
        "initial_value": 5,
    }
    Path("choice.csv").unlink()
    assert cli("train --config t/best.toml --json").json["policy_loss"] == 0


def test_a_stopped_search_continues_as_if_undisturbed(cli):
    command = f"{TUNE} --search slip=0..1 --set trouble=. --json --trials"
    whole = cli(command, 12, "--out", "whole").json
    assert whole["settings"] == {"slip": min(tried("whole"))}
    assert cli(command, 11, "--out", "a?b#c").status == 0
    Path("order").write_text("SIGINT")
    assert cli(command, 12, "--out", "a?b#c").status == 130
    assert cli(command, 12, "--out", "a?b#c").json["settings"] == whole["settings"]
    assert tried("a?b#c") == tried("whole")
    other = cli(f"{TUNE} --search slip=0..0.5 --set trouble=. --out whole")
    assert "holds a different search (it differs in search)" in other.error


def test_a_stored_search_continues(cli):
    shutil.copytree(HERE / "format-1" / "search", "old")
    before = tried("old")
    command = "tune --agent q --env grid4x3 --episodes 20 --seeds 1 --confirm-seeds 1"
    assert cli(command, "--trials", 3, "--out", "old", "--json").json["trials"] == 3
    assert (len(before), len(tried("old"))) == (4, 6)  # two settings a trial
    assert set(before) < set(tried("old"))


def test_a_stored_search_by_the_policys_return_goes_on_by_that(cli):
    command = "tune --agent scripted.py --env choice.csv --search slip=0..1 --episodes 2 --seeds 1"
    command += " --confirm-seeds 1 --out old --json --trials"
    assert cli(command, 1, "--rank-by", "eval_return").status == 0
    assert "differs in measure" in cli(command, 2).error
    with contextlib.closing(sqlite3.connect("old/study.db")) as study, study:
        older = "json_set(value_json, '$.format', 1)"
        study.execute(f"UPDATE study_user_attributes SET value_json = {older}")
    found = cli(command, 2).json
    assert (found["measure"], found["trials"], found["search_score"]) == ("eval_return", 2, 1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--search alpha=0.5", "no range or list"),
        ("--search alpha=0.9..0.1", "from low to high"),
        ("--search alpha=log:0..1", "above 0"),
        ("--search alpha=0.1..7", "alpha is 7"),
        ("--search alpah=0..1", "did you mean 'alpha'"),
        ("--search exploration=ucb,sofmax", "sofmax"),
        ("--confirm-seeds 0", "confirm-seeds"),
        ("--agent vi", "is a planner"),
        ("--agent scripted.py", "name the settings to search"),
    ],
)
def test_a_mistake_is_named_before_any_trial(cli, flags, message):
    assert message in cli(f"tune --env choice.csv {flags}").error
    assert not Path("runs").exists()
