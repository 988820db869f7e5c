import numpy as np
from pydantic import Field

from rlsuite.arrays import Floats, Ints
from rlsuite.envs.grid.model import MAX_SIDE
from rlsuite.envs.world import Seed, TableWorld, generator
from rlsuite.models.mdp import MDP
from rlsuite.settings import Gamma


class DeepSea(TableWorld):
    """Only a diver who always goes right, at a cost, finds the treasure (Osband et al., 2020)."""

    gamma: Gamma = 1.0
    size: int = Field(10, ge=1, le=MAX_SIDE)
    """steps in an episode"""
    move_cost: float = 0.01
    """what going right all the way costs in total"""
    shuffle: bool = True
    """which action goes right differs from state to state; otherwise it is action 1"""
    seed: Seed = 0

    def coordinates(self, n_states: int = 0) -> Ints:
        """Depth and column. The diver is never further right than deep."""
        return np.column_stack(np.tril_indices(self.size))

    def places(self, n_states: int) -> Floats:
        return self.coordinates()[:, ::-1].astype(np.float64)

    def model(self) -> MDP:
        depth, column = self.coordinates().T[:, :, None]
        state = np.arange(len(depth))[:, None]
        swapped = self.shuffle & (generator(self.seed).random(state.shape) < 0.5)
        right = np.array([False, True]) ^ swapped
        below = (depth + 1) * (depth + 2) // 2 + np.maximum(column + np.where(right, 1, -1), 0)
        at_bottom = depth == self.size - 1
        return MDP.from_outcomes(
            len(state),
            2,
            state=state,
            action=[0, 1],
            next_state=np.where(at_bottom, state, below),
            probability=1,
            reward=np.where(right, (column == self.size - 1) - self.move_cost / self.size, 0),
            terminated=at_bottom,
            start=0,
        )
