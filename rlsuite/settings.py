"""Settings, declared once with help text and bounds, and checked with one-line messages."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, Self

import pydantic

from rlsuite.errors import RlsuiteError, unknown

Gamma = Annotated[float, pydantic.Field(ge=0, le=1, description="discount γ")]


class Settings(pydantic.BaseModel):
    """Subclass this and declare fields. The string under a field is its help text."""

    model_config = pydantic.ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        use_attribute_docstrings=True,
        validate_default=True,
        defer_build=True,
    )

    @classmethod
    def parse(cls, owner: str, given: Mapping[str, Any]) -> Self:
        """Check `given`. `owner` names whose settings they are, for the message."""
        for key in given:
            if key not in cls.model_fields:
                raise RlsuiteError(f"{owner}: {unknown('setting', key, cls.model_fields)}")
        try:
            return cls(**given)
        except pydantic.ValidationError as error:
            raise RlsuiteError(f"{owner}: {_first_problem(error)}") from None

    @classmethod
    def describe(cls) -> list[dict[str, Any]]:
        """Each setting's name, default and help text."""
        return [
            {"name": name, "default": field.default, "help": field.description or ""}
            for name, field in cls.model_fields.items()
        ]


def described(name: str, default: object, help: str) -> dict[str, Any]:
    """An argument of a user's function or class, as `Settings.describe` gives a setting."""
    default = None if default is inspect.Parameter.empty else default
    shown = default if isinstance(default, int | float | str | None) else repr(default)
    return {"name": name, "default": shown, "help": help}


def arguments_of(cls: Callable, but: Collection[str] = ()) -> list[dict[str, Any]]:
    """The same for each named argument of a class."""
    every = inspect.signature(cls).parameters.values()
    named = (p for p in every if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
    return [
        described(p.name, p.default, "an argument of the class") for p in named if p.name not in but
    ]


def _first_problem(error: pydantic.ValidationError) -> str:
    problem = error.errors()[0]
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"{name} is missing; add it"
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    value = " ".join(repr(problem["input"]).split())
    return f"{name} is {value:.60}; {message}" if name else message
