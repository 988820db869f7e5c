"""What is kept of the log that a policy was fitted to: chiefly, which actions it may prefer."""

from typing import Any, NamedTuple, Self

import numpy as np

from rlsuite.approx.graph import ExportError, Graph
from rlsuite.arrays import Bools, Floats, Ints, distinct
from rlsuite.errors import blaming
from rlsuite.origin import HoldsOrigin, origin_of, spaces_of
from rlsuite.protocols import takes
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.numbering import Numbering
from rlsuite.spaces.terms import Naming, Terms

UNTRIED, TRIED, SUPPORTED = range(3)
_AT_ONCE = 10_000


class Partition(NamedTuple):
    """Sorts observations into cells by the nearest of `points`, in units of `spread`.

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
    cells: Partition | None
    steps: int  # the agent's, when it was fitted
    limits: Floats | None = None  # (cells, 2, n): the least and greatest continuous action

    def row(self, x: Floats) -> int:
        assert self.cells
        return int(self.cells.of(x[None])[0])

    def export_trusted(self, g: Graph, x: str, mask: str) -> str:
        return g.most_trusted(mask, g.look_up("trust", 1.0 * self.trust, self._export_row(g, x)))

    def export_kept(self, g: Graph, x: str, action: str) -> str:
        """A continuous action, within the limits."""
        assert self.limits is not None
        row = self._export_row(g, x)
        low, high = (g.look_up("logged", self.limits[:, end], row) for end in (0, 1))
        return g.clip("kept", action, low, high)

    def _export_row(self, g: Graph, x: str) -> str:
        points, spread = self.cells or (None, None)
        if points is None or spread is None:
            raise ExportError("its log has too many states to list")
        return g.nearest("cluster", g("point", "Div", x, spread), points / spread)


class LogSummary(NamedTuple):
    terms: Terms
    fingerprint: str  # the log's
    held_back: np.ndarray  # a bit for each of its rows
    support: Support | None

    def as_data(self) -> dict[str, Any]:
        """For a checkpoint, in which these classes' field names are thus part of the format."""
        terms = {role: naming._asdict() for role, naming in self.terms._asdict().items()}
        found = self.support
        support = found and found._asdict() | {"cells": found.cells and found.cells._asdict()}
        return self._asdict() | {"terms": terms, "support": support}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        terms = Terms(**{role: Naming(**naming) for role, naming in data["terms"].items()})
        if support := data["support"]:
            cells = support["cells"] and Partition(**support["cells"])
            support = Support(**support | {"cells": cells})
        return cls(terms, data["fingerprint"], data["held_back"], support)


def most_trusted(legal: Bools, trust: np.ndarray) -> Bools:
    """Those of the legal actions, in a state or in each, that no other legal one outranks."""
    ranks = np.where(legal, trust.astype(np.int8), -1)
    return legal & (ranks == ranks.max(axis=-1, keepdims=True))


class Fittable:
    """What can hold the summary of a log. Our agents do, since their values and plans keep to its
    support as well as their actions.
    """

    log_summary: LogSummary | None = None


class SupportedAgent(Fittable, HoldsOrigin):
    """Wraps an agent that has a `predict` of its own, and keeps that to a log's support.

    In all else it is the agent.
    """

    def __init__(self, agent: Any, summary: LogSummary) -> None:
        self.agent, self.log_summary, self._origin = agent, summary, origin_of(agent)

    def predict(self, obs: Any, *, mask: Any = None) -> Any:
        predict, support = self.agent.predict, self.log_summary and self.log_summary.support
        with blaming(type(self.agent)):
            if support is None:
                return predict(obs) if mask is None else predict(obs, mask=mask)
            observations, space = spaces_of(self.agent)
            actions, x = Numbering(space, "action"), Coordinates(observations).of(obs)
            legal = np.ones(actions.n, bool) if mask is None else actions.flags(mask)
            allowed = most_trusted(legal, support.trust[support.row(x)])
            if takes(predict, "mask"):
                return predict(obs, mask=allowed.astype(np.int8))
            chosen = predict(obs)
        return chosen if allowed[actions.index(chosen)] else actions.element(int(allowed.argmax()))

    def observe(self, *step: Any, **next_mask: Any) -> None:
        """Once it learns from other steps than the log's, it may prefer what it finds."""
        self.log_summary = self.log_summary and self.log_summary._replace(support=None)
        self.agent.observe(*step, **next_mask)

    def __getattr__(self, name: str) -> Any:
        if name == "agent":  # while a copy is being made
            raise AttributeError(name)
        return getattr(self.agent, name)

    def __repr__(self) -> str:
        return f"<{self.agent!r}, kept to its log's support>"


def kept_to_log(agent: Any, summary: LogSummary) -> Any:
    """The agent itself if its `predict` is ours, and otherwise a wrapper."""
    if isinstance(agent, Fittable):
        agent.log_summary = summary
    return SupportedAgent(agent, summary) if has_own_predict(agent) else agent


def has_own_predict(agent: object) -> bool:
    predict = getattr(type(agent), "predict", None)
    return predict is not None and not predict.__module__.startswith("rlsuite.")


def summary_of(agent: object) -> LogSummary | None:
    return agent.log_summary if isinstance(agent, Fittable) else None


def unwrapped(agent: object) -> Any:
    return agent.agent if isinstance(agent, SupportedAgent) else agent
