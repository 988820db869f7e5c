"""Why a function has no exact model, and where in the user's code."""

import traceback
from contextvars import ContextVar

ESTIMATE = "or estimate a model from samples with MDP.estimate"
CONTINUOUS = f"a continuous draw has no exact model; draw from a few values instead, {ESTIMATE}"
UNREPEATABLE = (
    "it gives different results for the same draws; make it depend on its arguments alone and "
    "leave them unchanged, and use states that compare by value, such as tuples or frozen "
    f"dataclasses with no NaN, {ESTIMATE}"
)


class Refusal(BaseException):
    """Is remembered in `latest`, so that a function's own `except` cannot hide it."""

    latest: ContextVar["Refusal | None"] = ContextVar("latest", default=None)

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.latest.set(self.latest.get() or self)


def line_of(error: BaseException) -> str | None:
    """The innermost line that was running, in the file of the function that we called."""
    frames = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not str(frame.f_globals.get("__name__")).startswith("rlsuite.")
    ]
    lines = [f"{file}, line {line}" for file, line in frames if file == frames[0][0]]
    return lines[-1] if lines else None
