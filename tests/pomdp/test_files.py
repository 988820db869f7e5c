"""Cassandra's .pomdp format, read and written."""

import tracemalloc

import numpy as np
import pytest

import rlsuite
from rlsuite import POMDP, RlsuiteError
from rlsuite.envs.files.export import file_of
from tests.helpers import same, trained
from tests.pomdp.helpers import model_of, random_pomdp

HEAD = """\
discount: 0.9
states: dry damp wet
actions: wait water
observations: dull shiny
"""
BODY = "T: * identity\nO: * uniform\nR: * : * : * : * 1\n"
GARDEN = f"""\
# Soil that cannot be seen into.
{HEAD}values: reward
start: 0.5 0.25 0.25

T: wait
1   0   0
0.5 0.5 0
0   0.5 0.5
T: water : * : wet 1.0  # whatever it was

O: * : dry
0.9 0.1
O: * : damp uniform
O: * : 2 : shiny 1

R: * : damp : * : * 2
R: water : * : * : * -1
"""


@pytest.fixture
def read(tmp_path):
    def model(text, name="world.pomdp"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return model_of(str(tmp_path / name))

    return model


def text_of(pomdp):
    return file_of(rlsuite.MDPEnv(pomdp))


def tables(pomdp):
    """T as (A, S, S), O as (A, S, O), the mean rewards as (A, S), and the start."""
    S, A = pomdp.n_states, pomdp.n_actions
    moves = pomdp.transitions.toarray().reshape(S, A, S).swapaxes(0, 1)
    found = moves, pomdp.emissions.toarray().reshape(A, S, -1), pomdp.expected_reward.T, pomdp.start
    return [table.round(12).tolist() for table in found]


def test_every_form_of_entry_is_read(read):
    garden = read(GARDEN)
    assert tables(garden) == [
        [[[1, 0, 0], [0.5, 0.5, 0], [0, 0.5, 0.5]], [[0, 0, 1]] * 3],
        [[[0.9, 0.1], [0.5, 0.5], [0, 1]]] * 2,
        [[0, 2, 0], [-1, -1, -1]],
        [0.5, 0.25, 0.25],
    ]
    assert (garden.gamma, garden.observation_names) == (0.9, ["dull", "shiny"])


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace(" : ", ":").replace(": ", ":"),
        lambda text: text.replace(":", " :").replace(" ", "\t").rstrip(),
        lambda text: text.replace("discount", "Discount").replace("T:", "t:"),
        lambda text: text.replace("water : * : wet", "water :\n* :\nwet\n"),
        lambda text: text.replace("* -1", "* - 1").replace("* 2", "* : + 2"),
        lambda text: text.replace("wet 1.0", "wet : 1.0").replace("* -1", "*: -1"),
        lambda text: text.replace("T: wait", "T: wait :").replace("damp uniform", "damp : uniform"),
        lambda text: text.replace("values: reward", HEAD + "values: rewards") + "discount: 0.90",
        lambda text: text.replace("0.5", "5e-1").replace("-1", "−1"),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(read, saved):
    assert tables(read(saved(GARDEN), "other.POMDP")) == tables(read(GARDEN))


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("", [1, 1, 1]),
        ("start: uniform", [1, 1, 1]),
        ("start: wet", [0, 0, 1]),
        ("start: 1", [0, 1, 0]),
        ("start: 0 0 1", [0, 0, 1]),
        ("start:\n0.2 0.8\n0", [1, 4, 0]),
        ("start: dry wet", [1, 0, 1]),
        ("start include: 0 damp", [1, 1, 0]),
        ("start exclude: damp", [1, 0, 1]),
    ],
)
def test_every_form_of_start(read, line, start):
    assert read(f"{HEAD}{line}\n{BODY}").start == pytest.approx(np.divide(start, sum(start)))


def test_later_lines_override_earlier(read):
    more = """
    T: wait : dry : * 0
    T: wait : dry : wet 1
    T: water : wet : dry 1
    T: water uniform
    R: wait : wet : * : * 5
    R: * : wet : * : * 3
    R: water : * : * : * 0
    """
    moves, _, rewards, _ = tables(read(HEAD + BODY + more))
    assert moves[0] == [[0, 0, 1], [0, 1, 0], [0, 0, 1]]
    assert np.allclose(moves[1], 1 / 3)
    assert rewards == [[1, 1, 3], [0, 0, 0]]


def test_a_later_discount_overrides_and_a_missing_one_is_the_usual(read):
    with pytest.warns(UserWarning, match="line 8: the discount 0.5 overrides"):
        assert read(HEAD + BODY + "discount: 0.5").gamma == 0.5
    with pytest.warns(UserWarning, match="no discount"):
        assert read(HEAD.partition("\n")[2] + BODY).gamma == 0.99


def test_a_sign_or_a_number_may_be_a_name(read):
    text = HEAD.replace("dull shiny", "+ -") + "T: * identity\nO: * : * : - 1\nO: 0 : 0 : 0 1\n"
    assert tables(read(text + "O: 0 : 0 : 1 0"))[1][0] == [[1, 0], [0, 1], [0, 1]]


def test_costs_are_negative_rewards(read):
    assert tables(read(HEAD + "values: cost\n" + BODY))[2] == [[-1] * 3] * 2


def test_a_reward_may_depend_on_the_observation(read, tmp_path):
    rows = "R: wait : dry : dry\n4 8\nR: water : damp\n0 0\n10 20\n0 0\n"
    pomdp = read(HEAD + "start: dry\n" + BODY + rows)
    assert tables(pomdp)[2] == [[6, 1, 1], [1, 15, 1]]
    env = rlsuite.make_env(str(tmp_path / "world.pomdp"))
    env.reset(seed=0)
    assert {env.step(0)[:2] for _ in range(30)} == {(0, 4), (1, 8)}
    plain, compiled = (trained("q", env, steps=300, engine=e).agent.q for e in ("gym", "compiled"))
    assert same(plain, compiled)
    assert (
        read(text_of(pomdp)).observation_model.rewards.tolist()
        == pomdp.observation_model.rewards.tolist()
    )


def test_a_state_that_nothing_leaves_and_that_pays_nothing_is_the_end(read):
    pomdp = read(HEAD + BODY + "T: water : * 0 0 1\nR: * : wet : * : * 0\n")
    assert pomdp.ending.tolist() == [[0, 1], [0, 1], [1, 1]]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (HEAD + BODY + "T: wait : dry : damp 0.5", "line 8: .*wait : dry sum to 1.5"),
        (HEAD + BODY + "T: wiat : dry : dry 1", "line 8: unknown action 'wiat'.*wait"),
        (HEAD + BODY + "O: 0 : 3 : 0 1", "line 8: .*from 0 to 2"),
        (HEAD + BODY + "O: wait : dry\n1 0 0", "line 8: .*3 numbers; it needs 2"),
        (HEAD + BODY + "T: wait\n1 0 0\n0 one 0\n0 0 1", "line 10: 'one' stands where a number"),
        (HEAD + BODY + "O: wait : dry\n-1 2", "line 9: a probability is -1"),
        (HEAD + BODY + "R: * : * : * : * nan", "line 8: 'nan'"),
        (HEAD + BODY + "R: wait 1", "line 8: R: takes action : state"),
        (HEAD + BODY + "states: 4", "line 8: states: is already given on line 2"),
        (HEAD + "start: 0.5 0.5\n" + BODY, "line 5: start has 2 probabilities for 3"),
        (HEAD + "values: money\n" + BODY, "line 5: .*reward or cost"),
        (HEAD + "T: wait identity\nO: * uniform", "probabilities of T: water : dry"),
        (HEAD.replace("0.9", "1.5") + BODY, "line 1: .*from 0 to 1"),
        (HEAD.replace("damp", "dry") + BODY, "line 2: 2 states are named 'dry'"),
        (HEAD.replace("discount", "discont") + BODY, "line 1: .*discount"),
        (BODY, "line 1: states: is missing"),
        (HEAD + BODY + "R: * : * : * : * 2 -", "line 8: '-' stands where a number"),
        (HEAD + BODY + "T: wait : dry : 1", "line 8: .*0 numbers; it needs 1"),
    ],
)
def test_a_wrong_file_is_refused_with_its_line(read, text, said):
    with pytest.raises(RlsuiteError, match=f"world.pomdp.*{said}"):
        read(text)


@pytest.mark.parametrize(
    "sizes",
    [
        "states: 99999999999 actions: 2 observations: 2",
        "states: 100000 actions: 1000 observations: 2 T: * identity",
        "states: 100000 actions: 2 observations: 2 T: * uniform",
        "states: 1000 actions: 2 observations: 100000 O: * : * : * 0.00001",
        "states: 3000 actions: 2 observations: 3000 T: * uniform O: * uniform",
        "states: 300 actions: 1 observations: 300 T: * uniform O: * uniform R: 0 : 0 : 0 : 0 1",
        "states: 2 actions: 90 observations: 100000 T: * identity O: * uniform",
    ],
)
def test_a_file_past_the_limits_is_refused_before_its_tables_are_made(read, sizes):
    tracemalloc.start()
    with pytest.raises(RlsuiteError, match="the limit is"):
        read(f"discount: 0.9 {sizes}")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 110e6  # reading any file reserves the 100 MB that it may have


def test_what_is_written_reads_back(read):
    for pomdp in read(GARDEN), model_of("tiger"):
        again = read(text_of(pomdp))
        assert tables(again) == tables(pomdp)
        assert list(again.states) == list(pomdp.states)


@pytest.mark.parametrize("seed", range(5))
def test_an_ending_is_written_as_a_state(read, seed):
    pomdp, *_ = random_pomdp(seed, gamma=0.9)
    policy = np.random.default_rng(seed).dirichlet([1, 1], 3)
    again = read(text_of(pomdp))
    for a in range(2):
        values = rlsuite.evaluate_policy(again.mdp, np.full(again.n_states, a))
        assert values[:3] == pytest.approx(rlsuite.evaluate_policy(pomdp.mdp, [a] * 3))
    padded = np.resize(policy, (again.n_states, 2))
    assert rlsuite.evaluate_policy(again.mdp, padded)[:3] == pytest.approx(
        rlsuite.evaluate_policy(pomdp.mdp, policy)
    )


def test_any_name_is_written_as_a_word(read):
    mdp = rlsuite.MDP.from_outcomes(
        3, 1, state=[0, 1, 2], action=0, next_state=[1, 2, 0], probability=1, reward=1,
        state_names=["a b", "a:b", "3 # T"], action_names=["uniform"],
    )  # fmt: skip
    pomdp = POMDP.from_mdp(mdp, np.eye(3), observation_names=["*", "", "O"])
    assert tables(read(text_of(pomdp))) == tables(pomdp)
