"""Merges the states of a model that behave alike."""

import dataclasses

import numpy as np

from rlsuite.arrays import Ints, rows_of_entries
from rlsuite.models.graphs import mix_rows, steps_to
from rlsuite.models.mdp import MDP

_MOST_WORK = 100_000_000  # outcomes, over all the rounds
_ROUNDING = 1e-11


def bisimilar(mdp: MDP, label: Ints) -> Ints:
    """A block for each state. Those in one have the same `label` and, for each action, the same
    probability of each reward with each block. If that takes too long, no two share one.

    Each round splits the blocks by a random projection of those probabilities.
    """
    state, action = np.divmod(rows_of_entries(mdp.offsets), mdp.n_actions)
    kind = np.unique(mdp.reward, return_inverse=True)[1] * mdp.n_actions + action
    if len(np.unique(label)) == mdp.n_states:
        return np.arange(mdp.n_states)
    # A countdown would otherwise take a round for each of its steps.
    moves = mix_rows(mdp.transitions, mdp.legal)
    countdown = steps_to(moves, np.diff(moves.indptr) == 0)
    block = np.unique(np.c_[label, countdown], axis=0, return_inverse=True)[1].ravel()
    rng = np.random.default_rng(0)
    for _ in range(_MOST_WORK // (len(state) + 10_000)):
        if block.max() + 1 == mdp.n_states:
            break
        of_kind, of_block = rng.random(kind.max() + 1), rng.random(block.max() + 1)
        weight = mdp.probability * of_kind[kind] * of_block[block[mdp.next_state]]
        signature = np.bincount(state, weight, mdp.n_states)
        order = np.lexsort((signature, block))
        is_first = (np.diff(block[order]) > 0) | (np.diff(signature[order]) > _ROUNDING)
        if is_first.sum() == block.max():
            return block
        block[order] = np.append(0, is_first.cumsum())
    return np.arange(mdp.n_states)


def renumbered(mdp: MDP, number: Ints, kept: Ints, n_states: int) -> MDP:
    """State s becomes `number[s]`, with the outcomes of those that are `kept`, and no names."""
    state, action = np.divmod(rows_of_entries(mdp.offsets), mdp.n_actions)
    is_kept = np.isin(state, kept)
    found = MDP.from_outcomes(
        n_states,
        mdp.n_actions,
        state=number[state[is_kept]],
        action=action[is_kept],
        next_state=number[mdp.next_state[is_kept]],
        probability=mdp.probability[is_kept],
        reward=mdp.reward[is_kept],
        terminated=mdp.terminated[is_kept],
        start=np.bincount(number, mdp.start, n_states),
        gamma=mdp.gamma,
    )
    metrics = {name: np.zeros(found.legal.shape) for name in mdp.metrics}
    for name, amounts in mdp.metrics.items():
        metrics[name][number[kept]] = amounts[kept]
    return dataclasses.replace(found, cut_mass=mdp.cut_mass, metrics=metrics)
