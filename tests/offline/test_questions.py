"""What a log leaves open is asked, and the answer gives the right steps."""

import json
import shlex
import types
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite import Dataset, RlsuiteError


@pytest.fixture
def read(tmp_path):
    def read(text, *columns, **answers):
        (path := tmp_path / "log.csv").write_text(text, "utf-8")
        return Dataset.read(path, *columns, **answers)

    return read


def steps(data):
    """Each as its state, reward and next state, or as its state and reward if it is the last."""
    text, parts = data.terms.observation.text, data.parts
    rows = zip(parts["obs"], data.reward, parts["next_obs"], data.terminated, strict=True)
    return [(text(s), r) if ends else (text(s), r, text(after)) for s, r, after, ends in rows]


def repeated(header, *rows):
    """Twelve episodes, with the number of each in place of any "#"."""
    return "\n".join([header, *(row.replace("#", str(i)) for i in range(12) for row in rows)])


TWO_STEPS = [("0", 0, "1"), ("1", 10)] * 12
ARRIVALS = "episode,state,action,reward,done"


@pytest.mark.parametrize(
    "text",
    [
        repeated("s,a,r,sp,done", "0,0,0,1,0", "1,0,10,2,1", "2,0,0,0,0"),
        repeated("s,a,r,sp,done", "0,0,0,1,0", "1,0,10,2,1", "2,0,0,2,1", "2,0,0,2,1"),
        repeated("ep,s,a,r,sp,done", "#,0,0,0,1,0", "#,1,0,10,2,1", "#,-1,pad,NaN,-1,"),
        repeated("s1,a,r,s2,done", "0,0,0,1,0", "1,0,10,2,1"),
        repeated("t,s,a,r,done", "0,0,0,0,0", "1,1,0,10,1"),
        repeated(ARRIVALS, "#,0,0,0,", ",1,0,10,1"),
        repeated(ARRIVALS, "#,0,0,0,0", "#,1,0,10,0", "#,2,,,1"),
        repeated(ARRIVALS, "#,0,0,,0", "#,1,0,0,0", "#,2,,10,1"),
        repeated(ARRIVALS, "#,0,,,0", "#,1,0,0,0", "#,2,0,10,1"),
        repeated(ARRIVALS, "#,1,0,10,1", "#,0,0,0,0"),
        repeated("episode,day,level,a,r,done", "#,7,0,0,0,0", "#,8,1,0,10,1"),
        repeated("ep,date,time,s,a,r,done", "#,2 May 24,0:05,1,0,10,1", "#,1 May 24,23:55,0,0,0,0"),
        repeated("s,a,r,sp,time,next_time", "0,0,0,1,0,1", "1,0,10,,1,2"),
        repeated("ep,date,s,a,r,done", "#,01/2025,1,0,10,1", "#,12/2024,0,0,0,0"),
        repeated("ep,date,s,a,r,done", "#,2024/10,1,0,10,1", "#,2024/09,0,0,0,0"),
        repeated("ep,t,s,a,r,done", f"#,{2**60 + 1},1,0,10,1", f"#,{2**60},0,0,0,0"),
        repeated("ep,time,s,a,r,sp,done", "#,9:00,0,0,0,1,0", "#,9:00,1,0,10,2,1"),
        repeated("ep,time,s,a,r,sp,done", "#,Thu,0,0,0,1,0", "#,Fri,1,0,10,2,1"),
        repeated("ep,row,a,r,done", "#,0,0,0,0", "#,1,0,10,1"),
        repeated("s,a,r,s_,not_done", "0,0,0,1,1", "1,0,10,2,0"),
        repeated("state_before,a,r,state_after,done", "0,0,0,1,0", "1,0,10,2,1"),
        repeated("s_x,a,r,sp_x,done", "0,0,0,1,0", "1,0,10,2,1"),
        repeated("s,a,r,is_first,is_last,is_terminal", "0,0,0,1,0,0", "1,0,10,0,1,1"),
        repeated("s,a,r,sp,done", "0,0,0,1,0", "1,0,10,2,1").replace(
            "\n0,0,0,1,0\n1,0,10,2,1" * 2, "\n0,0,0,1,0" * 2 + "\n1,0,10,2,1" * 2
        ),
    ],
)
def test_what_the_data_settle_is_not_asked(text, read):
    assert steps(read(text)) == TWO_STEPS


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (repeated("ep,s,a,r", "#,0,0,0", "#,1,0,10"), "--ends terminated"),
        (repeated("s,a,r,over", "0,0,0,0", "1,0,10,1"), "--column terminated=over"),
        (repeated("ep,x,a,r,over", "#,0,0,0,0", "#,1,0,10,1"), "--column state=x"),
        (repeated("ep,x,visit,a,r,done", "#,0,5,0,0,0", "#,1,6,0,10,1"), "--column state=x"),
        (
            repeated("ep,s,day,a,r,done", "#,1,9,0,10,1", "#,0,8,0,0,0", "#,0,8,0,0,0"),
            "--column step=day",
        ),
        (repeated("s,a,r,done", "0,0,0,0", "1,0,10,1", "2,0,0,0"), "--autoreset next-step"),
        (
            repeated("ep,date,s,a,r,done", "#,01/02/2024,1,0,10,1", "#,02/01/2024,0,0,0,0"),
            "--dates day-first",
        ),
        (repeated("ep,time,s,a,r,done", "#,23:55,0,0,0,0", "#,0:05,1,0,10,1"), "--column step="),
        (
            repeated("ep,date,s,a,r,done", "#,2024-01-01,0,0,0,0", "#,2024-01-01,1,0,10,1"),
            "--column step=",
        ),
        (repeated("s,a,r,cost,done", "0,0,0,5,0", "1,0,10,5,1"), "--column reward=r"),
        (repeated("ep,time,s,a,r,done", "#,2,0,0,0,0", "#,1,1,0,10,1"), "--column step="),
        (repeated("trial,s,a,r,done", "0,0,0,0,0", "1,1,0,10,1"), "--column step=trial"),
        (
            repeated("prev_state,a,r,state,done", "0,0,0,1,0", "1,0,10,2,1"),
            "--column state=prev_state --column next_state=state",
        ),
    ],
)
def test_a_question_names_the_flag_that_gives_the_right_value(text, flags, cli):
    Path("log.csv").write_text(text)
    assert flags in cli("fit log.csv").error
    flags += " --column terminated=over" * ("state=x" in flags and "over" in text)
    result = cli("fit log.csv --gamma 0.5 --set ridge=1e-9 --out run --json", *shlex.split(flags))
    assert result.json["steps"] == 24
    assert rlsuite.load("run").value(0) == pytest.approx(5)
    assert cli("eval run --data log.csv --json", *shlex.split(flags)).json["value"] == 5


def test_headings_of_the_authors_own_are_listed_beside_the_missing_roles(read):
    text = repeated("at x,at y,move,gain,new_x,new_y,is_done", "0,0,0,0,1,0,0", "1,0,0,10,1,1,1")
    with pytest.raises(RlsuiteError, match=r"line 2: there is no state, .* 'at x', 'at y', 'move'"):
        read("My log\n" + text)
    columns = {"state": ["at y", "At_X"], "action": "move", "reward": "gain"}
    with pytest.raises(RlsuiteError, match="--column next_state="):
        read(text, columns)
    data = read(text, columns | {"next_state": ["new_y", "new_x"]})
    assert steps(data)[:2] == [("(0, 0)", 0, "(0, 1)"), ("(0, 1)", 10)]
    with pytest.raises(RlsuiteError, match="unknown heading 'gian'; did you mean 'gain'"):
        read(text, columns | {"reward": "gian"})
    with pytest.raises(RlsuiteError, match="unknown role of a column 'rewards'"):
        read(text, {"rewards": "gain"})


def test_s1_and_s2_are_two_variables_unless_the_rows_chain(read):
    data = read(repeated("episode,s1,s2,action,reward,done", "#,0,0,0,0,0", "#,0,1,0,10,1"))
    assert steps(data)[:2] == [("(0, 0)", 0, "(0, 1)"), ("(0, 1)", 10)]
    with pytest.raises(RlsuiteError, match="--column state=s1 --column next_state=s2"):
        read(repeated("s1,a,r,s2", "0,0,0,1", "2,0,0,3"))


def test_customers_who_are_still_there_on_the_last_day_have_not_left(read):
    rows = "a,1,in,x,1\nb,1,in,x,2\nb,2,in,x,3\nb,3,in,x,4\nc,2,in,x,5\nc,3,in,x,6\n"
    text = "customer,step,state,action,reward\n" + rows
    with pytest.raises(RlsuiteError, match="--column episode="):
        read(text)
    with pytest.raises(RlsuiteError, match=r"line 2: .* 3 episodes just stop.* --ends censored"):
        read(text, {"episode": "customer"})
    for ends, paid, last in [
        ("terminated", [1, 2, 3, 4, 5, 6], [1, 4, 6]),
        ("censored", [1, 2, 3, 5], [1]),
        ("truncated", [2, 3, 5], []),
    ]:
        data = read(text, {"episode": "customer"}, ends=ends)
        assert (data.reward.tolist(), data.reward[data.terminated].tolist()) == (paid, last)


def test_a_repeated_row_is_counted_and_two_versions_of_one_are_refused(read):
    text = "date,s,a,r\n3 Jan 2024,2,0,3\n1 Jan 2024,0,0,1\n2 Jan 2024,1,0,2\n"
    data = read(text + "1 Jan 2024,0,0,1.0\n")
    assert steps(data) == [("0", 1, "1"), ("1", 2, "2")]
    assert "Left out 1 row that repeated another exactly." in data.assumptions
    with pytest.raises(RlsuiteError, match="line 5: this row differs from line 3"):
        read(text + "1 Jan 2024,0,0,9\n")


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        (
            repeated("ep,s,a,r,done", *[f"#{x},{s},0,{s},{x}" for x in (0, 1) for s in (0, 1, 2)]),
            "terminated=",
        ),
        (repeated("ep,s,a,r", "#,0,0,0", "#,0,0,0", "#,0,0,10"), "--ends terminated"),
        (
            repeated("ep,s,a,r,sp", "#a,0,0,1,0", "#a,0,0,1,9", "#b,0,0,1,0") + "\n0b,0,0,1,0",
            "--ends",
        ),
        (
            repeated(
                "s,a,r,sp,truncated", "#.5,0,1,#.7,0", "#.7,0,1,0.1,1", "0.1,0,1,#.9,0"
            ).replace(".9", ".5"),
            "--autoreset same-step",
        ),
        (repeated("s,action,action_1,r,sp", "0,1,0.5,0,0"), "choose with --column"),
    ],
)
def test_what_could_be_read_in_two_ways_is_asked(text, flag, read):
    with pytest.raises(RlsuiteError, match=flag):
        read(text)


def test_an_empty_next_state_is_an_end_unless_the_user_says_otherwise(read):
    text = repeated("ep,s,a,r,sp", "#,0,0,0,1", "#,1,0,10,")
    assert steps(read(text)) == steps(read(text, ends="terminated")) == TWO_STEPS
    assert read(text, ends="truncated").reward.tolist() == [0] * 12


def test_episodes_that_are_numbered_afresh_for_each_run_stay_apart(read):
    text = repeated("ep,s,a,r", "0,0,0,0", "0,1,0,10", "1,0,0,0", "1,1,0,10")
    assert steps(read(text, ends="terminated")) == TWO_STEPS * 2


def test_a_missing_step_is_not_bridged(read):
    data = read("t,s,a,r\n" + "".join(f"{t},{t},0,1\n" for t in range(12) if t != 5))
    assert (data.parts["next_obs"] == data.parts["obs"] + 1).all()
    assert len(data) == 9


def test_done_is_no_terminal_state_where_the_step_is_truncated_too(read):
    data = read("s,a,r,sp,done,truncated\n0,0,1,1,1,1\n0,0,2,2,1,0\n")
    assert steps(data) == [("0", 1, "1"), ("0", 2)]


def test_a_state_called_none_is_not_a_blank(read):
    data = read("s,a,r,sp\nnone,buy,0,some\nsome,sell,1,none\n")
    assert steps(data) == [("none", 0, "some"), ("some", 1, "none")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s,a,r,sp\n0,0,1,0\n0,0,1e308,0\n", "line 3: r is '1e308'; that is over 1e.30"),
        ("s,a,r,sp\n0.5,0,1,0\n0,0,1,-1e308\n", "line 3: sp is '-1e308'; that is over"),
        ("ep,t,s,a,r\n0,1,0,0,1\n0,,0,0,1\n", "line 3: t is empty"),
        ("ep,s,a,r\n0,0,0,1\n0,0,0,1\n,0,0,1\n", "line 4: ep is empty"),
        ("s,a,r\n0,0,1\n1,,1\n0,0,1\n", "line 3: a is empty"),
        ("t,x,a,r,next_t,next_x\n20,0,0,1,19,0\n", "'t' does not always rise.*--column state=t,x"),
        ("date,s,a,r\n13/01/2024,0,0,1\n01/14/2024,0,0,1\n", "line 3: .* not day-first"),
        ("ep,s,a,r\n0,0,0,0\n0,1,,10\n", "line 3: r is '10'; a row with no action is not a step"),
    ],
)
def test_a_cell_that_cannot_be_meant_is_given_its_line(text, message, read):
    with pytest.raises(RlsuiteError, match=message):
        read(text)


@pytest.mark.parametrize("name", ["CartPole-v1", "FrozenLake-v1"])
@pytest.mark.parametrize("has_dummies", [True, False])
def test_a_vector_environments_log_has_only_its_true_steps(name, has_dummies):
    """With dummy steps as in Gymnasium, or without, as when a reset hides the last observation."""
    envs = gym.make_vec(name, 3, "sync", max_episode_steps=12)
    envs.action_space.seed(0)
    obs, resets, rows = envs.reset(seed=0)[0], np.zeros(3, bool), []
    for _ in range(150):
        after, *outcome, _ = envs.step(action := envs.action_space.sample())
        rows += zip(range(3), obs, action, after, *outcome, resets, strict=True)
        obs, resets = after, outcome[1] | outcome[2]
    true = [row for row in rows if not row[-1]]
    if not has_dummies:
        pairs = zip(rows, rows[3:], strict=False)
        rows = [(*a[:3], b[3] if b[-1] else a[3], *a[4:]) for a, b in pairs if not a[-1]]
        true = [row for row in rows if not row[6] or row[5]]
    headings = ["env_id", "obs", "action", "next_obs", "reward", "terminated", "truncated"]
    data = Dataset.read(dict(zip(headings, zip(*rows, strict=True), strict=False)))
    true.sort(key=lambda row: row[0])
    assert data.parts["obs"] == pytest.approx(np.reshape([row[1] for row in true], (len(true), -1)))


def test_one_step_that_pays_nothing_is_not_dropped_unasked(read):
    text = "s,a,r,sp,done\n0,0,1,1,0\n1,0,1,0,1\n0,0,0,1,0\n1,0,1,0,1"
    with pytest.raises(RlsuiteError, match="--autoreset"):
        read(text)
    assert len(read(text, autoreset="disabled")) == 4


@pytest.mark.parametrize("autoreset", [None, "next-step"])
def test_a_stray_row_does_not_hide_the_dummy_steps(autoreset, read):
    rows = "#,2,0,0,0,0", "#,0,0,1,1,0", "#,1,0,1,2,1"
    header, _, *lines = repeated("episode,s,a,r,sp,done", *rows).splitlines()
    data = read("\n".join([header, *lines, "11,,,,,"]), autoreset=autoreset)
    assert steps(data) == [("0", 1, "1"), ("1", 1)] * 12


def test_the_index_and_the_structs_of_a_frame_or_parquet_file_are_columns(tmp_path):
    pd = pytest.importorskip("pandas")
    states = [{"y": 5, "x": x} for x in (1, 0, 2)]
    frame = pd.DataFrame({"s": states[:2], "a": 0, "r": [10, 0], "done": [1, None]})
    frame = frame.assign(sp=states[::-2], info=[{"lives": 3}, {"lives": 2}])
    pa = pytest.importorskip("pyarrow")
    in_order = pd.ArrowDtype(pa.struct({"y": pa.int64(), "x": pa.int64()}))  # an old one would sort
    typed = frame.astype({"s": in_order, "sp": in_order})
    named = pd.MultiIndex.from_tuples([(0, 1), (0, 0)], names=["episode", "step"])
    for index in named, pd.to_datetime(["2024-03-02", "2024-03-01"]):
        typed.set_index(index).to_parquet(path := tmp_path / "log.parquet")
        for source in frame.set_index(index), path:
            assert steps(Dataset.read(source)) == [("(5, 0)", 0, "(5, 1)"), ("(5, 1)", 10)]
    typed.iloc[[1, 0, 0]].set_index(pd.Index([3, 8, 9])).to_parquet(path)
    assert Dataset.read(path).terms.observation.headings == ["y", "x"]


class Pointing(gym.Env):
    observation_space = gym.spaces.Dict([(key, gym.spaces.Discrete(2)) for key in ("z", "b")])
    action_space = gym.spaces.Discrete(2)


def test_a_dicts_parts_are_in_its_spaces_order_and_are_matched_by_name(tmp_path, read):
    """Only the action that equals z pays, and b is its opposite."""
    h5py = pytest.importorskip("h5py")
    episodes = [
        {"observations": {"b": [1 - z, 0], "z": [z, 0]}, "actions": [z], "rewards": [1.0]}
        | {"terminations": [True], "truncations": [False]}
        for z in (0, 1)
    ]
    with h5py.File(tmp_path / "main_data.hdf5", "w") as file:
        for i, episode in enumerate(episodes):
            seen = {f"observations/{key}": x for key, x in episode["observations"].items()}
            file.create_group(f"episode_{i}").update(seen | dict([*episode.items()][1:]))
    described = json.dumps({"type": "Dict", "subspaces": {"z": {}, "b": {}}})
    (tmp_path / "metadata.json").write_text(json.dumps({"observation_space": described}))
    loaded = types.SimpleNamespace(
        iterate_episodes=lambda: (types.SimpleNamespace(**each) for each in episodes),
        observation_space=Pointing.observation_space,
        action_space=Pointing.action_space,
    )
    for source in tmp_path, loaded:
        assert Dataset.read(source).parts["obs"].tolist() == [[0, 1], [1, 0]]

    def value(data):
        return rlsuite.estimate_value(lambda obs: obs["z"], data, env=Pointing()).value

    rows = "1,0,0,1,0,0,1\n0,1,1,1,0,0,1\n"
    assert value(tmp_path) == value(read("b,z,a,r,next_b,next_z,done\n" + rows)) == 1
    with pytest.raises(RlsuiteError, match="columns are u, v, and the agent's are z, b"):
        value(read(text := "u,v,a,r,next_u,next_v,done\n" + rows))
    assert value(read(text, {"state": ["v", "u"]})) == 1
