"""What every built-in world is: its settings, and how to build it from them."""

import abc

from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.settings import Settings


class World(Settings, abc.ABC):
    """The first line of a subclass's docstring is what `rlsuite list` shows."""

    @abc.abstractmethod
    def build(self, render_mode: str | None) -> MDPEnv: ...
