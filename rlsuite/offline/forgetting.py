"""Leaves a fitted agent with what it learned from a log, and none of the log's rows."""

from typing import Any

import numpy as np

from rlsuite.agents.fitted.fitted_q import FittedQ
from rlsuite.agents.learner import NOWHERE, Learner
from rlsuite.agents.linear.sarsa import LinearSarsa
from rlsuite.agents.parts.replay import ReplayBuffer
from rlsuite.agents.parts.returns import NStepWindow, Trajectory
from rlsuite.agents.tabular.active_agent import DelayedAgent
from rlsuite.agents.tabular.latent_model import LatentModel
from rlsuite.agents.tabular.tabular_agent import ModelLearner
from rlsuite.approx.regression import ScikitRegressor
from rlsuite.errors import RlsuiteError
from rlsuite.spaces.features import Observations


def refuse_if_it_needs_rows(agent: Any) -> None:
    allow = "allow that with --keep-log (in Python, keep_log=True)"
    if isinstance(agent, FittedQ) and isinstance(agent.models[0], ScikitRegressor):
        raise RlsuiteError(
            f"a scikit-learn model is saved as the rows that it was fitted to; {allow}, or set "
            "model to linear or network"
        )
    if isinstance(agent, ModelLearner) and agent.learned._is_saved:
        raise RlsuiteError(
            f"{type(agent).__name__}'s model would list every distinct row of the log; {allow}, "
            "or use --agent fqi"
        )


def forget_rows(agent: Any) -> None:
    """Its episodes must be over, so that it needs none of this to act or to go on learning."""
    of_variant = dict(agent.variant.fields()) if isinstance(agent, Learner) else {}
    for part in agent, *getattr(agent, "__dict__", {}).values(), *of_variant.values():
        match part:
            case ReplayBuffer():
                for name in part.growing:
                    setattr(part, name, np.zeros_like(getattr(part, name)[:1]))
                part.clear()
            case Observations() | Trajectory() | NStepWindow():
                for _, value in part.fields():
                    if isinstance(value, np.ndarray):
                        value[:] = 0
            case DelayedAgent():
                part.last_s, part.last_a, part.last_reward = NOWHERE, 0, 0.0
            case LinearSarsa():
                part.last_phi, part.last_reward = part.features.vectors(1), 0.0
            case LatentModel():
                part.rows[:], part.rewards[:], part.n_rows = 0, 0.0, 0
