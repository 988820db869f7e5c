"""A grid world as data, and its MDP: a move, a slip, the wind, and then what the cell does."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pydantic

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.io.numbers import Number
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP
from rlsuite.models.validation import check_outcome_count
from rlsuite.settings import Settings

# The last four are the king's moves. Each four go clockwise.
ACTIONS = ("up", "right", "down", "left", "up-right", "down-right", "down-left", "up-left")
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)])
MAX_SIDE = 2048
_SIDES = 4
Sensor = Literal["walls", "wall-count"]


class Cell(Settings):
    """What a symbol on the map stands for."""

    wall: bool = False
    start: bool = False
    exit: bool = False
    pit: bool = False  # sends the agent back to a start
    teleport: str | None = None  # the symbol it sends the agent to
    reward: Number | None = None  # None means the step reward
    wind: Literal["up", "right", "down", "left"] | None = None
    strength: int = pydantic.Field(default=1, ge=1, le=100)
    becomes: str | None = None  # the symbol it acts as once the grid has changed

    def has(self, trait: str) -> bool:
        return bool(getattr(self, trait))

    @pydantic.model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        roles = [*filter(self.has, ("wall", "start", "exit", "pit", "teleport"))]
        if len(roles) > 1:
            raise ValueError(f"a cell cannot be both {roles[0]} and {roles[1]}; drop one")
        if self.wall and (self.reward is not None or self.wind):
            raise ValueError("a wall has no reward or wind; bump_reward prices walking into one")
        if self.strength != 1 and not self.wind:
            raise ValueError('strength needs a direction; add one, as in wind = "up"')
        return self


# Known without a legend. S, F, H and G are FrozenLake's.
LEGEND = {
    ".": Cell(),
    "#": Cell(wall=True),
    "S": Cell(start=True),
    "F": Cell(),
    "H": Cell(exit=True, reward=0),
    "G": Cell(exit=True, reward=1),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Grid:
    """States are the cells that are not walls, row by row from the top left.

    A wall that comes or goes is a state throughout, so that the numbering never changes.
    """

    rows: Sequence[str]
    legend: Mapping[str, Cell]
    step_reward: float = 0.0
    # The probabilities of going ahead, right, backward and left of the chosen direction.
    slips: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 0.0)
    reward_on: Literal["state", "arrival"] = "arrival"
    gamma: float = 0.99
    bump_reward: float | None = None
    king_moves: bool = False
    random_wind: bool = False
    sensor: Sensor | None = None
    sensor_error: float = 0.1
    changed: bool = False  # whether symbols act as what they become

    @cached_property
    def cells(self) -> dict[str, Cell]:
        """What each symbol stands for now."""
        return {
            symbol: self.legend[cell.becomes] if self.changed and cell.becomes else cell
            for symbol, cell in self.legend.items()
        }

    @cached_property
    def _codes(self) -> Ints:
        return np.array(self.rows).view(np.uint32).reshape(len(self.rows), -1)

    def per_cell(self, value_of: Callable[[str], float]) -> np.ndarray:
        """(rows, columns): a function of each cell's symbol."""
        codes = [ord(symbol) for symbol in self.legend]
        values = np.array([value_of(symbol) for symbol in self.legend])
        table = np.zeros((max(codes) + 1, *values.shape[1:]), values.dtype)
        table[codes] = values
        return table[self._codes]

    def where(self, trait: str) -> Bools:
        """(rows, columns): the cells that are a "wall", a "start", an "exit", a "pit" and so on."""
        return self.per_cell(lambda symbol: self.cells[symbol].has(trait))

    @cached_property
    def rewards(self) -> Floats:
        """(rows, columns): each cell's reward."""
        own = {s: cell.reward for s, cell in self.cells.items() if cell.reward is not None}
        return self.per_cell(lambda symbol: own.get(symbol, float(self.step_reward)))

    @cached_property
    def state_at(self) -> Ints:
        """(rows, columns): each cell's state, and −1 for a wall."""
        legend = self.legend
        is_open = self.per_cell(
            lambda s: not (legend[s].wall and legend[legend[s].becomes or s].wall)
        )
        return np.where(is_open, is_open.cumsum(dtype=np.int32).reshape(is_open.shape) - 1, -1)

    @cached_property
    def positions(self) -> Ints:
        """(S, 2): each state's row and column."""
        return np.argwhere(self.state_at >= 0)

    @cached_property
    def ignores_action(self) -> Bools:
        """(S,): the exits, pits and teleports, where every action does the same."""
        held = self.where("exit")
        if self.reward_on == "state":
            held = held | self.where("pit") | self.where("teleport")
        return held[self.state_at >= 0]

    def states_of(self, symbol: str) -> Ints:
        """The states drawn with `symbol`."""
        return self.state_at[self._codes == ord(symbol)]


def mdp_of_grid(grid: Grid) -> MDP:
    is_state = grid.state_at >= 0
    is_exit, is_start, windy = (grid.where(trait)[is_state] for trait in ("exit", "start", "wind"))
    n_states, n_actions = len(is_exit), 8 if grid.king_moves else 4
    turns = np.flatnonzero(grid.slips)
    gusts = [-1, 0, 1] if grid.random_wind and windy.any() else [0]
    check_outcome_count(n_states * n_actions * len(turns) * len(gusts))

    # Axes are state, action, slip and gust.
    state = np.arange(n_states, dtype=np.int32)[:, None, None, None]
    action = np.arange(n_actions)[:, None, None]
    move = action[..., 0] // 4 * 4 + (action[..., 0] + turns) % 4
    neighbour = _neighbours(grid, n_actions)
    target = _blown(grid, neighbour, gusts).take(move, axis=1)
    gust_probability = np.where(windy[state], 1 / len(gusts), np.equal(gusts, 0))
    probability = np.array(grid.slips)[turns, None] * gust_probability

    # In some cells the action does not matter, and there is one outcome.
    sends = (grid.where("pit") | grid.where("teleport"))[is_state]
    on_leaving = grid.reward_on == "state"
    held = grid.ignores_action
    target[held] = state[held]
    probability[held] = 0
    probability[held, :, 0, 0] = 1

    paying = state if on_leaving else target
    reward = grid.rewards[is_state][paying]
    if not on_leaving:
        reward[is_exit] = 0
    if grid.bump_reward is not None:
        blocked = (neighbour == state[..., 0, 0]) & ~held[:, None]
        reward = np.where(blocked[:, move, None] & (target == state), grid.bump_reward, reward)
    outcomes: dict[str, Any] = {
        "state": state,
        "action": action,
        "next_state": target,
        "probability": probability,
        "reward": reward,
        "terminated": is_exit[paying],
    }
    if sends.any():
        outcomes = _sent_on(grid, outcomes, sends[paying] & (on_leaving | (target != state)))
    mdp = MDP.from_outcomes(
        n_states,
        n_actions,
        **outcomes,
        start=is_start / is_start.sum(),
        gamma=grid.gamma,
        action_names=ACTIONS[:n_actions],
    )
    mdp = dataclasses.replace(mdp, geometry=grid)
    return _with_sensor(mdp, grid) if grid.sensor else mdp


def _neighbours(grid: Grid, n_moves: int) -> Ints:
    """(S, moves): where each move leads. A move into a wall or off the map stays put."""
    here, is_state = grid.state_at, grid.state_at >= 0
    rows, columns = here.shape
    bordered = np.pad(np.where(grid.where("wall"), -1, here), 1, constant_values=-1)
    shifted = (bordered[r : r + rows, c : c + columns] for r, c in MOVES[:n_moves] + 1)
    return np.column_stack([np.where(there < 0, here, there)[is_state] for there in shifted])


def _blown(grid: Grid, neighbour: Ints, gusts: list[int]) -> Ints:
    """(S, moves, gusts): where each move ends, after the wind of the cell it began in."""
    landing = np.repeat(neighbour[:, :, None], len(gusts), axis=2)
    for symbol, cell in grid.cells.items():
        if not cell.wind:
            continue
        states, wind = grid.states_of(symbol), ACTIONS.index(cell.wind)
        for move, gust in np.ndindex(landing.shape[1:]):
            step, strength = MOVES[move], cell.strength + gusts[gust]
            # Cancelling first keeps an edge from stopping a move that the wind would have undone.
            if strength and step @ MOVES[wind] < 0:
                step, strength = step + MOVES[wind], strength - 1
            at = neighbour[states, MOVES.tolist().index(step.tolist())] if step.any() else states
            for _ in range(strength):
                at = neighbour[at, wind]
            landing[states, move, gust] = at
    return landing


def _sent_on(grid: Grid, outcomes: dict[str, np.ndarray], sent: Bools) -> dict[str, np.ndarray]:
    """Each `sent` outcome becomes one for every cell that its pit or teleport leads to."""
    sent = sent & (outcomes["probability"] > 0)
    sent = np.broadcast_to(sent, outcomes["next_state"].shape)
    ends, first, count = _destinations(grid)
    shares = count[outcomes["next_state"][sent]]
    if (shares > 1).any():
        check_outcome_count(sent.size + int((shares - 1).sum()))
        copies = np.ones(sent.shape, np.int32)
        copies[sent] = shares
        outcomes["probability"] = outcomes["probability"] / copies
        outcomes = {name: _repeated(column, copies) for name, column in outcomes.items()}
        sent = _repeated(sent, copies)
    nth = np.arange(shares.sum()) - np.repeat(shares.cumsum() - shares, shares)
    via = outcomes["next_state"][sent]
    outcomes["next_state"][sent] = end = ends[first[via] + nth]
    if grid.reward_on == "arrival":
        outcomes["terminated"][sent] = grid.where("exit")[grid.state_at >= 0][end]
        outcomes["reward"][sent] = _both_rewards(grid, via, end)
    return outcomes


def _repeated(column: np.ndarray, copies: Ints) -> np.ndarray:
    return np.repeat(np.broadcast_to(column, copies.shape), copies.ravel())


def _destinations(grid: Grid) -> tuple[Ints, Ints, Ints]:
    """State s sends the agent to one of `ends[first[s]:][:count[s]]`."""
    first, count = np.zeros((2, len(grid.positions)), np.int64)
    ends = np.zeros(0, np.int32)
    for symbol, cell in grid.cells.items():
        if (cell.pit or cell.teleport) and len(senders := grid.states_of(symbol)):
            to = (
                grid.states_of(cell.teleport)
                if cell.teleport
                else grid.state_at[grid.where("start")]
            )
            first[senders], count[senders] = len(ends), len(to)
            ends = np.concatenate([ends, to])
    return ends, first, count


def _both_rewards(grid: Grid, via: Ints, end: Ints) -> Floats:
    """What two cells entered in one step pay of their own, or the step reward if neither does."""
    is_state = grid.state_at >= 0
    pays = grid.per_cell(lambda symbol: grid.cells[symbol].reward is not None)[is_state]
    own = np.where(pays, grid.rewards[is_state], 0.0)
    return np.where(pays[via] | pays[end], own[via] + own[end], grid.step_reward)


def _with_sensor(mdp: MDP, grid: Grid) -> MDP:
    """A noisy sensor of the walls around a cell hides the state."""
    check_outcome_count(mdp.legal.size * 2**_SIDES)
    is_wall = np.pad(grid.where("wall"), 1, constant_values=True)
    rows, columns = (grid.positions[:, None] + 1 + MOVES[:_SIDES]).transpose(2, 0, 1)
    sense = _which_walls if grid.sensor == "walls" else _how_many_walls
    emissions, names = sense(is_wall[rows, columns], grid.sensor_error)
    return POMDP.from_mdp(mdp, emissions, observation_names=names).mdp


def _which_walls(walls: Bools, error: float) -> tuple[Floats, list[str]]:
    """A bit for each side, and each is wrong independently."""
    readings = np.arange(2**_SIDES)[:, None] >> np.arange(_SIDES) & 1
    wrong = walls @ (1 - readings.T) + ~walls @ readings.T
    names = ["+".join(np.compress(bits, ACTIONS[:_SIDES])) or "no-wall" for bits in readings]
    return error**wrong * (1 - error) ** (_SIDES - wrong), names


def _how_many_walls(walls: Bools, error: float) -> tuple[Floats, list[str]]:
    """A wrong count is any other that occurs in this grid, with equal probability."""
    counts, true = np.unique(walls.sum(axis=1), return_inverse=True)
    names = [f"walls-{count}" for count in counts]
    if len(counts) == 1:
        return np.ones((len(walls), 1)), names
    return np.where(np.eye(len(counts))[true], 1 - error, error / (len(counts) - 1)), names
