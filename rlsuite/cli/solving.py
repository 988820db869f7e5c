"""The `solve` command."""

import contextlib
import logging
import time
from functools import partial
from pathlib import Path

import gymnasium as gym

from rlsuite.cli import sections, viewing
from rlsuite.cli.decisions import decide, planner
from rlsuite.cli.flags import SolveFlags
from rlsuite.cli.output import progress_bar
from rlsuite.cli.reports import played
from rlsuite.cli.solution_report import SolutionReport
from rlsuite.envs.description import describe
from rlsuite.envs.wrapping import freeze_statistics, statistics_of
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.trees import check_depth
from rlsuite.experiments.what_if import combinations
from rlsuite.io.files import check_output
from rlsuite.models.mdp import MDP, SAMPLED_STEPS, judged_by
from rlsuite.models.pomdp import POMDP, pomdp_of, underlying
from rlsuite.planning import solving
from rlsuite.planning.problem import Unbounded
from rlsuite.planning.solution import Solution
from rlsuite.runs.config import RunConfig
from rlsuite.runs.folder import check_run_output, save_as_run
from rlsuite.runs.interrupts import killed_by_ctrl_c
from rlsuite.runs.run import Watcher

_EPISODES_TRIED, _EPISODES_SHOWN = 100, 5
_ONE_STATE = MDP.from_arrays([[[1]]], [0])  # on which options are checked, and planners compiled
# A run keeps the world's settings and the limits, which another command could not be given.
_WATCH = "replace it with --out DIR, then: rlsuite watch DIR"
_PLOT = "replace it with --out DIR, then: rlsuite plot DIR"


def solve(flags: SolveFlags) -> None:
    is_estimate = flags.discretize is not None or flags.steps is not None
    _check(flags, is_estimate)
    config = flags.run_config().updated("solve", max_episode_steps=flags.horizon or None)
    if flags.out or flags.vary:
        check_run_output(flags.out)
        config.check_recordable()
    env = flags.environment()
    world = describe(env)
    if is_estimate:
        config = config.updated("solve", steps=flags.steps or SAMPLED_STEPS, seed=flags.seed or 0)
        mdp, sampling = _estimate(flags, env, config)
    else:
        mdp, sampling = world.require_model(flags.gamma), 0.0
    model = _as_seen(flags, mdp)
    try:
        solution, took = _timed(flags, model)
    except RlsuiteError as error:
        doubt = "in the estimate, which more --steps may mend, " * is_estimate
        takes_horizon = not (is_estimate or flags.at_most or flags.at_least)
        limit = isinstance(error, Unbounded) and world.explores and world.episode_limit
        cure = f"; for its time limit, add --horizon {limit}" if limit and takes_horizon else ""
        raise RlsuiteError(f"{doubt}{error}{cure}") from None
    decision = decide(flags, world, solution)
    if flags.out or flags.vary:
        agent, means = solution.agent(), statistics_of(env)
        flags.out = save_as_run(agent, env, config, flags.out, flags.env, statistics=means)
    trials = None
    if is_estimate:
        freeze_statistics(env)
        trials = played(solution.agent(), env, config, flags.seed or 0, _EPISODES_TRIED)
    report = SolutionReport(solution, env, flags, sampling + took, trials, decision.sections)
    if flags.out:
        decision.write(flags.out, report)
    flags.report(report.data(), report)
    if flags.plot and isinstance(model, POMDP) and not flags.vary:
        _plot(solution, flags.plot)
    else:
        sections.draw(decision.sections[::-1], flags.plot)
    if solution.stopped_by == "interrupt":  # the policy so far has been shown and saved
        raise KeyboardInterrupt
    if flags.render or flags.record:
        _show(flags, solution, model, env, config)


def _check(flags: SolveFlags, is_estimate: bool) -> None:
    """Refuse flags that do not go together, before any work."""
    judged_by(_ONE_STATE, flags.criterion, flags.horizon)
    if flags.tree is not None:
        check_depth(flags.tree)
    if flags.vary:
        combinations(flags.vary)
    if flags.at_most or flags.at_least:
        flags.refuse("render", "record", because="shows no limits", otherwise=_WATCH)
    if flags.criterion == "average":
        if "gamma" in flags.vary:
            raise RlsuiteError("the average reward has no discount to vary; drop --criterion")
        if flags.gamma != 1:
            flags.refuse("gamma", because="is not for the average reward, which has no discount")
        instead = "" if flags.underlying_mdp else _WATCH
        flags.refuse("render", "record", because="shows no average reward", otherwise=instead)
    if is_estimate:
        cause = "is not for an estimate"
        flags.refuse("horizon", "q_values", "seconds", "underlying_mdp", because=cause)
        flags.refuse("at_most", "at_least", "vary", "tree", because=cause)
        flags.refuse("render", "record", because=cause, otherwise=_WATCH)
        flags.refuse("plot", because=cause, otherwise=_PLOT)
        planner(flags)(_ONE_STATE, flags.method)
    else:
        instead = "add --steps N, or for continuous observations --discretize CELLS"
        flags.refuse("levels", "seed", "masks", because="is for an estimate", otherwise=instead)
    if flags.horizon == 0:
        cause = "needs a policy, and a horizon of 0 has none"
        flags.refuse("out", "vary", "tree", "plot", because=cause)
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
        flags.refuse("tree", "at_most", "at_least", because=cause)
        flags.refuse("q_values", because=cause, otherwise="add --underlying-mdp")
        return pomdp
    flags.refuse("seconds", because="is for solving a world that hides its state")
    if not (flags.vary or flags.horizon or flags.tree is not None):
        cause = "is for a world that hides its state, --vary, --tree or --horizon"
        flags.refuse("plot", because=cause, otherwise="" if pomdp else _PLOT)
    if flags.method in solving.BELIEF_METHODS:
        flags.refuse("method", because=f"{flags.method} is for a hidden state")
    if pomdp and (flags.out or flags.vary):
        flags.refuse("underlying_mdp", because="gives no policy that can act in this world to save")
    if pomdp:
        logging.getLogger("rlsuite").info("This plan is for an agent that sees the hidden state.")
    return mdp


def _timed(flags: SolveFlags, model: MDP | POMDP) -> tuple[Solution, float]:
    """The solution, and the seconds that it took without compiling the planner."""
    plan, method, is_hidden = planner(flags), flags.method, isinstance(model, POMDP)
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
        plan = planner(flags, underlying(model))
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
        plan = partial(planner(flags), model, flags.method)
        return show_solving(env, name, flags.method, solution, plan, record, flags.render)
    config = config.updated("solve", episodes=_EPISODES_SHOWN, seed=0)
    for target in [record] * bool(record) + [None] * flags.render:
        play_back(solution.agent(), env, config, f"Solved policy · {name}", target)
