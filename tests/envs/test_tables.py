"""Tables and arrays: what they mean, how people save them, and their faults."""

import json
import re
import unicodedata

import numpy as np
import pytest

import rlsuite
from rlsuite.envs.files import npz
from tests.envs.helpers import SAMPLES, assert_same, model, names_of, outcomes, refusal, value
from tests.helpers import CLIFF

SAMPLE = (SAMPLES / "table.csv").read_text(encoding="utf-8")
HEADER = "state,action,next_state,probability,reward\n"


@pytest.mark.parametrize("name", ["table.csv", "table.tsv"])
def test_the_sample_means_what_it_always_has(name):
    env = rlsuite.make_env(SAMPLES / name)
    mdp = env.unwrapped.mdp
    assert names_of(mdp) == (["café", "NA", "007"], ["stay", "go"])
    assert mdp.legal[:2].tolist() == [[False, True], [True, True]]
    assert outcomes(mdp, 1, 1) == {(2, 4, True): 1}
    assert outcomes(mdp, 1, 0) == {(1, 1, True): 1}
    assert mdp.reward_std.tolist()[:4] == [0, 0, 0, 2]
    cafe = (0.8 * (1.5 + 0.5 * 4) - 0.2) / (1 - 0.2 * 0.5)
    assert rlsuite.solve(mdp).start_value == pytest.approx(0.75 * cafe + 0.25 * 4)
    assert env.spec.max_episode_steps == 9


def test_the_first_row_starts_and_a_state_with_no_rows_ends(write):
    path = write("my.csv", HEADER + "b,go,a,1,1\na,go,end,1,10\n")
    assert names_of(model(path))[0] == ["b", "a", "end"]
    assert value(path) == pytest.approx(1 + 0.99 * 10)
    assert value(path, gamma=0.5) == pytest.approx(6)


def test_states_named_by_their_numbers_keep_them(write):
    mdp = model(write("my.csv", HEADER + "2,1,1,1,5\n1,0,0,1,7\n"))
    assert mdp.start.tolist() == [0, 0, 1]
    assert mdp.expected_reward.tolist() == [[0, 0], [7, 0], [0, 5]]


def test_names_are_text(write):
    rows = "007,go,7,1,0\n7,go,#1,1,0\n#1,go,'tis,1,0\n# 7,stop,7,1,0\n"
    assert names_of(model(write("my.csv", HEADER + rows))) == (["007", "7", "#1", "'tis"], ["go"])


def each_row(change):
    def save(text):
        lines = text.splitlines()
        return "\n".join(x if x[0] == "#" else ",".join(change(x.split(","))) for x in lines)

    return save


def with_header(header):
    return lambda text: re.sub(r"(?m)^state,.*", header, text)


SAVES = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "indented": lambda text: "  " + text.replace("\n", "\n\t"),
    "spaces": lambda text: text.replace(",", " , "),
    "blank rows": lambda text: text.replace("\n", "\n\n,,,,,,\n"),
    "title": lambda text: 'My "first MDP; states, actions\nExported: today\n\n' + text,
    "comments": lambda text: text + '# see "notes, "part 2\n#end\n',
    "padded by a spreadsheet": lambda text: text.replace("\n", ",,,\n"),
    "quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "reordered": each_row(reversed),
    "notes": each_row(lambda cells: [*cells, "note"]),
    "short rows": lambda text: text.replace(",false,0\n", "\n"),
    "headings in words": with_header(
        "State,ACTION,Next State,Probability,Reward (€),Done,Reward std"
    ),
    "headings in symbols": with_header("s,a,s’,P(s'|s a),r,terminal,sd"),
    "header behind #": lambda text: text.replace("state,action", "# state,action"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "semicolons in the rows only": each_row(lambda cells: [";".join(cells)]),
    "tabs in the settings only": lambda text: text.replace(",", "\t", 3),
    "percent": lambda text: text.replace("0.8", "80%").replace("0.75", "75 %"),
    "fractions": lambda text: text.replace("0.8", "4/5").replace("1.5", "3 / 2"),
    "minus sign": lambda text: text.replace("-1", "−1"),
    "dash": lambda text: text.replace("-1", "–1"),
    "full-width digits": lambda text: text.replace("0.8", "０．８"),
    "yes and no": lambda text: text.replace("true", "YES").replace("false", "0"),
    "loose accent": lambda text: text.replace("é", unicodedata.normalize("NFD", "é"), 2),
    "starts in one cell": lambda text: text.replace("# start = café,NA", '"# start = café, NA"'),
    "header repeated": lambda text: text.replace("NA,go", text.splitlines()[5] + "\nNA,go"),
    "row numbers": each_row(lambda cells: ["" if cells[0] == "state" else "7", *cells]),
    "craam's headings": with_header('"idstatefrom","idaction","idstateto",p,r,finished,sd'),
    **{
        new: lambda text, old=old, new=new: text.replace(old, new)
        for old, spellings in {
            "# gamma = ": ["Discount,", "# discount factor = ", "# gamma ", "Discount factor,"],
            "gamma = 0.5": ["γ = 1/2", "Discount factor (γ): 50%"],
            "# start = ": ["# start state = ", "Initial states,", ",Start:,"],
            "# max_episode_steps = ": ["# Time limit = ", "# max steps "],
        }.items()
        for new in spellings
    },
}


@pytest.mark.parametrize("save", SAVES)
def test_a_table_as_people_save_it(write, save):
    assert SAVES[save](SAMPLE) != SAMPLE
    assert_same(model(write("MY.CSV", SAVES[save](SAMPLE))), model(SAMPLES / "table.csv"))


@pytest.mark.parametrize(
    ("separator", "half", "reward", "expected"),
    [
        (",", "0.5", "1.500", 1.5),
        (";", "0,5", "1,500", 1.5),
        (";", "0.5", "1.500", 1.5),
        (";", "1/2", "1,500", 1.5),
        (";", "0,5", "1.500", None),
        (";", "0.5", "1,500", None),
        (",", "0.5", '"1,500"', None),
        (",", "0.5", '"1,500.25"', 1500.25),
        (";", "0,5", "-1.500,25", -1500.25),
        (";", "0,5", "1\u202f500", 1500),
        (";", "0,5", "1.500.000", 1500000),
    ],
)
def test_a_mark_that_may_separate_thousands_is_never_guessed(
    write, separator, half, reward, expected
):
    row = separator.join(["a", "go", "end", half, reward]) + "\n"
    path = write("my.csv", HEADER.replace(",", separator) + row * 2)
    if expected is None:
        assert "could be 1500 or" in refusal(path)
    else:
        assert value(path) == expected


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.8", "0.7", "line 7: the probabilities of state 'café', action 'go' sum to 0.9"),
        ("0.2,", "-0.2,", "line 8: state 'café', action 'go' has a probability of -0.2"),
        ("0.8", "0,8", "line 7: this row has 8 cells and the header has 7"),
        ("0.8", "most", "line 7: probability is 'most'; write a number"),
        ("0.8", "1/0", "line 7: probability is '1/0'"),
        ("1.5", "nan", "line 7: reward is 'nan'"),
        ("1.5", "1e999", "line 7: reward is '1e999'"),
        ("1.5", "", "line 7: reward is empty"),
        ("NA,stay", ",stay", "line 10: state is empty"),
        ("NA,go", '"NA,go', "line 9: this row cannot be split"),
        ("go,007", "go,#N/A", "line 9: next_state is '#N/A'; that is a spreadsheet's error"),
        ("true", "maybe", "line 10: terminated is 'maybe'; write true or false"),
        ("go,café", "go,Café", "line 8: next_state 'Café' has no rows, but 'café' has"),
        ("NA,stay", "NA,wait", "line 10: unknown action 'wait'"),
        (
            "terminated",
            "terminatd",
            "line 6: unknown heading 'terminatd'; did you mean 'terminated'?",
        ),
        (",probability,", ",odds,", "line 6: there is no probability column"),
        ("terminated", "p", "line 6: 'probability' and 'p' both head"),
        ("state,action,next_state,probability,reward,", "", "line 6: there is no state column"),
        ("gamma", "gama", "line 1: unknown key 'gama'; did you mean 'gamma'?"),
        ("= 0.5", "= 5", "line 1: gamma is 5"),
        ("= 0.5", "= 0,5", "line 1: gamma is '0,5'; give one number"),
        ("= 9", "= 0", "line 2: max_episode_steps is '0'"),
        ("max_episode_steps", "gamma", "line 2: gamma must be set once"),
        ("= café", "= cafe", "line 4: unknown start state 'cafe'; did you mean 'café'?"),
        ("0.75,0.25", "1", "line 5: start_probability is '1'; give one for each of the 2 starts"),
        ("0.75", "0.5", "line 5: the start probabilities sum to 0.75"),
    ],
)
def test_a_wrong_table_gets_its_name_line_and_cause(write, old, new, cause):
    assert f"my.csv, {cause}" in refusal(write("my.csv", SAMPLE.replace(old, new, 1)))


def test_a_header_alone_is_refused(write):
    assert "no rows" in refusal(write("my.csv", HEADER))


@pytest.mark.parametrize(
    ("rows", "warning"),
    [
        ("a,go,a,1,0\nb,go,end,1,0", "line 3: the terminal state 'end' cannot be reached"),
        ("a,go,A,1,0\nA,go,a,1,0", "line 3: 'A' and 'a' are read as different states"),
        ("a,go,b,1,0\nb,Go,a,1,0", "line 3: 'Go' and 'go' are read as different actions"),
        ("a,go,b,1,0\n# start: b", "line 3: this is read as a comment"),
    ],
)
def test_a_likely_slip_gets_a_warning(write, rows, warning):
    with pytest.warns(UserWarning, match=warning):
        rlsuite.make_env(write("my.csv", HEADER + rows))


def test_the_array_sample_means_what_it_always_has():
    assert value(SAMPLES / "arrays.npz") == pytest.approx(0.5 * 1 / (1 - 0.5))


@pytest.fixture
def saved(tmp_path):
    def saved(**arrays):
        np.savez(tmp_path / "my.npz", **arrays)
        return tmp_path / "my.npz"

    return saved


def test_the_forest_as_float32_arrays_in_lower_case(saved):
    P = np.float32([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
    mdp = model(saved(p=P, r=[[0, 0], [0, 1], [4, 2]]), gamma=0.9)
    assert rlsuite.solve(mdp).values == pytest.approx([26.244, 29.484, 33.484])
    assert mdp.start.tolist() == [1 / 3] * 3


def test_quantecons_names_settle_the_order_of_a_cube(saved):
    Q = [[[0.5, 0.5], [0, 1]], [[0, 1], [0.5, 0.5]]]
    mdp = model(saved(Q=Q, R=[[5, 10], [-1, -np.inf]], beta=0.95))
    # By hand, v₁ = −1 / 0.05, and v₀ = 5 + 0.95 (v₀ + v₁) / 2.
    assert rlsuite.solve(mdp).values == pytest.approx([-4.5 / 0.525, -20])


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"P": [[[1]]]}, "there is no array R"),
        ({"P": np.ones((3, 3, 2)) / 2, "R": [0, 0]}, "P has shape (3, 3, 2)"),
        ({"P": [[[0.9]]], "R": [0]}, "sum to 0.9"),
        ({"P": [[[1]]], "R": [0, 0]}, "R must have shape"),
        ({"P": [[[1]]], "R": ["much"]}, "real numbers"),
        ({"P": [[[1]]], "R": [0], "gamma": [0.5, 0.9]}, "gamma is"),
        ({"P": np.array([{}]), "R": [0]}, "allow_pickle=False"),
    ],
)
def test_wrong_arrays(saved, arrays, cause):
    message = refusal(saved(**arrays))
    assert "my.npz: " in message and cause in message


def test_an_array_that_is_not_read_gets_a_warning(saved):
    with pytest.warns(UserWarning, match="'visits' is ignored"):
        assert model(saved(P=[[[1]]], R=[0], discount=0.5, visits=[1])).gamma == 0.5


# By (S, A, S): staying low pays 1, staying high pays 4, and a third action is like the second.
MOVES = np.array([[[1.0, 0], [0, 1], [0, 1]], [[0, 1], [1, 0], [1, 0]]])
PAID = np.array([[1.0, 0, 0], [4, 0, 0]])


@pytest.mark.filterwarnings("ignore:.*ignored")
@pytest.mark.parametrize(
    "arrays",
    [
        {"arr_0": PAID, "arr_1": MOVES.swapaxes(0, 1), "arr_2": [0.0, 1.0]},
        {"tx_mat": MOVES, "r_mat": MOVES * PAID[..., None], "d_0": [0, 1], "scores": [3.0, 5.0]},
        {"T": MOVES, "stepReward": PAID, "initial_state": 1, "policy": np.full((2, 3), 1 / 3)},
        {"dynamics": MOVES, "gains": PAID, "terminal": [1, 0], "mu0": [0, 1]},
    ],
)
def test_arrays_under_other_names(saved, arrays):
    solution = rlsuite.solve(model(saved(**arrays), gamma=0.5))
    assert [*solution.values, solution.start_value] == pytest.approx([4, 8, 8])


@pytest.mark.filterwarnings("ignore:.*ignored")
@pytest.mark.parametrize(
    ("arrays", "settings"),
    [
        ({"T": MOVES, "x": PAID, "y": -PAID}, {"rewards": "x"}),
        ({"T": MOVES, "cost": PAID}, {"rewards": "cost"}),
        ({"x": MOVES, "y": MOVES[::-1], "R": PAID}, {"transitions": "x"}),
        ({"T": MOVES, "R": PAID, "x": [0.5, 0.5], "y": [1, 0]}, {"start": "y"}),
        ({"T": MOVES[:, :2], "R": (MOVES * PAID[..., None])[:, :2]}, {"axes": "state-first"}),
    ],
)
def test_arrays_that_could_be_read_two_ways_name_the_setting(saved, arrays, settings):
    assert f"--env-set {next(iter(settings))}=" in refusal(saved(**arrays))
    mdp = model(saved(**arrays), gamma=0.5, **settings)
    assert rlsuite.solve(mdp).values == pytest.approx([4, 8])


@pytest.mark.parametrize("name", ["FrozenLake-v1", CLIFF])
@pytest.mark.parametrize("options", [{"default": str}, {"default": float, "sort_keys": True}])
def test_gymnasiums_table_as_json(write, name, options):
    table = json.loads(json.dumps(rlsuite.make_env(name).unwrapped.P, default=options["default"]))
    read, own = model(write("P.json", json.dumps(table, **options))), model(name)
    assert rlsuite.solve(read).values == pytest.approx(rlsuite.solve(own).values)


def test_json_may_have_lists_or_names(write):
    listed = [[[[1, 0, 1, False]], [[1, 1, 0, False]]], [[[1, 1, 4, False]], [[1, 0, 0, False]]]]
    named = {"(0, 1)": {"go": [[1, [2, 3], 0, 0]]}, "(2, 3)": {"go": [["1", "out", 8, "True"]]}}
    for table in listed, named:
        assert value(write("P.json", json.dumps(table)), gamma=0.5) == pytest.approx(4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{0: {0: [(1.0, 0, 0, False)]}}", "line 1: this is not JSON"),
        ('{"0": {"0": [[1, 1, 0, false]]}}', "unknown next state '1'"),
        ('{"0": {"0": [[0.5, 0, 0, false]]}}', "sum to 0.5"),
        ('{"0": {"0": [[1, 0, NaN, false]]}}', "P[0][0] has"),
        ('{"0": {"0": [1, 0, 0, false]}}', "[probability, next_state"),
        ('{"0": {"0": [[1, 0, 0, false]], "0": []}}', "given twice"),
        ('{"gamma": 0.9}', "P[gamma] is 0.9"),
        ("[]", "no outcomes"),
    ],
)
def test_wrong_json(write, text, cause):
    assert cause in refusal(write("P.json", text))


def test_a_damaged_or_vast_archive(write, saved, monkeypatch):
    cut = (SAMPLES / "arrays.npz").read_bytes()[:-30]
    assert "cannot be read" in refusal(write("cut.npz", cut))
    monkeypatch.setattr(npz, "MAX_UNPACKED_MB", 1)
    assert "unpack to over 1 MB" in refusal(saved(P=np.eye(400)[None], R=np.zeros(400)))


def test_a_state_whose_rows_would_be_comments_is_refused(tmp_path):
    rows = "state,action,next_state,probability,reward\ns,x,# 2,1,1\n# 2,x,e,1,10\n"
    (tmp_path / "t.csv").write_text(rows)
    with pytest.raises(rlsuite.RlsuiteError, match=r"line 2: .*'# 2' is a comment"):
        rlsuite.make_env(tmp_path / "t.csv")
