"""`solve` to 1e-6 against QuantEcon, mdpsolver and Storm: python FILE [CRITERION] [MODEL...]

Every library is given expected rewards and sparse transitions in its own form, which is not
timed. Each of its methods is tried, and the fastest that reaches the accuracy then takes turns
with rlsuite. A run has a process of its own, so that a slow one can be stopped.
"""

import dataclasses
import itertools
import math
import multiprocessing
import signal
import sys
import time
from functools import partial

import numpy as np
import shapes
from scipy import sparse
from timing import header, row, spread

import rlsuite
from rlsuite.models.mdp import judged_by

TOL, LIMIT, ROUNDS = 1e-6, 10.0, 5
MODELS = {
    "random": ("Random, 50,000 × 8 × 8", partial(shapes.random, 50_000)),
    "queues": ("Two queues in a row, 200 × 200", partial(shapes.queues, 2, 200)),
    "queue": ("One queue, 100,000", partial(shapes.queues, 1, 100_000)),
    "chain": ("Chain, 100,000", partial(shapes.chain, 100_000)),
    "grid": ("Grid, 300 × 300", partial(shapes.grid, 300)),
}

# A library yields its methods by name. Each is a function that prepares a run and returns it.


def ours(mdp, criterion):
    def prepare():
        fresh = dataclasses.replace(judged_by(mdp, criterion))  # which has remembered nothing
        fresh.transitions, fresh.expected_reward  # noqa: B018
        return lambda: answer(rlsuite.solve(fresh, criterion=criterion, tol=TOL))

    def answer(solution):
        return solution.values if criterion == "discounted" else solution.policy

    return prepare


def merged(mdp):
    matrix = sparse.csr_matrix(mdp.transitions, copy=True)
    matrix.sum_duplicates()
    return matrix


def quantecon(mdp, criterion):
    from quantecon.markov import DiscreteDP

    s, a = np.divmod(np.arange(mdp.legal.size), mdp.n_actions)
    model = DiscreteDP(mdp.expected_reward.flatten(), merged(mdp), mdp.gamma, s, a)
    model.solve("mpi", max_iter=1)  # compiles

    def run(method, k):
        # Its epsilon is the width of a bracket; the values are within half of that.
        return model.solve(method, epsilon=2 * TOL, max_iter=10**7, k=k).v

    for method, k in [*(("mpi", k) for k in (20, 5, 10, 60, 200)), ("pi", 0), ("vi", 0)]:
        yield f"{method} {k or ''}".strip(), partial(partial, run, method, k)


def mdpsolver(mdp, criterion):
    from mdpsolver import model

    def nested(entries):
        entries = entries.tolist()
        rows = [entries[i:j] for i, j in itertools.pairwise(matrix.indptr.tolist())]
        return [rows[i : i + mdp.n_actions] for i in range(0, len(rows), mdp.n_actions)]

    def prepare(**how):
        solver = model()
        solver.mdp(mdp.gamma, rewards, tranMatProbs=probs, tranMatColumns=columns)

        def run():
            solver.solve(tolerance=TOL, criterion=criterion, **how)
            return solver.getValueVector() if criterion == "discounted" else solver.getPolicy()

        return run

    matrix, rewards = merged(mdp), mdp.expected_reward.tolist()
    probs, columns = nested(matrix.data), nested(matrix.indices)
    updates = {"threads": {}, "one thread": {"parallel": False}}
    if criterion == "discounted":  # it has no other updates for the average reward
        updates["Gauss–Seidel"] = {"update": "gs", "parallel": False}
    for method, k in ("mpi", 100), ("mpi", 10), ("pi", 0), ("vi", 0):
        for name, how in updates.items():
            label = f"{method} {k or ''}".strip() + f", {name}"
            yield label, partial(prepare, algorithm=method, parIterLim=k or 100, **how)


def storm(mdp, criterion):
    """The discount is either its own operator, or a chance of ending, which all its methods take.

    It wants no negative rewards, so it minimises how far each falls short of the largest.
    """
    import stormpy
    from stormpy import datastructures, environments, models

    n, top, gamma = mdp.n_states, mdp.expected_reward.max(), mdp.gamma

    def built(going_on):
        ends = np.full((mdp.legal.size, 1), 1 - going_on)
        moves = sparse.bmat([[going_on * merged(mdp), ends], [None, [[1.0]]]], "csr").tocoo()
        builder = datastructures.SparseMatrixBuilder[float](has_custom_row_grouping=True)
        groups = [*range(0, mdp.legal.size + 1, mdp.n_actions)]
        builder.add_next_values(moves.row.tolist(), moves.col.tolist(), moves.data.tolist(), groups)
        labels = models.StateLabeling(n + 1)
        for label, state in ("init", 0), ("end", n):
            labels.add_label(label)
            labels.add_label_to_state(label, state)
        costs = [*(top - mdp.expected_reward).ravel().tolist(), 0.0]
        rewards = {"": models.SparseRewardModel[float](None, costs)}
        parts = models.SparseModelComponents[float](builder.build(), labels, rewards)
        return models.SparseMdp[float](parts)

    def run(model, formula, method, precision, linear="NATIVE"):
        env = stormpy.Environment()
        solvers = env.solver()
        solvers.set_linear_equation_solver_type(environments.EquationSolverType[linear])
        solvers.min_max().method = environments.MinMaxMethod[method]
        for solver in solvers.min_max(), solvers.native():
            solver.precision = stormpy.Rational(precision)
            solver.relative_termination_criterion = False
        (asked,) = stormpy.parse_properties(f"Rmin=? [{formula}]")
        costs = stormpy.model_checking(model, asked, environment=env).get_finite_value_vector()
        return top / (1 - gamma) - np.array(costs[:n])

    ending, small = partial(partial, run, built(gamma), 'F "end"'), TOL * (1 - gamma)
    for linear in "GMMXX", "EIGEN":
        yield f"pi, {linear.lower()}", partial(ending, "POLICY_ITERATION", small, linear)
    yield "vi", partial(ending, "VALUE_ITERATION", small)
    yield "topological", partial(ending, "TOPOLOGICAL", small)
    yield "optimistic vi", partial(ending, "OPTIMISTIC_VALUE_ITERATION", TOL)
    yield "sound vi", partial(ending, "SOUND_VALUE_ITERATION", TOL)
    discounted = built(1.0), f"Cdiscount={gamma}", "VALUE_ITERATION", TOL
    yield "discounted vi", partial(partial, run, *discounted)


PEERS = {"QuantEcon": quantecon, "mdpsolver": mdpsolver, "Storm": storm}


def timed(prepare, limit=LIMIT):
    """Seconds and answer, or ∞ and None. A quick run is repeated, since the first may load code."""

    def child():
        for _ in range(2):
            run = prepare()
            signal.setitimer(signal.ITIMER_REAL, limit)
            started = time.perf_counter()
            answer = run()
            seconds = time.perf_counter() - started
            signal.setitimer(signal.ITIMER_REAL, 0)
            if seconds > 1:
                break
        sender.send((seconds, np.array(answer)))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        return math.inf, None
    finally:
        process.join()


def compare(work, mdp, criterion, peers):
    truth = rlsuite.solve(mdp, "pi", criterion=criterion, tol=TOL / 1000)

    def is_accurate(answer):
        if criterion == "discounted":
            return np.abs(answer - truth.values).max() <= TOL + truth.error_bound
        earned = rlsuite.score(answer, mdp, criterion=criterion).policy_value
        return truth.start_value - earned <= TOL

    assert is_accurate(ours(mdp, criterion)()())
    cells, fastest = [], (math.inf, None)
    for peer in peers:
        best, cell = math.inf, f"over {LIMIT:g}"
        for name, prepare in PEERS[peer](mdp, criterion):
            seconds, answer = timed(prepare, min(LIMIT, 1.5 * best))
            if seconds < best and is_accurate(answer):
                best, cell = seconds, f"{seconds:.3g} ({name})"
                fastest = min(fastest, (seconds, prepare), key=lambda each: each[0])
            elif seconds < best:
                print(f"{work}: {peer}'s {name} is off, after {seconds:.3g} s", file=sys.stderr)
        cells.append(cell)
    times, ratios = [], []
    for _ in range(ROUNDS):
        times.append(timed(ours(mdp, criterion))[0])
        ratios.append(min(timed(fastest[1])[0] if fastest[1] else LIMIT, LIMIT) / times[-1])
    row(work, spread(times), *cells, spread(ratios) if fastest[1] else f"over {min(ratios):.0f}")


def main(asked=(), peers=tuple(PEERS)):
    criteria = {"discounted": peers, "average": [p for p in peers if p == "mdpsolver"]}
    for criterion in [c for c in criteria if c in asked] or criteria:
        if able := criteria[criterion]:
            header(f"Model, {criterion}", "rlsuite, s", *(f"{p}, s" for p in able), "Ratio")
            for name in [m for m in MODELS if m in asked] or MODELS:
                work, build = MODELS[name]
                compare(work, build(), criterion, able)


if __name__ == "__main__":
    main(sys.argv[1:])
