"""Each policy update against hand arithmetic or finite differences."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import expit, log_softmax
from scipy.stats import entropy, norm, rankdata

from rlsuite import RlsuiteError
from rlsuite.agents.policy_search.evolution_strategies import centred_rank
from tests.agents.approximate.helpers import PLANE, feed, gradients_followed, small
from tests.approx.reference import check_gradient, outputs, randomise
from tests.helpers import same

POINTS = np.random.default_rng(0).uniform(-1, 1, (6, 2))
LEGAL = np.array([[1, 1, 1], [1, 0, 1], [0, 1, 0], [1, 1, 0], [1, 1, 1], [0, 1, 1]], bool)
DISCRETE = np.array([0, 2, 1, 1, 2, 1])
CONTINUOUS = np.array([[0.2, -1], [1, 0.5], [-0.7, 0], [1, 1], [-1, 0.9], [0.3, -0.4]])


def with_six_steps(name, continuous, **settings):
    """An agent with random networks, in an open episode. Some of its actions are at the bounds."""
    actions = PLANE if continuous else gym.spaces.Discrete(3)
    agent = small(name, PLANE, actions, scaling="bounds", hidden=[4], entropy=0.3, **settings)
    randomise(agent.policy)
    randomise(agent.critic, seed=2)
    for t, x in enumerate(POINTS):
        agent.act(x, mask=None if continuous else LEGAL[t])
        action = (CONTINUOUS if continuous else DISCRETE)[t]
        agent.observe(x, action, 2.0, POINTS[(t + 1) % 6], False, False)
    return agent


def log_probs_and_entropy(agent, weights):
    """Of those six steps, by SciPy."""
    out = outputs(agent.policy, agent.features.transform(POINTS), weights)
    if agent.action_space == PLANE:
        pi, a = norm(out[:, :2], np.exp(out[:, 2:])), CONTINUOUS
        logs = np.select([a == 1, a == -1], [pi.logsf(a), pi.logcdf(a)], pi.logpdf(a))
        return logs.sum(axis=1), pi.entropy().sum()
    logs = log_softmax(np.where(LEGAL, out, -np.inf), axis=1)
    return logs[range(6), DISCRETE], entropy(np.exp(logs), axis=1).sum()


@pytest.mark.parametrize("model", ["linear", "network"])
@pytest.mark.parametrize("continuous", [False, True])
def test_the_policys_and_the_critics_gradients_match_finite_differences(model, continuous):
    agent = with_six_steps("reinforce", continuous, model=model)
    advantages = agent.advantages[:6] = np.array([1.5, -1, 0.5, 9, -0.2, 3])
    agent.add_gradients(agent.evaluate())

    def objective(weights):
        logs, total_entropy = log_probs_and_entropy(agent, weights)
        return advantages @ logs + 0.3 * total_entropy

    def fit(weights):
        # The critic counts in largest rewards, or as a network in tens of them.
        values = outputs(agent.critic, agent.features.transform(POINTS), weights)[:, 0]
        return advantages @ values / (20 if model == "network" else 2)

    check_gradient(agent.gradient, objective, agent.policy.weights)
    check_gradient(agent.critic_gradient, fit, agent.critic.weights)


@pytest.mark.parametrize(
    ("name", "settings", "advantages"),
    [("reinforce", {}, [1, 2]), ("actor-critic", {"lam": 0.25}, [0.25, 2])],
)
def test_advantages_are_the_reward_to_go_or_the_fading_sum_of_surprises(name, settings, advantages):
    agent = small(name, gamma=0.5, entropy=0, **settings)
    agent.critic.weights[:] = np.array([3, 4, 8]) / 2  # it counts in largest rewards
    feed(agent, (0, 0, 1.0, 1), (1, 1, 2.0, 2), end="truncated")
    assert (agent.critic_gradient * 2).tolist() == [*advantages, 0]
    first, second = advantages / np.sqrt(np.mean(np.square(advantages))) / 2
    assert np.allclose(agent.gradient, [first, -first, -second, second, 0, 0])


def test_a_surprise_fades_back_through_every_earlier_step():
    agent = small("actor-critic", gamma=0.5, lam=0.5)
    feed(agent, (0, 0, 0.0, 1), (1, 0, 0.0, 2), (2, 0, 1.0, 0))
    assert agent.critic_gradient.tolist() == [1 / 16, 1 / 4, 1]


@pytest.mark.parametrize(("baseline", "value"), [(True, 3.0), (False, 0.0)])
def test_reinforce_learns_a_baseline_only_if_asked(baseline, value):
    agent = small("reinforce", baseline=baseline, update_every=1)
    for _ in range(300):
        feed(agent, (0, 0, 3.0, 1))
    assert agent.critic.weights[0] * 3 == pytest.approx(value, abs=0.02)


@pytest.mark.parametrize("name", ["reinforce", "actor-critic"])
def test_a_policy_starts_from_the_chances_given(name):
    agent = small(name, initial_policy=[0.2, 0.8])
    assert np.allclose(agent.action_probabilities(1), [0.2, 0.8])
    assert np.mean([agent.act(1) for _ in range(1000)]) == pytest.approx(0.8, abs=0.04)
    assert agent.predict(1) == 1


@pytest.mark.parametrize(("end", "value"), [("terminated", 1.0), ("truncated", 2.0)])
def test_the_critic_looks_past_a_time_limit_but_not_past_an_ending(end, value):
    agent = small("actor-critic", gamma=0.5, update_every=1)
    for _ in range(600):
        feed(agent, (0, 0, 1.0, 0), end=end)
    assert agent.value(0) == pytest.approx(value, abs=0.02)


def test_ranks_match_scipy_ties_included():
    scores = np.random.default_rng(0).integers(5, size=12).astype(float)
    assert np.allclose(
        [centred_rank(scores, i) for i in range(12)], (rankdata(scores) - 1) / 11 - 0.5
    )


def test_evolution_tries_mirrored_pairs_and_steps_up_the_gradient():
    agent, slope, tried = small("es", pairs=300, sigma=0.1), np.array([3, -2, 1, -1, 2, -3]), []
    for _ in range(600):
        tried.append(agent.perturbed.weights.copy())
        feed(agent, (0, 0, np.exp(slope @ tried[-1]), 1))
    assert np.allclose(tried[::2], -np.array(tried[1::2]))
    assert np.std(tried) == pytest.approx(0.1, rel=0.05)
    assert np.corrcoef(agent.optimizer.mean, slope)[0, 1] > 0.97
    assert same(np.sign(agent.policy.weights), np.sign(slope))


def test_an_update_follows_all_the_episodes_since_the_last_and_no_others():
    agent = small("reinforce", baseline=False, entropy=0, update_every=2)
    followed = gradients_followed(agent.optimizer)
    for s, a in (0, 0), (1, 1), (2, 1), (2, 1):
        feed(agent, (s, a, 1000.0, 0))
    # Each adds ∇ ln π = ±½, since returns are measured against their own size.
    assert np.allclose(followed, [[0.5, -0.5, -0.5, 0.5, 0, 0], [0, 0, 0, 0, -1, 1]])


def test_evolution_goes_by_the_ranks_of_this_generations_discounted_returns():
    agent = small("es", pairs=2, gamma=0.5)
    followed = gradients_followed(agent.optimizer)
    for rewards, weights in [
        ([(1000, 0), (0, 0), (0, 3), (2, 0)], [1, -1 / 3]),
        ([(0, 0), (1, 0), (3, 0), (2, 0)], [-1 / 3, 1 / 3]),
    ]:
        noise = agent.epsilons.noise.copy()
        for first, second in rewards:
            feed(agent, (0, 0, first, 1), (1, 0, second, 2))
        assert np.allclose(followed.pop(), weights @ noise, atol=1e-6)


def test_actor_critic_updates_within_an_episode_once_it_has_enough_steps():
    agent, updates = small("actor-critic", update_every=3), []
    feed(agent, (0, 0, 1.0, 0))
    for _ in range(6):
        feed(agent, (0, 0, 1.0, 0), end=None)
        updates.append((agent.optimizer.updates, agent.recent.size()))
    assert updates == [(0, 1), (1, 0), (1, 1), (1, 2), (2, 0), (2, 1)]


def test_evolution_draws_separate_actions_but_not_continuous_ones():
    separate, continuous = small("es"), small("es", actions=PLANE)
    assert {separate.act(0) for _ in range(50)} == {0, 1}
    assert same(continuous.act(0), continuous.act(0))


def test_the_plain_step_is_the_books():
    agent = small("reinforce", step="plain", alpha=0.5, critic_alpha=0.25, gamma=0.5)
    agent.critic.weights[:] = [2, 4, 99]
    feed(agent, (0, 0, 10.0, 1), (1, 1, 20.0, 2))
    # Both returns are 20, so G − V is 18 and 16, γᵗ is 1 and ½, and ∇ ln π is ±½.
    assert agent.policy.weights.tolist() == [4.5, -4.5, -2, 2, 0, 0]
    assert agent.critic.weights.tolist() == [6.5, 8, 99]
    feed(agent, (1, 0, 1.0, 0), end="truncated")
    step = 0.5 * (1 + 0.5 * 6.5 - 8) * expit(4)
    assert np.allclose(agent.policy.weights, [4.5, -4.5, -2 + step, 2 - step, 0, 0])


def test_a_plain_step_sees_what_the_episodes_earlier_steps_have_changed():
    agent = small("reinforce", step="plain", alpha=0.25, critic_alpha=0.5, gamma=1)
    feed(agent, (0, 0, 0.0, 0), (0, 0, 8.0, 1))
    # The first step takes V to 4, and the preferences to ±1.
    assert agent.critic.weights[0] == 6
    assert agent.policy.weights[0] == pytest.approx(1 + 0.25 * (8 - 4) * (1 - expit(2)))


def test_the_plain_step_takes_an_entropy_bonus_if_asked_but_never_waits():
    assert small("reinforce", step="plain", entropy=0.5).entropy == 0.5
    with pytest.raises(RlsuiteError, match="update_every has no effect"):
        small("reinforce", step="plain", update_every=7)


def test_advantages_are_divided_by_their_usual_size_over_the_episodes_so_far():
    agent = small("reinforce", baseline=False)
    feed(agent, (0, 0, 1.0, 1))
    feed(agent, (1, 0, 7.0, 2))
    assert np.allclose(agent.gradient[::2], [0.5, 0.5 * 7 / 5, 0])


@pytest.mark.parametrize("name", ["reinforce", "actor-critic"])
def test_an_episode_longer_than_a_networks_batch_is_learned_from_in_full(name):
    settings = {} if name == "reinforce" else {"lam": 1}
    agent = small(name, gym.spaces.Discrete(151), gamma=1, update_every=999, **settings)
    agent.critic.weights[:] = values = np.arange(151) % 7
    feed(agent, *[(s, 0, 1.0, s + 1) for s in range(150)])
    assert same(agent.critic_gradient, np.r_[np.arange(150, 0, -1) - values[:150], 0])


def test_the_policy_on_trial_is_the_policy_plus_or_minus_its_pairs_noise():
    agent = small("es", pairs=2, sigma=0.5)
    for trial in range(9):
        noise = (-1) ** trial * agent.epsilons.noise[trial // 2 % 2]
        assert np.allclose(agent.perturbed.weights, agent.policy.weights + 0.5 * noise)
        feed(agent, (0, 0, float(trial), 1))
    assert agent.policy.weights.all()
