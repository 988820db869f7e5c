"""The world of a .py file that defines a `SimulatedEnv`."""

import inspect
from typing import Any, NamedTuple

from rlsuite.envs.files.outcome_arrays import check_limit
from rlsuite.envs.simulated import SimulatedEnv, check
from rlsuite.errors import RlsuiteError, one_line, unknown
from rlsuite.io.source import Source
from rlsuite.models.functions.refusals import line_of


class SimulatedWorld(NamedTuple):
    """Stands in for a `World` and its class. Its settings are the constructor's arguments."""

    source: Source
    cls: type[SimulatedEnv]
    time_limit: int | None
    settings: dict[str, Any]

    def parse(self, name: str, settings: dict[str, Any]) -> "SimulatedWorld":
        known = list(inspect.signature(self.cls.__init__).parameters.values())[1:]
        if self.cls.__init__ is SimulatedEnv.__init__:
            known = []
        names = [parameter.name for parameter in known]
        for key in settings:
            if key not in names and all(each.kind != each.VAR_KEYWORD for each in known):
                raise self.source.error(unknown("setting", key, names))
        return self._replace(settings=settings)

    def build(self, render_mode: str | None) -> SimulatedEnv:
        modes = self.cls.metadata.get("render_modes", [])
        if render_mode not in (None, *modes):
            raise self.source.error(unknown("render mode", str(render_mode), modes))
        try:
            env = self.cls(**self.settings)
        except Exception as error:
            raise RlsuiteError(
                f"{line_of(error) or self.source.name}: {one_line(error)}"
            ) from error
        check(env)
        env.render_mode = render_mode
        return env


def simulated_world(source: Source, names: dict[str, Any]) -> SimulatedWorld | None:
    """`names` are the file's. One that it only imports, or only derives from, is passed over."""
    classes = {each for each in names.values() if isinstance(each, type)}
    own = {c for c in classes if issubclass(c, SimulatedEnv) and c.__module__ == names["__name__"]}
    own -= {base for cls in own for base in cls.__mro__[1:]}
    if len(own) > 1:
        listed = " and ".join(sorted(cls.__name__ for cls in own))
        raise source.error(f"it defines {listed}; keep one SimulatedEnv in a file")
    if not own:
        return None
    if isinstance(names.get("gamma"), int | float):
        source.warn("gamma is not read from a simulator's file; give it to the agent")
    try:
        return SimulatedWorld(source, own.pop(), check_limit(names.get("max_episode_steps")), {})
    except RlsuiteError as error:
        raise source.error(error) from None
