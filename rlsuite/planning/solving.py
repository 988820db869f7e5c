"""`solve`: runs a planner, and proves how good its answer is."""

import contextlib
import dataclasses
import math
import weakref
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.arrays import Floats, Ints, row_max
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.models.graphs import spreads_fast
from rlsuite.models.mdp import MDP, judged_by
from rlsuite.planning.average import planners as average
from rlsuite.planning.average.evaluation import long_run
from rlsuite.planning.bellman import action_values, expectation
from rlsuite.planning.planners import PLANNERS, TUNED
from rlsuite.planning.planners.backward_induction import backward_induction
from rlsuite.planning.planners.bounds import LARGE, bracket
from rlsuite.planning.planners.finishing import finish
from rlsuite.planning.planners.policy_iteration import policy_iteration_from
from rlsuite.planning.policy_evaluation import evaluate_policy
from rlsuite.planning.problem import STOP, PrecisionError, Problem, pose, pose_loops, unbounded

_Answer = tuple[Floats, Floats, Ints, float]  # V, Q, the policy, and their error bound


@dataclasses.dataclass(frozen=True, eq=False)
class Solution:
    """The optimum. Both V* and the values of `policy` are within `error_bound` of `values`.

    Under the average criterion that holds for `gain`, and `values` are the `bias`.
    """

    values: Floats
    q_values: Floats
    policy: Ints
    start_value: float
    error_bound: float
    iterations: int
    policies: Ints | None = None  # (H, S) with a horizon; row t is for step t
    gain: Floats | None = None  # (S,) under the average criterion: the reward per step
    # The largest change of any value in each iteration. The first is measured from zero.
    deltas: Floats = dataclasses.field(default_factory=lambda: np.zeros(0))
    # A twin of the model, since `optimum` remembers solutions for only as long as their models.
    _model: MDP | None = dataclasses.field(default=None, repr=False)

    @property
    def bias(self) -> Floats | None:
        """(S,): the total reward in excess of the gain, under `policy`."""
        return None if self.gain is None else self.values

    def _repr_png_(self) -> bytes | None:
        """How a notebook displays it."""
        from rlsuite.viewer.pictures import solution_picture

        return solution_picture(self, self._model) if self._model else None


@np.errstate(over="ignore", invalid="ignore")  # an overflow gets a message of its own
def solve(
    mdp: MDP,
    method: str = "auto",
    *,
    criterion: str = "discounted",
    tol: float = 1e-6,
    horizon: int | None = None,
    callback: Callable[[Floats], object] | None = None,
    first_policy: ArrayLike | None = None,
) -> Solution:
    """`rlsuite.solve` for a model whose state is seen. The arguments are described there."""
    if not isinstance(mdp, MDP):
        raise RlsuiteError("solve takes a model; get one with rlsuite.MDP.from_env(env)")
    mdp = judged_by(mdp, criterion)
    method = chosen_method(mdp, method)
    if not 0 < tol < math.inf:
        raise RlsuiteError(f"tol is {tol}; it must be a positive number")
    is_plain = horizon is None and mdp.criterion != "average"
    if first_policy is not None and not (method == "pi" and is_plain):
        raise RlsuiteError('first_policy is for the method "pi", discounted and with no horizon')
    show, twin = _Iterations(callback), dataclasses.replace(mdp)
    if mdp.criterion == "average":
        if horizon is not None:
            raise RlsuiteError("the average reward is over an endless run; give it no horizon")
        return _average(mdp, method, tol, show, twin)
    if horizon is not None:
        q, policies, bound = backward_induction(mdp, horizon, show)
        values = q.max(axis=1)
        found = values, q, q.argmax(axis=1), float(mdp.start @ values), bound
        return Solution(*found, horizon, policies, deltas=show.deltas, _model=twin)

    problem = pose(mdp)
    _refuse_unbounded(problem)
    if first_policy is None:
        iterations = PLANNERS[method](problem, tol)
    else:
        iterations = policy_iteration_from(problem, first_policy)
    for values in iterations:
        show(values)
    values, q, policy, bound = _bracketed(problem, values, tol) or _finished(problem, values, tol)
    values += 0.0  # no negative zeros
    found = values, q, policy, float(expectation(mdp.start, values)), bound
    return Solution(*found, len(show.deltas), deltas=show.deltas, _model=twin)


_optima: weakref.WeakKeyDictionary[MDP, Solution] = weakref.WeakKeyDictionary()


def optimum(mdp: MDP) -> Solution:
    """The model's solution, computed once."""
    if mdp not in _optima:
        _optima[mdp] = solve(mdp, tol=1e-9)
    return _optima[mdp]


def values_by_criterion(mdp: MDP, policy: ArrayLike) -> tuple[Floats, Callable[[], Floats]]:
    if mdp.criterion == "average":
        found = long_run(mdp, policy)
        return found.gain[:-1], lambda: found.bias[:-1]
    values = evaluate_policy(mdp, policy)
    return values, lambda: values


class _Iterations:
    """Notes how much each iteration changed the values, and passes them on to the callback."""

    def __init__(self, callback: Callable[[Floats], object] | None) -> None:
        self._callback = callback
        self._before: Floats | float = 0.0
        self._deltas: list[float] = []

    def __call__(self, values: Floats) -> None:
        self._deltas.append(float(np.abs(values - self._before).max()))
        self._before = values
        if self._callback:
            self._callback(values)

    @property
    def deltas(self) -> Floats:
        return np.array(self._deltas)


def _average(mdp: MDP, method: str, tol: float, show: _Iterations, twin: MDP) -> Solution:
    gain, bias, q, policy, bound = average.plan(mdp, method, tol, show)
    found = bias, q, policy, float(mdp.start @ gain), bound
    return Solution(*found, len(show.deltas), gain=gain, deltas=show.deltas, _model=twin)


def chosen_method(mdp: MDP, method: str) -> str:
    is_average = mdp.criterion == "average"
    if method == "auto" and is_average:
        return "pi"
    if method == "auto":
        is_large = mdp.n_states > LARGE and mdp.gamma < 1
        return "mpi" if is_large and spreads_fast(mdp.transitions) else "vi"
    if method not in PLANNERS:
        raise unknown("method", method, ["auto", *PLANNERS])
    if is_average and method not in average.METHODS:
        raise RlsuiteError(f"{method} does not plan for the average reward; use pi or vi")
    return method


def tuning_note(method: str, criterion: str | None) -> str:
    """What to say beside a planner's iterations, if they are not the books'."""
    return "" if criterion == "average" else TUNED.get(method, "")


def _refuse_unbounded(problem: Problem) -> None:
    """A state worth −∞ is tolerated where no episode starts; one worth +∞ never is."""
    if loops := pose_loops(problem):
        with contextlib.suppress(PrecisionError):  # the real problem may well be easier
            finish(loops, loops.first_policy(), math.inf)
    if (lost := problem.doomed & (problem.mdp.start > 0)).any():
        raise unbounded(problem.mdp, int(lost.argmax()), "never be sure to end the episode")


def _bracketed(problem: Problem, values: Floats, tol: float) -> _Answer | None:
    """The answer, if one more backup proves it to be within `tol`."""
    if problem.mdp.gamma == 1:
        return None
    q = problem.q_values(values)
    backed_up = row_max(q)
    shift, bound = bracket(problem, values, backed_up)
    q += shift
    return (backed_up + shift, q, q.argmax(axis=1), bound) if bound <= tol else None


def _finished(problem: Problem, values: Floats, tol: float) -> _Answer:
    """What no bracket proves, policy iteration finishes."""
    policy, values, bound = finish(problem, problem.first_policy(values), tol)
    values = np.where(problem.doomed, -np.inf, values)
    policy = np.where(policy == STOP, problem.idle_action, policy)
    return values, action_values(problem.mdp, values), policy, bound
