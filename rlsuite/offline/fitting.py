"""`fit`: teaches an agent a log, and keeps it to the actions that the log supports."""

import os
from numbers import Real
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from rlsuite.agents.agent import Agent, check_seed
from rlsuite.agents.fitted.batch_agent import BatchAgent
from rlsuite.agents.fitted.fitted_q import FittedQ
from rlsuite.agents.learner import Learner
from rlsuite.agents.parts.replay import Batch
from rlsuite.agents.registry import (
    AUTO,
    agent_class,
    construct,
    is_passive,
    make_agent,
    refuse_vector_env,
)
from rlsuite.agents.tabular.latent_model import LatentModel
from rlsuite.agents.tabular.tabular_agent import ModelLearner, TabularAgent
from rlsuite.approx.regression import ScikitRegressor
from rlsuite.arrays import Bools, distinct
from rlsuite.errors import RlsuiteError, blaming
from rlsuite.offline import coverage, holdout, pessimism
from rlsuite.offline.datasets.dataset import Dataset
from rlsuite.offline.datasets.matching import check_within, coordinates, matched
from rlsuite.origin import Spaces, origin_of
from rlsuite.policies import support
from rlsuite.protocols import Actor, Saveable, abandon_episode, as_followed, controller_of, offers
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.numbering import Numbering, is_continuous
from rlsuite.threads import one_thread

_MOST_LEVELS = 101


class _KeepsSteps(Protocol):
    """An agent or a part of one, from which a step that it was shown could be read."""

    def forget_steps(self) -> None: ...


def fit(
    data: Any,
    agent: Any = "fqi",
    *,
    env: gym.Env | None = None,
    seed: int | None = 0,
    holdout: float = 0.2,
    caution: float | None = pessimism.CAUTION,
    keep_log: bool = False,
    **settings: Any,
) -> Any:
    """An agent that has learned from a log, or from anything that `Dataset.read` takes.

    It departs from the log's usual action only for one that is better by `caution` standard
    errors. With 0 it may take any that was tried, and with None any at all. The share `holdout`
    of the episodes is kept back for `estimate_value`. With `keep_log`, an agent that stores its
    steps still has the log's, and so has its checkpoint.
    """
    data = Dataset.read(data)
    return fit_agent(agent, data, env, seed, holdout, caution, settings, keep_log)[0]


@one_thread()
def fit_agent(
    name: Any,
    data: Dataset,
    env: gym.Env | None,
    seed: int | None,
    share: float,
    caution: float | None,
    settings: dict[str, Any],
    keep_log: bool = False,
) -> tuple[Any, Dataset]:
    """The agent, and the whole log in its numbers."""
    cls, rng = _checked(name, share, caution), np.random.default_rng(check_seed(seed))
    if is_passive(cls):
        _check_policy(name, settings, env)
    if env is not None:
        refuse_vector_env(env)
        data, spaces = matched(data, env), (env.observation_space, env.action_space)
    else:
        spaces = data.likely_spaces()
        check_within(data, data, spaces)
    seen, taken = coordinates(spaces)
    held = holdout.hold_back(data, share, coverage.is_finite(seen), rng)
    shown = data.only(~held) if held.any() else data
    agent = _new_agent(cls, shown, env, spaces, seed, settings)
    if not keep_log:
        _refuse_if_it_needs_rows(agent)
    # No estimate can be made of an agent with a memory, and none is worth a log's only rewards.
    if controller_of(agent) or coverage.never_succeeds(shown):
        held, shown = np.zeros_like(held), data

    # Otherwise its first steps would go on placing its cells, and be kept until then.
    if isinstance(agent, Learner):
        agent.encoder.fit_to_log(None if isinstance(agent, BatchAgent) else shown.observations)
    found, masks = None, shown.parts.get("nextmask")
    actions = _numbers_of_actions(agent, shown, taken)
    if caution is not None and not as_followed(agent) and actions is not None:
        found, shown, masks = coverage.supported(agent, shown, actions, caution, rng)
    with blaming(cls):
        if isinstance(agent, BatchAgent) and agent.can_take(len(shown)):
            _show_at_once(agent, shown, actions, masks)
        else:
            _show_in_turn(agent, shown, spaces, masks)
        if isinstance(agent, BatchAgent | LatentModel):
            agent.fit()
    _remember_only_real_masks(agent, shown, actions)
    if not keep_log:
        _erase_rows(agent)
    if found and isinstance(agent, Agent):
        found = found._replace(steps=agent.steps)
    summary = support.LogSummary(data.terms, data.fingerprint, np.packbits(held), found)
    return support.kept_to_log(agent, summary), data


def _checked(name: Any, share: Any, caution: Any) -> type:
    if offers(name, Actor) and not isinstance(name, type):
        raise RlsuiteError("fit makes its own agent; give its name or its class, and any settings")
    cls = agent_class("fqi" if name == AUTO else name)
    if not offers(cls, Saveable):
        raise RlsuiteError(f"{name} could not be saved; give it state_dict and load_state_dict")
    if not getattr(cls, "learns_from_datasets", True):
        raise RlsuiteError(f"{name} learns nothing from recorded steps; use --agent fqi")
    if not (isinstance(share, Real) and 0 <= float(share) < 1):
        raise RlsuiteError(f"holdout is {share!r:.40}; give a share from 0 to below 1, such as 0.2")
    if not (caution is None or (isinstance(caution, Real) and 0 <= float(caution) <= 1e6)):
        raise RlsuiteError(f"caution is {caution!r:.40}; give a number from 0 up, such as 3")
    return cls


def _check_policy(name: Any, settings: dict[str, Any], env: gym.Env | None) -> None:
    """A passive agent's own default is the optimal one, which need not have made the log."""
    if (given := settings.get("policy")) is None:
        others = "optimal or a run" if env else "with --env, optimal or a run"
        raise RlsuiteError(
            f"{name} learns the values of a given policy; name the one that made the log with "
            f"--set policy=random (or {others}; in Python, policy=), or use --agent fqi"
        )
    is_named = isinstance(given, str | os.PathLike) and given != "random"
    if env is None and (is_named or offers(given, Actor)):
        raise RlsuiteError(f"the policy {given} needs its world; add --env (in Python, env=)")


def _new_agent(
    cls: Any,
    data: Dataset,
    env: gym.Env | None,
    spaces: Spaces,
    seed: Any,
    settings: dict[str, Any],
) -> Any:
    """A default that suits a stream gives way to one that suits the log."""
    settings = {k: value for k, value in settings.items() if k != "gamma" or value is not None}
    if issubclass(cls, BatchAgent):
        settings = cls.settings_for_batch(len(data), Coordinates(spaces[0]), settings)
    fields = cls.Settings.model_fields if issubclass(cls, Agent) else {}
    for key in fields.keys() & {"warmup", "update_every"}:
        # Or the log would be over before the first update.
        if isinstance(usual := fields[key].default, int) and usual > len(data):
            settings = {key: max(len(data) // 4, 1)} | settings
    if "levels" in fields and is_continuous(spaces[1]) and (levels := _levels_in(data, spaces[1])):
        settings = {"levels": levels} | settings
    if env is not None:
        return make_agent(cls, env, seed=seed, **settings)
    return construct(cls, spaces[0], spaces[1], seed, settings)


def _levels_in(data: Dataset, space: Any) -> int | None:
    """The fewest even levels that hold every logged action, as for a few prices or doses."""
    values = np.unique(data.parts["action"])
    if space.low.size > 1 or not (space.is_bounded() and 1 < len(values) <= _MOST_LEVELS):
        return None
    places = (values - space.low.item()) / (space.high.item() - space.low.item())
    for n in range(2, _MOST_LEVELS + 1):
        if np.allclose(levels := places * (n - 1), levels.round(), rtol=0, atol=1e-5):
            return n
    return None


def _numbers_of_actions(agent: Any, data: Dataset, taken: Coordinates) -> np.ndarray | None:
    """As the agent counts them: (rows,), or (rows, n) if it takes continuous ones as they are."""
    is_ours = isinstance(agent, Learner) and not support.has_own_predict(agent)
    if not (is_ours or taken.whole):
        return None
    numbering = agent.action_encoder if is_ours else Numbering(taken.space, "action")
    firsts, which = distinct(actions := data.parts["action"])
    return np.array([numbering.index(taken.element(a)) for a in actions[firsts]])[which]


def _show_at_once(agent: BatchAgent, data: Dataset, actions: Any, masks: Bools | None) -> None:
    parts, anything = data.parts, np.ones((len(data), agent.n_actions), np.bool_)
    masks = anything if masks is None else masks | parts["terminated"]
    if (is_stuck := ~masks.any(axis=1)).any():
        cause = "the next mask allows no action; set one, or mark the step as terminated"
        raise data.source.error(cause, data.lines[is_stuck.argmax()])
    legal = np.roll(masks, 1, axis=0) | data.beginnings[:, None]
    outcomes = data.reward, parts["next_obs"], data.terminated
    agent.take(Batch(parts["obs"], actions, *outcomes, legal, masks), data.beginnings)


def _show_in_turn(agent: Any, data: Dataset, spaces: Spaces, masks: Bools | None) -> None:
    for row, step in enumerate(data.in_spaces(*spaces)):
        mask = {} if masks is None else {"next_mask": masks[row]}
        try:
            agent.observe(*step[:6], **mask)
        except RlsuiteError as error:
            raise data.source.error(error, data.lines[row]) from None
    abandon_episode(agent)


def _remember_only_real_masks(agent: Any, data: Dataset, actions: Any) -> None:
    """An action that the log has not tried is still legal, if the agent goes on to explore."""
    origin_of(agent).sees_masks = "nextmask" in data.parts
    if isinstance(agent, Learner):
        agent.legal[:] = True
    goes_on = ~data.terminated
    if isinstance(agent, TabularAgent) and "nextmask" in data.parts and goes_on.any():
        rows = np.split(coverage.rows_in_tables(agent, data, actions), 2)[1]
        agent.legal[rows[goes_on]] = data.parts["nextmask"][goes_on]


def _refuse_if_it_needs_rows(agent: Any) -> None:
    allow = "allow that with --keep-log (in Python, keep_log=True)"
    if isinstance(agent, FittedQ) and isinstance(agent.models[0], ScikitRegressor):
        raise RlsuiteError(
            f"a scikit-learn model is saved as the rows that it was fitted to; {allow}, or set "
            "model to linear or network"
        )
    if isinstance(agent, ModelLearner) and agent.learned._is_saved:
        raise RlsuiteError(
            f"{type(agent).__name__}'s model would list every distinct row of the log; {allow}, "
            "or use --agent fqi"
        )


def _erase_rows(agent: Any) -> None:
    """Leaves it only what it learned. Its episodes are over, so it needs none of this."""
    of_variant = dict(agent.variant.fields()) if isinstance(agent, Learner) else {}
    for part in agent, *getattr(agent, "__dict__", {}).values(), *of_variant.values():
        if offers(part, _KeepsSteps):
            part.forget_steps()
