"""An agent's α and ε as they stand, for showing."""

from typing import Any

from rlsuite.agents.parts.schedules import Schedule
from rlsuite.agents.tabular.tabular_agent import TabularAgent


def rates_of(agent: Any, obs: Any, action: Any = None) -> dict[str, float]:
    """α as last used for `action` (or the most tried one), and ε for the next visit to `obs`."""
    exploration = getattr(agent, "exploration", None)
    explorer = exploration if hasattr(exploration, "epsilon") else agent
    given = {"α": getattr(agent, "alpha", None), "ε": getattr(explorer, "epsilon", None)}
    rates = {}
    for name, rate in given.items():
        if isinstance(rate, int | float):
            rates[name] = float(rate)
        elif isinstance(rate, Schedule) and not isinstance(agent, TabularAgent):
            rates[name] = rate.at(agent.steps + 1.0, agent.steps + 1.0, agent.episodes + 1.0)
        elif isinstance(rate, Schedule) and obs is not None:
            if agent._histories and name == "α":
                continue  # it goes by the visits to a history that is now past
            s = max(agent.here, 0) if agent._histories else agent._states.index(obs)
            n = agent.state_visits[s] + 1 if name == "ε" else _updates(agent, s, action)
            rates[name] = agent.rate(rate, max(n, 1))
    return rates


def _updates(agent: TabularAgent, s: int, action: Any) -> int:
    """The n that α goes by, which a class names in `_alpha_counts`."""
    counts = getattr(agent, agent._alpha_counts)[s]
    is_by_action = action is not None and counts.ndim
    return counts[agent._actions.index(action)] if is_by_action else counts.max()
