"""The MDP that a grid means: a move, a slip, the wind, and then what the cell does."""

from typing import Any

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.envs.grid.model import ACTIONS, MOVES, Grid
from rlsuite.models.mdp import MDP
from rlsuite.models.validation import check_outcome_count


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
    gust_chance = np.where(windy[state], 1 / len(gusts), np.equal(gusts, 0))
    probability = np.array(grid.slips)[turns, None] * gust_chance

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
    return MDP.from_outcomes(
        n_states,
        n_actions,
        **outcomes,
        start=is_start / is_start.sum(),
        gamma=grid.gamma,
        action_names=ACTIONS[:n_actions],
    )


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


def _sent_on(grid: Grid, outcomes: dict[str, Any], sent: np.ndarray) -> dict[str, Any]:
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
