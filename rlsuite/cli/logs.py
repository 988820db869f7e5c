"""The commands about logs, `collect` and `fit`, and what they say of one."""

import dataclasses
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import gymnasium as gym
import numpy as np
from typer import Argument, Context, Option

import rlsuite
from rlsuite.cli import options
from rlsuite.cli.output import as_json_text, progress_bar, stdout_reserved
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import check_output
from rlsuite.origin import spaces_of
from rlsuite.protocols import Actor, Predictor, controller_of, offers
from rlsuite.terminal import counted

if TYPE_CHECKING:
    from rlsuite.offline.datasets.dataset import Dataset
    from rlsuite.offline.estimating import Estimate

_METHODS = {"fqe": "fitted Q evaluation", "dr": "doubly robust", "is": "importance sampling"}


def collect(
    out: Annotated[Path, Option(metavar="FILE", help="The .csv or .tsv file to write.")],
    run: Annotated[
        Path | None, Argument(help="A run whose policy to follow.  [default: random actions]")
    ] = None,
    env: Annotated[str | None, Option(help=options.ENV_HELP + "  [default: the run's]")] = None,
    steps: Annotated[int, Option(min=1, help="Steps to record.")] = 10_000,
    epsilon: Annotated[
        float, Option(min=0, max=1, help="With a run: the probability of a random action.")
    ] = 0.1,
    seed: Annotated[int, Option(min=0, help="Seeds the environment and the actions.")] = 0,
    agent: options.RunAgent = None,
    env_set: options.EnvSet = None,
    wrapper: options.Wrapper = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Record a dataset of steps, for `rlsuite fit`."""
    from rlsuite.offline.datasets.dataset import SEPARATORS, check_size
    from rlsuite.offline.recording import dataset_of, record
    from rlsuite.runs.config import RunConfig

    check_output(out, SEPARATORS, force=force)
    with stdout_reserved(), progress_bar(steps) as update:
        if run and env_set:
            raise RlsuiteError("a run is followed in its own environment; drop --env-set")
        if run:
            policy, world, config, _ = options.player(run, agent, env, wrapper)
        elif env and not agent:
            policy, world, config = None, options.environment(env, env_set, wrapper), RunConfig()
        else:
            raise RlsuiteError(
                "give a run's folder to follow its agent, or only --env to act at random"
            )
        check_size(world, steps)
        config = config.updated("collect", steps=steps, seed=seed)
        seen = record(
            world, policy, epsilon, config, lambda now: update(now.history.steps, "recording")
        )
    dataset_of(seen, world).write(out)
    episodes = sum(step.terminated or step.truncated for step in seen)
    if as_json:
        print(as_json_text({"steps": steps, "episodes": episodes, "file": out}))
    else:
        whole = counted(episodes, "whole episode")
        print(f"Wrote {counted(steps, 'step')}, with {whole}, to {out}")


def fit(
    context: Context,
    dataset: Annotated[Path, Argument(help=options.LOG_HELP)],
    agent: Annotated[str, Option(help=options.AGENT_HELP)] = "fqi",
    env: Annotated[
        str | None, Option(help="The data's environment, to score the agent in.  [default: none]")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Seeds the agent.")] = 0,
    gamma: options.Gamma = None,
    holdout: Annotated[
        float, Option(help="The share of episodes kept from the agent, to estimate its value by.")
    ] = 0.2,
    caution: Annotated[
        float,
        Option(help="Standard errors by which an action must beat the log's usual one."),
    ] = 3.0,
    allow_untried: Annotated[
        bool, Option("--allow-untried", help="Let the agent prefer actions that were never logged.")
    ] = False,
    keep_log: Annotated[
        bool, Option("--keep-log", help="Let the saved agent hold the log's rows, to learn on.")
    ] = False,
    column: options.Column = None,
    dates: options.Dates = None,
    ends: options.Ends = None,
    autoreset: options.Autoreset = None,
    agent_set: options.Set = None,
    env_set: options.EnvSet = None,
    wrapper: options.Wrapper = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The agent's folder.  [default: new, under runs/]")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Learn from a log of steps, without acting, and estimate what the policy is worth."""
    from rlsuite.cli.reports import ScoreReport
    from rlsuite.offline.fitting import fit_agent
    from rlsuite.runs.config import RunConfig
    from rlsuite.runs.folder import check_run_output, keep

    check_run_output(out)
    if (env_set or wrapper) and not env:
        raise RlsuiteError("--env-set and --wrapper need an environment; add --env")
    config = RunConfig().updated("fit", **options.config_keys(context, "gamma"))
    config.check_recordable()
    with stdout_reserved():
        columns = options.columns(column)
        data = rlsuite.Dataset.read(dataset, columns, dates=dates, ends=ends, autoreset=autoreset)
        world = options.environment(env, env_set, wrapper) if env else None
        care = None if allow_untried else caution
        learner, own = fit_agent(agent, data, world, seed, holdout, care, config.settings, keep_log)
        path = keep(learner, world, config, out, dataset.name)
        scored = ScoreReport(learner, world)
        about, text = _coverage(learner, own)
        estimate, verdict = _own_estimate(learner, data, seed, world)
    if as_json:
        more = {"assumptions": data.assumptions, "estimate": estimate, "run_dir": path}
        print(as_json_text(about | more | scored.figures))
        return
    if world:
        print(scored)
    print(*data.assumptions, text, verdict, f"Saved in {path}", sep="\n")


def _coverage(agent: Actor, data: "Dataset") -> tuple[dict[str, object], str]:
    """What the agent learned from, as data and as text. `data` is in the agent's numbers."""
    from rlsuite.offline.coverage import coverage_of, is_finite
    from rlsuite.offline.holdout import held_back
    from rlsuite.spaces.coordinates import Coordinates

    (observations, actions), held = spaces_of(agent), held_back(agent, data)
    shown = data if held is None else data.only(~held)
    seen = coverage_of(shown, Coordinates(observations), Coordinates(actions, "action"))
    n_held, headings = len(data) - len(shown), data.terms.observation.headings
    about = {
        "steps": len(data),
        "episodes": data.episodes,
        "held_back_steps": n_held,
        "observation": headings,
        "coverage": seen and seen._asdict(),
    }
    kept = f", and held back {n_held:,}" * bool(n_held)
    text = f"Learned from {counted(len(shown), 'step')}{kept}. "
    text += f"An observation is: {', '.join(headings)}."
    if seen:
        where = f"They visit {seen.states_visited:,} of {counted(seen.states, 'state')}"
        if not is_finite(Coordinates(observations)):
            where = f"They fall into {counted(seen.states, 'cluster')}"
        text += (
            f"\n{where}. Of the {seen.pairs:,} actions there, they try {seen.pairs_tried:,}, and "
            f"{seen.pairs_tried_10_times:,} at least 10 times."
        )
    return about, text


def _own_estimate(
    agent: Actor, data: "Dataset", seed: int, env: gym.Env | None
) -> tuple[dict[str, object] | None, str]:
    """From the episodes that were held back, as data and as text, or else why there is none."""
    from rlsuite.offline.holdout import held_back

    if not offers(agent, Predictor):
        return None, f"No estimate of its value: {type(agent).__name__} has no predict method."
    if controller_of(agent):
        return None, "No estimate of its value, since the agent has a memory."
    if not np.any(held_back(agent, data)):
        return None, (
            "No estimate of its value, which needs at least 10 episodes held back; raise "
            "--holdout, or give eval --data another log."
        )
    try:
        estimate = rlsuite.estimate_value(agent, data, seed=seed, env=env)
    except RlsuiteError as error:
        return None, f"No estimate of its value: {error}."
    return dataclasses.asdict(estimate), estimate_text(estimate)


def estimate_text(estimate: "Estimate") -> str:
    terms = f"{_METHODS[estimate.method]}, from the start, gamma = {estimate.gamma:g}"
    if math.isfinite(estimate.low):
        found = f"{estimate.value:.5g}, 95% interval {estimate.low:.5g} to {estimate.high:.5g}"
    else:
        guess = f"; a guess is {estimate.value:.3g}" * math.isfinite(estimate.value)
        found = f"unknown{guess}"
    return "\n".join(
        [
            f"Estimated value {found} ({terms}).",
            f"The logged policy's value is {estimate.logged_value:.5g}.",
            f"Chance of leaving the log: {estimate.unsupported:.1%}. Effective sample size of "
            f"the importance weights: {estimate.effective_sample_size:,.1f} of "
            f"{estimate.episodes:,} episodes.",
            *estimate.notes,
        ]
    )
