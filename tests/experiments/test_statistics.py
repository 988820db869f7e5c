import itertools

import numpy as np
import pytest
from scipy import integrate, stats

from rlsuite.experiments import statistics


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([7], 7),
        ([1, 2, 6], 3),
        ([100, 2, 4, -50], 3),
        ([8, 1, 7, 2, 6, 3, 5, 1000], (3 + 5 + 6 + 7) / 4),
        ([0, 1, 3, np.inf], 2),
        ([0, 1, np.inf, np.inf], np.inf),
    ],
)
def test_interquartile_mean_by_hand(scores, expected):
    assert statistics.iqm(np.array(scores, float)) == expected


def test_probability_of_improvement_counts_a_tie_as_half():
    x, y = np.array([1.0, 3, np.inf]), np.array([2.0, 3])
    # 1 loses twice, 3 wins once and ties once, and infinity wins twice.
    assert statistics.probability_of_improvement(x, y) == pytest.approx(3.5 / 6)
    assert statistics.probability_of_improvement(y, x) == pytest.approx(2.5 / 6)


def test_p_values_by_hand():
    # Of the 70 ways to split eight runs in two, two are as extreme as this, and four as the next.
    assert statistics.p_value(np.arange(4.0), np.arange(4.0) + 4) == pytest.approx(2 / 70)
    assert statistics.p_value(np.r_[0.0, 1, 2, 4], np.r_[3.0, 5, 6, 7]) == pytest.approx(4 / 70)
    assert statistics.p_value(np.ones(9), np.ones(9)) == 1
    assert statistics.p_value(np.ones(3), np.zeros(3)) == pytest.approx(2 / 20)
    assert np.isnan(statistics.p_value(np.r_[1, np.nan], np.zeros(3)))


@pytest.mark.parametrize("seed", range(12))
def test_p_values_with_ties_match_a_count_of_every_split(seed):
    rng = np.random.default_rng(seed)
    n, m = rng.integers(1, 7, 2)
    runs = rng.choice([-np.inf, 0, 0, 1, 2.5], n + m)
    wins = np.greater.outer(runs, runs).astype(int) - np.less.outer(runs, runs)
    # Within a side the wins and losses cancel, so this is its lead over the other side.
    leads = [abs(wins[list(side)].sum()) for side in itertools.combinations(range(n + m), n)]
    exact = np.mean(np.array(leads) >= leads[0])
    assert statistics.p_value(runs[:n], runs[n:]) == pytest.approx(exact)


@pytest.mark.parametrize(("seeds", "error"), [(10, 1e-12), (50, 1e-12), (150, 0.01)])
def test_with_two_outcomes_the_p_value_is_fishers(seeds, error):
    x, y = np.zeros(seeds), 1.0 * (np.arange(seeds) < 4)
    exact = stats.fisher_exact([[0, seeds], [4, seeds - 4]]).pvalue
    assert statistics.p_value(x, y) == pytest.approx(exact, abs=error)


@pytest.mark.parametrize(("seeds", "error"), [(20, 1e-12), (51, 0.002)])
def test_without_ties_the_p_value_is_scipys_exact_one(seeds, error):
    x, y = np.random.default_rng(4).normal(size=(2, seeds))
    exact = stats.mannwhitneyu(x + 0.3, y, method="exact").pvalue
    assert statistics.p_value(x + 0.3, y) == pytest.approx(exact, abs=error)


def test_holm_by_hand():
    assert statistics.holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_an_interval_needs_two_runs_and_may_be_infinite():
    assert np.isnan(statistics.estimate(np.array([3.0]))[1:]).all()
    assert statistics.estimate(np.full(5, 3.0)) == (3, 3, 3)
    assert statistics.estimate(np.r_[np.ones(6), np.inf, np.inf]) == (1, 1, np.inf)


@pytest.mark.parametrize("seeds", [10, 30])
@pytest.mark.parametrize(
    ("average", "law"), [("iqm", stats.norm), ("iqm", stats.expon), ("mean", stats.norm)]
)
def test_intervals_cover_the_truth(average, law, seeds):
    truth = law.mean() if average == "mean" else 2 * integrate.quad(law.ppf, 0.25, 0.75)[0]
    experiments = law.rvs(size=(1000, seeds), random_state=np.random.default_rng(1))
    _, low, high = statistics.estimate(experiments, average, resamples=500)
    assert 0.925 <= np.mean((low <= truth) & (truth <= high)) <= 0.98


def test_intervals_of_the_chance_cover_the_truth():
    x, y = np.random.default_rng(2).normal(size=(2, 400, 15))
    _, low, high = statistics.estimate_improvement(x + 0.5, y)
    truth = stats.norm.cdf(0.5 / np.sqrt(2))
    assert 0.925 <= np.mean((low <= truth) & (truth <= high)) <= 0.98


def test_equal_agents_are_seldom_separated():
    experiments = np.random.default_rng(3).normal(size=(400, 2, 10))
    assert 0.02 <= np.mean([statistics.p_value(*both) < 0.05 for both in experiments]) <= 0.07
