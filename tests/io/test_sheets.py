"""Text into a header and rows, for worlds and logs alike."""

import pytest

import rlsuite
from rlsuite.io.sheet import find_sheet
from rlsuite.io.source import Source
from tests.envs.helpers import model, names_of, refusal


def table(text):
    sheet = find_sheet(Source("f", text.encode()), lambda cells: 3 - len({*"abc"} & {*cells}), "")
    return sheet.headings, list(sheet.rows())


def test_a_quoted_line_break_stays_in_its_heading_or_cell():
    headings, rows = table('A "title\na,"my\nnote",b,c\n1,"x\n# y",2,3\n# z\n4,,5,6\n')
    assert headings == ["a", "my\nnote", "b", "c"]
    assert rows == [(4, ["1", "x\n# y", "2", "3"]), (7, ["4", "", "5", "6"])]


def test_an_unquoted_list_is_one_cell_even_in_a_short_row():
    rows = table('a,b,c\n(0,1),"(0, 5]",array([[1, 2],[3,4]])\n(1,2),7\n:(,x,:)\n')[1]
    assert [cells for _, cells in rows] == [
        ["(0,1)", "(0, 5]", "array([[1,2],[3,4]])"],
        ["(1,2)", "7", ""],
        [":(", "x", ":)"],
    ]


def test_a_header_of_unknown_words_is_still_a_header(tmp_path):
    assert table("My log\nx;y;z\n1;2;3\n") == (["x", "y", "z"], [(3, ["1", "2", "3"])])
    (path := tmp_path / "world.csv").write_text("von,tun,nach,w,lohn\n0,0,0,1,1\n")
    assert "line 1: there is no state column" in refusal(path)


def test_a_name_is_the_same_wherever_it_wraps(tmp_path):
    text = 'state,action,"next\nstate",p,r\n"in\nuse",go,in use,1,0\n'
    (path := tmp_path / "world.csv").write_text(text)
    assert names_of(model(path))[0] == ["in\nuse"]


@pytest.mark.parametrize("name", ["on\nhold", "on\r# hold", " on  hold "])
def test_fit_reads_the_names_that_collect_wrote(name, tmp_path):
    outcomes = {"state": [0, 1], "action": [0, 0], "next_state": [1, 0], "probability": [1, 1]}
    mdp = rlsuite.MDP.from_outcomes(
        2, 1, **outcomes, reward=[1, 0], gamma=0.5, state_names=[name, "off"]
    )
    rlsuite.collect(env := rlsuite.MDPEnv(mdp), steps=40).write(path := tmp_path / "log.csv")
    assert rlsuite.fit(path, env=env, ridge=1e-9).value(0) == pytest.approx(4 / 3, abs=1e-3)
