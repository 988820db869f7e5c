"""What a log holds and what it says of a policy, as `fit` and `eval --data` report them."""

import math
from typing import Any

import numpy as np

from rlsuite.errors import RlsuiteError
from rlsuite.offline.coverage import coverage_of, is_finite
from rlsuite.offline.datasets.dataset import Dataset
from rlsuite.offline.estimators.estimate import Estimate, estimate_value
from rlsuite.offline.holdout import held_back
from rlsuite.origin import spaces_of
from rlsuite.protocols import Policy, controller_of, offers
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.terminal import counted

_METHODS = {"fqe": "fitted Q evaluation", "dr": "doubly robust", "is": "importance sampling"}


def figures(agent: Any, data: Dataset) -> dict[str, Any]:
    """`data` is in the agent's numbers."""
    spaces, held = spaces_of(agent), held_back(agent, data)
    shown = data if held is None else data.only(~held)
    coverage = coverage_of(shown, Coordinates(spaces[0]), Coordinates(spaces[1], "action"))
    return {
        "steps": len(data),
        "episodes": data.episodes,
        "held_back_steps": len(data) - len(shown),
        "observation": data.terms.observation.headings,
        "coverage": coverage and coverage._asdict(),
    }


def text(agent: Any, about: dict[str, Any]) -> str:
    steps, held = about["steps"], about["held_back_steps"]
    learned = f"Learned from {counted(steps - held, 'step')}" + f", and held back {held:,}" * bool(
        held
    )
    lines = [
        *about["assumptions"],
        f"{learned}. An observation is: {', '.join(about['observation'])}.",
    ]
    if seen := about["coverage"]:
        where = f"They visit {seen['states_visited']:,} of {counted(seen['states'], 'state')}"
        if not is_finite(Coordinates(spaces_of(agent)[0])):
            where = f"They fall into {counted(seen['states'], 'cluster')}"
        lines.append(
            f"{where}. Of "
            f"the {seen['pairs']:,} actions there, they try {seen['pairs_tried']:,}, and "
            f"{seen['pairs_tried_10_times']:,} at least 10 times."
        )
    return "\n".join(lines)


def own_estimate(agent: Any, data: Dataset, seed: int, env: Any) -> tuple[Estimate | None, str]:
    """From the episodes that were held back, or else the reason why there is none."""
    if not offers(agent, Policy):
        return None, f"No estimate of its value: {type(agent).__name__} has no predict method."
    if controller_of(agent):
        return None, "No estimate of its value, since the agent has a memory."
    if not np.any(held_back(agent, data)):
        return None, (
            "No estimate of its value, which needs at least 10 episodes held back; raise "
            "--holdout, or give eval --data another log."
        )
    try:
        return estimate_value(agent, data, seed=seed, env=env), ""
    except RlsuiteError as error:
        return None, f"No estimate of its value: {error}."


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
            f"{estimate.episodes:,} episodes.",
            *estimate.notes,
        ]
    )
