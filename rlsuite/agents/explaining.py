"""An update as its equation, and as the same equation with the agent's numbers in it.

A tabular agent's numbers are entries of its tables before and after the step, and the arguments
and results of its own rules.
"""

import copy
import inspect
import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from rlsuite.agents.learner import Learner
from rlsuite.agents.registry import name_of
from rlsuite.agents.variants import Variant
from rlsuite.arrays import Floats
from rlsuite.jit import Struct, is_ours
from rlsuite.protocols import ValueFunction, controller_of, offers

Moved = tuple[float, float]  # a value as it was, and as it is
_MOST_TERMS = 4
WAITS_FOR_END = "Nothing is learned until the episode ends, and shows G."
WAITS_FOR_ACTION = "The update waits for the next step, which shows a'."
FOR_STEP_BEFORE = "This update is for the step before, which had to wait for a'."


class Explanation(NamedTuple):
    numbers: str = ""
    note: str = ""
    backed_up: Sequence[int] = ()  # the states that planning, or a whole episode's update, reached
    step: tuple[int, int | None, int | None] | None = None  # s, a and s', if of an earlier step
    equation: str = ""  # by default that of the class which wrote the rules


class Change:
    """A tabular agent before and after it learned something."""

    def __init__(self, before: Any, after: Any) -> None:
        self.before, self.after = before, after

    def of(self, s: int, a: int | None = None) -> Moved:
        """The value that the agent keeps for `s`, or for `a` there."""
        table = self.after._learned_table
        return _entry(self.before, table, s, a), _entry(self.after, table, s, a)

    def alpha(self, s: int, a: int | None = None) -> float:
        """The step size that moved it."""
        n = _entry(self.after, self.after._alpha_counts, s, a)
        return self.before.rate(self.before.alpha, n)


def _entry(agent: Struct, name: str, s: int, a: int | None) -> float:
    table = getattr(agent, name)
    return table[(s, a)[: table.ndim]]


class Call(NamedTuple):
    args: tuple
    result: float
    agent: Any  # the twin that was called, as the step left it


class Replay(Change):
    """One step. `before` is a copy from before the agent chose `a`, and can take the step again."""

    def __init__(
        self, before: Struct, after: Struct, step: tuple[int, int, float, int, bool, bool]
    ) -> None:
        super().__init__(before, after)
        self.s, self.a, self.reward, self.s_next, self.terminated, _ = self._step = step
        self.before.legal = self.after.legal.copy()

    def calls(self, rule: str) -> list[Call]:
        """Each call that the step made of one of the agent's rules, or its variant's."""
        return self._again(rule)[0]

    def during(self, rule: str, k: int) -> Change:
        """What the k-th of those calls did."""
        return Change(*self._again(rule, k)[1])

    def _again(self, name: str, k: int | None = None) -> tuple[list[Call], list[Struct]]:
        """Take the step on a twin, as plain Python, and copy the twin around the k-th call."""
        twin, calls, copies = copy.deepcopy(self.before), list[Call](), []
        if not twin.scored_as_followed:
            twin.choose(self.s)  # so that `learn` meets the same random numbers
        owner = twin.variant if name in twin.variant._rules_by_name() else twin
        rule = owner._rules_by_name()[name]

        def noted(*args: object) -> float:
            if is_wanted := len(calls) == k:
                copies.append(copy.deepcopy(twin))
            calls.append(Call(args if owner is twin else args[1:], rule(owner, *args), twin))
            if is_wanted:
                copies.append(copy.deepcopy(twin))
            return calls[-1].result

        setattr(owner, name, noted)
        twin.experience(*self._step)
        return calls, copies


class Explainer:
    """Made just before an agent takes a step, and asked about that step afterwards."""

    def __init__(self, agent: Any, obs: Any) -> None:
        self._agent, self._before, self._value = agent, None, None
        if explains_itself(agent):
            self._before = copy.deepcopy(agent)
        elif obs is not None and not controller_of(agent):
            self._value = _estimates(agent, obs)

    def explain(
        self, obs: Any, action: Any, reward: float, next_obs: Any, terminated: bool, truncated: bool
    ) -> Explanation:
        agent, before = self._agent, self._before
        equation = equation_of(algorithm_of(agent))
        if before is not None:
            s, a = before._look_up(obs), agent.action_encoder.index(action)
            if agent.state_visits[s] == before.state_visits[s]:
                return Explanation(note="It learned nothing from this step.", equation=equation)
            _, s_next = agent.encoder.enter_step(obs, a, next_obs, before)  # both are met by now
            step = s, a, reward, s_next, terminated, truncated
            told = agent.variant.explain(agent, Replay(before, agent, step))
            author = algorithm_of(agent, plain=_author(agent))
            return told._replace(equation=told.equation or equation_of(author))
        # A subclass may learn in another way than its parent tells of.
        numbers, note = agent._account() if name_of(agent) else ("", "")
        if self._value is not None and not numbers:
            name, old, new = "the value of s", self._value, _estimates(agent, obs)
            if np.ndim(old):
                a = agent.action_encoder.index(action)
                name, old, new = "Q(s,a)", old[a], new[a]
            numbers = f"{name} went from {number(old)} to {number(new)}"
        if not numbers and not note:
            note = "This agent does not show its working."
        return Explanation(numbers, note, equation=equation)


def _estimates(agent: Any, obs: Any) -> Any:
    """The value of `obs`, or of each action there, if the agent tells it."""
    if offers(agent, ValueFunction):
        return agent.value(obs)
    is_active = isinstance(agent, Learner) and "exploration" in dict(agent.fields())
    return agent.q_values[agent.encoder.index(obs)].copy() if is_active else None


def algorithm_of(agent: object, plain: type | None = None) -> type:
    """The class whose docstring describes the update: its variant's, or else `plain` or its own."""
    if isinstance(agent, Learner) and type(agent.variant) is not Variant:
        return type(agent.variant)
    return plain or type(agent)


def equation_of(cls: type) -> str:
    """The first line in the body of a class's own docstring that reads as one."""
    lines = inspect.cleandoc(cls.__doc__ or "").splitlines()[1:]
    return next((line.strip() for line in lines if "←" in line or " = " in line), "")


def explains_itself(agent: object) -> bool:
    """Not if a subclass has changed a rule, since its parent's account would then be false."""
    return isinstance(agent, Learner) and agent._replaces("_explain") and is_ours(_author(agent))


def _author(agent: Struct) -> type:
    """The last class to have written one of its rules."""
    rules = agent._rules_by_name()
    return next(cls for cls in type(agent).__mro__ if vars(cls).keys() & rules)


def number(value: float) -> str:
    return f"{value + 0.0:.4g}".replace("-", "−")


def term(value: float) -> str:
    """A number that follows an operator."""
    return f"({number(value)})" if value < 0 else number(value)


def equal(written: str, worked: float, got: float) -> str:
    """A sum and the value that the agent really got, which an edited rule can set apart."""
    if math.isclose(worked, got, rel_tol=1e-6, abs_tol=1e-9):
        return f"{written} = {number(got)}"
    return f"{written} = {number(worked)}, but the agent got {number(got)}"


def stepped(
    change: Moved, alpha: float, target: float, written: str = "", trace: float | None = None
) -> str:
    """old + α [target − old], with the target `written` out, and perhaps times a `trace`."""
    old, new = change
    error = f"[{written or number(target)} − {term(old)}]"
    if trace is not None:
        error += f" × {number(trace)}"
    worked = old + alpha * (target - old) * (1 if trace is None else trace)
    return equal(f"{number(old)} + {number(alpha)} × {error}", worked, new)


def one_step(
    change: Moved, alpha: float, r: float, gamma: float, future: float, trace: float | None = None
) -> str:
    """old + α [r + γ future − old]"""
    written = f"{number(r)} + {number(gamma)} × {term(future)}"
    return stepped(change, alpha, r + gamma * future, written, trace)


def td_error(gamma: float, delta: float, reward: float, future: float, value: float) -> str:
    written = f"δ: {number(reward)} + {number(gamma)} × {term(future)} − {term(value)}"
    return equal(written, reward + gamma * future - value, delta)


def toward_next(
    replay: Replay, future: float, change: Change | None = None, trace: float | None = None
) -> Explanation:
    """The step's own value moved toward r + γ `future`: in the whole step, or in one `change`."""
    change, entry = change or replay, (replay.s, replay.a)
    target = replay.reward, replay.after.gamma, 0.0 if replay.terminated else future
    numbers = one_step(change.of(*entry), change.alpha(*entry), *target, trace)
    return Explanation(numbers, ending(replay))


def ending(replay: Replay) -> str:
    return "The episode has ended, so the future is worth 0." if replay.terminated else ""


def whole_return(replay: Replay, value: str) -> Explanation:
    """For an agent that calls `update(s, g)` or `update(s, a, g)` for each step of an episode."""
    equation = f"{value} ← {value} + α [G − {value}]"
    if not (updates := replay.calls("update")):
        return Explanation(note=WAITS_FOR_END, equation=equation)
    (*entry, g), change = updates[0].args, replay.during("update", 0)
    numbers = stepped(change.of(*entry), change.alpha(*entry), g)
    note = "This is the episode's first step; each of the others moved toward its own return G."
    step = entry[0], entry[1] if len(entry) > 1 else None, None
    return Explanation(numbers, note, states_of(updates), step, equation)


def states_of(calls: list[Call]) -> list[int]:
    return [call.args[0] for call in calls]


def expected(replay: Replay, actions: Iterable[int], gamma: float, u: Floats, got: float) -> str:
    """Σ P(s'|s,·) [r + γ U(s')] over what `actions` have led to from s."""
    model, s, actions = replay.after.learned, replay.s, list(actions)
    total, entries = model.total[s, actions].sum(), (model.outcomes(s, a) for a in actions)
    terms = [(model.count[i], model.reward[i], model.future(i, u)) for i in chain(*entries)]
    terms.sort(reverse=True)
    written = [
        f"{n:g}/{total:g} × [{number(reward)} + {number(gamma)} × {term(future)}]"
        for n, reward, future in terms[:_MOST_TERMS]
    ]
    if rest := terms[_MOST_TERMS:]:
        written.append(term(sum(n * (r + gamma * future) for n, r, future in rest) / total))
    value = sum(n * (reward + gamma * future) for n, reward, future in terms) / total
    return equal(" + ".join(written), value, got)
