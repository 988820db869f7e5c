"""Strict JSON for stdout, and progress for stderr."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

_QUIET_SECONDS = 0.5
_LINE_SECONDS = 10.0

Update = Callable[..., None]


def as_json_text(result: Mapping[str, object]) -> str:
    """JSON has no infinity and no NaN, so they become null."""
    lax = json.dumps(
        result, default=lambda part: str(part) if isinstance(part, Path) else part.tolist()
    )
    return json.dumps(json.loads(lax, parse_constant=lambda _: None))


@contextlib.contextmanager
def progress_bar(total: float | None) -> Iterator[Update]:
    """Yields `update(done, note, total)`. Where stderr is no terminal, it prints now and then."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    note = progress.TextColumn("{task.description}", markup=False)
    parts = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()
    bar = progress.Progress(*parts, note, console=console, transient=True)
    task = bar.add_task("", total=total)
    due = time.monotonic() + (_QUIET_SECONDS if console.is_terminal else _LINE_SECONDS)

    def update(done: float, text: str, total: float | None = total) -> None:
        nonlocal due
        bar.update(task, completed=done, total=total, description=text)
        if time.monotonic() < due:
            return
        if console.is_terminal:
            bar.start()
        else:
            console.out(f"{done / total:.0%}: {text}" if total else text, highlight=False)
            due = time.monotonic() + _LINE_SECONDS

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
