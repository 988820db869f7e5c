import json

import pytest

from rlsuite.cli import main

FOREST = """\
# gamma = 0.5
# max_episode_steps = 100
# actions = wait,cut
# start = 0
state,action,next_state,probability,reward,terminated
0,wait,0,0.25,0.0,false
0,wait,1,0.75,0.0,false
0,cut,0,1.0,0.0,false
1,wait,0,0.25,4.0,false
1,wait,1,0.75,4.0,false
1,cut,0,1.0,2.0,false
"""


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(line):
        with pytest.raises(SystemExit) as ending:
            main(line.split())
        return ending.value.code, *capsys.readouterr()

    return command


def test_with_no_file_the_table_is_printed(command):
    line = "export --env forest --env-set states=2 --env-set fire=0.25 --gamma 0.5"
    assert command(line) == (0, FOREST, "")


@pytest.mark.parametrize("name", ["world.csv", "new/World.TSV"])
def test_the_table_solves_as_the_world_does(command, tmp_path, name):
    assert command(f"export --env grid4x3 --out {name}")[0] == 0
    assert ("\t" in (tmp_path / name).read_text()) == name.endswith("TSV")
    solution = json.loads(command(f"solve --env {name} --json")[1])
    assert solution["start_value"] == pytest.approx(0.705308, abs=1e-6)


def test_a_file_is_replaced_only_by_force_and_only_by_a_whole_table(command, tmp_path):
    (path := tmp_path / "mine.csv").write_text("precious")
    for line, cause in [
        ("export --env cliff --out mine.csv", "--force"),
        ("export --env blocking-maze --out mine.csv --force", "changes over time"),
        ("export --env cliff --out mine.xlsx", ".csv or .tsv"),
        ("export --env cliff --out mine.csv/inner.csv", "cannot write"),
    ]:
        status, printed, error = command(line)
        assert (status, printed, error.count("\n")) == (1, "", 1) and cause in error
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "precious"
    assert command("export --env cliff --out mine.csv --force")[0] == 0
    assert path.read_text().startswith("# gamma = 1")
