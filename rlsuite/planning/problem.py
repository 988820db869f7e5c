"""A model in the form that planners solve, with the difficulties of γ = 1 taken out.

Without discounting, an agent might loop for ever, and Bellman's equation then has many solutions.
So a state that can idle at no reward gets one more action, STOP, worth 0; and actions that risk an
endless loss are removed. What remains is a shortest-path problem, whose solution is unique among
the values of policies that end.
"""

import dataclasses
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rlsuite.arrays import Bools, Floats, Ints, row_max
from rlsuite.errors import RlsuiteError
from rlsuite.models import graphs
from rlsuite.models.mdp import MDP
from rlsuite.planning.bellman import TIE, backup_error, leak
from rlsuite.planning.policy_evaluation import Chain, endless_values

STOP = -1


class PrecisionError(RlsuiteError):
    """Floating point cannot hold a policy's values, or cannot tell it from a better one."""


class Unbounded(RlsuiteError):
    """With no discount and no horizon, some value is infinite."""


class Evaluation(NamedTuple):
    policy: Ints
    values: Floats
    size: Floats  # the expected sum of |reward|, which sets the scale of each state's rounding
    chain: Chain


@dataclasses.dataclass(frozen=True)
class Problem:
    mdp: MDP
    reward: Floats  # (S, A); −∞ for an action that may not be taken
    may_stop: Bools
    idle_action: Ints  # the real action that stands for STOP
    doomed: Bools  # worth −∞; planners see these states as stopping
    stop_reward: Floats | float = 0.0

    @cached_property
    def best_reward(self) -> Floats:
        return row_max(self.reward)

    @cached_property
    def terminates(self) -> bool:
        return bool(self.mdp.ending.any())

    @cached_property
    def leak(self) -> Floats:
        return leak(self.mdp)

    @cached_property
    def backup_error(self) -> tuple[float, float]:
        return backup_error(self.mdp)

    def q_values(self, values: Floats) -> Floats:
        """(S, A), and at γ = 1 a last column for STOP."""
        q = (self.mdp.transitions @ (self.mdp.gamma * values)).reshape(self.reward.shape)
        q += self.reward
        if self.mdp.gamma < 1:
            return q
        return np.column_stack([q, np.where(self.may_stop, self.stop_reward, -np.inf)])

    def transitions(self, policy: Ints) -> sparse.csr_array:
        """(S, S), discounted."""
        mdp, stops = self.mdp, policy == STOP
        chain = mdp.transitions[np.arange(mdp.n_states) * mdp.n_actions + np.maximum(policy, 0)]
        chain.data *= mdp.gamma
        if stops.any():
            chain.data[np.repeat(stops, np.diff(chain.indptr))] = 0.0
            chain.eliminate_zeros()
        return chain

    def rewards(self, policy: Ints) -> Floats:
        return _taken(self.reward, policy, self.stop_reward)

    def evaluate(self, policy: Ints) -> Evaluation:
        """The values of a policy that is discounted, or sure to end."""
        chain = Chain(self.transitions(policy), _taken(self.leak, policy, 1.0))
        gains, losses = chain.gains_and_losses(self.rewards(policy))
        if (lost := ~np.isfinite(gains + losses)).any():
            raise imprecise(self.mdp, lost)
        size = gains + losses
        return Evaluation(policy, gains - losses, size + chain.is_rough * 10 * size.max(), chain)

    def greedy(self, q: Floats, policy: Ints, size: Floats) -> tuple[Ints, Floats]:
        """The best actions and their values. Ties keep the present action, so that it cannot cycle.

        Each state judges a tie by its own `size`, so a large value elsewhere hides no improvement.
        """
        backed_up, improved = row_max(q), policy.copy()
        tie = TIE * size + np.finfo(float).tiny
        better = np.flatnonzero(backed_up > q[np.arange(len(q)), policy] + tie)
        best = q.take(better, axis=0).argmax(axis=1)
        improved[better] = np.where(best == self.mdp.n_actions, STOP, best)
        return improved, backed_up

    def improve(self, found: Evaluation) -> Ints:
        """The greedy policy. At γ = 1 it still ends: a loop either gains, or was only a tie."""
        q = self.q_values(found.values)
        while True:
            policy, _ = self.greedy(q, found.policy, found.size)
            changed = policy != found.policy
            if self.mdp.gamma < 1 or not changed.any():
                return policy
            if not (ties := changed & self._loops(policy)).any():
                return policy
            q[ties, policy[ties]] = -np.inf

    def _loops(self, policy: Ints) -> Bools:
        """The states that a policy visits for ever. If it gains by that, there is no optimum."""
        chain = self.transitions(policy)
        label, endless = graphs.closed_classes(chain, ends=_taken(self.leak, policy, 1.0) > 0)
        if endless.any():
            reward = _taken(self.mdp.expected_reward, policy, 0.0)[endless]
            gains = endless_values(chain[endless][:, endless], reward, label[endless]) > 0
            if gains.any():
                state = int(np.flatnonzero(endless)[gains.argmax()])
                raise unbounded(self.mdp, state, "collect rewards for ever")
        return endless

    def bracket(self, values: Floats, backed_up: Floats, tol: float) -> tuple[float, float]:
        """A shift and a bound: V* and the greedy policy's values are that near to T*V + shift.

        With d = T*V − V, they are T*V + γ/(1−γ) times min d to max d (MacQueen), for γ < 1.
        The bound is infinite if it would be above `tol`, and more sweeps can lower it.
        """
        gamma, change = self.mdp.gamma, backed_up - values
        low, high, reach = float(change.min()), float(change.max()), gamma / (1 - gamma)
        fixed, relative = self.backup_error
        largest = float(np.abs(backed_up).max()) + max(-low, high) / (1 - gamma)
        rounding = (fixed + relative * largest) / (1 - gamma)
        shift, bound = reach * (low + high) / 2, reach * (high - low) / 2 + rounding
        if self.terminates:
            # The ended episode is a state whose value never changes, so the bracket must hold 0.
            shift, bound = 0.0, reach * max(-low, high) + rounding
        return shift, bound if bound <= max(tol, 1.25 * rounding) else np.inf

    def first_policy(self, values: Floats | None = None) -> Ints:
        """A policy to improve on. At γ = 1 it ends, by actions greedy for `values` if it can."""
        if self.mdp.gamma < 1:
            return (self.reward if values is None else self.q_values(values)).argmax(axis=1)
        q = self.q_values(np.zeros(self.mdp.n_states) if values is None else values)
        policy, settled = np.full(len(q), STOP), np.zeros(len(q), np.bool_)
        choices = [np.isfinite(q)]
        if values is not None:
            best = row_max(q)[:, None]
            choices.insert(0, q >= best - TIE * np.abs(best))
        for allowed in choices:
            if not settled.all():
                actions, found = toward_the_end(self.mdp, allowed[:, :-1], allowed[:, -1] | settled)
                policy = np.where(found & ~settled, actions, policy)
                settled |= found
        return policy


def unbounded(mdp: MDP, state: int, what: str) -> Unbounded:
    return Unbounded(
        f"values are unbounded at gamma = 1: from state {mdp.name_of_state(state)} an agent can "
        f"{what}; use a gamma below 1, or solve for the reward per step with --criterion average "
        "(in Python, criterion=)"
    )


def imprecise(mdp: MDP, states: Bools) -> PrecisionError:
    return PrecisionError(
        f"the value of state {mdp.name_of_state(int(states.argmax()))} is beyond floating point: "
        "an episode from there can last too long, or pay too much; use a lower gamma or smaller "
        "rewards"
    )


def pose(mdp: MDP) -> Problem:
    if mdp.gamma < 1 or mdp.criterion == "average":
        reward, nowhere = np.where(mdp.legal, mdp.expected_reward, -np.inf), np.zeros(mdp.n_states)
        return Problem(mdp, reward, nowhere > 0, nowhere.astype(np.int64), nowhere > 0)
    free = mdp.legal & (mdp.expected_reward == 0)
    idling = graphs.sustainable(mdp.transitions, free, havens=np.zeros(mdp.n_states, np.bool_))
    allowed, doomed = _safe_actions(mdp, idling.any(axis=1))
    return Problem(
        mdp,
        reward=np.where(allowed, mdp.expected_reward, -np.inf),
        may_stop=idling.any(axis=1) | doomed,
        idle_action=np.where(doomed, mdp.legal.argmax(axis=1), idling.argmax(axis=1)),
        doomed=doomed,
    )


def pose_loops(problem: Problem) -> Problem | None:
    """The actions that may be on a loop, if one pays. Solving this fails just when a loop gains."""
    mdp = problem.mdp
    looping = mdp.legal & (mdp.ending == 0)
    if mdp.gamma < 1 or not (mdp.expected_reward[looping] > 0).any():
        return None
    label, _ = graphs.closed_classes(graphs.mix_rows(mdp.transitions, looping), problem.doomed)
    looping &= graphs.staying_within(mdp.transitions, label)
    pays = (looping & (mdp.expected_reward > 0)).any(axis=1)
    if not pays.any():
        return None
    # If every state could stop, news of a reward would spread by one state an iteration.
    may_stop = pays | ~graphs.can_reach(graphs.mix_rows(mdp.transitions, looping), pays)
    reward = np.where(looping, mdp.expected_reward, -np.inf)
    return dataclasses.replace(problem, reward=reward, may_stop=may_stop)


def _taken(table: Floats, policy: Ints, at_stop: Floats | float) -> Floats:
    """Each state's entry of an (S, A) table."""
    rows = np.arange(len(policy)) * table.shape[1] + policy
    return np.where(policy == STOP, at_stop, table.take(rows))


def _safe_actions(mdp: MDP, may_stop: Bools) -> tuple[Bools, Bools]:
    """The actions after which ending stays certain, and the states that have none."""
    allowed = mdp.legal
    while True:
        ends = may_stop | (allowed & (mdp.ending > 0)).any(axis=1)
        doomed = ~graphs.can_reach(graphs.mix_rows(mdp.transitions, allowed), ends)
        if not (allowed & graphs.risks(mdp.transitions, doomed)).any():
            return allowed, doomed
        # Staying put saves no state, and leaving it out lets one pass follow a whole chain.
        waits = graphs.staying_within(mdp.transitions, np.arange(mdp.n_states)) & (mdp.ending == 0)
        allowed = graphs.sustainable(mdp.transitions, allowed & ~waits & ~doomed[:, None], may_stop)


def toward_the_end(mdp: MDP, allowed: Bools, stops: Bools) -> tuple[Ints, Bools]:
    """For each state that can end by `allowed` actions, the one likeliest to bring it nearer."""
    ending = np.where(allowed, mdp.ending, 0.0)
    distance = graphs.steps_to(
        graphs.mix_rows(mdp.transitions, allowed), stops | ending.any(axis=1)
    )
    moves = mdp.transitions.tocoo()
    nearer = distance[moves.col] < distance[moves.row // mdp.n_actions]
    progress = np.bincount(moves.row, moves.data * nearer, allowed.size).reshape(allowed.shape)
    actions = np.where(allowed, progress + ending, 0.0).argmax(axis=1)
    return np.where(stops, STOP, actions), np.isfinite(distance)
