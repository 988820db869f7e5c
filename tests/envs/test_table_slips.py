"""What a table holds is read or named: two spellings of a name, slips, and unused parts."""

import pytest

import rlsuite
from tests.envs.helpers import model, names_of, value

HEADER = "state,action,next_state,probability,reward\n"


def two_states(low, high, to_low, to_high):
    """Staying low pays 1 and staying high 4. At γ = 0.5 it is best to move up: V = (4, 8)."""
    rows = [(low, 0, to_low, 1), (low, 1, to_high, 0), (high, 0, to_high, 4), (high, 1, to_low, 0)]
    return HEADER + "".join(f'"{s}",{a},"{to}",1,{r}\n' for s, a, to, r in rows)


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (("0", "1", "0.0", "1.0"), ["0", "1"]),
        (("0.0", "1.0", "0", "1"), ["0", "1"]),
        (("0", "1", "0.000000e+00", "1E+00"), ["0", "1"]),
        (("-1", "1.5", "-1.00", "1.50"), ["-1", "1.5"]),
        (("(0,0)", "(0,1)", "(0, 0)", "( 0, 1.0 )"), ["(0,0)", "(0,1)"]),
        (("(0,0)", "(0,1)", "[0 0]", "(np.int64(0), np.int64(1))"), ["(0,0)", "(0,1)"]),
        (("0,0", "0,1", "0, 0", "0, 1"), ["0,0", "0,1"]),
        (("1.0", "0.0", "1.0", "0.0"), ["1.0", "0.0"]),
        (("(a b, c)", "(a, b c)") * 2, ["(a b, c)", "(a, b c)"]),
        (("9007199254740992", "9007199254740993.0") * 2, None),
    ],
)
def test_a_value_is_one_state_however_it_is_spelt(write, spellings, expected):
    mdp = model(write("my.csv", two_states(*spellings)), gamma=0.5)
    assert names_of(mdp)[0] == (expected or list(spellings[:2]))
    assert rlsuite.solve(mdp).values == pytest.approx([4, 8])


def test_a_float_column_with_decimal_commas(write):
    text = two_states(0, 1, "0.0", "1.0").replace(",", ";").replace(".", ",")
    assert value(write("my.csv", text), gamma=0.5) == pytest.approx(4)


def test_actions_and_settings_may_spell_a_value_their_own_way(write):
    rows = '"(0,0)",0,end,1,1\n"(0,1)",1,end,0.5,2\n"(0, 1)",1.0,end,0.5,4\n'
    mdp = model(write("my.csv", "# start = (0, 1)\n# actions = 0.0,1.0\n" + HEADER + rows))
    assert (mdp.n_states, mdp.n_actions, rlsuite.solve(mdp).start_value) == (3, 2, 3)


@pytest.mark.parametrize(
    "rows", ["7,go,7.0,1,1\n7.0,go,end,1,2", "1.1,go,1.9,1,1\n1.9,go,1.10,1,2"]
)
def test_spellings_that_may_be_meant_to_differ_stay_apart_and_are_named(write, rows):
    with pytest.warns(UserWarning, match="are read as different states"):
        assert value(write("my.csv", HEADER + rows), gamma=1) == 3


@pytest.mark.parametrize("typed", ["hgih room", "hih room", "high rooom", "high_room", "hígh room"])
def test_a_next_state_one_slip_from_a_state_is_named(write, typed):
    text = two_states("low", "high room", "low", "high room") + f"low,2,{typed},1,0\n"
    with pytest.warns(UserWarning, match=f"line 6: next_state '{typed}' .* write 'high room'"):
        model(write("my.csv", text))


@pytest.mark.parametrize(("high", "typed"), [("high", "top"), ("s2", "s22"), ("12", "21")])
def test_a_next_state_that_leaves_a_state_unreachable_is_named(write, high, typed):
    with pytest.warns(UserWarning, match=f"line 3: next_state '{typed}' .* '{high}' cannot be"):
        model(write("my.csv", two_states("low", high, "low", typed)))


@pytest.mark.parametrize(
    "rows",
    [
        "room 1,go,room 2,1,0",
        "roomA,go,roomB,1,0",
        "HHH,go,HTT,1,0\nHTT,go,HHT,1,0",
        "last,go,lost,1,0",
        "a,go,end,1,0\nattic,go,end,1,0",
        "hold,go,sold,1,0,true",
    ],
)
def test_an_ordinary_terminal_state_gets_no_warning(write, rows):
    assert model(write("my.csv", HEADER[:-1] + ",done\n" + rows)).ending.max() == 1


@pytest.mark.parametrize(
    ("title", "warning"),
    [
        ("# step cost = 1", "'# step cost = 1'"),
        ("Step cost,-1", "'Step cost,-1'"),
        ("# terminal states: a", "terminal states"),
        ("# horizon 10", "horizon"),
        ("# start state a", "start state a"),
        ("# Solved in class with a discount of 0.9.", "Solved in class"),
        ("# discount rate = 5%", "discount rate"),
        ("b,go,a,1,0", "rows go below the header"),
        ("# discount factor = how much the future counts", "gamma is 'how much"),
        ("# start state = the left one", "unknown start state"),
        ("# discount factor = 0.5\n# gamma = 0.99", "line 2 sets gamma too"),
    ],
)
def test_a_title_that_looks_as_if_it_counts_is_named(write, title, warning):
    with pytest.warns(UserWarning, match=f"line 1: this is read as a comment.*{warning}"):
        assert value(write("my.csv", f"{title}\n{HEADER}a,go,a,1,1")) == pytest.approx(100)


@pytest.mark.parametrize(
    "title", ["sep=,", "Author,Ada", "# Start with the easy one.", "# Try: solve --gamma 0.9"]
)
def test_an_ordinary_title_gets_no_warning(write, title):
    assert value(write("my.csv", f"{title}\n{HEADER}a,go,a,1,1")) == pytest.approx(100)


@pytest.mark.parametrize(
    ("headings", "cells", "named"),
    [
        ("cost", "3", "column 'cost' is"),
        ("absorbing,kind", "true,trap", "columns 'absorbing', 'kind' are"),
        ("finished", "2024-05-01", "column 'finished' is"),
        ("done,finished", "false,true", "column 'finished' is"),
        (",", ",0.9", "column number 7 is"),
    ],
)
def test_a_column_that_is_not_read_is_named(write, headings, cells, named):
    with pytest.warns(UserWarning, match=f"line 1: the {named} not read"):
        path = write("my.csv", f"{HEADER[:-1]},{headings}\na,go,a,1,1,{cells}")
        assert value(path) == pytest.approx(100)
