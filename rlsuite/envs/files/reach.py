"""Which states an episode can ever be in."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from rlsuite.arrays import Bools
from rlsuite.models.mdp import MDP


def reachable(tables: Sequence[MDP]) -> Bools:
    """`tables` are a world's models in the order it has them."""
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
