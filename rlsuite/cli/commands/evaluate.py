import statistics
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rlsuite.cli import options


def evaluate(
    run: Annotated[Path, Argument(help="A run's folder.")],
    episodes: Annotated[int, Option(min=1, max=10**7, help="Episodes to play.")] = 100,
    seed: Annotated[int, Option(min=0, help="Seeds the environment.")] = 0,
    agent: options.RunAgent = None,
    env: options.RunEnv = None,
    wrapper: options.RunWrapper = None,
    as_json: options.Json = False,
) -> None:
    """Play a saved agent's learned policy, and score it."""
    from rlsuite.agents import plugins
    from rlsuite.cli import agent_report, offline
    from rlsuite.cli.output import as_json_text, stdout_reserved
    from rlsuite.cli.progress import progress_bar
    from rlsuite.training.measures import known_model

    with stdout_reserved(), progress_bar(episodes) as update:
        player, world, config = offline.trained_player(run, agent, env, wrapper)
        with plugins.blaming(type(player)):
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
        print(f"Over {episodes:,} episodes: mean return {mean:.4g}, deviation {spread:.4g}.")
