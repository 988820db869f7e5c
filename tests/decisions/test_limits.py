"""Limits on metrics, against the linear program over occupancies."""

import numpy as np
import pytest
from scipy.optimize import linprog

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.planning import planners
from tests.decisions.helpers import dense_model
from tests.helpers import random_mdp, table


def program(mdp, criterion, at_most, at_least=None, reward=None):
    """The optimum and each limit's price. An average needs a model with one recurrent class."""
    S, A = mdp.legal.shape
    leaving, P = np.repeat(np.eye(S), A, axis=1), mdp.transitions.toarray().T
    flows, sources = leaving - mdp.gamma * P, mdp.start
    if criterion == "average":
        flows, sources = np.vstack([leaving - P, np.ones(S * A)]), np.eye(S + 1)[-1]
    limits = [(name, x, 1) for name, x in at_most.items()]
    limits += [(name, x, -1) for name, x in (at_least or {}).items()]
    found = linprog(
        -(mdp.expected_reward if reward is None else reward).ravel(),
        np.reshape([sign * mdp.metrics[name] for name, _, sign in limits], (-1, S * A)),
        [sign * x for _, x, sign in limits],
        flows,
        sources,
        bounds=[(0, None if legal else 0) for legal in mdp.legal.ravel()],
    )
    return -found.fun, dict(
        zip([name for name, *_ in limits], -found.ineqlin.marginals, strict=True)
    )


def check(mdp, criterion, at_most, at_least=None):
    best = rlsuite.solve(mdp, criterion=criterion, at_most=at_most, at_least=at_least)
    value, prices = program(mdp, criterion, at_most, at_least)
    found = rlsuite.score(best.probabilities, mdp, criterion=criterion)
    assert (best.start_value, found.policy_value) == pytest.approx((value, value), abs=1e-6)
    assert best.start_value - 1e-7 <= value <= best.upper_bound + 1e-7
    assert best.prices == pytest.approx(prices, abs=1e-5)
    assert all(found.metrics[name] <= x + 1e-8 for name, x in at_most.items())
    assert all(found.metrics[name] >= x - 1e-8 for name, x in (at_least or {}).items())
    assert (best.probabilities.max(axis=1) < 1).sum() <= len(prices)


def test_the_shop(shop):
    best = rlsuite.solve(shop, at_most={"lost": 2})
    assert (best.start_value, best.prices["lost"]) == pytest.approx(
        (-368.194252, 7.133571), abs=1e-5
    )
    best = rlsuite.solve(shop, criterion="average", at_most={"lost": 0.1})
    assert (best.start_value, best.prices["lost"]) == pytest.approx(
        (-17.691221, 6.193914), abs=1e-5
    )
    assert np.flatnonzero(best.probabilities.max(axis=1) < 1).tolist() == [4]
    assert best.to_frame().query("stock == 4").probability.tolist() == pytest.approx(
        best.probabilities[4, [0, 8]]
    )
    check(shop, "discounted", {"lost": 2, "orders": 6})


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("criterion", ["discounted", "average"])
def test_random_models(seed, criterion):
    mdp, _ = dense_model(seed)
    usual = rlsuite.score(np.full((5, 3), 1 / 3), mdp, criterion=criterion).metrics
    check(mdp, criterion, {"risk": usual["risk"]})
    check(mdp, criterion, {"risk": usual["risk"]}, {"wear": usual["wear"]})


@pytest.mark.parametrize("seed", range(8))
def test_models_with_endings_masks_and_ties(seed):
    mdp = random_mdp(seed)
    mdp = mdp.with_metrics({"risk": np.random.default_rng(seed).integers(3, size=(6, 3))})
    least = -program(mdp, "discounted", {}, reward=-mdp.metrics["risk"])[0]
    check(
        mdp, "discounted", {"risk": 0.63 * least + 0.37 * rlsuite.solve(mdp).metrics["risk"] + 1e-3}
    )


@pytest.mark.parametrize("criterion", ["discounted", "average"])
def test_the_fast_planner_gives_the_same(criterion, monkeypatch):
    mdp, _ = dense_model(3, n_states=30)
    monkeypatch.setattr(planners, "LARGE", 10)
    check(mdp, criterion, {"risk": 0.8 * rlsuite.solve(mdp, criterion=criterion).metrics["risk"]})


# A short cut that pays 1 more, and crashes half the time.
ROUTES = table([(0, 0, 1, 1, 1), (0, 1, 1, 1, 2)]).with_metrics({"crashes": [[0, 0.5], [0, 0]]})


@pytest.mark.parametrize(
    ("limit", "value", "price"), [(0, 1, 2), (0.1, 1.2, 2), (0.5, 2, 0), (1, 2, 0)]
)
def test_a_price_is_that_of_more_slack(limit, value, price):
    best = rlsuite.solve(ROUTES, at_most={"crashes": limit})
    assert (best.start_value, best.prices["crashes"]) == pytest.approx((value, price))


def test_an_impossible_limit_gets_the_best_that_can_be_reached():
    with pytest.raises(
        RlsuiteError, match=r"crashes at least 0.7; the most that can be reached is 0.5$"
    ):
        rlsuite.solve(ROUTES, at_least={"crashes": 0.7})
    mdp, _ = dense_model(0)
    with pytest.raises(RlsuiteError, match="wear at most 0 together with risk at most 4") as error:
        rlsuite.solve(mdp, at_most={"risk": 4, "wear": 0})
    least = -program(mdp, "discounted", {"risk": 4}, reward=-mdp.metrics["wear"])[0]
    assert (shown := float(str(error.value).split()[-1])) == pytest.approx(least, rel=1e-5)
    assert rlsuite.solve(mdp, at_most={"risk": 4, "wear": shown}).metrics["wear"] <= shown + 1e-9


def test_two_routines_are_mixed_on_the_way_in_or_refused():
    rows = [(0, 0, 1, 1, 0), (0, 1, 2, 1, 0), (1, 0, 1, 1, 0), (2, 0, 2, 1, 1)]
    fork = table(rows).with_metrics({"noise": [0, 0, 1]})
    best = rlsuite.solve(fork, criterion="average", at_most={"noise": 0.25})
    assert best.probabilities[0] == pytest.approx([0.75, 0.25])
    stay_or_go = table([(0, 0, 0, 1, 0), (0, 1, 1, 1, 0), (1, 0, 1, 1, 1)])
    with pytest.raises(RlsuiteError, match="toss of a coin"):
        rlsuite.solve(
            stay_or_go.with_metrics({"noise": [0, 1]}), criterion="average", at_most={"noise": 0.25}
        )


def test_without_a_discount_a_limit_rules_out_idling_for_ever():
    rows = [(0, 0, 0, 1, 0), (0, 1, 1, 1, -3), (0, 2, 0, 0.5, -1), (0, 2, 1, 0.5, -1)]
    best = rlsuite.solve(table(rows).with_metrics({"days": [1, 0]}), at_most={"days": 1.5})
    assert (best.start_value, best.prices["days"]) == pytest.approx((-2.5, 1))


def test_its_agent_draws_its_actions(tmp_path):
    rlsuite.solve(ROUTES, at_most={"crashes": 0.1}).agent().save(tmp_path / "agent.npz")
    agent = rlsuite.load(tmp_path / "agent.npz")
    assert rlsuite.score(agent, ROUTES).metrics["crashes"] == pytest.approx(0.1)
    agent._compiles = False
    assert np.mean([agent.act(0) for _ in range(2000)]) == pytest.approx(0.2, abs=0.04)
    rlsuite.export(agent, tmp_path / "p.csv", ROUTES)
    assert "0,1,0.2" in (tmp_path / "p.csv").read_text()


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"at_most": {"crash": 1}}, "did you mean 'crashes'"),
        ({"at_most": {"crashes": "few"}}, "finite number"),
        ({"at_least": 0.5}, "write it like"),
        ({"at_most": {"crashes": 1}, "horizon": 3}, "drop the horizon"),
    ],
)
def test_a_wrong_limit_is_refused(given, said):
    with pytest.raises(RlsuiteError, match=said):
        rlsuite.solve(ROUTES, **given)
