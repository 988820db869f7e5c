"""A policy that depends on the step: one for each step of a horizon."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.policies.policy import Policy

_NAMES = ("step", "t")

Node = tuple[int, Any]  # the step, and the observation


class StepPolicy(Policy):
    """It is its own controller. The last step's policy holds from then on."""

    goes_by_step = True

    def __init__(self, steps: Sequence[Policy]) -> None:
        for each in steps:
            each.refuse_memory()
        self.steps, self.horizon, self.controller = steps, len(steps), self
        self.spaces, self.sees_masks = steps[0].spaces, steps[0].sees_masks
        self.is_stochastic = any(each.is_stochastic for each in steps)
        self.model = steps[0].model if all(each.model for each in steps) else None

    def first(self, obs: Any) -> Node:
        return 0, obs

    def after(self, node: Node, action: Any, obs: Any) -> Node:
        return min(node[0] + 1, len(self.steps) - 1), obs

    def key(self, node: Node) -> Hashable:
        return node[0]

    def covers(self, obs: Node) -> bool:
        return self.steps[obs[0]].covers(obs[1])

    def predict(self, node: Node, mask: Any = None) -> Any:
        return self.steps[node[0]].predict(node[1], mask)

    def action_probabilities(self, node: Node, mask: Any = None) -> Floats:
        if (policy := self.steps[node[0]]).is_stochastic:
            return policy.action_probabilities(node[1], mask)
        return 1.0 * (np.arange(self.actions.n) == self.actions.index(self.predict(node, mask)))

    def tables(self, mdp: MDP) -> Sequence[np.ndarray]:
        return [each.table(mdp) for each in self.steps]


def steps_in(given: Any, shape: tuple | None, horizon: int | None) -> list | None:
    """Each step's policy, if `given` has one for each. `shape` is that of an (S, A) policy."""
    if (
        inspect.isroutine(getattr(given, "func", given))
        and (names := _parameters(given, horizon))[1:]
    ):
        if horizon is None:
            raise RlsuiteError(
                "a function of the state and the step needs a horizon; give score or export one, "
                "as in horizon=12, or pass a list with a policy for each step"
            )
        return [_at_step(given, names, t) for t in range(max(horizon, 1))]
    if not isinstance(given, list | tuple | np.ndarray):
        return None
    items = () if isinstance(given, np.ndarray) else given
    if any(callable(x) or isinstance(x, Mapping) or hasattr(x, "policy") for x in items):
        return [*given]
    try:
        table = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        return None
    # Without a horizon to match, (H, S) could be an (S, A) policy that is the wrong way round.
    is_plan = table.ndim == 2 and len(table) == horizon and shape and table.shape[1] == shape[0]
    is_plan = is_plan and not (table.shape == shape and np.allclose(table.sum(axis=1), 1, 0, 1e-5))
    return [*table] if table.size and (table.ndim == 3 or is_plan) else None


def _parameters(function: Callable, horizon: int | None) -> list[str]:
    """Those that need a value. Over a horizon, so does one that is named for the step."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # one of Python's own
        return []
    wanted = {*_NAMES * (horizon is not None)} - getattr(function, "keywords", {}).keys()
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return [p.name for p in named if p.default is p.empty or p.name in wanted]


def _at_step(function: Callable, names: list[str], t: int) -> Callable:
    """The step comes second, unless a parameter is named for it."""
    if name := next((name for name in names[1:] if name in _NAMES), None):
        return partial(function, **{name: t})
    return partial(function, t) if names[0] in _NAMES else lambda state: function(state, t)
