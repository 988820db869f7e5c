"""Arithmetic on `LANES` float32 numbers at once, for rules.

Compiled, these are vector instructions, and `+`, `-`, `*` and `/` work on what they give. A
plain number stands for itself in every lane. They check no index, so their caller must.
"""

import numpy as np
from llvmlite import binding

# As many as let four sums stay in the processor's registers.
LANES = 64 if binding.get_host_cpu_features().get("avx512f") else 16
SIDE = 4
Lanes = np.ndarray | np.float32 | float


def zeros(size: int) -> np.ndarray:
    """A float32 array that starts where a cache line does, so that no vector straddles two."""
    room = np.zeros(size + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:size]


def load(array: np.ndarray, at: int, n: int) -> Lanes:
    """`array[at : at + n]`, cut or filled with zeros to `LANES`."""
    lanes, part = np.zeros(LANES, np.float32), array[at : at + max(min(n, LANES), 0)]
    lanes[: len(part)] = part
    return lanes


def flip(out: np.ndarray, out_at: int, out_step: int, a: np.ndarray, at: int, step: int) -> None:
    """Write the transpose of a `SIDE` × `SIDE` block. A step leads to a block's next row."""
    for i in range(SIDE):
        out[out_at + i * out_step :][:SIDE] = a[at + i :: step][:SIDE]


def store(array: np.ndarray, at: int, n: int, lanes: Lanes) -> None:
    """Write the first `n` lanes, or all of them if `n` is more."""
    part = np.broadcast_to(lanes, LANES)[: max(n, 0)]
    array[at : at + len(part)] = part


def prefetch(array: np.ndarray, row: int) -> None:
    """Say that a row of any array will soon be read."""


def spread(array: np.ndarray, at: int) -> Lanes:
    """`array[at]` in every lane."""
    return np.full(LANES, array[at])


def multiply_add(x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    return np.float32(x) * np.float32(y) + np.float32(z)


def total(x: Lanes) -> np.float32:
    return np.sum(x)


def square_root(x: Lanes) -> Lanes:
    return np.sqrt(x)


def where_above(x: Lanes, limit: Lanes, above: Lanes, otherwise: Lanes) -> Lanes:
    return np.where(x > limit, np.float32(above), np.float32(otherwise))
