"""Stand-ins for every kind of generator that an environment may draw from."""

import functools
import random
import threading
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from rlsuite.models.functions.branches import Branches, Refusal
from rlsuite.models.functions.generator import BranchingGenerator, Drawn, Size

SEEDED = "it gives its generator a fixed seed, so later draws are not random"


class StandIn(BranchingGenerator):
    """Libraries such as SciPy ask whether it is one of NumPy's."""

    __class__ = np.random.Generator  # type: ignore[assignment]

    def __deepcopy__(self, memo: object) -> Self:
        return self


class _RandomState(BranchingGenerator):
    """With the names of NumPy's older interface."""

    random_sample = ranf = sample = BranchingGenerator.random

    def rand(self, *shape: int) -> Drawn:
        return self.random(shape or None)

    def randn(self, *shape: int) -> Drawn:
        return self.standard_normal(shape or None)  # type: ignore[attr-defined]

    def randint(self, low: Any, high: Any = None, size: Size = None, dtype: Any = int) -> Drawn:
        return self.integers(low, high, size, dtype)


class _Random(random.Random):
    """Python's other methods are written in terms of these."""

    def __init__(self, branches: Branches) -> None:
        self._numpy, self.gauss_next = BranchingGenerator(branches), None

    def random(self) -> Any:
        return self._numpy.random()

    def _randbelow(self, n: int) -> Any:
        return self._numpy.integers(0, n, None, int)

    def getrandbits(self, k: int) -> int:
        return self._randbelow(2**k)

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> Any:
        return mu + sigma * self._numpy.standard_normal()  # type: ignore[attr-defined]

    def expovariate(self, lambd: float = 1.0) -> Any:
        return self._numpy.standard_exponential() / lambd  # type: ignore[attr-defined]

    normalvariate = gauss


class Reseedable:
    """For a `random.Random` or a `RandomState`, whose `real` self serves every other thread.

    After a seed, its draws are the real ones that follow from it, as when a maze is laid out.
    """

    def __init__(self, real: Any, branches: Branches, sandbox: Any) -> None:
        is_pythons = isinstance(real, random.Random)
        self._drawer = _Random(branches) if is_pythons else _RandomState(branches)
        self._real, self._branches, self._sandbox = real, branches, sandbox
        self._seeded, self._seeded_in = None, 0

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._real)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return vars(self).setdefault(name, functools.partial(Reseedable._call, self, name))

    def _call(self, name: str, *given: Any, **named: Any) -> Any:
        source = self._seeded or self._drawer
        if threading.get_ident() != self._sandbox.thread:
            source = self._real
        elif name in ("seed", "set_state", "setstate", "get_state", "getstate"):
            seed = next(iter([*given, *named.values()]), None)
            if not name.startswith("get"):
                with self._sandbox.paused():
                    self._seeded = None if seed is None else type(self._real)(seed)
                self._seeded_in = self._branches.count
            return None
        elif self._seeded and self._seeded_in != self._branches.count:
            raise Refusal(SEEDED)
        return getattr(source, name)(*given, **named)
