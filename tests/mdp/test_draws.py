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

from rlsuite import MDP, RlsuiteError


@pytest.fixture(autouse=True, scope="module")
def _skip_the_audit():
    """The audit has its own tests, and here would take longer than the draws."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rlsuite.models.functions.search.OtherGenerators", lambda: None)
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
        (lambda rng: rng.negative_binomial(3, 0.4), stats.nbinom(3, 0.4)),
        (lambda rng: rng.negative_binomial(0.3, 0.05), stats.nbinom(0.3, 0.05)),
        (lambda rng: rng.negative_binomial([1, 2], 0.9).sum(), stats.nbinom(3, 0.9)),
        (lambda rng: rng.negative_binomial(2, 1), stats.randint(0, 1)),
        (lambda rng: rng.hypergeometric(7, 3, 5), stats.hypergeom(10, 7, 5)),
        (lambda rng: rng.hypergeometric(900, 4000, [60])[0], stats.hypergeom(4900, 900, 60)),
        (lambda rng: math.ceil(rng.exponential(2)), stats.geom(1 - math.exp(-1 / 2))),
        (lambda rng: int(rng.gamma(3) > 2), stats.bernoulli(5 * math.exp(-2))),
        (lambda rng: int(-rng.normal(1, 2) < -3), stats.bernoulli(math.erfc(0.5**0.5) / 2)),
        (lambda rng: round(min(max(rng.laplace(0.5), 0), 1)), stats.bernoulli(0.5)),
        (lambda rng: int(2 * rng.beta(2, 1)), stats.bernoulli(0.75)),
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


def described(value):
    """All that a program could tell of a value. Flags' types differ in `~` and in `+`."""
    if isinstance(value, np.ndarray):
        return type(value).__name__, value.dtype.name, value.shape, repr(value.tolist())
    if isinstance(value, list | tuple | collections.deque):
        return type(value).__name__, *map(described, value)
    return type(value).__module__, type(value).__name__, str(value).replace("-0.0", "0.0")


def shuffled(rng, items, **axis):
    return rng.shuffle(items, **axis), items


def scaled_in_place(draws):
    draws *= 3
    return draws < 1


def check_against_numpy(code, n=150):
    """It fails with both generators, or gives the same values, of one type, equally often."""
    names = {"np": np, "A": np.array, "F": np.float32, "math": math, "deque": collections.deque}
    names |= {"Fraction": Fraction, "shuffled": shuffled, "scaled_in_place": scaled_in_place}
    draw, rng = eval(f"lambda rng: {code}", names), np.random.default_rng(0)
    try:
        counts = collections.Counter(described(draw(rng)) for _ in range(n))
    except (TypeError, ValueError, AttributeError, IndexError, NotImplementedError):
        with pytest.raises(RlsuiteError):
            chances(draw)
        return False
    exact = chances(lambda rng: repr(described(draw(rng))), tail=1e-5)
    counts = {repr(value): count for value, count in counts.items()}
    assert counts.keys() <= exact.keys(), code
    seen = [counts.get(value, 0) for value in exact]
    law = stats.binom(n, np.minimum(list(exact.values()), 1))
    assert min(law.cdf(seen).min(), law.sf(np.subtract(seen, 1)).min()) > 1e-5, code
    return True


# A call, and the choices for each of its blanks, which are separated by "|".
SIZES = "None | 2 | (1, 2) | () | 0"
FORMS = {
    "rng.integers({}, size={})": (
        "3 | -2, 0 | True, 3 | np.int8(2) | A(2) | [2] | [0], [2] | 2.9 | 1, 1",
        SIZES,
    ),
    "rng.integers({}, dtype={}, endpoint={})": (
        "1 | 0, 2 | [1, 2] | 1, size=2 | [[0], [1]], 2, (2, 1) | -2.5, -0.5 | 2**64 - 3, 2**64 - 1",
        "bool | np.bool_ | int | np.uint8 | 'int32' | np.uint64 | float",
        "False | True",
    ),
    "rng.binomial({}, size={})": (
        "2, 0.3 | [1, 2], 0.3 | 1, [0.2, 0.9] | [[1]], F([0.2, 1]) | True, F(0.3) | [1.5], 0.3",
        SIZES,
    ),
    "rng.{}({}, size={})": (
        "poisson | geometric",
        "0.95 | F(0.95) | A(0.95) | [0.9, 1] | Fraction(9, 10) | -1",
        "None | np.int64(2) | () | 0",
    ),
    "rng.multinomial({}, {}, size={})": (
        "2 | [1, 3] | [[1], [2]] | A(1)",
        "[0.2, 0.8] | F([0.1, 0.2, 0.7]) | [[0.1, 0.9], [1, 0]] | [0.3, 0] | [1] | [2, 0]",
        "None | 2 | (2, 1)",
    ),
    "rng.choice({}, {}, {}, p={})": (
        "3 | [None, 1, 'a'] | [(0, 1), (1, 0), (2, 2)]",
        "None | (1, 2) | () | 0",
        "True | False",
        "None | [0, 1, 0] | F([0.1, 0.2, 0.7])",
    ),
    "rng.choice({})": (
        """np.int8(2) | A(2) | range(2) | deque('ab') | ['a', 'b'], 2 | [] | 'ab' | {1, 2} | 2.0
        | [[0, 1, 2]], axis=1 | [[0, 1, 2]], 2, False, axis=-1 | 3, 3, False, (0.5, 0.3, 0.2)
        | 2, 3, False | 2, p=[1] | 2, p=[0.5, 0.4]""",
    ),
    "rng.permutation({})": (
        "3 | 0 | 2.0 | 'ab' | ['a', 'b'] | (1.5, 2) | [] | np.eye(2, 3) | np.eye(2, 3), axis=-1",
    ),
    "shuffled(rng, {})": (
        "[1, 'a', None] | deque('abc') | A([1, 2, 3]) | [] | (1, 2) | np.eye(2, 3), axis=1",
    ),
    "(lambda u: {})({})": (
        """u < 0.3 | 0.3 <= u | u < A([0.3])[0] | u >= F(0.3) | np.int64(1) > 2 * u | u < A(0.3)
        | u < A([0.3, 0.6]) | A([[0.3], [0.6]]) > u | u < Fraction(1, 3) | u * np.int64(2) < 1
        | u - np.uint8(1) < -0.3 | 1 - u / F(2) > 0.8 | -u < -0.3 | u * A([0, 2]) < 1 | u * 0
        | u - A([0.3, 0.6]) < 0 | abs(u - 0.5) < 0.1 | np.round(2 * u) | np.round(u / 5, 1)
        | np.rint(2 * u) | np.floor(2 * u) | np.ceil(F(2) * u) | np.trunc(2 * u + 1) | 2 * u // 1
        | u // np.float64(0.4) | u // A([0.4, 0.6]) | np.clip(u, 0.2, 0.8) < 0.5
        | np.maximum(u, 0.5) < 0.7 | np.where(u < 0.3, 1, 2) | scaled_in_place(u)""",
        """rng.random() | rng.random(1)[0] | rng.random((1, 2), np.float32)
        | rng.uniform([0, 0.5], [1, 0.5])""",
    ),
    "np.rint(np.clip({} * rng.{}, -2, 3)) + 0.0": (
        "1 | -1.5",
        """normal(1, 2) | normal(scale=0) | normal([0, 9], 0.2) | standard_normal() | normal(0, -1)
        | lognormal(0.5, 0.4) | exponential(scale=2, size=1) | standard_exponential(()) | gamma(2)
        | gamma(4, 0.4) | standard_gamma(0.5) | chisquare(2) | beta(1, 3) | weibull(3) | pareto(2)
        | rayleigh(0.6) | laplace(1, 2) | logistic(1, 0.3) | gumbel(-1, 2) | standard_t(1)
        | triangular(-1, -1, 4)""",
    ),
    "{}(3 * {})": (
        """int | round | math.floor | math.ceil | math.trunc | np.int64
        | (lambda u: round(u / 9, 1)) | (lambda u: np.digitize(u, [1, 2]))""",
        "rng.random() | rng.random(dtype=F) | rng.random(1)[0] | rng.uniform(np.int64(-1), F(0.5))",
    ),
    "(3 * rng.uniform(0, 1, {})){}": (
        "2 | (1, 2) | 0",
        ".astype(int) | .round() | .ravel()[0].astype(int) | .ravel().tolist()[0] < 1",
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_draw_has_numpys_types_shapes_and_distribution(form):
    blanks = [[choice.strip() for choice in choices.split("|")] for choices in FORMS[form]]
    codes = [form.format(*choices) for choices in itertools.product(*blanks)]
    assert sum(map(check_against_numpy, codes)) > len(codes) / 3


def test_a_flag_from_an_array_of_probabilities_is_negated_as_numpys_is():
    p = np.array([0.1, 0.25])
    assert chances(lambda rng: 10.0 if ~(rng.random() < p[1]) else 0) == {0: 0.25, 10: 0.75}


def test_a_shuffle_gives_every_order_alike():
    found = chances(lambda rng: tuple(shuffled(rng, ["a", "b", "c"])[1]))
    assert found == pytest.approx(dict.fromkeys(itertools.permutations("abc"), 1 / 6))


def test_chances_that_sum_to_1_but_for_rounding_leave_no_other_branch():
    def pick(rng):
        u = rng.random()
        for side in range(10):
            if (u := u - 0.1) < 0:
                return side
        return "none"

    assert chances(pick) == pytest.approx(dict.fromkeys(range(10), 0.1))
    assert chances(lambda rng: rng.multinomial(1, [0.1] * 10 + [0]).argmax()).keys() == {*range(10)}
    assert chances(lambda rng: rng.random() < 1e-17)[True] == 1e-17


def test_the_mass_that_was_cut_is_reported():
    kept = chances(lambda rng: rng.poisson(30), tail=1e-4)
    lost = 1 - stats.poisson(30).pmf(list(kept)).sum()
    assert 1e-5 < lost <= 1e-4
    assert one_step(lambda rng: rng.poisson(30), tail=1e-4).cut_mass == pytest.approx(lost)
    twice = one_step(lambda rng: rng.geometric(0.5) + rng.geometric(0.5), tail=2**-10)
    assert twice.cut_mass == pytest.approx(2 * 2**-10)
    assert one_step(flips_until_heads).cut_mass == pytest.approx(0.6**64, rel=1e-9, abs=0)
    rounded = one_step(lambda rng: int(rng.exponential()), tail=1e-3)
    assert rounded.cut_mass == pytest.approx(math.exp(-8))  # 0 to 7 are kept, as e^-7.6 is tail / 2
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


def free_cell(rng):
    while True:
        cell = rng.integers(4), rng.integers(4)
        if cell[0] != cell[1]:
            return cell


def three_cells(rng):
    cells = set()
    while len(cells) < 3:
        cells.add(int(rng.integers(5)))
    return tuple(sorted(cells))


def two_placed_in_turn(rng):
    taken = [0]
    for _ in range(2):
        cell = int(rng.random() * 5)
        while cell in taken:
            cell = int(rng.random() * 5)
        taken.append(cell)
    return tuple(taken[1:])


def tried(times):
    def draw(rng):
        for _ in range(times):
            if (cell := rng.choice(4, p=[0.2, 0.3, 0.1, 0.4])) > 1:
                return cell
        return -1

    return draw


def by_recursion(rng):
    return int(die) if (die := rng.integers(6)) > 2 else by_recursion(rng)


@pytest.mark.parametrize(
    "draw, expected",
    [
        (free_cell, dict.fromkeys(itertools.permutations(range(4), 2), 1 / 12)),
        (three_cells, dict.fromkeys(itertools.combinations(range(5), 3), 1 / 10)),
        (two_placed_in_turn, dict.fromkeys(itertools.permutations(range(1, 5), 2), 1 / 12)),
        (by_recursion, dict.fromkeys((3, 4, 5), 1 / 3)),
        (tried(100), {2: 0.2, 3: 0.8}),
        (tried(3), {2: 0.2 * 7 / 8, 3: 0.8 * 7 / 8, -1: 1 / 8}),
    ],
)
def test_a_loop_that_draws_again_is_a_conditional_draw(draw, expected):
    assert chances(draw) == pytest.approx(expected, abs=1e-14)


def test_a_loop_whose_rounds_only_count_late_is_not_taken_for_one():
    found = chances(lambda rng: flips_until_heads(rng) > 20)
    assert found[True] == pytest.approx(0.6**20)


def test_a_count_that_only_one_later_draw_in_many_can_show_is_not_overlooked():
    def draw(rng):
        flips = flips_until_heads(rng)
        return rng.integers(40) == 7 and flips > 1

    assert chances(draw)[True] == pytest.approx(0.6 / 40)


def test_a_loop_that_adds_up_is_not_taken_for_one_beside_one_that_is():
    def draw(rng):
        first, total = by_recursion(rng), 0
        while total < 3:
            total += rng.integers(1, 3)
        return first, total

    # 3 is hit unless the sum goes 2, 4 or 1, 2, 4.
    expected = {(die, 3 + over): (5 - 2 * over) / 24 for die in (3, 4, 5) for over in (0, 1)}
    assert chances(draw) == pytest.approx(expected, abs=1e-14)
