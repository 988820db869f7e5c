"""The findings of the gallery's planners and policies, from their files in configs/."""

import json

import numpy as np
import pytest

from rlsuite.experiments.api import run_experiment
from rlsuite.experiments.design import Design
from rlsuite.experiments.plan import Plan
from rlsuite.plotting.policy_map import PolicyMap
from tests.experiments.helpers import ROOT


def run(name, **changes):
    design = Design.read(ROOT / "configs" / f"{name}.toml", plots=[], **changes)
    result = run_experiment(Plan(design), name=name)
    assert not result.failures
    return result


def first_record(result):
    return json.loads((result.out / "runs" / "env1-agent1-seed0.json").read_bytes())


def stages(name):
    return [PolicyMap.from_data(data) for _, data in first_record(run(name))["stages"]]


def test_policy_iteration_improves_the_car_rental_four_times():
    found = stages("car-rental")
    first, second, *_, last = (stage.actions.reshape(21, 21) for stage in found)
    assert len(found) == 5
    assert not first.any()
    assert second[20, 10] == 5 > last[20, 10]  # the first improvement moves far too many
    assert (last[20, 0], last[0, 20], last[10, 10]) == (5, -4, 0)
    assert found[-1].values[[0, -1]] == pytest.approx([421.414, 636.990], abs=1e-3)
    assert (np.diff([stage.values for stage in found], axis=0) >= 0).all()


def test_the_gambler_stakes_all_at_50_and_may_stake_1_at_51():
    first, second, *_, last = stages("gambler")
    capital = np.arange(1, 100)
    assert first.values == pytest.approx(0.4 * (capital >= 50))
    assert second.values[[24, 49, 74]] == pytest.approx([0.4**2, 0.4, 0.4 + 0.6 * 0.4])

    def best(capital):
        return {last.actions[capital - 1], *(a for at, a in last.ties if at == capital)}

    assert [best(25), best(50), best(51), best(75)] == [{25}, {50}, {1, 49}, {25}]


def test_exploring_starts_find_the_strategy_card():
    result = run("blackjack", seeds=1, episodes=1_000_000, points=1)
    found = PolicyMap.from_data(first_record(result)["map"])
    total, card, soft = (
        np.take(p.values, at)
        for p, at in zip(found.points.parts, found.points.places.T, strict=True)
    )
    # The lowest sum at which figure 5.2 sticks, by the dealer's card from the ace up.
    limits = np.array([[17, 13, 13, 12, 12, 12, 17, 17, 17, 17], [19, *[18] * 7, 19, 19]])
    agrees = found.actions == (total < limits[soft, card - 1])
    assert len(agrees) == 280
    assert agrees.mean() > 0.95  # in the rest, the two actions are worth nearly the same
    assert result.summary[0]["policy_loss"] < 0.002


def test_the_assignments_planners_agree_and_its_learners_learn():
    result = run("assignment", seeds=1, steps=300_000, points=1, eval_episodes=10)
    cards, pole = (
        {row["agent"]: row for row in result.summary if row["env"] == env}
        for env in ("blackjack", "CartPole-v1")
    )
    for planner in "vi-textbook", "pi":
        assert cards[planner]["policy_value"] == pytest.approx(-0.046556, abs=1e-6)
        assert pole[planner]["eval_return"] > 195
    for learner in "sarsa", "q":
        assert 0 < cards[learner]["policy_loss"] < 0.015  # always sticking loses 0.14
        assert pole[learner]["eval_return"] > 100  # an untrained agent lasts about 10 steps
    for world in cards, pole:
        assert world["pi"]["iterations"] < world["vi-textbook"]["iterations"]
    assert "Settings differ" not in str(result)
