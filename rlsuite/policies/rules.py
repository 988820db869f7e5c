"""A dict or a function as a policy."""

import contextlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError, one_line
from rlsuite.models.labels import key_of, names_of
from rlsuite.models.validation import as_probabilities
from rlsuite.origin import Spaces
from rlsuite.policies.policy import Policy
from rlsuite.spaces.numbering import is_listable

Entry = TypeVar("Entry")
REPEATS = 30  # of the question, in each of as many states, to find out a random function


class UncoveredError(RlsuiteError):
    """The policy has no action here, which matters only if it gets here."""


class Reading(NamedTuple):
    """One way to read a dict or a function: the state that it is given, and what it answers."""

    state: Callable[[Any], Any]  # from an observation
    action: Callable[[Any], Any]  # from its answer


AS_IT_IS = Reading(lambda obs: obs, lambda action: action)


class RulePolicy(Policy):
    """It may answer with an action, or with each one's probability. A function may be random or
    slow, so it is asked when an answer is needed. It need have none where `is_live` is false.
    """

    def __init__(
        self,
        rule: Any,
        reading: Reading,
        spaces: Spaces | None,
        is_live: Callable[[object], bool] = lambda obs: True,
    ) -> None:
        self._rule, self.reading, self.spaces, self._is_live = rule, reading, spaces, is_live
        if isinstance(rule, Mapping):
            by_name = dict(zip(names_of([*rule]), rule.values(), strict=True))  # as a log has them
            self._rule = partial(listed, by_name | {key_of(state): rule[state] for state in rule})
        self.is_stochastic, self._covered = bool(spaces and is_listable(spaces[1], 100)), 0

    def choose_reading(
        self, readings: Sequence[Reading], observations: Sequence[object], are_numbers: bool
    ) -> list[Reading]:
        """Take the first of those that get the most answers. Returns any as good that differ.

        A rule that compares a name with an index answers alike everywhere, so unless the states
        `are_numbers`, answers that vary count for more.
        """
        answers = [self._trial(each, observations if readings[1:] else ()) for each in readings]
        merits = [(len(each), not are_numbers and len({*each.values()}) > 1) for each in answers]
        best = merits.index(max(merits))
        self.reading = readings[best]
        rivals = zip(readings, answers, merits, strict=True)
        return [
            each for each, its, merit in rivals if merit == merits[best] and its != answers[best]
        ]

    def _trial(self, reading: Reading, observations: Sequence[object]) -> dict[int, Hashable]:
        answers = {}
        for i, obs in enumerate(observations):
            with contextlib.suppress(RlsuiteError):
                answers[i] = key_of(self._read(reading, obs))
        return answers

    def predict(self, node: Any, mask: Any = None) -> Any:
        return super().predict(node) if self.is_stochastic else self._answer(node)

    def action_probabilities(self, node: Any, mask: Any = None) -> Floats:
        return self._answer(node)

    def covers(self, obs: Any) -> bool:
        """Whoever asks this is making a table, which would hold one draw of a random function."""
        if not has_answer(self._answer, obs):
            return False
        self._covered += 1
        repeats = range(REPEATS if self._covered <= REPEATS else 0)
        if len({key_of(self._answer(obs)) for _ in repeats}) > 1:
            raise RlsuiteError(
                "the policy gives different answers for one state; if it is random, "
                "have it return the probability of each action"
            )
        return True

    def _answer(self, obs: object) -> Any:
        try:
            return self._read(self.reading, obs)
        except RlsuiteError as error:
            if self._is_live(obs):
                raise
            raise UncoveredError(str(error)) from error

    def _read(self, reading: Reading, obs: object) -> Any:
        state = reading.state(obs)
        try:
            answer = self._rule(state)
        except RlsuiteError:
            raise
        except Exception as error:
            raise RlsuiteError(f"the policy failed on {state!r:.60}: {one_line(error)}") from error
        try:
            action = reading.action(answer)
            if not self.is_stochastic:
                return action
            return 1.0 * (np.arange(self.actions.n) == self.actions.index(action))
        except RlsuiteError as error:
            is_row = isinstance(answer, list | tuple | np.ndarray) and self.is_stochastic
            if not (is_row and np.shape(answer) == (self.actions.n,)):
                raise RlsuiteError(f"the policy's answer to {state!r:.60}: {error}") from None
        return as_probabilities([answer], 1, self.actions.n)[0]


def listed(actions: Mapping[Any, Entry], state: object) -> Entry:
    if key_of(state) not in actions:
        raise UncoveredError(f"the policy has no action for {state!r:.60}; add one")
    return actions[key_of(state)]


def has_answer(ask: Callable[[Any], object], obs: object) -> bool:
    try:
        ask(obs)
    except UncoveredError:
        return False
    return True


def spread(rows: np.ndarray, most: int = 1000) -> np.ndarray:
    """An even sample, from the first to the last."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), most), dtype=int)]
