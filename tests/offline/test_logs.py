"""Logs as people have them. Staying low pays 1, staying high pays 4, and moving pays 0."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import rlsuite
from rlsuite import Dataset
from tests.helpers import same

NAMED = """\
"","State","Action","Reward","NextState"
"1","low","stay",1,"low"
"2","low","move",0,"high"
"3","high","stay",4,"high"
"4","high","move",0,"low"
"""
STEPS = {"obs": [0, 0, 1, 1], "action": [0, 1, 0, 1], "reward": [1, 0, 4, 0]}
STEPS["next_obs"] = [0, 1, 1, 0]
WORLD = "state,action,next_state,probability,reward\n"
WORLD += "high,move,low,1,0\nhigh,stay,high,1,4\nlow,move,high,1,0\nlow,stay,low,1,1\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "log.csv").write_text(text, "utf-8")
        return Dataset.read(path)

    return read


def columns(data, *roles):
    return {role: data.parts[role][:, -1].tolist() for role in roles or STEPS}


@pytest.mark.parametrize(
    "text",
    [
        NAMED,
        NAMED.replace(",", ";").replace('"', "").replace("NextState", "s'").replace("State", "s"),
        "s,a,r,sp\n0,0,1,0\n0,1,0,1\n1,0,4,1\n1,1,0,0\n",
        "s_t,a_t,cost,s_t+1\n0,0,-1,0\n0,1,0,1\n1,0,-4,1\n1,1,0,0\n",
        'obs,a,r,new_obs\n"[0, 0]",0,1,[0. 0.]\n"(0, 0)",1,0,"array([0., 1.], dtype=float32)"\n'
        '[0 1],0,4,"(np.int64(0), True)"\n"tensor([0, 1])",1,0,"[0,0]"\n',
        "episode,stock,action,reward\n7,0,0,1\n7,0,1,0\n7,1,0,4\n7,1,1,0\n7,0,1,9\n",
        "episode,t,s,a,r,sp\nb,2,1,0,4,1\nb,0,0,0,1,0\nb,3,1,1,0,0\nb,1,0,1,0,1\n",
    ],
)
def test_every_shape_of_one_log_gives_the_same_steps(text, read):
    data = read(text)
    assert (columns(data), data.episodes, data.terminated.any()) == (STEPS, 1, False)
    assert "the task is taken never to end" in repr(data)


def test_names_are_kept_and_the_values_are_the_worlds(read):
    data = read(NAMED)
    agent = rlsuite.fit(data, gamma=0.5, ridge=1e-9)
    assert (data.states, data.actions) == (["low", "high"], ["stay", "move"])
    assert [agent.value(0), agent.value(1)] == pytest.approx([4, 8], abs=1e-4)
    assert rlsuite.predict(agent, ["high", "low"]).tolist() == ["stay", "move"]
    with pytest.raises(rlsuite.RlsuiteError, match="no State 'middle'"):
        rlsuite.predict(agent, ["middle"])


def test_names_take_an_environments_numbers(read, tmp_path):
    (path := tmp_path / "world.csv").write_text("# gamma = 0.5\n" + WORLD)
    env = rlsuite.make_env(str(path))
    agent = rlsuite.fit(read(NAMED.replace("low", "Low")), env=env)
    assert [agent.predict(0), agent.predict(1)] == [1, 0]
    with pytest.raises(rlsuite.RlsuiteError, match="line 2: action is wait, which is none of move"):
        rlsuite.fit(read(NAMED.replace("stay", "wait")), env=env)

    with pytest.raises(rlsuite.RlsuiteError, match="numbers the names in its log otherwise"):
        rlsuite.collect(env, rlsuite.fit(read(NAMED)))

    # Here a 1 could be the name of state 0 or the number of state 2. Only the names fit the table.
    path.write_text("s,a,sp,p,r\n1,0,2,1,5\n2,0,2,1,0\n3,0,1,1,0\n")
    agent = rlsuite.fit(read("s,a,r,sp\n1,0,5,2\n2,0,0,2\n"), env=rlsuite.make_env(str(path)))
    assert agent.value(0) == pytest.approx(5, abs=0.01)


def test_frames_parquet_and_arrays_read_like_text(read, tmp_path):
    pd = pytest.importorskip("pandas")
    read(NAMED)
    frame = pd.read_csv(tmp_path / "log.csv").astype({"Action": "category"})
    listed = pd.DataFrame(STEPS | {k: [[9.5, x] for x in STEPS[k]] for k in ("obs", "next_obs")})
    for table in frame, listed:
        table.to_parquet(path := tmp_path / "log.parquet")
        assert columns(Dataset.read(table)) == columns(Dataset.read(path)) == STEPS
    agent = rlsuite.fit(frame, gamma=0.5)
    assert rlsuite.predict(agent, frame).tolist() == ["move", "move", "stay", "stay"]
    with pytest.raises(rlsuite.RlsuiteError, match="DataFrame, row 2: Reward is 'nan'"):
        Dataset.read(frame.assign(Reward=[1, 0, None, 0]))


def test_d4rl_has_no_next_observations_and_minari_has_one_more(tmp_path):
    h5py = pytest.importorskip("h5py")
    arrays = {"observations": [[0.0], [0], [1], [1], [5], [6]], "actions": [0, 1, 0, 1, 0, 0]}
    arrays |= {"rewards": [1.0, 0, 4, 0, 2, 3], "terminals": [0, 0, 0, 0, 0, 1]}
    arrays |= {"timeouts": [0, 0, 0, 1, 0, 0], "infos/qpos": np.ones((6, 2))}
    np.savez(tmp_path / "log.npz", **arrays)
    with h5py.File(tmp_path / "log.hdf5", "w") as file:
        file.update(arrays)
    for name in "log.npz", "log.hdf5":
        assert columns(Dataset.read(tmp_path / name), "reward", "next_obs", "truncated") == {
            "reward": [1, 0, 4, 2, 3],
            "next_obs": [0, 1, 1, 6, 6],
            "truncated": [False, False, True, False, False],
        }

    (folder := tmp_path / "mine-v0" / "data").mkdir(parents=True)
    with h5py.File(folder / "main_data.hdf5", "w") as file:
        for name, seen, paid in ("episode_10", [1, 1, 0], [4, 0]), ("episode_9", [0, 0, 1], [1, 0]):
            episode = {"observations/_index_0": [7] * 3, "observations/_index_1": seen}
            episode |= {"actions": [0, 1], "rewards": paid}
            file.create_group(name).update(
                episode | {"terminations": [0, 0], "truncations": [0, 1]}
            )
    data = Dataset.read(folder.parent)
    assert (columns(data), data.episodes) == (STEPS, 2)


def test_an_end_is_assumed_only_from_an_empty_cell_or_a_state_that_is_never_left(read):
    assert read("s,a,r,sp\nx,go,0,y\ny,go,1,\n").terminated.tolist() == [False, True]
    data = read("s,a,r,sp\n" + "x,go,1,won\n" * 3 + "x,go,0,rare\n")
    assert data.terminated.tolist() == [True, True, True, False]
    assert "never left: won" in data.assumptions[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s,a,r,sp\n[0 1],0,1,[0 1 2]\n", "line 2: sp is .* needs 2 numbers"),
        ("s,a,r,sp\n[0 ... 1],0,1,[0 ... 1]\n", "shortened"),
        ("s,a,r,sp\nx,go,1,y\nNA,go,1,x\n", "line 3: s is 'NA'; that marks a missing value"),
        ("s,a,r,sp\n1,0,1,2\n2,0,1,1O\n", "line 3: sp is '1O'; write a number"),
        ("s,a,r,sp\n0,0,(1.5),0\n", "line 2: r is .* write a number"),
        ("s,a,r,sp,propensity\n0,0,1,0,0\n", "line 2: propensity is '0'"),
        ("s,a,r,sp,prob\n0,0,1,0,1\n", "--column propensity=prob"),
        ("s,a,r\n0,0,1\n", "no row has a next observation"),
    ],
)
def test_what_cannot_be_read_is_named(text, message, read):
    with pytest.raises(rlsuite.RlsuiteError, match=message):
        read(text)


@pytest.mark.parametrize("name", ["log.npz", "log.parquet", "log.hdf5"])
def test_a_damaged_binary_file_is_refused_in_one_line(name, cli):
    Path(name).write_text(NAMED)
    assert "cannot be read" in cli("fit", name).error


def test_arrays_of_objects_are_never_unpickled(tmp_path):
    np.savez(path := tmp_path / "log.npz", **STEPS | {"obs": np.array([{}] * 4)})
    with pytest.raises(rlsuite.RlsuiteError, match="plain arrays"):
        Dataset.read(path)


def test_steps_that_the_environment_rules_out_are_named():
    env = rlsuite.make_env("river-swim")
    backwards = {"s": [0, 1, 2], "a": [0, 0, 0], "r": [0, 0, 0], "sp": [1, 2, 3]}
    with pytest.warns(UserWarning, match="row 0: 3 of the 3 steps, such as this, cannot"):
        rlsuite.fit(backwards, env=env)


def test_what_is_collected_has_propensities_and_names_and_reads_back(grid, read, tmp_path):
    data = rlsuite.collect(grid, [1] * 11, steps=200, epsilon=0.4)
    assert data.parts["propensity"] == pytest.approx(np.where(data.parts["action"] == 1, 0.7, 0.1))
    assert data.actions == list(rlsuite.MDP.from_env(grid).actions)
    for each in data, read(NAMED.replace("low", "=low")):
        each.write(tmp_path / "again.csv")
        again = Dataset.read(tmp_path / "again.csv")
        assert same(again.parts, each.parts)
        assert (again.states, again.actions) == (each.states, each.actions)
    assert "'=low" in (tmp_path / "again.csv").read_text()
    assert rlsuite.collect(grid, lambda s: 1, episodes=7, epsilon=0.9).terminated.sum() == 7


def test_a_stored_dataset_and_the_run_fitted_to_it_still_open(cli):
    shutil.copytree(Path(__file__).parents[1] / "release" / "format-2" / "log", "log")
    data, agent = Dataset.read("log/steps.csv"), rlsuite.load("log/fitted")
    assert (len(data), data.actions) == (60, ["wait", "cut"])
    assert data.parts["propensity"].tolist() == [[0.5]] * 60
    again = rlsuite.fit(data, gamma=0.9, holdout=0)
    assert [*map(agent.value, range(3))] == pytest.approx([*map(again.value, range(3))])
    assert cli("export log/fitted").out == "obs,action\n0,wait\n1,wait\n2,wait\n"
    assert "flatter" in cli("eval log/fitted --data log/steps.csv").out


@pytest.mark.parametrize("name", ["fqi", "q"])
@pytest.mark.parametrize("ids", [[1, 900_000, 70_000_000], [2**60 + 2, 2**60 + 1, 2**60]])
def test_ids_that_repeat_are_states_however_far_apart(name, ids, read, tmp_path):
    """On a ring, only the action that has the state's own id pays."""
    rows = [f"{ids[t % 3]},{ids[t // 3 % 3]},{int(t % 3 == t // 3 % 3)}" for t in range(181)]
    data = read("s,a,r\n" + "\n".join(rows))
    rlsuite.fit(data, name, gamma=0.5).save(tmp_path / "agent.npz")
    agent = rlsuite.load(tmp_path / "agent.npz")
    assert [agent.predict(state) for state in ids] == ids
    with pytest.raises(rlsuite.RlsuiteError, match="observation 2 is outside its space"):
        agent.predict(2)
    later = read("s,a,r\n" + "\n".join(rows[:100]))
    assert rlsuite.estimate_value(agent, later).value == pytest.approx(2)


def test_whole_numbers_that_do_not_repeat_are_measurements(read):
    rows = [f"{t * t * 1000},0,1" for t in range(50)]
    assert read("s,a,r\n" + "\n".join(rows)).states is None
