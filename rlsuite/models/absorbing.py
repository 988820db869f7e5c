"""Ends an episode where nothing more can happen, as arrays and tables have no way to say."""

import dataclasses
from typing import TypeVar

import numpy as np

from rlsuite.arrays import Bools
from rlsuite.models.mdp import MDP

Model = TypeVar("Model", bound=MDP)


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


def ended(mdp: Model) -> Model:
    """With an ending on entering an absorbed state, which changes no discounted value.

    A world that pays nothing from the start, such as Baird's, is not there for its rewards.
    """
    absorbed = absorbed_states(mdp)
    if not absorbed.any() or absorbed[mdp.start > 0].all():
        return mdp
    terminated = mdp.terminated | absorbed[mdp.next_state]
    return dataclasses.replace(mdp, terminated=terminated, stated_terminated=mdp.terminated)


def as_stated(mdp: Model) -> Model:
    """Undoes `ended`. An ending restarts the episode, so it would change the average reward."""
    if mdp.stated_terminated is None:
        return mdp
    return dataclasses.replace(mdp, terminated=mdp.stated_terminated, stated_terminated=None)
