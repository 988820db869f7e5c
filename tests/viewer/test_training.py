"""`train --render` and `train --record`."""

import _thread
import threading
import time

import gymnasium as gym
import numpy as np
import pygame
import pytest
from gymnasium.envs.toy_text import TaxiEnv
from PIL import Image

import rlsuite
from rlsuite import palette
from rlsuite.runs.engines.compiled import CompiledEngine
from rlsuite.viewer import gif, scales, window
from tests.helpers import TAXI, same


def learned(result):
    return rlsuite.load(result.json["run_dir"]).state_dict()


def meddle(user):
    yield from user.press("right", "right", "right")
    yield from user.until(lambda: user.steps == 3)
    for key in ("q", "e", "n", "w", "v", "return", "tab", "right"):
        yield from user.press(key)


@pytest.mark.parametrize(
    "options",
    [
        "--env grid4x3 --episodes 200",
        "--env blocking-maze --steps 1500 --env-set change_at=2",
        f"--env {TAXI} --steps 500",
        "--env CartPole-v1 --steps 300 --agent linear-q",
    ],
)
def test_watching_changes_nothing_and_closing_keeps_the_run(options, cli, as_user):
    plain = cli(f"train {options} --json")
    as_user(meddle)
    watched = cli(f"train {options} --json --render")
    assert watched.json["steps"] == plain.json["steps"]
    assert same(learned(watched), learned(plain))


def test_a_recording_changes_nothing_and_does_not_grow_with_the_run(cli, tmp_path):
    command = "train --episodes 30000 --json"
    assert same(learned(cli(command, "--record", "new/long.gif")), learned(cli(command)))
    with Image.open(tmp_path / "new/long.gif") as recording:
        assert 50 < recording.n_frames <= 200
        first = np.array(recording.convert("RGB"))
        recording.seek(recording.n_frames - 1)
        last = np.array(recording.convert("RGB"))
    # The +1 exit starts unvisited, and ends at the top of the scale.
    yellow = [(abs(f.astype(int) - (253, 231, 37)).sum(axis=2) < 12).sum() for f in (first, last)]
    assert yellow[0] < 1000 < 5000 < yellow[1]


def test_a_busy_recording_is_thinned_to_fit(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(gif, "MOST_BYTES", 50_000)
    assert cli("train --env cliff --steps 6 --record a.gif").status == 0
    assert (tmp_path / "a.gif").stat().st_size <= 50_000


@pytest.mark.parametrize(
    ("name", "cause"), [("old.gif", "exists"), ("a.mp4", ".gif"), ("old.gif/a.gif", "cannot write")]
)
def test_a_recording_that_cannot_be_kept_is_refused_first(name, cause, cli, tmp_path):
    (tmp_path / "old.gif").write_text("mine")
    assert cause in cli("train --record", name).error
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_pause_step_and_skip(cli, as_user):
    def script(user):
        yield from user.press("space")
        yield from user.wait(10)
        assert (user.steps, user.scene.status) == (0, "paused")
        yield from user.press("right")
        yield from user.until(lambda: user.steps)
        yield from user.wait(10)
        assert user.steps == 1
        assert user.scene.caption.heading.startswith("s = [2, 0]")
        assert user.scene.caption.numbers == "0 + 0.5 × [−0.04 + 1 × 0 − 0] = −0.02"
        assert (user.figure("α"), user.figure("ε")) == ("0.5", "0.3")
        for key, episode in ("return", "2"), ("tab", "102"):
            yield from user.press(key)
            yield from user.until(lambda: user.scene.caption.numbers)
            yield from user.wait(10)
            assert (user.figure("episode"), user.scene.status) == (episode, "paused")
        yield from user.press("end")
        yield from user.until(lambda: user.scene.status.startswith("finished"))
        assert user.scene.curve.count == 1000

    user = as_user(script)
    result = cli("train --episodes 1000 --set alpha=0.5 --set epsilon=0.3 --render --json").json
    assert float(user.figure("policy loss")) == pytest.approx(result["policy_loss"], rel=0.01)


def test_speed_runs_from_one_step_a_second_to_full_and_ctrl_c_saves(cli, as_user):
    def script(user):
        yield from user.press(*["down"] * 20)
        assert user.scene.status == "1 step a second"
        yield from user.press(*["up"] * 8)
        assert user.scene.status == "1,000 steps a second"
        started, before = time.monotonic(), user.steps
        yield from user.until(lambda: user.steps > before + 200)
        assert user.steps - before <= 1000 * (time.monotonic() - started) + 400
        yield from user.press(*["up"] * 20)
        assert user.scene.status == "full speed"
        yield from user.press("space")
        yield from user.until(lambda: user.scene.caption.numbers)
        assert user.scene.status == "paused"
        _thread.interrupt_main()

    user = as_user(script)
    result = cli(f"train --env four-rooms --steps {10**12} --render --out run")
    assert (result.status, "--resume run" in result.err) == (130, True)
    assert rlsuite.load("run").steps == user.steps


def test_layers_buttons_help_and_screenshots(cli, as_user, tmp_path):
    (tmp_path / "rlsuite.png").write_text("mine")

    def script(user):
        yield from user.press("end")
        yield from user.until(lambda: user.scene.status.startswith("finished"))
        x, y = user.cell(0, 3)
        seen = {}
        for key in "vqnew":
            yield from user.press(key)
            seen[key] = user.screen.surface.get_at((x, y - 55))[:3]
        assert seen["v"] == seen["q"] == scales.colours("value")[scales.LEVELS - 1]
        assert seen["n"] in scales.colours("count")[100 : scales.LEVELS]
        assert min(seen["e"]) > 250  # the exit's value is exact
        assert seen["w"] == palette.GOOD

        arrow = user.cell(0, 1)
        assert max(user.screen.surface.get_at(arrow)[:3]) < 50
        button = next(box for box, key in user.screen.buttons if key == pygame.K_p)
        yield from user.drag(button.center)
        assert min(user.screen.surface.get_at(arrow)[:3]) == 255

        yield from user.press("h")
        assert user.screen.view.shows_help
        yield from user.press("escape")
        user.post(pygame.VIDEORESIZE, size=(700, 500))
        yield from user.wait()
        yield from user.press("c")

    as_user(script)
    assert cli("train --episodes 2000 --render").status == 0
    assert (tmp_path / "rlsuite.png").read_text() == "mine"
    with Image.open(tmp_path / "rlsuite-2.png") as picture:
        assert picture.size == (700, 500)


def test_zoom_keeps_the_cell_under_the_mouse_and_drag_pans(cli, as_user):
    def script(user):
        yield from user.press("space")
        board, at = user.scene.board, user.cell(40, 60)
        user.post(pygame.MOUSEMOTION, pos=at, rel=(0, 0), buttons=(0, 0, 0))
        user.post(pygame.MOUSEWHEEL, y=9)
        yield from user.wait()
        size = int(user.camera.size)
        assert size > 30
        assert board.cell_under(at) == (40, 60)
        yield from user.drag(at, (at[0] + 3 * size, at[1] - 2 * size))
        assert board.cell_under(at) == (42, 57)
        yield from user.press("f")
        assert board.viewport.box.collidepoint(user.cell(0, 0))
        yield from user.press("a")
        assert board.cell_under(at) == (40, 60)

    as_user(script)
    assert cli("train --env maze --env-set size=100 --steps 10 --render").status == 0


def test_the_agent_glides_between_cells(cli, as_user, monkeypatch):
    monkeypatch.setattr("rlsuite.viewer.controls.Playback.progress", 0.5)

    def script(user):
        while not (move := user.scene.move) or move.s == move.s_next:
            yield from user.press("right")
        ends = [user.cell(*user.scene.board.grid_map.positions[s]) for s in (move.s, move.s_next)]
        halfway = np.mean(ends, axis=0).astype(int) + 10
        assert user.screen.surface.get_at(halfway.tolist())[:3] == palette.AGENT
        assert user.screen.surface.get_at(ends[1])[:3] != palette.AGENT

    as_user(script)
    assert cli("train --episodes 5 --render").status == 0


@pytest.mark.parametrize("env", ["grid4x3", "river-swim", "CartPole-v1"])
def test_a_plug_in_with_no_tables_is_watchable(env, cli, as_user, tmp_path):
    (tmp_path / "first.py").write_text(
        "class First:\n"
        "    def __init__(self, observation_space, action_space, *, seed): pass\n"
        "    def act(self, obs): return 0\n"
        "    def observe(self, *step): pass\n"
    )

    def script(user):
        yield from user.press("right", "q")
        yield from user.until(lambda: user.steps)
        assert "no Q-values" in user.screen.view.notice
        assert "does not show its working" in user.scene.caption.note

    as_user(script)
    assert cli(f"train --agent first.py --env {env} --steps 20 --render").status == 0


class Blind(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self):
        pass

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 1, float(action), True, False, {}


def test_an_environment_that_cannot_draw_still_has_its_curve(cli, as_user, monkeypatch):
    monkeypatch.setitem(gym.registry, "Blind-v0", gym.envs.registration.EnvSpec("Blind-v0", Blind))

    def script(user):
        yield from user.press("end")
        yield from user.until(lambda: user.scene.curve.count == 30)

    as_user(script)
    assert cli("train --env Blind-v0 --episodes 30 --render").status == 0


def test_the_window_answers_while_the_work_is_stuck(cli, monkeypatch):
    """A first step that waits, as it does for the compiler, until the window has closed."""
    advance, closed = CompiledEngine.advance, threading.Event()
    quit_display = pygame.display.quit

    def stuck(*arguments):
        if not closed.is_set():
            time.sleep(0.1)
            pygame.event.post(pygame.Event(pygame.QUIT))
        assert closed.wait(30)
        return advance(*arguments)

    monkeypatch.setattr(window, "_BUSY_AFTER_SECONDS", 0)
    monkeypatch.setattr(CompiledEngine, "advance", stuck)
    monkeypatch.setattr(pygame.display, "quit", lambda: (quit_display(), closed.set()))
    assert cli("train --episodes 50 --render --json").json["episodes"] == 50


def test_another_librarys_environment_draws_on_the_main_thread(cli, monkeypatch):
    threads, render = [], TaxiEnv.render

    def noting(env):
        threads.append(threading.current_thread())
        return render(env)

    monkeypatch.setattr(TaxiEnv, "render", noting)
    assert cli(f"train --env {TAXI} --steps 300 --render").status == 0
    assert set(threads) == {threading.main_thread()}
