"""Points in an observation space, at which to ask an agent that has no model what it would do."""

import math
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.approx.scaler import bounded
from rlsuite.arrays import Floats
from rlsuite.envs.description import SpaceLabels, describe
from rlsuite.errors import RlsuiteError
from rlsuite.plotting.mosaic import Cut, ranges_of, two_axes
from rlsuite.plotting.parts import Part, Points, named
from rlsuite.spaces.coordinates import Coordinates

_MOST_PARTS, _MOST_POINTS = 32, 50_000
_SIDE, _SLICES = 21, 3  # the values tried along an axis, and of another part


class Probe(NamedTuple):
    points: Points
    observations: list[Any]


def probe(agent: Any, env: gym.Env | None, cut: Cut) -> Probe:
    """Every cell of a grid and every element of a small space, or else an even sample."""
    seen = Coordinates(env.observation_space if env else agent.observation_space)
    if seen.size > _MOST_PARTS:
        raise RlsuiteError(
            f"an observation has {seen.size:,} numbers, and a picture takes up to {_MOST_PARTS}"
        )
    known = describe(env).labels if env else SpaceLabels()
    names = named(seen.size, known.parts)
    middles, grid = np.zeros((0, 0)), []
    if isinstance(agent, TabularAgent):
        agent.encoder.check_ready()
        middles = agent.encoder.middles(2000)
        grid = agent.encoder.axes() if agent.n_states <= _MOST_POINTS else []
    if grid:
        parts = [Part(name, axis.tolist(), True) for name, axis in zip(names, grid, strict=True)]
    elif not len(middles) and seen.count <= _MOST_POINTS:
        limits = zip(names, seen.low, seen.high, strict=True)
        parts = [Part(name, list(range(int(low), int(high) + 1))) for name, low, high in limits]
    else:
        low, high = _usual_range(agent, seen, middles)
        for k, span in ranges_of(cut, names).items():
            low[k], high[k] = _numbers(names[k], span)
        axes = two_axes(cut, names, np.where(low < high, 2, 1).tolist(), known.axes)
        slices = _SLICES if (low < high).sum() <= 4 else 1
        parts = [
            _sampled(name, low[k], high[k], _SIDE if k in axes else slices, seen.whole)
            for k, name in enumerate(names)
        ]
    index = np.indices([len(part.values) for part in parts]).reshape(len(parts), -1).T
    at = np.column_stack([np.take(part.values, index[:, k]) for k, part in enumerate(parts)])
    return Probe(Points(parts, index, known.axes), [seen.element(x) for x in at])


def _numbers(name: str, span: tuple[Any, Any]) -> tuple[float, float]:
    if not all(isinstance(end, int | float) and math.isfinite(end) for end in span):
        raise RlsuiteError(f"{name} is a number, so give it one, or a range such as [0, 1]")
    return span


def _usual_range(agent: Any, seen: Coordinates, middles: Floats) -> tuple[Floats, Floats]:
    """That of the agent's clusters, or the space's bounds, or three of its usual deviations."""
    if len(middles) > 1:
        return middles.min(axis=0), middles.max(axis=0)
    scaler = getattr(getattr(agent, "features", None), "scaler", None)
    centre, spread = (scaler.centre, scaler.spread) if scaler else (0.0, 1.0)
    is_bounded = bounded(seen.low, seen.high)
    low, high = (np.clip(centre + k * spread, seen.low, seen.high) for k in (-3, 3))
    return np.where(is_bounded, seen.low, low), np.where(is_bounded, seen.high, high)


def _sampled(name: str, low: float, high: float, count: int, is_whole: bool) -> Part:
    """An axis spans the range. A few slices keep near its middle, where an agent has been most."""
    values = (low + high) / 2 + (high - low) / max(count, 6) * (np.arange(count) - count // 2)
    if is_whole:
        return Part(name, np.unique(values.round().astype(int)).tolist())
    return Part(name, np.unique(values).tolist(), True)
