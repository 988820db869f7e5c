"""Reads a .npz file: dense transitions and rewards, or the sparse table that a run keeps."""

import io
import logging
import re
import zipfile
from collections.abc import Callable
from typing import Any, ClassVar, Literal

import numpy as np
import psutil

from rlsuite.envs.files import blaming, kept
from rlsuite.envs.world import TableWorld
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.io.source import Source
from rlsuite.models.mdp import MDP
from rlsuite.models.validation import SUM_TOLERANCE, check_gamma

MAX_UNPACKED_MB = 1000
_NAMES = {"p": "P", "r": "R", "gamma": "gamma", "start": "start"}
_DISCOUNTS = ("gamma", "beta", "discount", "discount_factor")
# Words in an array's name, for when its shape is not enough.
_WORDS = {
    "transitions": r"[ptq]|tx|trans[a-z]*",
    "rewards": r"r|rew[a-z]*|payoffs?",
    "start": r"start[a-z]*|init[a-z]*|isd|(?:d|p|s|mu|rho)_?0",
    "other": r"[cv]|costs?|loss(?:es)?|penalt[a-z]*|values?|pi|policy|term[a-z]*|dones?|goals?",
}
_Named = dict[str, np.ndarray]
_Test = Callable[[np.ndarray], bool]


def read(source: Source) -> type[TableWorld]:
    arrays = _arrays(source)
    discount = next((name for name in _DISCOUNTS if name in arrays), None)
    with blaming(source):
        if arrays.keys() >= {"about", "next_state"}:
            return kept.model_in(source.name, arrays).world()
        own_gamma = check_gamma(arrays.pop(discount).squeeze().tolist()) if discount else 0.99

    class Arrays(TableWorld):
        defaults: ClassVar = {"gamma": own_gamma}

        transitions: str | None = None
        """the name of the array of transition probabilities"""
        rewards: str | None = None
        """the name of the array of rewards"""
        start: str | None = None
        """the name of the array of start probabilities"""
        axes: Literal["action-first", "state-first"] | None = None
        """(A, S, S) or (S, A, S), where there are as many actions as states"""

        def model(self) -> MDP:
            with blaming(source):
                return _model(source, arrays, self.model_dump(include={*_WORDS}), self.axes)

    return Arrays


def _model(source: Source, arrays: _Named, asked: dict[str, str | None], axes: str | None) -> MDP:
    roles = _ArrayFinder(arrays, asked)
    cubes = [x.shape for x in arrays.values() if x.ndim == 3 and x.shape[2] in x.shape[:2]]
    # An illegal action's row may be empty.
    P = roles.take("transitions", "P", cubes, lambda x: _sums_to(x, 0, 1))
    if P.shape not in cubes:
        raise RlsuiteError(f"P has shape {P.shape}; it must be (A, S, S) or (S, A, S)")
    S = P.shape[2]
    A = P.shape[0] if P.shape[1] == S else P.shape[1]
    R = roles.take("rewards", "R", [(S,), (S, A), P.shape], lambda x: not _sums_to(x, 1))
    start = roles.take("start", "start", [(S,), ()], lambda x: x.ndim == 1 and _sums_to(x, 1))
    if P.shape == (S, S, S) and _is_state_first(P, R, axes, roles.taken["transitions"]):
        P, R = P.swapaxes(0, 1), R.swapaxes(0, 1) if R.ndim == 3 else R
    mdp = MDP.from_arrays(P, R, start=start)
    if not _NAMES.keys() >= {name.lower() for name in roles.taken.values()}:
        found = ", ".join(f"{role}={name}" for role, name in roles.taken.items())
        logging.getLogger("rlsuite").info("%s is read with %s.", source.name, found)
    if roles.left:
        ignored = ", ".join(map(repr, roles.left))
        source.warn(f"{ignored} {'are' if len(roles.left) > 1 else 'is'} ignored")
    return mdp


class _ArrayFinder:
    """Finds the array for each role: the one that is asked for, or named so, or shaped so."""

    def __init__(self, arrays: _Named, asked: dict[str, str | None]) -> None:
        self.left, self._asked = dict(arrays), asked
        self.taken: dict[str, str] = {}
        self._has_own_names = arrays.keys() >= {"P", "R"}

    def take(self, role: str, usual: str, shapes: list[tuple], is_like: _Test) -> Any:
        name = self._asked[role] or (
            usual if usual in self.left else self._only(role, usual, shapes, is_like)
        )
        if name is None:
            return None
        if (name := _NAMES.get(name.lower(), name)) not in self.left:
            raise unknown(f"array for {role}", name, self.left)
        self.taken[role], array = name, self.left.pop(name)
        if array.dtype.kind not in "biuf":
            raise RlsuiteError(f"{name} holds {array.dtype}; it must hold real numbers")
        return array

    def _only(self, role: str, usual: str, shapes: list[tuple], is_like: _Test) -> str | None:
        fitting = [k for k, x in self.left.items() if x.dtype.kind in "iuf" and x.shape in shapes]
        named = [name for name in fitting if _is_named(name, role)]
        # A name that suggests another role, such as a cost, is never taken on its shape alone.
        unnamed = [name for name in fitting if not any(_is_named(name, each) for each in _WORDS)]
        found = named or [k for k in unnamed if is_like(self.left[k]) and not self._has_own_names]
        if len(found) == 1 or (not found and role == "start"):
            return next(iter(found), None)
        if found:
            cause = f"the {role} could be {' or '.join(found)}"
        else:
            others = ", ".join(f"{name} {x.shape}" for name, x in self.left.items())
            cause = f"there is no array {usual}, and none like it among: {others or 'no others'}"
        raise RlsuiteError(
            f"{cause}; name the one with --env-set {role}=NAME, or save it as {usual}"
        )


def _is_named(name: str, role: str) -> bool:
    words = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return bool(re.search(f"(?<![a-z0-9])(?:{_WORDS[role]})(?![a-z0-9])", words))


def _sums_to(array: np.ndarray, *totals: int) -> bool:
    off = np.abs(array.sum(axis=-1, keepdims=True, dtype=np.float64) - totals).min(axis=-1)
    return bool(array.any() and (array >= 0).all() and (off <= SUM_TOLERANCE).all())


def _is_state_first(P: np.ndarray, R: np.ndarray, axes: str | None, name: str) -> bool:
    """The toolbox's name and QuantEcon's each come with an order."""
    if axes or name in ("P", "Q"):
        return axes == "state-first" or (not axes and name == "Q")
    if all((x == x.swapaxes(0, 1)).all() for x in (P, R) if x.ndim == 3):
        return False
    raise RlsuiteError(
        f"{name} could be (A, S, S) or (S, A, S); "
        "say which with --env-set axes=action-first or axes=state-first"
    )


def _arrays(source: Source) -> _Named:
    arrays = {}
    advice = "save dense arrays of numbers with np.savez(path, P=P, R=R)"
    limit = MAX_UNPACKED_MB, "list its outcomes in a .csv"
    with source.decoding(advice):
        if "about.npy" in zipfile.ZipFile(io.BytesIO(source.content)).namelist():
            limit = psutil.virtual_memory().total // 10**6, "open it on a machine with more memory"
    with source.unpacking(*limit, advice) as archive:
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            with archive.open(member) as file:
                array = np.lib.format.read_array(file, allow_pickle=False)
            arrays[_NAMES.get(name.lower(), name)] = array
    return arrays
