import base64
import re
import xml.etree.ElementTree as ET
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlsuite
from rlsuite.cli.options import entries
from tests.experiments.helpers import rows
from tests.experiments.scripted import Scripted
from tests.helpers import trained


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def scripted(label, **settings):
    return {"name": "scripted.py", "label": label, "settings": settings}


def compare(agents, envs="choice.csv", **more):
    small = {"seeds": 8, "episodes": 20, "points": 2, "plots": [], "out": "out"}
    return rlsuite.compare(agents, envs, **small | more)


def test_measures_and_ranks_by_hand():
    result = compare([scripted("none", action=1), scripted("coin", action=2), scripted("best")])
    found = [(r["agent"], r["rank"], r["policy_loss"], r["regret"]) for r in result.summary]
    assert found == [("best", 1, 0, 0), ("coin", 2, 0.5, 10), ("none", 3, 1, 20)]
    best = [row for row in rows("out/results.csv") if row["agent"] == "best" and row["seed"] == "7"]
    assert [(r["episode"], r["return"], r["total_return"]) for r in best] == [
        ("10", "1.0", "10.0"),
        ("20", "1.0", "20.0"),
    ]
    assert [(pair["probability"], pair["separated"]) for pair in result.pairs] == [(1, True)] * 3
    assert "best beats coin" in str(result)
    assert [row["agent"] for row in rows("out/summary.csv")] == ["best", "coin", "none"]


def test_it_says_when_the_data_do_not_separate_agents():
    result = compare([scripted("a", slip=0.5), scripted("b", slip=0.52)], rank_by="total_return")
    assert "The data do not separate a from b" in str(result)
    assert rows("out/pairs.csv")[0]["separated"] == "false"


def test_a_run_is_the_one_that_train_gives(grid):
    compare("q", "grid4x3", seed=5, seeds=2, episodes=300, points=3)
    history = trained("q", grid, seed=6, episodes=300)
    last = rows("out/results.csv")[-1]
    assert (int(last["seed"]), int(last["step"])) == (6, history.steps)
    assert float(last["return"]) == pytest.approx(history.returns[200:].mean())
    exact = rlsuite.score(history.agent, rlsuite.MDP.from_env(grid))
    assert float(last["policy_loss"]) == pytest.approx(exact.policy_loss)


def test_an_environment_with_no_model_is_ranked_by_trial():
    (row,) = compare(Scripted, "CartPole-v1", seeds=2, episodes=None, steps=100).summary
    assert (row["measure"], row["steps"]) == ("eval_return", 100)
    assert 8 <= row["score"] <= 11  # pushing one way topples the pole in about nine steps
    assert np.isnan(row["policy_loss"])


def test_a_point_at_which_no_episode_has_ended_keeps_the_last_means():
    compare(Scripted, "CartPole-v1", seeds=1, episodes=None, steps=14, points=7)
    lengths = [row["length"] for row in rows("out/results.csv")]
    assert lengths[:3] == [""] * 3
    assert lengths[-1] == lengths[-2] != ""


def test_planners_and_an_agent_on_two_lakes(cli):
    lakes = "--env FrozenLake-v1 --env FrozenLake8x8-v1"
    found = cli(f"compare --agents vi,pi,q {lakes} --seeds 3 --points 5 --out out --json").json
    by_name = {(row["env"], row["agent"]): row for row in found["summary"]}
    for lake, optimal in ("FrozenLake-v1", 0.542026), ("FrozenLake8x8-v1", 0.414640):
        vi, pi, q = (by_name[lake, name] for name in ("vi", "pi", "q"))
        assert [vi["policy_value"], pi["policy_value"]] == pytest.approx([optimal] * 2, abs=1e-6)
        assert vi["iterations"] > pi["iterations"] > 1
        assert min(vi["seconds"], pi["seconds"], q["seconds"]) > 0
        assert q["policy_loss"] < 0.2 * optimal
    page = Page("out/report.html")
    assert f"{vi['iterations']} iterations" in page.texts
    assert page.texts.count("G") == 8  # the optimal policy and three others, on each lake
    assert any("alpha=20/(19+n)" in text for text in page.texts)
    assert any(f"numpy {np.__version__}" in text for text in page.texts)
    names = ["return", "policy_loss", "value_error", "regret", "convergence", "deltas"]
    grids = ["policy-1-FrozenLake-v1", "policy-2-FrozenLake8x8-v1"]
    for name, link in zip(names + grids, page.links, strict=True):
        svg = Path(f"out/plots/{name}.svg").read_bytes()
        assert link == f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
        assert (b">optimal" in svg) == (name in names[:4])
        with Image.open(f"out/plots/{name}.png") as picture:
            assert len(picture.getcolors(1 << 24)) > 50


def test_names_stay_text():
    names = ["<script>alert(1)</script>", r"$\oops{$ & co", "=1+1", "_hidden"]
    world = {"name": "choice.csv", "label": "@<b>$x^$"}
    compare([*map(scripted, names)], world, title="<i>", seeds=2, plots=["return"])
    page = Page("out/report.html")
    assert not page.tags & {"script", "b", "i"}
    assert {*names, "@<b>$x^$", "<i>"} <= set(page.texts)
    assert {*names, "@<b>$x^$"} <= set(ET.parse("out/plots/return.svg").getroot().itertext())
    for file in "results", "summary", "pairs":
        table = rows(f"out/{file}.csv")
        assert {row["env"] for row in table} == {"'@<b>$x^$"}
        assert "'=1+1" in {row["agent"] for row in table}


@pytest.mark.usefixtures("no_plots")
def test_a_failed_run_is_reported_and_tried_again(cli):
    command = "compare --agent scripted.py:trouble=. --env choice.csv --seeds 3 --episodes 4"
    Path("order").write_text("raise")
    failed = cli(f"{command} --out out")
    assert failed.status == 1
    assert re.search(r"1 run failed: .* seed 1: .*scripted.py, line \d+: Arithm", failed.err)
    assert {row["seed"] for row in rows("out/results.csv")} == {"0", "2"}
    assert any("<as ordered>" in text for text in Page("out/report.html").texts)
    assert cli("run out/experiment.toml --trust scripted.py --out out").status == 0
    assert Path("log").read_text().split() == ["0", "1", "2", "1"]


def test_a_failed_run_counts_as_the_worst():
    Path("order").write_text("raise")
    agents = [scripted("fragile", trouble="."), scripted("coin", action=2)]
    with pytest.warns(UserWarning, match="1 run failed"):
        result = compare(agents, seeds=3, plots=["policy_loss"])
    found = [(row["agent"], row["runs"], row["score"]) for row in result.summary]
    assert found == [("coin", 3, 0.5), ("fragile", 3, np.inf)]
    assert result.pairs[0]["probability"] == pytest.approx(1 / 3)


def test_the_report_says_why_a_heat_map_is_missing():
    class Fussy(Scripted):
        def predict(self, obs, mask=None):
            assert obs[0] < 1, "never been there"
            return 0

    assert not compare(Fussy, "CartPole-v1", seeds=1, episodes=1, eval_episodes=1).failures
    assert re.search("No heat map of Fussy: .*never been", "".join(Page("out/report.html").texts))


def test_python_warns_of_a_failed_run_and_raises_if_all_fail():
    Path("order").write_text("raise")
    with pytest.warns(UserWarning, match="1 run failed"):
        assert compare(scripted("a", trouble=".")).failures[0]["seed"] == 1
    with pytest.raises(rlsuite.RlsuiteError, match=r"8 runs failed.*FileNotFoundError"):
        compare(scripted("a", trouble="no/such/folder"), out="other")


def test_tensorboard_reads_the_curves_once():
    for _ in range(2):
        compare(scripted("a/../b", action=1), seeds=1, tensorboard=True)
    (file,) = Path("out/tensorboard").rglob("events.*")
    points = EventAccumulator(str(file.parent)).Reload().Scalars("regret")
    assert [(point.step, point.value) for point in points] == [(10, 10), (20, 20)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("q, sarsa,", [("q", {}), ("sarsa", {})]),
        ("q:alpha=0.1,epsilon=0.2,mc", [("q", {"alpha": 0.1, "epsilon": 0.2}), ("mc", {})]),
        ("q:alpha=max(0.1,1/n)", [("q", {"alpha": "max(0.1,1/n)"})]),
        ("mine:Agent:sizes=[1,2]", [("mine:Agent", {"sizes": [1, 2]})]),
        (r"C:\my\agent.py", [(r"C:\my\agent.py", {})]),
    ],
)
def test_agents_with_settings_on_the_command_line(text, expected):
    assert [(each["name"], each["settings"]) for each in entries("--agents", text)] == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "name the agents"),
        ("--agents q,sarssa", "did you mean 'sarsa'"),
        ("--agents q,q", "'q' is listed twice"),
        ("--agents q --agent sarsa:alpah=1", "did you mean 'alpha'"),
        ("--agent q:alpha=2", "alpha is 2"),
        ("--agents q --seeds 0", "seeds is 0"),
        ("--agents q --episodes 5 --steps 5", "choose one"),
        ("--agents q --workers 0", "workers is 0"),
        ("--agents q --rank-by regrets", "did you mean 'regret'"),
        ("--agents vi,pi --set gama=0.5", "did you mean 'gamma'"),
        ("--agents vi --env CartPole-v1", "vi on CartPole-v1"),
        ("--agents scripted.py --env CartPole-v1 --rank-by regret", "no regret to rank by"),
    ],
)
def test_a_mistake_is_named_before_a_folder_is_made(cli, flags, message):
    assert message in cli(f"compare {flags}").error
    assert not Path("runs").exists()
