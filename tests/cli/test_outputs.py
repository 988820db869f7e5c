"""Every command checks its outputs before it does any work, and loses no file."""

import pytest

# Each names an input that does not exist, so only an early check can be what refuses it.
FILES = {
    "export nowhere --out": ".csv",
    "export --env nowhere --out": ".csv",
    "collect nowhere --out": ".csv",
    "plot nowhere --out": ".png",
    "play --env nowhere --out": ".toml",
    "watch nowhere --record": ".gif",
    "train --env nowhere --record": ".gif",
    "solve --env nowhere --record": ".gif",
}
FOLDERS = ["train --env nowhere --out", "fit nowhere.csv --out", "distill nowhere --out"]


@pytest.mark.parametrize(("command", "suffix"), FILES.items())
def test_a_file(cli, tmp_path, command, suffix):
    (mine := tmp_path / f"mine{suffix}").write_text("mine")
    assert f"{mine.name} exists; give" in cli(f"{command} {mine.name}").error
    assert "cannot write" in cli(f"{command} {mine.name}/inner{suffix}").error
    assert "give a name that ends in" in cli(f"{command} new.doc").error
    assert [*tmp_path.iterdir()] == [mine] and mine.read_text() == "mine"


@pytest.mark.parametrize("command", FOLDERS)
def test_a_folder(cli, tmp_path, command):
    (mine := tmp_path / "mine").write_text("mine")
    assert "already holds files" in cli(f"{command} .").error
    assert "mine exists; give --out another name" in cli(f"{command} mine").error
    assert "cannot write" in cli(f"{command} mine/inner").error
    assert [*tmp_path.iterdir()] == [mine] and mine.read_text() == "mine"


def test_force_replaces_a_file_and_never_a_folder(cli, tmp_path):
    (tmp_path / "folder.csv").mkdir()
    assert "folder.csv exists" in cli("export --env cliff --out folder.csv --force").error
    (tmp_path / "old.csv").write_text("old")
    assert "or add --force" in cli("export --env cliff --out old.csv").error
    cli("export --env cliff --out old.csv --force")
    assert "next_state" in (tmp_path / "old.csv").read_text()
