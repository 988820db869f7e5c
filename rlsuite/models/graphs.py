"""Which states lead where, whatever the probabilities."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from rlsuite.arrays import Bools, Floats, Ints, rows_of_entries
from rlsuite.models.mdp import MDP


def mix_rows(transitions: sparse.csr_array, weights: Floats | Bools) -> sparse.csr_array:
    """(S, S): each state's rows of the (S·A, S) `transitions`, summed with (S, A) `weights`."""
    # With wider numbers here, SciPy would widen a copy of all the model's.
    rows = np.flatnonzero(weights).astype(np.int32)
    offsets = np.searchsorted(rows, np.arange(len(weights) + 1) * weights.shape[1]).astype(np.int32)
    probs = weights.ravel()[rows].astype(np.float64)
    return sparse.csr_array((probs, rows, offsets), transitions.shape[::-1]) @ transitions


def steps_to(graph: sparse.csr_array, targets: Bools) -> Floats:
    """The fewest steps from each state to a target, and ∞ where there is no path."""
    if not targets.any():
        return np.full(len(targets), np.inf)
    indices = np.flatnonzero(targets)
    return csgraph.dijkstra(graph.T, indices=indices, unweighted=True, min_only=True)


def shortest_actions(mdp: MDP, targets: Bools) -> tuple[list[int], int]:
    """The fewest actions that may lead from a start to one of `targets`, and which one that is."""
    rows = rows_of_entries(mdp.offsets)
    state, following = rows // mdp.n_actions, mdp.next_state
    is_open = ~mdp.terminated | targets[following]
    edges = np.ones(is_open.sum()), (state[is_open], following[is_open])
    distance = steps_to(sparse.csr_array(edges, (mdp.n_states, mdp.n_states)), targets)
    s, actions = int(np.where(mdp.start > 0, distance, np.inf).argmin()), list[int]()
    while 0 < distance[s] < np.inf:
        own = np.arange(*mdp.offsets[[s * mdp.n_actions, (s + 1) * mdp.n_actions]])
        i = own[np.where(is_open[own], distance[following[own]], np.inf).argmin()]
        s, actions = int(following[i]), [*actions, int(rows[i] % mdp.n_actions)]
    return actions, s


def reached_from(offsets: Ints, successors: Ints, sources: Bools) -> Bools:
    """Where paths from `sources` lead. State s leads to `successors[offsets[s]:offsets[s + 1]]`."""
    # One more state leads to all the sources, so that one search serves.
    root, reached = len(sources), np.zeros(len(sources) + 1, np.bool_)
    successors = np.concatenate([successors, np.flatnonzero(sources)], dtype=np.int32)
    edges = np.ones(len(successors)), successors, np.append(offsets, len(successors)).astype("i4")
    graph = sparse.csr_array(edges, (root + 1, root + 1))
    reached[csgraph.breadth_first_order(graph, root, return_predecessors=False)] = True
    return reached[:root]


def can_reach(graph: sparse.csr_array, targets: Bools) -> Bools:
    if not targets.any():
        return np.zeros(len(targets), np.bool_)
    into = graph.tocsc()
    return reached_from(into.indptr, into.indices, targets)


def risks(transitions: sparse.csr_array, states: Bools) -> Bools:
    """(S, A): whether an action may lead to one of `states`."""
    return (transitions @ states.astype(np.float64)).reshape(len(states), -1) > 0


def sustainable(transitions: sparse.csr_array, actions: Bools, havens: Bools) -> Bools:
    """The most of (S, A) `actions` that lead only to `havens`, or to states that keep one."""
    kept = np.ascontiguousarray(actions & ~risks(transitions, ~(havens | actions.any(axis=1))))
    count = kept.sum(axis=1) + havens
    emptied = np.flatnonzero((count == 0) & actions.any(axis=1)).tolist()
    if not emptied:
        return kept
    # State by state, since a pass over the whole model for each would be quadratic on a chain.
    into, n_actions = transitions.tocsc(), actions.shape[1]
    first, rows, is_kept, left = (x.data for x in (into.indptr, into.indices, kept.ravel(), count))
    while emptied:
        state = emptied.pop()
        for row in rows[first[state] : first[state + 1]]:
            if is_kept[row]:
                is_kept[row], before = False, row // n_actions
                left[before] -= 1
                if not left[before]:
                    emptied.append(before)
    return kept


def staying_within(transitions: sparse.csr_array, label: np.ndarray) -> Bools:
    """(S, A): whether every state that an action may lead to has the label of the one it left."""
    moves, n_actions = transitions.tocoo(), transitions.shape[0] // len(label)
    stays = np.ones(transitions.shape[0], np.bool_)
    stays[moves.row[label[moves.col] != label[moves.row // n_actions]]] = False
    return stays.reshape(len(label), n_actions)


def end_components(transitions: sparse.csr_array, actions: Bools) -> tuple[np.ndarray, Bools]:
    """A label for each largest set of states that (S, A) `actions` can stay in and move all
    around, and the actions that do stay. Any other state has a label of its own.
    """
    nowhere = np.zeros(len(actions), np.bool_)
    # Staying put joins no states, and leaving it out lets one pass follow a whole chain.
    waits = actions & staying_within(transitions, np.arange(len(actions)))
    moving = actions & ~waits
    while True:
        label, _ = closed_classes(mix_rows(transitions, moving), nowhere)
        staying = moving & staying_within(transitions, label)
        if (staying == moving).all():
            return label, moving | waits
        moving = sustainable(transitions, staying, nowhere)


def spreads_fast(transitions: sparse.csr_array) -> bool:
    """Whether six steps from a few states lead to thousands, as they do not on a map."""
    n_states = transitions.shape[1]
    n_actions = transitions.shape[0] // n_states
    states = np.linspace(0, n_states - 1, 8, dtype=np.int64)
    for _ in range(6):
        rows = (states[:, None] * n_actions + np.arange(n_actions)).ravel()
        states = np.unique(transitions[rows].indices).astype(np.int64)
        if len(states) > 3000:
            return True
    return False


def is_narrow(chain: sparse.csr_array) -> bool:
    """Whether its states can be lined up so that no move is much longer than a map's row."""
    n = chain.shape[0]
    widest = 3 * n**0.5
    # Either would make the ordering slow.
    if spreads_fast(chain) or np.bincount(chain.indices, minlength=n).max() > widest:
        return False
    place, moves = np.argsort(csgraph.reverse_cuthill_mckee(chain)), chain.tocoo()
    return bool(np.abs(place[moves.row] - place[moves.col]).max(initial=0) <= widest)


def closed_classes(chain: sparse.csr_array, ends: Bools) -> tuple[np.ndarray, Bools]:
    """Each state's communicating class, and whether the chain stays in that class for ever."""
    chain.sum_duplicates()  # SciPy's search never returns if a successor is listed twice
    n_classes, label = csgraph.connected_components(chain, connection="strong")
    source, target = chain.nonzero()
    leaks = np.zeros(n_classes, np.bool_)
    leaks[label[source[label[source] != label[target]]]] = True
    leaks[label[ends]] = True
    return label, ~leaks[label]
