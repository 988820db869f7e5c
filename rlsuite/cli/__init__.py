"""The `rlsuite` command. A command's module is imported when it runs, to keep --help quick."""

import contextlib
import functools
import inspect
import logging
import os
import pkgutil
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import typer

from rlsuite.cli import flags
from rlsuite.cli.options import Repeated
from rlsuite.envs.checking import described, is_environments
from rlsuite.errors import RlsuiteError
from rlsuite.terminal import SafeStream

_INTERRUPTED = 130

app = typer.Typer(
    help="Classical reinforcement learning. Try: rlsuite train --agent q --env grid4x3",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _add(name: str, declared: type[flags.Flags], function: str) -> None:
    """Add a command that parses the `declared` flags, and passes them to `function`."""
    parameters: dict[str, inspect.Parameter] = {}
    parsers = {}
    for group in declared.__mro__[: declared.__mro__.index(flags.Flags)]:
        for key, kind in inspect.get_annotations(group).items():
            if isinstance(option := vars(group)[key], Repeated):
                parsers[key], kind = option.parse, list[str]
                option = typer.Option(None, metavar=option.metavar, help=option.help)
            parameters[key] = inspect.Parameter(
                key, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind
            )

    def command(**given: Any) -> None:
        for key, parse in parsers.items():
            given[key] = parse(f"--{key.replace('_', '-')}", given[key] or [])
        parsed = declared(command=name, stdout=sys.stdout, **given)
        # What an environment or a plug-in prints must stay out of the result.
        with contextlib.redirect_stdout(sys.stderr):
            pkgutil.resolve_name(f"rlsuite.cli.{function}")(parsed)

    command.__signature__ = inspect.Signature([*parameters.values()])  # type: ignore[attr-defined]
    app.command(name, help=declared.__doc__)(command)


_add("train", flags.TrainFlags, "training:train")
_add("solve", flags.SolveFlags, "solving:solve")
_add("compare", flags.CompareFlags, "experiments:compare")
_add("run", flags.RunFlags, "experiments:run")
_add("tune", flags.TuneFlags, "experiments:tune")
_add("eval", flags.EvalFlags, "policies:evaluate")
_add("watch", flags.WatchFlags, "viewing:watch")
_add("play", flags.PlayFlags, "viewing:play")
_add("plot", flags.PlotFlags, "viewing:plot")
_add("list", flags.ListFlags, "listing:listing")
_add("check", flags.CheckFlags, "training:check")
_add("export", flags.ExportFlags, "policies:export")
_add("collect", flags.CollectFlags, "logs:collect")
_add("fit", flags.FitFlags, "logs:fit")
_add("distill", flags.DistillFlags, "policies:distill")


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    if version:
        from importlib import metadata

        print(f"rlsuite {metadata.version('rlsuite')}")
        raise typer.Exit


@functools.cache
def _parser() -> Callable[..., int | None]:
    """Calling `app` would build this anew each time."""
    return typer.main.get_command(app)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with _notes_on_stderr(), contextlib.redirect_stdout(SafeStream(sys.stdout)):
            status = _parser()(arguments or ["--help"], prog_name="rlsuite", standalone_mode=False)
            sys.stdout.flush()
    except typer.TyperException as error:
        _fail(f"{error.format_message()} (see --help)", 2)
    except MemoryError:
        _fail("out of memory; use a smaller world or smaller settings", 1)
    except BrokenPipeError:  # as in `rlsuite list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except (KeyboardInterrupt, typer.Abort):
        status = _INTERRUPTED
    except Exception as error:
        if not (isinstance(error, RlsuiteError) or is_environments(error)):
            raise
        _fail(". ".join([described(error), *getattr(error, "__notes__", ())]), 1)
    sys.exit(status or 0)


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
