"""A world and a policy with a memory, together as one Markov chain."""

from typing import NamedTuple

import numpy as np

from rlsuite.arrays import Ints
from rlsuite.models.mdp import MDP
from rlsuite.planning.pomdp.policy_graph import PolicyGraph

_A_LAYER = 200  # its work, where that of a transition is 1


class ProductChain(NamedTuple):
    """A state of `mdp` is a pair: the world's state, and the policy's node."""

    mdp: MDP
    edges: Ints  # a row for each step that goes on: its node, observation and next node


def _entries(offsets: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Every entry of these rows: which of them it is in, and its own index."""
    sizes = offsets[rows + 1] - offsets[rows]
    which = np.repeat(np.arange(len(rows)), sizes)
    return which, np.arange(len(which)) + (offsets[rows] - sizes.cumsum() + sizes)[which]


def product_chain(graph: PolicyGraph, effort: int) -> ProductChain | None:
    """Over the pairs that the policy can reach. None if that takes more than `effort`."""
    mdp, (emissions, emission_row), S = graph.mdp, graph.emissions, graph.mdp.n_states
    starts = np.flatnonzero(mdp.start)
    fresh = first = graph.first(starts) * S + starts
    branching = np.add.reduceat(
        np.diff(emissions.indptr)[emission_row], mdp.offsets[:-1][mdp.legal.ravel()]
    )
    size_of_row = np.zeros(mdp.legal.size, np.int64)
    size_of_row[mdp.legal.ravel()] = branching
    seen, layers, size = set(first.tolist()), [], 0
    while len(fresh):
        nodes, states = np.divmod(fresh, S)
        pair, a = np.nonzero(graph.chances[nodes])
        rows = states[pair] * mdp.n_actions + a
        size += _A_LAYER + size_of_row[rows].sum()
        if size + graph.work > effort:
            return None
        step, outcome = _entries(mdp.offsets, rows)
        which, emitted = _entries(emissions.indptr, emission_row[outcome])
        outcome, pair, a = outcome[which], pair[step[which]], a[step[which]]
        node, o, ends = nodes[pair], emissions.indices[emitted], mdp.terminated[outcome]
        chance = graph.chances[node, a] * mdp.probability[outcome] * emissions.data[emitted]
        reached = fresh[pair]
        for part in np.array_split(np.flatnonzero(~ends), 1 + len(ends) // 5000):
            reached[part] = (
                graph.after(node[part], a[part], o[part]) * S + mdp.next_state[outcome[part]]
            )
            if size + graph.work > effort:
                return None
        layers.append((fresh[pair], reached, chance, mdp.reward[outcome], ends, o))
        fresh = np.array(sorted(set(np.unique(reached).tolist()) - seen), np.int64)
        seen.update(fresh.tolist())
    pairs = np.array(sorted(seen))
    source, reached, chance, reward, ends, o = map(np.concatenate, zip(*layers, strict=True))
    chain = MDP.from_outcomes(
        len(pairs),
        1,
        state=pairs.searchsorted(source),
        action=0,
        next_state=pairs.searchsorted(reached),
        probability=chance,
        reward=reward,
        terminated=ends,
        start=np.bincount(pairs.searchsorted(first), mdp.start[starts], len(pairs)),
        gamma=mdp.gamma,
    )
    return ProductChain(chain, np.column_stack([source // S, o, reached // S])[~ends])
