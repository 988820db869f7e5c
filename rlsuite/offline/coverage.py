"""Which actions a log has tried where, and which of them a policy may rely on."""

import dataclasses
from typing import Any

import numpy as np

from rlsuite.agents.learner import Learner
from rlsuite.agents.tabular.latent_model import LatentModel
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.approx.clustering import hiding_points, kmeans
from rlsuite.approx.features import MAX_FEATURES
from rlsuite.arrays import Bools, Floats, Ints, check_table_size, distinct
from rlsuite.offline import pessimism
from rlsuite.offline.datasets.dataset import Dataset
from rlsuite.offline.datasets.matching import coordinates
from rlsuite.origin import spaces_of
from rlsuite.planning.estimate import Coverage
from rlsuite.policies import support
from rlsuite.policies.support import SUPPORTED, TRIED, Partition, Support, most_trusted
from rlsuite.protocols import own_gamma, takes
from rlsuite.spaces.coordinates import Coordinates

_BY_CHANCE = 3.0  # standard deviations
_TRIES_ALONE, _TRIES_BESIDE_A_MODEL = 10, 5
_STEPS_A_CELL, _MOST_CELLS, _SAMPLE_A_CELL = 50, 200, 50


def is_finite(seen: Coordinates) -> bool:
    return seen.count <= MAX_FEATURES or (seen.whole and seen.size == 1)


def cells_for(x: Floats, seen: Coordinates, rng: np.random.Generator) -> Partition:
    """The states or, where they are not finite, clusters of them."""
    if seen.size == 1 and seen.count <= MAX_FEATURES:
        return Partition(np.arange(seen.low[0], seen.high[0] + 1)[:, None])
    if is_finite(seen):
        return Partition(x[distinct(x)[0]])
    k = int(np.clip(len(x) // _STEPS_A_CELL, 1, _MOST_CELLS))
    spread = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1.0)
    sample = rng.choice(x, min(len(x), _SAMPLE_A_CELL * k), replace=False)
    middle = sample.mean(axis=0)
    sample = (sample - middle) / spread
    centres = hiding_points(kmeans(sample, k, rng, restarts=1).centres, sample)
    return Partition(centres * spread + middle, spread)


def supported(
    agent: Any, data: Dataset, actions: np.ndarray, caution: float, rng: np.random.Generator
) -> tuple[Support, Dataset, Bools | None]:
    """The support, the steps to show the agent, and the masks that keep its backups within it."""
    if caution and never_succeeds(data):
        # A policy would be all guesses where the log is thin, and one wrong guess can cost all.
        raise data.source.error(
            f"every reward is {data.reward[0]:g}, so nothing shows any policy to be as good as "
            "the one that made the log; keep that one and log more episodes, or fit anyway with "
            "--caution 0 (in Python, caution=0)"
        )
    seen, taken = coordinates(spaces_of(agent))
    cells, histories = None, isinstance(agent, Learner) and agent.encoder.remembers
    if isinstance(agent, TabularAgent) and not support.has_own_predict(agent):
        cell, n_cells = rows_in_tables(agent, data, actions), agent.n_states
    else:
        cells = cells_for(data.parts["obs"], seen, rng)
        cell, n_cells = cells.of(data.observations), cells.n
    before, after = np.split(cell, 2)
    if actions.ndim == 2:
        trust = np.zeros((n_cells, actions.shape[1]), np.int8)
        return Support(trust, cells, 0, _limits(actions, before, n_cells)), data, None
    n_actions = agent.action_encoder.n if isinstance(agent, Learner) else int(taken.count)
    check_table_size(n_cells, n_actions)
    counts = np.bincount(before * n_actions + actions, minlength=n_cells * n_actions)
    counts = counts.reshape(n_cells, n_actions)
    # A state that was never acted in is worth 0 to an agent, which would be a prize among costs.
    is_lure = (counts.sum(axis=1) == 0)[after] & ~data.terminated & (data.reward <= 0)
    if not histories and is_lure.any() and data.reward.mean() < 0:
        stays = np.where(is_lure[:, None], data.parts["obs"], data.parts["next_obs"])
        data = dataclasses.replace(data, parts=data.parts | {"next_obs": stays})
        after = np.where(is_lure, before, after)
    # A model of clusters, or of observations that hide the state, is too rough to compare actions.
    is_rough = (cells and cells.spread is not None) or isinstance(agent, LatentModel)
    enough = _TRIES_ALONE if is_rough else _TRIES_BESIDE_A_MODEL
    is_supported = _often_tried(counts, enough if caution else 1)
    if caution and not is_rough:
        steps = before, actions, data.reward, after, data.terminated
        gamma = 0.99 if (own := own_gamma(agent)) is None else own
        is_supported &= pessimism.no_worse(counts, *steps, gamma, caution)
    is_line = not histories and seen.size == 1 and 0 <= n_cells - seen.count <= 1
    trust = _trust_in(counts, is_supported, is_line and not data.states)
    legal = data.parts.get("nextmask")
    masks = most_trusted(True, trust)[after] if legal is None else most_trusted(legal, trust[after])
    is_told = legal is not None or takes(agent.observe, "next_mask")
    return Support(trust, cells, 0), data, masks if is_told else None


def never_succeeds(data: Dataset) -> bool:
    """Whether its choices never earn anything, and never lower or end a cost."""
    reward, has_choices = data.reward, np.ptp(data.parts["action"], axis=0).any()
    only_costs = reward[0] < 0 and not data.terminated.any()
    return bool(has_choices and not np.ptp(reward) and (reward[0] == 0 or only_costs))


def _limits(actions: Floats, cell: Ints, n_cells: int) -> Floats:
    low, high = (np.full((n_cells, actions.shape[1]), end) for end in (np.inf, -np.inf))
    np.minimum.at(low, cell, actions)
    np.maximum.at(high, cell, actions)
    is_empty = low > high
    low, high = np.where(is_empty, low.min(axis=0), low), np.where(is_empty, high.max(axis=0), high)
    return np.stack([low, high], axis=1)


def rows_in_tables(agent: TabularAgent, data: Dataset, actions: Ints) -> Ints:
    """Those of each step's start, and then of each one's end. Tables that grow are given them."""
    firsts, which = distinct(data.observations)
    elements = [*map(Coordinates(agent.observation_space).element, data.observations[firsts])]
    return agent.encoder.enter_log(elements, which, actions, data.beginnings, agent)


def _often_tried(counts: Ints, enough: int) -> Bools:
    """An action needs enough tries, as in SPIBB (Laroche et al. 2019), unless chance alone could
    have left it behind the commonest.
    """
    most = counts.max(axis=1, keepdims=True)
    may_be_usual = most - counts <= _BY_CHANCE * np.sqrt(most + counts)
    return (counts >= enough) | (may_be_usual & (counts > 0))


def _trust_in(counts: Ints, is_supported: Bools, are_in_order: bool) -> np.ndarray:
    """Where the log has never acted, the usual action of the nearest state is all there is to go
    by or, if the states have no order, that of the whole log.
    """
    is_visited: Bools = counts.any(axis=1)
    like = counts.sum(axis=0, keepdims=True)
    if are_in_order:
        visited = np.flatnonzero(is_visited)
        halfway = (visited[1:] + visited[:-1]) / 2
        like = counts[visited[halfway.searchsorted(np.arange(len(counts)))]]
    elsewhere = np.where(
        like == like.max(axis=1, keepdims=True), SUPPORTED, TRIED * counts.any(axis=0)
    )
    trust = np.where(is_supported, SUPPORTED, TRIED * (counts > 0))
    return np.where(is_visited[:, None], trust, elsewhere).astype(np.int8)


def coverage_of(data: Dataset, seen: Coordinates, taken: Coordinates) -> Coverage | None:
    """None for continuous actions. Continuous observations are counted in clusters."""
    if not taken.whole:
        return None
    x = data.parts["obs"]
    cells = cells_for(x, seen, np.random.default_rng(0))
    cell = cells.of(x)
    counts = np.bincount(distinct(np.column_stack([cell, data.parts["action"]]))[1])
    visited = len(np.unique(cell))
    states = int(seen.count) if is_finite(seen) else visited
    pairs = visited * int(taken.count)
    return Coverage(len(data), states, visited, pairs, len(counts), int((counts >= 10).sum()))
