"""An update as its equation, and as the same equation with the agent's numbers in it.

A tabular agent offers `_explain(replay)`, which reads those numbers from its own rules. An agent
on features offers `_account()`: the numbers of its last step, if it has any, and a note.
"""

import copy
import inspect
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from types import FrameType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from rlsuite.agents.registry import name_of
from rlsuite.arrays import Floats
from rlsuite.jit import Struct, is_rule
from rlsuite.protocols import ValueFunction, controller_of, offers

Change = tuple[float, float]  # a value before and after


class Replay:
    """`before` is a copy of a tabular agent from before it chose `a`; `after` is the agent now."""

    def __init__(self, before: Any, after: Any, step: tuple[int, int, float, int, bool, bool]):
        self.before, self.after, self._step = before, after, step
        self.s, self.a, self.reward, self.s_next, self.terminated, truncated = step
        self.ends = self.terminated or truncated
        self.table = after._learned_table  # the one that `change` reads

    def calls(self, rule: str) -> list[SimpleNamespace]:
        """For each call of a rule, in order: its variables as it left them, and its `result`."""
        return self._calls[rule]

    def alphas(self) -> list[float]:
        """Each step size that was used, in order."""
        return [call.result for call in self.calls("rate") if call.schedule is call.self.alpha]

    def change(self, *entry: int, since: Any = None, until: Any = None) -> Change:
        """What an entry held and what it really got; by default this step's, over the step."""
        old, new = (
            getattr(since or self.before, self.table),
            getattr(until or self.after, self.table),
        )
        entry = (entry or (self.s, self.a))[: old.ndim]
        return old[entry], new[entry]

    def twin_at(self, rule: str, skipped: int = 0, **arguments: int) -> Any:
        """The agent on entering a rule with these arguments or, if it never does, as it is now."""
        twins: list[Any] = []

        def note(frame: FrameType, event: str, _: Any) -> None:
            is_next = event == "call" and frame.f_code.co_name == rule and len(twins) <= skipped
            if is_next and all(frame.f_locals[key] == arguments[key] for key in arguments):
                twins.append(copy.deepcopy(frame.f_locals["self"]))

        self._run(note)
        return twins[skipped] if len(twins) > skipped else self.after

    @cached_property
    def _calls(self) -> dict[str, list[SimpleNamespace]]:
        calls = defaultdict(list)

        def note(frame: FrameType, event: str, result: Any) -> None:
            if event == "return" and not (name := frame.f_code.co_name).startswith("_"):
                calls[name].append(SimpleNamespace(**dict(frame.f_locals, result=result)))

        self._run(note)
        return calls

    def _run(self, note: Callable[[FrameType, str, Any], None]) -> None:
        twin = copy.deepcopy(self.before)
        twin.legal = self.after.legal.copy()
        if not twin.scored_as_followed:
            twin.choose(self.s)  # so that `learn` meets the same random numbers

        def watch(frame: FrameType, event: str, result: Any) -> None:
            if isinstance(frame.f_locals.get("self"), Struct):  # a library has an `update` too
                note(frame, event, result)

        profiler = sys.getprofile()
        sys.setprofile(watch)
        try:
            twin.experience(*self._step)
        finally:
            sys.setprofile(profiler)


_MOST_TERMS = 4


class Explanation(NamedTuple):
    numbers: str = ""
    note: str = ""
    backed_up: Sequence[int] = ()  # the states that planning, or a whole episode's update, reached
    step: tuple[int, int | None, int | None] | None = None  # s, a and s', if of an earlier step
    equation: str = ""  # by default that of the class whose `_explain` made this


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
        equation = equation_of(type(agent))
        if before is not None:
            s, s_next = before._look_up(obs), agent._states.index(next_obs)
            if met := agent._histories:
                s_next = met.find(
                    met.extended(met.history[s], agent._actions.index(action), s_next)
                )
            if agent.state_visits[s] == before.state_visits[s]:
                return Explanation(note="It learned nothing from this step.", equation=equation)
            step = s, agent._actions.index(action), reward, s_next, terminated, truncated
            told = agent._explain(Replay(before, agent, step))
            author = next(cls for cls in type(agent).__mro__ if "_explain" in vars(cls))
            return told._replace(equation=told.equation or equation_of(author))
        # A subclass may learn in another way than its parent tells of.
        numbers, note = agent._account() if name_of(agent) else ("", "")
        if self._value is not None and not numbers:
            name, old, new = "the value of s", self._value, _estimates(agent, obs)
            if np.ndim(old):
                a = agent._actions.index(action)
                name, old, new = "Q(s,a)", old[a], new[a]
            numbers = f"{name} went from {number(old)} to {number(new)}"
        if not numbers and not note:
            note = "This agent does not show its working."
        return Explanation(numbers, note, equation=equation)


def _estimates(agent: Any, obs: Any) -> Any:
    """The value of `obs`, or of each action there, if the agent tells it."""
    if offers(agent, ValueFunction):
        return agent.value(obs)
    is_active = isinstance(agent, Struct) and {"exploration", "visits"} <= agent._layout.keys()
    return agent.q_values[agent._states.index(obs)].copy() if is_active else None


def equation_of(cls: type) -> str:
    """The first line in the body of a class's own docstring that reads as one."""
    lines = inspect.cleandoc(cls.__doc__ or "").splitlines()[1:]
    return next((line.strip() for line in lines if "←" in line or " = " in line), "")


def explains_itself(agent: Any) -> bool:
    """Not if a subclass has changed a rule, since its parent's account would then be false."""
    for cls in type(agent).__mro__:
        if "_explain" in vars(cls):
            return True
        if any(is_rule(getattr(cls.__base__, name, None)) for name in vars(cls)):
            break
    return False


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
    change: Change, alpha: float, target: float, written: str = "", trace: float | None = None
) -> str:
    """old + α [target − old], with the target `written` out, and perhaps times a `trace`."""
    old, new = change
    error = f"[{written or number(target)} − {term(old)}]"
    if trace is not None:
        error += f" × {number(trace)}"
    worked = old + alpha * (target - old) * (1 if trace is None else trace)
    return equal(f"{number(old)} + {number(alpha)} × {error}", worked, new)


def one_step(
    replay: Replay,
    change: Change,
    alpha: float,
    future: float,
    reward: float | None = None,
    trace: float | None = None,
) -> str:
    """old + α [r + γ future − old]"""
    reward, gamma = replay.reward if reward is None else reward, replay.after.gamma
    written = f"{number(reward)} + {number(gamma)} × {term(future)}"
    return stepped(change, alpha, reward + gamma * future, written, trace)


def td_error(gamma: float, delta: float, reward: float, future: float, value: float) -> str:
    written = f"δ: {number(reward)} + {number(gamma)} × {term(future)} − {term(value)}"
    return equal(written, reward + gamma * future - value, delta)


def toward_next(agent: Any, replay: Replay) -> Explanation:
    """`_explain` for an agent whose `learn` moves Q or U toward r + γ `future`, once."""
    alpha, future = replay.alphas()[0], replay.calls("learn")[0].future
    return Explanation(one_step(replay, replay.change(), alpha, future), ending(replay))


def whole_return(agent: Any, replay: Replay) -> Explanation:
    """`_explain` for an agent that calls `update` for each return of an episode."""
    value = "Q(s,a)" if replay.table == "q" else "U(s)"
    equation = f"{value} ← {value} + α [G − {value}]"
    if not replay.ends:
        note = "Nothing is learned until the episode ends, and shows G."
        return Explanation(note=note, equation=equation)
    first, *_ = updates = replay.calls("update")
    s, a = first.s, vars(first).get("a")
    change = replay.change(s, a or 0, until=replay.twin_at("update", 1))
    numbers = stepped(change, replay.alphas()[0], first.g)
    note = "This is the episode's first step; each of the others moved toward its own return G."
    return Explanation(numbers, note, [update.s for update in updates], (s, a, None), equation)


def n_step_return(agent: Any, replay: Replay) -> Explanation:
    """`_explain` for an agent whose `update` moves the oldest step in its window toward `g`."""
    if not (updates := replay.calls("update")):
        return Explanation(note="The update waits for more steps, or for the episode to end.")
    first = updates[0]
    s, a = int(first.s), vars(first).get("a")
    change = replay.change(s, a or 0, until=replay.twin_at("update", 1))
    note = "This update is for the oldest step that was waiting, and moves it toward its return."
    note += " The episode is over, so the others follow." * (len(updates) > 1)
    numbers = stepped(change, first.alpha, first.g)
    return Explanation(numbers, note, [update.s for update in updates], (s, a, None))


def sampled_return(agent: Any, replay: Replay) -> Explanation:
    """`_explain` for an agent that calls `reweigh` for each return of an episode, last first."""
    value = "Q(s,a)" if replay.table == "q" else "U(s)"
    form = "(ρ / mean ρ) [G" if agent.sampling.is_weighted else "[ρ G"
    equation = f"{value} ← {value} + α {form} − {value}]"
    if not (updates := replay.calls("reweigh")):
        note = "Nothing is learned until the episode ends, and shows G."
        return Explanation(note=note, equation=equation)
    first = updates[-1]
    s, a = first.s, vars(first).get("a")
    change = replay.change(s, a or 0, since=replay.twin_at("reweigh", len(updates) - 1))
    note = f"This is the episode's first step, with G = {number(first.g)}, ρ = {number(first.rho)}."
    numbers = stepped(change, first.step, first.target)
    return Explanation(numbers, note, [update.s for update in updates], (s, a, None), equation)


def ending(replay: Replay) -> str:
    return "The episode has ended, so the future is worth 0." if replay.terminated else ""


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
