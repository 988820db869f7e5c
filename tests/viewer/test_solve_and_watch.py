from pathlib import Path

import pytest
from PIL import Image

from rlsuite.planning.planners import PLANNERS
from rlsuite.viewer.graph import short_name
from rlsuite.viewer.solve import METHODS


def test_solve_steps_through_the_textbook_sweeps(cli, as_user):
    def script(user):
        for _ in range(2):
            yield from user.press("right")
        yield from user.until(lambda: user.figure("iteration") == "2")
        # Beside the +1 exit: −0.04 + 0.8 × 1 + 0.2 × −0.04
        assert user.scene.tables.values[2] == pytest.approx(0.752)
        assert user.scene.tables.q[2].max() == pytest.approx(0.752)
        assert user.scene.caption.numbers == "largest change: V([0, 2]) from −0.04 to 0.752"
        yield from user.press("return")
        yield from user.until(lambda: user.scene.status == "paused")
        assert user.figure("iteration") == "12"

    as_user(script)
    shown, plain = (cli(f"solve --horizon 50 --json {flag}").json for flag in ("--render", ""))
    assert shown["values"] == plain["values"]


@pytest.mark.parametrize("method", ["auto", *PLANNERS])
def test_each_planner_ends_on_the_optimum(method, cli, as_user):
    def script(user):
        yield from user.press("end")
        yield from user.until(lambda: user.scene.status.startswith("finished"))
        assert float(user.figure("value of the start")) == pytest.approx(0.705308, abs=1e-4)

    assert METHODS.keys() >= PLANNERS.keys()
    as_user(script)
    assert cli(f"solve --method {method} --render").status == 0


def test_a_long_solve_makes_a_short_recording(cli, tmp_path):
    assert cli("solve --env forest --horizon 2000 --record a.gif").status == 0
    with Image.open(tmp_path / "a.gif") as recording:
        assert 20 < recording.n_frames < 110


def test_watch_follows_the_saved_policy_and_changes_nothing(cli, as_user, tmp_path):
    cli("train --env cliff --episodes 500 --out run")
    saved = {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}

    def script(user):
        yield from user.press("right")
        yield from user.until(lambda: user.steps)
        assert user.scene.caption.heading == "s = [3, 0]     a = up     r = −1     s' = [2, 0]"
        assert user.figure("policy loss") == "0"
        yield from user.press("end")
        yield from user.until(lambda: user.scene.status.startswith("finished"))

    as_user(script)
    assert cli("watch run").out == "Episodes finished: 5; mean return -13.\n"
    assert cli("watch run --episodes 1 --record a.gif").status == 0
    with Image.open(tmp_path / "a.gif") as recording:
        assert recording.n_frames >= 13
    assert saved == {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}


def test_watch_shows_a_changing_world_as_the_run_left_it_and_stops_when_closed(cli, as_user):
    def script(user):
        yield from user.press("right")
        yield from user.until(lambda: user.steps)
        board = user.scene.board
        assert board.state_under(user.cell(3, 8)) is None
        assert board.state_under(user.cell(3, 0)) is not None

    cli("train --env blocking-maze --steps 1200 --out run")
    as_user(script)
    assert cli("watch run --episodes 10000000").status == 0


def test_a_world_from_a_file_is_titled_by_its_run(cli, as_user):
    def script(user):
        yield from user.until(lambda: user.scene)
        assert user.scene.title == "Q-learning · shop"

    lake = Path(__file__).parents[2] / "envs" / "lake.txt"
    assert cli("train --episodes 1 --out shop --env", lake).status == 0
    as_user(script)
    assert cli("watch shop").status == 0


def test_an_estimate_is_not_titled_as_the_learner_that_holds_its_policy(cli, as_user):
    def script(user):
        yield from user.until(lambda: user.scene)
        assert user.scene.title == "Policy of an estimate · grid4x3"

    assert cli("solve --env grid4x3 --steps 500 --out run").status == 0
    as_user(script)
    assert cli("watch run").status == 0


def test_a_node_shows_the_values_of_a_named_tuple():
    names = "S(wear=2, spare=1)", "stock=3", "at(home)"
    assert [*map(short_name, names)] == ["(2, 1)", "stock=3", "at(home)"]
