import io
import itertools

import numpy as np
import pygame
import pytest
from PIL import Image

import rlsuite
from rlsuite import palette
from rlsuite.plotting.learned import ShownTables
from rlsuite.runs.config import RunConfig
from rlsuite.runs.run import Pace, Run
from rlsuite.viewer import drawing as lettering
from rlsuite.viewer import graph, scales
from rlsuite.viewer.boards import board_of
from rlsuite.viewer.observer import Observer
from rlsuite.viewer.scales import TITLES
from rlsuite.viewer.scene import Curve, Move, Scene
from rlsuite.viewer.screen import Screen
from tests.helpers import TAXI, uncompiled


def explained_scene(name, agent="q", **settings):
    env = rlsuite.make_env(name, render_mode="rgb_array", max_episode_steps=60, **settings)
    cells = {"discretize": "grid:3"} if name == "CartPole-v1" else {}
    learner = uncompiled(rlsuite.make_agent(agent, env, seed=0, **cells))
    run = Run(learner, env, RunConfig(seed=0, steps=601, engine="gym"))
    observer = Observer(run, name)

    def watch(run):
        observer.catch_up()
        observer.prepare()
        return Pace(steps=max(600 - run.history.steps, 1))

    run.go([watch])
    return observer.scene(explains=True, is_urgent=True)


LONG_NAMES = """state,action,next_state,probability,reward,terminated
waiting for the supplier to confirm,escalate to the regional manager,held_up_in_customs,1,-1,false
waiting for the supplier to confirm,send a polite reminder,delivered to the customer,1,1,true
held_up_in_customs,escalate to the regional manager,delivered to the customer,1,5,true
"""


@pytest.mark.parametrize(
    "name",
    ["grid4x3", "cliff", "four-rooms", "maze", "river-swim", TAXI, "CartPole-v1", "long.csv"],
)
def test_no_text_overlaps_or_is_cut_off(name, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "long.csv").write_text(LONG_NAMES)
    scene = explained_scene(name, **{"size": 100} if name == "maze" else {})
    inked, put, label = [], lettering.put, lettering.label

    def noting(surface, text, box):
        if surface is screen.surface:
            inked.append(text.get_bounding_rect(64).move(box.topleft))
        return put(surface, text, box)

    def whole(text, size, colour, bold, widest):
        assert lettering.font(max(min(size, 9), size * 3 // 5), bold).size(text)[0] <= widest, text
        return label(text, size, colour, bold, widest)

    monkeypatch.setattr(lettering, "put", noting)
    monkeypatch.setattr(lettering, "label", whole)
    for size, layer in itertools.product([(1280, 720), (800, 600)], TITLES):
        screen = Screen(size)
        screen.view.layer = layer
        inked.clear()
        page = screen.draw(scene).get_rect()
        assert len(inked) > 15
        for k, box in enumerate(inked):
            assert page.contains(box), (size, layer, box)
            assert box.collidelist(inked[:k]) < 0, (size, layer, box)


@pytest.mark.parametrize(("name", "order"), [("dyna-maze", "↑→↓←"), ("FrozenLake-v1", "←↓→↑")])
def test_each_triangle_has_the_colour_of_the_action_it_points_to(name, order):
    scene, screen = explained_scene(name), Screen((1280, 720))
    scene.tables = ShownTables(q=np.tile([0, 1 / 3, 2 / 3, 1.0], (scene.tables.n_states, 1)))
    scene.tables.exact = np.array([0.0, 1.0])
    scene.state = scene.focus = None
    screen.view.layer = "q"
    surface = screen.draw(scene)
    cell = scene.board.viewport.box_of(0, 1)
    ways = {"↑": (0.1, -0.2), "→": (0.4, 0.25), "↓": (0.1, 0.2), "←": (-0.4, 0.25)}
    for a, arrow in enumerate(order):
        at = cell.center + pygame.Vector2(ways[arrow]) * cell.w
        level = scales.colours("value").index(surface.get_at((int(at.x), int(at.y)))[:3])
        assert level / (scales.LEVELS - 1) == pytest.approx(a / 3, abs=0.01)


@pytest.mark.parametrize(("name", "size"), [("grid4x3", {}), ("maze", {"size": 15})])
def test_the_agent_never_covers_the_name_of_an_exit(name, size, monkeypatch):
    board = board_of(rlsuite.MDP.from_env(rlsuite.make_env(name, **size)))
    s = int(board.grid_map.state_at[0 if name == "grid4x3" else -1, -1])
    boxes, put, screen = [], lettering.put, Screen((900, 560))

    def noting(surface, text, box):
        boxes.append(text.get_bounding_rect(64).move(box.topleft))
        return put(surface, text, box)

    monkeypatch.setattr(lettering, "put", noting)
    for progress in 0.1, 0.5, 1:  # through the step that leaves it
        scene = Scene("", board, state=s, move=Move(s, 2, s), progress=progress)
        is_agent = (pygame.surfarray.array3d(screen.draw(scene)) == palette.AGENT).all(axis=2)
        cell = board.viewport.box_of(*board.grid_map.positions[s])
        names = [box for box in boxes if cell.collidepoint(box.center)]
        assert names and is_agent[: int(cell.right) + 9].any()
        assert not any(is_agent[b.left : b.right, b.top : b.bottom].any() for b in names)


def test_arrows_are_only_for_a_real_preference_among_legal_actions():
    q = np.array([[0.0, 0, 0], [1, 2, 9], [5, 1, 1], [4, 4, 4]])
    legal = np.array([[1, 1, 1], [1, 1, 0], [1, 1, 1], [0, 0, 1]], bool)
    tables = ShownTables(q, policy=q, visits=np.array([1, 1, 0, 1]), legal=legal)
    assert tables.actions_at(np.arange(4)).tolist() == [-1, 1, -1, 2]
    np.testing.assert_array_equal(tables.values_at(np.arange(4)), [0, 2, np.nan, 4])


def test_a_curve_keeps_the_means_of_any_number_of_episodes():
    curve, values = Curve("", ""), np.arange(100_000.0)
    for piece in np.array_split(values, 37):
        curve.extend(piece)
    ends, means, _ = curve.points()
    assert len(ends) <= 512
    assert means.tolist() == [part.mean() for part in np.split(values, ends[:-1])]


def colours_of(thing):
    with Image.open(io.BytesIO(thing._repr_png_())) as picture:
        return {colour: count for count, colour in picture.convert("RGB").getcolors(1 << 20)}


def test_notebook_pictures(grid):
    world = colours_of(grid)
    assert min(world[palette.WALL], world[palette.GOOD], world[palette.BAD]) > 10_000
    solved = colours_of(rlsuite.solve(rlsuite.MDP.from_env(grid, gamma=0.9)))
    ramp = scales.colours("value")
    assert min(solved[ramp[0]], solved[ramp[scales.LEVELS - 1]]) > 10_000  # the two exits
    lake = rlsuite.solve(rlsuite.MDP.from_env(rlsuite.make_env("FrozenLake-v1")))
    assert colours_of(lake)[palette.BAD] > 4 * 5000  # its holes
    forest = rlsuite.make_env("forest")
    assert colours_of(forest) != colours_of(rlsuite.solve(rlsuite.MDP.from_env(forest)))
    history = rlsuite.train(rlsuite.make_agent("q", grid, seed=0), grid, episodes=50, seed=0)
    assert colours_of(history)[palette.ACCENT] > 500


def frame_of(name, **settings):
    env = rlsuite.make_env(name, render_mode="rgb_array", **settings)
    env.reset(seed=0)
    return env.render()


@pytest.mark.parametrize(
    ("name", "settings", "shape"),
    [
        ("grid4x3", {}, (360, 480)),
        ("four-rooms", {}, (715, 715)),
        ("maze", {"size": 800}, (800, 800)),
        ("bandit", {}, (360, 880)),
        ("river-swim", {}, (360, 880)),
        ("deep-sea", {}, (720, 880)),
        ("garnet", {"states": 1500}, (720, 880)),
    ],
)
def test_a_frame_keeps_its_size_and_has_the_windows_agent(name, settings, shape):
    frame = frame_of(name, **settings)
    assert frame.shape == (*shape, 3)
    assert (frame == palette.AGENT).all(axis=2).sum() > 10


def test_a_reward_is_written_beside_an_arrow_that_is_too_short_for_it():
    frame = frame_of("random-walk")
    above_the_last_arrow = frame[100:150, 700:830]
    assert (above_the_last_arrow == graph.COLOURS[0]).all(axis=2).any()


def test_human_mode_shows_the_frame_until_its_window_is_closed(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    env = rlsuite.make_env("grid4x3", render_mode="human")
    env.reset(seed=0)
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    np.testing.assert_array_equal(shown, frame_of("grid4x3"))
    pygame.event.post(pygame.Event(pygame.QUIT))
    for _ in range(2):
        env.step(0)
        assert not pygame.display.get_init()
