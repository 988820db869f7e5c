"""An update as its equation, and as the same equation with the agent's numbers in it.

A tabular agent offers `_explain(replay)`, which reads those numbers from its own rules. An agent
on features offers `_account()`: the numbers of its last step, if it has any, and a note.
"""

import copy
import inspect
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlsuite.agents.explaining.rerun import Replay
from rlsuite.agents.parts.learned_model import END
from rlsuite.agents.registry import name_of
from rlsuite.arrays import Floats

_MOST_TERMS = 4


class Explanation(NamedTuple):
    equation: str = ""
    numbers: str = ""
    note: str = ""
    backed_up: Sequence[int] = ()  # the states that planning, or a whole episode's update, reached
    step: tuple[int, int | None, int | None] | None = None  # s, a and s', if of an earlier step


class Explainer:
    """Made just before an agent takes a step, and asked about that step afterwards."""

    def __init__(self, agent: Any, obs: Any) -> None:
        self._agent, self._before, self._value = agent, None, None
        if explains_itself(agent):
            self._before = copy.deepcopy(agent)
        elif obs is not None and callable(getattr(agent, "value", None)):
            self._value = agent.value(obs)

    def explain(
        self, obs: Any, action: Any, reward: float, next_obs: Any, terminated: bool, truncated: bool
    ) -> Explanation:
        agent, before = self._agent, self._before
        if before is not None:
            s, s_next = agent._states.index(obs), agent._states.index(next_obs)
            if agent.state_visits[s] == before.state_visits[s]:
                return Explanation(equation_of(agent), note="It learned nothing from this step.")
            step = s, agent._actions.index(action), reward, s_next, terminated, truncated
            return agent._explain(Replay(before, agent, step))
        # A subclass may learn in another way than its parent tells of.
        numbers, note = (
            agent._account() if name_of(agent) and hasattr(agent, "_account") else ("", "")
        )
        if self._value is not None and not numbers:
            numbers = (
                f"the value of s went from {number(self._value)} to {number(agent.value(obs))}"
            )
        if not numbers and not note:
            note = "This agent does not show its working."
        return Explanation(equation_of(agent), numbers, note)


def equation_of(agent: Any) -> str:
    """The first line in the body of the agent's own docstring that reads as one."""
    lines = inspect.cleandoc(type(agent).__doc__ or "").splitlines()[1:]
    return next((line.strip() for line in lines if "←" in line or " = " in line), "")


def explains_itself(agent: Any) -> bool:
    """Not if a subclass has changed a rule, since its parent's account would then be false."""
    for cls in type(agent).__mro__:
        if "_explain" in vars(cls):
            return True
        if any(getattr(getattr(cls.__base__, name, 0), "is_rule", 0) for name in vars(cls)):
            break
    return False


def number(value: float) -> str:
    return f"{value + 0.0:.4g}".replace("-", "−")


def term(value: float) -> str:
    """A number that follows an operator."""
    return f"({number(value)})" if value < 0 else number(value)


def stepped(
    old: float, alpha: float, target: float, written: str = "", trace: float | None = None
) -> str:
    """old + α [target − old], with the target `written` out, and perhaps times a `trace`."""
    error = f"[{written or number(target)} − {term(old)}]"
    if trace is not None:
        error += f" × {number(trace)}"
    new = old + alpha * (target - old) * (1 if trace is None else trace)
    return f"{number(old)} + {number(alpha)} × {error} = {number(new)}"


def one_step(
    replay: Replay,
    old: float,
    alpha: float,
    future: float,
    reward: float | None = None,
    trace: float | None = None,
) -> str:
    """old + α [r + γ future − old]"""
    reward, gamma = replay.reward if reward is None else reward, replay.after.gamma
    written = f"{number(reward)} + {number(gamma)} × {term(future)}"
    return stepped(old, alpha, reward + gamma * future, written, trace)


def toward_next(replay: Replay, value: str, future: str, old: float) -> Explanation:
    """The update of an agent whose `learn` moves `value` toward r + γ `future`, once."""
    numbers = one_step(replay, old, replay.alphas()[0], replay.calls("learn")[0].future)
    return Explanation(f"{value} ← {value} + α [r + γ {future} − {value}]", numbers, ending(replay))


def whole_return(replay: Replay, value: str, table: Floats) -> Explanation:
    """The update of an agent that keeps a `trajectory` of entries of `table`."""
    equation, episode = f"{value} ← {value} + α [G − {value}]", replay.after.trajectory
    if not replay.ends:
        return Explanation(equation, note="Nothing is learned until the episode ends, and shows G.")
    entries = episode.entries[: replay.before.trajectory.length + 1]
    states, actions = np.divmod(entries, table.size // len(table))
    return Explanation(
        equation,
        stepped(table.flat[entries[0]], replay.alphas()[0], episode.returns[0]),
        "This is the episode's first step; each of the others moved toward its own return G.",
        states.tolist(),
        (states[0], actions[0] if table.ndim == 2 else None, None),
    )


def ending(replay: Replay) -> str:
    return "The episode has ended, so the future is worth 0." if replay.terminated else ""


def expected(replay: Replay, actions: Iterable[int], gamma: float, u: Floats) -> str:
    """Σ P(s'|s,·) [r + γ U(s')] over what `actions` have led to from s."""
    model, s, actions = replay.after.learned, replay.s, list(actions)
    total, terms = model.total[s, actions].sum(), []
    for a in actions:
        i = model.first[s, a]
        while i != END:
            future = 0.0 if model.terminated[i] else u[model.next_state[i]]
            terms.append((model.count[i], model.reward[i], future))
            i = model.sibling[i]
    terms.sort(reverse=True)
    written = [
        f"{n:g}/{total:g} × [{number(reward)} + {number(gamma)} × {term(future)}]"
        for n, reward, future in terms[:_MOST_TERMS]
    ]
    if rest := terms[_MOST_TERMS:]:
        written.append(term(sum(n * (r + gamma * future) for n, r, future in rest) / total))
    value = sum(n * (reward + gamma * future) for n, reward, future in terms) / total
    return f"{' + '.join(written)} = {number(value)}"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
