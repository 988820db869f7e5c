import re
import shutil
from pathlib import Path

import pytest

import rlsuite
from rlsuite.experiments.design import Design
from tests.experiments.helpers import CHOICE, HERE, ROOT, rows

SMALL = 'seeds = 2\nepisodes = 4\nplots = []\nenvs = ["choice.csv"]\n'


def write(text, name="mine.toml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_grid_gives_every_combination(cli):
    write(f"""{SMALL}
        [settings]
        slip = 0.0
        [[agents]]
        name = "scripted.py"
        label = "s"
        grid = {{ action = [1, 0], at = [5, 6] }}
    """)
    summary = cli("run mine.toml --trust scripted.py --seeds 3 --json").json["summary"]
    assert [(row["agent"], row["runs"], row["total_return"]) for row in summary] == [
        ("s action=0, at=5", 3, 4),
        ("s action=0, at=6", 3, 4),
        ("s action=1, at=5", 3, 0),
        ("s action=1, at=6", 3, 0),
    ]


def test_a_file_for_train_is_an_experiment_of_one_agent(cli):
    write('agent = "q"\nenv = "grid4x3"\nseed = 3\nepisodes = 50\n[settings]\nepsilon = 0.5')
    trained = cli("train --config mine.toml --json").json
    write(f"plots = []\n{Path('mine.toml').read_text()}")
    (row,) = cli("run mine.toml --seeds 1 --json").json["summary"]
    assert (row["steps"], row["policy_loss"]) == (trained["steps"], trained["policy_loss"])


def test_a_folder_repeats_its_experiment_without_the_original_files(cli):
    write(f'{SMALL}agents = ["q"]', "away/mine.toml")
    shutil.move("choice.csv", "away")
    assert cli("run away/mine.toml --out first").status == 0
    shutil.rmtree("away")
    assert cli("run first/experiment.toml --out second").status == 0
    assert rows("first/results.csv") == rows("second/results.csv")


def test_a_different_experiment_leaves_a_used_folder_alone(cli):
    write(f'{SMALL}agents = ["scripted.py"]')
    command = "run mine.toml --trust scripted.py --out out"
    assert cli(command).status == 0
    before = contents("out")
    assert "different experiment (it differs in episodes)" in cli(f"{command} --episodes 5").error
    write(CHOICE.replace("0,1,1,1,0", "0,1,1,1,2"), "choice.csv")
    assert "differs in envs" in cli(command).error
    write(CHOICE, "choice.csv")
    write(Path("scripted.py").read_text().replace("action=0", "action=1"), "scripted.py")
    assert "differs in agents" in cli(command).error
    assert "already holds files" in cli("run mine.toml --trust scripted.py --out .").error
    assert contents("out") == before
    again, stored = "run out/experiment.toml --trust scripted.py", Path("out/experiment.toml")
    assert "scripted.py has changed since" in cli(again).error
    stored.write_text(re.sub(r'(, |\n)digest = "\w+"', "", stored.read_text()))
    assert cli(again).status == 0


def test_a_stored_experiment_continues(cli):
    shutil.copytree(HERE / "format-1" / "experiment", "old")
    stored = rows("old/results.csv")
    Path("old/runs/env1-agent1-seed1.json").unlink()
    shutil.copy(HERE / "format-1" / "config.toml", ".")
    assert "already holds 4 of the 5 runs" in cli("run config.toml --out old").err
    for row, then in zip(rows("old/results.csv"), stored, strict=True):
        assert row.keys() >= then.keys()
        if (row["agent"], row["seed"]) != ("Q epsilon=0.1", "1"):
            assert row.items() >= then.items()
    assert "→" in Path("old/report.html").read_text(encoding="utf-8")
    assert "already holds 5 of the 5 runs" in cli("run old/experiment.toml --out old").err


@pytest.mark.parametrize(
    ("record", "message"),
    [("", "is damaged; delete it"), ("[]", "is damaged"), ('{"format": 9}', "upgrade rlsuite")],
)
def test_a_record_that_cannot_be_read_is_named(record, message):
    shutil.copytree(HERE / "format-1" / "experiment", "old")
    write(record, "old/runs/env1-agent1-seed0.json")
    agents = [{"name": "q", "label": "Q", "grid": {"epsilon": [0.1, 0.5]}}, "pi"]
    with pytest.raises(rlsuite.RlsuiteError, match=f"env1-agent1-seed0.json.* {message}"):
        rlsuite.compare(agents, "grid4x3", seeds=2, episodes=20, points=2, out="old")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('agents = ["q"', "not valid TOML"),
        ("", "agents is missing"),
        ("agents = []", "name at least one"),
        ('agents = ["q"]\nsedes = 3', "did you mean 'seeds'"),
        ('agents = ["q"]\nformat = 3', "upgrade rlsuite"),
        ('agents = ["q"]\nsteps = 9', "choose one"),
        ('agents = ["q"]\nagent = "q"', "choose one"),
        ('[[agents]]\nname = "q"\npoints = 3', "points is for the whole experiment"),
        ('[[agents]]\nname = "q"\nalpha = 0.1', "settings = { alpha = 0.1 }"),
        ('[[agents]]\nname = "q"\n[[agents]]\nlabel = "b"', "entry 2: name is missing"),
        ('[[agents]]\nname = "q"\ngrid.alpha = [0.1, 7]', "q alpha=7 on choice.csv"),
        ('[[agents]]\nname = "q"\ngrid.alpha = 0.1', "grid.alpha is 0.1"),
        ('[[agents]]\nname = "q"\ngrid.alpha = []', "a list of them"),
        ('[[agents]]\nname = "q"\nsettings.seed = 1', "seed is not a setting"),
        (f'[[agents]]\nname = "q"\ngrid = {{a = {[1] * 999}, b = {[1] * 999}}}', "limit is 64"),
        ('agents = ["q", "scripted.py"]', "--trust"),
        ('agents = ["os:getcwd"]', "--trust"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_is_named_before_any_run(cli, text, message):
    write(SMALL + text)
    error = cli("run mine.toml").error
    assert message in error
    assert "mine.toml" in error
    assert not Path("runs").exists()


@pytest.mark.parametrize("path", sorted((ROOT / "configs").rglob("*.toml")), ids=lambda p: p.stem)
def test_every_shipped_config_is_an_experiment(path):
    assert Design.read(path).agents
