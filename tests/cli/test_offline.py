"""collect, fit and distill."""

import csv
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from tests.helpers import same

SAMPLE = Path(__file__).parent / "samples" / "transitions.csv"
CLEAN = """\
place,speed,action,reward,next_place,next_speed,terminated
0.5,-1.25,1,2.5,0.75,0,false
0.75,0,0,-1,1500,3,true
"""


def read(tmp_path, text):
    (path := tmp_path / "data.csv").write_bytes(text.encode())
    return rlsuite.Dataset.read(path)


def with_column(*cells):
    return "\n".join(map(",".join, zip(CLEAN.split(), cells, strict=True)))


def test_a_format_1_dataset_is_fitted_with_its_masks(cli):
    result = cli("fit --gamma 0.5 --set ridge=1e-9 --json", SAMPLE).json
    agent = rlsuite.load(result["run_dir"])
    # The reward of 100 needs an action that is masked on arrival, so 0 is worth −0.5 + 0.5 · 4.
    assert (result["steps"], agent.predict(0), agent.value(0)) == (5, 1, pytest.approx(1.5))


def test_random_steps_are_enough_to_fit_the_optimal_policy(cli):
    assert cli("collect --env grid4x3 --steps 8000 --out d.tsv --json").json["episodes"] > 100
    fitted = cli("fit d.tsv --env grid4x3 --out run --json").json
    assert fitted["policy_loss"] < 0.03
    assert cli("eval run --episodes 1 --json").json["policy_loss"] == fitted["policy_loss"]
    assert cli("fit d.tsv --env grid4x3 --agent linear-q --json").json["policy_loss"] < 0.2


@pytest.mark.parametrize("name", ["Pendulum-v1", "Blackjack-v1"])
def test_collected_steps_are_exactly_the_environments(name, cli):
    cli("collect --steps 250 --seed 3 --out d.csv --env", name)
    env = gym.make(name)
    obs = env.reset(seed=3)[0]
    steps = list(
        rlsuite.Dataset.read(Path("d.csv")).in_spaces(env.observation_space, env.action_space)
    )
    for step in steps:
        after, reward, terminated, truncated, _ = env.step(step.action)
        assert same([obs, after], [step.obs, step.next_obs])
        assert (reward, terminated, truncated) == (step.reward, step.terminated, step.truncated)
        obs = env.reset()[0] if terminated or truncated else after
    assert len(steps) == 250


def test_collect_follows_a_run_and_replaces_nothing_unasked(cli):
    cli("train --agent fqi --steps 600 --out run")
    assert cli("collect run --epsilon 0 --steps 50 --out d.csv").status == 0
    agent, before = rlsuite.load("run"), Path("d.csv").read_text()
    rows = list(csv.DictReader(before.splitlines()))
    assert [int(row["action"]) for row in rows] == [agent.predict(int(row["obs"])) for row in rows]
    assert "--force" in cli("collect run --out d.csv").error
    assert "choose a new folder" in cli("fit d.csv --out run").error
    assert "collect at most" in cli("collect run --out e.csv --steps 1000000000").error
    assert "--env" in cli("collect --out e.csv").error
    assert (Path("d.csv").read_text(), Path("e.csv").exists()) == (before, False)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        "My robot's log\n\n" + CLEAN.replace(",", "\t") + "\t\t\n",
        CLEAN.replace("next_place", "Place next").replace("terminated", "Done").upper(),
        CLEAN.replace("terminated", "finished").replace("1500", '"1,500.0"'),
        "\n".join(
            map(",".join, zip(["", "0", "1"], CLEAN.split(), ["note", "a", ""], strict=True))
        ),
    ],
)
def test_a_dataset_as_people_save_it_reads_like_a_clean_one(text, tmp_path):
    parts = read(tmp_path, text).parts
    assert {role: values.tolist() for role, values in parts.items()} == {
        "obs": [[0.5, -1.25], [0.75, 0]],
        "action": [[1], [0]],
        "reward": [[2.5], [-1]],
        "next_obs": [[0.75, 0], [1500, 3]],
        "terminated": [[False], [True]],
    }


@pytest.mark.parametrize("cells", [["1.5", ""], ["", "2"], ["NA", "2"], ["1", "2"]])
def test_a_column_of_numbers_needs_its_twin_even_with_gaps(cells, tmp_path):
    with pytest.raises(rlsuite.RlsuiteError, match="no 'next_load' column to go with 'load'"):
        read(tmp_path, with_column("load", *cells))


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (with_column("raining", "FALSE", "TRUE"), "line 1: the column 'raining' is not read"),
        (with_column("weather", "wet", ""), "line 1: the column 'weather' is not read"),
        (with_column("", "3", "4"), "line 1: the column number 8 is not read"),
        ("# discount factor = 0.9\n" + CLEAN, "line 1: a dataset cannot set gamma"),
        ("0,0,1,2,0,0,false\n" + CLEAN, "line 1: this is read as a comment"),
    ],
)
def test_what_a_dataset_holds_and_is_not_read_is_named(text, warning, tmp_path):
    with pytest.warns(UserWarning, match=warning):
        assert read(tmp_path, text).parts["reward"].tolist() == [[2.5], [-1]]


def test_an_empty_flag_is_false_but_a_whole_empty_column_says_nothing(tmp_path):
    sparse = CLEAN.replace("false", "")
    assert read(tmp_path, sparse).parts["terminated"].tolist() == [[False], [True]]
    assert "There is no terminated column" in repr(read(tmp_path, sparse.replace("true", "")))


def test_only_a_step_that_ends_its_episode_may_have_no_next_observation(tmp_path):
    data = read(tmp_path, CLEAN.replace("1500,3", ","))
    assert data.parts["next_obs"].tolist() == [[0.75, 0], [0.75, 0]]
    with pytest.raises(rlsuite.RlsuiteError, match="line 2: next_place is empty"):
        read(tmp_path, CLEAN.replace("0.75,0,false", ",,false"))


def test_a_passive_agent_asks_whose_steps_it_is_given(cli):
    cli("collect --env grid4x3 --steps 100 --out steps.csv")
    with pytest.raises(rlsuite.RlsuiteError, match="--set policy="):
        rlsuite.fit("steps.csv", "td", env=rlsuite.make_env("grid4x3"))
    assert cli("fit steps.csv --agent td --env grid4x3 --set policy=random --json").json["steps"]


def test_numbered_columns_go_by_their_numbers(tmp_path):
    text = "x10,x2,next_x2,next_x10,a,r,done\n1,2,3,4,0,0,0\n"
    parts = read(tmp_path, text).parts
    assert (parts["obs"].tolist(), parts["next_obs"].tolist()) == ([[2, 1]], [[3, 4]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("reward", "bonus", "line 1: there is no reward column"),
        ("terminated", "over", "no terminated column"),
        ("next_speed", "episode", "no 'next_speed' column to go with 'speed'"),
        ("place,speed", "place,step", "no 'speed' column to go with 'next_speed'"),
        ("place,speed", "place,place", "head the same column"),
        ("2.5", "nan", "line 2: reward is 'nan'"),
        ("-1.25", "", "line 2: speed is empty"),
        (",1,", ",left,", "line 2: action is 'left'"),
        ("1500", '"1,500"', "line 3: next_place is '1,500'; that could be"),
        ("true", "true,9", "line 3: this row has 8 cells"),
        (CLEAN.partition("\n")[2], "", "no rows"),
        (CLEAN, "1,2,3\n", "no header"),
        (CLEAN, SAMPLE.read_text().replace("1\n", "3\n"), "format 3, newer"),
    ],
)
def test_a_bad_dataset_is_refused_in_one_line(old, new, message, cli):
    Path("d.csv").write_text(CLEAN.replace(old, new))
    assert message in cli("fit d.csv").error
    assert not Path("runs").exists()


@pytest.mark.parametrize("name", ["es", "reflex"])
def test_an_agent_that_cannot_learn_from_a_dataset_is_refused(name, cli):
    assert "learns nothing from recorded steps" in cli("fit --agent", name, SAMPLE).error


def test_a_dataset_from_another_world_is_refused(cli):
    assert "check --env" in cli("fit --env CartPole-v1", SAMPLE).error
    assert "line 4: obs is 1, which is outside" in cli("fit --env short-corridor", SAMPLE).error


def test_a_distilled_cartpole_agent_keeps_95_percent_of_its_teachers_return(cli):
    cli("train --agent reinforce --env CartPole-v1 --steps 30000 --out teacher")
    result = cli("distill teacher --samples 600 --episodes 10 --out student --json").json
    assert result["teacher_mean_return"] > 400
    assert result["mean_return"] >= 0.95 * result["teacher_mean_return"]
    assert result["duality_gap"] < 1e-4
    assert result["support_vectors"] < 200
    assert cli("eval student --episodes 10 --json").json["mean_return"] == result["mean_return"]


def test_distilling_a_table_keeps_its_exact_score_unless_no_margin_separates(cli):
    teacher = cli("train --agent fqi --steps 2000 --out teacher --json").json
    assert cli("distill teacher --json").json["policy_value"] == teacher["policy_value"]
    refusal = cli("distill teacher --set kernel=linear --set features=coordinates --out no").error
    assert "no margin separates action" in refusal
    assert not Path("no").exists()


def test_examples_that_contradict_each_other_are_refused():
    reflex = rlsuite.make_agent("reflex", gym.make("CartPole-v1"))
    with pytest.raises(rlsuite.RlsuiteError, match="same features"):
        reflex.imitate(np.ones((2, 4)), [0, 1])


@pytest.mark.usefixtures("nothing_compiles")
def test_a_student_sees_observations_normalised_as_its_teacher_did(cli):
    normalised = "--wrapper", "NormalizeObservation"
    cli("train --agent reinforce --env CartPole-v1 --steps 500 --out a", *normalised)
    result = cli("distill a --samples 100 --episodes 3 --out b --json").json
    played = cli("eval b --episodes 3 --json")
    assert (played.json["mean_return"], played.err) == (result["mean_return"], "")
