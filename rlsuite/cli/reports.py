"""How good an agent is, as commands report it: against the optimum, and in played episodes."""

import dataclasses
import math
import statistics
from typing import Any, NamedTuple

import gymnasium as gym

from rlsuite.agents.registry import name_of
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Ints
from rlsuite.cli.output import progress_bar
from rlsuite.cli.policy_text import policy_text
from rlsuite.cli.sections import Section, is_risk_quick, of_metrics, of_risk
from rlsuite.envs.description import WorldDescription
from rlsuite.errors import RlsuiteError, source_of
from rlsuite.evaluation.measures import (
    LONGEST_HORIZON,
    exact_score,
    known_model,
    learned_actions,
    value_error,
)
from rlsuite.evaluation.scoring import Score, acts_by_state, score, values_of
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import hidden_in, upper_bound_note
from rlsuite.origin import origin_of
from rlsuite.planning.bellman import expectation
from rlsuite.planning.policy_evaluation import first_values
from rlsuite.planning.solving import optimum
from rlsuite.plotting.learned import shown_values
from rlsuite.policies.forms import policy_of
from rlsuite.policies.policy import own_limits
from rlsuite.protocols import (
    Actor,
    Predictor,
    StochasticPolicy,
    as_followed,
    controller_of,
    offers,
    own_horizon,
)
from rlsuite.runs.config import RunConfig
from rlsuite.runs.trials import Trials
from rlsuite.terminal import counted

_FIGURES = ("policy_value", "optimal_value", "policy_loss", "value_error", "criterion")
UNSCORED: dict[str, Any] = dict.fromkeys(_FIGURES)


class Played(NamedTuple):
    episodes: int
    mean_return: float
    std_return: float

    def __str__(self) -> str:
        over = counted(self.episodes, "episode")
        return f"{over}: mean return {self.mean_return:.4g}, deviation {self.std_return:.4g}"


def played(agent: Actor, env: gym.Env, config: RunConfig, seed: int, episodes: int) -> Played:
    """Follow the agent's policy by the rules in `config`, with a progress bar."""
    trials = Trials(
        agent, env, seed, config.max_episode_steps, config.masks, config.engine != "gym"
    )
    returns: list[float] = []
    with progress_bar(episodes) as update:
        for each in trials.returns(episodes):
            returns.append(each)
            update(len(returns), "trying the policy")
    return Played(episodes, statistics.fmean(returns), statistics.pstdev(returns))


class ScoreReport:
    """An agent against the optimum: `figures`, which are None or NaN where unknown, and `str`."""

    def __init__(
        self,
        agent: Actor,
        world: WorldDescription,
        criterion: str | None = None,
        horizon: int | None = None,
        gamma: float | None = None,
    ) -> None:
        self._agent, self._world, self.figures = agent, world, UNSCORED
        self.mdp = mdp = known_model(agent, world, criterion, horizon, gamma)
        self.sections: list[Section] = []
        self.score: Score | None = None
        if mdp is None:
            return
        optimum(mdp)  # a fault in the world is not the agent's
        try:
            self.score = exact_score(agent, mdp)
        except RlsuiteError as error:
            if name_of(agent) or (file := source_of(type(agent))) in str(error):
                raise
            raise RlsuiteError(f"{file}: {error}") from error
        if mdp.metrics and offers(agent, Predictor):
            self.sections.append(of_metrics(self.score.metrics, mdp))
        if horizon or (own_horizon(agent) and is_risk_quick(mdp)):
            self.sections += of_risk(self.score, mdp)
        # An agent's values are not for a horizon that it was never told of.
        error_of_values = math.nan if horizon else value_error(agent, mdp)
        more: dict[str, Any] = {"value_error": error_of_values, "criterion": mdp.criterion}
        more |= {each.name: each.data for each in self.sections}
        self.figures = (
            dataclasses.asdict(self.score) | more | ({"hidden": h} if (h := hidden_in(mdp)) else {})
        )

    def __str__(self) -> str:
        agent, world, mdp, lines = self._agent, self._world, self.mdp, []
        if mdp is None or self.score is None:
            why = world.why_no_model or "at gamma = 1 its optimal values are not finite"
            return f"No exact score for this environment: {why}."
        if not offers(agent, Predictor):
            return f"No exact score: {type(agent).__name__} has no predict method."
        if acts_by_state(agent, mdp):
            actions, values = learned_actions(agent, mdp), shown_values(agent, mdp)
            lines += [policy_text(world.env, mdp, actions, values), ""]
        lines.append(_against_optimum(self.score, mdp))
        if world.explores and acts_by_state(agent, mdp):
            lines += time_limit_note(world, mdp, policy_of(agent).table(mdp))
        is_unmasked = mdp.action_masks is not None and not origin_of(agent).sees_masks
        if world.explores and is_unmasked and self.score.policy_loss:
            lines.append("To show the agent the action_mask, train with --masks.")
        if hidden_in(mdp):
            lines.append(f"Here {upper_bound_note(mdp)}.")
        is_average = mdp.criterion == "average"
        if world.pomdp and offers(agent, StochasticPolicy) and not controller_of(agent):
            mixed = score(agent, mdp, greedy=False, criterion=mdp.criterion).policy_value
            lines.append(
                f"States look alike here; with its random choices it is worth {mixed:.6g}."
            )
            if isinstance(agent, TabularAgent) and not as_followed(agent):
                lines.append("To let it remember what it has seen, train with --memory K.")
        elif not math.isfinite(self.score.policy_value) and not is_average:
            lines.append("This policy may never end an episode.")
        if not math.isnan(error := self.figures["value_error"]):
            over = "over visited states" + " and up to a constant" * is_average
            lines.append(f"RMS error of the values, {over}: {error:.4g}.")
        if limits := " and ".join(map(str, own_limits(agent))):
            lines.append(f"It was solved to keep {limits}. The optimum here has no limits.")
        return "\n".join([*lines, *map(str, self.sections)])


def time_limit_note(world: WorldDescription, mdp: MDP, policy: Ints) -> list[str]:
    """For a class whose episodes are cut short enough to change what this policy earns."""
    limit = world.episode_limit if world.explores else None
    if (
        not limit
        or limit > LONGEST_HORIZON
        or mdp.horizon is not None
        or mdp.criterion == "average"
    ):
        return []
    within = expectation(mdp.start, first_values(mdp, [policy] * limit))
    if math.isclose(within, expectation(mdp.start, values_of(mdp, policy)), rel_tol=0.01):
        return []
    return [
        f"Values leave out the time limit of {counted(limit, 'step')}, within which this policy "
        f"earns {within:.6g}. To plan for the limit, use solve --horizon {limit}."
    ]


def terms_of(mdp: MDP) -> str:
    if mdp.criterion == "average":
        return "average reward per step"
    to_go = "" if mdp.horizon is None else f", {counted(mdp.horizon, 'step')} to go"
    return f"gamma = {mdp.gamma:g}{to_go}"


def _against_optimum(found: Score, mdp: MDP) -> str:
    value, best, upper = found.policy_value, found.optimal_value, found.upper_bound
    if math.isnan(value) and not found.is_exact:
        return "No exact gain: this policy can remember too many different things."
    against = f"optimal {best:.6g}, loss {found.policy_loss:.4g}"
    if math.isnan(best):
        against = f"where seeing the state would earn {upper:.6g}"
    elif hidden_in(mdp):
        against = f"optimal at most {best:.6g}, loss at most {found.policy_loss:.4g}"
    elif upper - best > 1e-5 * abs(best) + 1e-7:
        against = f"optimal from {best:.6g} to {upper:.6g}, loss at least {found.policy_loss:.4g}"
    line = f"Policy {'gain' if mdp.criterion == 'average' else 'value'} {value:.6g}, {against}"
    if found.is_exact:
        return f"{line} (exact, from the start, {terms_of(mdp)})."
    interval = f"The value's 95% interval is {found.low:.6g} to {found.high:.6g}."
    return f"{line} (sampled, from the start, {terms_of(mdp)}).\n{interval}"
