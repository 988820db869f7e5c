"""The planners' iterations, as a student would work them by hand."""

import numpy as np
import pytest

from rlsuite import MDP, RlsuiteError, make_env, optimality_operator, solve
from tests.helpers import TAXI


def loop(*rewards, gamma=0.5):
    """One state, which each action leads back to."""
    return MDP.from_arrays([[[1]]] * len(rewards), [rewards], gamma)


def test_each_sweep_is_one_backup_of_the_one_before(grid):
    mdp, sweeps = MDP.from_env(grid), [np.zeros(11)]
    solution = solve(mdp, "vi-textbook", callback=sweeps.append)
    assert sweeps[2][2] == pytest.approx(-0.04 + 0.8 * 1 + 0.2 * -0.04)
    for before, after, delta in zip(sweeps[:-1], sweeps[1:], solution.deltas, strict=True):
        assert after == pytest.approx(optimality_operator(mdp, before))
        assert delta == np.abs(after - before).max()


def test_it_takes_the_books_19_sweeps_on_taxi(cli):
    assert cli(f"solve --env {TAXI} --method vi-textbook --json").json["iterations"] == 19
    assert "use vi-textbook" in cli(f"solve --env {TAXI}").out
    assert "tuned" not in cli("solve --method vi-textbook").out


def test_deltas_by_hand():
    assert solve(loop(1), "vi-textbook").deltas[:4].tolist() == [1, 0.5, 0.25, 0.125]
    assert solve(loop(1), horizon=3).deltas.tolist() == [1, 0.5, 0.25]
    assert solve(loop(1, 3), "pi", first_policy=[0]).deltas.tolist() == [2, 4]
    average = solve(loop(1), "vi", criterion="average")
    assert len(average.deltas) == average.iterations > 0


def test_a_first_policy_that_never_ends_is_refused_unless_it_is_free():
    cliff = MDP.from_env(make_env("cliff"))
    with pytest.raises(RlsuiteError, match="first policy may never end"):
        solve(cliff, "pi", first_policy=[0] * cliff.n_states)
    lake, seen = MDP.from_env(make_env("FrozenLake-v1"), 1), []
    found = solve(lake, "pi", first_policy=[3] * 16, callback=seen.append)
    assert seen[0][[0, 13, 14]] == pytest.approx([0, 1 / 8, 3 / 8])
    assert found.start_value == pytest.approx(14 / 17)
    with pytest.raises(RlsuiteError, match='for the method "pi"'):
        solve(lake, "vi", first_policy=[3] * 16)


def test_no_steps_to_go(cli):
    found = cli("solve --env gambler --horizon 0 --json").json
    assert (set(found["values"]), found["iterations"], found["policies"]) == ({0}, 0, [])
    assert "0 steps to go" in cli("solve --horizon 0 --record a.gif").out


def test_q_values_are_printed(cli):
    # Beside the +1 exit, going right pays −0.04 + 0.8 − 0.2 × 0.04, and going up 0.1 − 0.076.
    rows = [line.split() for line in cli("solve --horizon 2 --q-values").out.splitlines()]
    assert ["[0,", "2]", "0.0240", "0.7520", "0.0240", "-0.0800"] in rows
    assert cli("solve --horizon 2 --q-values --json").json["q_values"][2][1] == pytest.approx(0.752)


def test_values_have_the_digits_to_check_homework(cli):
    # Thirteen steps along the cliff at γ = 0.99, each of which costs 1.
    assert f"{-(1 - 0.99**13) / 0.01:.2f}" in cli("solve --env cliff --gamma 0.99").out.split()


def test_an_experiment_labels_the_tuned_planner_and_plots_each_change(cli, tmp_path):
    out = cli("compare --agents vi,vi-textbook --out both").out
    assert ("vi (tuned)" in out, "vi-textbook (tuned)" in out) == (True, False)
    assert "vi (tuned)" in (tmp_path / "both/report.html").read_text("utf-8")
    assert "vi (tuned)" in (tmp_path / "both/plots/deltas.svg").read_text("utf-8")
    assert (
        cli("compare --agents vi,vi-textbook --out both --json").json["summary"][0]["agent"] == "vi"
    )
