"""Which states an episode can be in, and those where nothing more can happen."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from rlsuite.arrays import Bools
from rlsuite.models.mdp import MDP


def absorbed_states(mdp: MDP) -> Bools:
    """(S,): the states from which no reward and no ending can be reached."""
    matters = mdp.terminated | (mdp.reward != 0)
    if mdp.reward_std is not None:
        matters |= mdp.reward_std != 0
    offsets = mdp.offsets[:: mdp.n_actions]
    is_live = np.logical_or.reduceat(matters, offsets[:-1])
    if is_live.all():
        return ~is_live

    from scipy import sparse

    from rlsuite.models.graphs import can_reach

    edges = np.ones(len(matters), np.bool_), mdp.next_state, offsets.astype(np.int32)
    graph = sparse.csr_array(edges, (mdp.n_states, mdp.n_states), copy=True)
    graph.sum_duplicates()
    return ~can_reach(graph, is_live)


def ended(mdp: MDP) -> MDP:
    """With an ending on entering an absorbed state, which changes no discounted value.

    Arrays and tables have no way to say that an episode ends.
    A world that pays nothing from the start, such as Baird's, is not there for its rewards.
    """
    absorbed = absorbed_states(mdp)
    if not absorbed.any() or absorbed[mdp.start > 0].all():
        return mdp
    terminated = mdp.terminated | absorbed[mdp.next_state]
    return dataclasses.replace(mdp, terminated=terminated, stated_terminated=mdp.terminated)


def as_stated(mdp: MDP) -> MDP:
    """Undoes `ended`. An ending restarts the episode, so it would change the average reward."""
    if mdp.stated_terminated is None:
        return mdp
    return dataclasses.replace(mdp, terminated=mdp.stated_terminated, stated_terminated=None)


def reachable(tables: Sequence[MDP]) -> Bools:
    """`tables` are a world's models in the order it has them."""
    from scipy import sparse
    from scipy.sparse import csgraph

    reached = np.zeros(tables[0].n_states + 1, np.bool_)
    for mdp in tables:
        # One more node leads to all the states to search from.
        root = mdp.n_states
        sources = np.flatnonzero(reached[:-1] | (mdp.start > 0)).astype(np.int32)
        targets = np.concatenate([mdp.next_state, sources])
        offsets = np.append(mdp.offsets[:: mdp.n_actions], len(targets)).astype(np.int32)
        graph = sparse.csr_array((np.ones(len(targets)), targets, offsets), (root + 1, root + 1))
        reached[csgraph.breadth_first_order(graph, root, return_predecessors=False)] = True
    return reached[:-1]
