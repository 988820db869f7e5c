"""A setting can select a variant of an algorithm, such as Q(λ), which then makes its updates.

The plain algorithm therefore stays as short and as fast as it would be without its variants.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, is_ours, rule
from rlsuite.settings import Settings


class Variant(Struct):
    """A part of an agent, made after its `setup`. This one leaves everything to the agent."""

    cure_for_divergence: ClassVar[str] = ""

    def __init__(self, agent: object) -> None:
        pass

    @rule
    def learn(
        self, agent: Any, s: int, a: Any, reward: float, s_next: int, terminated: bool
    ) -> None:
        agent.learn(s, a, reward, s_next, terminated)

    @rule
    def finish(self, agent: Any, s_last: int, terminated: bool) -> None:
        agent.finish(s_last, terminated)

    @rule
    def has_failed(self) -> bool:
        """Whether the run must stop, so that `refuse` can say why."""
        return False

    def refuse(self, agent: Any) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        """Work out again what a checkpoint leaves out."""

    def explain(self, agent: Any, replay: Any) -> Any:
        return agent._explain(replay)


@dataclasses.dataclass(frozen=True)
class Selects:
    """Annotates a setting. A value other than its default selects a variant."""

    variant: Callable[[], type[Variant]]  # a function, so that the class can come later in the file
    owns: tuple[str, ...] = ()  # the settings that only this variant reads


def variants_of(settings: type[Settings]) -> dict[str, Selects]:
    fields = settings.model_fields.items()
    return {name: mark for name, f in fields for mark in f.metadata if isinstance(mark, Selects)}


def selected_variant(owner: type, settings: Settings) -> type[Variant] | None:
    """Refuses any setting that would have no effect."""
    variants, name = variants_of(type(settings)), owner.__name__
    asked = [setting for setting in variants if _is_changed(settings, setting)]
    if len(asked) > 1:
        raise RlsuiteError(f"{name}: {' and '.join(asked)} cannot be combined; set only one")
    if asked and not is_ours(owner):
        raise RlsuiteError(f"{name}: {asked[0]} has no effect in a subclass; leave it out")
    for setting, mark in variants.items() if is_ours(owner) else ():
        for owned in mark.owns:
            if setting not in asked and _is_changed(settings, owned):
                raise RlsuiteError(f"{name}: {owned} has no effect here; set {setting} to use it")
    return variants[asked[0]].variant() if asked else None


def _is_changed(settings: Settings, name: str) -> bool:
    value, default = dict(settings)[name], type(settings).model_fields[name].default
    return value is not None if default is None else value != default
