"""The `rlsuite` command. Each command imports what it needs when it runs, to keep --help quick."""

import contextlib
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import NoReturn

import typer

from rlsuite.cli import experiments, logs, policies, solving, training, viewing
from rlsuite.envs.checking import described, is_environments
from rlsuite.errors import RlsuiteError
from rlsuite.terminal import SafeStream

app = typer.Typer(
    help="Classical reinforcement learning. Try: rlsuite train --agent q --env grid4x3",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(training.train)
app.command()(solving.solve)
app.command()(experiments.compare)
app.command()(experiments.run)
app.command()(experiments.tune)
app.command("eval")(policies.evaluate)
app.command()(viewing.watch)
app.command()(viewing.play)
app.command()(viewing.plot)
app.command("list")(training.listing)
app.command()(training.check)
app.command()(policies.export)
app.command()(logs.collect)
app.command()(logs.fit)
app.command()(policies.distill)

_INTERRUPTED = 130


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"rlsuite {version('rlsuite')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, help="Show the version."
    ),
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with _notes_on_stderr(), contextlib.redirect_stdout(SafeStream(sys.stdout)):
            status = app(arguments or ["--help"], prog_name="rlsuite", standalone_mode=False)
            sys.stdout.flush()
    except RlsuiteError as error:
        _fail(_with_notes(str(error), error), 1)
    except typer.TyperException as error:
        _fail(f"{getattr(error, 'format_message', error.__str__)()} (see --help)", 2)
    except MemoryError:
        _fail("out of memory; use a smaller world or smaller settings", 1)
    except BrokenPipeError:  # as in `rlsuite list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except (KeyboardInterrupt, typer.Abort):
        status = _INTERRUPTED
    except Exception as error:
        if not is_environments(error):
            raise
        _fail(_with_notes(described(error), error), 1)
    sys.exit(status or 0)


def _with_notes(message: str, error: Exception) -> str:
    return ". ".join([message, *getattr(error, "__notes__", ())])


def _fail(message: str, status: int) -> NoReturn:
    _note(f"error: {message}")
    sys.exit(status)


def _note(message: str) -> None:
    SafeStream(sys.stderr).write(" ".join(message.split()) + "\n")


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _note(record.getMessage())


@contextlib.contextmanager
def _notes_on_stderr() -> Iterator[None]:
    def show(message: Warning | str, *_: object) -> None:
        _note("warning: " + re.sub(r"\x1b\[\d+m|WARN: ", "", str(message)))  # Gymnasium's colours

    logger, handler = logging.getLogger("rlsuite"), _NoteHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show  # type: ignore[assignment]
            yield
    finally:
        logger.removeHandler(handler)
