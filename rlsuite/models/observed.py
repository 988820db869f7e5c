"""What an environment shows of each state of the model that was derived from it."""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Bools, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.models import labels
from rlsuite.models.bisimulation import renumbered
from rlsuite.models.mdp import MDP
from rlsuite.snapshots import snapshot
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.numbering import Numbering
from rlsuite.spaces.terms import as_typed

_MOST_PARTS, _LONGEST_NAME = 32, 120
Decoder = Callable[[Any], dict[str, object]]  # splits an observation that is one number


@dataclasses.dataclass(frozen=True, eq=False)
class Observed:
    """The `observation` of such a model, with the rest of the environment's interface."""

    space: gym.Space
    action_space: gym.Space
    observations: Sequence[Any]  # the distinct ones
    shown: Ints  # (S,): which of them each state shows
    truncates: Bools  # (S,): where the episode has ended by truncation, and not by termination
    # Where the observation does not determine the state: what else does, with each state's value.
    hidden: Mapping[str, Sequence[object]]
    decode: Decoder | None = None
    action_names: Sequence[str] = ()

    def __call__(self, s: int) -> Any:
        return snapshot(self.observations[self.shown[s]])

    def outside(self, strictly: bool = False) -> Bools:
        """(S,): whether a state shows what an agent refuses or, `strictly`, what its space does."""
        coordinates = None
        with contextlib.suppress(RlsuiteError):  # text has none
            coordinates = None if strictly else Coordinates(self.space)

        def is_inside(obs: object) -> bool:
            with contextlib.suppress(ValueError, TypeError, OverflowError):
                return coordinates.of(obs) is not None if coordinates else obs in self.space
            return False

        with warnings.catch_warnings(action="ignore"):
            return ~np.array([*map(is_inside, self.observations)])[self.shown]

    def variables(self) -> dict[str, Sequence[object]]:
        """The observations as the columns of a table."""
        rows = [*map(self.decode or _parts, self.observations)]
        if not rows[0] or any(row.keys() != rows[0].keys() for row in rows):
            return {"obs": self.observations}
        parts = [tuple(row.values()) for row in rows]
        return labels.variables_of(parts, [*rows[0]])

    @cached_property
    def actions(self) -> Numbering:
        return Numbering(self.action_space, "action")


def observed_in(mdp: MDP | None) -> Observed | None:
    return mdp.observation if mdp and isinstance(mdp.observation, Observed) else None


def hidden_in(mdp: MDP) -> list[str]:
    """The attributes that matter, and that the observation does not determine."""
    return [*seen.hidden] if (seen := observed_in(mdp)) else []


def upper_bound_note(mdp: MDP) -> str:
    hidden = ", ".join(hidden_in(mdp))
    return (
        f"the observation does not determine the state, which also holds {hidden}, "
        "so the optimum over full states is an upper bound on what an agent can earn"
    )


def action_space_of(mdp: MDP) -> gym.Space:
    return seen.action_space if (seen := observed_in(mdp)) else gym.spaces.Discrete(mdp.n_actions)


def ordered(observations: Sequence[Any]) -> tuple[list[Any], list[int]]:
    """The distinct ones, sorted by their parts, and each one's place among them."""
    keys = [*map(labels.key_of, observations)]
    distinct = [*dict(zip(keys[::-1], observations[::-1], strict=True)).items()][::-1]
    order = labels.order_of([tuple(_parts(_brief(obs, None)).values()) for _, obs in distinct])
    place = {distinct[i][0]: k for k, i in enumerate(order)}
    return [distinct[i][1] for i in order], [place[key] for key in keys]


def _parts(obs: Any, stem: str = "obs") -> dict[str, Any]:
    """Its numbers, each with a name."""
    if isinstance(obs, np.ndarray):
        obs = [*obs.ravel()] if obs.dtype == np.float32 else obs.ravel().tolist()
    if isinstance(obs, Mapping):
        named = {str(key) if stem == "obs" else f"{stem}_{key}": obs[key] for key in obs}
    elif isinstance(obs, list | tuple):
        named = {f"{stem}_{i}" if len(obs) > 1 else stem: part for i, part in enumerate(obs)}
    else:
        return {stem: as_typed(obs)}
    return {key: x for name, part in named.items() for key, x in _parts(part, name).items()}


def _brief(obs: Any, pictures: dict[bytes, int] | None) -> Any:
    """A picture has too many numbers to read, so it gets its place among the `pictures`."""
    if isinstance(obs, Mapping):
        return {key: _brief(part, pictures) for key, part in obs.items()}
    if isinstance(obs, tuple):
        return tuple(_brief(part, pictures) for part in obs)
    if not isinstance(obs, np.ndarray) or obs.size <= _MOST_PARTS:
        return obs
    if pictures is None:  # to sort by; this puts one-hot vectors in the order of their 1
        return int(obs.argmax())
    return f"#{pictures.setdefault(obs.tobytes(), len(pictures))}"


def _name(obs: Any) -> str:
    if isinstance(obs, Mapping):
        return ", ".join(f"{key}={_name(part)}" for key, part in obs.items())
    if isinstance(obs, np.ndarray):
        obs = obs.item() if obs.size == 1 else [*obs]
    if isinstance(obs, list | tuple):
        return f"({', '.join(map(_name, obs))})"
    return f"{obs:g}" if isinstance(obs, float | np.floating) else str(labels.plain(obs))


def labelled(mdp: MDP, seen: Observed) -> MDP:
    """A state is a tuple of the parts of its observation, and of anything that is hidden."""
    pictures: dict[bytes, int] = {}
    briefs = [
        seen.decode(obs) if seen.decode else _brief(obs, pictures) for obs in seen.observations
    ]
    rows = [*map(_parts, briefs)]
    if not rows[0] or any(row.keys() != rows[0].keys() for row in rows):
        rows = [{"obs": o} for o in range(len(rows))]
    own = [*map(_name, briefs)]
    if max(map(len, own)) > _LONGEST_NAME or len(set(own)) < len(own):
        own = [f"#{o} {name:.{_LONGEST_NAME}}" for o, name in enumerate(own)]
    states: list[Hashable] = []
    names = []
    for s, o in enumerate(seen.shown.tolist()):
        hidden = {key: values[s] for key, values in seen.hidden.items()}
        parts = (*map(rows[o].get, rows[0]), *hidden.values())
        states.append(parts if parts[1:] else parts[0])
        more = [f"{key}={value}" for key, value in hidden.items() if value is not None]
        names.append(", ".join([own[o], *more, *["truncated"] * int(seen.truncates[s])]))
    actions = tuple(map(seen.actions.element, range(mdp.n_actions)))
    return dataclasses.replace(
        mdp,
        observation=seen,
        is_observed=True,
        own_values=(tuple(states), actions),
        state_names=names,
        action_names=seen.action_names or [*map(_name, actions)],
        state_parts=(*rows[0], *seen.hidden),
    )


def decoded(mdp: MDP, decode: Decoder, action_names: Sequence[str]) -> MDP:
    """With names for an environment's numbers, which its policies still take and give."""
    if seen := observed_in(mdp):
        return labelled(mdp, dataclasses.replace(seen, decode=decode, action_names=action_names))
    rows = [*map(decode, range(mdp.n_states))]
    return dataclasses.replace(
        mdp,
        is_observed=True,
        own_values=([tuple(row.values()) for row in rows], action_names or range(mdp.n_actions)),
        state_names=[*map(_name, rows)],
        action_names=action_names or None,
        state_parts=(*rows[0],),
    )


def as_shown(mdp: MDP) -> tuple[MDP, Ints]:
    """For display: the model with one state for each observation, and which state that is.

    Where `hidden_in(mdp)`, the moves and the values of such a state hold for it alone.
    """
    if not (seen := observed_in(mdp)) or len(seen.observations) == mdp.n_states:
        return mdp, np.arange(mdp.n_states)
    order = np.lexsort((~mdp.is_live, seen.shown))
    kept = order[np.diff(seen.shown[order], prepend=-1) > 0]
    merged = renumbered(mdp, seen.shown, kept, n := len(kept))
    masks = None if mdp.action_masks is None else mdp.action_masks[kept]
    merged = dataclasses.replace(
        merged, action_masks=masks, criterion=mdp.criterion, horizon=mdp.horizon
    )
    plain = dataclasses.replace(seen, shown=np.arange(n), truncates=np.zeros(n, bool), hidden={})
    return labelled(merged, plain), kept


def simplest(mdp: MDP) -> MDP:
    """Numbered by the observations themselves, as a table `P` is, where those serve as states."""
    if not (seen := observed_in(mdp)) or seen.hidden or seen.truncates.any():
        return mdp
    space, spaces = seen.space, (seen.space, seen.action_space)
    if not all(isinstance(each, gym.spaces.Discrete) and not each.start for each in spaces):
        return mdp
    n_states = int(space.n)  # type: ignore[attr-defined]
    if n_states > 1000 + 10 * mdp.n_states or not all(map(space.contains, seen.observations)):
        return mdp
    number = np.array([*map(int, seen.observations)])[seen.shown]
    found = renumbered(mdp, number, np.arange(mdp.n_states), n_states)
    if mdp.action_masks is None:
        return found
    masks = np.ones(found.legal.shape, np.bool_)
    masks[number] = mdp.action_masks
    return dataclasses.replace(found, action_masks=masks)
