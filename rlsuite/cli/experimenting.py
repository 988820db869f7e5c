"""What `compare`, `run` and `tune` share: carrying an experiment out, and reporting it."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from typing import Any

from rlsuite.cli import options
from rlsuite.cli.output import as_json_text, progress_bar, stdout_reserved
from rlsuite.errors import RlsuiteError
from rlsuite.experiments.api import (
    Comparison,
    Progress,
    each_note_once,
    failure_line,
    run_experiment,
)
from rlsuite.experiments.design import Design
from rlsuite.experiments.plan import Plan


def design_of(command: str, flags: dict[str, Any], **more: Any) -> Design:
    """A flag with the name of one of a design's keys gives that key, unless `more` does."""
    given = {key: value for key, value in flags.items() if key in Design.model_fields}
    given["settings"] = options.agent_settings(flags["agent_set"], gamma=flags["gamma"])
    given["env_settings"] = options.assignments("--env-set", flags["env_set"])
    given["wrappers"] = options.wrappers(flags["wrapper"])
    return Design.of(command, given | more)


@contextlib.contextmanager
def working() -> Iterator[Progress]:
    try:
        with stdout_reserved(), each_note_once(), progress_bar(1) as update:
            yield update
    except KeyboardInterrupt:
        logging.getLogger("rlsuite").info("Stopped. The same command continues from here.")
        raise


def carry_out(
    make_plan: Callable[[], Plan], workers: int, scheduler: str | None, as_json: bool, **more: Any
) -> None:
    with working() as progress:
        result = run_experiment(
            make_plan(), workers=workers, scheduler=scheduler, progress=progress, **more
        )
    print(as_json_text(as_data(result)) if as_json else result)
    refuse_failures(result)


def as_data(result: Comparison) -> dict[str, Any]:
    return {key: getattr(result, key) for key in ("out", "summary", "pairs", "failures")}


def refuse_failures(result: Comparison) -> None:
    if result.failures:
        line = failure_line(result.failures)
        raise RlsuiteError(f"{line} (the others are kept; the same command tries again)")
