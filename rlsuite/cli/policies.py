"""The commands that use a saved policy: `eval`, `export` and `distill`."""

import dataclasses
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import rlsuite
from rlsuite.cli import options
from rlsuite.cli.logs import estimate_text
from rlsuite.cli.output import as_json_text, stdout_reserved
from rlsuite.errors import RlsuiteError, blaming
from rlsuite.io.files import check_output, replacing
from rlsuite.terminal import counted


def evaluate(
    run: Annotated[Path, Argument(help="A run's folder.")],
    episodes: Annotated[int, Option(min=1, max=10**7, help="Episodes to play.")] = 100,
    seed: Annotated[int, Option(min=0, help="Seeds the environment, or the resampling.")] = 0,
    data: Annotated[
        Path | None,
        Option(
            metavar="LOG",
            help=f"Estimate the value from this, and play nothing. {options.LOG_HELP}",
        ),
    ] = None,
    method: Annotated[
        str | None,
        Option(help="With --data: fqe, dr or is.  [default: fqe for finite states, and else dr]"),
    ] = None,
    gamma: Annotated[
        float | None, Option(help="With --data: the discount.  [default: the agent's]")
    ] = None,
    column: options.Column = None,
    dates: options.Dates = None,
    ends: options.Ends = None,
    autoreset: options.Autoreset = None,
    agent: options.RunAgent = None,
    env: options.RunEnv = None,
    wrapper: options.RunWrapper = None,
    as_json: options.Json = False,
) -> None:
    """Play a saved agent's learned policy and score it, or estimate its value from a log."""
    from rlsuite.cli.reports import ScoreReport, played
    from rlsuite.runs.folder import SavedRun

    if data:
        with stdout_reserved():
            policy, world, _ = SavedRun(run).policy(agent, env, options.wrappers(wrapper))
            columns = options.columns(column)
            log = rlsuite.Dataset.read(data, columns, dates=dates, ends=ends, autoreset=autoreset)
            estimate = rlsuite.estimate_value(
                policy, log, env=world, gamma=gamma, method=method or "auto", seed=seed
            )
        if as_json:
            print(as_json_text(dataclasses.asdict(estimate) | {"assumptions": log.assumptions}))
        else:
            print(*log.assumptions, estimate_text(estimate), sep="\n")
        return
    if method or gamma is not None or column or dates or ends or autoreset:
        raise RlsuiteError(
            "--method, --gamma and the flags for reading a log are for an estimate; add --data"
        )
    with stdout_reserved():
        policy, world, config, _ = options.player(run, agent, env, wrapper)
        with blaming(type(policy)):
            scored = ScoreReport(policy, world, config.criterion)
            text = "" if as_json else str(scored)
            trials = played(policy, world, config, seed, episodes)
    print(as_json_text(trials._asdict() | scored.figures) if as_json else f"{text}\nOver {trials}.")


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
    with stdout_reserved():
        suffix = out.suffix.lower() if out else None
        if run:
            from rlsuite.envs.description import wrappers_of
            from rlsuite.policies.export import FORMATS
            from rlsuite.policies.export.exportable import Exportable
            from rlsuite.runs.folder import SavedRun

            if env_set or gamma is not None:
                raise RlsuiteError("a run's policy is written as it is; drop --gamma and --env-set")
            check_output(out, FORMATS, force=force)
            policy, world, bare = SavedRun(run).policy(agent, env, options.wrappers(wrapper))
            # The wrappers that come with the environment are there for the file's user too.
            own = len([*wrappers_of(bare)]) if bare else 0
            content = FORMATS[suffix or ".csv"](Exportable(policy, world, own))
        elif env and not agent:
            from rlsuite.envs.files.export import file_of

            check_output(out, [".csv", ".tsv", ".pomdp"], force=force)
            content = file_of(options.environment(env, env_set, wrapper), gamma, suffix)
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


def distill(
    run: Annotated[Path, Argument(help="The teacher's folder.")],
    samples: Annotated[
        int, Option(min=1, max=5000, help="States for the teacher to label.")
    ] = 2000,
    episodes: Annotated[int, Option(min=1, max=10**7, help="Episodes to compare the two on.")] = 20,
    seed: Annotated[int, Option(min=0, help="Seeds the environment and the sampling.")] = 0,
    agent_set: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting of the reflex agent, such as kernel."),
    ] = None,
    agent: options.RunAgent = None,
    env: options.RunEnv = None,
    wrapper: options.RunWrapper = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The new folder.  [default: new, under runs/]")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Turn a trained agent into a reflex agent, which maps states straight to actions."""
    from rlsuite.cli.reports import ScoreReport, played
    from rlsuite.envs.wrapping import statistics_of
    from rlsuite.offline import recording
    from rlsuite.runs.folder import check_run_output, keep

    check_run_output(out)
    with stdout_reserved():
        teacher, world, config, _ = options.player(run, agent, env, wrapper)
        settings = {"gamma": getattr(teacher, "gamma", None)} | options.assignments(
            "--set", agent_set
        )
        if "seed" in settings:
            raise RlsuiteError("the seed is not a setting of the agent; use --seed")
        config = config.updated("distill", agent="reflex", seed=seed)
        student = rlsuite.make_agent("reflex", world, seed=seed, **settings)
        recording.distill(teacher, student, world, samples, config)
        path = keep(student, world, config, out, run.name, statistics=statistics_of(world))
        before, after = (
            played(each, world, config, seed, episodes).mean_return for each in (teacher, student)
        )
        found = ScoreReport(student, world, config.criterion).figures
    n_support, gap = len(student.support), student.duality_gap
    if as_json:
        machine = {"support_vectors": n_support, "duality_gap": gap, "run_dir": path}
        print(as_json_text({"mean_return": after, "teacher_mean_return": before} | machine | found))
    else:
        print(f"{n_support:,} support vectors from {samples:,} samples; duality gap {gap:.1e}.")
        over = counted(episodes, "episode")
        print(f"Over {over}: mean return {after:.4g}, the teacher's {before:.4g}.")
        print(f"Saved in {path}")
