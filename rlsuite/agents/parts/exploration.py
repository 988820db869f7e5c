"""Ways to explore, any of which plugs into any active tabular agent."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from rlsuite.agents.parts.choosing import (
    any_action,
    best_action,
    is_only_best,
    sample,
    softmax,
    spread_over_best,
)
from rlsuite.agents.parts.schedules import Schedule, schedule
from rlsuite.arrays import Bools, Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, compiled, rule

_REMEMBERED = 1 << 12


class Explorer(Protocol):
    """What a strategy may use of its agent."""

    legal: Bools
    visits: np.ndarray
    state_visits: np.ndarray
    scratch_policy: Floats
    rng: np.random.Generator
    gamma: float
    here: int

    def rate(self, schedule: Schedule, n: int) -> float: ...
    def best_imaginable(self) -> float: ...


class Exploration(Struct):
    """Turns the action values `q` of state `s` into a choice."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "hoped_value" in vars(cls):  # which nothing would call
            raise RlsuiteError(f"{cls.__name__}: rename hoped_value to optimistic_value")

    @rule
    def weigh(self, agent: Explorer, s: int, q: Floats, out: Floats) -> None:
        """Fill `out` with each action's probability."""
        spread_over_best(q, agent.legal[s], 0.0, out)

    @rule
    def choose(self, agent: Explorer, s: int, q: Floats) -> int:
        self.weigh(agent, s, q, agent.scratch_policy)
        return sample(agent.scratch_policy, agent.rng)

    @rule
    def optimistic_value(self, agent: Explorer, u: float, n: int) -> float:
        """What a planner should back up for an action estimated at `u` after `n` tries."""
        return u


class EpsilonGreedy(Exploration):
    """With probability ε any legal action, and otherwise a best one."""

    _unsaved = ("lately",)

    def __init__(self, epsilon: float | str) -> None:
        self.epsilon, self.lately = schedule(epsilon), np.zeros(_REMEMBERED, np.uint32)

    @rule
    def weigh(self, agent: Explorer, s: int, q: Floats, out: Floats) -> None:
        epsilon = agent.rate(self.epsilon, agent.state_visits[s] + 1)
        spread_over_best(q, agent.legal[s], epsilon, out)

    @rule
    def choose(self, agent: Explorer, s: int, q: Floats) -> int:
        if agent.rng.random() < agent.rate(self.epsilon, agent.state_visits[s] + 1):
            return any_action(agent.legal[s], agent.rng)
        # The best action is usually last time's, and the processor goes on while that is checked.
        a: Any = np.int64(self.lately[s & (_REMEMBERED - 1)])
        if not is_only_best(q, agent.legal[s], a):
            a = self.lately[s & (_REMEMBERED - 1)] = best_action(q, agent.legal[s], agent.rng)
        return a


class Glie(EpsilonGreedy):
    """Greedy in the limit, with infinite exploration: ε = 1/n on the n-th visit to a state."""

    def __init__(self) -> None:
        super().__init__("1/n")


class ExploringStarts(Exploration):
    """An episode's first action is any legal one. The policy that follows it is greedy."""

    @rule
    def choose(self, agent: Explorer, s: int, q: Floats) -> int:
        if agent.here != s:
            return any_action(agent.legal[s], agent.rng)
        return best_action(q, agent.legal[s], agent.rng)


class Softmax(Exploration):
    """π(a|s) ∝ exp(Q(s,a) / temperature)."""

    def __init__(self, temperature: float | str) -> None:
        self.temperature = schedule(temperature)

    @rule
    def weigh(self, agent: Explorer, s: int, q: Floats, out: Floats) -> None:
        temperature = max(agent.rate(self.temperature, agent.state_visits[s] + 1), 1e-200)
        softmax(q, agent.legal[s], temperature, out)


class UpperConfidence(Exploration):
    """The largest Q(s,a) + c √(ln N(s) / N(s,a)), untried actions first."""

    def __init__(self, ucb_c: float) -> None:
        self.c = ucb_c

    @rule
    def weigh(self, agent: Explorer, s: int, q: Floats, out: Floats) -> None:
        log_visits = math.log(agent.state_visits[s] + 1)
        for a in range(len(q)):
            n = agent.visits[s, a]
            out[a] = q[a] + self.c * math.sqrt(log_visits / n) if n else math.inf
        spread_over_best(out, agent.legal[s], 0.0, out)


class ExplorationFunction(Exploration):
    """The largest f(Q(s,a), N(s,a)), where a subclass's `optimistic_value` is f."""

    @rule
    def weigh(self, agent: Explorer, s: int, q: Floats, out: Floats) -> None:
        for a in range(len(q)):
            out[a] = self.optimistic_value(agent, q[a], agent.visits[s, a])
        spread_over_best(out, agent.legal[s], 0.0, out)


class Optimistic(ExplorationFunction):
    """f(u, n) = R⁺ if n < Nₑ, and otherwise u."""

    def __init__(self, r_plus: float | None, n_e: int) -> None:
        self.follows_rewards, self.r_plus = r_plus is None, r_plus or 0.0
        self.n_e = n_e

    @rule
    def optimistic_value(self, agent: Explorer, u: float, n: int) -> float:
        if n >= self.n_e:
            return u
        if not self.follows_rewards:
            return self.r_plus
        # With a discount the agent may already earn that much, and would then never leave.
        return agent.best_imaginable() * (2 if agent.gamma < 1 else 1)


EXPLORATIONS: dict[str, type[Exploration]] = {
    "epsilon-greedy": EpsilonGreedy,
    "exploring-starts": ExploringStarts,
    "glie": Glie,
    "greedy": Exploration,
    "optimistic": Optimistic,
    "softmax": Softmax,
    "ucb": UpperConfidence,
}


@functools.cache
def settings_of(strategy: type[Exploration]) -> list[str]:
    """The agent's settings that its constructor takes."""
    return inspect.getfullargspec(strategy.__init__).args[1:]


def from_function(f: Callable[[float, int], float]) -> Exploration:
    """Explore by a user's f(u, n). One that Numba cannot compile runs as plain Python."""
    return _class_for(f if inspect.isfunction(f) else functools.partial(f))()


@functools.lru_cache(maxsize=32)  # agents that share f then share their compiled code
def _class_for(f: Callable[[float, int], float]) -> type[Exploration]:
    class UserFunction(ExplorationFunction):
        def optimistic_value(self, agent: object, u: float, n: int) -> float:
            value = float(f(u, n))
            if math.isnan(value):
                raise ValueError("the exploration function returned NaN; it must return a number")
            return value

        @compiled
        def _try(self, u: float, n: int) -> float:
            return self.optimistic_value(self, u, n)

    if inspect.isfunction(f):
        rule(f), rule(UserFunction.optimistic_value)
        try:
            UserFunction()._try  # noqa: B018
        except RlsuiteError:
            del UserFunction.optimistic_value.is_rule  # type: ignore[attr-defined]
    return UserFunction
