"""Exact policy evaluation: discounted, at γ = 1, over a horizon, or by the average reward."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import linalg

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.models.graphs import can_reach, closed_classes, is_narrow, mix_rows, spreads_fast
from rlsuite.models.mdp import MDP
from rlsuite.planning.bellman import TIE, expectation, leak, legal_probabilities, policy_operator
from rlsuite.planning.linear_system import LinearSystem, SparseRows
from rlsuite.threads import one_thread

_DENSE_BELOW, _LARGE, _HUGE = 100, 1000, 50_000
_MOST_MOVES = 1e13  # in a longer episode, the probability of ending is lost in rounding 1 − P
_MOST_REFINEMENTS = 10
_DIAGONAL = 1 + 1e-15  # keeps a pivot from rounding to 0; refinement takes the excess out again

_Solver = Callable[[Floats, bool], Floats]  # the flag asks for the transposed system
_endless: weakref.WeakKeyDictionary[MDP, MDP] = weakref.WeakKeyDictionary()
_dense: weakref.WeakKeyDictionary[MDP, Floats] = weakref.WeakKeyDictionary()


class Chain:
    """Solves V = r + P V for a chain that is sure to end, with each state on its own scale.

    `leak` is each state's probability of ending, discounting included. It is given because 1 − ΣP
    would round a small one to nothing. For the same reason, that of staying put is never read.
    """

    def __init__(self, transitions: sparse.csr_array, leak: Floats) -> None:
        n, self._target, self._leak = len(leak), transitions.indices, leak
        self._source = np.repeat(np.arange(n, dtype=np.int32), np.diff(transitions.indptr))
        self._prob = np.where(self._source == self._target, 0.0, transitions.data)
        self._leaving = leak + np.bincount(self._source, self._prob, n)
        jumps = self._prob / self._leaving[self._source], self._target, transitions.indptr
        self._jumps = sparse.csr_array(jumps, (n, n))
        self._factors: _Solver | None = None
        self._multigrid: dict[bool, LinearSystem] = {}

    def total(self, reward: Floats) -> Floats:
        """The expected sum of rewards. NaN where a large chain takes too long to end."""
        gains, losses = self.gains_and_losses(reward)
        return gains - losses

    def gains_and_losses(self, reward: Floats) -> tuple[Floats, Floats]:
        """The positive and the negative rewards summed apart, so that nothing cancels."""
        with np.errstate(all="ignore"):
            return self._sum(np.maximum(reward, 0.0)), self._sum(np.maximum(-reward, 0.0))

    def visits(self, start: Floats) -> Floats:
        """The expected number of steps in each state: x = start + Pᵀ x."""
        with np.errstate(all="ignore"):
            entries = self._roughly(start, transposed=True)
            residual = start - entries + self._jumps.T @ entries
            entries = entries + self._roughly(residual, transposed=True, precision=1e-3)
            return np.maximum(entries, 0.0) / self._leaving

    def occupancy(self) -> Floats:
        """Roughly, the steps spent in each state, if about one episode starts from each."""
        # Equal starts would make the iterative solver break down on its first step.
        starts = 1.5 + np.sin(np.arange(len(self._leak))) / 2
        with np.errstate(all="ignore"):
            return self._roughly(starts, transposed=True, precision=1e-3) / self._leaving

    def _sum(self, reward: Floats) -> Floats:
        if not reward.any():
            return np.zeros(len(reward))
        if not self.too_long.any():
            return self._refined(reward)
        if len(reward) <= _LARGE:
            leak = self._leak / self._leaving
            return _eliminate(self._jumps.toarray(), leak, reward / self._leaving)
        values, kept = np.full(len(reward), np.nan), ~can_reach(self._jumps > 0, self.too_long)
        rest = Chain(self._jumps[kept][:, kept], (self._leak / self._leaving)[kept])
        values[kept] = rest._sum((reward / self._leaving)[kept])
        return values

    @cached_property
    @np.errstate(all="ignore")
    def too_long(self) -> Bools:
        """The states from which an episode is too long for an ordinary linear solve."""
        moves = self._leaving / self._leak  # at most; enough to know when discounted
        if not moves.max() < _MOST_MOVES:
            moves = self._roughly(np.ones(len(moves)), precision=1e-3)
        return ~((moves > 0.5) & (moves < _MOST_MOVES))

    def _refined(self, reward: Floats) -> Floats:
        """Iterative refinement. The residual is made of differences, which round far less."""
        values, last = self._roughly(reward / self._leaving), np.inf
        for _ in range(_MOST_REFINEMENTS):
            rise = self._prob * (values[self._target] - values[self._source])
            residual = reward - self._leak * values + np.bincount(self._source, rise, len(values))
            correction = self._roughly(residual / self._leaving, precision=1e-3)
            values = values + correction
            change = np.abs(correction)
            scale = values.max() / 100 if self.is_rough else 0.0
            worst = change.max(where=change > 1e-10 * np.maximum(values, scale), initial=0.0)
            if not 0 < worst < last / 2:
                break
            last = worst
        return values

    def _roughly(
        self, reward: Floats, transposed: bool = False, precision: float = 1e-11
    ) -> Floats:
        """(I − jumps)⁻¹ reward, where the jumps are the moves from one state to another."""
        if not (scale := np.abs(reward).max()) > 0:
            return reward
        if self._factors is None and len(reward) >= _LARGE:
            # A well-connected chain fills its factors in but converges fast; a grid is the reverse.
            if self._is_too_wide_to_factor:
                values = self._by_multigrid(reward / scale, transposed, precision)
            else:
                values = self._iterated(
                    self._system.T if transposed else self._system, reward / scale
                )
            if values is not None:
                return values * scale
        self._factors = self._factors or self._factor()
        return self._factors(reward, transposed)

    @cached_property
    def _is_too_wide_to_factor(self) -> bool:
        """A map's factors stay sparse at any size, and beat multigrid on its winding paths."""
        return len(self._leak) >= _HUGE and not is_narrow(self._jumps)

    def _by_multigrid(self, reward: Floats, transposed: bool, precision: float) -> Floats | None:
        """None if it stalls. Unlike factors, it is only as exact as the largest value."""
        if transposed not in self._multigrid:
            jumps = sparse.csr_array(self._jumps.T) if transposed else self._jumps
            leak = 1 - jumps.sum(axis=1) if transposed else self._leak / self._leaving
            self._multigrid[transposed] = LinearSystem(len(leak)).pose(SparseRows(jumps), leak)
        values, error = self._multigrid[transposed].solve(reward, precision)
        return values if error <= max(precision, min(1e-14 * np.abs(values).max(), 0.01)) else None

    @property
    def is_rough(self) -> bool:
        """Whether a small value is lost in the rounding of the largest."""
        return bool(self._multigrid) and self._factors is None

    @one_thread()
    def _iterated(self, system: sparse.sparray, reward: Floats) -> Floats | None:
        """None unless it converges soon."""
        values, last = None, np.inf
        while True:
            values, _ = linalg.bicgstab(system, reward, values, rtol=1e-15, maxiter=100)
            error = np.abs(system @ values - reward).max() / np.abs(values).max()
            if error <= 1e-13:
                return values
            # A fresh start mends a near miss, and is far cheaper than factors that fill in.
            if not (error < last / 2 and (error <= 1e-9 or spreads_fast(self._jumps))):
                return None
            last = error

    @cached_property
    def _system(self) -> sparse.csr_array:
        return _DIAGONAL * sparse.eye_array(len(self._leak), format="csr") - self._jumps

    def _factor(self) -> _Solver:
        """Factors the transpose, which needs no row swaps. A swap would mix two states' scales."""
        n = len(self._leak)
        if n < _DENSE_BELOW:  # setting up a sparse solve would take ten times as long
            lu, pivots, _ = lapack.dgetrf(_DIAGONAL * np.eye(n) - self._jumps.toarray().T)
            return lambda reward, transposed: lapack.dgetrs(lu, pivots, reward, 1 - transposed)[0]
        try:
            factors = linalg.splu(_with_hubs_last(self._system).T, diag_pivot_thresh=0.0)
        except RuntimeError:  # singular to working precision
            return lambda reward, transposed: np.full(n, np.nan)
        return lambda reward, transposed: factors.solve(reward, "N" if transposed else "T")


def _with_hubs_last(system: sparse.csr_array) -> sparse.csr_array:
    """A state that very many lead to fills the factors in, unless it is eliminated last.

    The solver leaves for last only those that lead to very many, so a hub is given moves of 0.
    """
    n = system.shape[0]
    hubs = np.bincount(system.indices, minlength=n) > 10 * n**0.5
    if not hubs.any():
        return system
    moves = system.tocoo()
    back = hubs[moves.col]
    places = np.append(moves.row, moves.col[back]), np.append(moves.col, moves.row[back])
    return sparse.csr_array((np.append(moves.data, np.zeros(back.sum())), places), (n, n))


def _eliminate(moves: Floats, leak: Floats, reward: Floats) -> Floats:
    """Gaussian elimination that never subtracts (Grassmann, Taksar & Heyman 1985).

    It is slow, but accurate however long the episode.
    """
    table = np.column_stack([reward, leak, moves])
    for s in reversed(range(len(table))):
        row, before = table[s, : s + 2], np.flatnonzero(table[:s, s + 2])
        row /= row[1:].sum()
        table[before, : s + 2] += np.outer(table[before, s + 2], row)
    values = table[:, 0].copy()
    for s in range(len(table)):
        values[s] += table[s, 2 : s + 2] @ values[:s]
    return values


def values_by_criterion(mdp: MDP, policy: ArrayLike) -> tuple[Floats, Callable[[], Floats]]:
    """What a policy earns from each state, and a way to get its values, which a gain needs not."""
    if mdp.criterion == "average":
        pi = legal_probabilities(mdp, policy)
        ending, reward = expectation(pi, mdp.ending), expectation(pi, mdp.expected_reward)
        found = long_run(mix_rows(mdp.transitions, pi), ending, mdp.start, reward)
        return found.gain[:-1], lambda: found.bias[:-1]
    n, room = mdp.n_states, max(8 * len(mdp.reward), 2**16)
    if mdp.horizon is not None:
        values = first_values(mdp, [policy] * mdp.horizon)
    elif mdp.gamma <= 0.999 and n < _LARGE and n * mdp.legal.size <= room:
        values = _dense_values(mdp, legal_probabilities(mdp, policy))
    else:
        values = evaluate_policy(mdp, policy)
    return values, lambda: values


@one_thread()
def _dense_values(mdp: MDP, pi: Floats) -> Floats:
    """(I − γP)⁻¹ r, for the many policies of a learning curve. The discount spares refining it."""
    if mdp not in _dense:
        _dense[mdp] = -mdp.gamma * mdp.transitions.toarray()
    taken, n = np.flatnonzero(pi), len(pi)
    if len(taken) == n:
        system = _dense[mdp][taken]
    else:
        system = np.einsum("sa,sat->st", pi, _dense[mdp].reshape(n, -1, n))
    system.flat[:: n + 1] += 1
    lu, pivots, _ = lapack.dgetrf(system.T, overwrite_a=True)  # see `Chain._factor`
    return lapack.dgetrs(lu, pivots, expectation(pi, mdp.expected_reward), 1)[0]


def values_by_step(mdp: MDP, policies: Sequence[ArrayLike] | Ints) -> Iterator[Floats]:
    """V_t = T^π V_(t+1), where π is the policy of step t, from the last step to the first."""
    values = mdp.last_values
    for policy in reversed(policies):
        yield (values := policy_operator(mdp, policy, values))


def first_values(mdp: MDP, policies: Sequence[ArrayLike] | Ints) -> Floats:
    """V_0 of `values_by_step`, without keeping the others."""
    return reduce(lambda _, values: values, values_by_step(mdp, policies), mdp.last_values)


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


def durations(n_states: int) -> Floats:
    """The steps that each state of an endless model takes. The restart takes none."""
    return np.append(np.ones(n_states - 1), 0.0)


def long_run(moves: sparse.csr_array, ending: Floats, start: Floats, reward: Floats) -> "LongRun":
    """Of a policy's chain, with the restart of `endless_model` but no copy of the model."""
    going = sparse.hstack([moves, sparse.csr_array(ending[:, None])], format="csr")
    chain = sparse.vstack([going, sparse.csr_array(np.append(start, 0.0)[None])], format="csr")
    return LongRun(chain, np.append(reward, 0.0))


class LongRun:
    """A policy's gain and bias, whatever its periods and however many its recurrent classes.

    The gain g solves g = P g, and the bias h solves h = r − g + P h and averages 0 in the long run
    (Puterman §8.2). Each class is cut at one state, its anchor, into laps that are sure to end.

    `chain` and `reward` are the policy's in an `endless_model`, to whose states the results belong.
    With a `leak`, a lap or a way into a class is given up with that probability at each step.
    """

    def __init__(self, chain: sparse.csr_array, reward: Floats, leak: float = 0.0) -> None:
        self.reward, self._duration = reward, durations(len(reward))
        label, self._recurs = closed_classes(chain, ends=np.zeros(len(reward), np.bool_))
        inner, outer = chain[self._recurs][:, self._recurs], chain[~self._recurs]
        self._class = np.unique(label[self._recurs], return_inverse=True)[1]
        self._anchors = _busiest(inner, self._class)
        is_anchor = np.isin(np.arange(len(self._class)), self._anchors)
        self._laps = Chain(sparse.csr_array(inner * ~is_anchor), inner @ is_anchor + leak)
        self._entering = outer[:, self._recurs]
        self._way_in = Chain(outer[:, ~self._recurs], self._entering.sum(axis=1) + leak)

    @cached_property
    def _lap_time(self) -> Floats:
        return self._per_lap(self._duration)

    @cached_property
    def gain(self) -> Floats:
        return self.average(self.reward)

    @cached_property
    def bias(self) -> Floats:
        relative = self.until_anchor(self.reward - self._duration * self.gain)
        return relative - self.average(self._duration * relative)

    @cached_property
    def tie(self) -> Floats:
        """The most by which each gain may be wrong, for rounding."""
        return TIE * (self.average(np.abs(self.reward)) + abs(self.gain.min()))

    def average(self, reward: Floats) -> Floats:
        """From each state, the long-run reward per step."""
        rates = self._per_lap(reward) / self._lap_time
        # Measured from the least, one rate for all is exact, however long the way in may be.
        least, result = rates.min(), np.empty(len(reward))
        result[self._recurs] = rates[self._class]
        excess = self._entering @ (rates[self._class] - least)
        result[~self._recurs] = least + self._way_in.total(excess)
        return result

    def shares(self, start: Floats) -> Floats:
        """The share of its steps that a run from `start` spends in each state, in the long run."""
        steps = self._laps.visits(np.isin(np.arange(len(self._class)), self._anchors).astype(float))
        steps *= self._duration[self._recurs]
        arrivals, result = np.ones(len(steps)), np.zeros(len(start))
        if len(self._anchors) > 1:
            arrivals = start[self._recurs] + self.passing(start)[~self._recurs] @ self._entering
        weights = (
            np.bincount(self._class, arrivals) / arrivals.sum() / np.bincount(self._class, steps)
        )
        result[self._recurs] = steps * weights[self._class]
        return result

    def passing(self, start: Floats) -> Floats:
        """The steps that such a run spends in each state before it has settled into a class."""
        result = np.zeros(len(start))
        if start[~self._recurs].any():
            result[~self._recurs] = self._way_in.visits(start[~self._recurs])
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
