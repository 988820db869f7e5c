"""Each draw that `MDP.from_function` follows, against SciPy and against real sampling."""

import bisect
import collections
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from rlsuite import MDP


@pytest.fixture(autouse=True, scope="module")
def _audit_briefly():
    """The audit has its own tests, and here would take longer than the draws."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rlsuite.mdp.functions.audit._BRANCHES", 100)
        yield


def one_step(draw, **options):
    return MDP.from_function(lambda s, a, rng: (draw(rng), 0, True), "start", [0], **options)


def chances(draw, **options):
    mdp = one_step(draw, **options)
    s = mdp.states.index("start")
    rows = range(mdp.offsets[s], mdp.offsets[s + 1])
    return {mdp.states[mdp.next_state[i]]: mdp.probability[i] for i in rows}


def flips_until_heads(rng):
    n = 1
    while rng.random() >= 0.4:
        n += 1
    return n


@pytest.mark.parametrize(
    ("draw", "truth"),
    [
        (lambda rng: rng.integers(6), stats.randint(0, 6)),
        (lambda rng: rng.integers(-2, 3, endpoint=True), stats.randint(-2, 4)),
        (lambda rng: rng.choice(5), stats.randint(0, 5)),
        (lambda rng: rng.choice([1, 0, 1], p=[0.1, 0.7, 0.2]), stats.bernoulli(0.3)),
        (lambda rng: rng.binomial(12, 0.3), stats.binom(12, 0.3)),
        (lambda rng: rng.binomial(2000, 0.999), stats.binom(2000, 0.999)),
        (lambda rng: rng.binomial(2.7, Fraction(1, 6)), stats.binom(2, 1 / 6)),
        (lambda rng: rng.multinomial(1, [0.3, 0.7], size=2)[:, 0].sum(), stats.binom(2, 0.3)),
        (lambda rng: rng.choice([[0, 1, 2]], axis=1)[0], stats.randint(0, 3)),
        (lambda rng: math.ceil(rng.random() * 6), stats.randint(1, 7)),
        (lambda rng: rng.random() * 6 // 2, stats.randint(0, 3)),
        (lambda rng: np.floor(np.int64(3) * rng.random()), stats.randint(0, 3)),
        (lambda rng: round(rng.uniform(0, 2)), stats.binom(2, 0.5)),
        (lambda rng: 10 * round(rng.random() / 5, 1), stats.binom(2, 0.5)),
        (lambda rng: int(abs(rng.uniform(-1, 1)) < 0.3), stats.bernoulli(0.3)),
        (lambda rng: np.argmax(np.array([0.25, 0.75, 1]) > rng.random()), stats.binom(2, 0.5)),
        (lambda rng: rng.binomial(3, 1), stats.binom(3, 1)),
        (lambda rng: rng.binomial(0, 0.5), stats.binom(0, 0.5)),
        (lambda rng: rng.poisson(4), stats.poisson(4)),
        (lambda rng: rng.poisson(0), stats.poisson(0)),
        (lambda rng: rng.poisson(np.float32(2000)), stats.poisson(2000)),
        (lambda rng: rng.geometric(0.2), stats.geom(0.2)),
        (lambda rng: rng.geometric(1), stats.randint(1, 2)),
        (flips_until_heads, stats.geom(0.4)),
        (lambda rng: rng.poisson([1, 2]).sum(), stats.poisson(3)),
        (lambda rng: rng.integers(2, size=(2, 2)).sum(), stats.binom(4, 0.5)),
        (lambda rng: (rng.random(4) < 0.3).sum(), stats.binom(4, 0.3)),
        (lambda rng: rng.choice(2, 3, p=[0.9, 0.1]).sum(), stats.binom(3, 0.1)),
        (lambda rng: rng.choice([1, 1, 0, 0, 0], 3, False).sum(), stats.hypergeom(5, 2, 3)),
        (lambda rng: rng.multinomial(5, [0.1, 0.3, 0.6])[1], stats.binom(5, 0.3)),
        (lambda rng: rng.permutation(4)[2], stats.randint(0, 4)),
        (lambda rng: int(rng.random() * 6), stats.randint(0, 6)),
        (lambda rng: int(0.2 < rng.random() <= 0.5), stats.bernoulli(0.3)),
        (lambda rng: int(np.float64(30) > 100 * rng.random()), stats.bernoulli(0.3)),
        (lambda rng: int(1 - rng.random() < 0.3), stats.bernoulli(0.3)),
        (lambda rng: int(rng.uniform(-1, 3) >= 2), stats.bernoulli(0.25)),
        (lambda rng: bisect.bisect([0.25, 0.75], rng.random()), stats.binom(2, 0.5)),
        (lambda rng: np.argmax(rng.random() < np.array([0.25, 0.75, 1])), stats.binom(2, 0.5)),
        (lambda rng: np.searchsorted([0.25, 0.75], rng.random()), stats.binom(2, 0.5)),
    ],
)
def test_a_draw_has_scipys_distribution(draw, truth):
    found = chances(draw)
    assert truth.pmf(list(found)).sum() == pytest.approx(1, abs=1e-11)
    np.testing.assert_allclose(list(found.values()), truth.pmf(list(found)), 1e-9, 1e-12)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.integers(3),
        lambda rng: rng.integers(3, size=2),
        lambda rng: rng.poisson(0.1),
        lambda rng: rng.binomial([1, 2], 0.5),
        lambda rng: rng.geometric(np.float32(0.9)),
        lambda rng: rng.choice(3),
        lambda rng: rng.choice(["a", "b"]),
        lambda rng: rng.choice([(0, 1), (1, 0)]),
        lambda rng: rng.choice([None, 1], size=1),
        lambda rng: rng.random() < 0.5,
        lambda rng: np.float64(0.5) > rng.random(),
    ],
)
def test_a_draw_has_numpys_type_and_shape(draw):
    """They differ in arithmetic: the sum of two NumPy flags is a flag."""

    def kind(rng):
        return repr(type(value := draw(rng))), np.shape(value), np.asarray(value).dtype.name

    assert list(chances(kind)) == [kind(np.random.default_rng(0))]


def test_a_shuffle_gives_every_order_alike():
    def shuffled(rng):
        rng.shuffle(cards := ["a", "b", "c"])
        return tuple(cards)

    assert chances(shuffled) == pytest.approx(dict.fromkeys(itertools.permutations("abc"), 1 / 6))


def test_chances_that_sum_to_1_but_for_rounding_leave_no_other_branch():
    def pick(rng):
        u = rng.random()
        for side in range(10):
            if (u := u - 0.1) < 0:
                return side
        return "none"

    assert chances(pick) == pytest.approx(dict.fromkeys(range(10), 0.1))
    assert chances(lambda rng: rng.random() < 1e-17)[True] == 1e-17


def test_the_mass_that_was_cut_is_reported():
    kept = chances(lambda rng: rng.poisson(30), tail=1e-4)
    lost = 1 - stats.poisson(30).pmf(list(kept)).sum()
    assert 1e-5 < lost <= 1e-4
    assert one_step(lambda rng: rng.poisson(30), tail=1e-4).cut_mass == pytest.approx(lost)
    twice = one_step(lambda rng: rng.geometric(0.5) + rng.geometric(0.5), tail=2**-10)
    assert twice.cut_mass == pytest.approx(2 * 2**-10)
    assert one_step(flips_until_heads).cut_mass == pytest.approx(0.6**64, rel=1e-9, abs=0)
    assert one_step(lambda rng: rng.binomial(9, 0.5)).cut_mass == 0


LINES = [
    "x += rng.integers(x % 3 + 1)",
    "x += rng.binomial(x % 4, 0.3)",
    "x += min(rng.poisson(x % 2 / 2), 2)",
    "x += min(rng.geometric(0.95), 2)",
    "x = rng.choice([x, 0, 5], p=[0.5, 0.2, 0.3])",
    "x += rng.integers(2, size=2).sum()",
    "x += u < (x % 4) / 4",
    "x += 2 * (0.3 < u < 0.6)",
    "u = rng.random()",
    "if x % 2: x += rng.random() > 0.8",
    "if u > 0.9: return x",
]


@settings(max_examples=20)
@given(st.lists(st.sampled_from(LINES), min_size=1, max_size=4))
def test_a_random_program_agrees_with_its_own_samples(lines):
    body = "\n    ".join(["x, u = 1, rng.random()", *lines, "return x"])
    exec(f"def program(rng):\n    {body}", names := {})
    exact, rng, n = chances(names["program"], tail=1e-4), np.random.default_rng(0), 2000
    counts = collections.Counter(names["program"](rng) for _ in range(n))
    assert counts.keys() <= exact.keys()
    for value, p in exact.items():
        assert abs(counts[value] - n * p) <= 4.5 * math.sqrt(abs(n * p * (1 - p))) + 1
