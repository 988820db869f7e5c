"""Any MDP as a Gymnasium environment."""

import bisect
import copy
import dataclasses
import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.envs.checking import Reset, Step
from rlsuite.envs.description import WorldDescription
from rlsuite.envs.observations import sight_of
from rlsuite.envs.reachability import ended
from rlsuite.envs.table_simulator import EmittingSimulator, TableSimulator
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.io.source import Stored
from rlsuite.models import labels
from rlsuite.models.beliefs import Dynamics
from rlsuite.models.mdp import MDP, Geometry
from rlsuite.models.pomdp import POMDP, pomdp_of, underlying

_CHANGES = "This world changes over time; each exact value is for the world as it then stands."


class MDPEnv(gym.Env):
    """Samples its `mdp` as the compiled engine does: one uniform draw a reset and one a step,
    then one normal draw if the reward is noisy. The current state is `s`.

    A `POMDP` takes one more uniform draw, last, wherever it has a choice of observations. The
    number of the latest observation is `seen`.
    """

    metadata = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 8}  # noqa: RUF012
    mdp: MDP
    pomdp: POMDP | None  # if it hides its state; `mdp` is then the underlying model
    changes = False  # whether `mdp` is replaced as its `clock` goes on
    features: Floats | None = None  # (S, d), where the world defines its own
    source: Stored | None = None  # the user's file that this was read from
    time_limit: int | None = None  # that file's; a TimeLimit wrapper applies it
    belief: Floats | None = None  # after `track_belief`

    _adds_endings = True
    _has_noted_change = _has_warned = False
    _window: Any = None

    def __init__(self, mdp: MDP | POMDP, render_mode: str | None = None) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise unknown("render mode", str(render_mode), self.metadata["render_modes"])
        mdp = underlying(mdp) if self.changes or not self._adds_endings else ended(underlying(mdp))
        self._hold(mdp)
        self._absorbs = mdp.stated_terminated is not None
        self._masks = None if mdp.legal.all() else mdp.legal.astype(np.int8)
        self.render_mode, self.aliased = render_mode, bool(self.pomdp)
        space = mdp.observation.space if mdp.observation else gym.spaces.Discrete(mdp.n_states)
        self.observation_space: gym.Space = copy.deepcopy(space)
        self.action_space = gym.spaces.Discrete(mdp.n_actions)
        self.s = int(mdp.start.argmax())
        if self.pomdp:
            self.seen = self.pomdp.blank

    def _hold(self, model: MDP) -> None:
        self.mdp, self.pomdp = model, pomdp_of(model)

    def end_when_absorbed(self, ends: bool) -> None:
        """Whether entering a state where nothing more can happen ends the episode, as at first."""
        if self._absorbs and ends != (self.mdp.stated_terminated is not None):
            self._hold(ended(self.mdp) if ends else self.mdp.as_stated())

    def track_belief(self) -> None:
        """From now on, keep in `belief` where the actions and observations say that it is."""
        if self.pomdp and self.belief is None:
            self._filter, self.belief = Dynamics(self.pomdp), self.pomdp.start.copy()
            if self.seen != self.pomdp.blank:  # the episode's earlier steps are lost
                self.belief[:] = 1 / len(self.belief)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> Reset:
        super().reset(seed=seed)
        if (state := asked_state(options)) is None:
            states, cumulative = self.mdp.start_table
            self.s = states.item(cumulative[:-1].searchsorted(self.np_random.random(), "right"))
        else:
            self.s = number_of(self.mdp, state)
        if self.pomdp:
            self.seen = self.pomdp.blank
        if self.belief is not None:
            self.belief[:] = self.mdp.start
        return self._arrive()

    def start_in(self, where: object) -> None:
        self._hold(starting_in(self.mdp, where))
        self.s = int(self.mdp.start.argmax())

    def step(self, action: int) -> Step:
        mdp = self.mdp
        try:
            is_action = 0 <= action < mdp.n_actions and action == int(action)
        except (TypeError, ValueError):  # such as its name
            is_action = False
        if not is_action:
            raise RlsuiteError(f"action {action!r} is outside {self.action_space}")
        row = self.s * mdp.n_actions + int(action)
        i, last = mdp.offsets.item(row), mdp.offsets.item(row + 1) - 1
        if i > last:
            return MDPEnv.step(self, self._in_place_of(int(action)))
        i = bisect.bisect_right(mdp.cumulative.data, self.np_random.random(), i, last)
        reward = mdp.reward.item(i)
        if mdp.reward_std is not None and (spread := mdp.reward_std.item(i)):
            reward += spread * self.np_random.standard_normal()
        self.s = mdp.next_state.item(i)
        if self.pomdp:
            reward = self._emit(self.pomdp, i, reward)
        if self.belief is not None and not mdp.terminated[i]:
            self._filter.update(self.belief, int(action), self.seen)
        observation, info = self._arrive()
        return observation, reward, mdp.terminated.item(i), False, info

    def _emit(self, pomdp: POMDP, outcome: int, reward: float) -> float:
        """Draw the observation, and return the reward, which may depend on it."""
        offsets, row = pomdp.emissions.indptr, pomdp.emission_row.item(outcome)
        j = first = offsets.item(row)
        if first < (last := offsets.item(row + 1) - 1):
            u = self.np_random.random()
            j = bisect.bisect_right(pomdp.emission_cumulative.data, u, j, last)
        self.seen = pomdp.emissions.indices.item(j)
        if (paid := pomdp.observation_model.rewards) is None:
            return reward
        return paid.item(pomdp.joint_offsets[outcome] + j - first)

    def _in_place_of(self, illegal: int) -> int:
        """Most libraries know nothing of masks. A legal stand-in leaves the optimum as it was."""
        mdp = self.mdp
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"action {mdp.name_of_action(illegal)} is illegal in state "
                f"{mdp.name_of_state(self.s)}, so the first legal one is taken, now and whenever "
                "this recurs; choose among info['action_mask']",
                stacklevel=3,
            )
        return int(mdp.legal[self.s].argmax())

    def _arrive(self) -> Reset:
        if self.render_mode == "human":
            self.render()
        if self.pomdp:
            return self.pomdp.shown(self.seen), {}
        see = self.mdp.observation
        info = {} if self._masks is None else {"action_mask": self._masks[self.s].copy()}
        return self.s if see is None else see(self.s), info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self.render_mode == "ansi":
            seen = self.pomdp and f"observed {self.pomdp.name_of_observation(self.seen)}\n"
            return self._text() + (seen or "")
        from rlsuite.viewer import pictures, window

        frame = pictures.frame_of(self)
        if self.render_mode == "rgb_array":
            return frame
        self._window = self._window or window.RenderWindow()
        self._window.show(frame, seconds=1 / self.metadata["render_fps"])
        return None

    def _text(self) -> str:
        return f"state {self.mdp.name_of_state(self.s)}\n"

    def _repr_png_(self) -> bytes:
        """How a notebook displays it."""
        from rlsuite.viewer.pictures import world_picture

        return world_picture(self)

    def close(self) -> None:
        if self._window:
            self._window.close()
            self._window = None


class MDPEnvDescription(WorldDescription):
    """It remembers no model, since the environment may replace its own."""

    core: MDPEnv
    state_attributes = ("s", "seen")
    _has_model, _follow_model = True, ("step", "reset")

    def __init__(self, env: gym.Env, known: type[gym.Env]) -> None:
        super().__init__(env, known)
        core = self.core
        self.gamma, self.features, self.changes = core.mdp.gamma, core.features, core.changes

    @property
    def own_model(self) -> MDP:
        return self.core.mdp

    def simulator(self, visits: Ints | None) -> TableSimulator:
        if self.pomdp:
            return EmittingSimulator(self.pomdp, visits)
        return TableSimulator(self._model, visits)

    @property
    def _model(self) -> MDP:
        if self.changes and not self.core._has_noted_change:
            self.core._has_noted_change = True
            logging.getLogger("rlsuite").info(_CHANGES)
        return self.core.mdp

    def _why_not_simulated(self) -> str | None:
        if self.why_no_model or sight_of(self.core.mdp):
            return self.why_no_model
        return "its observations come from a Python function"


def suit_criterion(env: gym.Env, vector: Any, is_average: bool) -> None:
    """An ending starts the next episode, so under the average criterion none may be added.

    `env` stands for the sub-environments of `vector`, if there is one.
    """
    if isinstance(core := env.unwrapped, MDPEnv) and core._absorbs:
        core.end_when_absorbed(not is_average)
        if vector:
            vector.unwrapped.call("end_when_absorbed", not is_average)


def asked_state(options: Mapping[str, object] | None) -> object:
    """The state that the `options` of a reset ask for, or None."""
    if others := [key for key in options or {} if key != "state"]:
        warnings.warn(f"reset ignores the option {others[0]!r}; it takes 'state'", stacklevel=3)
    return (options or {}).get("state")


def number_of(mdp: MDP, state: object) -> int:
    """A whole number is a state's number. Anything else is its name, its value or its cell."""
    is_number = isinstance(state, int | np.integer) and not isinstance(state, bool)
    wanted: Any = labels.key_of(state)
    if is_number and 0 <= wanted < mdp.n_states:
        return int(wanted)
    known: Sequence = () if isinstance(mdp.states, range) else mdp.states
    if isinstance(mdp.geometry, Geometry):
        known = [*map(tuple, mdp.geometry.positions.tolist())]
    for spelling in () if is_number else (wanted, str(wanted)):
        if spelling in known:
            return known.index(spelling)
    example = f", or a state such as {known[0]!r}" if known else ""
    raise RlsuiteError(
        f"there is no state {state!r:.60}; give a number from 0 to {mdp.n_states - 1:,}{example}"
    )


def starting_in(mdp: MDP, where: object) -> MDP:
    """The same world, whose episodes start in one state, or in any that is not terminal."""
    if isinstance(where, str) and where == "anywhere":
        offsets = mdp.offsets[:: mdp.n_actions]
        origin = np.arange(mdp.n_states, dtype=np.int32).repeat(np.diff(offsets))
        matters = ~mdp.terminated | (mdp.reward != 0) | (mdp.next_state != origin)
        chosen = np.logical_or.reduceat(matters, offsets[:-1]) | (mdp.start > 0)
    else:
        chosen = np.arange(mdp.n_states) == number_of(mdp, where)
    return dataclasses.replace(mdp, start=chosen / chosen.sum())
