"""The best policy that keeps its metrics within limits (Altman 1999), by column generation.

max E[r] with E[m] ≤ limit is a linear program over occupancies, whose vertices are deterministic
policies. HiGHS finds the best mixture of those met so far, and its dual gives each limit a price λ.
A planner then solves for the reward r − λ·m. That gives a better vertex, or proves that there is
none (Dantzig & Wolfe 1960). With one limit, this is a search over its multiplier.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.models.mdp import MDP
from rlsuite.planning.bellman import legal_probabilities
from rlsuite.planning.occupancy import ReachedChain, RewardProcess, total

_MOST_VERTICES, _MOST_TRIES = 2000, 60
_NO_METRICS = (
    "this world has none; a step function returns them, a class puts them in info, and a table "
    "has them as columns, which --env-set metrics=HEADING names"
)

# From an (S, A) reward, its best policy, and the most by which that may fall short.
Planner = Callable[[Floats], tuple[Ints, float]]


class Limit(NamedTuple):
    metric: str
    bound: float
    sign: int  # 1 for at least, and −1 for at most

    def shortfall(self, amount: float) -> float:
        """By how much that amount breaks it, beyond rounding."""
        return max(self.sign * (self.bound - amount) - 1e-7 * abs(self.bound) - 1e-11, 0.0)

    def relative_shortfall(self, amount: float) -> float:
        """As a share of the bound, so that those of several limits can be added."""
        return self.shortfall(amount) / (abs(self.bound) or 1e-3)

    def __str__(self) -> str:
        return f"{self.metric} {'at least' if self.sign > 0 else 'at most'} {self.bound:.10g}"


def limits_of(metrics: Collection[str], at_most: object, at_least: object) -> tuple[Limit, ...]:
    found = []
    for name, given, sign in ("at_most", at_most, -1), ("at_least", at_least, 1):
        if not isinstance(given, Mapping | None):
            raise RlsuiteError(f"{name} is {given!r:.60}; write it like {{'lost': 0.1}}")
        for metric, bound in (given or {}).items():
            if metric not in metrics:
                raise unknown("metric", str(metric), metrics, _NO_METRICS * (not metrics))
            if not (isinstance(bound, Real) and math.isfinite(bound)):
                raise RlsuiteError(f"the limit on {metric} is {bound!r:.40}; give a finite number")
            found.append(Limit(metric, float(bound), sign))
    return tuple(found)


def arguments_of(limits: Sequence[Limit]) -> dict[str, Any]:
    """Those that give `solve` these limits."""
    found: dict[str, Any] = {}
    for metric, bound, sign in limits:
        found.setdefault("at_least" if sign > 0 else "at_most", {})[metric] = bound
    return found


class Constrained(NamedTuple):
    probabilities: Floats
    prices: Floats  # of each limit
    upper_bound: float
    iterations: int


def constrained(mdp: MDP, limits: Sequence[Limit], plan: Planner, tol: float) -> Constrained:
    search = _Search(mdp, limits, plan, tol)
    for k in range(len(limits)):
        search.reach(k + 1)
    best, ceiling = search.optimise(0, len(limits))
    prices, best = best.prices, search.purified(best)
    sizes = abs(np.array([x.totals for x in search.vertices])).max(axis=0)
    for counts_way_in in (False, True)[: 1 + (mdp.criterion == "average")]:
        probabilities = search.policy_of(best, counts_way_in)
        occupancy = RewardProcess(mdp, [probabilities]).occupancy
        reached = [total(occupancy, x) for x in search.amounts]
        gaps = np.append(best.value, search.floors[1:]) - reached
        if (gaps <= 1e-6 * sizes + 1e-9).all():
            return Constrained(probabilities, prices, ceiling, len(search.vertices))
    raise RlsuiteError(
        f"the best plan within these limits earns {best.value:z.6g}, but settles for ever into one "
        "of several routines by the toss of a coin, which no policy of the state alone can do; "
        "use the discounted criterion, with a gamma below 1"
    )


@dataclasses.dataclass(frozen=True, eq=False)
class _Vertex:
    policy: Ints
    steps: Floats  # (S,): its occupancy
    totals: Floats  # its value, and then each limit's metric, signed so that more is better


class _Mixture(NamedTuple):
    shares: dict[_Vertex, float]
    value: float
    prices: Floats


class _Search:
    """The reward is objective 0, and objective k is the metric of limit k, counting from 1."""

    def __init__(self, mdp: MDP, limits: Sequence[Limit], plan: Planner, tol: float) -> None:
        self._mdp, self._limits, self._plan, self._tol = mdp, limits, plan, tol
        self.amounts = np.array(
            [mdp.expected_reward, *(x.sign * mdp.metrics[x.metric] for x in limits)]
        )
        self.floors = np.array([0.0, *(x.sign * x.bound for x in limits)])
        self.vertices = [self._respond(np.eye(len(self.floors))[0])[0]]

    def reach(self, k: int) -> None:
        """Find vertices that can be mixed to meet limit k as well as those before it."""
        best, _ = self.optimise(k, k - 1)
        limit, others = self._limits[k - 1], " and ".join(map(str, self._limits[: k - 1]))
        if limit.shortfall(reached := limit.sign * best.value + 0.0):
            # Rounded to the nearest, it might be refused too.
            step = 10 ** (math.floor(math.log10(abs(reached) or 1)) - 5)
            shown = limit.sign * step * math.floor(best.value / step + 1e-3)
            raise RlsuiteError(
                f"no policy has {limit}{f' together with {others}' * bool(others)}; the "
                f"{'most' if limit.sign > 0 else 'least'} that can be reached is {shown:z.6g}"
            )
        self.floors[k] = min(self.floors[k], best.value)

    def optimise(self, goal: int, count: int) -> tuple[_Mixture, float]:
        """The best mixture for an objective within the first `count` limits, and a bound on all."""
        ceiling = math.inf
        while len(self.vertices) < _MOST_VERTICES:
            best = self._mix(self.vertices, goal, count)
            assert best
            if goal and best.value > self.floors[goal]:
                return best, ceiling
            weights = np.eye(len(self.floors))[goal]
            weights[1 : count + 1] = best.prices
            vertex, error = self._respond(weights)
            worth = np.array([each.totals @ weights for each in (*self.vertices, vertex)])
            ceiling = min(ceiling, worth.max() + error - best.prices @ self.floors[1 : count + 1])
            if worth[-1] <= worth[:-1].max() + (0 if goal else self._tol) + 1e-13 * abs(worth[-1]):
                return best, ceiling
            self.vertices.append(vertex)
        raise RlsuiteError("the search for these limits does not settle; give fewer, or raise tol")

    def _respond(self, weights: Floats) -> tuple[_Vertex, float]:
        """The best deterministic policy for a weighted sum of the objectives."""
        mdp = self._mdp
        is_total = mdp.gamma == 1 and mdp.criterion != "average"
        if is_total:  # with no weight at all on a cost, it may idle for ever and run that up
            is_cost = np.append(True, self.amounts[1:].max(axis=(1, 2)) <= 0)
            weights = np.maximum(weights, 1e-12 * is_cost)
        try:
            self._latest, error = self._plan(np.tensordot(weights, self.amounts, 1))
        except RlsuiteError as fault:
            if not (is_total and weights[1:].any()):
                raise
            raise _endless() from fault
        return self._vertex(self._latest), error

    def _vertex(self, policy: Ints) -> _Vertex:
        steps = ReachedChain(self._mdp, policy).steps()
        totals = np.array([total(steps, x) for x in self.amounts[:, np.arange(len(steps)), policy]])
        if not np.isfinite(totals).all():
            raise _endless()
        return _Vertex(policy, steps, totals)

    def _mix(self, vertices: list[_Vertex], goal: int, count: int) -> _Mixture | None:
        from scipy.optimize import linprog  # slow to import

        totals, floors = np.array([each.totals for each in vertices]).T, self.floors[1 : count + 1]
        # HiGHS has absolute tolerances, so each row is put on the scale of its limit.
        sizes = np.maximum(abs(floors), 1e-5 * abs(totals[1 : count + 1]).max(axis=1)) + 1e-300
        excess = (floors[:, None] - totals[1 : count + 1]) / sizes[:, None]
        unit = np.ptp(totals[goal]) / 1e4 or 1.0
        cost, whole = (totals[goal].max() - totals[goal]) / unit, np.ones((1, len(vertices)))
        tight = {f"{side}_feasibility_tolerance": 1e-10 for side in ("primal", "dual")}
        # At a vertex the price has two sides, and that of more slack is wanted.
        exact, looser = (
            linprog(cost, excess, np.full(count, slack), whole, [1.0], options=tight)
            for slack in (0.0, 1e-8)
        )
        if looser.status:
            return None
        x = looser.x if exact.status else exact.x
        shares = {vertex: share for vertex, share in zip(vertices, x, strict=True) if share > 0}
        prices = np.maximum(-looser.ineqlin.marginals * unit / sizes, 0.0) + 0.0
        return _Mixture(shares, float(totals[goal] @ x), prices)

    def purified(self, best: _Mixture) -> _Mixture:
        """Ties leave more random states than limits. It fixes as many as it can at no loss."""
        least, tries = best.value - 2 * self._tol, _MOST_TRIES
        while True:
            policies = np.array([each.policy for each in best.shares])
            steps = np.array([each.steps for each in best.shares])
            usual = policies[steps.argmax(axis=0), np.arange(self._mdp.n_states)]
            policies = np.where(steps > 0, policies, usual)
            differ = np.flatnonzero((policies != usual).any(axis=0))
            if len(differ) < len(policies):
                return best
            for states, model in itertools.product([differ[::2], *differ[:, None]], policies):
                fixed, tries = policies.copy(), tries - 1
                if not tries:
                    return best
                fixed[:, states] = model[states]
                pairs = zip(best.shares, fixed, policies, strict=True)
                tried = [x if (new == old).all() else self._vertex(new) for x, new, old in pairs]
                if (found := self._mix(tried, 0, len(self._limits))) and found.value >= least:
                    best = found
                    break
            else:
                return best

    def policy_of(self, mixture: _Mixture, counts_way_in: bool) -> Floats:
        """π(a|s) ∝ x(s,a), and where no episode goes, the best action at the last prices."""
        mdp, every = self._mdp, np.arange(self._mdp.n_states)
        settled, passing = np.zeros((2, *mdp.legal.shape))
        for vertex, share in mixture.shares.items():
            settled[every, vertex.policy] += share * np.minimum(vertex.steps, 1e100)
            if counts_way_in:  # which may decide the routine that a long run settles into
                passing[every, vertex.policy] += share * ReachedChain(mdp, vertex.policy).way_in()
        found = legal_probabilities(mdp, self._latest)
        for occupancy in passing, settled:
            totals = occupancy.sum(axis=1, keepdims=True)
            np.divide(occupancy, totals, out=found, where=totals > 0)
        return found


def _endless() -> RlsuiteError:
    return RlsuiteError(
        "at gamma = 1 a limited metric can add up without end; use a gamma below 1, or limit its "
        "amount per step with --criterion average (in Python, criterion=)"
    )
