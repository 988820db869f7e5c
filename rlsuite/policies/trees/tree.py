"""What `simplify` returns."""

import dataclasses
from typing import Any

from rlsuite.planning.limits import Limit
from rlsuite.policies.policy import HoldsPolicy, Policy
from rlsuite.policies.trees.nodes import Node, Rows, height
from rlsuite.policies.trees.text import Wording


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Tree(HoldsPolicy):
    """A policy that prints as if and else. Its figures are exact, and from the start.

    The optimum is that within the limits, if there are any. `broken` are those that it misses.
    """

    rows: Rows
    root: Node
    policy: Policy
    policy_value: float
    optimal_value: float
    policy_loss: float
    metrics: dict[str, float]
    broken: tuple[Limit, ...]

    @property
    def depth(self) -> int:
        return height(self.root)

    def predict(self, state: object, step: int = 0) -> Any:
        """The action for one of the model's own states, as a solution gives it."""
        mdp, rows = self.rows.mdp, self.rows.all.reshape(-1, self.rows.mdp.n_states)
        row = rows[min(step, len(rows) - 1), [mdp.index_of_state(state)]]
        return mdp.action_for(state, self.rows.actions(self.root, row).item())

    @property
    def rules(self) -> str:
        return "\n".join(Wording(self.rows, self.root).lines("action ="))

    @property
    def verdict(self) -> str:
        value, best, loss = round(self.policy_value, 12), self.optimal_value, self.policy_loss
        found = f"Its {'gain' if self.rows.mdp.criterion == 'average' else 'value'} is {value:z.6g}"
        if self.broken:
            missed = " and ".join(map(str, self.broken))
            return f"{found}, but it does not keep {missed}. A deeper tree may."
        share = f" ({100 * loss / abs(best):.2g}%)" if 0 < loss < 0.99 * abs(best) else ""
        return f"{found}, against the optimum's {best:z.6g}: a loss of {loss:.4g}{share}."

    def __repr__(self) -> str:
        return f"{self.rules}\n{self.verdict}"

    def plot(self) -> Any:
        """A Matplotlib figure of it."""
        from rlsuite.plotting.tree import figure_of

        return figure_of(self)
