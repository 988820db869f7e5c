"""Our shortcuts through Numba change nothing that a rule, or other Numba code, can see."""

import gc
import itertools
import sys

import numba
import numpy as np
import pytest
from numba.core.runtime import _nrt_python, rtsys

from rlsuite.jit import Struct, compiled, rule

CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


class Cube(Struct):
    def __init__(self, cells):
        self.cells, self.seen = cells, np.zeros((1, 3), bool)

    @compiled
    def visit(self, i: int, j: int, k: int):
        self.cells[i, j, k] += 100
        self.seen[0, j] = k
        return self.cells[i][j][k], self.cells[i, j][-1], len(self.cells[i]), self.cells[i].size


def outcome(call, *given):
    try:
        return call(*given)
    except IndexError:
        return None


@pytest.mark.parametrize("laid_out", [np.copy, lambda cube: np.asfortranarray(cube)[::-1]])
def test_whole_numbers_index_an_array_as_in_numpy(laid_out):
    fast, plain = Cube(laid_out(CUBE)), Cube(laid_out(CUBE))
    for index in itertools.product([-(2**63), *range(-5, 5), 2**62], repeat=3):
        assert outcome(fast.visit, *index) == outcome(Cube.visit, plain, *index)
        assert (fast.cells == plain.cells).all() and (fast.seen == plain.seen).all()


@rule
def last_row(table):
    rest, scale = table[1:], 1.0
    print(table[0])
    for times in range(2):  # it holds a lent array, and then one of its own
        rest, scale = (rest * scale, 1.0) if times else (rest[1:], scale)
    return rest[-1], table[-1]


class Rows(Struct):
    @compiled
    def of(self, given: np.ndarray):
        return last_row(given) + last_row(given.copy())


def test_a_row_keeps_its_array_alive_and_no_longer_and_an_inner_rule_can_print(capsys):
    given = np.arange(6.0).reshape(3, 2)
    Rows().of(given)
    _nrt_python.memsys_enable_stats()
    try:
        before, holders = rtsys.get_allocation_stats(), sys.getrefcount(given)
        rows = Rows().of(given)
        assert [row.tolist() for row in rows] == [[4, 5]] * 4
        held = rtsys.get_allocation_stats()
        # The argument, its copy, and the two products.
        assert held.mi_alloc - held.mi_free == before.mi_alloc - before.mi_free + 4
        del rows
        after = rtsys.get_allocation_stats()
    finally:
        _nrt_python.memsys_disable_stats()
    assert after.mi_free - before.mi_free == after.mi_alloc - before.mi_alloc > 0
    assert sys.getrefcount(given) == holders
    assert capsys.readouterr().out == "[0. 1.]\n" * 4


def test_other_numba_code_works_within_a_rule_and_after_it():
    doubled = numba.njit(lambda x: 2 * max(x, 1.0))

    class Caller(Struct):
        @compiled
        def run(self, x: float):
            return doubled(x)

    assert Caller().run(3.0) == doubled(3.0) == numba.njit(lambda x: doubled(x))(3.0) == 6
    assert gc.isenabled()
