"""The `rlsuite` command. Each command imports what it needs when it runs, to keep --help quick."""

import contextlib
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import typer

from rlsuite.cli.commands.check import check
from rlsuite.cli.commands.collect import collect
from rlsuite.cli.commands.compare import compare
from rlsuite.cli.commands.distill import distill
from rlsuite.cli.commands.evaluate import evaluate
from rlsuite.cli.commands.export import export
from rlsuite.cli.commands.fit import fit
from rlsuite.cli.commands.listing import listing
from rlsuite.cli.commands.play import play
from rlsuite.cli.commands.plot import plot
from rlsuite.cli.commands.run import run
from rlsuite.cli.commands.solve import solve
from rlsuite.cli.commands.train import train
from rlsuite.cli.commands.tune import tune
from rlsuite.cli.commands.watch import watch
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
app.command()(train)
app.command()(solve)
app.command()(compare)
app.command()(run)
app.command()(tune)
app.command("eval")(evaluate)
app.command()(watch)
app.command()(play)
app.command()(plot)
app.command("list")(listing)
app.command()(check)
app.command()(export)
app.command()(collect)
app.command()(fit)
app.command()(distill)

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


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _note(record.getMessage())


@contextlib.contextmanager
def _notes_on_stderr() -> Iterator[None]:
    def show(message: Any, *_: Any) -> None:
        _note("warning: " + re.sub(r"\x1b\[\d+m|WARN: ", "", str(message)))  # Gymnasium's colours

    logger, handler = logging.getLogger("rlsuite"), _Notes()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show  # type: ignore[assignment]
            yield
    finally:
        logger.removeHandler(handler)
