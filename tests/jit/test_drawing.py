import numpy as np
import pytest

from rlsuite.jit import Struct, compiled


class Drawer(Struct):
    def __init__(self, rng):
        self.rng, self.drawn = rng, np.zeros(300)

    @compiled
    def draw(self):
        for i in range(0, len(self.drawn), 3):
            self.drawn[i] = self.rng.random()
            self.drawn[i + 1] = self.rng.standard_normal()
            self.drawn[i + 2] = self.rng.random()


@pytest.mark.parametrize("bits", ["PCG64", "PCG64DXSM", "MT19937"])
def test_a_rule_draws_what_numpy_draws_and_leaves_the_generator_where_it_would(bits):
    ours, numpys = (np.random.Generator(getattr(np.random, bits)(5)) for _ in range(2))
    drawer = Drawer(ours)
    drawer.draw()
    draws = [numpys.random, numpys.standard_normal, numpys.random] * 100
    assert drawer.drawn.tolist() == [draw() for draw in draws]
    assert ours.random() == numpys.random()
