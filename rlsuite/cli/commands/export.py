import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from rlsuite.cli import options


def export(
    env: Annotated[str, Option(help=options.ENV_HELP)],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .csv or .tsv file.  [default: stdout]")
    ] = None,
    gamma: options.Gamma = None,
    env_set: options.EnvSet = None,
    force: options.Force = False,
) -> None:
    """Write a finite world as a table, to edit and use again with --env."""
    import rlsuite
    from rlsuite.cli.output import stdout_reserved
    from rlsuite.envs.files.export import table_of
    from rlsuite.files import replacing

    separator = options.separator_for(out, force) if out else ","
    with stdout_reserved():
        world = rlsuite.make_env(env, **options.assignments("--env-set", env_set))
        content = table_of(world, gamma, separator)
    if out is None:
        # As bytes, so that names survive a console that is not UTF-8.
        sys.stdout.buffer.write(content)
        return
    with replacing(out) as file:
        file.write(content)
    print(f"Wrote {out}", file=sys.stderr)
