"""A model in the form that planners solve, with the difficulties of γ = 1 taken out.

Without discounting, an agent might loop for ever, and Bellman's equation then has many solutions.
So a state that can idle at no reward gets one more action, STOP, worth 0; and actions that risk an
endless loss are removed. What remains is a shortest-path problem, whose solution is unique among
the values of policies that end.
"""

import dataclasses
from functools import cached_property

import numpy as np
from scipy import sparse

from rlsuite.arrays import Bools, Floats, Ints, row_max
from rlsuite.errors import RlsuiteError
from rlsuite.mdp.evaluation import discounted_sum
from rlsuite.mdp.graphs import can_reach, mix_rows, steps_to
from rlsuite.mdp.model import MDP

STOP = -1


@dataclasses.dataclass(frozen=True)
class Problem:
    mdp: MDP
    reward: Floats  # (S, A); −∞ for an action that may not be taken
    may_stop: Bools
    idle_action: Ints  # the real action that stands for STOP
    doomed: Bools  # worth −∞; planners see these states as stopping

    @cached_property
    def best_reward(self) -> Floats:
        return row_max(self.reward)

    def q_values(self, values: Floats) -> Floats:
        """(S, A), and at γ = 1 a last column for STOP."""
        q = (self.mdp.transitions @ (self.mdp.gamma * values)).reshape(self.reward.shape)
        q += self.reward
        if self.mdp.gamma < 1:
            return q
        return np.column_stack([q, np.where(self.may_stop, 0.0, -np.inf)])

    def chain(self, policy: Ints) -> tuple[sparse.csr_array, Floats]:
        """A policy's discounted transitions, and its rewards."""
        mdp, stops = self.mdp, policy == STOP
        rows = np.arange(mdp.n_states) * mdp.n_actions + np.where(stops, 0, policy)
        chain = mdp.transitions[rows]
        chain.data *= mdp.gamma
        if stops.any():
            chain.data[np.repeat(stops, np.diff(chain.indptr))] = 0.0
            chain.eliminate_zeros()
        return chain, np.where(stops, 0.0, self.reward.take(rows))

    def evaluate(self, policy: Ints) -> Floats:
        """The values of a policy reached by strict improvements on one that ends.

        If such a policy does not end, it has found a loop that gains.
        """
        chain, reward = self.chain(policy)
        if self.mdp.gamma == 1:
            ends = (policy == STOP) | (self.mdp.ending[np.arange(len(policy)), policy] > 0)
            if (stuck := ~can_reach(chain, ends)).any():
                raise unbounded(self.mdp, int(stuck.argmax()), "collect rewards for ever")
        return discounted_sum(chain, reward)

    def improve(self, policy: Ints, values: Floats) -> tuple[Ints, Floats]:
        """The greedy policy, and T*V. Ties keep the present action, so that it cannot cycle."""
        q = self.q_values(values)
        backed_up, improved = row_max(q), policy.copy()
        better = np.flatnonzero(backed_up > q[np.arange(len(q)), policy] + self.rounding(values))
        best = q.take(better, axis=0).argmax(axis=1)
        improved[better] = np.where(best == self.mdp.n_actions, STOP, best)
        return improved, backed_up

    def rounding(self, values: Floats) -> float:
        """Differences below this are taken for rounding."""
        return 1e-13 * float(np.abs(values).max())

    def first_policy(self, values: Floats | None = None) -> Ints:
        """A policy to improve on. At γ = 1 it ends, by actions greedy for `values` if it can."""
        if self.mdp.gamma < 1:
            return (self.reward if values is None else self.q_values(values)).argmax(axis=1)
        q = self.q_values(np.zeros(self.mdp.n_states) if values is None else values)
        policy, settled = np.full(len(q), STOP), np.zeros(len(q), np.bool_)
        choices = [np.isfinite(q)]
        if values is not None:
            choices.insert(0, q >= q.max(axis=1, keepdims=True) - self.rounding(values))
        for allowed in choices:
            if not settled.all():
                actions, found = _toward_the_end(
                    self.mdp, allowed[:, :-1], allowed[:, -1] | settled
                )
                policy = np.where(found & ~settled, actions, policy)
                settled |= found
        return policy


def unbounded(mdp: MDP, state: int, what: str) -> RlsuiteError:
    return RlsuiteError(
        f"values are unbounded at gamma = 1: from state {mdp.name_of_state(state)} an agent can "
        f"{what}; use a gamma below 1"
    )


def pose(mdp: MDP) -> Problem:
    if mdp.gamma < 1:
        reward, nowhere = np.where(mdp.legal, mdp.expected_reward, -np.inf), np.zeros(mdp.n_states)
        return Problem(mdp, reward, nowhere > 0, nowhere.astype(np.int64), nowhere > 0)
    idling = _idling_actions(mdp)
    allowed, doomed = _safe_actions(mdp, idling.any(axis=1))
    return Problem(
        mdp,
        reward=np.where(allowed, mdp.expected_reward, -np.inf),
        may_stop=idling.any(axis=1) | doomed,
        idle_action=np.where(doomed, mdp.legal.argmax(axis=1), idling.argmax(axis=1)),
        doomed=doomed,
    )


def _risks(mdp: MDP, states: Bools) -> Bools:
    """(S, A): whether an action may lead to one of `states`."""
    return (mdp.transitions @ states.astype(np.float64)).reshape(mdp.legal.shape) > 0


def _idling_actions(mdp: MDP) -> Bools:
    """Actions that pay nothing, and lead only to states that have such an action too."""
    idling = mdp.legal & (mdp.expected_reward == 0)
    while idling.any() and (leaving := idling & _risks(mdp, ~idling.any(axis=1))).any():
        idling &= ~leaving
    return idling


def _safe_actions(mdp: MDP, may_stop: Bools) -> tuple[Bools, Bools]:
    """The actions after which ending stays certain, and the states that have none."""
    allowed = mdp.legal.copy()
    while True:
        ends = may_stop | (allowed & (mdp.ending > 0)).any(axis=1)
        doomed = ~can_reach(mix_rows(mdp.transitions, allowed), ends)
        risky = allowed & _risks(mdp, doomed)
        if not risky.any():
            return allowed, doomed
        allowed &= ~risky


def _toward_the_end(mdp: MDP, allowed: Bools, stops: Bools) -> tuple[Ints, Bools]:
    """For each state that can end by `allowed` actions, the one likeliest to bring it nearer."""
    ending = np.where(allowed, mdp.ending, 0.0)
    distance = steps_to(mix_rows(mdp.transitions, allowed), stops | ending.any(axis=1))
    moves = mdp.transitions.tocoo()
    nearer = distance[moves.col] < distance[moves.row // mdp.n_actions]
    progress = np.bincount(moves.row, moves.data * nearer, allowed.size).reshape(allowed.shape)
    actions = np.where(allowed, progress + ending, 0.0).argmax(axis=1)
    return np.where(stops, STOP, actions), np.isfinite(distance)
