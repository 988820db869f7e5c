import dataclasses
import statistics
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rlsuite.cli import options
from rlsuite.errors import blaming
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
    import rlsuite
    from rlsuite.cli import agent_report, log_report, offline
    from rlsuite.cli.output import as_json_text, progress_bar, stdout_reserved
    from rlsuite.runs.measures import known_model

    if data:
        with stdout_reserved():
            player, known = offline.saved_policy(run, agent, env, wrapper)
            columns = options.columns(column)
            log = rlsuite.Dataset.read(data, columns, dates=dates, ends=ends, autoreset=autoreset)
            how: dict[str, Any] = {"gamma": gamma, "method": method or "auto", "seed": seed}
            estimate = rlsuite.estimate_value(player, log, env=known, **how)
        if as_json:
            print(as_json_text(dataclasses.asdict(estimate) | {"assumptions": log.assumptions}))
        else:
            print(*log.assumptions, log_report.estimate_text(estimate), sep="\n")
        return
    if method or gamma is not None or column or dates or ends or autoreset:
        raise rlsuite.RlsuiteError(
            "--method, --gamma and the flags for reading a log are for an estimate; add --data"
        )
    with stdout_reserved(), progress_bar(episodes) as update:
        player, world, config = offline.trained_player(run, agent, env, wrapper)
        with blaming(type(player)):
            mdp = known_model(player, world, config.criterion)
            found = agent_report.figures(player, mdp)
            text = "" if as_json else agent_report.text(player, world, mdp, found)
            returns = []
            for each in offline.returns_of(player, world, config, seed, episodes):
                returns.append(each)
                update(len(returns), "playing")
    mean, spread = statistics.fmean(returns), statistics.pstdev(returns)
    if as_json:
        played = {"episodes": episodes, "mean_return": mean, "std_return": spread}
        print(as_json_text(played | found))
    else:
        print(text)
        print(
            f"Over {counted(episodes, 'episode')}: mean return {mean:.4g}, deviation {spread:.4g}."
        )
