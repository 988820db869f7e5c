"""Packed states read as the tuple of them would."""

import enum
from typing import NamedTuple

import numpy as np
import pytest

from rlsuite import MDP
from rlsuite.models import labels
from rlsuite.models.packed import Form, Packed


class Level(enum.IntEnum):
    HIGH = 7
    LOW = -1


class Place(NamedTuple):
    x: int
    level: Level


def packed(values):
    form = Form.of(values)
    return Packed.distinct(form, np.array([*map(form.row, values * 2)]))[0]


@pytest.mark.parametrize(
    "values",
    [
        [3, -200, 127, 128, 2**40],
        [(1, 0.5), (0, 2.25), (1, -0.5)],
        [(True, ("b", 3)), (False, ("b", 300)), (True, ("a", 4))],
        [Place(2, Level.HIGH), Place(2, Level.LOW), Place(-128, Level.HIGH)],
    ],
)
def test_they_are_sorted_found_and_named_as_a_tuple_is(values):
    states, plain = packed(values), tuple(sorted(values))
    assert states == plain and repr(tuple(states)) == repr(plain)
    assert (states[-1], states[1:], states[np.array([2, 0])]) == (
        plain[-1],
        plain[1:],
        plain[2::-2],
    )
    assert [states.index(value) for value in plain] == [*range(len(plain))]
    assert [*labels.names_of(states)] == labels.names_of(plain)
    assert np.array_equal(labels.coordinates_of(states), labels.coordinates_of(plain))
    columns = labels.variables_of(states, ["s"])
    assert {name: [*each] for name, each in columns.items()} == {
        name: [*each] for name, each in labels.variables_of(plain, ["s"]).items()
    }


@pytest.mark.parametrize("other", [(257, 2), (1.5, 2), (1, 3), (1,), (1, 2, 0), 1, "a", (1, None)])
def test_no_other_value_is_among_them(other):
    states = packed([(1, 2), (0, 3)])
    assert other not in states and (1.0, np.int8(2)) in states
    assert [column.itemsize for column in states.columns] == [1, 1]


@pytest.mark.parametrize("values", [[1, "a"], [(1,), (1, 2)], [2**53], [None], [()], [(1, ())]])
def test_values_of_several_forms_are_not_packed(values):
    assert Form.of(values) is None


def test_tidying_the_transition_matrix_leaves_the_model_alone():
    columns = {"next_state": [1, 0, 1, 1], "probability": [0.25, 0.25, 0.5, 1], "reward": 0}
    mdp = MDP.from_outcomes(2, 1, state=[0, 0, 0, 1], action=0, **columns)
    assert np.shares_memory(mdp.transitions.data, mdp.probability)
    assert mdp.transitions.max(axis=1).toarray().ravel().tolist() == [0.75, 1]
    assert mdp.next_state.tolist() == [1, 0, 1, 1]
