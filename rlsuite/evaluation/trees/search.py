"""A local search for the tree with the highest value.

By the performance difference lemma (Kakade & Langford 2002), a tree falls short of a policy π by
Σ d(s) [V^π(s) − Q^π(s, tree(s))], where d is the tree's own occupancy. With d held fixed, that is a
sum over states, which is quick to fit. Each fit is only a proposal, and is kept if it is no worse.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.evaluation.trees.fitting import Fit, leaves_of, purity, replaced
from rlsuite.evaluation.trees.judging import Judge, Judgement
from rlsuite.planning.occupancy import RewardProcess
from rlsuite.policies.trees.nodes import Leaf, Node, Rows, Split, height
from rlsuite.policies.trees.text import exceptions

_SAMPLE = 1500  # rows
_WORK, _FEWEST_MOVES, _MOST_MOVES = 2e9, 120, 1200  # at each depth
_CLIMBS = 4


class TreeSearch:
    """Each teacher is a table for each step, and the first is optimal."""

    def __init__(self, rows: Rows, judge: Judge, teachers: list[Sequence[np.ndarray]]) -> None:
        self._rows, self._judge, self._leaves = rows, judge, leaves_of(rows)
        self._guides = [(judge.occupancy(each), judge.advantages(each)) for each in teachers]
        self._taught = [self._likeliest(tables) for tables in teachers]
        self._rng, self._judged = np.random.default_rng(0), dict[int, Judgement]()
        self._anywhere = np.bincount(rows.live, minlength=len(rows.all)) / max(len(rows.live), 1)
        self._options = self._options_at(rows.live[:_SAMPLE])
        self._best: Node = Leaf(0)
        self._key = -np.inf, -np.inf  # the best tree's shortfall, negated, and its value
        self._tie = judge.tie
        work = judge.work + 10 * min(len(rows.all), _SAMPLE) * len(self._leaves)
        self._moves = int(np.clip(_WORK / work, _FEWEST_MOVES, _MOST_MOVES))

    def finalists(self, depth: int) -> Iterator[Node]:
        """The best at each depth in turn, each grown from the last, and then the imitations."""
        for level in range(depth + 1):
            self._search(level)
            yield self.pruned(self._best)
            if self._is_optimal:
                break
        yield from (self._tidied(each, self._rows.live) for each in self._imitations(depth))

    @property
    def _is_optimal(self) -> bool:
        return self._key >= (0.0, self._judge.optimum - self._tie)

    def _search(self, depth: int) -> None:
        starts = [self._best, *self._imitations(depth)]
        for steps, advantages in self._guides:
            for weights in steps + 1e-6 * self._anywhere, steps + self._anywhere:
                fit = self._fitted(weights, advantages)
                starts.append(fit.grow(np.arange(len(self._options[0])), depth))
        starts = sorted(dict.fromkeys(starts), key=lambda tree: -self._judgement(tree).merit)
        moves = self._moves if depth else _FEWEST_MOVES
        for i in range(_CLIMBS):
            self._climb(starts[i % len(starts)], depth, moves // (_CLIMBS + 2))
        self._climb(self._best, depth, 2 * moves // (_CLIMBS + 2))

    def _imitations(self, depth: int) -> Iterator[Node]:
        """CART, fitted to each teacher's actions."""
        rows, A = self._rows, self._rows.mdp.n_actions
        for actions in self._taught:
            for every in (rows.all, rows.live)[: 1 + (len(rows.live) < len(rows.all))]:
                sample = every[:: 1 + len(every) * A // 5_000_000]
                gains = 1.0 * (actions[sample, None] == np.arange(A))
                yield Fit(rows, sample, self._leaves, gains, None, purity).grow(
                    np.arange(len(sample)), depth
                )

    def _climb(self, tree: Node, depth: int, moves: int) -> None:
        now, own = self._judgement(tree), None
        seen = self._guides[0][0]  # where the recent proposals have been
        for _ in range(moves):
            if self._is_optimal:
                return
            steps, advantages = self._guides[self._rng.integers(len(self._guides))]
            if self._rng.random() < 0.4:
                own = self._judge.advantages([*self._rows.tables(tree)]) if own is None else own
                weights, advantages = _shares(now.steps) + 1e-3 * (seen + steps), own
            else:
                mix = self._rng.dirichlet([0.5] * 3)
                weights = mix[0] * steps + mix[1] * seen + mix[2] * _shares(now.steps)
            proposal = self._proposal(tree, depth, weights + 1e-6 * self._anywhere, advantages)
            if self._judge.limits and self._rng.random() < 0.4:  # one change may pay for another
                proposal = self._tidied(self._nudged(self._nudged(tree)), self._rows.live)
            found = self._judgement(proposal)
            seen = 0.9 * seen + 0.1 * _shares(found.steps)
            if found.merit >= now.merit - self._tie:
                own = own if found.merit <= now.merit + self._tie else None
                tree, now = proposal, found

    def _proposal(self, tree: Node, depth: int, weights: Floats, advantages: Floats) -> Node:
        """The tree with one of its nodes changed."""
        fit, rng, sample = self._fitted(weights, advantages), self._rng, self._options[0]
        nodes = [each for each in self._rows.walk(tree, sample) if len(each[1])]
        node, reached, path = nodes[rng.integers(len(nodes))]
        at, room, kind = sample.searchsorted(reached), depth - len(path), rng.random()
        k = int(rng.integers(len(self._rows.variables)))
        shares = np.sqrt(weights[reached]) + 1e-300
        cut = float(self._rows.variables[k].values[rng.choice(reached, p=shares / shares.sum())])
        if kind < 0.2:
            return self._tidied(self._nudged(tree), self._rows.live)
        if kind < 0.35 or not room:
            new = fit.grow(at, room)
        elif kind < 0.65:
            new = fit.under(at, k, cut, room)
        else:
            # Choose the best test between two subtrees: its own, or itself and a new one.
            is_own = isinstance(node, Split) and (kind < 0.85 or height(node) == room)
            side = at[self._rows.holds(k, cut, reached) == (rng.random() < 0.5)]
            pair = [*node[2:]] if is_own else [node, fit.grow(side, int(rng.integers(room)))]
            pair = pair[:: rng.choice([1, -1])]
            gains = np.zeros((len(sample), 2))
            for i, each in enumerate(pair):
                taken = advantages[reached, self._rows.actions(each, reached)]
                gains[at, i] = taken * self._weights[at]
            found = fit.best_split(at, gains, lambda sums: sums[:, 0], lambda sums: sums[:, 1])
            new = Split(*found, *pair) if found else node
        return self._tidied(replaced(tree, path, new), self._rows.live)

    def _nudged(self, tree: Node) -> Node:
        """With one cut or one action moved a little."""
        rng, rows, sample = self._rng, self._rows, self._options[0]
        nodes = [*rows.walk(tree, sample[:0])]
        node, _, path = nodes[rng.integers(len(nodes))]
        step = int(rng.choice([-1, 1]) * rng.geometric(0.6))
        if isinstance(node, Leaf):
            moved = node.constant + step
            node = node._replace(constant=moved if node.sign else moved % rows.mdp.n_actions)
        else:
            cuts = np.unique(rows.variables[node.variable].values[sample])
            node = node._replace(
                cut=float(cuts.take(cuts.searchsorted(node.cut) + step, mode="clip"))
            )
        return replaced(tree, path, node)

    def _fitted(self, weights: Floats, advantages: Floats) -> Fit:
        rows, self._weights = self._rows, weights[self._rows.live]
        if len(rows.live) > _SAMPLE:
            marks = (self._rng.random() + np.arange(_SAMPLE)) * self._weights.sum() / _SAMPLE
            places, counts = np.unique(
                self._weights.cumsum()[:-1].searchsorted(marks), return_counts=True
            )
            self._options = self._options_at(rows.live[places])
            self._weights = counts / np.float64(_SAMPLE)
        sample, taken = self._options
        gains = np.take_along_axis(advantages[sample] * self._weights[:, None], taken, axis=1)
        return Fit(rows, sample, self._leaves, gains, self._rng)

    def _options_at(self, sample: Ints) -> tuple[Ints, Ints]:
        """The sample, and the action of each leaf in each of its rows."""
        rows, (constant, sign, variable) = self._rows, np.array(self._leaves).T
        values = np.column_stack([each.values[sample] for each in rows.variables]).astype(np.int64)
        wanted = np.clip(constant + sign * values[:, variable], 0, rows.mdp.n_actions - 1)
        return sample, np.take_along_axis(rows.stand_in[rows.state[sample]], wanted, axis=1)

    def _tidied(self, node: Node, rows: Ints) -> Node:
        """Without the tests that decide nothing, which would use up depth."""
        if isinstance(node, Leaf):
            return node
        holds = self._rows.holds(node.variable, node.cut, rows)
        if holds.all() or not holds.any():
            return self._tidied(node.yes if holds.all() else node.no, rows)
        yes, no = self._tidied(node.yes, rows[holds]), self._tidied(node.no, rows[~holds])
        return yes if yes == no else node._replace(yes=yes, no=no)

    def pruned(self, tree: Node) -> Node:
        """The simplest tree nearby that is as good."""
        tree, rows = self._tidied(tree, self._rows.live), self._rows
        shortfall, value = self._key_of(tree)
        least = shortfall, value - self._tie
        while True:
            simpler = (
                self._tidied(replaced(tree, path, new), rows.live)
                for node, reached, path in rows.walk(tree, rows.live)
                for new in self._simpler(node, reached, self._judgement(tree).steps)
            )
            size = self.complexity(tree)
            for each in simpler:
                if self.complexity(each) < size and self._key_of(each) >= least:
                    tree = each
                    break
            else:
                return tree

    def _simpler(self, node: Node, reached: Ints, steps: Floats) -> Iterator[Node]:
        """Its children, and the leaves that agree with it wherever the policy goes."""
        visited = reached[steps[reached] > 0][:_SAMPLE]
        taken = self._rows.actions(node, visited)
        agrees = (self._options_at(visited)[1] == taken[:, None]).all(axis=0)
        yield from (self._leaves[i] for i in np.flatnonzero(agrees)[:20])
        yield from node[2:] if isinstance(node, Split) else ()

    def complexity(self, tree: Node) -> tuple[bool, int, int, int]:
        """A rule misleads most if it names an illegal action where the policy goes."""
        nodes = [node for node, *_ in self._rows.walk(tree, self._rows.live[:0])]
        formulas = sum(isinstance(node, Leaf) and node.sign != 0 for node in nodes)
        odd = exceptions(self._rows, tree)
        return (
            _shares(self._judgement(tree).steps)[odd].sum() > 1e-9,
            len(nodes),
            len(odd),
            formulas,
        )

    def _judgement(self, tree: Node) -> Judgement:
        """It keeps note of the best tree so far. One that names illegal actions loses ties."""
        rows = self._rows
        policy = rows.stand_in[rows.state, wanted := rows.wanted(tree, rows.all)]
        if (key := hash(policy.tobytes())) not in self._judged:
            if len(self._judged) * len(policy) > 10_000_000:
                self._judged.clear()
            self._judged[key] = self._judge.judge(policy)
        found = self._judged[key]
        if (share := _shares(found.steps) @ (wanted != policy)) > 1e-9:
            fine = 10 * self._tie * (1 + 100 * share)
            found = found._replace(value=found.value - fine, merit=found.merit - fine)
        if (-found.shortfall, found.value - self._tie) > self._key:
            self._best, self._key = tree, (-found.shortfall, found.value)
        return found

    def _key_of(self, tree: Node) -> tuple[float, float]:
        found = self._judgement(tree)
        return -found.shortfall, found.value

    def _likeliest(self, tables: Sequence[np.ndarray]) -> Ints:
        listed = RewardProcess(self._rows.mdp, tables).steps or tables[:1]
        return np.concatenate([each.argmax(axis=1) if each.ndim == 2 else each for each in listed])


def _shares(steps: Floats) -> Floats:
    return np.nan_to_num(steps / steps.sum())
