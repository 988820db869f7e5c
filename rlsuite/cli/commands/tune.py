import re
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from rlsuite.cli import options
from rlsuite.errors import RlsuiteError
from rlsuite.terminal import command_line, counted


def tune(
    context: Context,
    agent: Annotated[str, Option(help=options.AGENT_HELP)] = "q",
    env: Annotated[str, Option(help=options.ENV_HELP)] = "grid4x3",
    search: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=SPACE",
            help="LOW..HIGH, log:LOW..HIGH or choices A,B,C; repeat for more.  "
            "[default: alpha=log:0.001..1 and epsilon=0..1]",
        ),
    ] = None,
    trials: Annotated[
        int, Option(min=1, max=10_000, help="Settings to try, counting those already tried.")
    ] = 30,
    seeds: Annotated[int, Option(help="Runs in each trial.")] = 5,
    confirm_seeds: Annotated[int, Option(min=1, help="New seeds to confirm the best on.")] = 20,
    episodes: options.Episodes = None,
    steps: options.Steps = None,
    seed: options.FirstSeed = None,
    gamma: options.Gamma = None,
    criterion: options.Criterion = None,
    agent_set: options.Set = None,
    env_set: options.EnvSet = None,
    wrapper: options.Wrapper = None,
    eval_episodes: options.EvalEpisodes = None,
    max_episode_steps: options.Cap = None,
    masks: options.Masks = False,
    rank_by: options.RankBy = None,
    out: options.ExperimentOut = None,
    workers: options.Workers = 1,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Search for an agent's best settings, and confirm them on new seeds."""
    from rlsuite.cli import experimenting
    from rlsuite.cli.output import as_json_text
    from rlsuite.experiments.tuning import BEST, Tuner

    given = {"agents": options.entry("--agent", agent), "envs": options.entry("--env", env)}
    design = experimenting.design_of("tune", context.params, **given, points=10, average="mean")
    with experimenting.working() as progress:
        tuner = Tuner(design, dict(map(_space, search or [])))
        tuned = tuner.tune(out, trials, confirm_seeds, workers, scheduler, progress)
    config = tuned.out / BEST
    if as_json:
        more = {"config": config, "confirmation": experimenting.as_data(tuned.confirmation)}
        print(as_json_text(tuned._asdict() | more))
    else:
        found = ", ".join(
            f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in tuned.settings.items()
        )
        print(f"Best of {counted(tuned.trials, 'trial')}: {found}")
        print(f"Its mean {tuned.measure} was {tuned.search_score:.4g} in the search. On new seeds:")
        print(f"\n{tuned.confirmation}")
        again = command_line(
            "rlsuite", "train", "--config", config, *_vouching(config, given, design.wrappers)
        )
        print(f"Train with: {again}")
    experimenting.refuse_failures(tuned.confirmation)


def _space(text: str) -> tuple[str, Any]:
    from rlsuite.experiments.tuning import Range

    (key,) = options.assignments("--search", [text])
    space = text.partition("=")[2].strip()
    if ends := re.fullmatch(r"(log:)?([^,]*?)\.\.([^,.][^,]*)", space):
        try:
            return key, Range(float(ends[2]), float(ends[3]), log=bool(ends[1]))
        except ValueError:
            pass
    elif len(choices := options.grid("--search", [text])[key]) > 1:
        return key, choices
    raise RlsuiteError(
        f"--search {text!r} is no range or list; write {key}=0.1..0.9, "
        f"{key}=log:0.001..1 or {key}=A,B,C"
    )


def _vouching(config: Path, given: dict[str, Any], wrappers: Any) -> list[str]:
    """The flags that `train --config` needs, since a file never imports code."""
    from rlsuite.agents.registry import AGENTS
    from rlsuite.envs.registry import needs_naming
    from rlsuite.envs.wrapping import needing_trust
    from rlsuite.runs.config import RunConfig

    agent, env = given["agents"]["name"], given["envs"]["name"]
    is_code = needs_naming(str(RunConfig.read(config).env))  # a function is kept as its table
    words = ["--agent", agent] * (agent not in AGENTS) + ["--env", env] * is_code
    return words + [word for name in needing_trust(wrappers) for word in ("--wrapper", name)]
