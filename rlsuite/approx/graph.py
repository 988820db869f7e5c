"""A policy as a list of array operations, which can be written as Python or as ONNX."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.arrays import Bools, Floats, Ints

# Each operation in NumPy. The keys are ONNX's names, and `axis` is always the last.
IN_NUMPY = {
    "Add": "{} + {}",
    "Sub": "{} - {}",
    "Mul": "{} * {}",
    "Div": "{} / {}",
    "Mod": "{} % {}",
    "MatMul": "{} @ {}",
    "Max": "np.maximum({}, {})",
    "Min": "np.minimum({}, {})",
    "Equal": "{} == {}",
    "Greater": "{} > {}",
    "Where": "np.where({}, {}, {})",
    "Abs": "np.abs({})",
    "Tanh": "np.tanh({})",
    "Exp": "np.exp({})",
    "Log": "np.log({})",
    "Cos": "np.cos({})",
    "RandomUniformLike": "rng.random({}.shape)",
    "Concat": "np.concatenate([{}, {}], axis=-1)",
    "Gather": "{}[{}]",
    "Columns": "{}[:, {}]",
    "ArgMax": "{}.argmax(axis=-1)",
    "ReduceMax": "{}.max(axis=-1, keepdims=True)",
    "ReduceSum": "{}.sum(axis=-1, keepdims=True)",
    "Total": "{}.sum(axis=1)",
    "Unsqueeze": "{}[:, None]",
    "Whole": "{}.astype(np.int64)",
    "Real": "{}.astype(np.float64)",
    "Single": "{}.astype(np.float32)",
}
MAX_ENTRIES = 20_000_000  # of a table


class ExportError(Exception):
    """Says why a policy cannot be written as a graph."""


class GraphStep(NamedTuple):
    name: str
    kind: str
    inputs: list[str]


class Graph:
    """Takes `observation`, (n, size) floats, and if `n_actions`, `mask`, (n, n_actions) flags.

    A policy with a memory also takes `memory`, (n, memory_size) floats, which are 0 at first.
    """

    def __init__(self, size: int, n_actions: int) -> None:
        self.size, self.n_actions = size, n_actions
        self.operations: list[GraphStep] = []
        self.constants: dict[str, np.ndarray] = {}
        self.action, self.next_memory = "", "memory"  # the names of its results
        self.memory_size, self.remembers_action = 0, False
        self._names = {"observation", "mask", "memory", "rng"}

    def __call__(self, name: str, kind: str, *inputs: ArrayLike) -> str:
        """Adds a step, and returns the name of its result. An input is such a name, or numbers."""
        given = [each if isinstance(each, str) else self.constant("c", each) for each in inputs]
        self.operations.append(GraphStep(self._new(name), kind, given))
        return self.operations[-1].name

    def constant(self, name: str, value: ArrayLike) -> str:
        array, name = np.asarray(value), self._new(name.upper())
        self.constants[name] = array.astype(np.int64 if array.dtype.kind in "iu" else np.float64)
        return name

    def look_up(self, name: str, table: ArrayLike, row: str) -> str:
        return self(name, "Gather", self.constant(name, table), row)

    def clip(self, name: str, x: str, low: ArrayLike, high: ArrayLike) -> str:
        return self(name, "Min", self(name, "Max", x, low), high)

    def joined(self, name: str, first: str, *others: str) -> str:
        for other in others:
            first = self(name, "Concat", first, other)
        return first

    def as_column(self, name: str, numbers: str) -> str:
        """(n, 1) floats, from (n,) whole numbers."""
        return self(name, "Real", self(name, "Unsqueeze", numbers))

    def odometer(self, digits: str, sides: np.ndarray) -> str:
        """The number of a point of a box, whose last coordinate runs fastest."""
        strides = np.append(np.cumprod(sides[:0:-1])[::-1], 1).astype(np.int64)
        places = self("places", "Mul", digits, self.constant("strides", strides))
        return self("state", "Total", places)

    def element_number(self, x: str, low: Floats, high: Floats) -> str:
        """In a box of whole numbers. A point outside it is past the end, which is an error."""
        sides, digits = high - low + 1, self("digits", "Sub", x, self.constant("low", low))
        kept = self("kept", "Whole", self.clip("kept", digits, 0.0, sides - 1))
        is_within = self("is_within", "Equal", self("kept", "Real", kept), digits)
        return self.odometer(self("digits", "Where", is_within, kept, int(sides.prod())), sides)

    def by_step(self, row: str, steps: int) -> str:
        """row · steps + t, where the step t is the memory, and stays at the last one."""
        self.memory_size = 1
        self.next_memory = self("later", "Min", self("later", "Add", "memory", 1.0), steps - 1.0)
        step = self("step", "Whole", self("step", "Total", "memory"))
        return self("at", "Add", self("at", "Mul", row, steps), step)

    def recall(self, size: int) -> tuple[str, str]:
        """What the last step set as `next_memory`, and one more than its action, as (n, 1)."""
        self.memory_size, self.remembers_action = size + 1, True
        kept = self("kept", "Columns", "memory", np.arange(size))
        return kept, self("previous", "Columns", "memory", [size])

    def nearest(self, name: str, x: str, points: np.ndarray) -> str:
        pull = self("pull", "MatMul", x, self.constant("points", points.T))
        return self(name, "ArgMax", self("nearness", "Sub", pull, (points**2).sum(axis=1) / 2))

    def row_among(self, digits: str, met: Floats, otherwise: int) -> str:
        """Which row of `met` equals each of `digits`. Both hold small whole numbers."""
        row = self.nearest("row", digits, met)
        gap = self("gap", "Abs", self("gap", "Sub", digits, self.look_up("met", met, row)))
        is_met = self("is_met", "Equal", self("gap", "Total", gap), 0.0)
        return self("row", "Where", is_met, row, otherwise)

    def best(self, scores: str, allowed: str) -> str:
        """The first of the allowed columns with the highest score."""
        return self("best", "ArgMax", self("scores", "Where", allowed, scores, -np.inf))

    def most_trusted(self, allowed: str, trust: str) -> str:
        trust = self("trust", "Where", allowed, trust, -1.0)
        return self("allowed", "Equal", trust, self("most", "ReduceMax", trust))

    def _new(self, stem: str) -> str:
        name, n = stem, 1
        while name in self._names:
            name = f"{stem}_{(n := n + 1)}"
        self._names.add(name)
        return name


def ranks_by(best: Callable[[Bools], Ints], legal: Bools) -> Floats:
    """(S, A): higher for the action that is chosen sooner, as each choice in turn is masked out.

    With these as its scores, `Graph.best` answers any mask as `best` does.
    """
    ranks, left, states = np.zeros(legal.shape), np.ones_like(legal), np.arange(len(legal))
    for rank in range(legal.shape[1] - 1, 0, -1):
        allowed = left & legal
        chosen = states, best(np.where(allowed.any(axis=1, keepdims=True), allowed, left))
        ranks[chosen], left[chosen] = np.maximum(ranks[chosen], rank), False
    return ranks


def check_entries(count: float, most: int = MAX_ENTRIES) -> None:
    if count > most:
        raise ExportError(f"its table would have over {most:,} entries")
