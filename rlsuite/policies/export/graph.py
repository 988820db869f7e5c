"""A policy as a list of array operations, which can be written as Python or as ONNX."""

from typing import Any, NamedTuple

import numpy as np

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
    "Tanh": "np.tanh({})",
    "Exp": "np.exp({})",
    "Cos": "np.cos({})",
    "Gather": "{}[{}]",
    "Columns": "{}[:, {}]",
    "ArgMax": "{}.argmax(axis=-1)",
    "ReduceMax": "{}.max(axis=-1, keepdims=True)",
    "ReduceSum": "{}.sum(axis=-1, keepdims=True)",
    "Total": "{}.sum(axis=1)",
    "Whole": "{}.astype(np.int64)",
    "Real": "{}.astype(np.float64)",
    "Single": "{}.astype(np.float32)",
}


class Node(NamedTuple):
    name: str
    operation: str
    inputs: list[str]


class Graph:
    """Takes `observation`, (n, size) floats, and if `n_actions`, `mask`, (n, n_actions) flags."""

    def __init__(self, size: int, n_actions: int) -> None:
        self.size, self.n_actions = size, n_actions
        self.nodes: list[Node] = []
        self.constants: dict[str, np.ndarray] = {}
        self._names = {"observation", "mask"}

    def __call__(self, name: str, operation: str, *inputs: Any) -> str:
        """Adds a step, and returns the name of its result. An input is such a name, or numbers."""
        given = [each if isinstance(each, str) else self.constant("c", each) for each in inputs]
        self.nodes.append(Node(self._new(name), operation, given))
        return self.nodes[-1].name

    def constant(self, name: str, value: Any) -> str:
        array, name = np.asarray(value), self._new(name.upper())
        self.constants[name] = array.astype(np.int64 if array.dtype.kind in "iu" else np.float64)
        return name

    def clip(self, name: str, x: str, low: Any, high: Any) -> str:
        return self(name, "Min", self(name, "Max", x, low), high)

    def _new(self, stem: str) -> str:
        name, n = stem, 1
        while name in self._names:
            name = f"{stem}_{(n := n + 1)}"
        self._names.add(name)
        return name
