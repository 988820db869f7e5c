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
    as_json: options.Json = False,
) -> None:
    """Play a saved agent's learned policy, and score it."""
    from rlsuite.agents import plugins
    from rlsuite.agents.checkpoint import saving
    from rlsuite.cli import agent_report
    from rlsuite.cli.output import as_json_text, stdout_reserved
    from rlsuite.cli.progress import progress_bar
    from rlsuite.cli.training import saved_env
    from rlsuite.training.measures import known_model, trial_returns
    from rlsuite.training.run import episode_cap, passes_masks
    from rlsuite.training.storage.folder import SavedRun

    saved = SavedRun(run)
    with stdout_reserved(), progress_bar(episodes) as update:
        player, world = saved.agent(agent), saved_env(saved, env)
        saving.check_world(saved.file, player, world)
        saved.bring_up_to_date(world)
        cap = episode_cap(world, saved.config.max_episode_steps)
        masks = passes_masks(world, saved.config.masks)
        with plugins.blaming(type(player)):
            mdp = known_model(player, world)
            found = agent_report.figures(player, mdp)
            text = "" if as_json else agent_report.text(player, world, mdp, found)
            trial = trial_returns(player, world, seed, cap, masks)
            returns = []
            for episode in range(episodes):
                returns.append(next(trial))
                update(episode + 1, "playing")
    mean, spread = statistics.fmean(returns), statistics.pstdev(returns)
    if as_json:
        print(
            as_json_text({"episodes": episodes, "mean_return": mean, "std_return": spread} | found)
        )
    else:
        print(
            f"{text}\nOver {episodes:,} episodes: mean return {mean:.4g}, deviation {spread:.4g}."
        )
