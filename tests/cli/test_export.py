import pytest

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


def test_with_no_file_the_table_is_printed(cli):
    line = "export --env forest --env-set states=2 --env-set fire=0.25 --gamma 0.5"
    assert cli(line) == (0, FOREST, "")


@pytest.mark.parametrize("name", ["world.csv", "new/World.TSV"])
def test_the_table_solves_as_the_world_does(cli, tmp_path, name):
    assert cli(f"export --env grid4x3 --out {name}").status == 0
    assert ("\t" in (tmp_path / name).read_text()) == name.endswith("TSV")
    solution = cli(f"solve --env {name} --json").json
    assert solution["start_value"] == pytest.approx(0.705308, abs=1e-6)


def test_a_file_is_replaced_only_by_force_and_only_by_a_whole_table(cli, tmp_path):
    (path := tmp_path / "mine.csv").write_text("precious")
    for line, cause in [
        ("export --env cliff --out mine.csv", "--force"),
        ("export --env blocking-maze --out mine.csv --force", "changes over time"),
        ("export --env cliff --out mine.xlsx", ".csv or .tsv"),
        ("export --env cliff --out mine.csv/inner.csv", "cannot write"),
    ]:
        assert cause in cli(line).error
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "precious"
    assert cli("export --env cliff --out mine.csv --force").status == 0
    assert path.read_text().startswith("# gamma = 1")
