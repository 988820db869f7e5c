"""`solve`, for a model of either kind."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP
from rlsuite.planning import solving
from rlsuite.planning.pomdp.horizon import unrolled
from rlsuite.planning.pomdp.solving import SECONDS, point_based, qmdp

METHODS = ("auto", "hsvi", "qmdp")


def solve(
    mdp: MDP | POMDP,
    method: str = "auto",
    *,
    criterion: str = "discounted",
    tol: float = 1e-6,
    horizon: int | None = None,
    callback: Callable[..., object] | None = None,
    first_policy: Any = None,
    seconds: float | None = None,
) -> Any:
    """Find an MDP's optimal values and policy by "vi", "vi-textbook", "pi", "mpi" or "lp".

    "auto" is "vi", or "mpi" for a large discounted model in which a few steps lead everywhere.
    With a `horizon`, use backward induction over that many steps instead. `callback` is shown
    the values after each iteration. "pi" starts from `first_policy`, if that is given.

    `criterion="average"` maximises the reward per step, by "pi" or "vi". It ignores the model's
    discount, and when an episode terminates the next begins at once.

    A POMDP is solved by "hsvi", until its bounds are within `tol` or for 30 `seconds`, or by the
    baseline "qmdp", with or without a `horizon`. `callback` is then shown the two bounds.
    """
    if not isinstance(mdp, POMDP):
        if seconds is not None or method in METHODS[1:]:
            raise RlsuiteError(
                f"{'seconds' if seconds is not None else method} is for a POMDP, and an MDP is "
                "always solved to the end; drop it, or in Python use rlsuite.POMDP.from_env(env)"
            )
        return solving.solve(
            mdp,
            method,
            criterion=criterion,
            tol=tol,
            horizon=horizon,
            callback=callback,
            first_policy=first_policy,
        )
    if first_policy is not None:
        raise RlsuiteError("first_policy is for an MDP; drop it")
    if method not in METHODS or criterion != "discounted":
        raise RlsuiteError(
            "a POMDP is solved by hsvi or qmdp, for the discounted reward; to plan for an agent "
            "that sees the state, add --underlying-mdp (in Python, solve pomdp.mdp)"
        )
    for name, value in ("tol", tol), ("seconds", SECONDS if seconds is None else seconds):
        if not (value > 0 and (value < math.inf or name == "seconds")):
            raise RlsuiteError(f"{name} is {value}; it must be a positive number")
    pomdp = mdp if horizon is None else unrolled(mdp, horizon)
    if method == "qmdp":
        solution = qmdp(pomdp)
    else:
        solution = point_based(pomdp, tol, seconds=seconds or SECONDS, callback=callback)
    return dataclasses.replace(solution, horizon=horizon)
