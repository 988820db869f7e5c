"""What `compare`, `run` and `tune` share: their options, and carrying an experiment out."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from rlsuite.errors import RlsuiteError

if TYPE_CHECKING:
    from rlsuite.experiments.api import Comparison, Progress
    from rlsuite.experiments.plan import Plan

Episodes = Annotated[int | None, Option(help="Episodes in each run.  [default: 10000]")]
Steps = Annotated[int | None, Option(help="Steps in each run, in place of episodes.")]
FirstSeed = Annotated[int | None, Option("--seed", help="The first seed.  [default: 0]")]
Cap = Annotated[
    int | None, Option(help="Cut episodes short.  [default: the world's limit, or 10000]")
]
Masks = Annotated[
    bool, Option("--masks", help="Obey the action masks of another library's environment.")
]
RankBy = Annotated[
    str | None,
    Option(
        metavar="MEASURE",
        help="policy_loss, value_error, regret, return, eval_return, total_return or length.  "
        "[default: policy_loss where the model is known]",
    ),
]
Out = Annotated[
    Path | None,
    Option(metavar="DIR", help="The folder; the same command continues it.  [default: in runs/]"),
]
Workers = Annotated[int, Option(metavar="N", help="Processes to use on this machine.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
TensorBoard = Annotated[
    bool, Option("--tensorboard", help="Write each run's curves for TensorBoard.")
]


@contextlib.contextmanager
def working() -> Iterator[Progress]:
    from rlsuite.cli.output import stdout_reserved
    from rlsuite.cli.progress import progress_bar
    from rlsuite.experiments.api import each_note_once

    try:
        with stdout_reserved(), each_note_once(), progress_bar(1) as update:
            yield update
    except KeyboardInterrupt:
        logging.getLogger("rlsuite").info("Stopped. The same command continues from here.")
        raise


def carry_out(
    make_plan: Callable[[], Plan],
    workers: int,
    scheduler: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    from rlsuite.cli.output import as_json_text
    from rlsuite.experiments.api import conduct
    from rlsuite.experiments.workers import hired

    with working() as progress:
        plan = make_plan()
        with hired(workers, scheduler) as pool:
            result = conduct(plan, pool, progress=progress, **options)
    print(as_json_text(as_data(result)) if as_json else result)
    refuse_failures(result)


def as_data(result: Comparison) -> dict[str, Any]:
    return {key: getattr(result, key) for key in ("out", "summary", "pairs", "failures")}


def refuse_failures(result: Comparison) -> None:
    from rlsuite.experiments.api import failure_line

    if result.failures:
        line = failure_line(result.failures)
        raise RlsuiteError(f"{line} (the others are kept; the same command tries again)")
