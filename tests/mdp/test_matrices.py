"""Matrices in the shapes that other libraries keep them."""

import numpy as np
import pytest
from scipy import sparse

from rlsuite import MDP, RlsuiteError, solve

# Stay, move, or go low. Staying low pays 1 and staying high 4, so at γ = 0.5, V = (4, 8).
P = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[1, 0], [1, 0]]], float)
R = np.array([[1, 0, 0], [4, 0, 0]], float)
BY_OUTCOME = R.T[:, :, None] * P


def objects(matrices):
    array = np.empty(len(matrices), object)
    array[:] = [sparse.csr_matrix(matrix) for matrix in matrices]
    return array


@pytest.mark.parametrize(
    ("moves", "rewards"),
    [
        (P.transpose(1, 0, 2), R),
        (P.transpose(1, 0, 2), BY_OUTCOME.transpose(1, 0, 2)),
        (objects(P), objects(BY_OUTCOME)),
        (P, np.where(P > 0, BY_OUTCOME, -np.inf)),
    ],
)
def test_every_shape_is_the_same_world(moves, rewards):
    q = solve(MDP.from_arrays(moves, rewards, 0.5)).q_values
    assert q == pytest.approx(np.array([[3, 4, 2], [8, 2, 2]]))


@pytest.mark.parametrize("row", [[0, 1], [0, 0], [1, 1]])
@pytest.mark.parametrize("by_outcome", [False, True])
def test_minus_infinity_forbids_an_action_whatever_its_probabilities(row, by_outcome):
    moves, rewards = P.copy(), (BY_OUTCOME if by_outcome else R).copy()
    moves[1, 0], rewards[(1, 0) if by_outcome else (0, 1)] = row, -np.inf
    mdp = MDP.from_arrays(moves, rewards, 0.5)
    assert mdp.legal.tolist() == [[True, False, True], [True] * 3]
    assert solve(mdp).values == pytest.approx([2, 8])


def test_minus_infinity_cannot_fill_a_state_or_be_one_outcome_of_several():
    with pytest.raises(RlsuiteError, match="every action of state 1 has a reward of -inf"):
        MDP.from_arrays(P, [0, -np.inf])
    with pytest.raises(RlsuiteError, match="state 0, action 0 has a reward of -inf"):
        MDP.from_arrays([[[0.5, 0.5], [0, 1]]], [[[0, -np.inf], [0, 0]]])


def test_a_cube_that_may_be_quantecons_is_doubted_only_if_the_order_matters():
    rewards = [[1, 0], [4, -np.inf]]
    assert solve(MDP.from_arrays(P[:2], rewards, 0.5)).values == pytest.approx([4, 8])
    with pytest.warns(UserWarning, match=r"read as \(A, S, S\)"):
        MDP.from_arrays(P[[0, 2]], rewards)
