"""From the states that a search met to a model in the environment's own terms."""

import dataclasses
from collections.abc import Hashable, Sequence

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Ints
from rlsuite.envs.deriving.search import EnvSearch
from rlsuite.envs.deriving.stepping import TERMINATED, TRUNCATED, State
from rlsuite.models import labels
from rlsuite.models.bisimulation import bisimilar, renumbered
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import Observed, labelled, ordered


def model_of(search: EnvSearch, env: gym.Env) -> tuple[MDP, dict[int, str]]:
    """With states that no agent could tell apart made one. Also how each failed state failed."""
    simulator, raw = search.simulator, search.model(0.99)
    states: list[State] = [simulator.states[i] for i in raw.states]
    used = sorted({state.view for state in states if not isinstance(state.end, str)})
    observations, places = ordered([simulator.views[view].obs for view in used])
    place_of = dict(zip(used, places, strict=True))
    shown = np.array([place_of.get(state.view, 0) for state in states])
    masks = {
        view: simulator.action_numbers.flags(mask)
        for view in used
        if (mask := simulator.views[view].mask) is not None
    }
    anything = np.ones(raw.n_actions, np.bool_)
    allowed = np.array([masks.get(state.view, anything) for state in states])
    looks = zip(shown.tolist(), map(bytes, allowed), (state.end for state in states), strict=True)
    block = bisimilar(raw, np.array(_numbered([*looks])))
    _check_starts(search, raw, block)
    # States that behave alike are made one, whatever `info` says of them.
    alike = np.unique(block, return_index=True)[1][block]
    metrics = {
        name: amounts
        for name, amounts in raw.metrics.items()
        if name not in simulator.rejected and np.allclose(amounts, amounts[alike], 1e-11, 1e-9)
    }
    raw = dataclasses.replace(raw, metrics=metrics)

    # A state of its own is needed for an ending only where no other looks like it.
    live = {shown[s]: block[s] for s in range(len(states))[::-1] if not states[s].end}
    for s, state in enumerate(states):
        if state.end is TERMINATED:
            block[s] = live.get(shown[s], block[s])
    is_end = np.array([bool(state.end) for state in states])
    met = np.array(search.states).argsort()  # breadth first, whatever the rehearsal met
    order = np.lexsort((met, is_end))
    kept = order[np.unique(block[order], return_index=True)[1]]
    kept = kept[np.lexsort((met[kept], is_end[kept], shown[kept]))]
    number = np.zeros(block.max() + 1, np.int64)
    number[block[kept]] = np.arange(len(kept))
    mdp = renumbered(raw, number[block], kept, len(kept))

    states = [states[s] for s in kept]
    fields = [slot.field.rpartition(".")[2] for slot in simulator.reader.slots]
    hidden = _hidden(states, shown[kept], fields)
    truncates = np.array([state.end is TRUNCATED for state in states])
    spaces = env.observation_space, env.action_space
    seen = Observed(*spaces, observations, shown[kept], truncates, hidden)
    mdp = dataclasses.replace(mdp, action_masks=allowed[kept] if masks else None)
    failures = {s: state.end for s, state in enumerate(states) if isinstance(state.end, str)}
    return labelled(mdp, seen), failures


def _numbered(values: Sequence[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(value, len(numbers)) for value in values]


def _check_starts(search: EnvSearch, raw: MDP, block: Ints) -> None:
    first, place = np.bincount(block, raw.start), labels.numbers_of(raw.states)
    for starts in search.other_starts:
        blocks = block[[place[s] for s in starts]]
        if not np.allclose(np.bincount(blocks, [*starts.values()], len(first)), first, 0, 1e-10):
            raise search.carried_over()


def _hidden(states: list[State], shown: Ints, fields: list[str]) -> dict[str, list[object]]:
    """As few attributes as tell apart the states that look alike, and their values."""
    live = [
        (o, state.key) for o, state in zip(shown.tolist(), states, strict=True) if not state.end
    ]
    if len({o for o, _ in live}) == len(live):
        return {}
    places = list(range(len(fields)))
    for place in places.copy():
        rest = [i for i in places if i != place]
        if len({(o, *(key[i] for i in rest)) for o, key in live}) == len(live):
            places = rest
    found = {}
    for i in places:
        values = [state.key[i] if state.key else None for state in states]
        is_simple = all(isinstance(x, int | float | str | np.generic | None) for x in values)
        found[fields[i]] = [*map(labels.plain, values)] if is_simple else [*_numbered(values)]
    return found
