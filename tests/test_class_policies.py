"""The policies of users' own classes are printed, drawn and exported by observation."""

import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pygame
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Text

import rlsuite
from rlsuite.runs.config import RunConfig
from rlsuite.viewer import boards
from rlsuite.viewer.gif import GifWriter

pytestmark = pytest.mark.usefixtures("nothing_compiles")
HERE = Path(__file__).absolute()


class Walk(gym.Env):
    """From 0 to 3, at a cost of 1 a step. The space is far too large to list."""

    observation_space = Dict(far=Box(0, 10**9, (1,), int), side=Text(9), x=Box(0, 1, (1,)))
    action_space = Dict(flags=MultiDiscrete([1, 1]), stride=Discrete(3, start=-1))

    def see(self):
        x, far = np.float32([self.x / 10]), np.array([10**8 * self.x])
        return {"x": x, "far": far, "side": "near" if self.x < 2 else "away"}

    def reset(self, *, seed=None, options=None):
        self.x = 0
        return self.see(), {}

    def step(self, action):
        self.x = max(self.x + action["stride"], 0)
        return self.see(), -1.0, self.x == 3, False, {}


class Dash(gym.Env):
    """It must reach 2 within three steps, which it cannot count."""

    observation_space, action_space = Discrete(9), Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.x = self.clock = 0
        return self.x, {}

    def step(self, action):
        self.x, self.clock = self.x + int(action), self.clock + 1
        return self.x, float(self.x == 2), self.x == 2 or self.clock == 3, False, {}


class Square(gym.Env):
    """Action 0 adds to the row and 1 to the column, which is dearer in all but the last row."""

    observation_space = Dict(lit=Discrete(2), at=MultiDiscrete([12, 12]))
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.at = [0, 0]
        return {"lit": 1, "at": np.array(self.at)}, {}

    def step(self, action):
        cost = 2 if action and self.at[0] < 11 else 1
        self.at[action] = min(self.at[action] + 1, 11)
        return {"lit": 1, "at": np.array(self.at)}, -cost, min(self.at) == 11, False, {}


class Printing(Walk):
    def render(self):
        print(f"\x1b[1mat {self.x}")


class Old(Walk):
    metadata = {"render.modes": ["human", "ansi"]}  # noqa: RUF012

    def render(self, mode="human"):
        return f"\x1b[1mat {self.x}\n" if mode == "ansi" else None


class Windowed(Walk):
    def __init__(self, render_mode=None):
        if render_mode == "human":
            self.window, self.clock = pygame.display.set_mode((4, 2)), pygame.time.Clock()

    def render(self):
        self.window.fill("black")
        self.window.set_at((self.x, 1), "red")
        pygame.display.flip()
        self.clock.tick(0.01)


def table(text):
    return [" ".join(line.split()) for line in text.split("\n\n")[0].splitlines()]


def test_a_table_has_observations_and_actions_as_the_class_has_them(cli):
    out = cli(f"solve --env {HERE}:Walk --gamma 1").out
    assert table(out)[:2] == [
        "Observation Action Value",
        "x=0, far=0, side=near flags=(0, 0), stride=1 -3.000",
    ]


def test_nothing_that_depends_on_a_hidden_state_is_shown(cli):
    out = cli(f"solve --env {HERE}:Dash --q-values --out run").out
    assert table(out) == table(cli("eval run").out) == ["Observation Action", "0 1", "1 1", "2 ·"]
    assert "The Q-values depend on clock" in out
    with pytest.warns(UserWarning, match="upper bound"):
        solution = rlsuite.solve(rlsuite.MDP.from_env(Dash()))
    frame = solution.to_frame()
    assert frame[:2].to_dict("list") == {"obs": [0, 1], "action": [1, 1]}
    assert rlsuite.predict(solution, frame[:2]).tolist() == [1, 1]
    (axes,) = rlsuite.plot_policy(solution).axes
    assert axes.lines[0].get_xydata()[:2].tolist() == [[0, 1], [1, 1]]


def test_a_large_policy_is_a_panel_named_by_its_parts(cli):
    title, panel = cli(f"solve --env {HERE}:Square").out.split("\n\n")[:2]
    assert title == "Action by at_0 (rows) and at_1 (columns), with a panel for each (lit)"
    assert table(panel)[-2:] == ["10" + " 0" * 12, "11" + " 1" * 11 + " ·"]


@pytest.mark.parametrize("kind", ["solution", "horizon", "agent"])
def test_exported_files_play_in_the_real_environment(kind, tmp_path):
    env = Walk()
    if kind == "agent":
        policy = rlsuite.make_agent("q", env, seed=0, discretize="exact")
        rlsuite.train(policy, env, episodes=40, seed=0, engine="gym")
    else:
        policy = rlsuite.solve(rlsuite.MDP.from_env(env), horizon=4 if kind == "horizon" else None)
    for suffix in "py", "onnx":
        rlsuite.export(policy, tmp_path / f"policy.{suffix}")
    predict = runpy.run_path(tmp_path / "policy.py")["predict"]
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "policy.onnx")
    obs, _ = env.reset()
    for step in range(3):
        given = {"observation": np.float32([[*obs["far"], obs["side"] == "near", *obs["x"]]])}
        given |= {"memory": np.float64([[step]])} if kind == "horizon" else {}
        assert session.run(["action"], given)[0].tolist() == [[0, 0, 1]]
        action = predict(obs)
        assert env.action_space.contains(action)
        obs, _, has_ended, _, _ = env.step(action)
    assert has_ended


def test_a_file_lists_what_can_be_reached_and_refuses_the_rest(cli):
    cli(f"solve --env {HERE}:Walk --out run")
    assert cli("export run").out.splitlines()[:4] == [
        "far,side,x,action_flags_0,action_flags_1,action_stride",
        "0,near,0,0,0,1",
        "100000000,near,0.1,0,0,1",
        "200000000,away,0.2,0,0,1",
    ]
    cli("export run --out policy.py")
    predict = runpy.run_path("policy.py")["predict"]
    assert predict({"x": [0.1], "far": [10**8], "side": "near"})["stride"] == 1
    with pytest.raises(ValueError, match="none of those"):
        predict({"x": [0.2], "far": [10**8], "side": "near"})


@pytest.fixture
def watched(cli, monkeypatch):
    """Where the agent is on the board, and what the class drew, at each step of an episode."""

    def watch(name):
        places, pages, page_of = [], [], boards.page_of

        def add(gif, scene, seconds):
            gif._screen.draw(scene)
            places.append(scene.state)

        monkeypatch.setattr(GifWriter, "add", add)
        monkeypatch.setattr(boards, "page_of", lambda text: pages.append(text) or page_of(text))
        cli(f"solve --env {HERE}:{name} --out run")
        result = cli(f"watch run --env {HERE}:{name} --episodes 1 --record a.gif")
        assert result.out.startswith("Episodes finished: 1;"), result
        return [*dict.fromkeys(places)], pages

    return watch


@pytest.mark.parametrize("name", ["Printing", "Old"])
def test_watch_shows_the_text_that_a_class_renders(name, watched):
    assert watched(name) == ([1, 2, 3], [f"\x1b[1mat {x}\n" for x in (1, 2, 3)])


def test_without_a_render_the_agent_moves_among_the_observations(watched):
    assert watched("Dash") == ([1, 2], [])


def test_a_window_of_its_own_is_captured_without_waiting():
    env = RunConfig(env=f"{HERE}:Windowed").make_env(draws=True)
    env.reset()
    env.step({"stride": 1})
    assert np.argwhere(env.render()).tolist() == [[1, 1, 0]]
    assert env.unwrapped.render_mode is None
    pygame.display.quit()
