"""Which states an episode can be in, and those where nothing more can happen."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from rlsuite.arrays import Bools
from rlsuite.models.mdp import MDP


def reachable(tables: Sequence[MDP]) -> Bools:
    """(S,): where an episode can be. `tables` are a world's models in the order it has them."""
    reached = np.zeros(tables[0].n_states, np.bool_)
    for mdp in tables:
        reached = _search(mdp, reached | (mdp.start > 0))
    return reached


def _absorbed(mdp: MDP) -> Bools:
    """(S,): the states from which no reward and no ending can be reached."""
    matters = mdp.terminated | (mdp.reward != 0)
    if mdp.reward_std is not None:
        matters |= mdp.reward_std != 0
    is_live = np.logical_or.reduceat(matters, mdp.offsets[: -1 : mdp.n_actions])
    return ~(is_live if is_live.all() else _search(mdp, is_live, backwards=True))


def _search(mdp: MDP, sources: Bools, backwards: bool = False) -> Bools:
    from scipy import sparse

    from rlsuite.models.graphs import can_reach

    offsets = mdp.offsets[:: mdp.n_actions].astype(np.int32)
    edges = np.ones(len(mdp.next_state), np.bool_), mdp.next_state, offsets
    graph = sparse.csr_array(edges, (mdp.n_states, mdp.n_states), copy=True)
    graph.sum_duplicates()
    return can_reach(graph if backwards else graph.T, sources)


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


def as_stated(mdp: MDP) -> MDP:
    """Undoes `ended`. An ending restarts the episode, so it would change the average reward."""
    if mdp.stated_terminated is None:
        return mdp
    return dataclasses.replace(mdp, terminated=mdp.stated_terminated, stated_terminated=None)
