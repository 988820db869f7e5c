"""The `solve` command, and its report."""

import contextlib
import dataclasses
import logging
import time
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_UP, Context, Decimal
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

from rlsuite.cli import viewing
from rlsuite.cli.flags import SolveFlags
from rlsuite.cli.output import progress_bar
from rlsuite.cli.policy_text import policy_text, q_text
from rlsuite.cli.reports import Played, played, terms_of, time_limit_note
from rlsuite.envs.description import describe
from rlsuite.envs.wrapping import freeze_statistics, statistics_of
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.scoring import score
from rlsuite.io.files import check_output
from rlsuite.models.mdp import MDP, SAMPLED_STEPS, judged_by
from rlsuite.models.observed import hidden_in, upper_bound_note
from rlsuite.models.pomdp import POMDP, pomdp_of, underlying
from rlsuite.planning import solving
from rlsuite.planning.estimate import EstimatedMDP
from rlsuite.planning.hsvi import MOST_GIGABYTES
from rlsuite.planning.solution import Solution
from rlsuite.runs.config import RunConfig
from rlsuite.runs.folder import check_run_output, save_as_run
from rlsuite.runs.interrupts import killed_by_ctrl_c
from rlsuite.runs.run import Watcher
from rlsuite.terminal import counted

_EPISODES_TRIED, _EPISODES_SHOWN = 100, 5
_ONE_STATE = MDP.from_arrays([[[1]]], [0])  # on which options are checked, and planners compiled
_ENDINGS = {
    "seconds": " For a smaller gap, give more --seconds.",
    "memory": f" The search stopped at its limit of {MOST_GIGABYTES} GB.",
    "method": " The search can close the gap no further.",
}


def solve(flags: SolveFlags) -> None:
    is_estimate = flags.discretize is not None or flags.steps is not None
    _check(flags, is_estimate)
    cap = max(flags.horizon or 0, 0) or None  # the planner refuses a negative horizon
    config = flags.run_config().updated("solve", max_episode_steps=cap)
    if flags.out:
        check_run_output(flags.out)
        config.check_recordable()
    env = flags.environment()
    if is_estimate:
        config = config.updated("solve", steps=flags.steps or SAMPLED_STEPS, seed=flags.seed or 0)
        mdp, sampling = _estimate(flags, env, config)
    else:
        mdp, sampling = describe(env).require_model(flags.gamma), 0.0
    model = _as_seen(flags, mdp)
    try:
        solution, took = _timed(flags, model)
    except RlsuiteError as error:
        doubt = "in the estimate, which more --steps may mend, " * is_estimate
        limit = (world := describe(env)).explores and mdp.gamma == 1 and world.episode_limit
        cure = f"; for its time limit, add --horizon {limit}" if limit and not flags.horizon else ""
        raise RlsuiteError(f"{doubt}{error}{cure}") from None
    if flags.out:
        save_as_run(solution.agent(), env, config, flags.out, statistics=statistics_of(env))
    trials = None
    if is_estimate:
        freeze_statistics(env)
        trials = played(solution.agent(), env, config, flags.seed or 0, _EPISODES_TRIED)
    report = SolutionReport(solution, env, flags, sampling + took, trials)
    flags.report(report.data(), report)
    if flags.plot:
        _plot(solution, flags.plot)
    if solution.stopped_by == "interrupt":  # the policy so far has been shown and saved
        raise KeyboardInterrupt
    if flags.render or flags.record:
        _show(flags, solution, model, env, config)


def _check(flags: SolveFlags, is_estimate: bool) -> None:
    """Refuse flags that do not go together, before any work."""
    judged_by(_ONE_STATE, flags.criterion, flags.horizon)
    if flags.criterion == "average":
        flags.refuse("gamma", because="is not for the average reward, which has no discount")
        instead = "watch an agent learn with: rlsuite train --agent differential-q --render"
        flags.refuse("render", "record", because="shows no average reward", otherwise=instead)
    if is_estimate:
        cause, instead = "is not for an estimate", "add --out DIR, then: rlsuite watch DIR"
        flags.refuse("horizon", "q_values", "seconds", "plot", "underlying_mdp", because=cause)
        flags.refuse("render", "record", because=cause, otherwise=instead)
        _planner(flags)(_ONE_STATE, flags.method)
    else:
        instead = "add --steps or --discretize"
        flags.refuse("levels", "seed", "masks", because="is for an estimate", otherwise=instead)
    if flags.horizon == 0:
        flags.refuse("out", because="needs a policy, and a horizon of 0 has none")
    viewing.check(flags.render, flags.record)
    check_output(flags.plot, [".png", ".svg"], flag="--plot")


def _estimate(flags: SolveFlags, env: gym.Env, config: RunConfig) -> tuple[MDP, float]:
    """The estimate, and the seconds that it took."""
    from rlsuite.runs.estimating import estimate

    cells = {"discretize": flags.discretize, "levels": flags.levels or 3}
    config, started = config.updated("solve", settings=cells), time.perf_counter()
    with progress_bar(config.steps) as update:
        watchers: list[Watcher] = [lambda run: update(run.history.steps, "sampling")]
        mdp = estimate(env, config, flags.gamma, watchers)
    return mdp, time.perf_counter() - started


def _as_seen(flags: SolveFlags, mdp: MDP) -> MDP | POMDP:
    """The POMDP, if the world hides its state and the plan is for an agent that cannot see it."""
    if (pomdp := pomdp_of(mdp)) and not flags.underlying_mdp:
        cause = "needs an agent that sees the state"
        flags.refuse("q_values", because=cause, otherwise="add --underlying-mdp")
        return pomdp
    flags.refuse("seconds", "plot", because="is for solving a world that hides its state")
    if flags.method in solving.BELIEF_METHODS:
        flags.refuse("method", because=f"{flags.method} is for a hidden state")
    if pomdp and flags.out:
        flags.refuse("underlying_mdp", because="gives no policy that can act in this world to save")
    if pomdp:
        logging.getLogger("rlsuite").info("This plan is for an agent that sees the hidden state.")
    return mdp


def _planner(flags: SolveFlags) -> "partial[Solution]":
    how = {key: vars(flags)[key] for key in ("criterion", "tol", "horizon", "seconds")}
    return partial(solving.solve, **how)


def _timed(flags: SolveFlags, model: MDP | POMDP) -> tuple[Solution, float]:
    """The solution, and the seconds that it took without compiling the planner."""
    plan, method, is_hidden = _planner(flags), flags.method, isinstance(model, POMDP)
    if isinstance(model, POMDP):
        plan(POMDP.from_mdp(_ONE_STATE, [[1]]), method, horizon=None)
    elif flags.horizon is None:
        plan(_ONE_STATE, solving.chosen_method(judged_by(model, flags.criterion), method))
    started = time.perf_counter()

    def show_bounds(lower: float, upper: float) -> None:
        note = f"lower bound {lower:.6g}, upper bound {upper:.6g}, gap {upper - lower:.3g}"
        update(time.perf_counter() - started, note)

    # The linear program is one long call into a library, which never looks for Ctrl-C.
    guard = killed_by_ctrl_c() if method == "lp" else contextlib.nullcontext()
    with progress_bar((flags.seconds or solving.SECONDS) if is_hidden else None) as update, guard:
        show = show_bounds if is_hidden else lambda _: update(0, "solving")
        return plan(model, method, callback=show), time.perf_counter() - started


def _plot(solution: Solution, path: Path) -> None:
    from rlsuite.plotting.beliefs import MOST_NODES, figure_of

    if not (figure := figure_of(solution)):
        raise RlsuiteError(
            f"a plot needs two states, or a policy that meets at most {MOST_NODES} beliefs; "
            "drop --plot, and watch this policy with --render or --record"
        )
    figure.write(path)


def _show(
    flags: SolveFlags, solution: Solution, model: MDP | POMDP, env: gym.Env, config: RunConfig
) -> None:
    """The planner's iterations or, where values belong to beliefs, its policy in action."""
    from rlsuite.viewer.run import play_back
    from rlsuite.viewer.solve import show_solving

    name, record = Path(flags.env).name, flags.record
    if isinstance(model, MDP):
        plan = partial(_planner(flags), model, flags.method)
        return show_solving(env, name, flags.method, solution, plan, record, flags.render)
    config = config.updated("solve", episodes=_EPISODES_SHOWN, seed=0)
    for target in [record] * bool(record) + [None] * flags.render:
        play_back(solution.agent(), env, config, f"Solved policy · {name}", target)


@dataclasses.dataclass(frozen=True)
class SolutionReport:
    """What `solve` prints, as `data` or as text."""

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

    def _optimum(self, mdp: MDP) -> list[str]:
        solution, gain = self.solution, self.solution.gain
        # Rounded to the nearest, a bound could be false.
        bound = float(Context(1, ROUND_UP).create_decimal(repr(float(solution.error_bound))))
        policy = np.full(mdp.n_states, -1) if mdp.horizon == 0 else solution.followed[0]
        values = None if hidden_in(mdp) else solution.values
        lines = [policy_text(self.env, mdp, policy, values), ""]
        if self.flags.q_values:
            lines += [q_text(self.env, mdp, solution.q_values), ""]
        if gain is None:
            lines += [f"Start value {solution.start_value:.6f} ({terms_of(mdp)})."]
        else:
            lines += [f"Gain {solution.start_value:z.6f} ({terms_of(mdp)}, from the start)."]
            if gain.max() - gain.min() > 2 * bound:
                lines += [f"It depends on the state, from {gain.min():z.6f} to {gain.max():z.6f}."]
            if mdp.terminated.any():
                lines += ["When an episode terminates, the next begins at once."]
            lines += [
                "A state's value is its bias: the total reward from there in excess of the gain."
            ]
        lines += time_limit_note(describe(self.env), mdp, solution.followed[0])
        if hidden_in(mdp):
            value = score(solution, mdp).policy_value
            lines += [f"Here {upper_bound_note(mdp)}."]
            lines += [f"The policy above goes by the observation alone, and earns {value:z.6f}."]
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
            *self._estimated_policy(mdp),
            f"This model is an estimate, from {seen.steps:,} steps in {self.seconds:.3g} s.",
            f"Coverage: {seen.states_visited:,} of {seen.states:,} states visited. Of their "
            f"{seen.pairs:,} actions, {seen.pairs_tried:,} were tried, and "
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
        return [policy_text(self.env, mdp, policy, values), ""]


def _rounded(bound: float, way: str) -> str:
    """Rounded to the nearest, a bound could be false."""
    return f"{Decimal(f'{bound:.12g}').scaleb(6).to_integral_value(way).scaleb(-6):z.6f}"
