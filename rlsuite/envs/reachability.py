"""Which states an episode can be in, and those where nothing more can happen."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from rlsuite.arrays import Bools
from rlsuite.models.mdp import MDP


def reachable(tables: Sequence[MDP]) -> Bools:
    """(S,): where an episode can be. `tables` are a world's models in the order it has them."""
    from rlsuite.models.graphs import reached_from

    reached = np.zeros(tables[0].n_states, np.bool_)
    for mdp in tables:
        sources = reached | (mdp.start > 0)
        reached = reached_from(mdp.offsets[:: mdp.n_actions], mdp.next_state, sources)
    return reached


def _absorbed(mdp: MDP) -> Bools:
    """(S,): the states from which no reward, metric or ending can be reached."""
    matters = mdp.terminated | (mdp.reward != 0)
    if mdp.reward_std is not None:
        matters |= mdp.reward_std != 0
    is_live = np.logical_or.reduceat(matters, mdp.offsets[: -1 : mdp.n_actions])
    for amounts in mdp.metrics.values():
        is_live |= amounts.any(axis=1)
    if is_live.all():
        return ~is_live

    from scipy import sparse

    from rlsuite.models.graphs import can_reach

    # Only the other states' moves are needed, and they are usually few.
    counts = np.diff(mdp.offsets[:: mdp.n_actions])
    following = mdp.next_state[np.repeat(~is_live, counts)]
    offsets = np.append(0, np.cumsum(counts * ~is_live)).astype(np.int32)
    edges = np.ones(len(following), np.bool_), following, offsets
    return ~can_reach(sparse.csr_array(edges, (mdp.n_states, mdp.n_states)), is_live)


def ended(mdp: MDP) -> MDP:
    """With an ending on entering an absorbed state, which changes no discounted value.

    Arrays and tables have no way to say that an episode ends.
    A world that pays nothing from the start, such as Baird's, is not there for its rewards.
    """
    absorbed = _absorbed(mdp)
    if not absorbed.any() or absorbed[mdp.start > 0].all():
        return mdp
    terminated = mdp.terminated | absorbed[mdp.next_state]
    return dataclasses.replace(mdp, terminated=terminated, stated_terminated=mdp.terminated)
