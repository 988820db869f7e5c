"""Runs a .py file with a top-level `step`, `start` and `actions`, and gives its table.

A file that defines a `SimulatedEnv` instead has no table, and stays code.
"""

import difflib
import inspect
import logging
import re
import sys
import types
from pathlib import Path
from typing import Any, NamedTuple

from rlsuite import importing
from rlsuite.envs.checking import check_settings
from rlsuite.envs.files import blaming, check_limit, npz
from rlsuite.envs.simulated import SimulatedEnv, check
from rlsuite.envs.world import TableWorld, world_of
from rlsuite.errors import RlsuiteError, one_line, unknown
from rlsuite.io.source import Source
from rlsuite.models.functions.branches import line_of
from rlsuite.models.mdp import MDP
from rlsuite.terminal import counted


class SimulatedWorld(NamedTuple):
    """Stands in for a `World` class. Its settings are the constructor's arguments."""

    source: Source
    cls: type[SimulatedEnv]
    time_limit: int | None

    def make(self, name: str, render_mode: str | None, settings: dict[str, object]) -> SimulatedEnv:
        _, *parameters = inspect.signature(self.cls.__init__).parameters.values()
        is_inherited = self.cls.__init__ is SimulatedEnv.__init__  # which would accept anything
        check_settings(self.source.name, settings, [] if is_inherited else parameters)
        modes = self.cls.metadata.get("render_modes", [])
        if render_mode not in (None, *modes):
            raise self.source.error(unknown("render mode", str(render_mode), modes))
        try:
            env = self.cls(**settings)
        except Exception as error:
            raise _failure(self.source, error) from error
        check(env)
        env.render_mode = render_mode
        return env


def _simulated_class(source: Source, names: dict[str, object]) -> type[SimulatedEnv] | None:
    """`names` are the file's. One that it only imports, or only derives from, is passed over."""
    classes = {each for each in names.values() if isinstance(each, type)}
    own = {c for c in classes if issubclass(c, SimulatedEnv) and c.__module__ == _MODULE}
    own -= {base for cls in own for base in cls.__mro__[1:]}
    if len(own) > 1:
        listed = " and ".join(sorted(cls.__name__ for cls in own))
        raise source.error(f"it defines {listed}; keep one SimulatedEnv in a file")
    return next(iter(own), None)


_REQUIRED = {
    "step": "def step(state, action, rng), which returns (next state, reward, terminated)",
    "start": "start = the first state, or a function of rng",
    "actions": "actions = a sequence, or a function of the state",
}
_OPTIONAL = ("gamma", "tail", "max_states", "max_episode_steps")
_SYNONYMS = {"discount": "gamma", "discount_factor": "gamma", "time_limit": "max_episode_steps"}
_MODULE = "_rlsuite_world"
# Running a file again would make a new class, whose rules would compile again.
_SIMULATED: dict[Source, SimulatedWorld] = {}


def read(source: Source) -> tuple[type[TableWorld] | SimulatedWorld, Source]:
    """The world, and a file that holds its table, if it has one, with no code."""
    if source in _SIMULATED:
        return _SIMULATED[source], source
    names = _run(source)
    with blaming(source):
        limit = check_limit(names.get("max_episode_steps"))
    if "step" not in names and (cls := _simulated_class(source, names)):
        if isinstance(names.get("gamma"), int | float):
            source.warn("gamma is not read from a simulator's file; give it to the agent")
        return _SIMULATED.setdefault(source, SimulatedWorld(source, cls, limit)), source
    mdp = _model(source, names)
    return world_of(mdp, limit), Source(f"{source.name}.npz", npz.content_of(mdp, limit))


def _model(source: Source, names: dict[str, Any]) -> MDP:
    for name, form in _REQUIRED.items():
        if name not in names:
            other = ", or a SimulatedEnv; for a Gymnasium class, give --env module:Id-v0"
            other *= name == "step"
            raise source.error(f"there is no {name} at its top level; add {form}{other}")
    _note_near_misses(source, names)
    given = {name: names[name] for name in (*_REQUIRED, *_OPTIONAL) if name in names}
    given.pop("max_episode_steps", None)
    if callable(given.get("gamma")):  # from math import *
        del given["gamma"]
    try:
        mdp = MDP.from_function(**given)
    except RlsuiteError as error:
        if re.match(r".*\.py[:,]", str(error), re.IGNORECASE):
            raise
        raise source.error(error) from None
    sizes = {"state": mdp.n_states, "action": mdp.n_actions, "outcome": len(mdp.reward)}
    listed = ", ".join(counted(n, kind) for kind, n in sizes.items())
    cut = f" Truncating unbounded draws drops at most {mdp.cut_mass:.1e} of a step's probability."
    note = f"Built the model of {source.name}: {listed}.{cut if mdp.cut_mass else ''}"
    logging.getLogger("rlsuite").info(note)
    return mdp


def _run(source: Source) -> dict[str, Any]:
    module, text = types.ModuleType(_MODULE), source.text()
    module.__file__ = str(Path(source.name).expanduser().absolute())
    sys.modules[_MODULE] = module  # where a dataclass looks for it
    importing.adopt(_MODULE, Path(module.__file__).parent)
    try:
        exec(compile(text, source.name, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        if isinstance(error, SyntaxError) and error.filename == source.name:
            raise source.error(f"{type(error).__name__}: {error.msg}", error.lineno) from None
        raise _failure(source, error) from error
    return vars(module)


def _failure(source: Source, error: BaseException) -> RlsuiteError:
    return RlsuiteError(f"{line_of(error) or source.name}: {one_line(error)}")


def _note_near_misses(source: Source, names: dict[str, object]) -> None:
    for name, value in names.items():
        near = difflib.get_close_matches(name.lower(), _OPTIONAL, n=1, cutoff=0.8)
        meant = _SYNONYMS.get(name.lower(), near[0] if near else None)
        if meant and meant not in names and isinstance(value, int | float):
            source.warn(f"{name} is not read as a setting; if it is one, name it {meant}")
