import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rlsuite.cli import options
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import check_output


def export(
    run: Annotated[Path | None, Argument(help="A run whose policy to write.")] = None,
    env: Annotated[
        str | None, Option(help=f"With no run, the world to write. {options.ENV_HELP}")
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A .csv, .tsv or .pomdp file, or for a run .py or .onnx.  [default: stdout]",
        ),
    ] = None,
    gamma: options.Gamma = None,
    env_set: options.EnvSet = None,
    wrapper: options.Wrapper = None,
    agent: options.RunAgent = None,
    force: options.Force = False,
) -> None:
    """Write a run's policy, to use without rlsuite, or a finite world, to use again with --env."""
    import rlsuite
    from rlsuite.cli.output import stdout_reserved
    from rlsuite.envs.files.export import file_of
    from rlsuite.envs.wrapping import wrapped
    from rlsuite.io.files import replacing

    if run:
        if env_set or gamma is not None:
            raise RlsuiteError("a run's policy is written as it is; drop --gamma and --env-set")
        with stdout_reserved():
            content = _policy(run, agent, env, wrapper, out, force)
    elif env and not agent:
        check_output(out, [".csv", ".tsv", ".pomdp"], force=force)
        with stdout_reserved():
            world = rlsuite.make_env(env, **options.assignments("--env-set", env_set))
            world = wrapped(world, options.wrappers(wrapper))
            content = file_of(world, gamma, out.suffix.lower() if out else None)
    else:
        raise RlsuiteError(
            "give a run's folder to write its policy, or only --env to write a world"
        )
    if out is None:
        # As bytes, so that names survive a console that is not UTF-8.
        sys.stdout.buffer.write(content)
        return
    with replacing(out) as file:
        file.write(content)
    print(f"Wrote {out}", file=sys.stderr)


def _policy(
    run: Path,
    agent: str | None,
    env: str | None,
    wrapper: list[str] | None,
    out: Path | None,
    force: bool,
) -> bytes:
    from rlsuite.cli.offline import saved_policy
    from rlsuite.cli.training import before_wrapping
    from rlsuite.envs.description import wrappers_of
    from rlsuite.policies.export import FORMATS
    from rlsuite.policies.export.policy import Exportable
    from rlsuite.runs.folder import SavedRun

    check_output(out, FORMATS, force=force)
    write = FORMATS[out.suffix.lower() if out else ".csv"]
    player, world = saved_policy(run, agent, env, wrapper)
    # Those that come with the environment are there for the file's user too.
    own = [*wrappers_of(before_wrapping(SavedRun(run), env))] if world else []
    return write(Exportable(player, world, len(own)))
