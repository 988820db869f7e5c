"""What `solve` and `eval` print and write for a decision."""

import csv
import json
import runpy
from pathlib import Path

import pytest

import rlsuite
from rlsuite.experiments.what_if import Case
from rlsuite.plotting.what_if import figure_of

pytestmark = pytest.mark.usefixtures("unrendered", "shop_file")


def rows_of(path):
    return [*csv.DictReader(Path(path).read_text().splitlines())]


def test_the_manual_shows_the_shop_and_its_rule_as_they_are(cli):
    manual = (Path(__file__).parents[2] / "docs/decisions.md").read_text("utf-8")
    command = "solve --env shop.py --criterion average --at-most lost=0.1 --tree 1 --json"
    assert Path("shop.py").read_text() in manual
    assert cli(command).json["tree"]["rules"] in manual


def test_vary_gives_each_optimum_and_the_cost_of_the_default_policy(cli):
    found = cli("solve --env shop.py --vary mean_demand=3,4,6 --json").json
    cases, folder = found["vary"], Path(found["run_dir"])
    assert [c["optimal_value"] for c in cases] == pytest.approx(
        [-293.049501, -358.015185, -480.725986]
    )
    busy = rlsuite.MDP.from_env(rlsuite.make_env("shop.py", mean_demand=6))
    kept = rlsuite.score(lambda stock: 10 - stock if stock <= 2 else 0, busy)
    assert [c["default_policy_loss"] for c in cases[1:]] == pytest.approx([0, kept.policy_loss])
    assert cases[2]["default_policy_metrics"] == pytest.approx(kept.metrics)
    assert json.loads((folder / "vary.json").read_text()) == {"vary": cases}
    row = rows_of(folder / "vary.csv")[1]
    assert (row["mean_demand"], float(row["metric_lost"])) == ("4", pytest.approx(5.519883))


def test_the_plot_has_a_line_for_each_policy_and_rings_a_broken_limit():
    cases = [Case({"x": x}, x, {"m": 1}, {}, 0, x, {"m": 2 * x}, x > 1) for x in (2, 1)]
    value, _, metric = figure_of(cases, "value").axes
    assert [line.get_xydata().tolist() for line in metric.lines] == [
        [[1, 1], [2, 1]],
        [[1, 2], [2, 4]],
    ]
    assert value.lines[-1].get_xydata().tolist() == [[2, 0]]


def test_the_default_policy_is_carried_to_other_states_where_it_can_be(cli):
    small, large = cli("solve --env shop.py --env-set shelf=12 --vary shelf=5,14 --json").json[
        "vary"
    ]
    assert (small["default_policy_value"], large["default_policy_loss"]) == (None, 0)
    assert "no allowed action in state 0" in small["note"]


def test_a_limit_or_the_discount_may_vary(cli):
    command = "solve --env shop.py --at-most lost=4 --vary lost=0,2,9 --json"
    none, tight, loose = cli(command).json["vary"]
    assert none["optimal_value"] is None and "least that can be reached" in none["note"]
    assert (tight["optimal_value"], tight["prices"]["lost"]) == pytest.approx(
        (-368.194252, 7.133571)
    )
    assert (tight["default_policy_breaks_limit"], loose["default_policy_breaks_limit"]) == (
        True,
        False,
    )
    assert tight["settings"] == {"lost_limit": 2}
    assert "unbounded" in cli("solve --env shop.py --vary gamma=1 --json").json["vary"][0]["note"]
    (case,) = cli("solve --env FrozenLake-v1 --vary gamma=1 --json").json["vary"]
    assert case["optimal_value"] == pytest.approx(0.823529, abs=1e-6)


def test_the_report_and_the_run_hold_what_was_asked(cli):
    command = "solve --env shop.py --criterion average --at-most lost=0.1 --tree 1 --out plan"
    out, page = cli(command).out, Path("plan/report.html").read_text("utf-8")
    for said in "at most 0.1", "6.19391", "In state 4 the action is drawn", "up to 11":
        assert said in out and said in page
    assert "http" not in page and page.count("<img") == 2
    assert runpy.run_path("plan/rule.py")["predict"](4) == 7
    assert "not the run's policy" in cli("eval plan/rule.py").error
    found = cli("eval plan --episodes 1 --json").json
    assert (found["policy_value"], found["metrics"]["lost"]) == pytest.approx((-17.691221, 0.1))


def test_eval_gives_the_risk_over_a_horizon(cli, shop):
    cli("solve --env shop.py --out best")
    cli("solve --env shop.py --horizon 2 --out short")
    longer = cli("eval short --horizon 12 --gamma 1 --episodes 400 --json").json
    assert longer["mean_return"] == pytest.approx(longer["policy_value"], abs=8)
    found = cli("eval best --horizon 12 --gamma 1 --episodes 400 --plot risk.png --json").json
    exact = rlsuite.score(lambda s: 10 - s if s <= 2 else 0, shop.with_gamma(1), horizon=12)
    assert (found["policy_value"], found["optimal_value"]) == pytest.approx(
        (exact.policy_value, -212.759281)
    )
    assert found["risk"]["cvar"]["0.05"] == pytest.approx(exact.cvar(0.05))
    assert found["mean_return"] == pytest.approx(exact.policy_value, abs=6)
    assert Path("risk.png").exists()


def test_a_users_text_stays_text(cli):
    Path("odd.py").write_text(
        "start, actions = 0, ['<i>']\n"
        "def step(s, a, rng, label='x'): return 0, 1, False, {'<b>$^$': 1}\n"
    )
    cli("solve --env odd.py --tree 0 --out out --vary label==1+1,<u>")
    page = Path("out/report.html").read_text("utf-8")
    assert "&lt;b&gt;" in page and not any(tag in page for tag in ("<b>", "<i>", "<u>"))
    assert rows_of("out/vary.csv")[0]["label"] == "'=1+1"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--env shop.py --at-most lost=0", "the least that can be reached is"),
        ("--env shop.py --at-least lots=1", "did you mean 'lost'"),
        ("--env shop.py --vary demand=1,2", "did you mean 'mean_demand'"),
        ("--env shop.py --tree 20", "from 0 to 8"),
        ("--at-most lost<1", "like lost=0.1"),
        ("--at-most lost=1 --at-most lost=2", "two limits"),
        ("--at-most lost=1", "this world has none"),
        ("--env tiger --tree 1", "needs an agent that sees the state"),
        ("--steps 10 --vary slip=0,1", "not for an estimate"),
        ("--vary slip=" + ",".join(["0"] * 201), "201 cases"),
    ],
)
def test_a_wrong_request_writes_nothing(cli, flags, said):
    result = cli(f"solve --out out {flags}")
    assert (result.status, result.out, Path("out").exists()) == (1, "", False)
    assert said in result.err.splitlines()[-1]
