"""How far an agent's table moves as it learns, which a saved run keeps for `rlsuite plot`."""

from typing import Any

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.runs.history import History

_POINTS = 100
# A comparison costs a pass over the table, so a large one waits for a step for each entry.
_FREE_ENTRIES = 20_000
# Only what is stored is read. An agent's `q_values` may be found by planning, which takes long.
_TABLES = {"q": "Q", "Q": "Q", "q_table": "Q", "u": "V", "w": "the weights"}


def _table_of(agent: object) -> tuple[str, Floats] | None:
    found = [(name, getattr(agent, key, None)) for key, name in _TABLES.items()]
    networks = (getattr(agent, key, None) for key in ("network", "policy"))
    found += [("the weights", getattr(network, "weights", None)) for network in networks]
    arrays = ((name, x) for name, x in found if isinstance(x, np.ndarray) and x.dtype.kind == "f")
    return next(((name, x) for name, x in arrays if x.ndim and x.size), None)


class Changes:
    """A row has the episodes and steps so far, and the largest and mean change since the last."""

    def __init__(self, of: str = "", rows: Any = (), every: int = 0) -> None:
        self.of, self.rows = of, np.reshape(rows, (-1, 4)).tolist()
        self._before: Floats | None = None
        self._every, self._step, self._seen = every, -1, -1

    def as_data(self) -> dict[str, Any]:
        return {"of": self.of, "rows": np.array(self.rows), "every": self._every}

    def note(self, history: History, done: int, budget: int) -> int:
        """Returns how much of the budget must be done before it is next called."""
        if not (found := _table_of(history.agent)):
            return budget
        (self.of, table), every = found, max(budget // _POINTS, 1)
        if every != self._every and self.rows:
            # Changes over longer intervals are larger, so no line may join them to these.
            self.rows.append([history.episodes, history.steps, np.nan, np.nan])
        self._every, steps = every, history.steps - self._step
        is_cheap = self._before is None or table.size <= _FREE_ENTRIES + steps
        # With episodes for a budget, `done` stays as it is all through the next one.
        if done % every == 0 and done != self._seen and is_cheap:
            self._compare(history, table)
            self._before, self._step = table.copy(), history.steps
        self._seen = done
        return done + every - done % every

    def _compare(self, history: History, table: Floats) -> None:
        """A table may have grown."""
        before = self._before
        if before is not None and table[: len(before)].shape == before.shape:
            now = table[: len(before)]
            moved = np.flatnonzero(now != before)  # ∞ may mark an action that is not allowed
            with np.errstate(invalid="ignore", over="ignore"):
                change = np.abs(now.take(moved) - before.take(moved))
                sizes = change.max(initial=0), change.sum() / now.size
            self.rows.append([history.episodes, history.steps, *sizes])
