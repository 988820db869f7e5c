"""A user's own continuous simulator, written once as rules, as a Gymnasium environment."""

import contextlib
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rlsuite.arrays import Ints
from rlsuite.envs.checking import Reset, Step, broken
from rlsuite.envs.description import WorldDescription
from rlsuite.envs.mdp_env import asked_state
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, compiled, floats, rule
from rlsuite.terminal import counted

State = tuple[float, ...]


class SimulatedEnv(Struct, gym.Env):
    """A subclass sets the two spaces, and writes the rules `start` and `transition`.

    A state is a tuple of numbers, and holds everything that changes. The current one is `state`.
    """

    state: State

    @rule
    def start(self, rng: np.random.Generator) -> State:
        """The first state of an episode."""
        raise NotImplementedError

    @rule
    def transition(self, s: State, a: Any, rng: np.random.Generator) -> tuple[State, float, bool]:
        """The next state, the reward, and whether the episode has terminated."""
        raise NotImplementedError

    @rule
    def observe(self, s: State) -> State:
        """What an agent sees: by default, the state."""
        return s

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> Reset:
        super().reset(seed=seed)
        simulator = self._simulator
        simulator.rng = self.np_random
        self.state, seen = simulator._start()
        if (state := asked_state(options)) is not None:
            self.state = self._checked(state)
            seen = floats(self.observe(self.state))
        return self._observation(seen), {}

    def _checked(self, state: object) -> State:
        with contextlib.suppress(TypeError, ValueError):
            numbers = np.array(state, np.float64).ravel()
            if len(numbers) == len(self.state) and np.isfinite(numbers).all():
                return tuple(numbers.tolist())
        raise RlsuiteError(
            f"there is no state {state!r:.60}; give finite numbers, such as {self.state!r:.60}"
        )

    def step(self, action: Any) -> Step:
        space, simulator = self.action_space, self._simulator
        n = space.n if isinstance(space, gym.spaces.Discrete) else 0
        if isinstance(space, gym.spaces.Box) and np.size(action) == space.low.size:
            taken = np.reshape(action, space.shape).astype(space.dtype).clip(space.low, space.high)
            a: Any = taken.astype(np.float64).ravel()
        elif (type(action) is int and 0 <= action < n) or action in space:
            a = int(action)
        else:
            raise RlsuiteError(f"action {action!r:.40} is outside {space}")
        simulator.rng = self.np_random
        self.state, seen, reward, terminated = simulator._transition(floats(self.state), a)
        return self._observation(seen), reward, terminated, False, {}

    def _observation(self, seen: State) -> np.ndarray:
        space = self.observation_space
        return np.array(seen, space.dtype).reshape(space.shape or ())

    @cached_property
    def _simulator(self) -> "OwnSimulator":
        check(self)
        return OwnSimulator(self)


class OwnSimulator(Struct):
    """A `SimulatedEnv`'s rules as a `Simulator`, whichever kinds of number they return.

    The environment calls it too, compiled, so that both engines round alike.
    """

    rng: np.random.Generator

    def __init__(self, env: SimulatedEnv) -> None:
        self.env, self.rng = env, env.np_random

    @rule
    def start(self, rng: np.random.Generator) -> State:
        return floats(self.env.start(rng))

    @rule
    def transition(self, s: State, a: Any, rng: np.random.Generator) -> tuple[State, float, bool]:
        s_next, reward, terminated = self.env.transition(s, a, rng)
        return floats(s_next), floats((reward,))[0], bool(terminated)

    @rule
    def observe(self, s: State) -> State:
        return floats(self.env.observe(s))

    @compiled
    def _start(self) -> tuple[State, State]:
        s = self.start(self.rng)
        return s, self.observe(s)

    @compiled
    def _transition(self, s: State, a: Any) -> tuple[State, State, float, bool]:
        s_next, reward, terminated = self.transition(s, a, self.rng)
        return s_next, self.observe(s_next), reward, terminated

    def read_from(self, core: SimulatedEnv) -> State:
        return floats(core.state)

    def write_to(self, core: SimulatedEnv, s: State, action: ArrayLike) -> None:
        core.state = s


class SimulatedDescription(WorldDescription):
    state_attributes, is_explorable = ("state",), False

    def simulator(self, visits: Ints | None) -> OwnSimulator:
        return self.core._simulator

    def _why_not_simulated(self) -> str | None:
        if method := self._replaced("reset", "step"):
            return f"{type(self.core).__name__} has its own {method}"
        return self.core.why_not_compiled()


def check(env: SimulatedEnv) -> None:
    if type(env).start is SimulatedEnv.start:
        raise broken(env, "it has no start; add the @rule start(self, rng)")
    if type(env).transition is SimulatedEnv.transition:
        raise broken(env, "it has no transition; add the @rule transition(self, s, a, rng)")
    seen, actions = (getattr(env, name, None) for name in ("observation_space", "action_space"))
    if not _is_real(seen):
        raise broken(env, f"observation_space is {seen}; make it a Box of float32 or float64")
    if not (_is_real(actions) or (isinstance(actions, gym.spaces.Discrete) and not actions.start)):
        fix = "make it a Discrete that starts at 0, or a Box of float32 or float64"
        raise broken(env, f"action_space is {actions}; {fix}")
    # Any other failure is reported, with its line, when the rules are compiled and run.
    mistake = None
    with contextlib.suppress(Exception), np.errstate(all="ignore"):
        mistake = _mistake_in_a_step(env)
    if mistake:
        raise broken(env, mistake)


def _mistake_in_a_step(env: Any) -> str | None:
    """Tries the rules as Python, since the compiler's words for these would be hard to follow."""
    rng, space = np.random.default_rng(0), env.action_space
    if not _is_numbers(s := env.start(rng)):
        return f"start returned {s!r:.60}; a state is a tuple of numbers, such as (0.5,)"
    if not _is_numbers(seen := env.observe(floats(s))):
        return f"observe returned {seen!r:.60}; it must return a tuple of numbers"
    if len(seen) != (size := env.observation_space.low.size):
        cause = f"an observation has {counted(len(seen), 'number')}, but its space has {size}"
        return f"{cause}; change observe or observation_space"
    a = np.clip(0.0, space.low, space.high).astype(float).ravel() if _is_real(space) else 0
    match result := env.transition(floats(s), a, rng):
        case tuple((s_next, *rest)) if _is_numbers(s_next) and _is_numbers(tuple(rest)):
            if len(s_next) == len(s) and len(rest) == 2:
                return None
    form = f"(a tuple of {counted(len(s), 'number')}, as start gives, reward, terminated)"
    return f"transition returned {' '.join(repr(result).split()):.80}; it must return {form}"


def _is_numbers(given: object) -> bool:
    kinds = int | float | np.number | np.bool_
    return isinstance(given, tuple) and all(isinstance(each, kinds) for each in given)


def _is_real(space: object) -> bool:
    return isinstance(space, gym.spaces.Box) and space.dtype in (np.float32, np.float64)
