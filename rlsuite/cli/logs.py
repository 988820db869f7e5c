"""The commands about logs, `collect` and `fit`, and what they say of one."""

import dataclasses
import math

import gymnasium as gym
import numpy as np

from rlsuite.cli.flags import CollectFlags, FitFlags
from rlsuite.cli.output import progress_bar
from rlsuite.cli.reports import UNSCORED, ScoreReport
from rlsuite.envs.description import describe
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import check_output
from rlsuite.offline.coverage import coverage_of, is_finite
from rlsuite.offline.datasets.dataset import SEPARATORS, Dataset, check_size
from rlsuite.offline.estimating import Estimate, estimate_value
from rlsuite.offline.fitting import fit_agent
from rlsuite.offline.holdout import FEWEST, held_back, least_share
from rlsuite.offline.recording import dataset_of, record
from rlsuite.origin import spaces_of
from rlsuite.protocols import Actor, Predictor, controller_of, offers
from rlsuite.runs.folder import check_run_output, save_as_run
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.terminal import counted

_METHODS = {"fqe": "fitted Q evaluation", "dr": "doubly robust", "is": "importance sampling"}


def collect(flags: CollectFlags) -> None:
    check_output(flags.out, SEPARATORS, force=flags.force)
    flags.check_source()
    if flags.run:
        policy, env, config, _ = flags.saved_run(flags.run).player()
    else:
        policy, env, config = None, flags.environment(), flags.run_config()
    check_size(env, flags.steps)
    config = config.updated("collect", steps=flags.steps, seed=flags.seed)
    with progress_bar(flags.steps) as update:
        seen = record(
            env, policy, flags.epsilon, config, lambda run: update(run.history.steps, "recording")
        )
    dataset_of(seen, env).write(flags.out)
    episodes = sum(step.terminated or step.truncated for step in seen)
    size = f"{counted(flags.steps, 'step')}, with {counted(episodes, 'whole episode')}"
    data = {"steps": flags.steps, "episodes": episodes, "file": flags.out}
    flags.report(data, f"Wrote {size}, to {flags.out}")


def fit(flags: FitFlags) -> None:
    check_run_output(flags.out)
    if not flags.env:
        flags.refuse("env_set", "wrapper", because="needs an environment", otherwise="add --env")
    config = flags.run_config("gamma", "discretize")
    config.check_recordable()
    data, env = flags.read_log(flags.dataset), config.environment() if flags.env else None
    caution = None if flags.allow_untried else flags.caution
    agent, own = fit_agent(
        flags.agent, data, env, flags.seed, flags.holdout, caution, config.settings, flags.keep_log
    )
    path = save_as_run(agent, env, config, flags.out, flags.dataset.name)
    about, text = _coverage(agent, own)
    estimate, verdict = _own_estimate(agent, data, flags.seed, env)
    about |= {"assumptions": data.assumptions, "estimate": estimate, "run_dir": path}
    lines = *data.assumptions, text, verdict, f"Saved in {path}"
    if env is None:
        return flags.report(about | UNSCORED, *lines)
    scored = ScoreReport(agent, describe(env))
    flags.report(about | scored.figures, scored, *lines)


def _coverage(agent: Actor, data: Dataset) -> tuple[dict[str, object], str]:
    """What the agent learned from, as data and as text. `data` is in the agent's numbers."""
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
            f"\n{where}. Of the {counted(seen.pairs, 'action')} there, they try "
            f"{seen.pairs_tried:,}, and "
            f"{seen.pairs_tried_10_times:,} at least 10 times."
        )
    return about, text


def _own_estimate(
    agent: Actor, data: Dataset, seed: int, env: gym.Env | None
) -> tuple[dict[str, object] | None, str]:
    """From the episodes that were held back, as data and as text, or else why there is none."""
    try:
        if not offers(agent, Predictor):
            raise RlsuiteError(f"{type(agent).__name__} has no predict method")
        if controller_of(agent):
            raise RlsuiteError("the agent has a memory")
        if not np.any(held_back(agent, data)):
            share = least_share(data, is_finite(Coordinates(spaces_of(agent)[0])))
            cure = f"use --holdout {share}" if share else "log more"
            raise RlsuiteError(
                f"that needs at least {FEWEST} episodes held back; {cure}, or give eval --data "
                "another log"
            )
        estimate = estimate_value(agent, data, seed=seed, env=env)
    except RlsuiteError as error:
        return None, f"No estimate of its value: {error}."
    return dataclasses.asdict(estimate), estimate_text(estimate)


def estimate_text(estimate: Estimate) -> str:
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
            f"{counted(estimate.episodes, 'episode')}.",
            *estimate.notes,
        ]
    )
