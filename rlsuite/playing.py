"""How a solved POMDP becomes an agent, without importing the agents."""

from collections.abc import Callable
from typing import Any

# `import rlsuite` supplies it. It imports the agent only when it is called.
solved_agents: Callable[[], Any]
