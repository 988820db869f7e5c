"""Solves a large chain's equations by iteration, in memory that grows as its outcomes do."""

from functools import partial

import numpy as np
from scipy import sparse

from rlsuite.arrays import Floats, Ints
from rlsuite.jit import Struct, compiled, rule, threaded, unchecked
from rlsuite.threads import in_spans, one_thread

_SWEEPS, _PATIENCE = 10, 100  # the plain sweeps, and the steps, that must halve the residual
_LONGEST_SCANNED = 32  # a longer row is not searched for its way back
_GROUP, _STRONG = 6, 0.25  # a group follows the moves with this share of the likeliest's weight


class SparseRows(Struct):
    """A matrix as compiled code reads it fastest. It shares the matrix's memory."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        indices, offsets = (x.view(np.uint32) for x in sparse.safely_cast_index_arrays(matrix))
        probability = matrix.data.view()
        for array in indices, offsets, probability:
            array.flags.writeable = False  # or there would be two kinds to compile for
        self.offsets, self.next_state, self.probability = offsets, indices, probability


class LinearSystem(Struct):
    """A x = b, with (A x)(s) = leak(s) x(s) + Σ γ P(s'|s) (x(s) − x(s')).

    Where plain sweeps are slow, it runs BiCGSTAB on a multigrid cycle: neighbouring states are
    added up into groups, and those into larger groups, with an incomplete LU at each level.
    """

    def __init__(self, n: int) -> None:
        self.offsets, self.middle = np.zeros(n + 1, np.uint32), np.empty(n, np.uint32)
        self.next_state, self.weight = np.empty(0, np.uint32), np.empty(0)
        self.leak, self.inverse, self.spare = np.empty((3, n))
        self.group, self.is_factored, self._is_slow = np.empty(n, np.int32), False, False

    def pose(
        self, model: SparseRows, leak: Floats | float, rows: Ints | None = None, gamma: float = 1.0
    ) -> "LinearSystem":
        """Make P those `rows` of the model, or all of it, in the memory that the last P had."""
        rows = np.arange(len(self.leak)) if rows is None else rows
        if (size := self._count(model.offsets, rows)) > len(self.weight):
            room = size + size // 16
            self.next_state, self.weight = np.empty(room, np.uint32), np.empty(room)
        self.leak[:], self.is_factored = leak, False
        self._coarse: LinearSystem | None = None
        copied = model.offsets, model.next_state, model.probability, rows, float(gamma)
        in_spans(partial(self._gather, *copied), len(rows), size)
        return self

    def product(self, x: Floats, out: Floats | None = None) -> Floats:
        out = np.empty(len(x)) if out is None else out
        in_spans(partial(self._multiply, x, out), len(x), int(self.offsets[-1]))
        return out

    @one_thread()
    @np.errstate(all="ignore")  # a breakdown shows in the residual
    def solve(self, b: Floats, enough: float, origin: Floats | None = None) -> tuple[Floats, float]:
        """An x, and its largest residual, which is at most `enough` unless progress stalled.

        Given weights `origin`, it solves A x = b − c for any constant c, with origin · x = 0.
        Constants are what a chain is slowest to forget, and they change no decision.
        """
        x, residual = np.zeros(len(b)), b.copy()
        errors = [error := _size(residual, origin)]
        while error > enough and not self._is_slow:
            if origin is not None:
                residual -= origin @ residual
            x += residual
            residual -= self.product(residual, self.spare)
            errors.append(error := _size(residual, origin))
            self._is_slow = len(errors) > _SWEEPS and not error < errors[-1 - _SWEEPS] / 2
        last = np.inf
        while enough < error < last / 2:
            x += error * self._bicgstab(residual / error, enough / error, origin)
            residual = b - self.product(x)
            error, last = _size(residual, origin), error
        return x, error

    def _bicgstab(self, b: Floats, enough: float, origin: Floats | None) -> Floats:
        """Van der Vorst (1992). Its residual does not fall steadily, so this keeps the best x."""
        if origin is not None:
            steps = self._cycle(np.ones(len(b)))
            steps /= origin @ steps
            b = b - b.mean()

        def apply(vector: Floats) -> tuple[Floats, Floats]:
            z = self._cycle(vector)
            if origin is None:
                return z, self.product(z)
            z -= (origin @ z) * steps
            image = self.product(z)
            image -= image.mean()
            return z, image

        # The usual choice, b itself, breaks down at once where few states pay.
        shadow = np.random.default_rng(0).random(len(b)) - 0.5
        x, r, direction, rho = np.zeros(len(b)), b.copy(), b.copy(), shadow @ b
        best, least, mark, waited = x.copy(), 1.0, 1.0, 0
        while least > max(enough, 1e-13) and waited < _PATIENCE:
            z, v = apply(direction)
            alpha = rho / (shadow @ v)
            x += alpha * z
            r -= alpha * v
            if (error := _size(r, origin)) > enough:
                z, t = apply(r)
                omega = (t @ r) / (t @ t)
                x += omega * z
                r -= omega * t
                direction -= omega * v
                rho, before = shadow @ r, rho
                direction *= rho / before * alpha / omega
                direction += r
                error = _size(r, origin)
            if not np.isfinite(error):
                break
            if error < least:
                best[:], least = x, error
            mark, waited = (least, 0) if least < mark / 2 else (mark, waited + 1)
        return best

    def _cycle(self, b: Floats) -> Floats:
        """Roughly A⁻¹ b: smooth, correct by the groups' system, and smooth again."""
        if not self.is_factored:
            self._coarsen()
        x, coarse = np.empty(len(b)), self._coarse
        sums = np.zeros(len(coarse.leak) if coarse else 0)
        self._down(b, x, sums)
        if coarse:
            self._up(b, x, coarse._cycle(sums))
        return x

    def _coarsen(self) -> None:
        n, m, size = len(self.leak), self._factor(), self.offsets[-1]
        self.is_factored = True
        if m <= 0.7 * n:
            ends = self.group.take(self.next_state[:size])
            moves = sparse.csr_array(
                (self.weight[:size], ends, self.offsets.view(np.int32)), (n, m)
            )
            every = np.arange(n + 1, dtype=np.int32)
            adding = sparse.csc_array((np.ones(n), self.group, every), (m, n)).tocsr()
            self._coarse = LinearSystem(m).pose(SparseRows(adding @ moves), adding @ self.leak)

    @compiled
    @unchecked
    def _count(self, offsets: Ints, rows: Ints) -> int:
        for s in range(len(rows)):
            self.offsets[s + 1] = self.offsets[s] + offsets[rows[s] + 1] - offsets[rows[s]]
        return self.offsets[len(rows)]

    @threaded
    @unchecked
    def _gather(
        self, offsets: Ints, to: Ints, p: Floats, rows: Ints, gamma: float, first: int, last: int
    ) -> None:
        next_state, weight = self.next_state, self.weight
        for s in range(first, last):
            place = np.int64(self.offsets[s])
            for i in range(offsets[rows[s]], offsets[rows[s] + 1]):
                next_state[place], weight[place] = to[i], gamma * p[i]
                place += 1

    @threaded
    @unchecked
    def _multiply(self, x: Floats, out: Floats, first: int, last: int) -> None:
        for s in range(first, last):
            out[s] = self.row(x, s)

    @rule
    @unchecked
    def row(self, x: Floats, s: int) -> float:
        """(A x)(s). It sums differences, which round far less than large values that are alike."""
        own = x[s]
        total = self.leak[s] * own
        for i in range(self.offsets[s], self.offsets[s + 1]):
            total += self.weight[i] * (own - x[self.next_state[i]])
        return total

    @compiled
    @unchecked
    def _factor(self) -> int:
        """With A = Δ − L − U, find the D that gives M = (D − L) D⁻¹ (D − U) the diagonal Δ.

        On a line, M is then A. A row's moves to earlier states go first, up to its `middle`.
        Returns the number of groups, or of states if M is A and so no groups are needed.
        """
        offsets, next_state, weight = self.offsets, self.next_state, self.weight
        is_exact = True
        for s in range(len(self.middle)):
            pivot, middle = self.leak[s], np.int64(offsets[s])
            for i in range(offsets[s], offsets[s + 1]):
                weight[i] *= next_state[i] != s
                pivot += weight[i]
                if next_state[i] < s:
                    next_state[middle], next_state[i] = next_state[i], next_state[middle]
                    weight[middle], weight[i] = weight[i], weight[middle]
                    middle += 1
            self.middle[s], self.group[s], least = middle, -1, 1e-15 * abs(pivot) + 1e-300
            for i in range(offsets[s], self.middle[s]):
                other = next_state[i]
                if offsets[other + 1] - self.middle[other] > _LONGEST_SCANNED:
                    is_exact = False
                    continue
                for j in range(self.middle[other], offsets[other + 1]):
                    pivot -= weight[i] * weight[j] * self.inverse[other] * (next_state[j] == s)
                    is_exact &= next_state[j] == s or weight[j] == 0
            self.inverse[s] = 1 / max(pivot, least)
        return len(self.middle) if is_exact else self.aggregate()

    @rule
    @unchecked
    def aggregate(self) -> int:
        """Grow each group along its likely moves. A state left alone joins where it leads."""
        offsets, next_state, weight, group = self.offsets, self.next_state, self.weight, self.group
        count, members = 0, self.spare
        for first in range(len(group)):
            if group[first] >= 0:
                continue
            group[first], members[0], size, done, nearest = count, first, 1, 0, first
            while done < size < _GROUP:
                s, strongest = int(members[done]), 0.0
                for i in range(offsets[s], offsets[s + 1]):
                    if weight[i] > strongest:
                        nearest, strongest = int(next_state[i]), weight[i]
                for i in range(offsets[s], offsets[s + 1]):
                    is_free = group[next_state[i]] < 0 and size < _GROUP
                    if is_free and weight[i] > _STRONG * strongest:
                        group[next_state[i]], members[size] = count, next_state[i]
                        size += 1
                done += 1
            if size == 1 and nearest != first:
                group[first] = group[nearest]
            else:
                count += 1
        return count

    @rule
    @unchecked
    def smooth(self, b: Floats, x: Floats) -> None:
        """x ← M⁻¹ b: forward through the states, and then back. The two may be one array."""
        offsets, middle, next_state = self.offsets, self.middle, self.next_state
        weight, inverse = self.weight, self.inverse
        for s in range(len(x)):
            total = b[s]
            for i in range(offsets[s], middle[s]):
                total += weight[i] * x[next_state[i]]
            x[s] = total * inverse[s]
        for s in range(len(x) - 1, -1, -1):
            total = 0.0
            for i in range(middle[s], offsets[s + 1]):
                total += weight[i] * x[next_state[i]]
            x[s] += total * inverse[s]

    @compiled
    @unchecked
    def _down(self, b: Floats, x: Floats, sums: Floats) -> None:
        self.smooth(b, x)
        for s in range(len(x) if len(sums) else 0):
            sums[self.group[s]] += b[s] - self.row(x, s)

    @compiled
    @unchecked
    def _up(self, b: Floats, x: Floats, correction: Floats) -> None:
        spare = self.spare
        for s in range(len(x)):
            x[s] += correction[self.group[s]]
        for s in range(len(x)):
            spare[s] = b[s] - self.row(x, s)
        self.smooth(spare, spare)
        for s in range(len(x)):
            x[s] += spare[s]


def _size(residual: Floats, origin: Floats | None) -> float:
    low, high = residual.min(), residual.max()
    return float(max(high, -low) if origin is None else (high - low) / 2)
