"""Brings an agent's saved state and settings up to today's format.

To add, rename or reshape an attribute of a built-in agent, append a migration to `_MIGRATIONS`,
and store a sample of the new format in tests/release.
"""

import re
from typing import Any

import numpy as np

from rlsuite.agents.registry import AGENTS, built_in, renamed_settings
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, is_ours

State = dict[str, Any]
KEY = "_format"  # format 1 has none
UNSTATED = 0  # the format of a settings file that was written by hand
_SCHEDULES = {"alpha", "beta", "critic_alpha", "epsilon", "temperature"}


def _from_1(agent: Any, state: State) -> None:
    """Agents on features joined the tabular agents' life cycle, and became rules."""
    bases = _bases(agent)
    if "ApproximateAgent" not in bases:
        return
    point, mask = state["here"], state["legal"]
    is_open = not np.isnan(point[0])
    state["here"] = 0 if is_open else -1
    x, state["legal"] = np.zeros((3, len(point))), np.ones((4, len(mask)), np.bool_)
    x[0], state["legal"][0], state["points"] = np.nan_to_num(point), mask, {"x": x}

    if "LinearControl" in bases:
        state |= state.pop("q")
    if "LinearTD" in bases:
        u = state.pop("u")
        state |= u | {"w": u["w"][0]}
    if "TracingAgent" in bases:
        state["e"] = {"values": state["e"].ravel()}
    if "LinearSarsa" in bases:
        state["last_phi"] = _sparse(state["last_phi"], agent.features.width)
    if "FittedQ" in bases:
        state["models"] = [dict(state.pop(f"model{a}")) for a in range(state["n_actions"])]
        for model in state["models"]:
            if "network" in model:
                _in_single_precision(model, "network", "adam")
    if "DQN" in bases:
        _in_single_precision(state, "network", "adam")
        _in_single_precision(state, "target")
    if "GradientAgent" in bases:
        _in_single_precision(state, "policy", "adam", "uphill")
        _in_single_precision(state, "critic", "critic_adam", "critic_uphill")
        state["optimizer"], state["critic_optimizer"] = state.pop("adam"), state.pop("critic_adam")
    if "EvolutionStrategy" in bases:
        state["epsilons"] = {"noise": _reordered(state.pop("noise"), state["policy"]["sizes"])}
        _in_single_precision(state, "policy", "adam")
        _in_single_precision(state, "variant")
        state["optimizer"] = state.pop("adam")
    for old, new in ("memory", "buffer"), ("imagination", "dynamics"):
        if old in state:
            state[new] = state.pop(old)
    for name in state.keys() & {"buffer", "episode", "recent"}:
        state[name] = _linked(state[name], dict(agent.fields())[name].capacity, is_open)


def _sparse(phi: np.ndarray, width: int) -> State:
    """Sparse features are counts, of how many tilings chose each."""
    if width == len(phi):
        return {"indices": np.arange(width)[None], "values": phi[None]}
    indices = np.repeat(np.arange(len(phi)), phi.astype(np.int64))
    return {
        "indices": np.resize(indices, (1, width)),
        "values": np.full((1, width), phi.any() * 1.0),
    }


def _in_single_precision(state: State, network: str, adam: str = "", gradient: str = "") -> None:
    """Converts a network, with what has an entry for each weight. Adam used to go downhill."""

    def converted(array: np.ndarray) -> np.ndarray:
        return _reordered(array, state[network]["sizes"]).astype(np.float32)

    state[network] = state[network] | {"weights": converted(state[network]["weights"])}
    if adam:
        old = state[adam]
        state[adam] = old | {"mean": converted(-old["mean"]), "square": converted(old["square"])}
    if gradient:
        state[gradient] = converted(state[gradient])


def _reordered(weights: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The matrix that follows the hidden layers is now stored transposed."""
    order, (m, n) = np.arange(weights.shape[-1]), sizes[-2:]
    if len(sizes) > 2:
        order[-n - m * n : -n] = order[-n - m * n : -n].reshape(m, n).T.flatten()
    return np.ascontiguousarray(weights[..., order])


def _linked(buffer: State, capacity: int, is_open: bool) -> State:
    """Format 1 took an episode to go on wherever a step starts at the last one's end."""
    following, added = np.zeros(len(buffer["reward"]), np.int64), buffer["added"]
    if size := min(added, capacity):
        later = np.roll(np.arange(size), -1)
        jumps = (buffer["x_next"][:size] != buffer["x"][later]).any(axis=1)
        following[:size] = np.where(jumps | buffer["terminated"][:size], -1, later)
        following[(added - 1) % size] = -1
    return buffer | {"following": following, "previous": added - 1 if is_open else -1}


def _from_2(agent: Any, state: State) -> None:
    """Encoders took over what stands for observations, and attributes took the field's names."""
    bases = _bases(agent)
    if "ApproximateAgent" in bases:
        state["encoder"] = {name: state.pop(name) for name in ("features", "points")}
    if "TabularAgent" in bases:
        latest = {"cells": state.pop("cells")} if agent.discretize else {}
        encoder = state.pop("met") if agent.encoder.grows else latest
        state["encoder"] = encoder | {"latest": latest} if agent.encoder.remembers else encoder
    if "ModelLearner" in bases and "learned" in state:  # a given model is in the settings
        state["learned"] = renamed(state["learned"], {"memory": "window"})
    if "BeliefAgent" in bases:
        names = {name: name.replace("chance", "prob") for name in state["plan"]["model"]}
        state["plan"] = state["plan"] | {"model": renamed(state["plan"]["model"], names)}
    if "GradientAgent" in bases:
        state["gradient"] = state.pop("uphill")
        state["critic_gradient"] = state.pop("critic_uphill")
    if "PrioritizedSweeping" in bases:
        state["r_plus"] = state.pop("last_hope")
    if bases & {"MonteCarloControl", "DirectUtilityEstimation"} and "sampling" in state:
        old = state.pop("sampling")
        state["weighted"] = old["is_weighted"]
        state["total_rho"] = old["total"].reshape(state["n_returns"].shape)
    if "EvolutionStrategy" in bases:
        state["perturbed"] = state.pop("variant")
    if "ExploringQLearning" in bases:
        state |= {"q_plus": agent.variant.q_plus, "propagates": False}
    if "PassiveAgent" in bases:
        state.setdefault("b", state["pi"])
    if "Learner" in bases:
        owned = state.keys() & dict(agent.variant.fields())
        state["variant"] = {name: state.pop(name) for name in owned}


def _bases(agent: object) -> set[str]:
    return {cls.__name__ for cls in type(agent).__mro__ if is_ours(cls)}


def renamed(table: State, names: dict[str, str]) -> State:
    return {names.get(key, key): value for key, value in table.items()}


def renamed_in_file(agent: object, settings: State, format: int) -> dict[str, str]:
    """Today's names for an agent's settings in a config, an experiment or a study."""
    if format > 1 or agent not in AGENTS or not settings.keys() & {"memory", "history"}:
        return {}
    names = renamed_settings(built_in(str(agent)))
    if format == UNSTATED and len(names) > 1 and "history" not in settings:
        raise RlsuiteError(
            f"memory has meant two things for {agent}; for the outcomes that its model keeps, "
            f"write {names['memory']}; for a history of observations, put format = 2 at the top"
        )
    return names


def settings_in_file(agent: object, settings: State, format: int) -> State:
    """Those settings, as they are written today."""
    if format > 1 or agent not in AGENTS:
        return settings
    return renamed(_with_step(settings), renamed_in_file(agent, settings, format))


def settings_in_checkpoint(cls: type, settings: State, format: int) -> State:
    if format > 2 or not issubclass(cls, Struct):
        return settings
    return renamed(_with_step(settings), renamed_settings(cls)) | as_it_ran(cls.__name__)


def as_it_ran(agent: object) -> State:
    """The settings that a stored run or checkpoint lacks, and whose defaults would change it."""
    return {"propagate": False} if agent in ("q-explore", "ExploringQLearning") else {}


def _with_step(settings: State) -> State:
    """A schedule's `step` was also spelled `t`."""
    formulas = [key for key in settings.keys() & _SCHEDULES if isinstance(settings[key], str)]
    return settings | {key: re.sub(r"\bt\b", "step", settings[key]) for key in formulas}


_MIGRATIONS = [_from_1, _from_2]
FORMAT = len(_MIGRATIONS) + 1


def upgraded(agent: object, saved: State) -> State:
    state = dict(saved)
    if (found := state.pop(KEY, 1)) > FORMAT:
        raise RlsuiteError(f"this state has format {found}, newer than {FORMAT}; upgrade rlsuite")
    for migrate in _MIGRATIONS[found - 1 :]:
        migrate(agent, state)
    return state
