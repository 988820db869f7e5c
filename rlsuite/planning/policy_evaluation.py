"""Exact policy evaluation: solves V = r + γ P V, at γ = 1 too."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from rlsuite.arrays import Floats
from rlsuite.models.graphs import can_reach, closed_classes, mix_rows
from rlsuite.models.mdp import MDP
from rlsuite.models.policy_arrays import legal_probabilities
from rlsuite.planning.bellman import expectation
from rlsuite.planning.chains import Chain
from rlsuite.planning.rounding import TIE, leak


def evaluate_policy(mdp: MDP, policy: ArrayLike) -> Floats:
    """V^π for an (S,) or (S, A) policy.

    At γ = 1, a state from which the policy may loop for ever is worth ±∞ if the loop gains or
    loses on average, and NaN if its total never settles. A loop that pays nothing is worth 0.
    """
    pi = legal_probabilities(mdp, policy)
    chain = mix_rows(mdp.transitions, pi)
    reward, ending = expectation(pi, mdp.expected_reward), expectation(pi, leak(mdp))
    if mdp.gamma < 1:
        return Chain(mdp.gamma * chain, ending).total(reward)

    label, endless = closed_classes(chain, ends=ending > 0)
    fate = np.zeros(mdp.n_states)
    fate[endless] = endless_values(chain[endless][:, endless], reward[endless], label[endless])
    rises, falls = can_reach(chain, fate > 0), can_reach(chain, fate < 0)
    unsettled = can_reach(chain, np.isnan(fate))
    values = np.select([rises & falls | unsettled, rises, falls], [np.nan, np.inf, -np.inf], 0.0)
    passing = ~endless & (values == 0)
    until_endless = Chain(chain[passing][:, passing], (ending + chain @ endless)[passing])
    values[passing] = until_endless.total(reward[passing])
    return values


def endless_values(chain: sparse.csr_array, reward: Floats, label: np.ndarray) -> Floats:
    """For states in closed classes: the sign of the reward gathered between visits to one state."""
    _, anchors, member_of = np.unique(label, return_index=True, return_inverse=True)
    gains, losses = (np.bincount(member_of, np.maximum(r, 0)) for r in (reward, -reward))
    if (mixed := (gains > 0) & (losses > 0)).any():
        is_anchor = np.isin(np.arange(len(label)), anchors)
        lap = Chain(sparse.csr_array(chain * ~is_anchor), chain @ is_anchor)
        gains[mixed], losses[mixed] = (
            sums[anchors[mixed]] for sums in lap.gains_and_losses(reward)
        )
    net, size = gains - losses, gains + losses
    cases = [size == 0, net > TIE * size, net < -TIE * size]
    return np.select(cases, [0.0, np.inf, -np.inf], np.nan)[member_of]
