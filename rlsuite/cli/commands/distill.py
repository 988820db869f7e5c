from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rlsuite.cli import options
from rlsuite.terminal import counted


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
    import statistics

    import rlsuite
    from rlsuite.cli import agent_report, offline
    from rlsuite.cli.output import as_json_text, stdout_reserved
    from rlsuite.envs.statistics import statistics_of
    from rlsuite.offline import distilling
    from rlsuite.runs.folder import check_run_output
    from rlsuite.runs.measures import known_model

    check_run_output(out)
    with stdout_reserved():
        teacher, world, config = offline.trained_player(run, agent, env, wrapper)
        settings = {"gamma": getattr(teacher, "gamma", None)} | options.agent_settings(agent_set)
        if "seed" in settings:
            raise rlsuite.RlsuiteError("the seed is not a setting of the agent; use --seed")
        config = config.updated("distill", agent="reflex", seed=seed)
        student = rlsuite.make_agent("reflex", world, seed=seed, **settings)
        distilling.distill(teacher, student, world, samples, config)
        path = offline.keep(student, world, config, out, run.name, statistics=statistics_of(world))
        before, after = (
            statistics.fmean(offline.returns_of(each, world, config, seed, episodes))
            for each in (teacher, student)
        )
        found = agent_report.figures(student, known_model(student, world, config.criterion))
    n_support, gap = len(student.support), student.duality_gap
    if as_json:
        machine = {"support_vectors": n_support, "duality_gap": gap, "run_dir": path}
        print(as_json_text({"mean_return": after, "teacher_mean_return": before} | machine | found))
    else:
        print(f"{n_support:,} support vectors from {samples:,} samples; duality gap {gap:.1e}.")
        played = counted(episodes, "episode")
        print(f"Over {played}: mean return {after:.4g}, the teacher's {before:.4g}.")
        print(f"Saved in {path}")
