"""`play`: driving, editing, undoing and saving."""

import dataclasses

import numpy as np
import pygame
import pytest

import rlsuite
from rlsuite.envs.grid_env import GridEnv
from rlsuite.envs.registry import WORLDS
from rlsuite.viewer.edit import GridEditor
from tests.helpers import CLIFF


def start_value(user):
    return float(user.figure("value of the start").replace("−", "-"))


def test_the_keys_drive_the_agent(cli, as_user):
    def script(user):
        yield from user.press("right")  # off the cliff
        assert (user.figure("your return"), user.scene.state) == ("−100", 36)
        yield from user.press("r", "up", *["right"] * 11, "down")
        assert (user.figure("your return"), user.scene.curve.count) == ("−13", 1)

    for env in "cliff", CLIFF:
        as_user(script)
        assert cli(f"play --env {env}").status == 0


@pytest.mark.parametrize(("env", "earned"), [("river-swim", "0.01"), ("CartPole-v1", "2")])
def test_digits_take_actions_off_the_grid(env, earned, cli, as_user):
    def script(user):
        yield from user.press("0", "7", "return")
        assert (user.steps, user.figure("your return")) == (2, earned)

    as_user(script)
    assert cli(f"play --env {env}").status == 0


def test_edits_change_the_optimum_and_are_saved_without_overwriting(cli, as_user, tmp_path):
    (tmp_path / "cliff-edited.toml").write_text("mine")
    saved = tmp_path / "cliff-edited-2.toml"

    def script(user):
        yield from user.drag(user.cell(2, 3), user.cell(2, 6))
        assert start_value(user) == -15  # over the wall: two steps more
        yield from user.press("u")
        assert start_value(user) == -13
        yield from user.press("y", "2", "+", "+", "s")
        assert rlsuite.solve(rlsuite.MDP.from_env(rlsuite.make_env(saved))).start_value == -15
        yield from user.drag(user.cell(0, 0))
        assert start_value(user) == 3  # two steps, then an exit that pays 5
        assert user.scene.tables.policy[user.scene.board.grid_map.state_at[2, 0]] == 0
        yield from user.drag(user.cell(2, 3), button=3)  # only the left button paints

    as_user(script)
    assert f"Saved {saved.name}" in cli("play --env cliff").err  # closing saved the exit too
    assert cli("solve --json --env", saved).json["start_value"] == 3
    assert (tmp_path / "cliff-edited.toml").read_text() == "mine"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("env", "tool", "cells", "cause"),
    [
        ("grid4x3", "1", [(2, 0)], "no start"),
        ("grid4x3", "1", [(1, 0), (2, 1)], "from [2, 0] an agent can never be sure to end"),
        ("grid4x3", "3", [(0, 0)], "collect rewards for ever"),
        ("dyna-maze", "1", [(1, 8)], "exit at [0, 8] cannot be reached"),
        ("grid5x5", "1", [(4, 1)], "teleports to"),
    ],
)
def test_an_unsolvable_edit_is_explained_and_undone(
    env, tool, cells, cause, cli, as_user, tmp_path
):
    def script(user):
        before = start_value(user)
        yield from user.press(tool)
        for cell in cells:
            yield from user.drag(user.cell(*cell))
        yield from user.press("up", "q")
        assert user.scene.caption.is_alarm
        assert cause in user.scene.caption.note
        yield from user.press(*["z"] * len(cells), mod=pygame.KMOD_CTRL)
        assert (user.scene.caption.is_alarm, start_value(user)) == (False, before)

    as_user(script)
    assert cli(f"play --env {env}").status == 0
    assert not any(tmp_path.iterdir())


def test_an_edited_grid_keeps_its_sensor(cli, as_user):
    def script(user):
        yield from user.drag(user.cell(2, 2))
        assert sorted(user.scene.tables.belief) == [0, 0, *[1 / 8] * 8]
        yield from user.press("up")
        assert user.figure("observed").startswith("walls-")

    as_user(script)
    assert cli("play --env grid4x3-sensor").status == 0


def test_a_saved_file_that_someone_has_changed_is_not_replaced(grid, tmp_path):
    editor = GridEditor(grid.unwrapped, 1.0, None, tmp_path / "a.toml")
    assert editor.save() == editor.save() == tmp_path / "a.toml"
    (tmp_path / "a.toml").write_text("mine")
    assert editor.save() == tmp_path / "a-2.toml"
    assert (tmp_path / "a.toml").read_text() == "mine"


def test_every_grid_is_the_same_world_once_saved(tmp_path):
    files = ["envs/warehouse.toml", "envs/closing_door.toml", "envs/lake.txt"]
    envs = [rlsuite.make_env(name) for name in [*WORLDS, *files]]
    grids = [env for env in envs if isinstance(env.unwrapped, GridEnv)]
    assert len(grids) > 10
    for env in grids:
        core, limit = env.unwrapped, env.spec.max_episode_steps
        again = rlsuite.make_env(
            GridEditor(core, core.mdp.gamma, limit, tmp_path / "a.toml").save()
        )
        assert again.spec.max_episode_steps == limit
        for field in dataclasses.fields(core.grid):
            if field.name not in ("legend", "slips", "changed"):
                np.testing.assert_equal(
                    getattr(again.unwrapped.grid, field.name), getattr(core.grid, field.name)
                )
        for old, new in zip(core.tables, again.unwrapped.tables, strict=True):
            for name in "next_state", "probability", "reward", "terminated", "start", "gamma":
                np.testing.assert_array_equal(getattr(old, name), getattr(new, name))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--env Pendulum-v1", "no list of actions"),
        ("--out mine.toml", "exists"),
        ("--out a.csv", ".toml"),
        ("--env bandit --out a.toml", "no other world is edited"),
        ("--gamma 2", "gamma"),
    ],
)
def test_bad_input(options, cause, cli, tmp_path):
    (tmp_path / "mine.toml").touch()
    assert cause in cli(f"play {options}").error


def test_keys_change_the_noise_the_discount_and_the_living_reward(cli, as_user):
    def script(user):
        assert start_value(user) == -17.28
        yield from user.press("x", *"-----")  # one more than it takes to reach 0
        assert (user.figure("noise"), start_value(user)) == ("0", round(10 * 0.9**5, 3))
        yield from user.press("d", *"----")
        assert (user.figure("γ"), start_value(user)) == ("0.5", 0.5)  # the near exit
        yield from user.press("l", "-")
        assert (user.figure("living reward"), start_value(user)) == ("−0.01", 0.49)
        yield from user.press("u")
        assert start_value(user) == 0.5
        yield from user.press("right")
        assert user.scene.board.name_of_state(user.scene.state) == "[1, 2]"

    as_user(script)
    assert cli("play --env bridge").status == 0
