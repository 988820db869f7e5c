"""Leaves a fitted agent with what it learned from a log, and none of the log's rows."""

from typing import Any, Protocol

from rlsuite.agents.fitted.fitted_q import FittedQ
from rlsuite.agents.learner import Learner
from rlsuite.agents.tabular.tabular_agent import ModelLearner
from rlsuite.approx.regression import ScikitRegressor
from rlsuite.errors import RlsuiteError
from rlsuite.protocols import offers


class _KeepsSteps(Protocol):
    """An agent or a part of one, from which a step that it was shown could be read."""

    def forget_steps(self) -> None: ...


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
        if offers(part, _KeepsSteps):
            part.forget_steps()
