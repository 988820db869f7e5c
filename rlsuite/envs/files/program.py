"""Runs a .py file, and gives its class, or the world of its `step`, `start` and `actions`."""

import difflib
import sys
import types
from pathlib import Path
from typing import Any

from rlsuite import importing
from rlsuite.envs.files import blaming, check_limit
from rlsuite.envs.files.classes import ClassWorld, class_in, failure
from rlsuite.envs.files.functions import FunctionWorld
from rlsuite.envs.simulated import SimulatedEnv
from rlsuite.io.source import Source

_REQUIRED = {
    "step": "def step(state, action, rng), which returns (next state, reward, terminated)",
    "start": "start = the first state, or a function of rng",
    "actions": "actions = a sequence, or a function of the state",
}
_OPTIONAL = ("gamma", "tail", "max_states", "max_episode_steps")
_SYNONYMS = {"discount": "gamma", "discount_factor": "gamma", "time_limit": "max_episode_steps"}
_MODULE = "_rlsuite_world"
# Running a file again would make a new class, which would be compiled or explored again.
_CLASSES: dict[tuple[Source, Path, str], ClassWorld] = {}


def read(source: Source, wanted: str = "") -> FunctionWorld | ClassWorld:
    if (key := (source, Path(source.name).absolute(), wanted)) in _CLASSES:
        return _CLASSES[key]
    names = _run(source)
    with blaming(source):
        limit = check_limit(names.get("max_episode_steps"))
    is_function = names.keys() >= _REQUIRED.keys() and not wanted
    if not is_function and (cls := class_in(source.name, names, wanted)):
        is_simulated = isinstance(cls, type) and issubclass(cls, SimulatedEnv)
        if is_simulated and isinstance(names.get("gamma"), int | float):
            source.warn("gamma is not read from a simulator's file; give it to the agent")
        return _CLASSES.setdefault(key, ClassWorld(cls, limit))
    for name, form in _REQUIRED.items():
        if name not in names:
            other = ", or a Gymnasium class, or name one as FILE.py:NAME" * (name == "step")
            raise source.error(f"there is no {name} at its top level; add {form}{other}")
    _note_near_misses(source, names)
    given = {name: names[name] for name in (*_REQUIRED, *_OPTIONAL) if name in names}
    given.pop("max_episode_steps", None)
    if callable(given.get("gamma")):  # from math import *
        del given["gamma"]
    return FunctionWorld(source, given, limit)


def _run(source: Source) -> dict[str, Any]:
    module, text = types.ModuleType(_MODULE), source.text()
    module.__file__ = str(Path(source.name).expanduser().absolute())
    sys.modules[_MODULE] = module  # where a dataclass looks for it
    module.__package__ = importing.adopt(_MODULE, Path(module.__file__).parent)
    try:
        with importing.gym_as_gymnasium():
            exec(compile(text, source.name, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        if isinstance(error, SyntaxError) and error.filename == source.name:
            raise source.error(f"{type(error).__name__}: {error.msg}", error.lineno) from None
        raise failure(source.name, error) from error
    return vars(module)


def _note_near_misses(source: Source, names: dict[str, object]) -> None:
    for name, value in names.items():
        near = difflib.get_close_matches(name.lower(), _OPTIONAL, n=1, cutoff=0.8)
        meant = _SYNONYMS.get(name.lower(), near[0] if near else None)
        if meant and meant not in names and isinstance(value, int | float):
            source.warn(f"{name} is not read as a setting; if it is one, name it {meant}")
