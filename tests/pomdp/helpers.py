"""Small hidden-state models, and plain dense arithmetic to hold the library against."""

import numpy as np

import rlsuite
from rlsuite import MDP, POMDP


def model_of(world, **settings):
    return POMDP.from_env(rlsuite.make_env(world, **settings))


def random_pomdp(seed, gamma=0.5, n_states=3, n_actions=2, n_observations=2):
    """With its tables: T (A, S, S) of going on, O (A, S, O) and R (S, A). Many entries are 0."""
    rng = np.random.default_rng(seed)

    def chances(*shape):
        weights = rng.random(shape) * (rng.random(shape) < 0.7)
        weights[..., 0] += weights.sum(axis=-1) == 0
        return weights / weights.sum(axis=-1, keepdims=True)

    moves, emissions = (
        chances(n_actions, n_states, n_states),
        chances(n_actions, n_states, n_observations),
    )
    reward, ends = rng.uniform(-1, 1, (n_states, n_actions)), rng.random(moves.shape) < 0.15
    a, s, s_next = np.indices(moves.shape)
    mdp = MDP.from_outcomes(
        n_states,
        n_actions,
        state=s,
        action=a,
        next_state=s_next,
        probability=moves,
        reward=reward[s, a],
        terminated=ends,
        start=chances(n_states),
        gamma=gamma,
    )
    return POMDP.from_mdp(mdp, emissions), moves * ~ends, emissions, reward


def brute_force(start, moves, emissions, reward, gamma, depth):
    """The best value of `depth` steps, over every sequence of actions and observations."""
    levels = [start[None]]  # beliefs times their chances, which values are proportional to
    for _ in range(depth - 1):
        levels.append(
            np.einsum("bs,ast,ato->baot", levels[-1], moves, emissions).reshape(-1, len(start))
        )
    values = (levels.pop() @ reward).max(axis=1)
    for beliefs in reversed(levels):
        later = values.reshape(len(beliefs), reward.shape[1], -1).sum(axis=2)
        values = (beliefs @ reward + gamma * later).max(axis=1)
    return values.item()


def played(agent, env, episodes, gamma, cap=10**6):
    """The discounted returns of the user's own loop."""
    returns = np.zeros(episodes)
    for episode in range(episodes):
        obs, _ = env.reset(seed=None if episode else 0)
        for t in range(cap):
            action = agent.act(obs)
            next_obs, reward, terminated, truncated, _ = env.step(action)
            truncated = truncated or t + 1 == cap
            agent.observe(obs, action, reward, next_obs, terminated, truncated)
            returns[episode] += gamma**t * reward
            obs = next_obs
            if terminated or truncated:
                break
    return returns
