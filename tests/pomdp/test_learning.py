"""EM, and the agent that learns a hidden model by it."""

import itertools

import numpy as np
import pytest

import rlsuite
from rlsuite import RlsuiteError
from rlsuite.models.learning import ENDS, FIRST, GOES_ON, BaumWelch, HMMTables
from rlsuite.planning.controller_value import evaluate_controller
from tests.helpers import same, trained
from tests.pomdp.helpers import model_of


def random_tables(rng, n_actions, n_states, n_observations, n_outcomes):
    rows = (n_actions, n_states)
    shapes = [n_states], (*rows, n_states), (*rows, n_observations), (*rows, n_outcomes)
    return HMMTables(*map(rng.random, shapes)).normalised()


def random_rows(rng, lengths, n_actions, n_observations, n_outcomes, may_end):
    episodes = [
        rng.integers([1, n_actions, n_outcomes, n_observations], size=(n, 4)) for n in lengths
    ]
    for rows in episodes:
        rows[:, 0] = GOES_ON
        rows[-1, 0] = ENDS if may_end and rng.random() < 0.7 else GOES_ON
        rows[0, 0] = FIRST
    return np.concatenate(episodes)


@pytest.mark.parametrize("seed", range(4))
def test_with_one_action_it_is_hmmlearns_algorithm(seed):
    hmm = pytest.importorskip("hmmlearn.hmm")
    rng, lengths = np.random.default_rng(seed), [40, 1, 75, 20]
    rows, model = random_rows(rng, lengths, 1, 4, 1, False), random_tables(rng, 1, 3, 4, 1)
    theirs = hmm.CategoricalHMM(3, n_features=4, n_iter=15, tol=-np.inf, init_params="")
    theirs.startprob_, theirs.transmat_ = model.start, model.transition[0]
    theirs.emissionprob_ = model.emission[0]
    theirs.fit(rows[:, 3:], lengths)
    ours, likelihoods = BaumWelch(rows, 3), []
    for _ in range(15):
        counts, likelihood = ours.expected_counts(model)
        model = counts.normalised()
        likelihoods.append(likelihood)
    assert likelihoods == pytest.approx(list(theirs.monitor_.history), rel=1e-10)
    assert model.start == pytest.approx(theirs.startprob_, abs=1e-9)
    assert model.transition[0] == pytest.approx(theirs.transmat_, abs=1e-9)
    assert model.emission[0] == pytest.approx(theirs.emissionprob_, abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_the_counts_are_sums_over_every_path_of_states(seed):
    rng = np.random.default_rng(seed)
    rows, model = random_rows(rng, [4, 3], 2, 2, 3, True), random_tables(rng, 2, 2, 2, 3)
    expected, total = HMMTables(*map(np.zeros_like, model)), 0.0
    for path in itertools.product(range(2), repeat=len(rows)):
        used, is_possible = [], True
        for (kind, a, c, o), before, s in zip(rows, np.roll(path, 1), path, strict=True):
            used += [(0, (s,))] if kind == FIRST else [(3, (a, before, c))]
            used += [(1, (a, before, s))] * int(kind == GOES_ON) + [(2, (a, s, o))] * int(
                kind != ENDS
            )
            is_possible &= kind != ENDS or s == before
        chance = is_possible * np.prod([model[table][entry] for table, entry in used])
        total += chance
        for table, entry in used:
            expected[table][entry] += chance
    counts, likelihood = BaumWelch(rows, 2).expected_counts(model)
    assert likelihood == pytest.approx(np.log(total))
    for found, summed in zip(counts, expected, strict=True):
        assert found == pytest.approx(summed / total)


@pytest.mark.parametrize("seed", range(8))
def test_the_likelihood_never_falls(seed):
    rng = np.random.default_rng(seed)
    rows = random_rows(rng, rng.integers(1, 30, 20), 3, 3, 2, True)
    passes, model, likelihoods = BaumWelch(rows, 4), random_tables(rng, 3, 4, 3, 2), []
    for _ in range(300):
        counts, likelihood = passes.expected_counts(model)
        model = counts.normalised()
        likelihoods.append(likelihood)
    assert np.diff(likelihoods).min() > -1e-9
    assert likelihoods[-1] > likelihoods[0] + 20


def worth_on_tiger(agent):
    return evaluate_controller(agent.controller(), model_of("tiger").mdp, effort=100_000).value


def test_it_learns_tiger():
    env = rlsuite.make_env("tiger")
    assert worth_on_tiger(rlsuite.make_agent("latent-model", env)) == pytest.approx(-20)
    agent = trained("latent-model", env, steps=25_000, states=2, restarts=2).agent
    assert worth_on_tiger(agent) > 18
    model = agent.model()
    left, right = np.argsort(model.expected_reward[:, 1])
    assert model.expected_reward[[left, right]] == pytest.approx(
        model_of("tiger").expected_reward, abs=2
    )
    assert model.emissions.toarray()[[left, right], 0] == pytest.approx([0.85, 0.15], abs=0.02)
    assert model.transitions.toarray()[[3 * left, 3 * right], [left, right]].min() > 0.97
    assert (model.observation_space, model.gamma) == (env.observation_space, 0.95)


@pytest.mark.usefixtures("plain_tables")
def test_it_learns_from_a_dataset():
    data = rlsuite.collect(rlsuite.make_env("tiger"), steps=12_000)
    agent = rlsuite.fit(data, "latent-model", states=2, restarts=2, gamma=0.95)
    assert agent.steps == 12_000 and not (agent.rows.any() or agent.rewards.any())
    assert worth_on_tiger(agent) > 18


@pytest.mark.usefixtures("plain_tables")
def test_it_learns_where_episodes_end():
    agent = trained(
        "latent-model", rlsuite.make_env("t-maze", length=0), steps=3000, states=6
    ).agent
    assert rlsuite.score(agent, model_of("t-maze", length=0)).policy_loss == 0
    assert rlsuite.solve(agent.model(), tol=0.01).start_value == pytest.approx(4 * 0.98**2, abs=0.1)


def test_it_goes_on_alike_from_a_checkpoint_with_its_oldest_steps_dropped(tmp_path):
    def run(steps, **more):
        env = rlsuite.make_env("tiger")
        agent = rlsuite.make_agent("latent-model", env, seed=0, states=2, restarts=1, fit_steps=150)
        return rlsuite.train(agent, env, steps=steps, seed=0, **more)

    run(350, out=tmp_path / "run", engine="gym")
    resumed = rlsuite.resume(tmp_path / "run", steps=600)
    assert same(resumed.agent.state_dict(), run(600).agent.state_dict())


def test_there_is_no_model_before_the_first_fit():
    env = rlsuite.make_env("tiger")
    with pytest.raises(RlsuiteError, match="train for longer"):
        rlsuite.make_agent("latent-model", env).model()
    with pytest.raises(RlsuiteError, match="already a memory"):
        rlsuite.make_agent("latent-model", env, memory=2)
