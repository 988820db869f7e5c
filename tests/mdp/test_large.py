"""Models past the size at which the planners take their short cuts."""

import numpy as np
import pytest
from scipy import sparse

import rlsuite
from rlsuite import MDP, evaluate_policy, optimality_operator, solve
from rlsuite.models.graphs import spreads_fast
from tests.helpers import table


def corridor(n, gamma):
    """Stepping left costs 1 and works 4 times in 5. State 0 absorbs, and so does a far pit."""
    states = np.arange(n)
    left = np.where((states == 0) | (states == n - 1), states, states - 1)
    step = sparse.csr_array((np.full(n, 0.8), (states, left)), (n, n)) + 0.2 * sparse.eye_array(n)
    reward = np.select([states == 0, states == n - 1], [0.0, -2.0], -1.0)
    return MDP.from_arrays([step, sparse.eye_array(n)], reward, gamma, start=n - 2)


def test_a_long_corridor_is_solved_to_its_closed_form_in_a_wave_and_a_check():
    n, gamma = 20_000, 0.999
    solution = solve(corridor(n, gamma))
    discount_a_cell = 0.8 * gamma / (1 - 0.2 * gamma)
    expected = -(1 - discount_a_cell ** np.arange(n)) / (1 - gamma)
    expected[-1] = -2 / (1 - gamma)
    assert solution.values == pytest.approx(expected, abs=1e-6)
    assert solution.iterations == 2


@pytest.mark.parametrize("gamma", [0.99, 1])
def test_waves_agree_with_policy_iteration_on_a_slippery_map(gamma, tmp_path):
    cells = np.random.default_rng(0).choice(list("FH"), (105, 105), p=[0.97, 0.03])
    cells[0, 0], cells[40, 70] = "S", "G"
    (tmp_path / "lake.txt").write_text("\n".join(map("".join, cells)))
    mdp = MDP.from_env(rlsuite.make_env(tmp_path / "lake.txt", slip=0.2), gamma)
    assert not spreads_fast(mdp.transitions)
    solution = solve(mdp)
    assert solution.values == pytest.approx(evaluate_policy(mdp, solution.policy), abs=2e-6)
    assert solution.values == pytest.approx(optimality_operator(mdp, solution.values), abs=1e-8)


def test_a_well_connected_model_takes_a_few_iterations_where_value_iteration_takes_many():
    mdp = MDP.from_env(rlsuite.make_env("garnet", states=12_000), 0.9)
    fast, plain = solve(mdp), solve(mdp, "vi")
    assert spreads_fast(mdp.transitions)
    assert fast.values == pytest.approx(plain.values, abs=2e-6)
    assert fast.q_values == pytest.approx(plain.q_values, abs=2e-6)
    assert fast.iterations < 15


def test_a_well_connected_chain_that_mixes_slowly_is_evaluated_without_factoring_it(monkeypatch):
    """It goes round a ring of layers, and only the first layer pays."""
    monkeypatch.setattr("scipy.sparse.linalg.splu", lambda *_, **__: pytest.fail("it fills in"))
    layers, width, gamma = 60, 450, 0.99
    state = np.arange(layers * width).repeat(4)
    place = np.random.default_rng(0).integers(width, size=len(state))
    moves = state, (state // width + 1) % layers * width + place
    P = sparse.csr_array((np.full(len(state), 1 / 4), moves))
    mdp = MDP.from_arrays([P], np.arange(layers * width) < width, gamma, start=0)
    values = evaluate_policy(mdp, np.zeros(mdp.n_states))
    assert values[0] == pytest.approx(1 / (1 - gamma**layers), rel=1e-10)


def pays_at_the_end(n, reward):
    rows = [(s, 0, s + 1, 1, 0) for s in range(n - 2)]
    return table([*rows, (n - 2, 0, n - 1, 1, reward), (n - 1, 0, n - 1, 1, 0, True)])


def leads_to_a_trap(n, reward):
    """Every step may end the episode, or may go on toward an endless loss."""
    rows = [(s, 0, s + 1, 0.5, -1, ends) for s in range(n - 1) for ends in (True, False)]
    rows += [(s, 1, s, 1, -1) for s in range(1, n)]
    return table([*rows, (0, 1, 0, 1, reward, True)])


def goes_round(n, reward):
    """A ring that pays once a lap and then takes more back, with a free exit everywhere."""
    rows = [(s, 0, (s + 1) % n, 1, {n - 2: reward, n - 1: -2}.get(s, 0)) for s in range(n)]
    return table(rows + [(s, 1, s, 1, 0, True) for s in range(n)])


@pytest.mark.parametrize(
    ("build", "reward"),
    [(pays_at_the_end, -1), (pays_at_the_end, 1), (leads_to_a_trap, -1), (goes_round, 1)],
)
def test_a_longer_chain_takes_no_more_passes_over_the_model(build, reward, monkeypatch):
    products, multiply, passes = [], sparse.csr_array.__matmul__, []
    monkeypatch.setattr(
        sparse.csr_array, "__matmul__", lambda *both: products.append(1) or multiply(*both)
    )
    for n in 100, 900:
        products.clear()
        assert solve(build(n, reward)).start_value == pytest.approx(reward)
        passes.append(len(products))
    assert 0 < passes[1] < 2 * passes[0]


def test_a_model_shares_no_memory_with_the_arrays_it_was_given():
    P, R = [sparse.csr_array([[0.5, 0.5], [0.0, 1.0]])], np.array([[1.0], [0.0]])
    mdp = MDP.from_arrays(P, R, 0.5)
    P[0].data[:], R[:] = 7, 7
    assert solve(mdp).values == pytest.approx([4 / 3, 0], abs=1e-6)
