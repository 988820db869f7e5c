"""`solve` to 1e-6 at γ = 0.99, against QuantEcon's fastest method: python FILE [SIDE...]

Each side starts from sparse arrays in the layout it prefers, and building its model is timed.
QuantEcon's policy iteration factors a matrix each round, and is far slower on these sizes, so the
race is against its value iteration and its modified policy iteration at several depths.
"""

import sys
import time

import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse
from timing import header, race, row, spread

import rlsuite

GAMMA, TOL = 0.99, 1e-6
METHODS = [("vi", 0), ("mpi", 10), ("mpi", 20), ("mpi", 60)]


def slippery_grid(side, goal):
    """Moves of 0.8, 0.1 and 0.1, each costing 1, until an absorbing goal."""
    n, goal = side * side, goal[0] * side + goal[1]
    states = np.arange(n)
    r, c = np.divmod(states, side)
    moves = [(-1, 0), (0, 1), (1, 0), (0, -1)]
    to = [(r + dr).clip(0, side - 1) * side + (c + dc).clip(0, side - 1) for dr, dc in moves]
    to = np.where(states == goal, goal, to)
    chances, rows = np.repeat([0.8, 0.1, 0.1], n), np.tile(states, 3)
    P = [sparse.csr_array((chances, (rows, to[[a, a - 1, a - 3]].ravel()))) for a in range(4)]
    return P, np.where(states == goal, 0.0, -1.0)[:, None].repeat(4, axis=1)


def random_mdp(n, successors=5):
    rng, rows = np.random.default_rng(0), np.repeat(np.arange(n), successors)
    P = []
    for _ in range(4):
        chances = rng.dirichlet(np.ones(successors), n).ravel()
        P.append(sparse.csr_array((chances, (rows, rng.integers(n, size=len(rows)))), (n, n)))
    return P, rng.random((n, 4))


def compare(work, P, R, repeats):
    n = len(R)
    s, a = np.divmod(np.arange(4 * n), 4)
    Q = sparse.csr_matrix(sparse.vstack(P, "csr")[a * n + s])

    def theirs(method, k):
        model = DiscreteDP(R.ravel(), Q, GAMMA, s, a)
        # Its epsilon is the width of a bracket; the values are within half of that.
        return model.solve(method, epsilon=2 * TOL, max_iter=10**6, k=k).v

    def seconds(choice):
        started = time.perf_counter()
        theirs(*choice)
        return time.perf_counter() - started

    method, k = min(METHODS, key=seconds)
    (ours, peer), values = race(
        lambda: rlsuite.solve(rlsuite.MDP.from_arrays(P, R, gamma=GAMMA), tol=TOL).values,
        lambda: theirs(method, k),
        repeats=repeats,
    )
    ratio = spread([b / a for a, b in zip(ours, peer, strict=True)])
    gap = np.abs(values[0] - values[1]).max()
    row(work, spread(ours), spread(peer), ratio, f"{method}, k = {k}", f"{gap:.1g}")


def main(sides):
    DiscreteDP([0.0], sparse.csr_matrix([[1.0]]), GAMMA, [0], [0]).solve("mpi")  # compiles
    header("Model", "rlsuite, s", "QuantEcon, s", "Ratio", "Its fastest method", "Largest gap")
    compare("random, 100,000 states", *random_mdp(100_000), repeats=11)
    for side in sides:
        goals = {"far corner": (side - 1, side - 1), "off centre": (side // 3, side // 2)}
        goals |= {"first corner": (0, 0)} if side < 500 else {}
        for name, goal in goals.items():
            compare(f"{side}×{side} grid, goal {name}", *slippery_grid(side, goal), repeats=3)


if __name__ == "__main__":
    main([*map(int, sys.argv[1:])] or [300, 1000])
