"""Trees fitted to a weighted sample of rows, which is how the search gets its proposals."""

from collections.abc import Callable, Iterable

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.policies.trees.nodes import STEP, Leaf, Node, Rows, Split

_MOST_FORMULAS, _MOST_VARIABLES = 300, 10

Worth = Callable[[Floats], Floats]  # of each of several leaves, from the sums of its rows' gains


def best_gain(sums: Floats) -> Floats:
    return sums.max(axis=-1)


def purity(sums: Floats) -> Floats:
    """Gini's, as in CART (Breiman et al. 1984), where the gains are the classes' indicators."""
    return (sums**2).sum(axis=-1) / np.maximum(sums.sum(axis=-1), 1e-300)


def leaves_of(rows: Rows) -> list[Leaf]:
    """Constants come first, to win ties. Levels that are thinned out are found by nudging."""
    A, formulas = rows.mdp.n_actions, []
    whole = [k for k, each in enumerate(rows.variables) if each.is_whole and each.name != STEP]
    for k, sign in ((k, sign) for sign in (-1, 1) for k in whole if rows.counts):
        values = sign * rows.variables[k].values
        low, high = int(1 - values.max()), int(A - 2 - values.min())
        count = min(high - low + 1, max(_MOST_FORMULAS // (2 * len(whole)), 2))
        formulas += [Leaf(round(c), sign, k) for c in np.linspace(low, high, count)]
    return [*map(Leaf, range(A)), *formulas]


class Fit:
    """`gains` has what each of the `leaves` is worth in each row of the `sample`.

    Its methods take places in the sample.
    """

    def __init__(
        self,
        rows: Rows,
        sample: Ints,
        leaves: list[Leaf],
        gains: Floats,
        rng: np.random.Generator | None,
        worth: Worth = best_gain,
    ) -> None:
        """With an `rng`, it looks at only some of many variables."""
        self._rows, self._sample, self._leaves, self._gains = rows, sample, leaves, gains
        self._worth, self._variables = worth, np.arange(len(rows.variables))
        if rng:
            self._variables = rng.permutation(self._variables)[:_MOST_VARIABLES]

    def grow(self, at: Ints, depth: int) -> Node:
        """Greedily. A split that gains nothing is still made, since those below it may gain."""
        found = self.best_split(at, self._gains, self._worth, self._worth) if depth else None
        return self.under(at, *found, depth) if found else self.leaf(at)

    def under(self, at: Ints, variable: int, cut: float, depth: int) -> Node:
        holds = self._rows.holds(variable, cut, self._sample[at])
        yes, no = self.grow(at[holds], depth - 1), self.grow(at[~holds], depth - 1)
        return yes if yes == no else Split(variable, cut, yes, no)

    def leaf(self, at: Ints) -> Leaf:
        return self._leaves[int(self._gains[at].sum(axis=0).argmax())]

    def best_split(
        self, at: Ints, gains: Floats, of_yes: Worth, of_no: Worth
    ) -> tuple[int, float] | None:
        best, found = -np.inf, None
        for k in self._variables.tolist():
            cuts, yes, total = self._sums(k, at, gains)
            if len(cuts) and (worth := of_yes(yes) + of_no(total - yes)).max() > best:
                best, found = worth.max(), (k, float(cuts[worth.argmax()]))
        return found

    def _sums(self, k: int, at: Ints, gains: Floats) -> tuple[Floats, Floats, Floats | float]:
        """Each cut of variable k, the gains summed over the rows that it takes, and over all."""
        _, values, categories, _ = self._rows.variables[k]
        order = (values := values[self._sample[at]]).argsort()
        values = values[order]
        if not len(ends := np.flatnonzero(values[1:] != values[:-1])):
            return values[:0], values[:0], 0.0
        firsts = np.append(0, ends + 1)
        sums = np.add.reduceat(gains[at[order]], firsts)
        if categories:
            return values[firsts], sums, sums.sum(axis=0)
        return values[ends], (running := sums.cumsum(axis=0))[:-1], running[-1]


def replaced(node: Node, path: Iterable[bool], new: Node) -> Node:
    """The tree with `new` in place of the node that those answers lead to."""
    if not (answers := [*path]):
        return new
    assert isinstance(node, Split)
    if answers[0]:
        return node._replace(yes=replaced(node.yes, answers[1:], new))
    return node._replace(no=replaced(node.no, answers[1:], new))
