"""The record of a run."""

import array
import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.terminal import counted

_RECENT = 100


@dataclasses.dataclass(eq=False, repr=False)
class History:
    """`returns` and `lengths` have one entry for each finished episode."""

    agent: Any
    engine: str
    steps: int = 0
    seconds: float = 0.0
    run_dir: Path | None = None

    def __post_init__(self) -> None:
        self._returns = array.array("d")
        self._lengths = array.array("q")
        self._evaluations: dict[int, dict[str, float]] = {}

    def _extend(self, returns: Floats, lengths: Ints) -> None:
        self._returns.frombytes(returns.tobytes())
        self._lengths.frombytes(lengths.tobytes())

    @property
    def episodes(self) -> int:
        return len(self._returns)

    @property
    def returns(self) -> Floats:
        """Undiscounted."""
        return np.array(self._returns)

    @property
    def lengths(self) -> Ints:
        return np.array(self._lengths)

    @property
    def mean_return(self) -> float:
        """Over the last 100 episodes, and NaN before the first has finished."""
        return float(np.mean(self._returns[-_RECENT:])) if self._returns else np.nan

    @property
    def evaluations(self) -> dict[str, np.ndarray]:
        """With `eval_every`: an array for "episode", and one for each measure."""
        rows = [{"episode": episode} | row for episode, row in self._evaluations.items()]
        return {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}

    def _repr_png_(self) -> bytes:
        """How a notebook displays it."""
        from rlsuite.viewer.pictures import history_picture

        return history_picture(self._returns, self._lengths)

    def __repr__(self) -> str:
        return (
            f"<History of {counted(self.episodes, 'episode')} and {counted(self.steps, 'step')}, "
            f"mean return {self.mean_return:.4g}>"
        )
