"""The life cycle that every built-in agent shares: episodes, masks and counts."""

import contextlib
import inspect
import math
from typing import Any, ClassVar, Protocol

from rlsuite.agents.agent import Agent
from rlsuite.agents.parts.choosing import any_action, first_best
from rlsuite.agents.parts.schedules import Schedule
from rlsuite.agents.variants import Variant, selected_variant
from rlsuite.approx.graph import Graph
from rlsuite.arrays import Bools, Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import compiled, is_ours, rule
from rlsuite.policies.support import Support, most_trusted
from rlsuite.protocols import Controller, offers
from rlsuite.snapshots import ActedOn
from rlsuite.spaces.encoder import NOWHERE, Encoder
from rlsuite.spaces.numbering import ActionEncoder, choices

_OUT_OF_CONTEXT = (
    "this agent has a memory, but predict was given an observation that neither follows its last "
    "step nor has begun an episode; to play its policy, use rlsuite.agents.Follower(agent)"
)
_OVERWRITTEN = (
    "the observation was changed in place before the agent saw it; "
    "call act on it before the step, or give observe a copy from before the step"
)


def check_reward(reward: float) -> float:
    try:
        if math.isfinite(reward):
            return float(reward)
    except TypeError:
        pass
    raise RlsuiteError(f"the reward is {reward!s:.40}; the environment must pay one finite number")


class _Buffer(Protocol):
    """A part of an agent whose `growing` arrays are doubled when they are full."""

    def is_full(self) -> bool: ...


class Learner(Agent):
    """A subclass writes `choose`, `learn` and `finish`, on states and actions numbered from 0.

    Where they are all rules they run compiled, and both engines run those same rules.
    """

    per_stream: ClassVar[tuple[str, ...] | None] = ("here",)  # what belongs to the open episode
    _unsaved = (*Agent._unsaved, "action_encoder")
    _most_actions: ClassVar[float] = math.inf
    _usual_variant: ClassVar[type[Variant]] = Variant
    legal: Bools  # the last mask shown for each state

    def _build(self) -> None:
        self._variant = selected_variant(type(self), self.settings) or self._usual_variant
        self.action_encoder = self._make_action_encoder()
        self.encoder = self._make_encoder()
        self.n_actions: int = self.action_encoder.n
        if is_ours(type(self)):  # a plug-in's defaults are the ones that it declares
            given, defaults = self.settings.model_fields_set, self._defaults().items()
            update = {name: value for name, value in defaults if name not in given}
            self.settings = self.settings.model_copy(update=update)
            self._origin.settings = self.settings.in_use()
        self.variant = Variant(self)
        self._set_up_tables()

    def _defaults(self) -> dict[str, object]:
        """Those that depend on how many states and actions there are."""
        return {}

    def steps_wanted(self) -> int:
        """The least that a run with no budget should give it, going by what it has met so far."""
        return 0

    def _make_action_encoder(self) -> ActionEncoder:
        levels = dict(self.settings).get("levels")
        return choices(type(self).__name__, self.action_space, levels, self._most_actions)

    def _make_encoder(self) -> Encoder:
        raise NotImplementedError

    def _set_up_tables(self) -> None:
        parts = self.encoder, self.variant
        self.setup()
        if self.encoder is not parts[0] or self.variant is not parts[1]:
            raise RlsuiteError(
                f"{type(self).__name__}.setup sets encoder or variant, which are its base class's "
                "own; give that attribute another name"
            )
        self.variant = self._variant(self)

    def resize(self, n_states: int, since: int | None = None) -> None:
        """Give every table that many rows."""
        raise NotImplementedError

    def setup(self) -> None:
        self.largest_reward = 0.0
        self.here = NOWHERE  # where the open episode has got to
        self._acted_on = ActedOn()

    @rule
    def choose(self, s: int) -> Any:
        """The action to take in `s`."""
        raise NotImplementedError

    @rule
    def learn(self, s: int, a: Any, reward: float, s_next: int, terminated: bool) -> None:
        """Learn from one step, which `steps` does not count yet."""

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        """The episode is over, or was cut short in `s_last`."""

    @rule
    def _notice(self, s: int, a: Any, s_next: int) -> None:
        """Take note of a step, before learning from it."""

    @rule
    def is_full(self) -> bool:
        """Whether `grow` must be called before the next step. A rule cannot replace an array."""
        return False

    def grow(self) -> None:
        for _, part in self.fields():
            if offers(part, _Buffer) and part.is_full():
                part._double()

    @rule
    def rate(self, schedule: Schedule, n: int) -> float:
        """A schedule's value now, on visit `n`."""
        return schedule.at(float(n), self.steps + 1.0, self.episodes + 1.0)

    @rule
    def experience(
        self, s: int, a: Any, reward: float, s_next: int, terminated: bool, truncated: bool
    ) -> bool:
        """All that one step does to the agent. Returns whether `make_room` must be called."""
        if self.here != s and self.here != NOWHERE:
            self.variant.finish(self, self.here, False)  # the stream jumped: nothing carries over
        self._notice(s, a, s_next)
        self.largest_reward = max(self.largest_reward, abs(reward))
        self.variant.learn(self, s, a, reward, s_next, terminated)
        self.steps += 1
        self.here = s_next
        if terminated or truncated:
            self.close_episode(terminated)
        return self.is_full() or self.encoder.is_crowded() or self.variant.has_failed()

    @rule
    def close_episode(self, terminated: bool) -> None:
        self.variant.finish(self, self.here, terminated)
        self.here = NOWHERE
        self.episodes += 1

    @compiled
    def _choose(self, s: int) -> Any:
        return self.choose(s)

    @compiled
    def _experience(self, s: int, a: int, r: float, s_next: int, ends: bool, cut: bool) -> bool:
        return self.experience(s, a, r, s_next, ends, cut)

    @compiled
    def _abandon(self) -> None:
        self.close_episode(False)

    def act(self, obs: object, *, mask: object = None) -> Any:
        if type(obs) is not int:
            self._acted_on.keep(obs)
        s = self.encoder.enter(obs, self)
        if self.encoder.warmup:
            return self.action_encoder.element(any_action(self._allowed(s, mask), self.rng))
        if mask is not None:
            self.legal[s] = self._allowed(s, mask)
            self._origin.sees_masks = True
        return self.action_encoder.element(self._choose(s))

    def observe(
        self,
        obs: object,
        action: object,
        reward: float,
        next_obs: object,
        terminated: bool,
        truncated: bool,
        *,
        next_mask: object = None,
    ) -> None:
        a, reward = self.action_encoder.index(action), check_reward(reward)
        if type(obs) is int:
            s, s_next = self.encoder.enter_step(obs, a, next_obs, self)
        else:
            obs = self._acted_on.as_it_was(obs)
            s, s_next = self.encoder.enter_step(obs, a, next_obs, self)
            if obs is self._acted_on.reached and self.here not in (s, NOWHERE):
                raise RlsuiteError(_OVERWRITTEN)
            self._acted_on.reached = next_obs
        if self.encoder.warmup:
            self.encoder.watch(next_obs)
            self.steps += 1
            self.episodes += bool(terminated or truncated)
            return
        if next_mask is not None and not terminated:
            self.legal[s_next] = self._allowed(s_next, next_mask)
            self._origin.sees_masks = True
        if self._experience(s, a, reward, s_next, bool(terminated), bool(truncated)):
            self.make_room()

    def make_room(self) -> None:
        """Do what the rules have left to Python."""
        if self.is_full():
            self.grow()
        if self.encoder.is_crowded():
            self.encoder.make_room(self)
        if self.variant.has_failed():
            self.variant.refuse(self)

    def begin_stream(self) -> None:
        """A further stream has been given copies of the attributes in `per_stream`."""

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        self.encoder.refresh(self.here)
        self.variant.refresh()

    def controller(self) -> Controller | None:
        """Its policy as a function of what it remembers, if it has a memory."""
        return self.encoder.controller(self)

    def end_episode(self) -> None:
        if self.here != NOWHERE:
            self._abandon()

    def predict(self, obs: object, *, mask: object = None) -> Any:
        s = self._look_up(obs)
        if not self._may_begin(s) and s != self.here:
            raise RlsuiteError(_OUT_OF_CONTEXT)
        return self.predict_in(s, mask)

    def _may_begin(self, s: int) -> bool:
        return self.encoder.may_begin(s)

    def predict_in(self, s: int, mask: object) -> object:
        return self.action_encoder.element(self._best(s, self._trusted(s, self._allowed(s, mask))))

    def action_probabilities(self, obs: object, *, mask: object = None) -> Floats:
        return self.probabilities_in(self._look_up(obs), mask)

    def probabilities_in(self, s: int, mask: object) -> Floats:
        remembered = self.legal[s].copy()
        self.legal[s] = self._allowed(s, mask)
        try:
            return self._probabilities(s)
        finally:
            self.legal[s] = remembered

    def export(self, g: Graph, x: str, mask: str) -> str:
        """Add `predict` to a graph. The result is an action's number, or a continuous action."""
        raise NotImplementedError

    def _explain(self, replay: Any) -> Any:
        """For the viewer, a tabular update's `Explanation`, from a `Replay` of its step."""
        raise NotImplementedError

    def _account(self) -> tuple[str, str]:
        """Or else the numbers of the last step, if it has any, and a note."""
        return "", ""

    def why_not_fused(self) -> str | None:
        """None if the compiled engine may run the rules in place of `act` and `observe`."""
        if self._replaces("act") or self._replaces("observe"):
            return f"{type(self).__name__} has its own act or observe"
        return self.encoder.why_not_fused() or self.why_not_compiled()

    def _replaces(self, name: str) -> bool:
        return inspect.getattr_static(self, name) is not vars(Learner)[name]

    def _allowed(self, s: int, mask: object) -> Bools:
        if mask is None:
            return self.legal[s]
        with contextlib.suppress(LookupError, TypeError, ValueError):
            flags = self.action_encoder.flags(mask)
            if flags.shape == (self.n_actions,) and flags.any():
                return flags
        raise RlsuiteError(
            f"a mask needs {self.n_actions} flags, at least one set, or a mask for each part of "
            f"the action; got {' '.join(str(mask).split()):.80}"
        )

    def _trusted(self, s: int | slice, legal: Bools) -> Bools:
        """The legal actions that `predict` chooses among. A log vouches only for what it tried."""
        support = self.log_support
        return most_trusted(legal, support.trust[self._cell(s, support)]) if support else legal

    def _cell(self, s: Any, support: Support) -> int | slice:
        """The support's row for a state."""
        return s

    def _look_up(self, obs: object) -> int:
        """The state of an observation that is only asked about."""
        return self.encoder.find(obs, self.here)

    def _best(self, s: int, legal: Bools) -> Any:
        return first_best(self._preferences(s), legal)

    def _preferences(self, s: Any) -> Floats:
        """What `predict` takes the largest of."""
        return self._probabilities(s)

    def _probabilities(self, s: int) -> Floats:
        raise NotImplementedError
