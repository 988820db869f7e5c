"""Pictures of policies: that each state is drawn where its axes say, in files and the window."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from matplotlib.quiver import Quiver

import rlsuite
from rlsuite import MDP, RlsuiteError, make_agent, make_env, palette, plot_policy, solve
from rlsuite.envs.description import describe
from rlsuite.plotting.mosaic import mosaic
from rlsuite.plotting.parts import Selection, points_of_model
from rlsuite.viewer import grid_map
from tests.helpers import CLIFF


def maps(figure):
    """The axes of the policy, and those of the values."""
    return [axes for axes in figure.axes if axes.images]


def at(axes, x, y, panel=0):
    """What a reader finds at those ticks."""
    column, row = (
        [tick.get_position()[k] for tick in ticks if tick.get_text() == str(wanted)]
        for k, (ticks, wanted) in enumerate(
            [(axes.get_xticklabels(), x), (axes.get_yticklabels(), y)]
        )
    )
    return axes.images[0].get_array()[round(row[0]), round(column[panel])]


def arrows(axes):
    """By row and column, as a reader sees them: rows run down."""
    assert axes.yaxis_inverted()
    (drawn,) = (each for each in axes.collections if isinstance(each, Quiver))
    ways = {(0, -1): "↑", (1, 0): "→", (0, 1): "↓", (-1, 0): "←"}
    found = zip(drawn.X, drawn.Y, np.sign(drawn.U), np.sign(drawn.V), strict=True)
    return {(round(y), round(x)): ways[right, down] for x, y, right, down in found}


def words(axes):
    found = {}
    for text in axes.texts:
        found.setdefault(tuple(map(round, text.get_position()))[::-1], []).append(text.get_text())
    return found


def staying(states):
    """Each state pays its number in the list, and ends the episode."""
    return MDP.from_function(
        lambda state, action, rng: (state, states.index(state) + 1, True),
        lambda rng: states[rng.integers(len(states))],
        ["go"],
    )


def test_blackjack_reads_as_the_strategy_card_does():
    env = make_env("Blackjack-v1")
    policy, values = maps(plot_policy(solve(MDP.from_env(env, 1)), env))
    assert (policy.get_xlabel(), policy.get_ylabel()) == ("dealer card", "player sum")
    assert [text.get_text() for text in policy.texts] == ["usable ace = 0", "usable ace = 1"]
    stick, hit = 0, 1
    assert [at(policy, card, 16) for card in (6, 10)] == [stick, hit]
    assert [at(policy, card, 18, panel=1) for card in (8, 10)] == [stick, hit]
    assert at(values, 10, 16) == pytest.approx(-0.57, abs=0.01)


class Shelf(NamedTuple):
    apples: int
    pears: int
    day: str


def test_any_two_parts_go_on_the_axes_and_the_rest_choose_the_panel():
    states = [*itertools.starmap(Shelf, itertools.product(range(3), (10, 30), ("$a$", "b")))]
    solution = solve(staying(states))
    _, values = maps(plot_policy(solution, x="apples", y=2))
    assert [text.get_text() for text in values.texts] == ["pears = 10", "pears = 30"]
    assert at(values, 2, "b", panel=1) == states.index((2, 30, "b")) + 1
    assert at(values, 0, r"\$a\$") == 1
    _, values = maps(plot_policy(solution, where={"day": "b", "apples": [1, 2]}))
    assert values.images[0].get_array().tolist() == [[10, 12], [6, 8]]
    assert "day = b" in values.get_xlabel()
    for wrong, message in [
        ({"x": "aples"}, "did you mean 'apples'"),
        ({"x": 0, "y": "apples"}, "two different parts"),
        ({"where": {"apples": 7}}, "it runs from 0 to 2"),
        ({"where": {"apples": [1, 2, 3]}}, "give one value, or two"),
    ]:
        with pytest.raises(RlsuiteError, match=message):
            plot_policy(solution, **wrong)


def test_the_names_in_a_table_are_read_as_parts():
    names = ["Hand(total=2, soft=0)", "Hand(total=10, soft=0)", "Hand(total=10, soft=1)"]
    columns = {"action": 0, "next_state": 0, "probability": 1, "reward": 0}
    mdp = MDP.from_outcomes(3, 1, state=[0, 1, 2], **columns, state_names=names)
    layout = mosaic(points_of_model(mdp), Selection())
    assert (layout.y.name, layout.y.values, layout.x.name) == ("total", [10, 2], "soft")
    assert layout.point_at.tolist() == [[1, 2], [0, -1]]


def test_one_part_makes_curves_and_an_array_is_valued_exactly():
    mdp = MDP.from_function(lambda stock, _, rng: (stock // 2, stock, False), 8, ["sell"], 0.5)
    _, values = plot_policy([0] * 5, mdp).axes
    assert values.get_xlabel() == "stock"
    np.testing.assert_allclose(values.lines[0].get_xydata()[:3], [[0, 0], [1, 1], [2, 2.5]])


class Down:
    def predict(self, obs):
        return 1


DOWN = {
    "actions": [1] * 16,
    "probabilities": np.tile([0.0, 1, 0, 0], (16, 1)),
    "dict": dict.fromkeys([0, 4, 8], 1),  # only the states that it reaches
    "function": lambda state: 1,
    "plug-in": Down(),
}


@pytest.mark.parametrize("form", DOWN)
@pytest.mark.parametrize("as_model", [False, True])
def test_a_policy_is_drawn_in_any_form(form, as_model):
    env = make_env("FrozenLake-v1", desc=["SFFF", "FFFF", "FFFF", "GFFF"], is_slippery=False)
    mdp = MDP.from_env(env)
    (axes,) = maps(plot_policy(DOWN[form], mdp if as_model else env))
    assert [arrows(axes)[row, 0] for row in range(3)] == ["↓"] * 3
    assert len(arrows(axes)) == (3 if form == "dict" else 15)
    if form != "plug-in":  # which has learned no values
        assert [words(axes)[row, 0][-1] for row in range(3)] == ["0.98", "0.99", "1.00"]


def test_a_policy_that_cannot_be_drawn_is_refused(grid):
    tiger = make_env("tiger")
    for policy, env, message in [
        ("north", grid, "a policy must be"),
        (Down(), None, "does not say what it observes"),
        (make_agent("q", make_env("cliff"), seed=0), grid, "world it was made for"),
        (make_agent("q", grid, seed=0, memory=2), grid, "does not follow from the state.*watch"),
        (lambda heard: 0, tiger, "does not follow from the state.*solve --plot"),
        ({0: 0}, grid, "has no action for"),
    ]:
        with pytest.raises(RlsuiteError, match=message):
            plot_policy(policy, env)


def test_one_outlier_is_on_the_scale_and_does_not_flatten_the_colours():
    states = [*itertools.product(range(6), range(6))]
    mdp = MDP.from_function(
        lambda state, _, rng: (state, 1 + sum(state) if any(state) else -1e6, True),
        lambda rng: states[rng.integers(36)],
        [0],
    )
    image = maps(plot_policy(solve(mdp)))[1].images[0]
    assert image.get_clim() == pytest.approx((-1e6, 11))
    assert image.norm(11) - image.norm(2) > 0.05


def test_a_curve_of_values_keeps_its_outlier_and_names_are_not_joined():
    mdp = MDP.from_function(lambda s, _, rng: (s + 1, 1e6 * (s == 0) + 1, s == 39), 0, [0], 0.5)
    _, values = plot_policy(solve(mdp)).axes
    assert values.get_ylim()[0] < 1 < 1e6 < values.get_ylim()[1]
    figure = plot_policy(solve(staying(["ill", "well", "away"])))
    assert {line.get_linestyle() for axes in figure.axes for line in axes.lines} == {"None"}


def test_cells_lie_at_their_real_values_and_are_blank_until_visited():
    env = make_env("MountainCar-v0")
    agent = make_agent("q", env, seed=0, discretize="grid:3x2", alpha=1)
    obs = np.float32([0.5, 0.06])
    agent.observe(obs, 2, 5.0, obs, True, False)
    policy, values = maps(plot_policy(agent, env))
    assert [axes.images[0].get_array().tolist() for axes in (policy, values)] == [[[2]], [[5]]]
    assert [tick.get_text() for tick in values.get_xticklabels()] == ["0.3"]
    tiles = grid_map.of_rows(agent.encoder, env.observation_space, describe(env).labels)
    assert tiles.axes.x.values == pytest.approx([-0.9, -0.3, 0.3])
    assert tiles.state_at[0, 2] == agent.row_of(obs)


class Swinger:
    def predict(self, obs):
        return 2 * int(obs[1] > 0.001)


@pytest.mark.parametrize("given", [Swinger(), Swinger().predict])
def test_any_agent_or_function_is_asked_across_its_space(given):
    (policy,) = maps(plot_policy(given, make_env("MountainCar-v0")))
    assert (policy.get_xlabel(), policy.get_ylabel()) == ("position", "velocity")
    assert [at(policy, 0, velocity) for velocity in ("0.02", "−0.02")] == [2, 0]


def test_the_window_places_every_state_and_the_odd_ones_on_top():
    states = [*itertools.product(range(6), "abcde"), "won"]
    tiles = grid_map.of_parts(staying(states))
    assert tiles.positions[[0, 29, 30]].tolist() == [[7, 0], [2, 4], [0, 0]]
    assert tiles.axes.ticks("y", 5) == [(2, "5"), (7, "0")]


def test_the_command_writes_a_file_and_replaces_none(cli, tmp_path):
    assert cli("train --env access-control --episodes 1 --out queue").status == 0
    assert cli("plot queue --x free_servers --where priority=[2,8] --out q.svg").status == 0
    assert "free servers" in (tmp_path / "q.svg").read_text("utf-8")
    assert "exists" in cli("plot --env forest --out q.svg").error
    assert "ends in .png or .svg" in cli("plot queue --out q.doc").error
    assert "give a run's folder" in cli("plot").error


def test_a_report_has_the_policies_and_may_turn_them(tmp_path):
    design = {"out": tmp_path, "plots": ["policy"], "x": "free_servers"}
    rlsuite.compare("q", "access-control", seeds=1, episodes=1, **design)
    svg = (tmp_path / "plots" / "policy-1-access-control.svg").read_text("utf-8")
    assert all(f">{text}<" in svg for text in ("optimal: policy", "q: values", "accept"))
    assert "Policies and values in access-control" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(RlsuiteError, match="did you mean 'priority'"):
        rlsuite.compare("q", "access-control", seeds=1, episodes=1, **design | {"x": "priorty"})


def test_a_plan_for_a_horizon_is_drawn_at_its_first_step(grid):
    solution = solve(MDP.from_env(grid), horizon=3)
    figures = plot_policy(solution, grid), plot_policy(solution.agent(), grid)
    solved, saved = ([arrows(f.axes[0]), words(f.axes[0])] for f in figures)
    assert saved == solved
    assert [figure.get_suptitle() for figure in figures] == ["At the first step of 3"] * 2


def test_the_books_grid_is_arrows_over_its_values(grid):
    """Russell & Norvig, figures 17.2 and 17.3."""
    solution = solve(MDP.from_env(grid))
    (axes,) = maps(plot_policy(solution))
    rows = ["".join(arrows(axes).get((r, c), " ") for c in range(4)) for r in range(3)]
    assert rows == ["→→→ ", "↑ ↑ ", "↑←←←"]
    assert (words(axes)[2, 0], words(axes)[1, 3]) == (["start", "0.71"], ["exit\n−1"])
    colours = axes.images[0].get_array().tolist()
    assert [tuple(colours[r][c]) for r, c in ((0, 3), (1, 3), (1, 1))] == [
        palette.GOOD,
        palette.BAD,
        palette.WALL,
    ]
    assert bytes(colours[0][2]).hex() == palette.RAMPS["value"][-6:]
    (turned,) = maps(plot_policy(solution, x="row", where={"column": [2, 3]}))
    assert arrows(turned) == {(2, 0): "↓", (2, 1): "←", (2, 2): "↑", (3, 2): "↑"}


@pytest.mark.parametrize(
    ("name", "start", "marks"),
    [("FrozenLake-v1", (0, 0), ["hole", "goal"]), (CLIFF, (3, 0), ["cliff", "goal"])],
)
def test_gymnasiums_grids_are_marked(name, start, marks):
    figure = plot_policy(solve(MDP.from_env(make_env(name))))
    found = words(figure.axes[0])
    assert (found[start][0], found[3, 1 if name == CLIFF else 0], found[max(found)]) == (
        "start",
        marks[:1],
        marks[1:],
    )
    assert {text.get_text() for text in figure.legends[0].texts} == {"start", *marks}


def test_a_large_grid_has_fewer_arrows_and_says_so():
    mdp = MDP.from_env(make_env("maze", size=2, width=400, loops=1))
    (axes,) = maps(plot_policy(solve(mdp)))
    assert len(axes.patches) == 2  # the start and the goal
    assert set(arrows(axes).values()) == {"→"} and len(arrows(axes)) < 100
    assert "--where" in axes.get_xlabel()


def test_a_report_draws_a_grid_from_its_stored_runs(tmp_path):
    rlsuite.compare("pi", "FrozenLake-v1", out=tmp_path, plots=["policy"])
    svg = (tmp_path / "plots" / "policy-1-FrozenLake-v1.svg").read_text("utf-8")
    assert all(f">{text}<" in svg for text in ("pi", "start", "goal", "hole", "0.54"))
