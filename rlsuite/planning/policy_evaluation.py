"""Exact policy evaluation: discounted, at γ = 1, over a horizon, or by the average reward."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from rlsuite.arrays import Floats, Ints
from rlsuite.models.graphs import can_reach, closed_classes, mix_rows
from rlsuite.models.mdp import MDP
from rlsuite.planning.bellman import TIE, expectation, leak, legal_probabilities, policy_operator
from rlsuite.planning.chains import Chain


def values_by_criterion(mdp: MDP, policy: ArrayLike) -> tuple[Floats, Callable[[], Floats]]:
    """What a policy earns from each state, and a way to get its values, which a gain needs not."""
    if mdp.criterion == "average":
        endless = endless_model(mdp)
        found = LongRun(endless, np.vstack([legal_probabilities(mdp, policy), endless.legal[-1]]))
        return found.gain[:-1], lambda: found.bias[:-1]
    if mdp.horizon is None:
        values = evaluate_policy(mdp, policy)
    else:
        values = first_values(mdp, [policy] * mdp.horizon)
    return values, lambda: values


def values_by_step(mdp: MDP, policies: Sequence[ArrayLike] | Ints) -> Iterator[Floats]:
    """V_t = T^π V_(t+1), where π is the policy of step t, from the last step to the first."""
    values = np.zeros(mdp.n_states)
    for policy in reversed(policies):
        yield (values := policy_operator(mdp, policy, values))


def first_values(mdp: MDP, policies: Sequence[ArrayLike] | Ints) -> Floats:
    """V_0 of `values_by_step`, without keeping the others."""
    return reduce(lambda _, values: values, values_by_step(mdp, policies), np.zeros(mdp.n_states))


def evaluate_policy(mdp: MDP, policy: ArrayLike) -> Floats:
    """V^π for an (S,) or (S, A) policy.

    At γ = 1, a state from which the policy may loop for ever is worth ±∞ if the loop gains or
    loses on average, and NaN if its total never settles. A loop that pays nothing is worth 0.
    """
    pi = legal_probabilities(mdp, policy)
    chain = mix_rows(mdp.transitions, pi)
    reward, ending = expectation(pi, mdp.expected_reward), expectation(pi, leak(mdp))
    if mdp.gamma < 1:
        return Chain(mdp.gamma * chain, ending).total(reward)

    label, endless = closed_classes(chain, ends=ending > 0)
    fate = np.zeros(mdp.n_states)
    fate[endless] = endless_values(chain[endless][:, endless], reward[endless], label[endless])
    rises, falls = can_reach(chain, fate > 0), can_reach(chain, fate < 0)
    unsettled = can_reach(chain, np.isnan(fate))
    values = np.select([rises & falls | unsettled, rises, falls], [np.nan, np.inf, -np.inf], 0.0)
    passing = ~endless & (values == 0)
    until_endless = Chain(chain[passing][:, passing], (ending + chain @ endless)[passing])
    values[passing] = until_endless.total(reward[passing])
    return values


def endless_values(chain: sparse.csr_array, reward: Floats, label: np.ndarray) -> Floats:
    """For states in closed classes: the sign of the reward gathered between visits to one state."""
    _, anchors, member_of = np.unique(label, return_index=True, return_inverse=True)
    gains, losses = (np.bincount(member_of, np.maximum(r, 0)) for r in (reward, -reward))
    if (mixed := (gains > 0) & (losses > 0)).any():
        is_anchor = np.isin(np.arange(len(label)), anchors)
        lap = Chain(sparse.csr_array(chain * ~is_anchor), chain @ is_anchor)
        gains[mixed], losses[mixed] = (
            sums[anchors[mixed]] for sums in lap.gains_and_losses(reward)
        )
    net, size = gains - losses, gains + losses
    cases = [size == 0, net > TIE * size, net < -TIE * size]
    return np.select(cases, [0.0, np.inf, -np.inf], np.nan)[member_of]


_endless: weakref.WeakKeyDictionary[MDP, MDP] = weakref.WeakKeyDictionary()


def endless_model(mdp: MDP) -> MDP:
    """With one more state, the restart: termination leads to it, and it leads to the start.

    Leading straight to the start would copy its whole distribution into each such outcome.
    """
    if mdp not in _endless:
        restart, starts = mdp.n_states, np.flatnonzero(mdp.start)
        size = len(mdp.reward) + len(starts)
        _endless[mdp] = MDP(
            mdp.n_states + 1,
            mdp.n_actions,
            offsets=np.append(mdp.offsets, np.full(mdp.n_actions, size)),
            next_state=np.append(np.where(mdp.terminated, restart, mdp.next_state), starts),
            probability=np.append(mdp.probability, mdp.start[starts]),
            reward=np.append(mdp.reward, np.zeros(len(starts))),
            terminated=np.zeros(size, np.bool_),
            start=np.append(mdp.start, 0.0),
            gamma=1.0,
        )
    return _endless[mdp]


def durations(endless: MDP) -> Floats:
    """The steps that each state takes. The restart takes none."""
    return np.append(np.ones(endless.n_states - 1), 0.0)


class LongRun:
    """A policy's gain and bias, whatever its periods and however many its recurrent classes.

    The gain g solves g = P g, and the bias h solves h = r − g + P h and averages 0 in the long run
    (Puterman §8.2). Each class is cut at one state, its anchor, into laps that are sure to end.

    `weights` is (S + 1, A): a policy for `endless`, to whose states the results belong.
    With a `leak`, a lap or a way into a class is given up with that chance at each step.
    """

    def __init__(self, endless: MDP, weights: Floats, leak: float = 0.0) -> None:
        chain, self._duration = mix_rows(endless.transitions, weights), durations(endless)
        self.reward = expectation(weights, endless.expected_reward)
        label, self._recurs = closed_classes(chain, ends=np.zeros(len(weights), np.bool_))
        inner, outer = chain[self._recurs][:, self._recurs], chain[~self._recurs]
        self._class = np.unique(label[self._recurs], return_inverse=True)[1]
        self._anchors = _busiest(inner, self._class)
        is_anchor = np.isin(np.arange(len(self._class)), self._anchors)
        self._laps = Chain(sparse.csr_array(inner * ~is_anchor), inner @ is_anchor + leak)
        self._lap_time = self._per_lap(self._duration)
        self._entering = outer[:, self._recurs]
        self._way_in = Chain(outer[:, ~self._recurs], self._entering.sum(axis=1) + leak)

    @cached_property
    def gain(self) -> Floats:
        return self.average(self.reward)

    @cached_property
    def bias(self) -> Floats:
        relative = self.until_anchor(self.reward - self._duration * self.gain)
        return relative - self.average(self._duration * relative)

    def average(self, reward: Floats) -> Floats:
        """From each state, the long-run reward per step."""
        rates = self._per_lap(reward) / self._lap_time
        # Measured from the least, one rate for all is exact, however long the way in may be.
        least, result = rates.min(), np.empty(len(reward))
        result[self._recurs] = rates[self._class]
        excess = self._entering @ (rates[self._class] - least)
        result[~self._recurs] = least + self._way_in.total(excess)
        return result

    def until_anchor(self, reward: Floats) -> Floats:
        """From each state, the expected sum of rewards before it is at an anchor."""
        inside, result = self._laps.total(reward[self._recurs]), np.empty(len(reward))
        inside[self._anchors] = 0.0
        result[self._recurs] = inside
        result[~self._recurs] = self._way_in.total(reward[~self._recurs] + self._entering @ inside)
        return result

    def _per_lap(self, reward: Floats) -> Floats:
        return self._laps.total(reward[self._recurs])[self._anchors]


def _busiest(chain: sparse.csr_array, label: Ints) -> Ints:
    """Each class's most visited state. A lap from a rare one is too long to sum accurately."""
    order = np.lexsort((-Chain(chain, np.full(len(label), 1e-9)).occupancy(), label))
    return order[np.unique(label[order], return_index=True)[1]]
