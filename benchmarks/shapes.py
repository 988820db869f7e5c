"""Models of different shapes and any size, for the planners' benchmarks."""

import itertools

import numpy as np

import rlsuite


def model(next_state, probability, reward, gamma):
    """From (S, A, K) successors, of which those with no probability are dropped."""
    (n_states, n_actions), kept = reward.shape, np.broadcast_to(probability > 0, next_state.shape)
    counts = kept.sum(axis=2, dtype=np.int32).ravel()
    return rlsuite.MDP(
        n_states,
        n_actions,
        offsets=np.append(np.int32(0), counts.cumsum(dtype=np.int32)),
        next_state=next_state[kept].astype(np.int32, copy=False),
        probability=np.broadcast_to(probability, kept.shape)[kept],
        reward=reward.ravel().repeat(counts),
        terminated=np.zeros(counts.sum(), np.bool_),
        start=np.eye(1, n_states)[0],
        gamma=gamma,
    )


def random(n_states, gamma=0.99):
    """Eight actions, each with eight successors: one from each eighth of the states."""
    rng, width = np.random.default_rng(0), n_states // 8
    to = rng.integers(width, size=(n_states, 8, 8), dtype=np.int32) + width * np.arange(8)
    return model(to, rng.dirichlet(np.ones(8), (n_states, 8)), rng.random((n_states, 8)), gamma)


def queues(count, places, gamma=0.999):
    """Queues in a row. Each server works slowly or, at a price, fast; and waiting has a cost."""
    states = np.arange(places**count, dtype=np.int32)
    lengths, strides = np.unravel_index(states, [places] * count), places ** np.arange(count)[::-1]
    to = [states, states + strides[0] * (lengths[0] < places - 1)]
    for i in range(count):
        is_last = i == count - 1
        moves = (lengths[i] > 0) & (is_last or lengths[i + 1] < places - 1)
        to.append(states + moves * ((0 if is_last else strides[i + 1]) - strides[i]))
    is_fast = np.array([*itertools.product([0, 1], repeat=count)])
    rates = np.column_stack([np.ones(len(is_fast)), 0.8 + 0.7 * is_fast]) / (1 + 1.5 * count)
    probability = np.column_stack([(1 - rates.sum(axis=1)).round(15), rates])
    waiting = sum((1 + i / 2) * length for i, length in enumerate(lengths))
    to = np.broadcast_to(np.int32(to).T[:, None], (len(states), *probability.shape))
    return model(to, probability, -0.01 * waiting[:, None] - 0.5 * is_fast.sum(axis=1), gamma)


def chain(n_states, gamma=0.999):
    """A river that pays a little at the near end, and much more at the far one."""
    return rlsuite.MDP.from_env(rlsuite.make_env("river-swim", states=n_states), gamma)


def grid(side, gamma=0.99):
    """Moves of 0.8, 0.1 and 0.1, each costing 1, until an absorbing goal off the centre."""
    states, goal = np.arange(side * side), side // 3 * side + side // 2
    r, c = np.divmod(states, side)
    moves = [(-1, 0), (0, 1), (1, 0), (0, -1)]
    to = [(r + dr).clip(0, side - 1) * side + (c + dc).clip(0, side - 1) for dr, dc in moves]
    to = np.where(states == goal, goal, to).T[:, [[a, a - 1, a - 3] for a in range(4)]]
    reward = np.where(states == goal, 0.0, -1.0)[:, None].repeat(4, axis=1)
    return model(to, np.array([0.8, 0.1, 0.1]), reward, gamma)
