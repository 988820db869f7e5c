"""What the simulators of Gymnasium's control problems share.

Each one rounds where Gymnasium rounds, and adds and multiplies in the same order. The last digit of
a state soon grows into another episode, so only then do both engines make the same run.
"""

import math
from typing import Any, ClassVar

import numpy as np

from rlsuite.jit import Struct, rule

State = tuple[float, ...]


@rule
def uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return low + (high - low) * rng.random()


@rule
def clip(x: float, low: float, high: float) -> float:
    """A NaN stays one."""
    return low if x < low else high if x > high else x


@rule
def single(x: float) -> float:
    """Rounded to single precision."""
    return np.float64(np.float32(x))


class ControlSimulator(Struct):
    """A `Simulator` that stands in for one of Gymnasium's environments, `core`."""

    # The environment's numbers that it copies, so that an edit to one is honoured.
    copies: ClassVar[tuple[str, ...]] = ()
    # The attributes whose values are written into its equations.
    assumes: ClassVar[dict[str, Any]] = {}

    def __init__(self) -> None:
        # Python's x ** 2 now and then differs from x * x in the last digit, and the compiler
        # would turn the one into the other if it knew the exponent.
        self.two = 2.0

    @rule
    def square(self, x: float) -> float:
        return math.pow(x, self.two)

    @rule
    def observe(self, s: State) -> State:
        return s

    @classmethod
    def why_not_for(cls, core: Any) -> str | None:
        """Names an attribute of `core` whose value it cannot follow."""
        for name in cls.copies:
            # NumPy's numbers would change the precision that Gymnasium computes in.
            if type(getattr(core, name, None)) not in (bool, int, float):
                return f"its {name} is not a plain Python number"
        for name, usual in cls.assumes.items():
            value = getattr(core, name, None)
            if type(value) is not type(usual) or value != usual:
                return f"its {name} has been edited"
        return None

    def read_from(self, core: Any) -> State:
        """Copy the numbers of `core` as they now are, and return its state."""
        for name in self.copies:
            setattr(self, name.lstrip("_"), float(getattr(core, name)))
        return tuple(map(float, core.state))

    def write_to(self, core: Any, s: State, action: Any) -> None:
        """Leave `core` as it would be if `action` had just taken it to `s`."""
        core.state = np.array(s)
