"""A shop reorders one product each day. Its state is the stock on the shelf."""

CAPACITY = 20

gamma = 0.95
start = 0
max_episode_steps = 100


def actions(stock):
    return range(CAPACITY - stock + 1)  # units to order, which arrive at once


def step(stock, order, rng):
    demand = rng.poisson(4)
    sold = min(stock + order, demand)
    left = stock + order - sold
    cost = 10 * (order > 0) + 2 * order + left
    return left, 8 * sold - cost, False
