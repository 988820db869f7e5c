"""The TD error that linear agents learn from, kept so that it can be shown."""

from rlsuite.agents.approximate import ApproximateAgent
from rlsuite.agents.explaining.formulas import number, term


class TDAgent(ApproximateAgent):
    _terms: tuple[float, float, float] | None = None

    def td_error(self, reward: float, future: float, value: float) -> float:
        """δ = r + γ future − value"""
        self._terms = reward, future, value
        delta = reward + self.gamma * future - value
        self.check_size(delta)
        return delta

    def _account(self) -> tuple[str, str]:
        if self._terms is None:
            return "", ""
        reward, future, value = self._terms
        written = f"{number(reward)} + {number(self.gamma)} × {term(future)} − {term(value)}"
        return f"δ: {written} = {number(reward + self.gamma * future - value)}", ""
