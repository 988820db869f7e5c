"""Environments with a Gymnasium `P` table: anyone's, and FrozenLake, CliffWalking and Taxi."""

import contextlib
import copy
import dataclasses
import functools
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from rlsuite.arrays import Floats, Ints
from rlsuite.envs.adapter import global_generators_kept, seed_globals
from rlsuite.envs.description import Layout, SpaceLabels, WorldDescription
from rlsuite.envs.table_simulator import TableSimulator
from rlsuite.errors import RlsuiteError, one_line
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import decoded

_SAMPLES = 10_000
_ADVICE = "give it initial_state_distrib, with the probability of starting in each state"
_COLUMNS = ("state", "action", "probability", "next_state", "reward", "terminated")


class PTable(WorldDescription):
    """Of an unfamiliar class, whose start may be only in its `reset`."""

    _has_model = True

    @functools.cached_property
    def _model(self) -> MDP:
        spaces = (self.core.observation_space, self.core.action_space)
        if not all(isinstance(space, Discrete) and space.start == 0 for space in spaces):
            raise RlsuiteError(f"{self.name}: a P table needs Discrete spaces that start at 0")
        sizes = tuple(int(space.n) for space in spaces)
        try:
            rows = tuple(
                (s, a, *outcome)
                for s, actions in _items(self.core.P)
                for a, outcomes in _items(actions)
                for outcome in outcomes
            )
            return _model_of(sizes, rows, self._start(), self.layout, self._masks(), self.labels)
        except RlsuiteError:
            raise
        except (TypeError, ValueError) as error:
            form = "P[s][a] must list (probability, next_state, reward, terminated)"
            raise RlsuiteError(f"{self.name}: {form} ({one_line(error)})") from None

    def _masks(self) -> tuple | None:
        return None

    def _start(self) -> int | tuple[float, ...]:
        """As stated, or exact if the draws of `reset` can be enumerated, or else sampled."""
        if (stated := getattr(self.core, "initial_state_distrib", None)) is not None:
            return tuple(stated) if np.ndim(stated) else stated
        try:
            with global_generators_kept():
                with contextlib.suppress(RlsuiteError):
                    return tuple(_enumerated_start(_twin(self.core)))
                start = _sampled_start(_twin(self.core))
        except Exception as error:
            cause = f"its start cannot be found by resetting a copy of it ({one_line(error)})"
            raise RlsuiteError(f"{self.name}: {cause}; {_ADVICE}") from error
        warnings.warn(
            f"{self.name}: its start distribution is estimated from {_SAMPLES:,} resets, since "
            f"their draws cannot be followed; for an exact one, {_ADVICE}",
            stacklevel=6,
        )
        return tuple(start)


class ToyText(PTable):
    """Gymnasium's own, which only sample their tables."""

    state_attributes = ("s",)
    _follow_model = ("step", "reset")

    def simulator(self, visits: Ints | None) -> TableSimulator:
        return TableSimulator(self._model, visits)

    def _layout(self, letters: np.ndarray, arrows: str) -> Layout | None:
        """None if a subclass has added states or actions to those of the map."""
        spaces = self.core.observation_space, self.core.action_space
        if spaces != (Discrete(letters.size), Discrete(len(arrows))):
            return None
        return _layout_of(tuple(map("".join, letters)), arrows)


class FrozenLake(ToyText):
    @property
    def layout(self) -> Layout | None:
        return self._layout(self.core.desc.astype(str), "←↓→↑")


class CliffWalking(ToyText):
    @property
    def layout(self) -> Layout | None:
        letters = np.where(self.core._cliff, "C", ".")
        letters[-1, -1] = "G"
        return self._layout(letters, "↑→↓←")


class Taxi(ToyText):
    def _masks(self) -> tuple:
        states = range(self.core.observation_space.n)
        return tuple(tuple(self.core.action_mask(s).tolist()) for s in states)

    def _labels(self) -> SpaceLabels:
        actions = "south", "north", "east", "west", "pick up", "drop off"
        return SpaceLabels(actions=actions, decode=_taxi_parts)

    def _why_rules_differ(self) -> str | None:
        is_fickle = vars(self.core).get("fickle_passenger")  # Gymnasium 1.0 has none
        return "its table leaves out the fickle passenger" if is_fickle else None


def _taxi_parts(s: int) -> dict[str, object]:
    row, column, held, goal = map(int, np.unravel_index(s, (5, 5, 5, 4)))
    places = "red", "green", "yellow", "blue", "in taxi"
    return {"row": row, "column": column, "passenger": places[held], "destination": places[goal]}


# These two go by content, since a table can be edited. Many seeds then share a model's optimum.
@functools.lru_cache(maxsize=2)
def _model_of(
    sizes: tuple, rows: tuple, start: Any, layout: Layout | None, masks: Any, known: SpaceLabels
) -> MDP:
    columns: dict[str, Any] = dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True))
    mdp = MDP.from_outcomes(*sizes, **columns, start=start)
    mdp = decoded(mdp, known.decode, known.actions) if known.decode else mdp
    return dataclasses.replace(mdp, geometry=layout, action_masks=masks and np.bool_(masks))


@functools.lru_cache(maxsize=2)
def _layout_of(rows: tuple[str, ...], arrows: str) -> Layout:
    letters = "".join(rows)
    marks = {s: letter for s, letter in enumerate(letters) if letter in "CGH"}
    return Layout(np.arange(len(letters)).reshape(len(rows), -1), arrows, marks)


def _items(table: dict | list) -> Iterable:
    return table.items() if isinstance(table, dict) else enumerate(table)


def _twin(core: Any) -> Any:
    """A copy that draws no pictures, and shares the table."""
    twin = copy.deepcopy(core, {id(core.P): core.P})
    twin.render_mode = None
    return twin


def _first_state(twin: Any, **seed: int) -> int:
    result = twin.reset(**seed)
    state = result[0] if isinstance(result, tuple) else result
    if not twin.observation_space.contains(state):
        raise ValueError(f"reset gives {state!r:.40}, which is no state")
    return int(state)


def _enumerated_start(twin: Any) -> Floats:
    own = [key for key, value in vars(twin).items() if isinstance(value, np.random.Generator)]
    n_states = int(twin.observation_space.n)

    def start(rng: np.random.Generator) -> int:
        vars(twin).update(dict.fromkeys(own, rng))
        twin.np_random = twin.observation_space._np_random = rng
        return _first_state(twin)

    # As a `partial` it counts as a user's function, and so is audited for other randomness.
    stop = functools.partial(lambda state, action, rng: (state, 0.0, True))
    mdp = MDP.from_function(stop, start, [0], max_states=n_states)
    return np.bincount(mdp.states, mdp.start, n_states).astype(np.float64)


def _sampled_start(twin: Any) -> Floats:
    seed_globals(0)
    twin.observation_space.seed(0)
    firsts = [_first_state(twin, seed=seed) for seed in range(_SAMPLES)]
    return np.bincount(firsts, minlength=twin.observation_space.n) / _SAMPLES
