"""Classical reinforcement learning for Gymnasium: textbook code, exact scores, compiled speed."""

import importlib
from typing import TYPE_CHECKING, Any

from rlsuite import display, sampling
from rlsuite.envs.registry import make_env, register, register_worlds
from rlsuite.errors import RlsuiteError

if TYPE_CHECKING:
    from rlsuite import agents
    from rlsuite.agents.checkpoint.saving import load
    from rlsuite.agents.registry import make_agent
    from rlsuite.envs.mdp_env import MDPEnv
    from rlsuite.envs.simulated import SimulatedEnv
    from rlsuite.experiments.api import compare
    from rlsuite.mdp.bellman import optimality_operator, policy_operator
    from rlsuite.mdp.evaluation import evaluate_policy
    from rlsuite.mdp.model import MDP
    from rlsuite.mdp.scoring import score
    from rlsuite.mdp.solving import solve
    from rlsuite.training.api import resume, train

__all__ = [
    "MDP",
    "MDPEnv",
    "RlsuiteError",
    "SimulatedEnv",
    "agents",
    "compare",
    "evaluate_policy",
    "load",
    "make_agent",
    "make_env",
    "optimality_operator",
    "policy_operator",
    "register",
    "resume",
    "score",
    "solve",
    "train",
]

# Imported on first use, to keep `import rlsuite` and `rlsuite --help` quick.
_HOMES = {
    "MDP": "mdp.model",
    "MDPEnv": "envs.mdp_env",
    "SimulatedEnv": "envs.simulated",
    "compare": "experiments.api",
    "evaluate_policy": "mdp.evaluation",
    "load": "agents.checkpoint.saving",
    "make_agent": "agents.registry",
    "optimality_operator": "mdp.bellman",
    "policy_operator": "mdp.bellman",
    "resume": "training.api",
    "score": "mdp.scoring",
    "solve": "mdp.solving",
    "train": "training.api",
}


def __getattr__(name: str) -> Any:
    if name == "agents":
        return importlib.import_module("rlsuite.agents")
    if name in _HOMES:
        return getattr(importlib.import_module(f"rlsuite.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'rlsuite' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


register_worlds()
display.pictures = lambda: importlib.import_module("rlsuite.viewer.export.pictures")
display.new_window = lambda: importlib.import_module("rlsuite.viewer.window.render").RenderWindow()
sampling.estimating = lambda: importlib.import_module("rlsuite.training.estimating")
