"""The world of a user's `step`, `start` and `actions`, whose keyword arguments are its settings."""

import inspect
import logging
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from rlsuite.envs.files.kept import KeptModel, as_tuples
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.envs.world import TableWorld
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.io.source import Source
from rlsuite.models.mdp import MDP
from rlsuite.settings import described
from rlsuite.terminal import counted

_PASSED = {"step": 3, "start": 1, "actions": 1}  # the arguments that the search gives each
_KINDS = {"true or false": (bool,), "a number": (int, float), "a list": (list, tuple)}


class FunctionWorld:
    """Stands in for a `World` class. `given` are the arguments of `MDP.from_function`."""

    def __init__(self, source: Source, given: dict[str, Any], time_limit: int | None) -> None:
        self._source, self._given, self.time_limit = source, given, time_limit
        self._defaults = {name: _defaults(given[name], n) for name, n in _PASSED.items()}

    def describe(self) -> list[dict[str, Any]]:
        rows: dict[str, dict[str, Any]] = {}
        for function, defaults in self._defaults.items():
            for name, default in defaults.items():
                about = f"{rows[name]['help']} and" if name in rows else "an argument of"
                rows[name] = described(name, default, f"{about} {function}")
        for row in TableWorld.describe():
            rows.setdefault(
                row["name"], row | {"default": self._given.get(row["name"], row["default"])}
            )
        return [*rows.values()]

    def make(self, name: str, render_mode: str | None, settings: Mapping[str, object]) -> MDPEnv:
        kept = self.table(settings)
        env = kept.world().make(name, render_mode, settings)
        env.source = kept
        return env

    def table(self, settings: Mapping[str, object]) -> KeptModel:
        """The model with those of these settings that are the functions' own."""
        given, parameters = dict(self._given), dict[str, object]()
        known = [row["name"] for row in self.describe()]
        for key in settings.keys() - known:
            raise self._source.error(unknown("setting", key, known))
        for function, defaults in self._defaults.items():
            if own := {key: settings[key] for key in defaults if key in settings}:
                checked = {key: self._checked(key, own[key], defaults[key]) for key in own}
                given[function] = partial(given[function], **checked)
                parameters |= own
        return KeptModel(
            f"{self._source.name}.npz", self._model(given), self.time_limit, parameters
        )

    def _checked(self, key: str, value: Any, default: object) -> object:
        """Text would count as true, or be repeated where a number is multiplied."""
        for words, kinds in _KINDS.items():
            if type(default) in kinds and isinstance(value, str):
                raise self._source.error(f"{key} is {value!r:.60}; it must be {words}")
        # A flag or a file can give only a list, which no state could hold.
        return as_tuples(value) if type(default) is tuple else value

    def _model(self, given: dict[str, Any]) -> MDP:
        try:
            mdp = MDP.from_function(**given)
        except RlsuiteError as error:
            if re.match(r".*\.py[:,]", str(error), re.IGNORECASE):
                raise
            raise self._source.error(error) from None
        sizes = {"state": mdp.n_states, "action": mdp.n_actions, "outcome": len(mdp.reward)}
        listed = ", ".join(counted(n, kind) for kind, n in sizes.items())
        cut = (
            f" Truncating unbounded draws drops at most {mdp.cut_mass:.1e} of a step's probability."
        )
        note = f"Built the model of {self._source.name}: {listed}.{cut if mdp.cut_mass else ''}"
        logging.getLogger("rlsuite").info(note)
        return mdp


def _defaults(function: object, passed: int) -> dict[str, object]:
    if not inspect.isroutine(getattr(function, "func", function)):
        return {}
    others = [*inspect.signature(function).parameters.values()][passed:]  # type: ignore[arg-type]
    named = (each for each in others if each.kind != each.POSITIONAL_ONLY)
    return {each.name: each.default for each in named if each.default is not each.empty}
