"""The three map formats: what they mean, how people save them, and their faults."""

import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import rlsuite
from tests.envs.helpers import (
    DOWN,
    LEFT,
    RIGHT,
    SAMPLES,
    UP,
    assert_same,
    model,
    outcomes,
    refusal,
    value,
)

CORNERS = {"start": [0, 0], "goal": [0, 2]}


@pytest.fixture
def toml(write):
    def toml(rows, settings="", legend=""):
        drawn = rows.replace("/", "\n")
        return write("my.toml", f'{settings}\nmap = """\n{drawn}\n"""\n[legend]\n{legend}\n')

    return toml


def test_the_samples_mean_what_they_always_have():
    middle = (0.75 * 8 - 0.25) / (1 - 0.25 * 0.5)
    assert value(SAMPLES / "grid.toml") == pytest.approx((-1 + 0.375 * middle) / (1 - 0.125))
    assert value(SAMPLES / "lake.txt", is_slippery=False) == pytest.approx(0.99)
    assert value(SAMPLES / "terrain.map", **CORNERS) == pytest.approx(-8)


def test_slips_are_relative_to_the_move(toml):
    mdp = model(toml(".../.S./...", 'slip = { left = 0.1, right = "20%", back = "3/10" }'))
    chances = {s: p for (s, _, _), p in outcomes(mdp, 4, RIGHT).items()}
    assert chances == pytest.approx({5: 0.4, 1: 0.1, 7: 0.2, 3: 0.3})


def test_a_diagonal_slips_to_diagonals(toml):
    mdp = model(toml(".../.S./...", "king_moves = true\nslip = { left = 0.25 }"))
    assert outcomes(mdp, 4, 4) == {(2, 0, False): 0.75, (0, 0, False): 0.25}


def test_a_pit_returns_to_any_start(toml):
    path = toml("SOS", legend="O = { pit = true, reward = -5 }")
    back = {(0, -5, False): 0.5, (2, -5, False): 0.5}
    assert model(path).start.tolist() == [0.5, 0, 0.5]
    assert outcomes(model(path), 0, RIGHT) == back
    on_leaving = model(path, reward_on="state")
    assert outcomes(on_leaving, 0, RIGHT) == {(1, 0, False): 1}
    assert outcomes(on_leaving, 1, UP) == back


def test_teleports_may_lead_to_each_other(toml):
    mdp = model(toml("SA#B.", "step_reward = -1", 'A = { teleport = "B" }\nB = { teleport = "A" }'))
    assert outcomes(mdp, 0, RIGHT) == outcomes(mdp, 2, UP) == {(2, -1, False): 1}
    assert outcomes(mdp, 3, LEFT) == {(1, -1, False): 1}


def test_a_teleport_into_an_exit_pays_both_and_ends(toml):
    mdp = model(toml("ST#G", legend='T = { teleport = "G", reward = -0.25 }'))
    assert outcomes(mdp, 0, RIGHT) == {(2, 0.75, True): 1}


def test_wind_stops_at_a_wall_and_blows_over_an_exit(toml):
    legend = 'S = { start = true, wind = "right", strength = 5 }'
    assert outcomes(model(toml("SH.#.", legend=legend)), 0, UP) == {(2, 0, False): 1}


def test_a_cell_whose_reward_is_0_is_neither_a_wall_nor_a_step(toml):
    mdp = model(toml("S0", "step_reward = -1\nbump_reward = -4", "0 = { reward = 0 }"))
    assert outcomes(mdp, 0, RIGHT) == {(1, 0, False): 1}
    assert outcomes(mdp, 1, LEFT) == {(0, -1, False): 1}
    assert outcomes(mdp, 1, DOWN) == {(1, -4, False): 1}


@pytest.mark.parametrize("is_slippery", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_a_bare_map_is_gymnasiums_frozen_lake(write, seed, is_slippery):
    rows = generate_random_map(5, seed=seed)
    ours = model(
        write("lake.txt", "\n".join(rows)), **({} if is_slippery else {"is_slippery": False})
    )
    theirs = model("FrozenLake-v1", desc=rows, is_slippery=is_slippery)
    for s, a in np.ndindex(25, 4):
        assert outcomes(ours, s, a) == pytest.approx(outcomes(theirs, s, 3 - a))


def spaced(text):
    maps = "S.+", "SFG", "FFH", ".@..", ".TW."
    return "\n".join(" ".join(line) if line in maps else line for line in text.split("\n"))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "  " + text.replace("\n", " \n\t"),
        lambda text: "\n" + text.replace("\n", "\n\n"),
        str.lower,
        str.strip,
        spaced,
    ],
)
@pytest.mark.parametrize("name", ["grid.toml", "lake.txt", "terrain.map"])
def test_a_map_as_people_save_it(write, name, save):
    settings = CORNERS if name == "terrain.map" else {}
    saved = write(name.upper(), save((SAMPLES / name).read_text()))
    assert_same(model(saved, **settings), model(SAMPLES / name, **settings))


@pytest.mark.parametrize(
    ("rows", "settings", "legend", "cause"),
    [
        ("S../../..G", "", "", "line 4: the map is ragged: this row has 2 cells and another has 3"),
        ("S..//.?G", "", "", "line 5: unknown symbol '?' in cell 2"),
        ("..G", "", "", "line 3: the map has no start; mark one with S"),
        ("", "", "", "the map has no rows"),
        (
            "SG",
            "gamma = 1\nstep_rewrd = 1",
            "",
            "line 2: unknown key 'step_rewrd'; did you mean 'step_reward'?",
        ),
        ("SG", "gamma = 2", "", "line 1: gamma is 2"),
        ("SG", "gamma = 0,9", "", "line 1"),
        ("SG", "step_reward = true", "", "line 1: step_reward is True"),
        ("SG", "slip = { left = 0.6, right = 0.6 }", "", "line 1: slip is"),
        ("SG", "slip = { up = 0.1 }", "", "left, right and back"),
        ("SG", "max_episode_steps = 0", "", "line 1: max_episode_steps is 0"),
        ("SG", "format = 2", "", "upgrade rlsuite"),
        ("SG", "change_at = 5", "", "line 1: nothing changes"),
        (
            "SG",
            "",
            "G = { exti = true }",
            "line 6: symbol 'G': unknown setting 'exti'; did you mean 'exit'?",
        ),
        ("SG", "", "G = { exit = true, pit = true }", "line 6: symbol 'G': a cell cannot be both"),
        ("SG", "", "G = 5", "line 6: symbol 'G' is 5; write it like"),
        ("SG", "", "gamma = 0.9", "line 6: legend symbol 'gamma' must be one visible character"),
        ("ST", "", 'T = { teleport = "G" }', "line 6: 'T' teleports to 'G', which is not an open"),
        ("SG", "", 'G = { becomes = "x" }', "line 6: 'G' becomes 'x', which is not in the legend"),
        ("SG", "", 'S = { start = true, becomes = "." }', "no start"),
        ("S" + "." * 2048, "", "", "line 3: the map is over 2048×2048"),
        ("S" + "/." * 2048, "", "", "line 2051: the map is over 2048×2048"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_toml_gets_its_name_line_and_cause(toml, rows, settings, legend, cause):
    message = refusal(toml(rows, settings, legend))
    assert "my.toml" in message and cause in message


def test_a_map_may_set_its_sensors_error(toml):
    env = rlsuite.make_env(toml("S.G", 'sensor_error = 0\nsensor = "wall-count"'))
    assert set(rlsuite.POMDP.from_env(env).emissions.data) == {1}
    assert "line 1: sensor_error has no effect" in refusal(toml("S.G", "sensor_error = 0"))


def test_too_many_outcomes_are_refused_before_they_are_made(toml):
    rows = "/".join(["SO" * 100] * 100)
    assert "the limit is" in refusal(toml(rows, legend="O = { pit = true }"))


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        (("", ""), {}, "add --env-set start=[row,column]"),
        (("", ""), CORNERS | {"start": "0,0"}, "give it as [row,column]"),
        (("", ""), CORNERS | {"goal": [0, -1]}, "goal [0, -1] is off the map"),
        (("", ""), CORNERS | {"goal": [1, 1]}, "line 6: goal [1, 1] is on 'T'"),
        (("", ""), CORNERS | {"goal": [0, 0]}, "the same cell"),
        (("height 3", "height 4"), CORNERS, "line 2: height is 4, but the map below has 3"),
        (("width 4", "width 4096"), CORNERS, "line 3: the map is over 2048×2048"),
        (("map\n", ""), CORNERS, "line 4: a .map file begins with"),
    ],
)
def test_a_wrong_moving_ai_map(write, change, settings, cause):
    path = write("my.map", (SAMPLES / "terrain.map").read_text().replace(*change))
    assert cause in refusal(path, **settings)


def test_an_exit_out_of_reach_gets_a_warning(toml, write):
    with pytest.warns(
        UserWarning, match=r"my.toml, line 4: the exit at \[1, 2\] cannot be reached"
    ):
        rlsuite.make_env(toml("S#./.#G"))
    with pytest.warns(UserWarning, match=r"line 1: the exit at \[0, 2\]"):
        rlsuite.make_env(write("lake.txt", "SHG"))


def test_a_legend_in_the_wrong_case_gets_a_warning(toml):
    with pytest.warns(UserWarning, match="line 6: 'g' is not on the map, and 'G' keeps"):
        rlsuite.make_env(toml("SG", legend="g = { exit = true, reward = 5 }"))


def test_an_exit_reached_later_or_an_enclosed_hole_gets_none(toml, write, recwarn):
    rlsuite.make_env(toml("SDG", legend='D = { wall = true, becomes = "." }'))
    rlsuite.make_env(write("lake.txt", "GSHH"))
    assert not recwarn
