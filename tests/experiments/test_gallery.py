"""Each book's finding, from its file in configs/ with fewer seeds and points."""

import re
from collections import defaultdict

import numpy as np
import pytest

from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.experiments.api import run_experiment
from rlsuite.experiments.design import Design
from rlsuite.experiments.plan import Plan
from tests.experiments.helpers import ROOT, rows


def curves(name, measure, **changes):
    """An array of (seeds, points) for each agent."""
    design = Design.read(ROOT / "configs" / f"{name}.toml", plots=[], **changes)
    result = run_experiment(Plan(design), name=name)
    assert not result.failures
    found = defaultdict(list)
    for row in rows(result.out / "results.csv"):
        found[row["agent"]].append(float(row[measure] or "nan"))
    return {agent: np.reshape(values, (-1, len(design.stops))) for agent, values in found.items()}


def means(name, measure, **changes):
    return {agent: runs.mean(0) for agent, runs in curves(name, measure, **changes).items()}


@pytest.fixture
def as_plain_python(monkeypatch):
    """With engine="gym". The result is the same, and a short run is quicker than a compile."""
    monkeypatch.setattr(TabularAgent, "_compiles", False)


def test_passive_agents_converge_and_adp_is_quicker_than_td():
    error = means("passive-agents", "value_error", seeds=5, episodes=200, points=10)
    assert all(curve[-1] < 0.7 * curve[0] for curve in error.values())
    assert (error["ADP"] < error["TD alpha=60/(59+n)"]).all()
    assert max(error["ADP"][-1], error["direct utility estimation"][-1]) < 0.07


def test_greedy_adp_sticks_to_a_poor_policy():
    loss = curves("greedy-and-exploring-adp", "policy_loss", seeds=20, points=2)
    assert np.median(loss["exploring"][:, -1]) < 0.02
    assert (np.median(loss["greedy"], axis=0) > 0.05).all()


@pytest.mark.usefixtures("as_plain_python")
def test_td_beats_monte_carlo_on_the_random_walk():
    error = means("random-walk", "value_error", seeds=10, points=4, engine="gym")
    td, mc = ([c.mean() for name, c in error.items() if kind in name] for kind in ("TD", "Monte"))
    assert max(td) < min(mc)


def test_sarsa_earns_more_on_the_cliff_though_q_learning_finds_the_shortest_path():
    earned = means("cliff", "return", seeds=10, points=2)
    assert -35 < earned["SARSA"][-1] < -17
    assert earned["Q-learning"][-1] < earned["SARSA"][-1] - 10
    loss = curves("cliff", "policy_loss", seeds=10, points=2)
    assert (loss["Q-learning"][:, -1] == 0).all()
    assert (loss["SARSA"][:, -1] >= 2).all()


@pytest.mark.usefixtures("as_plain_python")
def test_q_learning_is_lured_left_and_double_q_learning_is_not():
    length = means("maximisation-bias", "length", seeds=30, points=6, engine="gym")
    single, double = length["Q-learning"] - 1, length["double Q-learning"] - 1
    assert single[0] > 0.7
    assert double[0] < 0.45
    assert (double[1:] < 0.2).all()


def test_planning_saves_real_steps_in_the_dyna_maze():
    length = means("dyna-maze", "length", seeds=8, episodes=10)
    none, five, fifty = (length[f"Dyna-Q planning_steps={n}"] for n in (0, 5, 50))
    assert none[1:].sum() > 3 * five[1:].sum() > 3 * fifty[1:].sum()
    assert fifty[3:].mean() < 25  # the shortest path is 14


def test_dyna_q_plus_recovers_sooner_in_the_blocking_maze():
    total = means("blocking-maze", "total_return", seeds=8, points=3)
    plain, plus = (total[name][2] - total[name][0] for name in ("Dyna-Q", "Dyna-Q+"))
    assert plus > 1.3 * plain
    assert plus > 60


def test_only_dyna_q_plus_finds_the_shortcut():
    length = curves("shortcut-maze", "length", seeds=6, points=6)
    # The old way takes 16 steps, and the new one 10.
    assert length["Dyna-Q+"][:, -1].max() < 15 < np.median(length["Dyna-Q"][:, -1])


def test_a_baseline_lets_reinforce_learn_sooner():
    plain, based = means("reinforce-baseline", "return", seeds=16, points=5).values()
    assert based[1] > max(-14, plain[1] + 3)  # from about −80; no policy does better than −11.66
    assert plain[-1] > -16


def test_only_directed_exploration_reaches_the_bottom_of_a_deep_sea():
    deep = {"name": "deep-sea", "settings": {"size": 14}}
    loss = curves("deep-sea", "policy_loss", seeds=3, episodes=200, points=1, envs=[deep])
    assert len(loss) == 4
    for agent, runs in loss.items():
        assert np.median(runs) == pytest.approx(0.99 * ("Q-learning" in agent), abs=0.02)


def test_the_page_shows_each_of_these():
    page = (ROOT / "docs" / "development" / "gallery.md").read_text(encoding="utf-8")
    names = re.findall(r"pictures/gallery/([\w-]+)\.png", page)
    assert len(names) >= 14
    for name in names:
        assert f"configs/{name}.toml" in page
        assert (ROOT / "docs" / "pictures" / "gallery" / f"{name}.png").is_file()
