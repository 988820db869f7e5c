"""Reads a .npz file: the arrays P and R, and optionally gamma and start."""

import numpy as np

from rlsuite.envs.files import outcome_arrays
from rlsuite.envs.world import TableWorld, world_of
from rlsuite.errors import RlsuiteError
from rlsuite.mdp.model import MDP
from rlsuite.reading.source import Source

MAX_UNPACKED_MB = 1000
_NAMES = {"p": "P", "r": "R", "gamma": "gamma", "start": "start"}


def read(source: Source) -> type[TableWorld]:
    arrays = _arrays(source)
    if arrays.keys() >= {"about", "next_state"}:
        try:
            return world_of(*outcome_arrays.model_of(arrays))
        except RlsuiteError as error:
            raise source.error(error) from None
    if "P" not in arrays and "Q" in arrays and arrays["Q"].ndim == 3:
        # QuantEcon's names, which settle the order too.
        arrays["P"] = arrays.pop("Q").transpose(1, 0, 2)
        if "beta" in arrays and "gamma" not in arrays:
            arrays["gamma"] = arrays.pop("beta")
    if missing := [name for name in "PR" if name not in arrays]:
        raise source.error(f"there is no array {missing[0]}; save with np.savez(path, P=P, R=R)")
    for name in sorted(arrays.keys() - _NAMES.values()):
        source.warn(f"the array {name!r} is ignored; only {', '.join(_NAMES.values())} are read")
    for name in arrays.keys() & _NAMES.values():
        if arrays[name].dtype.kind not in "biuf":
            raise source.error(f"{name} holds {arrays[name].dtype}; it must hold real numbers")
    if arrays["P"].ndim != 3 or arrays["P"].shape[2] not in arrays["P"].shape[:2]:
        raise source.error(f"P has shape {arrays['P'].shape}; it must be (A, S, S) or (S, A, S)")
    gamma = arrays["gamma"].squeeze().tolist() if "gamma" in arrays else 0.99
    try:
        mdp = MDP.from_arrays(arrays["P"], arrays["R"], gamma, start=arrays.get("start"))
    except RlsuiteError as error:
        raise source.error(error) from None
    return world_of(mdp)


def _arrays(source: Source) -> dict[str, np.ndarray]:
    arrays = {}
    advice = "save dense arrays of numbers with np.savez(path, P=P, R=R)"
    with source.unpacking(MAX_UNPACKED_MB, "list its outcomes in a .csv", advice) as archive:
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            with archive.open(member) as file:
                array = np.lib.format.read_array(file, allow_pickle=False)
            arrays[_NAMES.get(name.lower(), name)] = array
    return arrays
