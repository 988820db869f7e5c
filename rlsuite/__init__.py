"""Classical reinforcement learning for Gymnasium: textbook code, exact scores, compiled speed."""

import importlib
from typing import TYPE_CHECKING, Any

from rlsuite.envs.registry import make_env, register, register_worlds
from rlsuite.errors import RlsuiteError

if TYPE_CHECKING:
    from rlsuite import agents
    from rlsuite.agents.checkpoint.saving import load
    from rlsuite.agents.registry import make_agent
    from rlsuite.envs.mdp_env import MDPEnv
    from rlsuite.envs.simulated import SimulatedEnv
    from rlsuite.evaluation.scoring import evaluate_policy, policy_operator, score
    from rlsuite.evaluation.trees import simplify
    from rlsuite.experiments.api import compare
    from rlsuite.models.mdp import MDP
    from rlsuite.models.pomdp import POMDP
    from rlsuite.offline.datasets.dataset import Dataset
    from rlsuite.offline.estimating import estimate_value
    from rlsuite.offline.fitting import fit
    from rlsuite.offline.recording import collect
    from rlsuite.planning.bellman import optimality_operator
    from rlsuite.planning.solving import solve
    from rlsuite.plotting.heat_maps import plot_policy
    from rlsuite.policies.export import export
    from rlsuite.policies.predicting import predict
    from rlsuite.runs.api import resume, train

# Imported on first use, to keep `import rlsuite` and `rlsuite --help` quick.
_HOMES = {
    "Dataset": "offline.datasets.dataset",
    "MDP": "models.mdp",
    "MDPEnv": "envs.mdp_env",
    "POMDP": "models.pomdp",
    "SimulatedEnv": "envs.simulated",
    "collect": "offline.recording",
    "compare": "experiments.api",
    "estimate_value": "offline.estimating",
    "evaluate_policy": "evaluation.scoring",
    "export": "policies.export",
    "fit": "offline.fitting",
    "load": "agents.checkpoint.saving",
    "make_agent": "agents.registry",
    "optimality_operator": "planning.bellman",
    "plot_policy": "plotting.heat_maps",
    "policy_operator": "evaluation.scoring",
    "predict": "policies.predicting",
    "resume": "runs.api",
    "score": "evaluation.scoring",
    "simplify": "evaluation.trees",
    "solve": "planning.solving",
    "train": "runs.api",
}
__all__ = ["RlsuiteError", "agents", "make_env", "register", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "agents":
        return importlib.import_module("rlsuite.agents")
    if name in _HOMES:
        return getattr(importlib.import_module(f"rlsuite.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'rlsuite' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


register_worlds()
