"""Splits a vector environment's batches into plain episodes, whichever way it resets itself."""

import copy
import weakref
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from rlsuite.arrays import Bools
from rlsuite.envs.vector import Spaces, autoreset_mode
from rlsuite.errors import RlsuiteError
from rlsuite.snapshots import snapshot

NEXT_STEP, SAME_STEP, DISABLED = "NextStep", "SameStep", "Disabled"

# Without shared memory, Gymnasium's workers take a dummy step that was due even after a reset.
_dummy_steps_due: weakref.WeakKeyDictionary[VectorEnv, Bools] = weakref.WeakKeyDictionary()


class Stream(Spaces):
    """One sub-environment as a plain one. It hands out what the vector has already returned."""

    def __init__(self, env: VectorEnv) -> None:
        super().__init__(env)
        self._core: Any = env.unwrapped
        self.start: Any = None  # of an episode that the vector has begun
        self.outcome: Any = None

    @property
    def unwrapped(self) -> Any:
        return self._core

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        start, self.start = self.start, None
        return start

    def step(self, action: Any) -> Any:
        outcome, self.outcome = self.outcome, None
        return outcome


class Splitter:
    """Steps the vector, and leaves each real step and each first observation with its stream."""

    def __init__(self, env: VectorEnv) -> None:
        self.env, self.mode, core = env, autoreset_mode(env), env.unwrapped
        if self.mode not in (NEXT_STEP, SAME_STEP, DISABLED):
            raise self._broken(f"its autoreset mode is {self.mode!r:.40}; give an AutoresetMode")
        self.streams = [Stream(env) for _ in range(env.num_envs)]
        # A wrapper's own state need not survive the reset of only some sub-environments.
        is_bare = isinstance(env, SyncVectorEnv | AsyncVectorEnv) and hasattr(env, "autoreset_mode")
        self.resets_singly = is_bare or self.mode == DISABLED or env.num_envs == 1
        self._to_reset = np.zeros(env.num_envs, np.bool_)
        self._dummy = np.zeros(env.num_envs, np.bool_)
        self._dummy_survives = isinstance(core, AsyncVectorEnv) and not core.shared_memory
        if self._dummy_survives:
            self._dummy = _dummy_steps_due.setdefault(core, self._dummy)
        space = copy.deepcopy(env.single_action_space)
        space.seed(0)
        self._any_action = space.sample()

    def reset_all(self, seed: int | None = None) -> None:
        self._to_reset[:] = True
        self.reset_ended(seed)

    def reset_ended(self, seed: int | None = None) -> None:
        """Reset the sub-environments that will not do so themselves."""
        chosen = self._to_reset
        if not chosen.any():
            return
        options = None if chosen.all() else {"reset_mask": chosen.copy()}
        result: Any = self.env.reset(seed=seed, options=options)
        if not (isinstance(result, tuple | list) and len(result) == 2):
            raise self._broken("reset must return (observations, infos)")
        if not self._dummy_survives:
            self._dummy[chosen] = False
        for i, obs in enumerate(self._each(result[0])):
            if chosen[i]:
                self.streams[i].start = None if self._dummy[i] else (obs, _shown(result[1], i))
        chosen[:] = False

    def step(self, actions: dict[int, Any], at_cap: list[int]) -> None:
        """A stream with no action is between episodes. Those `at_cap` end with this step."""
        space, n = self.env.single_action_space, len(self.streams)
        every = [actions.get(i, self._any_action) for i in range(n)]
        empty: Any = create_empty_array(space, n)
        result = self.env.step(concatenate(space, every, empty))
        try:
            batch, *columns, info = result
            rewards, terminated, truncated = (np.reshape(column, n).tolist() for column in columns)
        except (TypeError, ValueError):
            raise self._broken(
                f"step must return (observations, rewards, terminations, truncations, infos), "
                f"for {n} sub-environments"
            ) from None
        ended = np.logical_or(terminated, truncated)
        if cut := [i for i in at_cap if not ended[i]]:
            self._to_reset[cut if self.resets_singly else slice(None)] = True
        for i, (stream, obs) in enumerate(zip(self.streams, self._each(batch), strict=True)):
            seen = obs, _shown(info, i)
            if i not in actions:
                if ended[i]:
                    raise self._wrong_mode("ended an episode in the step that should begin one")
                stream.start = seen
                continue
            if ended[i]:
                final = _entry(info, "final_obs", i)
                if (final is not None) != (self.mode == SAME_STEP):
                    gave = "no" if final is None else "an"
                    raise self._wrong_mode(f"gave {gave} info['final_obs'] as an episode ended")
                if final is not None:
                    stream.start, seen = seen, (snapshot(final), _final_shown(info, i))
            is_cut = truncated[i] or self._to_reset[i]
            stream.outcome = seen[0], rewards[i], terminated[i], is_cut, seen[1]
        if self.mode == NEXT_STEP:
            self._dummy[:] = ended
        elif self.mode == DISABLED:
            self._to_reset |= ended

    def _each(self, batch: Any) -> list[Any]:
        """Copied, since the next step may write over them."""
        try:
            each = list(iterate(self.env.observation_space, snapshot(batch)))
        except (TypeError, ValueError, LookupError):
            each = []
        if len(each) != len(self.streams):
            raise self._broken(f"its observations must be in {self.env.observation_space!s:.80}")
        is_number = isinstance(self.env.single_observation_space, gym.spaces.Discrete)
        return [obs.item() if is_number and isinstance(obs, np.integer) else obs for obs in each]

    def _wrong_mode(self, what: str) -> RlsuiteError:
        cure = "give its true mode in metadata['autoreset_mode']"
        return self._broken(f"it {what}, which autoreset mode {self.mode} does not do; {cure}")

    def _broken(self, mistake: str) -> RlsuiteError:
        return RlsuiteError(f"the environment {type(self.env.unwrapped).__name__}: {mistake}")


def _entry(infos: Any, key: str, i: int) -> Any:
    """Sub-environment i's value for `key`, or None. Gymnasium's `_key` flags those with one."""
    if isinstance(infos, list):
        return infos[i].get(key)
    if not infos or key not in infos or (f"_{key}" in infos and not infos[f"_{key}"][i]):
        return None
    if not isinstance(column := infos[key], dict):
        return column[i]
    return {name: _entry(column, name, i) for name in column if not str(name).startswith("_")}


def _shown(infos: Any, i: int) -> dict[str, Any]:
    return {"action_mask": snapshot(_entry(infos, "action_mask", i))}


def _final_shown(infos: Any, i: int) -> dict[str, Any]:
    return {"action_mask": snapshot((_entry(infos, "final_info", i) or {}).get("action_mask"))}
