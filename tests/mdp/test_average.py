"""The average reward, against a linear program, exact fractions and hand arithmetic."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

import rlsuite
from rlsuite import MDP, RlsuiteError
from tests.helpers import table

both_methods = pytest.mark.parametrize("method", ["pi", "vi"])


def solved(mdp, method="auto"):
    return rlsuite.solve(mdp, method, criterion="average")


def random_model(seed, n_states=9, n_actions=3, rare=1.0):
    """Blocks of states that seldom lead back, and sure moves: many classes, and many periods."""
    rng, rows = np.random.default_rng(seed), []
    block, ending = rng.integers(1, 4), rng.choice([0, 0, 0.1])
    for s in range(n_states):
        first = s // block * block
        for a in [a for a in range(n_actions) if rng.random() < 0.6] or [n_actions - 1]:
            chances = rng.choice([1.0, 2.0, rare], rng.choice([1, 1, 2, 3]))
            for chance in chances / chances.sum():
                last = n_states if rng.random() < 0.25 else min(first + block, n_states)
                outcome = rng.integers(first, last), chance, rng.integers(-3, 4)
                rows.append((s, a, *outcome, rng.random() < ending))
    return table(rows, start=rng.dirichlet([1] * n_states))


def dense(mdp):
    """(S, A, S), with each termination leading straight to the start."""
    going_on = mdp.transitions.toarray().reshape(*mdp.legal.shape, -1)
    return going_on + mdp.ending[:, :, None] * mdp.start


def gain_by_linear_program(mdp, allowed):
    """Minimise Σ g, with g ≥ P g and g + h ≥ r + P h (Puterman §9.3)."""
    P, own = dense(mdp)[allowed], np.eye(mdp.n_states)[np.nonzero(allowed)[0]]
    result = linprog(
        np.repeat([1, 0], mdp.n_states),
        A_ub=np.block([[P - own, 0 * own], [-own, P - own]]),
        b_ub=np.append(np.zeros(len(P)), -mdp.expected_reward[allowed]),
        bounds=(None, None),
    )
    return result.x[: mdp.n_states]


def test_gains_agree_with_a_linear_program_and_biases_with_their_definition():
    multichain = periodic = 0
    for seed in range(40):
        mdp = random_model(seed)
        found, states = solved(mdp, ["pi", "vi"][seed % 2]), np.arange(mdp.n_states)
        best = gain_by_linear_program(mdp, mdp.legal)
        assert found.gain == pytest.approx(best, abs=1e-7)
        assert found.start_value == pytest.approx(mdp.start @ best, abs=1e-7)
        assert found.error_bound < 1e-9
        assert mdp.legal[states, found.policy].all()
        assert found.q_values.max(axis=1) == pytest.approx(found.bias, abs=1e-9)

        P, r = dense(mdp)[states, found.policy], mdp.expected_reward[states, found.policy]
        limit = np.linalg.matrix_power((P + np.eye(len(P))) / 2, 2**20)
        assert limit @ r == pytest.approx(best, abs=1e-7)
        assert found.bias == pytest.approx(r - best + P @ found.bias, abs=1e-7)
        assert limit @ found.bias == pytest.approx(0, abs=1e-7)

        other = mdp.legal.argmax(axis=1)
        worth = mdp.start @ gain_by_linear_program(mdp, np.eye(mdp.n_actions, dtype=bool)[other])
        score = rlsuite.score(other, mdp, criterion="average")
        assert score.policy_value == pytest.approx(worth, abs=1e-7)
        assert score.policy_loss == pytest.approx(mdp.start @ best - worth, abs=1e-7)

        roots = np.linalg.eigvals(P)
        multichain += np.ptp(best) > 0.01
        periodic += ((abs(roots) > 1 - 1e-9) & (abs(roots - 1) > 0.1)).any()
    assert min(multichain, periodic) >= 5


def exact_gain(mdp, policy):
    """(1 − γ) V^π in fractions, with γ so near 1 that no float could tell it from the gain."""
    n, gamma = mdp.n_states, 1 - Fraction(1, 10**120)
    start = np.array([*map(Fraction, mdp.start)])
    system = np.eye(n, n + 1, dtype=int).astype(object)
    for s, a in enumerate(policy):
        outcomes = range(*mdp.offsets[s * mdp.n_actions + a :][:2])
        total = sum(Fraction(mdp.probability[i]) for i in outcomes)
        for i in outcomes:
            chance = Fraction(mdp.probability[i]) / total
            onward = start / start.sum() if mdp.terminated[i] else np.arange(n) == mdp.next_state[i]
            system[s, :n] -= gamma * chance * onward
            system[s, n] += (1 - gamma) * chance * Fraction(mdp.reward[i])
    for s in range(n):
        pivot = system[s] / Fraction(system[s, s])
        system -= np.outer(system[:, s], pivot)
        system[s] = pivot
    return system[:, n]


def test_the_bound_holds_in_exact_arithmetic_where_some_outcomes_are_rare():
    for seed in range(24):
        mdp = random_model(seed, 4, 2, rare=[1e-3, 1e-8][seed % 2])
        found = solved(mdp)
        policies = itertools.product(*map(np.flatnonzero, mdp.legal))
        best = np.max([exact_gain(mdp, policy) for policy in policies], axis=0)
        gain = np.array([*map(Fraction, found.gain)])
        for truth in best, exact_gain(mdp, found.policy):
            assert abs(truth - gain).max() <= found.error_bound + 1e-60
        assert found.error_bound < 1e-5


@both_methods
def test_a_cycle_has_its_mean_reward_and_a_bias_for_each_phase(method):
    found = solved(table([(0, 0, 1, 1, 4), (0, 1, 0, 1, 1.9), (1, 0, 0, 1, 0)]), method)
    assert (found.gain.tolist(), found.bias.tolist()) == ([2, 2], [1, -1])
    assert found.policy.tolist() == [0, 0]


@both_methods
def test_no_prize_is_worth_the_least_risk_of_a_lower_gain(method):
    rows = [(0, 0, 0, 1, 1), (0, 1, 0, 1, 100), (0, 1, 1, 1e-17, 100), (1, 0, 1, 1, 0)]
    found = solved(table(rows), method)
    assert (found.gain.tolist(), found.policy[0], found.q_values[0, 1]) == ([1, 0], 0, -np.inf)


def test_after_a_termination_the_next_episode_begins_at_once():
    """One step for 3 beats two for 5, which the total reward would prefer."""
    mdp = table([(0, 0, 1, 1, 0), (0, 1, 0, 1, 3, True), (1, 0, 1, 1, 5, True)])
    assert (solved(mdp).start_value, solved(mdp).policy[0]) == (3, 1)
    usual = rlsuite.solve(mdp)
    assert (usual.policy[0], usual.gain, usual.bias) == (0, None, None)
    coin = rlsuite.score([[0.5, 0.5], [1, 0]], mdp, greedy=False, criterion="average")
    assert coin.policy_value == pytest.approx(4 / 1.5)


@both_methods
def test_the_forest_gains_what_its_oldest_age_pays(method):
    found = solved(MDP.from_env(rlsuite.make_env("forest")), method)
    assert found.gain == pytest.approx([0.9**2 * 4] * 3, abs=1e-12)


def test_a_long_river_is_solved_though_its_first_state_is_all_but_never_visited():
    """Swimming right, each state is visited 7 times as often as the last, but the end 7/8 times."""
    mdp = MDP.from_env(rlsuite.make_env("river-swim", states=30_000))
    found = solved(mdp)
    assert found.start_value == pytest.approx((7 / 8) / (7 / 8 + 7 / 6), abs=1e-9)
    assert found.error_bound < 1e-6


def test_an_unconverged_planner_is_finished_even_through_policies_that_overflow(monkeypatch):
    """A policy that turns right only near the end is trapped there for 10³⁰ steps a state."""
    monkeypatch.setattr("rlsuite.planning.average.MAX_SWEEPS", 1)
    rows = [(s, 0, max(s - 1, 0), 1, 0.5 * (s == 0)) for s in range(20)]
    rows += [(s, 1, max(s - 1, 0), 1e-30, 0) for s in range(20)]
    rows += [(s, 1, min(s + 1, 19), 1, float(s == 19)) for s in range(20)]
    assert solved(table(rows), "vi").gain == pytest.approx([1] * 20)


def test_a_state_that_every_other_leads_to_does_not_make_the_solve_dense():
    """The best is to cut at age 1, which pays 1 for every 1/0.9 + 1 steps."""
    mdp = MDP.from_env(rlsuite.make_env("forest", states=50_000))
    assert solved(mdp).start_value == pytest.approx(0.9 / 1.9)


def test_an_answer_that_cannot_be_proved_is_refused():
    rows = [(0, 0, 1, 1, 0), (1, 0, 0, 1, 0), (1, 0, 2, 1e-30, 0)]
    rows += [(2, 0, 3, 1, 1), (3, 0, 2, 1, 1), (3, 0, 0, 1e-30, 1)]
    with pytest.raises(RlsuiteError, match="beyond floating point"):
        solved(table(rows))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"criterion": "avg"}, "did you mean 'average'"),
        ({"horizon": 3}, "no horizon"),
        ({"method": "lp"}, "use pi, mpi or vi"),
    ],
)
def test_what_has_no_meaning_is_refused(given, message):
    with pytest.raises(RlsuiteError, match=message):
        rlsuite.solve(table([(0, 0, 0, 1, 1)]), **{"criterion": "average"} | given)


@pytest.mark.parametrize("rise", [0, 5e-15, 2e-14, 5e-14, 1e-12])
def test_two_loops_whose_gains_nearly_tie(rise):
    rows = [(0, 0, 0, 1, 1), (0, 1, 1, 1, -2), (1, 0, 1, 1, 1 + rise), (1, 1, 0, 1, 2)]
    rows += [(2, 0, 1, 1, -2), (2, 1, 0, 1, 4)]
    found = rlsuite.solve(table(rows), criterion="average")
    assert (found.start_value, found.error_bound) == pytest.approx((1, 0), abs=1e-9)
