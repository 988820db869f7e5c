import contextlib
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from rlsuite.cli import options


def train(
    context: Context,
    agent: Annotated[str | None, Option(help=options.AGENT_HELP + "  [default: q]")] = None,
    env: Annotated[str | None, Option(help=options.ENV_HELP + "  [default: grid4x3]")] = None,
    episodes: Annotated[int | None, Option(help="Episodes to train for.  [default: 10000]")] = None,
    steps: Annotated[int | None, Option(help="Steps to train for, in place of episodes.")] = None,
    seed: Annotated[int | None, Option(help="Seeds agent and environment.  [default: 0]")] = None,
    gamma: options.Gamma = None,
    criterion: options.Criterion = None,
    agent_set: options.Set = None,
    env_set: options.EnvSet = None,
    wrapper: options.Wrapper = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Read these options from TOML; flags win.")
    ] = None,
    engine: Annotated[str | None, Option(help="auto, compiled or gym.  [default: auto]")] = None,
    policy: Annotated[
        str | None, Option(help="For a passive agent: optimal, random or a saved run.")
    ] = None,
    discretize: options.Discretize = None,
    memory: options.Memory = None,
    eval_every: Annotated[
        int | None, Option(help="Episodes between points of the learning curves.")
    ] = None,
    eval_episodes: Annotated[
        int,
        Option(
            min=0, max=10**7, help="With no exact score, episodes to evaluate the learned policy."
        ),
    ] = 20,
    max_episode_steps: options.Cap = None,
    masks: options.Masks = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run's folder.  [default: new, under runs/]")
    ] = None,
    resume: Annotated[Path | None, Option(metavar="DIR", help="Continue a saved run.")] = None,
    render: Annotated[bool, Option("--render", help="Watch it learn, in a window.")] = False,
    record: Annotated[
        Path | None, Option(metavar="FILE.gif", help="Record the training; needs no display.")
    ] = None,
    tensorboard: Annotated[
        bool, Option("--tensorboard", help="Write curves for TensorBoard in the run's folder.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Train an agent, and score it against the optimum."""
    from rlsuite.cli import training
    from rlsuite.cli.output import stdout_reserved
    from rlsuite.runs.config import RunConfig

    given = {"gamma": gamma, "policy": policy, "discretize": discretize, "memory": memory}
    settings = options.agent_settings(agent_set, **given)
    env_settings = options.assignments("--env-set", env_set)
    # A flag with the name of one of a config's keys gives that key.
    flags = {key: value for key, value in context.params.items() if key in RunConfig.model_fields}
    flags |= {"masks": masks or None, "settings": settings, "env_settings": env_settings}
    flags["wrappers"] = options.wrappers(wrapper)
    outputs = training.Outputs(render, record, tensorboard)
    with stdout_reserved():
        outputs.check()
        if resume is None:
            run = training.start(flags, config, out, outputs)
        else:
            run = training.carry_on(resume, flags | {"config": config, "out": out}, outputs)
        with contextlib.closing(run.env):
            training.watch(run, outputs)
            report = training.report(run, as_json, eval_episodes)
    print(report)
