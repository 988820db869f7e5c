"""The agents, one algorithm a file, and the parts to build your own from."""

import pkgutil
from typing import Any

from rlsuite.agents.registry import AGENTS

_PARTS = (
    "tabular.active_agent:ActiveAgent",
    "tabular.active_agent:SteppingAgent",
    "agent:Agent",
    "parts.exploration:Exploration",
)
# Imported on first use, so that a run loads only the agent it needs.
_HOMES = {home.partition(":")[2]: f"{__name__}.{home}" for home in (*AGENTS.values(), *_PARTS)}
_HOMES |= {"Follower": "rlsuite.policies.follower:Follower", "rule": "rlsuite.jit:rule"}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(_HOMES[name])


def __dir__() -> list[str]:
    return __all__
