"""`MDP.from_function`: the model that it builds, and what it refuses."""

import dataclasses
import enum
import itertools
import random
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import rlsuite
from rlsuite import MDP, RlsuiteError
from rlsuite.models.functions import branches, search
from tests.envs.helpers import outcomes
from tests.helpers import posix_only


class Sky(enum.Enum):
    SUN = 1
    RAIN = 2


class Level(enum.IntEnum):
    LOW = 0


class Place(NamedTuple):
    x: int
    sky: Sky


@dataclasses.dataclass(frozen=True)
class Shelf:
    items: frozenset


def test_a_reorder_problem_has_its_known_optimum():
    def step(stock, order, rng):
        stock, demand = min(stock + order, 20), rng.poisson(4)
        left, short = max(stock - demand, 0), max(demand - stock, 0)
        return left, -(10 * (order > 0) + 2 * order + left + 8 * short), False

    mdp = MDP.from_function(step, 0, lambda stock: range(21 - stock), 0.95)
    assert rlsuite.solve(mdp).start_value == pytest.approx(-358.0, abs=0.05)


def test_outcomes_are_merged_and_numbered_in_order():
    def step(n, move, rng):
        if move == "stop":
            return "done", n, True
        return n - int(rng.integers(4) > 0), -1, False

    def actions(n):
        return ["stop", "go"][: 1 + (n > -1)]

    mdp = MDP.from_function(step, lambda rng: rng.choice([1, 0], p=[0.2, 0.8]), actions, 1)
    assert (mdp.states, mdp.actions) == ((-1, 0, 1, "done"), ("stop", "go"))
    assert [type(state) for state in mdp.states] == [int, int, int, str]
    assert mdp.start.tolist() == [0, 0.8, 0.2, 0]
    assert outcomes(mdp, 2, 1) == {(2, -1, False): 0.25, (1, -1, False): 0.75}
    assert outcomes(mdp, 2, 0) == {(3, 1, True): 1}
    assert mdp.legal[0].tolist() == [True, False]
    assert rlsuite.solve(mdp).values.tolist() == [-1, 0, 1, 0]


def test_an_ending_belongs_to_the_step_and_a_state_with_no_actions_ends_too():
    def step(n, _, rng):
        return (n, 1, True) if rng.random() < 0.5 else (n + 1, 1, False)

    mdp = MDP.from_function(step, 0, lambda n: ["on"] * (n < 2), 1)
    assert rlsuite.solve(mdp).values.tolist() == [1.5, 1, 0]


@pytest.mark.parametrize(
    ("state", "name"),
    [
        ((np.int64(1), np.str_("a"), (2.5,)), "(1, 'a', (2.5,))"),
        (Place(np.int64(3), Sky.RAIN), "Place(x=3, sky=Sky.RAIN)"),
        (Shelf(frozenset("ba")), "Shelf(items={'a', 'b'})"),
        (None, "None"),
        ("0", "'0'"),
    ],
)
def test_states_are_shown_as_they_were_written(state, name):
    mdp = MDP.from_function(lambda *_: (state, 0, False), 0, Sky)
    assert dict(zip(mdp.states, mdp.state_names, strict=True)) == {0: "0", state: name}
    assert (mdp.actions, mdp.action_names) == ((Sky.SUN, Sky.RAIN), ["Sky.SUN", "Sky.RAIN"])


def test_step_is_handed_a_state_as_it_gave_it():
    mdp = MDP.from_function(lambda s, a, rng: (~s, float(s), False), np.True_, [0], 0.5)
    assert mdp.states == (False, True)
    assert rlsuite.solve(mdp).start_value == pytest.approx(1 / (1 - 0.25))


def test_other_models_have_their_names_or_numbers_as_states():
    forest = MDP.from_env(rlsuite.make_env("forest"))
    assert (list(forest.states), list(forest.actions)) == ([0, 1, 2], ["wait", "cut"])


OTHER, COUNTER = None, itertools.count()


def swallowing(rng):
    try:
        return float(rng.random())
    except BaseException:
        return 0


def for_ever(rng):
    while True:
        rng.integers(2)


def never_false(rng):
    while rng.random() < 2:
        pass


@pytest.mark.parametrize(
    ("reward", "cause"),
    [
        (
            lambda rng: abs(rng.normal()) ** 2,
            r"line \d+: step, for state 'here' and action 7: a co",
        ),
        (lambda rng: round(rng.pareto(1)), "over 1,000,000 values"),
        (lambda rng: round(rng.gamma(0)), "the draw is a constant"),
        (swallowing, "continuous.*MDP.estimate"),
        (lambda rng: rng.random(), "continuous.*MDP.estimate"),
        (lambda rng: np.log(rng.random()), r"line \d+.*continuous.*MDP.estimate"),
        (lambda rng: rng.random() ** 2 < 0.5, r"line \d+.*continuous"),
        (lambda rng: rng.random() < rng.random(), r"line \d+.*continuous"),
        (lambda rng: rng.poisson(rng.random()), r"line \d+.*continuous"),
        (lambda rng: rng.zipf(2), "rng.zipf cannot be followed"),
        (lambda rng: random.random() < 1e-12, r"line \d+.*the random module.*MDP.estimate"),
        (lambda rng: np.random.rand() < 1e-12, "state 'here'.*np.random"),  # noqa: NPY002
        (lambda rng: rng.random() < 0.999 or OTHER.random() < 1e-12, "another generator"),
        (lambda rng: np.random.default_rng().random() < 1e-12, r"line \d+.*a new generator"),
        (lambda rng: next(COUNTER) % 3 == 0, "different results.*MDP.estimate"),
        (lambda rng: rng.integers(2 + next(COUNTER)), "different results"),
        (lambda rng: rng.integers(10**9), "over 1,000,000 values"),
        (lambda rng: rng.integers(2, size=30).sum(), "over 5,000 draws.*rng.binomial"),
        (for_ever, "over 5,000 draws"),
        (never_false, r"line \d+.*over 50,000 draws without returning"),
        (lambda rng: rng.random(10**10), "over 50,000 draws without returning"),
        (lambda rng: rng.permutation(10**10), "over 50,000 draws without returning"),
        (lambda rng: rng.poisson(-1), r"line \d+.*ValueError: lam < 0"),
        (lambda rng: rng.choice(2, p=[0.5, 0.6]), r"line \d+.*do not sum to 1"),
        (lambda rng: 1 / 0, r"line \d+.*ZeroDivisionError"),
        (lambda rng: float("nan"), r"gives \('here', nan, False\).*reward is finite"),
        (lambda rng: sys.exit(), "raised SystemExit"),
        (lambda rng: rng.choice(2, shuffle=False), "rng.choice.*shuffle.*draw without it"),
        (lambda rng: "1", "reward is finite"),
    ],
)
def test_what_has_no_exact_model_is_refused_with_its_place(reward, cause, monkeypatch):
    monkeypatch.setattr(branches, "MAX_DRAWS", 5000)
    monkeypatch.setitem(globals(), "OTHER", np.random.default_rng(0))
    with pytest.raises(RlsuiteError, match=cause) as caught:
        MDP.from_function(lambda s, a, rng: (s, reward(rng), False), "here", [7])
    assert str(caught.value).startswith(__file__) and "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"step": lambda s, a, rng: (s + 1, 0, False)}, "over 50 states.*latest state is 50;"),
        ({"step": lambda s, a, rng: (s, rng.integers(200), False)}, "over 100 distinct outcomes"),
        ({"step": lambda s, a, rng: ([s], 0, False)}, "use a tuple for a list"),
        ({"step": lambda s, a, rng: (s, 0)}, r"must return \(next state, reward, terminated\)"),
        ({"step": lambda s, a, rng: (s, 0, False, False, {})}, r"just \(next state, reward, term"),
        ({"step": lambda s, a, rng: (s, False, -1.5)}, "True or False"),
        ({"step": lambda s, a: 0}, "takes 2 positional arguments"),
        ({"step": lambda s, a, rng: (Level.LOW, 0, False)}, "0 and Level.LOW are equal"),
        (
            {"step": lambda s, a, rng: ((1, 2) if rng.integers(2) else Place(1, 2), 0, True)},
            r"Place\(x=1, sky=2\) and \(1, 2\) are equal",
        ),
        ({"step": lambda s, a, rng: (object(), 0, True)}, "compare by value"),
        ({"step": None}, "must be a function"),
        ({"start": [0, 0]}, "start.*use a tuple"),
        ({"start": lambda rng: random.randrange(2)}, "start: it draws from the random module"),
        ({"actions": 3}, r"such as range\(3\)"),
        ({"actions": lambda s: [[0]]}, "actions, for state 0: an action must be hashable"),
        ({"actions": itertools.count()}, "over 100,000 actions"),
        ({"actions": []}, "no action"),
        ({"gamma": 2}, "gamma"),
        ({"tail": 0}, "tail"),
    ],
)
def test_a_wrong_argument_gets_one_line(change, cause, monkeypatch):
    monkeypatch.setattr(search, "MAX_OUTCOMES", 100)
    given = {"step": lambda s, a, rng: (s, 0, False), "start": 0, "actions": [0], "max_states": 50}
    with pytest.raises(RlsuiteError, match=cause):
        MDP.from_function(**given | change)


@pytest.mark.parametrize(
    ("start", "grown", "cause"),
    [
        ((), lambda s, a: (*s, a), r"characters, as in \(1, 1, 1"),
        ("", lambda s, a: s + "ab"[a], "characters, as in 'bbb"),
        ((), lambda s, a: (s, s), "characters"),
        (Shelf(frozenset()), lambda s, a: Shelf(s.items | {len(s.items)}), "characters"),
        ((), lambda s, a: (s,), "nested too deeply|characters"),
        (0, lambda s, a: 2**s, "after 7 states it holds a number with thousands of digits"),
    ],
)
def test_a_state_that_grows_for_ever_is_refused(start, grown, cause, monkeypatch):
    monkeypatch.setattr(search, "MAX_GROWTH", 100_000)
    with pytest.raises(RlsuiteError, match=f"state keeps growing.*({cause})"):
        MDP.from_function(lambda s, a, rng: (grown(s, a), 0, False), start, [0, 1])


def test_states_that_are_large_from_the_start_are_not_growing(monkeypatch):
    monkeypatch.setattr(search, "MAX_GROWTH", 0)
    mdp = MDP.from_function(lambda s, a, rng: (a + s[1:], 0, False), "a" * 5000, ["a", "b", "c"])
    assert mdp.n_states == 3


@posix_only
def test_ctrl_c_names_the_line_that_was_running(cli):
    Path("stuck.py").write_text(
        "import signal\n"
        "start, actions = 3, ['wait']\n"
        "def step(s, a, rng):\n"
        "    while True: signal.raise_signal(signal.SIGINT)\n"
    )
    result = cli("solve --env stuck.py")
    assert result.status == 130
    assert result.err == "Interrupted at stuck.py, line 4: step, for state 3 and action 'wait'.\n"


def test_a_long_build_tells_of_its_progress(caplog, monkeypatch):
    monkeypatch.setattr(search, "_NOTE_SECONDS", -1)
    caplog.set_level("INFO", "rlsuite")
    MDP.from_function(lambda s, a, rng: (rng.integers(3), 0, False), 0, [0])
    assert (
        caplog.messages[-1] == "Building the model: 3 of the 3 states met so far, in 10 branches."
    )
