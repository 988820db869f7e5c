"""Mazes with % for walls and spaces for floor."""

import pytest

from tests.envs.helpers import refusal, value

MAZE = "%%%%%%\n%P% .%\n%   %%\n%%%%%%\n"  # down, right, right, up, right


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("my.lay", MAZE),
        ("my.txt", "\n" + MAZE.replace("\n", "  \r\n")),
        ("my.lay", "  " + MAZE.replace("\n", "\n  ").replace("P", "p")),
        ("my.txt", MAZE.replace("P", "S").replace(".", "G").replace("%  ", "%..")),
        ("my.lay", "P% .\n   %"),
    ],
)
def test_the_start_is_worth_minus_the_shortest_path(write, name, text):
    assert value(write(name, text)) == -5


@pytest.mark.parametrize(
    ("new", "warning", "expected"),
    [("%P% .%\n%   .", "2 dots", -4), ("%P% .%\n%Go %", "ghosts and capsules", -5)],
)
def test_what_a_grid_cannot_hold_is_named(write, new, warning, expected):
    with pytest.warns(UserWarning, match=warning):
        assert value(write("my.lay", MAZE.replace("%P% .%\n%   %", new))) == expected


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("P", " ", "line 1: the maze has no start; mark one with 'P'"),
        (".", " ", "line 1: the maze has no goal; mark one with '.'"),
        ("   ", "  ", "line 3: the map is ragged"),
        ("   ", "\t", "line 3: unknown symbol '\\t'"),
    ],
)
def test_a_wrong_maze(write, old, new, cause):
    assert cause in refusal(write("my.lay", MAZE.replace(old, new)))
