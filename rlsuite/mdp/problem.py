"""A model in the form that planners solve, with the difficulties of γ = 1 taken out.

Without discounting, an agent might loop for ever, and Bellman's equation then has many solutions.
So a state that can idle at no reward gets one more action, STOP, worth 0; and actions that risk an
endless loss are removed. What remains is a shortest-path problem, whose solution is unique among
the values of policies that end.
"""

import dataclasses

import numpy as np
from scipy import sparse

from rlsuite.arrays import Bools, Floats, Ints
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

    def q_values(self, values: Floats) -> Floats:
        """(S, A + 1), with STOP as the last column."""
        future = (self.mdp.transitions @ values).reshape(self.reward.shape)
        stop = np.where(self.may_stop, 0.0, -np.inf)
        return np.column_stack([self.reward + self.mdp.gamma * future, stop])

    def chain(self, policy: Ints) -> tuple[sparse.csr_array, Floats, Bools]:
        """A policy's discounted transitions, its rewards, and the states where it may end."""
        mdp = self.mdp
        taken = policy[:, None] == np.arange(mdp.n_actions)
        ends = (policy == STOP) | (taken & (mdp.ending > 0)).any(axis=1)
        reward = np.where(taken, self.reward, 0.0).sum(axis=1)
        return mdp.gamma * mix_rows(mdp.transitions, taken), reward, ends

    def evaluate(self, policy: Ints) -> Floats:
        """The values of a policy reached by strict improvements on one that ends.

        If such a policy does not end, it has found a loop that gains.
        """
        chain, reward, ends = self.chain(policy)
        if self.mdp.gamma == 1 and (stuck := ~can_reach(chain, ends)).any():
            raise unbounded(self.mdp, int(stuck.argmax()), "collect rewards for ever")
        return discounted_sum(chain, reward)

    def improve(self, policy: Ints, values: Floats) -> Ints:
        """The greedy policy, keeping the present action on ties so that it cannot cycle."""
        q = self.q_values(values)
        best = q.argmax(axis=1)
        states = np.arange(len(q))
        better = q[states, best] > q[states, policy] + self.rounding(values)
        return np.where(better, np.where(best == self.mdp.n_actions, STOP, best), policy)

    def rounding(self, values: Floats) -> float:
        """Differences below this are taken for rounding."""
        return 1e-13 * float(np.abs(values).max())

    def first_policy(self, values: Floats | None = None) -> Ints:
        """A policy to improve on. At γ = 1 it ends, by actions greedy for `values` if it can."""
        q = self.q_values(np.zeros(self.mdp.n_states) if values is None else values)
        if self.mdp.gamma < 1:
            return q.argmax(axis=1)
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
    allowed = mdp.legal
    idling = np.zeros_like(allowed)
    doomed = np.zeros(mdp.n_states, np.bool_)
    if mdp.gamma == 1:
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
