"""How `MDP.estimate` gets its samples, without importing the agents and the runner."""

from collections.abc import Callable
from typing import Any

# `import rlsuite` supplies it. It imports `training.estimating` only when it is called.
estimating: Callable[[], Any]
