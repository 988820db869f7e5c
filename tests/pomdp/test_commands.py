"""Hidden-state worlds from the command line, and in the viewer."""

import re

import numpy as np
import pytest
from PIL import Image

import rlsuite
from rlsuite.runs.config import RunConfig
from rlsuite.runs.run import Pace, Run
from rlsuite.viewer.observer import Observer
from rlsuite.viewer.screen import Screen
from tests.helpers import uncompiled
from tests.pomdp.helpers import model_of


@pytest.fixture
def rough_optimum(monkeypatch):
    """Where the optimum is found along the way, and nothing looks at it."""
    monkeypatch.setattr("rlsuite.planning.solving._OPTIMUM_WORK", 5_000_000)


@pytest.mark.usefixtures("plain_tables")
def test_a_world_is_exported_solved_saved_and_played(cli):
    assert cli("export --env tiger --out tiger.pomdp").status == 0
    found = cli("solve --env tiger.pomdp --seconds 20 --out policy --plot p.png --json").json
    assert (found["start_value"], found["upper_bound"]) == pytest.approx([19.3714] * 2, abs=1e-4)
    assert found.keys() >= cli("solve --json").json.keys()
    scored = cli("eval policy --episodes 2 --json").json
    assert (scored["policy_value"], scored["is_exact"]) == (pytest.approx(19.3714, abs=1e-4), True)
    with Image.open("p.png") as picture:
        assert picture.width > 500
    assert cli("export policy --out policy.py").status == 0
    assert "has a memory" in cli("distill policy").error


def test_printed_bounds_are_rounded_outwards(cli):
    out = cli("solve --env t-maze").out
    assert "Start value 3.689472 " in out  # 4 × 0.98⁴ = 3.68947264
    assert "Upper bound 3.689473," in out


@pytest.mark.filterwarnings("default:the search was interrupted")
def test_ctrl_c_still_saves_the_policy(cli, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("rich.progress.Progress.update", interrupt)
    result = cli("solve --env grid4x3-sensor --out policy")
    assert (result.status, "Start value" in result.out) == (130, True)
    assert rlsuite.load("policy").belief.shape == (11,)


def test_a_horizon_is_that_of_an_agent_that_cannot_see_the_state(cli):
    found = cli("solve --env tiger --gamma 1 --horizon 7 --json").json
    assert (found["start_value"], found["upper_bound"]) == pytest.approx([6.24635] * 2, abs=1e-5)
    assert found["values"] is found["policy"] is found["policies"] is None
    assert "Start value -2.000000 (gamma = 1, 2 steps to go)" in (
        cli("solve --env tiger --gamma 1 --horizon 2").out
    )


def test_a_plan_by_state_says_that_it_sees_the_state(cli):
    result = cli("solve --env tiger --underlying-mdp --method pi --json")
    assert result.json["start_value"] == pytest.approx(200)
    assert "sees the hidden state" in result.err


@pytest.mark.usefixtures("plain_tables")
@pytest.mark.filterwarnings("default:.*does not determine the state")
def test_an_estimate_is_over_observations_and_borrows_no_states_names(cli):
    _, out, err = cli("solve --env tiger --steps 300")
    assert "may be far off" in err
    assert "3 of 3 states visited" in out
    assert "tiger-left" not in out


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("solve --seconds 3", "hides its state"),
        ("solve --method qmdp", "hidden state"),
        ("solve --env tiger --gamma 1", "gamma below 1"),
        ("solve --env tiger --method vi", "--underlying-mdp"),
        ("solve --env tiger --criterion average", "--underlying-mdp"),
        ("solve --env tiger --q-values", "--underlying-mdp"),
        ("solve --env tiger --horizon 1000000", "from 0 to 1,000"),
        ("solve --env tiger --underlying-mdp --out policy", "drop --underlying-mdp"),
        ("solve --horizon 0 --out policy", "horizon of 0"),
        ("solve --env tiger --seconds -1", "positive"),
        ("solve --env tiger --plot p.gif", ".png"),
        ("export --env tiger --out t.csv", ".pomdp"),
        ("export --env grid4x3 --out g.pomdp", ".csv"),
        ("train --agent dqn --memory 2", "tabular"),
        ("train --agent td --env tiger --policy optimal", "hides it"),
    ],
)
def test_wrong_commands_are_refused(cli, command, said):
    assert said in cli(command).error


def test_train_scores_a_memory_against_the_pomdps_optimum(cli):
    cli("train --env t-maze --memory 4 --episodes 1500 --eval-every 500 --out run")
    found = cli("train --resume run --memory 4 --episodes 3000 --json").json
    assert (found["policy_value"], found["policy_loss"]) == (pytest.approx(4 * 0.98**4), 0)
    unfinished = cli("train --env tiger --steps 100").out
    assert "--memory" in unfinished
    assert "nan" not in unfinished


@pytest.mark.usefixtures("plain_tables")
def test_a_sampled_score_says_so(cli, monkeypatch):
    monkeypatch.setattr("rlsuite.evaluation.measures.EFFORT", 300)
    out = cli("train --env t-maze --memory 4 --episodes 100").out
    assert "(sampled, " in out
    assert "95% interval" in out


@pytest.mark.usefixtures("plain_tables")
def test_the_flag_gives_dyna_q_a_history(cli):
    cli("train --agent dyna-q --env t-maze --memory 2 --episodes 1 --engine gym --out run")
    agent = rlsuite.load("run")
    assert (agent.settings.model_window, len(agent.observation_of(1))) == (None, 2)


@pytest.mark.usefixtures("plain_tables")
@pytest.mark.usefixtures("unrendered")
def test_compare_ranks_by_loss(cli):
    found = cli("compare --agents q,random --env t-maze --episodes 200 --seeds 2").out
    assert "policy loss" in found


@pytest.mark.parametrize("engine", ["gym", "compiled"])
@pytest.mark.usefixtures("rough_optimum")
def test_the_viewer_shows_the_belief_after_a_burst(engine):
    def scenes(burst):
        env = rlsuite.make_env("grid4x3-sensor")
        agent = rlsuite.make_agent("q", env, seed=0, memory=4)
        agent = uncompiled(agent) if engine == "gym" else agent
        run = Run(agent, env, RunConfig().updated("test", steps=28, seed=0, engine=engine))
        observer, steps = Observer(run, ""), []

        def watch(run):
            observer.catch_up()
            steps.append(observer.last)
            observer.prepare()
            return Pace(steps=burst)

        run.go([watch])
        return observer.scene(explains=True, is_urgent=True), steps

    (scene, _), (slow, steps), pomdp = scenes(7), scenes(1), model_of("grid4x3-sensor")
    belief = pomdp.start
    for step in filter(None, steps):
        belief = (
            pomdp.start if step.terminated else pomdp.update(belief, step.action, step.next_obs)
        )
    assert scene.tables.belief == pytest.approx(belief)
    assert ("observed", pomdp.name_of_observation(step.next_obs)) in scene.figures
    assert slow.caption.numbers
    screen = Screen((800, 500))
    screen.draw(scene)
    assert screen.view.layer == "belief"


@pytest.mark.usefixtures("plain_tables")
@pytest.mark.usefixtures("unrendered")
def test_an_unknown_optimum_is_not_ranked_as_an_infinite_loss(cli):
    out = cli("compare --agents q --env tiger --criterion average --steps 400 --seeds 2").out
    assert "Ranked by final total return" in out


@pytest.mark.usefixtures("plain_tables")
@pytest.mark.usefixtures("unrendered")
def test_a_range_of_memories_is_searched_in_whole_numbers(cli):
    command = "tune --agent q --env t-maze --search memory=3..5 --trials 2 --episodes 20 --seeds 2"
    assert re.search(r"memory ?= ?[345]\b(?!\.\d)", cli(command, "--confirm-seeds", 2).out)


@pytest.mark.usefixtures("rough_optimum")
def test_a_model_of_observations_gives_no_interval():
    env = rlsuite.make_env("grid4x3-sensor")
    data, at_random = rlsuite.collect(env, episodes=300), np.full((3, 4), 0.25)
    assert rlsuite.estimate_value(at_random, data, env=env, method="fqe").low == -np.inf
    found = rlsuite.estimate_value(at_random, data, env=env)
    exact = rlsuite.score(at_random, model_of("grid4x3-sensor"), greedy=False).policy_value
    assert exact - 1 < found.low < exact < found.high < exact + 1
