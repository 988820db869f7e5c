"""Checks a derived model against real episodes, going only by what an agent would see."""

import collections
import functools
import itertools
import math
from collections.abc import Hashable
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Floats
from rlsuite.envs import checking
from rlsuite.models.functions.branches import Refusal
from rlsuite.models.graphs import mix_rows, steps_to
from rlsuite.models.labels import key_of, numbers_of
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import Observed
from rlsuite.spaces.numbering import Numbering

_LENGTH, _LONGEST_ROUTE = 30, 300  # in steps; the first episode may go on to the time limit
_ROUTE_WORK = 1_000_000  # outcomes, over all the routes that are planned
# Bernstein's inequality then gives a false alarm a probability of about 10⁻¹⁰ in each count.
_SURPRISE = 24.0

Belief = dict[int, float]
Event = tuple[int, float, bool, bool]  # an observation's number, the reward, and the two flags


class Verifier:
    """Tracks a belief over the model's states, and counts how often the likeliest thing happens."""

    def __init__(self, mdp: MDP, seen: Observed, limit: int | None) -> None:
        self._mdp, self._seen, self._limit = mdp, seen, limit
        self._numbers = numbers_of(seen.observations)
        self._actions = Numbering(seen.action_space, "action")
        self._moves, self._rng = mix_rows(mdp.transitions, mdp.legal), np.random.default_rng(0)
        self._routes = _ROUTE_WORK // (len(mdp.reward) + 10_000)
        self._tries = np.where(mdp.legal, self._rng.random(mdp.legal.shape), np.inf)  # ties broken
        self._counts: dict[Hashable, list[float]] = collections.defaultdict(lambda: [0.0, 0.0])
        self._firsts: dict[Event, Belief] = collections.defaultdict(dict)
        for s in mdp.start.nonzero()[0].tolist():
            self._firsts[seen.shown.item(s), 0.0, False, False][s] = mdp.start.item(s)
        self._first_totals = _totals(self._firsts)

    def run(self, env: gym.Env, arguments: dict[str, Any], fewest: int, most: int) -> None:
        """Takes more than the `fewest` steps while some action has not been tried."""
        steps = self._episode(env, arguments, min(self._limit or most, fewest // 3), None)
        while steps < most and ((route := self._route()) is not None or steps < fewest):
            steps += self._episode(env, arguments, _LENGTH, route)
        for excess, variance in self._counts.values():
            if abs(excess) > math.sqrt(2 * variance * _SURPRISE) + _SURPRISE * 2 / 3:
                raise _disagreement("its outcomes come with other probabilities")

    def _episode(
        self, env: gym.Env, arguments: dict[str, Any], length: int, route: Floats | None
    ) -> int:
        """Follows the `route`, and then takes whichever action it has tried least."""
        obs, info = checking.reset(env, **arguments)
        event = self._numbers.get(key_of(obs), -1), 0.0, False, False
        belief = self._update(self._firsts, self._first_totals, event, "reset", "reset")
        for t in itertools.count(1):
            s = max(belief, key=belief.__getitem__)
            self._check_mask(info.get("action_mask"), belief)
            if route is not None and 0 < route[s] < np.inf and t < _LONGEST_ROUTE:
                legal = self._mdp.legal[s].nonzero()[0].tolist()
                a, length = (
                    min(legal, key=functools.partial(self._steps_left, route, s)),
                    length + 1,
                )
            else:
                a, route = int(self._tries[s].argmin()), None
            self._tries[s, a] += 1
            obs, reward, terminated, truncated, info = checking.step(env, self._actions.element(a))
            event = self._numbers.get(key_of(obs), -1), reward, terminated, truncated > terminated
            after, step = self._predicted(belief, a, t == self._limit), f"step {t} of an episode"
            belief = self._update(after, _totals(after), event, (s, a), step)
            if terminated or truncated or t >= length:
                break
        return t

    def _route(self) -> Floats | None:
        """The steps from each state to one that has an action left to try."""
        fresh = np.flatnonzero(self._mdp.is_live & (self._tries < 1).any(axis=1))
        self._routes -= 1
        if self._routes < 0 or not len(fresh):
            return None
        return steps_to(self._moves, np.arange(self._mdp.n_states) == self._rng.choice(fresh))

    def _steps_left(self, route: Floats, s: int, a: int) -> float:
        mdp, row = self._mdp, s * self._mdp.n_actions + a
        own = slice(*mdp.offsets[row : row + 2])
        steps = np.where(mdp.terminated[own], np.inf, route[mdp.next_state[own]])
        return float(mdp.probability[own] @ steps.clip(max=route[s] + 3))

    def _predicted(self, belief: Belief, a: int, is_last: bool) -> dict[Event, Belief]:
        mdp, found = self._mdp, dict[Event, Belief]()
        for s, weight in belief.items():
            row = s * mdp.n_actions + a
            for i in range(mdp.offsets.item(row), mdp.offsets.item(row + 1)):
                after = mdp.next_state.item(i)
                is_cut = self._seen.truncates.item(after)
                ends = mdp.terminated.item(i) and not is_cut
                event = (
                    self._seen.shown.item(after),
                    mdp.reward.item(i),
                    ends,
                    is_cut | is_last > ends,
                )
                belief_then = found.setdefault(event, {})
                belief_then[after] = belief_then.get(after, 0) + weight * mdp.probability.item(i)
        return found

    def _update(
        self,
        predicted: dict[Event, Belief],
        totals: dict[Event, float],
        event: Event,
        case: Hashable,
        when: str,
    ) -> Belief:
        if event not in predicted:
            raise _disagreement(f"{when} gave an outcome that the search had not met")
        likeliest = max(totals, key=totals.__getitem__)
        p = min(totals[likeliest], 1.0)
        for count in self._counts[case], self._counts[None], self._counts[round(p, 3)]:
            count[0] += (event == likeliest) - p
            count[1] += p * (1 - p)
        return {s: weight / totals[event] for s, weight in predicted[event].items()}

    def _check_mask(self, mask: object, belief: Belief) -> None:
        if (masks := self._mdp.action_masks) is None and mask is None:
            return
        allowed = np.True_ if mask is None else self._actions.flags(mask)
        if not any((allowed == (True if masks is None else masks[s])).all() for s in belief):
            raise _disagreement("its action_mask is another")


def _totals(predicted: dict[Event, Belief]) -> dict[Event, float]:
    return {event: sum(belief.values()) for event, belief in predicted.items()}


def _disagreement(how: str) -> Refusal:
    return Refusal(f"real episodes disagree with the model that was derived: {how}")
