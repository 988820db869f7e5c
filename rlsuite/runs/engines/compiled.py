"""The gym engine's loop again as a rule, with the parts that fit any agent to any simulator."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.learner import NOWHERE, Learner
from rlsuite.arrays import Bools, Floats
from rlsuite.envs import checking
from rlsuite.envs.description import EnvSimulator, WorldDescription, wrappers_of
from rlsuite.envs.table_simulator import TableSimulator
from rlsuite.jit import Struct, compiled, rule
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import Observed, observed_in
from rlsuite.origin import origin_of
from rlsuite.protocols import Actor, Simulator
from rlsuite.runs.engines.engine import Episode, GymEngine, Transition
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.encoder import Encoder
from rlsuite.spaces.growing import GROWS, GrowingEncoder
from rlsuite.spaces.numbering import ActionEncoder, ContinuousActions, Levels

MOST_EPISODES = 1 << 16  # in one call
# What can stop it short.
NOTHING, ILLEGAL_ACTION, BAD_START, BAD_STEP = range(4)


def why_not_compiled(agent: Actor, world: WorldDescription) -> str | None:
    """None if the compiled engine would give just what the gym engine gives."""
    if not isinstance(agent, Learner):
        return f"{type(agent).__name__} is not an agent made of rules"
    reason = agent.why_not_fused()
    if reason == GROWS and observed_in(world.model):  # which lists every observation
        reason = agent.why_not_compiled()
    if reason := reason or world.why_no_simulator:
        return reason
    is_unmasked = world.explores and not (origin_of(agent).sees_masks or world.own_model)
    if is_unmasked and not world.require_model().legal.all():
        return "its step raises on the actions that its mask rules out, so add --masks"
    return None


class CompiledEngine(GymEngine):
    """Between calls of `advance` the environment holds the state, as on the gym engine."""

    name = "compiled"
    agent: Learner
    _loop: "Loop | None" = None
    _table: MDP | None = None  # that the loop was made for

    def _new_loop(self) -> "Loop":
        agent, world, actions = self.agent, self.world, self.agent.action_encoder
        simulator = world.simulator(self.visits)
        actor: Numbered | Continuous
        if isinstance(simulator, TableSimulator):
            shown = world.masks if self.masks else None
            legal = world.require_model().legal if shown is None else shown
            actor = Masked(actions, legal, self.masks)
            if seen := observed_in(world.own_model):
                if seen.truncates.any():
                    actor = Truncating(actor, seen.truncates)
                if isinstance(agent.encoder, GrowingEncoder):
                    return Loop(agent, simulator, ByRow(seen, agent), actor, self.cap)
        elif isinstance(actions, ContinuousActions):
            actor = Continuous(actions)
        else:
            actor = Levelled(actions) if isinstance(actions, Levels) else Numbered(actions)
        is_hidden = world.own_model and world.own_model.observation is not None
        if agent.encoder.reads_numbers() and not is_hidden:
            return Loop(agent, simulator, OwnNumber(), actor, self.cap)
        return Loop(agent, simulator, ByCoordinates(self.env.observation_space), actor, self.cap)

    def advance(self, max_steps: int, max_episodes: int) -> None:
        world, core = self.world, self.world.core
        if warmup := self.agent.encoder.warmup:
            return super().advance(min(max_steps, warmup), max_episodes)
        if self.episode and self.episode.pending is not None:
            return super().advance(1, max_episodes)
        if world.why_edited():
            return super().advance(max_steps, max_episodes)

        self.last, steps_before = None, self.history.steps
        # The first reset is the environment's own, since seeding replaces its generator.
        if max_steps == 1 or self._loop is None or self._needs_seed:
            self.episode = self.episode or self.start_episode()
        if self._loop is None or world.own_model is not self._table:
            self._loop, self._table = self._new_loop(), world.own_model
        if world.changes and core.clock < core.change_at:
            max_steps = min(max_steps, core.change_at - core.clock)
        try:
            self._burst(self._loop, max_steps, min(max_episodes, MOST_EPISODES))
        finally:
            if world.changes:
                core.clock += self.history.steps - steps_before

    def _burst(self, loop: "Loop", max_steps: int, max_episodes: int) -> None:
        core, history, was = self.world.core, self.history, self.episode
        loop.rng, loop.is_open, loop.fault = core.np_random, was is not None, NOTHING
        loop.length, loop.total = (was.length, was.total) if was else (0, 0.0)
        before, number = loop.world.read_from(core), self.world.state()
        state, steps, episodes = loop._run(before, max_steps, max_episodes)
        action, obs = loop.actor.action(), loop.sensor.observation(state)
        if loop.fault == ILLEGAL_ACTION:
            raise self.illegal(action)
        self.agent.make_room()

        loop.world.write_to(core, state, action)
        for wrapper in wrappers_of(self.env):
            if isinstance(wrapper, gym.wrappers.TimeLimit):
                wrapper._elapsed_steps = loop.length  # type: ignore[assignment]
        history.steps += steps
        history._returns.frombytes(loop.returns[:episodes].tobytes())
        history._lengths.frombytes(loop.lengths[:episodes].tobytes())
        self.episode = None
        if loop.is_open and loop.fault != BAD_START:
            mask = loop.actor.mask(state)
            self.episode = Episode(obs, mask, length=loop.length, total=loop.total)
        if loop.fault:
            # A number is not finite. The step is left to redo, and refused as the gym engine would.
            coordinates = Coordinates(self.env.observation_space)
            if self.episode:
                self.episode.obs = coordinates.element(np.array(loop.world.observe(state)))
                self.episode.pending = action
            checking.outcome(self.env, obs, loop.reward if loop.fault == BAD_STEP else 0.0)
            coordinates.of(obs)  # an infinity is the agent's to refuse
        elif max_steps == 1 and was:
            truncated = was.length + 1 >= self.cap or not (loop.is_open or loop.terminated)
            outcome = loop.reward, obs, loop.terminated, truncated
            self.last = Transition(was.obs, action, *outcome, number, self.world.state())


class Loop(Struct):
    """`sensor` and `actor` stand between the world and the agent, one each way."""

    rng: np.random.Generator  # the environment's own

    def __init__(
        self,
        agent: Learner,
        world: EnvSimulator,
        sensor: "OwnNumber | ByCoordinates",
        actor: "Numbered | Continuous",
        cap: int,
    ) -> None:
        self.agent, self.world, self.sensor, self.actor = agent, world, sensor, actor
        self.cap, self.fault = cap, NOTHING
        self.returns, self.lengths = np.empty(MOST_EPISODES), np.empty(MOST_EPISODES, np.int64)
        self.is_open, self.length, self.total = False, 0, 0.0  # of the episode in progress
        self.reward, self.terminated = 0.0, False  # of the last step

    @compiled
    def _run(self, state: Any, max_steps: int, max_episodes: int) -> tuple[Any, int, int]:
        """Go on from the world's `state`. Returns where it got to, in what steps and episodes."""
        agent, world, sensor, actor = self.agent, self.world, self.sensor, self.actor
        encoder = agent.encoder
        s, steps, episodes, length, total = NOWHERE, 0, 0, self.length, self.total
        # Testing for a sign, not for NOWHERE, tells the compiler that no index counts from the end.
        while True:
            if s < 0:
                if not self.is_open:
                    state, self.is_open = world.start(self.rng), True
                if sensor.look(world, state):
                    s = encoder.start(sensor.seen(encoder, state), agent.here, agent.legal)
                if s < 0:
                    self.fault = BAD_START
                    break
                actor.show_mask(agent, s, state)

            choice = agent.choose(s)
            if not actor.allows(agent, state, choice):
                actor.remember(choice)
                self.fault = ILLEGAL_ACTION
                break
            action, a = actor.translate(choice)
            next_state, reward, terminated = world.transition(state, action, self.rng)
            s_next = NOWHERE
            if sensor.look(world, next_state):
                seen = sensor.seen(encoder, next_state)
                s_next = encoder.follow(s, a, seen, agent.here, agent.legal)
            if s_next < 0 or not math.isfinite(reward):
                actor.remember(choice)
                self.fault, self.reward = BAD_STEP, reward
                break
            if not terminated:
                actor.show_mask(agent, s_next, next_state)

            steps, length, total = steps + 1, length + 1, total + reward
            truncated = length >= self.cap or actor.truncates(next_state)
            is_full = agent.experience(s, a, float(reward), s_next, bool(terminated), truncated)
            s, state = s_next, next_state
            if terminated or truncated:
                self.returns[episodes], self.lengths[episodes] = total, length
                s, episodes, length, total, self.is_open = NOWHERE, episodes + 1, 0, 0.0, False
                max_steps = steps if episodes >= max_episodes else max_steps
            if steps >= max_steps or is_full:
                actor.remember(choice)
                self.reward, self.terminated = reward, bool(terminated)
                break
        self.length, self.total = length, total
        return state, steps, episodes


class OwnNumber(Struct):
    """For an agent that is shown the state's number, and learns on that."""

    @rule
    def look(self, world: Simulator, state: int) -> bool:
        return True

    @rule
    def seen(self, encoder: Encoder, state: int) -> int:
        return state

    def observation(self, state: int) -> int:
        return state


class ByRow(OwnNumber):
    """For tables that grow. They get a row for each of the world's observations at once."""

    def __init__(self, seen: Observed, agent: Learner) -> None:
        rows = [agent.encoder.enter(obs, agent) for obs in seen.observations]
        self._seen, self.rows = seen, np.array(rows)[seen.shown]

    @rule
    def seen(self, encoder: Encoder, state: int) -> int:
        return self.rows[state]

    def observation(self, state: int) -> Any:
        return self._seen(state)


class ByCoordinates(Struct):
    """Keeps the latest observation's coordinates in `x`."""

    def __init__(self, space: gym.Space) -> None:
        self._coordinates = Coordinates(space)
        self.x, self.is_single = np.zeros(self._coordinates.size), space.dtype == np.float32

    @rule
    def look(self, world: Simulator, state: object) -> bool:
        """Returns whether the observation is finite."""
        seen, x, total = world.observe(state), self.x, 0.0
        for i in range(len(seen)):
            x[i] = np.float64(np.float32(seen[i])) if self.is_single else seen[i]
            total += x[i]
        return math.isfinite(total)

    @rule
    def seen(self, encoder: Encoder, state: object) -> Any:
        return encoder.read(self.x)

    def observation(self, state: object) -> object:
        return self._coordinates.element(self.x)


class _Actor(Struct):
    """Turns an agent's choice into a world's action, as `act` would. This one shows no masks."""

    @rule
    def show_mask(self, agent: Learner, s: int, state: Any) -> None:
        """Tell the agent which choices its state `s` now has."""

    def mask(self, state: Any) -> np.ndarray | None:
        return None

    @rule
    def truncates(self, state: Any) -> bool:
        return False


class Numbered(_Actor):
    """A choice is its action. `latest` holds the last one that Python will ask about."""

    def __init__(self, actions: ActionEncoder) -> None:
        self._actions, self.latest = actions, 0.0

    @rule
    def allows(self, agent: Learner, state: Any, choice: int) -> bool:
        return 0 <= choice < agent.n_actions

    @rule
    def translate(self, choice: int) -> tuple[int | Floats, int]:
        """The action as the world takes it, and as the agent learns from it."""
        return choice, choice

    @rule
    def remember(self, choice: int) -> None:
        self.latest = choice

    def action(self) -> object:
        """The latest, as the environment would be given it."""
        is_legal = 0 <= self.latest < self._actions.n
        return self._actions.element(int(self.latest)) if is_legal else int(self.latest)


class Masked(Numbered):
    """For a finite world, where each state has its own legal actions."""

    widest_unrolled = 8

    def __init__(self, actions: ActionEncoder, legal: Bools, is_shown: bool) -> None:
        super().__init__(actions)
        # Read-only, since arrays that differ in that would each need their own compile.
        self.legal, self.forbids = np.broadcast_to(legal, legal.shape), not legal.all()
        self.is_shown = is_shown and self.forbids

    @rule
    def show_mask(self, agent: Learner, s: int, state: int) -> None:
        if self.is_shown:
            for a in range(self.legal.shape[1]):
                agent.legal[s, a] = self.legal[state, a]

    @rule
    def allows(self, agent: Learner, state: int, choice: int) -> bool:
        is_action = 0 <= choice < self.legal.shape[1]
        return is_action and (not self.forbids or self.legal[state, choice])

    def mask(self, state: int) -> np.ndarray | None:
        return self.legal[state].astype(np.int8) if self.is_shown else None


class Truncating(Masked):
    """For one that truncates an episode in some states."""

    def __init__(self, masked: Masked, is_last: Bools) -> None:
        super().__init__(masked._actions, masked.legal, masked.is_shown)
        self.is_last = np.array(is_last)

    @rule
    def truncates(self, state: int) -> bool:
        return self.is_last[state]


class Levelled(Numbered):
    """For an agent that cuts a continuous action into levels."""

    def __init__(self, levels: Levels) -> None:
        super().__init__(levels)
        self.table = np.array([levels.element(a).ravel() for a in range(levels.n)], np.float64)
        # Levels that round to one action are learned from as one.
        self.twins = np.arange(levels.n)
        if len(np.unique(self.table, axis=0)) < levels.n:
            self.twins[:] = [levels.index(levels.element(a)) for a in range(levels.n)]

    @rule
    def translate(self, choice: int) -> tuple[Floats, int]:
        return self.table[choice], self.twins[choice]


class Continuous(_Actor):
    """Clips and rounds as `ContinuousActions.element` does, and goes back as its `index` does."""

    def __init__(self, actions: ContinuousActions) -> None:
        self._box = box = actions._coordinates
        self.middle, self.half = actions.middle, actions.half
        self.low, self.high, self.is_single = box.low, box.high, box.space.dtype == np.float32
        self.taken, self.numbers = np.zeros(actions.n), np.zeros(actions.n)

    @rule
    def allows(self, agent: Learner, state: object, choice: Floats) -> bool:
        return True

    @rule
    def translate(self, choice: Floats) -> tuple[Floats, Floats]:
        for i in range(len(self.taken)):
            a = self.middle[i] + self.half[i] * choice[i]
            a = self.low[i] if a < self.low[i] else self.high[i] if a > self.high[i] else a
            self.taken[i] = np.float64(np.float32(a)) if self.is_single else a
            self.numbers[i] = (self.taken[i] - self.middle[i]) / self.half[i]
        return self.taken, self.numbers

    @rule
    def remember(self, choice: Floats) -> None:
        """It is in `taken` already."""

    def action(self) -> object:
        return self._box.element(self.taken)
