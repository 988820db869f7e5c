"""Tells whether an environment is the one that a run was trained on."""

import zlib

import gymnasium as gym
import numpy as np

from rlsuite.envs.description import describe
from rlsuite.envs.reachability import as_stated
from rlsuite.models.mdp import MDP


def fingerprint(env: gym.Env) -> dict[str, int]:
    """Checksums of its `moves` and its `rewards`, or nothing if it has no one model."""
    if describe(env).why_no_model or describe(env).changes:
        return {}
    mdp = as_stated(MDP.from_env(env))
    moves = mdp.offsets, mdp.next_state, mdp.probability, mdp.terminated
    return {"moves": _checksum(*moves), "rewards": _checksum(mdp.reward)}


def _checksum(*columns: np.ndarray) -> int:
    total = 0
    for column in columns:
        # Single precision, so that another way of rounding a third makes no difference.
        with np.errstate(over="ignore"):
            total = zlib.crc32(column.astype("<f4").data, total)
    return total
