"""Worlds and datasets in .xlsx files."""

import datetime
import re
import zipfile

import openpyxl
import pytest
from openpyxl.worksheet.formula import ArrayFormula

import rlsuite
from tests.envs.helpers import model, names_of, refusal, value

HEADER = ["State", "Action", "Next state", "Probability", "Reward", "Done"]
ROWS = [[0, "stay,\nput", 0, 1, 1.125, False], [0, "go", 1.0, "100%", 2, True]]


@pytest.fixture
def saved(tmp_path):
    def saved(**sheets):
        book = openpyxl.Workbook()  # its first sheet stays empty
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "My.XLSX")
        return tmp_path / "My.XLSX"

    return saved


@pytest.mark.usefixtures("nothing_compiles")
def test_a_workbook_is_a_world_that_a_run_keeps(saved, tmp_path):
    rows = [["My world"], ["Discount factor", 0.5], [], HEADER, *ROWS, ["# The end, at last"]]
    path = saved(World=[[None, *row] for row in rows])
    assert names_of(model(path)) == (["0", "1"], ["stay,\nput", "go"])
    assert value(path) == pytest.approx(1.125 / (1 - 0.5))
    env = rlsuite.make_env(path, max_episode_steps=5)
    rlsuite.train(rlsuite.make_agent("random", env), env, episodes=2, out=tmp_path / "run")
    path.unlink()
    assert rlsuite.resume(tmp_path / "run", episodes=4).episodes == 4


def test_the_sheet_with_a_header_is_read_and_the_others_are_named(saved):
    with pytest.warns(UserWarning, match="only the sheet 'World' is read, and not 'Settings'"):
        assert model(saved(Settings=[["gamma", 0.5]], World=[HEADER, *ROWS])).gamma == 0.99


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ([1, "go", 0, datetime.date(2024, 5, 4), 0], "probability is '2024-05-04"),
        ([1, "go", 0, 1, "#DIV/0!"], "reward is '#DIV/0!'"),
        ([1, "go", 0, 1, 0, "=E2>0"], "terminated is '#FORMULA!'; that formula was never"),
        (["=C3", "go", 0, 1, 0], "state is '#FORMULA!'; that formula was never calculated"),
        ([1, ArrayFormula("B5", "=B3"), 0, 1, 0], "action is '#FORMULA!'"),
    ],
)
def test_a_fault_is_given_its_sheet_and_row(saved, last, cause):
    assert f"sheet 'World', line 5: {cause}" in refusal(saved(World=[HEADER, *ROWS, [], last]))


def with_saved_value(path, number, is_calculated=True):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy := path.with_stem("b"), "w") as new:
        for name in old.namelist():
            xml = re.sub(rb"<v ?/>|<v></v>", b"<v>%d</v>" % number, old.read(name))
            new.writestr(name, xml.replace(b'fullCalcOnLoad="1"', b"") if is_calculated else xml)
    return copy


def test_a_formula_counts_as_the_value_saved_with_it_unless_that_is_a_placeholder(saved):
    path = saved(World=[HEADER, ["a", "go", "end", 1, "=2+3"]])
    assert value(with_saved_value(path, 5)) == value(with_saved_value(path, 5, False)) == 5
    assert value(with_saved_value(path, 0)) == 0
    assert "never calculated" in refusal(with_saved_value(path, 0, is_calculated=False))


def test_an_empty_or_vast_workbook_is_refused(saved, monkeypatch):
    assert "there is no header" in refusal(saved())
    monkeypatch.setattr("rlsuite.io.workbook.MAX_UNPACKED_MB", 1)
    assert "unpack to over 1 MB" in refusal(saved(World=[[f"{i:30000}"] for i in range(40)]))


def test_a_workbook_is_a_dataset(saved):
    parts = rlsuite.Dataset.read(
        saved(Log=[["x", "a", "r", "next x", "done"], [0.5, 1, 2, 3, True]])
    ).parts
    assert [parts[role].item() for role in ("obs", "reward", "terminated")] == [0.5, 2, True]
