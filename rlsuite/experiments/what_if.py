"""The optimum under other settings, and what it would cost there to keep the present policy."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlsuite.arrays import Ints
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.scoring import score
from rlsuite.models.mdp import MDP, Geometry
from rlsuite.models.observed import hidden_in
from rlsuite.models.pomdp import POMDP
from rlsuite.models.validation import as_probabilities
from rlsuite.planning.solution import Solution
from rlsuite.policies.forms import reached_without_action

MAX_CASES = 200


class Case(NamedTuple):
    """The default policy is the solution at the settings that were not varied. NaN is unknown."""

    settings: dict[str, Any]
    optimal_value: float = math.nan
    metrics: Mapping[str, float] = {}
    prices: Mapping[str, float] = {}
    default_policy_value: float = math.nan
    default_policy_loss: float = math.nan  # below 0 only if it breaks a limit
    default_policy_metrics: Mapping[str, float] = {}
    default_policy_breaks_limit: bool = False
    note: str = ""

    def flat(self) -> dict[str, Any]:
        """As a row of a table."""
        prefixes = {"settings": "", "metrics": "metric_", "prices": "price_"}
        found: dict[str, Any] = {}
        for field, value in self._asdict().items():
            prefix = prefixes.get(field, "default_policy_metric_")
            is_many = isinstance(value, Mapping)
            found |= {prefix + name: value[name] for name in value} if is_many else {field: value}
        return {key: str(x) if isinstance(x, list | tuple) else x for key, x in found.items()}


def combinations(grid: Mapping[str, Sequence[object]]) -> list[dict[str, Any]]:
    if not 0 < (count := math.prod(map(len, grid.values()))) <= MAX_CASES:
        raise RlsuiteError(f"--vary gives {count:,} cases; give from 1 to {MAX_CASES}")
    return [dict(zip(grid, each, strict=True)) for each in itertools.product(*grid.values())]


def case_of(settings: dict[str, Any], solve: Callable[[], Solution], default: Solution) -> Case:
    try:
        solution = solve()
    except RlsuiteError as error:  # such as a limit that cannot be met
        return Case(settings, note=str(error))
    model, best = solution.model, solution.start_value
    metrics = {} if isinstance(model, POMDP) else solution.metrics
    case = Case(settings, best, metrics, solution.prices)
    try:
        kept = score(default if isinstance(model, POMDP) else _carried(default, model), model)
    except RlsuiteError as error:
        return case._replace(note=str(error))
    broken = [str(each) for each in solution.limits if each.shortfall(kept.metrics[each.metric])]
    loss = best - kept.policy_value
    is_noise = abs(loss) <= solution.error_bound + 1e-9 * abs(best) and not isinstance(model, POMDP)
    notes = [f"the default policy breaks {' and '.join(broken)}"] * bool(broken)
    notes += ["the optimum is an upper bound"] * (isinstance(model, MDP) and bool(hidden_in(model)))
    return case._replace(
        default_policy_value=kept.policy_value,
        default_policy_loss=0.0 if is_noise or (loss < 0 and not broken) else loss,
        default_policy_metrics=kept.metrics,
        default_policy_breaks_limit=bool(broken),
        note="; ".join(notes),
    )


def _carried(default: Solution, mdp: MDP) -> np.ndarray:
    """Its probabilities in another model, which may have other states and actions."""
    old = default.model
    assert isinstance(old, MDP)
    states = _places(_labels(mdp), _labels(old))
    actions = _places(*([*map(m.name_of_action, range(m.n_actions))] for m in (mdp, old)))
    tables = [default.table] if default.mixed is not None else default.followed
    padded = [np.pad(as_probabilities(x, *old.legal.shape), (0, 1)) for x in tables]
    found = np.array([table[np.ix_(states, actions)] * mdp.legal for table in padded])
    is_covered = found.sum(axis=2, keepdims=True) > 1 - 1e-9
    found = np.where(is_covered, found, mdp.legal / mdp.legal.sum(axis=1, keepdims=True))
    for s in reached_without_action(mdp, found.mean(axis=0), is_covered.all(axis=0).ravel())[:1]:
        raise RlsuiteError(
            f"the default policy has no allowed action in state {mdp.name_of_state(s)}"
        )
    return found if mdp.horizon else found[0]


def _labels(mdp: MDP) -> Sequence[object]:
    if isinstance(mdp.geometry, Geometry):
        return [*map(tuple, mdp.geometry.positions.tolist())]
    return mdp.state_names or [*map(str, range(mdp.n_states))]


def _places(wanted: Sequence[object], known: Sequence[object]) -> Ints:
    """−1 for one that is not known."""
    place = {label: i for i, label in enumerate(known)}
    return np.array([place.get(label, -1) for label in wanted])
