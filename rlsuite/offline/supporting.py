"""Works out from a log which actions an agent may prefer in each state."""

import dataclasses
from typing import Any

import numpy as np

from rlsuite.agents.learner import Learner
from rlsuite.agents.tabular.latent_model import LatentModel
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Bools, Floats, Ints, distinct
from rlsuite.offline import coverage, pessimism
from rlsuite.offline.datasets.dataset import Dataset
from rlsuite.origin import spaces_of
from rlsuite.policies import support
from rlsuite.policies.support import Support, most_trusted
from rlsuite.protocols import takes
from rlsuite.spaces.coordinates import Coordinates

_TRIES_ALONE, _TRIES_BESIDE_A_MODEL = 10, 5


def supported(
    agent: Any,
    data: Dataset,
    seen: Coordinates,
    actions: np.ndarray,
    caution: float,
    rng: np.random.Generator,
) -> tuple[Support, Dataset, Bools | None]:
    """The support, the steps to show the agent, and the masks that keep its backups within it."""
    if caution and never_succeeds(data):
        # A policy would be all guesses where the log is thin, and one wrong guess can cost all.
        raise data.source.error(
            f"every reward is {data.reward[0]:g}, so nothing shows any policy to be as good as "
            "the one that made the log; keep that one and log more episodes, or fit anyway with "
            "--caution 0"
        )
    cells, histories = None, isinstance(agent, Learner) and agent.encoder.remembers
    if isinstance(agent, TabularAgent) and not support.has_own_predict(agent):
        cell, n_cells = rows_in_tables(agent, data, seen, actions), agent.n_states
    else:
        cells = coverage.cells_for(data.parts["obs"], seen, rng)
        cell, n_cells = cells.of(data.observations), cells.n
    before, after = np.split(cell, 2)
    if actions.ndim == 2:
        trust = np.zeros((n_cells, actions.shape[1]), np.int8)
        return Support(trust, cells, 0, _limits(actions, before, n_cells)), data, None
    is_own = isinstance(agent, Learner)
    n_actions = agent.action_encoder.n if is_own else int(Coordinates(spaces_of(agent)[1]).count)
    counts = coverage.counts_of(before, actions, n_cells, n_actions)
    # A state that was never acted in is worth 0 to an agent, which would be a prize among costs.
    is_lure = (counts.sum(axis=1) == 0)[after] & ~data.terminated & (data.reward <= 0)
    if not histories and is_lure.any() and data.reward.mean() < 0:
        stays = np.where(is_lure[:, None], data.parts["obs"], data.parts["next_obs"])
        data = dataclasses.replace(data, parts=data.parts | {"next_obs": stays})
        after = np.where(is_lure, before, after)
    # A model of clusters, or of observations that hide the state, is too rough to compare actions.
    is_rough = (cells and cells.spread is not None) or isinstance(agent, LatentModel)
    enough = _TRIES_ALONE if is_rough else _TRIES_BESIDE_A_MODEL
    is_supported = coverage.often_tried(counts, enough if caution else 1)
    if caution and not is_rough:
        steps = before, actions, data.reward, after, data.terminated
        is_supported &= pessimism.no_worse(counts, *steps, getattr(agent, "gamma", 0.99), caution)
    is_line = not histories and seen.size == 1 and 0 <= n_cells - seen.count <= 1
    trust = coverage.trust_in(counts, is_supported, is_line and not data.states)
    if (legal := data.parts.get("nextmask")) is None:
        masks = most_trusted(np.ones(trust.shape, np.bool_), trust)[after]
    else:
        masks = most_trusted(legal, trust[after])
    is_told = "nextmask" in data.parts or takes(agent.observe, "next_mask")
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


def rows_in_tables(agent: TabularAgent, data: Dataset, seen: Coordinates, actions: Ints) -> Ints:
    """Those of each step's start, and then of each one's end. Tables that grow are given them."""
    firsts, which = distinct(data.observations)
    elements = [seen.element(point) for point in data.observations[firsts]]
    return agent.encoder.enter_log(elements, which, actions, data.beginnings, agent)
