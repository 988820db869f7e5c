import numpy as np
from pydantic import Field

from rlsuite.envs.world import TableWorld
from rlsuite.models.mdp import MDP

State = tuple[int, int]  # free servers, and what the first customer in the queue would pay


class AccessControl(TableWorld):
    """Accept or reject each customer for a few servers (Sutton & Barto, example 10.2)."""

    parts = ("free_servers", "priority")

    servers: int = Field(10, ge=1, le=200)
    """how many there are; all are free at the start"""
    free: float = Field(0.06, ge=0, le=1)
    """probability at each step that a busy server, even one just taken, becomes free"""
    priorities: list[int] = Field([1, 2, 4, 8], min_length=1, max_length=10)
    """what each kind of customer pays; the kinds are equally common"""

    def start(self, rng: np.random.Generator) -> State:
        return self.servers, rng.choice(self.priorities)

    def actions(self, state: State) -> list[str]:
        return ["reject", "accept"] if state[0] else ["reject"]

    def step(self, state: State, action: str, rng: np.random.Generator) -> tuple[State, int, bool]:
        free, priority = state
        is_accepted = action == "accept"
        free -= is_accepted
        free += rng.binomial(self.servers - free, self.free)
        return (free, rng.choice(self.priorities)), priority * is_accepted, False

    def model(self) -> MDP:
        return MDP.from_function(self.step, self.start, self.actions)
