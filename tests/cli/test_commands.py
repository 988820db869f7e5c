import csv
import dataclasses
import tomllib
from pathlib import Path

import pytest

import rlsuite
from rlsuite.agents.registry import AGENTS
from tests.helpers import CLIFF, TAXI, recent, same, trained


def test_the_main_job_prints_the_policy_the_values_and_the_loss(cli):
    result = cli("train --agent q --env grid4x3")
    assert result.status == 0
    assert "compiled engine" in result.err
    assert [line[:7] for line in result.out.splitlines()[2:4]] == ["→ → → ·", "↑ # ↑ ·"]
    assert "optimal 0.705308" in result.out
    (folder,) = Path("runs").iterdir()
    assert str(folder) in result.out


def test_train_json_matches_the_python_interface_and_the_folder(cli):
    command = (
        "train --episodes 300 --seed 3 --gamma 0.9 --set epsilon=0.5 --env-set step_reward=-0.1"
    )
    result = cli(command, "--json").json
    env = rlsuite.make_env("grid4x3", step_reward=-0.1)
    history = trained("q", env, 3, episodes=300, gamma=0.9, epsilon=0.5)
    score = rlsuite.score(history.agent, rlsuite.MDP.from_env(env, gamma=0.9))
    expected = dataclasses.asdict(score) | {
        "episodes": 300,
        "steps": history.steps,
        "engine": "compiled",
    }
    assert result == result | expected | {"mean_return": history.mean_return}
    assert result["seconds"] > 0
    with Path(result["run_dir"], "episodes.csv").open() as file:
        rows = [[*map(float, row.values())] for row in csv.DictReader(file)]
    assert rows == [
        [*row] for row in zip(range(1, 301), history.returns, history.lengths, strict=True)
    ]

    again = cli("train --json --config", Path(result["run_dir"], "config.toml")).json
    assert again["run_dir"] != result["run_dir"]
    assert same(rlsuite.load(again["run_dir"]).q_values, history.agent.q_values)


def test_flags_win_over_a_config_file(cli):
    Path("job.toml").write_text(
        'agent = "sarsa"\nsteps = 50\n[settings]\ngamma = 0.5\ninitial_value = 1\n'
    )
    assert (
        cli("train --config job.toml --episodes 3 --gamma 0.7 --out run --json").json["episodes"]
        == 3
    )
    config = tomllib.loads(Path("run/config.toml").read_text())
    assert (config["agent"], config["settings"]["gamma"], config["settings"]["initial_value"]) == (
        "sarsa",
        0.7,
        1,
    )


def test_unknown_and_infinite_figures_are_null(cli):
    cart = cli("train --env CartPole-v1 --discretize grid:2 --episodes 5 --json")
    assert "compiled engine" in cart.err
    assert [cart.json[key] for key in ("engine", "optimal_value", "policy_loss")] == [
        "compiled",
        None,
        None,
    ]
    stuck = cli(f"train --env {CLIFF} --gamma 1 --steps 1 --json").json
    assert [stuck[key] for key in ("optimal_value", "policy_loss", "mean_return")] == [
        -13,
        None,
        None,
    ]


def test_resume_and_eval(cli):
    cli("train --episodes 50 --out run")
    resumed = cli("train --resume run --episodes 5000 --json").json
    assert resumed["steps"] == cli("train --episodes 5000 --json").json["steps"]
    assert (
        cli("train --agent q --env grid4x3 --seed 0 --resume run --json").json["episodes"] == 5000
    )
    assert "seed cannot change" in cli("train --resume run --seed 1").error
    assert "drop --out" in cli("train --resume run --out other").error
    played = cli("eval run --episodes 2000 --json").json
    assert played["policy_value"] == resumed["policy_value"]
    assert played["mean_return"] == pytest.approx(played["policy_value"], abs=0.03)


def test_a_passive_run_reports_its_error_and_logs_its_curve(cli):
    cli("train --out teacher")
    result = cli(
        "train --agent td --policy teacher --episodes 2000 --eval-every 1000 --out run --json"
    ).json
    assert 0 < result["value_error"] < 0.1
    with Path("run/episodes.csv").open() as file:
        measured = [row for row in csv.DictReader(file) if row["value_error"]]
    assert [row["episode"] for row in measured] == ["1000", "2000"]
    assert float(measured[-1]["value_error"]) == result["value_error"]


def test_solve(cli):
    result = cli(f"solve --env {TAXI} --method pi --gamma 1 --json").json
    assert result["start_value"] == pytest.approx(7.93)
    assert (len(result["values"]), len(result["policy"])) == (500, 500)
    assert result["error_bound"] < 1e-6 < result["seconds"]
    assert cli("solve --horizon 2 --json").json["start_value"] == pytest.approx(-0.08)
    assert "0.705 0.655 0.611  0.388" in cli("solve --env grid4x3").out
    assert (
        cli("solve --env FrozenLake-v1 --env-set is_slippery=False --gamma 1 --json").json[
            "start_value"
        ]
        == 1
    )


def test_list(cli):
    found = cli("list --json").json
    assert [agent["name"] for agent in found["agents"]] == ["auto", *AGENTS]
    assert "grid4x3" in cli("list").out
    assert "step_reward" in cli("list grid4x3").out
    assert "max Q(s',·)" in cli("list q").out


PLAIN = """
class Lazy:
    def __init__(self, observation_space, action_space, patience=3, **more): ...
    def act(self, obs): ...
    def observe(self, *step): ...
"""


def test_list_describes_a_gymnasium_id_and_a_plug_in(cli, tmp_path):
    (lake,) = cli("list FrozenLake8x8-v1 --json").json["envs"]
    defaults = {each["name"]: each["default"] for each in lake["settings"]}
    assert defaults.items() >= {"map_name": "8x8", "is_slippery": True, "size": None}.items()
    assert all(fact in lake["help"] for fact in ("Discrete(64)", "Discrete(4)", "200 steps"))
    assert cli("list rlsuite/Windy-v0").out == cli("list windy").out
    assert "is_rainy" in cli("list gymnasium.envs.toy_text:TaxiEnv").out or TAXI == "Taxi-v3"
    (tmp_path / "lazy.py").write_text(PLAIN)
    for name in "lazy.py", "lazy.py:Lazy":
        (agent,) = cli(f"list {name} --json").json["agents"]
        assert [(each["name"], each["default"]) for each in agent["settings"]] == [("patience", 3)]
    (tmp_path / "neither.py").write_text("x = 1")
    assert all(part in cli("list neither.py").error for part in ("no step", "defines no agent"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --agent sarssa", "did you mean 'sarsa'"),
        ("train --env grid4x4", "did you mean 'grid4x3'"),
        ("train --env frozenlake-v1", "did you mean 'FrozenLake-v1'"),
        ("train --set alpah=0.1", "did you mean 'alpha'"),
        ("train --env-set step_rewad=1", "did you mean 'step_reward'"),
        ("train --env FrozenLake-v1 --env-set slippery=true", "did you mean 'is_slippery'"),
        ("train --env FrozenLake-v1 --env-set map_name=5x5", "cannot make FrozenLake-v1"),
        recent("train --env FrozenLake-v1 --env-set success_rate=2", "probability of -0.5"),
        ("train --set alpha", "not KEY=VALUE"),
        ("train --set alpha=2", "from 0 to 1"),
        ("train --set alpha=0,5", "must be a number"),
        ("train --set seed=1", "use --seed"),
        ("check q --set seed=1", "the seed is not a setting"),
        ("train --gamma 1.5", "gamma is 1.5"),
        ("train --episodes -3", "episodes is -3"),
        ("train --episodes many", "valid integer"),
        ("train --episodes 5 --steps 5", "choose one"),
        ("train --epsiodes 5", "--episodes"),
        ("train --env-set step_reward=nan", "finite number"),
        ("train --env CartPole-v1", "continuous"),
        ("train --env-set step_reward=0.1", "unbounded"),
        ("train --env CartPole-v1 --agent lookahead --engine compiled", "use engine gym"),
        ("train --agent td --policy optimum", "did you mean 'optimal'"),
        ("train --agent linear-td --env CartPole-v1 --policy optimal", "no exact model"),
        ("train --out file/run", "cannot write file/run"),
        ("train --config missing.toml", "cannot read missing.toml"),
        ("train --config file", "not valid TOML"),
        ("train --resume nowhere", "not a run's folder"),
        ("solve --env-set step_reward=0.1", "unbounded"),
        ("solve --env CartPole-v1", "no transition table"),
        ("solve --method vii", "did you mean 'vi'"),
        ("solve --horizon -1", "horizon is -1"),
        ("list sarssa", "did you mean 'sarsa'"),
        ("trian", "train"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing_behind(command, message, cli):
    Path("file").write_text("not a folder")
    assert message in cli(command).error
    assert [path.name for path in Path().iterdir()] == ["file"]


def test_a_damaged_checkpoint(cli):
    cli("train --episodes 5 --out run")
    Path("run/agent.npz").write_bytes(b"PK nonsense")
    assert "agent.npz is damaged" in cli("eval run").error
    assert "agent.npz is damaged" in cli("train --resume run").error


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("solve --env FrozenLake-v1 --env-set is_slippery=no", "must be true or false"),
        ("train --env FrozenLake-v1 --env-set map_name=None", "cannot record the setting map_name"),
    ],
)
def test_a_setting_that_would_be_misread_is_refused(command, cause, cli, tmp_path):
    assert cause in cli(command).error
    assert list(tmp_path.iterdir()) == []


def test_a_policy_from_a_world_with_other_moves_must_be_asked_for_by_file(cli):
    cli("train --env-set slip=0 --episodes 100 --out sure")
    assert "moves differ" in cli("train --agent td --policy sure").error
    assert cli("train --agent td --policy sure/agent.npz --steps 10").status == 0


def test_an_aliased_world_also_reports_the_policy_as_followed(cli, monkeypatch):
    monkeypatch.setattr("numba.config.DISABLE_JIT", True)
    out = cli("train --env short-corridor --steps 10 --set epsilon=1").out
    assert "with its random choices it is worth -12." in out
