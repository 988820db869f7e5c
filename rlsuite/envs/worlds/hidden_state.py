"""Worlds that hide their state."""

import numpy as np
from pydantic import Field

from rlsuite.arrays import Floats, Ints
from rlsuite.envs.grid import ACTIONS, MOVES
from rlsuite.envs.world import ChainWorld, Seed, TableWorld, generator
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP
from rlsuite.settings import Gamma


class Tiger(ChainWorld):
    """Hidden state: listen for the tiger, or open a door (Kaelbling, Littman & Cassandra, 1998)."""

    gamma: Gamma = 0.95
    accuracy: float = Field(0.85, ge=0, le=1)
    """probability of hearing the tiger on the side where it is"""

    def model(self) -> MDP:
        stay, shuffle = np.eye(2), np.full((2, 2), 0.5)
        mdp = MDP.from_outcomes(
            2,
            3,
            state=np.arange(2)[:, None],
            action=np.arange(3)[:, None, None],
            next_state=np.arange(2),
            probability=[stay, shuffle, shuffle],
            reward=np.array([[-1, -1], [-100, 10], [10, -100]])[:, :, None],
            state_names=["tiger-left", "tiger-right"],
            action_names=["listen", "open-left", "open-right"],
        )
        heard = np.where(stay, self.accuracy, 1 - self.accuracy)
        names = ["hear-left", "hear-right"]
        return POMDP.from_mdp(mdp, [heard, shuffle, shuffle], observation_names=names).mdp


class ShortCorridor(ChainWorld):
    """Aliased: its states look alike, and one swaps the actions (Sutton & Barto, example 13.1)."""

    gamma: Gamma = 1.0

    def model(self) -> MDP:
        mdp = MDP.from_outcomes(
            4,
            2,
            state=[[0], [1], [2]],
            action=[0, 1],
            next_state=[[0, 1], [2, 0], [1, 3]],
            probability=1,
            reward=-1,
            start=0,
            state_names=["start", "swapped", "third", "goal"],
            action_names=["left", "right"],
        )
        return POMDP.from_mdp(mdp, np.ones((4, 1)), observation_names=["corridor"]).mdp


UP, RIGHT, DOWN, LEFT = range(4)
_SEEN = ["entrance", "sign-up", "sign-down", "corridor", "junction"]


class TMaze(TableWorld):
    """Hidden state: a sign says which way to turn, at a junction further on (Bakker, 2002)."""

    gamma: Gamma = 0.98
    length: int = Field(2, ge=0, le=1000)
    """cells between the sign and the junction; an agent needs a memory of this plus 2"""

    def model(self) -> MDP:
        n = self.length + 3  # with the entrance, the sign and the junction
        goal, cell, action = np.ogrid[:2, :n, :4]  # goal 0 is up
        after = np.clip(cell + (action == RIGHT) - (action == LEFT), 0, n - 1)
        turns = (cell == n - 1) & ((action == UP) | (action == DOWN))
        is_right = turns & (action == np.where(goal, DOWN, UP))
        cells = ["entrance", "sign", *(f"corridor{i + 1}" for i in range(self.length)), "junction"]
        mdp = MDP.from_outcomes(
            2 * n,
            4,
            state=goal * n + cell,
            action=action,
            next_state=goal * n + after,
            probability=1,
            reward=np.where(is_right, 4, np.where(after == cell, -0.1, 0)),
            terminated=turns,
            start=np.tile(np.eye(n)[0], 2) / 2,
            state_names=[f"{name}-{way}" for way in ("up", "down") for name in cells],
            action_names=["up", "right", "down", "left"],
        )
        seen = [o for sign in (1, 2) for o in (0, sign, *[3] * self.length, 4)]
        return POMDP.from_mdp(mdp, np.eye(len(_SEEN))[seen], observation_names=_SEEN).mdp

    def places(self, mdp: MDP) -> Floats:
        goal, cell = np.divmod(np.arange(mdp.n_states), mdp.n_states // 2)
        return np.column_stack([cell, goal])


SAMPLE = 4  # after the four moves, and before a check of each rock


class RockSample(TableWorld):
    """Hidden state: sense which rocks are good, sample them and leave (Smith & Simmons, 2004).

    Sampling pays 10 on a good rock, which it spoils, and −10 anywhere else. Leaving by the right
    edge pays 10. State `cell · 2^rocks + bits` has a bit set for each good rock.
    """

    gamma: Gamma = 0.95
    size: int = Field(4, ge=2, le=10)
    """cells along each side"""
    rocks: int = Field(4, ge=1, le=10)
    """rocks, each as likely to be good as bad"""
    sensor_range: float = Field(2.0, gt=0)
    """distance at which a check is right three times in four"""
    seed: Seed = 0

    def model(self) -> MDP:
        size, kinds = self.size, 2**self.rocks
        if self.rocks > size**2:
            raise RlsuiteError(f"{self.rocks} rocks do not fit in {size**2} cells; use fewer")
        rock_cells = generator(self.seed).choice(size**2, self.rocks, replace=False)
        s, a = np.arange(size**2 * kinds), np.arange(SAMPLE + 1 + self.rocks)
        cell, bits = np.divmod(s, kinds)
        place = np.column_stack(np.divmod(cell, size))
        is_good = (bits[:, None] >> np.arange(self.rocks) & 1).astype(bool)

        next_state, reward = np.tile(s[:, None], len(a)), np.zeros((len(s), len(a)))
        moved = place[:, None] + MOVES[:SAMPLE]
        next_state[:, :SAMPLE] = moved.clip(0, size - 1) @ [size, 1] * kinds + bits[:, None]
        leaves = np.zeros(reward.shape, bool)
        leaves[:, :SAMPLE] = moved[..., 1] == size
        reward[leaves] = 10
        found = (is_good & (cell[:, None] == rock_cells)) @ 2 ** np.arange(self.rocks)
        next_state[:, SAMPLE], reward[:, SAMPLE] = s - found, np.where(found, 10, -10)

        mdp = MDP.from_outcomes(
            len(s),
            len(a),
            state=s[:, None],
            action=a,
            next_state=next_state,
            probability=1,
            reward=reward,
            terminated=leaves,
            start=(cell == size // 2 * size) / kinds,
            state_names=[
                f"r{row}c{column}-{''.join(np.where(good, 'G', 'b'))}"
                for (row, column), good in zip(place, is_good, strict=True)
            ],
            action_names=[*ACTIONS[:SAMPLE], "sample", *(f"check{i}" for i in range(self.rocks))],
        )
        rock_places = np.column_stack(np.divmod(rock_cells, size))
        emissions = self._emissions(place, rock_places, is_good)
        return POMDP.from_mdp(mdp, emissions, observation_names=["none", "good", "bad"]).mdp

    def places(self, mdp: MDP) -> Floats:
        """Each cell is a block, with a state for each way that the rocks can be."""
        cell, bits = np.divmod(np.arange(mdp.n_states), 2**self.rocks)
        width, height = 2 ** ((self.rocks + 1) // 2), 2 ** (self.rocks // 2)
        (row, column), (y, x) = np.divmod(cell, self.size), np.divmod(bits, width)
        return np.column_stack([column * (width + 1) + x, row * (height + 1) + y])

    def _emissions(self, place: Ints, rock_places: Ints, is_good: np.ndarray) -> Floats:
        distance = np.linalg.norm(place[:, None] - rock_places, axis=2)
        accuracy = (1 + 0.5 ** (distance / self.sensor_range)) / 2
        says_good = np.where(is_good, accuracy, 1 - accuracy).T
        emissions = np.zeros((SAMPLE + 1 + self.rocks, len(place), 3))
        emissions[: SAMPLE + 1, :, 0] = 1
        emissions[SAMPLE + 1 :, :, 1], emissions[SAMPLE + 1 :, :, 2] = says_good, 1 - says_good
        return emissions
