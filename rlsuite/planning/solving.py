"""`solve`: runs a planner on a model of any kind, and proves how good its answer is."""

import contextlib
import copy
import dataclasses
import math
import time
import weakref
from collections.abc import Callable, Mapping
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.arrays import Floats, Ints
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.models.beliefs import Dynamics
from rlsuite.models.mdp import MDP, judged_by
from rlsuite.models.observed import hidden_in
from rlsuite.models.pomdp import POMDP, pomdp_of, underlying, unrolled
from rlsuite.planning import average, hsvi, large_models, planners
from rlsuite.planning.belief_bounds import Plans, blind_policies, fast_informed
from rlsuite.planning.bellman import action_values, expectation
from rlsuite.planning.controller_value import evaluate_controller
from rlsuite.planning.error_bounds import certified, enough, finish
from rlsuite.planning.limits import Limit, constrained, limits_of
from rlsuite.planning.planners import PLANNERS
from rlsuite.planning.policy_evaluation import values_by_criterion
from rlsuite.planning.problem import PrecisionError, Problem, pose, pose_loops, unbounded
from rlsuite.planning.solution import AlphaVectors, Solution, StateTables

BELIEF_METHODS = ("hsvi", "qmdp")
SECONDS = 30.0
_OPTIMUM_WORK = 500_000_000  # about a second's search

_optima: weakref.WeakKeyDictionary[MDP, dict[type, Solution]] = weakref.WeakKeyDictionary()


def solve(
    mdp: MDP | POMDP,
    method: str = "auto",
    *,
    criterion: str = "discounted",
    tol: float = 1e-6,
    horizon: int | None = None,
    callback: Callable[..., object] | None = None,
    first_policy: ArrayLike | None = None,
    seconds: float | None = None,
    terminal: object = None,
    at_most: Mapping[str, float] | None = None,
    at_least: Mapping[str, float] | None = None,
) -> Solution:
    """Find an MDP's optimal values and policy by "vi", "vi-textbook", "pi", "mpi" or "lp".

    "auto" is "vi", or "mpi" for a large model that has a discount.
    With a `horizon`, use backward induction over that many steps instead. `terminal` is what a
    state is worth after them: a function, a dict or an array. `callback` is shown the values after
    each iteration. "pi" starts from `first_policy`, if that is given.

    `criterion="average"` maximises the reward per step, by "pi", "mpi" or "vi"; "auto" is "pi",
    or "mpi" for a large model. It ignores the discount, and when an episode terminates the next
    begins at once.

    `at_most` and `at_least` limit the expectations of metrics, in the criterion's own units. The
    solution then has `probabilities`, and `prices`: the value gained by each unit of slack.

    A POMDP is solved by "hsvi", until its bounds are within `tol` or for 30 `seconds`, or by the
    baseline "qmdp", with or without a `horizon`. `callback` is then shown the two bounds.
    """
    if not (isinstance(tol, Real) and 0 < tol < math.inf):
        raise RlsuiteError(f"tol is {tol}; it must be a positive number")
    judged = judged_by(underlying(mdp), criterion, horizon, terminal)
    if limits := limits_of(judged.metrics, at_most, at_least):
        if isinstance(mdp, POMDP) or hidden_in(judged):
            raise RlsuiteError("limits need a world that shows its whole state; drop them")
        if judged.horizon is not None or first_policy is not None:
            other = "first_policy" if judged.horizon is None else "horizon"
            raise RlsuiteError(
                f"limits are for the discounted or the average reward; drop the {other}"
            )
    if isinstance(mdp, POMDP):
        if first_policy is not None:
            raise RlsuiteError("first_policy is for an MDP; drop it")
        pomdp = mdp if judged is mdp.mdp else POMDP(judged)
        return _solve_pomdp(pomdp, method, tol, SECONDS if seconds is None else seconds, callback)
    if seconds is not None or method in BELIEF_METHODS:
        hidden = ", or solve rlsuite.POMDP.from_env(env)" * bool(pomdp_of(mdp))
        raise RlsuiteError(
            f"{'seconds' if seconds is not None else method} is for a POMDP, and an MDP is "
            f"always solved to the end; drop it{hidden}"
        )
    if limits:
        return _solve_within(judged, limits, chosen_method(judged, method), tol, callback)
    return _solve_mdp(judged, chosen_method(judged, method), tol, callback, first_policy)


def optimum(model: MDP | POMDP) -> Solution:
    """The model's solution, computed once. A POMDP gets the same short search on every run."""
    mdp = underlying(model)
    known = _optima.setdefault(mdp, {})
    if type(model) not in known:
        # It holds a copy of the model, or else the model would never be forgotten.
        if isinstance(model, POMDP):
            found = point_based(model, 1e-7, work=_OPTIMUM_WORK)
            known[type(model)] = dataclasses.replace(found, model=POMDP(copy.copy(mdp)))
        else:
            found = solve(mdp, tol=1e-7 if _is_large(mdp) else 1e-9)
            known[type(model)] = dataclasses.replace(found, model=copy.copy(mdp))
    return known[type(model)]


def chosen_method(mdp: MDP, method: str) -> str:
    is_average = mdp.criterion == "average"
    if method == "auto":
        return "mpi" if _is_large(mdp) else "pi" if is_average else "vi"
    if method not in PLANNERS:
        raise unknown("method", method, ["auto", *PLANNERS])
    if is_average and method not in ("pi", "mpi", "vi"):
        raise RlsuiteError(f"{method} does not plan for the average reward; use pi, mpi or vi")
    return method


def _is_large(mdp: MDP) -> bool:
    """Whether "mpi" is the one of `large_models`, whose bounds need a discount or a gain."""
    return mdp.n_states > planners.LARGE and (mdp.gamma < 1 or mdp.criterion == "average")


def tuning_note(method: str, criterion: str | None) -> str:
    """What to say beside a planner's iterations, if they are not the books'."""
    note = "vi is tuned for speed, so its iterations are not the textbook's."
    return (
        f"{note} For those, use vi-textbook." if method == "vi" and criterion != "average" else ""
    )


@np.errstate(over="ignore", invalid="ignore")  # an overflow gets a message of its own
def _solve_mdp(
    mdp: MDP,
    method: str,
    tol: float,
    callback: planners.Show | None,
    first_policy: ArrayLike | None,
) -> Solution:
    is_plain = mdp.horizon is None and mdp.criterion == "discounted"
    if first_policy is not None and not (method == "pi" and is_plain):
        raise RlsuiteError('first_policy is for the method "pi", discounted and with no horizon')
    deltas: list[float] = []
    latest, gain, policies = np.zeros(mdp.n_states), None, None

    def show(values: Floats) -> None:
        nonlocal latest
        deltas.append(float(np.abs(values - latest).max()))
        latest = values
        if callback:
            callback(values)

    if mdp.criterion == "average":
        gain, values, q, policy, bound = average.plan(mdp, method, tol, show)
    elif mdp.horizon is not None:
        q, policies, bound = planners.backward_induction(mdp, mdp.horizon, show)
        values, policy = q.max(axis=1), q.argmax(axis=1)
    elif method in ("mpi", "pi") and first_policy is None and _is_large(mdp):
        problem, aim = pose(mdp), tol if method == "mpi" else tol / 1000
        values, q, policy, bound, _ = large_models.improve(problem, aim, show)
        if method == "pi" and bound < np.inf:
            # More exact iterations would chase gains far below `tol`, one state at a time.
            show(exact := problem.evaluate(policy).values)
            values, q, bound = exact, problem.q_values(exact), bound + np.abs(exact - values).max()
        if not bound <= np.min(enough(values, tol)):
            values, q, policy, bound = certified(problem, np.nan_to_num(values), tol)
    else:
        _refuse_unbounded(problem := pose(mdp))
        if first_policy is None:
            PLANNERS[method](problem, tol, show)
        else:
            policy = planners.checked_first_policy(problem, first_policy)
            planners.policy_iteration(problem, policy, show)
        values, q, policy, bound = certified(problem, latest, tol)
    earned = values if gain is None else gain
    start = float(expectation(mdp.start, earned) if is_plain else mdp.start @ earned)
    found = StateTables(values + 0.0, q, policy), start, start + bound, bound  # no negative zeros
    return Solution(mdp, *found, len(deltas), "tol", policies, gain, np.array(deltas))


def _solve_within(
    mdp: MDP, limits: tuple[Limit, ...], method: str, tol: float, callback: planners.Show | None
) -> Solution:
    """Its values are those of the reward alone, under the policy that meets the limits."""
    # On a small model, a price is exact only at the very last vertex.
    aim, problem, guess = tol / 4 if _is_large(mdp) else min(tol, 1e-11), pose(mdp), None

    def plan(reward: Floats) -> tuple[Ints, float]:
        nonlocal guess
        if _is_large(mdp) and method == "mpi":
            priced = dataclasses.replace(problem, reward=np.where(mdp.legal, reward, -np.inf))
            vars(priced)["backup_error"] = problem.backup_error
            rough = large_models.improve(priced, aim, callback or (lambda values: None), guess)
            if rough.bound <= max(tol, 1e-9 * np.abs(rough.values).max()):
                guess = rough.values
                return rough.policy, rough.bound
        found = _solve_mdp(mdp.paying(reward), method, aim, callback, None)
        return found.policy, found.error_bound

    best = constrained(mdp, limits, plan, aim)
    earned, values_of = values_by_criterion(mdp, best.probabilities)
    values, gain = values_of(), earned if mdp.criterion == "average" else None
    q, start = action_values(mdp, values), float(expectation(mdp.start, earned))
    if gain is not None:
        q += mdp.ending * (mdp.start @ values) - gain[:, None]
    prices = dict.fromkeys((limit.metric for limit in limits), 0.0)
    for limit, price in zip(limits, best.prices.tolist(), strict=True):
        prices[limit.metric] += price  # of a range, only one end can bind
    tables = StateTables(values, q, best.probabilities.argmax(axis=1))
    upper = max(best.upper_bound, start)
    more: dict = {"limits": limits, "prices": prices, "mixed": best.probabilities, "gain": gain}
    return Solution(mdp, tables, start, upper, upper - start, best.iterations, **more)


def _refuse_unbounded(problem: Problem) -> None:
    """A state worth −∞ is tolerated where no episode starts; one worth +∞ never is."""
    if loops := pose_loops(problem):
        with contextlib.suppress(PrecisionError):  # the real problem may well be easier
            finish(loops, loops.first_policy(), math.inf)
    if (lost := problem.doomed & (problem.mdp.start > 0)).any():
        raise unbounded(problem.mdp, int(lost.argmax()), "never be sure to end the episode")


def _solve_pomdp(
    pomdp: POMDP, method: str, tol: float, seconds: float, callback: hsvi.Callback | None
) -> Solution:
    if method not in ("auto", *BELIEF_METHODS) or pomdp.mdp.criterion != "discounted":
        raise RlsuiteError(
            "a POMDP is solved by hsvi or qmdp, for the discounted reward; to plan for an agent "
            "that sees the state, add --underlying-mdp (in Python, solve pomdp.mdp)"
        )
    if not seconds > 0:
        raise RlsuiteError(f"seconds is {seconds}; it must be a positive number")
    if method == "qmdp":
        return qmdp(pomdp)
    return point_based(pomdp, tol, seconds=seconds, callback=callback)


def seeing_bound(pomdp: POMDP) -> Floats:
    """(S, A): the action values of an agent that sees the state from the next step on."""
    seeing = optimum(pomdp.mdp)
    return seeing.q_values + seeing.error_bound


def qmdp(pomdp: POMDP) -> Solution:
    """Act as if the state will be seen from the next step on (Littman, Cassandra & Kaelbling 1995).

    Its vectors promise too much, so the start value comes from scoring the policy.
    """
    world = unrolled(pomdp)
    plans = AlphaVectors(seeing_bound(world).T.copy(), np.arange(pomdp.n_actions))
    upper = float((plans.vectors @ world.start).max())
    optimistic = Solution(pomdp, plans, upper, upper, 0.0, 1, "method")
    lower = min(evaluate_controller(optimistic.controller(), world.mdp).low, upper)
    return dataclasses.replace(optimistic, start_value=lower, error_bound=upper - lower)


def point_based(
    pomdp: POMDP,
    tol: float,
    *,
    seconds: float = math.inf,
    work: float = math.inf,
    roots: Floats | None = None,
    callback: hsvi.Callback | None = None,
) -> Solution:
    """A limit on `work`, unlike one on `seconds`, gives the same answer on every run.

    `roots` has a row for each belief that an episode may begin with, times its probability.
    """
    started, world = time.perf_counter(), unrolled(pomdp)
    roots = world.start[None] if roots is None else roots
    plans = Plans(Dynamics(world), *blind_policies(world))
    search = hsvi.BeliefSearch(
        plans, fast_informed(world, seeing_bound(world), seconds / 4), roots, tol
    )
    stopped_by = search.run(started + seconds - time.perf_counter(), work, callback)
    best = AlphaVectors(*search.best_plans())
    lower = float((roots @ best.vectors.T).max(axis=1).sum())
    upper = max(lower, search.start_upper)  # they can cross by a rounding error
    return Solution(pomdp, best, lower, upper, upper - lower, search.trials, stopped_by)
