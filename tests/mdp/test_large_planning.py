"""The planner and the linear solver of large models, against exact methods and SciPy's LU."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

import rlsuite
from rlsuite import MDP, threads
from rlsuite.planning import average, planners, policy_evaluation, solving
from rlsuite.planning.linear_system import LinearSystem, SparseRows
from tests.helpers import random_mdp, same, table


def walk(side, dimensions, gamma=0.999, costs="distance", scale=1.0):
    """Each action moves along an axis, or slips another way. The first state is home."""
    states = np.arange(side**dimensions)
    place = np.array(np.unravel_index(states, [side] * dimensions))
    steps = [sign * axis[:, None] for axis in np.eye(dimensions, dtype=int) for sign in (-1, 1)]
    to = [np.ravel_multi_index(place + step, [side] * dimensions, mode="clip") for step in steps]
    k, cost = len(steps), place.sum(axis=0) / side if costs == "distance" else 1.0 * (states > 0)
    return MDP(
        len(states),
        k,
        offsets=np.arange(len(states) * k + 1) * k,
        next_state=np.tile(np.transpose(to), k).ravel(),
        probability=np.tile((0.4 * np.eye(k) + 0.6 / k).ravel(), len(states)),
        reward=-scale * np.repeat(cost, k * k),
        terminated=np.zeros(len(states) * k * k, bool),
        start=np.eye(1, len(states), len(states) - 1)[0],
        gamma=gamma,
    )


@pytest.fixture
def unaided(monkeypatch):
    """Call it, and no exact method may finish the work."""

    def forbid():
        monkeypatch.setattr(planners, "LARGE", 0)
        monkeypatch.setattr(solving, "certified", None)
        monkeypatch.setattr(average, "_policy_iteration", None)

    return forbid


@pytest.mark.parametrize("criterion", ["discounted", "average"])
@pytest.mark.parametrize("costs", ["distance", "flat"])
@pytest.mark.parametrize("shape", [(900, 1), (30, 2), (9, 3)])
def test_it_proves_what_exact_policy_iteration_finds(shape, costs, criterion, unaided):
    mdp = walk(*shape, costs=costs)
    exact = rlsuite.solve(mdp, "pi", criterion=criterion)
    unaided()
    found = rlsuite.solve(mdp, criterion=criterion)
    assert abs(found.start_value - exact.start_value) <= found.error_bound + 1e-9 <= 1.01e-6
    slack = 1e-6 if criterion == "discounted" else 1e-5 * np.ptp(exact.values)
    assert np.abs(found.values - exact.values).max() <= slack
    assert np.abs(found.q_values - exact.q_values).max() <= slack
    earned = rlsuite.score(found.policy, mdp, criterion=criterion).policy_value
    assert earned == pytest.approx(exact.start_value, abs=2e-6)
    assert found.iterations < 30


@pytest.mark.parametrize("criterion", ["discounted", "average"])
def test_random_models_with_masks_and_endings(criterion, monkeypatch):
    models = [random_mdp(seed, 0.99, 12) for seed in range(25)]
    exact = [rlsuite.solve(mdp, "pi", criterion=criterion) for mdp in models]
    monkeypatch.setattr(planners, "LARGE", 0)
    for mdp, truth in zip(models, exact, strict=True):
        found = rlsuite.solve(mdp, "mpi", criterion=criterion)
        assert abs(found.start_value - truth.start_value) <= found.error_bound + 1e-11 < 1.1e-6
        own = policy_evaluation.values_by_criterion(found.model, found.policy)[1]()
        assert found.values == pytest.approx(own, abs=1e-4)


def test_states_with_different_gains_keep_them():
    rows = [(0, 0, 1, 0.5, 0), (0, 0, 2, 0.5, 0), (1, 0, 1, 1, 2), (2, 0, 2, 1, 5)]
    found = rlsuite.solve(table(rows), "mpi", criterion="average")
    assert found.gain == pytest.approx([3.5, 2, 5])


def test_large_values_still_get_a_small_bound(unaided):
    exact = rlsuite.solve(walk(900, 1), "pi")
    unaided()
    found = rlsuite.solve(walk(900, 1, scale=2.0**12))
    assert found.error_bound <= 1e-6
    assert found.values / 2**12 == pytest.approx(exact.values, abs=1e-9)


@pytest.mark.parametrize("criterion", ["discounted", "average"])
@pytest.mark.parametrize("method", ["auto", "pi", "mpi"])
def test_news_crosses_a_long_chain_in_a_few_iterations(method, criterion):
    river = MDP.from_env(rlsuite.make_env("river-swim", states=12_000), 0.9999)
    found = rlsuite.solve(river, method, criterion=criterion)
    assert found.iterations < 30 and (found.policy == 1).all()
    if criterion == "average":  # as at the end of any long river
        short = MDP.from_env(rlsuite.make_env("river-swim", states=30))
        assert found.start_value == pytest.approx(
            rlsuite.solve(short, criterion=criterion).start_value, abs=1e-6
        )


@pytest.mark.parametrize("method", ["pi", "mpi"])
def test_gains_far_below_the_tolerance_are_not_chased_along_a_chain(method):
    river = MDP.from_env(rlsuite.make_env("river-swim", states=20_000), 0.995)
    found = rlsuite.solve(river, method)
    assert found.iterations < 30 and found.error_bound <= 1e-6
    short = rlsuite.solve(MDP.from_env(rlsuite.make_env("river-swim", states=900), 0.995), "pi")
    assert found.values[-100:] == pytest.approx(short.values[-100:], abs=1e-6)


@pytest.mark.parametrize("criterion", ["discounted", "average"])
def test_the_number_of_threads_changes_no_bit(criterion, monkeypatch, unaided):
    unaided()
    monkeypatch.setattr(threads, "_WORTH_A_THREAD", 100)
    found = []
    for cores in 1, 3:
        monkeypatch.setattr(threads, "cores", lambda cores=cores: cores)
        found.append(rlsuite.solve(walk(30, 2), criterion=criterion).q_values)
    assert same(*found)


@pytest.mark.parametrize("shape", [(3000, 1), (50, 2), (14, 3)])
def test_the_linear_solver_agrees_with_lu(shape):
    mdp, rng = walk(*shape), np.random.default_rng(0)
    n = mdp.n_states
    rows, b = np.arange(n) * mdp.n_actions + rng.integers(mdp.n_actions, size=n), rng.random(n)
    x, error = LinearSystem(n).pose(SparseRows(mdp.transitions), 0.001, rows, 0.999).solve(b, 1e-10)
    assert error <= 1e-10
    assert x == pytest.approx(spsolve(sparse.eye_array(n) - 0.999 * mdp.transitions[rows], b))


@pytest.mark.parametrize("criterion", ["discounted", "average"])
def test_a_huge_chain_is_scored_with_no_factors(criterion, monkeypatch):
    mdp, policy = walk(40, 2), np.random.default_rng(0).dirichlet(np.ones(4), 1600)
    exact = rlsuite.score(policy, mdp, criterion=criterion)
    monkeypatch.setattr(policy_evaluation, "_HUGE", 1000)
    monkeypatch.setattr(policy_evaluation, "is_narrow", lambda chain: False)
    monkeypatch.setattr(policy_evaluation.Chain, "_factor", None)
    found = rlsuite.score(policy, mdp, criterion=criterion)
    assert found.policy_value == pytest.approx(exact.policy_value, rel=1e-10)


@pytest.mark.parametrize(
    ("shape", "is_rough"), [((60_000, 1), False), ((240, 2), False), ((40, 3), True)]
)
def test_a_huge_line_or_map_is_factored_and_a_cube_is_not(shape, is_rough):
    mdp = walk(*shape)
    chain = policy_evaluation.Chain(
        0.9 * mdp.transitions[:: mdp.n_actions], np.full(mdp.n_states, 0.1)
    )
    assert chain.total(np.ones(mdp.n_states)) == pytest.approx(10)
    assert chain.is_rough == is_rough
