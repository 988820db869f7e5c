"""What `rlsuite solve` prints, as text or as data."""

import dataclasses
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_UP, Context, Decimal

import gymnasium as gym
import numpy as np

from rlsuite.cli.flags import SolveFlags
from rlsuite.cli.policy_text import policy_text, q_text
from rlsuite.cli.reports import Played
from rlsuite.envs.description import describe
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP, underlying
from rlsuite.planning.estimate import EstimatedMDP
from rlsuite.planning.hsvi import MOST_GIGABYTES
from rlsuite.planning.solution import Solution
from rlsuite.planning.solving import chosen_method, tuning_note
from rlsuite.terminal import counted

_ENDINGS = {
    "seconds": " For a smaller gap, give more --seconds.",
    "memory": f" The search stopped at its limit of {MOST_GIGABYTES} GB.",
    "method": " The search can close the gap no further.",
}


@dataclasses.dataclass(frozen=True)
class SolutionReport:
    solution: Solution
    env: gym.Env
    flags: SolveFlags
    seconds: float
    trials: Played | None  # of an estimate's policy, in the real environment

    def data(self) -> dict[str, object]:
        solution, model, mdp = self.solution, self.solution.model, underlying(self.solution.model)
        found: dict[str, object] = {
            "start_value": solution.start_value,
            "error_bound": solution.error_bound,
            "iterations": solution.iterations,
            "policies": solution.policies,
            "criterion": solution.criterion,
            "state_names": mdp.state_names,
            "action_names": mdp.action_names,
            "seconds": self.seconds,
            "estimate": isinstance(model, EstimatedMDP),
            "run_dir": self.flags.out,
        }
        if isinstance(model, POMDP):  # whose values belong to beliefs
            found |= {"upper_bound": solution.upper_bound, "stopped_by": solution.stopped_by}
            found |= dict.fromkeys(("values", "policy", "gain", "bias", "deltas"))
            return found | {"observation_names": model.observation_names}
        by_state = {"values": solution.values, "policy": solution.policy, "gain": solution.gain}
        by_state |= {"bias": solution.bias}
        found |= by_state | {"deltas": solution.deltas}
        if isinstance(model, EstimatedMDP) and self.trials:
            is_visited, unknown = model.visits.any(axis=1), np.array(None)
            for key, column in by_state.items():
                found[key] = None if column is None else np.where(is_visited, column, unknown)
            # No bound on the solving says how far an estimate is from the real optimum.
            found |= {"error_bound": None, "coverage": model.coverage._asdict()}
            found |= self.trials._asdict()
        return found | ({"q_values": solution.q_values} if self.flags.q_values else {})

    def __str__(self) -> str:
        model = self.solution.model
        if isinstance(model, POMDP):
            lines = self._bounds(model)
        elif isinstance(model, EstimatedMDP) and self.trials:
            lines = self._estimate(model, self.trials)
        else:
            lines = self._optimum(model)
        if self.flags.out:
            lines.append(f"Saved in {self.flags.out}")
        elif isinstance(model, POMDP | EstimatedMDP):  # little or none of the policy was printed
            lines.append("To keep the policy as an agent, add --out DIR.")
        return "\n".join(lines)

    def _terms(self) -> str:
        if self.solution.criterion == "average":
            return "average reward per step"
        horizon = self.solution.horizon
        limit = "" if horizon is None else f", {counted(horizon, 'step')} to go"
        return f"gamma = {self.solution.model.gamma:g}{limit}"

    def _optimum(self, mdp: MDP) -> list[str]:
        solution, gain = self.solution, self.solution.gain
        # Rounded to the nearest, a bound could be false.
        bound = float(Context(1, ROUND_UP).create_decimal(repr(float(solution.error_bound))))
        policy = solution.policy * 0 - 1 if mdp.horizon == 0 else solution.policy  # nothing to do
        lines = [policy_text(self.env, mdp, policy, solution.values), ""]
        if self.flags.q_values:
            lines += [q_text(self.env, mdp, solution.q_values), ""]
        if gain is None:
            lines += [f"Start value {solution.start_value:.6f} ({self._terms()})."]
        else:
            lines += [f"Gain {solution.start_value:z.6f} ({self._terms()}, from the start)."]
            if gain.max() - gain.min() > 2 * bound:
                lines += [f"It depends on the state, from {gain.min():z.6f} to {gain.max():z.6f}."]
            if mdp.terminated.any():
                lines += ["When an episode terminates, the next begins at once."]
            lines += [
                "A state's value is its bias: the total reward from there in excess of the gain."
            ]
        lines += [
            f"Every {'value' if gain is None else 'gain'} is within {bound:.1g} of the optimum. "
            f"Iterations: {solution.iterations:,}, in {self.seconds:.2g} s."
        ]
        note = tuning_note(chosen_method(mdp, self.flags.method), mdp.criterion)
        return [*lines, note] if note and mdp.horizon is None else lines

    def _bounds(self, pomdp: POMDP) -> list[str]:
        solution = self.solution
        lower = _rounded(solution.start_value, ROUND_FLOOR)
        upper = _rounded(solution.upper_bound, ROUND_CEILING)
        start = pomdp.name_of_action(solution.action(pomdp.start))
        sizes = pomdp.n_states, pomdp.n_actions, pomdp.n_observations
        kinds = "state", "action", "observation"
        work = (
            f"{counted(len(solution.actions), 'alpha vector')}, from "
            f"{counted(solution.iterations, 'trial')} in {self.seconds:.2g} s."
            + _ENDINGS.get(solution.stopped_by, "")
        )
        if self.flags.method == "qmdp":
            work = (
                "QMDP gives no value to finding something out. Where its value had to be sampled, "
                "the start value is the low end of a 95% interval."
            )
        return [
            f"The state is hidden: {', '.join(map(counted, sizes, kinds))}.",
            f"Start value {lower} ({self._terms()}). "
            f"The policy earns at least that; its first action is {start}.",
            f"Upper bound {upper}, a gap of {solution.error_bound:.2g}. No policy earns more.",
            work,
        ]

    def _estimate(self, mdp: EstimatedMDP, trials: Played) -> list[str]:
        seen, what = mdp.coverage, "gain" if mdp.criterion == "average" else "start value"
        return [
            *self._estimated_policy(mdp),
            f"This model is an estimate, from {seen.steps:,} steps in {self.seconds:.3g} s.",
            f"Coverage: {seen.states_visited:,} of {seen.states:,} states visited. Of their "
            f"{seen.pairs:,} actions, {seen.pairs_tried:,} were tried, and "
            f"{seen.pairs_tried_10_times:,} at least 10 times.",
            f"Estimated {what} {self.solution.start_value:.4g} ({self._terms()}).",
            f"In the real environment, over {trials.episodes} episodes, its policy has mean return "
            f"{trials.mean_return:.4g}, deviation {trials.std_return:.4g}.",
        ]

    def _estimated_policy(self, mdp: EstimatedMDP) -> list[str]:
        """Only where its numbers are the environment's own, which mean something."""
        own = gym.spaces.Discrete(mdp.n_states), gym.spaces.Discrete(mdp.n_actions)
        world = describe(self.env)
        spaces = [(each.observation_space, each.action_space) for each in (world.env, world.core)]
        if spaces != [own, own] or world.pomdp:
            return []
        if table := world.own_model:
            states, actions = table.state_names, table.action_names
            mdp = dataclasses.replace(mdp, state_names=states, action_names=actions)
        is_visited = mdp.visits.any(axis=1)
        policy = np.where(is_visited, self.solution.policy, -1)
        values = np.where(is_visited, self.solution.values, np.nan)
        return [policy_text(self.env, mdp, policy, values), ""]


def _rounded(bound: float, way: str) -> str:
    """Rounded to the nearest, a bound could be false."""
    return f"{Decimal(f'{bound:.12g}').scaleb(6).to_integral_value(way).scaleb(-6):z.6f}"
