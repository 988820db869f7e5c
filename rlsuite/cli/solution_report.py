"""What `solve` says of a solution: as JSON, as text, and on a page."""

import contextlib
import dataclasses
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_UP, Context, Decimal
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.cli.flags import SolveFlags
from rlsuite.cli.policy_text import policy_text, q_text
from rlsuite.cli.reports import Played, terms_of, time_limit_note
from rlsuite.cli.sections import Section, units_of
from rlsuite.envs.description import describe
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.scoring import score
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import hidden_in, upper_bound_note
from rlsuite.models.pomdp import POMDP, underlying
from rlsuite.planning import solving
from rlsuite.planning.estimate import EstimatedMDP
from rlsuite.planning.hsvi import MOST_GIGABYTES
from rlsuite.planning.solution import Solution
from rlsuite.terminal import counted, printable

_ENDINGS = {
    "seconds": " For a smaller gap, give more --seconds.",
    "memory": f" The search stopped at its limit of {MOST_GIGABYTES} GB.",
    "method": " The search can close the gap no further.",
}
_MOST_RANDOM, _MOST_DRAWN = 10, 200_000


@dataclasses.dataclass(frozen=True)
class SolutionReport:
    """What `solve` prints, as `data` or as text."""

    solution: Solution
    env: gym.Env
    flags: SolveFlags
    seconds: float
    trials: Played | None  # of an estimate's policy, in the real environment
    sections: Sequence[Section] = ()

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
            "metrics": {},
            "prices": solution.prices,
        } | {each.name: each.data for each in self.sections}
        if isinstance(model, POMDP):  # whose values belong to beliefs
            found |= {"upper_bound": solution.upper_bound, "stopped_by": solution.stopped_by}
            found |= dict.fromkeys(("values", "policy", "gain", "bias", "deltas"))
            return found | {"observation_names": model.observation_names}
        by_state = {"values": solution.values, "policy": solution.policy, "gain": solution.gain}
        by_state |= {"bias": solution.bias}
        found |= by_state | {"deltas": solution.deltas}
        if solution.limits:
            found |= {"probabilities": solution.probabilities}
        if hidden := hidden_in(mdp):
            found |= {"hidden": hidden, "upper_bound": solution.start_value}
            found |= {"policy_value": score(solution, mdp).policy_value}
        if isinstance(model, EstimatedMDP) and self.trials:
            is_visited, unknown = model.visits.any(axis=1), np.array(None)
            for key, column in by_state.items():
                found[key] = None if column is None else np.where(is_visited, column, unknown)
            # No bound on the solving says how far an estimate is from the real optimum.
            found |= {"error_bound": None, "coverage": model.coverage._asdict()}
            found |= self.trials._asdict()
        return found | ({"q_values": solution.q_values} if self.flags.q_values else {})

    def __str__(self) -> str:
        parts = [*self._policy, "\n".join(self._lines), *map(str, self.sections)]
        if out := self.flags.out:
            return "\n\n".join(parts) + f"\nSaved in {out}\nThe report is {out / 'report.html'}"
        # Little or none of such a policy was printed.
        is_unseen = isinstance(self.solution.model, POMDP | EstimatedMDP)
        return "\n\n".join(parts) + "\nTo keep the policy as an agent, add --out DIR." * is_unseen

    def page(self) -> list[Section]:
        """The result first, and then what was asked, the policy in full, and how it was found."""
        flags, model, mdp = self.flags, self.solution.model, underlying(self.solution.model)
        given = ", ".join(f"{key} = {value}" for key, value in flags.env_set.items())
        keeping = " and ".join(map(str, self.solution.limits))
        best = "The best policy" + f" that keeps {keeping}" * bool(keeping)
        is_exact = type(model) is MDP and not hidden_in(mdp)
        earns = f"{self.solution.start_value:z,.6g} {units_of(mdp)}"
        lines = [f"{best} earns an expected reward of {earns}."] if is_exact else [*self._lines]
        lines += ["That reward per step is called the gain."] * (
            is_exact and mdp.criterion == "average"
        )
        lines += ["A negative reward is a cost."] * (is_exact and self.solution.start_value < 0)
        lines += [f"The settings are {given}."] * bool(given)
        listing, figure = "\n\n".join(self._policy), self._figure()
        about = "What to do in each state" + " at the first step" * bool(mdp.horizon)
        about += ". A gap or a question mark is an action that is drawn" * bool(keeping)
        policy = Section(
            "policy",
            "The policy in full",
            [f"{about}."],
            None,
            figure and (lambda: figure),
            listing,
        )
        return [
            Section("result", "", [" ".join(lines)]),
            *self.sections,
            *[policy] * bool(listing or figure),
            *[Section("method", "How exact this is", self._lines)] * is_exact,
        ]

    def _figure(self) -> Any:
        """None where the policy has no legible picture."""
        from rlsuite.plotting import beliefs, heat_maps

        if isinstance(model := self.solution.model, POMDP):
            return beliefs.figure_of(self.solution)
        with contextlib.suppress(RlsuiteError):
            is_drawn = model.n_states <= _MOST_DRAWN
            return heat_maps.plot_policy(self.solution, self.env) if is_drawn else None

    @cached_property
    def _policy(self) -> list[str]:
        solution, mdp = self.solution, self.solution.model
        if isinstance(mdp, POMDP | EstimatedMDP):
            return self._estimated_policy(mdp) if isinstance(mdp, EstimatedMDP) else []
        policy = np.full(mdp.n_states, -1) if mdp.horizon == 0 else solution.followed[0].copy()
        lines, mixed = [], solution.probabilities if solution.limits else np.ones((0, 1))
        policy[random := np.flatnonzero(mixed.max(axis=1) < 1)] = -1
        for s in random[:_MOST_RANDOM].tolist():
            shares = (
                f"{mdp.name_of_action(a)} with probability {p:.4g}"
                for a, p in enumerate(mixed[s])
                if p
            )
            lines.append(
                f"In state {mdp.name_of_state(s)} the action is drawn: {', '.join(shares)}."
            )
        text = policy_text(self.env, mdp, policy, None if hidden_in(mdp) else solution.values)
        q = [q_text(self.env, mdp, solution.q_values)] if self.flags.q_values else []
        return ["\n".join([text, *map(printable, lines)]), *q]

    @cached_property
    def _lines(self) -> list[str]:
        if isinstance(model := self.solution.model, POMDP):
            return self._bounds(model)
        if isinstance(model, EstimatedMDP) and self.trials:
            return self._estimate(model, self.trials)
        return self._optimum(model)

    def _optimum(self, mdp: MDP) -> list[str]:
        solution, gain, lines = self.solution, self.solution.gain, []
        # Rounded to the nearest, a bound could be false.
        bound = float(Context(1, ROUND_UP).create_decimal(repr(float(solution.error_bound))))
        if gain is None:
            lines += [f"Start value {solution.start_value:.6f} ({terms_of(mdp)})."]
        else:
            lines += [f"Gain {solution.start_value:z.6f} ({terms_of(mdp)}, from the start)."]
            if gain.max() - gain.min() > 2 * bound + 1e-9 * bool(solution.limits):
                lines += [f"It depends on the state, from {gain.min():z.6f} to {gain.max():z.6f}."]
            if mdp.terminated.any():
                lines += ["When an episode terminates, the next begins at once."]
            lines += [
                "A state's value is its bias: the total reward from there in excess of the gain."
            ]
        lines += time_limit_note(describe(self.env), mdp, solution.table)
        if hidden_in(mdp):
            value = score(solution, mdp).policy_value
            lines += [f"Here {upper_bound_note(mdp)}."]
            lines += [f"The policy above goes by the observation alone, and earns {value:z.6f}."]
        if solution.limits:
            work = f"prices tried: {solution.iterations:,}, in {self.seconds:.2g} s"
            return [*lines, f"No policy within the limits earns over {bound:.1g} more ({work})."]
        lines += [
            f"Every {'value' if gain is None else 'gain'} is within {bound:.1g} of the optimum. "
            f"Iterations: {solution.iterations:,}, in {self.seconds:.2g} s."
        ]
        note = solving.tuning_note(solving.chosen_method(mdp, self.flags.method), mdp.criterion)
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
            f"Start value {lower} ({terms_of(pomdp.mdp)}). "
            f"The policy earns at least that; its first action is {start}.",
            f"Upper bound {upper}, a gap of {solution.error_bound:.2g}. No policy earns more.",
            work,
        ]

    def _estimate(self, mdp: EstimatedMDP, trials: Played) -> list[str]:
        seen, what = mdp.coverage, "gain" if mdp.criterion == "average" else "start value"
        return [
            f"This model is an estimate, from {counted(seen.steps, 'step')} "
            f"in {self.seconds:.3g} s.",
            f"Coverage: {seen.states_visited:,} of {counted(seen.states, 'state')} visited. "
            f"Of their {counted(seen.pairs, 'action')}, {seen.pairs_tried:,} were tried, and "
            f"{seen.pairs_tried_10_times:,} at least 10 times.",
            f"Estimated {what} {self.solution.start_value:.4g} ({terms_of(mdp)}).",
            f"Its policy in the real environment, over {trials}.",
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
        return [policy_text(self.env, mdp, policy, values)]


def _rounded(bound: float, way: str) -> str:
    """Rounded to the nearest, a bound could be false."""
    return f"{Decimal(f'{bound:.12g}').scaleb(6).to_integral_value(way).scaleb(-6):z.6f}"
