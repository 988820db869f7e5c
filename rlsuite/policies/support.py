"""What an agent keeps of the log that it was fitted to: chiefly, which actions it may prefer."""

import functools
import inspect
from typing import Any, NamedTuple

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints, distinct
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.numbering import Numbering
from rlsuite.spaces.terms import Naming, Terms

UNTRIED, TRIED, SUPPORTED = range(3)
_AT_ONCE = 10_000


class Cells(NamedTuple):
    """Sorts observations by the nearest of `points`, in units of `spread`.

    With no `spread` each point is a state, and all other observations share one more cell.
    """

    points: Floats
    spread: Floats | None = None

    @property
    def n(self) -> int:
        return len(self.points) + 1

    def of(self, x: Floats) -> Ints:
        if self.spread is not None:
            centres = self.points / self.spread
            half = (centres**2).sum(axis=1) / 2
            pieces = np.split(x / self.spread, range(_AT_ONCE, len(x), _AT_ONCE))
            return np.concatenate([(z @ centres.T - half).argmax(axis=1) for z in pieces])
        if len(x) == 1:
            return np.flatnonzero(np.append((self.points == x).all(axis=1), True))[:1]
        firsts, which = distinct(np.concatenate([self.points, x]))
        return np.minimum(firsts[which[len(self.points) :]], len(self.points))


class Support(NamedTuple):
    """Has a row for each cell or, with no `cells`, for each row of a tabular agent's tables."""

    trust: np.ndarray  # UNTRIED, TRIED or SUPPORTED, for each action
    cells: Cells | None
    steps: int  # the agent's, when it was fitted
    limits: Floats | None = None  # (cells, 2, n): the least and greatest continuous action

    def row(self, x: Floats) -> int:
        assert self.cells
        return int(self.cells.of(x[None])[0])


class Fitting(NamedTuple):
    terms: Terms
    fingerprint: str  # the log's
    held_back: np.ndarray  # a bit for each of its rows
    support: Support | None


def most_trusted(legal: Bools, trust: np.ndarray) -> Bools:
    """Those of the legal actions, in a state or in each, that no other legal one outranks."""
    ranks = np.where(legal, trust.astype(np.int8), -1)
    return legal & (ranks == ranks.max(axis=-1, keepdims=True))


def fitting_of(agent: Any) -> Fitting | None:
    return getattr(agent, "_fitting", None)


def support_of(agent: Any) -> Support | None:
    """None once the agent has gone on to learn from other steps than the log's."""
    fitting = fitting_of(agent)
    support = fitting and fitting.support
    return support if support and support.steps == getattr(agent, "steps", 0) else None


def takes(method: Any, keyword: str) -> bool:
    parameters = inspect.signature(method).parameters
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def attach(agent: Any, fitting: Fitting, spaces: tuple[Any, Any]) -> None:
    """rlsuite's own `predict` looks for the support. A plug-in's is held to it from outside."""
    attributes = getattr(agent, "__dict__", {})
    attributes["_fitting"] = fitting
    if fitting.support and has_own_predict(agent):
        kinds = Coordinates(spaces[0]), Numbering(spaces[1], "action")
        attributes["predict"] = functools.partial(_held_to_support, agent, *kinds)


def has_own_predict(agent: Any) -> bool:
    home = getattr(getattr(type(agent), "predict", None), "__module__", "rlsuite.")
    return not home.startswith("rlsuite.")


def _held_to_support(
    agent: Any, seen: Coordinates, actions: Numbering, obs: Any, mask: Any = None
) -> Any:
    predict, support = functools.partial(type(agent).predict, agent), support_of(agent)
    if support is None:
        return predict(obs) if mask is None else predict(obs, mask=mask)
    legal = np.ones(actions.n, bool) if mask is None else actions.flags(mask)
    allowed = most_trusted(legal, support.trust[support.row(seen.of(obs))])
    if takes(predict, "mask"):
        return predict(obs, mask=allowed.astype(np.int8))
    chosen = predict(obs)
    return chosen if allowed[actions.index(chosen)] else actions.element(int(allowed.argmax()))


def as_data(value: Any) -> Any:
    """For a checkpoint, in which these classes' field names are thus part of the format."""
    is_ours = isinstance(value, tuple) and hasattr(value, "_asdict")
    return {name: as_data(part) for name, part in value._asdict().items()} if is_ours else value


def from_data(data: dict[str, Any]) -> Fitting:
    terms = Terms(**{role: Naming(**naming) for role, naming in data["terms"].items()})
    if support := data["support"]:
        support = Support(**support | {"cells": support["cells"] and Cells(**support["cells"])})
    return Fitting(terms, data["fingerprint"], data["held_back"], support)
