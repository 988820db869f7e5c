"""Lets a setting choose another form of an algorithm, such as the n-step form of Q-learning.

A form is a subclass with its own equation and update. The plain algorithm therefore stays as short
and as fast as it would be without its forms.
"""

import dataclasses
import pkgutil
from collections.abc import Iterator, Mapping
from typing import Any

from rlsuite.errors import RlsuiteError
from rlsuite.jit import is_ours


@dataclasses.dataclass(frozen=True)
class Form:
    """Annotates a setting. Any value but its default chooses the class at `home`."""

    home: str  # "module:Class" in rlsuite.agents, imported only when used
    owns: tuple[str, ...] = ()  # the settings that only this form reads

    @property
    def cls(self) -> type:
        return pkgutil.resolve_name(f"rlsuite.agents.{self.home}")


def forms_of(cls: Any) -> Iterator[tuple[str, Form]]:
    """Each of an agent's forms, with the setting that chooses it."""
    for name, field in getattr(getattr(cls, "Settings", None), "model_fields", {}).items():
        yield from ((name, mark) for mark in field.metadata if isinstance(mark, Form))


def chosen_form(cls: Any, given: Mapping[str, Any]) -> type:
    """The class to make for these settings. A plug-in is always made as itself."""
    for name, form in forms_of(cls) if is_ours(cls) else ():
        alone = name in given and cls.Settings.parse(cls.__name__, {name: given[name]})
        if alone and _is_changed(alone, name) and issubclass(form.cls, cls):
            return form.cls
    return cls


def refuse_idle_settings(agent: Any) -> None:
    owner, settings = type(agent).__name__, agent.settings
    asked = [name for name, _ in forms_of(agent) if _is_changed(settings, name)]
    if len(asked) > 1:
        raise RlsuiteError(f"{owner}: {' and '.join(asked)} cannot be combined; set only one")
    for name, form in forms_of(agent):
        if name in asked and not isinstance(agent, form.cls):
            raise RlsuiteError(f"{owner}: {name} has no effect in a subclass; leave it out")
        for owned in form.owns if is_ours(type(agent)) else ():
            if name not in asked and _is_changed(settings, owned):
                raise RlsuiteError(f"{owner}: {owned} has no effect here; set {name} to use it")


def _is_changed(settings: Any, name: str) -> bool:
    value, default = getattr(settings, name), type(settings).model_fields[name].default
    return value is not None if default is None else value != default
