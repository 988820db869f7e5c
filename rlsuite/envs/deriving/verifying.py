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

_LENGTH = 60  # of most episodes; the first may go on to the time limit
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
        self._episodes, self._routes = 0, _ROUTE_WORK // (len(mdp.reward) + 10_000)
        self._turns: dict[int, int] = collections.Counter()
        self._counts: dict[Hashable, list[float]] = collections.defaultdict(lambda: [0.0, 0.0])
        self._firsts: dict[Event, Belief] = collections.defaultdict(dict)
        for s in mdp.start.nonzero()[0].tolist():
            self._firsts[seen.shown.item(s), 0.0, False, False][s] = mdp.start.item(s)
        self._first_totals = _totals(self._firsts)

    def run(self, env: gym.Env, arguments: dict[str, Any], steps: int) -> None:
        longest = max(_LENGTH, min(self._limit or steps, steps // 3))
        while steps > 0:
            steps -= self._episode(env, arguments, _LENGTH if self._episodes > 1 else longest)
        for excess, variance in self._counts.values():
            if abs(excess) > math.sqrt(2 * variance * _SURPRISE) + _SURPRISE * 2 / 3:
                raise _disagreement("its outcomes come with other probabilities")

    def _episode(self, env: gym.Env, arguments: dict[str, Any], length: int) -> int:
        obs, info = checking.reset(env, **arguments)
        event = self._numbers.get(key_of(obs), -1), 0.0, False, False
        belief = self._update(self._firsts, self._first_totals, event, "reset", "reset")
        route = self._route()
        for t in itertools.count(1):
            s = max(belief, key=belief.__getitem__)
            self._check_mask(info.get("action_mask"), belief)
            # Each state takes its actions in turn, which gets about sooner than chance does.
            legal = [a for a, is_legal in enumerate(self._mdp.legal[s].tolist()) if is_legal]
            self._turns[s] += 1
            a = legal[(self._turns[s] + s) % len(legal)]
            if route is not None and 0 < route[s] < np.inf:
                a = min(legal, key=functools.partial(self._steps_left, route, s))
            else:
                route = None
            obs, reward, terminated, truncated, info = checking.step(env, self._actions.element(a))
            event = self._numbers.get(key_of(obs), -1), reward, terminated, truncated > terminated
            after, step = self._predicted(belief, a, t == self._limit), f"step {t} of an episode"
            belief = self._update(after, _totals(after), event, (s, a), step)
            if terminated or truncated or t >= length * (1 if route is None else 5):
                break
        return t

    def _route(self) -> Floats | None:
        """In some episodes, the steps from each state to one that has not been visited."""
        self._episodes += 1
        fresh = self._mdp.is_live.copy()
        fresh[[*self._turns]] = False
        if self._episodes % 2 or not self._routes or not fresh.any():
            return None
        self._routes -= 1
        target = self._rng.choice(np.flatnonzero(fresh))
        return steps_to(self._moves, np.arange(len(fresh)) == target)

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
