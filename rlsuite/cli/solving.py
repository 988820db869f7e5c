"""The `solve` command."""

import contextlib
import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import gymnasium as gym
from typer import Option

import rlsuite
from rlsuite.cli import options, viewing
from rlsuite.cli.output import as_json_text, progress_bar, stdout_reserved
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import check_output, replacing

if TYPE_CHECKING:
    from rlsuite import MDP, POMDP
    from rlsuite.planning.solution import Solution
    from rlsuite.runs.config import RunConfig

_EPISODES_TRIED, _EPISODES_SHOWN = 100, 5


def solve(
    env: Annotated[str, Option(help=options.ENV_HELP)] = "grid4x3",
    method: Annotated[
        str,
        Option(
            help="auto, vi (value iteration, tuned), vi-textbook, pi (policy iteration), "
            "mpi (modified) or lp; for a hidden state, hsvi or qmdp."
        ),
    ] = "auto",
    gamma: options.Gamma = None,
    criterion: Annotated[
        str, Option(help="discounted, or average for the reward per step.")
    ] = "discounted",
    horizon: Annotated[int | None, Option(help="Plan for only this many steps.")] = None,
    tol: Annotated[float, Option(help="The largest error allowed in a value.")] = 1e-6,
    seconds: Annotated[
        float | None, Option(help="Hidden state: the longest to search for.  [default: 30]")
    ] = None,
    underlying_mdp: Annotated[
        bool, Option("--underlying-mdp", help="Hidden state: plan for an agent that sees it.")
    ] = False,
    q_values: Annotated[bool, Option("--q-values", help="Print every Q-value too.")] = False,
    env_set: options.EnvSet = None,
    wrapper: options.Wrapper = None,
    discretize: Annotated[
        str | None,
        Option(metavar="CELLS", help="Estimate a model on cells of a Box: grid:6, kmeans:200."),
    ] = None,
    steps: Annotated[
        int | None,
        Option(min=1, help="Estimate a model from this many steps.  [default: 300000 for cells]"),
    ] = None,
    levels: Annotated[
        int | None,
        Option(
            min=2, help="Estimate: values in each dimension of a continuous action.  [default: 3]"
        ),
    ] = None,
    seed: Annotated[int | None, Option(help="Estimate: seeds the sampling.  [default: 0]")] = None,
    masks: options.Masks = False,
    out: Annotated[Path | None, Option(metavar="DIR", help="Save the policy as a run.")] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE.png", help="Hidden state: draw the policy.")
    ] = None,
    render: Annotated[bool, Option("--render", help="Step through it, in a window.")] = False,
    record: Annotated[
        Path | None, Option(metavar="FILE.gif", help="Record the iterations; needs no display.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Find a world's optimal policy and values from its model, or from an estimate of it."""
    from rlsuite.cli.reports import played
    from rlsuite.cli.solution_report import SolutionReport
    from rlsuite.envs.wrapping import freeze_statistics
    from rlsuite.models.mdp import SAMPLED_STEPS, judged_by
    from rlsuite.models.pomdp import pomdp_of
    from rlsuite.planning.solving import BELIEF_METHODS
    from rlsuite.runs.config import RunConfig
    from rlsuite.runs.folder import check_run_output, keep

    judged_by(_one_state(), criterion, horizon)
    is_estimate = discretize is not None or steps is not None
    if criterion == "average" and gamma is not None:
        raise RlsuiteError("the average reward has no discount; drop --gamma")
    if criterion == "average" and (render or record):
        raise RlsuiteError(
            "--render and --record show discounted planners only; drop them, or watch an agent "
            "learn with: rlsuite train --agent differential-q --render"
        )
    if is_estimate:
        cause = "is not for an estimate"
        _refuse(f"{cause}; drop it", horizon=horizon, q_values=q_values, seconds=seconds, plot=plot)
        _refuse(f"{cause}; drop it", underlying_mdp=underlying_mdp)
        _refuse(f"{cause}; add --out DIR, then: rlsuite watch DIR", render=render, record=record)
    else:
        cause = "is for an estimate; drop it, or add --steps or --discretize"
        _refuse(cause, levels=levels, seed=seed, masks=masks)
    if horizon == 0:
        _refuse("needs a policy, and a horizon of 0 has none; give a longer one", out=out)
    config = RunConfig().updated(
        "solve",
        env=env,
        env_settings=options.assignments("--env-set", env_set),
        wrappers=options.wrappers(wrapper),
        criterion=criterion,
        masks=masks,
        max_episode_steps=max(horizon or 0, 0) or None,
    )
    viewing.check(render, record)
    check_output(plot, [".png", ".svg"], flag="--plot")
    if out:
        check_run_output(out)
        config.check_recordable()

    plan = partial(rlsuite.solve, criterion=criterion, tol=tol, horizon=horizon, seconds=seconds)
    with stdout_reserved():
        world = options.environment(env, env_set, wrapper)
        model: MDP | POMDP
        if is_estimate:
            plan(_one_state(), method)  # a fault in the options shows now, not after the sampling
            config = config.updated("solve", steps=steps or SAMPLED_STEPS, seed=seed or 0)
            model, sampling = _estimate(world, config, gamma, discretize, levels or 3)
        else:
            model, sampling = rlsuite.MDP.from_env(world, gamma), 0.0
        if (pomdp := pomdp_of(model)) and not underlying_mdp:
            _refuse("needs an agent that sees the state; add --underlying-mdp", q_values=q_values)
            model = pomdp
        else:
            cause = "is for solving a world that hides its state; drop it"
            _refuse(cause, seconds=seconds, plot=plot)
            if method in BELIEF_METHODS:
                raise RlsuiteError(f"{method} is for a hidden state; drop it")
            if pomdp:
                _refuse("needs a policy that can act in this world; drop --underlying-mdp", out=out)
                note = "This plan is for an agent that sees the hidden state."
                logging.getLogger("rlsuite").info(note)
        try:
            solution, took = _timed(plan, model, method, seconds)
        except RlsuiteError as error:
            doubt = "in the estimate, which more --steps may mend, " * is_estimate
            raise RlsuiteError(f"{doubt}{error}") from None
        if out:
            keep(solution.agent(), world, config, out)
        trials = None
        if is_estimate:
            freeze_statistics(world)
            trials = played(solution.agent(), world, config, seed or 0, _EPISODES_TRIED)
        report = SolutionReport(solution, world, method, sampling + took, out, q_values, trials)

    print(as_json_text(report.data()) if as_json else report)
    if plot:
        _plot(solution, plot)
    if solution.stopped_by == "interrupt":  # the policy so far has been shown and saved
        raise KeyboardInterrupt
    if render or record:
        _show(solution, world, config, method, partial(plan, model, method), record, render)


def _refuse(reason: str, **flags: object) -> None:
    for flag, value in flags.items():
        if value is not None and value is not False:
            raise RlsuiteError(f"--{flag.replace('_', '-')} {reason}")


def _one_state() -> "MDP":
    return rlsuite.MDP.from_arrays([[[1]]], [0])


def _estimate(
    world: gym.Env, config: "RunConfig", gamma: float | None, discretize: str | None, levels: int
) -> tuple["MDP", float]:
    """The estimate, and the seconds that it took."""
    from rlsuite.runs.estimating import estimate

    config = config.updated("solve", settings={"discretize": discretize, "levels": levels})
    started = time.perf_counter()
    with progress_bar(config.steps) as update:
        mdp = estimate(world, config, gamma, [lambda run: update(run.history.steps, "sampling")])
    return mdp, time.perf_counter() - started


def _timed(
    plan: "partial[Solution]", model: "MDP | POMDP", method: str, seconds: float | None
) -> tuple["Solution", float]:
    """The solution, and the seconds that it took without compiling the planner."""
    from rlsuite.models.mdp import judged_by
    from rlsuite.planning.solving import SECONDS, chosen_method
    from rlsuite.runs.interrupts import killed_by_ctrl_c

    is_hidden = isinstance(model, rlsuite.POMDP)
    if isinstance(model, rlsuite.POMDP):
        plan(rlsuite.POMDP.from_mdp(_one_state(), [[1]]), method, horizon=None)
    elif plan.keywords["horizon"] is None:
        plan(_one_state(), chosen_method(judged_by(model, plan.keywords["criterion"]), method))
    started = time.perf_counter()

    def show_bounds(lower: float, upper: float) -> None:
        note = f"lower bound {lower:.6g}, upper bound {upper:.6g}, gap {upper - lower:.3g}"
        update(time.perf_counter() - started, note)

    # The linear program is one long call into a library, which never looks for Ctrl-C.
    guard = killed_by_ctrl_c() if method == "lp" else contextlib.nullcontext()
    with progress_bar((seconds or SECONDS) if is_hidden else None) as update, guard:
        show = show_bounds if is_hidden else lambda _: update(0, "solving")
        return plan(model, method, callback=show), time.perf_counter() - started


def _plot(solution: "Solution", path: Path) -> None:
    from rlsuite.plotting.beliefs import MOST_NODES, figure_of

    if not (figure := figure_of(solution)):
        raise RlsuiteError(
            f"a plot needs two states, or a policy that meets at most {MOST_NODES} beliefs; "
            "drop --plot, and watch this policy with --render or --record"
        )
    with replacing(path) as file:
        file.write(figure.as_bytes(path.suffix.lower()[1:]))


def _show(
    solution: "Solution",
    world: gym.Env,
    config: "RunConfig",
    method: str,
    plan: Callable[..., "Solution"],
    record: Path | None,
    render: bool,
) -> None:
    """The planner's iterations or, where values belong to beliefs, its policy in action."""
    from rlsuite.viewer.run import play_back
    from rlsuite.viewer.solve import show_solving

    name = Path(str(config.env)).name
    if isinstance(solution.model, rlsuite.MDP):
        return show_solving(world, name, method, solution, plan, record, render)
    config = config.updated("solve", episodes=_EPISODES_SHOWN, seed=0)
    for target in [record] * bool(record) + [None] * render:
        play_back(solution.agent(), world, config, f"Solved policy · {name}", target)
