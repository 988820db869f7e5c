"""A command that is killed, or meets a full disk, leaves nothing in the way of its repeat."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import rlsuite

LOG = "s,a,r,sp\n0,0,1,0\n0,1,0,1\n1,0,4,1\n1,1,0,0\n"
# Dies as a kill would, with no clean-up, while the named file is being written.
KILLED = """
import os, sys
from rlsuite.cli import main
name, *words = sys.argv[1:]
replace = os.replace
os.replace = lambda old, new: os._exit(9) if str(new).endswith(name) else replace(old, new)
main(words)
"""


def names_in(folder):
    return sorted(file.name for file in Path(folder).iterdir())


def test_a_killed_fit_and_a_killed_collect_can_be_given_again(cli):
    Path("log.csv").write_text(LOG)
    fit, collect = "fit log.csv --out run", "collect --env forest --steps 9 --out data/d.csv"
    for name, command in ("agent.npz", fit), ("d.csv", collect):
        assert (
            subprocess.run([sys.executable, "-c", KILLED, name, *command.split()]).returncode == 9
        )
    assert "config.toml" in names_in("run")
    assert len(names_in("data")) == 1
    assert cli("export run").error.endswith("give the command that made it again")
    assert "records no environment" in cli("train --config run/config.toml").error

    Path("run/mine.txt").write_text("")
    assert "already holds files" in cli(fit).error
    Path("run/mine.txt").unlink()
    assert cli(fit).status == cli(collect).status == 0
    assert (names_in("run"), names_in("data")) == (["agent.npz", "config.toml"], ["d.csv"])


@pytest.mark.parametrize("command", ["fit log.csv", "train --agent random --episodes 1"])
def test_a_full_disk_leaves_the_folder_empty(command, cli, monkeypatch):
    def replace(old, new, usual=os.replace):
        if str(new).endswith("agent.npz"):
            raise OSError(errno.ENOSPC, "No space left on device")
        usual(old, new)

    Path("log.csv").write_text(LOG)
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        assert "No space left" in cli(command, "--out", "run").error
    assert names_in("run") == []


def test_a_users_own_files_are_never_taken_for_leftovers(cli):
    Path("log.csv").write_text(LOG)
    Path("run").mkdir()
    Path("run/config.toml").write_text("seed = 1")
    assert "already holds files" in cli("fit log.csv --out run").error
    assert names_in("run") == ["config.toml"]


def test_a_folder_may_be_named_like_a_checkpoint(cli):
    Path("log.csv").write_text(LOG)
    assert cli("fit log.csv --gamma 0.5 --out best.npz").status == 0
    assert cli("export best.npz").out == "s,a\n0,1\n1,0\n"
    assert rlsuite.load("best.npz").predict(0) == 1
